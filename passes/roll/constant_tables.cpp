#include "passes/roll/constant_tables.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

bool has_same_elements(const Array &table, const Array &wanted) {
  return equal(table.shape, wanted.shape) &&
         std::ranges::equal(table.elements, wanted.elements, [&](Scalar own, Scalar other) {
           return equal(cast(wanted.type, constant(table.type, own)), constant(wanted.type, other));
         });
}

int64_t bytes_in(const Array &table, const Var &var) {
  return std::ssize(table.elements) * bytes_of(var->type);
}

}  // namespace

Var ConstantTables::find_or_add(Array wanted) {
  auto found = std::ranges::find_if(
      tables_, [&](const auto &table) { return has_same_elements(program_[table.first], wanted); });
  if (found == tables_.end()) {
    wanted.range = Range::of_value(wanted.type, wanted.elements[0]);
    for (const Scalar value : wanted.elements)
      wanted.range = hull(wanted.range, Range::of_value(wanted.type, value));
    program_.add(std::move(wanted));
    found = tables_.insert(found, table_variables(program_).back());
  }
  const auto &[id, var] = *found;
  if (room_ && !counted_.contains(var) && !room_->take(bytes_in(program_[id], var))) return nullptr;
  counted_.insert(var);
  return var;
}

std::optional<ConstantMemory> room_for_tables(const Module &module, const Target &target,
                                              const Exprs &code) {
  if (target.id != Target::Id::OpenCl) return std::nullopt;
  Exprs readers = code;
  for (const Function &function : module.program.functions) readers.push_back(function.body);
  std::set<ArrayId> read;
  for_each_node(tuple(readers), [&](const Expr &e) {
    if (is_read(e)) read.insert(e->array);
  });
  ConstantMemory room = ImportedTables(module.program.c_code).room_left;
  for (const auto &[id, var] : module.tables) {
    if (read.contains(id)) room.take(bytes_in(module.program[id], var));
  }
  return room;
}

}  // namespace sluice
