#include <algorithm>
#include <filesystem>

#include "driver/commands.h"
#include "driver/files.h"

namespace sluice {
namespace {

std::string escaped_for_make(const std::string &path) {
  std::string text;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == ':') text += '\\';
    text.append(c == '$' ? 2 : 1, c);
  }
  return text;
}

OutputFile depfile_for(const std::vector<OutputFile> &files, const Options &options) {
  std::string rule;
  for (const OutputFile &file : files)
    rule += (rule.empty() ? "" : " ") + escaped_for_make(file.path);
  rule += ": " + escaped_for_make(options.file);
  if (!options.style_file.empty()) rule += " " + escaped_for_make(options.style_file);
  return {options.depfile, rule + "\n"};
}

}  // namespace

int compile_command(const Compilation &compilation, const Options &options, Console console) {
  EmitOptions emit_options = compilation.emit_options();
  emit_options.prefix = options.prefix;
  emit_options.style_file = options.style_file;
  std::vector<OutputFile> files;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    for (GeneratedFile &file : emit(compilation.lower(target), target, emit_options)) {
      const std::string path = std::filesystem::path(options.output_folder) / file.name;
      if (std::ranges::count(files, path, &OutputFile::path) == 0)
        files.push_back({path, std::move(file.text)});
    }
  }
  if (options.checks_only) {
    std::erase_if(files, is_current);
    for (const OutputFile &file : files)
      console.err << file.path
                  << (std::filesystem::exists(file.path) ? ": error: out of date\n"
                                                         : ": error: missing\n");
    return files.empty() ? 0 : 1;
  }
  std::error_code error;
  std::filesystem::create_directories(options.output_folder, error);
  if (error) throw InputError(options.output_folder, "cannot make this folder: " + error.message());
  if (!options.depfile.empty()) files.push_back(depfile_for(files, options));
  write_files(files);
  return 0;
}

}  // namespace sluice
