// Integer expressions as weighted sums.
#pragma once

#include <vector>

#include "ir/expr.h"

namespace sluice {

/// A constant plus multiples of atoms, in exact arithmetic. No atom repeats, and no factor is 0.
struct Linear {
  struct Term {
    Expr atom;
    Int128 factor = 1;
  };

  Int128 constant = 0;
  std::vector<Term> terms;

  static Linear of(Int128 value) { return {.constant = value}; }
  static Linear of(const Expr &atom);

  [[nodiscard]] bool is_constant() const { return terms.empty(); }
  [[nodiscard]] Int128 factor_of(const Expr &atom) const;
  /// For atoms that read no array.
  [[nodiscard]] Range range() const;
};

Linear operator+(Linear a, const Linear &b);
Linear operator*(Linear a, Int128 factor);
inline Linear operator+(Linear a, Int128 b) { return std::move(a) + Linear::of(b); }
inline Linear operator-(Linear a, Int128 b) { return std::move(a) + -b; }
inline Linear operator-(Linear a, const Linear &b) { return std::move(a) + b * -1; }
inline bool operator==(const Linear &a, const Linear &b) {
  return a.constant == b.constant && (a - b).is_constant();
}

Linear product(const Linear &a, const Linear &b);

/// Equal to `e` modulo the width of its type.
Linear linearize(const Expr &e);
/// For a sum that cannot wrap in `type`, whatever the order of its terms.
Expr to_exact_expr(const Linear &linear, Type type = Type::I32);
/// In arithmetic that may wrap, as the source's does.
Expr to_wrapping_expr(const Linear &linear, Type type = Type::I32);
/// In i32 if that holds every partial sum, and otherwise in i64.
Expr to_expr(const Linear &linear);

}  // namespace sluice
