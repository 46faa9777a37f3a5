// Recurrences that follow one another along the same lines share a kernel, which takes each line
// through all of them while it is in cache.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/collisions.h"
#include "passes/passes.h"

namespace sluice {
namespace {

/// The second's loops at the first's points, or null if their points have different lines.
Expr on_same_lines(const Expr &first, const Expr &second) {
  if (first->vars.empty() || first->vars.size() != second->vars.size() ||
      !equal(Exprs(first->args.begin(), first->args.end() - 1),
             Exprs(second->args.begin(), second->args.end() - 1)))
    return nullptr;
  Expr loops = substitute(second->args.back(), second->vars, values_of(first->vars));
  const Exprs earlier = target_of(store_in(first));
  const Exprs later = target_of(store_in(loops));
  return Writes{earlier, first->vars}.are_own(later) && Writes{later, first->vars}.are_own(earlier)
             ? loops
             : nullptr;
}

/// How many instructions need each array.
std::map<ArrayId, int> count_readers(const Program &program, const Body &body) {
  std::map<ArrayId, int> readers;
  for_each_instruction(body, [&](const Instruction &instruction) {
    const Effects effects = effects_of(program, {}, instruction);
    for (const ArrayId id : effects.reads) {
      if (!llvm::is_contained(effects.writes, id)) readers[id]++;
    }
  });
  return readers;
}

/// Makes the second recurrence do the work of both, if it can.
bool chain(Program &program, ArrayId first_id, ArrayId second_id) {
  const Array &first = program[first_id];
  Array &second = program[second_id];
  if (!first.is_recurrence || !second.is_recurrence || second.base != first_id ||
      first.name != second.name || arrays_read_by(program, second.definition).contains(first_id))
    return false;
  const Expr later = on_same_lines(first.definition, second.definition);
  if (!later) return false;
  const Expr earlier = rewrite(first.definition->args.back(), [&](const Expr &e) {
    return e->op == Op::Read && e->array == first_id ? with_array(e, second_id) : e;
  });
  second.definition = reduce(Reduction::Each, ranges_of(first.definition), tuple({earlier, later}));
  second.base = first.base;
  second.comment.insert(second.comment.begin(), first.comment.begin(), first.comment.end());
  return true;
}

}  // namespace

void chain_recurrences(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  Program &program = module.program;
  for (Pipeline &pipeline : program.pipelines) {
    if (!pipeline.schedule.empty()) continue;
    std::map<ArrayId, int> readers = count_readers(program, pipeline.body);
    for_each_body(pipeline.body, [&](Body &body) {
      for (size_t i = 1; i < body.size(); i++) {
        const auto *first = body[i - 1].as<Define>();
        const auto *second = body[i].as<Define>();
        if (first != nullptr && second != nullptr && readers[first->array] == 1 &&
            chain(program, first->array, second->array))
          erase_instruction(body, --i);
      }
    });
  }
}

}  // namespace sluice
