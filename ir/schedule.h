// The lines of a pipeline's schedules.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/source.h"

namespace sluice {

struct Directive {
  enum class Kind : uint8_t { Tile, Stage, Inline, Materialize, Fuse, Reorder, Host };

  /// An index or a reduction variable.
  struct Axis {
    std::string name;
    Span span;
    /// For a Tile.
    int64_t extent = 0;
  };

  Kind kind = Kind::Tile;
  /// Stands for every assignment to the array.
  std::string array;
  /// Those of a Tile or a Reorder, or the one after a Stage's `per`.
  std::vector<Axis> axes;
  /// For a Fuse.
  std::string consumer;
  /// Empty for all of them.
  std::vector<std::string> targets;
  Span span;

  /// The error for a line that cannot be honoured.
  [[nodiscard]] InputError refusal(const std::string &reason) const {
    return {span, "this line of the schedule cannot be honoured: " + reason};
  }
};

using Schedule = std::vector<Directive>;

/// Null if there is none.
inline const Directive *directive_for(const Schedule &schedule, Directive::Kind kind,
                                      const std::string &array) {
  for (const Directive &directive : schedule) {
    if (directive.kind == kind && directive.array == array) return &directive;
  }
  return nullptr;
}

}  // namespace sluice
