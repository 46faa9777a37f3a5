// Constants, tables and functions.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

Symbol check_constant(const ast::Definition &source, FileScope &file);
Symbol check_function(const ast::Function &source, FileScope &file);

}  // namespace sluice
