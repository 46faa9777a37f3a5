// The lines of a pipeline's schedules.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace sluice {

struct Array;

/// An array as a schedule names it: `a`, or `a[2]` for its second assignment alone.
struct ArrayName {
  std::string text;
  int assignment = 0;

  [[nodiscard]] bool names(const Array &array) const;
  /// Whether some array has both names.
  [[nodiscard]] bool overlaps(const ArrayName &other) const;
  bool operator==(const ArrayName &) const = default;
};

struct Directive {
  /// In the order of `directive_verbs`.
  enum class Kind : uint8_t {
    Tile,
    Stage,
    Inline,
    Materialize,
    Fuse,
    Reorder,
    Host,
    Split,
    Map,
    March,
    Ring,
    Registers,
    Vectorize,
  };

  /// An index, a reduction's variable or a loop's counter.
  struct Axis {
    std::string name;
    Span span;
    /// For a Tile, a Split or Registers.
    int64_t extent = 0;
    /// For a Map.
    Mapping mapping = Mapping::Serial;
  };

  Kind kind = Kind::Tile;
  ArrayName array;
  /// Those in parentheses, or the one after `per` or `along`.
  std::vector<Axis> axes;
  /// What follows `into` or `in`. Its text may be empty.
  ArrayName kernel;
  /// Empty for all of them.
  std::vector<std::string> targets;
  /// Which of the pipeline's schedules it is in.
  size_t block = 0;
  /// How many calls lie between the pipeline and the one whose schedule has the line.
  size_t call_depth = 0;
  Span span;

  /// Null if the line does not name it.
  [[nodiscard]] const Axis *axis(const std::string &name) const;
  [[nodiscard]] bool has_extents() const {
    return kind == Kind::Tile || kind == Kind::Split || kind == Kind::Registers;
  }
  [[nodiscard]] InputError refusal(const std::string &reason) const;
};

using Schedule = std::vector<Directive>;

/// A line of a callee's schedule that does not apply where it is called.
struct DroppedLine {
  Directive line;
  std::string reason;
};

constexpr auto directive_verbs = std::to_array<std::string_view>(
    {"tile", "stage", "inline", "materialize", "fuse", "reorder", "host", "split", "map", "march",
     "ring", "registers", "vectorize"});
/// The mappings that a schedule can name, in the order of the enum.
constexpr auto mapping_words =
    std::to_array<std::string_view>({"blocks", "threads", "serial", "unrolled", "lanes"});

std::string_view name_of(Mapping mapping);
/// Whether `name` is one of `arrays`, or could be that of a stage which the compiler makes from
/// one.
bool may_be_scheduled(const std::string &name, const std::vector<std::string> &arrays);
/// As a schedule spells it, with no semicolon.
std::string to_string(const Directive &line);
/// The error for the line at `span`.
InputError refusal_at(const Span &span, const std::string &reason);
/// The first such line that names the array, or null.
const Directive *directive_for(const Schedule &schedule, Directive::Kind kind, const Array &array);
/// Whether a line for the array names one of `variables`, whose loops must then stay as they are.
bool names_loops(const Schedule &schedule, const Array &array, const std::vector<Var> &variables);

}  // namespace sluice
