// Source text, positions in it, and the errors that point at them.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

namespace sluice {

/// One file's text. Spans point at it, so it outlives everything compiled from it.
struct SourceFile {
  std::string path;
  std::string text;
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

/// A fault in what the user gave us. what() is the whole diagnostic, ready to print.
class InputError : public std::runtime_error {
 public:
  InputError(const Span &span, const std::string &message);
  InputError(const std::string &path, const std::string &message);
};

/// The error for a part of the language that this release does not compile.
inline InputError not_supported(const Span &span, const std::string &what) {
  return {span, what + " not supported yet"};
}

/// A fault in the compiler itself.
class InternalError : public std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace sluice
