// The values of one loop along a row, each named once.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "ir/value_ranges.h"

namespace sluice::hvx {

class Values {
 public:
  explicit Values(const Program &program) : ranges(program) {}

  struct Binding {
    Expr value;
    /// Its name without any words for its column.
    std::string stem;
    std::optional<ArrayId> stage;
  };

  /// The value that `stream` has `shift` points further along the row.
  struct Neighbour {
    Var stream;
    int64_t shift = 0;
  };

  Ranges ranges;

  /// A variable for the value: the same one whenever that is equal.
  Expr bind(const std::string &name, Binding binding, const Comment &comment = {});
  [[nodiscard]] const Binding *binding_of(const Var &var) const;
  /// For a variable that differs from lane to lane, and whose lanes the loop provides.
  void add_varying(const Var &var) { varying_.insert(var); }
  /// The same, if it also has neighbours.
  void add_stream(const Var &var);
  Expr neighbour(const Var &stream, int64_t shift);
  /// A stream is its own neighbour, at a shift of 0.
  [[nodiscard]] std::optional<Neighbour> as_neighbour(const Var &var) const;

  /// Whether `e` differs from lane to lane.
  bool varies(const Expr &e);
  /// Calls `visitor` on the nodes of `e`, and once on those of each binding that it leads to.
  void for_each_reached(const Expr &e, const std::function<void(const Expr &)> &visitor) const;
  [[nodiscard]] bool depends_on(const Expr &e, const Var &var) const;

 private:
  std::map<Var, Binding> bindings_;
  std::unordered_multimap<size_t, Var> by_hash_;
  std::set<Var> varying_;
  std::map<Var, Neighbour> neighbours_;
  std::map<std::pair<Var, int64_t>, Var> by_shift_;
  std::unordered_map<Expr, bool> varies_;
};

}  // namespace sluice::hvx
