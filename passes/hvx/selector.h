// Chooses HVX instructions for integer expressions, in the narrowest lanes that value ranges allow.
#pragma once

#include <map>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/hvx/lanes.h"

namespace sluice::hvx {

class Selector {
 public:
  /// What the loop around the selected code provides.
  struct Surroundings {
    /// The first of the 128 columns.
    Var column;
    /// Whether an array is in a line buffer.
    std::function<bool(ArrayId)> is_staged;
    /// A Read of a line buffer, in lanes of its storage type.
    std::function<Lanes(const Expr &)> load;
    /// Scalar code for something that is the same in every lane.
    Rewriter scalar;
  };

  Selector(const Program &program, LaneWriter &writer, Surroundings surroundings)
      : program_(program), writer_(writer), around_(std::move(surroundings)), ranges_(program) {}

  /// Writes the Lets at the front of `e`, and returns what they lead to.
  Expr bind_lets(Expr e);
  /// The low `bytes` bytes of `e`. Throws Obstacle if there is no vector code for it.
  Lanes select(const Expr &e, size_t bytes);

 private:
  [[nodiscard]] bool varies(const Expr &e) const;
  static void require_integers(const Expr &e);
  void require_no_guarded_read(const Expr &e) const;
  Type narrowest(const Expr &e);
  /// The narrowest lanes that hold all of `operands` exactly.
  Type common_lanes(const Exprs &operands, int least_bytes = 1);
  std::vector<Lanes> select_all(const Exprs &operands, size_t bytes);

  Lanes select_operation(const Expr &e, size_t bytes);
  Lanes columns(size_t bytes);
  Lanes weighted_sum(const Expr &e, size_t bytes);
  Lanes sum_of_bytes(std::vector<Linear::Term> &terms);
  Lanes add_term(const Lanes &sum, const Linear::Term &term, size_t bytes);
  Lanes multiply(const Lanes &a, const Lanes &b);
  Lanes product(const Expr &e, size_t bytes);
  Lanes shift(const Expr &e, size_t bytes);
  Lanes high_product(const Expr &product, int64_t shift);
  Lanes extremum(const Expr &e);
  Lanes distance(const Exprs &operands);
  Lanes saturate(const Expr &e, size_t bytes);
  size_t mask_bytes(const Expr &test);
  Lanes mask(const Expr &test, size_t bytes);

  const Program &program_;
  LaneWriter &writer_;
  Surroundings around_;
  Ranges ranges_;
  std::map<Var, Lanes> variables_;
};

}  // namespace sluice::hvx
