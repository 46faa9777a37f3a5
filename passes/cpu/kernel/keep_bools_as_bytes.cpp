// GCC 12 makes no vectors of a `bool` in memory, so kernels reach each one as a byte.
#include <map>

#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

using Bytes = std::map<Var, Var>;

void retype(Var &var, Bytes &bytes) {
  if (var->type != Type::Bool) return;
  Variable byte = *var;
  byte.type = Type::U8;
  var = bytes.try_emplace(var, std::make_shared<Variable>(std::move(byte))).first->second;
}

void retype(Declaration &what, Bytes &bytes) {
  if (what.is_pointer || !what.dimensions.empty()) retype(what.var, bytes);
}

/// The byte that `e` tests, or null.
Expr byte_in(const Expr &e) {
  const bool is_test = e->op == Op::Ne && e->args[0]->op == Op::Element &&
                       e->args[0]->type == Type::U8 && is_integer_value(e->args[1], 0);
  return is_test ? e->args[0] : nullptr;
}

void use_bytes(Block &body, Bytes &bytes) {
  for_each_block(body, [&](Block &block) {
    for (Statement &statement : block) {
      if (auto *declaration = std::get_if<Declare>(&statement)) retype(declaration->what, bytes);
    }
  });
  rewrite_nodes(body, [&](const Expr &e) {
    if (e->op == Op::Not && byte_in(e->args[0])) return negation_of(e->args[0]);
    if (e->vars.empty() || !bytes.contains(e->vars[0])) return e;
    Node own = *e;
    own.vars = {bytes.at(e->vars[0])};
    if (own.type == Type::Bool) own.type = Type::U8;
    const Expr byte = make(std::move(own));
    return e->op == Op::Element && e->type == Type::Bool
               ? make(Op::Ne, {byte, integer(0, Type::U8)})
               : byte;
  });
  for_each_block(body, [](Block &block) {
    for (Statement &statement : block) {
      auto *assign = std::get_if<Assign>(&statement);
      if (const Expr byte = assign != nullptr ? byte_in(assign->target) : nullptr)
        *assign = {byte, cast(Type::U8, assign->value)};
    }
  });
}

}  // namespace

void keep_bools_as_bytes(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  Bytes bytes;
  for (auto &[id, table] : module.tables) retype(table, bytes);
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      for (KernelParameter &parameter : kernel.parameters) retype(parameter.what, bytes);
    }
  }
  for (Subroutine &part : module.subroutines) {
    // A result goes back through a pointer to the caller's variable, which stays a `bool`.
    std::set<Var> results;
    visit_nodes(part.body, [&](const Expr &e) {
      if (e->op == Op::Pointee) results.insert(e->args[0]->vars[0]);
    });
    for (Declaration &parameter : part.parameters) {
      if (!results.contains(parameter.var)) retype(parameter, bytes);
    }
  }
  for (Routine &routine : module.routines) use_bytes(routine.body, bytes);
  for_each_body(module, [&](Block &body) { use_bytes(body, bytes); });
}

}  // namespace sluice::cpu
