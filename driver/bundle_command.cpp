// A folder that checks and times pipelines on a machine without Sluice. What runs it there is
// harness/bundle_main.py.
#include <fmt/format.h>

#include <filesystem>
#include <regex>

#include "driver/bundle_description.h"
#include "driver/errors.h"
#include "driver/run/glue.h"
#include "driver/run/toolchains.h"
#include "emit/includes.h"

namespace sluice {
namespace {

using Path = std::filesystem::path;
/// By their paths within the bundle.
using Files = std::map<Path, std::string>;

/// No pipeline's name has a dot.
constexpr std::string_view runner_folder = "runner.d";

void add_runner(Files &files) {
  const Path runner = runner_folder;
  files["run.sh"] = harness_file("bundle_run.sh");
  for (const char *name :
       {"bundle_arrays.py", "bundle_builds.py", "bundle_calls.py", "bundle_counters.py",
        "bundle_emulated_events.h", "bundle_folder.py", "bundle_main.py", "bundle_peers.py",
        "bundle_phases.py", "bundle_processes.py", "bundle_report.py", "bundle_support.c",
        "bundle_timed_launch.h", "bundle_timer.cu", "bundle_timer.h", "bundle_timer_opencl.c",
        "bundle_turns.py", "bundle_worker.py"})
    files[runner / name] = harness_file(name);
  for (const char *name : {"cuda_counter.h", "cuda_emulator.c", "cuda_fp16.h", "cuda_runtime.h"})
    files[runner / "emulator" / name] = harness_file(name);
}

/// Copies one of the user's files, and those that it includes from beside it or through -I.
void add_with_includes(Files &files, const Path &from, const Path &to, const CCode &code) {
  const Path place = to.lexically_normal();
  if (files.contains(place)) return;
  if (place.is_absolute() || *place.begin() == "..")
    throw InputError(from, "its place would be outside the bundle; name it through -I");
  const std::string &text = files[place] = read_file(from);
  const std::regex include(R"re(#[ \t]*include[ \t]*["<]([^">/][^">]*)[">])re");
  std::vector<std::string> folders = code.include_folders;
  folders.insert(folders.begin(), from.parent_path());
  for (std::sregex_iterator match(text.begin(), text.end(), include), end; match != end; ++match) {
    const Path name = match->str(1);
    const auto folder = std::ranges::find_if(
        folders, [&](const Path &each) { return std::filesystem::is_regular_file(each / name); });
    if (folder == folders.end()) continue;
    const Path base = folder == folders.begin() ? place.parent_path() : *place.begin();
    add_with_includes(files, *folder / name, base / name, code);
  }
}

}  // namespace

int bundle_command(const Compilation &compilation, const Options &options, Console /*console*/) {
  const Pipeline &pipeline = compilation.pipeline();
  require_known_names(pipeline, options);
  const Linkage linkage = read_linkage(pipeline, options);
  BundleDescription description = describe_calls(compilation, options, linkage);
  nlohmann::ordered_json &sources = description.json["sources"];
  const EmitOptions emit_options = compilation.emit_options();
  const Path own = pipeline.name;

  Files files;
  add_runner(files);
  for (const char *name : {"cuda", "opencl", "c"}) {
    const Target &target = *target_named(name);
    std::optional<Module> module;
    try {
      module = compilation.lower(target);
    } catch (const InputError &) {
      if (target.id == Target::Id::OpenCl) continue;
      throw;
    }
    const std::vector<GeneratedFile> generated = emit(*module, target, emit_options);
    sources[name] = generated[0].name;
    for (const GeneratedFile &file : generated) {
      // The timers need the runtime too.
      const bool is_runtime = file.name.starts_with("sluice") && file.name.ends_with(".h") &&
                              file.name != header_name(emit_options.stem);
      files[(is_runtime ? Path(runner_folder) : own) / file.name] = file.text;
    }
    if (target.id != Target::Id::C) continue;

    const CCode &code = module->program.c_code;
    files[own / "sluice_call.c"] =
        call_source(code, pipeline, linkage, header_name(emit_options.stem),
                    exported_name(*module, module->pipelines.size() - 1, emit_options), "");
    sources["glue"] = {"sluice_call.c"};
    for (const Header &header : code.headers) {
      if (!header.is_system && Path(header.name).is_relative())
        add_with_includes(files, header.path, own / header.name, code);
    }
    for (size_t i = 0; i < linkage.files.size(); i++) {
      const std::string copy = fmt::format("sluice_linked_{}.c", i + 1);
      add_with_includes(files, linkage.files[i], own / copy, code);
      sources["glue"].push_back(copy);
    }
  }
  files[own / "pipeline.json"] = description.json.dump() + "\n";
  files[own / "calls.bin"] = std::move(description.arrays);

  std::vector<OutputFile> outputs;
  outputs.reserve(files.size());
  for (auto &[path, bytes] : files)
    outputs.push_back({options.output_folder / path, std::move(bytes)});
  write_tree(outputs);
  return 0;
}

}  // namespace sluice
