#include "emit/host/entry_checks.h"

namespace sluice {
namespace {

/// A call is refused if all of `premises` hold, and any of `faults`.
struct Refusal {
  Exprs premises;
  Exprs faults;
  const Check *check = nullptr;
};

/// Whether `a || b` is not plainly always true.
bool can_join(const Expr &a, const Expr &b) {
  return !limit_one_value(a, b) ||
         (a->op == Op::Lt && b->op == Op::Gt && as_integer(a->args[1]) <= as_integer(b->args[1]));
}

std::vector<Refusal> refusals_for(const std::vector<Check> &checks) {
  std::vector<Refusal> refusals;
  for (const Check &check : checks) {
    Exprs premises = terms_of(Op::And, negation_of(check.condition));
    const Expr fault = premises.back();
    premises.pop_back();
    if (refusals.empty() || refusals.back().check->message != check.message ||
        !equal(refusals.back().premises, premises) ||
        !std::ranges::all_of(refusals.back().faults,
                             [&](const Expr &earlier) { return can_join(earlier, fault); }))
      refusals.push_back({.premises = premises, .check = &check});
    refusals.back().faults.push_back(fault);
  }
  return refusals;
}

void refuse(const Refusal &refusal, Exprs tests, HostText &out) {
  tests.push_back(join(Op::Or, refusal.faults));
  out.fail_if(out.value(join(Op::And, tests)), "SL_ERROR_SHAPE", refusal.check->message,
              refusal.check->span);
}

}  // namespace

void write_entry_checks(HostText &out) {
  const std::vector<Refusal> refusals = refusals_for(out.lowered.pipeline.checks);
  for (auto next = refusals.begin(); next != refusals.end();) {
    const Exprs &premises = next->premises;
    const auto end = std::find_if(
        next, refusals.end(), [&](const Refusal &each) { return !equal(each.premises, premises); });
    const bool is_nested = !premises.empty() && end - next > 1;
    if (is_nested) out.line("if ({}) {{", out.value(join(Op::And, premises)));
    for (; next != end; ++next) refuse(*next, is_nested ? Exprs() : premises, out);
    if (is_nested) out.line("}}");
  }
}

}  // namespace sluice
