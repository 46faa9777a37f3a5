#include "ir/procedures/procedure.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace sluice {
namespace {

Expr statement(Op op, Exprs args, std::vector<Var> vars = {}, const Span &span = {}) {
  return make({.op = op,
               .type = Type::Void,
               .args = std::move(args),
               .vars = std::move(vars),
               .guards = true,
               .span = span});
}

Expr access(Op op, Type type, const Var &var, const Expr &second, const Exprs &indices) {
  Exprs args{value_of(var), second};
  llvm::append_range(args, indices);
  return make({.op = op, .type = type, .args = std::move(args)});
}

bool may_break(const Expr &e) {
  return e->op == Op::Break ||
         (e->type == Type::Void && e->op != Op::Loop && std::ranges::any_of(e->args, may_break));
}

}  // namespace

Expr procedure(const Program &program, size_t head, size_t result,
               const std::vector<Var> &parameters, Exprs values, const Expr &body) {
  // Each call has variables of its own.
  Node call = *substitute(statement(Op::Procedure, {tuple({}), body}, parameters), {}, {});
  call.args[0] = tuple(std::move(values));
  call.type = program.procedures[head].results[result]->type;
  call.function = static_cast<FunctionId>(head);
  call.value.integer = static_cast<int64_t>(result);
  return make(std::move(call));
}

const ProcedureHead &head_of(const Program &program, const Expr &procedure) {
  return program.procedures[static_cast<size_t>(procedure->function)];
}

bool has_procedure(const Expr &e) {
  return contains(e, [](const Expr &node) { return node->op == Op::Procedure; });
}

Expr sequence(Exprs statements) { return statement(Op::Sequence, std::move(statements)); }

Expr branch(const Expr &condition, const Expr &then, const Expr &otherwise) {
  return statement(Op::Select, {condition, then, otherwise});
}

Expr loop_over(const ReductionRange &range, const Expr &body, const Span &span) {
  return statement(Op::Loop, {tuple({range.start, range.end, integer(range.step)}), body},
                   {range.var}, span);
}

Expr endless_loop(const Expr &body, const Span &span) {
  return statement(Op::Loop, {tuple({}), body}, {}, span);
}

ReductionRange range_of_loop(const Expr &loop) {
  const Exprs &head = loop->args[0]->args;
  return {loop->vars[0], head[0], head[1], head[2]->value.integer};
}

double rounds_of(const Expr &loop) {
  constexpr int64_t typical_rounds = 16;
  return static_cast<double>(
      loop->vars.empty() ? typical_rounds : range_of_loop(loop).count().value_or(typical_rounds));
}

Expr break_out() { return make({.op = Op::Break, .type = Type::Void}); }

Expr return_with(Exprs values) {
  return make({.op = Op::Return, .type = Type::Void, .args = std::move(values)});
}

Expr local(const Var &var, const Expr &initial, const Exprs &shape, const Expr &body) {
  return statement(Op::Local, {tuple({initial, tuple(shape)}), body}, {var});
}

Expr get(const Var &var, int64_t version, const Exprs &indices) {
  return access(Op::Get, var->type, var, integer(version), indices);
}

Expr set(const Var &var, const Expr &value, const Exprs &indices) {
  return access(Op::Set, Type::Void, var, value, indices);
}

Exprs indices_of(const Expr &access) { return {access->args.begin() + 2, access->args.end()}; }

bool always_leaves(const Expr &statement) {
  const Exprs &args = statement->args;
  switch (statement->op) {
    case Op::Break:
    case Op::Return: return true;
    case Op::Let:
    case Op::Local: return always_leaves(args[1]);
    case Op::Select: return always_leaves(args[1]) && always_leaves(args[2]);
    case Op::Sequence: return std::ranges::any_of(args, always_leaves);
    case Op::Loop: return statement->vars.empty() && !may_break(args[1]);
    default: return false;
  }
}

}  // namespace sluice
