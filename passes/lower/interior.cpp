#include "passes/lower/interior.h"

#include <map>

#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

/// What the source writes out is worth a scalar loop at the edges only if it leaves this much of an
/// everyday row. A clamped index is slow anyway, and a test is not.
constexpr double least_unclamped = 1.0 / 3;
constexpr double least_untested = 7.0 / 8;
/// A test that is known to leave no more columns than this on one side is a border.
constexpr long double widest_border = 256;
/// Each may double the loops of a row.
constexpr size_t most_forks = 3;

/// Keeps only the limits that no other makes redundant. `sign` is 1 if greater is stricter.
void add_limit(std::vector<Linear> &limits, const Linear &limit, int sign) {
  for (Linear &known : limits) {
    const Linear excess = (limit - known) * sign;
    if (!excess.is_constant()) continue;
    if (excess.constant > 0) known = limit;
    return;
  }
  limits.push_back(limit);
}

/// For each slope, the limits of the column times that slope.
using Limits = std::map<Int128, std::vector<Linear>>;

Expr strictest(Op op, Expr bound, const Limits &all) {
  std::vector<Linear> limits;
  for (const auto &[slope, scaled] : all) {
    for (const Linear &limit : scaled)
      add_limit(limits, floor_quotient(limit + (slope - 1), Linear::of(slope)),
                op == Op::Max ? 1 : -1);
  }
  for (const Linear &limit : limits)
    bound = make(op, {bound, cast(Type::I32, to_expr(limit), Op::SatCast)});
  return bound;
}

/// The divisor, if `index` is a constant plus a quotient whose dividend cannot wrap; otherwise 0.
int64_t divisor_in(const Linear &index) {
  if (index.terms.size() != 1 || index.terms[0].factor != 1) return 0;
  const Expr &atom = index.terms[0].atom;
  if ((atom->op != Op::Div && atom->op != Op::Shr) || contains(atom, is_read) ||
      !linearize(atom->args[0]).range().fits(Type::I32))
    return 0;
  const int64_t amount = as_integer(atom->args[1]).value_or(0);
  if (amount <= 0 || amount > 16) return 0;
  return atom->op == Op::Div ? amount : int64_t{1} << amount;
}

/// From `first` up to `end`, either of which may be open.
struct Stretch {
  std::optional<Linear> first;
  std::optional<Linear> end;

  [[nodiscard]] Stretch times(Int128 factor) const {
    return {first ? std::optional(*first * factor) : first,
            end ? std::optional(*end * factor) : end};
  }
  [[nodiscard]] Stretch moved(const Linear &first_by, const Linear &end_by) const {
    return {first ? std::optional(*first + first_by) : first,
            end ? std::optional(*end + end_by) : end};
  }
  [[nodiscard]] Stretch negated() const {
    return Stretch{end, first}.times(-1).moved(Linear::of(1), Linear::of(1));
  }
};

/// The columns whose product with `slope` is in `products`.
struct Columns {
  Int128 slope = 1;
  Stretch products;
};

class InteriorFinder {
 public:
  InteriorFinder(const StepAxis &column, const Invariants &invariants, const Expr &value)
      : column_(value_of(column.var)), extent_(column.end), invariants_(invariants) {
    for_each_node(value, [&](const Expr &e) { note(e); });
  }

  /// `value` with variables for the tests of its forks, unless those are too many.
  Expr without_forks(const Expr &value) {
    Exprs borders;
    for_each_node(value, [&](const Expr &e) {
      if (e->op == Op::Inside && uses(e, column_->vars[0])) add_unique(borders, e);
    });
    is_far_shift_ = borders.size() == 1 && !contains(value, is_reduce);
    std::vector<std::pair<Fork, Columns>> found;
    Expr forked = rewrite(value, [&](const Expr &e) {
      if (!is_choice(e->op) || !e->guards) return e;
      Exprs args = e->args;
      for (Expr &test : std::span(args).first(e->op == Op::Select ? 1 : 2))
        test = with_outcomes(test, found);
      return with_args(e, std::move(args));
    });
    if (found.size() > most_forks) return value;
    for (const auto &[fork, unwrapped] : found) {
      forks.push_back(fork);
      keep_to(unwrapped);
    }
    return forked;
  }

  Expr remove_border(const Expr &e) {
    if (is_index_remap(e->op) || e->op == Op::Inside) return without_border(e);
    if (e->args.empty() || e->args[0]->type != Type::I32) return e;
    if (is_comparison(e->op)) return has_guards_ ? decided(e) : e;
    switch (e->op) {
      case Op::Min:
      case Op::Max: return unclamped(e);
      case Op::Abs: return unreflected(e);
      case Op::Mod: return unwrapped(e);
      default: return e;
    }
  }

  Limits starts;
  Limits ends;
  Exprs row_tests;
  std::vector<Fork> forks;

 private:
  Expr with_outcomes(const Expr &test, std::vector<std::pair<Fork, Columns>> &found) const {
    if (test->op == Op::And || test->op == Op::Or || test->op == Op::Not)
      return map_args(test, [&](const Expr &part) { return with_outcomes(part, found); });
    if (test->op == Op::Inside && is_far_shift_ && uses(test, column_->vars[0])) {
      const Expr sides =
          make(Op::And, {make(Op::Ge, {test->args[0], integer(0)}), make(Op::Lt, test->args)});
      if (std::ranges::all_of(sides->args,
                              [&](const Expr &side) { return fork_at(side).has_value(); }))
        return with_outcomes(sides, found);
    }
    for (const auto &[fork, unwrapped] : found) {
      if (equal(fork.test, test)) return value_of(fork.outcome);
    }
    const std::optional<std::pair<Fork, Columns>> fork = fork_at(test);
    return fork ? value_of(found.emplace_back(*fork).first.outcome) : test;
  }

  /// Also the columns where the test's sum does not wrap.
  [[nodiscard]] std::optional<std::pair<Fork, Columns>> fork_at(const Expr &test) const {
    if (test->op < Op::Lt || test->op > Op::Ge || test->args[0]->type != Type::I32)
      return std::nullopt;
    const size_t side = invariants_.include(test->args[1]) ? 0 : 1;
    const Linear sum = spelt_out(test->args[side]);
    const Linear limit = exact_value(test->args[1 - side]);
    // These are worked out before the row, whatever guards them.
    const auto is_known = [&](const Linear::Term &term) {
      return invariants_.include(term.atom) && !contains(term.atom, [](const Expr &e) {
               return is_read(e) || e->op == Op::Extern || e->op == Op::Call ||
                      (e->exact && !linearize(e).range().fits(e->type));
             });
    };
    const Linear rest = sum - Linear::of(column_) * sum.factor_of(column_);
    if (!rest.range().within({-0x1p48L, 0x1p48L}) || !std::ranges::all_of(rest.terms, is_known) ||
        !std::ranges::all_of(limit.terms, is_known))
      return std::nullopt;
    const bool holds_below = (test->op == Op::Lt || test->op == Op::Le) == (side == 0);
    const bool is_strict = test->op == Op::Lt || test->op == Op::Gt;
    // The rest has one value in this row, even if it is a counter's.
    const auto columns_for = [&](const Stretch &values) {
      return columns_where(sum - rest, values.moved(rest * -1, rest * -1));
    };
    const std::optional<Columns> above =
        columns_for({.first = is_strict == holds_below ? limit : limit + 1});
    if (!above) return std::nullopt;
    const Linear product = above->products.first.value_or(above->products.end.value_or(Linear()));
    const Linear column = floor_quotient(product + (above->slope - 1), Linear::of(above->slope));
    if (column.range().hi <= widest_border ||
        (exact_value(extent_) - column).range().hi <= widest_border)
      return std::nullopt;
    Stretch of_type;
    if (sum.range().lo < INT32_MIN) of_type.first = Linear::of(INT32_MIN);
    if (sum.range().hi > INT32_MAX) of_type.end = Linear::of(Int128{INT32_MAX} + 1);
    return std::pair(
        Fork{test, make_var("holds", Type::Bool), cast(Type::I32, to_expr(column), Op::SatCast),
             holds_below == above->products.first.has_value()},
        columns_for(of_type).value_or(Columns()));
  }

  void note(const Expr &e) {
    has_guards_ = has_guards_ || (e->guards && !is_reduce(e) && uses(e, column_->vars[0]));
    // An index may reach the column through a name.
    if (e->op == Op::Let && e->args[0]->type == Type::I32) {
      if (const Linear sum = spelt_out(e->args[0]); sum.factor_of(column_) > 0)
        sums_[e->vars[0]] = sum;
    }
    for (const ReductionRange &range :
         is_reduce(e) ? ranges_of(e) : std::vector<ReductionRange>()) {
      if (is_entry_value(range.start) && is_entry_value(range.end))
        loops_[range.var] = {exact_value(range.start), exact_value(range.end) - 1};
    }
  }

  Expr without_border(const Expr &e) {
    Expr always = integer(1, Type::Bool);
    // Many rows may be outside a moved array, so they get a vector loop of their own.
    if (e->op == Op::Inside && is_far_shift_ && !forks.empty()) return e;
    if (e->op == Op::Inside && invariants_.include(e) &&
        !contains(e, [](const Expr &node) { return node->op == Op::Load; })) {
      add_unique(row_tests, e);
      return always;
    }
    const std::optional<Columns> inside =
        columns_where(spelt_out(e->args[0]), {Linear(), exact_value(e->args[1])});
    if (!inside) return e;
    keep_to(*inside);
    return e->op == Op::Inside ? always : e->args[0];
  }

  Expr unclamped(const Expr &e) {
    const size_t side = is_entry_value(e->args[1]) ? 0 : 1;
    if (!is_entry_value(e->args[1 - side])) return e;
    const Linear limit = exact_value(e->args[1 - side]);
    const Stretch idle = e->op == Op::Max ? Stretch{.first = limit} : Stretch{.end = limit + 1};
    return hold(e->args[side], idle, least_unclamped) ? e->args[side] : e;
  }

  Expr unreflected(const Expr &e) {
    if (hold(e->args[0], {.first = Linear()}, least_untested)) return e->args[0];
    return hold(e->args[0], {.end = Linear::of(1)}, least_untested) ? make(Op::Neg, e->args) : e;
  }

  /// As in `(x + 1) % W` and `(x + W - 1) % W`.
  Expr unwrapped(const Expr &e) {
    if (!is_entry_value(e->args[1])) return e;
    const Linear period = exact_value(e->args[1]);
    if (hold(e->args[0], {Linear(), period}, least_untested)) return e->args[0];
    return hold(e->args[0], {period, period * 2}, least_untested)
               ? to_wrapping_expr(spelt_out(e->args[0]) - linearize(e->args[1]))
               : e;
  }

  Expr decided(const Expr &e) {
    const size_t side = is_entry_value(e->args[1]) ? 0 : 1;
    if (!is_entry_value(e->args[1 - side])) return e;
    const auto outcome = [&](int order) {
      return fold(make(e->op, {integer(side == 0 ? order : -order), integer(0)}));
    };
    const Linear limit = exact_value(e->args[1 - side]);
    const auto includes_limit = [&](int order) { return equal(outcome(order), outcome(0)); };
    if (hold(e->args[side], {.first = includes_limit(1) ? limit : limit + 1}, least_untested))
      return outcome(1);
    if (hold(e->args[side], {.end = includes_limit(-1) ? limit + 1 : limit}, least_untested))
      return outcome(-1);
    return e;
  }

  /// Limits the column so that `index` is in `values`, if that leaves `share` of an everyday row.
  bool hold(const Expr &index, const Stretch &values, double share) {
    const Linear sum = spelt_out(index);
    const std::optional<Columns> columns = columns_where(sum, values);
    if (!columns) return false;
    const auto &[first, end] = columns->products;
    const double row = typical_value(extent_) * static_cast<double>(columns->slope);
    const double length = (end ? std::min(typical_value(*end), row) : row) -
                          (first ? std::max(typical_value(*first), 0.0) : 0);
    if (length < share * row) return false;
    keep_to(*columns);
    // Nor may it wrap.
    Stretch of_type;
    if (!values.first && sum.range().lo < INT32_MIN) of_type.first = Linear::of(INT32_MIN);
    const long double most = values.end ? values.end->range().hi - 1 : sum.range().hi;
    if (std::min(most, sum.range().hi) > INT32_MAX) of_type.end = Linear::of(Int128{INT32_MAX} + 1);
    keep_to(columns_where(sum, of_type).value_or(Columns()));
    return true;
  }

  void keep_to(const Columns &columns) {
    if (columns.products.first) add_limit(starts[columns.slope], *columns.products.first, 1);
    if (columns.products.end) add_limit(ends[columns.slope], *columns.products.end, -1);
  }

  [[nodiscard]] Linear spelt_out(const Expr &index) const {
    const Linear written = linearize(index);
    Linear sum = written;
    for (const auto &[atom, factor] : written.terms) {
      if (atom->op == Op::Variable && factor == 1 && sums_.contains(atom->vars[0]))
        sum = sum - Linear::of(atom) + sums_.at(atom->vars[0]);
    }
    return sum;
  }

  /// The least and the most that a term is while the loop along the row runs.
  [[nodiscard]] std::optional<std::pair<Linear, Linear>> ends_of(const Linear::Term &term) const {
    const Linear part{.terms = {term}};
    const Var var = term.atom->op == Op::Variable ? term.atom->vars[0] : nullptr;
    if (var && var->is_counter)
      return std::pair(Linear::of(static_cast<Int128>(part.range().lo)),
                       Linear::of(static_cast<Int128>(part.range().hi)));
    if (!part.range().within({-0x1p48L, 0x1p48L})) return std::nullopt;
    if (is_entry_value(term.atom) || (var && invariants_.include(term.atom)))
      return std::pair(part, part);
    const auto loop = loops_.find(var);
    if (loop == loops_.end()) return std::nullopt;
    const Linear at_first = loop->second.first * term.factor;
    const Linear at_last = loop->second.second * term.factor;
    return term.factor > 0 ? std::pair(at_first, at_last) : std::pair(at_last, at_first);
  }

  /// Nothing unless the index moves steadily with the column.
  [[nodiscard]] std::optional<Columns> columns_where(const Linear &index,
                                                     const Stretch &values) const {
    if (const int64_t divisor = divisor_in(index); divisor > 0)
      return columns_where(linearize(index.terms[0].atom->args[0]) + index.constant * divisor,
                           values.times(divisor));
    const Int128 slope = index.factor_of(column_);
    if (slope == 0) return std::nullopt;
    if (slope < 0) return columns_where(index * -1, values.negated());
    Linear least = Linear::of(index.constant);
    Linear most = least;
    const Linear rest = index - Linear::of(column_) * slope;
    for (const Linear::Term &term : rest.terms) {
      const auto term_ends = ends_of(term);
      if (!term_ends) return std::nullopt;
      least = least + term_ends->first;
      most = most + term_ends->second;
    }
    return Columns{slope, values.moved(least * -1, most * -1)};
  }

  Expr column_;
  Expr extent_;
  const Invariants &invariants_;
  bool has_guards_ = false;
  /// Whether a constant border is that of an array which is moved, rather than of a window.
  bool is_far_shift_ = false;
  std::map<Var, Linear> sums_;
  /// The first and the last value of each loop's variable that the host knows.
  std::map<Var, std::pair<Linear, Linear>> loops_;
};

/// What is left of a reflection, such as `W - 1 - (W - 1 - x)`, is a plain index.
Expr with_plain_indices(const Expr &value) {
  return rewrite(value, [](const Expr &e) {
    return !is_read(e) ? e : map_args(e, [](const Expr &index) {
      const Linear sum = linearize(index);
      const bool has_lost_terms = contains(index, [&](const Expr &node) {
        return node->op == Op::Variable && std::ranges::none_of(sum.terms, [&](const auto &term) {
                 return uses(term.atom, node->vars[0]);
               });
      });
      return has_lost_terms ? to_wrapping_expr(sum) : index;
    });
  });
}

}  // namespace

Interior find_interior(const Program &program, const Expr &value, const StepAxis &column,
                       const Expr &start, const Expr &end, const Invariants &invariants,
                       bool may_fork) {
  InteriorFinder finder(column, invariants, value);
  const Expr forked = may_fork ? finder.without_forks(value) : value;
  const Expr bare = rewrite(forked, [&](const Expr &e) { return finder.remove_border(e); });
  if (bare == forked && finder.starts.empty() && finder.ends.empty())
    return {.value = forked, .forks = finder.forks};
  Interior interior{simplify(program, with_plain_indices(bare)),
                    simplify(program, strictest(Op::Max, start, finder.starts)),
                    strictest(Op::Min, end, finder.ends), !finder.row_tests.empty()};
  interior.forks = finder.forks;
  if (interior.depends_on_row && finder.starts.empty() && finder.ends.empty())
    interior.rows_inside = join(Op::And, finder.row_tests);
  if (interior.depends_on_row)
    interior.end = make(Op::Select, {join(Op::And, finder.row_tests), interior.end, start});
  return interior;
}

}  // namespace sluice
