#include "passes/hvx/select/selector.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>
#include <bit>

#include "passes/analysis/work.h"
#include "passes/hvx/select/expand.h"
#include "passes/hvx/workspace.h"
#include "passes/roll/roll_loops.h"

namespace sluice::hvx {
namespace {

/// Whether `op` needs all of its operands' bits, whatever is wanted of its result.
bool needs_whole_operands(Op op) {
  return op == Op::Shr || op == Op::SatCast || (op >= Op::Min && op <= Op::Clz);
}

Expr nearest_in(const Range &range, Type type, Scalar value) {
  if (is_float(type)) return constant(type, value);
  return integer(std::clamp(integer_value(type, value), static_cast<Int128>(range.lo),
                            static_cast<Int128>(range.hi)),
                 type);
}

}  // namespace

void Selector::check_floats(const Expr &e) const {
  for (const Expr &part : e->op == Op::Let ? Exprs() : e->args)
    check_vectors_of(program, part->type, writer.subject.stage);
  check_vectors_of(program, e->type, writer.subject.stage);
}

Type Selector::lane_type(const Exprs &operands, int least_bytes) {
  if (is_float(operands[0]->type))
    return integer_type(std::max({bytes_of(operands[0]->type), least_bytes, writer.unit()}), false);
  Range range = range_of(operands[0]);
  for (const Expr &operand : operands) range = hull(range, range_of(operand));
  const Type type = narrowest_type(Type::I64, range);
  return integer_type(std::max({bytes_of(type), least_bytes, writer.unit()}), range.lo < 0);
}

Expr Selector::scalar(const std::string &name, const Expr &e) {
  return around_.scalar(name, e, is_in_loop_ ? &writer.block() : nullptr);
}

std::vector<Lanes> Selector::select_all(const Exprs &operands, int bytes) {
  std::vector<Lanes> all;
  all.reserve(operands.size());
  for (const Expr &operand : operands) all.push_back(select(operand, bytes));
  return all;
}

const Rule *Selector::find_rule(Form form, const Exprs &operands,
                                const std::function<bool(const Rule &)> &is_suitable) {
  const auto found = std::ranges::find_if(rules(), [&](const Rule &rule) {
    return rule.form == form && bytes_of(rule.result) >= writer.unit() &&
           std::ranges::all_of(operands, [&](const Expr &e) { return fits(e, rule.first); }) &&
           (!is_suitable || is_suitable(rule));
  });
  return found == rules().end() ? nullptr : &*found;
}

Lanes Selector::apply(const Rule &rule, const Exprs &operands, const Expr &scalar_operand) {
  const std::vector<Lanes> lanes = select_all(operands, bytes_of(rule.first));
  return bytes_of(rule.result) < bytes_of(rule.first)
             ? pack(lanes[0], rule.instruction, scalar_operand)
             : each(rule.instruction, lanes, scalar_operand);
}

Expr Selector::expanded(const Expr &e) {
  try {
    return expand(e, values);
  } catch (Obstacle &obstacle) {
    obstacle.stage = writer.subject.stage;
    throw;
  }
}

Lanes Selector::compute(const Var &var, const Values::Binding &binding) {
  const llvm::SaveAndRestore subject(writer.subject,
                                     {var->name, binding.stage.value_or(writer.subject.stage)});
  check_floats(binding.value);
  // What it is made of comes first, so that its comment stands over its own code.
  if (!var->comment.empty()) {
    for_each_node(binding.value, [&](const Expr &e) {
      if (e->op == Op::Variable && values.varies(e) && values.binding_of(e->vars[0]) != nullptr)
        lanes_of(e->vars[0]);
    });
    writer.block().emplace_back(Remark{var->comment});
  }
  return writer.named(var->name, select(binding.value, std::min(width_of(value_of(var)), 4)));
}

Lanes Selector::lanes_of(const Var &var) {
  if (const auto found = variables_.find(var); found != variables_.end()) return found->second;
  Lanes lanes = around_.variable(var);
  if (lanes.empty()) lanes = compute(var, *values.binding_of(var));
  return variables_[var] = lanes;
}

Exprs Selector::wide_lanes_of(const Var &var) {
  if (const auto found = wide_variables_.find(var); found != wide_variables_.end())
    return found->second;
  const Values::Binding *binding = values.binding_of(var);
  if (binding == nullptr && !lets_.contains(var)) refuse("it needs 64-bit lanes");
  Exprs parts = select_wide(*this, binding != nullptr ? binding->value : lets_.at(var));
  for (const auto &[i, part] : llvm::enumerate(parts))
    part =
        declare_record(writer.block(), part_name(var->name, i, parts.size()), "sl_hvx_wide", part);
  return wide_variables_[var] = parts;
}

/// Only a loop's body still has Lets.
Expr Selector::bind_lets(Expr e) {
  for (; e->op == Op::Let; e = Expr(e->args[1])) {
    const Var &var = e->vars[0];
    if (values.varies(e->args[0])) {
      lets_[var] = e->args[0];
      variables_[var] = compute(var, {e->args[0]});
    } else if (variables_.try_emplace(var).second) {
      const Expr value = scalar(var->name, e->args[0]);
      declare(writer.block(), var, value);
    }
  }
  return e;
}

Lanes Selector::select(const Expr &e, int bytes) {
  if (!values.varies(e) && !is_float(e->type) && bytes <= 4)
    return writer.splat(scalar(writer.subject.name + "_scalar", e), bytes);
  if (values.varies(e)) check_floats(e);
  check_vectors_of(program, e->type, writer.subject.stage);
  if (bytes > 4) refuse("it needs 64-bit lanes");
  if (is_float(e->type)) {
    writer.note_lanes(Type::F32);
    const Lanes lanes = values.varies(e) ? operation(e, width_of(e)) : select_float(*this, e);
    return writer.narrow(writer.widen(lanes, bytes, false), bytes);
  }
  const Range range = range_of(e);
  if (range.lo == range.hi)
    return writer.splat(integer(static_cast<Int128>(range.lo), e->type), bytes);
  const int wanted = needs_whole_operands(e->op) ? bytes : std::min(bytes, width_of(e));
  const Lanes lanes = operation(e, wanted);
  writer.note_lanes(integer_type(writer.bytes_in(lanes), range.lo < 0));
  return writer.narrow(writer.widen(lanes, bytes, range.lo < 0), bytes);
}

/// Gives at least the low `bytes` bytes, or else the whole value.
Lanes Selector::operation(const Expr &e, int bytes) {
  // Within a loop each term finds its own pixels, so the terms have nothing to share.
  if (const Expr reduction = is_in_loop_ && e->unrolled ? as_reduction(program, e) : nullptr)
    return loop(reduction, bytes);
  switch (e->op) {
    case Op::Let: return select(bind_lets(e), bytes);
    case Op::Variable: return lanes_of(e->vars[0]);
    case Op::Load: return around_.load(*this, e);
    case Op::Reduce: return is_shared_by_lanes(e) ? across_lanes(e) : loop(e, bytes);
    case Op::Call:
      throw Obstacle{fmt::format("{} is too large to inline", program[e->function].name),
                     writer.subject.stage};
    case Op::Extern:
      throw Obstacle{fmt::format("it calls the C function {}", e->name), writer.subject.stage};
    default: break;
  }
  if (e->op == Op::Select) {
    const std::vector<Lanes> arms = select_all({e->args[1], e->args[2]}, bytes);
    return each(
        "V_vmux_QVV",
        {writer.named(writer.subject.name + "_choice", mask(e->args[0], bytes)), arms[0], arms[1]});
  }
  if (e->type == Type::Bool)
    return each("V_vand_QV", {mask(e, bytes), writer.splat(integer(1), bytes)});
  if (is_float(e->type) || is_float(e->args[0]->type)) return select_float(*this, e);
  if (Lanes lanes = select_fixed_point(*this, e, bytes); !lanes.empty()) return lanes;
  if (needs_whole_operands(e->op) && std::ranges::any_of(e->args, [&](const Expr &arg) {
        return bytes_of(arg->type) == 8 && is_wide(arg);
      })) {
    Lanes lanes = select_wide(*this, e, true);
    for (Expr &part : lanes) part = member(part, "low", Type::Vector);
    return lanes;
  }
  switch (e->op) {
    case Op::Cast: return conversion(e, bytes);
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return select_sum(*this, e, bytes);
    case Op::Shl:
    case Op::Shr: return shift(e, bytes);
    case Op::Div:
      if (e->type == Type::U32 && e->args[1]->op != Op::Constant) return quotient(e);
      break;
    case Op::BitAnd: return each("V_vand_VV", select_all(e->args, bytes));
    case Op::BitOr: return each("V_vor_VV", select_all(e->args, bytes));
    case Op::BitXor: return each("V_vxor_VV", select_all(e->args, bytes));
    case Op::BitNot: return each("V_vnot_V", select_all(e->args, bytes));
    case Op::Min: return by_rule(Form::Min, e);
    case Op::Max: return by_rule(Form::Max, e);
    case Op::Abs: return by_rule(Form::Abs, e);
    case Op::AbsDiff: return by_rule(Form::AbsDiff, e);
    case Op::Popcount:
      if (fits(e->args[0], Type::U16) && writer.unit() <= 2)
        return apply(*find_rule(Form::Popcount, {}), e->args);
      break;
    case Op::Clz:
      if (bytes_of(e->type) == 4) return apply(*find_rule(Form::Clz, {}), e->args);
      break;
    default: break;
  }
  return select(expanded(e), bytes);
}

Lanes Selector::quotient(const Expr &e) {
  const Lanes dividend = select(e->args[0], 4);
  const Expr &divisor = e->args[1];
  if (values.varies(divisor)) {
    const auto most =
        static_cast<uint32_t>(range_of(e->args[0]).hi / std::max(range_of(divisor).lo, 1.0L));
    return each_call("divide_lanes", {dividend, select(divisor, 4)},
                     {integer(std::bit_width(most))});
  }
  const Expr value = intrinsic("sl_hvx_divisor_for", Type::Void, {divisor});
  return each_call("divide", {dividend},
                   {around_.record(writer.subject.name + "_divisor", "sl_hvx_divisor", value,
                                   is_in_loop_ ? &writer.block() : nullptr)});
}

Lanes Selector::by_rule(Form form, const Expr &e) {
  if (form == Form::Abs) {
    const Expr &operand = e->args[0];
    if (range_of(operand).lo >= 0) return select(operand, width_of(operand));
    const bool is_distance = operand->op == Op::Sub && !values.ranges.may_wrap(operand);
    if (const Rule *rule = is_distance ? find_rule(Form::AbsDiff, operand->args) : nullptr)
      return apply(*rule, operand->args);
  }
  const Rule *rule = find_rule(form, e->args);
  return rule != nullptr ? apply(*rule, e->args) : select(expanded(e), std::min(width_of(e), 4));
}

Lanes Selector::conversion(const Expr &e, int bytes) {
  const Expr &operand = e->args[0];
  if (bytes <= bytes_of(e->type) || fits(operand, e->type)) return select(operand, bytes);
  // The lanes are wider than the type, and their upper bits must follow from its own.
  if (!is_signed_integer(e->type))
    return each("V_vand_VV",
                {select(operand, bytes), writer.splat(integer(highest_integer(e->type)), bytes)});
  const Expr spare = integer(Int128{8} * (bytes - bytes_of(e->type)));
  return each(
      fmt::format("{0}_vasr_{0}R", lane_name(bytes)),
      {each(fmt::format("{0}_vasl_{0}R", lane_name(bytes)), {select(operand, bytes)}, spare)},
      spare);
}

Lanes Selector::shift(const Expr &e, int bytes) {
  const Expr &value = e->args[0];
  Expr count = cast(Type::I32, e->args[1]);
  if (!range_of(count).within(Range::between(0, bits_of(e->type) - 1)))
    count = fold(make(Op::BitAnd, {count, integer(bits_of(e->type) - 1)}));
  const auto takes_count = [&](const Rule &rule) {
    return range_of(count).hi < bits_of(rule.first);
  };
  const bool is_left = e->op == Op::Shl;
  if (values.varies(count)) {
    const Rule *rule = is_left
                           ? find_rule(Form::ShiftLeftByLane, {},
                                       [&](const Rule &each) {
                                         return takes_count(each) && bytes_of(each.result) >= bytes;
                                       })
                           : find_rule(Form::ShiftRightByLane, {value}, takes_count);
    if (rule != nullptr) return apply(*rule, {value, count});
    if (e->type != Type::U32) throw Obstacle{"it needs 64-bit lanes", writer.subject.stage};
    return each("Vw_vlsr_VwVw", select_all({value, count}, 4));
  }
  if (is_left) return select_sum(*this, e, bytes);
  // A signed shift by its lanes' width less 1 gives what any longer one would.
  const Rule *rule = find_rule(Form::ShiftRight, {value}, [&](const Rule &each) {
    return takes_count(each) || is_signed_integer(each.first);
  });
  if (rule == nullptr) throw Obstacle{"it needs 64-bit lanes", writer.subject.stage};
  if (!takes_count(*rule)) count = fold(make(Op::Min, {count, integer(bits_of(rule->first) - 1)}));
  return apply(*rule, {value}, scalar(writer.subject.name + "_shift", count));
}

Lanes Selector::narrow_mask(Lanes mask, int bytes) const {
  while (writer.bytes_in(mask) > bytes)
    mask = pack(mask, writer.bytes_in(mask) == 4 ? "Qh_vshuffe_QwQw" : "Qb_vshuffe_QhQh");
  return mask;
}

Lanes Selector::mask_of_words(const Lanes &words, int bytes) {
  return narrow_mask(each_call("mask", {words}, {}, Type::VectorMask), bytes);
}

Lanes Selector::comparison(const Expr &test, int bytes) {
  if (bytes_of(lane_type(test->args)) > 4) return mask_of_words(compare_wide(*this, test), bytes);
  const Type type = lane_type(test->args, bytes);
  const bool is_equality = test->op == Op::Eq || test->op == Op::Ne;
  std::vector<Lanes> operands = select_all(test->args, bytes_of(type));
  if (test->op == Op::Lt || test->op == Op::Ge) std::swap(operands[0], operands[1]);
  Lanes result =
      each(fmt::format("Q_vcmp_{0}_{1}{1}", is_equality ? "eq" : "gt",
                       lane_name(bytes_of(type), is_equality || is_signed_integer(type))),
           operands);
  result = narrow_mask(result, bytes);
  return test->op == Op::Ne || test->op == Op::Le || test->op == Op::Ge ? each("Q_not_Q", {result})
                                                                        : result;
}

Lanes Selector::mask(const Expr &test, int bytes) {
  const auto both = [&](const char *name) {
    return each(name, {mask(test->args[0], bytes), mask(test->args[1], bytes)});
  };
  const auto is_not_zero = [&](const Expr &e) {
    return comparison(make(range_of(e).lo < 0 ? Op::Ne : Op::Gt, {e, integer(0, e->type)}), bytes);
  };
  if (!values.varies(test)) return is_not_zero(test);
  check_floats(test);
  if (is_scalar_operation(test->op) && is_float(test->args[0]->type))
    return mask_of_words(select_float(*this, test), bytes);
  if (is_comparison(test->op)) return comparison(test, bytes);
  switch (test->op) {
    case Op::And:
    case Op::BitAnd: return both("Q_and_QQ");
    case Op::Or:
    case Op::BitOr: return both("Q_or_QQ");
    case Op::BitXor: return both("Q_xor_QQ");
    case Op::Not: return each("Q_not_Q", {mask(test->args[0], bytes)});
    case Op::Cast: return is_not_zero(test->args[0]);
    case Op::Inside: {
      const Expr &extent = test->args[1];
      const Expr end = range_of(extent).lo < 0 ? make(Op::Max, {extent, integer(0)}) : extent;
      return mask(make(Op::Lt, {cast(Type::U32, test->args[0]), cast(Type::U32, end)}), bytes);
    }
    case Op::Variable: break;
    default: return is_not_zero(test);
  }
  const Var &var = test->vars[0];
  const Values::Binding *binding = values.binding_of(var);
  if (binding == nullptr || is_in_loop_) return is_not_zero(test);
  if (!masks_.contains({var, bytes})) {
    const llvm::SaveAndRestore subject(writer.subject,
                                       {var->name, binding->stage.value_or(writer.subject.stage)});
    const Lanes lanes = mask(binding->value, bytes);
    if (!var->comment.empty()) writer.block().emplace_back(Remark{var->comment});
    masks_[{var, bytes}] = writer.named(var->name, lanes);
  }
  return masks_.at({var, bytes});
}

/// Each lane swaps with those 1, 2, 4 and so on away.
Lanes Selector::across_lanes(const Expr &reduction) {
  const Expr &term = reduction->args.back();
  const bool is_sum = reduction->reduction == Reduction::Sum;
  const Rule *rule =
      is_sum ? nullptr
             : find_rule(reduction->reduction == Reduction::Min ? Form::Min : Form::Max, {term});
  if (!is_sum && rule == nullptr) refuse("its terms do not fit signed 32-bit lanes");
  const int bytes = is_sum ? std::min(width_of(reduction), 4) : bytes_of(rule->result);
  const std::string combiner =
      is_sum ? fmt::format("{0}_vadd_{0}{0}", lane_name(bytes)) : rule->instruction;
  const Lanes parts = select(term, bytes);
  Lanes total;
  const std::string name =
      fmt::format("{}_tile_{}", writer.subject.name, name_of(reduction->reduction));
  for (const Expr &part : parts)
    writer.accumulate(name, total, total.empty() ? Lanes{part} : each(combiner, {total, {part}}));
  for (int64_t distance = bytes;
       distance < ranges_of(reduction)[0].count().value_or(0) * writer.unit(); distance *= 2)
    writer.accumulate(
        name, total,
        each(combiner,
             {total,
              {instruction("V_vdelta_VV",
                           {total[0], instruction("Vb_vsplat_R", {integer(distance)})})}}));
  return Lanes(parts.size(), total[0]);
}

/// Each lane reduces its own point's terms.
Lanes Selector::loop(const Expr &reduction, int bytes) {
  std::vector<ReductionRange> ranges = ranges_of(reduction);
  const Reduction kind = reduction->reduction;
  const bool is_modular = kind == Reduction::Sum || kind == Reduction::Prod;
  for (const ReductionRange &range : ranges) {
    if (values.varies(range.start) || values.varies(range.end))
      throw Obstacle{"the range of its reduction differs from point to point",
                     writer.subject.stage};
  }
  for_each_node(reduction, [&](const Expr &e) {
    if (e->op == Op::Variable && values.varies(e) && values.binding_of(e->vars[0]) != nullptr)
      lanes_of(e->vars[0]);
  });
  if (!is_in_loop_) around_.before_loop(*this, reduction);
  const llvm::SaveAndRestore outer_variables(variables_);
  const llvm::SaveAndRestore outer_wide_variables(wide_variables_);
  const std::string name = fmt::format("{}_{}", writer.subject.name, name_of(kind));
  const auto start = [&](const std::string &own, const Expr &first, const Range &range, int width) {
    const Var var = make_var(own, first->type, range);
    values.add_varying(var);
    writer.accumulate(own, variables_[var], select(first, width));
    return value_of(var);
  };
  const Expr &body = reduction->args.back();
  check_floats(body);
  const Type type = body->type;
  const Range range = is_modular || is_float(type) ? Range::of_type(type)
                      : finds_position(kind)       ? range_of(body)
                                                   : hull(range_of(body), range_of(reduction));
  const int width = is_modular ? bytes : width_of(value_of(make_var(name, type, range)));
  const Expr total = start(finds_position(kind) ? name + "_best" : name,
                           nearest_in(range, type, identity_of(kind, type)), range, width);
  const Expr position = finds_position(kind)
                            ? start(name, ranges[0].start, range_of(reduction), width_of(reduction))
                            : nullptr;
  Lanes result = variables_.at((position ? position : total)->vars[0]);

  // A long sum of floats keeps what its additions lose.
  Lanes lost;
  if (is_long_sum(program, reduction))
    writer.accumulate(name + "_lost", lost, writer.splat(integer(0), 4));
  const llvm::SaveAndRestore is_in_loop(is_in_loop_, true);
  const std::function<void(size_t)> write = [&](size_t depth) {
    if (depth < ranges.size()) {
      const ReductionRange &own = ranges[depth];
      For round{own.var, scalar(own.var->name + "_start", own.start),
                scalar(own.var->name + "_end", own.end)};
      round.next = next_value(own.var, round.end, own.step);
      if (own.var->loop.mapping == Mapping::Unrolled) round.hint = For::Hint::Unroll;
      // Such a loop is mostly so short that an unrolled one's remainder costs more than it saves.
      else if (!own.count())
        round.hint = For::Hint::KeepRolled;
      writer.within(round.body, [&] { write(depth + 1); });
      writer.block().emplace_back(std::move(round));
      return;
    }
    Expr term = bind_lets(body);
    Op combiner = combiner_of(kind);
    if (position) {
      const Var candidate = make_var("candidate", type, range);
      values.add_varying(candidate);
      variables_[candidate] = compute(candidate, {term});
      term = value_of(candidate);
      const Expr chosen = make(
          Op::Select, {Combiner::Part{kind}.wins(term, total), value_of(ranges[0].var), position});
      writer.accumulate(name, result, select(chosen, writer.bytes_in(result)));
      combiner = combiner == Op::Lt ? Op::Min : Op::Max;
    }
    const Lanes addend =
        lost.empty() ? Lanes()
                     : writer.named(name + "_term", each_call("addf", {select(term, 4), lost}));
    const Lanes next = lost.empty() ? select(make(combiner, {total, term}), width)
                                    : each_call("addf", {result, addend});
    if (!lost.empty()) writer.accumulate(name, lost, each_call("lostf", {next, result, addend}));
    writer.accumulate(name, variables_.at(total->vars[0]), next);
  };
  write(0);
  return result;
}

}  // namespace sluice::hvx
