// Builds what `sluice.load` loads, and prints the paths that the result depends on.
#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "driver/commands.h"
#include "driver/python/entry_points.h"
#include "driver/run/python_library.h"
#include "frontend/syntax/sources.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

/// Each file that was read, and each place where a new file would be found instead of one.
std::set<fs::path> watched_paths(const Options &options, const CCode &code) {
  const SourceFile source = read_source(options.file);
  const Sources sources = load_sources(source, {options.source.include_folders});
  std::set<fs::path> paths(code.paths.begin(), code.paths.end());
  for (const ast::File &file : sources.files) {
    for (const ast::Name &name : llvm::concat<const ast::Name>(file.uses, file.imports)) {
      if (name.span.file->is_standard) continue;
      paths.insert(fs::path(name.span.file->path).parent_path() / name.text);
      for (const std::string &folder : options.source.include_folders)
        paths.insert(fs::path(folder) / name.text);
    }
  }
  std::set<fs::path> folders(code.include_folders.begin(), code.include_folders.end());
  for (const std::string &header : code.paths) folders.insert(fs::path(header).parent_path());
  for (const std::string &header : code.paths) {
    for (const std::string &searched : code.include_folders) {
      const fs::path name = fs::path(header).lexically_relative(searched);
      if (name.empty() || *name.begin() == "..") continue;
      for (const fs::path &folder : folders) paths.insert(folder / name);
    }
  }
  return paths;
}

}  // namespace

int python_library_command(const Compilation &compilation, const Options &options,
                           Console console) {
  const Target &target = *target_named(options.targets[0]);
  const EmitOptions emit_options = compilation.emit_options();
  const Module module = compilation.lower(target);
  console.report_warnings(module);
  const std::vector<GeneratedFile> generated = emit(module, target, emit_options);

  const TemporaryFolder folder;
  std::vector<OutputFile> files{
      {folder / "harness/call.c", python_entry_points(module, emit_options)}};
  for (const GeneratedFile &file : generated) files.push_back({folder / file.name, file.text});
  write_tree(files);
  // So that a missing file is reported as any other is.
  for (const std::string &path : options.link_files) read_file(path);
  const CCode &code = module.program.c_code;
  const PythonLibrary library = build_python_library(target, folder, generated[0].name, code,
                                                     {options.link_files}, options.emulates);
  write_files({{options.output_file, read_file(library.path)}});

  std::set<fs::path> paths = watched_paths(options, code);
  paths.insert(options.link_files.begin(), options.link_files.end());
  paths.insert(library.linked_headers.begin(), library.linked_headers.end());
  for (const fs::path &path : paths) console.out << fs::absolute(path).string() << '\0';
  return 0;
}

}  // namespace sluice
