// The values for one call of a pipeline.
#pragma once

#include <map>

#include "ir/interpreter.h"

namespace sluice {

struct Call {
  /// One for each parameter. A scalar has rank 0.
  std::vector<Tensor> arguments;
  EntryValues entry;
};

/// Sizes by name, as --size gives them.
using Sizes = std::map<std::string, int64_t>;

/// Throws UsageError for a name that is not one of the pipeline's sizes.
EntryValues given_sizes(const Pipeline &pipeline, const Sizes &sizes);
/// Throws InputError, at its place in the source, for the first shape or entry check that fails.
void require_valid_entry(const Pipeline &pipeline, const EntryValues &entry);
/// Reads the sizes off `inputs`, checks all that a call would, and adds room for the outputs.
/// `origins` says where each input came from, for messages.
Call make_call(const Pipeline &pipeline, const std::map<std::string, Tensor> &inputs,
               const Sizes &sizes = {}, const std::map<std::string, std::string> &origins = {});

/// Runs `ref` on the last pipeline of `program`, and returns all the arguments.
std::vector<Tensor> run_reference(const Program &program, const Call &call);

}  // namespace sluice
