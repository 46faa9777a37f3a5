// A value that reads more arrays than a launch can pass is cut into stages. Fusion then puts back
// together as many of them as fit.
#include "passes/analysis/arguments.h"
#include "passes/analysis/timeline.h"
#include "passes/lower/flatten.h"
#include "passes/passes.h"

namespace sluice {
namespace {

class Splitter {
 public:
  Splitter(Program &program, Array stage, Body &before, int64_t part_bytes)
      : program_(program), stage_(std::move(stage)), before_(before), part_bytes_(part_bytes) {
    for (const Var &index : stage_.indices) point_.add(index);
  }

  /// Only what is computed at every point can be computed apart.
  Expr split(const Expr &whole) {
    if (whole->guards || whole->op == Op::Reduce) return whole;
    Expr e = map_args(whole, [&](const Expr &arg) { return split(arg); });
    if (argument_bytes(program_, e) < part_bytes_ || !point_.include(e)) return e;
    Array part{.name = stage_.name + "_part",
               .type = e->type,
               .shape = stage_.shape,
               .span = stage_.span,
               .region = stage_.region,
               .needed_by = stage_.needed_by};
    for (const Var &index : stage_.indices)
      part.indices.push_back(std::make_shared<Variable>(*index));
    part.definition = substitute(e, stage_.indices, values_of(part.indices));
    const ArrayId id = program_.add(std::move(part));
    before_.push_back({Define{id}, stage_.span});
    return read(id, e->type, values_of(stage_.indices));
  }

 private:
  Program &program_;
  const Array stage_;
  Body &before_;
  int64_t part_bytes_;
  Invariants point_;
};

}  // namespace

void split_wide_values(Module &module, const Target &target) {
  if (!target.is_gpu) return;
  Program &program = module.program;
  const int64_t budget = argument_budget(target);
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || program[define->array].kind != Array::Kind::Stage ||
          argument_bytes(program, program[define->array].definition) <= budget)
        return;
      const Array stage = program[define->array];
      // Two parts that are just too small to be cut off, and a third operand, still fit.
      const Expr rest = Splitter(program, stage, before, budget / 3).split(stage.definition);
      program[define->array].definition = rest;
    });
  }
}

}  // namespace sluice
