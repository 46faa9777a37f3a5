#include "ir/nest.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/sorting.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

template <class MaybeConstStep>
std::vector<MaybeConstStep *> steps_of(auto &group) {
  std::vector<MaybeConstStep *> steps;
  steps.reserve(2 * group.row_stages.size() + group.steps.size() + 1);
  for (auto &stage : group.row_stages) steps.insert(steps.end(), {&stage.terms, &stage.result});
  for (auto &step : group.steps) steps.push_back(&step);
  if (group.finish) steps.push_back(&*group.finish);
  return steps;
}

template <class MaybeConstLoop>
MaybeConstLoop *first_loop_over(auto &nest, size_t axis) {
  for (auto *loops : {&nest.tiles, &nest.loops}) {
    const auto found = std::ranges::find(*loops, axis, &NestLoop::axis);
    if (found != loops->end()) return &*found;
  }
  return nullptr;
}

}  // namespace

const NestLoop *Nest::loop_over(size_t axis) const {
  return first_loop_over<const NestLoop>(*this, axis);
}

NestLoop *Nest::loop_over(size_t axis) { return first_loop_over<NestLoop>(*this, axis); }

int64_t Nest::tile(size_t axis) const {
  if (is_reduction(axis)) return 1;
  const NestLoop *loop = loop_over(axis);
  return loop != nullptr ? loop->step : max_extent;
}

void Nest::set_tile(size_t axis, int64_t extent) {
  NestLoop *loop = loop_over(axis);
  if (loop != nullptr && !loop->is_given()) loop->step = extent;
}

bool Nest::shares_rows() const {
  return std::ranges::count(loops, Mapping::Threads, &NestLoop::mapping) != 0;
}

const NestLoop *Nest::march() const {
  const auto found =
      std::ranges::find_if(loops, [&](const NestLoop &loop) { return !is_reduction(loop.axis); });
  return found == loops.end() || shares_rows() ? nullptr : &*found;
}

const StepAxis *Step::axis(Role role) const {
  const auto found = std::ranges::find(axes, role, &StepAxis::role);
  return found == axes.end() ? nullptr : &*found;
}

const StepAxis *Step::axis_along(size_t along) const {
  const auto found = std::ranges::find_if(
      axes, [&](const StepAxis &axis) { return axis.is_tiled() && axis.along == along; });
  return found == axes.end() ? nullptr : &*found;
}

std::vector<const StepAxis *> Step::stored_axes() const {
  std::vector<const StepAxis *> stored;
  for (const StepAxis &each : axes) {
    if (each.role != Role::Outer) stored.push_back(&each);
  }
  // Readers go along the columns. With none, the array's own order suits the step that fills it.
  const bool has_columns = axis(Role::Column) != nullptr;
  sort_by(stored, [&](const StepAxis *each) {
    return each->role == Role::Fixed ? Role::Outer : has_columns ? each->role : Role::Plane;
  });
  return stored;
}

std::vector<NestLoop> Step::loops_over(Role role) const {
  std::vector<NestLoop> own = loops;
  std::erase_if(own, [&](const NestLoop &loop) { return axes[loop.axis].role != role; });
  return own;
}

int64_t Step::share(Role role) const {
  const std::vector<NestLoop> own = loops_over(role);
  return own.empty() ? 1 : own[0].step;
}

int64_t Step::run() const {
  const std::vector<NestLoop> own = loops_over(Role::Column);
  return own.size() > 1 && own.back().mapping == Mapping::Lanes ? own.end()[-2].step : 1;
}

bool Step::has_lanes() const {
  return std::ranges::count(loops, Mapping::Lanes, &NestLoop::mapping) != 0;
}

bool Step::is_transposed() const {
  const StepAxis *column = axis(Role::Column);
  return is_copy() && column != nullptr && axis(Role::Row) > column;
}

Exprs point_of(const Step &step) {
  Exprs point;
  for (const StepAxis &axis : step.axes) point.push_back(value_of(axis.var));
  return point;
}

size_t steps_together(std::span<const Step> steps, size_t level) {
  const std::vector<size_t> &around = steps[0].computed_in;
  const auto follows = [&](const Step &step) {
    if (around.size() <= level) return step.shares_loops;
    return step.computed_in.size() > level && step.computed_in[level] == around[level];
  };
  return static_cast<size_t>(std::find_if_not(steps.begin() + 1, steps.end(), follows) -
                             steps.begin());
}

std::vector<Step *> Group::all_steps() { return steps_of<Step>(*this); }

std::vector<const Step *> Group::all_steps() const { return steps_of<const Step>(*this); }

std::vector<ArrayId> Group::written() const {
  std::vector<ArrayId> arrays = output().arrays;
  if (finish) llvm::append_range(arrays, finish->arrays);
  return arrays;
}

const StripPart *Group::strip_part(size_t axis) const {
  const auto part = std::ranges::find(strip, axis, &StripPart::axis);
  return part == strip.end() ? nullptr : &*part;
}

Exprs Group::expressions() const {
  Exprs values = nest.domain;
  for (const StripPart &part : strip) values.insert(values.end(), {part.step, part.lo, part.hi});
  for (const ReductionRange &range : nest.reductions)
    values.insert(values.end(), {range.start, range.end});
  for (const Step *step : all_steps()) {
    values.push_back(step->value);
    if (step->border_fill) values.push_back(step->border_fill->value);
    for (const StepAxis &axis : step->axes) {
      if (axis.end) values.push_back(axis.end);
    }
  }
  return values;
}

const Step *Group::staging(ArrayId array) const {
  for (size_t i = 0; i + 1 < steps.size(); i++) {
    if (steps[i].arrays[0] == array) return &steps[i];
  }
  for (const RowStage &stage : row_stages) {
    if (stage.result.arrays[0] == array) return &stage.result;
  }
  return nullptr;
}

const std::string &Group::axis_name(size_t axis) const {
  return (nest.is_reduction(axis) ? nest.reduction(axis).var : output().axes[axis].var)->name;
}

int64_t Group::tile(Role role) const {
  const StepAxis *axis = output().axis(role);
  return axis != nullptr ? nest.tile(axis->along) : 1;
}

int64_t Group::tile_points(bool is_for_slice) const {
  int64_t points = 1;
  for (const StepAxis &axis : output().axes) {
    if (axis.is_tiled() && (!is_for_slice || &axis != marched_axis(output())))
      points = std::min<int64_t>(points * nest.tile(axis.along), INT32_MAX);
  }
  return points;
}

void Group::set_tile(Role role, int64_t extent) {
  if (const StepAxis *axis = output().axis(role)) nest.set_tile(axis->along, extent);
}

bool Group::is_given(Role role) const {
  const StepAxis *axis = output().axis(role);
  const NestLoop *loop = axis != nullptr ? nest.loop_over(axis->along) : nullptr;
  return loop != nullptr && loop->is_given();
}

Span Group::given_tile() const {
  for (const NestLoop &loop : llvm::concat<const NestLoop>(nest.tiles, nest.loops)) {
    if (loop.is_given()) return loop.given;
  }
  return {};
}

bool Group::takes_whole_rows() const {
  const StepAxis *column = steps.empty() ? nullptr : output().axis(Role::Column);
  return nest.shares_rows() || (column != nullptr && nest.loop_over(column->along) == nullptr);
}

bool Group::runs_down() const {
  const StepAxis *row = output().axis(Role::Row);
  return nest.shares_rows() && row != nullptr && nest.loops.back().axis == row->along;
}

bool Group::is_in_reduction(const Step &step) const {
  return std::ranges::any_of(step.computed_in,
                             [&](size_t axis) { return nest.is_reduction(axis); });
}

const StepAxis *Group::marched_axis(const Step &step) const {
  const NestLoop *march = nest.march();
  return march != nullptr && llvm::is_contained(step.computed_in, march->axis)
             ? step.axis_along(march->axis)
             : nullptr;
}

bool Group::is_ring(const Step &step) const {
  const StepAxis *axis = marched_axis(step);
  return axis != nullptr &&
         std::ranges::find(step.computed_in, axis->along) - step.computed_in.begin() <=
             static_cast<ptrdiff_t>(step.stored_in);
}

}  // namespace sluice
