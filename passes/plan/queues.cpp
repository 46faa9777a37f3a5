#include "passes/plan/queues.h"

#include "passes/analysis/offsets.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;
using Place = std::map<Role, int64_t>;

/// How far a read is from the reader's point along each tiled axis. Empty unless all are fixed.
Place place_of(const Step &held, const Step &reader, const Exprs &indices) {
  Place place;
  for (const StepAxis &axis : held.axes) {
    if (!axis.is_tiled()) continue;
    const std::optional<Offset> offset = offset_of(reader, indices[held.position_of(axis)]);
    if (!offset || offset->lo != offset->hi) return {};
    place[axis.role] = offset->lo;
  }
  return place;
}

/// Has the step cover the tile's own points along an axis, that far from them.
void narrow(const Group &group, Step &step, Role role, int64_t offset) {
  StepAxis &axis = step.axes[step.position_of(*step.axis(role))];
  StepAxis own = axis;
  own.lo = own.hi = own.first = offset;
  // Across the tile it keeps its end, since points past the domain are the halo of those before.
  if (role == Role::Plane) own.end = plus(group.nest.domain[axis.along], offset);
  axis = make_axis(group, axis.var->name, own);
}

}  // namespace

bool QueueAndSlice::is_in_queue(const Step &reader, const Exprs &indices) const {
  Place place = place_of(queue, reader, indices);
  return place[Role::Row] == queue.axis(Role::Row)->lo &&
         place[Role::Column] == queue.axis(Role::Column)->lo;
}

std::optional<QueueAndSlice> split_star(const Group &group, const Step &ring,
                                        const std::vector<Use> &uses, int element_bytes) {
  const StepAxis *marched = group.marched_axis(ring);
  if (marched == nullptr || marched->role != Role::Plane || marched->halo() == 0 ||
      !group.is_ring(ring) || !group.nest.reductions.empty() || ring.axis(Role::Row) == nullptr ||
      ring.axis(Role::Column) == nullptr || ring.axis(Role::Row) > ring.axis(Role::Column) ||
      ring.axis(Role::Fixed) != nullptr || group.output().axis(Role::Fixed) != nullptr ||
      std::ranges::count(group.output().axes, Role::Plane, &StepAxis::role) > 1 ||
      ring.live_slices * std::max(element_bytes, 4) > gpu::most_queue_bytes)
    return std::nullopt;
  std::vector<Place> places;
  for (const Use &use : uses) {
    if (use.step != &group.output() ||
        places.emplace_back(place_of(ring, *use.step, use.read->args)).empty())
      return std::nullopt;
  }
  for (const Place &centre : places) {
    const auto is_on_axis = [&](const Place &place) {
      return place.at(Role::Row) == centre.at(Role::Row) &&
             place.at(Role::Column) == centre.at(Role::Column);
    };
    const auto around = std::ranges::find_if_not(places, is_on_axis);
    if (!std::ranges::all_of(places, [&](const Place &place) {
          return is_on_axis(place) || place.at(Role::Plane) == around->at(Role::Plane);
        }))
      continue;
    QueueAndSlice both{ring};
    both.queue.is_queue = true;
    for (const Role role : {Role::Row, Role::Column})
      narrow(group, both.queue, role, centre.at(role));
    if (around == places.end()) return both;
    Step &slice = both.slice.emplace(ring);
    narrow(group, slice, Role::Plane, around->at(Role::Plane));
    slice.live_slices = 1;
    return both;
  }
  return std::nullopt;
}

}  // namespace sluice
