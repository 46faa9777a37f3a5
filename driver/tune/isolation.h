// Work that may crash or never end, and the signals that ask for an end.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <array>
#include <chrono>
#include <csignal>
#include <string>

namespace sluice {

/// While it lives, Ctrl-C and its kind only set a flag.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption &) = delete;
  Interruption &operator=(const Interruption &) = delete;

  static bool has_come();

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, signals.size()> earlier_{};
};

/// While it lives, what imported C prints in this process is dropped.
class MutedOutput {
 public:
  MutedOutput();
  ~MutedOutput();
  MutedOutput(const MutedOutput &) = delete;
  MutedOutput &operator=(const MutedOutput &) = delete;

 private:
  int original_;
};

struct Ending {
  enum class Kind : uint8_t { Returned, Failed, TimedOut, CutShort };

  Kind kind = Kind::Failed;
  /// What the work returned, or why it failed.
  std::string text;
};

/// Does `work` in a copy of this process, and leaves none of the programs or files that it made.
/// An Interruption or the deadline cuts it short.
Ending run_isolated(llvm::function_ref<std::string()> work,
                    std::chrono::steady_clock::time_point deadline);

/// Within isolated work: it times out unless it ends, or calls this again, in that time. 0 is for
/// ever.
void allow_time(std::chrono::seconds limit);

}  // namespace sluice
