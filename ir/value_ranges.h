// The values that an expression can take.
#pragma once

#include <map>
#include <unordered_map>

#include "ir/program.h"

namespace sluice {

/// Remembers its answers, so asking about every node of a tree takes linear time.
class Ranges {
 public:
  explicit Ranges(const Program &program) : program_(program) {}

  Range of(const Expr &e);
  /// Whether an integer operation can give a result that its type does not hold.
  bool may_wrap(const Expr &e);
  /// A variable to hold `value`, which knows its range.
  Var variable_for(std::string name, const Expr &value, std::optional<ArrayId> array = {},
                   Comment comment = {});
  /// A variable that runs from `start` up to `end`.
  Var counter_for(std::string name, const Expr &start, const Expr &end, int64_t step = 1);
  /// The most times that a Reduce node can evaluate its body.
  long double most_points(const Expr &reduce);

 private:
  Range compute(const Expr &e);
  std::vector<Range> of_args(const Expr &e);
  Range of_reduction(const Expr &e);

  const Program &program_;
  std::map<Var, Range> bound_;
  std::unordered_map<Expr, Range> known_;
};

/// The range of an expression that reads no array and calls no function.
Range range_of_entry(const Expr &e);

}  // namespace sluice
