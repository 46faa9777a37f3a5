// A block of registers loads a contraction's factor as vectors along its rows. If the factor runs
// another way in memory, or has gaps or a border there, a copy is made first, which all the rows
// then share.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/operand_sharing.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/cpu/passes.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/program/windows/slides.h"

namespace sluice::cpu {
namespace {

/// How far a copy may reach past either end of an axis.
constexpr int64_t widest_padding = 64;
constexpr double least_reads_to_turn = 64;
/// What an extent that only the run knows is taken to be.
constexpr int64_t unknown_extent = 64;
/// An index may skip points, which are copied for nothing.
constexpr int64_t widest_step = 16;
constexpr size_t most_copy_axes = 6;

/// Gives a copy one more axis: its name, where the factor reads it, and its points.
using AxisAdder = llvm::function_ref<Expr(const std::string &, const Expr &, const Interval &)>;

class FactorCopier {
 public:
  FactorCopier(Program &program, const Schedule &schedule, const Array &stage,
               const Expr &reduction, Body &before)
      : program_(program),
        schedule_(schedule),
        stage_(stage),
        before_(before),
        counts_(stage.is_shapeless() ? stage.needed_by : stage.shape) {
    for (const auto &[index, points] : llvm::zip(stage.indices, region_of(stage)))
      values_[index] = points;
    for (const ReductionRange &range : ranges_of(reduction)) {
      if (!is_entry_value(range.start) || !is_entry_value(range.end)) continue;
      values_[range.var] = {range.start, to_expr(exact_value(range.end) - 1)};
      if (range.count().value_or(0) == 0) add_unique(counts_, count_of(range));
    }
  }

  /// The same read, of a copy if that is better.
  Expr copied(const Expr &factor) {
    const Array source = program_[factor->array];
    const auto follows_column = [&](const Expr &index) { return uses(index, column()); };
    const auto is_named = [&](const Directive &line) { return line.array.names(source); };
    if (source.is_shapeless() || std::ranges::count_if(factor->args, follows_column) != 1 ||
        std::ranges::any_of(schedule_, is_named))
      return factor;
    const auto across = static_cast<size_t>(std::ranges::find_if(factor->args, follows_column) -
                                            factor->args.begin());
    const bool is_strided = exact_value(factor->args[across]).factor_of(value_of(column())) != 1;
    const bool is_turned = across + 1 < source.rank();
    const std::vector<Var> names =
        source.indices.empty() ? implicit_indices(source.rank()) : source.indices;
    Array copy{
        .type = source.type, .span = stage_.span, .range = source.range, .needed_by = counts_};
    Exprs place;
    const auto add_axis = [&](const std::string &name, const Expr &index, const Interval &points) {
      copy.indices.push_back(make_var(name, Type::I32));
      copy.region.push_back(points);
      place.push_back(index);
      return value_of(copy.indices.back());
    };
    Exprs from = factor->args;
    Box region;
    for (const auto &[axis, index] : llvm::enumerate(factor->args)) {
      const std::optional<Interval> points = points_of(exact_value(index));
      if (!points ||
          (!source.borders.empty() && !is_within(*points, source.shape[axis], widest_padding)))
        return factor;
      region.push_back(*points);
      if (axis != across) from[axis] = add_axis(names[axis]->name, index, *points);
    }
    if (is_strided) {
      if (source.rank() == most_copy_axes) return factor;
      from[across] = in_phases(from[across], region[across], !source.borders.empty(), add_axis);
    } else {
      from[across] = add_axis(names[across]->name, from[across], region[across]);
    }

    if (is_turned) {
      if (!is_read_often(factor)) return factor;
      copy.name = source.name + "_turned";
      copy.reason_to_store = "it is transposed, for the sake of vectors";
    } else if (is_strided) {
      copy.name = source.name + "_packed";
      copy.reason_to_store = "its columns are side by side, for the sake of vectors";
    } else {
      if (source.borders.empty() || is_within(copy.region.back(), source.shape.back(), 0))
        return factor;
      copy.name = source.name + "_padded";
      copy.reason_to_store = "it has its border, so that no product tests for that";
    }
    copy.definition = with_args(factor, from);
    if (shape_in_memory(copy).empty()) return factor;
    const ArrayId id = program_.add(std::move(copy));
    before_.push_back({Define{id}, stage_.span});
    return with_array(with_args(factor, place), id);
  }

 private:
  [[nodiscard]] const Var &column() const { return stage_.indices.back(); }

  /// A transpose costs about as much as a few rows of the product would without it.
  [[nodiscard]] bool is_read_often(const Expr &factor) const {
    double reads = 1;
    for (const auto &[index, extent] : llvm::zip(stage_.indices, shape_in_memory(stage_))) {
      if (!uses(factor, index))
        reads *= static_cast<double>(as_integer(extent).value_or(unknown_extent));
    }
    return reads >= least_reads_to_turn;
  }

  /// A polyphase copy: element `2 * x + i` is at `x + i / 2` in row `i % 2`. Gives the source's
  /// index.
  Expr in_phases(const Expr &index, const Interval &all, bool has_border,
                 AxisAdder add_axis) const {
    const Linear x = Linear::of(value_of(column()));
    const Int128 stride = exact_value(index).factor_of(value_of(column()));
    const int sign = stride > 0 ? 1 : -1;
    const auto step = static_cast<int64_t>(stride * sign);
    const Linear offset = exact_value(index) - x * stride;
    const Interval &columns = values_.at(column());
    const Linear first = exact_value(sign > 0 ? all.lo : all.hi) - exact_value(columns.lo) * stride;
    const Expr tap = to_exact_expr((offset - first) * sign);
    const Expr last_tap = to_exact_expr(exact_value(all.hi) - exact_value(all.lo) -
                                        (exact_value(columns.hi) - exact_value(columns.lo)) * step);
    const int64_t taps = as_integer(last_tap).value_or(max_extent) + 1;
    const auto along = [&](const Expr &start, const Expr &taps_on) {
      return taps <= step ? start
                          : to_exact_expr(exact_value(start) +
                                          exact_value(make(Op::Div, {taps_on, integer(step)})));
    };
    Linear from = first;
    if (const int64_t phases = std::min(taps, step); phases > 1) {
      const Expr phase = add_axis("phase", taps <= step ? tap : make(Op::Mod, {tap, integer(step)}),
                                  {integer(0), integer(phases - 1)});
      from = from + exact_value(phase) * sign;
    }
    const Expr own = add_axis(column()->name, along(value_of(column()), tap),
                              {columns.lo, along(columns.hi, last_tap)});
    Expr element = to_exact_expr(from + exact_value(own) * stride);
    if (has_border || taps <= step || (as_integer(last_tap) && taps % step == 0)) return element;
    // The last phases are one element shorter.
    const Expr end = to_exact_expr(exact_value(sign > 0 ? all.hi : all.lo));
    return make(sign > 0 ? Op::Min : Op::Max, {element, end});
  }

  /// From the least value of an index to its greatest.
  [[nodiscard]] std::optional<Interval> points_of(const Linear &sum) const {
    Linear lo = Linear::of(sum.constant);
    Linear hi = lo;
    for (const auto &[atom, factor] : sum.terms) {
      if (is_entry_value(atom)) {
        lo = lo + Linear::of(atom) * factor;
        hi = hi + Linear::of(atom) * factor;
        continue;
      }
      const auto found = atom->op == Op::Variable ? values_.find(atom->vars[0]) : values_.end();
      if (found == values_.end() || factor > widest_step || factor < -widest_step)
        return std::nullopt;
      const Interval &own = found->second;
      lo = lo + exact_value(factor > 0 ? own.lo : own.hi) * factor;
      hi = hi + exact_value(factor > 0 ? own.hi : own.lo) * factor;
    }
    return Interval{to_expr(lo), to_expr(hi)};
  }

  [[nodiscard]] bool is_within(const Interval &points, const Expr &extent, int64_t margin) const {
    const Prover prover(counts_);
    return prover.is_nonnegative(exact_value(points.lo) + margin) &&
           prover.is_nonnegative(exact_value(extent) + margin - 1 - exact_value(points.hi));
  }

  Program &program_;
  const Schedule &schedule_;
  const Array &stage_;
  Body &before_;
  /// The reduction has terms only if all of these are above 0.
  Exprs counts_;
  std::map<Var, Interval> values_;
};

Expr with_copied_factors(Program &program, const Schedule &schedule, const Array &stage,
                         Body &before) {
  const Exprs extents = shape_in_memory(stage);
  if (extents.size() != stage.rank()) return stage.definition;
  Expr definition = stage.definition;
  for (const Expr &reduction : reductions_in(stage.definition)) {
    const std::optional<Contraction> found =
        contraction_in(program, reduction, stage.indices, extents, Terms::InAll);
    if (!found || found->window_range ||
        reduction->vars[0]->loop.place != LoopChoice::Place::Free ||
        contains(reduction->args.back(), [](const Expr &e) { return e->guards; }))
      continue;
    Exprs factors;
    for_each_node(reduction->args.back(), [&](const Expr &e) {
      if (e->op == Op::Read && uses(e, reduction->vars[found->range]) &&
          !uses(e, stage.indices[found->row]))
        add_unique(factors, e);
    });
    FactorCopier copier(program, schedule, stage, reduction, before);
    Expr dense = reduction;
    bool has_vectors = true;
    for (const Expr &factor : factors) {
      const Expr copy = copier.copied(factor);
      dense = rewrite(dense, [&](const Expr &e) { return equal(e, factor) ? copy : e; });
      const Var &column = stage.indices.back();
      has_vectors &=
          !uses(copy, column) || linearize(copy->args.back()).factor_of(value_of(column)) == 1;
    }
    // Written out term by term, it would get no block.
    if (has_vectors && !dense->guards)
      dense = with_loops(dense, [](Variable &var, size_t) { var.loop.is_contracted = true; });
    definition =
        rewrite(definition, [&](const Expr &e) { return equal(e, reduction) ? dense : e; });
  }
  return definition;
}

}  // namespace

void lay_out_factors(Program &program, const Target &target) {
  if (!target.is_plain_c()) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr) return;
      const Array stage = program[define->array];
      if (stage.kind != Array::Kind::Stage || stage.rank() < 2 ||
          !contains(stage.definition, is_reduce))
        return;
      const Expr definition = with_copied_factors(program, pipeline.schedule, stage, before);
      program[define->array].definition = definition;
    });
  }
}

}  // namespace sluice::cpu
