// A reduction of a whole array to a few values would leave one thread or block with all the work.
// It becomes a stage of partial results, one for each value of its first range.
#include <llvm/ADT/STLExtras.h>

#include "passes/collisions.h"
#include "passes/cost_model.h"
#include "passes/passes.h"
#include "passes/symbolic.h"
#include "passes/timeline.h"

namespace sluice {
namespace {

class Splitter {
 public:
  Splitter(Program &program, Body &before) : program_(program), before_(before) {}

  /// Returns whether it did.
  bool split(ArrayId id) {
    const Array stage = program_[id];
    if (stage.base || stage.is_shapeless() || stage.rank() > 1) return false;
    const Expr definition = split(stage, stage.definition);
    program_[id].definition = definition;
    return definition != stage.definition;
  }

 private:
  Expr split(const Array &stage, const Expr &e) {
    if (e->op != Op::Reduce)
      return e->guards || e->op == Op::Let
                 ? e
                 : map_args(e, [&](const Expr &arg) { return split(stage, arg); });
    std::vector<ReductionRange> inner = ranges_of(e);
    const ReductionRange first = inner[0];
    inner.erase(inner.begin());
    const Expr part =
        inner.empty() ? e->args.back() : reduce(e->reduction, inner, e->args.back(), e->span);
    if (!is_entry_value(first.start) || !is_entry_value(first.end) || !has_long_reduction(part) ||
        arrays_read_by(program_, part).empty() || (!inner.empty() && must_keep_order(program_, e)))
      return e;

    Array partial{.name = stage.name + "_by_" + first.var->name,
                  .type = part->type,
                  .shape = stage.shape,
                  .span = stage.span};
    partial.reason_to_store = "its parts are reduced side by side, and then combined";
    for (const Var &index : stage.indices)
      partial.indices.push_back(std::make_shared<Variable>(*index));
    Exprs point = values_of(partial.indices);
    partial.shape.push_back(count_of(first));
    partial.indices.push_back(make_var(first.var->name, Type::I32, {0, max_extent - 1}));
    point.push_back(value_at(first, value_of(partial.indices.back())));
    std::vector<Var> vars = stage.indices;
    vars.push_back(first.var);
    partial.definition = substitute(part, vars, point);
    const ArrayId id = program_.add(std::move(partial));
    split(id);
    before_.push_back({Define{id}, stage.span});

    const Var position = program_[id].indices.back();
    const Var index = std::make_shared<Variable>(*position);
    point = values_of(stage.indices);
    point.push_back(value_of(index));
    const Expr combined = reduce(e->reduction, {{index, integer(0), program_[id].shape.back()}},
                                 read(id, part->type, point), e->span);
    return finds_position(e->reduction) ? value_at(first, combined) : combined;
  }

  Program &program_;
  Body &before_;
};

/// Moves a combining stage, and what needs it, after the stages that follow. Those can then share
/// the parts' kernel.
void combine_late(const Program &program, Body &body, const std::set<ArrayId> &combining) {
  const auto is_stage = [&](const Instruction &each) {
    return each.as<Define>() != nullptr && !program[each.as<Define>()->array].base;
  };
  for (auto run = body.begin(); run != body.end(); run = std::find_if(run, body.end(), is_stage)) {
    const auto end = std::find_if_not(run, body.end(), is_stage);
    std::set<ArrayId> late = combining;
    for (const Instruction &each : std::span(run, end)) {
      const ArrayId id = each.as<Define>()->array;
      if (std::ranges::any_of(arrays_read_by(program, program[id].definition), [&](ArrayId source) {
            return late.contains(source) && std::any_of(run, end, [&](const Instruction &other) {
                     return other.as<Define>()->array == source;
                   });
          }))
        late.insert(id);
    }
    const Body stages(run, end);
    for (const bool is_late : {false, true}) {
      run = std::ranges::copy_if(stages, run, [&](const Instruction &each) {
              return late.contains(each.as<Define>()->array) == is_late;
            }).out;
    }
  }
}

}  // namespace

void split_reductions(Module &module, const Target &target) {
  if (target.selects_vectors) return;  // It has one thread.
  for (Pipeline &pipeline : module.program.pipelines) {
    std::set<ArrayId> combining;
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define != nullptr && Splitter(module.program, before).split(define->array))
        combining.insert(define->array);
    });
    for_each_body(pipeline.body,
                  [&](Body &body) { combine_late(module.program, body, combining); });
  }
}

}  // namespace sluice
