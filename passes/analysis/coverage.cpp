#include "passes/analysis/coverage.h"

#include <numeric>

namespace sluice {
namespace {

constexpr int64_t longest_period = 16;

class Coverer {
 public:
  Coverer(const Part &wanted, const Prover &prover) : wanted_(wanted), prover_(prover) {}

  /// Each remainder by the parts' steps is a question of its own.
  bool covers(const std::vector<Part> &parts, size_t axis) {
    if (axis == wanted_.size() || parts.empty()) return !parts.empty();
    int64_t period = 1;
    for (const Part &part : parts)
      period = std::min(std::lcm(period, part[axis].step), longest_period + 1);
    if (period > longest_period) return false;
    for (int64_t remainder = 0; remainder < period; remainder++) {
      std::vector<Part> own;
      for (Part part : parts) {
        Stride &stride = part[axis];
        if (stride.step > 1 &&
            (!stride.start.is_constant() || (stride.start.constant - remainder) % stride.step != 0))
          continue;
        // No index with this remainder comes between.
        stride.start = stride.start - (stride.step - 1);
        own.push_back(std::move(part));
      }
      if (!covers_from(wanted_[axis].start, own, axis)) return false;
    }
    return true;
  }

 private:
  /// Goes along the axis, from the end of one part to that of another.
  bool covers_from(const Linear &position, const std::vector<Part> &parts, size_t axis) {
    if (prover_.is_nonnegative(position - wanted_[axis].end)) return true;
    for (size_t i = 0; i < parts.size() && fuel_-- > 0; i++) {
      const Linear &end = parts[i][axis].end;
      if (prover_.is_nonnegative(position - end)) continue;
      std::vector<Part> spanning;
      std::vector<Part> rest;
      for (const Part &part : parts) {
        if (prover_.is_nonnegative(position - part[axis].start) &&
            prover_.is_nonnegative(part[axis].end - end))
          spanning.push_back(part);
        if (part[axis].end != end) rest.push_back(part);
      }
      if (covers(spanning, axis + 1) && covers_from(end, rest, axis)) return true;
    }
    return false;
  }

  const Part &wanted_;
  const Prover &prover_;
  int fuel_ = 2000;
};

}  // namespace

bool is_covered(const Part &wanted, const std::vector<Part> &parts, const Prover &prover) {
  return Coverer(wanted, prover).covers(parts, 0);
}

}  // namespace sluice
