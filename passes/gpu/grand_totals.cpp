#include "passes/gpu/grand_totals.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/gpu/combine_totals.h"
#include "passes/gpu/parts.h"
#include "passes/lower/combining.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

Expr is_first_thread() { return make(Op::Eq, {thread_index(), integer(0)}); }

void finish(KernelBuilder &builder, const Parts &parts, const Expr &blocks, Exchanger &threads) {
  Block &body = builder.kernel().body;
  body.emplace_back(parts.merge(thread_index(), blocks, builder.threads(), std::identity()));
  threads.combine(body);
  const Step &last = *builder.group().all_steps().back();
  body.insert(body.end(), {builder.introduce(last),
                           If{is_first_thread(), StepWriter(builder).at_one_point(last)}});
}

void add_loop_over_tiles(KernelBuilder &builder, const Expr &blocks,
                         llvm::function_ref<void(const Expr &)> lower_tile) {
  Block &body = builder.kernel().body;
  Block before = std::exchange(body, {});
  const Expr tiles =
      declare(before, count_variable("tiles", Type::I64), builder.tile_count(nullptr));
  const Var tile = count_variable("tile", Type::I64);
  lower_tile(value_of(tile));
  const auto is_in_shared_memory = [](const Step &step) {
    return step.memory == Step::Memory::Fast;
  };
  const auto is_in_march = [](const Step &step) { return !step.computed_in.empty(); };
  // The next tile replaces what is in shared memory. A march ends with a barrier of its own.
  if (std::ranges::any_of(builder.group().steps, [&](const Step &step) {
        return is_in_shared_memory(step) && !is_in_march(step);
      }))
    body.emplace_back(Barrier{});
  Block each = std::exchange(body, std::move(before));
  body.emplace_back(counted_loop(tile, cast(Type::I64, make({.op = Op::BlockIndex})), tiles,
                                 std::move(each), cast(Type::I64, blocks)));
}

}  // namespace

std::vector<Kernel> lower_with_grand_totals(KernelBuilder &builder,
                                            llvm::function_ref<void(const Expr &)> lower_tile) {
  const Combiner &totals = builder.group().output().totals;
  const Expr blocks =
      builder.host_value("blocks", gpu::most_segments,
                         intrinsic("sl_blocks_for", Type::I32, {builder.tile_count(nullptr)}));
  const Parts parts(builder, totals, integer(1));
  KernelBuilder second = builder;
  Kernel &kernel = builder.kernel();
  declare_totals(totals, nullptr, kernel.body);
  add_loop_over_tiles(builder, blocks, lower_tile);
  kernel.tiles = cast(Type::I64, blocks);
  kernel.body.emplace_back(Remark{{}, "Each block leaves its own totals."});
  Exchanger threads(builder, totals, builder.threads());
  threads.combine(kernel.body);
  kernel.body.emplace_back(If{is_first_thread(), parts.store(make({.op = Op::BlockIndex}))});
  if (last_block_finishes(builder.target())) {
    kernel.body.emplace_back(Remark{{}, "The last to finish combines them."});
    llvm::append_range(kernel.body, leave_unless_last(builder, integer(0), blocks));
    llvm::append_range(kernel.body, parts.restart());
    finish(builder, parts, blocks, threads);
    return {kernel};
  }
  follow_parts(second);
  Kernel &last = second.kernel();
  last.name += "_combine";
  last.prefix = "combine_";
  last.description = fmt::format("Finishes {} from the totals that its blocks leave.", kernel.name);
  last.tiles = integer(1, Type::I64);
  declare_totals(totals, nullptr, last.body);
  Exchanger last_threads(second, totals, second.threads());
  finish(second, parts, blocks, last_threads);
  return {kernel, last};
}

}  // namespace sluice
