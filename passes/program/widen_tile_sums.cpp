// A reduction over tiles would have its lanes a tile apart. On `hvx`, a wider stage gives each
// tile's result to all of the tile's columns, which lanes then take side by side.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/tile_sums.h"
#include "passes/analysis/timeline.h"
#include "passes/plan/scalar_work.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// Narrower tiles are a few strided loads.
constexpr int64_t least_tile_width = 8;

class Widener {
 public:
  explicit Widener(const Var &tile) : tile_(tile) {}

  Expr run(const Expr &e) {
    for (const ReductionRange &range :
         is_reduce(e) && !e->guards ? ranges_of(e) : std::vector<ReductionRange>()) {
      const int64_t count = range.count().value_or(0);
      if (count < least_tile_width || (width != 0 && count != width) || !uses(e, tile_) ||
          !is_across_lanes(e, range))
        continue;
      const Expr term =
          at_column(e->args.back(), Linear::of(value_of(tile_)) * count, range.var,
                    make_exact(Op::Add, {tile_start(column, count), value_of(range.var)}),
                    value_of(range.var));
      // A read that moves with the offset alone would be a look-up.
      const auto looks_up = [&](const Expr &node) {
        return is_read(node) && uses(node, range.var) && !uses(node, column);
      };
      if (uses(term, tile_) || contains(term, looks_up)) continue;
      width = count;
      std::vector<ReductionRange> others = ranges_of(e);
      std::erase_if(others, [&](const ReductionRange &other) { return other.var == range.var; });
      return with_loops(
          reduce(e->reduction, {range},
                 others.empty() ? term : reduce(e->reduction, others, term, e->span), e->span),
          [](Variable &var, size_t) { var.loop.is_contracted = true; });
    }
    return map_args(e, [&](const Expr &arg) { return run(arg); });
  }

  Var column = make_var("x", Type::I32, Range::between(0, max_extent - 1));
  int64_t width = 0;

 private:
  const Var &tile_;
};

void widen(Program &program, const Schedule &schedule, ArrayId id, Body &before) {
  const Array stage = program[id];
  const auto names_it = [&](const Directive &line) { return line.array.names(stage); };
  if (stage.kind != Array::Kind::Stage || stage.shape.empty() ||
      std::ranges::any_of(schedule, names_it) || !fits_lanes(program, stage.storage_type()) ||
      needs_scalars(program, stage))
    return;
  Widener widener(stage.indices.back());
  const Expr definition = widener.run(stage.definition);
  if (widener.width == 0 || uses(definition, stage.indices.back())) return;
  Array wide{.name = stage.name + "_by_column",
             .type = stage.type,
             .shape = stage.shape,
             .span = stage.span};
  // Each of these columns is read, so there are no more than an array has.
  const Expr tiles = make(Op::Min, {stage.shape.back(), integer(max_extent / widener.width)});
  wide.shape.back() = make_exact(Op::Mul, {simplify(program, tiles), integer(widener.width)});
  for (const Var &index : llvm::drop_end(stage.indices))
    wide.indices.push_back(renamed(index, index->name));
  wide.definition = substitute(definition, {stage.indices.begin(), stage.indices.end() - 1},
                               values_of(wide.indices));
  wide.indices.push_back(widener.column);
  wide.range = stage.range;
  wide.reason_to_store = "lanes take its columns side by side, and only one for each tile is kept";
  const ArrayId added = program.add(std::move(wide));
  before.push_back({Define{added}, stage.span});
  Exprs point = values_of(stage.indices);
  point.back() = make_exact(Op::Mul, {point.back(), integer(widener.width)});
  program[id].definition = read(added, stage.type, point);
}

}  // namespace

void widen_tile_sums(Program &program, const Target &target) {
  if (!target.selects_vectors) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      if (const auto *define = instruction.as<Define>())
        widen(program, pipeline.schedule, define->array, before);
    });
  }
}

}  // namespace sluice
