#include "emit/statement_origins.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

bool overlap(const Span &a, const Span &b) {
  return a.file == b.file && a.begin < b.end && b.begin < a.end;
}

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
                                   size_t group) {
  const Plan &plan = lowered.plan;
  for (const Placement &placement : plan.groups[group].placements) {
    const Array &stage = program[placement.array];
    arrays_.insert({stage.name, {stage.type, whole_statement(stage.span)}});
  }
  const auto add_memory = [&](ArrayId id, bool is_read) {
    if (!plan.homes.contains(id)) return;
    const Buffer &buffer = plan.buffer_of(id);
    const Array &array = program[id];
    const Span span = is_read && buffer.parameter
                          ? lowered.pipeline.parameters[*buffer.parameter].span
                          : whole_statement(array.span);
    for (const std::string &name : {array.name, buffer.name}) {
      if (is_read || !arrays_.contains(name)) arrays_.insert({name, {array.type, span}});
    }
  };
  const Effects effects = effects_of(program, plan, {Launch{group}});
  for (const ArrayId id : effects.writes) add_memory(id, false);
  for (const ArrayId id : effects.reads) add_memory(id, true);
}

std::vector<Span> StatementOrigins::named_by(const Var &var) const {
  std::string name = var->name;
  while (!arrays_.contains(name) && name.find('_') != std::string::npos)
    name.erase(name.rfind('_'));
  // A kernel's own `left` or `row` is not a stage of that name.
  const bool may_be_index =
      var->type == Type::I32 || var->type == Type::I64 || var->type == Type::Bool;
  std::vector<Span> spans;
  for (const auto &[key, array] : llvm::make_range(arrays_.equal_range(name))) {
    if (!may_be_index || array.type == var->type) spans.push_back(array.span);
  }
  return spans;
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
  std::vector<Span> named = var ? named_by(var) : std::vector<Span>();
  if (is_preparation(statement) && !named.empty()) return named;
  // Of several assignments to one name, the expressions tell which this is.
  const auto is_seen = [&](const Span &stage) {
    return std::ranges::any_of(spans, [&](const Span &span) { return overlap(stage, span); });
  };
  std::vector<Span> result;
  std::ranges::copy_if(named, std::back_inserter(result), is_seen);
  if (result.empty()) result = named;
  llvm::append_range(result, spans);
  return result;
}

std::vector<Span> StatementOrigins::result_of(std::span<const Statement> statements) const {
  for (const Statement &statement : llvm::reverse(statements)) {
    if (std::holds_alternative<Declare>(statement)) continue;
    const Var var = variable_set_by(statement);
    if (std::vector<Span> spans = var ? named_by(var) : std::vector<Span>(); !spans.empty())
      return spans.size() == 1 ? spans : own_spans(statement);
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
