#include "passes/cpu/lanes.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/prefetch.h"
#include "passes/lower/combining.h"
#include "passes/lower/long_sums.h"

namespace sluice::cpu {
namespace {

/// A search stores in a lane only if its term wins. In vectors, each lane chooses what to store.
void append_without_tests(const Block &terms, Block &body) {
  for (const Statement &statement : terms) {
    const auto *test = std::get_if<If>(&statement);
    if (test == nullptr) {
      body.push_back(statement);
      continue;
    }
    const Expr wins = declare(body, make_var("wins", Type::Bool), test->condition);
    for (const Statement &store : test->then) {
      const auto &[target, value] = std::get<Assign>(store);
      body.emplace_back(Assign{target, make(Op::Select, {wins, value, target})});
    }
  }
}

}  // namespace

Exprs reduce_in_lanes(KernelBuilder &builder, const Exprs &siblings, Block &block) {
  const Program &program = builder.program();
  std::vector<ReductionRange> ranges = ranges_of(siblings[0]);
  const ReductionRange last = ranges.back();
  const LoopChoice &choice = last.var->loop;
  if (choice.mapping != Mapping::Lanes) return {};
  ranges.pop_back();

  Combiner totals;
  Combiner by_lane;
  for (const Expr &reduction : siblings) {
    Combiner::Part &part = totals.parts.emplace_back(part_for(program, reduction));
    part.is_exact = false;
    by_lane.parts.push_back({part.reduction,
                             renamed(part.total, "lane_" + std::string(name_of(part.reduction))),
                             part.best ? renamed(part.best, "lane_best") : nullptr});
  }
  declare_totals(totals, last.start, block);
  const Var lane = make_counter("lane", 0, choice.split - 1);
  const Expr lanes = builder.named_constant("lanes", choice.split);
  const Places own = [&](const Var &var) { return element(var, {value_of(lane)}); };
  const auto with_own_totals = [&](const Block &loops) {
    Block all;
    For start = counted_loop(lane, integer(0), lanes, {});
    For finish = start;
    for (const Var &var : by_lane.values())
      all.emplace_back(Declare{{.var = var, .dimensions = {lanes}, .is_writable = true}});
    for (const auto &[part, total] : llvm::zip(by_lane.parts, totals.parts)) {
      start.body.emplace_back(Assign{own(part.total), part.best ? last.start : part.identity()});
      if (!part.best) {
        add_terms({{total}}, Exprs{own(part.total)}, nullptr, finish.body);
        continue;
      }
      start.body.emplace_back(Assign{own(part.best), part.identity()});
      const Places in_lane = [&, &lanes = part, &all_lanes = total](const Var &var) {
        return own(var == all_lanes.total ? lanes.total : lanes.best);
      };
      merge_totals({{total}}, in_lane, finish.body);
    }
    all.emplace_back(std::move(start));
    llvm::append_range(all, loops);
    all.emplace_back(std::move(finish));
    return all;
  };

  If scope;
  const Expr end =
      range_of_entry(last.end).lo >= static_cast<long double>(last.start->value.integer)
          ? last.end
          : make(Op::Max, {last.end, last.start});
  const int64_t offset = as_integer(last.start).value_or(0);
  const Expr whole = declare(
      scope.then, count_variable(last.var->name + "_whole"),
      plus(make_exact(Op::Mul, {make(Op::Div, {plus(end, -offset), lanes}), lanes}), offset));
  const Var first = count_variable(last.var->name + "_first");
  const Expr terms = terms_of_siblings(siblings);
  For vector = counted_loop(lane, integer(0), lanes, {});
  vector.hint = For::Hint::Vectorize;
  declare(vector.body, last.var, make_exact(Op::Add, {value_of(first), value_of(lane)}));
  const Expr lane_terms = flatten(program, with_plain_arms(program, terms), vector.body);
  Block steps;
  add_terms(by_lane, lane_terms->args, value_of(last.var), steps, own);
  append_without_tests(steps, vector.body);
  For rest = counted_loop(last.var, whole, last.end, {});
  const Expr last_terms = flatten(program, terms, rest.body);
  add_terms(totals, last_terms->args, value_of(last.var), rest.body);

  For vectors = counted_loop(first, last.start, whole, {}, lanes);
  if (choice.prefetches && ranges.empty())
    vectors.body = prefetches(builder, terms, last, value_of(first), lanes);
  vectors.body.emplace_back(std::move(vector));
  const bool needs_chunks = std::ranges::any_of(totals.parts, &Combiner::Part::is_long);
  if (needs_chunks) {
    const Var chunk = make_var(last.var->name + "_chunk", Type::I32, last.var->range);
    const int64_t chunk_length = choice.split * most_chunk_terms;
    vectors.start = value_of(chunk);
    vectors.end = chunk_end(chunk, whole, chunk_length);
    vectors = {chunk, last.start, whole, next_value(chunk, whole, chunk_length),
               with_own_totals({vectors})};
  }
  const Block loops = in_loops(program, ranges, {std::move(vectors), std::move(rest)});
  llvm::append_range(scope.then, needs_chunks ? loops : with_own_totals(loops));
  block.emplace_back(std::move(scope));
  Exprs results;
  for (const Combiner::Part &part : totals.parts) results.push_back(value_of(part.total));
  return results;
}

}  // namespace sluice::cpu
