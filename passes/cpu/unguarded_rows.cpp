#include "passes/cpu/unguarded_rows.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice::cpu {
namespace {

/// The load of a border's Select with its tested indices clamped, or null if that may be unsafe.
Expr clamped_load(const Program &program, const Prover &prover, const Expr &choice) {
  const Expr &load = choice->args[1];
  if (load->op != Op::Load || program[load->array].borders.empty()) return nullptr;
  const Exprs &shape = program[load->array].shape;
  Exprs indices = load->args;
  for (const Expr &test : terms_of(Op::And, choice->args[0])) {
    if (test->op != Op::Inside || !prover.is_nonnegative(exact_value(test->args[1]) - 1))
      return nullptr;
    bool is_of_axis = false;
    for (const auto &[index, extent] : llvm::zip(indices, shape)) {
      if (!equal(test->args, {index, extent})) continue;
      index = make(Op::ClampIndex, test->args);
      is_of_axis = true;
    }
    if (!is_of_axis) return nullptr;
  }
  return with_args(load, std::move(indices));
}

}  // namespace

Expr with_unguarded_rows(const Program &program, const Step &step, const Expr &value,
                         const Expr &start, const Expr &end, const Invariants &along_row) {
  const Array &stage = program[step.arrays.at(0)];
  Exprs counts = stage.needed_by;
  llvm::append_range(counts, stage.shape);
  const Prover prover(counts);
  std::vector<std::pair<Var, Expr>> limits;
  const Expr result = rewrite(value, [&](const Expr &e) {
    const Expr load = e->op == Op::Select && e->guards && along_row.include(e->args[0])
                          ? clamped_load(program, prover, e)
                          : nullptr;
    if (!load) return e;
    // Named, or it would be loaded only if it is chosen.
    const Var nearest =
        Ranges(program).variable_for(program[load->array].name + "_nearest", load, load->array);
    // GCC 12 vectorises a comparison with the column, but not a choice by a plain `bool`.
    const Var limit = make_var(program[load->array].name + "_row_end", Type::I32,
                               Range::of_type(Type::I32), load->array);
    limits.emplace_back(limit, make(Op::Select, {e->args[0], end, start}));
    const Expr exists =
        make(Op::Lt, {value_of(step.axis(StepAxis::Role::Column)->var), value_of(limit)});
    return let(nearest, load, make(Op::Select, {exists, value_of(nearest), e->args[2]}));
  });
  if (contains(result, [](const Expr &e) { return e->guards; })) return nullptr;
  Expr before = tuple({});
  for (const auto &[limit, column] : llvm::reverse(limits)) before = let(limit, column, before);
  return tuple({before, result});
}

Expr fixed_test_of_reads(const Expr &value, const Var &column, const Invariants &along_row) {
  const auto reads_along = [&](const Expr &e) { return is_read(e) && uses(e, column); };
  Expr found;
  for_each_node(value, [&](const Expr &e) {
    if (found || e->op != Op::Select || !contains(e, reads_along)) return;
    // It moves out from under any other test, so it must be safe anywhere.
    const Expr &test = e->args[0];
    const auto is_plain = [](const Expr &side) {
      return side->op == Op::Variable || side->op == Op::Constant;
    };
    if (is_comparison(test->op) && std::ranges::all_of(test->args, is_plain) &&
        along_row.include(test))
      found = test;
  });
  return found;
}

Expr with_outcome(const Expr &value, const Expr &test, bool holds) {
  return rewrite(value, [&](const Expr &e) {
    return e->op == Op::Select && equal(e->args[0], test) ? e->args[holds ? 1 : 2] : e;
  });
}

}  // namespace sluice::cpu
