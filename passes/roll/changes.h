// What statements store to, for moving other code past them.
#pragma once

#include "ir/kernel.h"

namespace sluice {

class Changes {
 public:
  /// Nothing points into the arrays of `locals`, so each element is like a variable.
  explicit Changes(Block block, const std::set<Var> &locals = {});

  [[nodiscard]] bool empty() const { return set_only_variables() && targets_.empty(); }
  /// Whether the value of `e` could differ before and after.
  [[nodiscard]] bool affect(const Expr &e) const;
  [[nodiscard]] bool set_only_variables() const { return arrays_.empty() && !stores_; }

 private:
  /// Variables, and elements of the local arrays.
  Exprs targets_;
  /// Several pointers may lead into one array.
  std::set<std::optional<ArrayId>> arrays_;
  /// Whether any memory at all may change.
  bool stores_ = false;
};

/// Whether `moved` can go before `passed`, which it follows.
bool can_pass(const Block &moved, const Block &passed, const std::set<Var> &locals = {});

}  // namespace sluice
