// Fixed-point code ends in a rounding, a shift and a clamp. HVX does those in one instruction, with
// the sum or product before them, or with the narrowing after.
#include <bit>

#include "ir/linear.h"
#include "passes/hvx/select/selector.h"

namespace sluice::hvx {
namespace {

Range clamped(const Range &range, const Range &limits) {
  return {std::clamp(range.lo, limits.lo, limits.hi), std::clamp(range.hi, limits.lo, limits.hi)};
}

Expr shifted(const Expr &e, int count) {
  return count == 0 ? e : make(Op::Shr, {e, integer(count)});
}

class FixedPoint {
 public:
  FixedPoint(Selector &selector, const Expr &e) : selector_(selector), quotient_(e) {
    Range limits = Range::of_type(e->type);
    for (Range own; Expr inner = without_clamp(quotient_, own); quotient_ = inner)
      limits = clamped(own, limits);
    range_ = clamped(selector.range_of(quotient_), limits);
    is_clamped_ = !selector.range_of(quotient_).within(range_);
    operand_ = quotient_;
    const int64_t amount =
        quotient_->args.size() == 2 ? as_integer(quotient_->args[1]).value_or(0) : 0;
    if (quotient_->op == Op::Shr && amount > 0 && amount < bits_of(quotient_->type))
      shift_ = static_cast<int>(amount);
    if (quotient_->op == Op::Div && amount > 0 &&
        std::has_single_bit(static_cast<uint64_t>(amount)))
      shift_ = std::countr_zero(static_cast<uint64_t>(amount));
    if (shift_ > 0) operand_ = without_widening(quotient_->args[0]);
    if (shift_ > 0) take_rounding();
  }

  Lanes run(int bytes) {
    if (shift_ == 0 && !is_clamped_) return {};
    Lanes lanes = with_operation(bytes);
    if (lanes.empty()) lanes = fractional_product();
    if (lanes.empty()) lanes = high_product();
    if (lanes.empty()) lanes = split_weights(bytes);
    return lanes.empty() ? narrowed(bytes) : lanes;
  }

 private:
  Expr without_widening(Expr e) {
    while (e->op == Op::Cast && is_integer(e->args[0]->type) && selector_.fits(e->args[0], e->type))
      e = Expr(e->args[0]);
    return e;
  }

  /// What `e` clamps to `limits`, if that is all it does.
  Expr without_clamp(const Expr &e, Range &limits) {
    limits = Range::of_type(e->type);
    if (Expr inner = without_widening(e); inner != e) return inner;
    if (e->op == Op::SatCast && is_integer(e->args[0]->type)) return e->args[0];
    if (e->op != Op::Min && e->op != Op::Max) return nullptr;
    const size_t side = e->args[0]->op == Op::Constant ? 0 : 1;
    if (e->args[side]->op != Op::Constant) return nullptr;
    (e->op == Op::Min ? limits.hi : limits.lo) = selector_.range_of(e->args[side]).lo;
    return e->args[1 - side];
  }

  void take_rounding() {
    const Int128 half = Int128{1} << (shift_ - 1);
    const Linear sum = linearize(operand_);
    if (sum.constant != half) return;
    const Expr rest = to_wrapping_expr(sum - half, operand_->type);
    is_rounded_ = selector_.range_of(rest).hi + static_cast<long double>(half) <=
                  Range::of_type(operand_->type).hi;
    if (is_rounded_) operand_ = without_widening(rest);
  }

  /// Applies what saturating to `type` has left of the clamp.
  Lanes finish_clamp(Lanes lanes, Type type) {
    const Range reached = clamped(selector_.range_of(quotient_), Range::of_type(type));
    const auto limit = [&](Form form, long double bound) {
      const Rule *rule =
          selector_.find_rule(form, {}, [&](const Rule &each) { return each.result == type; });
      if (rule == nullptr || lanes.empty()) return Lanes();
      return each(rule->instruction,
                  {lanes, selector_.writer.splat(integer(static_cast<Int128>(bound), Type::I64),
                                                 bytes_of(type))});
    };
    if (reached.lo < range_.lo) lanes = limit(Form::Max, range_.lo);
    if (reached.hi > range_.hi) lanes = limit(Form::Min, range_.hi);
    return lanes;
  }

  Lanes with_operation(int bytes) {
    if (operand_->args.size() != 2 || !is_scalar_operation(operand_->op) ||
        is_float(operand_->args[0]->type) || selector_.values.ranges.may_wrap(operand_))
      return {};
    std::optional<Form> form;
    if (operand_->op == Op::Add && shift_ <= 1)
      form = shift_ == 0 ? Form::SaturatingAdd : is_rounded_ ? Form::RoundedAverage : Form::Average;
    if (operand_->op == Op::Sub && shift_ <= 1 && !is_rounded_)
      form = shift_ == 0 ? Form::SaturatingSubtract : Form::HalfDifference;
    if (operand_->op == Op::Mul && shift_ == 15 && is_rounded_) form = Form::FractionalProduct;
    if (!form) return {};
    const Rule *rule = selector_.find_rule(*form, operand_->args, [&](const Rule &each) {
      // Saturation is in vain if the result always fits, or if narrowing it will saturate.
      const int width = bytes_of(each.result);
      const bool is_in_vain = selector_.fits(operand_, each.result) ||
                              (bytes < width && selector_.width_of(operand_) <= width);
      return range_.fits(each.result) && (shift_ > 0 || !is_in_vain);
    });
    return rule == nullptr ? Lanes()
                           : finish_clamp(selector_.apply(*rule, operand_->args), rule->result);
  }

  /// The product of two Q31 numbers. The instructions saturate the one result that a word cannot
  /// hold.
  Lanes fractional_product() {
    if (operand_->op != Op::Mul || bytes_of(operand_->type) != 8 || shift_ != 31 ||
        (is_clamped_ && !range_.fits(Type::I32)) || !selector_.fits(operand_->args[0], Type::I32) ||
        !selector_.fits(operand_->args[1], Type::I32))
      return {};
    LaneWriter &writer = selector_.writer;
    const Lanes a =
        writer.named(writer.subject.name + "_multiplicand", selector_.select(operand_->args[0], 4));
    const Lanes b =
        writer.named(writer.subject.name + "_multiplier", selector_.select(operand_->args[1], 4));
    const Lanes product = each(
        is_rounded_ ? "Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift" : "Vw_vmpyoacc_VwVwVh_s1_sat_shift",
        {each("Vw_vmpye_VwVuh", {a, b}), a, b});
    if (range_.fits(Type::I32)) return finish_clamp(product, Type::I32);
    const Lanes least = writer.splat(integer(INT32_MIN), 4);
    const Lanes wraps = each("Q_vcmp_eqand_QVwVw", {each("Q_vcmp_eq_VwVw", {b, least}), a, least});
    return each("V_vmux_QVV", {wraps, least, product});
  }

  /// The upper word of a 64-bit product.
  Lanes high_product() {
    if (operand_->op != Op::Mul || bytes_of(operand_->type) != 8 || shift_ < 32 || is_rounded_ ||
        is_clamped_ || !selector_.fits(operand_->args[0], Type::I32) ||
        !selector_.fits(operand_->args[1], Type::I32))
      return {};
    LaneWriter &writer = selector_.writer;
    const Lanes a =
        writer.named(writer.subject.name + "_multiplicand", selector_.select(operand_->args[0], 4));
    const Lanes b =
        writer.named(writer.subject.name + "_multiplier", selector_.select(operand_->args[1], 4));
    const Lanes high =
        each("V_hi_W", {each("W_vmpyoacc_WVwVh", {each("W_vmpye_VwVuh", {a, b}), a, b})});
    return shift_ == 32 ? high : each("Vw_vasr_VwR", {high}, integer(shift_ - 32));
  }

  /// `e` as a sum of what is not itself a sum.
  Linear terms_of(const Expr &e) {
    const Linear outer = linearize(e);
    Linear all = Linear::of(outer.constant);
    for (const auto &[atom, factor] : outer.terms) {
      const Values::Binding *binding =
          atom->op == Op::Variable && !selector_.values.as_neighbour(atom->vars[0])
              ? selector_.values.binding_of(atom->vars[0])
              : nullptr;
      const bool is_sum =
          binding != nullptr && atom->type == Type::I32 && !selector_.fits(atom, Type::U8);
      all = all + (is_sum ? terms_of(binding->value) : Linear::of(atom)) * factor;
    }
    return all;
  }

  /// A sum of bytes may need words only until it is shifted. Each weight is then a multiple of the
  /// divisor, which needs no shift, and a rest. The sums of both fit halfwords.
  Lanes split_weights(int bytes) {
    constexpr int longest_shift = 14;  // With a longer one, the sum could have wrapped.
    if (shift_ == 0 || shift_ > longest_shift || bytes > 2 || selector_.writer.unit() > 1 ||
        quotient_->type != Type::I32 || selector_.width_of(operand_) != 4 ||
        selector_.width_of(quotient_) > 2)
      return {};
    const Int128 divisor = Int128{1} << shift_;
    const Linear sum = terms_of(quotient_->args[0]);
    Linear whole;
    Linear rest;
    Int128 least_rest = 0;
    for (const auto &[atom, factor] : sum.terms) {
      if (!selector_.fits(atom, Type::U8) || !selector_.values.varies(atom)) return {};
      const Int128 multiple = floor_div(factor + divisor / 2, divisor);
      whole = whole + Linear::of(atom) * multiple;
      rest = rest + Linear::of(atom) * (factor - multiple * divisor);
      least_rest += std::min<Int128>(factor - multiple * divisor, 0) * UINT8_MAX;
    }
    whole.constant = floor_div(sum.constant + least_rest, divisor);
    rest.constant = sum.constant - whole.constant * divisor;
    const Expr low = to_wrapping_expr(rest);
    if (!selector_.fits(low, Type::U16) || selector_.width_of(to_wrapping_expr(whole)) > 2)
      return {};
    const Var carry = selector_.values.ranges.variable_for(selector_.writer.subject.name + "_carry",
                                                           shifted(low, shift_));
    selector_.values.add_varying(carry);
    Expr result = to_wrapping_expr(whole + Linear::of(value_of(carry)));
    if (is_clamped_)
      result = make(Op::Min, {make(Op::Max, {result, integer(static_cast<Int128>(range_.lo))}),
                              integer(static_cast<Int128>(range_.hi))});
    return selector_.select(let(carry, shifted(low, shift_), result), bytes);
  }

  Lanes narrowed(int bytes) {
    const int wide = selector_.width_of(operand_);
    const int half_bits = 4 * wide;
    if (wide > 4 || wide <= std::max(bytes, selector_.writer.unit())) return {};
    if (!is_clamped_ && !is_rounded_ && shift_ == half_bits)
      return pack(selector_.select(operand_, wide),
                  wide == 4 ? "Vh_vshuffo_VhVh" : "Vb_vshuffo_VbVb");
    const bool takes_upper_half = is_rounded_ && shift_ == half_bits;
    const int own_shift = takes_upper_half ? 0 : std::min(shift_, half_bits - 1);
    const Expr operand = takes_upper_half ? operand_ : shifted(operand_, shift_ - own_shift);
    // Words become bytes by way of signed halfwords.
    const bool has_second_step =
        wide == 4 && bytes == 1 && is_clamped_ && (range_.fits(Type::U8) || range_.fits(Type::I8));
    const auto is_suitable = [&](const Rule &rule) {
      return bytes_of(rule.first) == wide &&
             (has_second_step ? rule.result == Type::I16 : range_.fits(rule.result));
    };
    const Rule *rule =
        shift_ == 0 ? selector_.find_rule(Form::Saturate, {operand}, is_suitable) : nullptr;
    const bool takes_shift = rule == nullptr && !takes_upper_half;
    if (rule == nullptr) {
      const Form form = takes_upper_half ? Form::RoundHalf
                        : is_rounded_    ? Form::RoundShiftSaturate
                                         : Form::ShiftSaturate;
      rule = selector_.find_rule(form, {operand}, is_suitable);
    }
    if (rule == nullptr) return {};
    const Lanes lanes =
        selector_.apply(*rule, {operand}, takes_shift ? integer(own_shift) : nullptr);
    if (!has_second_step) return finish_clamp(lanes, rule->result);
    return range_.fits(Type::U8)
               ? finish_clamp(pack(lanes, "Vub_vsat_VhVh"), Type::U8)
               : finish_clamp(pack(lanes, "Vb_vasr_VhVhR_sat", integer(0)), Type::I8);
  }

  Selector &selector_;
  /// The expression is `quotient_` clamped to `range_`. That is `operand_`, rounded and shifted.
  Expr quotient_;
  Range range_;
  Expr operand_;
  int shift_ = 0;
  bool is_clamped_ = false;
  bool is_rounded_ = false;
};

}  // namespace

Lanes select_fixed_point(Selector &selector, const Expr &e, int bytes) {
  return FixedPoint(selector, e).run(bytes);
}

}  // namespace sluice::hvx
