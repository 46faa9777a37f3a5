#include "passes/cpu/parity.h"

#include "ir/linear.h"
#include "passes/offsets.h"
#include "passes/simplify.h"

namespace sluice::cpu {
namespace {

bool is_half(const Expr &e) {
  return (e->op == Op::Div && is_integer_value(e->args[1], 2)) ||
         (e->op == Op::Shr && is_integer_value(e->args[1], 1));
}

bool is_remainder(const Expr &e) {
  return (e->op == Op::Mod && is_integer_value(e->args[1], 2)) ||
         (e->op == Op::BitAnd && is_integer_value(e->args[1], 1));
}

/// How far the dividend of a half or a remainder is from `var`, if that is a small constant.
std::optional<int64_t> distance_from(const Expr &e, const Var &var) {
  if (e->type != Type::I32 || (!is_half(e) && !is_remainder(e))) return std::nullopt;
  const Linear distance = linearize(e->args[0]) - Linear::of(value_of(var));
  if (!distance.is_constant() || distance.constant < -farthest_offset ||
      distance.constant > farthest_offset)
    return std::nullopt;
  return static_cast<int64_t>(distance.constant);
}

}  // namespace

bool halves(const Expr &e, const Var &var) {
  return contains(e, [&](const Expr &node) { return is_half(node) && distance_from(node, var); });
}

bool chooses_by_parity(const Expr &e, const Var &var) {
  return contains(e, [&](const Expr &choice) {
    return choice->op == Op::Select && contains(choice->args[0], [&](const Expr &node) {
             return is_remainder(node) && distance_from(node, var);
           });
  });
}

Expr with_parity(const Program &program, const Expr &e, const Var &var, const Expr &half,
                 int parity) {
  return simplify(program, rewrite(e, [&](const Expr &node) {
                    const std::optional<int64_t> distance = distance_from(node, var);
                    if (!distance) return node;
                    if (is_remainder(node)) return integer((*distance + parity) & 1);
                    return half ? plus(half, (*distance + parity) >> 1) : node;
                  }));
}

Expr with_renamed_lets(const Expr &e, const std::string &suffix) {
  if (e->op != Op::Let)
    return map_args(e, [&](const Expr &arg) { return with_renamed_lets(arg, suffix); });
  Variable renamed = *e->vars[0];
  renamed.name += suffix;
  const Var var = std::make_shared<Variable>(std::move(renamed));
  return let(var, with_renamed_lets(e->args[0], suffix),
             with_renamed_lets(substitute(e->args[1], e->vars, {value_of(var)}), suffix));
}

}  // namespace sluice::cpu
