// The other end of the exchange is harness/harness.c.
#include "driver/runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <algorithm>
#include <cstring>

#include "driver/errors.h"
#include "driver/glue.h"
#include "runtime_headers/sluice.h"

namespace sluice {
namespace {

constexpr char canary = '\xA5';
constexpr const char *results_file = "harness/results";

/// Where a tensor's elements are within a larger block.
class Placed {
 public:
  Placed(const Parameter &parameter, const Tensor &tensor, Layout layout)
      : shape_(tensor.shape),
        element_(bytes_of(tensor.type)),
        strides_(shape_.size()),
        is_buffer_(!parameter.record && !shape_.empty()) {
    const bool is_padded = layout != Layout::Dense && is_buffer_;
    int64_t span = 1;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      if (is_padded && axis + 1 < shape_.size() && (layout == Layout::PaddedAxes || axis == 0))
        span += axis == 0 ? 7 : 1;
      strides_[axis] = span;
      span *= shape_[axis];
    }
    offset_ = is_padded ? 3 * element_ : 0;
    bytes_ = span * element_ + (is_padded ? offset_ + hvx_vector_bytes : 0);
  }

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(bytes_); }

  [[nodiscard]] Shape header(Type type) const {
    if (!is_buffer_) return {static_cast<int64_t>(type), 0, 0, bytes_};
    Shape numbers{static_cast<int64_t>(type), std::ssize(shape_), offset_, bytes_};
    numbers.insert(numbers.end(), shape_.begin(), shape_.end());
    numbers.insert(numbers.end(), strides_.begin(), strides_.end());
    return numbers;
  }

  /// Calls `visitor` with each row's first byte in the tensor and in the block, and its length.
  void for_each_row(const std::function<void(size_t, size_t, size_t)> &visitor) const {
    Shape rows = shape_;
    const int64_t length = (rows.empty() ? 1 : std::exchange(rows.back(), 1)) * element_;
    Shape position(rows.size());
    for (int64_t row = 0; length > 0 && row < element_count(rows); row++, advance(position, rows)) {
      int64_t start = offset_;
      for (size_t axis = 0; axis < rows.size(); axis++)
        start += position[axis] * strides_[axis] * element_;
      visitor(static_cast<size_t>(row * length), static_cast<size_t>(start),
              static_cast<size_t>(length));
    }
  }

  [[nodiscard]] std::string block_of(const Tensor *tensor) const {
    std::string block(bytes(), canary);
    if (tensor != nullptr)
      for_each_row([&](size_t dense, size_t placed, size_t length) {
        std::memcpy(&block[placed], &tensor->bytes[dense], length);
      });
    return block;
  }

 private:
  Shape shape_;
  int64_t element_;
  Shape strides_;
  /// A scalar or a record's member is plain memory.
  bool is_buffer_;
  int64_t offset_ = 0;
  int64_t bytes_ = 0;
};

void append(std::string &stream, const Shape &numbers) {
  stream.append(reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(int64_t));
}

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
          {"device_copy_bytes", 0}, {"device_allocations", 0}, {"peak_device_bytes", 0}};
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
               const std::vector<GeneratedFile> &files, uint64_t seed, const Linkage &linkage)
    : pipeline_(module.pipelines.back().pipeline) {
  std::ignore = llvm::sys::fs::create_directory(folder_ / "harness");
  const CCode &code = module.program.c_code;
  std::vector<OutputFile> sources{
      {folder_ / "harness/call.c",
       call_source(code, pipeline_, linkage, "../" + options.stem + ".h",
                   exported_name(module, module.pipelines.size() - 1, options),
                   folder_ / results_file)}};
  for (const GeneratedFile &file : files) sources.push_back({folder_ / file.name, file.text});
  write_files(sources);
  executable_ = build_executable(target, folder_, files[0].name, code, linkage, seed);
}

std::vector<Result> Runner::run(const std::vector<Request> &requests, const Command &launcher) {
  std::string stream;
  append(stream, {std::ssize(requests)});
  for (const Request &request : requests) {
    append(stream, {request.repeat, std::ssize(pipeline_.parameters)});
    for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
      const Tensor &tensor = request.call->arguments[i];
      const Parameter &parameter = pipeline_.parameters[i];
      const Placed placed(parameter, tensor, request.layout);
      append(stream, placed.header(tensor.type));
      stream += placed.block_of(is_result(parameter) && !parameter.is_input ? nullptr : &tensor);
    }
  }
  write_files({{folder_ / results_file, ""}});
  const Outcome outcome = run_program(launcher + executable_.command, stream);
  if (outcome.status != 0)
    throw RunError("the generated code failed:\n" + outcome.output + outcome.errors);

  output_ = outcome.output;
  const std::string bytes = read_file(folder_ / results_file);
  Reply reply(bytes);
  std::vector<Result> results;
  results.reserve(requests.size());
  for (const Request &request : requests) results.push_back(read_result(reply, pipeline_, request));
  log_.clear();
  auto counted = results.begin();
  for (llvm::StringRef line : llvm::split(outcome.errors, '\n')) {
    if (int64_t packets = 0; line.consume_front("packets ") && !line.getAsInteger(10, packets) &&
                             counted != results.end()) {
      (counted++)->counts.emplace_back("packets", packets);
    } else if (!line.empty()) {
      log_ += line.str() + "\n";
    }
  }
  return results;
}

}  // namespace sluice
