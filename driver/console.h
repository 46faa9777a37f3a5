// Where a command's output goes, and how its diagnostics are written there.
#pragma once

#include <ostream>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {

struct Module;

struct Console {
  enum class Style : uint8_t { Text, ColoredText, Json };

  std::ostream &out;
  std::ostream &err;
  Style style = Style::Text;

  void report(const Diagnostic &diagnostic) const;
  /// Warns of each stage that is scalar code on a target with vectors.
  void report_warnings(const Module &module) const;
  /// Whether `err` is a terminal, and the user has not turned colour off.
  [[nodiscard]] bool wants_color() const;
};

}  // namespace sluice
