// What Sluice takes from a header, as conditions that a C compiler can check again.
#pragma once

#include "frontend/c_import/clang_ast.h"

namespace clang {
class Preprocessor;
}  // namespace clang

namespace sluice {

/// Each of these gives nothing for what C cannot test when it compiles.
using CAssumptions = std::vector<CAssumption>;

/// `name`, as an operand. A macro may lack its parentheses.
std::string operand_for(const std::string &name, const clang::Expr &expansion);
/// That `name`, which stands for `expansion`, keeps its value.
CAssumptions same_value(const std::string &name, const clang::Expr &expansion,
                        const clang::ASTContext &context);
CAssumptions same_value(const std::string &name, const clang::EnumConstantDecl &enumerator);

/// C converts a value, but not the elements of an array.
enum class Held : uint8_t { ByValue, InMemory };

/// That a typedef keeps its scalar type.
CAssumptions same_type(clang::QualType type, Held held, const clang::ASTContext &context);
/// That a member keeps its type and its extents. `path` leads to it from the struct `owner`.
CAssumptions same_member(const std::string &owner, const std::string &path,
                         const clang::FieldDecl &field);
/// For devices: that the macros and enumerators in a function, and its callees, keep their values.
CAssumptions same_constants_in(const clang::FunctionDecl &function,
                               const clang::Preprocessor &preprocessor);

}  // namespace sluice
