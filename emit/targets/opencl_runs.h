// OpenCL C has no templates, so a file defines a function for each kind of run that it moves.
#pragma once

#include "emit/helpers.h"

namespace sluice {

/// The call that makes a Move.
std::string opencl_move(const Dialect &dialect, const MoveText &text, Helpers &helpers);

}  // namespace sluice
