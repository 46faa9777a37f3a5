#include <llvm/ADT/STLExtras.h>

#include <filesystem>
#include <set>

#include "driver/commands.h"
#include "driver/files.h"
#include "frontend/frontend.h"
#include "frontend/syntax/formatter.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

struct Change {
  OutputFile file;
  fs::perms permissions;
  Diagnostic finding;
};

/// None if the file is formatted already.
std::optional<Change> change_for(const std::string &path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_other(status)) throw InputError(path, "only a regular file can be formatted");
  const std::string bytes = read_file(path);
  const std::string mark(bytes.starts_with(byte_order_mark) ? byte_order_mark : "");
  const SourceFile source{path, bytes.substr(mark.size())};
  const std::string text = format_source(source);
  if (text == source.text) return std::nullopt;
  const auto at =
      static_cast<size_t>(std::ranges::mismatch(source.text, text).in1 - source.text.begin());
  return Change{{path, mark + text},
                status.permissions(),
                error_at(Code::NotFormatted, {&source, at, at},
                         "this file is not formatted, starting here; run 'sluice fmt' on it")};
}

}  // namespace

int fmt_command(const std::vector<std::string> &paths, bool checks_only) {
  std::vector<Change> changes;
  std::vector<Diagnostic> errors;
  std::set<fs::path> seen;
  for (const std::string &path : paths) {
    std::error_code error;
    if (!seen.insert(fs::weakly_canonical(path, error)).second && !error) continue;
    try {
      const std::optional<Change> change = change_for(path);
      if (!change) continue;
      changes.push_back(*change);
      if (checks_only) errors.push_back(change->finding);
    } catch (const InputError &fault) {
      llvm::append_range(errors, fault.diagnostics());
    }
  }
  if (!errors.empty()) throw InputError(errors);

  std::vector<OutputFile> files;
  files.reserve(changes.size());
  for (const Change &change : changes) files.push_back(change.file);
  write_files(files);
  // Each is a new file in the old one's place.
  std::error_code ignored;
  for (const Change &change : changes)
    fs::permissions(change.file.path, change.permissions, ignored);
  return 0;
}

}  // namespace sluice
