// Loads whose lanes are not evenly spaced along a row, and yet need no scalar code.
#pragma once

#include "passes/hvx/places/patterns.h"
#include "passes/hvx/scalars.h"
#include "passes/hvx/select/selector.h"

namespace sluice::hvx {

/// Each kind of load gives no lanes where it does not apply.
class Places {
 public:
  Places(Workspace &workspace, Values &values, const Frame &frame, Scalars &scalars, Var round,
         Var lane)
      : workspace_(workspace),
        values_(values),
        frame_(frame),
        scalars_(scalars),
        round_(std::move(round)),
        lane_(std::move(lane)) {}

  /// For lanes in a pattern that is known when compiling.
  Lanes permuted(Selector &selector, const Expr &load);
  /// For lanes that go down a column, where the tile's rows go along the array's.
  Lanes transposed(Selector &selector, const Expr &load);
  /// For any places along one row.
  Lanes resampled(Selector &selector, const Expr &load);
  /// For an access in a loop, to rows that were copied before it.
  Lanes in_band(LaneWriter &writer, const Access &access);
  /// Before a loop: works out the places that its resampled loads only shift, and copies its bands.
  void prepare_for(Selector &selector, const Expr &reduction);

 private:
  /// A row's pixels, and the byte there at which this round's pattern starts.
  struct FoundRow {
    Expr pixels;
    Linear byte;
  };

  /// The rows and columns that a loop reaches, from those of `origin`.
  struct Band {
    Access origin;
    Range rows;
    Range columns;
    /// How many there are for each round of the loop along the row.
    double loads = 0;
    Var lines;
  };

  /// `inner` has the variables of the loop.
  void open_bands(const Expr &reduction, const std::set<Var> &inner);
  void note_band(std::vector<Band> &bands, const Expr &load, const std::set<Var> &inner,
                 double times);
  void copy_rows(Band &band);

  [[nodiscard]] std::optional<Pattern> pattern(const Expr &index) const {
    return pattern_of(values_, frame_, lane_, workspace_.points(), index);
  }
  /// The row that the first `axis` indices choose.
  [[nodiscard]] Access row_of(const Expr &load, size_t axis) const;
  Expr declare_where_needed(Selector &selector, const std::string &name, std::string_view record,
                            const Expr &value);
  FoundRow find_row(Selector &selector, const Access &access, const Pattern &columns);
  void prefetch(Access access, const Expr &span);
  Expr route(LaneWriter &writer, const std::string &name, const Expr &source,
             const std::vector<std::pair<size_t, int>> &moves, const Expr &others);
  /// The part of a load's column that varies, and the rest. Both are null if it is not along one
  /// row.
  std::pair<Expr, Expr> split_column(const Expr &load);
  [[nodiscard]] bool can_resample(const Expr &load) const;
  Exprs places_of(Selector &selector, const Expr &load, const Expr &columns);

  Workspace &workspace_;
  Values &values_;
  const Frame &frame_;
  Scalars &scalars_;
  Var round_;
  Var lane_;
  std::set<ArrayId> prefetched_;
  std::vector<Band> bands_;
  /// What has been worked out, each after a Tuple that describes it.
  std::vector<std::pair<Expr, Exprs>> known_;

  Exprs remembered(const Expr &key, bool lasts, llvm::function_ref<Exprs()> work_out);
};

}  // namespace sluice::hvx
