// The grammar.
#pragma once

#include "frontend/syntax/ast.h"

namespace sluice {

/// Throws InputError with every syntax error that it finds.
ast::File parse(const SourceFile &file);

/// Words that have a meaning in one place, and are names elsewhere.
std::vector<std::string> border_names();
std::vector<std::string> reduction_names();

}  // namespace sluice
