// Finds the one piece of code of which several are copies, but for names and for values that
// come from outside it.
#pragma once

#include <map>
#include <set>

#include "ir/kernel.h"

namespace sluice {

/// Every list has one item for each copy. A function returns false or null if they differ.
class Unifier {
 public:
  /// A value from outside, which becomes a parameter.
  struct Input {
    Var var;
    Exprs values;
    bool is_used = false;
  };

  /// `rename` gives the name, or the comment, that stands for the first copy's.
  /// `constants` are those of `outer_values` that need no parameter where all the copies have them.
  Unifier(std::vector<std::set<Var>> outer_values,
          std::function<std::string(const std::string &)> rename, std::set<Var> constants = {})
      : outer_values_(std::move(outer_values)),
        rename_(std::move(rename)),
        constants_(std::move(constants)),
        stand_ins_(outer_values_.size()) {}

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
  Expr by_operands(const Exprs &copies);
  Expr by_terms(const Exprs &copies);
  Expr outer_value(const Exprs &copies);
  Expr known_input(const Exprs &copies);
  [[nodiscard]] std::string name_for(const Exprs &values) const;
  [[nodiscard]] bool is_outer(const Expr &e, size_t copy) const;
  [[nodiscard]] Var stand_in(const std::vector<Var> &vars) const;
  /// Sets a member of `result` from those of the copies. It may be null in all.
  template <class Kind>
  bool unify(const std::vector<const Kind *> &copies, Expr Kind::*member, Kind &result);
  template <class Kind>
  bool unify(const std::vector<const Kind *> &copies, Block Kind::*member, Kind &result);
  template <class Kind>
  bool statement(const std::vector<const Kind *> &copies, Kind &result);

  std::vector<std::set<Var>> outer_values_;
  std::function<std::string(const std::string &)> rename_;
  std::set<Var> constants_;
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
