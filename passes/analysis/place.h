// What is known wherever an expression is computed: loops around it, and guards before it.
#pragma once

#include "passes/analysis/bounds.h"

namespace sluice {

class Place {
 public:
  explicit Place(const Program &program) : program_(&program) {}

  [[nodiscard]] const Prover &prover() const { return prover_; }
  /// It is reached only if each of these entry values is above 0. An i32 among them is an extent.
  [[nodiscard]] const Exprs &counts() const { return counts_; }
  [[nodiscard]] const BoundsAnalysis::Guards &guards() const { return guards_; }
  [[nodiscard]] bool is_never_reached() const { return is_never_reached_; }

  void assume(const Expr &entry_condition);
  void add_count(const Expr &count);
  /// The same for a count that is not known to be an extent.
  void add_count(const Linear &count);
  void bind(const Var &var, const Linear &lo, const Linear &hi);
  /// Within a Let or a Procedure.
  [[nodiscard]] Place with_values(const std::vector<Var> &vars, const Exprs &values) const;

  /// Where `owner` has found `test` to be `holds`. A statement's guard has no owner.
  [[nodiscard]] Place guarded(const Expr &owner, const Expr &test, bool holds) const;
  /// Inside a loop over `range`.
  [[nodiscard]] Place within(const ReductionRange &range, Premises &premises) const;
  [[nodiscard]] Bounds bounds_of(const Expr &e, Premises &premises, bool uses_guards = true) const;

 private:
  const Program *program_;
  Prover prover_{{}};
  Exprs counts_;
  BoundsAnalysis::Variables variables_;
  BoundsAnalysis::Guards guards_;
  bool is_never_reached_ = false;
};

}  // namespace sluice
