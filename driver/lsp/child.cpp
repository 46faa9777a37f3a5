#include "driver/lsp/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/Support/Errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

namespace sluice::lsp {

using llvm::sys::RetryAfterSignal;

std::string text_of(const Json &message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = RetryAfterSignal(-1, write, descriptor, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool read_some(int descriptor, std::string &bytes) {
  std::array<char, 65536> block;
  const ssize_t count = RetryAfterSignal(-1, read, descriptor, block.data(), block.size());
  if (count > 0) bytes.append(block.data(), static_cast<size_t>(count));
  return count > 0;
}

Child::Child(unsigned seconds, const std::function<void(const Send &)> &work) : seconds_(seconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  process_ = fork();
  if (process_ == 0) {
    // The editor's streams are the server's alone.
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(ends[0]);
    alarm(seconds);
    try {
      work([&](const Json &message) { write_all(ends[1], text_of(message) + "\n"); });
      _exit(0);
    } catch (const std::exception &error) {
      std::cerr << "sluice: " << error.what() << "\n";
      _exit(1);
    }
  }
  const int error = errno;
  close(ends[1]);
  descriptor_ = ends[0];
  if (process_ > 0) return;
  close(descriptor_);
  throw std::system_error(error, std::generic_category(), "cannot start a process");
}

Child::~Child() {
  close(descriptor_);
  if (has_ended()) return;
  kill(process_, SIGKILL);
  RetryAfterSignal(-1, waitpid, process_, nullptr, 0);
}

std::vector<Json> Child::receive() {
  if (!read_some(descriptor_, unread_)) {
    int status = 0;
    RetryAfterSignal(-1, waitpid, std::exchange(process_, 0), &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
      failure_ = fmt::format("Sluice gave up on this file after {} seconds", seconds_);
    } else if (status != 0) {
      failure_ = "Sluice failed on this file; the server's log may say why";
    }
  }
  std::vector<Json> messages;
  for (size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
    messages.push_back(Json::parse(unread_.substr(0, end)));
    unread_.erase(0, end + 1);
  }
  return messages;
}

}  // namespace sluice::lsp
