// The entry values that a host function uses, so that it declares no other.
#pragma once

#include <set>

#include "ir/kernel.h"

namespace sluice {

struct UsedValues {
  std::set<Var> vars;
  /// The parameters that go to C functions as they are.
  std::set<std::optional<size_t>> passed;

  void add(const Expr &e);
  void add(const Exprs &list);
  /// Those of its instructions, its launches and its temporaries.
  void add_body(const LoweredPipeline &lowered);
};

}  // namespace sluice
