// `ref`: runs a program as written, and so defines the right answer.
#pragma once

#include <map>

#include "ir/program.h"
#include "ir/tensor.h"

namespace sluice {

/// The values of a pipeline's sizes and `in` scalars.
using EntryValues = std::map<Var, Scalar>;

/// Computes an expression of entry values.
Scalar evaluate_entry(const Expr &e, const EntryValues &values);
Shape evaluate_shape(const Exprs &shape, const EntryValues &values);

/// Computes an expression that depends on nothing but constants, tables and functions.
Scalar evaluate_closed(const Program &program, const Expr &e);

/// Fills the outputs among `arguments`, which holds a tensor of the right shape for each parameter.
/// Each point of a stage is computed once. A read out of range throws, at its place in the source.
void interpret(const Program &program, const Pipeline &pipeline, const EntryValues &values,
               std::vector<Tensor> &arguments);

}  // namespace sluice
