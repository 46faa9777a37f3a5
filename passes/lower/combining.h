// A combiner's steps as statements.
#pragma once

#include "ir/combiner.h"
#include "ir/kernel.h"

namespace sluice {

/// Where one of a combiner's values is kept.
using Places = std::function<Expr(const Var &)>;

/// The part that a Reduce node needs. Its total is `result` if that can hold every partial result.
Combiner::Part part_for(const Program &program, const Expr &reduction, const Var &result = nullptr);
/// Lets around a Tuple of the values. What several of them name is computed once.
Expr with_shared_lets(const Exprs &values);
/// The terms of Reduce nodes over like ranges, in the first one's variables, likewise.
Expr terms_of_siblings(const Exprs &reductions);

/// Positions start as `first_position`.
void declare_totals(const Combiner &combiner, const Expr &first_position, Block &block);
/// Takes in a term for each part. They are those at `position`, which is later than any before.
void add_terms(const Combiner &combiner, std::span<const Expr> terms, const Expr &position,
               Block &block, const Places &place = value_of);
/// Takes in the values that `other` gives, which are of other terms, earlier or later.
void merge_totals(const Combiner &combiner, const Places &other, Block &block);

}  // namespace sluice
