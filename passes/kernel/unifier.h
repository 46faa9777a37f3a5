// Finds the one piece of code of which several are copies, but for names and for the host's values.
#pragma once

#include <map>
#include <set>

#include "ir/kernel.h"

namespace sluice {

/// Every list has one item for each copy. A function returns false or null if they differ.
class Unifier {
 public:
  /// A value of the host's, which becomes a parameter.
  struct Input {
    Var var;
    Exprs values;
    /// Whether it keeps a variable of its own even as part of a larger difference.
    bool is_named = false;
    bool is_used = false;
  };

  /// `rename` gives the name, or the comment, that stands for the first copy's.
  Unifier(std::vector<std::set<Var>> host_values,
          std::function<std::string(const std::string &)> rename)
      : host_values_(std::move(host_values)),
        rename_(std::move(rename)),
        stand_ins_(host_values_.size()) {}

  /// Has these values go by `name`, if they differ and the code uses them.
  void name_input(const std::string &name, const Exprs &values);
  [[nodiscard]] const std::vector<Input> &inputs() const { return inputs_; }

  /// Makes a variable to stand for these.
  Var bind(const std::vector<Var> &vars);
  void stand_for(const std::vector<Var> &vars, const Var &own);
  bool declaration(const std::vector<Declaration> &copies, Declaration &result);
  bool block(const std::vector<const Block *> &copies, Block &result);

 private:
  Expr expression(const Exprs &copies);
  Expr host_value(const Exprs &copies);
  [[nodiscard]] bool are_host_values(const Exprs &copies) const;
  [[nodiscard]] bool differ_only_in_inputs(const Exprs &copies) const;
  [[nodiscard]] Var stand_in(const std::vector<Var> &vars) const;
  /// Sets a member of `result` from those of the copies. It may be null in all.
  template <class Kind>
  bool unify(const std::vector<const Kind *> &copies, Expr Kind::*member, Kind &result);
  template <class Kind>
  bool unify(const std::vector<const Kind *> &copies, Block Kind::*member, Kind &result);
  template <class Kind>
  bool statement(const std::vector<const Kind *> &copies, Kind &result);

  std::vector<std::set<Var>> host_values_;
  std::function<std::string(const std::string &)> rename_;
  /// For each copy, the variable that stands for each of its own.
  std::vector<std::map<Var, Var>> stand_ins_;
  std::vector<Input> inputs_;
};

/// One member of each item.
template <class Items, class Member>
auto each_of(const Items &items, Member member) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Member, decltype(items[0])>>> found;
  found.reserve(items.size());
  for (const auto &item : items) found.push_back(std::invoke(member, item));
  return found;
}

}  // namespace sluice
