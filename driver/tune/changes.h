// The lines of a schedule that lead from a plan to its neighbours.
#pragma once

#include "ir/kernel.h"
#include "ir/reference/interpreter.h"

namespace sluice {

/// For the last pipeline, called with `entry`. The likeliest to gain come first. Some may be
/// refused.
Schedule changes_to(const Module &module, const Target &target, const EntryValues &entry);

/// Whether the two contradict each other, or both say where one stage goes.
bool are_rivals(const Directive &a, const Directive &b);
/// `change` takes the place of its rivals, or joins one that shapes other axes.
Schedule with_change(Schedule lines, Directive change);

}  // namespace sluice
