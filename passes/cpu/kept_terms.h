// A costly term of a row's reduction is kept, if the loop along the row would compute it again.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// The widest row that is kept, since the room for it is fixed in advance.
constexpr int64_t most_kept_columns = 16384;

struct KeptTerm {
  /// The Let in the reduction, and the reduction's variable.
  Var term;
  Var position;
  /// The Let in the row's value that repeats it.
  Var repeat;
};

/// `totals` holds what is computed once for the row, and `value` what is computed at each column.
std::optional<KeptTerm> find_kept_term(const KernelBuilder &builder, const Expr &totals,
                                       const Expr &value);

/// Has the statements of the `totals` store each term in `row`, if `fits`.
void store_terms(const KeptTerm &kept, const Var &row, const Expr &fits, Block &totals);
/// `value` with `element` in the place of the term.
Expr with_kept_term(const KeptTerm &kept, const Expr &element, const Expr &value);

}  // namespace sluice::cpu
