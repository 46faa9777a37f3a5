#include "passes/gpu/combine_totals.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/lower/combining.h"

namespace sluice {
namespace {

/// Threads whose numbers differ by each power of two from `first` up to `end` exchange parts.
For exchange_loop(const Var &distance, const Expr &first, const Expr &end, Block body) {
  return {distance, first, end, make_exact(Op::Mul, {value_of(distance), integer(2)}),
          std::move(body)};
}

Var distance_variable() {
  return make_var("distance", Type::I32, Range::between(1, gpu_block_threads));
}

void exchange_by_shuffles(const Combiner &totals, const Expr &end, Block &block) {
  const Var distance = distance_variable();
  Block body;
  merge_totals(
      totals,
      [&](const Var &var) {
        const Type type = var->type == Type::Bool ? Type::I32 : promoted(var->type);
        return cast(var->type, intrinsic("shuffle_xor", type,
                                         {cast(type, value_of(var)), value_of(distance)}));
      },
      body);
  block.emplace_back(exchange_loop(distance, integer(1), end, std::move(body)));
}

/// Which threads combine their parts: those whose numbers differ in the bits from `first` up to
/// `end`.
struct Exchange {
  Expr first;
  Expr end;
  /// Where the bits that shuffles reach end, or null.
  Expr shuffles_end;
  bool needs_memory = true;
};

/// `parts` has the shared memory for each of the totals' values, if that is needed.
Block exchange(const Combiner &totals, const Exchange &how, const std::map<Var, Var> &parts) {
  Block block;
  if (how.shuffles_end) exchange_by_shuffles(totals, how.shuffles_end, block);
  if (!how.needs_memory) return block;
  const Var distance = distance_variable();
  Block body;
  for (const Var &var : totals.values())
    body.emplace_back(Assign{element(parts.at(var), {thread_index()}), value_of(var)});
  body.emplace_back(Barrier{});
  const Expr other = make(Op::BitXor, {thread_index(), value_of(distance)});
  merge_totals(totals, [&](const Var &var) { return element(parts.at(var), {other}); }, body);
  body.emplace_back(Barrier{});
  block.emplace_back(exchange_loop(distance, how.first, how.end, std::move(body)));
  return block;
}

/// `count` is the number of threads that share each row, and `columns` the tile's columns, if it
/// has several threads down each.
Exchange exchange_for(KernelBuilder &builder, const Expr &count, const Range &range,
                      const Expr &columns) {
  if (columns) return {columns, builder.threads()};
  if (builder.target().id != Target::Id::Cuda) return {integer(1), count};
  if (range.hi <= warp_threads) return {.shuffles_end = count, .needs_memory = false};
  const Expr warp = builder.named_constant("warp_threads", warp_threads);
  return {warp, count, range.lo >= warp_threads ? warp : make(Op::Min, {count, warp})};
}

/// Such as `total = block_sum(total, row_threads, total_parts)`.
Assign call_for(KernelBuilder &builder, Combiner::Part part, const Expr &count, const Expr &columns,
                const Var &parts) {
  const Var total =
      std::exchange(part.total, make_var("value", part.total->type, part.total->range));
  const Var threads =
      make_var(columns ? "columns" : "threads", Type::I32, Range::between(1, gpu_block_threads));
  const Exchange how = exchange_for(builder, value_of(threads), range_of_entry(count),
                                    columns ? value_of(threads) : nullptr);
  const Variable name{.name = fmt::format("{}_{}",
                                          columns ? "column"
                                          : parts ? "block"
                                                  : "warp",
                                          name_of(part.reduction)),
                      .type = total->type,
                      .range = total->range,
                      .comment = {columns ? "Combines the values of the threads that are `columns` "
                                            "apart, and gives each the result."
                                          : "Combines the values of `threads` neighbouring "
                                            "threads, and gives each the result."}};
  Subroutine function{std::make_shared<Variable>(name), {{part.total}, {threads}}};
  Exprs args{value_of(total), columns ? columns : count};
  std::map<Var, Var> memory;
  if (parts) {
    function.parameters.push_back({.var = memory[part.total] = renamed(part.total, "parts"),
                                   .is_pointer = true,
                                   .is_writable = true,
                                   .space = Space::Shared,
                                   .may_alias = true});
    args.push_back(address(parts, {}));
  }
  function.body = exchange({{part}}, how, memory);
  function.body.emplace_back(Return{value_of(part.total)});
  return {value_of(total), builder.call(std::move(function), std::move(args))};
}

}  // namespace

void combine_lanes(KernelBuilder &builder, const Combiner &totals, const Lanes &lanes) {
  const Range count = range_of_entry(lanes.count);
  if (totals.empty() || count.hi == 1) return;
  Block &body = builder.kernel().body;
  const Group &group = builder.group();
  body.emplace_back(Remark{
      {},
      group.runs_down() ? "Combine the parts of each column." : "Combine the parts of each row."});
  const Expr columns = group.runs_down() ? builder.tile_extent(StepAxis::Role::Row) : nullptr;
  const Exchange how = exchange_for(builder, lanes.count, count, columns);
  std::map<Var, Var> parts;
  for (const Var &var : how.needs_memory ? totals.values() : std::vector<Var>())
    parts[var] = builder.declare_shared(renamed(var, var->name + "_parts"), {builder.threads()});
  // Several values go together, so that they share their barriers.
  if (totals.values().size() > 1 &&
      (how.needs_memory || std::ranges::any_of(totals.parts, [](const Combiner::Part &part) {
         return part.best != nullptr;
       })))
    return llvm::append_range(body, exchange(totals, how, parts));
  for (const Combiner::Part &part : totals.parts)
    body.emplace_back(call_for(builder, part, lanes.count, columns, parts[part.total]));
}

}  // namespace sluice
