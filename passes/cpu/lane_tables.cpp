#include "passes/cpu/lane_tables.h"
#include "ir/linear.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice::cpu {

Expr with_lane_tables(const Program &program, const Expr &value, const Var &lane,
                      Invariants invariants, RowPointers &pointers, Block &block) {
  if (contains(value, [](const Expr &e) { return e->guards; })) return value;
  invariants.add(lane);
  std::map<ArrayId, Exprs> reads;
  for_each_node(value, [&](const Expr &e) {
    const auto follows_lane = [&](const Expr &index) { return uses(index, lane); };
    if (e->op == Op::Load && !e->args.empty() && invariants.include(e) &&
        (std::ranges::any_of(llvm::drop_end(e->args), follows_lane) ||
         (follows_lane(e->args.back()) &&
          linearize(e->args.back()).factor_of(value_of(lane)) != 1)))
      add_unique(reads[e->array], e);
  });

  Expr result = value;
  const Expr lanes = integer(static_cast<Int128>(lane->range.hi) + 1);
  for (const auto &[id, loads] : reads) {
    const Array &array = program[id];
    const Var table = make_var(array.name + "_by_lane", loads[0]->type, array.range, id);
    block.emplace_back(Remark{{}, fmt::format("Every cell reads these of {}.", array.name)});
    block.emplace_back(Declare{
        {.var = table, .dimensions = {integer(std::ssize(loads)), lanes}, .is_writable = true}});
    For fill = counted_loop(lane, integer(0), lanes, {});
    for (const auto &[row, load] : llvm::enumerate(loads)) {
      const Expr kept = element(table, {integer(row), value_of(lane)});
      fill.body.emplace_back(Assign{kept, pointers.locate(load)});
      result = rewrite(result, [&](const Expr &e) { return equal(e, load) ? kept : e; });
    }
    block.emplace_back(std::move(fill));
  }
  return result;
}

}  // namespace sluice::cpu
