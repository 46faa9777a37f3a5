// The kernels that could go through a strip before a given one, and what that would need of each.
#pragma once

#include "ir/linear.h"
#include "ir/plan.h"

namespace sluice::cpu {

/// For the last kernel's points from s up to e on its axis `along`, an axis is needed from
/// `s * factor / divisor + lo` up to `e * factor / divisor + hi`. Both quotients must be whole.
struct Need {
  size_t along = 0;
  int64_t factor = 1;
  int64_t divisor = 1;
  Linear lo;
  Linear hi;
};

struct Producer {
  size_t group = 0;
  /// For each of its axes. One that has none is needed whole. The last kernel also has one for each
  /// reduction around its tile.
  std::vector<std::optional<Need>> needs;
  /// The groups that read its arrays.
  std::set<size_t> readers;
};

/// For the launch at `body[position]`: itself, and then its producers, each after its readers.
std::vector<Producer> producers_for(const Program &program, const PlannedPipeline &own,
                                    const Body &body, size_t position);

/// Temporaries that only that kernel touches, and each of whose elements belongs to one tile. With
/// each come the kernel's axes that its own follow.
std::map<size_t, std::vector<std::optional<size_t>>> tile_temporaries(const Program &program,
                                                                      const PlannedPipeline &own,
                                                                      size_t group);

}  // namespace sluice::cpu
