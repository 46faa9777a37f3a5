// Finds the body of a loop from the copies that unrolling made of it. Each copy has since been
// simplified by itself, so one may lack an offset of 0, a weight of 1 or a border that it cannot
// cross.
#pragma once

#include <map>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/roll/constant_tables.h"

namespace sluice {

using CountedLoops = std::vector<UnrolledLoops::Loop>;

/// What is known of the place where the copies are.
struct Surroundings {
  const Program &program;
  /// May be null.
  ConstantTables *tables = nullptr;
  /// Whether an index is sure to be from 0 up to an extent. May be null.
  std::function<bool(const Expr &index, const Expr &extent)> stays_inside;
  /// Whether an addition of 0 is worth avoiding, as it is on a CPU.
  bool spares_additions = false;
  /// Whether a product may be rounded in every copy where only some need it.
  bool may_round_all = true;
  /// The constants that could just as well be computed here.
  std::map<Var, Expr> values;
};

class Generaliser {
 public:
  Generaliser(const Surroundings &place, CountedLoops loops);

  /// One expression of the counters that equals each copy at its point, or null. There is a copy
  /// for each point in turn, which is null if any value will do.
  Expr run(const Exprs &copies) { return general(copies, false); }
  /// The same for terms of a sum, as a weight times a value. The weight is 0 where a term is null.
  Expr run_with_zeros(const Exprs &terms) { return with_weight(terms, false, true); }
  /// Declares the variables that the results use, in place of one for each copy.
  [[nodiscard]] const Block &locals() const { return locals_; }

 private:
  /// How one loop goes through a window's terms, from `first` on, in rows of `length`.
  struct Walk {
    int64_t pace = 1;
    int64_t length = 1;
    int64_t first = 0;
  };

  Expr general(const Exprs &copies, bool is_index);
  Expr of_constants(const Exprs &copies, std::string_view role);
  [[nodiscard]] std::optional<Linear> affine(const Exprs &constants) const;
  Expr in_rows(const Exprs &constants);
  [[nodiscard]] Expr along(const Walk &walk, const Exprs &constants) const;
  Expr in_table(const Exprs &constants, std::string_view role);
  Expr of_variables(const Exprs &copies, bool is_index);
  Expr with_offset(const Exprs &copies, bool is_index);
  Expr with_weight(const Exprs &copies, bool is_index, bool needs_zeros = false);
  Expr with_border(const Exprs &copies, const Expr &model);
  Expr with_border_tests(const Exprs &copies, bool is_index);
  Expr of_operands(const Exprs &copies, bool is_index);
  [[nodiscard]] bool is_inside(const Expr &index, const Expr &extent) const;
  [[nodiscard]] bool never_wrap(const Exprs &copies);

  const Surroundings &place_;
  CountedLoops loops_;
  /// The counters' values at each point.
  std::vector<std::vector<int64_t>> points_;
  Ranges ranges_;
  Block locals_;
  std::vector<std::pair<Exprs, Expr>> known_;
  /// The extent of the axis whose index is being generalised, if every copy reads there.
  Expr read_extent_;
  std::optional<Walk> walk_;
};

}  // namespace sluice
