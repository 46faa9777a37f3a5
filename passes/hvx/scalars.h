// What is the same in all lanes is computed as seldom as it can be: once a tile, or once a pass.
#pragma once

#include "passes/hvx/access.h"

namespace sluice::hvx {

class Scalars {
 public:
  Scalars(const Workspace &workspace, Values &values, const Frame &frame, Block &for_tile,
          Block &for_pass)
      : setup(for_tile), pass(for_pass), workspace_(workspace), values_(values), frame_(frame) {}

  Block &setup;
  Block &pass;

  /// The outermost block in which `e` can be computed.
  [[nodiscard]] Block &block_for(const Expr &e) const;
  /// Writes what `e` needs to `block`, and returns what is left.
  Expr compute(const Expr &e, Block &block);
  /// `e` in a variable, unless it is as simple as one.
  Expr hoist(const std::string &name, const Expr &e);
  /// Declares a struct of the runtime where it can be.
  Expr record(const std::string &name, std::string_view type, const Expr &value);

 private:
  const Workspace &workspace_;
  Values &values_;
  const Frame &frame_;
  std::set<Var> declared_;
  /// Those of them that have a new value in each pass.
  std::set<Var> of_pass_;
  std::vector<std::pair<Expr, Expr>> hoisted_;
};

}  // namespace sluice::hvx
