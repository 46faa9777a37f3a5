#include "passes/gpu/combine_totals.h"

#include "ir/value_ranges.h"
#include "passes/lower/flatten.h"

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

void exchange_by_shuffles(const std::vector<RowTotal> &totals, const Expr &end, Block &block) {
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

void exchange_in_memory(KernelBuilder &builder, const std::vector<RowTotal> &totals,
                        const Expr &first, const Expr &end) {
  const Var distance = distance_variable();
  Block body;
  std::map<Var, Var> parts;
  for (const RowTotal &total : totals) {
    for (const Var &var : variables_of(total)) {
      parts[var] = builder.declare_shared(make_var(var->name + "_parts", var->type, var->range),
                                          {builder.threads()});
      body.emplace_back(Assign{element(parts[var], {thread_index()}), value_of(var)});
    }
  }
  body.emplace_back(Barrier{});
  const Expr other = make(Op::BitXor, {thread_index(), value_of(distance)});
  merge_totals(totals, [&](const Var &var) { return element(parts.at(var), {other}); }, body);
  body.emplace_back(Barrier{});
  builder.kernel().body.emplace_back(exchange_loop(distance, first, end, std::move(body)));
}

}  // namespace

std::vector<Var> variables_of(const RowTotal &total) {
  return total.best ? std::vector{total.var, total.best} : std::vector{total.var};
}

void declare_totals(const std::vector<RowTotal> &totals, Block &block) {
  for (const RowTotal &total : totals) {
    for (const Var &var : variables_of(total)) {
      const bool is_position = total.best && var == total.var;
      block.emplace_back(Declare{
          {.var = var, .is_writable = true},
          is_position ? integer(0) : constant(var->type, identity_of(total.reduction, var->type))});
    }
  }
}

void merge_totals(const std::vector<RowTotal> &totals,
                  const std::function<Expr(const Var &)> &other, Block &block) {
  for (const RowTotal &total : totals) {
    const auto other_value = [&](const Var &var) {
      return declare(block, make_var("other_" + var->name, var->type, var->range), other(var));
    };
    const Expr own = value_of(total.var);
    if (!total.best) {
      // `&&` and `||` would skip a shuffle in some threads.
      const Expr part = total.var->type == Type::Bool ? other_value(total.var) : other(total.var);
      block.emplace_back(Assign{own, make(combiner_of(total.reduction), {own, part})});
      continue;
    }
    const Expr best = value_of(total.best);
    const Expr candidate = other_value(total.best);
    const Expr position = other_value(total.var);
    const Expr is_earlier_tie =
        make(Op::And, {make(Op::Eq, {candidate, best}), make(Op::Lt, {position, own})});
    block.emplace_back(If{make(Op::Or, {beats(total.reduction, candidate, best), is_earlier_tie}),
                          {Assign{best, candidate}, Assign{own, position}}});
  }
}

void combine_lanes(KernelBuilder &builder, const std::vector<RowTotal> &totals,
                   const Lanes &lanes) {
  const Range count = range_of_entry(lanes.count);
  if (totals.empty() || count.hi == 1) return;
  Block &body = builder.kernel().body;
  const Group &group = builder.group();
  body.emplace_back(Remark{
      {},
      group.runs_down ? "Combine the parts of each column." : "Combine the parts of each row."});
  if (group.runs_down)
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
