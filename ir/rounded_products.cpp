#include "ir/rounded_products.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace sluice {
namespace {

using Test = llvm::function_ref<bool(const Expr &)>;

/// Whether the operand of `e` could be fused into an addition, given whether `e` itself could.
bool is_added(const Expr &e, size_t operand, bool e_is_added) {
  switch (e->op) {
    case Op::Add:
    case Op::Sub:
    case Op::AbsDiff:
    case Op::Call:
    case Op::Extern:
    case Op::Intrinsic:
    case Op::Accumulate:
    case Op::Set:
    case Op::Return:
    case Op::Scatter: return true;
    case Op::Lerp: return operand < 2;
    case Op::Reduce: return e->reduction == Reduction::Sum;
    case Op::Neg:
    case Op::Select:
    case Op::Tuple:
    case Op::Let: return e_is_added;
    default: return false;
  }
}

bool adds(const Expr &e, Test is_it, bool e_is_added);

/// The same as is_added, and it follows a Let's variable to its uses.
bool is_added_within(const Expr &e, size_t operand, bool e_is_added) {
  if (e->op == Op::Procedure || e->op == Op::Local) return true;
  if (e->op != Op::Let || operand > 0) return is_added(e, operand, e_is_added);
  const auto is_var = [&](const Expr &node) { return is_ref(node, e->vars[0]); };
  return adds(e->args[1], is_var, e_is_added);
}

/// Whether an addition could take a float within `e` that `is_it` holds for.
bool adds(const Expr &e, Test is_it, bool e_is_added) {
  if (is_it(e)) return e_is_added;
  for (size_t i = 0; i < e->args.size(); i++) {
    // A Let's uses are looked for only if its value has what is sought.
    const bool is_binding = e->op == Op::Let && i == 0;
    if (is_binding && !adds(e->args[0], is_it, true)) continue;
    if (adds(e->args[i], is_it, is_added_within(e, i, e_is_added))) return true;
  }
  return false;
}

/// Scaling by a power of two does not round.
bool is_exact_factor(const Expr &e) {
  int exponent = 0;
  return e->op == Op::Constant && std::abs(std::frexp(e->value.real, &exponent)) == 0.5;
}

bool is_fusable_product(const Expr &e) {
  if (!is_float(e->type) || e->is_rounded) return false;
  return e->op == Op::Mul && std::ranges::none_of(e->args, is_exact_factor);
}

Expr rounded(const Expr &e) {
  Node node = *e;
  node.is_rounded = true;
  return make(std::move(node));
}

class Rounder {
 public:
  explicit Rounder(Program &program) : program_(program) {}

  Expr run(const Expr &e, bool e_is_added) {
    Exprs args;
    for (size_t i = 0; i < e->args.size(); i++)
      args.push_back(run(e->args[i], is_added_within(e, i, e_is_added)));
    if (e->op == Op::Call && functions_.insert(e->function).second) {
      Expr &body = program_.functions[static_cast<size_t>(e->function)].body;
      body = run(body, true);
    }
    const Expr result = with_args(e, std::move(args));
    return e_is_added && is_fusable_product(e) ? rounded(result) : result;
  }

 private:
  Program &program_;
  std::set<FunctionId> functions_;
};

/// `e`, with the products that are its value rounded.
Expr with_rounded_value(const Expr &e) {
  if (e->op == Op::Neg || e->op == Op::Select) return map_args(e, with_rounded_value);
  return is_fusable_product(e) ? rounded(e) : e;
}

bool is_shared_and_added(const Var &var, const Exprs &readers) {
  const auto is_var = [&](const Expr &e) { return is_ref(e, var); };
  int count = 0;
  for_each_node(tuple(readers), [&](const Expr &e) { count += is_var(e) ? 1 : 0; });
  return count > 1 && llvm::any_of(readers, [&](const Expr &e) {
           return adds(e, is_var, e->type != Type::Void);
         });
}

}  // namespace

void round_products(Program &program, ArrayId stage, bool is_value_added) {
  if (!program.is_strict)
    program[stage].definition = Rounder(program).run(program[stage].definition, is_value_added);
}

bool has_fusable_product(const Expr &e) {
  return contains(
      e, [](const Expr &node) { return is_fusable_product(node) || node->op == Op::Call; });
}

bool adds_read_of(const Expr &e, ArrayId stage, bool is_value_added) {
  return adds(
      e, [&](const Expr &node) { return node->op == Op::Read && node->array == stage; },
      is_value_added);
}

void round_shared_products(const Program &program, Block &body) {
  rewrite_expressions(body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op != Op::Call) return e;
      const Function &function = program[e->function];
      Exprs args = e->args;
      for (const auto &[parameter, arg] : llvm::zip(function.parameters, args)) {
        if (is_shared_and_added(parameter, {function.body})) arg = with_rounded_value(arg);
      }
      return with_args(e, std::move(args));
    });
  });
  for_each_block(body, [&](Block &block) {
    for (Statement &statement : block) {
      auto *declaration = std::get_if<Declare>(&statement);
      if (declaration == nullptr || !declaration->value) continue;
      const Expr value = with_rounded_value(declaration->value);
      if (value == declaration->value) continue;
      Exprs readers;
      visit_expressions(block, [&](const Expr &e) { readers.push_back(e); });
      if (is_shared_and_added(declaration->what.var, readers)) declaration->value = value;
    }
  });
}

}  // namespace sluice
