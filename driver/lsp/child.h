// Work in a process of its own, so that no crash or endless loop of the compiler ends the server.
#pragma once

#include <sys/types.h>

#include <functional>

#include "driver/lsp/places.h"

namespace sluice::lsp {

/// Invalid UTF-8 is replaced.
std::string text_of(const Json &message);
/// Returns false if the other end has gone.
bool write_all(int descriptor, std::string_view bytes);
/// Appends what can be read at once. Returns false at the end.
bool read_some(int descriptor, std::string &bytes);

class Child {
 public:
  using Send = std::function<void(const Json &)>;

  /// `work` is stopped after `seconds`.
  Child(unsigned seconds, const std::function<void(const Send &)> &work);
  /// Stops it now.
  ~Child();
  Child(const Child &) = delete;
  Child &operator=(const Child &) = delete;

  /// Readable when receive() would not wait.
  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// Waits for more of its messages, which may be none.
  std::vector<Json> receive();
  [[nodiscard]] bool has_ended() const { return process_ == 0; }
  /// Once it has ended: why it did not finish, or else nothing.
  [[nodiscard]] const std::string &failure() const { return failure_; }

 private:
  pid_t process_ = 0;
  int descriptor_ = -1;
  unsigned seconds_;
  std::string unread_;
  std::string failure_;
};

}  // namespace sluice::lsp
