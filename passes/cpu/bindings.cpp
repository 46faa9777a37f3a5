#include "passes/cpu/bindings.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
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

class EarlyReads {
 public:
  EarlyReads(const Program &program, const Step &step) : program_(program), step_(step) {}

  Expr run(const Expr &e) {
    const bool binds = e->op == Op::Let;
    const auto earlier = std::ssize(taken_);
    Expr result = take(binds ? e->args[0] : e, false);
    const std::vector taken(taken_.begin() + earlier, taken_.end());
    if (binds) result = with_args(e, {result, run(e->args[1])});
    for (const auto &[var, read] : llvm::reverse(taken)) result = let(var, read, result);
    return result;
  }

 private:
  Expr take(const Expr &e, bool is_chosen) {
    if (e->guards || e->op == Op::Let || e->op == Op::Reduce) return e;
    // A window goes as a whole, since its loop would read them again.
    const auto is_narrow = [&](const Expr &node) {
      return is_read(node) && bytes_of(program_[node->array].storage_type()) < 4;
    };
    const auto must_wait = [](const Expr &node) {
      return node->guards || node->op == Op::Extern || node->op == Op::Let || is_reduce(node);
    };
    if (is_chosen && e->unrolled && has_many_terms(e) && contains(e, is_narrow) &&
        !contains(e, must_wait))
      return value_of(taken_.emplace_back(Ranges(program_).variable_for("window", e), e).first);
    if (is_read(e)) {
      for (const auto &[var, known] : taken_) {
        if (equal(known, e)) return value_of(var);
      }
      return is_chosen && is_narrow(e) ? bind(e) : e;
    }
    const bool may_skip = e->op == Op::Select || e->op == Op::And || e->op == Op::Or;
    Exprs args;
    for (const Expr &arg : e->args)
      args.push_back(take(arg, is_chosen || (may_skip && !args.empty())));
    return with_args(e, std::move(args));
  }

  Expr bind(const Expr &read) {
    const std::string name = program_[read->array].name + position_suffix(step_, read->args);
    return value_of(
        taken_.emplace_back(Ranges(program_).variable_for(name, read, read->array), read).first);
  }

  const Program &program_;
  const Step &step_;
  std::vector<std::pair<Var, Expr>> taken_;
};

}  // namespace

Expr without_repeated_lets(const Expr &value) {
  Exprs outer;
  return without_repeats_of(value, outer);
}

Expr with_early_reads(const Program &program, const Step &step, const Expr &value) {
  return EarlyReads(program, step).run(value);
}

}  // namespace sluice::cpu
