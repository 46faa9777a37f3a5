#include "ir/control.h"

#include <algorithm>

#include "ir/diagnostics/blame.h"

namespace sluice {
namespace {

template <class MaybeConstBody>
std::vector<MaybeConstBody *> find_bodies(auto &instruction) {
  if (auto *loop = instruction.template as<Loop>()) return {&loop->body};
  if (auto *branch = instruction.template as<Branch>()) return {&branch->then, &branch->otherwise};
  if (auto *cached = instruction.template as<Cached>()) return {&cached->body};
  return {};
}

template <class MaybeConstExpr>
std::vector<MaybeConstExpr *> find_operands(auto &instruction) {
  std::vector<MaybeConstExpr *> found;
  const auto add = [&](auto &interval) { found.insert(found.end(), {&interval.lo, &interval.hi}); };
  if (auto *loop = instruction.template as<Loop>()) found = {&loop->start, &loop->end};
  if (auto *branch = instruction.template as<Branch>()) found = {&branch->condition};
  if (auto *compute = instruction.template as<Compute>()) found = {&compute->value};
  if (auto *transfer = instruction.template as<Transfer>()) {
    for (auto &interval : transfer->box) add(interval);
    add(transfer->elements);
  }
  if (auto *call = instruction.template as<HostCall>()) {
    for (auto &argument : call->arguments) {
      found.push_back(&argument.value);
      for (auto &interval : argument.slice) add(interval);
      for (auto &touch : argument.touches) add(touch.elements);
    }
  }
  std::erase_if(found, [](const Expr *e) { return *e == nullptr; });
  return found;
}

}  // namespace

bool Branch::is_only_exit() const {
  return otherwise.empty() && then.size() == 1 && then[0].as<Break>() != nullptr &&
         then[0].comment.empty();
}

Expr Loop::leading_test() const {
  const Branch *exit = counter || body.empty() ? nullptr : body[0].as<Branch>();
  return exit != nullptr && exit->is_only_exit() ? negation_of(exit->condition) : nullptr;
}

std::vector<Body *> bodies_in(Instruction &instruction) { return find_bodies<Body>(instruction); }

std::vector<const Body *> bodies_in(const Instruction &instruction) {
  return find_bodies<const Body>(instruction);
}

std::vector<Expr *> operands_of(Instruction &instruction) {
  return find_operands<Expr>(instruction);
}

Exprs operands_of(const Instruction &instruction) {
  Exprs operands;
  for (const Expr *e : find_operands<const Expr>(instruction)) operands.push_back(*e);
  return operands;
}

void for_each_instruction(Body &body, const std::function<void(Instruction &)> &visitor) {
  for (Instruction &instruction : body) {
    blaming(instruction.span, [&] { visitor(instruction); });
    for (Body *inner : bodies_in(instruction)) for_each_instruction(*inner, visitor);
  }
}

void for_each_instruction(const Body &body,
                          const std::function<void(const Instruction &)> &visitor) {
  for (const Instruction &instruction : body) {
    blaming(instruction.span, [&] { visitor(instruction); });
    for (const Body *inner : bodies_in(instruction)) for_each_instruction(*inner, visitor);
  }
}

void for_each_body(Body &body, const std::function<void(Body &)> &visitor) {
  for (Instruction &instruction : body) {
    for (Body *inner : bodies_in(instruction)) for_each_body(*inner, visitor);
  }
  visitor(body);
}

bool holds_within(const Instruction &instruction,
                  const std::function<bool(const Instruction &)> &test) {
  return test(instruction) || std::ranges::any_of(bodies_in(instruction), [&](const Body *body) {
           return std::ranges::any_of(
               *body, [&](const Instruction &inner) { return holds_within(inner, test); });
         });
}

bool may_leave(const Instruction &instruction) {
  return instruction.as<Break>() != nullptr ||
         (instruction.as<Loop>() == nullptr &&
          std::ranges::any_of(bodies_in(instruction), [](const Body *body) {
            return std::ranges::any_of(*body, may_leave);
          }));
}

void erase_instruction(Body &body, size_t position) {
  const Comment comment = std::move(body[position].comment);
  const auto next = body.erase(body.begin() + static_cast<ptrdiff_t>(position));
  if (next != body.end())
    next->comment.insert(next->comment.begin(), comment.begin(), comment.end());
}

std::vector<ArrayId> definitions_in(const Body &body) {
  std::vector<ArrayId> arrays;
  for_each_instruction(body, [&](const Instruction &instruction) {
    if (const auto *define = instruction.as<Define>()) arrays.push_back(define->array);
  });
  return arrays;
}

}  // namespace sluice
