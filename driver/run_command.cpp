#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "driver/array_files.h"
#include "driver/commands.h"
#include "driver/errors.h"
#include "driver/runner.h"

namespace sluice {
namespace {

std::optional<Scalar> parse_scalar(Type type, llvm::StringRef text) {
  if (type == Type::Bool && (text == "true" || text == "false"))
    return Scalar{text == "true" ? 1 : 0};
  if (is_float(type)) {
    double real = 0;
    if (text.empty() || !llvm::to_float(text, real) ||
        std::isinf(real) != std::isinf(scalar_from_real(type, real).real))
      return std::nullopt;
    return scalar_from_real(type, real);
  }
  const bool is_negative = text.consume_front("-");
  if (!is_negative) text.consume_front("+");
  uint64_t magnitude = 0;
  if (text.getAsInteger(text.starts_with_insensitive("0x") ? 0 : 10, magnitude))
    return std::nullopt;
  const Int128 value = is_negative ? -Int128{magnitude} : Int128{magnitude};
  return Range::between(value, value).fits(type) ? std::optional(scalar_from_integer(type, value))
                                                 : std::nullopt;
}

Tensor read_input(const Parameter &parameter, const std::string &text) {
  if (!parameter.scalar || text.ends_with(".npy")) return read_array(text, parameter.shape.size());
  const std::optional<Scalar> value = parse_scalar(parameter.type, text);
  if (!value)
    throw InputError(parameter.span, fmt::format("{} is {}, and '{}' is not a value of that type",
                                                 parameter.name, name_of(parameter.type), text));
  Tensor tensor(parameter.type, {});
  tensor.set(0, *value);
  return tensor;
}

void require_parameters(const Pipeline &pipeline, const std::map<std::string, std::string> &given,
                        bool are_outputs) {
  for (const auto &[name, text] : given) {
    if (std::ranges::none_of(pipeline.parameters, [&](const Parameter &parameter) {
          return parameter.name == name && parameter.is_output == are_outputs;
        })) {
      throw UsageError(fmt::format("{} has no {} named '{}'", pipeline.name,
                                   are_outputs ? "output" : "input", name));
    }
  }
}

Call read_call(const Pipeline &pipeline, const Options &options) {
  require_parameters(pipeline, options.inputs, false);
  require_parameters(pipeline, options.outputs, true);
  if (options.outputs.empty() && options.stats_file.empty())
    throw UsageError("nothing would be written; give --out NAME=FILE or --stats FILE");
  std::set<std::string> destinations{options.stats_file};
  for (const auto &[name, path] : options.outputs) {
    if (!destinations.insert(path).second)
      throw UsageError(fmt::format("--out {} needs a file of its own", name));
  }
  std::map<std::string, Tensor> inputs;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.is_output) continue;
    if (!options.inputs.contains(parameter.name))
      throw UsageError(fmt::format("{} needs --in {}={}", pipeline.name, parameter.name,
                                   parameter.scalar ? "VALUE" : "FILE"));
    inputs[parameter.name] = read_input(parameter, options.inputs.at(parameter.name));
  }
  return make_call(pipeline, inputs, options.sizes, options.inputs);
}

Result interpret_timed(const Program &program, const Call &call) {
  const auto start = std::chrono::steady_clock::now();
  Result result{run_reference(program, call), zero_counts()};
  result.median_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace

int run_command(const Compilation &compilation, const Options &options, Console console) {
  const Pipeline &pipeline = compilation.pipeline();
  const Call call = read_call(pipeline, options);
  std::map<size_t, std::string> destinations;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const auto found = options.outputs.find(pipeline.parameters[i].name);
    if (found == options.outputs.end()) continue;
    require_format_holds(found->second, call.arguments[i].type, call.arguments[i].shape);
    destinations[i] = found->second;
  }

  Result result;
  bool is_emulated = false;
  if (const Target *target = target_named(options.targets[0])) {
    const Module module = compilation.lower(*target);
    const EmitOptions emit_options = compilation.emit_options();
    Runner runner(module, *target, emit_options, emit(module, *target, emit_options), options.seed);
    is_emulated = !runner.emulator().empty();
    if (is_emulated)
      console.err << fmt::format("sluice: {} is emulated, under {}\n", target->name,
                                 runner.emulator());
    result = std::move(runner.run({{&call, Layout::Dense, options.repeat}})[0]);
    console.err << runner.log();
  } else {
    result = interpret_timed(compilation.as_written(), call);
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
    files.push_back({options.stats_file, stats.dump(2) + "\n"});
  }
  write_files(files);
  return 0;
}

}  // namespace sluice
