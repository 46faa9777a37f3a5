// Selection names every vector that it loads or shifts. Those that say less than their own code are
// written where they are used.
#include <llvm/ADT/STLExtras.h>

#include "passes/hvx/passes.h"
#include "passes/roll/changes.h"

namespace sluice::hvx {
namespace {

bool is_part(const Expr &e, std::string_view name) {
  return e->op == Op::Member && e->name == name && e->type == Type::Vector;
}

Expr as_shift(const Expr &e) {
  const auto shifted = [](const Expr &part, int64_t bytes) {
    return intrinsic("sl_hvx_shifted", Type::Vector, {part->args[0], integer(bytes)});
  };
  if (e->op == Op::Intrinsic && e->name.starts_with("Q6_V_valign_VV") &&
      is_part(e->args[0], "next") && is_part(e->args[1], "current"))
    return shifted(e->args[0], e->args[2]->value.integer);
  if (e->op == Op::Intrinsic && e->name.starts_with("Q6_V_vlalign_VV") &&
      is_part(e->args[0], "current") && is_part(e->args[1], "previous"))
    return shifted(e->args[0], -e->args[2]->value.integer);
  return is_part(e, "current") ? shifted(e, 0) : map_args(e, as_shift);
}

/// One vector of a row, of a window or of a pair, or else a test.
bool only_picks(const Expr &value) {
  const auto is_instruction = [](const Expr &e) {
    return e->name.starts_with("Q6_") && e->args.size() > 1;
  };
  const bool is_half = value->name == "Q6_V_lo_W" || value->name == "Q6_V_hi_W";
  return value->op == Op::Intrinsic &&
         ((is_half && value->args[0]->op == Op::Variable) ||
          (value->name.starts_with("Q6_Q_vcmp") &&
           !std::ranges::any_of(value->args, is_instruction)) ||
          value->name == "sl_hvx_shifted" || value->name == "sl_hvx_at" ||
          value->name == "sl_hvx_ahead");
}

void write_in_place(Block &block) {
  for (size_t i = block.size(); i-- > 0;) {
    const auto *declaration = std::get_if<Declare>(&block[i]);
    if (declaration == nullptr || declaration->what.is_writable || !declaration->value ||
        !only_picks(declaration->value) || (i > 0 && std::holds_alternative<Remark>(block[i - 1])))
      continue;
    const Var var = declaration->what.var;
    const Expr value = declaration->value;
    const auto own = block.begin() + static_cast<ptrdiff_t>(i);
    std::vector<Block::iterator> users;
    int count = 0;
    for (auto later = own + 1; later != block.end(); ++later) {
      const int before = count;
      visit_nodes({*later}, [&](const Expr &e) { count += is_ref(e, var) ? 1 : 0; });
      if (count > before) users.push_back(later);
    }
    const auto is_simple = [](Block::iterator user) {
      return std::holds_alternative<Declare>(*user) || std::holds_alternative<Assign>(*user);
    };
    // The rows of a window that go into sums are loaded together.
    const auto slides = [&] {
      const auto *assign = std::get_if<Assign>(&*users[0]);
      return assign != nullptr && assign->value->name == "sl_hvx_slide" &&
             is_ref(assign->value->args[1], var);
    };
    const bool is_load = value->name == "sl_hvx_at" || value->name == "sl_hvx_ahead";
    if (users.empty() || (is_load && !slides()) || (count > 1 && value->name != "sl_hvx_shifted") ||
        !std::ranges::all_of(users, is_simple) || Changes({own + 1, users.back()}).affect(value))
      continue;
    for (const Block::iterator user : users) {
      Block one{*user};
      rewrite_nodes(one, [&](const Expr &e) { return is_ref(e, var) ? value : e; });
      *user = std::move(one[0]);
    }
    block.erase(own);
  }
}

bool is_operation(const Expr &e) {
  return e->args.size() == 2 && (e->name.starts_with("Q6_V") ||
                                 (e->name.starts_with("sl_hvx_") && e->name.ends_with("f")));
}

/// `op(op(op(a, b), c), d)` and longer becomes a total that takes one operand after another.
void unstack(Block &block) {
  constexpr size_t least_operations = 4;
  for (Statement &statement : std::exchange(block, {})) {
    auto *declaration = std::get_if<Declare>(&statement);
    auto *assign = std::get_if<Assign>(&statement);
    Expr *value = declaration != nullptr ? &declaration->value
                  : assign != nullptr    ? &assign->value
                                         : nullptr;
    const Var owner = declaration != nullptr                               ? declaration->what.var
                      : assign != nullptr && !assign->target->vars.empty() ? assign->target->vars[0]
                                                                           : nullptr;
    const std::function<Expr(const Expr &)> visit = [&](const Expr &e) {
      Exprs operations;
      for (Expr next = e; next->name == e->name && is_operation(next); next = Expr(next->args[0]))
        operations.push_back(next);
      if (operations.size() < least_operations)
        return e->op == Op::Intrinsic ? map_args(e, visit) : e;
      const std::string word = e->name.find("max") != std::string::npos   ? "maximum"
                               : e->name.find("min") != std::string::npos ? "minimum"
                                                                          : "total";
      const Var total = declaration != nullptr && e == *value
                            ? owner
                            : make_var(word, e->type, Range::of_type(e->type), owner->array);
      block.emplace_back(Declare{{.var = total, .is_writable = true}, operations.back()->args[0]});
      for (const Expr &operation : llvm::reverse(operations))
        block.emplace_back(
            Assign{value_of(total), with_args(operation, {value_of(total), operation->args[1]})});
      return value_of(total);
    };
    if (value != nullptr && *value) *value = visit(*value);
    if (declaration == nullptr || !*value || !is_ref(*value, owner))
      block.push_back(std::move(statement));
  }
}

}  // namespace

void shorten_vector_code(Module &module, const Target &target) {
  if (!target.selects_vectors) return;
  for_each_body(module, [](Block &body) {
    rewrite_expressions(body, as_shift);
    for_each_block(body, write_in_place);
    for_each_block(body, unstack);
  });
}

}  // namespace sluice::hvx
