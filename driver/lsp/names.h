// The names that can be seen from a file: its own, those of the files that it uses, and those of C.
#pragma once

#include <deque>

#include "driver/lsp/outline.h"
#include "frontend/c_import/declared_names.h"

namespace sluice::lsp {

/// The editor's text of each open file, by path.
using OpenFiles = std::map<std::string, const SourceFile *>;

class Names {
 public:
  Names(const SourceFile &file, const OpenFiles &open, const SearchOptions &search);

  [[nodiscard]] const SourceFile &file() const { return file_; }
  [[nodiscard]] const Outline &outline() const { return outlines_.front(); }
  [[nodiscard]] const SearchOptions &search() const { return search_; }
  /// The word or the string that the cursor is in or just after, or null.
  [[nodiscard]] const Token *word_at(size_t offset) const;
  /// Null before the first.
  [[nodiscard]] const Definition *definition_at(size_t offset) const;
  /// What goes before a member's name at that token, such as "field.inner.", or else nothing.
  [[nodiscard]] std::string owner_of(const Token &word) const;

  /// Those of .pipe files that can be seen there. An earlier one hides a later one of its name.
  [[nodiscard]] std::vector<const Declared *> visible_at(size_t offset) const;
  /// None if a header has an error.
  const DeclaredNames &imported();

  std::optional<Declared> meaning_of(const Token &word);
  /// The start of the file that a `use` or an `import` names.
  std::optional<Span> file_named_by(const Token &string);

 private:
  const SourceFile *used_file(const ast::Name &name);
  std::optional<Declared> imported_meaning(const std::string &name);

  const SourceFile &file_;
  const OpenFiles &open_;
  const SearchOptions &search_;
  std::map<std::string, SourceFile> read_;
  std::deque<Outline> outlines_;
  std::optional<DeclaredNames> imported_;
};

}  // namespace sluice::lsp
