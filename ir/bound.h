// The least time that a kernel can take on a GPU, by estimate, and what sets it.
#pragma once

#include <array>
#include <span>

#include "ir/expr.h"

namespace sluice {

/// Nanoseconds of the whole device: `amount`, multiplied by each of `counts`.
struct Effort {
  /// Accesses are loads and stores, of any memory. A chain is steps that each wait for the last.
  /// Fill is no time, but the share of the device that the kernel's threads keep busy.
  enum class Kind : uint8_t { Memory, Accesses, Arithmetic, Chain, Launch, Fill };

  Kind kind = Kind::Arithmetic;
  double amount = 0;
  Exprs counts;
};

struct Bound {
  /// For each kind but Fill, given that.
  std::array<double, static_cast<size_t>(Effort::Kind::Fill)> nanoseconds{};
  double fill = 0;

  /// Where the longest is in `nanoseconds`.
  [[nodiscard]] size_t longest() const;
};

Bound bound_of(std::span<const Effort> efforts, llvm::function_ref<double(const Expr &)> count_of);

}  // namespace sluice
