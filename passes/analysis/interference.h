// Which arrays cannot share a buffer.
#pragma once

#include "passes/analysis/liveness.h"

namespace sluice {

class Interference {
 public:
  Interference(const Program &program, const Pipeline &pipeline, const Plan &plan);

  [[nodiscard]] bool between(ArrayId a, ArrayId b) const {
    return edges_.contains(std::minmax(a, b));
  }
  [[nodiscard]] const Live &live_after(const Instruction &carry) const { return live_.at(&carry); }

 private:
  void add(ArrayId a, ArrayId b);
  void add_kernel(const Program &program, const Group &group, const Effects &effects);
  void add_call(const Program &program, const Effects &effects);

  std::set<std::pair<ArrayId, ArrayId>> edges_;
  std::map<const Instruction *, Live> live_;
};

}  // namespace sluice
