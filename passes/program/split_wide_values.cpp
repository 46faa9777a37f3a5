// A value with more operands than one kernel can have is cut into stages. Fusion then puts back
// together as many of them as fit.
#include "passes/analysis/invariants.h"
#include "passes/analysis/operands.h"
#include "passes/analysis/timeline.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

class Splitter {
 public:
  Splitter(Program &program, Array stage, Body &before, const Target &target)
      : program_(program), stage_(std::move(stage)), before_(before), target_(target) {
    for (const Var &index : stage_.indices) point_.add(index);
  }

  /// Only what is computed at every point can be computed apart.
  Expr split(const Expr &whole) {
    if (whole->guards || whole->op == Op::Reduce) return whole;
    Expr e = map_args(whole, [&](const Expr &arg) { return split(arg); });
    // Two parts that are just too small to be cut off, and a third operand, still fit.
    if (operand_bytes(program_, e, target_) < operand_budget(target_) / 3 || !point_.include(e))
      return e;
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
  const Target &target_;
  Invariants point_;
};

}  // namespace

void split_wide_values(Program &program, const Target &target) {
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || program[define->array].kind != Array::Kind::Stage ||
          fits_one_kernel(program, program[define->array].definition, target))
        return;
      const Array stage = program[define->array];
      const Expr rest = Splitter(program, stage, before, target).split(stage.definition);
      program[define->array].definition = rest;
    });
  }
}

}  // namespace sluice
