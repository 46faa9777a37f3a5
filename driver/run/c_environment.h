// What imported C needs from outside the source: headers, MPI and the user's own files.
#pragma once

#include <map>

#include "driver/files.h"
#include "driver/process.h"
#include "frontend/frontend.h"

namespace sluice {

/// What a run needs beyond a pipeline's numbers.
struct Linkage {
  /// C files, objects or libraries that define host calls.
  std::vector<std::string> files;
  /// A C expression for each parameter of an imported type, by name.
  std::map<std::string, std::string> values;
};

SearchOptions search_options(const std::vector<std::string> &include_folders, bool is_for_hexagon);

/// The headers that stand in for Hexagon's C library, by name.
std::map<std::string, std::string_view> freestanding_headers();

/// A C compiler's flags for finding the imported headers.
Command include_flags(const CCode &code);
/// A linker's flags for the libraries that imported C may call.
Command library_flags(const CCode &code);

}  // namespace sluice
