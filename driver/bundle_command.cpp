// A folder that checks and times pipelines on a machine with only nvcc. The other end of `expected`
// and `timing` is harness/bundle_check.cu.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <filesystem>

#include "driver/commands.h"
#include "driver/comparison.h"
#include "driver/glue.h"
#include "driver/inputs.h"
#include "driver/reference.h"
#include "driver/samples.h"
#include "emit/includes.h"

namespace sluice {
namespace {

constexpr int64_t timed_calls = 21;
/// Of each timed input. It is a whole number of elements of any type, and of no row.
constexpr size_t sample_bytes = size_t{8} * 8191;

void append_text(std::string &stream, std::string_view text) {
  append_numbers(stream, {std::ssize(text)});
  stream += text;
}

std::string expected_results(const Program &program, const std::vector<Request> &requests,
                             const std::vector<Expectation> &results) {
  const std::vector<Parameter> &parameters = program.pipelines.back().parameters;
  std::string stream;
  append_numbers(stream, {std::ssize(requests)});
  for (size_t call = 0; call < requests.size(); call++) {
    append_numbers(stream, {std::ssize(parameters)});
    for (size_t i = 0; i < parameters.size(); i++) {
      const BoundedTensor &tensor = results[call].arguments[i];
      // Its values, the least and the greatest that rounding allows, and NaN where it allows that.
      std::array<Tensor, 4> parts{tensor, tensor, tensor, tensor};
      for (int64_t k = 0; k < tensor.size(); k++) {
        if (tensor.is_exact(k)) continue;
        parts[1].set(k, scalar_from_real(tensor.type, tensor.bounds_at(k).lo));
        parts[2].set(k, scalar_from_real(tensor.type, tensor.bounds_at(k).hi));
        if (tensor.bounds_at(k).may_be_nan) parts[3].set(k, {.real = NAN});
      }
      append_text(stream, parameters[i].name);
      append_numbers(stream, {static_cast<int64_t>(tensor.type)});
      for (const Tensor &part : parts)
        append_text(stream, Placed(parameters[i], part, requests[call].layout).block_of(&part));
    }
  }
  return stream;
}

std::string timing_request(const Pipeline &pipeline, const Call &call) {
  std::string pieces;
  const auto add = [&](std::string_view bytes) {
    append_text(pieces, bytes.substr(0, sample_bytes));
    append_numbers(pieces, {std::ssize(bytes)});
  };
  const std::vector<std::string> parts =
      request_parts(pipeline, {{&call, Layout::Dense, timed_calls}});
  std::ranges::for_each(parts, add);
  int64_t moved = 0;
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    const Parameter &parameter = pipeline.parameters[i];
    const int64_t passes = (parameter.is_input ? 1 : 0) + (parameter.is_output ? 1 : 0);
    if (parameter.is_used) moved += passes * std::ssize(call.arguments[i].bytes);
  }
  std::string stream;
  append_numbers(stream, {timed_calls, moved, std::ssize(parts)});
  return stream + pieces;
}

}  // namespace

int bundle_command(const Compilation &compilation, const Options &options, Console /*console*/) {
  const Pipeline &pipeline = compilation.pipeline();
  require_known_names(pipeline, options);
  const Linkage linkage = read_linkage(pipeline, options);
  const std::vector<Call> calls = sample_calls(pipeline, {}, options.seed);
  const std::vector<Request> requests = in_each_layout(calls);
  const Call timed =
      sample_calls(pipeline, options.sizes, options.seed, given_scalars(pipeline, options)).back();

  const Module module = compilation.lower(*target_named("cuda"));
  const EmitOptions emit_options = compilation.emit_options();
  const std::filesystem::path top = options.output_folder;
  const std::filesystem::path own = top / pipeline.name;
  std::vector<OutputFile> files{
      {top / "run.sh", std::string(harness_file("bundle_run.sh"))},
      {top / "check.cu", std::string(harness_file("bundle_check.cu"))},
      {own / "requests", llvm::join(request_parts(pipeline, requests), "")},
      {own / "expected",
       expected_results(compilation.as_written(), requests,
                        Reference(compilation.as_written(), linkage).expect(calls))},
      {own / "timing", timing_request(pipeline, timed)},
      {own / "harness/call.c",
       call_source(module.program.c_code, pipeline, linkage, "../" + header_name(emit_options.stem),
                   exported_name(module, module.pipelines.size() - 1, emit_options), "results")}};
  for (const std::string_view name : common_runtime_headers)
    files.push_back({top / name, std::string(runtime_header(name))});
  for (const char *name : {"sluice_harness.h", "harness.c", "hosted_system.c"})
    files.push_back({own / "harness" / name, std::string(harness_file(name))});
  for (size_t i = 0; i < linkage.files.size(); i++)
    files.push_back(
        {own / "harness" / fmt::format("linked_{}.c", i + 1), read_file(linkage.files[i])});
  for (GeneratedFile &file : emit(module, *target_named("cuda"), emit_options))
    files.push_back({own / file.name, std::move(file.text)});
  create_folder(own / "harness");
  write_files(files);
  return 0;
}

}  // namespace sluice
