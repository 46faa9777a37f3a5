#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <set>

#include "driver/arrays/array_files.h"
#include "driver/commands.h"
#include "driver/errors.h"
#include "driver/run/inputs.h"
#include "driver/run/runner.h"
#include "driver/verify/reference.h"

namespace sluice {
namespace {

Call read_call(const Pipeline &pipeline, const Options &options) {
  require_known_names(pipeline, options);
  if (options.outputs.empty() && options.stats_file.empty())
    throw UsageError("nothing would be written; give --out NAME=FILE or --stats FILE");
  if (options.counts_accesses && (options.targets[0] != "cuda" || options.stats_file.empty()))
    throw UsageError("--count-accesses needs --target cuda and --stats FILE");
  std::set<std::string> destinations{options.stats_file};
  for (const auto &[name, path] : options.outputs) {
    if (!destinations.insert(path).second)
      throw UsageError(fmt::format("--out {} needs a file of its own", name));
  }
  return make_call(pipeline, read_inputs(pipeline, options), options.sizes, options.inputs);
}

Result interpret_timed(const Reference &reference, Call call, int64_t repeat) {
  std::vector<int64_t> nanoseconds;
  for (int64_t i = 0; i < repeat; i++) {
    const auto start = std::chrono::steady_clock::now();
    call.arguments = reference.run(call);
    nanoseconds.push_back(
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
  }
  return {std::move(call.arguments), zero_counts(), median_ms(nanoseconds)};
}

}  // namespace

int run_command(const Compilation &compilation, const Options &options, Console console) {
  const Pipeline &pipeline = compilation.pipeline();
  const Call call = read_call(pipeline, options);
  const Linkage linkage = read_linkage(pipeline, options);
  std::map<size_t, std::string> destinations;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const auto found = options.outputs.find(pipeline.parameters[i].name);
    if (found == options.outputs.end()) continue;
    require_format_holds(found->second, call.arguments[i].type, call.arguments[i].shape);
    destinations[i] = found->second;
  }

  Result result;
  bool is_emulated = false;
  nlohmann::ordered_json launches;
  if (const Target *target = target_named(options.targets[0])) {
    const Module module = compilation.lower(*target);
    console.report_warnings(module);
    const EmitOptions emit_options = compilation.emit_options();
    Runner runner(module, *target, emit_options, emit(module, *target, emit_options),
                  {options.seed, options.counts_accesses, options.vtcm_kib * 1024}, linkage);
    is_emulated = !runner.emulator().empty();
    if (is_emulated)
      console.err << fmt::format("sluice: {} is emulated, under {}\n", target->name,
                                 runner.emulator());
    result = std::move(runner.run({{&call, Layout::Dense, options.repeat}})[0]);
    console.err << runner.log();
    console.out << runner.output();
    for (const LaunchCounts &launch : runner.launches())
      launches.push_back({{"kernel", launch.kernel},
                          {"blocks", launch.blocks},
                          {"sectors", launch.sectors},
                          {"ideal_sectors", launch.ideal_sectors},
                          {"shared_accesses", launch.shared_accesses},
                          {"bank_conflicts", launch.bank_conflicts}});
  } else {
    result = interpret_timed(Reference(compilation.as_written(), linkage), call, options.repeat);
  }

  std::vector<OutputFile> files;
  files.reserve(destinations.size() + 1);
  for (const auto &[i, path] : destinations)
    files.push_back({path, encode_array(path, result.arguments[i])});
  if (!options.stats_file.empty()) {
    nlohmann::ordered_json stats;
    for (const auto &[name, value] : result.counts) stats[name] = value;
    stats["time_ms"] = result.median_ms;
    stats["emulated"] = is_emulated;
    if (!launches.is_null()) stats["accesses"] = launches;
    files.push_back({options.stats_file, stats.dump(2) + "\n"});
  }
  write_files(files);
  return 0;
}

}  // namespace sluice
