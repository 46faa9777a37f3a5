#include "passes/hvx/places/patterns.h"

#include <bit>

namespace sluice::hvx {
namespace {

/// Anything larger could only be right by wrapping.
constexpr int64_t largest_value = 1 << 20;

/// A function of the column alone: its values in the first round, and what each round adds.
struct Periodic {
  Exprs values;
  Int128 advance = 0;
};

class PatternFinder {
 public:
  PatternFinder(Values &values, const Frame &frame, const Var &lane, int64_t points)
      : values_(values), frame_(frame), lane_(lane), points_(points) {}

  std::optional<Periodic> run(const Expr &e) {
    if (e->op == Op::Constant) return Periodic{Exprs(static_cast<size_t>(points_), e)};
    if (e->op == Op::Variable) return of_variable(e->vars[0]);
    if (!is_scalar_operation(e->op) || is_float(e->type)) return std::nullopt;
    std::vector<Periodic> args;
    for (const Expr &arg : e->args) {
      const std::optional<Periodic> own = run(arg);
      if (!own) return std::nullopt;
      args.push_back(*own);
    }
    const std::optional<Int128> advance = advance_of(e, args);
    if (!advance || std::max(*advance, -*advance) > largest_value) return std::nullopt;
    Periodic result{.advance = *advance};
    for (size_t i = 0; i < static_cast<size_t>(points_); i++) {
      Exprs operands;
      operands.reserve(args.size());
      for (const Periodic &arg : args) operands.push_back(arg.values[i]);
      if (result.values.emplace_back(fold(with_args(e, operands)))->op != Op::Constant)
        return std::nullopt;
    }
    return result;
  }

 private:
  std::optional<Periodic> of_variable(const Var &var) {
    if (const Values::Binding *binding = values_.binding_of(var)) return run(binding->value);
    if (var != lane_ && (var != frame_.column || !frame_.phase)) return std::nullopt;
    Periodic result{.advance = var == lane_ ? 0 : points_};
    for (int64_t i = 0; i < points_; i++)
      result.values.push_back(integer(i + (var == lane_ ? 0 : frame_.phase.value_or(0))));
    return result;
  }

  bool may_wrap(const Expr &root) {
    bool found = false;
    values_.for_each_reached(root, [&](const Expr &e) {
      const bool is_arithmetic = (e->op >= Op::Neg && e->op <= Op::Mul) || e->op == Op::Shl;
      found = found || (is_arithmetic && !e->exact && values_.ranges.may_wrap(e));
    });
    return found;
  }

  std::optional<Int128> advance_of(const Expr &e, const std::vector<Periodic> &args) {
    if (std::ranges::all_of(args, [](const Periodic &arg) { return arg.advance == 0; })) return 0;
    if (e->type != Type::I32 || e->args[0]->type != Type::I32) return std::nullopt;
    const Int128 first = args[0].advance;
    if (e->op == Op::Neg) return -first;
    if (e->op == Op::Add) return first + args[1].advance;
    if (e->op == Op::Sub) return first - args[1].advance;
    if (e->op == Op::Mul && e->args[0]->op == Op::Constant)
      return e->args[0]->value.integer * args[1].advance;
    int64_t operand = as_integer(e->args.back()).value_or(-1);
    const bool is_shift = e->op == Op::Shl || e->op == Op::Shr;
    if (operand < 0 || (is_shift && operand > 20)) return std::nullopt;
    if (is_shift) operand = int64_t{1} << operand;
    if (e->op == Op::Mul || e->op == Op::Shl) return first * operand;
    if (e->op == Op::BitAnd)
      operand = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(operand) + 1));
    if (operand == 0 || first % operand != 0) return std::nullopt;
    const bool is_remainder = e->op == Op::Mod || e->op == Op::BitAnd;
    if (is_remainder && std::has_single_bit(static_cast<uint64_t>(operand))) return 0;
    if ((!is_remainder && e->op != Op::Div && e->op != Op::Shr) || may_wrap(e->args[0]))
      return std::nullopt;
    return is_remainder ? 0 : first / operand;
  }

  Values &values_;
  const Frame &frame_;
  const Var &lane_;
  int64_t points_;
};

}  // namespace

Linear spelt_out(Values &values, const Expr &index) {
  const Linear outer = linearize(index);
  Linear all = Linear::of(outer.constant);
  for (const auto &[atom, factor] : outer.terms) {
    const Values::Binding *binding = atom->op == Op::Variable && values.varies(atom)
                                         ? values.binding_of(atom->vars[0])
                                         : nullptr;
    const bool is_sum = binding != nullptr && atom->type == Type::I32 &&
                        (binding->value->op == Op::Add || binding->value->op == Op::Sub);
    all = all + (is_sum ? spelt_out(values, binding->value) : Linear::of(atom)) * factor;
  }
  return all;
}

std::optional<Pattern> pattern_of(Values &values, const Frame &frame, const Var &lane,
                                  int64_t points, const Expr &index) {
  const Linear sum = spelt_out(values, index);
  const bool is_near = std::max(sum.constant, -sum.constant) < largest_value;
  Pattern pattern{.start = Linear::of(is_near ? 0 : sum.constant),
                  .offsets = std::vector(static_cast<size_t>(points),
                                         is_near ? static_cast<int64_t>(sum.constant) : 0)};
  for (const auto &[atom, factor] : sum.terms) {
    if (!values.varies(atom)) {
      pattern.start = pattern.start + Linear::of(atom) * factor;
      continue;
    }
    const bool is_column = is_ref(atom, frame.column);
    const std::optional<Periodic> own =
        PatternFinder(values, frame, lane, points).run(is_column ? value_of(lane) : atom);
    if (!own || std::max(factor, -factor) > largest_value) return std::nullopt;
    for (size_t i = 0; i < pattern.offsets.size(); i++) {
      const Int128 offset = factor * own->values[i]->value.integer;
      if (std::max(offset, -offset) > largest_value) return std::nullopt;
      pattern.offsets[i] += static_cast<int64_t>(offset);
    }
    pattern.advance += static_cast<int64_t>(factor * (is_column ? points : own->advance));
    if (is_column) {
      pattern.start = pattern.start + linearize(frame.first) * factor;
    } else if (own->advance != 0) {
      const Expr left = to_exact_expr(linearize(frame.first) - frame.phase.value_or(0));
      pattern.start = pattern.start +
                      Linear::of(make(Op::Div, {left, integer(points)})) * (factor * own->advance);
    }
  }
  return pattern;
}

}  // namespace sluice::hvx
