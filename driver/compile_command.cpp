#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "driver/commands.h"
#include "driver/files.h"
#include "emit/bindings/fastrpc.h"
#include "emit/bindings/fortran.h"

namespace sluice {
namespace {

/// As both Make and Ninja read it.
std::string escaped_for_make(const std::string &path) {
  if (path.find_first_of("\r\n") != std::string::npos)
    throw InputError(path, "a depfile cannot name a path that has a line break; rename it");
  std::string text;
  size_t backslashes = 0;
  for (const char c : path) {
    if (c == ' ') text.append(backslashes, '\\');
    if (c == ' ' || c == '#' || c == ':') text += '\\';
    text.append(c == '$' ? 2 : 1, c);
    backslashes = c == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

/// Make would take a target with a % for a pattern.
std::string escaped_as_target(const std::string &path) {
  std::string text;
  for (const char c : escaped_for_make(path)) text += c == '%' ? "\\%" : std::string(1, c);
  return text;
}

/// The files that a program came from, apart from its own and the system's.
void add_sources(const Program &program, std::set<std::string> &paths) {
  for (const auto &library : program.libraries) {
    if (!library->is_standard) paths.insert(library->path);
  }
  paths.insert(program.c_code.paths.begin(), program.c_code.paths.end());
}

bool is_same_file(const std::string &one, const std::string &other) {
  std::error_code ignored;
  return std::filesystem::equivalent(one, other, ignored);
}

/// The runtime's headers are Sluice's own, even where an imported header has found them.
void require_sources_kept(const std::string &path, const std::set<std::string> &sources,
                          const Options &options) {
  if (std::ranges::any_of(common_runtime_headers, [&](std::string_view name) {
        return path == std::filesystem::path(options.output_folder) / name;
      }))
    return;
  if (is_same_file(path, options.file))
    throw InputError(options.file,
                     "a generated file would replace this one; end its name in .pipe");
  for (const std::string &source : sources) {
    if (is_same_file(path, source))
      throw InputError(
          source,
          "a generated file would replace this imported header; name another folder with -o");
  }
}

OutputFile depfile_for(const std::vector<OutputFile> &files, const std::set<std::string> &sources,
                       const Options &options) {
  const auto require_kept = [&](const std::string &path) {
    if (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) ==
        std::filesystem::weakly_canonical(std::filesystem::absolute(options.depfile)))
      throw InputError(path, "the depfile would replace this file; give --depfile another name");
  };
  std::string rule;
  for (const OutputFile &file : files) {
    require_kept(file.path);
    rule += (rule.empty() ? "" : " ") + escaped_as_target(file.path);
  }
  std::vector<std::string> inputs{options.file};
  if (!options.style_file.empty()) inputs.push_back(options.style_file);
  inputs.insert(inputs.end(), sources.begin(), sources.end());
  rule += ":";
  for (const std::string &input : inputs) {
    require_kept(input);
    rule += " " + escaped_for_make(input);
  }
  // With a rule of its own, a file that has since been deleted does not stop Make.
  for (const std::string &source : sources) rule += "\n" + escaped_as_target(source) + ":";
  return {options.depfile, rule + "\n"};
}

/// Returns the status of `--check`.
int report_stale(std::vector<OutputFile> files, Console console) {
  std::erase_if(files, is_current);
  for (const OutputFile &file : files)
    console.err << file.path
                << (std::filesystem::exists(file.path) ? ": error: out of date\n"
                                                       : ": error: missing\n");
  return files.empty() ? 0 : 1;
}

}  // namespace

int runtime_command(const Options &options, Console console) {
  std::vector<OutputFile> files;
  const auto add = [&](const std::vector<GeneratedFile> &more) {
    for (const GeneratedFile &file : more) {
      const std::string path = std::filesystem::path(options.output_folder) / file.name;
      if (std::ranges::count(files, path, &OutputFile::path) == 0)
        files.push_back({path, file.text});
    }
  };
  for (const Target &target : targets) {
    if (options.targets.empty() || std::ranges::count(options.targets, target.name) != 0)
      add(runtime_files(target));
  }
  if (options.writes_fastrpc) add(fastrpc_runtime_files());
  if (options.writes_fortran) add(fortran_runtime_files());
  if (options.checks_only) return report_stale(files, console);
  write_tree(files);
  return 0;
}

int compile_command(const Compilation &compilation, const Options &options, Console console) {
  EmitOptions emit_options = compilation.emit_options();
  if (options.writes_fortran && emit_options.stem == "sluice_fortran")
    throw InputError(options.file, "--fortran needs this name for the runtime; rename this file");
  emit_options.prefix = options.prefix;
  emit_options.style_file = options.style_file;
  emit_options.runtime = options.runtime;
  std::vector<OutputFile> files;
  std::set<std::string> sources;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    const Module module = compilation.lower(target);
    add_sources(module.program, sources);
    console.report_warnings(module);
    std::vector<GeneratedFile> generated = emit(module, target, emit_options);
    if (options.writes_fastrpc && target.id == Target::Id::Hvx)
      std::ranges::move(emit_fastrpc(module, emit_options), std::back_inserter(generated));
    if (options.writes_fortran) generated.push_back(emit_fortran(module, emit_options));
    if (options.writes_fortran && options.runtime == Runtime::Copy)
      std::ranges::move(fortran_runtime_files(), std::back_inserter(generated));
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
  for (const OutputFile &file : files) require_sources_kept(file.path, sources, options);
  if (options.checks_only) return report_stale(files, console);
  if (!options.depfile.empty()) files.push_back(depfile_for(files, sources, options));
  write_tree(files);
  return 0;
}

}  // namespace sluice
