#include "passes/roll/placed_name.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace sluice {
namespace {

struct PlaceWord {
  std::string_view word;
  /// Its first letter puts the axes in order, outermost first. Directions have capitals.
  std::string_view axis;
  int64_t sign = 1;
  bool stays = false;
};

constexpr auto place_words = std::to_array<PlaceWord>({
    {"", "0"},
    {"minus", "0", -1},
    {"c", "a"},
    {"weights", "2", 1, true},
    {"before", "A", -1},
    {"after", "A"},
    {"above", "B", -1},
    {"below", "B"},
    {"left", "C", -1},
    {"right", "C"},
    {"phase", "b"},
    {"from", "b"},
    {"loaded", "c", 1, true},
    {"dealt", "c", 1, true},
    {"woven", "c", 1, true},
    {"strand", "c", 1, true},
    {"part", "d"},
});

}  // namespace

bool is_direction(std::string_view axis) { return llvm::isUpper(axis[0]); }

bool PlacedName::is_plain() const {
  return place.empty() || (place.size() == 1 && is_direction(place.begin()->first));
}

std::string PlacedName::with_axes(const std::set<std::string> &axes) const {
  std::string name = stem;
  for (const Word &word : words) {
    const std::string &kept = word.axis.empty() || axes.contains(word.axis) ? word.text : word.rest;
    if (!kept.empty()) name += "_" + kept;
  }
  return name;
}

std::set<std::string> stage_names(const Program &program) {
  std::set<std::string> names;
  for (const Array &array : program.arrays) {
    // The copy of one plane of an array is named for that plane.
    if (array.kind != Array::Kind::Stage || array.definition) names.insert(array.name);
  }
  return names;
}

PlacedName placed_name(const Variable &var, const std::set<std::string> &stages) {
  llvm::StringRef stem = var.name;
  while (!stages.contains(stem.str()) && stem.contains('_')) stem = stem.rsplit('_').first;
  const bool is_vector =
      var.type == Type::Vector || var.type == Type::VectorPair || var.type == Type::VectorMask;
  if (stem.size() == var.name.size() || (!stages.contains(stem.str()) && !is_vector))
    return {var.name};
  PlacedName name{stem.str()};
  std::map<std::string_view, int> seen;
  for (const llvm::StringRef text :
       llvm::split(llvm::StringRef(var.name).drop_front(stem.size() + 1), '_')) {
    PlacedName::Word &word = name.words.emplace_back(PlacedName::Word{text.str()});
    if (text == "here") word.axis = text;
    const llvm::StringRef letters = text.rtrim("0123456789");
    const auto *known = std::ranges::find(place_words, std::string_view(letters), &PlaceWord::word);
    int64_t distance = 1;
    if (known == place_words.end() ||
        (text.drop_front(letters.size()).getAsInteger(10, distance) && !is_direction(known->axis)))
      continue;
    word.axis = fmt::format("{}{}", known->axis, seen[known->axis]++);
    if (known->stays) word.rest = letters.str();
    name.place[word.axis] = known->sign * distance;
  }
  return name;
}

}  // namespace sluice
