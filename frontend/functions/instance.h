// A `fn`, checked for the types, constants and arrays of a call.
#pragma once

#include <map>

#include "frontend/syntax/ast.h"
#include "ir/program.h"

namespace sluice {

/// It is one of three kinds: a Function of the program, expressions, or a procedure.
struct FunctionInstance {
  /// The scalars that are not `const`.
  std::vector<Var> parameters;
  std::optional<FunctionId> function;
  /// One for each result. They are written in place of a call, so their reads are the caller's own.
  Exprs expressions;
  /// A procedure's statements, and its place among the program's.
  Expr body;
  size_t head = 0;
};

struct FunctionInstances {
  /// The numbers stand for all that is known of the arguments.
  using Key = std::pair<const ast::Function *, std::vector<int64_t>>;
  /// An instance with an error has no value.
  std::map<Key, std::optional<FunctionInstance>> known;
  /// Those that are being checked, outermost first.
  std::vector<Key> open;
  /// The last version that a variable was given.
  int64_t versions = 0;
};

}  // namespace sluice
