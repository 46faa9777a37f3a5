// The other end of the exchange is harness/harness.c.
#include "driver/run/runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "driver/errors.h"
#include "driver/run/glue.h"
#include "emit/includes.h"
#include "runtime_headers/sluice.h"

namespace sluice {
namespace {

constexpr const char *results_file = "harness/results";

class Reply {
 public:
  explicit Reply(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (rest_.size() < count)
      throw RunError("the generated code stopped before it gave its results");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  int64_t number() { return load_scalar(Type::I64, take(sizeof(int64_t)).data()).integer; }

 private:
  std::string_view rest_;
};

Result read_result(Reply &reply, const Pipeline &pipeline, const Request &request) {
  if (const int64_t status = reply.number(); status != SL_OK) {
    const std::string message(reply.take(static_cast<size_t>(reply.number())));
    if (status == SL_ERROR_NO_DEVICE)
      throw MissingTool(message + "; install a driver, such as pocl-opencl-icd for OpenCL");
    throw RunError(message);
  }
  Result result{request.call->arguments, zero_counts()};
  Shape nanoseconds(static_cast<size_t>(request.repeat));
  for (int64_t &time : nanoseconds) time = reply.number();
  result.median_ms = median_ms(nanoseconds);
  for (auto &[name, value] : result.counts) value = reply.number();
  for (size_t i = 0; i < result.arguments.size(); i++) {
    Tensor &tensor = result.arguments[i];
    const Parameter &parameter = pipeline.parameters[i];
    const Placed placed(parameter, tensor, request.layout);
    const std::string_view block = reply.take(placed.bytes());
    if (is_result(parameter))
      placed.for_each_row([&](size_t dense, size_t at, size_t length) {
        std::memcpy(&tensor.bytes[dense], &block[at], length);
      });
    if (block != placed.block_of(&tensor))
      throw RunError(fmt::format("the generated code changed bytes {} {}",
                                 is_result(parameter) ? "between the rows of" : "of the input",
                                 parameter.name));
  }
  return result;
}

}  // namespace

std::vector<std::pair<std::string, int64_t>> zero_counts() {
  // In the order of sl_stats.
  return {{"launches", 0},          {"to_device_bytes", 0},    {"to_device_copies", 0},
          {"to_host_bytes", 0},     {"to_host_copies", 0},     {"fills", 0},
          {"device_copy_bytes", 0}, {"device_allocations", 0}, {"peak_device_bytes", 0},
          {"table_layouts", 0}};
}

double median_ms(std::vector<int64_t> nanoseconds) {
  std::ranges::sort(nanoseconds);
  return static_cast<double>(nanoseconds[nanoseconds.size() / 2] +
                             nanoseconds[(nanoseconds.size() - 1) / 2]) /
         2e6;
}

int64_t Result::count(std::string_view name) const {
  for (const auto &[known, value] : counts) {
    if (known == name) return value;
  }
  throw InternalError(fmt::format("{} was not counted", name));
}

Runner::Runner(const Module &module, const Target &target, const EmitOptions &options,
               const std::vector<GeneratedFile> &files, const Emulation &emulation,
               const Linkage &linkage)
    : pipeline_(module.pipelines.back().pipeline) {
  std::ignore = llvm::sys::fs::create_directory(folder_ / "harness");
  const CCode &code = module.program.c_code;
  std::vector<OutputFile> sources{
      {folder_ / "harness/call.c",
       call_source(code, pipeline_, linkage, "../" + header_name(options.stem),
                   exported_name(module, module.pipelines.size() - 1, options),
                   folder_ / results_file, target.selects_vectors ? emulation.vtcm_bytes : 0)}};
  for (const GeneratedFile &file : files) sources.push_back({folder_ / file.name, file.text});
  write_tree(sources);
  executable_ = build_executable(target, folder_, files[0].name, code, linkage, emulation);
}

std::vector<Result> Runner::run(const std::vector<Request> &requests, const Command &launcher) {
  write_files({{folder_ / results_file, ""}});
  const Outcome outcome = run_program(launcher + executable_.command,
                                      llvm::join(request_parts(pipeline_, requests), ""));
  if (outcome.status != 0)
    throw RunError("the generated code failed:\n" + outcome.output + outcome.errors);

  output_ = outcome.output;
  const std::string bytes = read_file(folder_ / results_file);
  Reply reply(bytes);
  std::vector<Result> results;
  results.reserve(requests.size());
  for (const Request &request : requests) results.push_back(read_result(reply, pipeline_, request));
  log_.clear();
  launches_.clear();
  auto counted = results.begin();
  for (llvm::StringRef line : llvm::split(outcome.errors, '\n')) {
    if (int64_t packets = 0; line.consume_front("packets ") && !line.getAsInteger(10, packets) &&
                             counted != results.end()) {
      (counted++)->counts.emplace_back("packets", packets);
    } else if (line.consume_front("accesses ")) {
      LaunchCounts &counts = launches_.emplace_back();
      std::istringstream(line.str()) >> counts.kernel >> counts.blocks >> counts.sectors >>
          counts.ideal_sectors >> counts.shared_accesses >> counts.bank_conflicts;
    } else if (!line.empty()) {
      log_ += line.str() + "\n";
    }
  }
  return results;
}

}  // namespace sluice
