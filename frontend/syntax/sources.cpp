#include "frontend/syntax/sources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <filesystem>

#include "frontend/limits.h"
#include "frontend/syntax/lexer.h"
#include "frontend/syntax/parser.h"
#include "ir/diagnostics/faults.h"

namespace sluice {

namespace fs = std::filesystem;

namespace {

/// Throws unless the standard library has it.
SourceFile standard_source(const ast::Name &name) {
  llvm::StringRef own = name.text;
  if (!own.consume_front("std/"))
    throw InputError(
        Code::FileNotFound, name.span,
        fmt::format("cannot find '{}'; put it beside this file, or name its folder with -I",
                    name.text));
  if (standard_file_table().contains(own))
    return {name.text, std::string(standard_file_table().at(own)), true};
  throw InputError(Code::FileNotFound, name.span,
                   fmt::format("the standard library has no '{}'; it has {}", own.str(),
                               fmt::join(llvm::make_first_range(standard_file_table()), ", ")));
}

/// The definition of `name`, among the user's own of one kind.
ast::Definition *definition_of(Sources &sources, std::vector<ast::Definition> ast::File::*kind,
                               std::string_view name, std::vector<std::string> &others) {
  for (ast::File &file : sources.files) {
    for (ast::Definition &each : file.*kind) {
      if (each.name.span.file->is_standard) continue;
      if (each.name.text == name) return &each;
      others.push_back(each.name.text);
    }
  }
  return nullptr;
}

/// The value is parsed as a definition of its own, which an error in it then shows.
void replace_definition(Sources &sources, const SourceFile &file, llvm::StringRef replacement) {
  const auto [left, value] = replacement.split('=');
  const std::string name = left.trim().str();
  std::vector<std::string> known;
  ast::Definition *type = definition_of(sources, &ast::File::types, name, known);
  ast::Definition *constant = definition_of(sources, &ast::File::constants, name, known);
  Diagnostic error{.code = Code::Usage, .path = file.path};
  if (type == nullptr && constant == nullptr) {
    error.message = fmt::format("-D names '{}', but no 'const' or 'type' has that name", name);
    throw InputError(error.suggest(name, known));
  }
  if (value.trim().empty() || value.contains(';')) {
    error.message =
        fmt::format("-D needs one value, as in -D {}={}", name, type != nullptr ? "f32" : "1");
    throw InputError(error);
  }
  const ast::File parsed = parse(*sources.replacements.emplace_back(std::make_shared<SourceFile>(
      SourceFile{"-D", fmt::format("{} {} = {};", type != nullptr ? "type" : "const", name,
                                   value.str())})));
  if (type != nullptr)
    type->type = parsed.types[0].type;
  else
    constant->value = parsed.constants[0].value;
}

}  // namespace

SourceFile read_source(const std::string &path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) throw InputError(path, "cannot read this file: " + file.getError().message());
  llvm::StringRef text = (*file)->getBuffer();
  text.consume_front(byte_order_mark);
  // One byte past the limit is enough for the lexer to refuse it.
  return {path, text.take_front(most_source_bytes + 1).str()};
}

std::optional<std::string> find_file(const ast::Name &name,
                                     const std::vector<std::string> &folders) {
  std::vector<fs::path> candidates{fs::path(name.span.file->path).parent_path() / name.text};
  for (const std::string &folder : folders) candidates.push_back(fs::path(folder) / name.text);
  for (const fs::path &path : candidates) {
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path.string();
  }
  return std::nullopt;
}

Sources load_sources(const SourceFile &file, const SearchOptions &options) {
  Sources sources;
  std::set<fs::path> loaded;
  const auto add = [&](const SourceFile &source) {
    sources.files.push_back(parse(source));
    for (const Token &token : tokenize(source)) {
      if (token.kind == Token::Kind::Name) sources.words.insert(token.text);
    }
  };
  std::error_code ignored;
  loaded.insert(fs::canonical(file.path, ignored));
  add(file);
  const auto use = [&](const ast::Name &name) {
    const std::optional<std::string> path =
        name.span.file->is_standard ? std::nullopt : find_file(name, options.include_folders);
    if (!loaded.insert(path ? fs::canonical(*path, ignored) : fs::path(name.text)).second) return;
    add(*sources.libraries.emplace_back(
        std::make_shared<SourceFile>(path ? read_source(*path) : standard_source(name))));
  };
  Faults faults;
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (size_t next = 0; next < sources.files.size(); next++) {
    for (const ast::Name &name : sources.files[next].uses) faults.attempt([&] { use(name); });
  }
  faults.throw_if_any();
  for (const std::string &replacement : options.replacements)
    replace_definition(sources, file, replacement);
  return sources;
}

}  // namespace sluice
