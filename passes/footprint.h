// Where the steps of a kernel read an array, relative to the tile.
#pragma once

#include <optional>

#include "ir/plan.h"
#include "ir/target.h"

namespace sluice {

/// A last axis this short is a pixel's channels, not a row.
constexpr int64_t most_channels = 4;

/// A read of an array by one step. Equal reads count once.
struct Use {
  const Step *step = nullptr;
  Expr read;
  /// How often reductions repeat it at each point of the step.
  double repeats = 1;
  bool is_guarded = false;
};

std::vector<Use> uses_of(const Group &group, ArrayId array);

/// An index that is an axis of its step plus lo to hi or, with no axis, is itself lo to hi.
struct Offset {
  const StepAxis *axis = nullptr;
  int64_t lo = 0;
  int64_t hi = 0;

  [[nodiscard]] bool follows(StepAxis::Role role) const {
    return axis != nullptr && axis->role == role;
  }
};

std::optional<Offset> offset_of(const Step &step, const Expr &index);
/// Whether `index` is from 0 to `extent` - 1 at every point of `step`.
bool stays_inside(const Program &program, const Group &group, const Step &step, const Expr &index,
                  const Expr &extent);
/// Words for where `indices` point, such as "_above_left". Empty at the step's own point.
std::string position_suffix(const Step &step, const Exprs &indices);

/// An axis that is known by `name`, with the range that it has over the group's whole domain.
StepAxis make_axis(const Group &group, const std::string &name, StepAxis axis);
/// A step, as yet without a value, that covers all of `uses`; or what prevents one.
std::variant<Step, std::string> covering_step(const Group &group, const std::vector<Use> &uses,
                                              const std::vector<std::string> &axis_names);

/// The rows of a line buffer, a power of two so that a mask finds each.
int64_t ring_rows(const Step &step);
/// The elements that a row of `step` takes in fast memory beyond the tile's width.
int64_t row_padding(const Step &step, const Target &target);
int64_t staged_bytes(const Step &step, Type storage, const Target &target, int64_t tile_height,
                     int64_t tile_width);
/// The fast memory that `group` takes at the given width of tile.
int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target,
                      int64_t tile_width);
/// Whether `group` fits the target's fast memory at its narrowest tile with `step` added.
bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target);

}  // namespace sluice
