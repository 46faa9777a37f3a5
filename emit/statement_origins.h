// Finds the source of a kernel's statements. Rewriting loses many an expression's span, but a
// variable says which array it is made for, so both are used.
#pragma once

#include "emit/trace.h"
#include "ir/kernel.h"

namespace sluice {

class StatementOrigins {
 public:
  /// For code outside kernels, which has only its expressions to go by.
  StatementOrigins() = default;
  StatementOrigins(const Program &program, const LoweredPipeline &lowered, size_t group);

  /// One for each statement. One with no source of its own supports its paragraph's result.
  [[nodiscard]] std::vector<Origin> of(const Block &block) const;
  /// The definition of the variable's array, if it has one.
  [[nodiscard]] std::vector<Span> spans_of(const Var &var) const;

 private:
  [[nodiscard]] std::vector<Span> own_spans(const Statement &statement) const;
  /// Those of the last store that has any, at any depth.
  [[nodiscard]] std::vector<Span> result_of(std::span<const Statement> statements) const;

  const Program *program_ = nullptr;
  /// Of the arrays that the kernel reads from the caller's memory.
  std::map<ArrayId, Span> parameters_;
};

/// The statements that define what a group writes.
std::vector<Span> results_of(const Program &program, const Group &group);
/// Where the module's kernels and functions call imported C.
std::vector<Span> calls_of_imports(const Module &module);

}  // namespace sluice
