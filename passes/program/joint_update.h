// Assignments whose points need nothing of each other can be one kernel: each point goes through
// all the statements in order, and updates its own elements in place.
#pragma once

#include <map>
#include <set>

#include "ir/program.h"

namespace sluice {

class JointUpdate {
 public:
  explicit JointUpdate(const Program &program) : program_(program) {}

  /// Says that `version` is what the next assignment to its name replaces, if that is whole.
  void start_from(ArrayId version);
  /// A stage with no shape, which is computed where the statements read it.
  void add_let(ArrayId id);
  /// Returns whether the assignment can follow the others.
  bool add_assignment(ArrayId id);

  /// The ranges of the points.
  [[nodiscard]] const std::vector<ReductionRange> &points() const { return points_; }
  /// The first and the last version of each array. The first may be missing.
  [[nodiscard]] std::vector<std::pair<std::optional<ArrayId>, ArrayId>> versions() const;
  [[nodiscard]] size_t size() const { return statements_.size(); }
  /// What each point does, on the last versions or, if `keeps_first`, on the first.
  /// Null if the points depend on each other.
  [[nodiscard]] Expr work(bool keeps_first) const;

 private:
  /// The versions of an array, which one buffer holds in turn.
  struct Family {
    std::optional<ArrayId> first;
    std::vector<ArrayId> later;

    [[nodiscard]] bool has(ArrayId id) const;
    [[nodiscard]] ArrayId last() const {
      return later.empty() ? first.value_or(ArrayId{}) : later.back();
    }
  };
  struct Statement {
    Expr work;
    /// The versions that it makes.
    std::vector<ArrayId> results;
  };
  /// A read of a let that is computed ahead of the statement `before`.
  struct Binding {
    Expr read;
    Var var;
    Expr value;
    size_t before = 0;
  };

  [[nodiscard]] const Family *family_of(ArrayId id) const;
  bool continue_family(ArrayId id);
  Expr expanded(const Expr &e, bool is_certain);
  [[nodiscard]] bool is_still_there(const Expr &read, size_t statement) const;
  [[nodiscard]] bool are_points_independent(const Expr &work) const;

  const Program &program_;
  std::vector<ReductionRange> points_;
  std::vector<Family> families_;
  std::vector<Statement> statements_;
  /// Each with the number of statements before it.
  std::map<ArrayId, size_t> lets_;
  std::vector<Binding> bindings_;
  size_t expansions_ = 0;
};

/// Makes `id` the recurrence that `stores` is, which also computes the other `results`. Each has
/// its base.
void define_jointly(Program &program, ArrayId id, const Expr &stores,
                    const std::vector<std::pair<std::optional<ArrayId>, ArrayId>> &results,
                    bool is_joint);

}  // namespace sluice
