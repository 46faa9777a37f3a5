// Which loops suit a step on a CPU.
#pragma once

#include "ir/nest.h"

namespace sluice::cpu {

/// If the reductions in `value` do the same to each channel of neighbouring pixels, and to nothing
/// else of the point: the arrays whose pixels they read. Otherwise none.
std::set<ArrayId> pixel_arrays_in(const Program &program, const Step &step, const Expr &value);

/// Which C compilers vectorise a call of an imported function.
CDefinition::Vectorizers vectorizers_of(const CCode &code, const std::string &name);
/// Whether none has vectors for this node's own operation.
bool is_only_scalar(const Program &program, const Expr &e);

/// Whether the points of a recurrence lie along rows, so that each step is a loop to vectorise.
bool steps_in_vectors(const Step &step);
/// Whether a step's channels share no work, so that each does better in a loop of its own.
bool has_separate_channels(const Group &group, const Step &step);
/// How many of a step's reads are at an index that is costly along a row, and the same in every
/// row.
int count_column_look_ups(const Step &step);
/// Whether `value` does something along the row that no processor has vectors for: a call of the
/// library, a loop of imported code, or a division of 64 bits.
bool has_scalar_operation(const Program &program, const Var &column, const Expr &value);
/// Whether a Reduce node's terms lie along the step's rows, so that it can go around a block.
bool suits_block(const Step &step, const Expr &e);
/// The first such reduction that is computed whenever `value` is, or null.
Expr reduction_for_block(const Step &step, const Expr &value);
/// How many rows such a block does well to have.
int64_t rows_for_block(const Group &group, const Step &step);
/// An outer axis along which such a reduction reads the same vectors, or null.
const StepAxis *axis_sharing_vectors(const Group &group, const Step &step);

}  // namespace sluice::cpu
