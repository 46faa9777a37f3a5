// Constant tables as C arrays.
#pragma once

#include "ir/kernel.h"

namespace sluice {

using TableVariables = std::vector<std::pair<ArrayId, Var>>;

TableVariables table_variables(const Program &program);
/// Turns each Load of a table into an element.
void locate_tables(Block &block, const TableVariables &tables);

}  // namespace sluice
