#include "passes/cpu/lane_tables.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"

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

Expr without_lane_shifts(const Program &program, const Expr &value, const Var &lane,
                         int result_bytes, Block &block) {
  Ranges ranges(program);
  const auto is_of_lane = [&](const Expr &part) {
    return uses(part, lane) && !contains(part, [&](const Expr &e) {
             return e->op != Op::Constant && !is_ref(e, lane) &&
                    (e->args.empty() || is_read(e) || e->op == Op::Call || e->op == Op::Extern);
           });
  };
  const Expr lanes = integer(static_cast<Int128>(lane->range.hi) + 1);
  std::vector<std::pair<Expr, Expr>> tables;
  const auto tabled = [&](const Expr &shift, const char *name) {
    for (const auto &[known, entry] : tables) {
      if (equal(known, shift)) return entry;
    }
    const Range range = ranges.of(shift);
    const int bytes = std::max(bytes_of(narrowest_type(shift->type, range)), result_bytes);
    const Type type =
        bytes < bytes_of(shift->type) ? integer_type(bytes, range.lo < 0) : shift->type;
    const Var table = make_var(name, type, range);
    const Expr entry = element(table, {value_of(lane)});
    block.emplace_back(Declare{{.var = table, .dimensions = {lanes}, .is_writable = true}});
    block.emplace_back(counted_loop(lane, integer(0), lanes, {Assign{entry, cast(type, shift)}}));
    return tables.emplace_back(shift, cast(shift->type, entry)).second;
  };
  const auto shifts_down = [&](const Expr &e, int most) {
    return e->op == Op::Shr && is_of_lane(e->args[1]) &&
           ranges.of(e->args[1]).within(Range::between(0, most));
  };
  const Rewriter run = [&](const Expr &e) -> Expr {
    const auto power = [&](const Expr &count) {
      return make(Op::Shl, {integer(1, e->type), count});
    };
    if (e->op == Op::Shl && is_of_lane(e)) return tabled(e, "bit_masks");
    if (e->op == Op::BitAnd && is_integer_value(e->args[1], 1) &&
        shifts_down(e->args[0], bits_of(e->type) - 1)) {
      const Exprs &shift = e->args[0]->args;
      const Expr bit = make(Op::BitAnd, {run(shift[0]), tabled(power(shift[1]), "bit_masks")});
      return cast(e->type, make(Op::Ne, {bit, integer(0, e->type)}));
    }
    // A byte's product fits a short.
    if (shifts_down(e, bits_of(Type::U8)) &&
        ranges.of(e->args[0]).within(Range::between(INT8_MIN, UINT8_MAX))) {
      const Expr &count = e->args[1];
      const Expr most = integer(static_cast<Int128>(ranges.of(count).hi), count->type);
      const Expr scale = tabled(power(make(Op::Sub, {most, count})), "bit_scales");
      return make(Op::Shr, {make(Op::Mul, {run(e->args[0]), scale}), most});
    }
    return map_args(e, run);
  };
  return run(value);
}

}  // namespace sluice::cpu
