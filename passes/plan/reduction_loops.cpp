#include "passes/plan/reduction_loops.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <llvm/ADT/ArrayRef.h>
#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/unroll.h"
#include "passes/analysis/work.h"
#include "passes/plan/passes.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/tuning.h"

namespace sluice {
namespace {

using Place = LoopChoice::Place;
using Role = StepAxis::Role;

/// How many reductions may share the loops, unless a schedule asks for more.
constexpr ptrdiff_t most_totals = 4;

/// Whether `e` reads a neighbourhood of the point in the plane that `var` picks.
bool has_stencil_for_each(const Step &step, const Expr &e, const Var &var) {
  return contains(e, [&](const Expr &node) {
    if (node->op != Op::Read ||
        std::ranges::none_of(node->args, [&](const Expr &index) { return is_ref(index, var); }))
      return false;
    const std::optional<Offset> offset = scaled_offset_of(step, node->args.back());
    return offset && offset->follows(Role::Column) && (offset->lo != 0 || offset->hi != 0);
  });
}

/// The loops of a reduction that go around the tile, and what each of their iterations combines.
struct Outside {
  std::vector<ReductionRange> ranges;
  /// How many values each takes at a time.
  std::vector<int64_t> splits;
  /// A term, or a Reduce node of several.
  Expr part;
  bool has_one_term = true;
};

class LoopMover {
 public:
  LoopMover(Program &program, Group &group, const Target &target, bool has_registers)
      : program_(program),
        group_(group),
        nest_(group.nest),
        target_(target),
        output_(group.output()),
        has_registers_(has_registers) {
    for (const StepAxis &axis : output_.axes) point_.add(axis.var);
  }

  /// Only what is computed whenever `e` is. `name` is that of a Let around it.
  Expr replace(const Expr &e, const std::string &name) {
    if (is_reduce(e)) return moved_out(e, name);
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = replace(args[i], e->op == Op::Let && i == 0 ? e->vars[0]->name : name);
    return with_args(e, std::move(args));
  }

 private:
  /// Whether each of its iterations has stencils of its own, which a tile's points can share.
  [[nodiscard]] bool has_planes_to_share(const Expr &e) const {
    return has_stages_for_each(program_, e) &&
           std::ranges::all_of(e->vars, [](const Var &var) { return var->loop.split == 1; });
  }

  /// Whether each of its iterations marches down the tile, with rings of its own.
  [[nodiscard]] bool marches_inside(const Expr &e) const {
    return target_.is_plain_c() && nest_.march() != nullptr && has_planes_to_share(e);
  }

  /// How many of the reduction's ranges go around the tile.
  [[nodiscard]] size_t outer_ranges(const Expr &e) const {
    if (marches_inside(e) || (target_.is_gpu && has_planes_to_share(e))) return e->vars.size();
    if (output_.axis(Role::Fixed) != nullptr) return 0;
    const auto inner =
        std::ranges::find_if(e->vars, [](const Var &var) { return !var->loop.is_outside(); });
    if (inner != e->vars.begin()) return static_cast<size_t>(inner - e->vars.begin());
    return target_.is_gpu && e->vars[0]->loop.place == Place::Free &&
                   (has_registers_ || has_stencil_for_each(output_, e, e->vars[0]))
               ? 1
               : 0;
  }

  /// Where the schedule splits a range, an inner loop goes through the values of one iteration.
  [[nodiscard]] Outside outside_of(const Expr &e, size_t count) const {
    const std::vector<ReductionRange> all = ranges_of(e);
    Outside outside{{all.begin(), all.begin() + static_cast<ptrdiff_t>(count)}};
    outside.part = e->args.back();
    outside.has_one_term = count == all.size();
    if (!outside.has_one_term)
      outside.part = reduce(e->reduction, {all.begin() + static_cast<ptrdiff_t>(count), all.end()},
                            outside.part, e->span);
    if (!must_keep_order(program_, e))
      outside.part = unroll_reductions(program_, target_, outside.part);
    std::vector<ReductionRange> within;
    for (ReductionRange &range : outside.ranges) {
      const Expr left = make_exact(Op::Sub, {range.end, value_of(range.var)});
      const bool may_split = range.step == 1 && !finds_position(e->reduction) &&
                             linearize(left).range().fits(Type::I32);
      const int64_t split = outside.splits.emplace_back(may_split ? range.var->loop.split : 1);
      if (split == 1) continue;
      const bool is_even = range.count().value_or(1) % split == 0;
      Variable offset = *make_counter(range.var->name + "_offset", 0, split - 1);
      if (is_even) offset.loop.mapping = Mapping::Unrolled;
      within.push_back({std::make_shared<Variable>(offset), integer(0),
                        is_even ? integer(split) : make(Op::Min, {left, integer(split)})});
      outside.part =
          substitute(outside.part, {range.var},
                     {make_exact(Op::Add, {value_of(range.var), value_of(within.back().var)})});
      range.step = split;
    }
    if (within.empty()) return outside;
    outside.part = reduce(e->reduction, within, outside.part, e->span);
    outside.has_one_term = false;
    return outside;
  }

  /// The axes of the loops around the totals of `e`, and how many of those are around their memory.
  [[nodiscard]] std::pair<std::vector<size_t>, size_t> place_of(const Expr &e, size_t count) const {
    const bool is_first =
        !target_.is_gpu && (marches_inside(e) || e->vars[0]->loop.place == Place::AroundTile);
    std::vector<size_t> axes = is_first ? std::vector<size_t>() : output_.computed_in;
    const size_t stored_in = axes.size();
    for (size_t i = 0; i < count; i++) axes.push_back(nest_.domain.size() + i);
    if (marches_inside(e)) axes.push_back(nest_.march()->axis);
    return {axes, stored_in};
  }

  /// Puts the loops in the nest, or has `outside` use those of an earlier reduction.
  bool take_loops(const Expr &e, Outside &outside) {
    const auto [axes, stored_in] = place_of(e, outside.ranges.size());
    if (nest_.reductions.empty()) {
      nest_.reductions = outside.ranges;
      for (const auto &[i, split] : llvm::enumerate(outside.splits))
        nest_.loops.insert(nest_.loops.begin() + static_cast<ptrdiff_t>(stored_in + i),
                           {nest_.domain.size() + i, split});
      if (marches_inside(e))
        nest_.set_tile(nest_.march()->axis, tuning_of(target_).rows_in_reduction);
      return true;
    }
    const auto is_total = [](const Step &step) { return step.initial != nullptr; };
    if (!are_alike(outside.ranges, nest_.reductions) ||
        std::ranges::find_if(group_.steps, is_total)->computed_in != axes ||
        (std::ranges::count_if(group_.steps, is_total) >= most_totals &&
         !e->vars[0]->loop.is_outside()))
      return false;
    for (const auto &[own, shared] : llvm::zip(outside.ranges, nest_.reductions))
      outside.part = substitute(outside.part, {own.var}, {value_of(shared.var)});
    return true;
  }

  [[nodiscard]] std::vector<StepAxis> axes_for(const Expr &e) const {
    std::vector<StepAxis> axes = output_.axes;
    std::erase_if(
        axes, [&](const StepAxis &axis) { return axis.role == Role::Fixed && !uses(e, axis.var); });
    return axes;
  }

  /// A read of a new array, which holds the running values of `var`.
  Expr add_array(const Expr &e, const Var &var) {
    Array array{.name = var->name, .type = var->type, .span = e->span};
    array.range = var->range;
    for (const StepAxis &axis : axes_for(e)) array.indices.push_back(axis.var);
    const Exprs point = values_of(array.indices);
    return read(program_.add(std::move(array)), var->type, point);
  }

  void add_step(const Expr &e, const Expr &total, const Expr &initial, const Expr &value) {
    Step step{.arrays = {total->array},
              .axes = axes_for(e),
              .value = simplify(program_, value),
              .initial = initial};
    std::tie(step.computed_in, step.stored_in) = place_of(e, nest_.reductions.size());
    for (const auto &[i, range] : llvm::enumerate(nest_.reductions)) {
      // With a constant range, the last iteration is known to start earlier.
      const std::optional<int64_t> count = range.count();
      step.axes.push_back({.var = range.var,
                           .along = nest_.domain.size() + i,
                           .first = static_cast<int64_t>(range.var->range.lo),
                           .end = count && range.step > 1
                                      ? plus(range.start, (*count - 1) * range.step + 1)
                                      : range.end});
    }
    group_.steps.insert(group_.steps.end() - 1, std::move(step));
  }

  /// The position is updated first, while the best term is still that of the earlier iterations.
  Expr add_position(const Expr &e, const Expr &term, const std::string &name) {
    const ReductionRange &range = nest_.reductions[0];
    Ranges ranges(program_);
    const Range terms = ranges.of(term);
    const Expr worst =
        is_integer(term->type) && terms.fits(Type::I32)
            ? integer(static_cast<Int128>(e->reduction == Reduction::ArgMin ? terms.hi : terms.lo),
                      term->type)
            : constant(term->type, identity_of(e->reduction, term->type));
    const Combiner::Part part{e->reduction,
                              make_var(name + "_" + std::string(name_of(e->reduction)), Type::I32,
                                       hull(ranges.of(e), ranges.of(range.start))),
                              make_var(name + "_best", term->type, hull(terms, ranges.of(worst)))};
    Expr position = add_array(e, part.total);
    const Expr best = add_array(e, part.best);
    add_step(e, position, range.start,
             make(Op::Select, {part.wins(term, best), value_of(range.var), position}));
    add_step(e, best, worst, make(Op::Select, {part.wins(term, best), term, best}));
    return position;
  }

  Expr moved_out(const Expr &e, const std::string &name) {
    const size_t count = outer_ranges(e);
    const auto is_known = [](const ReductionRange &range) {
      return is_entry_value(range.start) && is_entry_value(range.end);
    };
    if (count == 0 || !point_.include(e) ||
        !llvm::all_of(llvm::ArrayRef(ranges_of(e)).take_front(count), is_known))
      return e;
    Outside outside = outside_of(e, count);
    if (finds_position(e->reduction)) {
      // The term is written out several times, which one that binds variables cannot be.
      const auto binds = [](const Expr &node) { return node->op == Op::Let || is_reduce(node); };
      return has_planes_to_share(e) && (target_.is_gpu || marches_inside(e)) &&
                     !contains(outside.part, binds) && take_loops(e, outside)
                 ? add_position(e, outside.part, name)
                 : e;
    }
    // Floats that must keep their order go into the total one by one.
    const bool is_one_by_one = !outside.has_one_term && must_keep_order(program_, e);
    if ((is_one_by_one && !unroll_onto(program_, target_, outside.part, integer(0, e->type))) ||
        !take_loops(e, outside))
      return e;
    // A CPU's totals are line buffers, whose sizes the plan must know.
    const bool is_long = is_long_sum(program_, e);
    const Type type = is_long && !target_.is_gpu ? Type::F64 : e->type;
    const Combiner::Part part{
        .reduction = e->reduction,
        .total = make_var(name + "_" + std::string(name_of(e->reduction)), type),
        .is_long = is_long && target_.is_gpu};
    const Expr total = add_array(e, part.total);
    add_step(e, total, part.identity(),
             is_one_by_one ? unroll_onto(program_, target_, outside.part, total)
                           : part.combined(total, cast(type, outside.part)));
    return cast(e->type, total);
  }

  Program &program_;
  Group &group_;
  Nest &nest_;
  const Target &target_;
  const Step output_;
  bool has_registers_;
  Invariants point_;
};

}  // namespace

void move_reductions_out(Program &program, const Schedule &schedule, Group &group,
                         const Target &target) {
  const Step &output = group.output();
  if (group.is_update || group.takes_whole_rows() || !group.atomic_totals.empty() ||
      output.axis(Role::Column) == nullptr)
    return;
  const Expr before = output.value;
  const std::string name = program[output.arrays.back()].name;
  const bool has_registers =
      line_for_kernel(program, schedule, Directive::Kind::Registers, group) != nullptr;
  const Expr after = LoopMover(program, group, target, has_registers).replace(before, name);
  group.steps.back().value = after;
}

void check_reduction_loops(Planned &planned, const Target & /*target*/) {
  for (const auto &[pipeline, plan] : planned.pipelines) {
    for (const Group &group : plan.groups) {
      for_each_node(tuple(group.expressions()), [&, &schedule = pipeline.schedule](const Expr &e) {
        for (const Var &var : is_reduce(e) ? e->vars : std::vector<Var>()) {
          const auto line = std::ranges::find_if(schedule, [&](const Directive &each) {
            return each.kind != Directive::Kind::Map && each.axis(var->name) != nullptr;
          });
          if (var->loop.is_outside() && line != schedule.end())
            throw line->refusal(fmt::format(
                "the loop over {} can go around a tile only for an unconditional sum, product, "
                "minimum, maximum, any or all, over a range that the host knows, "
                "and that the kernel's other such reductions have too",
                var->name));
        }
      });
    }
  }
}

}  // namespace sluice
