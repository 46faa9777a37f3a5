// Interval analysis of indices, in terms of entry values.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice {

struct Bounds {
  Linear lo;
  Linear hi;
  /// The value itself, over whatever atoms it has. Guards are matched against it.
  Linear form;
};

/// Whether bounds are so wide that no array could hold them.
bool is_unbounded(const Bounds &bounds);

/// `e` with the definition of the stage that it reads or the function that it calls in its place.
/// Null if it does neither.
Expr definition_of(const Program &program, const Expr &e);

/// What some bounds rest on.
struct Premises {
  /// Each must be at least 0 on entry, or index arithmetic overflows.
  std::vector<Linear> obligations;
  /// The operations that then cannot wrap.
  std::set<Expr> exact;
  /// The `?:`, `&&` and `||` nodes whose tests were used.
  std::set<Expr> guards;
};

/// Bounds the expressions of one stage.
class BoundsAnalysis {
 public:
  /// `owner`, a Select, And or Or, has found `test` to be `holds`.
  struct Guard {
    Expr owner;
    Expr test;
    bool holds = true;
  };
  using Guards = std::vector<Guard>;

  /// The bounds of an index or a counter, or else the value of a Let or a parameter.
  using Variables = std::map<Var, std::variant<Bounds, Expr>>;

  BoundsAnalysis(const Program &program, const Prover &prover, const Variables &variables)
      : program_(program), prover_(prover), ranges_(program), variables_(variables) {}

  Bounds of(const Expr &e, const Guards &guards, Premises &premises);

 private:
  /// `value` is at least 0.
  struct Fact {
    Linear value;
    Expr owner;
    std::vector<Linear> obligations;
    std::set<Expr> guards;
  };

  [[nodiscard]] const Bounds *bounds_of_variable(const Expr &e) const;
  /// Like definition_of, and also for a variable that has a value.
  [[nodiscard]] Expr meaning_of(const Expr &e) const;
  void assume(const Expr &test, bool holds, const Expr &owner);
  void assume_comparison(const Expr &test, bool holds, const Expr &owner);
  Bounds evaluate(const Expr &e);
  Bounds evaluate_without_obligations(const Expr &e);
  Bounds from_structure(const Expr &e);
  Bounds from_range(const Expr &e);
  Bounds from_definition(const Expr &e, const Expr &definition);
  Bounds of_arithmetic(const Expr &e);
  Bounds of_product(const Bounds &a, const Bounds &b, const Expr &e);
  Bounds of_quotient(const Bounds &a, const Bounds &b, const Expr &e);
  Bounds of_mask(const Expr &e);
  Bounds of_choice(const Expr &e);
  Bounds of_cast(const Expr &e);
  Expr float_bound(const Expr &e, bool is_upper);
  Bounds unless_it_wraps(const Bounds &bounds, const Expr &e, Type type);
  [[nodiscard]] std::optional<Linear> extreme(const Linear &value, bool is_upper) const;
  void apply_facts(Bounds &bounds);

  const Program &program_;
  const Prover &prover_;
  Ranges ranges_;
  const Variables &variables_;
  std::vector<Fact> facts_;
  Premises *premises_ = nullptr;
  bool may_oblige_ = true;
  int depth_ = 0;
  int fuel_ = 0;
};

}  // namespace sluice
