// The loop order and the tile that a schedule gives a kernel.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// The positions of `indices`, from the outermost loop to the innermost.
std::vector<size_t> loop_order(const Schedule &schedule, const std::string &array,
                               const std::vector<Var> &indices);
/// Whether the kernel's loops nest as its output's axes do.
bool has_natural_order(const Group &group);

/// Gives `group`, which writes `array`, the tile that the schedule asks for, if any.
void take_given_tile(const Schedule &schedule, const Array &array, const Target &target,
                     Group &group);

}  // namespace sluice
