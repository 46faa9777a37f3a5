#include "tests/support/folders.h"

namespace sluice::testing {

std::string project_file(const std::string &path) { return SLUICE_SOURCE_DIR "/" + path; }

std::string build_folder() { return SLUICE_BINARY_DIR; }

}  // namespace sluice::testing
