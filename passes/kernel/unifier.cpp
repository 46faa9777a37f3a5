#include "passes/kernel/unifier.h"

#include <llvm/ADT/STLExtras.h>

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
    inputs_.push_back({make_var(name, values[0]->type), values, true});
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

bool Unifier::are_host_values(const Exprs &copies) const {
  return llvm::all_of(llvm::zip(copies, host_values_), [](const auto &pair) {
    const std::set<Var> &own = std::get<1>(pair);
    // The host computes it even where the kernel would not, so it must not divide by zero.
    return !contains(std::get<0>(pair), [&](const Expr &e) {
      if (e->op == Op::Variable) return !own.contains(e->vars[0]);
      if (e->op == Op::Div || e->op == Op::Shr)
        return e->args[1]->op != Op::Constant || !is_integer(e->type);
      return !llvm::is_contained({Op::Constant, Op::Add, Op::Sub, Op::Mul}, e->op) ||
             (!is_integer(e->type) && !e->args.empty());
    });
  });
}

bool Unifier::differ_only_in_inputs(const Exprs &copies) const {
  const auto has_them = [&](const Input &input) {
    return input.is_named && equal(input.values, copies);
  };
  const auto is_variable = [](const Expr &e) { return e->op == Op::Variable; };
  if (are_equal(copies) || std::ranges::any_of(inputs_, has_them) ||
      std::ranges::all_of(copies, is_variable))
    return true;
  if (!have_one_operation(copies)) return false;
  for (size_t i = 0; i < copies[0]->args.size(); i++) {
    if (!differ_only_in_inputs(operands_at(copies, i))) return false;
  }
  return true;
}

/// Null if they are better taken apart.
Expr Unifier::host_value(const Exprs &copies) {
  auto input =
      std::ranges::find_if(inputs_, [&](const Input &each) { return equal(each.values, copies); });
  if (input == inputs_.end()) {
    const auto is_variable = [](const Expr &e) { return e->op == Op::Variable; };
    const bool are_variables = std::ranges::all_of(copies, is_variable);
    if (!are_variables && differ_only_in_inputs(copies)) return nullptr;
    const Var var = are_variables ? renamed(copies[0]->vars[0], rename_(copies[0]->vars[0]->name))
                                  : make_var("limit", copies[0]->type);
    input = inputs_.insert(input, {var, copies});
  }
  input->is_used = true;
  return value_of(input->var);
}

Expr Unifier::expression(const Exprs &copies) {
  // A constant stays one, for the C compiler's sake.
  const auto varies = [](const Expr &e) {
    return contains(e, [](const Expr &part) { return part->op == Op::Variable; });
  };
  if (agree(copies, &Node::type) && are_host_values(copies) &&
      std::ranges::all_of(copies, varies)) {
    if (Expr input = host_value(copies)) return input;
  }
  if (!have_one_operation(copies)) return nullptr;
  if (copies[0]->op == Op::Constant) return copies[0];
  Node node = *copies[0];
  for (const auto &[i, var] : llvm::enumerate(node.vars)) {
    var = stand_in(each_of(copies, [place = i](const Expr &e) { return e->vars[place]; }));
    if (!var) return nullptr;
  }
  for (const auto &[i, arg] : llvm::enumerate(node.args)) {
    arg = expression(operands_at(copies, i));
    if (!arg) return nullptr;
  }
  return make(std::move(node));
}

bool Unifier::declaration(const std::vector<Declaration> &copies, Declaration &result) {
  result = copies[0];
  result.var = bind(each_of(copies, &Declaration::var));
  return result.var &&
         agree(copies, &Declaration::is_pointer, &Declaration::is_writable, &Declaration::space,
               &Declaration::is_aligned, &Declaration::record) &&
         std::ranges::all_of(copies, [&](const Declaration &each) {
           return equal(each.dimensions, result.dimensions);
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
    return parts(&Repeat::body, &Repeat::condition);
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
