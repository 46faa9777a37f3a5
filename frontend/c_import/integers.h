// The values of a C function's integer expressions, in terms of its parameters.
#pragma once

#include <map>

#include "frontend/c_import/clang_ast.h"
#include "ir/linear.h"

namespace sluice {

/// An integer: its bounds in terms of parameters, and its value in terms of counters too.
struct Number {
  Linear lo;
  Linear hi;
  Linear value;
  /// Comparisons of parameters. Unless they all hold, C wraps and gets some other value.
  Exprs provisos;

  static Number exactly(const Linear &value) { return {value, value, value}; }
};

Number operator+(const Number &a, const Number &b);
Number operator-(const Number &a);
/// The Min or the Max.
Linear either(Op op, const Linear &a, const Linear &b);

class Integers {
 public:
  explicit Integers(const clang::ASTContext &context) : context_(context) {}

  /// `variable` must never change, other than as a counter whose bounds `number` has.
  void define(const clang::VarDecl &variable, const Number &number) { known_[&variable] = number; }
  /// The same, if its initialiser is understood.
  void define(const clang::VarDecl &variable);

  /// None if `e` is not understood. Otherwise nothing in it has an effect.
  [[nodiscard]] std::optional<Number> value(const clang::Expr *e) const;
  /// The same, for a distance between addresses, which themselves wrap at 64 bits.
  [[nodiscard]] std::optional<Number> offset(const clang::Expr *e) const;
  /// `number`, provided that `type` holds it.
  [[nodiscard]] Number within(Number number, clang::QualType type) const;

 private:
  /// Equal to the value modulo the width of its type, so that `i + (unsigned)-1` is `i - 1`.
  [[nodiscard]] std::optional<Number> residue(const clang::Expr *e) const;
  [[nodiscard]] std::optional<Number> arithmetic(const clang::Expr *e) const;
  [[nodiscard]] bool cannot_wrap(const clang::Expr *e) const;

  const clang::ASTContext &context_;
  /// Residues.
  std::map<const clang::VarDecl *, Number> known_;
  std::set<const clang::VarDecl *> may_wrap_;
};

}  // namespace sluice
