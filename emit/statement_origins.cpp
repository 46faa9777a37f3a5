#include "emit/statement_origins.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

Var variable_in(const Expr &e) { return e->vars.empty() ? nullptr : e->vars[0]; }

/// What a statement gives a value to. A call of the runtime works on its first argument.
Var variable_set_by(const Statement &statement) {
  if (const auto *declaration = std::get_if<Declare>(&statement)) return declaration->what.var;
  if (const auto *assign = std::get_if<Assign>(&statement)) return variable_in(assign->target);
  if (const auto *move = std::get_if<Move>(&statement))
    return variable_in(move->is_store ? move->memory : move->registers);
  const auto *evaluate = std::get_if<Evaluate>(&statement);
  if (evaluate == nullptr) return nullptr;
  const Expr &call = evaluate->call;
  return variable_in(call->vars.empty() && !call->args.empty() ? call->args[0] : call);
}

std::vector<const Block *> blocks_within(const Statement &statement) {
  if (const auto *loop = std::get_if<For>(&statement)) return {&loop->body};
  if (const auto *loop = std::get_if<Repeat>(&statement)) return {&loop->body};
  if (const auto *branch = std::get_if<If>(&statement)) return {&branch->then, &branch->otherwise};
  return {};
}

/// Whether it only sets memory aside, points at it, or fetches from it.
bool is_preparation(const Statement &statement) {
  if (const auto *move = std::get_if<Move>(&statement)) return !move->is_store;
  const auto *declaration = std::get_if<Declare>(&statement);
  return declaration != nullptr && (!declaration->value || declaration->what.is_pointer);
}

bool is_remark(const Statement &statement) { return std::holds_alternative<Remark>(statement); }

}  // namespace

StatementOrigins::StatementOrigins(const Program &program, const LoweredPipeline &lowered,
                                   size_t group)
    : program_(&program) {
  const Plan &plan = lowered.plan;
  for (const ArrayId id : effects_of(program, plan, {Launch{group}}).reads) {
    if (const std::optional<size_t> parameter =
            plan.homes.contains(id) ? plan.buffer_of(id).parameter : std::nullopt)
      parameters_[id] = lowered.pipeline.parameters[*parameter].span;
  }
}

std::vector<Span> StatementOrigins::spans_of(const Var &var) const {
  const std::optional<ArrayId> array = var->array;
  if (program_ == nullptr || !array) return {};
  const auto parameter = parameters_.find(*array);
  return {parameter != parameters_.end() ? parameter->second
                                         : whole_statement((*program_)[*array].span)};
}

std::vector<Span> StatementOrigins::own_spans(const Statement &statement) const {
  std::vector<Span> spans;
  if (!blocks_within(statement).empty()) return spans;
  visit_expressions({statement}, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      // A leaf is copied into index arithmetic far from where it was written.
      if (e->span.file != nullptr && !e->args.empty()) spans.push_back(e->span);
    });
  });
  const Var var = variable_set_by(statement);
  std::vector<Span> named = var ? spans_of(var) : std::vector<Span>();
  if (is_preparation(statement) && !named.empty()) return named;
  std::vector<Span> result = named;
  llvm::append_range(result, spans);
  return result;
}

std::vector<Span> StatementOrigins::result_of(std::span<const Statement> statements) const {
  for (const Statement &statement : llvm::reverse(statements)) {
    if (std::holds_alternative<Declare>(statement)) continue;
    const Var var = variable_set_by(statement);
    if (std::vector<Span> spans = var ? spans_of(var) : std::vector<Span>(); !spans.empty())
      return spans;
    for (const Block *inner : blocks_within(statement)) {
      if (std::vector<Span> spans = result_of(*inner); !spans.empty()) return spans;
    }
  }
  return {};
}

std::vector<Origin> StatementOrigins::of(const Block &block) const {
  std::vector<Origin> origins;
  std::vector<Span> paragraph;
  for (auto at = block.begin(); at != block.end(); ++at) {
    if (at == block.begin() || is_remark(*at))
      paragraph = result_of({at, std::find_if(at + 1, block.end(), is_remark)});
    const auto *remark = std::get_if<Remark>(&*at);
    const bool is_users = remark != nullptr && !remark->source.empty() && at + 1 != block.end();
    Origin origin{own_spans(is_users ? at[1] : *at)};
    origin.is_support = origin.spans.empty() || is_users || is_preparation(*at);
    if (origin.spans.empty()) origin.spans = result_of({at, at + 1});
    if (origin.spans.empty()) origin.spans = paragraph;
    origins.push_back(std::move(origin));
  }
  return origins;
}

std::vector<Span> results_of(const Program &program, const Group &group) {
  std::vector<Span> spans;
  for (const ArrayId id : group.written()) spans.push_back(whole_statement(program[id].span));
  return spans;
}

std::vector<Span> calls_of_imports(const Module &module) {
  std::vector<Span> spans;
  const auto add = [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Extern) spans.push_back(e->span);
    });
  };
  for (const Routine &routine : module.routines) visit_expressions(routine.body, add);
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) visit_expressions(kernel.body, add);
  }
  return spans;
}

}  // namespace sluice
