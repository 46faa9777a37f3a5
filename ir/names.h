// Names that stand for several others.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <map>

#include "ir/expr.h"

namespace sluice {

/// The words that all of the names have, such as `sum_row` for `sum_row_above` and `sum_row_below`.
std::string common_name(const std::vector<Var> &vars);
/// `e` with `var` in place of `old`, if it is that variable, or an element or an address in it.
Expr with_variable(const Expr &e, const Var &old, const Var &var);
/// `first` for 0, and so on. From the twenty-first on it is a number.
std::string ordinal(size_t position);
/// Replaces the old names where they are whole words, or start a longer name.
std::string with_names(llvm::StringRef text, const std::map<std::string, std::string> &names);

}  // namespace sluice
