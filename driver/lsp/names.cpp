#include "driver/lsp/names.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "driver/lsp/places.h"
#include "frontend/operators.h"

namespace sluice::lsp {
namespace {

bool is_word(const Token &token) {
  return token.kind == Token::Kind::Name || token.kind == Token::Kind::Keyword ||
         token.text.starts_with('"');
}

const Declared *named(const std::vector<const Declared *> &all, const std::string &name) {
  const auto found = std::ranges::find(all, name, &Declared::name);
  return found == all.end() ? nullptr : *found;
}

/// From the line of a C name up to a body, or to the end of the declaration.
Span head_around(const Span &name) {
  const std::string &text = name.file->text;
  const size_t begin = name.begin == 0 ? 0 : text.find_last_of("\r\n", name.begin - 1) + 1;
  const bool is_call = text.compare(name.end, 1, "(") == 0 && text[begin] != '#';
  return {name.file, begin,
          std::min(text.find_first_of(is_call ? "{;" : "\r\n", name.end), text.size())};
}

}  // namespace

Names::Names(const SourceFile &file, const OpenFiles &open, const SearchOptions &search)
    : file_(file), open_(open), search_(search), outlines_{outline_of(file)} {
  std::set<const SourceFile *> seen{&file};
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (size_t next = 0; next < outlines_.size(); next++) {
    for (const ast::Name &name : outlines_[next].uses) {
      try {
        const SourceFile *used = used_file(name);
        if (seen.insert(used).second) outlines_.push_back(outline_of(*used));
      } catch (const InputError &) {
        // The diagnostics tell of it.
        continue;
      }
    }
  }
}

const SourceFile *Names::used_file(const ast::Name &name) {
  const std::optional<std::string> path =
      name.span.file->is_standard ? std::nullopt : find_file(name, search_.include_folders);
  if (!path) {
    SourceFile standard = name.text.starts_with("std/") ? source_at(name.text) : SourceFile();
    return &read_.try_emplace(name.text, std::move(standard)).first->second;
  }
  for (const auto &[open_path, source] : open_) {
    if (std::error_code ignored; std::filesystem::equivalent(open_path, *path, ignored))
      return source;
  }
  return &read_.try_emplace(std::filesystem::canonical(*path), read_source(*path)).first->second;
}

const Token *Names::word_at(size_t offset) const {
  const auto found = std::ranges::find_if(outline().tokens, [&](const Token &token) {
    return is_word(token) && covers(token.span, offset);
  });
  return found == outline().tokens.end() ? nullptr : &*found;
}

const Definition *Names::definition_at(size_t offset) const {
  for (const Definition &each : llvm::reverse(outline().definitions)) {
    if (each.span.begin <= offset) return &each;
  }
  return nullptr;
}

std::string Names::owner_of(const Token &word) const {
  std::string path;
  const Token *root = &word;
  for (; root - outline().tokens.data() >= 2 && root[-1].text == "."; root -= 2) {
    if (root != &word) path.insert(0, root->text + ".");
  }
  const Definition *within = definition_at(word.span.begin);
  if (within != nullptr && within->word == "record" && root->text != within->name)
    return within->name + "." + (root == &word ? "" : root->text + ".") + path;
  if (root == &word) return "";
  const Declared *owner = named(visible_at(root->span.begin), root->text);
  return (owner != nullptr && !owner->type.empty() ? owner->type : root->text) + "." + path;
}

std::vector<const Declared *> Names::visible_at(size_t offset) const {
  const Definition *within = definition_at(offset);
  const bool is_schedule = within != nullptr && within->word == "schedule";
  const auto is_in_scope = [&](const Declared &local) {
    if (!is_schedule) return local.scope.file == &file_ && covers(local.scope, offset);
    const Definition *owner = definition_at(local.span.begin);
    return local.scope.file == &file_ && owner->word == "pipeline" && owner->name == within->name;
  };
  std::vector<const Declared *> visible;
  std::vector<const Declared *> implicit;
  for (const Declared &each : outline().declared) {
    if (each.scope.file != nullptr && is_in_scope(each))
      (each.is_implicit ? implicit : visible).push_back(&each);
  }
  if (!is_schedule) std::ranges::reverse(visible);
  for (const bool is_standard : {false, true}) {
    for (const Outline &file : outlines_) {
      for (const Declared &each : file.declared) {
        if (each.scope.file == nullptr && each.span.file->is_standard == is_standard)
          visible.push_back(&each);
      }
    }
  }
  llvm::append_range(visible, implicit);
  return visible;
}

const DeclaredNames &Names::imported() {
  if (imported_) return *imported_;
  std::vector<ast::Name> imports;
  for (const Outline &file : outlines_) llvm::append_range(imports, file.imports);
  try {
    return imported_.emplace(declared_names(imports, search_));
  } catch (const InputError &) {
    return imported_.emplace();
  }
}

std::optional<Declared> Names::imported_meaning(const std::string &name) {
  const std::vector<CDeclaration> &all = imported().declarations;
  const auto found = std::ranges::find(all, name, &CDeclaration::name);
  std::error_code ignored;
  if (found == all.end() || !std::filesystem::exists(found->path, ignored)) return std::nullopt;
  const SourceFile &header = read_.try_emplace(found->path, read_source(found->path)).first->second;
  // Clang counts a byte-order mark.
  const size_t mark = std::filesystem::file_size(found->path) - header.text.size();
  const size_t begin = std::min(found->offset - mark, header.text.size());
  const size_t length = name.size() - (name.rfind('.') + 1);
  const Span span{&header, begin, std::min(begin + length, header.text.size())};
  return Declared{
      .kind = Declared::Kind::Constant, .name = name, .span = span, .head = head_around(span)};
}

std::optional<Declared> Names::meaning_of(const Token &word) {
  if (word.kind != Token::Kind::Name) return std::nullopt;
  for (const Declared &each : outline().declared) {
    if (each.span.begin != word.span.begin || each.is_implicit) continue;
    return each.kind == Declared::Kind::Member ? imported_meaning(each.name).value_or(each) : each;
  }
  const std::vector<const Declared *> visible = visible_at(word.span.begin);
  const std::string owner = owner_of(word);
  if (!owner.empty()) {
    if (const Declared *member = named(visible, owner + word.text)) return *member;
    std::optional<Declared> member = imported_meaning(owner + word.text);
    if (member || (&word)[-1].text == ".") return member;
  }
  const Declared *own = named(visible, word.text);
  if (own != nullptr && !own->is_implicit && !own->span.file->is_standard) return *own;
  // No header's `sqrt` or `abs` takes the built-in's place.
  const bool calls_builtin = is_builtin(word.text) && (&word)[1].text == "(";
  if (auto meaning = calls_builtin ? std::nullopt : imported_meaning(word.text)) return meaning;
  return own != nullptr ? std::optional(*own) : std::nullopt;
}

std::optional<Span> Names::file_named_by(const Token &string) {
  const auto is_there = [&](const ast::Name &name) { return name.span.begin == string.span.begin; };
  if (const auto use = std::ranges::find_if(outline().uses, is_there);
      use != outline().uses.end()) {
    const SourceFile *used = used_file(*use);
    return used->path.empty() ? std::nullopt : std::optional(Span{used});
  }
  const auto import = std::ranges::find_if(outline().imports, is_there);
  if (import == outline().imports.end()) return std::nullopt;
  std::optional<std::string> path = find_file(*import, search_.include_folders);
  if (!path && imported().headers.contains(import->text))
    path = imported().headers.at(import->text);
  if (std::error_code ignored; !path || !std::filesystem::exists(*path, ignored))
    return std::nullopt;
  return Span{&read_.try_emplace(*path, SourceFile{*path}).first->second};
}

}  // namespace sluice::lsp
