// Where things stand in a pipeline's body, and how to put more there.
#pragma once

#include "ir/plan.h"

namespace sluice {

struct Moment {
  /// In the order of the source.
  size_t position = 0;
  const Body *block = nullptr;
  int loops = 0;
  /// How many carries its block has made. A stage cannot move past one, as it may read the merge.
  int carries = 0;
};

/// A use of an array that no kernel can stand in for.
struct MemoryUse {
  Moment when;
  std::string reason;
  /// Whether the array's buffer goes on to hold something else.
  bool takes_over = false;
};

class Timeline {
 public:
  Timeline(const Program &program, const Pipeline &pipeline);

  /// Where an array is defined.
  [[nodiscard]] const Moment &of(ArrayId id) const { return moments_.at(id); }
  /// In order.
  [[nodiscard]] std::span<const MemoryUse> uses_in_memory(ArrayId id) const;

 private:
  void add(const Program &program, const Body &body, int loops);

  size_t next_ = 0;
  std::set<ArrayId> outputs_;
  std::map<ArrayId, Moment> moments_;
  std::map<ArrayId, std::vector<MemoryUse>> uses_;
};

/// Calls `visitor` on each instruction, with the body so far that it will be added to.
void insert_before_each(Body &body, const std::function<void(Instruction &, Body &)> &visitor);

/// The instruction, as far in as it can be, before which all that `uses` holds for is in scope.
/// It is never within a branch unless `enters_branches`. There must be a use.
std::pair<Body *, Body::iterator> before_uses(Body &body,
                                              const std::function<bool(const Instruction &)> &uses,
                                              bool enters_branches);

}  // namespace sluice
