// Files and places in them as the protocol has them: URIs, and columns in UTF-16.
#pragma once

#include <nlohmann/json.hpp>

#include "ir/diagnostics/source.h"

namespace sluice::lsp {

using Json = nlohmann::json;

/// A buffer that is no file keeps its URI for a path.
std::string path_of(const std::string &uri);
/// A file of the standard library is first written to the user's cache.
std::string uri_of(const SourceFile &file);

/// A place past the end of its line, or of the text, is that end.
size_t offset_of(const SourceFile &file, const Json &position);
/// The same for a line and a column that count from 1, in characters.
size_t offset_of(const SourceFile &file, size_t line, size_t column);
Json range_of(const Span &span);
Json location_of(const Span &span);

/// The text of a file that a message names, or none if it cannot be read.
SourceFile source_at(const std::string &path);

}  // namespace sluice::lsp
