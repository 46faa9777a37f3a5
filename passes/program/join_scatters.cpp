// Scatters over the same points share a kernel, and so what they read.
#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/analysis/operands.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// The scatter that the instruction defines, if it may have a sibling.
std::optional<ArrayId> scatter_in(const Program &program, const Schedule &schedule,
                                  const Instruction &instruction) {
  const auto *define = instruction.as<Define>();
  if (define == nullptr) return std::nullopt;
  const Array &array = program[define->array];
  const auto names_it = [&](const Directive &line) { return line.array.names(array); };
  if (array.kind != Array::Kind::Update || array.is_recurrence || array.has_distinct_targets ||
      !array.reason_to_store.empty() || store_in(array.definition)->op != Op::Scatter ||
      std::ranges::any_of(schedule, names_it))
    return std::nullopt;
  return define->array;
}

Expr named_stores(const Array &array, ArrayId id, const Exprs &point) {
  return rewrite(substitute(array.definition->args.back(), array.definition->vars, point),
                 [&](const Expr &e) {
                   return is_store(e) && array.companions.empty() ? with_array(e, id) : e;
                 });
}

/// Has the later scatter make the earlier one's stores too, if it can.
bool join(Program &program, ArrayId earlier, ArrayId later, const Target &target) {
  const std::vector<ReductionRange> points = ranges_of(program[later].definition);
  if (points.empty() || !are_alike(ranges_of(program[earlier].definition), points)) return false;
  const Exprs point = values_of(program[later].definition->vars);
  const Expr stores = tuple(
      {named_stores(program[earlier], earlier, point), named_stores(program[later], later, point)});
  if (!fits_one_kernel(program, stores, target)) return false;
  Array &joint = program[later];
  joint.definition = reduce(Reduction::Each, points, stores);
  joint.companions = defined_with(program, earlier);
  joint.comment.insert(joint.comment.begin(), program[earlier].comment.begin(),
                       program[earlier].comment.end());
  program[earlier].companions.clear();
  program[earlier].definition = nullptr;
  return true;
}

/// Whether `reader` needs one of `arrays`, itself or through stages.
bool depends_on(const Program &program, const Instruction &reader, const std::set<ArrayId> &arrays,
                int depth = 8) {
  return std::ranges::any_of(effects_of(program, {}, reader).reads, [&](ArrayId id) {
    return arrays.contains(id) ||
           (program[id].kind == Array::Kind::Stage && program[id].rank() > 0 &&
            (depth == 0 || depends_on(program, {Define{id}}, arrays, depth - 1)));
  });
}

std::set<ArrayId> versions_of(const Program &program, ArrayId update) {
  std::set<ArrayId> all;
  for (const ArrayId id : defined_with(program, update))
    all.insert({id, program[id].base.value_or(id)});
  return all;
}

}  // namespace

void join_scatters(Program &program, const Target &target) {
  if (!target.is_gpu) return;
  for (Pipeline &pipeline : program.pipelines) {
    for_each_body(pipeline.body, [&](Body &body) {
      for (size_t first = 0; first < body.size(); first++) {
        const std::optional<ArrayId> earlier = scatter_in(program, pipeline.schedule, body[first]);
        if (!earlier) continue;
        const std::set<ArrayId> own = versions_of(program, *earlier);
        // Only stages that need nothing of it may lie between.
        auto next = body.begin() + static_cast<ptrdiff_t>(first) + 1;
        while (next != body.end() && next->as<Define>() != nullptr &&
               program[next->as<Define>()->array].kind == Array::Kind::Stage &&
               !depends_on(program, *next, own))
          ++next;
        const std::optional<ArrayId> later =
            next != body.end() ? scatter_in(program, pipeline.schedule, *next) : std::nullopt;
        if (later && !depends_on(program, *next, own) &&
            !depends_on(program, body[first], versions_of(program, *later)) &&
            join(program, *earlier, *later, target))
          erase_instruction(body, first--);
      }
    });
  }
}

}  // namespace sluice
