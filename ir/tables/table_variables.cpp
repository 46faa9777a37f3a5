#include "ir/tables/table_variables.h"

namespace sluice {

TableVariables table_variables(const Program &program) {
  TableVariables tables;
  for (size_t i = 0; i < program.arrays.size(); i++) {
    const Array &table = program.arrays[i];
    // Tables of f16 are kept as f32, in which their values can be read.
    const Type type = table.type == Type::F16 ? Type::F32 : table.storage_type();
    if (table.kind == Array::Kind::Table)
      tables.emplace_back(static_cast<ArrayId>(i), make_var(table.name, type, table.range));
  }
  return tables;
}

void locate_tables(Block &block, const TableVariables &tables) {
  rewrite_expressions(block, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      if (e->op != Op::Load) return e;
      const auto table = std::ranges::find(tables, e->array, &std::pair<ArrayId, Var>::first);
      return table == tables.end() ? e : cast(e->type, element(table->second, e->args));
    });
  });
}

}  // namespace sluice
