// Runs a pipeline's generated code.
#pragma once

#include "driver/run/requests.h"
#include "driver/run/toolchains.h"
#include "emit/emit.h"

namespace sluice {

/// What the CUDA emulator counted for one launch.
struct LaunchCounts {
  std::string kernel;
  int64_t blocks = 0;
  /// The 32-byte sectors that warps touched in global memory, and the fewest that could have done.
  int64_t sectors = 0;
  int64_t ideal_sectors = 0;
  /// Accesses of shared memory, and the further ones that their conflicts would cost.
  int64_t shared_accesses = 0;
  int64_t bank_conflicts = 0;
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
         const std::vector<GeneratedFile> &files, const Emulation &emulation = {},
         const Linkage &linkage = {});

  [[nodiscard]] const std::string &emulator() const { return executable_.emulator; }
  /// Runs the requests in one process, under `launcher` if that is given. Each has its own context.
  /// Throws RunError if one fails, or changes a byte that is not an output's.
  std::vector<Result> run(const std::vector<Request> &requests, const Command &launcher = {});
  /// What the last run wrote to standard error.
  [[nodiscard]] const std::string &log() const { return log_; }
  /// What its host calls wrote to standard output.
  [[nodiscard]] const std::string &output() const { return output_; }
  /// Its launches, if the emulator counts accesses.
  [[nodiscard]] const std::vector<LaunchCounts> &launches() const { return launches_; }

 private:
  Pipeline pipeline_;
  TemporaryFolder folder_;
  Executable executable_;
  std::string log_;
  std::string output_;
  std::vector<LaunchCounts> launches_;
};

}  // namespace sluice
