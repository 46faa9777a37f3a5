// Which side computes each scalar.
#pragma once

#include "ir/program.h"

namespace sluice {

/// Whether `e` reads more than the host should fetch element by element.
bool needs_kernel(const Program &program, const Expr &e);

/// Rewrites what the host must know to carry out an instruction: its operands, and the ranges that
/// an update is launched over. `rewriter` also gets a name for the value.
void rewrite_host_operands(Program &program, Instruction &instruction,
                           const std::function<Expr(const Expr &, const std::string &)> &rewriter);

/// The scalars that stay in the device's memory. The host holds those that it can compute without
/// arrays, and those that it needs anyway.
std::set<ArrayId> scalars_on_device(Program &program, Pipeline &pipeline);

}  // namespace sluice
