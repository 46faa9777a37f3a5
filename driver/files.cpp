#include "driver/files.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <filesystem>

#include "ir/diagnostics/source.h"

namespace sluice {
namespace {

namespace fs = llvm::sys::fs;

void require_written(const OutputFile &file, std::error_code error) {
  if (error) throw InputError(file.path, "cannot write this file: " + error.message());
}

void write_to(const std::string &path, const OutputFile &file) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  require_written(file, error);
  stream << file.bytes;
  stream.close();
  error = stream.error();
  stream.clear_error();
  require_written(file, error);
}

}  // namespace

std::string read_file(const std::string &path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) throw InputError(path, "cannot read this file: " + file.getError().message());
  return (*file)->getBuffer().str();
}

bool is_current(const OutputFile &file) {
  return fs::is_regular_file(file.path) && read_file(file.path) == file.bytes;
}

void write_files(const std::vector<OutputFile> &files) {
  struct Replacement {
    const OutputFile &file;
    std::string aside;
    std::string destination;
  };
  std::vector<Replacement> replacements;
  const auto clean_up = llvm::make_scope_exit([&] {
    for (const Replacement &replacement : replacements) std::ignore = fs::remove(replacement.aside);
  });
  for (const OutputFile &file : files) {
    if (is_current(file)) continue;
    // A pipe or a terminal cannot be replaced.
    if (fs::exists(file.path) && !fs::is_regular_file(file.path)) {
      write_to(file.path, file);
      continue;
    }
    std::error_code error;
    const std::string destination = std::filesystem::weakly_canonical(file.path, error);
    require_written(file, error);
    replacements.push_back(
        {file, destination + ".sluice-" + std::to_string(getpid()), destination});
    write_to(replacements.back().aside, file);
    if (const llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(destination))
      std::ignore = fs::setPermissions(replacements.back().aside, *permissions);
  }
  for (const auto &[file, aside, destination] : replacements)
    require_written(file, fs::rename(aside, destination));
}

void write_tree(const std::vector<OutputFile> &files) {
  for (const OutputFile &file : files)
    create_folder(std::filesystem::absolute(file.path).parent_path());
  write_files(files);
}

void create_folder(const std::string &path) {
  if (const std::error_code error = llvm::sys::fs::create_directories(path))
    throw InputError(path, "cannot make this folder: " + error.message());
}

TemporaryFolder::TemporaryFolder() {
  llvm::SmallString<128> path;
  if (const std::error_code error = fs::createUniqueDirectory("sluice", path))
    throw InputError("sluice", "cannot make a temporary folder: " + error.message());
  path_ = path.str();
}

TemporaryFolder::~TemporaryFolder() { std::ignore = fs::remove_directories(path_); }

}  // namespace sluice
