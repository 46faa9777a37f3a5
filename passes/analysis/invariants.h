// What stays the same while a loop runs.
#pragma once

#include <set>

#include "ir/expr.h"

namespace sluice {

/// The variables that keep their values while a loop runs.
class Invariants {
 public:
  void add(const Var &var) { vars_.insert(var); }
  /// Whether `e` uses only these, entry values, and variables that it binds itself.
  [[nodiscard]] bool include(const Expr &e) const;

  /// Takes the invariant Lets off the front of a step's value, and adds their variables.
  /// Returns them, ending in an empty Tuple.
  Expr take_lets(Expr &value);

 private:
  std::set<Var> vars_;
};

}  // namespace sluice
