// Which elements a function's body may read, may write and must write through its pointers. A
// pointer that is used in any way not understood here keeps all that its type allows.
#include <clang/Basic/Builtins.h>
#include <llvm/Support/SaveAndRestore.h>

#include "frontend/c_import/clang_ast.h"
#include "ir/linear.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::dyn_cast_or_null;
using llvm::isa;

/// An integer: its bounds in terms of parameters, and its value in terms of counters too.
struct Number {
  Linear lo;
  Linear hi;
  Linear value;
};

struct Place {
  size_t parameter = 0;
  Number offset;
};

Number exactly(const Linear &value) { return {value, value, value}; }
Number operator+(const Number &a, const Number &b) {
  return {a.lo + b.lo, a.hi + b.hi, a.value + b.value};
}
Number operator-(const Number &a) { return {a.hi * -1, a.lo * -1, a.value * -1}; }
Expr wide(const Linear &value) { return cast(Type::I64, to_expr(value)); }

Linear either(Op op, const Linear &a, const Linear &b) {
  const Linear excess = a - b;
  if (excess.is_constant()) return (excess.constant < 0) == (op == Op::Min) ? a : b;
  return Linear::of(make(op, {wide(a), wide(b)}));
}

Number operator*(const Number &a, const Number &b) {
  if (b.value.is_constant() && !a.value.is_constant()) return b * a;
  if (a.value.is_constant()) {
    const Int128 factor = a.value.constant;
    return {(factor < 0 ? b.hi : b.lo) * factor, (factor < 0 ? b.lo : b.hi) * factor,
            b.value * factor};
  }
  Number result{product(a.lo, b.lo), product(a.lo, b.lo), product(a.value, b.value)};
  for (const Linear &corner : {product(a.lo, b.hi), product(a.hi, b.lo), product(a.hi, b.hi)}) {
    result.lo = either(Op::Min, result.lo, corner);
    result.hi = either(Op::Max, result.hi, corner);
  }
  return result;
}

const clang::VarDecl *variable_in(const clang::Expr *e) {
  const auto *use = dyn_cast<clang::DeclRefExpr>(e->IgnoreParenImpCasts());
  return use == nullptr ? nullptr : dyn_cast<clang::VarDecl>(use->getDecl());
}

class TouchFinder {
 public:
  TouchFinder(const clang::FunctionDecl &function, std::vector<CParameter> &parameters)
      : function_(function),
        context_(function.getASTContext()),
        parameters_(parameters),
        touches_(parameters.size()) {}

  void run() {
    const auto *body = dyn_cast<clang::CompoundStmt>(function_.getBody());
    survey(body, body->body_back());
    if (has_labels_) return;
    for (size_t i = 0; i < parameters_.size(); i++) {
      const clang::ParmVarDecl *source = function_.getParamDecl(static_cast<unsigned>(i));
      const CParameter &parameter = parameters_[i];
      if (changes_.contains(source)) {
        escaped_.insert(i);
      } else if (parameter.kind == CParameter::Kind::Scalar && is_integer(parameter.var->type)) {
        const Expr value = value_of(parameter.var);
        numbers_[source] =
            exactly(Linear::of(bytes_of(value->type) == 8 ? cast(Type::I64, value) : value));
      } else if (parameter.kind == CParameter::Kind::Pointer) {
        pointers_[source] = {i, {}};
        if (!scalar_type_of(context_, source->getType()->getPointeeType())) escaped_.insert(i);
      }
    }
    walk(body);
    for (size_t i = 0; i < parameters_.size(); i++) {
      if (!escaped_.contains(i)) parameters_[i].touches = touches_[i];
    }
  }

 private:
  struct Counter {
    Expr value;
    Number start;
    Number end;
  };

  /// Counts the changes to each variable, and looks for ways out other than `last`.
  void survey(const clang::Stmt *statement, const clang::Stmt *last) {
    if (statement == nullptr) return;
    if (const auto *binary = dyn_cast<clang::BinaryOperator>(statement);
        binary != nullptr && binary->isAssignmentOp())
      changes_[variable_in(binary->getLHS())]++;
    if (const auto *unary = dyn_cast<clang::UnaryOperator>(statement);
        unary != nullptr &&
        (unary->isIncrementDecrementOp() || unary->getOpcode() == clang::UO_AddrOf))
      changes_[variable_in(unary->getSubExpr())]++;
    if (statement != last &&
        isa<clang::ReturnStmt, clang::BreakStmt, clang::ContinueStmt>(statement))
      is_certain_ = false;
    has_labels_ = has_labels_ || isa<clang::LabelStmt, clang::AsmStmt>(statement);
    for (const clang::Stmt *child : statement->children()) survey(child, last);
  }

  std::optional<Number> number(const clang::Expr *e) const {
    e = e->IgnoreParens();
    if (clang::Expr::EvalResult result;
        e->EvaluateAsInt(result, context_) && result.Val.getInt().isRepresentableByInt64())
      return exactly(Linear::of(result.Val.getInt().getExtValue()));
    if (const auto *conversion = dyn_cast<clang::CastExpr>(e)) {
      const bool keeps_value = conversion->getCastKind() != clang::CK_IntegralCast ||
                               context_.getTypeSize(e->getType()) >= 32;
      return keeps_value && e->getType()->isIntegerType() && !e->getType()->isBooleanType()
                 ? number(conversion->getSubExpr())
                 : std::nullopt;
    }
    if (const auto found = numbers_.find(variable_in(e)); found != numbers_.end())
      return found->second;
    const auto *binary = dyn_cast<clang::BinaryOperator>(e);
    if (binary == nullptr) return std::nullopt;
    const std::optional<Number> a = number(binary->getLHS());
    const std::optional<Number> b = number(binary->getRHS());
    if (!a || !b) return std::nullopt;
    switch (binary->getOpcode()) {
      case clang::BO_Add: return *a + *b;
      case clang::BO_Sub: return *a + -*b;
      case clang::BO_Mul: return *a * *b;
      default: return std::nullopt;
    }
  }

  /// Where a pointer points. If this gives a place, nothing in `e` has an effect.
  std::optional<Place> pointer(const clang::Expr *e) const {
    e = e->IgnoreParenImpCasts();
    if (const auto found = pointers_.find(variable_in(e)); found != pointers_.end())
      return found->second;
    if (const auto *unary = dyn_cast<clang::UnaryOperator>(e);
        unary != nullptr && unary->getOpcode() == clang::UO_AddrOf)
      return element(unary->getSubExpr());
    const auto *binary = dyn_cast<clang::BinaryOperator>(e);
    if (binary == nullptr || !binary->isAdditiveOp()) return std::nullopt;
    return moved(binary->getLHS(), binary->getRHS(), binary->getOpcode() == clang::BO_Sub);
  }

  std::optional<Place> moved(const clang::Expr *base, const clang::Expr *distance,
                             bool is_backward) const {
    const std::optional<Place> place = pointer(base);
    const std::optional<Number> offset = number(distance);
    if (!place || !offset) return std::nullopt;
    return Place{place->parameter, place->offset + (is_backward ? -*offset : *offset)};
  }

  std::optional<Place> element(const clang::Expr *e) const {
    e = e->IgnoreParens();
    if (const auto *subscript = dyn_cast<clang::ArraySubscriptExpr>(e))
      return moved(subscript->getBase(), subscript->getIdx(), false);
    const auto *unary = dyn_cast<clang::UnaryOperator>(e);
    return unary != nullptr && unary->getOpcode() == clang::UO_Deref ? pointer(unary->getSubExpr())
                                                                     : std::nullopt;
  }

  /// The run that `count` elements from `place` sweep without a gap, over all the enclosing loops.
  [[nodiscard]] std::optional<Interval> swept(const Place &place, const Linear &count) const {
    Linear first = place.offset.value;
    Linear length = count;
    Linear total = count;
    for (const Counter &counter : llvm::reverse(counters_)) {
      if (counter.start.lo != counter.start.hi || counter.end.lo != counter.end.hi)
        return std::nullopt;
      first = first - product(Linear::of(counter.value) - counter.start.lo, length);
      const Linear trips = counter.end.lo - counter.start.lo;
      length = product(length, trips);
      // Two loops that both run backwards from empty would multiply to a positive length.
      total = total == Linear::of(1)
                  ? trips
                  : product(either(Op::Max, total, {}), either(Op::Max, trips, {}));
    }
    const Interval run{to_expr(first), to_expr(first + total - 1)};
    const bool has_counter = std::ranges::any_of(
        counters_, [&](const Counter &counter) { return uses(run.hi, counter.value->vars[0]); });
    return has_counter ? std::nullopt : std::optional(run);
  }

  void touch(const Place &place, bool is_write, const Linear &count = Linear::of(1)) {
    const std::optional<Interval> run = swept(place, count);
    const Touch added{
        run.value_or(Interval{to_expr(place.offset.lo), to_expr(place.offset.hi + count - 1)}),
        is_write, is_write && is_certain_ && run};
    std::vector<Touch> &known = touches_[place.parameter];
    if (std::ranges::none_of(known, [&](const Touch &other) {
          return other.is_write == is_write && other.is_certain == added.is_certain &&
                 equal(other.elements.lo, added.elements.lo) &&
                 equal(other.elements.hi, added.elements.hi);
        }))
      known.push_back(added);
  }

  /// Returns false if `e` is no element that is understood.
  bool access(const clang::Expr *e, bool reads, bool writes) {
    const std::optional<Place> place = element(e);
    if (place && reads) touch(*place, false);
    if (place && writes) touch(*place, true);
    return place.has_value();
  }

  void walk(const clang::Stmt *statement) {
    if (statement == nullptr || understand(*statement)) return;
    if (const auto *use = dyn_cast<clang::DeclRefExpr>(statement);
        use != nullptr && pointers_.contains(variable_in(use)))
      escaped_.insert(pointers_[variable_in(use)].parameter);
    const auto *binary = dyn_cast<clang::BinaryOperator>(statement);
    const bool runs_all = isa<clang::CompoundStmt, clang::ParenExpr, clang::CastExpr>(statement) ||
                          (binary != nullptr && !binary->isLogicalOp());
    const llvm::SaveAndRestore conditional(is_certain_, is_certain_ && runs_all);
    for (const clang::Stmt *child : statement->children()) walk(child);
  }

  bool understand(const clang::Stmt &statement) {
    if (const auto *load = dyn_cast<clang::ImplicitCastExpr>(&statement))
      return load->getCastKind() == clang::CK_LValueToRValue &&
             access(load->getSubExpr(), true, false);
    if (const auto *unary = dyn_cast<clang::UnaryOperator>(&statement))
      return unary->isIncrementDecrementOp() && access(unary->getSubExpr(), true, true);
    if (const auto *binary = dyn_cast<clang::BinaryOperator>(&statement)) {
      if (!binary->isAssignmentOp() ||
          !access(binary->getLHS(), binary->isCompoundAssignmentOp(), true))
        return false;
      walk(binary->getRHS());
      return true;
    }
    if (const auto *declarations = dyn_cast<clang::DeclStmt>(&statement))
      return declare(*declarations);
    if (const auto *call = dyn_cast<clang::CallExpr>(&statement)) return block_operation(*call);
    if (const auto *loop = dyn_cast<clang::ForStmt>(&statement)) return counted_loop(*loop);
    return isa<clang::UnaryExprOrTypeTraitExpr>(statement);
  }

  bool declare(const clang::DeclStmt &declarations) {
    for (const clang::Decl *each : declarations.decls()) {
      const auto *variable = dyn_cast<clang::VarDecl>(each);
      if (variable == nullptr || variable->getInit() == nullptr) continue;
      const clang::Expr *value = variable->getInit();
      const bool is_fixed = !changes_.contains(variable) && variable->hasLocalStorage();
      const std::optional<Place> place = is_fixed ? pointer(value) : std::nullopt;
      if (place && variable->getType()->isPointerType() &&
          scalar_type_of(context_, variable->getType()->getPointeeType()) ==
              parameters_[place->parameter].type) {
        pointers_[variable] = *place;
        continue;
      }
      if (const std::optional<Number> known = is_fixed ? number(value) : std::nullopt)
        numbers_[variable] = *known;
      walk(value);
    }
    return true;
  }

  /// memcpy, memmove and memset, of a whole number of elements.
  bool block_operation(const clang::CallExpr &call) {
    const unsigned kind =
        call.getDirectCallee() == nullptr ? 0 : call.getDirectCallee()->getMemoryFunctionKind();
    if (call.getNumArgs() != 3 ||
        (kind != clang::Builtin::BImemcpy && kind != clang::Builtin::BImemmove &&
         kind != clang::Builtin::BImemset))
      return false;
    const std::optional<Number> bytes = number(call.getArg(2));
    if (!bytes || bytes->lo != bytes->hi) return false;
    for (unsigned i = 0; i < 2; i++) {
      const std::optional<Place> place = pointer(call.getArg(i));
      const int size = place ? bytes_of(parameters_[place->parameter].type.value_or(Type::U8)) : 1;
      Linear count = bytes->lo;
      count.constant /= size;
      for (Linear::Term &term : count.terms) term.factor /= size;
      if (place && count * size == bytes->lo) {
        touch(*place, i == 0, count);
      } else {
        walk(call.getArg(i));
      }
    }
    return true;
  }

  /// `for (int i = start; i < end; i++)`, where nothing else changes `i`.
  bool counted_loop(const clang::ForStmt &loop) {
    const auto *opening = dyn_cast_or_null<clang::DeclStmt>(loop.getInit());
    const auto *variable = opening != nullptr && opening->isSingleDecl()
                               ? dyn_cast<clang::VarDecl>(opening->getSingleDecl())
                               : nullptr;
    const auto *test = dyn_cast_or_null<clang::BinaryOperator>(loop.getCond());
    const auto *next = dyn_cast_or_null<clang::UnaryOperator>(loop.getInc());
    if (variable == nullptr || variable->getInit() == nullptr || test == nullptr || next == nullptr)
      return false;
    if (changes_[variable] != 1 || !next->isIncrementOp() ||
        variable_in(next->getSubExpr()) != variable || variable_in(test->getLHS()) != variable ||
        context_.getTypeSize(variable->getType()) < 32 ||
        (test->getOpcode() != clang::BO_LT && test->getOpcode() != clang::BO_LE))
      return false;
    const std::optional<Number> start = number(variable->getInit());
    const std::optional<Number> limit = number(test->getRHS());
    if (!start || !limit) return false;
    const Number end = *limit + exactly(Linear::of(test->getOpcode() == clang::BO_LE ? 1 : 0));
    counters_.push_back({value_of(make_var(variable->getNameAsString(), Type::I32)), *start, end});
    numbers_[variable] = {start->lo, end.hi - 1, Linear::of(counters_.back().value)};
    walk(loop.getBody());
    counters_.pop_back();
    return true;
  }

  const clang::FunctionDecl &function_;
  const clang::ASTContext &context_;
  std::vector<CParameter> &parameters_;
  std::vector<std::vector<Touch>> touches_;
  std::set<size_t> escaped_;
  std::map<const clang::VarDecl *, int> changes_;
  std::map<const clang::VarDecl *, Number> numbers_;
  std::map<const clang::VarDecl *, Place> pointers_;
  std::vector<Counter> counters_;
  /// Whether the statement at hand runs for every value of the counters.
  bool is_certain_ = true;
  bool has_labels_ = false;
};

}  // namespace

void narrow_touches(const clang::FunctionDecl &function, std::vector<CParameter> &parameters) {
  TouchFinder(function, parameters).run();
}

}  // namespace sluice
