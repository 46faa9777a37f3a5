// GCC gives a loop lanes as wide as its widest variable, whatever values that holds.
#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

/// The type to declare `declaration` with. Bytes that are computed would be packed in vain.
Type lane_type(const Declare &declaration) {
  const Var &var = declaration.what.var;
  const Expr &value = declaration.value;
  const auto is_narrow = [](const Expr &e) {
    return (e->op == Op::Element || e->op == Op::Variable) && bytes_of(e->type) <= 2;
  };
  if (var->type != Type::I32 || declaration.what.is_writable || declaration.what.is_pointer ||
      !value || !contains(value, is_narrow))
    return var->type;
  if (value->op == Op::Cast && is_narrow(value->args[0]) && is_integer(value->args[0]->type))
    return value->args[0]->type;
  for (const Type type : {Type::U16, Type::I16}) {
    if (var->range.fits(type)) return type;
  }
  return var->type;
}

void narrow_within(Block &block) {
  for (Statement &statement : block) {
    auto *declaration = std::get_if<Declare>(&statement);
    if (declaration == nullptr) continue;
    const Var wide = declaration->what.var;
    Variable narrow = *wide;
    narrow.type = lane_type(*declaration);
    if (narrow.type == wide->type) continue;
    declaration->what.var = std::make_shared<Variable>(narrow);
    declaration->value = cast(narrow.type, declaration->value);
    const Expr use = cast(wide->type, value_of(declaration->what.var));
    rewrite_expressions(block, [&](const Expr &e) { return substitute(e, {wide}, {use}); });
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
