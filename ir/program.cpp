#include "ir/program.h"

#include <array>

namespace sluice {

void rewrite_body(Program &program, Body &body, const Rewriter &rewriter) {
  for_each_instruction(body, [&](Instruction &instruction) {
    for (Expr *operand : operands_of(instruction)) *operand = rewriter(*operand);
    if (const auto *define = instruction.as<Define>()) {
      const Expr definition = rewriter(Expr(program[define->array].definition));
      program[define->array].definition = definition;
    }
  });
}

std::vector<ArrayId> defined_with(const Program &program, ArrayId id) {
  std::vector<ArrayId> arrays = program[id].companions;
  arrays.push_back(id);
  return arrays;
}

std::optional<ArrayId> copied_array(const Program &program, const Array &stage) {
  const Expr &value = stage.definition;
  if (stage.kind != Array::Kind::Stage || stage.shape.empty() || !stage.reason_to_store.empty() ||
      value->op != Op::Read || !equal(value->args, values_of(stage.indices)) ||
      !equal(program[value->array].shape, stage.shape))
    return std::nullopt;
  return value->array;
}

Expr filler_for(const Array &array) {
  const long double value = std::min(std::max(0.0L, array.range.lo), array.range.hi);
  return is_float(array.type)
             ? constant(array.type, scalar_from_real(array.type, static_cast<double>(value)))
             : integer(static_cast<Int128>(value), array.type);
}

std::set<ArrayId> arrays_read_by(const Program &program, const Expr &e) {
  std::set<ArrayId> arrays;
  for_each_node(e, [&](const Expr &node) {
    if (is_read(node) && program[node->array].kind != Array::Kind::Table)
      arrays.insert(node->array);
  });
  return arrays;
}

bool is_known_on_entry(const Pipeline &pipeline, const Expr &e) {
  return !contains(e, [&](const Expr &node) {
    return node->op == Op::Variable &&
           std::ranges::count(pipeline.sizes, node->vars[0], &Size::var) == 0 &&
           std::ranges::count(pipeline.parameters, node->vars[0], &Parameter::scalar) == 0;
  });
}

std::vector<Var> implicit_indices(size_t rank) {
  constexpr std::array names{"u", "v", "w", "z", "y", "x"};
  std::vector<Var> indices;
  for (size_t i = names.size() - rank; i < names.size(); i++)
    indices.push_back(make_var(names[i], Type::I32, {0, max_extent - 1}));
  return indices;
}

Exprs values_of(const std::vector<Var> &vars) {
  Exprs values;
  values.reserve(vars.size());
  for (const Var &var : vars) values.push_back(value_of(var));
  return values;
}

namespace {

/// Stops counting once the budget is spent, since shared operands make a tree far larger than it is
/// in memory.
bool fits(const Expr &e, int &budget) {
  if (--budget < 0) return false;
  return std::ranges::all_of(e->args, [&](const Expr &arg) { return fits(arg, budget); });
}

Expr if_small(Expr e) {
  int budget = 10'000;
  return fits(e, budget) ? std::move(e) : nullptr;
}

Expr expand_lets(Expr body, std::vector<Var> vars, Exprs values) {
  for (; body->op == Op::Let; body = body->args[1]) {
    values.push_back(if_small(substitute(body->args[0], vars, values)));
    if (!values.back()) return nullptr;
    vars.push_back(body->vars[0]);
  }
  return if_small(substitute(body, vars, values));
}

}  // namespace

Expr expand_call(const Program &program, const Expr &call) {
  const Function &function = program[call->function];
  return expand_lets(function.body, function.parameters, call->args);
}

Expr without_lets(const Expr &e) { return expand_lets(e, {}, {}); }

Expr table_element(const Program &program, const Expr &read) {
  if (read->op != Op::Read || program[read->array].kind != Array::Kind::Table) return nullptr;
  const Array &table = program[read->array];
  int64_t offset = 0;
  for (size_t axis = 0; axis < table.rank(); axis++) {
    if (read->args[axis]->op != Op::Constant) return nullptr;
    std::array<Scalar, 2> position{read->args[axis]->value, table.shape[axis]->value};
    if (apply(Op::Inside, Type::Bool, Type::I32, position.data()).integer == 0) {
      if (table.borders.empty()) return nullptr;
      const Border &border = table.borders[axis];
      if (border.outside) return border.outside;
      position[0] = apply(border.mode, Type::I32, Type::I32, position.data());
    }
    offset = offset * position[1].integer + position[0].integer;
  }
  return constant(table.type, table.elements[static_cast<size_t>(offset)]);
}

}  // namespace sluice
