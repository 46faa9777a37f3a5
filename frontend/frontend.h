// From a .pipe file to a checked program.
#pragma once

#include <functional>
#include <map>

#include "ir/program.h"

namespace sluice {

/// Where `use` and `import` look, and how C is read.
struct SearchOptions {
  std::vector<std::string> include_folders;
  /// Hexagon's C has other sizes of types than the host's, and no library.
  bool is_for_hexagon = false;
  /// Headers that are on no disk, by name. They are looked for last.
  std::map<std::string, std::string_view> built_in_headers;
  /// The folders of the system's MPI. Asked for only if <mpi.h> is not found without them.
  std::function<std::vector<std::string>()> find_mpi;
  /// As `-D` gives them: `name=value`, for a `const` or a `type`.
  std::vector<std::string> replacements;
};

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Leaves out a byte-order mark. Throws InputError if the file cannot be read.
SourceFile read_source(const std::string &path);

/// Throws InputError with every fault that it finds. The program points into `file`, and has its
/// pipelines only.
Program check_source(const SourceFile &file, const SearchOptions &options = {});

}  // namespace sluice
