// What the files that look at Clang's AST share.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include "frontend/c_import/imports.h"

namespace clang {
class ASTUnit;
}  // namespace clang

namespace sluice {

/// The headers, followed by a function for each macro among `sources.words` that evaluates it.
std::unique_ptr<clang::ASTUnit> parse_headers(const Sources &sources, const SearchOptions &options,
                                              CCode &code);
std::string probe_for(const std::string &macro);

std::optional<Type> scalar_type_of(const clang::ASTContext &context, clang::QualType type);
/// A const scalar or array whose value is known, as a table. A scalar has no shape.
std::optional<CTable> constant_value_of(const clang::VarDecl &variable);

/// The variable that `e` names, or null.
inline const clang::VarDecl *variable_in(const clang::Expr *e) {
  const auto *use = llvm::dyn_cast<clang::DeclRefExpr>(e->IgnoreParenImpCasts());
  return use == nullptr ? nullptr : llvm::dyn_cast<clang::VarDecl>(use->getDecl());
}

/// Why kernels cannot use `function`. Empty if they can.
std::string impurity_of(const clang::FunctionDecl &function);
/// Appends a pure function's definition after those that it needs, unless it is there.
void add_definition(const clang::FunctionDecl &function, std::vector<CDefinition> &definitions);

/// Narrows the touches of `parameters` to what the body of `function` can do.
void narrow_touches(const clang::FunctionDecl &function, std::vector<CParameter> &parameters);
/// Notes which of `parameters` are still in use when `function` has returned.
void find_kept_pointers(const clang::FunctionDecl &function, std::vector<CParameter> &parameters);
/// For a function that has a body, apart from those that it calls; and for one of <math.h>.
CDefinition::Vectorizers vectorizers_of(const clang::FunctionDecl &function);
CDefinition::Vectorizers vectorizers_of_library(const std::string &name);

}  // namespace sluice
