// Fortran's rules for names, lines and comments.
#pragma once

#include <set>
#include <string>

#include "ir/diagnostics/source.h"

namespace sluice {

/// One scope's names. Fortran ignores their case, and limits their length.
class FortranNames {
 public:
  /// `wanted`, or the nearest name that is legal and free.
  std::string claim(const std::string &wanted);
  /// The same, for a name that would hide an intrinsic from whoever uses the module.
  std::string claim_for_function(const std::string &wanted);

 private:
  std::set<std::string> taken_;
};

/// A statement of free-form source, continued over as many lines as it needs.
std::string fortran_statement(size_t depth, std::string_view text);
std::string fortran_comment(size_t depth, const Comment &lines);

}  // namespace sluice
