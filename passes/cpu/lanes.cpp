#include "passes/cpu/lanes.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/prefetch.h"
#include "passes/cpu/unguarded_rows.h"
#include "passes/lower/combining.h"
#include "passes/lower/long_sums.h"

namespace sluice::cpu {
namespace {

/// A search chooses what to store, since a vector loop has no branch. Any term replaces a NaN: the
/// place of a lane that ends with one is never used, and GCC would move a test of the term into the
/// arms of a choice.
void add_lane_term(const Combiner::Part &part, const Expr &term, const Expr &position,
                   const Places &own, Block &body) {
  if (!part.best) return add_terms({{part}}, Exprs{term}, nullptr, body, own);
  const Expr best = own(part.best);
  const Expr place = own(part.total);
  const Expr candidate = declare(body, renamed(part.best, "candidate"), term);
  Expr test = make(combiner_of(part.reduction), {candidate, best});
  if (is_float(best->type)) test = make(Op::Or, {test, make(Op::IsNan, {best})});
  const Expr wins = declare(body, make_var("wins", Type::Bool), test);
  body.emplace_back(Assign{best, make(Op::Select, {wins, candidate, best})});
  body.emplace_back(Assign{place, make(Op::Select, {wins, position, place})});
}

/// The part of a range from its start to `end` in which the terms need no guard, if they have any.
Interior interior_of(const KernelBuilder &builder, const Expr &terms, const ReductionRange &range,
                     const Expr &end) {
  const Group &group = builder.group();
  if (group.is_update || !contains(terms, [](const Expr &e) { return e->guards; })) return {terms};
  std::vector<StepAxis> axes =
      group.steps.size() == 1 ? group.output().axes : std::vector<StepAxis>();
  axes.push_back({.var = range.var, .end = range.end});
  Interior interior = find_interior(builder.program(), terms, axes.back(), range.start, end, {});
  if (!interior.start || interior.depends_on_row) return {terms};
  interior.value = without_idle_guards(
      builder, place_of(builder.program(), group.output(), axes, range.var, interior),
      interior.value);
  return interior;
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
  const Expr terms = terms_of_siblings(siblings);
  const Interior interior = interior_of(builder, terms, last, end);
  const Expr begin = interior.start ? declare(scope.then, count_variable(last.var->name + "_inner"),
                                              make(Op::Min, {interior.start, end}))
                                    : last.start;
  const auto moved = [&](Op op, const Expr &e) {
    const std::optional<int64_t> offset = as_integer(begin);
    return offset ? plus(e, op == Op::Add ? *offset : -*offset) : make_exact(op, {e, begin});
  };
  const Expr count = moved(Op::Sub, interior.start ? make(Op::Max, {interior.end, begin}) : end);
  const Expr whole =
      declare(scope.then, count_variable(last.var->name + "_whole"),
              moved(Op::Add, make_exact(Op::Mul, {make(Op::Div, {count, lanes}), lanes})));
  const Var first = count_variable(last.var->name + "_first");
  For vector = counted_loop(lane, integer(0), lanes, {});
  vector.hint = For::Hint::Vectorize;
  declare(vector.body, last.var, make_exact(Op::Add, {value_of(first), value_of(lane)}));
  const Expr lane_terms = flatten(program, with_plain_arms(program, interior.value), vector.body);
  for (const auto &[part, term] : llvm::zip(by_lane.parts, lane_terms->args))
    add_lane_term(part, term, value_of(last.var), own, vector.body);
  For rest = counted_loop(last.var, whole, last.end, {});
  if (interior.start) {
    const auto skip = [&](const Expr &e) {
      return intrinsic("skip", Type::I32, {e, begin, whole});
    };
    rest = {last.var, skip(last.start), last.end, skip(plus(value_of(last.var), 1))};
  }
  const Expr last_terms = flatten(program, terms, rest.body);
  add_terms(totals, last_terms->args, value_of(last.var), rest.body);

  For vectors = counted_loop(first, begin, whole, {}, lanes);
  if (choice.prefetches && ranges.empty())
    vectors.body = prefetches(builder, terms, last, value_of(first), lanes);
  vectors.body.emplace_back(std::move(vector));
  const bool needs_chunks = std::ranges::any_of(totals.parts, &Combiner::Part::is_long);
  if (needs_chunks) {
    const Var chunk = make_var(last.var->name + "_chunk", Type::I32, last.var->range);
    const int64_t chunk_length = choice.split * most_chunk_terms;
    vectors.start = value_of(chunk);
    vectors.end = chunk_end(chunk, whole, chunk_length);
    vectors = {chunk, begin, whole, next_value(chunk, whole, chunk_length),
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
