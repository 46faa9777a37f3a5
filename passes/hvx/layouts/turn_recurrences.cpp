// A loop that steps along rows has its independent points down the columns, where no vector
// reaches. It works on transposed arrays instead, and its results are transposed back.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/hvx/layouts/turned.h"
#include "passes/hvx/passes.h"
#include "passes/hvx/scans.h"
#include "passes/plan/scalar_work.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

template <class Item>
std::vector<Item> swapped(std::vector<Item> items, size_t from_end = 0) {
  if (items.size() >= 2 + from_end)
    std::swap(items[items.size() - 1 - from_end], items[items.size() - 2 - from_end]);
  return items;
}

class Turner {
 public:
  Turner(Program &program, const Schedule &schedule) : program_(program), schedule_(schedule) {}

  void run(Body &body) {
    for (Instruction &instruction : std::exchange(body, {})) {
      auto *loop = instruction.as<Loop>();
      Body after;
      if (loop != nullptr && steps_along_rows(*loop, body) && !is_scan(*loop))
        after = turn(*loop, body);
      body.push_back(std::move(instruction));
      llvm::append_range(body, after);
    }
  }

 private:
  static size_t carries_in(const Loop &loop) {
    return static_cast<size_t>(std::ranges::count_if(
        loop.body, [](const Instruction &each) { return each.as<Carry>() != nullptr; }));
  }

  [[nodiscard]] bool has_lanes(const Expr &e) const {
    return !contains(e, [&](const Expr &node) {
      const bool is_held = is_read(node) || is_float(node->type);
      return node->op == Op::Extern || node->op == Op::Procedure ||
             (is_held && !fits_lanes(program_, node->type));
    });
  }

  [[nodiscard]] bool stores_down_column(const Array &update, const Var &counter) const {
    const Expr &store = store_in(update.definition);
    const Exprs target = target_of(store);
    const std::vector<ReductionRange> points = ranges_of(update.definition);
    return store->op == Op::Store && target.size() >= 2 && !points.empty() &&
           uses(target.back(), counter) && !uses(target.back(), points.back().var) &&
           is_ref(target.end()[-2], points.back().var) && points.back().step == 1 &&
           points.back().count().value_or(max_extent) >= least_turned_lines &&
           fits_lanes(program_, update.type) &&
           std::ranges::none_of(schedule_,
                                [&](const Directive &line) { return line.array.names(update); });
  }

  /// `before` ends with the carries that give the loop's arrays their first values.
  [[nodiscard]] bool steps_along_rows(const Loop &loop, const Body &before) const {
    const size_t carried = carries_in(loop);
    if (!loop.counter || carried == 0 || carried > before.size()) return false;
    if (is_entry_value(loop.start) && is_entry_value(loop.end) &&
        typical_value(count_of({loop.counter, loop.start, loop.end, loop.step})) <
            least_turned_steps)
      return false;
    std::set<ArrayId> versions;
    for (const Instruction &start : std::span(before).last(carried)) {
      if (start.as<Carry>() == nullptr) return false;
      versions.insert(start.as<Carry>()->to);
    }
    return std::ranges::all_of(loop.body, [&](const Instruction &instruction) {
      if (const auto *carry = instruction.as<Carry>())
        return carry->from != carry->to && versions.contains(carry->to) &&
               versions.contains(carry->from);
      const auto *define = instruction.as<Define>();
      if (define == nullptr || !has_lanes(program_[define->array].definition)) return false;
      const Array &array = program_[define->array];
      if (!array.base) return array.shape.empty();
      versions.insert(define->array);
      return versions.contains(*array.base) && stores_down_column(array, loop.counter);
    });
  }

  /// A running total needs no transpose.
  [[nodiscard]] bool is_scan(const Loop &loop) const {
    const auto *define = loop.body[0].as<Define>();
    if (loop.body.size() != 2 || define == nullptr || loop.is_reversed) return false;
    const Array &update = program_[define->array];
    return update.base && row_scan_in(update, *update.base, update.definition->args.back(),
                                      {loop.counter, loop.start, loop.end, loop.step});
  }

  ArrayId twin_of(ArrayId id, Body &before) {
    if (!twins_.contains(id)) twins_[id] = add_transpose(program_, id, before);
    return twins_.at(id);
  }

  void turn_in_place(Array &array) const {
    array.name += "_turned";
    array.shape = swapped(array.shape);
    array.borders = swapped(array.borders);
    if (array.base && twins_.contains(*array.base)) array.base = twins_.at(*array.base);
  }

  /// Returns what follows the loop.
  Body turn(Loop &loop, Body &before) {
    const auto first_start = before.end() - static_cast<ptrdiff_t>(carries_in(loop));
    Body starts(first_start, before.end());
    before.erase(first_start, before.end());
    Body after;
    std::set<ArrayId> versions;
    for (Instruction &start : starts) {
      auto &carry = std::get<Carry>(start.kind);
      const ArrayId result = carry.to;
      Array merge = program_[result];
      turn_in_place(merge);
      carry.from = twin_of(carry.from, before);
      carry.to = twins_[result] = program_.add(std::move(merge));
      versions.insert(result);
      Array back = with_axis_last(program_, carry.to, program_[result].rank() - 2);
      back.name = program_[result].name;
      back.assignment = program_[result].assignment;

      program_[result] = std::move(back);
      after.push_back({Define{result}, start.span});
    }
    const std::vector<ArrayId> own = definitions_in(loop.body);
    for (const ArrayId id : own) {
      const Expr definition = rewrite(program_[id].definition, [&](const Expr &e) {
        if (is_store(e)) return with_args(e, swapped(e->args, 1));
        if (e->op != Op::Read || e->args.size() < 2) return e;
        const Array &source = program_[e->array];
        const bool goes_along =
            uses(e->args.back(), loop.counter) && !uses(e->args.end()[-2], loop.counter) &&
            !is_entry_value(e->args.end()[-2]) && source.kind != Array::Kind::Table &&
            !llvm::is_contained(own, e->array) && shape_in_memory(source).size() == source.rank();
        if (!versions.contains(e->array) && !goes_along) return e;
        return with_array(with_args(e, swapped(e->args)), twin_of(e->array, before));
      });
      program_[id].definition = definition;
      if (!program_[id].base) continue;
      turn_in_place(program_[id]);
      versions.insert(twins_[id] = id);
    }
    for (Instruction &instruction : loop.body) {
      if (auto *carry = instruction.as<Carry>()) carry->to = twins_.at(carry->to);
    }
    llvm::append_range(before, starts);
    return after;
  }

  Program &program_;
  const Schedule &schedule_;
  /// The transposes that the body has so far.
  std::map<ArrayId, ArrayId> twins_;
};

}  // namespace

void turn_recurrences(Program &program, const Target &target) {
  if (!target.selects_vectors) return;
  for (Pipeline &pipeline : program.pipelines)
    for_each_body(pipeline.body, [&](Body &body) { Turner(program, pipeline.schedule).run(body); });
}

}  // namespace sluice::hvx
