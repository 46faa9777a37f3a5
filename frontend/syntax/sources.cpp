#include "frontend/syntax/sources.h"

#include <fmt/format.h>
#include <llvm/Support/MemoryBuffer.h>

#include <filesystem>

#include "frontend/limits.h"
#include "frontend/syntax/lexer.h"
#include "frontend/syntax/parser.h"
#include "ir/diagnostics/faults.h"

namespace sluice {

namespace fs = std::filesystem;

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
    const std::optional<std::string> path = find_file(name, options.include_folders);
    if (!path)
      throw InputError(
          Code::FileNotFound, name.span,
          fmt::format("cannot find '{}'; put it beside this file, or name its folder with -I",
                      name.text));
    if (!loaded.insert(fs::canonical(*path, ignored)).second) return;
    add(*sources.libraries.emplace_back(std::make_shared<SourceFile>(read_source(*path))));
  };
  Faults faults;
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (size_t next = 0; next < sources.files.size(); next++) {
    for (const ast::Name &name : sources.files[next].uses) faults.attempt([&] { use(name); });
  }
  faults.throw_if_any();
  return sources;
}

}  // namespace sluice
