#include "ir/expr.h"

#include <llvm/ADT/Hashing.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ir/linear.h"

namespace sluice {

Var make_var(std::string name, Type type) {
  return std::make_shared<Variable>(Variable{.name = std::move(name), .type = type});
}

Var make_var(std::string name, Type type, Range range) {
  return std::make_shared<Variable>(
      Variable{.name = std::move(name), .type = type, .range = range});
}

Var make_var(std::string name, Type type, Range range, std::optional<ArrayId> array) {
  return std::make_shared<Variable>(
      Variable{.name = std::move(name), .type = type, .range = range, .array = array});
}

Var renamed(const Var &var, std::string name) {
  return make_var(std::move(name), var->type, var->range, var->array);
}

Var make_counter(std::string name, int64_t first, int64_t last) {
  return std::make_shared<Variable>(
      Variable{.name = std::move(name), .range = Range::between(first, last), .is_counter = true});
}

Var entry_variable(std::string name, Type type, const Range &range) {
  return std::make_shared<Variable>(
      Variable{.name = std::move(name), .type = type, .range = range, .is_entry = true});
}

Expr make(Node node) {
  node.hash = llvm::hash_combine(node.op, node.value.integer, node.array);
  for (const Expr &arg : node.args) node.hash = llvm::hash_combine(node.hash, arg->hash);
  return std::make_shared<const Node>(std::move(node));
}

Expr make(Op op, Exprs args) {
  const Type type = yields_bool(op) ? Type::Bool : args[op == Op::Select ? 1 : 0]->type;
  return make({.op = op, .type = type, .args = std::move(args)});
}

Expr make_exact(Op op, Exprs args) {
  const Type type = args[0]->type;
  return make({.op = op, .type = type, .args = std::move(args), .exact = true});
}

Expr constant(Type type, Scalar value) { return make({.type = type, .value = value}); }

Expr integer(Int128 value, Type type) { return constant(type, scalar_from_integer(type, value)); }

Expr value_of(const Var &var) {
  return make({.op = Op::Variable, .type = var->type, .vars = {var}});
}

Expr cast(Type type, const Expr &e, Op op) {
  if (e->type == type) return e;
  const Expr converted = make({.op = op, .type = type, .args = {e}, .span = e->span});
  return e->vars.empty() ? fold(converted) : converted;  // A named constant keeps its name.
}

Expr let(const Var &var, const Expr &value, const Expr &body) {
  return make({.op = Op::Let, .type = body->type, .args = {value, body}, .vars = {var}});
}

Expr read(ArrayId array, Type type, Exprs indices, Op op) {
  return make({.op = op, .type = type, .args = std::move(indices), .array = array});
}

Expr intrinsic(std::string name, Type type, Exprs args) {
  return make(
      {.op = Op::Intrinsic, .type = type, .args = std::move(args), .name = std::move(name)});
}

Expr tuple(Exprs values) {
  return make({.op = Op::Tuple, .type = Type::Void, .args = std::move(values)});
}

Expr join(Op op, const Exprs &terms) {
  Expr result = terms.at(0);
  for (size_t i = 1; i < terms.size(); i++) result = make(op, {result, terms[i]});
  return result;
}

Exprs terms_of(Op op, const Expr &e) {
  if (e->op != op) return {e};
  Exprs terms = terms_of(op, e->args[0]);
  std::ranges::copy(terms_of(op, e->args[1]), std::back_inserter(terms));
  return terms;
}

bool limit_one_value(const Expr &a, const Expr &b) {
  const auto limited_by = [](const Expr &test) -> Expr {
    if (!is_comparison(test->op) || test->args[1]->op != Op::Constant) return nullptr;
    return test->args[0]->op == Op::Cast ? test->args[0]->args[0] : test->args[0];
  };
  return limited_by(a) && limited_by(b) && equal(limited_by(a), limited_by(b));
}

Expr with_args(const Expr &e, Exprs args) {
  if (args == e->args) return e;
  Node node = *e;
  node.args = std::move(args);
  if (node.op == Op::Let) node.type = node.args[1]->type;
  return make(std::move(node));
}

Expr negation_of(const Expr &test) {
  if (test->op == Op::Not) return test->args[0];
  if (test->op != Op::Or && (!is_comparison(test->op) || is_float(test->args[0]->type)))
    return fold(make(Op::Not, {test}));
  Node opposite = test->op == Op::Or ? *map_args(test, negation_of) : *test;
  opposite.op = test->op == Op::Or ? Op::And : opposite_of(test->op);
  return make(std::move(opposite));
}

std::optional<int64_t> as_integer(const Expr &e) {
  if (e->op != Op::Constant || is_float(e->type)) return std::nullopt;
  if (e->type == Type::U64 && e->value.integer < 0) return std::nullopt;
  return e->value.integer;
}

std::optional<int64_t> ReductionRange::count() const {
  const Linear length = linearize(end) - linearize(start);
  if (!length.is_constant()) return std::nullopt;
  return length.constant > 0 ? static_cast<int64_t>((length.constant + step - 1) / step) : 0;
}

std::vector<ReductionRange> ranges_of(const Expr &reduce) {
  std::vector<ReductionRange> ranges;
  ranges.reserve(reduce->vars.size());
  for (size_t i = 0; i < reduce->vars.size(); i++) {
    ranges.push_back({reduce->vars[i], reduce->args[3 * i], reduce->args[3 * i + 1],
                      reduce->args[3 * i + 2]->value.integer});
  }
  return ranges;
}

Expr reduce(Reduction reduction, const std::vector<ReductionRange> &ranges, const Expr &body,
            const Span &span) {
  Node node{.op = Op::Reduce,
            .type = finds_position(reduction) ? Type::I32 : body->type,
            .reduction = reduction,
            .span = span};
  for (const auto &[var, start, end, step] : ranges) {
    node.vars.push_back(var);
    node.args.insert(node.args.end(), {start, end, integer(step)});
    node.guards = node.guards || start->op != Op::Constant || end->op != Op::Constant;
  }
  node.args.push_back(body);
  return make(std::move(node));
}

Expr with_loops(const Expr &reduce, llvm::function_ref<void(Variable &, size_t)> edit) {
  Node node = *reduce;
  Exprs values;
  for (size_t i = 0; i < node.vars.size(); i++) {
    Variable changed = *node.vars[i];
    edit(changed, i);
    values.push_back(value_of(node.vars[i] = std::make_shared<Variable>(std::move(changed))));
  }
  for (Expr &arg : node.args) arg = substitute(arg, reduce->vars, values);
  return make(std::move(node));
}

bool are_alike(const std::vector<ReductionRange> &a, const std::vector<ReductionRange> &b) {
  return std::ranges::equal(a, b, [](const ReductionRange &one, const ReductionRange &other) {
    return equal(one.start, other.start) && equal(one.end, other.end) && one.step == other.step;
  });
}

double points_of(const Expr &reduce) {
  constexpr int64_t typical_count = 256;
  double points = 1;
  for (const ReductionRange &range : ranges_of(reduce)) {
    const Range &values = range.var->range;
    points *= static_cast<double>(
        range.count().value_or(range.var->is_counter || values.hi - values.lo < typical_count
                                   ? static_cast<int64_t>(values.hi - values.lo) + 1
                                   : typical_count));
  }
  return points;
}

Expr store(Op op, Exprs indices, const Expr &value, Reduction combine, const Span &span) {
  indices.push_back(value);
  return make({.op = op,
               .type = Type::Void,
               .args = std::move(indices),
               .reduction = combine,
               .span = span});
}

const Expr &under_lets(const Expr &e) { return e->op == Op::Let ? under_lets(e->args[1]) : e; }

Expr with_lets_kept(const Expr &e, llvm::function_ref<Expr(const Expr &)> edit) {
  return e->op == Op::Let ? with_args(e, {e->args[0], with_lets_kept(e->args[1], edit)}) : edit(e);
}

Exprs reductions_in(const Expr &e) {
  if (is_reduce(e)) return {e};
  Exprs found;
  for (size_t i = 0; i < e->args.size() && (i == 0 || !e->guards); i++) {
    const Exprs inner = reductions_in(e->args[i]);
    found.insert(found.end(), inner.begin(), inner.end());
  }
  return found;
}

const Expr &store_in(const Expr &definition) {
  return is_store(definition) ? definition : store_in(definition->args.back());
}

Expr with_array(const Expr &access, ArrayId array) {
  Node node = *access;
  node.array = array;
  return make(std::move(node));
}

bool equal(const Expr &a, const Expr &b) {
  if (a == b) return true;
  if (a->hash != b->hash || a->op != b->op || a->type != b->type) return false;
  if (a->op == Op::Constant) {
    return a->value.integer == b->value.integer &&
           std::bit_cast<uint64_t>(a->value.real) == std::bit_cast<uint64_t>(b->value.real);
  }
  return a->vars == b->vars && a->array == b->array && a->function == b->function &&
         a->reduction == b->reduction && a->name == b->name && equal(a->args, b->args);
}

bool equal(const Exprs &a, const Exprs &b) {
  return std::ranges::equal(a, b, [](const Expr &x, const Expr &y) { return equal(x, y); });
}

void add_unique(Exprs &list, const Expr &e) {
  if (std::ranges::none_of(list, [&](const Expr &other) { return equal(other, e); }))
    list.push_back(e);
}

void for_each_node(const Expr &e, llvm::function_ref<void(const Expr &)> visitor) {
  visitor(e);
  for (const Expr &arg : e->args) for_each_node(arg, visitor);
}

bool contains(const Expr &e, llvm::function_ref<bool(const Expr &)> test) {
  return test(e) ||
         std::ranges::any_of(e->args, [&](const Expr &arg) { return contains(arg, test); });
}

bool uses(const Expr &e, const Var &var) {
  return contains(e, [&](const Expr &node) { return std::ranges::count(node->vars, var) != 0; });
}

bool is_entry_value(const Expr &e) {
  if (e->op == Op::Variable) return e->vars[0]->is_entry;
  return e->op == Op::Constant ||
         (is_scalar_operation(e->op) && std::ranges::all_of(e->args, is_entry_value));
}

Expr map_args(const Expr &e, llvm::function_ref<Expr(const Expr &)> rewriter) {
  // Most rewrites leave most nodes alone, so the list is copied only at the first change.
  Exprs args;
  for (size_t i = 0; i < e->args.size(); i++) {
    Expr arg = rewriter(e->args[i]);
    if (arg == e->args[i]) continue;
    if (args.empty()) args = e->args;
    args[i] = std::move(arg);
  }
  return args.empty() ? e : with_args(e, std::move(args));
}

Expr rewrite(const Expr &e, llvm::function_ref<Expr(const Expr &)> rewriter) {
  return rewriter(map_args(e, [&](const Expr &arg) { return rewrite(arg, rewriter); }));
}

Expr substitute(const Expr &e, const std::vector<Var> &vars, const Exprs &values) {
  if (e->op == Op::Variable) {
    const auto found = std::ranges::find(vars, e->vars[0]);
    return found == vars.end() ? e : values[static_cast<size_t>(found - vars.begin())];
  }
  if (!binds_variables(e->op)) {
    return map_args(e, [&](const Expr &arg) { return substitute(arg, vars, values); });
  }
  Node node = *e;
  std::vector<Var> inner_vars = vars;
  Exprs inner_values = values;
  for (Var &bound : node.vars) {
    inner_vars.push_back(bound);
    bound = std::make_shared<Variable>(*bound);
    inner_values.push_back(value_of(bound));
  }
  for (Expr &arg : node.args) arg = substitute(arg, inner_vars, inner_values);
  return make(std::move(node));
}

Expr fold(const Expr &e) {
  if (!is_scalar_operation(e->op)) return e;
  std::array<Scalar, 3> values;
  for (size_t i = 0; i < e->args.size(); i++) {
    if (e->args[i]->op != Op::Constant) return e;
    values[i] = e->args[i]->value;
  }
  return make({.type = e->type,
               .value = apply(e->op, e->type, e->args[0]->type, values.data()),
               .span = e->span});
}

}  // namespace sluice
