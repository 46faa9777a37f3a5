// Floats are words, and f16s halfwords. The runtime has a function for each operation on them.
#include <fmt/format.h>

#include "passes/hvx/select/selector.h"

namespace sluice::hvx {
namespace {

/// The value of `e` as f32, if it is a number of any type.
Lanes as_f32(Selector &selector, const Expr &e) {
  if (!selector.values.varies(e)) {
    const Expr scalar =
        selector.scalar(selector.writer.subject.name + "_scalar", cast(Type::F32, e));
    return Lanes(static_cast<size_t>(4 / selector.writer.unit()),
                 intrinsic("sl_hvx_float", Type::Vector, {scalar}));
  }
  const Lanes words = selector.select(e, 4);
  if (is_float(e->type)) return e->type == Type::F16 ? each_call("half_to_float", {words}) : words;
  constexpr int64_t short_limit = 1 << 22;
  if (selector.range_of(e).within(Range::between(-short_limit, short_limit)))
    return each_call("short_to_float", {words});
  if (selector.is_wide(e)) selector.refuse("it needs 64-bit lanes");
  return each_call("to_float", {words}, {integer(selector.range_of(e).lo < 0 ? 1 : 0, Type::Bool)});
}

Lanes to_integer(Selector &selector, const Lanes &floats, Type type) {
  if (bytes_of(type) == 8) selector.refuse("it needs 64-bit lanes");
  Lanes words = each_call("to_word", {floats}, {integer(type == Type::U32 ? 0 : 1, Type::Bool)});
  if (bytes_of(type) == 4) return words;
  words = each("Vw_vmax_VwVw", {words, selector.writer.splat(integer(lowest_integer(type)), 4)});
  return each("Vw_vmin_VwVw", {words, selector.writer.splat(integer(highest_integer(type)), 4)});
}

Lanes operation(Selector &selector, const Expr &e) {
  if (!selector.values.varies(e)) return as_f32(selector, e);
  std::vector<Lanes> args;
  for (const Expr &arg : e->args) args.push_back(as_f32(selector, arg));
  switch (e->op) {
    case Op::Cast:
    case Op::SatCast:
      if (e->type == Type::Bool)
        return each("V_vnot_V",
                    {each_call("equalf", {args[0], selector.writer.splat(integer(0), 4)})});
      return is_float(e->type) ? args[0] : to_integer(selector, args[0], e->type);
    case Op::Eq: return each_call("equalf", args);
    case Op::Ne: return each("V_vnot_V", {each_call("equalf", args)});
    case Op::Lt: return each_call("lessf", args);
    case Op::Le: return each_call("at_mostf", args);
    case Op::Gt: return each_call("lessf", {args[1], args[0]});
    case Op::Ge: return each_call("at_mostf", {args[1], args[0]});
    case Op::Neg: return each_call("negf", args);
    case Op::Add: return each_call("addf", args);
    case Op::Sub: return each_call("subf", args);
    case Op::Mul: return each_call("mulf", args);
    case Op::AbsDiff: return each_call("absf", {each_call("subf", args)});
    case Op::Lerp: {
      const Lanes start = selector.writer.named(selector.writer.subject.name + "_start", args[0]);
      return each_call("addf",
                       {start, each_call("mulf", {args[2], each_call("subf", {args[1], start})})});
    }
    case Op::Mod:
    case Op::Fma:
      selector.refuse(
          fmt::format("HVX has no exact {} of floats", e->op == Op::Fma ? "fma" : "remainder"));
    case Op::Div:
    case Op::Sqrt:
      if (selector.program.is_strict)
        selector.refuse("its quotients or roots must have the bits of ref");
      return each_call(e->op == Op::Div ? "divf" : "sqrtf", args);
    default:
      if (!is_scalar_operation(e->op))
        selector.refuse("each step of its loop needs the one before");
      return each_call(fmt::format("{}f", name_of(e->op)), args);
  }
}

}  // namespace

Lanes select_float(Selector &selector, const Expr &e) {
  const Lanes lanes = operation(selector, e);
  return e->type == Type::F16 ? each_call("float_to_half", {lanes}) : lanes;
}

}  // namespace sluice::hvx
