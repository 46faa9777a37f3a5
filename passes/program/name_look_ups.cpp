// A look-up or a scatter goes one element at a time, and would make its loop scalar. As stages, it
// and its index can have loops of their own, where fusion finds that this pays.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/footprint.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/program/passes.h"
#include "passes/program/windows/slides.h"
#include "passes/tuning/cpu.h"

namespace sluice {
namespace {

class LookUpNamer {
 public:
  /// `whole` has the indices, the region and the span of what is computed.
  LookUpNamer(Program &program, Array whole, Body &before)
      : program_(program), whole_(std::move(whole)), before_(before) {
    for (const auto &[index, points] : llvm::zip(whole_.indices, whole_.region)) {
      point_.add(index);
      const Linear last = exact_value(points.hi) - exact_value(points.lo);
      if (!column_ || !last.is_constant() || last.constant >= most_channels) column_ = index;
    }
  }

  Expr run(const Expr &value) {
    int count = 0;
    for_each_node(value, [&](const Expr &e) { count += is_look_up(e) ? 1 : 0; });
    return count == 1 ? replace(value, work_of(program_, value)) : value;
  }

 private:
  [[nodiscard]] bool is_read_along(const Expr &index) const {
    return contains(index, [&](const Expr &e) { return is_read(e) && uses(e, column_); });
  }

  [[nodiscard]] bool is_look_up(const Expr &e) const {
    return (e->op == Op::Read || e->op == Op::Scatter) &&
           std::any_of(e->args.begin(), e->args.end() - (e->op == Op::Scatter ? 1 : 0),
                       [&](const Expr &index) { return is_read_along(index); });
  }

  Expr named(const Expr &value, const std::string &name) {
    Array stage{
        .name = name, .type = value->type, .span = whole_.span, .needed_by = whole_.needed_by};
    std::vector<Var> used;
    for (const auto &[index, points] : llvm::zip(whole_.indices, whole_.region)) {
      if (!uses(value, index)) continue;
      used.push_back(index);
      stage.indices.push_back(make_var(index->name, Type::I32));
      stage.region.push_back(points);
    }
    stage.definition = substitute(value, used, values_of(stage.indices));
    const ArrayId id = program_.add(std::move(stage));
    before_.push_back({Define{id}, whole_.span});
    return read(id, value->type, values_of(used));
  }

  /// Only what is computed at every point.
  Expr replace(const Expr &e, double whole_work) {
    if (e->guards || e->op == Op::Reduce || e->op == Op::Procedure) return e;
    if (!is_look_up(e) || !point_.include(e))
      return map_args(e, [&](const Expr &arg) { return replace(arg, whole_work); });
    const std::string name = e->op == Op::Read ? program_[e->array].name : whole_.name;
    const Expr access = map_args(e, [&](const Expr &part) {
      const bool is_value = e->op == Op::Scatter && &part == &e->args.back();
      return is_read_along(part) && work_of(program_, part) >= cpu::least_index_work
                 ? named(part, name + (is_value ? "_term" : "_index"))
                 : part;
    });
    return e->op == Op::Read && whole_work - work_of(program_, e) >= cpu::least_work_beside_look_up
               ? named(access, name + "_entry")
               : access;
  }

  Program &program_;
  const Array whole_;
  Body &before_;
  Invariants point_;
  /// The last index that is not a pixel's channel.
  Var column_;
};

Expr with_named_look_ups(Program &program, ArrayId id, Body &before) {
  const Array array = program[id];
  Array whole{.name = array.name, .span = array.span};
  if (array.kind == Array::Kind::Stage) {
    if (array.rank() == 0 || shape_in_memory(array).size() != array.rank()) return array.definition;
    whole.indices = array.indices;
    whole.region = region_of(array);
    whole.needed_by = array.is_shapeless() ? array.needed_by : array.shape;
    return LookUpNamer(program, whole, before).run(array.definition);
  }
  const Expr &points = array.definition;
  if (points->vars.empty() || points->args.back()->op != Op::Scatter) return points;
  for (const ReductionRange &range : ranges_of(points)) {
    if (!is_integer_value(range.start, 0) || !is_entry_value(range.end) || range.step != 1)
      return points;
    whole.indices.push_back(range.var);
    whole.region.push_back({integer(0), to_expr(exact_value(range.end) - 1)});
    whole.needed_by.push_back(count_of(range));
  }
  Exprs args = points->args;
  args.back() = LookUpNamer(program, whole, before).run(args.back());
  return with_args(points, std::move(args));
}

}  // namespace

void name_look_ups(Program &program, const Target &target) {
  if (!target.is_plain_c()) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      if (const auto *define = instruction.as<Define>()) {
        const Expr definition = with_named_look_ups(program, define->array, before);
        program[define->array].definition = definition;
      }
    });
  }
}

}  // namespace sluice
