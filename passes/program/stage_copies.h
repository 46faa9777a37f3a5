// Region analysis copies a shapeless stage for each set of conditions that it is read under. A copy
// that another covers would repeat its work, and long sums of floats must be the same in every
// copy.
#pragma once

#include <map>

#include "ir/program.h"

namespace sluice {

/// Takes out each of `copies` that another can stand in for.
/// Returns the stand-ins, by the copies that they replace.
std::map<ArrayId, ArrayId> merge_copies(Program &program, std::vector<ArrayId> &copies);

}  // namespace sluice
