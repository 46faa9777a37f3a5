// Which of two programs is faster, on a machine whose speed drifts.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace sluice {

/// How much it takes to be called faster.
struct Proof {
  int most_pairs = 1;
  /// The lead in pairs won that settles it, in standard deviations of the lead between equals.
  double deviations = 0;
  /// The greatest ratio of costs that is worth a line of a schedule.
  double worthwhile = 1;
};

/// Counts are exact.
constexpr Proof proof_by_count{1, 0, 0.995};
constexpr Proof quick_proof{9, 1.7, 0.97};
constexpr Proof firm_proof{24, 2.4, 0.98};

struct Standing {
  /// The median over the pairs of the challenger's cost over the holder's.
  double ratio = 1;
  /// The challenger's median.
  double cost = 0;
  bool is_faster = false;
};

/// Measures the two in pairs, each going first in turn, until the answer is plain.
Standing compare_in_turns(llvm::function_ref<double()> challenger,
                          llvm::function_ref<double()> holder, const Proof &proof);

}  // namespace sluice
