// C compilers limit how deeply brackets nest, and a long chain in the source can become as many
// calls, one within another.
#include "passes/kernel/passes.h"

namespace sluice {
namespace {

constexpr int most_levels = 24;

/// Whether the operand is printed with no brackets, as part of one chain.
bool continues(const Expr &e, size_t operand) {
  const Op inner = e->args[operand]->op;
  if (e->op == Op::Select) return operand == 2 && inner == Op::Select;
  return operand == 0 && precedence_of(e->op) != 0 &&
         precedence_of(inner) == precedence_of(e->op) && !is_comparison(inner) &&
         inner != Op::Shl && inner != Op::Shr;
}

bool may_compute_early(const Expr &e, size_t operand) {
  if (operand == 0 || (e->op != Op::Select && e->op != Op::And && e->op != Op::Or)) return true;
  return !e->guards &&
         !contains(e->args[operand], [](const Expr &node) { return node->op == Op::Extern; });
}

/// Declares the deep parts of `e` at the end of `block`. `levels` gets the depth of what is left.
Expr split(const Expr &e, Block &block, int &levels) {
  Exprs args = e->args;
  levels = 0;
  for (size_t i = 0; i < args.size(); i++) {
    int own = 0;
    if (may_compute_early(e, i)) args[i] = split(args[i], block, own);
    if (own >= most_levels && args[i]->type < Type::Pointer && args[i]->op != Op::Address) {
      args[i] = declare(block, make_var("part", args[i]->type, {}), args[i]);
      own = 0;
    }
    levels = std::max(levels, own + (continues(e, i) ? 0 : 1));
  }
  return with_args(e, std::move(args));
}

Expr *value_in(Statement &statement) {
  if (auto *declaration = std::get_if<Declare>(&statement)) return &declaration->value;
  if (auto *assign = std::get_if<Assign>(&statement)) return &assign->value;
  if (auto *evaluate = std::get_if<Evaluate>(&statement)) return &evaluate->call;
  if (auto *branch = std::get_if<If>(&statement)) return &branch->condition;
  auto *result = std::get_if<Return>(&statement);
  return result == nullptr ? nullptr : &result->value;
}

void split_within(Block &body) {
  for_each_block(body, [](Block &block) {
    for (Statement &statement : std::exchange(block, {})) {
      int levels = 0;
      if (Expr *value = value_in(statement); value != nullptr && *value)
        *value = split(*value, block, levels);
      block.push_back(std::move(statement));
    }
  });
}

}  // namespace

void split_deep_expressions(Module &module, const Target & /*target*/) {
  for (Routine &routine : module.routines) split_within(routine.body);
  for (LoweredPipeline &lowered : module.pipelines)
    std::ranges::for_each(lowered.host_blocks, split_within);
  for_each_body(module, split_within);
}

}  // namespace sluice
