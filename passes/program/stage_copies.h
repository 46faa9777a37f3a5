// Region analysis copies a shapeless stage for each set of conditions that it is read under. Floats
// must come out the same from every copy.
#pragma once

#include <map>

#include "ir/program.h"

namespace sluice {

/// If they hold a long such reduction, takes out each of `copies` that another can stand in for.
/// Returns the stand-ins, by the copies that they replace.
std::map<ArrayId, ArrayId> merge_copies(Program &program, std::vector<ArrayId> &copies);

}  // namespace sluice
