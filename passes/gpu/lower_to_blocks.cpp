// A tile for each block of threads.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/lower_recurrence.h"
#include "passes/gpu/lower_rows.h"
#include "passes/gpu/lower_step.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// A small tile needs no more than a thread for each run.
int64_t threads_for(const Program &program, const Group &group) {
  if (group.domain.empty()) return 1;
  if (group.takes_whole_rows() || group.steps.size() > 1 || steps_across_rows(program, group))
    return gpu_block_threads;
  const int64_t runs = group.tile_height * group.tile_width / group.output().run;
  return std::min(gpu_block_threads, llvm::divideCeilSigned(runs, warp_threads) * warp_threads);
}

void lower_rounds(KernelBuilder &builder, StepWriter &writer) {
  const Group &group = builder.group();
  Block &body = builder.kernel().body;
  writer.synchronize(body);
  Block round;
  bool has_tiles = false;
  for (const Step &step : group.steps) {
    if (!step.is_in_rounds) continue;
    writer.over_tile(step, round);
    has_tiles = has_tiles || !step.initial;
    if (!step.initial) continue;
    const Declaration &totals = builder.staging_of(step.arrays[0]);
    const Expr &slots = totals.dimensions[0];
    const Var slot = make_counter("i", 0, static_cast<int64_t>(range_of_entry(slots).hi) - 1);
    body.insert(body.end(),
                {Remark{}, Declare{totals},
                 unrolled_loop(slot, slots,
                               {Assign{element(totals.var, {value_of(slot)}), step.initial}})});
  }
  // The next round replaces what is in shared memory.
  if (has_tiles) round.emplace_back(Barrier{});
  llvm::append_range(body, in_rounds(group, std::move(round)));
}

void lower_tile(KernelBuilder &builder) {
  const Group &group = builder.group();
  Block &body = builder.kernel().body;
  StepWriter writer(builder);
  if (group.private_bins > 0) clear_private_bins(builder);
  for (const Step &step : llvm::drop_end(group.steps)) {
    if (!step.is_in_rounds) writer.over_tile(step, body);
  }
  if (!group.rounds.empty()) lower_rounds(builder, writer);
  writer.over_tile(group.output(), body);
  if (group.private_bins > 0) flush_private_bins(builder);
}

std::string describe_tile(const Group &group) {
  const int64_t run = group.output().run;
  const std::string size =
      group.output().axis(Role::Row) == nullptr
          ? fmt::format("{} elements", group.tile_width)
          : fmt::format("{} rows by {} columns", group.tile_height, group.tile_width);
  return fmt::format("Each block takes a tile of {}, {}.", size,
                     run == 1
                         ? "so that a warp's accesses are contiguous"
                         : fmt::format("and each thread runs of {} that it moves as vectors", run));
}

}  // namespace

std::vector<Kernel> lower_to_blocks(KernelBuilder &builder) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  builder.set_threads(threads_for(builder.program(), group));
  builder.declare_staging();
  if (group.takes_whole_rows()) return lower_rows(builder);
  builder.locate_tile(make({.op = Op::BlockIndex}));
  if (steps_across_rows(builder.program(), group)) {
    kernel.description = fmt::format(
        "Each block takes {} rows through shared memory, so that a warp's accesses are contiguous "
        "although each row is one thread's.",
        group.tile_width);
    lower_across_rows(builder);
  } else {
    if (!group.domain.empty()) kernel.description = describe_tile(group);
    lower_tile(builder);
  }
  return {std::move(kernel)};
}

}  // namespace sluice
