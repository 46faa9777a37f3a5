#include "driver/tune/isolation.h"

#include <fcntl.h>
#include <llvm/Support/Parallel.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>

#include "driver/errors.h"
#include "driver/files.h"

namespace sluice {
namespace {

constexpr std::chrono::milliseconds poll_interval{20};

std::atomic<bool> is_interrupted;

[[noreturn]] void work_as_child(llvm::function_ref<std::string()> work,
                                const TemporaryFolder &folder) {
  // What it starts is in its group, and so can be stopped with it, even if the parent is killed.
  setpgid(0, 0);
  std::ignore = std::signal(SIGHUP, [](int) { kill(0, SIGKILL); });
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  setenv("TMPDIR", (folder / "").c_str(), 1);
  // The threads of LLVM's pool were not copied.
  llvm::parallel::strategy = llvm::hardware_concurrency(1);
  const MutedOutput muted;
  std::string text;
  int status = 0;
  try {
    text = work();
  } catch (const std::exception &error) {
    text = error.what();
    status = 1;
  }
  std::ofstream(folder / "reply") << text;
  // The parent's destructors are not for this process to run.
  _exit(status);
}

}  // namespace

Interruption::Interruption() {
  is_interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int) { is_interrupted = true; };
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < signals.size(); i++) {
    sigaction(signals[i], nullptr, &earlier_[i]);
    // That is how nohup asks for a hang-up to be ignored.
    if (earlier_[i].sa_handler != SIG_IGN) sigaction(signals[i], &action, nullptr);
  }
}

Interruption::~Interruption() {
  for (size_t i = 0; i < signals.size(); i++) sigaction(signals[i], &earlier_[i], nullptr);
  is_interrupted = false;
}

bool Interruption::has_come() { return is_interrupted; }

MutedOutput::MutedOutput() : original_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) {
  std::ignore = std::fflush(stdout);
  const int sink = open("/dev/null", O_WRONLY);
  dup2(sink, STDOUT_FILENO);
  close(sink);
}

MutedOutput::~MutedOutput() {
  std::ignore = std::fflush(stdout);
  dup2(original_, STDOUT_FILENO);
  close(original_);
}

Ending run_isolated(llvm::function_ref<std::string()> work,
                    std::chrono::steady_clock::time_point deadline) {
  const TemporaryFolder folder;
  write_files({{folder / "reply", ""}});
  // The child would write what is buffered again.
  std::ignore = std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw RunError(std::string("cannot start a process: ") + std::strerror(errno));
  if (child == 0) work_as_child(work, folder);
  setpgid(child, child);

  // Until the child is reaped, no other group can have its number.
  siginfo_t end{};
  while (waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         end.si_pid == 0 && !is_interrupted && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(poll_interval);
  kill(-child, SIGKILL);
  waitpid(child, nullptr, 0);

  if (end.si_pid == 0) return {Ending::Kind::CutShort};
  if (end.si_code != CLD_EXITED)
    return {end.si_status == SIGALRM ? Ending::Kind::TimedOut : Ending::Kind::Failed,
            strsignal(end.si_status)};
  return {end.si_status == 0 ? Ending::Kind::Returned : Ending::Kind::Failed,
          read_file(folder / "reply")};
}

void allow_time(std::chrono::seconds limit) { alarm(static_cast<unsigned>(limit.count())); }

}  // namespace sluice
