// The source and the generated code, line by line, with the links between them.
#pragma once

#include <compare>
#include <set>

#include "emit/emit.h"

namespace sluice {

struct SourceLine {
  /// Its place among the listing's sources.
  size_t file = 0;
  /// From 1.
  size_t number = 0;

  auto operator<=>(const SourceLine &) const = default;
};

struct ListedLine {
  std::string text;
  /// The rest is for generated code, as in an Origin.
  std::set<SourceLine> sources;
  bool is_support = false;
  std::string kernel;
};

struct ListedFile {
  std::string name;
  std::vector<ListedLine> lines;
};

struct Listing {
  /// The pipeline's own file, those that it uses, and then the user's headers that they import.
  std::vector<ListedFile> sources;
  /// Those with kernels first. The runtime's headers are left out.
  std::vector<ListedFile> generated;
};

Listing list_code(const Module &module, const Target &target, const EmitOptions &options);

}  // namespace sluice
