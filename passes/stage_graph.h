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

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

}  // namespace sluice
