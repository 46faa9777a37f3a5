// A GPU thread takes a stack of runs: the same columns of several neighbouring rows. It works out
// its place once, and what the rows' windows have in common is loaded and computed once.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// Whether the threads of a kernel could take stacks, in a tile that is large enough.
bool can_stack(const Program &program, const Group &group);
/// How many runs the tile should have, for each thread to get a whole stack.
int64_t runs_for_stacks(const Program &program, const Group &group);
/// Sets the stack of each step, and the threads that the block then has.
void stack_runs(const Program &program, Group &group);

}  // namespace sluice
