// The rows that a loop reads: in memory, where they roll from pass to pass, or in line buffers.
#pragma once

#include "passes/hvx/scalars.h"

namespace sluice::hvx {

class Sources {
 public:
  Sources(Workspace &workspace, Values &values, const Frame &frame, Scalars &scalars)
      : workspace_(workspace), values_(values), frame_(frame), scalars_(scalars) {}

  /// All accesses are noted, and then the rows are opened, before any value is asked for.
  void note(Access access);
  void open();
  Expr value_at(const Access &access);
  /// For a Read of a staged array.
  Expr value_in_lines(const Expr &read);

  /// `is_dense` for each source.
  [[nodiscard]] Exprs density_tests() const;

  [[nodiscard]] bool provides(const Var &var) const { return streams_.contains(var); }
  /// Whether it is one whose vectors are as they were loaded.
  [[nodiscard]] bool is_loaded_whole(const Var &var) const;
  /// The lanes of one of those streams in `round`. With `part`, that may be beyond either end.
  Lanes load(const Var &var, LaneWriter &writer, const Expr &round, const Expr &part) const;

 private:
  /// Nearby rows and columns of one array.
  struct Source {
    Access access;
    /// The least and the greatest offsets.
    int64_t top = 0;
    int64_t bottom = 0;
    int64_t left = 0;
    int64_t right = 0;
    /// The offset of the pixel that the first vector starts with.
    int64_t origin = 0;
    bool is_in_place = false;
    /// An sl_hvx_row for each row from `top` on.
    Exprs rows;
    Expr reader;
  };

  /// One of the sequences that a row's elements are dealt into.
  struct Stream {
    Expr row;
    int bytes = 1;
    int64_t ways = 1;
    int64_t phase = 0;
    /// How many rounds ahead of the loop it is.
    int64_t lead = 0;
    bool is_halved = false;
    bool is_in_place = false;
    /// Whether it is in a line buffer, already in the order of lanes.
    bool is_staged = false;
  };

  /// A halved row is read from an even column, which may be the one before the loop's first.
  [[nodiscard]] int64_t parity_of(const Access &access) const;
  /// The array's name, and a word for a row that is read apart from its neighbours.
  void open(Source &source);
  void open_rows(Source &source, const Expr &span, int64_t line_vectors);
  Expr value_of_stream(ArrayId array, const std::string &name, Stream stream, int64_t shift);

  Workspace &workspace_;
  Values &values_;
  const Frame &frame_;
  Scalars &scalars_;
  std::vector<Source> sources_;
  std::map<Var, Stream> streams_;
};

/// The vectors of one row of a staged array. `indices` are those of a Read.
Expr staged_row(const Workspace &workspace, ArrayId array, const Exprs &indices);
/// One round of an access, found anew. Its row may change from one time to the next.
Lanes load_loosely(Workspace &workspace, Scalars &scalars, LaneWriter &writer, const Access &access,
                   const Expr &column, const Expr &count);

}  // namespace sluice::hvx
