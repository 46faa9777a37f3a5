#include "passes/hvx/scans.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/hvx/sinks.h"

namespace sluice::hvx {
namespace {

/// `carry` has the total so far in each lane, before and after. Each lane takes in those 1, 2, 4
/// and so on before it. Only the last of several vectors needs that, since they take lanes in turn.
Lanes scanned(LaneWriter &writer, const std::string &name, Lanes terms, Lanes &carry,
              const std::string &combiner, bool is_sum) {
  const int bytes = writer.bytes_in(terms);
  const auto after = [](const Expr &vector, const Expr &before, int distance) {
    return instruction("V_vlalign_VVR", {vector, before, integer(distance)});
  };
  for (size_t part = 0; part < terms.size(); part++) {
    terms[part] =
        writer.share(numbered(name + "_so_far", part, terms.size()),
                     part == 0 ? terms[0] : instruction(combiner, {terms[part - 1], terms[part]}));
  }
  Lanes total;
  writer.accumulate(name + "_totals", total, {terms.back()});
  const Expr filler = is_sum ? instruction("V_vzero", {}) : carry[0];
  for (int distance = bytes; distance < hvx_vector_bytes; distance *= 2)
    writer.accumulate(name, total, each(combiner, {total, {after(total[0], filler, distance)}}));
  writer.accumulate(name, total, each(combiner, {total, carry}));
  for (Expr &part : llvm::drop_end(terms))
    part = instruction(combiner,
                       {writer.share(name + "_before", after(total[0], carry[0], bytes)), part});
  terms.back() = total[0];
  writer.accumulate(name, carry, each_call("last_lane", {total}, {integer(bytes)}));
  return terms;
}

}  // namespace

std::optional<RunningTotal> row_scan_in(const Array &array, ArrayId own, const Expr &body,
                                        const ReductionRange &steps) {
  if (array.rank() == 0 || bytes_of(array.type) > 4) return std::nullopt;
  std::optional<RunningTotal> total =
      running_total_along(array, own, body, steps, array.rank() - 1);
  const bool has_instruction = total && total->reduction != Reduction::Prod &&
                               (total->reduction == Reduction::Sum || array.type != Type::U32);
  return has_instruction ? total : std::nullopt;
}

void scan_run(Workspace &workspace, const Expr &steps, Frame frame, Block &block) {
  const ArrayId id = workspace.group.result;
  const Array &array = workspace.program[id];
  const Expr &body = steps->args.back();
  const std::optional<RunningTotal> total = row_scan_in(array, id, body, ranges_of(steps)[0]);
  if (!total) throw Obstacle{"each step of its loop needs the one before"};
  const Expr first = substitute(total->previous, {frame.column}, {frame.first});
  RowLoop loop(workspace, std::move(frame), block, block, id);
  const Exprs bound = loop.prepare({{with_lets_kept(
      total->term,
      [&](const Expr &term) { return tuple({term, tuple(target_of(under_lets(body)))}); })}})[0]
                          ->args;
  const Var result = make_var(array.name, array.type);
  loop.values.add_varying(result);
  Exprs write = bound[1]->args;
  write.push_back(value_of(result));
  Sinks sinks(workspace, workspace.group.output(), loop, nullptr);
  sinks.add(tuple({tuple(write)}), 0);
  sinks.open();
  const Expr start = loop.scalars.compute(first, block);
  llvm::append_range(block, loop.write([&](Selector &selector) {
    const bool is_sum = total->reduction == Reduction::Sum;
    const int bytes = bytes_of(array.type);
    const std::string combiner =
        is_sum ? fmt::format("{0}_vadd_{0}{0}", lane_name(bytes))
               : selector
                     .find_rule(total->reduction == Reduction::Min ? Form::Min : Form::Max,
                                {value_of(result)})
                     ->instruction;
    LaneWriter &writer = selector.writer;
    Lanes carry;
    writer.within(block, [&] {
      writer.accumulate(array.name + "_carry", carry, {writer.splat(start, bytes)[0]});
    });
    selector.provide(result, scanned(writer, array.name, selector.select(bound[0], bytes), carry,
                                     combiner, is_sum));
    sinks.store(selector);
  }));
  sinks.close();
}

}  // namespace sluice::hvx
