// A tile for each block of threads.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/fitted_tiles.h"
#include "passes/gpu/grand_totals.h"
#include "passes/gpu/lower_rows.h"
#include "passes/gpu/lower_step.h"
#include "passes/gpu/passes.h"
#include "passes/gpu/scan.h"
#include "passes/gpu/shared_steps.h"
#include "passes/gpu/sweep.h"
#include "passes/gpu/sweeps_in_tiles.h"
#include "passes/lower/recurrence.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

std::string describe_tile(const Group &group) {
  const Step &output = group.output();
  std::string size =
      output.axis(Role::Row) == nullptr
          ? fmt::format("{} elements", group.tile_width())
          : fmt::format("{} rows by {} columns", group.tile_height(), group.tile_width());
  for (const StepAxis &axis : output.axes) {
    if (axis.role == Role::Plane)
      size += fmt::format(" by {}{} along {}",
                          group.nest.loop_over(axis.along)->is_fitted ? "up to " : "",
                          group.nest.tile(axis.along), axis.var->name);
    if (axis.role == Role::Column && group.nest.loop_over(axis.along)->is_fitted)
      size += ", or one that fits the sizes better";
  }
  const int64_t rows = output.share(Role::Row);
  const int64_t columns = output.share(Role::Column);
  const std::string text = fmt::format(
      "Each block takes a tile of {}, {}.", size,
      rows * columns > output.run()
          ? fmt::format("and each thread {} by {} of those", rows, columns)
      : columns == 1 ? "so that a warp's accesses are contiguous"
                     : fmt::format("and each thread runs of {} that it moves as vectors", columns));
  const NestLoop *march = group.nest.march();
  return march == nullptr
             ? text
             : fmt::format("{} It marches along {}.", text, group.axis_name(march->axis));
}

/// How many threads of a contraction a multiprocessor can hold with no spill, or 0 if it is unsure.
int64_t resident_threads(const Group &group) {
  // More loops, other types, conversions or tests take registers that a plain product can spare.
  bool is_plain = group.nest.reductions.size() == 1;
  for (const Step &step : llvm::drop_end(group.steps)) {
    if (step.is_operand && step.loops.back().step == 1) return 0;
    is_plain = is_plain && (!step.is_operand || step.value->op == Op::Load) &&
               step.value->type == Type::F32 &&
               !contains(step.value, [](const Expr &e) { return e->op == Op::Select; });
  }
  return is_plain ? gpu::resident_threads_of_product : gpu::resident_threads;
}

void lower_tile(KernelBuilder &builder, const Expr &tile) {
  const Group &group = builder.group();
  builder.locate_tile(tile);
  std::string &description = builder.kernel().description;
  if (has_shared_reductions(group)) {
    description = "The threads of a block share the reductions in each step of its loop.";
    return lower_shared_steps(builder);
  }
  if (has_sweeps_around_tile(group)) {
    description = fmt::format(
        "Each block takes {} rows through shared memory, so that a warp's accesses are contiguous "
        "although each row is one thread's.",
        group.tile_width());
    return lower_sweeps_in_tiles(builder);
  }
  if (!group.nest.domain.empty()) description = describe_tile(group);
  if (const NestLoop *march = group.nest.march()) builder.declare_end(march->axis);
  std::vector<Bins> bins;
  for (const ArrayId id : llvm::make_first_range(group.output().bins))
    bins.emplace_back(builder, id);
  if (!bins.empty()) clear_shared_bins(builder, bins);
  if (group.is_contraction)
    builder.kernel().resident_blocks = resident_threads(group) / group.threads;
  StepWriter writer(builder);
  lower_nest(builder, writer);
  if (!bins.empty()) flush_shared_bins(builder, bins);
}

std::vector<Kernel> lower_group(KernelBuilder &builder) {
  const Group &group = builder.group();
  if (group.nest.shares_rows()) return lower_rows(builder);

  if (const std::optional<Scan> scan = scan_of(builder.program(), group);
      scan && scan->loop->vars[0]->loop.mapping == Mapping::Threads)
    return lower_scan(builder, *scan);
  declare_fitted_extents(builder);
  if (group.has_grand_totals())
    return lower_with_grand_totals(builder, [&](const Expr &tile) { lower_tile(builder, tile); });
  lower_tile(builder, make({.op = Op::BlockIndex}));
  return {std::move(builder.kernel())};
}

/// The host launches some rounds of a loop before it knows that they are not wanted.
void return_once_stopped(const KernelBuilder &builder, ArrayId stop, Kernel &kernel) {
  const Expr round = builder.element_in_memory(stop, {});
  Block test{Remark{{}, "The loop may have ended since the host last looked."},
             If{make(Op::Ne, {round, integer(0, round->type)}), {Return{}}}, Remark{}};
  // One thread may be about to end it.
  if (builder.writes_memory_of(stop) && builder.most_threads() > 1 &&
      builder.target().id == Target::Id::OpenCl)
    test.insert(test.end() - 1, Barrier{.covers_global = true});
  const auto first = std::ranges::find_if(kernel.body, [](const Statement &statement) {
    const auto *declaration = std::get_if<Declare>(&statement);
    return declaration == nullptr || declaration->what.space != Space::Shared;
  });
  kernel.body.insert(first, test.begin(), test.end());
}

int64_t shared_bytes_of(const Kernel &kernel) {
  int64_t total = 0;
  for (const Statement &statement : kernel.body) {
    const auto *declaration = std::get_if<Declare>(&statement);
    if (declaration == nullptr || declaration->what.space != Space::Shared ||
        declaration->what.is_pointer)
      continue;
    int64_t bytes = bytes_of(declaration->what.var->type);
    for (const Expr &extent : declaration->what.dimensions)
      bytes *= static_cast<int64_t>(range_of_entry(extent).hi);
    total += bytes;
  }
  return total;
}

/// The host must lend whole words for the narrow elements that atomics change.
void mark_swapped_words(KernelBuilder &builder) {
  const Program &program = builder.program();
  for_each_node(builder.group().output().value, [&](const Expr &e) {
    if (e->op != Op::Scatter || e->reduction == Reduction::Each ||
        bytes_of(program[e->array].type) >= 4)
      return;
    for (KernelParameter &parameter : builder.kernel().parameters) {
      if (parameter.what.var == builder.memory_of(e->array)) parameter.is_swapped_by_words = true;
    }
  });
}

}  // namespace

std::vector<Kernel> lower_to_blocks(KernelBuilder &builder) {
  builder.lower_scatter = lower_atomic;
  builder.declare_threads();
  builder.declare_staging();
  mark_swapped_words(builder);
  if (builder.program()[builder.group().result].is_recurrence)
    builder.lower_update = [&](const Expr &value, Block &block) {
      lower_sweeps(builder, value, block);
    };
  std::vector<Kernel> kernels = lower_group(builder);
  for (Kernel &kernel : kernels) {
    if (const std::optional<ArrayId> stop = builder.group().stop)
      return_once_stopped(builder, *stop, kernel);
    kernel.shared_bytes = shared_bytes_of(kernel);
    if (kernel.shared_bytes > 0 && kernel.prefix.empty())
      kernel.description += fmt::format("{}It has {} bytes of shared memory.",
                                        kernel.description.empty() ? "" : " ", kernel.shared_bytes);
  }
  return kernels;
}

}  // namespace sluice
