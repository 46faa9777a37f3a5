// An extent that depends on a window's length takes several steps in 64 bits. A kernel that would
// repeat it works it out once, at its top.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

/// What saturates cannot overflow, wherever it is computed.
bool is_long_extent(const Expr &e) {
  const auto saturates = [](const Expr &node) {
    return node->op == Op::SatCast && node->args[0]->type == Type::I64;
  };
  return e->type == Type::I32 && (saturates(e) || (e->op == Op::Select && saturates(e->args[2]))) &&
         is_entry_value(e);
}

/// Applies `edit` to each that is not part of another.
Expr with_long_extents(const Expr &e, const Rewriter &edit) {
  return is_long_extent(e)
             ? edit(e)
             : map_args(e, [&](const Expr &arg) { return with_long_extents(arg, edit); });
}

std::string name_for(const Kernel &kernel, const Program &program, const Expr &extent) {
  for (const KernelParameter &parameter : kernel.parameters) {
    const std::optional<ArrayId> id = parameter.what.var->array;
    if (!id) continue;
    const Array &array = program[*id];
    for (const auto &[axis, own] : llvm::enumerate(llvm::reverse(array.shape))) {
      if (axis < 2 && equal(own, extent)) return array.name + (axis == 0 ? "_width" : "_height");
    }
  }
  return "length";
}

void name_in(Kernel &kernel, const Program &program) {
  Exprs seen;
  Exprs repeated;
  rewrite_expressions(kernel.body, [&](const Expr &root) {
    return with_long_extents(root, [&](const Expr &e) {
      add_unique(std::ranges::any_of(seen, [&](const Expr &other) { return equal(other, e); })
                     ? repeated
                     : seen,
                 e);
      return e;
    });
  });
  Block declarations;
  for (const Expr &extent : repeated) {
    const Expr name = declare(
        declarations,
        make_var(name_for(kernel, program, extent), Type::I32, range_of_entry(extent)), extent);
    rewrite_expressions(kernel.body, [&](const Expr &root) {
      return with_long_extents(root, [&](const Expr &e) { return equal(e, extent) ? name : e; });
    });
  }
  kernel.body.insert(kernel.body.begin(), declarations.begin(), declarations.end());
}

}  // namespace

void name_long_extents(Module &module, const Target & /*target*/) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) name_in(kernel, module.program);
  }
}

}  // namespace sluice
