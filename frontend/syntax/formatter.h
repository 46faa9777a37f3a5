// `sluice fmt`: the layout of a .pipe file.
#pragma once

#include "ir/diagnostics/source.h"

namespace sluice {

/// The same tokens and comments, with the usual spaces and indentation. The author's line breaks
/// and kind of line end are kept. Throws InputError for a syntax error.
std::string format_source(const SourceFile &file);

}  // namespace sluice
