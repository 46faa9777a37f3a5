#include "ir/value_ranges.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// Rebinds each Let to a variable that knows the range of its value.
Expr narrow_lets(const Expr &e, Ranges &ranges) {
  if (e->op != Op::Let) return e;
  const Var var =
      ranges.variable_for(e->vars[0]->name, e->args[0], e->vars[0]->array, e->vars[0]->comment);
  return let(var, e->args[0],
             narrow_lets(substitute(e->args[1], e->vars, {value_of(var)}), ranges));
}

void include_border(Array &array) {
  for (const Border &border : array.borders) {
    if (border.outside) array.range = hull(array.range, range_of_entry(border.outside));
  }
}

Range range_after(const Array &update, const Program &program, Ranges &ranges) {
  const Expr &stores = store_in(update.definition);
  if (stores->reduction != Reduction::Each) return Range::of_type(update.type);
  return hull(program[update.base.value_or(ArrayId{})].range, ranges.of(stores));
}

/// A merge is narrowed by what its sources hold if it holds what was thought so far.
void narrow_arrays(Program &program, const Body &body) {
  Ranges ranges(program);
  std::map<ArrayId, Range> carried;
  for_each_instruction(body, [&](const Instruction &instruction) {
    if (const auto *define = instruction.as<Define>()) {
      Array &array = program[define->array];
      array.range = array.base ? range_after(array, program, ranges) : ranges.of(array.definition);
      include_border(array);
    } else if (const auto *carry = instruction.as<Carry>()) {
      const Range &source = program[carry->from].range;
      Range &known = carried.try_emplace(carry->to, source).first->second;
      known = hull(known, source);
    }
  });
  for (const auto &[id, range] : carried) {
    if (program[id].kind != Array::Kind::Merge) continue;
    program[id].range = range;
    include_border(program[id]);
  }
}

}  // namespace

void find_value_ranges(Program &program) {
  for (Array &table : program.arrays) {
    if (table.kind != Array::Kind::Table) continue;
    table.range = Range::of_value(table.type, table.elements[0]);
    for (const Scalar &element : table.elements)
      table.range = hull(table.range, Range::of_value(table.type, element));
    include_border(table);
  }
  Ranges ranges(program);
  for (Function &function : program.functions) function.body = narrow_lets(function.body, ranges);
  for (const Pipeline &pipeline : program.pipelines) {
    narrow_arrays(program, pipeline.body);
    // What reads a merge gains from its narrowing only the second time.
    narrow_arrays(program, pipeline.body);
  }
}

}  // namespace sluice
