#include "passes/cpu/suited_loops.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/called_functions.h"
#include "ir/linear.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/read_patterns.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

bool runs_along(const Expr &e, const Var &column) {
  return is_read(e) && !e->args.empty() && uses(e->args.back(), column);
}

}  // namespace

CDefinition::Vectorizers vectorizers_of(const CCode &code, const std::string &name) {
  const auto found = std::ranges::find(code.definitions, name, &CDefinition::name);
  if (found == code.definitions.end()) return CDefinition::Vectorizers::Some;
  CDefinition::Vectorizers fewest = found->vectorizers;
  for (const std::string &used : found->uses) fewest = std::max(fewest, vectorizers_of(code, used));
  return fewest;
}

bool is_only_scalar(const Program &program, const Expr &e) {
  if (e->op == Op::Extern)
    return vectorizers_of(program.c_code, e->name) == CDefinition::Vectorizers::None;
  if (e->op == Op::Div || e->op == Op::Mod)
    return is_integer(e->type) && bytes_of(e->type) == 8 &&
           !std::has_single_bit(static_cast<uint64_t>(as_integer(e->args[1]).value_or(0)));
  return e->op == Op::Tan || (e->type == Type::F64 && e->op >= Op::Exp && e->op <= Op::Atan2);
}

bool steps_in_vectors(const Step &step) {
  const StepAxis *column = step.axis(Role::Column);
  return column != nullptr && contains(step.value, [&](const Expr &e) {
           if (e->op != Op::Store) return false;
           const Exprs target = target_of(e);
           const auto last = std::find_if(target.rbegin(), target.rend(), [&](const Expr &index) {
             const StepAxis *channel = step.axis(Role::Fixed);
             return channel == nullptr || !uses(index, channel->var);
           });
           return last != target.rend() && uses(*last, column->var);
         });
}

bool has_separate_channels(const Group &group, const Step &step) {
  if (std::ranges::count(step.axes, Role::Fixed, &StepAxis::role) != 1) return false;
  // Single elements that go to several planes by turns contend for the cache.
  const bool fills_planes = !group.is_update && !group.spans_rows() &&
                            step.axes.back().role == Role::Column && count_look_ups(step) > 0;
  if (!group.is_staged(step) && !fills_planes) return false;
  const Var &channel = step.axis(Role::Fixed)->var;
  return !contains(step.value, [&](const Expr &e) {
    return e->op == Op::Let || (is_read(e) && !e->args.empty() &&
                                linearize(e->args.back()).factor_of(value_of(channel)) != 0);
  });
}

int count_column_look_ups(const Step &step) {
  const Var &column = step.axis(Role::Column)->var;
  Invariants of_column;
  of_column.add(column);
  std::set<Var> along{column};
  std::set<Var> costly;
  const auto has_any = [](const Expr &e, const std::set<Var> &vars) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && vars.contains(node->vars[0]);
    });
  };
  const auto is_costly = [&](const Expr &e) {
    return of_column.include(e) && (has_any(e, costly) || contains(e, [&](const Expr &node) {
                                      return (is_read(node) || is_float(node->type)) &&
                                             has_any(node, along);
                                    }));
  };
  int count = 0;
  const std::function<void(const Expr &)> visit = [&](const Expr &e) {
    if (e->op == Op::Let && of_column.include(e->args[0])) {
      if (is_costly(e->args[0])) costly.insert(e->vars[0]);
      if (has_any(e->args[0], along)) along.insert(e->vars[0]);
      of_column.add(e->vars[0]);
    }
    if (is_read(e) && std::ranges::any_of(e->args, is_costly)) count++;
    for (const Expr &arg : std::span(e->args).first(e->guards ? 1 : e->args.size())) visit(arg);
  };
  visit(step.value);
  return count;
}

bool has_scalar_operation(const Program &program, const Var &column, const Expr &value) {
  std::set<Var> along{column};
  const auto is_along = [&](const Expr &e) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && along.contains(node->vars[0]);
    });
  };
  const auto is_scalar = [&](const Expr &e) { return is_only_scalar(program, e); };
  std::set<FunctionId> called;
  return contains(value,
                  [&](const Expr &e) {
                    if (e->op == Op::Let && is_along(e->args[0])) along.insert(e->vars[0]);
                    if (e->op == Op::Call && is_along(e)) add_called_functions(program, e, called);
                    return is_scalar(e) && is_along(e);
                  }) ||
         std::ranges::any_of(called,
                             [&](FunctionId id) { return contains(program[id].body, is_scalar); });
}

std::set<ArrayId> pixel_arrays_in(const Program &program, const Step &step, const Expr &value) {
  const StepAxis *channel = step.axis(Role::Fixed);
  if (channel != &step.axes.back() || channel->lo != 0) return {};
  const Var &column = step.axis(Role::Column)->var;
  const auto follows_point = [&](const Expr &e) {
    return uses(e, column) || uses(e, channel->var);
  };
  std::set<ArrayId> arrays;
  const auto without_pixel = [&](const Expr &e) {
    if (e->op != Op::Load || e->args.size() < 2 || !is_ref(e->args.back(), channel->var) ||
        program[e->array].kind == Array::Kind::Table ||
        !is_integer_value(program[e->array].shape.back(), channel->hi + 1) ||
        std::ranges::any_of(llvm::drop_end(e->args, 2), follows_point) ||
        follows_point(
            to_wrapping_expr(linearize(e->args.end()[-2]) - Linear::of(value_of(column)))))
      return e;
    arrays.insert(e->array);
    return integer(0, e->type);
  };
  const auto is_unlike = [&](const Expr &e) { return follows_point(rewrite(e, without_pixel)); };
  return std::ranges::any_of(reductions_in(value), is_unlike) ? std::set<ArrayId>() : arrays;
}

bool suits_block(const Step &step, const Expr &e) {
  const Var &column = step.axis(Role::Column)->var;
  Invariants point;
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const auto varies = [&](const Expr &bound) {
    return contains(bound, is_read) || std::ranges::any_of(step.axes, [&](const StepAxis &axis) {
             return axis.is_tiled() && uses(bound, axis.var);
           });
  };
  const auto runs_across = [&](const Expr &node) {
    return node->op == Op::Reduce || node->op == Op::Procedure ||
           (is_read(node) && uses(node, column) && !runs_along(node, column) &&
            uses(node->args.back(), e->vars.back()));
  };
  const auto is_inside = [](const Var &var) {
    return var->loop.place == LoopChoice::Place::Inside || var->loop.mapping == Mapping::Lanes;
  };
  const StepAxis *channel = step.axis(Role::Fixed);
  const auto is_pixel = [&](const Expr &node) {
    return is_read(node) && node->args.size() >= 2 && uses(node->args.end()[-2], column) &&
           (channel != nullptr ? is_ref(node->args.back(), channel->var)
                               : finds_position(e->reduction) && as_integer(node->args.back()));
  };
  const Expr &term = e->args.back();
  const bool is_long_search = finds_position(e->reduction) && e->vars.size() == 1 &&
                              (e->guards || points_of(e) > most_written_out_iterations);
  return (e->reduction <= Reduction::Max || is_long_search) && point.include(e) &&
         std::ranges::none_of(e->vars, is_inside) &&
         std::ranges::none_of(llvm::drop_end(e->args), varies) && !contains(term, runs_across) &&
         contains(term,
                  [&](const Expr &node) { return runs_along(node, column) || is_pixel(node); });
}

Expr reduction_for_block(const Step &step, const Expr &value) {
  if (step.axis(Role::Column) == nullptr) return nullptr;
  // Channels take turns with a block, and would each repeat a reduction that they share.
  if (const StepAxis *channel = step.axis(Role::Fixed)) {
    const auto is_own = [&](const Expr &e) { return uses(e, channel->var); };
    if (std::ranges::count(step.axes, Role::Fixed, &StepAxis::role) > 1 ||
        !std::ranges::all_of(reductions_in(value), is_own))
      return nullptr;
  }
  for (const Expr &e : reductions_in(value)) {
    if (suits_block(step, e)) return e;
  }
  return nullptr;
}

const StepAxis *axis_sharing_vectors(const Group &group, const Step &step) {
  const Expr reduction = reduction_for_block(step, step.value);
  if (!reduction || finds_position(reduction->reduction)) return nullptr;
  const Var &column = step.axis(Role::Column)->var;
  for (const StepAxis &axis : llvm::reverse(step.axes)) {
    // Clang would gather a strided vector again for each row.
    const auto has_own_vectors = [&](const Expr &e) {
      return is_read(e) && uses(e, column) &&
             (uses(e, axis.var) || linearize(e->args.back()).factor_of(value_of(column)) != 1);
    };
    if (axis.role == Role::Outer && uses(reduction, axis.var) &&
        !contains(reduction, has_own_vectors) &&
        as_integer(group.nest.domain[axis.along]).value_or(max_extent) >= block_rows)
      return &axis;
  }
  return nullptr;
}

int64_t rows_for_block(const Group &group, const Step &step) {
  const StepAxis *row = step.axis(Role::Row);
  const Expr reduction = reduction_for_block(step, step.value);
  if (!reduction || finds_position(reduction->reduction) || row == nullptr || group.spans_rows() ||
      step.axis(Role::Fixed) != nullptr)
    return 1;
  const auto is_shared = [&](const Expr &e) {
    return runs_along(e, step.axis(Role::Column)->var) && !uses(e, row->var);
  };
  return contains(reduction, is_shared) ? block_rows : 1;
}

}  // namespace sluice::cpu
