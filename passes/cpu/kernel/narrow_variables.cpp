// GCC gives a loop lanes as wide as its widest variable, whatever values that holds.
#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

bool is_narrow(const Expr &e) {
  return (e->op == Op::Element || e->op == Op::Variable) && bytes_of(e->type) <= 2;
}

/// Calls `visitor` on each assignment to `var`.
void for_each_assignment(Block &block, const Var &var, llvm::function_ref<void(Assign &)> visitor) {
  for_each_block(block, [&](Block &inner) {
    for (Statement &statement : inner) {
      auto *assign = std::get_if<Assign>(&statement);
      if (assign != nullptr && uses(assign->target, var) && assign->target->op != Op::Element)
        visitor(*assign);
    }
  });
}

/// The type to declare `declaration` with. Bytes that are computed would be packed in vain.
Type lane_type(const Declare &declaration, Block &block) {
  const Var &var = declaration.what.var;
  if (var->type != Type::I32 || declaration.what.is_pointer || !declaration.value ||
      !declaration.what.dimensions.empty())
    return var->type;
  Expr value = declaration.value;
  if (declaration.what.is_writable) {
    // Only the total of a short reduction, which is unrolled into the loop's lanes.
    value = nullptr;
    for_each_loop(block, [&](For &loop) {
      if (loop.var->loop.mapping != Mapping::Unrolled) return;
      for_each_assignment(loop.body, var, [&](const Assign &step) { value = step.value; });
    });
    if (value && (value->op == Op::Min || value->op == Op::Max) && var->range.fits(Type::U8))
      return Type::U8;
  }
  if (!value || !contains(value, is_narrow)) return var->type;
  if (!declaration.what.is_writable && value->op == Op::Cast && is_narrow(value->args[0]) &&
      is_integer(value->args[0]->type))
    return value->args[0]->type;
  for (const Type type : {Type::U16, Type::I16}) {
    if (var->range.fits(type)) return type;
  }
  return var->type;
}

/// The 16-bit type that a sum can wrap in, if only its low bits are ever used.
std::optional<Type> wrapping_type(const Declare &declaration, Block &block) {
  const Var &var = declaration.what.var;
  if (var->type != Type::I32 || !declaration.what.is_writable || !declaration.value ||
      declaration.value->op != Op::Constant)
    return std::nullopt;
  int other_uses = 0;
  int steps = 0;
  Type type = Type::U16;
  visit_nodes(block, [&](const Expr &e) {
    if (is_ref(e, var)) other_uses++;
    if (e->op != Op::Cast || !is_ref(e->args[0], var) || !is_integer(e->type) ||
        bytes_of(e->type) > 2)
      return;
    other_uses--;
    if (e->type == Type::I16) type = e->type;
  });
  for_each_assignment(block, var, [&](const Assign &step) {
    if (step.value->op == Op::Add && is_ref(step.value->args[0], var)) steps++;
  });
  return steps > 0 && other_uses == 2 * steps ? std::optional(type) : std::nullopt;
}

void narrow_within(Block &block) {
  for (Statement &statement : block) {
    auto *declaration = std::get_if<Declare>(&statement);
    if (declaration == nullptr) continue;
    const Var wide = declaration->what.var;
    Variable narrow = *wide;
    narrow.type = lane_type(*declaration, block);
    if (const std::optional<Type> type =
            narrow.type == wide->type ? wrapping_type(*declaration, block) : std::nullopt) {
      narrow.range = Range::of_type(narrow.type = *type);
      for_each_assignment(block, wide,
                          [](Assign &step) { step.value = make(Op::Add, step.value->args); });
    }
    if (narrow.type == wide->type) continue;
    declaration->what.var = std::make_shared<Variable>(narrow);
    declaration->value = cast(narrow.type, declaration->value);
    const Expr use = cast(wide->type, value_of(declaration->what.var));
    rewrite_expressions(block, [&](const Expr &e) { return substitute(e, {wide}, {use}); });
    if (!declaration->what.is_writable) continue;
    for_each_assignment(block, declaration->what.var, [&](Assign &assign) {
      assign = {value_of(declaration->what.var), cast(narrow.type, assign.value)};
    });
  }
}

}  // namespace

void narrow_variables(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      for_each_loop(kernel.body, [](For &loop) {
        if (loop.hint == For::Hint::Vectorize) for_each_block(loop.body, narrow_within);
      });
    }
  }
}

}  // namespace sluice::cpu
