// Where the sources and the build are. One file knows, so the rest compile alike in any clone.
#pragma once

#include <string>

namespace sluice::testing {

/// A path within the repository.
std::string project_file(const std::string &path);
std::string build_folder();

}  // namespace sluice::testing
