// Which names a piece of source mentions and assigns, found before it is checked.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

/// A record that is passed to a pipeline counts as the members that the callee touches.
struct Survey {
  std::set<std::string> mentioned;
  std::set<std::string> assigned;
};

Survey survey(const ast::Expr &e, FileScope &file);
Survey survey(const std::vector<ast::Statement> &statements, FileScope &file);
Survey survey(const ast::Pipeline &pipeline, FileScope &file);

/// The call of a pipeline counts too.
bool has_host_call(const ast::Expr &e, FileScope &file);

}  // namespace sluice
