#include "passes/hvx/values.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "passes/analysis/footprint.h"

namespace sluice::hvx {

Expr Values::bind(const std::string &name, Binding binding, const Comment &comment) {
  const Expr value = binding.value;
  for (const auto &[hash, var] : llvm::make_range(by_hash_.equal_range(value->hash))) {
    if (equal(bindings_.at(var).value, value)) return value_of(var);
  }
  const Var var = ranges.variable_for(name, value, binding.stage, comment);
  if (varies(value)) varying_.insert(var);
  by_hash_.emplace(value->hash, var);
  bindings_[var] = std::move(binding);
  return value_of(var);
}

const Values::Binding *Values::binding_of(const Var &var) const {
  const auto found = bindings_.find(var);
  return found == bindings_.end() ? nullptr : &found->second;
}

void Values::add_stream(const Var &var) {
  varying_.insert(var);
  neighbours_[var] = {var};
}

Expr Values::neighbour(const Var &stream, int64_t shift) {
  if (shift == 0) return value_of(stream);
  Var &var = by_shift_[{stream, shift}];
  if (!var) {
    llvm::StringRef stem = stream->name;
    stem.consume_back("_here");
    var = renamed(stream, stem.str() + distance_word(shift, "left", "right"));
    varying_.insert(var);
    neighbours_[var] = {stream, shift};
  }
  return value_of(var);
}

std::optional<Values::Neighbour> Values::as_neighbour(const Var &var) const {
  const auto found = neighbours_.find(var);
  return found == neighbours_.end() ? std::nullopt : std::optional(found->second);
}

bool Values::varies(const Expr &e) {
  if (e->op == Op::Variable) return varying_.contains(e->vars[0]);
  if (const auto found = varies_.find(e); found != varies_.end()) return found->second;
  const bool result = std::ranges::any_of(e->args, [&](const Expr &arg) { return varies(arg); });
  return varies_[e] = result;
}

void Values::for_each_reached(const Expr &e,
                              const std::function<void(const Expr &)> &visitor) const {
  std::set<Var> seen;
  for (Exprs pending{e}; !pending.empty();) {
    const Expr next = pending.back();
    pending.pop_back();
    for_each_node(next, [&](const Expr &node) {
      visitor(node);
      if (node->op != Op::Variable || !seen.insert(node->vars[0]).second) return;
      if (const Binding *binding = binding_of(node->vars[0])) pending.push_back(binding->value);
    });
  }
}

bool Values::depends_on(const Expr &e, const Var &var) const {
  bool found = false;
  for_each_reached(e, [&](const Expr &node) { found = found || is_ref(node, var); });
  return found;
}

}  // namespace sluice::hvx
