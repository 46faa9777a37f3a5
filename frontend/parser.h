// The grammar.
#pragma once

#include "frontend/ast.h"

namespace sluice {

/// Throws InputError at the first fault.
ast::File parse(const SourceFile &file);

}  // namespace sluice
