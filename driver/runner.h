// Runs a pipeline's generated code.
#pragma once

#include "driver/call.h"
#include "driver/toolchains.h"
#include "emit/emit.h"

namespace sluice {

/// How a call's arrays are laid out in the caller's memory.
enum class Layout : uint8_t {
  Dense,
  /// Rows are padded, and arrays start at odd addresses.
  PaddedRows,
  /// Every axis but the last is padded.
  PaddedAxes,
};

struct Request {
  const Call *call = nullptr;
  Layout layout = Layout::Dense;
  int64_t repeat = 1;
};

struct Result {
  std::vector<Tensor> arguments;
  /// The runtime's counters by name, and `packets` on HVX.
  std::vector<std::pair<std::string, int64_t>> counts;
  double median_ms = 0;

  [[nodiscard]] int64_t count(std::string_view name) const;
};

/// The counters that every target has, all 0.
std::vector<std::pair<std::string, int64_t>> zero_counts();
double median_ms(std::vector<int64_t> nanoseconds);

class Runner {
 public:
  /// Builds `files`, which emit() made from `module`, to call the last pipeline.
  Runner(const Module &module, const Target &target, const EmitOptions &options,
         const std::vector<GeneratedFile> &files, uint64_t seed = 1, const Linkage &linkage = {});

  [[nodiscard]] const std::string &emulator() const { return executable_.emulator; }
  /// Runs the requests in one process, under `launcher` if that is given. Each has its own context.
  /// Throws RunError if one fails, or changes a byte that is not an output's.
  std::vector<Result> run(const std::vector<Request> &requests, const Command &launcher = {});
  /// What the last run wrote to standard error.
  [[nodiscard]] const std::string &log() const { return log_; }
  /// What its host calls wrote to standard output.
  [[nodiscard]] const std::string &output() const { return output_; }

 private:
  Pipeline pipeline_;
  TemporaryFolder folder_;
  Executable executable_;
  std::string log_;
  std::string output_;
};

}  // namespace sluice
