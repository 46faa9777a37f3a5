// Which elements a function's body may read, may write and must write through its pointers. A
// pointer that is used in any way not understood here keeps all that its type allows.
#include <clang/Basic/Builtins.h>
#include <llvm/Support/SaveAndRestore.h>

#include "frontend/c_import/integers.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::dyn_cast_or_null;
using llvm::isa;

struct Place {
  size_t parameter = 0;
  Number offset;
};

class TouchFinder {
 public:
  TouchFinder(const clang::FunctionDecl &function, std::vector<CParameter> &parameters)
      : function_(function),
        context_(function.getASTContext()),
        parameters_(parameters),
        touches_(parameters.size()),
        integers_(context_) {}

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
        integers_.define(
            *source, Number::exactly(
                         Linear::of(bytes_of(value->type) == 8 ? cast(Type::I64, value) : value)));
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
    Exprs provisos;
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
    const std::optional<Number> offset = integers_.offset(distance);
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

  void touch(const Place &place, bool is_write, const Number &count) {
    const std::optional<Interval> run = swept(place, count.lo);
    const Number last = place.offset + count;
    CTouch added{run.value_or(Interval{to_expr(place.offset.lo), to_expr(last.hi - 1)}), is_write,
                 is_certain_ && run, last.provisos};
    for (const Counter &counter : counters_) {
      for (const Expr &proviso : counter.provisos) add_unique(added.provisos, proviso);
    }
    std::vector<CTouch> &known = touches_[place.parameter];
    if (std::ranges::none_of(known, [&](const CTouch &other) {
          return other.is_write == is_write &&
                 (other.is_certain == added.is_certain || (!is_write && other.is_certain)) &&
                 equal(other.elements.lo, added.elements.lo) &&
                 equal(other.elements.hi, added.elements.hi) &&
                 equal(other.provisos, added.provisos);
        }))
      known.push_back(added);
  }

  /// Returns false if `e` is no element that is understood.
  bool access(const clang::Expr *e, bool reads, bool writes) {
    const std::optional<Place> place = element(e);
    const Number one = Number::exactly(Linear::of(1));
    if (place && reads) touch(*place, false, one);
    if (place && writes) touch(*place, true, one);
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
    const auto *size = dyn_cast<clang::UnaryExprOrTypeTraitExpr>(&statement);
    return size != nullptr && !size->getTypeOfArgument()->isVariablyModifiedType();
  }

  bool declare(const clang::DeclStmt &declarations) {
    // An array's length may be read through a pointer.
    if (llvm::any_of(declarations.children(), [&](const clang::Stmt *child) {
          return llvm::none_of(declarations.decls(), [&](const clang::Decl *each) {
            return isa<clang::VarDecl>(each) &&
                   llvm::cast<clang::VarDecl>(each)->getInit() == child;
          });
        }))
      return false;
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
      if (is_fixed) integers_.define(*variable);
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
    const std::optional<Number> bytes = integers_.offset(call.getArg(2));
    if (!bytes || bytes->lo != bytes->hi) return false;
    for (unsigned i = 0; i < 2; i++) {
      const std::optional<Place> place = pointer(call.getArg(i));
      const int size = place ? bytes_of(parameters_[place->parameter].type.value_or(Type::U8)) : 1;
      Linear count = bytes->lo;
      count.constant /= size;
      for (Linear::Term &term : count.terms) term.factor /= size;
      if (place && count * size == bytes->lo) {
        touch(*place, i == 0, {count, count, count, bytes->provisos});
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
        (test->getOpcode() != clang::BO_LT && test->getOpcode() != clang::BO_LE))
      return false;
    const std::optional<Number> start = integers_.value(variable->getInit());
    const std::optional<Number> limit = integers_.value(test->getRHS());
    if (!start || !limit || variable->getType()->isBooleanType()) return false;
    const Number end =
        *limit + Number::exactly(Linear::of(test->getOpcode() == clang::BO_LE ? 1 : 0));
    const Expr counter = value_of(make_var(variable->getNameAsString(), Type::I32));
    counters_.push_back({counter, *start, end, provisos_to_count(*variable, *test, *start, end)});
    integers_.define(*variable, {start->lo, end.hi - 1, Linear::of(counter)});
    walk(loop.getBody());
    counters_.pop_back();
    return true;
  }

  /// A counter must reach its end without wrapping, and be compared as the number that it is.
  [[nodiscard]] Exprs provisos_to_count(const clang::VarDecl &counter,
                                        const clang::BinaryOperator &test, const Number &start,
                                        const Number &end) const {
    const clang::QualType type = counter.getType();
    Number values{start.lo, end.hi, {}, (start + end).provisos};
    if (type->isUnsignedIntegerType() || context_.isPromotableIntegerType(type))
      values = integers_.within(values, type);
    if (!test.getLHS()->getType()->isSignedIntegerType())
      values = integers_.within(values, test.getLHS()->getType());
    return values.provisos;
  }

  const clang::FunctionDecl &function_;
  const clang::ASTContext &context_;
  std::vector<CParameter> &parameters_;
  std::vector<std::vector<CTouch>> touches_;
  Integers integers_;
  std::set<size_t> escaped_;
  std::map<const clang::VarDecl *, int> changes_;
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
