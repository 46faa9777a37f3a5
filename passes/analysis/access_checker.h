// Shows that the accesses of an expression are in range, or has that checked on entry.
#pragma once

#include "passes/analysis/place.h"

namespace sluice {

/// A shapeless stage is read only where certain counts are above 0. With a copy of it for each set
/// of counts, the points that are read of a copy are one box.
using StageCopies = std::map<ArrayId, std::vector<ArrayId>>;

class AccessChecker {
 public:
  AccessChecker(Program &program, Pipeline &pipeline);

  /// `e`, marked with what its bounds rest on, and reading copies of the shapeless stages.
  /// Throws InputError for an index that has no bound, or is never in range.
  /// Any stores in it are to `updated`.
  Expr check(const Expr &e, const Place &place, ArrayId updated = {});
  void check_loop(Loop &loop, const Place &place, const Span &span);
  void check_slice(const HostArgument &argument, const Place &place, const Span &span);
  /// What is read of a stage with a shape.
  struct Demand {
    Box box;
    Exprs counts;
    /// Whether every read has those counts.
    bool is_one_box = true;
  };
  /// Null if it is not read, or must be in memory as a whole.
  [[nodiscard]] const Demand *demand_for(ArrayId id) const;

  [[nodiscard]] StageCopies &copies() { return copies_; }

 private:
  [[nodiscard]] bool is_risky(const Expr &e) const;
  [[nodiscard]] bool is_partial(const Expr &e) const;
  [[nodiscard]] Expr marked(const Expr &e) const;
  void walk(const Expr &e, const Place &place);
  void walk_sequence(const Expr &e, Place place);
  void walk_reduction(const Expr &e, Place place);
  Place enter(const ReductionRange &range, const Place &place, const Span &span);
  void read(const Expr &e, const Place &place);
  void read_shapeless(const Expr &e, const Place &place);
  Bounds bound_index(const Expr &access, ArrayId id, size_t axis, const Place &place);
  void rely_on(Premises premises, const Place &place, const Span &span, const std::string &subject);
  Bounds require_inside(const Expr &access, ArrayId id, size_t axis, const Place &place);
  void require(const Linear &value, const Place &place, const Span &span,
               const std::string &message);
  Exprs excuses_at(const Place &place);
  void excuse(const Expr &test, bool holds, const Expr &owner, Exprs &excuses);

  Program &program_;
  std::vector<Check> &checks_;
  /// For each check made here: what excuses it, and what it shows to be at least 0 otherwise.
  std::vector<std::pair<Exprs, Linear>> checked_;
  /// The functions and shapeless stages that are safe only at some arguments.
  std::set<FunctionId> partial_functions_;
  std::set<ArrayId> partial_stages_;
  StageCopies copies_;
  std::map<ArrayId, Demand> demands_;
  Premises used_;
  std::map<Expr, ArrayId> redirected_;

  ArrayId updated_{};
};

}  // namespace sluice
