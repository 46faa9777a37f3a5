// What a pipeline's parameter list declares, whether C calls it or another pipeline does.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// The type of a scalar or of an array's elements, or else an imported type.
std::variant<Type, CType> type_of(const ast::Definition &parameter, FileScope &file);

/// Declares each size as `value_at` its first axis. The parameters must be declared already.
void declare_sizes(const ast::Pipeline &source, Scope &scope,
                   const std::function<Expr(size_t parameter, size_t axis)> &value_at);

}  // namespace sluice
