// How an index moves with the point that a step computes.
#pragma once

#include <optional>

#include "ir/plan.h"

namespace sluice {

/// Small enough that no index of a tile leaves i32.
constexpr int64_t farthest_offset = 1 << 16;

/// An index that is an axis of its step plus lo to hi or, with no axis, is itself lo to hi.
struct Offset {
  const StepAxis *axis = nullptr;
  int64_t lo = 0;
  int64_t hi = 0;
  /// Above 0, the axis is first multiplied by 2 to this power. Below, the sum is then divided.
  int zoom = 0;

  [[nodiscard]] bool follows(StepAxis::Role role) const {
    return axis != nullptr && axis->role == role;
  }
  /// The least and the greatest index where the axis is at `position`.
  [[nodiscard]] int64_t least_at(int64_t position) const;
  [[nodiscard]] int64_t most_at(int64_t position) const;
  /// One more than the greatest index anywhere along the axis.
  [[nodiscard]] Expr end() const;
};

std::optional<Offset> scaled_offset_of(const Step &step, const Expr &index);
/// The same, if it has no zoom.
std::optional<Offset> offset_of(const Step &step, const Expr &index);

/// An index such as `x / 8 * 8 + i`: lo to hi past the start of the block that the axis is in.
struct BlockOffset {
  const StepAxis *axis = nullptr;
  int64_t size = 1;
  int64_t lo = 0;
  int64_t hi = 0;
};

/// Only for a size that is a power of two, and that divides every tile's width.
std::optional<BlockOffset> block_offset_of(const Step &step, const Expr &index);

/// `e` + `offset`, where that cannot wrap.
Expr plus(const Expr &e, int64_t offset);

}  // namespace sluice
