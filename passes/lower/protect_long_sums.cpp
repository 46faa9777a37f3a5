// A CPU keeps the total of a long sum in f64. On a GPU that is slow or missing, so there the total
// has a second f32 for what its additions lose, as in Kahan's summation.
#include "ir/kernel.h"
#include "passes/lower/passes.h"

namespace sluice {
namespace {

/// A new variable for each total that `body` accumulates in.
using Totals = std::map<Var, Var>;

bool is_accumulation(const Expr &e) { return e->op == Op::Accumulate; }

Totals totals_in(const Block &body, const std::string &suffix, Type type) {
  Totals totals;
  visit_expressions(body, [&](const Expr &e) {
    if (!is_accumulation(e)) return;
    const Var &total = e->args[0]->vars[0];
    totals.try_emplace(total,
                       make_var(total->name + suffix, type, Range::of_type(type), total->array));
  });
  return totals;
}

/// The same Variable or Element, of the total's new variable. Null if `e` is not of a total.
Expr counterpart(const Totals &totals, const Expr &e) {
  if ((e->op != Op::Variable && e->op != Op::Element) || !totals.contains(e->vars[0]))
    return nullptr;
  const Var &var = totals.at(e->vars[0]);
  return e->op == Op::Variable ? value_of(var) : element(var, e->args);
}

/// `e` as an f64, with no round trip through f32.
Expr widened(const Expr &e) {
  if (is_accumulation(e)) return make(Op::Add, {widened(e->args[0]), widened(e->args[1])});
  return e->op == Op::Cast && e->args[0]->type == Type::F64 ? e->args[0] : cast(Type::F64, e);
}

void widen_totals(Block &body) {
  const Totals totals = totals_in(body, "", Type::F64);
  if (totals.empty()) return;
  rewrite_expressions(body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      const Expr wide = counterpart(totals, e);
      return wide ? cast(Type::F32, wide) : e;
    });
  });
  for_each_block(body, [&](Block &block) {
    for (Statement &statement : block) {
      auto *declaration = std::get_if<Declare>(&statement);
      if (declaration != nullptr && totals.contains(declaration->what.var)) {
        declaration->what.var = totals.at(declaration->what.var);
        if (declaration->value) declaration->value = widened(declaration->value);
      }
      auto *assign = std::get_if<Assign>(&statement);
      if (assign != nullptr && assign->target->op == Op::Cast)
        *assign = {widened(assign->target), widened(assign->value)};
    }
  });
}

void compensate(const Totals &losses, Statement statement, Block &block) {
  const Expr zero = integer(0, Type::F32);
  const auto *declaration = std::get_if<Declare>(&statement);
  if (declaration != nullptr && losses.contains(declaration->what.var)) {
    Declare loss{declaration->what, declaration->value ? zero : nullptr};
    loss.what.var = losses.at(loss.what.var);
    block.insert(block.end(), {std::move(statement), std::move(loss)});
    return;
  }
  const auto *assign = std::get_if<Assign>(&statement);
  const Expr loss = assign != nullptr ? counterpart(losses, assign->target) : nullptr;
  if (loss && is_accumulation(assign->value)) {
    const Expr &total = assign->target;
    const Expr addend = declare(block, make_var("addend", Type::F32),
                                make(Op::Add, {assign->value->args[1], loss}));
    block.emplace_back(Assign{loss, intrinsic("lost_in_sum", Type::F32, {total, addend})});
    block.emplace_back(Assign{total, make(Op::Add, {total, addend})});
    return;
  }
  const bool starts_total = loss && assign->value->op == Op::Constant;
  block.push_back(std::move(statement));
  if (starts_total) block.emplace_back(Assign{loss, zero});
}

void compensate_totals(Block &body) {
  const Totals losses = totals_in(body, "_lost", Type::F32);
  if (losses.empty()) return;
  for_each_block(body, [&](Block &block) {
    for (Statement &statement : std::exchange(block, {}))
      compensate(losses, std::move(statement), block);
  });
}

void protect(Block &body, const Target &target) {
  (target.is_gpu ? compensate_totals : widen_totals)(body);
}

}  // namespace

void protect_long_sums(Module &module, const Target &target) {
  for (Routine &routine : module.routines) protect(routine.body, target);
  for (Subroutine &part : module.subroutines) protect(part.body, target);
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels)
      protect(kernel.body, lowered.plan.groups[kernel.group].runs_on(target));
    for (Block &block : lowered.host_blocks) protect(block, host_target);
  }
}

}  // namespace sluice
