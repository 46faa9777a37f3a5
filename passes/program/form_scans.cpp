// `sum(i in 0..x + 1: a[i])` at each x would take time in the square of the length. It becomes a
// recurrence, which takes one term in at each step.
#include <llvm/ADT/STLExtras.h>

#include "ir/empty_reductions.h"
#include "ir/value_ranges.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

constexpr int64_t least_scanned_points = 8;

/// A range that gains one value with each step along an axis of the stage.
struct Growth {
  size_t range = 0;
  size_t axis = 0;
  bool is_reversed = false;
  /// The value that it gains, and whether it has any yet. That is null if it always has.
  Expr newest;
  Expr has_values;
};

class ScanFormer {
 public:
  ScanFormer(Program &program, const Target &target, const Schedule &schedule, Body &before)
      : program_(program), target_(target), schedule_(schedule), before_(before) {}

  void run(ArrayId id) {
    const Array stage = program_[id];
    const auto has_open_range = [](const Expr &e) { return is_reduce(e) && e->guards; };
    if (stage.kind != Array::Kind::Stage || stage.rank() == 0 ||
        !contains(stage.definition, has_open_range) ||
        shape_in_memory(stage).size() != stage.rank())
      return;
    const Expr definition = replace(stage, stage.definition);
    program_[id].definition = definition;
  }

 private:
  /// Only what is computed whenever `e` is.
  Expr replace(const Array &stage, const Expr &e) {
    if (is_reduce(e)) {
      const std::optional<Growth> growth = growth_in(stage, e);
      return growth ? scanned(stage, e, *growth) : e;
    }
    if (const std::optional<Growth> growth =
            is_empty_case(e) ? growth_in(stage, e->args[1]) : std::nullopt;
        growth && !growth->has_values && e->args[1]->vars.size() == 1)
      return scanned(stage, e->args[1], *growth);
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = replace(stage, args[i]);
    return with_args(e, std::move(args));
  }

  static Expr origin_of(const Array &stage, size_t axis) {
    return stage.is_shapeless() ? to_wrapping_expr(exact_value(stage.region[axis].lo)) : integer(0);
  }

  [[nodiscard]] static std::optional<Growth> growth_along(const Array &stage,
                                                          const ReductionRange &range,
                                                          size_t axis) {
    const Var &index = stage.indices[axis];
    const bool is_reversed = uses(range.start, index);
    const Expr &fixed = is_reversed ? range.end : range.start;
    const Linear newest = is_reversed ? linearize(range.start) : linearize(range.end) - 1;
    const Linear shift = newest - Linear::of(value_of(index));
    const Expr extent = shape_in_memory(stage)[axis];
    if (!is_entry_value(fixed) || !shift.is_constant() ||
        std::max(shift.constant, -shift.constant) > extent_slack ||
        as_integer(extent).value_or(max_extent) < least_scanned_points)
      return std::nullopt;
    const Interval ends = stage.is_shapeless()
                              ? stage.region[axis]
                              : Interval{integer(0), to_expr(exact_value(extent) - 1)};
    // How many values the range lacks of having one, at the first step.
    const Linear lack = is_reversed ? exact_value(ends.hi) + shift - exact_value(fixed) + 1
                                    : exact_value(fixed) - exact_value(ends.lo) - shift;
    if (!Prover(stage.needed_by).is_nonnegative(lack)) return std::nullopt;
    const Expr value = to_wrapping_expr(newest);
    return Growth{.axis = axis,
                  .is_reversed = is_reversed,
                  .newest = value,
                  .has_values = lack == Linear()
                                    ? nullptr
                                    : make(is_reversed ? Op::Lt : Op::Ge, {value, fixed})};
  }

  [[nodiscard]] std::optional<Growth> growth_in(const Array &stage, const Expr &e) const {
    const auto has_own_variable = [&](const Expr &node) {
      return node->op == Op::Let && uses(e, node->vars[0]) &&
             !contains(e, [&](const Expr &own) { return own == node; });
    };
    if (e->reduction > Reduction::Max || e->type == Type::Bool || e->type == Type::F16 ||
        names_loops(schedule_, stage, e->vars) || contains(stage.definition, has_own_variable))
      return std::nullopt;
    const std::vector<ReductionRange> ranges = ranges_of(e);
    const bool keeps_order = must_keep_order(program_, e);
    for (const auto &[i, range] : llvm::enumerate(ranges)) {
      for (const auto &[axis, index] : llvm::enumerate(stage.indices)) {
        std::optional<Growth> growth =
            range.step == 1 ? growth_along(stage, range, axis) : std::nullopt;

        if (!growth || uses(others_in(e, i), index) ||
            (keeps_order && (growth->is_reversed || ranges.size() > 1)))
          continue;
        growth->range = i;
        return growth;
      }
    }
    return std::nullopt;
  }

  /// What the reduction combines at one value of one of its ranges.
  static Expr others_in(const Expr &e, size_t range) {
    std::vector<ReductionRange> others = ranges_of(e);
    others.erase(others.begin() + static_cast<ptrdiff_t>(range));
    return others.empty() ? e->args.back() : reduce(e->reduction, others, e->args.back(), e->span);
  }

  Expr scanned(const Array &stage, const Expr &e, const Growth &growth) {
    // A CPU's running total is one addition after another.
    const bool is_wide = !target_.is_gpu && is_long_sum(program_, e);
    Array terms{.name = stage.name + "_" + std::string(name_of(e->reduction)),
                .type = is_wide ? Type::F64 : e->type,
                .shape = shape_in_memory(stage),
                .span = stage.span};
    Exprs point;
    Exprs positions;
    for (const auto &[axis, index] : llvm::enumerate(stage.indices)) {
      const Expr origin = origin_of(stage, axis);
      const auto moved = [&](Op op, const Var &var) {
        return is_integer_value(origin, 0) ? value_of(var)
                                           : make_exact(op, {value_of(var), origin});
      };
      point.push_back(moved(Op::Add, terms.indices.emplace_back(
                                         make_var(index->name, Type::I32, {0, max_extent - 1}))));
      positions.push_back(moved(Op::Sub, index));
    }
    const Expr identity = constant(e->type, identity_of(e->reduction, e->type));
    Expr term = substitute(others_in(e, growth.range), {e->vars[growth.range]}, {growth.newest});
    // This turns a -0 into 0, as the sum's own start does.
    if (is_float(e->type) && e->reduction == Reduction::Sum)
      term = make(combiner_of(e->reduction), {identity, term});
    if (growth.has_values)
      term = make({.op = Op::Select,
                   .type = e->type,
                   .args = {growth.has_values, term, identity},
                   .guards = true});
    terms.definition = cast(terms.type, substitute(term, stage.indices, point));
    terms.range = Range::of_type(terms.type);
    const ArrayId first = program_.add(terms);
    run(first);
    before_.push_back({Define{first}, stage.span});
    const ArrayId totals = add_loop(first, e, growth);
    return cast(e->type, read(totals, terms.type, positions));
  }

  /// Returns the array that the loop leaves.
  ArrayId add_loop(ArrayId first, const Expr &reduction, const Growth &growth) {
    const Array terms = program_[first];
    Array version{.kind = Array::Kind::Merge,
                  .name = terms.name,
                  .type = terms.type,
                  .shape = terms.shape,
                  .span = terms.span};
    version.may_reorder = !must_keep_order(program_, reduction);
    const ArrayId totals = program_.add(version);
    const Expr &extent = terms.shape[growth.axis];
    Loop loop{.counter = make_var(terms.indices[growth.axis]->name, Type::I32, {0, max_extent - 1}),
              .start = integer(growth.is_reversed ? 0 : 1),
              .end = growth.is_reversed ? fold(make_exact(Op::Sub, {extent, integer(1)})) : extent,
              .is_reversed = growth.is_reversed};
    std::vector<ReductionRange> lines;
    Exprs point;
    for (const auto &[axis, index] : llvm::enumerate(terms.indices)) {
      if (axis != growth.axis)
        lines.push_back({renamed(index, index->name), integer(0), terms.shape[axis]});
      point.push_back(value_of(axis == growth.axis ? loop.counter : lines.back().var));
    }
    Exprs earlier = point;
    earlier[growth.axis] =
        make_exact(growth.is_reversed ? Op::Add : Op::Sub, {point[growth.axis], integer(1)});
    version.kind = Array::Kind::Update;
    version.base = totals;
    version.definition =
        reduce(Reduction::Each, lines,
               store(Op::Store, point,
                     make(combiner_of(reduction->reduction),
                          {read(totals, terms.type, earlier), read(totals, terms.type, point)})));
    const ArrayId next = program_.add(std::move(version));
    loop.body = {{Define{next}, terms.span}, {Carry{next, totals}, terms.span}};
    before_.insert(before_.end(),
                   {{Carry{first, totals}, terms.span}, {std::move(loop), terms.span}});
    return totals;
  }

  Program &program_;
  const Target &target_;
  const Schedule &schedule_;
  Body &before_;
};

}  // namespace

void form_scans(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      if (const auto *define = instruction.as<Define>())
        ScanFormer(program, target, pipeline.schedule, before).run(define->array);
    });
  }
}

}  // namespace sluice
