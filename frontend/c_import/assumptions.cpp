#include "frontend/c_import/assumptions.h"

#include <clang/Lex/Lexer.h>
#include <clang/Lex/Preprocessor.h>
#include <fmt/format.h>
#include <llvm/Support/Regex.h>

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::isa;

std::string literal_for(const llvm::APSInt &value) {
  if (value.isUnsigned()) return fmt::format("{}u", value.getZExtValue());
  return value.getSExtValue() == INT64_MIN ? "INT64_MIN" : std::to_string(value.getSExtValue());
}

bool has_only_literals(const clang::Stmt *e) {
  const auto *use = dyn_cast<clang::DeclRefExpr>(e);
  return !isa<clang::CallExpr>(e) &&
         (use == nullptr || isa<clang::EnumConstantDecl>(use->getDecl())) &&
         llvm::all_of(e->children(), has_only_literals);
}

/// Empty for an enum or a plain char, which differ between machines and serve alike on each.
std::string type_test(const std::string &lvalue, clang::QualType type, Held held,
                      const clang::ASTContext &context) {
  const std::optional<Type> scalar = scalar_type_of(context, type);
  if (!scalar || type->isEnumeralType() || context.hasSameUnqualifiedType(type, context.CharTy))
    return "";
  const auto is = [&](Type own) {
    return fmt::format("SL_TYPE_OF({}) == SL_{}", lvalue, llvm::StringRef(name_of(own)).upper());
  };
  // Such as size_t, which is narrower on some machines.
  if (held == Held::ByValue && is_integer(*scalar) && bytes_of(*scalar) == 8)
    return is(*scalar) + " || " + is(integer_type(4, is_signed_integer(*scalar)));
  return is(*scalar);
}

class ConstantFinder {
 public:
  ConstantFinder(const clang::ASTContext &context, const clang::Preprocessor &preprocessor)
      : context_(context), preprocessor_(preprocessor) {}

  void add(const clang::FunctionDecl &function) {
    if (seen_.insert(function.getCanonicalDecl()).second) add(function.getBody());
  }

  CAssumptions found;

 private:
  /// The macro that `e` is all of, unless the headers go on to remove or change it.
  [[nodiscard]] std::string macro_for(const clang::Expr &e) const {
    const clang::SourceManager &files = context_.getSourceManager();
    const clang::LangOptions &language = context_.getLangOpts();
    clang::SourceLocation begin;
    clang::SourceLocation end;
    if (!e.getBeginLoc().isMacroID() || !e.getEndLoc().isMacroID() ||
        !clang::Lexer::isAtStartOfMacroExpansion(e.getBeginLoc(), files, language, &begin) ||
        !clang::Lexer::isAtEndOfMacroExpansion(e.getEndLoc(), files, language, &end) ||
        begin != end)
      return "";
    const llvm::StringRef name =
        clang::Lexer::getSourceText(clang::CharSourceRange::getTokenRange(begin), files, language);
    const clang::MacroInfo *macro =
        preprocessor_.getMacroInfo(preprocessor_.getIdentifierInfo(name));
    return macro != nullptr && !macro->isBuiltinMacro() &&
                   files.isBeforeInTranslationUnit(macro->getDefinitionLoc(), begin)
               ? name.str()
               : "";
  }

  void add(const clang::Stmt *statement) {
    if (statement == nullptr) return;
    const auto *e = dyn_cast<clang::Expr>(statement);
    if (const std::string macro = e == nullptr ? "" : macro_for(*e); !macro.empty())
      return llvm::append_range(found, same_value(macro, *e->IgnoreImpCasts(), context_));
    if (const auto *use = dyn_cast<clang::DeclRefExpr>(statement)) {
      const auto *enumerator = dyn_cast<clang::EnumConstantDecl>(use->getDecl());
      if (enumerator != nullptr && enumerator->getParentFunctionOrMethod() == nullptr)
        llvm::append_range(found, same_value(enumerator->getNameAsString(), *enumerator));
      if (const auto *callee = dyn_cast<clang::FunctionDecl>(use->getDecl())) add(*callee);
    }
    for (const clang::Stmt *child : statement->children()) add(child);
  }

  const clang::ASTContext &context_;
  const clang::Preprocessor &preprocessor_;
  std::set<const clang::FunctionDecl *> seen_;
};

}  // namespace

std::string operand_for(const std::string &name, const clang::Expr &expansion) {
  return isa<clang::BinaryOperator, clang::ConditionalOperator>(expansion) ? "(" + name + ")"
                                                                           : name;
}

CAssumptions same_value(const std::string &name, const clang::Expr &expansion,
                        const clang::ASTContext &context) {
  const std::optional<Type> type = scalar_type_of(context, expansion.getType());
  if (!type || !has_only_literals(&expansion)) return {};
  const std::string operand = operand_for(name, expansion);
  if (const std::optional<llvm::APSInt> value = expansion.getIntegerConstantExpr(context))
    return {{name, fmt::format("{} == {}", operand, literal_for(*value)), true}};
  llvm::APFloat value(0.0);
  if (!is_float(*type) || !expansion.EvaluateAsFloat(value, context) || !value.isFinite())
    return {};
  // The casts undo any excess precision.
  return {{name,
           fmt::format("({0}){1} == ({0}){2}", type == Type::F32 ? "float" : "double", operand,
                       to_string(Type::F64, {.real = value.convertToDouble()})),
           true}};
}

CAssumptions same_value(const std::string &name, const clang::EnumConstantDecl &enumerator) {
  return {{name, fmt::format("{} == {}", name, literal_for(enumerator.getInitVal()))}};
}

CAssumptions same_type(clang::QualType type, Held held, const clang::ASTContext &context) {
  static const llvm::Regex exact_width("^u?int(8|16|32|64)_t$");
  const auto *alias = type->getAs<clang::TypedefType>();
  const std::string name = alias == nullptr ? "" : alias->getDecl()->getNameAsString();
  if (name.empty() || exact_width.match(name)) return {};
  const std::string test = type_test(fmt::format("*({} *)0", name), type, held, context);
  return test.empty() ? CAssumptions() : CAssumptions{{name, test}};
}

CAssumptions same_member(const std::string &owner, const std::string &path,
                         const clang::FieldDecl &field) {
  if (field.isBitField()) return {};
  const clang::ASTContext &context = field.getASTContext();
  std::string lvalue = fmt::format("(({} *)0)->{}", owner, path);
  clang::QualType type = field.getType();
  const Held held = type->isArithmeticType() ? Held::ByValue : Held::InMemory;
  if (type->isPointerType()) {
    type = type->getPointeeType();
    lvalue += "[0]";
  }
  std::vector<std::string> tests;
  while (const clang::ConstantArrayType *array = context.getAsConstantArrayType(type)) {
    tests.push_back(fmt::format("sizeof {0} == {1} * sizeof {0}[0]", lvalue, array->getSExtSize()));
    type = array->getElementType();
    lvalue += "[0]";
  }
  tests.push_back(type_test(lvalue, type, held, context));
  CAssumptions all;
  for (const std::string &test : tests) {
    if (!test.empty()) all.push_back({fmt::format("{} of {}", path, owner), test});
  }
  return all;
}

CAssumptions same_constants_in(const clang::FunctionDecl &function,
                               const clang::Preprocessor &preprocessor) {
  ConstantFinder finder(function.getASTContext(), preprocessor);
  finder.add(function);
  for (CAssumption &each : finder.found) each.is_for_devices = true;
  return finder.found;
}

}  // namespace sluice
