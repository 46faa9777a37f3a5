// The members that an imported struct has as a parameter.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

struct Member {
  /// With its name, type, and either its variable or its shape.
  Parameter parameter;
  std::vector<Border> borders;
  bool is_const = false;
};

/// The scalars and then the arrays of the struct `owner`, with the shapes of its `record`.
std::vector<Member> members_of(const std::string &owner, const CType &type, FileScope &file);

}  // namespace sluice
