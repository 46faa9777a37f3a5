#include "passes/gpu/shared_steps.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/work.h"
#include "passes/gpu/combine_totals.h"
#include "passes/gpu/sweep.h"
#include "passes/lower/combining.h"
#include "passes/lower/flatten.h"

namespace sluice {
namespace {

bool is_shared(const Expr &e) {
  return is_reduce(e) && e->reduction != Reduction::Each &&
         e->vars[0]->loop.mapping == Mapping::Threads;
}

/// With many points, a thread for each does as well, unless neighbouring terms are side by side.
bool suits(const Program &program, const Group &group, const Expr &e) {
  const ReductionRange range = ranges_of(e)[0];
  const auto reads_along = [&](const Expr &node) {
    return is_read(node) && !node->args.empty() && uses(node->args.back(), range.var);
  };

  return is_long(range) && range.step == 1 && !must_keep_order(program, e) &&
         !finds_position(e->reduction) && contains(e, is_read) &&
         (group.nest.domain.empty() || contains(e, reads_along));
}

Expr marked(const Program &program, const Group &group, const Expr &e) {
  if (is_reduce(e) && e->reduction != Reduction::Each) {
    return !suits(program, group, e) ? e : with_loops(e, [](Variable &var, size_t i) {
      if (i == 0) var.loop.mapping = Mapping::Threads;
    });
  }
  Exprs args = e->args;
  // A loop of stores guards its body, but every thread goes through it alike.
  for (size_t i = 0; i < args.size() && (i == 0 || !e->guards || is_reduce(e)); i++)
    args[i] = marked(program, group, args[i]);
  return with_args(e, std::move(args));
}

Exprs share(KernelBuilder &builder, const Expr &reduction, Block &block) {
  const Program &program = builder.program();
  const std::vector<ReductionRange> ranges = ranges_of(reduction);
  const Combiner totals{{part_for(program, reduction)}};
  const Expr start = flatten(program, ranges[0].start, block);
  const Expr end = flatten(program, ranges[0].end, block);
  declare_totals(totals, nullptr, block);
  Block body;
  const Expr term = ranges.size() == 1
                        ? reduction->args.back()
                        : reduce(reduction->reduction, {ranges.begin() + 1, ranges.end()},
                                 reduction->args.back());
  add_terms(totals, Exprs{flatten(program, term, body)}, nullptr, body);
  const auto after = [&](const Expr &position, const Expr &distance) {
    return intrinsic("next_step", Type::I32, {position, end, distance});
  };
  block.emplace_back(For{ranges[0].var,
                         is_integer_value(start, 0) ? thread_index() : after(start, thread_index()),
                         end, after(value_of(ranges[0].var), builder.threads()), std::move(body)});
  Exchanger(builder, totals, builder.threads()).combine(block);
  return values_of(totals.values());
}

/// One thread stores, once the others have read what was there.
void store_from_one_thread(Block &block) {
  for (Statement &statement : std::exchange(block, {})) {
    auto *loop = std::get_if<For>(&statement);
    auto *branch = std::get_if<If>(&statement);
    const auto *evaluate = std::get_if<Evaluate>(&statement);
    if (loop != nullptr) store_from_one_thread(loop->body);
    if (branch != nullptr) {
      branch->is_uniform = true;
      store_from_one_thread(branch->then);
    }
    if (evaluate == nullptr || !is_store(evaluate->call)) {
      block.push_back(std::move(statement));
      continue;
    }
    const Barrier barrier{.covers_global = true};
    if (block.empty() || !std::holds_alternative<Barrier>(block.back()))
      block.emplace_back(barrier);
    block.insert(block.end(),
                 {If{make(Op::Eq, {thread_index(), integer(0)}), {std::move(statement)}}, barrier});
  }
}

}  // namespace

bool share_reductions_in_steps(const Program &program, Group &group) {
  Step &step = group.steps.back();
  if (!group.is_update || !program[group.result].is_recurrence || group.steps.size() > 1 ||
      !group.nest.loops.empty() || step.axis(StepAxis::Role::Fixed) != nullptr ||
      group.given_tile().file != nullptr)
    return false;
  step.value = marked(program, group, step.value);
  return has_shared_reductions(group);
}

bool has_shared_reductions(const Group &group) {
  return group.is_update && contains(group.output().value, is_shared);
}

void lower_shared_steps(KernelBuilder &builder) {
  const Step &step = builder.group().output();
  builder.lower_reduction = [&](const Exprs &siblings, Block &block) {
    return siblings.size() == 1 && is_shared(siblings[0]) ? share(builder, siblings[0], block)
                                                          : Exprs();
  };
  builder.lower_update = [&](const Expr &value, Block &block) {
    lower_sweeps(builder, value, block);
    store_from_one_thread(block);
  };
  Block body;
  for (const StepAxis &axis : step.axes) {
    if (axis.is_tiled()) declare(body, axis.var, builder.tile_start(axis.along));
  }
  body.emplace_back(builder.introduce(step));
  llvm::append_range(body, StepWriter(builder).at_one_point(step));
  llvm::append_range(builder.kernel().body, body);
}

}  // namespace sluice
