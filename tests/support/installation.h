// The compiler as its users have it: installed, and driven by their build tools.
#pragma once

#include "tests/support/support.h"

namespace sluice::testing {

/// `cmake` with these arguments.
Command cmake(const Command &arguments);
/// Fails the test unless the command succeeds.
std::string output_of(const Command &command);

/// Installs this build under `folder`, and returns the prefix, which has a space in it.
std::string install_into(const TemporaryFolder &folder);
/// Has the compiler under `prefix` compile and run its own copy of blur, and import a header.
void check_installation(const std::string &prefix);

/// Writes a file, which is then newer than any other however coarse the clock is.
void edit(const std::string &path, const std::string &text);

}  // namespace sluice::testing
