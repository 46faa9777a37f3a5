#include "passes/lower/interior.h"

#include <map>

#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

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

/// A clamp that changes more of an everyday row than all but this is better left in vectors.
constexpr double least_interior = 1.0 / 3;

/// The columns for which `slope` times the column is from `start` up to `end`.
struct Stretch {
  Int128 slope = 1;
  Linear start;
  Linear end;
};

class InteriorFinder {
 public:
  InteriorFinder(const StepAxis &column, const Invariants &invariants)
      : column_(value_of(column.var)), extent_(column.end), invariants_(invariants) {}

  /// An index may reach the column through a name.
  void note_names(const Expr &value) {
    for_each_node(value, [&](const Expr &e) {
      if (e->op != Op::Let || e->args[0]->type != Type::I32) return;
      if (const Linear sum = spelt_out(e->args[0]); sum.factor_of(column_) > 0)
        sums_[e->vars[0]] = sum;
    });
  }

  Expr remove_border(const Expr &e) {
    if (e->type == Type::I32 && (e->op == Op::Min || e->op == Op::Max)) return remove_clamp(e);
    if (!is_index_remap(e->op) && e->op != Op::Inside) return e;
    Expr always = integer(1, Type::Bool);
    if (e->op == Op::Inside && invariants_.include(e) &&
        !contains(e, [](const Expr &node) { return node->op == Op::Load; })) {
      add_unique(row_tests, e);
      return always;
    }
    const std::optional<Stretch> inside =
        stretch_of(spelt_out(e->args[0]), {}, exact_value(e->args[1]));
    if (!inside) return e;
    add_limit(starts[inside->slope], inside->start, 1);
    add_limit(ends[inside->slope], inside->end, -1);
    return e->op == Op::Inside ? always : e->args[0];
  }

  Limits starts;
  Limits ends;
  Exprs row_tests;

 private:
  [[nodiscard]] Linear spelt_out(const Expr &index) const {
    const Linear written = linearize(index);
    Linear sum = written;
    for (const auto &[atom, factor] : written.terms) {
      if (atom->op == Op::Variable && factor == 1 && sums_.contains(atom->vars[0]))
        sum = sum - Linear::of(atom) + sums_.at(atom->vars[0]);
    }
    return sum;
  }

  [[nodiscard]] bool is_fixed(const Expr &atom) const {
    return is_entry_value(atom) || (atom->op == Op::Variable && invariants_.include(atom));
  }

  Expr remove_clamp(const Expr &e) {
    const size_t side = is_entry_value(e->args[1]) ? 0 : 1;
    const Expr &limit = e->args[1 - side];
    if (!is_entry_value(limit)) return e;
    const Linear index = spelt_out(e->args[side]);
    const bool is_floor = e->op == Op::Max;
    const std::optional<Stretch> idle =
        is_floor ? stretch_of(index, exact_value(limit), Linear::of(Int128{INT32_MAX} + 1))
                 : stretch_of(index, Linear::of(INT32_MIN), exact_value(limit) + 1);
    if (!idle) return e;
    const double row = typical_value(extent_) * static_cast<double>(idle->slope);
    const double length = is_floor ? row - typical_value(idle->start) : typical_value(idle->end);
    if (length < least_interior * row) return e;
    // The other end matters only if the index may wrap.
    const bool may_wrap = !index.range().fits(Type::I32);
    if (is_floor || may_wrap) add_limit(starts[idle->slope], idle->start, 1);
    if (!is_floor || may_wrap) add_limit(ends[idle->slope], idle->end, -1);
    return e->args[side];
  }

  /// Where an index is from `first` up to `end`, if it grows with the column.
  [[nodiscard]] std::optional<Stretch> stretch_of(const Linear &linear, const Linear &first,
                                                  const Linear &end) const {
    if (const int64_t divisor = divisor_in(linear); divisor > 0)
      return stretch_of(linearize(linear.terms[0].atom->args[0]) + linear.constant * divisor,
                        first * divisor, end * divisor);
    const Int128 slope = linear.factor_of(column_);
    if (slope <= 0) return std::nullopt;
    Linear least = Linear::of(linear.constant);
    Linear most = least;
    const Linear rest = linear - Linear::of(column_) * slope;
    for (const Linear::Term &term : rest.terms) {
      const Linear part{.terms = {term}};
      if (term.atom->op == Op::Variable && term.atom->vars[0]->is_counter) {
        least = least + static_cast<Int128>(part.range().lo);
        most = most + static_cast<Int128>(part.range().hi);
      } else if (is_fixed(term.atom) && part.range().within({-0x1p48L, 0x1p48L})) {
        least = least + part;
        most = most + part;
      } else {
        return std::nullopt;
      }
    }
    return Stretch{slope, first - least, end - most};
  }

  Expr column_;
  Expr extent_;
  std::map<Var, Linear> sums_;

  const Invariants &invariants_;
};

}  // namespace

Interior find_interior(const Program &program, const Expr &value, const StepAxis &column,
                       const Expr &start, const Expr &end, const Invariants &invariants) {
  InteriorFinder finder(column, invariants);
  finder.note_names(value);
  const Expr bare = rewrite(value, [&](const Expr &e) { return finder.remove_border(e); });
  if (bare == value) return {value};
  Interior interior{simplify(program, bare),
                    simplify(program, strictest(Op::Max, start, finder.starts)),
                    strictest(Op::Min, end, finder.ends), !finder.row_tests.empty()};
  if (interior.depends_on_row && finder.starts.empty() && finder.ends.empty())
    interior.rows_inside = join(Op::And, finder.row_tests);
  if (interior.depends_on_row)
    interior.end = make(Op::Select, {join(Op::And, finder.row_tests), interior.end, start});
  return interior;
}

}  // namespace sluice
