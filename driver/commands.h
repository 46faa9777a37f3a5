// The commands. Each returns its exit status, or throws.
#pragma once

#include <map>

#include "driver/compilation.h"
#include "driver/console.h"

namespace sluice {

struct Options {
  std::string file;
  std::vector<std::string> targets;
  std::vector<std::string> pipelines;
  std::map<std::string, int64_t> sizes;
  bool dumps_ir = false;
  std::string dumped_pass;
  SourceOptions source;

  std::string output_folder;
  bool checks_only = false;
  std::string prefix;
  std::string style_file;
  std::string depfile;
  Runtime runtime = Runtime::Copy;
  bool writes_fastrpc = false;
  bool writes_fortran = false;
  int64_t most_stored_bytes = INT64_MAX;
  std::string output_file;
  bool emulates = false;

  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
  int64_t repeat = 1;
  std::vector<std::string> link_files;
  std::string stats_file;
  bool counts_accesses = false;
  int64_t vtcm_kib = 0;

  std::string format = "text";
  uint64_t seed = 1;
  int64_t max_steps = 500'000'000;
  /// If 0, it follows from the work.
  int64_t timeout_seconds = 0;

  int64_t search_seconds = 60;
  int64_t max_plans = INT64_MAX;
};

int compile_command(const Compilation &compilation, const Options &options, Console console);
int run_command(const Compilation &compilation, const Options &options, Console console);
int explain_command(const Compilation &compilation, const Options &options, Console console);
int verify_command(const Compilation &compilation, const Options &options, Console console);
int tune_command(const Compilation &compilation, const Options &options, Console console);
int bundle_command(const Compilation &compilation, const Options &options, Console console);
int python_library_command(const Compilation &compilation, const Options &options, Console console);
int runtime_command(const Options &options, Console console);
/// Changes no file if any has an error.
int fmt_command(const std::vector<std::string> &paths, bool checks_only);
/// Serves an editor on this process's standard input and output.
int lsp_command(const Options &options);

/// All of `sluice`, given the arguments after its name.
int run_command_line(const std::vector<std::string> &arguments, Console console);

}  // namespace sluice
