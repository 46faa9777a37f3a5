// Carries out the lines of a schedule that change definitions, and notes on each reduction's
// variables what is asked of their loops.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <map>
#include "ir/diagnostics/diagnostic.h"
#include "passes/analysis/work.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Place = LoopChoice::Place;

class Reorderer {
 public:
  Reorderer(const Program &program, const Directive &line, Place outside)
      : program_(program), line_(line), outside_(outside) {}

  Expr run(const Array &array) {
    last_index_ = 0;
    for (const Var &index : array.base ? array.definition->vars : array.indices)
      last_index_ = std::max(last_index_, place_of(index).value_or(0));
    return rewrite(array.definition, [&](const Expr &e) {
      return e->op == Op::Reduce && e->reduction != Reduction::Each && names_any(e)
                 ? reordered(merged(e))
                 : e;
    });
  }

 private:
  /// From 1.
  [[nodiscard]] std::optional<size_t> place_of(const Var &var) const {
    const auto found = std::ranges::find(line_.axes, var->name, &Directive::Axis::name);
    if (found == line_.axes.end()) return std::nullopt;
    return static_cast<size_t>(found - line_.axes.begin()) + 1;
  }

  [[nodiscard]] bool names_any(const Expr &e) const {
    return e->op == Op::Reduce &&
           std::ranges::any_of(e->vars, [&](const Var &var) { return place_of(var).has_value(); });
  }

  [[nodiscard]] Place loop_place_of(const Var &var) const {
    const std::optional<size_t> place = place_of(var);
    if (!place || last_index_ == 0) return Place::Free;
    return *place < last_index_ ? outside_ : Place::Inside;
  }

  /// A sum of sums is one sum, whose ranges can change places.
  [[nodiscard]] Expr merged(const Expr &e) const {
    const Expr &inner = e->args.back();
    if (names_any(inner) && inner->reduction == e->reduction && !finds_position(e->reduction) &&
        !must_keep_order(program_, e)) {
      std::vector<ReductionRange> ranges = ranges_of(e);
      llvm::append_range(ranges, ranges_of(inner));
      return reduce(e->reduction, ranges, inner->args.back(), e->span);
    }
    for_each_node(inner, [&](const Expr &node) {
      if (node->op != Op::Reduce) return;
      for (const Var &within : node->vars) {
        for (const Var &own : e->vars) {
          if (place_of(within) && place_of(within) < place_of(own))
            throw line_.refusal(fmt::format(
                "the reduction over {} is finished for each value of {}", within->name, own->name));
        }
      }
    });
    return e;
  }

  /// The named ranges fill each other's places, but those that go outside the points come first.
  [[nodiscard]] Expr reordered(const Expr &e) const {
    const std::vector<ReductionRange> before = ranges_of(e);
    std::multimap<std::optional<size_t>, ReductionRange> named;
    for (const ReductionRange &range : before) {
      if (place_of(range.var)) named.emplace(place_of(range.var), range);
    }
    std::vector<ReductionRange> after;
    std::vector<ReductionRange> inside;
    auto next = named.begin();
    for (const ReductionRange &old : before) {
      const ReductionRange &range = place_of(old.var) ? (next++)->second : old;
      (loop_place_of(range.var) == outside_ ? after : inside).push_back(range);
    }
    llvm::append_range(after, inside);
    for (const auto &[i, range] : llvm::enumerate(after)) {
      if (range.var != before[i].var && must_keep_order(program_, e))
        throw line_.refusal("--strict-fp fixes the order in which floats are combined");
      for (const ReductionRange &later : llvm::drop_begin(after, i)) {
        if (uses(range.start, later.var) || uses(range.end, later.var))
          throw line_.refusal(
              fmt::format("the range of {} depends on {}", range.var->name, later.var->name));
      }
    }
    return with_loops(reduce(e->reduction, after, e->args.back(), e->span),
                      [&](Variable &var, size_t i) {
                        if (place_of(after[i].var)) var.loop.place = loop_place_of(after[i].var);
                      });
  }

  const Program &program_;
  const Directive &line_;
  /// Where a loop goes that comes before an index.
  Place outside_;
  size_t last_index_ = 0;
};

/// Takes the loops that the line names outside the points, in the reductions that `suits`.
Expr with_loops_outside(const Program &program, Directive line, Place place, const Expr &definition,
                        llvm::function_ref<bool(const Expr &)> suits) {
  const Var point = make_var("", Type::I32);
  const std::vector<Directive::Axis> named = line.axes;
  return rewrite(definition, [&](const Expr &e) {
    if (!is_reduce(e) || e->reduction == Reduction::Each || !suits(e)) return e;
    line.axes = named;
    std::erase_if(line.axes, [&](const Directive::Axis &axis) {
      return std::ranges::count(e->vars, axis.name, &Variable::name) == 0;
    });
    if (line.axes.empty()) return e;
    line.axes.push_back({point->name});
    return Reorderer(program, line, place).run({.indices = {point}, .definition = e});
  });
}

Expr with_each_loop(const Expr &definition, llvm::function_ref<void(Variable &)> edit) {
  return rewrite(definition, [&](const Expr &e) {
    return is_reduce(e) ? with_loops(e, [&](Variable &var, size_t) { edit(var); }) : e;
  });
}

void apply(const Program &program, const Directive &line, Array &array) {
  if (line.kind == Kind::Stage && !line.axes.empty()) {
    const auto reads_array = [&](const Expr &node) {
      return node->op == Op::Read && line.array.names(program[node->array]);
    };
    array.definition = with_loops_outside(program, line, Place::AroundPoints, array.definition,
                                          [&](const Expr &e) { return contains(e, reads_array); });
  }
  if (!line.array.names(array) || equal(array.definition, integer(0, array.type))) return;
  if (line.kind == Kind::Reorder)
    array.definition = Reorderer(program, line, Place::AroundPoints).run(array);
  if (line.kind == Kind::Split)
    array.definition =
        with_loops_outside(program, line, Place::AroundTile, array.definition, is_reduce);
  if (line.kind == Kind::Split || line.kind == Kind::Map) {
    array.definition = with_each_loop(array.definition, [&](Variable &var) {
      const Directive::Axis *axis = line.axis(var.name);
      if (axis != nullptr && line.kind == Kind::Map) var.loop.mapping = axis->mapping;
      if (axis != nullptr && var.loop.place == Place::AroundTile && line.kind == Kind::Split)
        var.loop.split = axis->extent;
    });
  }
  if (line.kind == Kind::Materialize && line.kernel.text.empty())
    array.reason_to_store = "the schedule materializes it";
  if (line.kind == Kind::Host && array.reason_to_store.empty())
    array.reason_to_store = "the schedule puts it on the host";
}

}  // namespace

void mark_loops(Program &program, const Target & /*target*/) {
  for (const Pipeline &pipeline : program.pipelines) {
    for (const ArrayId id : definitions_in(pipeline.body)) {
      Array &array = program[id];
      array.definition = with_each_loop(array.definition, [&](Variable &var) { var.array = id; });
      // A split says more of where a loop goes than an order does, so it comes later.
      for (const bool is_split : {false, true}) {
        for (const Directive &line : pipeline.schedule) {
          if ((line.kind == Kind::Split) == is_split) apply(program, line, array);
        }
      }
    }
  }
}

}  // namespace sluice
