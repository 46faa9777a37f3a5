#include "passes/gpu/pair_halves.h"

namespace sluice {
namespace {

/// The half that `e`, an f32, holds. Null if it may hold anything else.
Expr as_half(const Expr &e) {
  if (e->op == Op::Cast && e->args[0]->type == Type::F16) return e->args[0];
  if (e->op != Op::Constant) return nullptr;
  Expr half = cast(Type::F16, constant(e->type, e->value));
  return half->value.real == e->value.real ? half : nullptr;
}

bool is_paired(const Expr &e) {
  if (e->op != Op::Cast || e->type != Type::F16) return false;
  const Expr &operation = e->args[0];
  return operation->type == Type::F32 && operation->op >= Op::Add && operation->op <= Op::Mul &&
         std::ranges::all_of(operation->args,
                             [](const Expr &arg) { return as_half(arg) != nullptr; });
}

struct Pairer {
  Block &before;
  int64_t run;
  Block loop;
  Block calls;

  /// `target` is the point's element of the run that takes `value`.
  void compute(const Expr &target, const Expr &value) {
    if (!is_paired(value)) return void(loop.emplace_back(Assign{target, value}));
    const Expr &operation = value->args[0];
    Exprs runs{address(target->vars[0], {integer(0)})};
    for (const Expr &operand : operation->args)
      runs.push_back(address(run_of(as_half(operand), target), {integer(0)}));
    const char *name = operation->op == Op::Add   ? "sl_add_halves"
                       : operation->op == Op::Sub ? "sl_subtract_halves"
                                                  : "sl_multiply_halves";
    calls.emplace_back(Evaluate{intrinsic(name, Type::Void, runs)});
  }

  Var run_of(const Expr &half, const Expr &like) {
    if (half->op == Op::Element && equal(half->args, like->args)) return half->vars[0];
    const bool has_name = half->op == Op::Variable || half->op == Op::Element;
    Var var = make_var(has_name ? half->vars[0]->name + "_halves" : "operand_halves", Type::F16,
                       Range::of_type(Type::F16), like->vars[0]->array);
    before.emplace_back(Declare{{.var = var, .dimensions = {integer(run)}, .is_writable = true}});
    compute(element(var, like->args), half);
    return var;
  }
};

}  // namespace

Block pair_halves(Block &each, Block &before, int64_t run) {
  Pairer pairer{before, run};
  for (Statement &statement : each) {
    const auto *assign = std::get_if<Assign>(&statement);
    const bool is_result = assign != nullptr && assign->target->op == Op::Element &&
                           assign->target->args.size() == 1 &&
                           assign->target->args[0]->op == Op::Variable &&
                           !uses(assign->value, assign->target->vars[0]);
    if (is_result) {
      pairer.compute(assign->target, assign->value);
    } else {
      pairer.loop.push_back(std::move(statement));
    }
  }
  each = std::move(pairer.loop);
  return std::move(pairer.calls);
}

}  // namespace sluice
