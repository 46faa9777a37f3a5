// What the parts of the report write alike.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ir/program.h"
#include "ir/reference/interpreter.h"

namespace sluice {

/// `entry` with the `line` of `span`, and its `file` if that is not the pipeline's own.
nlohmann::ordered_json located(nlohmann::ordered_json entry, const Span &span,
                               const Pipeline &pipeline);
/// How the report spells the file's path.
std::string path_of(const SourceFile &file);

/// How much of `interval` lies below `limit`, if `known` says.
std::optional<int64_t> length_of(const Interval &interval, std::optional<int64_t> limit,
                                 const EntryValues &known);
/// Nothing if either is unknown, or if it overflows.
std::optional<int64_t> product_of(std::optional<int64_t> a, std::optional<int64_t> b);

}  // namespace sluice
