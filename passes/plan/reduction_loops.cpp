#include "passes/plan/reduction_loops.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/stage_reads.h"
#include "passes/analysis/unroll.h"
#include "passes/lower/flatten.h"
#include "passes/lower/long_sums.h"
#include "passes/plan/cost_model.h"

namespace sluice {
namespace {

using Nesting = Variable::Nesting;
using Role = StepAxis::Role;

/// On a CPU whose rounds span the tile: its rows, and how many reductions may share them.
constexpr int64_t rows_in_rounds = 32;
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

class RoundFormer {
 public:
  RoundFormer(Program &program, Group &group, const Target &target)
      : program_(program), group_(group), target_(target), output_(group.output()) {
    for (const StepAxis &axis : output_.axes) point_.add(axis.var);
  }

  /// Only what is computed whenever `e` is. `name` is that of a Let around it.
  Expr replace(const Expr &e, const std::string &name) {
    if (e->op == Op::Reduce) {
      if (group_.rounds.empty()) return accumulated(e, name);
      const Expr shared = in_same_rounds(e);
      return shared ? accumulated(shared, name) : e;
    }
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = replace(args[i], e->op == Op::Let && i == 0 ? e->vars[0]->name : name);
    return with_args(e, std::move(args));
  }

 private:
  [[nodiscard]] bool spans_tile(const Expr &e) const {
    return target_.is_plain_c() && output_.axis(Role::Row) != nullptr &&
           has_stages_for_each(program_, e);
  }

  /// The reduction over the variables of the group's rounds, or null if it cannot share them.
  [[nodiscard]] Expr in_same_rounds(const Expr &e) const {
    const auto is_alike = [](const ReductionRange &a, const ReductionRange &b) {
      return equal(a.start, b.start) && equal(a.end, b.end) && a.step == b.step;
    };
    const auto is_total = [](const Step &step) { return step.initial != nullptr; };
    if (!group_.rounds_span_tile || !spans_tile(e) || !point_.include(e) ||
        !std::ranges::equal(ranges_of(e), group_.rounds, is_alike) ||
        std::ranges::count_if(group_.steps, is_total) >= most_totals)
      return nullptr;
    Exprs values;
    for (const ReductionRange &round : group_.rounds) values.push_back(value_of(round.var));
    return reduce(e->reduction, group_.rounds, substitute(e->args.back(), e->vars, values),
                  e->span);
  }

  /// How many of the reduction's ranges go around the tile.
  [[nodiscard]] size_t outer_ranges(const Expr &e) const {
    if (spans_tile(e)) return e->vars.size();
    if (output_.axis(Role::Fixed) != nullptr) return 0;
    const auto inner = std::ranges::find_if(
        e->vars, [](const Var &var) { return var->nesting != Nesting::Outside; });
    if (inner != e->vars.begin()) return static_cast<size_t>(inner - e->vars.begin());
    return target_.is_gpu && e->vars[0]->nesting == Nesting::Free &&
                   has_stencil_for_each(output_, e, e->vars[0])
               ? 1
               : 0;
  }

  /// `total` after one round, or null if that would combine floats out of order.
  [[nodiscard]] Expr after_round(const Expr &e, const std::vector<ReductionRange> &inner,
                                 const Expr &total) const {
    Expr part = e->args.back();
    if (!inner.empty()) {
      const Expr rest = reduce(e->reduction, inner, part, e->span);
      if (must_keep_order(program_, e)) return unroll_onto(program_, target_, rest, total);
      part = unroll_reductions(program_, target_, rest);
    }
    if (total->type == e->type && is_long_sum(program_, e)) return accumulate(total, part);
    return make(combiner_of(e->reduction), {total, cast(total->type, part)});
  }

  [[nodiscard]] std::vector<StepAxis> axes_for(const Expr &e) const {
    std::vector<StepAxis> axes = output_.axes;
    std::erase_if(
        axes, [&](const StepAxis &axis) { return axis.role == Role::Fixed && !uses(e, axis.var); });
    return axes;
  }

  /// A read of the array that will be the `later`th to be added from now.
  [[nodiscard]] Expr next_total(const Expr &e, Type type, size_t later = 0) const {
    return read(static_cast<ArrayId>(program_.arrays.size() + later), type,
                point_of({.axes = axes_for(e)}));
  }

  void add_array(const Expr &e, const Expr &total, const std::string &name, const Range &range) {
    Array array{.name = name, .type = total->type, .span = e->span};
    array.range = range;
    for (const StepAxis &axis : axes_for(e)) array.indices.push_back(axis.var);
    program_.add(std::move(array));
  }

  void add_step(const Expr &e, const Expr &total, const Expr &initial, const Expr &value) {
    Step step{.arrays = {total->array},
              .axes = axes_for(e),
              .value = simplify(program_, value),
              .is_in_rounds = true,
              .initial = initial};
    for (const ReductionRange &range : group_.rounds)
      step.axes.push_back({.var = range.var, .role = Role::Round, .end = range.end});
    if (spans_tile(e)) {
      group_.rounds_span_tile = true;
      if (!group_.given_tile) group_.tile_height = rows_in_rounds;
      step.live_rows = group_.tile_height;
    }
    group_.steps.insert(group_.steps.end() - 1, std::move(step));
  }

  /// The position is updated first, while the best term is still that of the earlier rounds.
  Expr position_in_rounds(const Expr &e, const std::string &name) {
    const ReductionRange range = ranges_of(e)[0];
    const Expr &term = e->args.back();
    const Expr position = next_total(e, Type::I32);
    const Expr best = next_total(e, term->type, 1);
    Ranges ranges(program_);
    const Range terms = ranges.of(term);
    const bool is_narrow = is_integer(term->type) && terms.fits(Type::I32);
    const Expr worst =
        is_narrow
            ? integer(static_cast<Int128>(e->reduction == Reduction::ArgMin ? terms.hi : terms.lo),
                      term->type)
            : constant(term->type, identity_of(e->reduction, term->type));
    add_array(e, position, name + "_" + std::string(name_of(e->reduction)),
              hull(ranges.of(e), ranges.of(range.start)));
    add_array(e, best, name + "_best", hull(terms, ranges.of(worst)));
    group_.rounds = {range};
    add_step(e, position, range.start,
             make(Op::Select, {beats(e->reduction, term, best), value_of(range.var), position}));
    add_step(e, best, worst, make(Op::Select, {beats(e->reduction, term, best), term, best}));
    return position;
  }

  Expr accumulated(const Expr &e, const std::string &name) {
    std::vector<ReductionRange> outer = ranges_of(e);
    const size_t count = outer_ranges(e);
    const std::vector inner(outer.begin() + static_cast<ptrdiff_t>(count), outer.end());
    outer.resize(count);
    const auto is_known = [](const ReductionRange &range) {
      return is_entry_value(range.start) && is_entry_value(range.end);
    };
    if (outer.empty() || !point_.include(e) || !std::ranges::all_of(outer, is_known)) return e;
    if (finds_position(e->reduction)) {
      // The term is written out several times, which one that binds variables cannot be.
      const auto binds = [](const Expr &node) {
        return node->op == Op::Let || node->op == Op::Reduce;
      };
      return spans_tile(e) && !contains(e->args.back(), binds) ? position_in_rounds(e, name) : e;
    }
    // A CPU's totals are line buffers, whose sizes the plan must know.
    const Type type = !target_.is_gpu && is_long_sum(program_, e) ? Type::F64 : e->type;
    const Expr total = next_total(e, type);
    const Expr value = after_round(e, inner, total);
    if (!value) return e;
    add_array(e, total, name + "_" + std::string(name_of(e->reduction)), Range::of_type(type));
    group_.rounds = outer;
    add_step(e, total, constant(type, identity_of(e->reduction, type)), value);
    return cast(e->type, total);
  }

  Program &program_;
  Group &group_;
  const Target &target_;
  const Step output_;
  Invariants point_;
};

}  // namespace

void form_rounds(Program &program, Group &group, const Target &target) {
  const Step &output = group.output();
  if (group.update || group.takes_whole_rows() || !group.gathered.empty() ||
      output.axis(Role::Column) == nullptr)
    return;
  const Expr before = output.value;
  const std::string name = program[output.arrays.back()].name;
  const Expr after = RoundFormer(program, group, target).replace(before, name);
  group.steps.back().value = after;
}

}  // namespace sluice
