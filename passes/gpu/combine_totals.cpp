#include "passes/gpu/combine_totals.h"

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

void exchange_in_memory(KernelBuilder &builder, const Combiner &totals, const Expr &first,
                        const Expr &end) {
  const Var distance = distance_variable();
  Block body;
  std::map<Var, Var> parts;
  for (const Var &var : totals.values()) {
    parts[var] = builder.declare_shared(renamed(var, var->name + "_parts"), {builder.threads()});
    body.emplace_back(Assign{element(parts[var], {thread_index()}), value_of(var)});
  }
  body.emplace_back(Barrier{});
  const Expr other = make(Op::BitXor, {thread_index(), value_of(distance)});
  merge_totals(totals, [&](const Var &var) { return element(parts.at(var), {other}); }, body);
  body.emplace_back(Barrier{});
  builder.kernel().body.emplace_back(exchange_loop(distance, first, end, std::move(body)));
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
  if (group.runs_down())
    return exchange_in_memory(builder, totals, builder.tile_extent(StepAxis::Role::Row),
                              builder.threads());
  if (builder.target().id != Target::Id::Cuda)
    return exchange_in_memory(builder, totals, integer(1), lanes.count);
  if (count.hi <= warp_threads) return exchange_by_shuffles(totals, lanes.count, body);
  const Expr warp = builder.named_constant("warp_threads", warp_threads);
  exchange_by_shuffles(totals, count.lo >= warp_threads ? warp : make(Op::Min, {lanes.count, warp}),
                       body);
  exchange_in_memory(builder, totals, warp, lanes.count);
}

}  // namespace sluice
