#include "passes/cpu/strips/reach.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice::cpu {
namespace {

constexpr int64_t most_scale = 1024;

Reach between(Linear lo, Linear hi) { return {.lo = std::move(lo), .hi = std::move(hi)}; }

/// If the array is needed at all.
Linear extent_of(const Array &array, size_t axis) {
  return array.region.empty()
             ? exact_value(array.shape[axis])
             : exact_value(array.region[axis].hi) - exact_value(array.region[axis].lo) + 1;
}

class ReachFinder {
 public:
  /// With `by_iterations`, indices are in terms of the reductions around the tile instead.
  ReachFinder(const Program &program, const Group &group, ArrayId array, bool by_iterations)
      : array_(program[array]),
        result_(program[group.result]),
        id_(array),
        group_(group),
        ranges_(program),
        prover_({}),
        by_iterations_(by_iterations) {
    for (const auto &[i, range] : llvm::enumerate(group.nest.reductions)) {
      bind(range);
      if (by_iterations) known_[range.var] = {group.nest.domain.size() + i, 1};
    }
  }

  std::vector<std::vector<Reach>> run() {
    for (const Step *step : group_.all_steps()) {
      for (const StepAxis &axis : step->axes) {
        if (axis.role == StepAxis::Role::Fixed || group_.nest.is_reduction(axis.along) ||
            axis.zoom != 0 || by_iterations_)
          continue;
        known_[axis.var] = {axis.along, 1, 1, Linear::of(axis.lo), Linear::of(axis.hi)};
      }
      walk(step->value);
    }
    return std::move(found_);
  }

 private:
  void bind(const ReductionRange &range) {
    Reach first = of(range.start);
    const Reach end = of(range.end);
    if (is_entry_value(range.start) && is_entry_value(range.end)) fixed_counters_.insert(range.var);
    if (!moves_alike(first, end)) return;

    first.hi = end.hi - end.divisor;
    known_[range.var] = first;
  }

  /// Whether the index is the point's own plus what is the same at every point.
  [[nodiscard]] bool is_shift(const Expr &index, const Reach &reach) const {
    if (reach.factor != 1 || reach.divisor != 1 || !array_.borders.empty() || group_.is_update)
      return false;
    const Linear shift =
        linearize(index) - Linear::of(value_of(group_.output().axes[reach.along].var));
    return std::ranges::all_of(shift.terms, [&](const Linear::Term &term) {
      return is_entry_value(term.atom) ||
             (term.atom->op == Op::Variable && fixed_counters_.contains(term.atom->vars[0]));
    });
  }

  void walk(const Expr &e, bool is_guarded = false) {
    if (e->op == Op::Let && e->args[0]->type == Type::I32) {
      walk(e->args[0], is_guarded);
      known_[e->vars[0]] = of(e->args[0]);
      return walk(e->args[1], is_guarded);
    }
    if (is_reduce(e)) std::ranges::for_each(ranges_of(e), [&](const auto &each) { bind(each); });
    const bool may_skip = is_reduce(e)
                              ? !std::ranges::all_of(llvm::drop_end(e->args), is_entry_value)
                              : (e->guards && !e->args.empty() && !is_entry_value(e->args[0])) ||
                                    e->op == Op::Procedure;
    for (const Expr &arg : e->args) walk(arg, is_guarded || may_skip);
    if (!is_read(e) || e->array != id_) return;
    std::vector<Reach> &indices = found_.emplace_back();
    for (const auto &[axis, index] : llvm::enumerate(e->args)) {
      Reach &reach = indices.emplace_back(of(index));
      if (by_iterations_) continue;
      // The first and the last point read inside the array too, which is simpler to say.
      if (!is_guarded && !(reach.hi - reach.lo).is_constant() && is_shift(index, reach)) {
        reach.lo = {};
        reach.hi = extent_of(array_, axis) - extent_of(result_, reach.along);
      }

      if (!array_.borders.empty())
        indices.back() = moved(indices.back(), array_.borders[axis].mode, array_.shape[axis]);
    }
  }

  static bool moves_alike(const Reach &a, const Reach &b) {
    return a.factor == b.factor && a.divisor == b.divisor && (a.factor == 0 || a.along == b.along);
  }

  /// `factor * p` at the last point.
  [[nodiscard]] Linear at_last(const Reach &reach) const {
    return (exact_value(group_.nest.domain[reach.along]) - 1) * reach.factor;
  }

  [[nodiscard]] Reach at_most(Reach reach, const Reach &limit) const {
    if (reach.factor == 0)
      return between(prover_.min(reach.lo, limit.lo), prover_.min(reach.hi, limit.hi));
    reach.lo = prover_.min(reach.lo, limit.lo * reach.divisor - at_last(reach));
    return reach;
  }

  [[nodiscard]] Reach at_least(Reach reach, const Reach &limit) const {
    if (reach.factor == 0) reach.lo = prover_.max(reach.lo, limit.lo);
    reach.hi = prover_.max(reach.hi, limit.hi * reach.divisor);
    return reach;
  }

  [[nodiscard]] Reach moved(Reach reach, Op mode, const Expr &extent) const {
    const Linear last = exact_value(extent) - 1;
    if (mode == Op::Inside) return reach;
    if (mode == Op::ClampIndex) return at_least(at_most(reach, between(last, last)), {});
    if (mode == Op::WrapIndex || reach.factor == 0 || reach.divisor > 1) return between({}, last);
    const Linear lo = prover_.min(reach.lo, (last - at_last(reach)) * 2 - reach.hi);
    reach.hi = prover_.max(reach.hi, reach.lo * -1);
    reach.lo = lo;
    return reach;
  }

  static std::optional<Reach> sum(Reach a, Reach b) {
    if (a.factor == 0) std::swap(a, b);
    if (b.factor != 0) return std::nullopt;
    a.lo = a.lo + b.lo * a.divisor;
    a.hi = a.hi + b.hi * a.divisor;
    return a;
  }

  static std::optional<Reach> scaled(const Reach &a, int64_t factor) {
    if (a.divisor > 1 || std::abs(factor) * std::max<int64_t>(a.factor, 1) > most_scale)
      return std::nullopt;
    if (factor <= 0)
      return a.factor == 0 ? std::optional(between(a.hi * factor, a.lo * factor)) : std::nullopt;
    return Reach{a.along, a.factor * factor, 1, a.lo * factor, a.hi * factor};
  }

  static std::optional<Reach> divided(Reach a, int64_t divisor) {
    if (divisor < 1 || divisor * a.divisor > most_scale) return std::nullopt;
    if (a.factor == 0)
      return between(floor_quotient(a.lo, Linear::of(divisor)),
                     floor_quotient(a.hi, Linear::of(divisor)));
    a.divisor *= divisor;
    return a;
  }

  std::optional<Reach> of_arithmetic(const Expr &e) {
    const Reach a = of(e->args.front());
    if (e->op == Op::Neg) return scaled(a, -1);
    const Reach b = of(e->args[1]);
    const std::optional<int64_t> amount = as_integer(e->args[1]);
    switch (e->op) {
      case Op::Add: return sum(a, b);
      case Op::Sub: {
        const std::optional<Reach> negative = scaled(b, -1);
        return negative ? sum(a, *negative) : std::nullopt;
      }
      case Op::Mul:
        if (const std::optional<int64_t> first = as_integer(e->args[0])) return scaled(b, *first);
        return amount ? scaled(a, *amount) : std::nullopt;
      case Op::Div: return divided(a, amount.value_or(0));
      default:
        return amount >= 0 && amount <= 10 ? divided(a, int64_t{1} << amount.value_or(0))
                                           : std::nullopt;
    }
  }

  std::optional<Reach> of_limit(const Expr &e) {
    Reach a = of(e->args[0]);
    Reach b = of(e->args[1]);
    if (a.factor == 0) std::swap(a, b);
    if (b.factor != 0) return std::nullopt;
    return e->op == Op::Min ? at_most(a, b) : at_least(a, b);
  }

  Reach of(const Expr &e) {
    if (is_entry_value(e) && !contains(e, [](const Expr &node) { return is_float(node->type); }))
      return between(exact_value(e), exact_value(e));
    if (e->op == Op::Variable && known_.contains(e->vars[0])) return known_.at(e->vars[0]);
    std::optional<Reach> reach;
    if ((e->op == Op::Min || e->op == Op::Max) && !by_iterations_) reach = of_limit(e);
    if (e->op == Op::Div || e->op == Op::Shr ||
        (e->op >= Op::Neg && e->op <= Op::Mul && (e->exact || !ranges_.may_wrap(e))))
      reach = of_arithmetic(e);
    if (reach) return *reach;
    const Range range = ranges_.of(e);
    return between(Linear::of(static_cast<Int128>(range.lo)),
                   Linear::of(static_cast<Int128>(range.hi)));
  }

  const Array &array_;
  const Array &result_;
  ArrayId id_;

  const Group &group_;
  Ranges ranges_;
  Prover prover_;
  bool by_iterations_;
  std::map<Var, Reach> known_;
  /// Those whose ranges are the same at every point.
  std::set<Var> fixed_counters_;

  std::vector<std::vector<Reach>> found_;
};

}  // namespace

std::vector<std::vector<Reach>> reaches_of(const Program &program, const Group &group,
                                           ArrayId array) {
  std::vector<std::vector<Reach>> reads = ReachFinder(program, group, array, false).run();
  if (group.nest.reductions.empty() || !program[array].borders.empty()) return reads;
  for (const auto &[indices, others] :
       llvm::zip(reads, ReachFinder(program, group, array, true).run())) {
    for (const auto &[reach, other] : llvm::zip(indices, others)) {
      if (reach.factor == 0 && other.factor == 1 && other.divisor == 1 && other.lo == other.hi)
        reach = other;
    }
  }
  return reads;
}

}  // namespace sluice::cpu
