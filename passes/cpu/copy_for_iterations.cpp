// Where many iterations of a reduction go down one tile, each reads the same part of the inputs. A
// copy of that part, border and all, leaves the iterations with no columns to treat apart, and with
// rows of whole vectors.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include "ir/linear.h"
#include "passes/analysis/footprint.h"
#include "passes/cpu/passes.h"
#include "passes/plan/fast_memory.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

bool has_many_iterations(const Group &group) {
  int64_t iterations = 1;
  for (const ReductionRange &range : group.nest.reductions)
    iterations =
        std::min(iterations * std::min(range.count().value_or(0), least_iterations_to_copy),
                 least_iterations_to_copy);
  return iterations >= least_iterations_to_copy;
}

/// Its border makes every index safe to read, and treats an empty axis like any other.
bool has_uniform_border(const Array &array) {
  const auto is_constant = [](const Border &border) { return border.outside != nullptr; };
  return array.kind != Array::Kind::Table && !array.borders.empty() &&
         (std::ranges::all_of(array.borders, is_constant) ||
          std::ranges::none_of(array.borders, is_constant));
}

/// Whether it covers the tile and a halo, and nothing stops it short at the array's ends.
bool is_regular(const Group &group, const StepAxis &axis) {
  return axis.zoom == 0 && axis.first == axis.lo &&
         linearize(axis.end) == linearize(group.nest.domain[axis.along]) + axis.hi;
}

/// An index as a distance from the step's row or column, over all of the iterations.
std::optional<Offset> offset_over_loop(const Step &step, const Expr &index) {
  Step tiled;
  std::ranges::copy_if(step.axes, std::back_inserter(tiled.axes), &StepAxis::is_tiled);
  std::optional<Offset> offset = offset_of(tiled, index);
  if (offset && offset->axis != nullptr) offset->axis = step.axis(offset->axis->role);
  return offset;
}

class TileCopier {
 public:
  TileCopier(Program &program, Group &group) : program_(program), group_(group) {}

  void run() {
    std::set<ArrayId> inputs;
    for (const Step &step : group_.steps) {
      for_each_node(step.value, [&](const Expr &e) {
        if (group_.is_in_reduction(step) && e->op == Op::Read &&
            group_.staging(e->array) == nullptr)
          inputs.insert(e->array);
      });
    }
    std::erase_if(inputs, [&](ArrayId id) { return !can_copy(id); });
    if (inputs.empty()) return;
    if (can_widen(inputs)) widen_to_whole_vectors();
    for (const ArrayId id : inputs) copy(id);
  }

 private:
  [[nodiscard]] std::vector<Use> uses_in_loop(ArrayId id) const {
    std::vector<Use> uses = uses_of(group_, id);
    std::erase_if(uses, [&](const Use &use) { return !group_.is_in_reduction(*use.step); });
    return uses;
  }

  /// All that the iterations read of one axis, or nothing if that does not move with the tile.
  [[nodiscard]] std::optional<StepAxis> reach_along(const std::vector<Use> &uses,
                                                    size_t axis) const {
    std::optional<StepAxis> all;
    for (const Use &use : uses) {
      const std::optional<Offset> offset = offset_over_loop(*use.step, use.read->args[axis]);
      if (!offset || (offset->axis != nullptr && !is_regular(group_, *offset->axis)))
        return std::nullopt;
      const StepAxis own = offset->axis != nullptr ? *offset->axis : StepAxis{.role = Role::Fixed};
      const StepAxis reach{.role = own.role,
                           .along = own.along,
                           .lo = own.lo + offset->lo,
                           .hi = own.hi + offset->hi};
      if (!all) all = reach;
      if (all->role != reach.role) return std::nullopt;
      all->lo = std::min(all->lo, reach.lo);
      all->hi = std::max(all->hi, reach.hi);
    }
    return all;
  }

  /// Its last two axes must be the tile's, and any before them a few planes.
  [[nodiscard]] bool can_copy(ArrayId id) const {
    const size_t rank = program_[id].rank();
    const std::vector<Use> uses = uses_in_loop(id);
    if (!has_uniform_border(program_[id]) || rank < 2 || rank > 3 ||
        std::ranges::any_of(uses, &Use::is_guarded))
      return false;
    return llvm::all_of(llvm::seq(rank), [&](size_t axis) {
      const std::optional<StepAxis> reach = reach_along(uses, axis);
      if (!reach) return false;
      if (axis + 2 < rank) return reach->role == Role::Fixed && reach->halo() < most_copied_planes;
      return reach->role == (axis + 1 == rank ? Role::Column : Role::Row) &&
             std::max(-reach->lo, reach->hi) < farthest_offset / 2;
    });
  }

  [[nodiscard]] bool is_line(const Step &step) const {
    return group_.is_in_reduction(step) && !step.initial;
  }

  /// A line may be longer than is needed if all that varies along it comes from other such lines.
  [[nodiscard]] bool can_widen(const std::set<ArrayId> &copied) const {
    return std::ranges::all_of(group_.steps, [&](const Step &step) {
      if (!group_.is_in_reduction(step)) return true;
      const StepAxis &column = *step.axis(Role::Column);
      const auto is_from_line = [&](const Expr &e) {
        if (e->op != Op::Read) return false;
        const Step *staged = group_.staging(e->array);
        if (staged == nullptr) return copied.contains(e->array);
        const std::optional<Offset> offset = offset_over_loop(step, e->args.back());
        return is_line(*staged) && offset && offset->follows(Role::Column) &&
               !uses(tuple({e->args.begin(), e->args.end() - 1}), column.var);
      };
      const Expr rest = rewrite(step.value, [&](const Expr &e) {
        return is_from_line(e) ? with_args(e, Exprs(e->args.size(), integer(0))) : e;
      });
      return is_regular(group_, column) && (step.initial || !uses(rest, column.var)) &&
             (step.initial || step.axes.back().role == Role::Column);
    });
  }

  [[nodiscard]] int64_t lanes_of(ArrayId id) const {
    return cpu_vector_bytes / std::max(bytes_of(program_[id].storage_type()), 2);
  }

  /// Readers come first, since a line must hold all that their longer rows read.
  void widen_to_whole_vectors() {
    for (Step &step : llvm::reverse(group_.steps)) {
      if (!is_line(step)) continue;
      StepAxis &column = step.axes.back();
      int64_t halo = column.halo();
      for (const Use &use : uses_of(group_, step.arrays[0])) {
        const Offset offset = offset_over_loop(*use.step, use.read->args.back()).value_or(Offset());
        halo = std::max(halo, use.step->axis(Role::Column)->hi + offset.hi - column.lo);
      }
      const int64_t lanes = lanes_of(step.arrays[0]);
      const int64_t hi = column.lo + llvm::divideCeilSigned(halo, lanes) * lanes;
      const StepAxis wider =
          make_axis(group_, column.var->name,
                    {.role = Role::Column, .along = column.along, .lo = column.lo, .hi = hi});
      step.value = substitute(step.value, {column.var}, {value_of(wider.var)});
      column = wider;
    }
  }

  /// How many columns earlier a copy must start for the reads that stay put to be aligned.
  [[nodiscard]] int64_t lead_for(ArrayId id, const std::vector<Use> &uses, int64_t first) const {
    for (const Use &use : uses) {
      const Offset offset = offset_over_loop(*use.step, use.read->args.back()).value_or(Offset());
      if (offset.lo == offset.hi)
        return llvm::mod(first - use.step->axis(Role::Column)->lo - offset.lo, lanes_of(id));
    }
    return 0;
  }

  void copy(ArrayId id) {
    const std::vector<Use> uses = uses_in_loop(id);
    const Array &source = program_[id];
    Array tile{
        .name = source.name, .type = source.type, .span = source.span, .range = source.range};
    Step step{.source = id};
    for (size_t axis = 0; axis < source.rank(); axis++) {
      StepAxis reach = reach_along(uses, axis).value_or(StepAxis());
      if (reach.role == Role::Column) reach.lo -= lead_for(id, uses, reach.lo);
      const std::string name =
          reach.is_tiled() ? group_.output().axis(reach.role)->var->name : "plane";
      tile.indices.push_back(step.axes.emplace_back(make_axis(group_, name, reach)).var);
    }
    step.value = read(id, source.type, point_of(step));
    const ArrayId copy = program_.add(std::move(tile));
    step.arrays = {copy};
    for (Step &reader : group_.steps) {
      if (!group_.is_in_reduction(reader)) continue;
      reader.value = rewrite(reader.value, [&](const Expr &e) {
        return e->op == Op::Read && e->array == id ? with_array(e, copy) : e;
      });
    }
    group_.steps.insert(group_.steps.begin(), std::move(step));
  }

  Program &program_;
  Group &group_;
};

}  // namespace

void copy_for_iterations(Planned &planned, const Target &target) {
  if (!target.is_plain_c()) return;
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) {
      const auto marches_down = [&](const Step &step) {
        const StepAxis *axis = group.marched_axis(step);
        return step.initial && !group.is_ring(step) && axis != nullptr && axis->role == Role::Row &&
               step.axis(Role::Plane) == nullptr;
      };
      if (std::ranges::none_of(group.steps, marches_down) || !has_many_iterations(group)) continue;
      Group copying = group;
      TileCopier(planned.program, copying).run();
      copying.set_tile(Role::Column, std::min(group.tile_width(), tuning.least_tile_width));
      if (fast_bytes_of(planned.program, copying, target) <= most_fast_bytes(copying, target))
        group.steps = std::move(copying.steps);
    }
  }
}

}  // namespace sluice::cpu
