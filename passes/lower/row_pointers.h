// Finds each row once, before the loop along it.
#pragma once

#include "passes/lower/flatten.h"
#include "passes/lower/kernel_builder.h"

namespace sluice {

class RowPointers {
 public:
  /// Pointers are declared at the end of `block`, as they are first needed.
  RowPointers(const KernelBuilder &builder, const Step &step, const Invariants &invariants,
              Block &block)
      : builder_(builder), step_(step), invariants_(invariants), block_(block) {}

  /// `e` with each Load and Read turned into an element.
  Expr locate(const Expr &e, bool is_guarded = false);
  /// From now on, a small array that is read alike at every column is read from a local copy.
  void copy_small_arrays() { copies_small_arrays_ = true; }
  /// The pointer to the row of a Load or a Read, as `type`.
  Var row_of(const Expr &access, Type type);

 private:
  [[nodiscard]] bool is_fixed(const Expr &index) const;
  [[nodiscard]] Exprs line_subscripts(const Expr &read) const;
  Expr in_memory(const Expr &load, bool is_guarded);
  /// Null if the load does not suit one.
  Expr in_local_copy(const Expr &load);
  Expr in_line_buffer(const Expr &read);
  Var pointer_to(const Expr &start, const Expr &access, const Exprs &row_indices, Type type);

  const KernelBuilder &builder_;
  const Step &step_;
  const Invariants &invariants_;
  Block &block_;
  std::vector<std::pair<Expr, Var>> pointers_;
  bool copies_small_arrays_ = false;
  std::map<ArrayId, Var> copies_;
};

}  // namespace sluice
