// Results of a function of one expression, which never changes.
#pragma once

#include <unordered_map>

#include "ir/expr.h"

namespace sluice {

template <class Result>
class Memo {
 public:
  /// `compute` may use this memo too.
  Result of(const Expr &e, Result (*compute)(const Expr &)) {
    if (e->args.empty()) return compute(e);
    if (const auto found = known_.find(e); found != known_.end()) return found->second;
    Result result = compute(e);
    if (known_.size() >= most_entries) known_.clear();
    known_.emplace(e, result);
    return result;
  }

 private:
  /// Each entry keeps its expression alive, and a process may compile many programs.
  static constexpr size_t most_entries = 1 << 14;

  std::unordered_map<Expr, Result> known_;
};

}  // namespace sluice
