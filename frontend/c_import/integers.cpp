#include "frontend/c_import/integers.h"

namespace sluice {
namespace {

using llvm::dyn_cast;

/// No array is this long, and Int128 holds a sum of products of numbers below it.
constexpr Int128 largest_factor = Int128{1} << 56;

Expr wide(const Linear &value) { return cast(Type::I64, to_expr(value)); }

bool is_modest(const Linear &value) {
  const auto is_small = [](Int128 factor) {
    return factor > -largest_factor && factor < largest_factor;
  };
  return is_small(value.constant) &&
         std::ranges::all_of(value.terms, is_small, &Linear::Term::factor);
}

std::optional<Number> if_modest(const Number &number) {
  return is_modest(number.lo) && is_modest(number.hi) && is_modest(number.value)
             ? std::optional(number)
             : std::nullopt;
}

Exprs provisos_of(const Number &a, const Number &b) {
  Exprs both = a.provisos;
  for (const Expr &proviso : b.provisos) add_unique(both, proviso);
  return both;
}

Number operator*(const Number &a, const Number &b) {
  if (b.value.is_constant() && !a.value.is_constant()) return b * a;
  if (a.value.is_constant()) {
    const Int128 factor = a.value.constant;
    return {(factor < 0 ? b.hi : b.lo) * factor, (factor < 0 ? b.lo : b.hi) * factor,
            b.value * factor, provisos_of(a, b)};
  }
  Number result{product(a.lo, b.lo), product(a.lo, b.lo), product(a.value, b.value),
                provisos_of(a, b)};
  for (const Linear &corner : {product(a.lo, b.hi), product(a.hi, b.lo), product(a.hi, b.hi)}) {
    result.lo = either(Op::Min, result.lo, corner);
    result.hi = either(Op::Max, result.hi, corner);
  }
  return result;
}

}  // namespace

Number operator+(const Number &a, const Number &b) {
  return {a.lo + b.lo, a.hi + b.hi, a.value + b.value, provisos_of(a, b)};
}

Number operator-(const Number &a) { return {a.hi * -1, a.lo * -1, a.value * -1, a.provisos}; }

Linear either(Op op, const Linear &a, const Linear &b) {
  const Linear excess = a - b;
  if (excess.is_constant()) return (excess.constant < 0) == (op == Op::Min) ? a : b;
  return Linear::of(make(op, {wide(a), wide(b)}));
}

void Integers::define(const clang::VarDecl &variable) {
  const std::optional<Number> number = residue(variable.getInit());
  if (!number) return;
  define(variable, *number);
  if (!cannot_wrap(variable.getInit())) may_wrap_.insert(&variable);
}

std::optional<Number> Integers::value(const clang::Expr *e) const {
  if (clang::Expr::EvalResult result; e->EvaluateAsInt(result, context_)) {
    const std::optional<int64_t> known = result.Val.getInt().tryExtValue();
    return known ? if_modest(Number::exactly(Linear::of(*known))) : std::nullopt;
  }
  std::optional<Number> number = residue(e);
  return number && !cannot_wrap(e) ? within(*number, e->getType()) : number;
}

std::optional<Number> Integers::offset(const clang::Expr *e) const {
  return context_.getTypeSize(e->getType()) == 64 ? residue(e) : value(e);
}

Number Integers::within(Number number, clang::QualType type) const {
  const auto bytes = static_cast<int>(context_.getTypeSize(type) / 8);
  const Type own = integer_type(bytes, type->isSignedIntegerOrEnumerationType());
  const auto limit = [&](Op op, const Linear &bound, Int128 most) {
    add_unique(number.provisos, make(op, {wide(bound), integer(most, Type::I64)}));
  };
  // Bounds are worked out in i64.
  if (own != Type::I64) limit(Op::Ge, number.lo, lowest_integer(own));
  if (bytes < 8) limit(Op::Le, number.hi, highest_integer(own));
  return number;
}

/// Signed arithmetic that overflows is undefined.
bool Integers::cannot_wrap(const clang::Expr *e) const {
  e = e->IgnoreParens();
  if (clang::Expr::EvalResult result; e->EvaluateAsInt(result, context_))
    return result.Val.getInt().isSigned() || !result.Val.getInt().isSignBitSet();
  if (const auto *conversion = dyn_cast<clang::CastExpr>(e)) {
    const clang::Expr *operand = conversion->getSubExpr();
    if (context_.hasSameUnqualifiedType(e->getType(), operand->getType()))
      return cannot_wrap(operand);
    return context_.getTypeSize(e->getType()) > context_.getTypeSize(operand->getType()) &&
           (e->getType()->isSignedIntegerType() || operand->getType()->isUnsignedIntegerType());
  }
  if (const clang::VarDecl *variable = variable_in(e))
    return !may_wrap_.contains(variable) &&
           (e->getType()->isSignedIntegerType() || context_.getTypeSize(e->getType()) < 64);
  return e->getType()->isSignedIntegerType();
}

std::optional<Number> Integers::residue(const clang::Expr *e) const {
  e = e->IgnoreParens();
  if (!e->getType()->isIntegerType() || !scalar_type_of(context_, e->getType())) return {};
  if (clang::Expr::EvalResult result; e->EvaluateAsInt(result, context_))
    return if_modest(Number::exactly(Linear::of(result.Val.getInt().getSExtValue())));
  if (e->getType()->isBooleanType()) return std::nullopt;
  if (const auto *conversion = dyn_cast<clang::CastExpr>(e)) {
    const clang::Expr *operand = conversion->getSubExpr();
    if (!operand->getType()->isIntegerType()) return std::nullopt;
    const bool widens =
        context_.getTypeSize(e->getType()) > context_.getTypeSize(operand->getType());
    return widens ? value(operand) : residue(operand);
  }
  if (const auto found = known_.find(variable_in(e)); found != known_.end()) return found->second;
  const std::optional<Number> result = arithmetic(e);
  return result ? if_modest(*result) : std::nullopt;
}

std::optional<Number> Integers::arithmetic(const clang::Expr *e) const {
  const auto operand = [&](const clang::Expr *each) {
    return e->getType()->isSignedIntegerType() ? value(each) : residue(each);
  };
  if (const auto *unary = dyn_cast<clang::UnaryOperator>(e)) {
    const std::optional<Number> a =
        unary->getOpcode() == clang::UO_Minus ? operand(unary->getSubExpr()) : std::nullopt;
    return a ? std::optional(-*a) : std::nullopt;
  }
  const auto *binary = dyn_cast<clang::BinaryOperator>(e);
  if (binary == nullptr) return std::nullopt;
  const std::optional<Number> a = operand(binary->getLHS());
  const std::optional<Number> b = operand(binary->getRHS());
  if (!a || !b) return std::nullopt;
  switch (binary->getOpcode()) {
    case clang::BO_Add: return *a + *b;
    case clang::BO_Sub: return *a + -*b;
    case clang::BO_Mul: return *a * *b;
    default: return std::nullopt;
  }
}

}  // namespace sluice
