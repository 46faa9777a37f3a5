// The part of `ref` that runs the statements of a `fn`.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/reference/evaluator.h"
#include "ir/reference/interpreter.h"

namespace sluice {

Estimate Evaluator::run_procedure(const Code &code) {
  // It may never end, for arguments that the program would never give it.
  if (is_guessing_) return give_up_guess(code.node->type);
  bind(code, code.args[0].args);
  const llvm::SaveAndRestore own(may_fork_, false);
  Activation call{static_cast<size_t>(code.node->value.integer)};
  execute(code.args[1], call);
  return may_fork_ ? arithmetic_.anything(code.node->type, call.result.value) : call.result;
}

int64_t Evaluator::decide(const Code &code) {
  const Estimate estimate = evaluate_narrowly(code);
  may_fork_ = may_fork_ || !estimate.is_exact;
  return estimate.value.integer;
}

Estimate &Evaluator::element_of(const Code &access) {
  LocalState &state = locals_.at(access.args[0].cells[0]);
  int64_t offset = 0;
  for (const auto &[extent, index] : llvm::zip(state.shape, llvm::drop_begin(access.args, 2))) {
    // Only a branch that `ref` guesses at can be out of range.
    offset = offset * extent + std::clamp<int64_t>(decide(index), 0, extent - 1);
  }
  return state.elements[static_cast<size_t>(offset)];
}

Evaluator::Flow Evaluator::execute(const Code &code, Activation &call) {
  const std::vector<Code> &args = code.args;
  switch (code.node->op) {
    case Op::Break: return Flow::Break;
    case Op::Return: call.result = evaluate_narrowly(args[call.wanted]); return Flow::Return;
    case Op::Let: *code.cells[0] = evaluate(args[0]); return execute(args[1], call);
    case Op::Local: {
      const Shape shape = evaluate_shape(args[0].args[1].node->args, entry_);
      const Estimate initial = evaluate(args[0].args[0]);
      locals_[code.cells[0]] = {shape,
                                std::vector(static_cast<size_t>(element_count(shape)), initial)};
      return execute(args[1], call);
    }
    case Op::Set: {
      const Estimate value = evaluate_narrowly(args[1]);
      element_of(code) = value;
      return Flow::Next;
    }
    case Op::Select: return execute(args[decide(args[0]) != 0 ? 1 : 2], call);
    case Op::Loop: return execute_loop(code, call);
    default: break;
  }
  for (const Code &statement : args) {
    if (const Flow flow = execute(statement, call); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Evaluator::Flow Evaluator::execute_loop(const Code &code, Activation &call) {
  const std::vector<Code> &head = code.args[0].args;
  const int64_t start = head.empty() ? 0 : decide(head[0]);
  const int64_t end = head.empty() ? 1 : decide(head[1]);
  const int64_t step = head.empty() ? 0 : decide(head[2]);
  for (int64_t i = start; i < end; i += step) {
    take_steps(1, code.node->span);
    if (!head.empty()) code.cells[0]->value.integer = i;
    if (const Flow flow = execute(code.args[1], call); flow != Flow::Next)
      return flow == Flow::Break ? Flow::Next : flow;
  }
  return Flow::Next;
}

}  // namespace sluice
