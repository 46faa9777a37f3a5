// What the page and its drawing share: safe text, and the addresses of lines.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "emit/report/listing.h"

namespace sluice {

/// Any bytes as the text of an element or of a quoted attribute, in HTML or XML.
std::string escaped(std::string_view text);
/// The same for a value of the report. A number's digits are grouped.
std::string escaped_value(const nlohmann::ordered_json &value);

std::string id_of(const SourceLine &line);
std::string id_of_generated(size_t file, size_t number);
/// The line that an entry of the report names, if it has one.
std::optional<SourceLine> line_of(const nlohmann::ordered_json &entry, const Listing &listing);
/// `markup` as a link to that line.
std::string linked_to_source(const std::string &markup, const nlohmann::ordered_json &entry,
                             const Listing &listing);
/// `markup` as a link to the start of a kernel's code.
std::string linked_to_kernel(const std::string &markup, const std::string &kernel,
                             const Listing &listing);

/// A kernel's tile and fast memory, in a few words.
std::string summary_of(const nlohmann::ordered_json &kernel);

/// The text of a file in emit/report/page/.
std::string_view page_file(std::string_view name);

}  // namespace sluice
