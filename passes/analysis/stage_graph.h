// Which stages read which.
#pragma once

#include <memory>

#include "ir/plan.h"

namespace sluice {

class StageGraph {
 public:
  StageGraph(const Program &program, const Pipeline &pipeline);
  ~StageGraph();

  [[nodiscard]] std::vector<ArrayId> consumers_of(ArrayId id) const;
  /// The arrays on any path from one of `producers` to one of `consumers`, with its ends.
  [[nodiscard]] std::set<ArrayId> between(const std::vector<ArrayId> &producers,
                                          const std::vector<ArrayId> &consumers) const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

}  // namespace sluice
