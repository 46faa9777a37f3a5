// A last word when a signal stops the compiler.
#pragma once

#include <array>
#include <csignal>
#include <vector>

namespace sluice {

/// While it lives, a crash of this thread prints the line that it was at, and exits with status 1.
class CrashReport {
 public:
  CrashReport();
  ~CrashReport();
  CrashReport(const CrashReport &) = delete;
  CrashReport &operator=(const CrashReport &) = delete;

 private:
  static constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

  /// The handler's own stack, since the thread's may be what ran out.
  std::vector<char> stack_;
  stack_t earlier_stack_{};
  std::array<struct sigaction, fatal_signals.size()> earlier_actions_{};
};

}  // namespace sluice
