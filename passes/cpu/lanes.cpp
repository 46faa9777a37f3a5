#include "passes/cpu/lanes.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/cpu/prefetch.h"
#include "passes/lower/long_sums.h"
#include "passes/plan/cost_model.h"

namespace sluice::cpu {
namespace {

/// Several vectors, so that an addition need not wait for the one before.
constexpr int64_t lane_count = 32;

bool suits_lanes(const Program &program, const Expr &e) {
  if (e->reduction > Reduction::Max || !is_float(e->type) || must_keep_order(program, e) ||
      (program.is_strict && e->reduction >= Reduction::Min))
    return false;
  const ReductionRange last = ranges_of(e).back();
  const auto runs_along = [&](const Expr &node) {
    return is_read(node) && !node->args.empty() &&
           linearize(node->args.back()).factor_of(value_of(last.var)) == 1;
  };
  const auto is_loop = [](const Expr &node) { return node->op == Op::Reduce; };
  return is_long(last) && last.step == 1 && is_integer_value(last.start, 0) &&
         is_entry_value(last.end) && contains(e->args.back(), runs_along) &&
         !contains(e->args.back(), is_loop);
}

}  // namespace

Expr reduce_in_lanes(KernelBuilder &builder, const Expr &reduction, bool is_cached, Block &block) {
  const Program &program = builder.program();
  if (!suits_lanes(program, reduction)) return nullptr;
  std::vector<ReductionRange> ranges = ranges_of(reduction);
  const ReductionRange last = ranges.back();
  ranges.pop_back();
  const Type type = reduction->type;
  const Expr identity = constant(type, identity_of(reduction->reduction, type));
  const Range range = Ranges(program).of(reduction);
  const std::string kind(name_of(reduction->reduction));
  const Var totals = make_var("lane_" + kind, type, hull(range, Ranges(program).of(identity)));
  const Var lane = make_counter("lane", 0, lane_count - 1);
  const Expr lanes = builder.named_constant("lanes", lane_count);
  const auto each_lane = [&](Block body) {
    return counted_loop(lane, integer(0), lanes, std::move(body));
  };
  const bool needs_chunks = is_long_sum(program, reduction);
  const auto combined = [&](const Expr &total, const Expr &term) {
    return make(combiner_of(reduction->reduction), {total, term});
  };
  const Expr own = element(totals, {value_of(lane)});
  const Var result =
      make_var(kind == "min" || kind == "max" ? kind + "imum" : kind, type, totals->range);
  block.emplace_back(Declare{{.var = result, .is_writable = true}, identity});
  const auto add_to_result = [&](const Expr &term) {
    const Expr total = value_of(result);
    return Assign{total, needs_chunks ? accumulate(total, term) : combined(total, term)};
  };
  const auto with_own_totals = [&](const Block &loops) {
    Block all{Declare{{.var = totals, .dimensions = {lanes}, .is_writable = true}},
              each_lane({Assign{own, identity}})};
    llvm::append_range(all, loops);
    all.emplace_back(each_lane({add_to_result(own)}));
    return all;
  };

  If scope;
  const Expr count =
      range_of_entry(last.end).lo >= 0 ? last.end : make(Op::Max, {last.end, integer(0)});
  const Expr whole = declare(scope.then, count_variable(last.var->name + "_whole"),
                             make_exact(Op::Mul, {make(Op::Div, {count, lanes}), lanes}));
  const Var first = count_variable(last.var->name + "_first");
  For vector = each_lane({});
  vector.hint = For::Hint::Vectorize;
  declare(vector.body, last.var, make_exact(Op::Add, {value_of(first), value_of(lane)}));
  const Expr lane_term = flatten(program, reduction->args.back(), vector.body);
  vector.body.emplace_back(Assign{own, combined(own, lane_term)});
  For rest = counted_loop(last.var, whole, last.end, {});
  const Expr last_term = flatten(program, reduction->args.back(), rest.body);
  rest.body.emplace_back(add_to_result(last_term));
  Block round;
  if (is_cached && ranges.empty())
    round = prefetches(builder, reduction->args.back(), last, value_of(first), lanes);
  round.emplace_back(std::move(vector));
  For rounds = counted_loop(first, integer(0), whole, std::move(round), lanes);
  if (needs_chunks) {
    const Var chunk = make_var(last.var->name + "_chunk", Type::I32, last.var->range);
    constexpr int64_t chunk_length = lane_count * most_chunk_terms;
    rounds.start = value_of(chunk);
    rounds.end = chunk_end(chunk, whole, chunk_length);
    rounds = {chunk, integer(0), whole, next_value(chunk, whole, chunk_length),
              with_own_totals({rounds})};
  }
  const Block loops = in_loops(program, ranges, {std::move(rounds), std::move(rest)});
  llvm::append_range(scope.then, needs_chunks ? loops : with_own_totals(loops));
  block.emplace_back(std::move(scope));
  return value_of(result);
}

}  // namespace sluice::cpu
