// Where a loop's results go: to rows of memory, to line buffers, or into a histogram.
#pragma once

#include "passes/hvx/row_loop.h"

namespace sluice::hvx {

class Sinks {
 public:
  /// `bottom` is the row past the strip's last.
  Sinks(Workspace &workspace, const Step &step, RowLoop &loop, Expr bottom)
      : workspace_(workspace), step_(step), loop_(loop), bottom_(std::move(bottom)) {}

  /// A step's value, ending in a Tuple that has a Tuple of the indices and the value of each write.
  [[nodiscard]] Expr as_writes(const Expr &value) const;
  /// Takes those writes once they are bound, for this row of the pass.
  void add(const Expr &writes, int64_t row);

  /// These come before the loop, in each round, after the loop, and at the end of the tile.
  void open();
  void store(Selector &selector) const;
  void close() const;
  void finish_tile(Block &block) const;
  /// `is_dense` for each sink, once it is open. Null, too, if a value depends on its place.
  [[nodiscard]] Exprs density_tests() const;

 private:
  struct Sink {
    ArrayId array{};
    Exprs indices;
    /// One for each channel.
    Exprs values;
    int64_t row = 0;
    /// For memory.
    std::optional<Access> access;
    /// For a histogram: what each point adds, the axis that the values are of, and their buffer.
    Expr term;
    size_t axis = 0;
    Var bytes;
    /// The writer, the row and whether that exists, unless the sink is a line buffer.
    Exprs place;
    Var vectors;
  };

  void add_histogram(ArrayId array, const Exprs &indices, const Expr &term);
  void open(Sink &sink);

  Workspace &workspace_;
  const Step &step_;
  RowLoop &loop_;
  Expr bottom_;
  std::vector<Sink> sinks_;
};

/// Whether the group scatters to places that its data choose.
bool is_histogram(const Group &group);

}  // namespace sluice::hvx
