// From expressions that bind variables and loop to statements.
#pragma once

#include <set>

#include "ir/kernel.h"

namespace sluice {

/// Appends a Reduce node's statements and returns its value, or else does nothing and returns null.
using ReductionLowering = std::function<Expr(const Expr &reduction, Block &block)>;

/// Appends the statements that `e` needs to `block`, and returns what is left: no Let, no Reduce.
Expr flatten(const Program &program, const Expr &e, Block &block,
             const ReductionLowering &lowering = {});
/// `body` in a loop over each range, outermost first.
Block in_loops(const Program &program, std::span<const ReductionRange> ranges, Block body);

/// Whether argmin or argmax prefers `candidate` to the best term so far.
Expr beats(Reduction reduction, const Expr &candidate, const Expr &best);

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
