// Where a loop finds the constants that differ from one of its terms to the next.
#pragma once

#include "ir/tables/imported_tables.h"
#include "ir/tables/table_variables.h"

namespace sluice {

class ConstantTables {
 public:
  /// New tables join `program` and `tables`. `room` is what the target has left, if it is limited.
  ConstantTables(Program &program, TableVariables &tables, std::optional<ConstantMemory> room)
      : program_(program), tables_(tables), room_(room) {}

  /// A table with the shape and the elements of `wanted`: the source's own, if it has one.
  /// Null if there is no room.
  Var find_or_add(Array wanted);

 private:
  Program &program_;
  TableVariables &tables_;
  std::optional<ConstantMemory> room_;
  std::set<Var> counted_;
};

/// What constant memory has left beside the tables that `code` reads. Nothing if it has no limit.
std::optional<ConstantMemory> room_for_tables(const Module &module, const Target &target,
                                              const Exprs &code);

}  // namespace sluice
