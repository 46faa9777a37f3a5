// Programs of every generator by one seed, and how each compares with `ref`.
#pragma once

#include <string>

#include "ir/target.h"

namespace sluice::testing {

struct Trial {
  std::string source;
  bool is_strict = false;
  std::string hexagon = "v66";
};

/// Consecutive seeds take the ten generators in turn. One program in five has constant sizes.
Trial trial_for(uint64_t seed);

struct Verdict {
  /// Refused is a located error, as a schedule may get. Broken is any other failure to run.
  enum class Kind : uint8_t { Right, Refused, Wrong, Broken } kind = Kind::Right;
  std::string message;
};

Verdict judge(const Trial &trial, const Target &target);

}  // namespace sluice::testing
