// The values for one call of a pipeline.
#pragma once

#include <map>

#include "ir/reference/interpreter.h"

namespace sluice {

struct Call {
  /// One for each parameter. A scalar has rank 0, and so has the stand-in for an imported type.
  std::vector<Tensor> arguments;
  EntryValues entry;
};

/// False for a record, whose members have the numbers, and for any other imported type.
inline bool has_numbers(const Parameter &parameter) {
  return parameter.has_array() || parameter.scalar;
}
/// Whether a call gives the parameter new numbers. It leaves a record's unused members alone.
inline bool is_result(const Parameter &parameter) {
  return parameter.is_output && parameter.has_array() && (parameter.is_used || !parameter.record);
}

/// Sizes by name, as --size gives them.
using Sizes = std::map<std::string, int64_t>;

/// Throws UsageError for a name that is not one of the pipeline's sizes.
EntryValues given_sizes(const Pipeline &pipeline, const Sizes &sizes);
/// Throws InputError, at its place in the source, for the first shape or entry check that fails.
void require_valid_entry(const Pipeline &pipeline, const EntryValues &entry);
/// A scalar's entry value, or an array of zeros.
Tensor blank_argument(const Parameter &parameter, const EntryValues &entry);
/// Reads the sizes off `inputs`, checks all that a call would, and adds room for the outputs.
/// A record's member may be missing if it is unused, or is an extent of an input.
/// `origins` says where each input came from, for messages.
Call make_call(const Pipeline &pipeline, const std::map<std::string, Tensor> &inputs,
               const Sizes &sizes = {}, const std::map<std::string, std::string> &origins = {});

}  // namespace sluice
