#include "ir/program.h"

#include <array>

namespace sluice {

Expr expand_call(const Program &program, const Expr &call) {
  const Function &function = program[call->function];
  std::vector<Var> vars = function.parameters;
  Exprs values = call->args;
  Expr body = function.body;
  for (; body->op == Op::Let; body = body->args[1]) {
    values.push_back(substitute(body->args[0], vars, values));
    vars.push_back(body->vars[0]);
  }
  return substitute(body, vars, values);
}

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
