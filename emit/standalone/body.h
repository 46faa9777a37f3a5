// A pipeline's arrays with no runtime: the caller's pointers, and regions of its scratch memory.
#pragma once

#include "emit/host/host_body.h"
#include "emit/host/used_values.h"

namespace sluice {

/// How the function spells what it is given.
struct StandaloneNames {
  /// For each parameter that is an array: its memory, and its strides unless it is dense.
  std::map<size_t, std::pair<std::string, std::vector<std::string>>> arrays;
  std::string scratch;
  std::string offsets;
  std::string queue;
  std::string program;
};

/// A part of the scratch memory, which serves one use after another.
struct ScratchRegion {
  /// What it holds, for a comment.
  std::vector<std::string> uses;
  /// The bytes that each use takes.
  std::vector<std::string> sizes;
};

struct ScratchNeeds {
  std::vector<ScratchRegion> regions;
  /// What their sizes use, and what the shapes that the body declares do.
  UsedValues used;
  UsedValues declared;
};

ScratchNeeds write_standalone_body(HostText &out, const StandaloneNames &names);

}  // namespace sluice
