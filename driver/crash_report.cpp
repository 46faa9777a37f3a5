#include "driver/crash_report.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <unistd.h>

#include <cstring>

#include "ir/diagnostics/blame.h"

namespace sluice {
namespace {

constexpr size_t handler_stack_bytes = 256 << 10;

/// It allocates nothing, since the heap may be what broke.
void report(int signal) {
  std::array<char, 4096> text;
  const Span span = blamed_span();
  char *end = span.file == nullptr
                  ? fmt::format_to(text.data(), "sluice")
                  : fmt::format_to(text.data(), "{:.3000}:{}", span.file->path, span.line());
  end = fmt::format_to(
      end, ": internal error: SIG{} stopped Sluice, or imported C that ref was running\n",
      sigabbrev_np(signal));
  std::ignore = write(STDERR_FILENO, text.data(), static_cast<size_t>(end - text.data()));
  _exit(1);
}

}  // namespace

CrashReport::CrashReport() : stack_(handler_stack_bytes) {
  const stack_t own{.ss_sp = stack_.data(), .ss_size = stack_.size()};
  sigaltstack(&own, &earlier_stack_);
  struct sigaction action{};
  action.sa_handler = report;
  action.sa_flags = SA_ONSTACK;
  for (const auto &[signal, earlier] : llvm::zip(fatal_signals, earlier_actions_))
    sigaction(signal, &action, &earlier);
}

CrashReport::~CrashReport() {
  for (const auto &[signal, earlier] : llvm::zip(fatal_signals, earlier_actions_))
    sigaction(signal, &earlier, nullptr);
  sigaltstack(&earlier_stack_, nullptr);
}

}  // namespace sluice
