#include "passes/cpu/parity.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/linear.h"
#include "passes/analysis/offsets.h"
#include "passes/analysis/simplify.h"
#include "passes/tuning/cpu.h"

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

/// Whether a sum is its exact value, and not just equal to that in its low bits.
bool never_wraps(const Expr &e) {
  if (linearize(e).range().fits(Type::I32)) return true;
  return e->exact && std::ranges::all_of(e->args, never_wraps);
}

/// How far the dividend of a half or a remainder is from `var`, if the host knows.
std::optional<Linear> shift_in(const Expr &e, const Var &var) {
  if (e->type != Type::I32 || (!is_half(e) && !is_remainder(e))) return std::nullopt;
  Linear shift = linearize(e->args[0]) - Linear::of(value_of(var));
  if (shift.constant < -farthest_offset || shift.constant > farthest_offset ||
      !std::ranges::all_of(shift.terms, is_entry_value, &Linear::Term::atom) ||
      (!shift.is_constant() &&
       (!never_wraps(e->args[0]) || !(shift - shift.constant).range().fits(Type::I32))))
    return std::nullopt;
  return shift;
}

/// The same less `phase`, if that is a constant.
std::optional<int64_t> distance_from(const Expr &e, const Var &var, const Linear &phase = {}) {
  const std::optional<Linear> shift = shift_in(e, var);
  if (!shift || !(*shift - phase).is_constant()) return std::nullopt;
  return static_cast<int64_t>(shift->constant);
}

/// What `e` divides `var` by, or 0.
int64_t divisor_of(const Expr &e, const Var &var) {
  if ((e->op != Op::Div && e->op != Op::Shr) || !is_ref(e->args[0], var)) return 0;
  const int64_t operand = as_integer(e->args[1]).value_or(0);
  if (e->op == Op::Div) return operand;
  return operand > 0 && operand < bits_of(Type::I32) ? int64_t{1} << operand : 0;
}

/// Whether `e` is a remainder of `var` that repeats in each cell of that width.
bool repeats_in(const Expr &e, const Var &var, int64_t width) {
  if ((e->op != Op::Mod && e->op != Op::BitAnd) || !is_ref(e->args[0], var)) return false;
  const int64_t operand = as_integer(e->args[1]).value_or(0);
  return operand > 0 &&
         (e->op == Op::Mod ? width % operand == 0
                           : operand < width && std::has_single_bit(static_cast<uint64_t>(width)));
}

}  // namespace

std::optional<Linear> phase_of_halves(const Expr &e, const Var &var) {
  std::optional<Linear> phase;
  for_each_node(e, [&](const Expr &node) {
    const std::optional<Linear> shift = is_half(node) ? shift_in(node, var) : std::nullopt;
    if (shift && (!phase || shift->is_constant())) phase = *shift - shift->constant;
  });
  return phase;
}

bool chooses_by_parity(const Expr &e, const Var &var) {
  return contains(e, [&](const Expr &choice) {
    return choice->op == Op::Select && contains(choice->args[0], [&](const Expr &node) {
             return is_remainder(node) && distance_from(node, var);
           });
  });
}

Expr with_parity(const Program &program, const Expr &e, const Var &var, const Expr &half,
                 int parity, const Linear &phase) {
  return simplify(program, rewrite(e, [&](const Expr &node) {
                    const std::optional<int64_t> distance = distance_from(node, var, phase);
                    if (!distance) return node;
                    if (is_remainder(node)) return integer((*distance + parity) & 1);
                    return half ? plus(half, (*distance + parity) >> 1) : node;
                  }));
}

int64_t cell_width(const Expr &e, const Var &var) {
  int64_t width = 1;
  const auto consider = [&](const Expr &node) {
    const int64_t divisor = divisor_of(node, var);
    const bool is_power = std::has_single_bit(static_cast<uint64_t>(divisor));
    if (divisor > 2 &&
        (is_power ? divisor <= widest_cell : divisor <= widest_odd_cell && width == 1))
      width = divisor;
  };
  for_each_node(e, [&](const Expr &node) {
    if (is_read(node)) for_each_node(node, consider);
    // Inlining binds such an index to a name.
    if (node->op == Op::Let) consider(node->args[0]);
  });
  const bool reads_pattern = contains(e, [&](const Expr &node) {
    return is_read(node) &&
           contains(node, [&](const Expr &part) { return repeats_in(part, var, pattern_cell); });
  });
  return width == 1 && reads_pattern ? pattern_cell : width;
}

Expr in_cell(const Expr &e, const Var &var, int64_t width, const Var &cell, const Var &lane) {
  return rewrite(e, [&](const Expr &node) {
    if (divisor_of(node, var) == width) return value_of(cell);
    const bool is_rest = (node->op == Op::Mod && is_integer_value(node->args[1], width)) ||
                         (node->op == Op::BitAnd && is_integer_value(node->args[1], width - 1));
    if (!repeats_in(node, var, width)) return node;
    return is_rest ? value_of(lane) : with_args(node, {value_of(lane), node->args[1]});
  });
}

Expr with_one_constant(const Expr &e, const Var &pair) {
  return rewrite(e, [&](const Expr &node) {
    if (node->type != Type::I32 || !node->exact || (node->op != Op::Add && node->op != Op::Sub))
      return node;
    const Linear sum = linearize(node);
    const Linear rest = sum - Linear::of(value_of(pair)) * 2;
    const bool is_place = rest.terms.size() == 1 && rest.terms[0].factor == -1 &&
                          rest.terms[0].atom->op == Op::Variable &&
                          (sum - sum.constant).range().fits(Type::I32);
    return is_place ? to_exact_expr(sum) : node;
  });
}

Block with_stores_together(Block even, Block odd) {
  const auto take_last = [](Block &block, const char *name) {
    Statement last = block.back();
    block.pop_back();
    if (auto *store = std::get_if<Assign>(&last); store != nullptr && !store->value->args.empty())
      store->value = declare(block, make_var(name, store->value->type), store->value);
    return last;
  };
  Block stores{take_last(even, "even"), take_last(odd, "odd")};
  auto *first = std::get_if<For>(&stores.front());
  if (const auto *second = std::get_if<For>(&stores.back());
      first != nullptr && second != nullptr && first->var == second->var) {
    first->body = with_stores_together(first->body, second->body);
    stores.pop_back();
  }
  llvm::append_range(even, odd);
  llvm::append_range(even, stores);
  return even;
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
