// Which stages read which.
#pragma once

#include <memory>
#include <set>

#include "ir/program.h"

namespace sluice {

class StageGraph {
 public:
  StageGraph(const Program &program, const Pipeline &pipeline);
  ~StageGraph();

  [[nodiscard]] std::vector<ArrayId> consumers_of(ArrayId id) const;
  /// `roots`, and every array that they depend on.
  [[nodiscard]] std::set<ArrayId> needed_for(const std::vector<ArrayId> &roots) const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

}  // namespace sluice
