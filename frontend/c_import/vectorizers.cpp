// Whether C compilers vectorise a loop that calls an imported function.
#include <clang/AST/Attr.h>

#include <regex>

#include "frontend/c_import/clang_ast.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::isa;
using Vectorizers = CDefinition::Vectorizers;

/// Clang inlines a function of up to about this many operations.
constexpr int most_inlined_operations = 40;
/// GCC writes out a loop of this many.
constexpr int64_t most_rounds = 16;

class Judge {
 public:
  explicit Judge(const clang::FunctionDecl &function) : context_(function.getASTContext()) {
    visit(function.getBody(), 1, false);
    if (operations_ > most_inlined_operations && !function.hasAttr<clang::AlwaysInlineAttr>())
      limit_to(Vectorizers::Some);
  }

  Vectorizers result = Vectorizers::All;

 private:
  void limit_to(Vectorizers some) { result = std::max(result, some); }

  [[nodiscard]] std::optional<int64_t> constant_in(const clang::Expr *e) const {
    const auto value = e != nullptr ? e->getIntegerConstantExpr(context_) : std::nullopt;
    return value ? value->tryExtValue() : std::nullopt;
  }

  /// At most how many iterations it takes, if it counts between constants.
  [[nodiscard]] std::optional<int64_t> rounds_of(const clang::ForStmt &loop) const {
    const clang::Expr *first = nullptr;
    if (const auto *assignment = llvm::dyn_cast_or_null<clang::BinaryOperator>(loop.getInit()))
      first = assignment->getRHS();
    if (const auto *declaration = llvm::dyn_cast_or_null<clang::DeclStmt>(loop.getInit())) {
      const auto *counter = dyn_cast<clang::VarDecl>(*declaration->decl_begin());
      first = counter != nullptr ? counter->getInit() : nullptr;
    }
    const auto *test = llvm::dyn_cast_or_null<clang::BinaryOperator>(loop.getCond());
    if (test == nullptr || !test->isRelationalOp()) return std::nullopt;
    const std::optional<int64_t> start = constant_in(first);
    const std::optional<int64_t> end = constant_in(test->getRHS());
    if (!start || !end) return std::nullopt;
    return std::min(std::abs(std::clamp<int64_t>(*end, INT32_MIN, INT32_MAX) -
                             std::clamp<int64_t>(*start, INT32_MIN, INT32_MAX)),
                    most_rounds + 1);
  }

  void visit(const clang::Stmt *statement, int64_t times, bool is_chosen) {
    if (statement == nullptr) return;
    if (const auto *loop = dyn_cast<clang::ForStmt>(statement)) {
      const std::optional<int64_t> rounds = rounds_of(*loop);
      if (!rounds) return limit_to(Vectorizers::None);
      if (*rounds > most_rounds) limit_to(Vectorizers::Some);
      return visit(loop->getBody(), std::min(times * *rounds, int64_t{most_inlined_operations} + 1),
                   is_chosen);
    }
    const auto *repeat = dyn_cast<clang::DoStmt>(statement);
    if (isa<clang::WhileStmt>(statement) ||
        (repeat != nullptr && constant_in(repeat->getCond()) != 0))
      limit_to(Vectorizers::None);
    if (isa<clang::SwitchStmt, clang::GotoStmt, clang::BreakStmt, clang::ArraySubscriptExpr>(
            statement))
      limit_to(Vectorizers::Some);
    if (const auto *value = dyn_cast<clang::Expr>(statement)) check(*value, times, is_chosen);
    const auto *logic = dyn_cast<clang::BinaryOperator>(statement);
    const bool chooses = isa<clang::IfStmt, clang::ConditionalOperator>(statement) ||
                         (logic != nullptr && logic->isLogicalOp());
    for (const clang::Stmt *child : statement->children()) {
      visit(child, times, is_chosen);
      is_chosen = is_chosen || chooses;
    }
    // What follows an early return is chosen too.
    has_branched_ = has_branched_ || isa<clang::IfStmt>(statement);
  }

  void check(const clang::Expr &value, int64_t times, bool is_chosen) {
    if (value.isEvaluatable(context_)) return;
    const clang::QualType type = value.getType();
    if (type->isIntegerType() && context_.getTypeSize(type) > 32) limit_to(Vectorizers::Some);
    const auto *operation = dyn_cast<clang::BinaryOperator>(&value);
    const bool is_call = isa<clang::CallExpr>(value);
    if (operation == nullptr && !is_call) return;
    operations_ += times;
    // GCC takes arithmetic on floats to trap, and so keeps it behind a branch.
    const bool is_arithmetic = is_call || operation->getOpcode() != clang::BO_Assign;
    if ((is_chosen || has_branched_) && is_arithmetic && type->isFloatingType())
      limit_to(Vectorizers::Some);
    if (is_call) return;
    const clang::BinaryOperatorKind kind =
        operation->isCompoundAssignmentOp()
            ? clang::BinaryOperator::getOpForCompoundAssignment(operation->getOpcode())
            : operation->getOpcode();
    const bool needs_constant =
        kind == clang::BO_Div || kind == clang::BO_Rem || clang::BinaryOperator::isShiftOp(kind);
    if (needs_constant && type->isIntegerType() && !constant_in(operation->getRHS()))
      limit_to(Vectorizers::Some);
  }

  const clang::ASTContext &context_;
  int64_t operations_ = 0;
  bool has_branched_ = false;
};

}  // namespace

CDefinition::Vectorizers vectorizers_of(const clang::FunctionDecl &function) {
  return Judge(function).result;
}

CDefinition::Vectorizers vectorizers_of_library(const std::string &name) {
  static const std::regex instructions("(fabs|copysign|sqrt)f?|abs");
  static const std::regex calls(
      "(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p|b)?|ilogb|cbrt|hypot|erfc?|[lt]gamma|fmod|"
      "remainder|nextafter|ldexp|scalbn|fdim)f?");
  return std::regex_match(name, instructions) ? Vectorizers::All
         : std::regex_match(name, calls)      ? Vectorizers::None
                                              : Vectorizers::Some;
}

}  // namespace sluice
