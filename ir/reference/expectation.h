// What `ref` gives, and how far from it rounding can take a target.
#pragma once

#include "ir/diagnostics/diagnostic.h"
#include "ir/reference/interpreter.h"

namespace sluice {

/// The values from `lo` to `hi`, of which there are none if `lo` is the greater.
struct Bounds {
  double lo = 0;
  double hi = 0;
  bool may_be_nan = false;

  bool operator==(const Bounds &) const = default;
};

/// `ref`'s values. Each element that a target may compute otherwise also has bounds.
class BoundedTensor : public Tensor {
 public:
  BoundedTensor() = default;
  explicit BoundedTensor(Tensor values) : Tensor(std::move(values)) {}

  [[nodiscard]] bool is_exact() const { return bounds_.empty(); }
  [[nodiscard]] bool is_exact(int64_t index) const {
    return is_exact() || bounds_at(index) == Bounds();
  }
  /// For an element that is not exact.
  [[nodiscard]] const Bounds &bounds_at(int64_t index) const {
    return bounds_[static_cast<size_t>(index)];
  }
  /// `Bounds()` makes the element exact.
  void set_bounds(int64_t index, const Bounds &bounds) {
    if (is_exact() && bounds == Bounds()) return;
    if (is_exact()) bounds_.resize(static_cast<size_t>(size()));
    bounds_[static_cast<size_t>(index)] = bounds;
  }

 private:
  std::vector<Bounds> bounds_;
};

struct Expectation {
  /// One for each parameter.
  std::vector<BoundedTensor> arguments;
  /// The work that it took, which is about the number of operations.
  int64_t steps = 0;
  /// The first statement whose course rounding can change. The bounds hold only for a target that
  /// takes the same course as `ref`.
  std::optional<Span> fork;
};

/// `ref` stopped at its limit on steps.
class TooManySteps : public InputError {
  using InputError::InputError;
};

/// Like interpret(), and also bounds each output. `fused` finds a pure function in a build that
/// fuses multiply-adds, or gives null if that would be no different.
Expectation expect(const Program &program, const Pipeline &pipeline, const EntryValues &values,
                   const std::vector<Tensor> &arguments, const Thunks &thunks, const Thunks &fused,
                   int64_t max_steps);

}  // namespace sluice
