// One kernel can have only so many operands. A GPU's launch must pass each array with its strides,
// and the host's values. A C compiler keeps a vector on the stack for each run-time weight.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// What `e` takes of a kernel's budget, if every array that it reads is in memory.
int64_t operand_bytes(const Program &program, const Expr &e, const Target &target);
int64_t operand_budget(const Target &target);
inline bool fits_one_kernel(const Program &program, const Expr &e, const Target &target) {
  return operand_bytes(program, e, target) <= operand_budget(target);
}
/// Whether the group's kernel would have too many once it computes the stage.
bool has_too_many_operands(const Program &program, const Group &group, ArrayId stage,
                           const Target &target);

}  // namespace sluice
