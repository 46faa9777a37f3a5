#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "driver/commands.h"
#include "driver/files.h"
#include "emit/fastrpc.h"
#include "emit/report.h"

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

/// The files that a program came from, apart from its own and the system's.
void add_sources(const Program &program, std::set<std::string> &paths) {
  for (const auto &library : program.libraries) paths.insert(library->path);
  paths.insert(program.c_code.paths.begin(), program.c_code.paths.end());
}

/// The runtime's headers are Sluice's own, even where an imported header has found them.
void require_sources_kept(const std::string &path, const std::set<std::string> &sources) {
  if (std::ranges::count(common_runtime_headers, std::filesystem::path(path).filename().string()) !=
      0)
    return;
  for (const std::string &source : sources) {
    if (std::error_code error; std::filesystem::equivalent(path, source, error))
      throw InputError(
          source,
          "a generated file would replace this imported header; name another folder with -o");
  }
}

OutputFile depfile_for(const std::vector<OutputFile> &files, const std::set<std::string> &sources,
                       const Options &options) {
  std::string rule;
  for (const OutputFile &file : files)
    rule += (rule.empty() ? "" : " ") + escaped_for_make(file.path);
  rule += ": " + escaped_for_make(options.file);
  if (!options.style_file.empty()) rule += " " + escaped_for_make(options.style_file);
  for (const std::string &source : sources) rule += " " + escaped_for_make(source);
  return {options.depfile, rule + "\n"};
}

}  // namespace

int compile_command(const Compilation &compilation, const Options &options, Console console) {
  if (options.writes_fortran) throw InputError(options.file, "--fortran is not supported yet");
  EmitOptions emit_options = compilation.emit_options();
  emit_options.prefix = options.prefix;
  emit_options.style_file = options.style_file;
  std::vector<OutputFile> files;
  std::set<std::string> sources;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    const Module module = compilation.lower(target);
    add_sources(module.program, sources);
    console.err << warnings_in(module);
    std::vector<GeneratedFile> generated = emit(module, target, emit_options);
    if (options.writes_fastrpc && target.id == Target::Id::Hvx)
      std::ranges::move(emit_fastrpc(module, emit_options), std::back_inserter(generated));
    for (GeneratedFile &file : generated) {
      const std::string path = std::filesystem::path(options.output_folder) / file.name;
      const auto known = std::ranges::find(files, path, &OutputFile::path);
      if (known == files.end()) {
        files.push_back({path, std::move(file.text)});
      } else if (known->bytes != file.text) {
        throw InputError(options.file, fmt::format("the imported headers make {} differ on hvx; "
                                                   "compile that target into a folder of its own",
                                                   file.name));
      }
    }
  }
  for (const OutputFile &file : files) require_sources_kept(file.path, sources);
  if (options.checks_only) {
    std::erase_if(files, is_current);
    for (const OutputFile &file : files)
      console.err << file.path
                  << (std::filesystem::exists(file.path) ? ": error: out of date\n"
                                                         : ": error: missing\n");
    return files.empty() ? 0 : 1;
  }
  create_folder(options.output_folder);
  if (!options.depfile.empty()) files.push_back(depfile_for(files, sources, options));
  write_files(files);
  return 0;
}

}  // namespace sluice
