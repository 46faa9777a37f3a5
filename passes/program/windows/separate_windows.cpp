// Neighbouring windows share all but one of their columns. Each column's total becomes a stage,
// which a strip can keep in a line buffer, and a block of threads in shared memory.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/program/passes.h"
#include "passes/program/windows/separable_weights.h"
#include "passes/program/windows/slides.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

constexpr int64_t least_side = 3;
constexpr int64_t most_columns = 64;

class WindowSeparator {
 public:
  WindowSeparator(Program &program, const Schedule &schedule, const Target &target, Array stage,
                  Body &before)
      : program_(program),
        schedule_(schedule),
        target_(target),
        stage_(std::move(stage)),
        before_(before) {
    for (const Var &index : stage_.indices) point_.add(index);
  }

  /// Only where the reduction is computed at every point. `wrapped` is a narrower type whose bits
  /// are all that count of `e`, if there is one.
  Expr separate(const Expr &e, std::optional<Type> wrapped = std::nullopt) {
    if (e->op == Op::Cast && is_integer(e->type) && bytes_of(e->type) < bytes_of(e->args[0]->type))
      return with_args(e, {separate(e->args[0], e->type)});
    if (e->op != Op::Reduce) {
      const bool may_skip = is_choice(e->op) || e->op == Op::Procedure;
      return may_skip ? e : map_args(e, [&](const Expr &arg) { return separate(arg); });
    }
    if (e->guards || e->reduction > Reduction::Max || must_keep_order(program_, e) ||
        names_loops(schedule_, stage_, e->vars) || !point_.include(e))
      return e;
    if (target_.is_gpu && points_of(e) < (is_float(e->type) ? gpu::least_separated_floats
                                                            : gpu::least_separated_integers))
      return e;
    for (size_t axis = stage_.rank(); axis-- > 0;) {
      if (!uses(e, stage_.indices[axis])) return e;
      for (const ReductionRange &range : ranges_of(e)) {
        if (!is_wide(e, range)) continue;
        if (slides(e->args.back(), stage_.indices[axis], range.var))
          return from_columns(e, range, axis, {e->args.back()}, e->type);
        const std::optional<SeparatedTerm> term =
            target_.is_plain_c() ? separate_weights(program_, stage_, axis, e, range)
                                 : std::nullopt;
        if (term) return from_columns(e, range, axis, *term, wrapped.value_or(e->type));
      }
    }
    return e;
  }

 private:
  static bool is_wide(const Expr &e, const ReductionRange &range) {
    const int64_t count = range.count().value_or(0);
    return range.step == 1 && count >= least_side && count <= most_columns &&
           std::abs(range.start->value.integer) <= most_columns &&
           points_of(e) >= static_cast<double>(least_side * count);
  }

  [[nodiscard]] std::vector<Interval> region_read(const ReductionRange &range, size_t axis) const {
    Box region = region_of(stage_);
    region[axis] = {to_expr(exact_value(region[axis].lo) + range.start->value.integer),
                    to_expr(exact_value(region[axis].hi) + (range.end->value.integer - 1))};
    return region;
  }

  Expr from_columns(const Expr &e, const ReductionRange &range, size_t axis,
                    const SeparatedTerm &parts, Type type) {
    std::vector<ReductionRange> others = ranges_of(e);
    std::erase_if(others, [&](const ReductionRange &other) { return other.var == range.var; });
    Array column{.name = stage_.name + "_column", .type = type, .span = stage_.span};
    for (const Var &index : stage_.indices)
      column.indices.push_back(make_var(index->name, Type::I32));
    const Expr term = substitute(parts.sliding, {range.var}, {integer(0)});
    column.definition = substitute(cast(type, reduce(e->reduction, others, term, e->span)),
                                   stage_.indices, values_of(column.indices));
    column.region = region_read(range, axis);
    column.needed_by = stage_.is_shapeless() ? stage_.needed_by : stage_.shape;
    const ArrayId id = program_.add(std::move(column));
    before_.push_back({Define{id}, stage_.span});

    Exprs indices = values_of(stage_.indices);
    indices[axis] = make(Op::Add, {indices[axis], value_of(range.var)});
    const Expr total = cast(e->type, read(id, type, indices));
    return reduce(e->reduction, {range},
                  parts.weight ? make(Op::Mul, {parts.weight, total}) : total, e->span);
  }

  Program &program_;
  const Schedule &schedule_;
  const Target &target_;
  const Array stage_;
  Body &before_;
  Invariants point_;
};

}  // namespace

void separate_windows(Program &program, const Target &target) {
  if (target.selects_vectors) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || program[define->array].kind != Array::Kind::Stage) return;
      const Array stage = program[define->array];
      const Expr separated = WindowSeparator(program, pipeline.schedule, target, stage, before)
                                 .separate(stage.definition);
      program[define->array].definition = separated;
    });
  }
}

}  // namespace sluice
