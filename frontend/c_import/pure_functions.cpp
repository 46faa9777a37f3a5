// Which functions have no side effects, and their text as a device's compiler can take it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <regex>

#include "frontend/c_import/clang_ast.h"

namespace sluice {
namespace {

using llvm::dyn_cast;
using llvm::isa;

/// The name of a library function that every target has, without `__builtin_`. Otherwise empty.
std::string library_name(const clang::FunctionDecl &function) {
  static const std::regex names(
      "(?:__builtin_)?((?:a?(?:sin|cos|tan)h?|atan2|exp|exp2|expm1|log|log2|log10|log1p|logb|ilogb|"
      "pow|sqrt|"
      "cbrt|hypot|erfc?|[lt]gamma|ceil|floor|trunc|l{0,2}round|l{0,2}rint|nearbyint|fmod|remainder|"
      "copysign|nextafter|ldexp|scalbn|fdim|fmax|fmin|fma|fabs)f?|l{0,2}abs|"
      "isnan|isinf|isinf_sign|isfinite|signbit|(?:popcount|clz)(?:ll)?)");
  std::smatch match;
  const std::string name = function.getNameAsString();
  return !function.hasBody() && std::regex_match(name, match, names) ? match.str(1) : "";
}

void for_each_statement(const clang::Stmt *statement,
                        const std::function<void(const clang::Stmt &)> &visitor) {
  if (statement == nullptr) return;
  visitor(*statement);
  for (const clang::Stmt *child : statement->children()) for_each_statement(child, visitor);
}

/// INFINITY and NAN are calls.
std::optional<double> special_value(const clang::Stmt &statement,
                                    const clang::ASTContext &context) {
  const auto *call = dyn_cast<clang::CallExpr>(&statement);
  llvm::APFloat value(0.0);
  if (call == nullptr || call->getBuiltinCallee() == 0 || !call->EvaluateAsFloat(value, context) ||
      value.isFinite())
    return std::nullopt;
  return value.isNaN() ? NAN : value.isNegative() ? -HUGE_VAL : HUGE_VAL;
}

class PurityChecker {
 public:
  /// A function that one of ours calls may take pointers, since they can only point to its locals.
  std::string check(const clang::FunctionDecl &declared) {
    if (!library_name(declared).empty()) return "";
    const std::string name = declared.getNameAsString();
    const clang::FunctionDecl *function = declared.getDefinition();
    if (function == nullptr) return fmt::format("the body of {} is not in the header", name);
    if (function->isVariadic()) return fmt::format("{} takes any number of arguments", name);
    if (!active_.insert(function).second) return fmt::format("{} is recursive", name);
    std::string reason;
    check(*function->getBody(), *function, reason);
    active_.erase(function);
    return reason;
  }

 private:
  void check(const clang::Stmt &statement, const clang::FunctionDecl &function,
             std::string &reason) {
    if (!reason.empty() || special_value(statement, function.getASTContext())) return;
    reason = fault_in(statement, function);
    for (const clang::Stmt *child : statement.children()) {
      if (child != nullptr) check(*child, function, reason);
    }
  }

  static bool is_portable(const clang::ASTContext &context, clang::QualType type) {
    if (type.isVolatileQualified() || type->isVariableArrayType()) return false;
    if (type->isPointerType() || type->isArrayType())
      return is_portable(context, type->isPointerType() ? type->getPointeeType()
                                                        : context.getBaseElementType(type));
    return type->isVoidType() || type->isFunctionType() || type->isPlaceholderType() ||
           scalar_type_of(context, type);
  }

  std::string fault_in(const clang::Stmt &statement, const clang::FunctionDecl &function) {
    const std::string name = function.getNameAsString();
    if (isa<clang::AsmStmt, clang::AtomicExpr, clang::StringLiteral, clang::StmtExpr>(statement))
      return fmt::format("{} has assembly, atomics, strings or a statement expression", name);
    if (const auto *call = dyn_cast<clang::CallExpr>(&statement)) {
      if (call->getDirectCallee() == nullptr)
        return fmt::format("{} calls through a pointer", name);
      return check(*call->getDirectCallee());
    }
    if (const auto *use = dyn_cast<clang::DeclRefExpr>(&statement)) {
      const auto *variable = dyn_cast<clang::VarDecl>(use->getDecl());
      if (variable != nullptr && variable->hasGlobalStorage() && !constant_value_of(*variable))
        return fmt::format("{} uses {}, which outlives the call", name,
                           variable->getNameAsString());
    }
    const auto *value = dyn_cast<clang::Expr>(&statement);
    if (value != nullptr && !is_portable(function.getASTContext(), value->getType()))
      return fmt::format("{} uses the type {}, which kernels do not have", name,
                         value->getType().getAsString());
    return "";
  }

  std::set<const clang::FunctionDecl *> active_;
};

std::string c_literal(Type type, Scalar value) {
  if (!is_float(type))
    return to_string(integer_value(type, value)) +
           (type == Type::U32 || type == Type::U64 ? "U" : "") + (bytes_of(type) == 8 ? "L" : "");
  if (!std::isfinite(value.real))
    return std::isnan(value.real) ? "NAN" : value.real < 0 ? "-INFINITY" : "INFINITY";
  return to_string(type, value) + (type == Type::F32 ? "f" : "");
}

class DefinitionWriter {
 public:
  DefinitionWriter(const clang::FunctionDecl &function, std::vector<CDefinition> &definitions)
      : function_(function),
        context_(function.getASTContext()),
        policy_(context_.getLangOpts()),
        definitions_(definitions) {
    policy_.PrintCanonicalTypes = true;
    policy_.Bool = true;
    policy_.Restrict = false;
  }

  void run() {
    std::vector<std::string> parameters;
    for (const clang::ParmVarDecl *parameter : function_.parameters()) {
      parameters.push_back(declaration(parameter->getType(), parameter->getNameAsString()));
      note(*parameter);
    }
    note(function_.getReturnType());
    for_each_statement(function_.getBody(), [&](const clang::Stmt &statement) { note(statement); });
    std::string text = declaration(function_.getReturnType(),
                                   fmt::format("{}({}) ", own_.name, fmt::join(parameters, ", ")));
    llvm::raw_string_ostream out(text);
    function_.getBody()->printPretty(out, nullptr, policy_);
    for_each_statement(function_.getBody(), [&](const clang::Stmt &statement) {
      if (const auto *declarations = dyn_cast<clang::DeclStmt>(&statement))
        hoist(*declarations, text);
    });
    // A local of the same name hides a constant.
    for (const std::string &local : own_.locals) replacements_.erase(local);
    for (const auto &[from, to] : replacements_) {
      const std::string escaped = std::regex_replace(from, std::regex(R"([^\w ])"), R"(\$&)");
      text = std::regex_replace(text, std::regex(fmt::format(R"(\b{}(?!\w))", escaped)), to);
    }
    own_.text = std::regex_replace(text, std::regex(R"(\b(static|register) |__builtin_)"), "");
    definitions_.push_back(std::move(own_));
  }

 private:
  [[nodiscard]] std::string declaration(clang::QualType type, const std::string &declarator) const {
    std::string text = declarator;
    type.getAsStringInternal(text, policy_);
    return text;
  }

  void note(clang::QualType type) {
    if (const auto *tag = type->getPointeeOrArrayElementType()->getAs<clang::EnumType>())
      replacements_[clang::QualType(tag, 0).getAsString(policy_)] =
          tag->getDecl()->getIntegerType().getAsString(policy_);
  }

  void note(const clang::VarDecl &local) {
    note(local.getType());
    if (declarations_of_[local.getNameAsString()]++ == 0)
      own_.locals.push_back(local.getNameAsString());
  }

  /// A device has no static locals, and would give each thread its own copy of such a table.
  void hoist(const clang::DeclStmt &statement, std::string &text) {
    const auto *variable =
        statement.isSingleDecl() ? dyn_cast<clang::VarDecl>(statement.getSingleDecl()) : nullptr;
    if (variable == nullptr || !variable->isStaticLocal()) return;
    const std::string name = variable->getNameAsString();
    const std::optional<CTable> table = constant_value_of(*variable);
    if (!table || table->shape.empty() || declarations_of_[name] > 1 ||
        llvm::is_contained(own_.uses, name))
      return;
    std::string line;
    llvm::raw_string_ostream out(line);
    statement.printPretty(out, nullptr, policy_);
    const size_t start = text.find(line);
    // It may mention a table that has been renamed.
    if (start == std::string::npos) return;
    text.erase(start, line.size());
    std::string outer = own_.name + "_" + name;
    while (context_.Idents.find(outer) != context_.Idents.end() ||
           std::ranges::count(definitions_, outer, &CDefinition::name) != 0)
      outer += "_table";
    text = std::regex_replace(text, std::regex(R"(\b)" + name + R"(\b)"), outer);
    add_table(*variable, *table, outer);
  }

  void note(const clang::Stmt &statement) {
    if (const auto *value = dyn_cast<clang::Expr>(&statement)) note(value->getType());
    if (const auto *declarations = dyn_cast<clang::DeclStmt>(&statement)) {
      for (const clang::Decl *each : declarations->decls()) {
        if (const auto *local = dyn_cast<clang::VarDecl>(each)) note(*local);
      }
    }
    if (const std::optional<double> special = special_value(statement, context_)) {
      std::string call;
      llvm::raw_string_ostream out(call);
      statement.printPretty(out, nullptr, policy_);
      replacements_[call] = c_literal(Type::F32, {.real = *special});
    } else if (const auto *call = dyn_cast<clang::CallExpr>(&statement)) {
      note(*call);
    }
    if (const auto *use = dyn_cast<clang::DeclRefExpr>(&statement)) note_global(*use->getDecl());
  }

  void note(const clang::CallExpr &call) {
    const clang::FunctionDecl &callee = *call.getDirectCallee();
    const std::string library = library_name(callee);
    add_definition(callee, definitions_);
    own_.uses.push_back(library.empty() ? callee.getNameAsString() : library);
    if (library.empty()) return;
    // A device overloads these, so what C converts by itself must be spelled out.
    for (clang::Expr *&argument :
         llvm::MutableArrayRef(const_cast<clang::CallExpr &>(call).getArgs(), call.getNumArgs())) {
      const clang::QualType type = argument->getType();
      if (context_.hasSameUnqualifiedType(type, argument->IgnoreImpCasts()->getType())) continue;
      argument =
          clang::CStyleCastExpr::Create(context_, type, clang::VK_PRValue, clang::CK_NoOp,
                                        new (context_) clang::ParenExpr({}, {}, argument), nullptr,
                                        {}, context_.getTrivialTypeSourceInfo(type), {}, {});
    }
  }

  void note_global(const clang::ValueDecl &global) {
    const std::string name = global.getNameAsString();
    const auto replace = [&](const std::string &value) {
      replacements_[name] = value[0] == '-' ? "(" + value + ")" : value;
    };
    if (const auto *enumerator = dyn_cast<clang::EnumConstantDecl>(&global))
      replace(std::to_string(enumerator->getInitVal().getExtValue()));
    const auto *variable = dyn_cast<clang::VarDecl>(&global);
    const std::optional<CTable> table = variable != nullptr && variable->isFileVarDecl()
                                            ? constant_value_of(*variable)
                                            : std::nullopt;
    if (!table) return;
    if (table->shape.empty()) return replace(c_literal(table->type, table->elements[0]));
    add_table(*variable, *table, name);
  }

  void add_table(const clang::VarDecl &variable, const CTable &table, const std::string &name) {
    own_.uses.push_back(name);
    if (std::ranges::count(definitions_, name, &CDefinition::name) != 0) return;
    CDefinition definition{.name = name, .is_table = true};
    clang::QualType element = context_.getBaseElementType(variable.getType()).getUnqualifiedType();
    if (const auto *tag = element->getAs<clang::EnumType>())
      element = tag->getDecl()->getIntegerType();
    size_t next = 0;
    definition.text = fmt::format("{} {}[{}] = {};\n", element.getAsString(policy_), name,
                                  fmt::join(table.shape, "]["), elements(table, 0, next));
    definitions_.push_back(std::move(definition));
  }

  static std::string elements(const CTable &table, size_t axis, size_t &next) {
    if (axis == table.shape.size()) return c_literal(table.type, table.elements[next++]);
    std::string text;
    for (int64_t i = 0; i < table.shape[axis]; i++)
      text += (i == 0 ? "" : ", ") + elements(table, axis + 1, next);
    return "{" + text + "}";
  }

  const clang::FunctionDecl &function_;
  clang::ASTContext &context_;
  clang::PrintingPolicy policy_;
  std::vector<CDefinition> &definitions_;
  CDefinition own_{.name = function_.getNameAsString(), .vectorizers = vectorizers_of(function_)};
  std::map<std::string, std::string> replacements_;
  /// How many locals have each name.
  std::map<std::string, int> declarations_of_;
};

}  // namespace

std::string impurity_of(const clang::FunctionDecl &function) {
  const auto is_scalar = [&](clang::QualType type) {
    return scalar_type_of(function.getASTContext(), type).has_value();
  };
  if (!is_scalar(function.getReturnType()) ||
      !std::ranges::all_of(
          function.parameters(), is_scalar,
          [](const clang::ParmVarDecl *parameter) { return parameter->getType(); }))
    return fmt::format("{} is not a function from scalars to a scalar", function.getNameAsString());
  return PurityChecker().check(function);
}

void add_definition(const clang::FunctionDecl &function, std::vector<CDefinition> &definitions) {
  const std::string library = library_name(function);
  const std::string name = library.empty() ? function.getNameAsString() : library;
  if (std::ranges::count(definitions, name, &CDefinition::name) != 0) return;
  if (library.empty()) return DefinitionWriter(*function.getDefinition(), definitions).run();
  definitions.push_back({.name = name, .vectorizers = vectorizers_of_library(name)});
}

}  // namespace sluice
