// A filter whose columns only the run knows must pick each term's lanes out of the row. Transposed,
// it reads whole rows instead, and its weights are the same in every lane.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/hvx/layouts/turned.h"
#include "passes/hvx/passes.h"
#include "passes/plan/scalar_work.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

/// A stage's reads that follow its rows, if all are resampled across the columns.
class Taps {
 public:
  Taps(const Program &program, const Array &stage)
      : program_(program), row_(stage.indices.end()[-2]), of_columns_{stage.indices.back()} {
    visit(stage.definition, 1);
  }

  [[nodiscard]] bool pay_for_transposes() const {
    return are_all_resampled_ && count_ >= least_turned_taps;
  }

 private:
  static bool uses_any(const Expr &e, const std::set<Var> &vars) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && vars.contains(node->vars[0]);
    });
  }

  /// Whether its lanes follow no pattern that is known when compiling.
  [[nodiscard]] bool is_irregular(const Expr &e) const {
    return uses_any(e, irregular_) || contains(e, [&](const Expr &node) {
             const bool scales = (node->op == Op::Mul && !as_integer(node->args[0]) &&
                                  !as_integer(node->args[1])) ||
                                 (node->op == Op::Div && !as_integer(node->args[1]));
             return (is_read(node) || is_float(node->type) || scales) &&
                    uses_any(node, of_columns_);
           });
  }

  void visit(const Expr &e, double times) {
    if (is_ref(e, row_)) are_all_resampled_ = false;
    if (e->op == Op::Let) {
      if (is_irregular(e->args[0])) irregular_.insert(e->vars[0]);
      if (uses_any(e->args[0], of_columns_)) of_columns_.insert(e->vars[0]);
    }
    if (is_reduce(e)) times *= points_of(e);
    const bool is_tap = e->op == Op::Read && e->args.size() >= 2 &&
                        is_ref(e->args.end()[-2], row_) && is_irregular(e->args.back()) &&
                        program_[e->array].kind != Array::Kind::Table &&
                        !program_[e->array].is_shapeless() && fits_lanes(program_, e->type);
    if (is_tap) count_ += times;
    // An index that a tap gives would differ from row to row.
    if (is_read(e) &&
        std::ranges::any_of(e->args, [&](const Expr &index) { return uses_any(index, of_rows_); }))
      are_all_resampled_ = false;
    if (e->op == Op::Let && uses(e->args[0], row_)) of_rows_.insert(e->vars[0]);
    for (const auto &[i, arg] : llvm::enumerate(e->args)) {
      if (is_read(e) && !is_ref(arg, row_) && uses(arg, row_)) are_all_resampled_ = false;
      if (!is_tap || i + 2 != e->args.size()) visit(arg, times);
    }
  }

  const Program &program_;
  Var row_;
  std::set<Var> of_columns_;
  std::set<Var> of_rows_;
  std::set<Var> irregular_;
  double count_ = 0;
  bool are_all_resampled_ = true;
};

bool suits_turning(const Program &program, const Schedule &schedule, const Array &stage) {
  const auto names_stage = [&](const Directive &line) { return line.array.names(stage); };
  return stage.kind == Array::Kind::Stage && stage.shape.size() >= 2 &&
         std::ranges::none_of(schedule, names_stage) &&
         typical_value(stage.shape.end()[-2]) >= least_turned_lines &&
         fits_lanes(program, stage.type) && !needs_scalars(program, stage) &&
         Taps(program, stage).pay_for_transposes();
}

void turn(Program &program, ArrayId id, Body &before) {
  const Array stage = program[id];
  const size_t row = stage.rank() - 2;
  std::map<ArrayId, ArrayId> twins;
  const Expr definition = rewrite(stage.definition, [&](const Expr &e) {
    if (e->op != Op::Read || e->args.size() < 2 || !is_ref(e->args.end()[-2], stage.indices[row]))
      return e;
    if (!twins.contains(e->array)) twins[e->array] = add_transpose(program, e->array, before);
    return with_array(with_args(e, with_item_last(e->args, e->args.size() - 2)),
                      twins.at(e->array));
  });
  Array turned = with_axis_last(program, id, row);
  const Exprs point = values_of(turned.indices);
  turned.definition = substitute(definition, stage.indices, with_item_last(point, row));
  const std::string reason = turned.reason_to_store;
  const ArrayId twin = program.add(std::move(turned));
  before.push_back({Define{twin}, stage.span});
  program[id].definition = read(twin, stage.type, with_item_last(values_of(stage.indices), row));
  if (stage.reason_to_store.empty()) program[id].reason_to_store = reason;
}

}  // namespace

void turn_resampling(Program &program, const Target &target) {
  if (!target.selects_vectors) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define != nullptr && suits_turning(program, pipeline.schedule, program[define->array]))
        turn(program, define->array, before);
    });
  }
}

}  // namespace sluice::hvx
