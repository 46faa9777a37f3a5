#include "passes/plan/contractions.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "ir/sorting.h"
#include "ir/value_ranges.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/operand_sharing.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Role = StepAxis::Role;

/// The Reduce nodes that are within no other, each with whether a guard protects it.
void find_reductions(const Expr &e, bool is_guarded, std::vector<std::pair<Expr, bool>> &found) {
  if (is_reduce(e)) return void(found.emplace_back(e, is_guarded));
  if (e->op == Op::Procedure) return;
  for (const auto &[i, arg] : llvm::enumerate(e->args))
    find_reductions(arg, is_guarded || (e->guards && i > 0), found);
}

/// `term` with a test around each read instead of its guards, so that it can be computed anywhere.
/// Null if that is not enough.
Expr without_guards(const Program &program, const Expr &term) {
  const auto is_unsafe = [&](const Expr &e) {
    if (e->op != Op::Read) return e->op == Op::Extern || e->op == Op::Call || e->op == Op::Let;
    return program[e->array].is_shapeless() || !program[e->array].borders.empty() ||
           contains(tuple(e->args), is_read);
  };
  if (!term || contains(term, is_unsafe)) return nullptr;
  return rewrite(term, [&](const Expr &e) {
    Node node = *e;
    node.guards = node.exact = false;
    if (e->op != Op::Read || e->args.empty())
      return e->guards || e->exact ? make(std::move(node)) : e;
    Exprs tests;
    for (const auto &[index, extent] : llvm::zip(e->args, program[e->array].shape))
      tests.push_back(make(Op::Inside, {index, extent}));
    return make({.op = Op::Select,
                 .type = e->type,
                 .args = {join(Op::And, tests), e, filler_for(program[e->array])},
                 .guards = true});
  });
}

int64_t terms_per_tile(const ReductionRange &range) {
  const int64_t count = range.count().value_or(0);
  if (count == 0) return gpu::tile_terms;
  if (count < 3 * gpu::tile_terms / 2) return count;
  return count % gpu::tile_terms != 0 && count % gpu::least_terms == 0 ? gpu::least_terms
                                                                       : gpu::tile_terms;
}

class Arranger {
 public:
  Arranger(const Program &program, Group &group)
      : program_(program), group_(group), output_(group.steps.back()) {
    for (const StepAxis &axis : output_.axes) {
      point_.push_back(axis.var);
      known_.add(axis.var);
    }
  }

  void run() {
    std::vector<std::pair<Expr, bool>> reductions;
    find_reductions(output_.value, false, reductions);
    std::optional<Contraction> first;
    Expr model;
    int64_t total_bytes = 0;
    for (const Step &step : group_.steps)
      total_bytes += step.initial ? std::max(bytes_of(step.initial->type), 4) : 0;

    for (const auto &[e, is_guarded] : reductions) {
      const std::optional<Contraction> found =
          known_.include(e) && e->vars[0]->loop.place == LoopChoice::Place::Free
              ? contraction_in(program_, e, point_, group_.nest.domain)
              : std::nullopt;
      if (!found ||
          (first && (first->row != found->row || !are_alike(ranges_of(model), ranges_of(e)))))
        continue;
      if (group_.is_contraction &&
          (found->row != output_.axis(Role::Row)->along || group_.nest.own_range))
        continue;
      const Expr moved = around_tile(e, *found, is_guarded);
      if (!moved) continue;
      first = found;
      model = e;
      // A long sum has its totals twice, which leaves no registers for tests around its loads.
      const bool has_tests = contains(moved->args.back(), [&](const Expr &node) {
        return node->guards || (is_read(node) && !program_[node->array].borders.empty());
      });
      total_bytes += has_tests && is_long_sum(program_, e) ? 8 : std::max(bytes_of(e->type), 4);
      const std::optional<ArrayId> array = e->vars[0]->array;
      const Var var =
          Ranges(program_).variable_for(array ? program_[*array].name : "total", e, array);
      output_.value =
          rewrite(output_.value, [&, &old = e, &is_moved = is_guarded](const Expr &node) {
            return node != old ? node : is_moved ? value_of(var) : moved;
          });
      if (is_guarded) output_.value = let(var, moved, output_.value);
    }
    if (!first) return;
    if (!std::exchange(group_.is_contraction, true)) choose_axes(first->row);
    choose_tile(total_bytes, first->window_range.has_value());
  }

 private:
  /// The least or the greatest that an end of a range is at any point. Null if that is not known.
  [[nodiscard]] Expr extreme_of(const Expr &end, bool is_greatest) const {
    Linear value = linearize(end);
    for (const StepAxis &axis : output_.axes) {
      const Int128 slope = value.factor_of(value_of(axis.var));
      if (slope < 0 || slope > 1) return nullptr;
      value = value + ((is_greatest ? exact_value(group_.nest.domain[axis.along]) - 1 : Linear()) -
                       Linear::of(value_of(axis.var))) *
                          slope;
    }
    const Expr extreme = to_expr(value);
    return is_entry_value(extreme) && extreme->type == Type::I32 ? extreme : nullptr;
  }

  /// The reduction over ranges that are the same at every point, with the split one last and from
  /// 0.
  Expr around_tile(const Expr &e, const Contraction &contraction, bool is_guarded) {
    std::vector<ReductionRange> ranges = ranges_of(e);
    std::rotate(ranges.begin() + static_cast<ptrdiff_t>(contraction.range),
                ranges.begin() + static_cast<ptrdiff_t>(contraction.range) + 1, ranges.end());
    const ReductionRange own = ranges.back();
    const auto is_known = [](const ReductionRange &range) {
      return is_entry_value(range.start) && is_entry_value(range.end);
    };
    ReductionRange whole = own;
    if (!is_known(own)) whole = {own.var, extreme_of(own.start, false), extreme_of(own.end, true)};
    if (!llvm::all_of(llvm::drop_end(ranges), is_known) ||
        (group_.is_contraction && !is_known(own)) || !whole.start || !whole.end)
      return nullptr;
    const bool has_guards = contains(e->args.back(), [](const Expr &node) { return node->guards; });
    Expr term = e->args.back();
    if (is_guarded || has_guards || !is_known(own)) {
      const Expr safe =
          contraction.window_range ? nullptr : without_guards(program_, without_lets(term));
      if (!safe) return nullptr;
      term = safe;
    }
    Exprs tests;
    if (!equal(own.start, whole.start))
      tests.push_back(make(Op::Ge, {value_of(own.var), own.start}));
    if (!equal(own.end, whole.end)) tests.push_back(make(Op::Lt, {value_of(own.var), own.end}));
    if (!tests.empty())
      term = make(Op::Select, {join(Op::And, tests), term,
                               constant(e->type, identity_of(e->reduction, e->type))});
    ranges.back() = whole;
    std::vector<int64_t> splits(ranges.size(), 1);
    for (const auto &[i, range] : llvm::enumerate(ranges)) {
      // A window has several rows of terms at a time too.
      if (&range != &ranges.back() &&
          !(contraction.window_range && range.var == e->vars[*contraction.window_range]))
        continue;
      const Expr count = count_of(range);
      const Var position =
          make_var(range.var->name, Type::I32,
                   {0, std::clamp<long double>(range_of_entry(count).hi - 1, 0, max_extent)},
                   range.var->array);
      term = substitute(term, {range.var},
                        {is_integer_value(range.start, 0)
                             ? value_of(position)
                             : make_exact(Op::Add, {value_of(position), range.start})});
      range = {position, integer(0), count};
      splits[i] = terms_per_tile(range);
    }
    if (!tests.empty())
      group_.nest.own_range = {ranges.back().var,
                               to_wrapping_expr(linearize(own.start) - linearize(whole.start)),
                               to_wrapping_expr(linearize(own.end) - linearize(whole.start))};
    return with_loops(reduce(e->reduction, ranges, simplify(program_, term), e->span),
                      [&](Variable &var, size_t i) {
                        var.loop = {.place = LoopChoice::Place::AroundTile, .split = splits[i]};
                      });
  }

  void choose_axes(size_t row) {
    for (StepAxis &axis : llvm::drop_end(output_.axes)) {
      axis.role = axis.along == row ? Role::Row : Role::Outer;
      group_.nest.set_tile(axis.along, 1);
    }
    sort_by(group_.nest.tiles, [&](const NestLoop &loop) { return output_.axes[loop.axis].role; });
  }

  /// The largest that the registers hold, unless the extents are known to need less.
  void choose_tile(int64_t total_bytes, bool slides) {
    const Exprs &domain = group_.nest.domain;
    const auto fitted = [](const Expr &extent, int64_t most) {
      const int64_t length = as_integer(extent).value_or(most);
      return length < 2 * gpu::threads_down
                 ? (length + 1) / 2 * 2
                 : std::min(most,
                            static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length))));
    };
    const Expr &rows = domain[output_.axis(Role::Row)->along];
    const auto share = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(
        (slides ? gpu::window_block_rows : gpu::block_rows) * 4 / total_bytes, 2))));
    int64_t height = fitted(rows, gpu::threads_down * share);
    const int64_t width = fitted(domain.back(), gpu::threads_across * gpu::block_columns);
    const bool is_known = std::ranges::all_of(
        domain, [](const Expr &extent) { return as_integer(extent).has_value(); });
    while (is_known && height > 4 * gpu::threads_down &&
           typical_points(domain) < gpu::blocks_to_fill * static_cast<double>(height * width))
      height /= 2;
    group_.set_tile(Role::Row, height);
    group_.set_tile(Role::Column, width);
  }

  const Program &program_;
  Group &group_;
  Step &output_;
  std::vector<Var> point_;
  Invariants known_;
};

}  // namespace

void arrange_contractions(const Program &program, const Schedule &schedule, Group &group) {
  const auto is_scheduled = [&](Kind kind) {
    return line_for_kernel(program, schedule, kind, group) != nullptr;
  };
  if (group.is_update || (group.steps.size() > 1 && !group.is_contraction) ||
      group.takes_whole_rows() || !group.atomic_totals.empty() || has_terms(program, group) ||
      (!has_natural_order(group) && !group.is_contraction) ||
      group.output().axis(Role::Fixed) != nullptr ||
      std::ranges::any_of(
          std::array{Kind::Reorder, Kind::Split, Kind::Map, Kind::March, Kind::Registers},
          is_scheduled))
    return;
  Arranger(program, group).run();
}

BlockShape block_for(const Group &group) {
  const auto divisor_of = [](int64_t extent, int64_t most) {
    return std::min(extent & -extent, most);
  };
  const int64_t columns = divisor_of(
      group.tile_width(), group.tile_width() < 2 * gpu::threads_down ? 2 : gpu::block_columns);
  const int64_t threads = gpu::threads_down * gpu::threads_across;
  const auto share = static_cast<uint64_t>(
      std::clamp<int64_t>(group.tile_points() / columns / threads, 2, gpu::block_rows));
  return {divisor_of(group.tile_height(), static_cast<int64_t>(std::bit_floor(share))), columns};
}

}  // namespace sluice
