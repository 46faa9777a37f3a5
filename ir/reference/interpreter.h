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

/// Calls imported C. `values` holds the address of each argument; for an `sl_buffer *`, that of
/// its elements' address, followed by its extents as 64-bit numbers.
using Thunk = void (*)(void **values, void *result);
/// Finds one by the name of a pure function, or by the number of a host call's site. The thunk
/// "bind" takes the pipeline's arguments, and goes first.
using Thunks = std::function<Thunk(const std::string &)>;

/// Fills the outputs among `arguments`, which holds a tensor of the right shape for each parameter.
/// Each point of a stage is computed once. A read out of range throws, at its place in the source.
void interpret(const Program &program, const Pipeline &pipeline, const EntryValues &values,
               std::vector<Tensor> &arguments, const Thunks &thunks = nullptr);

}  // namespace sluice
