// Names in generated code: the source's own, unless a target reserves them or they would clash.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/c_code.h"
#include "ir/expr.h"

namespace sluice {

class Namer {
 public:
  /// It gives out no name that would hide, or clash with, one of the imported headers'.
  explicit Namer(const CCode &imported);

  /// Opens a C scope for as long as it lives.
  class Scope {
   public:
    explicit Scope(Namer &namer) : namer_(namer) { namer_.scopes_.emplace_back(); }
    ~Scope() { namer_.scopes_.pop_back(); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

   private:
    Namer &namer_;
  };

  /// A name for the innermost scope that hides no other.
  std::string claim(const std::string &wanted);
  /// Keeps a name from being given out, in any scope.
  void reserve(const std::string &name) { reserved_.insert(name); }
  const std::string &declare(const Var &var, const std::string &prefix = "") {
    return names_[var] = claim(prefix + var->name);
  }
  /// Has `var` spelled as `text` from now on.
  void alias(const Var &var, std::string text) { names_[var] = std::move(text); }
  [[nodiscard]] const std::string &name_of(const Var &var) const { return names_.at(var); }

 private:
  const CCode &imported_;
  std::set<std::string> reserved_;
  std::vector<std::set<std::string>> scopes_{1};
  std::map<Var, std::string> names_;
  /// For each name that has been asked for, one that no target reserves.
  std::map<std::string, std::string> legal_names_;
};

/// `text` with whatever a C name cannot hold replaced.
std::string to_identifier(const std::string &text);

}  // namespace sluice
