// Whole files.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

struct OutputFile {
  std::string path;
  std::string bytes;
};

/// Throws InputError if it cannot be read.
std::string read_file(const std::string &path);
/// Whether the file exists and has exactly these bytes.
bool is_current(const OutputFile &file);
/// Replaces no file until all have been written aside, and leaves alone those that are current.
/// A file that is replaced keeps its permissions.
void write_files(const std::vector<OutputFile> &files);
/// The same, after making the folders that they are in.
void write_tree(const std::vector<OutputFile> &files);

/// With its parents. Throws InputError if it cannot.
void create_folder(const std::string &path);

/// A new folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;

  [[nodiscard]] std::string operator/(const std::string &name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace sluice
