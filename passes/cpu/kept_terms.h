// A costly term of a row's reduction is kept, if the loop along the row would compute it again.
#pragma once

#include "ir/kernel.h"

namespace sluice::cpu {

/// `totals` holds what is computed once for the row, and `value` what is computed at each column.
std::optional<KeptTerm> find_kept_term(const Program &program, const Group &group,
                                       const Expr &totals, const Expr &value);

/// Has the statements of the `totals` store each term in `row`, if `fits`.
void store_terms(const KeptTerm &kept, const Var &row, const Expr &fits, Block &totals);
/// `value` with `element` in the place of the term.
Expr with_kept_term(const KeptTerm &kept, const Expr &element, const Expr &value);

}  // namespace sluice::cpu
