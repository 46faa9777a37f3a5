// Collects a pipeline's instructions and checks, its callees' included.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// What a callee's schedule needs to know of one call.
struct InlinedCall {
  const ast::Pipeline *callee = nullptr;
  /// How many calls lead to it.
  size_t depth = 0;
  /// The program's arrays from `first` up to `end` are those that it made.
  size_t first = 0;
  size_t end = 0;
  /// What each array parameter was at the end of the call.
  std::map<std::string, ArrayId> parameters;
};

class Builder {
 public:
  Builder(Program &target, Pipeline &own, size_t &host_calls)
      : program(target), pipeline(own), host_calls_(host_calls) {}

  /// What `work` emits, apart. It runs only if `condition` holds, unless that is null.
  Body collect(const Expr &condition, const std::function<void()> &work);
  [[nodiscard]] bool is_at_top_level() const { return body == &pipeline.body; }

  void emit(decltype(Instruction::kind) kind, const Comment &comment = {});
  ArrayId define(Array array);
  /// A new stage, like `version` but for its contents.
  ArrayId define_zero(Array version);
  ArrayId define_copy(Array version, ArrayId from);
  /// The same for the `result` of a call. If nothing has read that yet, it becomes `version`
  /// itself.
  ArrayId adopt(Array version, ArrayId result);
  ArrayId define_scalar(const std::string &name, const Expr &value);
  /// What every version of a variable has in common with `id`.
  [[nodiscard]] Array next_version(ArrayId id, Array::Kind kind = Array::Kind::Stage) const;
  size_t next_site() { return host_calls_++; }

  /// Checks `condition` on entry, unless the conditions around this statement are known to fail.
  void require(const Expr &condition, const std::string &message, const Span &place);
  void require_extents(const Exprs &shape, const std::string &name, const Span &place);
  /// `mismatch` is the message if they differ, now or on entry.
  void require_same_shape(const Exprs &a, const Exprs &b, const std::string &mismatch,
                          const Span &place);

  Program &program;
  Pipeline &pipeline;
  /// Where instructions go, and the statement that they come from.
  Body *body = &pipeline.body;
  Span span = pipeline.span;
  /// The pipelines that are being checked, outermost first.
  std::vector<const ast::Pipeline *> callers;
  /// Where each but the first is called.
  std::vector<Span> calls;
  std::vector<InlinedCall> inlined;
  /// Names that may have no array: those in branches that a constant rules out, and stages that
  /// become results.
  std::vector<std::string> skipped_names;
  /// Whether a recursion has been found not to end. Other calls may then not end either.
  bool has_given_up = false;
  /// How many statements have been checked.
  size_t statements = 0;
  /// The f32 and f64 arrays of each float with no width, in order.
  std::vector<std::pair<ArrayId, ArrayId>> float_forms;

 private:
  size_t &host_calls_;
  Exprs conditions_;
};

/// An access that errors can point at.
Expr located_read(const Program &program, ArrayId id, Exprs indices, Op op, const Span &span);

}  // namespace sluice
