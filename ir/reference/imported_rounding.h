// How far rounding moves what imported C computes. `ref` cannot see inside it, so these bounds come
// from trials and rules of thumb.
#pragma once

#include "ir/reference/arithmetic.h"

namespace sluice {

/// Calls a function with no side effects. `fused` is the same one, built with multiply-adds fused,
/// or null.
Estimate estimate_pure_call(Arithmetic &arithmetic, const Node &call, Thunk plain, Thunk fused,
                            std::span<const Estimate> args);

/// A host call can be made only once, so what it writes is judged by all that it was given.
class HostInputs {
 public:
  void add(Type type, const Estimate &input);
  /// For one of `count` values that the call wrote.
  Estimate output(Arithmetic &arithmetic, Type type, Scalar value, int64_t count) const;

 private:
  bool are_integers_exact_ = true;
  /// Of the floats.
  int64_t count_ = 0;
  Type coarsest_ = Type::F64;
  double magnitude_ = 0;
  double radius_ = 0;
};

}  // namespace sluice
