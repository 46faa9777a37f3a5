// Seeded random calls.
#pragma once

#include <set>

#include "driver/run/call.h"

namespace sluice {

/// What every call must have.
struct Givens {
  EntryValues entry;
  /// The contents of inputs, by name.
  std::map<std::string, Tensor> arrays;
  /// The inputs that ranges are read from, whose random numbers must be small.
  std::set<std::string> range_sources;
};

/// For the last pipeline. Adds the sizes that `inputs` imply. Throws InputError if they do not suit
/// their parameters.
Givens givens_of(const Program &program, const Sizes &sizes, std::map<std::string, Tensor> inputs);

/// Small calls at awkward sizes. Each passes the pipeline's entry checks. Throws InputError if no
/// such call is found.
std::vector<Call> awkward_calls(const Pipeline &pipeline, const Givens &givens, uint64_t seed);
std::vector<Call> sample_calls(const Pipeline &pipeline, const Sizes &fixed, uint64_t seed,
                               const EntryValues &fixed_scalars = {});

/// Entry values that pass the checks, with about `rows` and `columns` on the last two axes.
std::optional<EntryValues> sample_entry(const Pipeline &pipeline, const Givens &givens,
                                        uint64_t seed, int64_t rows, int64_t columns);

/// Coarse numbers have so few digits that long sums of them are exact in any order.
enum class Grain : uint8_t { Fine, Coarse };
Call random_call(const Pipeline &pipeline, const Givens &givens, const EntryValues &entry,
                 uint64_t seed, Grain grain);

}  // namespace sluice
