// Passes that write what is repeated as loops and arrays. passes/phases.cpp gives their order.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// Gives reductions over one window one loop, which computes what they share once.
void merge_loops(Module &module, const Target &target);
/// On a CPU, finds the rows of a window before the loop along them, where that is costly.
void find_window_rows(Module &module, const Target &target);
/// Declares a pointer to each row that a loop reads along, or that is read at several columns.
void name_rows(Module &module, const Target &target);
/// Makes one array of the variables that hold a stage's values at several places.
void name_families(Module &module, const Target &target);
/// Writes assignments that differ only in their constants as a loop, or as an array's initial
/// value.
void roll_assignments(Module &module, const Target &target);

}  // namespace sluice
