// The statements for one point of a step.
#include <llvm/ADT/STLExtras.h>

#include "ir/rounded_products.h"
#include "ir/value_ranges.h"
#include "passes/lower/combining.h"
#include "passes/lower/kernel_builder.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/stores.h"
#include "passes/roll/changes.h"
#include "passes/roll/roll_loops.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Takes the values that are the same for every channel out of `block`.
Block take_shared_values(Block &block, const Step &step) {
  std::set<Var> varying;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) varying.insert(axis.var);
  }
  Block shared;
  Block taken;
  const Block all = std::exchange(block, {});
  for (auto next = all.begin(); next != all.end();) {
    const auto *declaration = std::get_if<Declare>(&*next);
    if (std::holds_alternative<Remark>(taken.emplace_back(*next++))) continue;
    // A total goes with its loop.
    const auto *loop = next != all.end() ? std::get_if<For>(&*next) : nullptr;
    const bool is_total = declaration != nullptr && declaration->what.is_writable &&
                          loop != nullptr && loop->var->loop.mapping == Mapping::Unrolled &&
                          Changes(loop->body).set_only_variables() &&
                          !Changes({next + 1, all.end()}).affect(value_of(declaration->what.var));
    if (is_total) taken.push_back(*next++);
    const auto varies = [&](const Var &var) { return varying.contains(var); };
    const bool is_shared = declaration != nullptr && (is_total || !declaration->what.is_writable) &&
                           std::ranges::none_of(variables_in(taken), varies);
    if (declaration != nullptr && !is_shared) varying.insert(declaration->what.var);
    llvm::append_range(is_shared ? shared : block, std::exchange(taken, {}));
  }
  return shared;
}

}  // namespace

void KernelBuilder::add_results(const Step &step, Exprs results, Block &block) const {
  // In place, an output's store could change what a later result reads.
  for (size_t i = 1; i < results.size() && !step.arrays.empty(); i++) {
    if (!contains(results[i],
                  [&](const Expr &e) { return e->op == Op::Load && writes_memory_of(e->array); }))
      continue;
    const std::string name =
        i < step.arrays.size() ? "new_" + program()[step.arrays[i]].name : "term";
    results[i] = declare(block,
                         Ranges(program()).variable_for(
                             name, results[i],
                             i < step.arrays.size() ? std::optional(step.arrays[i]) : std::nullopt),
                         results[i]);
  }
  for (const auto &[id, result] : llvm::zip(step.arrays, results)) {
    if (group_.atomic_totals.contains(id)) {
      block.emplace_back(
          Evaluate{with_array(store(Op::Scatter, {}, result, group_.atomic_totals.at(id)), id)});
    } else {
      block.emplace_back(Assign{read(id, result->type, point_of(step), Op::Load), result});
    }
  }
  if (!step.totals.empty())
    add_terms(step.totals, std::span(results).subspan(step.arrays.size()),
              value_of(step.axes.back().var), block);
}

Surroundings KernelBuilder::surroundings(const Step &step) const {
  return {.program = program_,
          .tables = constant_tables_.get(),
          .stays_inside =
              [this, &step](const Expr &index, const Expr &extent) {
                return stays_inside(program_, group_, step, index, extent);
              },
          .spares_additions = !target_.is_gpu,
          .may_round_all = !target_.selects_vectors};
}

void KernelBuilder::roll(const Step &step, Block &block, const Expr &later) const {
  // Two loops may each compute a product that has one name now.
  if (target_.id == Target::Id::Cuda) round_shared_products(program_, block);
  roll_loops(block, surroundings(step), later);
}

Block KernelBuilder::compute_element(const Step &step, const Expr &value,
                                     const Rewriter &locate) const {
  Block block;
  if (step.memory != Step::Memory::Global) {
    const Expr flat = flatten(program(), value, block, lower_reduction);
    block.emplace_back(Assign{read(step.arrays[0], flat->type, point_of(step)), flat});
  } else if (group_.is_update && lower_update) {
    lower_update(value, block);
  } else if (group_.is_update) {
    flatten(program(), value, block);
  } else {
    add_results(step, flatten(program(), value, block, lower_reduction)->args, block);
  }
  roll(step, block);
  expand_stores(*this, block);
  rewrite_expressions(block, locate);
  // What is stored may be narrower than what was computed.
  for_each_block(block, [](Block &inner) {
    for (Statement &statement : inner) {
      auto *assign = std::get_if<Assign>(&statement);
      if (assign == nullptr || assign->target->op != Op::Cast) continue;
      assign->target = Expr(assign->target->args[0]);
      assign->value = cast(assign->target->type, assign->value);
    }
  });
  return block;
}

Block KernelBuilder::compute_point(const Step &step, const Expr &value,
                                   const Rewriter &locate) const {
  Block block = compute_element(step, value, locate);
  if (step.axis(Role::Fixed) == nullptr) return block;
  Block shared = target_.selects_vectors ? Block() : take_shared_values(block, step);
  for (const StepAxis &axis : llvm::reverse(step.axes)) {
    if (axis.role != Role::Fixed) continue;
    For loop = counted_loop(axis.var, integer(axis.lo), integer(axis.hi + 1), std::move(block));
    loop.hint = For::Hint::Unroll;
    block = {std::move(loop)};
  }
  llvm::append_range(shared, block);
  return shared;
}

}  // namespace sluice
