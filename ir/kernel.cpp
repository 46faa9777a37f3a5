#include "ir/kernel.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

template <class MaybeConstExpr>
std::vector<MaybeConstExpr *> expressions_in(auto &statement) {
  std::vector<MaybeConstExpr *> found;
  if (auto *declaration = std::get_if<Declare>(&statement)) {
    for (auto &dimension : declaration->what.dimensions) found.push_back(&dimension);
    found.push_back(&declaration->value);
  }
  if (auto *assign = std::get_if<Assign>(&statement)) found = {&assign->target, &assign->value};
  if (auto *loop = std::get_if<For>(&statement)) found = {&loop->start, &loop->end, &loop->next};
  if (auto *repeat = std::get_if<Repeat>(&statement)) found = {&repeat->condition};
  if (auto *branch = std::get_if<If>(&statement)) found = {&branch->condition};
  if (auto *evaluate = std::get_if<Evaluate>(&statement)) found = {&evaluate->call};
  if (auto *result = std::get_if<Return>(&statement)) found = {&result->value};
  if (auto *move = std::get_if<Move>(&statement))
    found = {&move->registers, &move->memory, &move->count, &move->pixel_stride};
  std::erase_if(found, [](const Expr *e) { return *e == nullptr; });
  return found;
}

template <class MaybeConstBlock>
std::vector<MaybeConstBlock *> blocks_in(auto &statement) {
  if (auto *loop = std::get_if<For>(&statement)) return {&loop->body};
  if (auto *repeat = std::get_if<Repeat>(&statement)) return {&repeat->body};
  if (auto *branch = std::get_if<If>(&statement)) return {&branch->then, &branch->otherwise};
  return {};
}

}  // namespace

Expr element(const Var &array, Exprs indices) {
  return make(
      {.op = Op::Element, .type = array->type, .args = std::move(indices), .vars = {array}});
}

Expr address(const Var &array, Exprs indices) {
  return make(
      {.op = Op::Address, .type = Type::Pointer, .args = std::move(indices), .vars = {array}});
}

Expr flat_address(const Var &array, Exprs indices, Space space) {
  Node node = *address(array, std::move(indices));
  node.name = space == Space::Shared ? "shared" : "private";
  return make(std::move(node));
}

Expr symbol(std::string name, Type type) {
  return make({.op = Op::Symbol, .type = type, .name = std::move(name)});
}

Expr member(const Expr &record, std::string name, Type type) {
  return make({.op = Op::Member, .type = type, .args = {record}, .name = std::move(name)});
}

Expr field(std::string name, const Expr &value) {
  return make({.op = Op::Field, .type = Type::Void, .args = {value}, .name = std::move(name)});
}

Expr declare(Block &block, const Var &var, const Expr &value) {
  block.emplace_back(Declare{{var}, value});
  return value_of(var);
}

void add_if(Block &block, const Expr &condition, Block body, Block otherwise) {
  if (!condition) return void(std::ranges::move(body, std::back_inserter(block)));
  block.emplace_back(If{condition, std::move(body), std::move(otherwise)});
}

Expr next_value(const Var &counter, const Expr &end, int64_t step) {
  if (step == 1 || counter->range.hi + static_cast<long double>(step) <= INT32_MAX)
    return make_exact(Op::Add, {value_of(counter), integer(step)});
  return intrinsic("next_step", Type::I32, {value_of(counter), end, integer(step)});
}

std::optional<int64_t> fixed_rounds(const For &loop) {
  if (!is_integer_value(loop.start, 0)) return std::nullopt;
  if (loop.end->op != Op::Variable) return as_integer(loop.end);
  const Range &end = loop.end->vars[0]->range;
  return end.lo == end.hi ? std::optional(static_cast<int64_t>(end.hi)) : std::nullopt;
}

void for_each_block(Block &block, const std::function<void(Block &)> &visitor) {
  visitor(block);
  for (Statement &statement : block) {
    for (Block *inner : blocks_in<Block>(statement)) for_each_block(*inner, visitor);
  }
}

void for_each_loop(Block &block, const std::function<void(For &)> &visitor) {
  for_each_block(block, [&](Block &inner) {
    for (Statement &statement : inner) {
      if (auto *loop = std::get_if<For>(&statement)) visitor(*loop);
    }
  });
}

void rewrite_expressions(Block &block, const Rewriter &rewriter) {
  for (Statement &statement : block) {
    for (Expr *e : expressions_in<Expr>(statement)) *e = rewriter(*e);
    for (Block *inner : blocks_in<Block>(statement)) rewrite_expressions(*inner, rewriter);
  }
}

void visit_expressions(const Block &block, const std::function<void(const Expr &)> &visitor) {
  for (const Statement &statement : block) {
    for (const Expr *e : expressions_in<const Expr>(statement)) visitor(*e);
    for (const Block *inner : blocks_in<const Block>(statement)) visit_expressions(*inner, visitor);
  }
}

void visit_nodes(const Block &block, llvm::function_ref<void(const Expr &)> visitor) {
  visit_expressions(block, [&](const Expr &root) { for_each_node(root, visitor); });
}

void rewrite_nodes(Block &block, llvm::function_ref<Expr(const Expr &)> rewriter) {
  rewrite_expressions(block, [&](const Expr &root) { return rewrite(root, rewriter); });
}

std::set<Var> variables_in(const Block &block) {
  std::set<Var> vars;
  visit_nodes(block, [&](const Expr &e) { vars.insert(e->vars.begin(), e->vars.end()); });
  return vars;
}

Expr call_of(const Var &subroutine, Exprs args) {
  return make({.op = Op::Intrinsic,
               .type = subroutine->type,
               .args = std::move(args),
               .vars = {subroutine},
               .name = subroutine->name});
}

std::vector<const Subroutine *> subroutines_in(const Module &module, const Block &block) {
  std::vector<const Subroutine *> called;
  const std::function<void(const Expr &)> add = [&](const Expr &e) {
    if (e->op != Op::Intrinsic || e->vars.empty()) return;
    const auto part = std::ranges::find(module.subroutines, e->vars[0], &Subroutine::name);
    if (part == module.subroutines.end() || llvm::is_contained(called, &*part)) return;
    visit_nodes(part->body, add);
    called.push_back(&*part);
  };
  visit_nodes(block, add);
  return called;
}

void for_each_body(Module &module, const std::function<void(Block &)> &visitor) {
  for (Subroutine &part : module.subroutines) visitor(part.body);
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) visitor(kernel.body);
  }
}

}  // namespace sluice
