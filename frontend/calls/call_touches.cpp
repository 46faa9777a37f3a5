#include "frontend/calls/call_touches.h"

#include <fmt/format.h>

#include "ir/diagnostics/diagnostic_codes.h"
#include "ir/linear.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

class TouchList {
 public:
  TouchList(const CFunction &function, const HostCall &call, const Exprs &shape,
            const Program &program, const Span &span)
      : function_(function), call_(call), shape_(shape), span_(span), ranges_(program) {}

  void add(const CTouch &source) {
    const Expr lo = with_arguments(source.elements.lo);
    const Expr hi = with_arguments(source.elements.hi);
    const std::optional<Exprs> doubts = doubts_among(source.provisos);
    // What is always touched is within the array, so its bounds cannot overflow.
    if (!lo || !hi || !doubts || (!source.is_certain && (may_overflow(lo) || may_overflow(hi))))
      return touches.push_back({.is_write = source.is_write});
    Touch touch{{lo, hi}, source.is_write, source.is_write && source.is_certain};
    if (doubts->empty()) {
      if (source.is_certain) require_inside(touch);
      return touches.push_back(touch);
    }
    const auto unless_wrapped = [&](const Expr &bound, const Expr &otherwise) {
      return make(Op::Select,
                  {join(Op::And, *doubts), cast(Type::I64, bound), cast(Type::I64, otherwise)});
    };
    if (touch.is_certain) {
      touches.push_back({{integer(0), unless_wrapped(integer(-1), last())}, true});
      touch.elements.hi = unless_wrapped(hi, integer(-1));
    } else {
      touch.elements = {is_integer_value(lo, 0) ? lo : unless_wrapped(lo, integer(0)),
                        unless_wrapped(hi, last())};
    }
    touches.push_back(touch);
  }

  std::vector<Touch> touches;

 private:
  /// Null if it needs a value that only C knows.
  [[nodiscard]] Expr with_arguments(Expr e) const {
    for (size_t i = 0; e && i < function_.parameters.size(); i++) {
      const Var &var = function_.parameters[i].var;
      const Expr &value = call_.arguments[i].value;
      if (uses(e, var)) e = value ? rewrite(substitute(e, {var}, {value}), fold) : nullptr;
    }
    return e;
  }

  /// The provisos that must wait for the call. None if one fails, or cannot be worked out.
  std::optional<Exprs> doubts_among(const Exprs &provisos) {
    Exprs doubts;
    for (const Expr &source : provisos) {
      const Expr bound = with_arguments(source->args[0]);
      if (!bound || may_overflow(bound)) return std::nullopt;
      const Range range = ranges_.of(bound);
      const long double limit = ranges_.of(source->args[1]).lo;
      if (source->op == Op::Ge ? range.hi < limit : range.lo > limit) return std::nullopt;
      if (source->op == Op::Ge ? range.lo < limit : range.hi > limit)
        doubts.push_back(with_args(source, {bound, source->args[1]}));
    }
    return doubts;
  }

  bool may_overflow(const Expr &bound) {
    return contains(bound, [&](const Expr &e) {
      return e->type == Type::I64 && e->op >= Op::Neg && e->op <= Op::Mul && ranges_.may_wrap(e);
    });
  }

  void require_inside(const Touch &touch) {
    const std::optional<int64_t> first = as_integer(touch.elements.lo);
    if (!first || *first >= 0 ||
        ranges_.of(touch.elements.hi).hi < ranges_.of(touch.elements.lo).lo)
      return;
    throw InputError(Code::OutOfBounds, span_,
                     fmt::format("'{}' {} element {} of this argument, but gets nothing before "
                                 "element 0; pass a slice that starts earlier",
                                 function_.name, touch.is_write ? "writes" : "reads", *first));
  }

  [[nodiscard]] Expr last() const {
    Linear count = Linear::of(1);
    for (const Expr &extent : shape_) count = product(count, Linear::of(extent));
    return to_expr(count - 1);
  }

  const CFunction &function_;
  const HostCall &call_;
  const Exprs &shape_;
  const Span &span_;
  Ranges ranges_;
};

}  // namespace

std::vector<Touch> touches_of(const CFunction &function, const HostCall &call, size_t position,
                              const Exprs &shape, const Program &program, const Span &span) {
  TouchList list(function, call, shape, program, span);
  for (const CTouch &touch : function.parameters[position].touches) list.add(touch);
  return list.touches;
}

}  // namespace sluice
