#include "driver/lsp/places.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>

#include "driver/files.h"
#include "frontend/syntax/sources.h"

namespace sluice::lsp {
namespace {

namespace fs = std::filesystem;

size_t line_end(const std::string &text, size_t at) {
  return std::min(text.find_first_of("\r\n", at), text.size());
}

/// Steps over whole characters, each of which counts as `astral_units` if it takes four bytes.
size_t offset_in(const std::string &text, size_t line, size_t units, size_t astral_units) {
  size_t at = 0;
  for (; line > 0 && at < text.size(); line--) {
    at = line_end(text, at);
    at = std::min(at + (text.compare(at, 2, "\r\n") == 0 ? 2 : 1), text.size());
  }
  const size_t end = line_end(text, at);
  for (size_t passed = 0; passed < units && at < end;) {
    const size_t bytes = llvm::getNumBytesForUTF8(static_cast<llvm::UTF8>(text[at]));
    passed += bytes == 4 ? astral_units : 1;
    at += bytes;
  }
  return std::min(at, end);
}

Json position_of(const SourceFile &file, size_t offset) {
  const size_t start = offset == 0 ? 0 : file.text.find_last_of("\r\n", offset - 1) + 1;
  size_t units = 0;
  for (const uint8_t byte : llvm::StringRef(file.text).slice(start, offset).bytes())
    units += byte >= 0xF0U ? 2 : (byte & 0xC0U) != 0x80U ? 1 : 0;
  return {{"line", Span{&file, offset, offset}.line() - 1}, {"character", units}};
}

bool is_uri(llvm::StringRef path) {
  const llvm::StringRef scheme = path.take_until([](char c) { return c == ':' || c == '/'; });
  return path.substr(scheme.size()).starts_with(":");
}

/// The folder is named for the text, so that releases do not overwrite each other's copies.
fs::path copy_on_disk(const SourceFile &file) {
  llvm::SmallString<128> cache;
  if (!llvm::sys::path::cache_directory(cache)) llvm::sys::path::system_temp_directory(true, cache);
  fs::path path = fs::path(cache.c_str()) / "sluice/sources" /
                  llvm::utohexstr(llvm::xxh3_64bits(file.text), true) / file.path;
  write_tree({{path, file.text}});
  fs::permissions(path, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
  return path;
}

}  // namespace

std::string path_of(const std::string &uri) {
  llvm::StringRef rest = uri;
  if (!rest.consume_front("file:")) return uri;
  if (rest.consume_front("//")) rest = rest.substr(rest.find('/'));
  std::string path;
  while (!rest.empty()) {
    uint8_t byte = 0;
    const bool is_escape =
        rest.size() >= 3 && rest[0] == '%' && llvm::tryGetHexFromNibbles(rest[1], rest[2], byte);
    path += is_escape ? static_cast<char>(byte) : rest[0];
    rest = rest.drop_front(is_escape ? 3 : 1);
  }
  return path;
}

std::string uri_of(const SourceFile &file) {
  if (is_uri(file.path)) return file.path;
  const fs::path path = file.is_standard ? copy_on_disk(file) : fs::absolute(file.path);
  // After a link, only the file system knows where ".." leads.
  const bool goes_up = std::ranges::count(path, fs::path("..")) != 0;
  std::string uri = "file://";
  for (const char c : (goes_up ? fs::weakly_canonical(path) : path.lexically_normal()).string()) {
    uri += llvm::isAlnum(c) || llvm::StringRef("/-._~").contains(c)
               ? std::string(1, c)
               : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return uri;
}

size_t offset_of(const SourceFile &file, const Json &position) {
  return offset_in(file.text, position.at("line"), position.at("character"), 2);
}

size_t offset_of(const SourceFile &file, size_t line, size_t column) {
  return offset_in(file.text, line - 1, column - 1, 1);
}

Json range_of(const Span &span) {
  return {{"start", position_of(*span.file, span.begin)},
          {"end", position_of(*span.file, span.end)}};
}

Json location_of(const Span &span) {
  return {{"uri", uri_of(*span.file)}, {"range", range_of(span)}};
}

SourceFile source_at(const std::string &path) {
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) return read_source(path);
  llvm::StringRef name = path;
  if (name.consume_front("std/") && standard_file_table().contains(name))
    return {path, std::string(standard_file_table().at(name)), true};
  return {path, ""};
}

}  // namespace sluice::lsp
