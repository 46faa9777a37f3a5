// Earlier passes name a value for its stage and its place, as in `edge_above2_left`.
#pragma once

#include <map>
#include <set>

#include "ir/program.h"

namespace sluice {

struct PlacedName {
  struct Word {
    std::string text;
    /// Names the axis that it gives a place along. Empty for any other word.
    std::string axis;
    /// What stays of it if the place goes, such as `loaded` of `loaded2`.
    std::string rest;
  };

  std::string stem;
  std::vector<Word> words;
  std::map<std::string, int64_t> place;

  /// Whether a person would write it: with one direction at most, and with no number of a part.
  [[nodiscard]] bool is_plain() const;
  /// The name with the places along `axes` only.
  [[nodiscard]] std::string with_axes(const std::set<std::string> &axes) const;
};

/// Whether the axis has words for its two sides, and not only numbers.
bool is_direction(std::string_view axis);
/// The names whose words are the user's own.
std::set<std::string> stage_names(const Program &program);
PlacedName placed_name(const Variable &var, const std::set<std::string> &stages);

}  // namespace sluice
