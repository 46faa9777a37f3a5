// From a .pipe file to a checked program.
#pragma once

#include "ir/program.h"

namespace sluice {

/// Throws InputError if the file cannot be read.
SourceFile read_source(const std::string &path);

/// Throws InputError at the first fault. The program points into `file`.
Program check_source(const SourceFile &file);

}  // namespace sluice
