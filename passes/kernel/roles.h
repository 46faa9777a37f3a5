// Names for code that stands for several stages.
#pragma once

#include <map>

#include "ir/program.h"

namespace sluice {

/// The stage that a variable is named for, such as `edge` for `edge_row`.
std::string stage_in_name(const Program &program, const Var &var);
/// `pass` for `pass1` and `pass2`, and `blur_or_edge` for those.
std::string shared_stem(const std::vector<std::string> &stages);

/// Which of the first copy's stages go by `dst` and `src`.
class Roles {
 public:
  /// `stages` has a stage for each copy. Only one that differs between them gets the role.
  void add(const std::vector<std::string> &stages, bool is_written);
  [[nodiscard]] std::string renamed(const std::string &text) const;

 private:
  std::map<std::string, std::string> roles_;
};

}  // namespace sluice
