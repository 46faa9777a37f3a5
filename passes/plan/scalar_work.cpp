#include "passes/plan/scalar_work.h"

namespace sluice {
namespace {

bool needs_scalars(const Program &program, const Expr &root, const Var &column) {
  std::set<Var> varying{column};
  const auto varies = [&](const Expr &e) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && varying.contains(node->vars[0]);
    });
  };
  return contains(root, [&](const Expr &e) {
    if (e->op == Op::Let && varies(e->args[0])) varying.insert(e->vars[0]);
    const bool is_in_memory = is_read(e) && program[e->array].kind != Array::Kind::Stage;
    const bool has_no_lanes = (is_float(e->type) || is_in_memory) && !fits_lanes(program, e->type);
    return (has_no_lanes || e->op == Op::Extern || e->op == Op::Procedure) && varies(e);
  });
}

}  // namespace

bool fits_lanes(const Program &program, Type type) {
  return bytes_of(type) <= 4 && (!is_float(type) || program.has_hvx_floats);
}

bool needs_scalars(const Program &program, const Array &stage) {
  return !stage.indices.empty() && needs_scalars(program, stage.definition, stage.indices.back());
}

bool needs_scalars(const Program &program, const Group &group) {
  const auto is_scalar = [&](const Step &step) {
    const StepAxis *column = step.axis(StepAxis::Role::Column);
    return column != nullptr && needs_scalars(program, step.value, column->var);
  };
  return std::ranges::any_of(group.steps, is_scalar) ||
         std::ranges::any_of(group.output().arrays, [&](ArrayId id) {
           return !fits_lanes(program, program[id].storage_type());
         });
}

}  // namespace sluice
