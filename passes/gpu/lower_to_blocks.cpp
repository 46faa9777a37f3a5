// A tile for each block of threads.
#include <fmt/format.h>

#include "ir/value_ranges.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/lower_recurrence.h"
#include "passes/gpu/lower_rows.h"
#include "passes/gpu/lower_step.h"
#include "passes/gpu/passes.h"
#include "passes/gpu/scan.h"
#include "passes/lower/recurrence.h"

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
      size += fmt::format(" by {} along {}", group.nest.tile(axis.along), axis.var->name);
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

void lower_tile(KernelBuilder &builder) {
  const Group &group = builder.group();
  builder.locate_tile(make({.op = Op::BlockIndex}));
  std::string &description = builder.kernel().description;
  const Expr loop = group.is_update ? main_loop(group.output().value) : nullptr;
  const LoopChoice steps = loop && !loop->vars.empty() ? loop->vars[0]->loop : LoopChoice();
  if (steps.mapping == Mapping::Threads) {
    description = "The threads of a block share the scan of each line.";
    return lower_scan(builder);
  }
  if (steps.place == LoopChoice::Place::AroundTile) {
    description = fmt::format(
        "Each block takes {} rows through shared memory, so that a warp's accesses are contiguous "
        "although each row is one thread's.",
        group.tile_width());
    return lower_across_rows(builder);
  }
  if (!group.nest.domain.empty()) description = describe_tile(group);
  if (const NestLoop *march = group.nest.march()) builder.declare_end(march->axis);
  const std::optional<Bins> bins =
      group.output().bins > 0 ? std::optional(Bins(builder)) : std::nullopt;
  if (bins) clear_shared_bins(builder, *bins);
  StepWriter writer(builder);
  lower_nest(builder, writer);
  if (bins) flush_shared_bins(builder, *bins);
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
  const bool shares_rows = builder.group().nest.shares_rows();
  if (!shares_rows) lower_tile(builder);
  std::vector<Kernel> kernels =
      shares_rows ? lower_rows(builder) : std::vector{std::move(builder.kernel())};
  Kernel &first = kernels[0];
  first.shared_bytes = shared_bytes_of(first);
  if (first.shared_bytes > 0)
    first.description += fmt::format("{}It has {} bytes of shared memory.",
                                     first.description.empty() ? "" : " ", first.shared_bytes);
  return kernels;
}

}  // namespace sluice
