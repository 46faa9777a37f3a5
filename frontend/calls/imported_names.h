// Where an imported constant only travels to a host call, generated code says its name. It then
// builds against a header that gives the name another value.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

/// Whether Sluice itself needs nothing of the argument at `position`.
bool only_passes_on(const CFunction &function, size_t position);

/// The scalar `let`s, at any depth, whose values go nowhere but to such arguments.
std::set<const ast::Statement *> lets_for_host_calls(const std::vector<ast::Statement> &body,
                                                     FileScope &file);

/// `value`, which `source` gave, with Symbols for the constants that it picks or compares.
Expr with_imported_names(const ast::Expr &source, const Expr &value, FileScope &file);

}  // namespace sluice
