// Makes one subroutine of pieces of code that are alike, wherever they are.
#pragma once

#include <map>

#include "ir/kernel.h"

namespace sluice {

/// Statements, and what is declared around them.
struct Piece {
  Block code;
  std::map<Var, Declaration> visible;
};

struct Outlined {
  /// Its name is yet to be given.
  Subroutine function;
  /// For each piece.
  std::vector<Exprs> arguments;
  /// For each piece, the stage of the first array that it writes. Empty if it writes none.
  std::vector<std::string> results;
};

/// Whether the piece could be a function at all.
bool stands_alone(const Piece &piece);
/// Nothing if they differ, or if the function would need too many parameters.
std::optional<Outlined> outline(const Module &module, const std::vector<const Piece *> &pieces);
/// Calls `visitor` on each statement at any depth, with what is declared before it. It returns
/// whether to go on into the statement's own blocks.
void for_each_statement(
    Kernel &kernel,
    const std::function<bool(Statement &, const std::map<Var, Declaration> &)> &visitor);
/// How many operations and operands the code has.
int64_t size_of(const Block &code);
/// The variables and the memory that the code may change.
std::set<Var> written_in(Block code);

}  // namespace sluice
