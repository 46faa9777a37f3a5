#include "passes/cpu/bindings.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/roll/roll_loops.h"

namespace sluice::cpu {
namespace {

Expr without_repeats_of(const Expr &e, Exprs &outer) {
  if (e->op != Op::Let) return e;
  for (const Expr &earlier : outer) {
    if (equal(earlier->args[0], e->args[0]))
      return without_repeats_of(substitute(e->args[1], e->vars, values_of(earlier->vars)), outer);
  }
  outer.push_back(e);
  return with_args(e, {e->args[0], without_repeats_of(e->args[1], outer)});
}

/// Takes whatever needs statements out of the operands that a choice may skip.
class ArmLifter {
 public:
  explicit ArmLifter(const Program &program) : ranges_(program) {}

  Expr run(const Expr &e) {
    if (e->op == Op::Let || is_reduce(e) || must_wait(e) || contains(e, is_store))
      return map_args(e, [&](const Expr &arg) { return run(arg); });
    std::vector<std::pair<Var, Expr>> outer = std::exchange(lifted_, {});
    Expr result = take(e, false);
    for (const auto &[var, value] : llvm::reverse(lifted_)) result = let(var, value, result);
    lifted_ = std::move(outer);
    return result;
  }

 private:
  /// Imported code may trap where the test fails.
  static bool must_wait(const Expr &e) {
    const auto is_imported = [](const Expr &node) { return node->op == Op::Extern; };
    return e->guards || (is_choice(e->op) && contains(e, is_imported));
  }

  /// `around` is the window of which `e` is a part, if any.
  Expr take(const Expr &e, bool may_be_skipped, const UnrolledLoops *around = nullptr) {
    if (e->op == Op::Let && may_be_skipped) {
      const Expr value = lift(renamed(e->vars[0], e->vars[0]->name), e->args[0]);
      return take(substitute(e->args[1], e->vars, {value}), true);
    }
    const bool is_window = e->unrolled && e->unrolled.get() != around && has_many_terms(e);
    const bool is_loop = is_reduce(e) && !e->vars[0]->loop.is_outside();
    if (may_be_skipped && (is_window || is_loop)) return lift(ranges_.variable_for("window", e), e);
    if (e->op == Op::Let || is_reduce(e) || must_wait(e)) return run(e);
    Exprs args;
    for (const Expr &arg : e->args)
      args.push_back(
          take(arg, may_be_skipped || (is_choice(e->op) && !args.empty()), e->unrolled.get()));
    return with_args(e, std::move(args));
  }

  Expr lift(const Var &var, const Expr &value) {
    const Expr own = run(value);
    for (const auto &[earlier, known] : lifted_) {
      if (equal(known, own)) return value_of(earlier);
    }
    return value_of(lifted_.emplace_back(var, own).first);
  }

  Ranges ranges_;
  std::vector<std::pair<Var, Expr>> lifted_;
};

}  // namespace

Expr without_repeated_lets(const Expr &value) {
  Exprs outer;
  return without_repeats_of(value, outer);
}

Expr with_plain_arms(const Program &program, const Expr &value) {
  return ArmLifter(program).run(value);
}

}  // namespace sluice::cpu
