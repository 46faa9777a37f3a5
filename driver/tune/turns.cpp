#include "driver/tune/turns.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sluice {
namespace {

/// So far behind after a pair or two, a challenger is not worth more of them.
constexpr double hopeless_ratio = 1.25;
constexpr int pairs_to_give_up = 3;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Standing compare_in_turns(llvm::function_ref<double()> challenger,
                          llvm::function_ref<double()> holder, const Proof &proof) {
  std::vector<double> ratios;
  std::vector<double> costs;
  Standing standing;
  int lead = 0;
  for (int pairs = 1; pairs <= proof.most_pairs; pairs++) {
    const bool goes_first = pairs % 2 == 0;
    const double first = goes_first ? challenger() : holder();
    const double second = goes_first ? holder() : challenger();
    costs.push_back(goes_first ? first : second);
    ratios.push_back(first == second ? 1 : costs.back() / (goes_first ? second : first));
    lead += ratios.back() < 1 ? 1 : -1;
    standing = {median(ratios), median(costs)};
    standing.is_faster =
        standing.ratio <= proof.worthwhile && lead >= proof.deviations * std::sqrt(pairs);
    const bool can_lead =
        lead + proof.most_pairs - pairs >= proof.deviations * std::sqrt(proof.most_pairs);
    // A longer proof is of a likely winner, which one disturbed pair should not sink.
    const int patience = proof.most_pairs / quick_proof.most_pairs;
    const bool is_behind =
        (pairs >= patience && std::ranges::min(ratios) > hopeless_ratio) ||
        (pairs >= patience * pairs_to_give_up && standing.ratio > proof.worthwhile);
    if (standing.is_faster || !can_lead || is_behind) break;
  }
  return standing;
}

}  // namespace sluice
