// Source text, positions in it, and the errors that point at them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace sluice {

/// One file's text. Spans point at it, so it outlives everything compiled from it.
struct SourceFile {
  std::string path;
  std::string text;
  /// Whether it is of the standard library, and so on no disk.
  bool is_standard = false;
};

/// A run of bytes in a source file. Code that the compiler makes up has no file.
struct Span {
  const SourceFile *file = nullptr;
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] int line() const;
  [[nodiscard]] std::string text() const { return file->text.substr(begin, end - begin); }
  [[nodiscard]] Span to(const Span &last) const { return {file, begin, last.end}; }
};

/// The lines of a `///` comment, without their slashes.
using Comment = std::vector<std::string>;

// Both are in ir/diagnostics/diagnostic.h, so that a new code does not rebuild everything.
enum class Code : uint8_t;
struct Diagnostic;

/// One or more faults in what the user gave us. what() is their text, ready to print.
class InputError : public std::runtime_error {
 public:
  InputError(Code code, const Span &span, const std::string &message);
  /// A valid program that cannot be built or run as asked.
  InputError(const Span &span, const std::string &message);
  /// A fault in a file as a whole.
  InputError(const std::string &path, const std::string &message);
  explicit InputError(const Diagnostic &diagnostic);
  explicit InputError(const std::vector<Diagnostic> &diagnostics);

  [[nodiscard]] const std::vector<Diagnostic> &diagnostics() const { return *diagnostics_; }

 private:
  std::shared_ptr<const std::vector<Diagnostic>> diagnostics_;
};

/// A fault in the compiler itself.
class InternalError : public std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace sluice
