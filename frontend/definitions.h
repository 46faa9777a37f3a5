// Constants and tables.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

Symbol check_constant(const ast::Definition &source, FileScope &file);

}  // namespace sluice
