// Which source each generated line comes from. Writers put marks around their text, and the marks
// come out before it is laid out, so tracing changes no file.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/diagnostics/source.h"

namespace sluice {

struct Origin {
  std::vector<Span> spans;
  /// Whether the code only serves what the source says, as a loop or an index does.
  bool is_support = false;
  /// The plan's name for the kernel that it is part of, if any.
  std::string kernel;
};

/// From `start` to the `;` or `{` that ends its statement. Stages and instructions hold only a
/// word.
Span whole_statement(const Span &start);

class Trace {
 public:
  /// `text` is whole lines. What `origin` lacks, it takes from the marks around it.
  std::string mark(Origin origin, const std::string &text);
  /// Takes out the marks, and calls `format`, which may change only white space.
  std::string lay_out(const std::string &marked,
                      const std::function<std::string(const std::string &)> &format);
  /// One for each line of a text that lay_out() returned. Null for any other text.
  [[nodiscard]] const std::vector<Origin> *origins_in(const std::string &text) const;

 private:
  std::vector<Origin> marks_;
  std::map<std::string, std::vector<Origin>> texts_;
};

}  // namespace sluice
