#include "passes/hvx/selector.h"

#include <fmt/format.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <utility>

#include "passes/hvx/expand.h"

namespace sluice::hvx {
namespace {

/// A longer sum is written one term to a statement.
constexpr size_t most_nested_terms = 3;

size_t width_of(Type type) { return static_cast<size_t>(bytes_of(type)); }

/// An instruction whose result and two operands have the same lanes.
std::string binary(std::string_view operation, Type type) {
  return fmt::format("{0}_{1}_{0}{0}", lane_name(type), operation);
}

std::string wrapping(std::string_view operation, size_t bytes) {
  return binary(operation, integer_type(static_cast<int>(bytes), true));
}

/// A scalar register of four byte weights: `first` and `second`, twice.
Expr byte_weights(Int128 first, Int128 second) {
  return intrinsic("sl_hvx_weights", Type::I32, {integer(first), integer(second)});
}

bool fits(Int128 value, Type type) { return Range::between(value, value).fits(type); }

}  // namespace

bool Selector::varies(const Expr &e) const {
  return contains(e, [&](const Expr &node) {
    return node->op == Op::Variable &&
           (node->vars[0] == around_.column || variables_.contains(node->vars[0]));
  });
}

void Selector::require_integers(const Expr &e) {
  const auto is_real = [](const Expr &part) { return is_float(part->type); };
  if (is_real(e) || std::ranges::any_of(e->args, is_real))
    throw Obstacle{"it computes with floats, which HVX v66 has no vectors of"};
}

void Selector::require_no_guarded_read(const Expr &e) const {
  const auto reads_memory = [&](const Expr &node) {
    return (node->op == Op::Read || node->op == Op::Load) && !around_.is_staged(node->array);
  };
  if (e->guards && std::any_of(e->args.begin() + 1, e->args.end(),
                               [&](const Expr &arm) { return contains(arm, reads_memory); })) {
    throw Obstacle{"it reads memory under a guard"};
  }
}

Type Selector::narrowest(const Expr &e) {
  return e->type == Type::Bool ? Type::U8 : narrowest_type(e->type, ranges_.of(e));
}

Type Selector::common_lanes(const Exprs &operands, int least_bytes) {
  Range range = ranges_.of(operands[0]);
  for (const Expr &operand : operands) range = hull(range, ranges_.of(operand));
  const Type type =
      operands[0]->type == Type::Bool ? Type::U8 : narrowest_type(operands[0]->type, range);
  if (bytes_of(type) > 4) throw Obstacle{"it needs 64-bit lanes"};
  return bytes_of(type) < least_bytes ? integer_type(least_bytes, true) : type;
}

std::vector<Lanes> Selector::select_all(const Exprs &operands, size_t bytes) {
  std::vector<Lanes> all;
  for (const Expr &operand : operands) all.push_back(select(operand, bytes));
  return all;
}

Expr Selector::bind_lets(Expr e) {
  for (; e->op == Op::Let; e = Expr(e->args[1])) {
    const Var &var = e->vars[0];
    if (!var->comment.empty()) writer_.block().emplace_back(Remark{var->comment});
    if (!varies(e->args[0])) {
      declare(writer_.block(), var, around_.scalar(e->args[0]));
      continue;
    }
    require_integers(e->args[0]);
    const llvm::SaveAndRestore subject(writer_.subject, var->name);
    variables_[var] =
        writer_.named(var->name, select(e->args[0], width_of(common_lanes({value_of(var)}))));
  }
  return e;
}

Lanes Selector::select(const Expr &e, size_t bytes) {
  if (!varies(e) && !is_float(e->type)) return splat(around_.scalar(e), bytes);
  require_integers(e);
  const Type own = narrowest(e);
  if (width_of(own) < bytes)
    return writer_.widen(select(e, width_of(own)), bytes, is_signed_integer(own));
  return narrow(select_operation(e, bytes), bytes);
}

/// Gives lanes of `bytes` or wider.
Lanes Selector::select_operation(const Expr &e, size_t bytes) {
  require_no_guarded_read(e);
  switch (e->op) {
    case Op::Let: return select(bind_lets(e), bytes);
    case Op::Variable:
      return e->vars[0] == around_.column ? columns(bytes) : variables_.at(e->vars[0]);
    case Op::Read:
    case Op::Load:
      if (around_.is_staged(e->array)) return around_.load(e);
      throw Obstacle{fmt::format("it reads {} at places that are not side by side in a line buffer",
                                 program_[e->array].name)};
    case Op::Call:
      throw Obstacle{fmt::format("{} is too large to inline", program_[e->function].name)};
    case Op::Extern: throw Obstacle{fmt::format("it calls the C function {}", e->name)};
    case Op::Reduce: throw Obstacle{"it has a reduction that stays a loop"};
    default: break;
  }
  if (e->op == Op::Select || e->type == Type::Bool) {
    const Exprs arms =
        e->op == Op::Select ? Exprs{e->args[1], e->args[2]} : Exprs{integer(1), integer(0)};
    const Expr &test = e->op == Op::Select ? e->args[0] : e;
    const size_t work = std::max(bytes, mask_bytes(test));
    return each("V_vmux_QVV", {mask(test, work), select(arms[0], work), select(arms[1], work)});
  }
  switch (e->op) {
    case Op::Cast: return select(e->args[0], bytes);
    case Op::SatCast: return saturate(e, bytes);
    case Op::Mul:
      if (e->args[0]->op != Op::Constant && e->args[1]->op != Op::Constant)
        return product(e, bytes);
      [[fallthrough]];
    case Op::Neg:
    case Op::Add:
    case Op::Sub: return weighted_sum(e, bytes);
    case Op::Div:
    case Op::Mod: return select(expand_division(e, ranges_), bytes);
    case Op::Shl:
    case Op::Shr: return shift(e, bytes);
    case Op::BitAnd: return each("V_vand_VV", select_all(e->args, bytes));
    case Op::BitOr: return each("V_vor_VV", select_all(e->args, bytes));
    case Op::BitXor: return each("V_vxor_VV", select_all(e->args, bytes));
    case Op::BitNot: return each("V_vnot_V", select_all(e->args, bytes));
    case Op::Min:
    case Op::Max: return extremum(e);
    case Op::Abs: return distance({e->args[0], integer(0, e->type)});
    case Op::AbsDiff: return distance(e->args);
    default: throw Obstacle{fmt::format("it uses {}", name_of(e->op))};
  }
}

Lanes Selector::columns(size_t bytes) {
  const Lanes steps = writer_.widen(
      writer_.named("lane", {intrinsic("sl_hvx_lane_numbers", Type::Vector, {})}), bytes, false);
  return each(wrapping("vadd", bytes), {splat(value_of(around_.column), bytes), steps});
}

Lanes Selector::weighted_sum(const Expr &e, size_t bytes) {
  Linear linear = linearize(e);
  if (std::ranges::any_of(linear.terms,
                          [](const Linear::Term &term) { return term.factor * term.factor != 1; }))
    bytes = std::max<size_t>(bytes, 2);
  const auto wrapped = [&](Int128 value) {
    return Int128{
        llvm::SignExtend64(static_cast<uint64_t>(value), static_cast<unsigned>(8 * bytes))};
  };
  for (Linear::Term &term : linear.terms) term.factor = wrapped(term.factor);

  Lanes sum = bytes == 2 ? sum_of_bytes(linear.terms) : Lanes{};
  // A term of weight 1 starts a sum for nothing.
  const auto plain = std::ranges::find(linear.terms, 1, &Linear::Term::factor);
  if (sum.empty() && plain != linear.terms.end())
    std::rotate(linear.terms.begin(), plain, plain + 1);
  // The constant comes early, while the later terms are still being loaded.
  if (wrapped(linear.constant) != 0 || (sum.empty() && linear.terms.empty())) {
    linear.terms.insert(linear.terms.begin() + (linear.terms.empty() ? 0 : 1),
                        {integer(wrapped(linear.constant))});
  }
  Lanes accumulator;
  for (size_t i = 0; i < linear.terms.size(); i++) {
    sum = add_term(sum, linear.terms[i], bytes);
    if (linear.terms.size() <= most_nested_terms || (i == 0 && linear.terms[0].factor == 1))
      continue;
    writer_.accumulate(writer_.subject + "_total", accumulator, sum);
    sum = accumulator;
  }
  return sum;
}

/// Takes the terms that are bytes with small weights, which widen as they multiply, two at a time.
Lanes Selector::sum_of_bytes(std::vector<Linear::Term> &terms) {
  std::vector<Linear::Term> taken;
  for (const Linear::Term &term : std::exchange(terms, {})) {
    (narrowest(term.atom) == Type::U8 && fits(term.factor, Type::I8) && varies(term.atom) ? taken
                                                                                          : terms)
        .push_back(term);
  }
  if (taken.empty()) return {};
  const std::string name = writer_.subject + "_sum";
  Lanes sum;
  for (size_t i = 0; i < taken.size(); i += 2) {
    const bool has_partner = i + 1 < taken.size();
    Exprs args{select(taken[i].atom, 1)[0],
               byte_weights(taken[i].factor, taken[has_partner ? i + 1 : i].factor)};
    if (has_partner) args[0] = pair_op("W_vcombine_VV", {select(taken[i + 1].atom, 1)[0], args[0]});
    args.insert(args.begin(), sum.begin(), sum.end());
    const Expr step =
        pair_op(fmt::format("Wh_{}{}{}Rb", has_partner ? "vmpa" : "vmpy",
                            sum.empty() ? "_" : "acc_Wh", has_partner ? "Wub" : "Vub"),
                args);
    if (taken.size() <= 2) return writer_.halves(name, step);
    writer_.accumulate(name, sum, {step});
  }
  return writer_.halves(name, sum[0]);
}

Lanes Selector::add_term(const Lanes &sum, const Linear::Term &term, size_t bytes) {
  Lanes value = select(term.atom, bytes);
  if (term.factor == -1)
    return each(wrapping("vsub", bytes), {sum.empty() ? splat(integer(0), bytes) : sum, value});
  if (term.factor != 1 && fits(term.factor, Type::I8)) {
    const std::string lanes = lane_name(integer_type(static_cast<int>(bytes), true));
    const Expr weights = byte_weights(term.factor, term.factor);
    return sum.empty() ? each(fmt::format("{0}_vmpyi_{0}Rb", lanes), {value}, weights)
                       : each(fmt::format("{0}_vmpyiacc_{0}{0}Rb", lanes), {sum, value}, weights);
  }
  if (term.factor != 1) value = multiply(value, splat(integer(term.factor), bytes));
  return sum.empty() ? value : each(wrapping("vadd", bytes), {sum, value});
}

Lanes Selector::multiply(const Lanes &a, const Lanes &b) {
  if (a.size() == 2) return each("Vh_vmpyi_VhVh", {a, b});
  const Lanes left = writer_.named(writer_.subject + "_multiplicand", a);
  const Lanes right = writer_.named(writer_.subject + "_multiplier", b);
  return each("Vw_vmpyieacc_VwVwVuh", {each("Vw_vmpyieo_VhVh", {left, right}), left, right});
}

Lanes Selector::product(const Expr &e, size_t bytes) {
  if (narrowest(e->args[0]) == Type::U8 && narrowest(e->args[1]) == Type::U8) {
    return writer_.halves(
        writer_.subject + "_product",
        pair_op("Wuh_vmpy_VubVub", {select(e->args[0], 1)[0], select(e->args[1], 1)[0]}));
  }
  const std::vector<Lanes> operands = select_all(e->args, std::max<size_t>(bytes, 2));
  return multiply(operands[0], operands[1]);
}

Lanes Selector::shift(const Expr &e, size_t bytes) {
  const Expr &value = e->args[0];
  const int last_bit = bits_of(e->type) - 1;
  const Expr count = fold(make(Op::BitAnd, {e->args[1], integer(last_bit, e->args[1]->type)}));
  const std::optional<int64_t> distance = as_integer(count);
  if (!distance) {
    if (bytes_of(e->type) > 4) throw Obstacle{"it needs 64-bit lanes"};
    const char *instruction = e->op == Op::Shl ? "vasl" : e->type == Type::I32 ? "vasr" : "vlsr";
    return each(binary(instruction, Type::I32), select_all({value, count}, 4));
  }
  if (e->op == Op::Shl) {
    const size_t work = std::max<size_t>(bytes, 2);
    if (*distance >= static_cast<int64_t>(8 * work)) return splat(integer(0), work);
    return each(work == 2 ? "Vh_vasl_VhR" : "Vw_vasl_VwR", {select(value, work)},
                integer(*distance));
  }
  const auto is_halfword = [&](const Expr &factor) { return ranges_.of(factor).fits(Type::U16); };
  if (value->op == Op::Mul && *distance >= 16 && *distance < 32 && !ranges_.may_wrap(value) &&
      std::ranges::all_of(value->args, is_halfword))
    return high_product(value, *distance - 16);

  const Type type = common_lanes({value}, ranges_.of(value).lo < 0 ? 2 : 1);
  const Lanes lanes = select(value, width_of(type));
  if (*distance >= bits_of(type) && !is_signed_integer(type)) return splat(integer(0), bytes);
  if (*distance == bits_of(type) / 2 && bytes < lanes.size())
    return pack(lanes, lanes.size() == 4 ? "Vh_vshuffo_VhVh" : "Vb_vshuffo_VbVb");
  const std::string instruction =
      fmt::format("{0}_{1}_{0}R", lane_name(type), is_signed_integer(type) ? "vasr" : "vlsr");
  return each(instruction, {lanes}, integer(std::min<int64_t>(*distance, bits_of(type) - 1)));
}

/// The high halves of products of halfwords, shifted further right by `shift`.
Lanes Selector::high_product(const Expr &product, int64_t shift) {
  const std::vector<Lanes> factors = select_all(product->args, 2);
  Lanes high;
  for (size_t part = 0; part < 2; part++) {
    const Lanes wide =
        writer_.halves(writer_.subject + (part == 0 ? "_even" : "_odd") + "_product",
                       pair_op("Wuw_vmpy_VuhVuh", {factors[0][part], factors[1][part]}));
    high.push_back(pack(wide, "Vh_vshuffo_VhVh")[0]);
  }
  return shift == 0 ? high : each("Vuh_vlsr_VuhR", {high}, integer(shift));
}

Lanes Selector::extremum(const Expr &e) {
  const Type type = common_lanes(e->args);
  const std::vector<Lanes> operands = select_all(e->args, width_of(type));
  if (type != Type::U32) return each(binary(e->op == Op::Min ? "vmin" : "vmax", type), operands);
  const Lanes a = writer_.named(writer_.subject + "_first", operands[0]);
  const Lanes b = writer_.named(writer_.subject + "_second", operands[1]);
  return each(
      "V_vmux_QVV",
      {each("Q_vcmp_gt_VuwVuw", e->op == Op::Min ? std::vector{b, a} : std::vector{a, b}), a, b});
}

Lanes Selector::distance(const Exprs &operands) {
  Type type = common_lanes(operands);
  if (type == Type::I8) type = Type::I16;
  if (type == Type::U32)
    return select(make(Op::Sub, {make(Op::Max, operands), make(Op::Min, operands)}), 4);
  const std::string instruction = fmt::format(
      "{0}_vabsdiff_{1}{1}", lane_name(integer_type(bytes_of(type), false)), lane_name(type));
  return each(instruction, select_all(operands, width_of(type)));
}

Lanes Selector::saturate(const Expr &e, size_t bytes) {
  const Range range = ranges_.of(e->args[0]);
  if (e->type == Type::U8 && range.fits(Type::I16) && !range.fits(Type::U8))
    return pack(select(e->args[0], 2), "Vub_vsat_VhVh");
  if (e->type == Type::I16 && range.fits(Type::I32) && !range.fits(Type::I16))
    return pack(select(e->args[0], 4), "Vh_vsat_VwVw");
  return select(expand_saturation(e, ranges_), bytes);
}

/// The narrowest lanes in which `test` can be a mask.
size_t Selector::mask_bytes(const Expr &test) {
  if (!varies(test) || test->op == Op::Select || test->op == Op::Let || test->op == Op::Reduce)
    return 1;
  require_integers(test);
  if (is_comparison(test->op)) return width_of(common_lanes(test->args));
  size_t bytes = 1;
  for (const Expr &arg : test->args)
    bytes = std::max(bytes, arg->type == Type::Bool ? mask_bytes(arg) : 1);
  return bytes;
}

Lanes Selector::mask(const Expr &test, size_t bytes) {
  const auto lanes = [&](bool is_signed) {
    return lane_name(integer_type(static_cast<int>(bytes), is_signed));
  };
  const auto both = [&](const char *instruction) {
    return each(instruction, {mask(test->args[0], bytes), mask(test->args[1], bytes)});
  };
  if (varies(test)) require_no_guarded_read(test);
  switch (varies(test) ? test->op : Op::Constant) {
    case Op::And:
    case Op::BitAnd: return both("Q_and_QQ");
    case Op::Or:
    case Op::BitOr: return both("Q_or_QQ");
    case Op::BitXor: return both("Q_xor_QQ");
    case Op::Not: return each("Q_not_Q", {mask(test->args[0], bytes)});
    case Op::Ne: return each("Q_not_Q", {mask(make(Op::Eq, test->args), bytes)});
    case Op::Le: return each("Q_not_Q", {mask(make(Op::Gt, test->args), bytes)});
    case Op::Ge: return each("Q_not_Q", {mask(make(Op::Lt, test->args), bytes)});
    case Op::Lt: return mask(make(Op::Gt, {test->args[1], test->args[0]}), bytes);
    case Op::Eq:
      return each(fmt::format("Q_vcmp_eq_{0}{0}", lanes(true)), select_all(test->args, bytes));
    case Op::Gt:
      return each(
          fmt::format("Q_vcmp_gt_{0}{0}", lanes(is_signed_integer(common_lanes(test->args)))),
          select_all(test->args, bytes));
    case Op::Cast:
    case Op::Inside: throw Obstacle{fmt::format("it uses {}", name_of(test->op))};
    default:
      return each(fmt::format("Q_vcmp_gt_{0}{0}", lanes(false)),
                  {select(test, bytes), splat(integer(0), bytes)});
  }
}

}  // namespace sluice::hvx
