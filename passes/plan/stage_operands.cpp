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
      : program_(program), group_(group), target_(target) {
    for (const auto &[i, range] : llvm::enumerate(group.nest.reductions)) {
      if (range.step > 1) splits_.push_back({range, group.nest.domain.size() + i});
    }
  }

  void run() {
    std::vector<ArrayId> totals;
    for (const Step &step : group_.steps) {
      if (step.initial) totals.push_back(step.arrays[0]);
    }
    for (const ArrayId id : totals) {
      reader_ = *group_.staging(id);
      const Expr value = rewrite(reader_.value, [&](const Expr &e) {
        return is_reduce(e) && e->vars.size() == splits_.size() ? with_operands(e) : e;
      });
      std::ranges::find(group_.steps, std::vector{id}, &Step::arrays)->value = value;
    }
  }

 private:
  /// A range of which each iteration takes several values.
  struct Split {
    ReductionRange range;
    size_t along = 0;
    /// Which of those a term has.
    Var offset;
  };

  Expr with_operands(const Expr &reduction) {
    const Expr plain = without_lets(reduction->args.back());
    if (!plain || !uses(plain, splits_.back().range.var) || contains(plain, is_reduce))
      return reduction;
    for (auto [split, offset] : llvm::zip(splits_, reduction->vars)) split.offset = offset;
    padded_.clear();
    const Expr term = replace(plain);
    std::vector<ReductionRange> ranges = ranges_of(reduction);
    // Past the end, the tiles hold zeros. If those add nothing, the loop need not know of the end.
    if (reduction->reduction == Reduction::Sum && vanishes(term, padded_))
      ranges.back().end = integer(splits_.back().range.step);
    // Written out, a triangle's tests would take more registers than a thread has.
    const bool has_tests = contains(term, [&](const Expr &e) {
      return e->op == Op::Select && uses(e->args[0], splits_.back().offset);
    });
    return with_loops(
        reduce(reduction->reduction, ranges, term, reduction->span), [&](Variable &var, size_t i) {
          var.loop.mapping =
              i + 1 == ranges.size() && !has_tests ? Mapping::Unrolled : Mapping::Serial;
          var.loop.is_contracted = true;
        });
  }

  [[nodiscard]] bool is_in_memory(const Expr &e) const {
    return e->op == Op::Read && group_.staging(e->array) == nullptr;
  }

  Expr replace(const Expr &e) {
    const auto reads_memory = [&](const Expr &node) { return is_in_memory(node); };
    if (!contains(e, reads_memory) || !uses(e, splits_.back().offset)) return e;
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
    const bool slides =
        uses(e, reader_.axis(Role::Row)->var) && uses(e, reader_.axis(Role::Column)->var);
    Step step{.value = e,
              .computed_in = reader_.computed_in,
              .stored_in = reader_.computed_in.size(),
              .is_operand = true};
    Exprs indices;
    for (const StepAxis &axis : reader_.axes) {
      const auto is_split = [&](const Split &split) { return split.range.var == axis.var; };
      if (axis.role != Role::Outer || !uses(e, axis.var) ||
          (!slides && std::ranges::any_of(splits_, is_split)))
        continue;
      step.axes.push_back(axis);
      indices.push_back(value_of(axis.var));
    }
    if (!(slides ? add_window(step, indices) : add_terms(step, indices))) return nullptr;
    step.value = simplify(program_, step.value);
    const std::optional<ArrayId> id = add_step(e, std::move(step));
    if (!id) return nullptr;
    Expr access = read(*id, e->type, indices);
    if (!slides) padded_.push_back(access);
    return access;
  }

  /// Gives the step an axis for each split range, and then that of the points that it has.
  bool add_terms(Step &step, Exprs &indices) const {
    for (const auto &[range, along, offset] : splits_) {
      if (!uses_only_sum(step.value, offset, range.var)) return false;
      step.axes.push_back(
          make_axis(group_, range.var->name + "_index",
                    {.role = Role::Plane, .along = along, .hi = range.step - 1, .end = range.end}));
      step.value =
          substitute(step.value, {range.var, offset}, {value_of(step.axes.back().var), integer(0)});
      indices.push_back(make_exact(Op::Add, {value_of(range.var), value_of(offset)}));
    }
    for (const StepAxis *axis : {reader_.axis(Role::Row), reader_.axis(Role::Column)}) {
      if (!uses(step.value, axis->var)) continue;
      step.axes.push_back(*axis);
      indices.push_back(value_of(axis->var));
      step.runs_along_terms = !contains(step.value, [&](const Expr &node) {
        return is_read(node) && !node->args.empty() && uses(node->args.back(), axis->var);
      });
      if (step.runs_along_terms) step.padding = gpu_vector_bytes / bytes_of(step.value->type);
    }
    return true;
  }

  /// Gives it the tile's axes, with a halo for the terms. It reaches only as far as the last
  /// point's last term.
  bool add_window(Step &step, Exprs &indices) const {
    if (splits_.size() != 2) return false;
    Exprs tests;
    for (const auto &[split, axis] :
         llvm::zip(splits_, std::array{reader_.axis(Role::Row), reader_.axis(Role::Column)})) {
      if (!uses_only_sum(step.value, split.offset, axis->var)) return false;
      const ReductionRange &range = split.range;
      const Expr own =
          value_of(step.axes
                       .emplace_back(make_axis(
                           group_, axis->var->name,
                           {.role = axis->role, .along = axis->along, .hi = range.step - 1}))
                       .var);
      step.value = substitute(step.value, {axis->var, split.offset}, {own, integer(0)});
      indices.push_back(make_exact(Op::Add, {value_of(axis->var), value_of(split.offset)}));
      if (range.count().value_or(1) % range.step != 0)
        tests.push_back(make(Op::Lt, {make_exact(Op::Sub, {own, plus(axis->end, -1)}),
                                      make_exact(Op::Sub, {range.end, value_of(range.var)})}));
    }
    const Type type = step.value->type;
    if (!tests.empty())
      step.value = make({.op = Op::Select,
                         .type = type,
                         .args = {join(Op::And, tests), step.value, integer(0, type)},
                         .guards = true});
    return true;
  }

  /// The same for siblings' terms, whose offsets are other variables.
  [[nodiscard]] Expr key_of(Expr e) const {
    for (const Split &split : splits_) e = substitute(e, {split.offset}, {integer(0)});
    return e;
  }

  std::optional<ArrayId> add_step(const Expr &e, Step step) {
    for (const auto &[value, id] : known_) {
      if (equal(value, key_of(e))) return id;
    }
    std::optional<ArrayId> source;
    for_each_node(e, [&](const Expr &node) {
      if (!source && is_in_memory(node) && uses(node, splits_.back().offset)) source = node->array;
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
    return known_.emplace_back(key_of(e), group_.steps[0].arrays[0]).second;
  }

  Program &program_;
  Group &group_;
  const Target &target_;
  std::vector<Split> splits_;
  std::vector<std::pair<Expr, ArrayId>> known_;
  // Of the reduction at hand.
  Step reader_;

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
