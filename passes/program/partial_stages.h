// A stage of which only some other array's worth is read loses its shape, so that neither it nor
// what it reads is computed in vain.
#pragma once

#include "passes/analysis/access_checker.h"

namespace sluice {

class PartialStages {
 public:
  explicit PartialStages(Program &program) : program_(program) {}

  /// Gives the stage a region in place of its shape, if the demand is for only a part.
  void narrow(ArrayId id, const AccessChecker::Demand &demand);
  /// Spells out, in each read, the border that such a stage had.
  void apply_borders(Body &body);

 private:
  Program &program_;
  /// Their shapes and borders from before.
  std::map<ArrayId, Array> bordered_;
};

}  // namespace sluice
