#include "passes/analysis/boxes.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/place.h"

namespace sluice {
namespace {

/// Long boxes this close are one stencil's, and are copied as one.
constexpr Int128 widest_halo = 64;
constexpr size_t most_boxes = 8;

Interval interval_of(const Linear &lo, const Linear &hi) { return {to_expr(lo), to_expr(hi)}; }

/// Nothing if it would hold much that neither does.
std::optional<Interval> tight_hull(const Interval &a, const Interval &b) {
  if (!a.lo || !b.lo) return a.lo || b.lo ? std::nullopt : std::optional(a);
  const Linear below = exact_value(a.lo) - exact_value(b.lo);
  const Linear above = exact_value(b.hi) - exact_value(a.hi);
  if (!below.is_constant() || !above.is_constant()) return std::nullopt;
  const Linear gap = exact_value(b.lo) - exact_value(a.hi);
  const bool is_tight =
      gap.is_constant()
          ? gap.constant <= 1 && (exact_value(a.lo) - exact_value(b.hi)).constant <= 1
          : std::max({below.constant, -below.constant, above.constant, -above.constant}) <=
                widest_halo;
  if (!is_tight) return std::nullopt;
  return Interval{below.constant > 0 ? b.lo : a.lo, above.constant > 0 ? b.hi : a.hi};
}

/// If `b` goes on where `a` ends along one axis, and is like it along the others.
std::optional<Box> joined(const Box &a, const Box &b) {
  const auto is_same = [](const Interval &x, const Interval &y) {
    return x.lo && y.lo ? equal(x.lo, y.lo) && equal(x.hi, y.hi) : x.lo == y.lo;
  };
  const auto [one, other] = std::ranges::mismatch(a, b, is_same);
  if (one == a.end() || !one->lo || !other->lo || !std::equal(one + 1, a.end(), other + 1, is_same))
    return std::nullopt;
  const Prover prover({});
  const Linear start = exact_value(other->lo);
  if (start != exact_value(one->hi) + 1 || !prover.is_nonnegative(start - exact_value(one->lo)))
    return std::nullopt;
  Box both = a;
  both[static_cast<size_t>(one - a.begin())].hi =
      to_expr(prover.max(start - 1, exact_value(other->hi)));
  return both;
}

std::optional<Box> tight_hull(const Box &a, const Box &b) {
  if (covers(a, b) || covers(b, a)) return covers(a, b) ? a : b;
  for (const std::optional<Box> &both : {joined(a, b), joined(b, a)}) {
    if (both) return both;
  }
  Box hull;
  for (const auto &[one, other] : llvm::zip(a, b)) {
    const std::optional<Interval> both = tight_hull(one, other);
    if (!both) return std::nullopt;
    hull.push_back(*both);
  }
  return hull;
}

void add_box(std::vector<Box> &boxes, const Box &box) {
  for (auto known = boxes.begin(); known != boxes.end(); ++known) {
    if (const std::optional<Box> hull = tight_hull(*known, box)) {
      boxes.erase(known);
      return add_box(boxes, *hull);
    }
  }
  boxes.push_back(box);
}

/// Whole if the bounds rest on arithmetic that no check covers.
std::optional<Bounds> bounds_at(const Place &place, const Expr &index) {
  Premises premises;
  const Bounds bounds = place.bounds_of(index, premises);
  return premises.obligations.empty() && !is_unbounded(bounds) ? std::optional(bounds)
                                                               : std::nullopt;
}

Place inside(const Place &place, const ReductionRange &range) {
  Premises premises;
  const Place inner = place.within(range, premises);
  return premises.obligations.empty() ? inner : place;
}

/// The elements that are read for the indices in `reach`.
Interval with_border(const Interval &reach, const Array &array, size_t axis, const Prover &prover) {
  if (!reach.lo) return {};
  const Linear last = exact_value(array.shape[axis]) - 1;
  Linear lo = exact_value(reach.lo);
  Linear hi = exact_value(reach.hi);
  const Op border = array.borders.empty() ? Op::Inside : array.borders[axis].mode;
  if (border == Op::ClampIndex) {
    lo = prover.min(lo, last);
    hi = prover.max(hi, {});
  } else if (border != Op::Inside &&
             !(prover.is_nonnegative(lo) && prover.is_nonnegative(last - hi))) {
    return {};
  }
  return prover.is_nonnegative(lo * -1) && prover.is_nonnegative(hi - last) ? Interval{}
                                                                            : interval_of(lo, hi);
}

class ReadFinder {
 public:
  ReadFinder(const Program &program, const Group &group) : program_(program), group_(group) {}

  std::map<ArrayId, std::vector<Box>> run() {
    for (const Step *step : group_.all_steps()) {
      Place place(program_);
      for (const StepAxis &axis : step->axes) {
        if (axis.role == StepAxis::Role::Fixed) continue;
        if (group_.nest.is_reduction(axis.along)) {
          if (axis.is_tiled())
            place.bind(axis.var, Linear::of(axis.first), exact_value(axis.end) - 1);
          continue;
        }
        const Expr &extent = group_.nest.domain[axis.along];
        const Linear count = unclamped(extent);
        const Linear excess = linearize(axis.end) - linearize(extent);
        place.add_count(count);
        place.bind(axis.var, Linear::of(axis.first),
                   (excess.is_constant() ? count + excess : exact_value(axis.end)) - 1);
      }
      for (const size_t axis : step->computed_in) {
        if (group_.nest.is_reduction(axis)) place = inside(place, group_.nest.reduction(axis));
      }
      walk(step->value, place);
    }
    // The step after a row runs even if the row is empty.
    const Prover prover({group_.nest.domain.begin(),
                         group_.nest.domain.end() - (group_.takes_whole_rows() ? 1 : 0)});
    for (auto &[id, boxes] : found_) {
      for (Box &box : std::exchange(boxes, {})) {
        for (size_t axis = 0; axis < box.size(); axis++)
          box[axis] = with_border(box[axis], program_[id], axis, prover);
        add_box(boxes, box);
      }
      if (boxes.size() > most_boxes) boxes = {Box(program_[id].rank())};
    }
    return found_;
  }

 private:
  /// With a negative count nothing runs, and the box is as empty as with 0.
  static Linear unclamped(const Expr &count) {
    const Expr &wide = count->op == Op::Cast || count->op == Op::SatCast ? count->args[0] : count;
    if (wide->op == Op::Max && is_integer_value(wide->args[1], 0) && count->op != Op::Cast)
      return exact_value(wide->args[0]);
    return exact_value(count);
  }

  void walk(const Expr &e, const Place &place) {
    if (place.is_never_reached()) return;
    if (e->op == Op::Let) lets_[e->vars[0]] = e->args[0];
    if (e->op == Op::Reduce) {
      Place inner = place;
      for (const ReductionRange &range : ranges_of(e)) {
        walk(range.start, inner);
        walk(range.end, inner);
        inner = inside(inner, {range.var, expanded(range.start), expanded(range.end), range.step});
      }
      return walk(e->args.back(), inner);
    }
    for (size_t i = 0; i < e->args.size(); i++) {
      if (e->guards && i > 0) {
        walk(e->args[i], place.guarded(e, e->args[0], i == 1 && e->op != Op::Or));
      } else {
        walk(e->args[i], place);
      }
    }
    if (e->op == Op::Read && group_.staging(e->array) == nullptr &&
        program_[e->array].kind != Array::Kind::Table)
      add(e, place);
  }

  /// Values read from memory have only their ranges as bounds, so those Lets stay as they are.
  [[nodiscard]] Expr expanded(const Expr &index) const {
    return rewrite(index, [&](const Expr &e) {
      const auto found = e->op == Op::Variable ? lets_.find(e->vars[0]) : lets_.end();
      return found == lets_.end() || contains(found->second, is_read) ? e : expanded(found->second);
    });
  }

  void add(const Expr &read, const Place &place) {
    Box box;
    for (const Expr &index : read->args) {
      const std::optional<Bounds> bounds = bounds_at(place, expanded(index));
      box.push_back(bounds ? interval_of(bounds->lo, bounds->hi) : Interval{});
    }
    add_box(found_[read->array], box);
  }

  const Program &program_;
  const Group &group_;
  std::map<Var, Expr> lets_;
  std::map<ArrayId, std::vector<Box>> found_;
};

Box without_whole_axes(Box box, const Exprs &shape) {
  for (auto [interval, extent] : llvm::zip(box, shape)) {
    if (interval.lo && is_integer_value(interval.lo, 0) &&
        exact_value(interval.hi) + 1 == exact_value(extent))
      interval = {};
  }
  return box;
}

/// The indices that `target` takes, if it takes all between two. Crosses its range off `ranges`.
std::optional<Interval> exact_interval(const Expr &target, std::vector<ReductionRange> &ranges) {
  const Linear index = linearize(target);
  const auto range = std::ranges::find_if(
      ranges, [&](const ReductionRange &each) { return uses(target, each.var); });
  if (range == ranges.end())
    return is_entry_value(target) ? std::optional(Interval{target, target}) : std::nullopt;
  const Int128 slope = index.factor_of(value_of(range->var));
  const Linear rest = index - Linear::of(value_of(range->var)) * slope;
  const auto is_known = [](const Linear::Term &term) { return is_entry_value(term.atom); };
  if (range->step != 1 || (slope != 1 && slope != -1) || !is_entry_value(range->start) ||
      !is_entry_value(range->end) || !std::ranges::all_of(rest.terms, is_known))
    return std::nullopt;
  const Linear first = rest + exact_value(range->start) * slope;
  const Linear last = rest + (exact_value(range->end) - 1) * slope;
  ranges.erase(range);
  return slope > 0 ? interval_of(first, last) : interval_of(last, first);
}

WrittenBox box_of_store(const Program &program, const Expr &store,
                        std::vector<ReductionRange> ranges) {
  Place place(program);
  for (const ReductionRange &range : ranges) place = inside(place, range);
  WrittenBox written{.is_exact = store->op == Op::Store};
  for (const Expr &target : target_of(store)) {
    const std::optional<Interval> exact = exact_interval(target, ranges);
    const std::optional<Bounds> bounds = bounds_at(place, target);
    written.box.push_back(exact    ? *exact
                          : bounds ? interval_of(bounds->lo, bounds->hi)
                                   : Interval{});
    written.is_exact = written.is_exact && exact;
  }
  // A range that no index follows may be empty.
  written.is_exact = written.is_exact && ranges.empty();
  return written;
}

}  // namespace

std::map<ArrayId, std::vector<Box>> boxes_read_by(const Program &program, const Group &group) {
  return ReadFinder(program, group).run();
}

WrittenBox box_written_by(const Program &program, const Array &update, ArrayId id) {
  if (!program[id].base) return {};
  std::vector<WrittenBox> boxes;
  const std::function<void(const Expr &, std::vector<ReductionRange>)> walk =
      [&](const Expr &e, std::vector<ReductionRange> ranges) {
        if (is_store(e)) {
          if (update.companions.empty() || e->array == id)
            boxes.push_back(box_of_store(program, e, std::move(ranges)));
          return;
        }
        if (is_reduce(e)) llvm::append_range(ranges, ranges_of(e));
        for (const Expr &arg : e->args) {
          if (arg->type == Type::Void) walk(arg, ranges);
        }
      };
  walk(update.definition, {});
  // Each of several statements has its own part.
  if (boxes.size() != 1) return {.is_exact = false};
  return {without_whole_axes(boxes[0].box, program[id].shape), boxes[0].is_exact};
}

Box box_passed_by(const Program &program, const HostArgument &argument) {
  Box box = argument.slice;
  for (auto &[lo, hi] : box) {
    // This undoes the subtraction that made the slice's end inclusive, which may have wrapped.
    if (!equal(lo, hi)) hi = to_expr(exact_value(to_wrapping_expr(linearize(hi) + 1)) - 1);
  }
  return without_whole_axes(box, program[argument.array].shape);
}

void open_end(Interval &interval) {
  if (interval.lo) interval.hi = to_expr(exact_value(interval.hi) + 1);
}

void open_ends(Transfer &transfer) {
  std::ranges::for_each(transfer.box, open_end);
  open_end(transfer.elements);
}

bool is_whole(const Box &box) {
  return std::ranges::none_of(box, [](const Interval &interval) { return interval.lo != nullptr; });
}

bool covers(const Box &outer, const Box &inner) {
  const Prover prover({});
  for (size_t axis = 0; axis < outer.size(); axis++) {
    if (!outer[axis].lo) continue;
    if (inner.empty() || !inner[axis].lo ||
        !prover.is_nonnegative(exact_value(inner[axis].lo) - exact_value(outer[axis].lo)) ||
        !prover.is_nonnegative(exact_value(outer[axis].hi) - exact_value(inner[axis].hi)))
      return false;
  }
  return true;
}

}  // namespace sluice
