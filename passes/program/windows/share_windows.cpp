// A long sliding window overlaps its neighbours' nearly everywhere. Its sum, minimum or maximum is
// built from stages that hold those of 4 elements, of 16, and so on.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

constexpr int64_t least_window = 17;
constexpr int64_t most_window = 1024;
constexpr int64_t runs_per_level = 4;

const Expr &under_casts(const Expr &e) { return e->op == Op::Cast ? under_casts(e->args[0]) : e; }

Expr with_index(const Expr &term, const Exprs &indices) {
  return with_args(term,
                   term->op == Op::Cast ? Exprs{with_index(term->args[0], indices)} : indices);
}

/// The new stages have no shape, and are read before 0 too.
std::vector<Var> unbounded_indices(size_t rank) {
  std::vector<Var> indices = implicit_indices(rank);
  for (Var &index : indices) index = make_var(index->name, Type::I32);
  return indices;
}

class WindowSharer {
 public:
  WindowSharer(Program &program, const Schedule &schedule, Array stage, Body &before)
      : program_(program), schedule_(schedule), stage_(std::move(stage)), before_(before) {}

  /// Only where the reduction is computed at every point.
  Expr share(const Expr &e) {
    if (e->op != Op::Reduce) {
      const bool may_skip = is_choice(e->op) || e->op == Op::Procedure;
      return may_skip ? e : map_args(e, [&](const Expr &arg) { return share(arg); });
    }
    const bool overlaps = e->reduction == Reduction::Min || e->reduction == Reduction::Max;
    if (e->guards || (!overlaps && e->reduction != Reduction::Sum) ||
        must_keep_order(program_, e) || names_loops(schedule_, stage_, e->vars))
      return e;
    for (const ReductionRange &range : ranges_of(e)) {
      if (const std::optional<size_t> axis = sliding_axis(e->args.back(), range))
        return share(from_runs(e, range, *axis, overlaps));
    }
    return e;
  }

 private:
  /// The axis of the term's one read along which both the range and the stage's point move.
  [[nodiscard]] std::optional<size_t> sliding_axis(const Expr &term,
                                                   const ReductionRange &range) const {
    const Expr &read = under_casts(term);
    const int64_t count = range.count().value_or(0);
    if (read->op != Op::Read || range.step != 1 || count < least_window || count > most_window)
      return std::nullopt;
    std::optional<size_t> found;
    for (const auto &[axis, index] : llvm::enumerate(read->args)) {
      if (!uses(index, range.var)) continue;
      const Linear rest = linearize(index) - Linear::of(value_of(range.var));
      const auto is_followed = [&](const Var &var) { return rest.factor_of(value_of(var)) == 1; };
      if (found || rest.terms.size() != 1 || std::ranges::none_of(stage_.indices, is_followed))
        return std::nullopt;
      found = axis;
    }
    return found;
  }

  static Exprs moved(Exprs indices, size_t axis, int64_t distance) {
    indices[axis] = to_wrapping_expr(linearize(indices[axis]) + distance);
    return indices;
  }

  ArrayId add_stage(const std::string &suffix, std::vector<Var> indices, const Expr &definition) {
    const ArrayId id = program_.add({.name = stage_.name + "_" + suffix,
                                     .type = definition->type,
                                     .indices = std::move(indices),
                                     .definition = definition,
                                     .span = stage_.span});
    before_.push_back({Define{id}, stage_.span});
    return id;
  }

  /// A read of a new stage: the reduction of a few of `run`, which covers `length` elements.
  Expr longer_run(const Expr &e, const Expr &run, size_t axis, int64_t length) {
    const std::vector<Var> point = unbounded_indices(under_casts(run)->args.size());
    const Var part = make_counter("part", 0, runs_per_level - 1);
    Exprs indices = values_of(point);
    indices[axis] =
        to_wrapping_expr(Linear::of(indices[axis]) + Linear::of(value_of(part)) * length);
    const ArrayId id =
        add_stage(fmt::format("{}{}", name_of(e->reduction), length * runs_per_level), point,
                  reduce(e->reduction, {{part, integer(0), integer(runs_per_level)}},
                         with_index(run, indices), e->span));
    return read(id, e->type, indices);
  }

  /// The window becomes a stage too, so that it can be the term of the other ranges' windows.
  Expr from_runs(const Expr &e, const ReductionRange &range, size_t axis, bool overlaps) {
    const int64_t count = range.count().value_or(0);
    const Expr first_term = substitute(e->args.back(), {range.var}, {range.start});
    const Exprs &first = under_casts(first_term)->args;
    Exprs runs{e->args.back()};
    int64_t length = 1;
    for (; length * runs_per_level < count; length *= runs_per_level)
      runs.push_back(longer_run(e, runs.back(), axis, length));
    std::vector<ReductionRange> others = ranges_of(e);
    std::erase_if(others, [&](const ReductionRange &other) { return other.var == range.var; });
    const std::vector<Var> indices = unbounded_indices(first.size());
    const Exprs start = others.empty() ? first : values_of(indices);
    Exprs terms;
    for (int64_t done = 0; done < count; done += length) {
      for (; !overlaps && done + length > count; length /= runs_per_level) runs.pop_back();
      terms.push_back(with_index(runs.back(), moved(start, axis, std::min(done, count - length))));
    }
    Expr window = join(combiner_of(e->reduction), terms);
    if (others.empty()) return window;
    const ArrayId id = add_stage("over_" + range.var->name, indices, window);
    return reduce(e->reduction, others, read(id, e->type, first), e->span);
  }

  Program &program_;
  const Schedule &schedule_;
  const Array stage_;
  Body &before_;
};

}  // namespace

void share_windows(Program &program) {
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr || program[define->array].kind != Array::Kind::Stage) return;
      const Expr definition = program[define->array].definition;
      const Expr shared = WindowSharer(program, pipeline.schedule, program[define->array], before)
                              .share(definition);
      program[define->array].definition = shared;
    });
  }
}

}  // namespace sluice
