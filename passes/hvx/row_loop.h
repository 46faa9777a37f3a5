// A loop along a row, a vector at a time. What has neighbours is computed a round ahead, and slides
// through a window of three vectors, so that each is loaded once.
#pragma once

#include "passes/hvx/binder.h"
#include "passes/hvx/places/places.h"
#include "passes/hvx/select/selector.h"

namespace sluice::hvx {

class RowLoop {
 public:
  /// `setup` runs once, and `pass` before each run of the loop.
  RowLoop(Workspace &workspace, Frame where, Block &setup, Block &pass, ArrayId stage);

  Frame frame;
  Values values;
  Scalars scalars;
  /// The loop's counter, and which of the runtime's parts of the row it is in.
  Var round;
  Var part;

  /// The instances' values, ready for selection.
  Exprs prepare(std::vector<Instance> instances);
  /// Whether one of those uses the row or the column, other than to load.
  [[nodiscard]] bool depends_on_place(const Expr &value) const;
  [[nodiscard]] const Sources &sources() const { return sources_; }
  /// The loop, in which `finish` selects those values and does something with them.
  Block write(const std::function<void(Selector &)> &finish);

 private:
  /// One of the two halves of a round.
  struct Phase {
    explicit Phase(RowLoop &loop, bool is_ahead);

    Block block;
    LaneWriter writer;
    Selector selector;
  };

  /// A comparison of the column with a limit needs only narrow lanes. Any other node is left alone.
  Expr as_test_of_lane(const Expr &test);
  Lanes variable(const Var &var, Phase &phase);
  Lanes load(Selector &selector, const Expr &e);
  /// For lanes that are not evenly spaced along a row.
  Lanes load_apart(Selector &selector, const Expr &e);
  const Exprs &windows_of(const Var &stream);
  Lanes neighbour(const Var &var, const Values::Neighbour &where, LaneWriter &writer);
  [[nodiscard]] Expr first_column() const;

  Workspace &workspace_;
  ArrayId stage_;
  Sources sources_;
  Var lane_;
  Places places_;
  /// How many of a round's lanes come before a column, and that column.
  std::vector<std::pair<Var, Linear>> limits_;
  /// The streams that have neighbours.
  std::set<Var> shifted_;
  Block declarations_;
  std::map<Var, Exprs> windows_;
  bool has_computed_window_ = false;
  Phase ahead_;
  Phase current_;
};

/// `e`, in which `var` stands for `value` wherever only its remainder by `modulus` matters.
Expr with_remainder(const Expr &e, const Var &var, int64_t modulus, const Expr &value);

}  // namespace sluice::hvx
