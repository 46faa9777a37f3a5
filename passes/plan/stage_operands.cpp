// Whatever part of a contraction's term is the same along the tile's rows or down its columns is
// computed once, on its way to shared memory. So the arrays may be in any layout, and be read at
// any strides and through any border.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/offsets.h"
#include "passes/analysis/operand_sharing.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/plan/fast_memory.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Whether `e` is 0 wherever all of `zeros` are.
bool vanishes(const Expr &e, const Exprs &zeros) {
  const auto is_zero = [&](const Expr &arg) { return vanishes(arg, zeros); };
  if (llvm::is_contained(zeros, e)) return true;
  switch (e->op) {
    case Op::Constant: return equal(constant(e->type, e->value), integer(0, e->type));
    case Op::Select: return is_zero(e->args[1]) && is_zero(e->args[2]);
    // A float that is not known to be 0 may be infinite.
    case Op::Mul:
      return is_float(e->type) ? std::ranges::all_of(e->args, is_zero)
                               : std::ranges::any_of(e->args, is_zero);
    case Op::Cast:
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Abs:
    case Op::AbsDiff:
    case Op::Min:
    case Op::Max:
    case Op::BitAnd:
    case Op::BitXor:
    case Op::Popcount: return std::ranges::all_of(e->args, is_zero);
    default: return false;
  }
}

class OperandStager {
 public:
  OperandStager(Program &program, Group &group, const Target &target)
      : program_(program),
        group_(group),
        target_(target),
        range_(group.nest.reductions.back()),
        along_(group.nest.domain.size() + group.nest.reductions.size() - 1) {}

  void run() {
    std::vector<ArrayId> totals;
    for (const Step &step : group_.steps) {
      if (step.initial) totals.push_back(step.arrays[0]);
    }
    for (const ArrayId id : totals) {
      reader_ = *group_.staging(id);
      const Expr value = rewrite(reader_.value, [&](const Expr &e) {
        return is_reduce(e) && e->vars.size() == 1 ? with_operands(e) : e;
      });
      std::ranges::find(group_.steps, std::vector{id}, &Step::arrays)->value = value;
    }
  }

 private:
  Expr with_operands(const Expr &reduction) {
    const Expr plain = without_lets(reduction->args.back());
    if (!plain || !uses(plain, range_.var) || contains(plain, is_reduce)) return reduction;
    offset_ = reduction->vars[0];
    padded_.clear();
    const Expr term = replace(plain);
    // Past the end, the tiles hold zeros. If those add nothing, the loop need not know of the end.
    if (reduction->reduction != Reduction::Sum || !vanishes(term, padded_))
      return reduce(reduction->reduction, ranges_of(reduction), term, reduction->span);
    return with_loops(reduce(Reduction::Sum, {{offset_, integer(0), integer(range_.step)}}, term,
                             reduction->span),
                      [](Variable &var, size_t) { var.loop.mapping = Mapping::Unrolled; });
  }

  [[nodiscard]] bool is_in_memory(const Expr &e) const {
    return e->op == Op::Read && group_.staging(e->array) == nullptr;
  }

  Expr replace(const Expr &e) {
    const auto reads_memory = [&](const Expr &node) { return is_in_memory(node); };
    if (!contains(e, reads_memory) || !uses(e, offset_)) return e;
    // A narrow value is widened after it is read.
    const bool widens =
        e->op == Op::Cast && bytes_of(e->args[0]->type) < bytes_of(e->type) && is_integer(e->type);
    const bool reads_tile =
        contains(e, [&](const Expr &node) { return is_read(node) && !is_in_memory(node); });
    if (const Expr staged = widens || reads_tile ? nullptr : operand(e)) return staged;
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards) && !binds_variables(e->op); i++)
      args[i] = replace(args[i]);
    return with_args(e, std::move(args));
  }

  /// A read of a step that holds `e`, or null if none can.
  Expr operand(const Expr &e) {
    const StepAxis &row = *reader_.axis(Role::Row);
    const StepAxis &column = *reader_.axis(Role::Column);
    const bool slides = uses(e, row.var) && uses(e, column.var);
    if (!uses_only_sum(e, offset_, slides ? column.var : range_.var)) return nullptr;
    Step step{.computed_in = reader_.computed_in,
              .stored_in = reader_.computed_in.size(),
              .is_operand = true};
    Exprs indices;
    const auto add_axis = [&](const StepAxis &axis, const Expr &index) {
      step.axes.push_back(axis);
      indices.push_back(index);
    };
    for (const StepAxis &axis : reader_.axes) {
      if (axis.role == Role::Outer && (slides || axis.var != range_.var) && uses(e, axis.var))
        add_axis(axis, value_of(axis.var));
    }
    if (slides) {
      add_axis(row, value_of(row.var));
      add_axis(make_axis(group_, column.var->name,
                         {.role = Role::Column, .along = column.along, .hi = range_.step - 1}),
               make_exact(Op::Add, {value_of(column.var), value_of(offset_)}));
      step.value = window_at(e, column, step.axes.back());
    } else {
      add_axis(
          make_axis(
              group_, range_.var->name + "_index",
              {.role = Role::Plane, .along = along_, .hi = range_.step - 1, .end = range_.end}),
          make_exact(Op::Add, {value_of(range_.var), value_of(offset_)}));
      const Var position = step.axes.back().var;
      step.value = simplify(program_,
                            substitute(e, {range_.var, offset_}, {value_of(position), integer(0)}));
      for (const StepAxis *axis : {&row, &column}) {
        if (!uses(e, axis->var)) continue;
        add_axis(*axis, value_of(axis->var));
        step.runs_along_terms = !contains(step.value, [&](const Expr &node) {
          return is_read(node) && !node->args.empty() && uses(node->args.back(), axis->var);
        });
        if (step.runs_along_terms) step.padding = gpu_vector_bytes / std::min(bytes_of(e->type), 8);
      }
    }
    const std::optional<ArrayId> id = add_step(e, std::move(step));
    if (!id) return nullptr;
    Expr access = read(*id, e->type, indices);
    if (!slides) padded_.push_back(access);
    return access;
  }

  /// A window reaches only as far as the last point's last term.
  [[nodiscard]] Expr window_at(const Expr &e, const StepAxis &column, const StepAxis &own) const {
    const Expr value =
        simplify(program_, substitute(e, {column.var, offset_}, {value_of(own.var), integer(0)}));
    if (range_.count().value_or(1) % range_.step == 0) return value;
    const Expr beyond = make_exact(Op::Sub, {value_of(own.var), plus(column.end, -1)});
    return make(
        {.op = Op::Select,
         .type = e->type,
         .args = {make(Op::Lt, {beyond, make_exact(Op::Sub, {range_.end, value_of(range_.var)})}),
                  value, integer(0, e->type)},
         .guards = true});
  }

  std::optional<ArrayId> add_step(const Expr &e, Step step) {
    for (const auto &[value, id] : known_) {
      if (equal(value, substitute(e, {offset_}, {integer(0)}))) return id;
    }
    std::optional<ArrayId> source;
    for_each_node(e, [&](const Expr &node) {
      if (!source && is_in_memory(node) && uses(node, offset_)) source = node->array;
    });
    if (!source) return std::nullopt;
    Array tile{.name = program_[*source].name, .type = e->type, .span = program_[*source].span};
    tile.range = hull(Ranges(program_).of(e), Range::of_value(e->type, integer(0, e->type)->value));
    for (const StepAxis &axis : step.axes) tile.indices.push_back(axis.var);
    step.source = source;
    step.arrays = {program_.add(tile)};
    group_.steps.insert(group_.steps.begin(), std::move(step));
    if (fast_bytes_of(program_, group_, target_) > target_.fast_bytes) {
      group_.steps.erase(group_.steps.begin());
      return std::nullopt;
    }
    return known_.emplace_back(substitute(e, {offset_}, {integer(0)}), group_.steps[0].arrays[0])
        .second;
  }

  Program &program_;
  Group &group_;
  const Target &target_;
  const ReductionRange range_;
  size_t along_;
  std::vector<std::pair<Expr, ArrayId>> known_;
  // Of the reduction at hand.
  Step reader_;
  Var offset_;
  Exprs padded_;
};

}  // namespace

void stage_operands(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    for (Group &group : own.plan.groups) {
      if (group.is_contraction && !group.nest.reductions.empty())
        OperandStager(planned.program, group, target).run();
    }
  }
}

}  // namespace sluice
