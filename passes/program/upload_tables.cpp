// OpenCL promises little constant memory. The host copies a table that would not fit there to a
// cached buffer, which is uploaded once.
#include <llvm/ADT/STLExtras.h>

#include "ir/tables/imported_tables.h"
#include "ir/tables/table_variables.h"
#include "passes/analysis/simplify.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

void add_tables(const Program &program, const Expr &root, std::set<ArrayId> &tables) {
  for_each_node(root, [&](const Expr &e) {
    if (e->op == Op::Read && program[e->array].kind == Array::Kind::Table) tables.insert(e->array);
  });
}

/// The smallest tables stay.
std::set<ArrayId> tables_left_over(const Program &program, ConstantMemory room) {
  std::set<ArrayId> tables;
  for (const Function &function : program.functions) add_tables(program, function.body, tables);
  for (const Pipeline &pipeline : program.pipelines) {
    for (const ArrayId id : definitions_in(pipeline.body))
      add_tables(program, program[id].definition, tables);
  }
  std::multimap<int64_t, ArrayId> by_size;
  for (const auto &[id, var] : table_variables(program)) {
    if (tables.contains(id))
      by_size.emplace(std::ssize(program[id].elements) * bytes_of(var->type), id);
  }
  for (const auto &[bytes, id] : by_size) {
    if (room.take(bytes)) tables.erase(id);
  }
  return tables;
}

class Uploader {
 public:
  Uploader(Program &program, const std::set<ArrayId> &tables, const ImportedTables &imported)
      : program_(program), tables_(tables), imported_(imported) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const auto &[index, function] : llvm::enumerate(program.functions)) {
        if (contains(function.body, [&](const Expr &e) { return needs_table(e); }))
          has_grown = readers_.insert(static_cast<FunctionId>(index)).second || has_grown;
      }
    }
  }

  void run(Pipeline &pipeline) {
    std::map<ArrayId, ArrayId> copies;
    std::set<ArrayId> read;
    rewrite_body(program_, pipeline.body, [&](const Expr &e) { return without_readers(e); });
    for (const ArrayId id : definitions_in(pipeline.body))
      add_tables(program_, program_[id].definition, read);
    for (const ArrayId id : read) {
      if (tables_.contains(id)) copies[id] = program_.add(copy_of(id));
    }
    for (const ArrayId id : definitions_in(pipeline.body)) {
      program_[id].definition = rewrite(program_[id].definition, [&](const Expr &e) {
        return e->op == Op::Read && copies.contains(e->array) ? with_array(e, copies[e->array]) : e;
      });
    }
    for (const ArrayId copy : llvm::make_second_range(copies)) {
      const Span span = program_[copy].span;
      pipeline.body.insert(pipeline.body.begin(),
                           {Cached{.array = copy, .body = {{Define{copy}, span}}}, span});
    }
  }

 private:
  [[nodiscard]] bool needs_table(const Expr &e) const {
    return (e->op == Op::Read && tables_.contains(e->array)) ||
           (e->op == Op::Extern &&
            (imported_.uploads.contains(e->name) || imported_.misfits.contains(e->name))) ||
           (e->op == Op::Call && readers_.contains(e->function));
  }

  /// A function cannot be given a buffer.
  Expr without_readers(const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      return e->op == Op::Call && needs_table(e) ? without_readers(inline_call(program_, e)) : e;
    });
  }

  /// No stage of the user's has a dot in its name.
  [[nodiscard]] Array copy_of(ArrayId id) const {
    const Array &table = program_[id];
    const std::vector<Var> indices = implicit_indices(table.rank());
    return {.name = table.name + ".copy",
            .type = table.type,
            .shape = table.shape,
            .borders = table.borders,
            .indices = indices,
            .definition = read(id, table.type, values_of(indices)),
            .reason_to_store = "the table would not fit in constant memory",
            .is_upload = true,
            .span = table.span,
            .range = table.range};
  }

  Program &program_;
  const std::set<ArrayId> &tables_;
  const ImportedTables &imported_;
  std::set<FunctionId> readers_;
};

}  // namespace

void upload_tables(Program &program, const Target &target) {
  if (target.id != Target::Id::OpenCl) return;
  const ImportedTables imported(program.c_code);
  const std::set<ArrayId> tables = tables_left_over(program, imported.room_left);
  if (tables.empty() && imported.uploads.empty() && imported.misfits.empty()) return;
  Uploader uploader(program, tables, imported);
  for (Pipeline &pipeline : program.pipelines) uploader.run(pipeline);
}

}  // namespace sluice
