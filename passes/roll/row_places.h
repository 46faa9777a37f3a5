// Elements of memory and of line buffers, as a row and a column.
#pragma once

#include <map>

#include "ir/kernel.h"

namespace sluice {

struct RowPlace {
  /// The Address of the row's start. Null for any other expression than an element of a row.
  Expr row;
  Expr column;
};

class RowPlaces {
 public:
  RowPlaces(Kernel &kernel, const Target &target);

  [[nodiscard]] RowPlace of(const Expr &e) const;
  /// A pointer that could hold `row`. Its name is the array's, and then `for_memory` or
  /// `for_lines`.
  [[nodiscard]] Declaration pointer_to(const Expr &row, const std::string &for_memory,
                                       const std::string &for_lines) const;

 private:
  [[nodiscard]] bool has_stride(const Expr &e) const;

  std::map<Var, Declaration> memory_;
  std::set<Var> strides_;
};

/// What is declared or counted in `block`, at any depth.
std::set<Var> declared_in(Block block);

}  // namespace sluice
