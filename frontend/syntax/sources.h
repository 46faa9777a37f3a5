// A .pipe file, and all the files that it uses.
#pragma once

#include <deque>

#include "frontend/frontend.h"
#include "frontend/syntax/ast.h"

namespace sluice {

struct Sources {
  /// The first is the one that is being compiled.
  std::deque<ast::File> files;
  std::vector<std::shared_ptr<const SourceFile>> libraries;
  /// One for each `-D`.
  std::vector<std::shared_ptr<const SourceFile>> replacements;
  /// Every name that any of them spells.
  std::set<std::string> words;
};

/// The standard library, by the names that follow `std/`.
const std::map<std::string_view, std::string_view> &standard_file_table();

/// Each file is read once, however often it is used.
Sources load_sources(const SourceFile &file, const SearchOptions &options);

/// The path of a file that a `use` or an `import` names: beside the file that does, or in a folder.
std::optional<std::string> find_file(const ast::Name &name,
                                     const std::vector<std::string> &folders);

}  // namespace sluice
