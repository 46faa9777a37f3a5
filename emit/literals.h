// Values and text, written so that C reads them as meant.
#pragma once

#include "emit/dialect.h"
#include "ir/diagnostics/source.h"
#include "ir/scalar.h"

namespace sluice {

/// A large integer that `is_mask` is written in hexadecimal.
std::string literal(const Dialect &dialect, Type type, Scalar value, bool is_mask = false);
std::string string_literal(std::string_view text);
/// The user's lines as they are, then `sentence` wrapped to fit at `depth`.
std::string comment(const Comment &source, std::string_view sentence = "", size_t depth = 0);

}  // namespace sluice
