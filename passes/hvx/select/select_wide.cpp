// A value that needs 64 bits on its way to a shift, a clamp or a comparison is two vectors of
// words.
#include "passes/hvx/select/selector.h"

namespace sluice::hvx {
namespace {

Expr flag(bool value) { return integer(value ? 1 : 0, Type::Bool); }

Exprs wide_call(std::string_view name, const std::vector<Exprs> &operands,
                const Exprs &scalars = {}) {
  return each_call(name, operands, scalars, Type::Void);
}

Exprs product(Selector &selector, const Expr &a, const Expr &b) {
  if (selector.is_wide(a) || selector.is_wide(b))
    return wide_call("mul64", {select_wide(selector, a), select_wide(selector, b)});
  const auto signs_of = [&](const Expr &e) {
    return Lanes(static_cast<size_t>(4 / selector.writer.unit()),
                 flag(selector.fits(e, Type::I32)));
  };
  return wide_call("product",
                   {selector.select(a, 4), signs_of(a), selector.select(b, 4), signs_of(b)});
}

Exprs saturated(Selector &selector, const Expr &e) {
  Expr value = e->args[0];
  const Range range = selector.range_of(value);
  if (range.lo < Range::of_type(e->type).lo)
    value = make(Op::Max, {value, integer(lowest_integer(e->type), value->type)});
  if (range.hi > Range::of_type(e->type).hi)
    value = make(Op::Min, {value, integer(highest_integer(e->type), value->type)});
  return select_wide(selector, value, value != e->args[0]);
}

}  // namespace

Exprs select_wide(Selector &selector, const Expr &e, bool is_whole) {
  if (!selector.values.varies(e)) {
    const Expr scalar =
        selector.scalar(selector.writer.subject.name + "_scalar", cast(Type::I64, e));
    return Exprs(static_cast<size_t>(4 / selector.writer.unit()),
                 intrinsic("sl_hvx_splat64", Type::Void, {scalar}));
  }
  if (!is_whole && !selector.is_wide(e))
    return wide_call("extend", {selector.select(e, 4)}, {flag(selector.range_of(e).lo < 0)});
  const auto operand = [&](size_t i) { return select_wide(selector, e->args[i]); };
  const Expr is_signed = flag(is_signed_integer(e->type));
  switch (e->args.empty() || !is_float(e->args[0]->type) ? e->op : Op::Call) {
    case Op::Variable: return selector.wide_lanes_of(e->vars[0]);
    case Op::Cast: return operand(0);
    case Op::SatCast: return saturated(selector, e);
    case Op::Neg:
      return wide_call("sub64", {select_wide(selector, integer(0, e->type)), operand(0)});
    case Op::Add: return wide_call("add64", {operand(0), operand(1)});
    case Op::Sub: return wide_call("sub64", {operand(0), operand(1)});
    case Op::Mul: return product(selector, e->args[0], e->args[1]);
    case Op::Min: return wide_call("min64", {operand(0), operand(1)}, {is_signed});
    case Op::Max: return wide_call("max64", {operand(0), operand(1)}, {is_signed});
    case Op::Shl: return wide_call("shl64", {operand(0), selector.select(e->args[1], 4)});
    case Op::Shr:
      if (bytes_of(e->type) != 8) break;
      return wide_call("shr64", {operand(0), selector.select(e->args[1], 4)}, {is_signed});
    case Op::Select: {
      const Lanes test = selector.select(make(Op::Neg, {cast(Type::I32, e->args[0])}), 4);
      return wide_call("choose64", {test, operand(1), operand(2)});
    }
    default: break;
  }
  selector.refuse("it needs 64-bit lanes");
}

Lanes compare_wide(Selector &selector, const Expr &test) {
  std::vector operands{select_wide(selector, test->args[0]), select_wide(selector, test->args[1])};
  if (test->op == Op::Gt || test->op == Op::Le) std::swap(operands[0], operands[1]);
  const Lanes holds =
      test->op == Op::Eq || test->op == Op::Ne
          ? each_call("equal64", operands)
          : each_call("less64", operands, {flag(is_signed_integer(test->args[0]->type))});
  return test->op == Op::Ne || test->op == Op::Le || test->op == Op::Ge ? each("V_vnot_V", {holds})
                                                                        : holds;
}

}  // namespace sluice::hvx
