// Loads and stores whose lanes are evenly spaced along one row of an array.
#pragma once

#include "passes/hvx/values.h"
#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// Where a loop along a row is.
struct Frame {
  /// It takes `count` values of `column` from `first` on, in `rounds`.
  Var column;
  Expr first;
  Expr count;
  Expr rounds;
  int64_t most_points = 0;
  /// If that is known: how far `first` is past a multiple of 128.
  std::optional<int64_t> phase;
  /// If it is repeated down a strip: `row` starts at `top`. Two rows a pass start at an even one.
  Var row;
  Expr top;
  int64_t rows_per_pass = 1;
  /// Whether `rounds` may run on through several rows.
  bool joins_rows = false;
  int64_t most_rows = 1;
};

/// A copy spills over both ends of its line.
constexpr int64_t spare_vectors = 4;

struct Access {
  /// `base` + `offset`, with the border that then applies. Inside stands for a constant.
  struct Index {
    Expr base;
    int64_t offset = 0;
    std::optional<Op> border;
  };

  ArrayId array{};
  /// The axes that choose the row. Only the `rolling` one has an offset.
  std::vector<Index> outer;
  /// The axis that goes down by `advance` with each pass, if nothing else changes.
  std::optional<size_t> rolling;
  int64_t advance = 0;
  /// Its base is what is added to `stride` times the column, or to half of the column and offset.
  Index column;
  int64_t stride = 1;
  bool is_halved = false;
  /// A pixel's channels, or 0 if the row is the last axis.
  int64_t channels = 0;
  int64_t channel = 0;
  /// The value of a constant border.
  Expr outside;
  /// Whether it may be outside the array where its value is not used.
  bool is_guarded = false;

  [[nodiscard]] int64_t elements_per_pixel() const { return std::max<int64_t>(channels, 1); }
  [[nodiscard]] int64_t row_offset() const { return rolling ? outer[*rolling].offset : 0; }
  /// The same but for offsets, channels, and borders that only one of them needs.
  [[nodiscard]] bool is_like(const Access &other) const;
};

/// A clamp that the source writes out is a border like any other, since the index is in range.
Access::Index without_border(const Expr &index, const Expr &extent);
/// Sets `rolling` and `advance`, if one axis alone follows the frame's row.
void find_rolling_axis(const Values &values, const Frame &frame, Access &access);
std::optional<Access> access_of(const Workspace &workspace, Values &values, const Frame &frame,
                                const Expr &load);

/// A row of memory, and whether the array has it.
struct RowPlace {
  Expr address;
  Expr exists;
};
/// `row` is the index along the rolling axis. With none, this is where that axis starts.
RowPlace place_of(Workspace &workspace, const Access &access, const Expr &row);

/// An offset is added as the source would add it, which may wrap only if the base may.
Expr moved(const Expr &base, int64_t offset);
/// The call that prefetches for a rolling access, whose first row is at `offset`.
Expr prefetch_of(Workspace &workspace, const Frame &frame, const Access &access, const Expr &span,
                 int64_t offset);
/// The runtime's description of `count` pixels from `first` on.
Expr span_of(Workspace &workspace, const Access &access, const Expr &first, const Expr &count,
             Exprs more_fields = {});
Expr runtime_border(std::optional<Op> border);
/// The runtime's reader or writer for such a span.
Expr reader_or_writer(const Workspace &workspace, const Access &access, const std::string &record,
                      const Expr &span);
/// Whether a loop that ran past the end of a row would reach the next one's start. Null if never.
Expr is_dense(const Workspace &workspace, const Frame &frame, const Access &access,
              const Expr &reader_or_writer);
/// The pixel that the access reaches from `column`, but for its offset.
Expr pixel_at(const Access &access, const Expr &column, int64_t offset);

}  // namespace sluice::hvx
