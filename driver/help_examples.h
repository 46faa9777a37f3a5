// What `--help` prints after the options.
#pragma once

#include <string>

namespace sluice {

/// For a command, or for `sluice` itself.
std::string help_examples(const std::string &command);

}  // namespace sluice
