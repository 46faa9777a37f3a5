#include "passes/kernel/unifier.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

template <class Items, class... Members>
bool agree(const Items &items, Members... members) {
  return (llvm::all_equal(each_of(items, members)) && ...);
}

bool are_equal(const Exprs &copies) {
  return std::ranges::all_of(copies, [&](const Expr &e) { return equal(e, copies[0]); });
}

Exprs operands_at(const Exprs &copies, size_t i) {
  return each_of(copies, [&](const Expr &e) { return e->args[i]; });
}

/// Apart from their operands and variables.
bool have_one_operation(const Exprs &copies) {
  const Node &first = *copies[0];
  return std::ranges::all_of(copies, [&](const Expr &e) {
    return e->op == first.op && e->type == first.type && e->function == first.function &&
           e->args.size() == first.args.size() && e->vars.size() == first.vars.size() &&
           (!e->vars.empty() || e->name == first.name) &&
           (e->op != Op::Constant || equal(e, copies[0]));
  });
}

}  // namespace

void Unifier::name_input(const std::string &name, const Exprs &values) {
  const auto has_them = [&](const Input &input) { return equal(input.values, values); };
  if (!are_equal(values) && agree(values, &Node::type) && std::ranges::none_of(inputs_, has_them))
    inputs_.push_back({make_var(name, values[0]->type), values});
}

Var Unifier::bind(const std::vector<Var> &vars) {
  if (!agree(vars, &Variable::type)) return nullptr;
  Variable shared = *vars[0];
  shared.name = rename_(shared.name);
  for (std::string &line : shared.comment) line = rename_(line);
  Var own = std::make_shared<Variable>(std::move(shared));
  stand_for(vars, own);
  return own;
}

void Unifier::stand_for(const std::vector<Var> &vars, const Var &own) {
  for (const auto &[known, var] : llvm::zip(stand_ins_, vars)) known[var] = own;
}

Var Unifier::stand_in(const std::vector<Var> &vars) const {
  std::vector<Var> found;
  for (const auto &[known, var] : llvm::zip(stand_ins_, vars))
    found.push_back(known.contains(var) ? known.at(var) : var);
  return llvm::all_equal(found) ? found[0] : nullptr;
}

bool Unifier::is_outer(const Expr &root, size_t copy) const {
  // It is computed even where the copy would not compute it, so it must not divide by zero.
  return !contains(root, [&](const Expr &e) {
    if (e->op == Op::Variable) return !outer_values_[copy].contains(e->vars[0]);
    if (e->op == Op::Div || e->op == Op::Shr)
      return e->args[1]->op != Op::Constant || !is_integer(e->type);
    return !llvm::is_contained(
               {Op::Constant, Op::Add, Op::Sub, Op::Mul, Op::Select, Op::Or, Op::Eq}, e->op) ||
           (is_float(e->type) && !e->args.empty());
  });
}

/// An input that has these values, or that each exceeds by one constant.
Expr Unifier::known_input(const Exprs &copies) {
  for (const bool may_differ : {false, true}) {
    for (Input &input : inputs_) {
      if (input.var->type != copies[0]->type) continue;
      if (equal(input.values, copies)) {
        input.is_used = true;
        return value_of(input.var);
      }
      if (!may_differ || input.var->type != Type::I32 || !input.is_used) continue;
      const Linear more = linearize(copies[0]) - linearize(input.values[0]);
      if (more.is_constant() &&
          llvm::all_of(llvm::zip(copies, input.values), [&](const auto &pair) {
            return linearize(std::get<0>(pair)) - linearize(std::get<1>(pair)) == more;
          }))
        return to_exact_expr(Linear::of(value_of(input.var)) + more);
    }
  }
  return nullptr;
}

/// A value is named for the first variable in it.
std::string Unifier::name_for(const Exprs &values) const {
  std::string word;
  for_each_node(values[0], [&](const Expr &e) {
    if (word.empty() && e->op == Op::Variable) word = rename_(e->vars[0]->name);
  });
  std::vector<std::string> names{word, word + "_limit", "other_" + word};
  const llvm::StringRef base = word;
  if (base.ends_with("tile_height")) names = {"rows", "other_rows"};
  if (base.ends_with("tile_width")) names = {"columns", "other_columns"};
  const auto is_variable = [](const Expr &e) { return e->op == Op::Variable; };
  if (!std::ranges::all_of(values, is_variable) && (word == "H" || word == "W"))
    names = word == "H" ? std::vector<std::string>{"height", "row_limit"}
                        : std::vector<std::string>{"width", "column_limit"};
  const auto is_free = [&](const std::string &name) {
    return std::ranges::none_of(
        inputs_, [&](const Input &input) { return input.is_used && input.var->name == name; });
  };
  const auto found = std::ranges::find_if(names, is_free);
  return found == names.end() ? names[0] : *found;
}

Expr Unifier::outer_value(const Exprs &copies) {
  const auto is_unknown = [&](const Expr &e) {
    return e->op == Op::Variable && !constants_.contains(e->vars[0]);
  };
  if (are_equal(copies) && !contains(copies[0], is_unknown)) return copies[0];
  if (Expr input = known_input(copies)) return input;
  if (copies[0]->op != Op::Variable) {
    if (Expr parts = by_operands(copies)) return parts;
  }
  const std::string name = name_for(copies);
  const bool is_named =
      std::ranges::all_of(copies, [](const Expr &e) { return e->op == Op::Variable; });
  const Var var = is_named ? renamed(copies[0]->vars[0], name) : make_var(name, copies[0]->type);
  return value_of(inputs_.emplace_back(Input{var, copies, true}).var);
}

/// Leaves the inputs as they were if it fails.
Expr Unifier::by_operands(const Exprs &copies) {
  if (!have_one_operation(copies)) return nullptr;
  // Each kernel has named constants of its own, such as its tile's width.
  const auto is_same_constant = [&](const Expr &e) {
    const Range &range = e->vars[0]->range;
    return range.lo == range.hi && range.lo == copies[0]->vars[0]->range.lo;
  };
  const bool is_unbound = copies[0]->op == Op::Variable && copies[0]->type == Type::I32 &&
                          !stand_ins_[0].contains(copies[0]->vars[0]);
  if (copies[0]->op == Op::Constant ||
      (is_unbound && std::ranges::all_of(copies, is_same_constant)))
    return copies[0];
  Node node = *copies[0];
  for (const auto &[i, var] : llvm::enumerate(node.vars)) {
    var = stand_in(each_of(copies, [place = i](const Expr &e) { return e->vars[place]; }));
    if (!var) return nullptr;
  }
  const std::vector<Input> before = inputs_;
  for (const auto &[i, arg] : llvm::enumerate(node.args)) {
    arg = expression(operands_at(copies, i));
    if (arg) continue;
    inputs_ = before;
    return nullptr;
  }
  return make(std::move(node));
}

/// For sums such as `x - left + 2`, all of whose outer terms are one input.
Expr Unifier::by_terms(const Exprs &copies) {
  std::vector<Linear> inner(copies.size());
  std::vector<Linear> outer(copies.size());
  for (const auto &[i, copy] : llvm::enumerate(copies)) {
    const Linear sum = linearize(copy);
    outer[i].constant = sum.constant;
    for (const Linear::Term &term : sum.terms)
      (is_outer(term.atom, i) ? outer[i] : inner[i]).terms.push_back(term);
    if (outer[i].is_constant() || inner[i].is_constant() ||
        inner[i].terms.size() != inner[0].terms.size())
      return nullptr;
  }
  Linear sum;
  for (const auto &[i, term] : llvm::enumerate(inner[0].terms)) {
    const auto terms = each_of(inner, [place = i](const Linear &own) { return own.terms[place]; });
    const Expr atom = agree(terms, &Linear::Term::factor)
                          ? expression(each_of(terms, &Linear::Term::atom))
                          : nullptr;
    if (!atom) return nullptr;
    sum = sum + Linear::of(atom) * term.factor;
  }
  const Int128 sign = outer[0].terms[0].factor < 0 ? -1 : 1;
  const Linear rest = linearize(
      outer_value(each_of(outer, [&](const Linear &own) { return to_exact_expr(own * sign); })));
  return to_exact_expr(sign > 0 ? rest + sum : sum - rest);
}

Expr Unifier::expression(const Exprs &copies) {
  if (!agree(copies, &Node::type)) return nullptr;
  // A constant stays one, for the C compiler's sake.
  const auto varies = [](const Expr &e) {
    return contains(e, [](const Expr &part) { return part->op == Op::Variable; });
  };
  const bool are_outer = llvm::all_of(llvm::enumerate(copies), [&](const auto &copy) {
    return is_outer(copy.value(), copy.index()) && varies(copy.value());
  });
  if (are_outer) return outer_value(copies);
  Expr alike = by_operands(copies);
  return alike || copies[0]->type != Type::I32 ? alike : by_terms(copies);
}

bool Unifier::declaration(const std::vector<Declaration> &copies, Declaration &result) {
  result = copies[0];
  result.var = bind(each_of(copies, &Declaration::var));
  return result.var &&
         std::ranges::all_of(copies,
                             [&](const Declaration &each) {
                               return equal(each.pointer_counts, result.pointer_counts);
                             }) &&
         agree(copies, &Declaration::is_pointer, &Declaration::is_writable, &Declaration::space,
               &Declaration::is_aligned, &Declaration::is_volatile, &Declaration::record) &&
         std::ranges::all_of(copies, [&](const Declaration &each) {
           return std::ranges::equal(
               each.dimensions, result.dimensions, [](const Expr &a, const Expr &b) {
                 const Range own = range_of_entry(a);
                 return equal(a, b) || (own.lo == own.hi && range_of_entry(b).within(own));
               });
         });
}

template <class Kind>
bool Unifier::unify(const std::vector<const Kind *> &copies, Expr Kind::*member, Kind &result) {
  const Exprs values = each_of(copies, member);
  if (llvm::is_contained(values, nullptr)) return llvm::all_equal(values);
  result.*member = expression(values);
  return result.*member != nullptr;
}

template <class Kind>
bool Unifier::unify(const std::vector<const Kind *> &copies, Block Kind::*member, Kind &result) {
  return block(each_of(copies, [&](const Kind *each) { return &(each->*member); }), result.*member);
}

template <class Kind>
bool Unifier::statement(const std::vector<const Kind *> &copies, Kind &result) {
  const auto parts = [&](auto... members) { return (unify(copies, members, result) && ...); };
  if constexpr (std::is_same_v<Kind, Declare>) {
    return parts(&Declare::value) && declaration(each_of(copies, &Declare::what), result.what);
  } else if constexpr (std::is_same_v<Kind, Assign>) {
    return parts(&Assign::target, &Assign::value);
  } else if constexpr (std::is_same_v<Kind, For>) {
    result.var = bind(each_of(copies, &For::var));
    return result.var && agree(copies, &For::hint, &For::lanes) &&
           parts(&For::start, &For::end, &For::next, &For::body);
  } else if constexpr (std::is_same_v<Kind, Repeat>) {
    return agree(copies, &Repeat::tests_first) && parts(&Repeat::body, &Repeat::condition);
  } else if constexpr (std::is_same_v<Kind, Leave>) {
    return true;
  } else if constexpr (std::is_same_v<Kind, If>) {
    return parts(&If::condition, &If::then, &If::otherwise);
  } else if constexpr (std::is_same_v<Kind, Barrier>) {
    return agree(copies, &Barrier::covers_global);
  } else if constexpr (std::is_same_v<Kind, Move>) {
    return agree(copies, &Move::space, &Move::is_store, &Move::length, &Move::piece,
                 &Move::channels) &&
           parts(&Move::registers, &Move::memory, &Move::count, &Move::pixel_stride);
  } else if constexpr (std::is_same_v<Kind, Evaluate>) {
    return parts(&Evaluate::call);
  } else if constexpr (std::is_same_v<Kind, Return>) {
    return parts(&Return::value);
  } else {
    result.text = rename_(result.text);
    return agree(copies, &Remark::source);
  }
}

bool Unifier::block(const std::vector<const Block *> &copies, Block &result) {
  if (!agree(copies, &Block::size)) return false;
  result.clear();
  for (size_t i = 0; i < copies[0]->size(); i++) {
    const auto unify_kind = [&]<class Kind>(Kind &own) {
      const auto kinds =
          each_of(copies, [&](const Block *each) { return std::get_if<Kind>(&(*each)[i]); });
      return !llvm::is_contained(kinds, nullptr) && this->statement(kinds, own);
    };
    if (!std::visit(unify_kind, result.emplace_back((*copies[0])[i]))) return false;
  }
  return true;
}

}  // namespace sluice
