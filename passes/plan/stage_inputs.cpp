// A GPU copies an array that it reads several times to shared memory, border and all. Other targets
// copy what a schedule names.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <set>

#include "passes/plan/cost_model.h"

#include "passes/analysis/symbolic.h"
#include "passes/plan/passes.h"
#include "passes/plan/queues.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/staging.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr size_t channels = SIZE_MAX;

/// Reads of one array that differ only in how far they are from the point being computed.
struct Window {
  /// One of the reads, with null where its index moves within a tile, or is a pixel's channel.
  Exprs plane;
  /// For each of those, the nest's axis that it follows, or `channels`.
  std::vector<size_t> axes;
  /// Each with the indices that the copy has: the outer axes that it depends on, then the others.
  std::vector<Use> uses;
  /// Whether any is under a guard. The copy must then be safe wherever the guard might not hold.
  bool is_guarded = false;
};

class InputStager {
 public:
  InputStager(Program &program, const PlannedPipeline &own, Group &group, const Target &target)
      : program_(program),
        plan_(own.plan),
        schedule_(own.pipeline.schedule),
        group_(group),
        target_(target) {}

  void run() {
    std::set<ArrayId> arrays;
    for (const Step *step : group_.all_steps()) {
      for_each_node(step->value, [&](const Expr &e) {
        if (e->op == Op::Read && !e->args.empty() && group_.staging(e->array) == nullptr)
          arrays.insert(e->array);
      });
    }
    // Those that the schedule names get their room first.
    for (const bool is_named : {true, false}) {
      for (const ArrayId id : arrays) {
        line_ = staging_line(program_, schedule_, program_[id], group_);
        if (is_named ? line_ != nullptr
                     : line_ == nullptr && target_.is_gpu && !group_.is_contraction)
          stage(id);
      }
    }
  }

  /// For each line that names an array which the kernel reads: what would keep it from being
  /// copied.
  std::map<const Directive *, std::string> obstacles;

 private:
  void stage(ArrayId id) {
    obstacle_ =
        "a kernel reads it at places that are no fixed distance from the point being computed";
    // What a block copies and does not need may be another block's to store.
    if (plan_.homes.contains(id) &&
        std::ranges::any_of(
            group_.written(),
            [&](ArrayId output) { return plan_.homes.at(output) == plan_.homes.at(id); }) &&
        (target_.is_gpu || group_.is_update)) {
      obstacle_ = fmt::format("{} updates it in place", group_.name);
    } else {
      // Each copy changes the steps, and with them the uses that are left.
      for (size_t refused = 0;;) {
        const std::vector<Window> windows = windows_of(id);
        if (refused == windows.size()) break;
        if (!copy(id, windows[refused])) refused++;
      }
      copy_table(id);
    }
    if (line_ != nullptr) obstacles[line_] = obstacle_;
  }

  [[nodiscard]] std::vector<Use> direct_uses(ArrayId id) const {
    std::vector<Use> uses = uses_of(group_, id);
    std::erase_if(uses, [](const Use &use) { return use.step->is_copy(); });
    return uses;
  }

  void copy_table(ArrayId id) {
    const std::vector<Use> uses = direct_uses(id);
    const Array source = program_[id];
    std::optional<Step> step =
        uses.empty() ? std::nullopt : table_step(group_, uses, source, target_);
    if (!step || uses.size() != uses_of(group_, id).size()) return;
    step->source = id;
    step->arrays = {id};
    int64_t points = 1;
    for (const StepAxis &axis : step->axes) points *= axis.halo() + 1;
    const auto tile_points = static_cast<double>(group_.tile_points());
    const bool pays =
        source.kind != Array::Kind::Table &&
        !(group_.is_update && program_[group_.result].is_recurrence) &&
        reads_per_point(group_, uses, target_) * tile_points >=
            gpu::least_reads_of_table * static_cast<double>(points) &&
        (uses.size() > most_channels || !std::ranges::all_of(uses[0].read->args, is_entry_value));
    if ((!pays && line_ == nullptr) ||
        !has_room_for(program_, group_, *step, source.storage_type(), target_))
      return;
    const ArrayId table = program_.add({.name = source.name,
                                        .type = source.type,
                                        .shape = source.shape,
                                        .borders = source.borders,
                                        .indices = implicit_indices(source.rank()),
                                        .span = source.span,
                                        .range = source.range});
    for (Step *each : group_.all_steps()) {
      each->value = rewrite(each->value, [&](const Expr &e) {
        return e->op == Op::Read && e->array == id ? with_array(e, table) : e;
      });
    }
    step->arrays = {table};
    step->value = read(id, source.type, point_of(*step));
    group_.steps.insert(group_.steps.begin(), std::move(*step));
  }

  /// Which of the nest's axes an index follows, if it is not part of the choice of plane.
  [[nodiscard]] std::optional<size_t> axis_of(const Use &use, size_t axis) const {
    const Expr &index = use.read->args[axis];
    const std::optional<Offset> offset =
        target_.is_gpu ? scaled_offset_of(*use.step, index) : offset_of(*use.step, index);
    if (!offset) return std::nullopt;
    if (offset->axis != nullptr) {
      const bool is_split =
          group_.nest.is_reduction(offset->axis->along) && offset->lo != offset->hi;
      return offset->axis->is_tiled() || is_split ? std::optional(offset->axis->along)
                                                  : std::nullopt;
    }
    const Exprs &shape = program_[use.read->array].shape;
    const bool is_channel =
        axis + 1 == shape.size() && as_integer(shape[axis]).value_or(max_extent) <= most_channels;
    return is_channel ? std::optional(channels) : std::nullopt;
  }

  [[nodiscard]] std::optional<Window> window_of(const Use &use) const {
    Window window{.plane = use.read->args};
    Exprs moving;
    for (size_t axis = 0; axis < window.plane.size(); axis++) {
      const std::optional<size_t> along = axis_of(use, axis);
      if (!along || llvm::is_contained(window.axes, *along)) continue;
      window.axes.push_back(*along);
      moving.push_back(std::exchange(window.plane[axis], nullptr));
    }
    Exprs indices;
    const Expr plane = tuple(without_nulls(window.plane));
    for (const StepAxis &axis : use.step->axes) {
      if (axis.role == Role::Outer && uses(plane, axis.var)) indices.push_back(value_of(axis.var));
    }
    const auto varies = [&](const Expr &node) {
      if (node->op != Op::Variable) return node->op == Op::Read;
      return !node->vars[0]->is_entry && !uses(tuple(indices), node->vars[0]);
    };
    if ((use.is_guarded && !target_.is_gpu && !has_split_reduction(group_)) ||
        contains(plane, varies))
      return std::nullopt;
    window.is_guarded = use.is_guarded;
    llvm::append_range(indices, moving);
    window.uses = {use};
    window.uses[0].read = with_args(use.read, indices);
    window.uses[0].is_guarded = false;
    return window;
  }

  [[nodiscard]] bool is_same_plane(const Window &a, const Window &b) const {
    return a.axes == b.axes &&
           group_.is_in_reduction(*a.uses[0].step) == group_.is_in_reduction(*b.uses[0].step) &&
           a.uses[0].read->args.size() == b.uses[0].read->args.size() &&
           std::ranges::equal(a.plane, b.plane, [](const Expr &x, const Expr &y) {
             return x && y ? equal(x, y) : x == y;
           });
  }

  [[nodiscard]] std::vector<Window> windows_of(ArrayId id) const {
    std::vector<Window> windows;
    for (const Use &use : uses_of(group_, id)) {
      const std::optional<Window> own = use.step->is_copy() ? std::nullopt : window_of(use);
      if (!own) continue;
      const auto same = std::ranges::find_if(
          windows, [&](const Window &window) { return is_same_plane(window, *own); });
      if (same == windows.end()) {
        windows.push_back(*own);
      } else {
        same->uses.push_back(own->uses[0]);
        same->is_guarded = same->is_guarded || own->is_guarded;
      }
    }
    return windows;
  }

  /// Where a table can be had, it serves more reads.
  [[nodiscard]] bool takes_any_axes(ArrayId id) const {
    return has_split_reduction(group_) ||
           (line_ != nullptr && !table_step(group_, direct_uses(id), program_[id], target_));
  }

  bool copy(ArrayId id, const Window &window) {
    const Array source = program_[id];
    const size_t outer = window.uses[0].read->args.size() - window.axes.size();
    std::vector<std::string> names(outer, "plane");
    for (const size_t along : window.axes)
      names.push_back(along == channels ? "c" : group_.axis_name(along));
    std::variant<Step, Obstacle> cover =
        covering_step(group_, window.uses, names, target_, takes_any_axes(id));
    Step *step = std::get_if<Step>(&cover);
    if (step == nullptr) {
      obstacle_ = std::get<Obstacle>(cover).reason;
      return false;
    }
    step->source = id;
    step->arrays = {id};

    Array tile{.name = source.name + position_suffix({}, without_nulls(window.plane)),
               .type = source.type,
               .span = source.span,
               .range = source.range};
    if (line_ == nullptr && !pays(window, *step)) return false;
    // With borders of both kinds, an empty array has values in some places and not in others.
    if (window.is_guarded &&
        std::ranges::any_of(source.borders,
                            [](const Border &border) { return border.outside != nullptr; }) &&
        std::ranges::any_of(source.borders, [](const Border &border) { return !border.outside; }))
      return false;
    const std::optional<QueueAndSlice> star =
        target_.is_gpu && line_ == nullptr
            ? split_star(group_, *step, window.uses, bytes_of(source.type))
            : std::nullopt;
    const auto fits = [&](const Step &each) {
      return has_room_for(program_, group_, each, tile.storage_type(), target_);
    };
    // A ring is faster where it fits: all of a slice's loads are in flight at once.
    if (star && (!star->slice || (!fits(*step) && fits(*star->slice)))) {
      add_star(id, window, tile, *star);
      return true;
    }
    if (!fits(*step)) {
      if (line_ != nullptr)
        throw line_->refusal(fmt::format("the {} KiB of fast memory of {} would not hold it",
                                         target_.fast_bytes / 1024, group_.name));
      return false;
    }
    fill_in(id, window, tile, *step);
    redirect(id, window, [&](const Step &, const Exprs &) { return step->arrays[0]; });
    group_.steps.insert(group_.steps.begin(), std::move(*step));
    return true;
  }

  /// Gives a step that copies the window its array and its value.
  void fill_in(ArrayId id, const Window &window, Array tile, Step &step) {
    for (const StepAxis &axis : step.axes) tile.indices.push_back(axis.var);
    Exprs indices = window.plane;
    for (const StepAxis &axis : llvm::drop_begin(step.axes, step.axes.size() - window.axes.size()))
      *std::ranges::find(indices, nullptr) = value_of(axis.var);
    step.value = read(id, tile.type, indices);
    if (window.is_guarded) step.value = made_safe(step.value, step);
    step.arrays = {program_.add(std::move(tile))};
  }

  void add_star(ArrayId id, const Window &window, const Array &tile, QueueAndSlice star) {
    std::vector<Step> steps{star.queue};
    if (star.slice) steps.push_back(*star.slice);
    for (Step &step : steps) fill_in(id, window, tile, step);
    if (star.slice) steps.back().centre = steps[0].arrays[0];
    redirect(id, window, [&](const Step &reader, const Exprs &indices) {
      return (star.is_in_queue(reader, indices) ? steps.front() : steps.back()).arrays[0];
    });
    group_.steps.insert(group_.steps.begin(), steps.begin(), steps.end());
  }

  /// A copy also lets a kernel that reads down columns, or reads every other one, load whole rows.
  [[nodiscard]] bool pays(const Window &window, const Step &copy) const {
    // The slices of a march serve one another, however large the halo around each is.
    const StepAxis *marched = group_.marched_axis(copy);
    if (marched != nullptr && marched->role == Role::Plane && marched->halo() > 1 &&
        window.uses.size() > 2)
      return true;
    const double reads =
        reads_per_point(group_, window.uses, target_) / density_of(group_, copy, target_);
    // A recurrence makes its guarded reads once, before its loop.
    const bool is_recurrence = group_.is_update && program_[group_.result].is_recurrence;
    if (window.is_guarded &&
        ((window.uses.size() == 1 && !has_split_reduction(group_)) || is_recurrence))
      return false;
    return reads >= gpu::least_reads_to_share || copy.is_transposed() ||
           (copy.axis(Role::Column) != nullptr && copy.axis(Role::Column)->zoom > 0 &&
            reads > 0.75);
  }

  /// `access` where it has a value, and elsewhere any that is in range.
  [[nodiscard]] Expr made_safe(const Expr &access, const Step &step) const {
    const Array &array = program_[access->array];
    Exprs tests;
    // Only an axis that has an element can bring an index back to one.
    const auto require_element = [&](const Expr &extent) {
      if (!Prover(group_.nest.domain).is_nonnegative(exact_value(extent) - 1))
        add_unique(tests, make(Op::Inside, {integer(0), extent}));
    };
    for_each_node(access, [&](const Expr &e) {
      if (is_index_remap(e->op)) require_element(e->args[1]);
    });
    for (const auto &[index, extent] : llvm::zip(access->args, array.shape)) {
      if (stays_inside(program_, group_, step, index, extent)) continue;
      if (array.borders.empty()) {
        tests.push_back(make(Op::Inside, {index, extent}));
      } else if (!array.borders[0].outside) {
        require_element(extent);
      }
    }
    if (tests.empty()) return access;
    return make({.op = Op::Select,
                 .type = access->type,
                 .args = {join(Op::And, tests), access, filler_for(array)},
                 .guards = true});
  }

  static Exprs without_nulls(Exprs list) {
    std::erase(list, nullptr);
    return list;
  }

  void redirect(ArrayId id, const Window &window,
                llvm::function_ref<ArrayId(const Step &, const Exprs &)> tile_for) {
    for (Step &step : group_.steps) {
      if (step.is_copy()) continue;
      step.value = rewrite(step.value, [&](const Expr &e) {
        const std::optional<Window> own =
            e->op == Op::Read && e->array == id ? window_of({&step, e}) : std::nullopt;
        const auto is_covered = [&](const Use &use) {
          return use.step == &step && equal(use.read, own->uses[0].read);
        };
        return own && is_same_plane(*own, window) && std::ranges::any_of(window.uses, is_covered)
                   ? read(tile_for(step, own->uses[0].read->args), e->type, own->uses[0].read->args)
                   : e;
      });
    }
  }

  Program &program_;
  const Plan &plan_;
  const Schedule &schedule_;
  Group &group_;
  const Target &target_;

  /// For the array at hand: the line that names it, and what last kept it from being copied.
  const Directive *line_ = nullptr;
  std::string obstacle_;
};

/// Each tile of the array must hold one value of the line's variable.
void check_per(const Program &program, const Group &group, const Directive &line) {
  if (line.kind != Directive::Kind::Stage || line.axes.empty() ||
      steps_holding(program, group, line.array).empty())
    return;
  for (const StepAxis &axis : group.output().axes) {
    if (axis.var->name == line.axes[0].name && axis.role != Role::Outer)
      throw line.refusal(
          fmt::format("the tile of {} spans several values of {}", group.name, axis.var->name));
  }
}

}  // namespace

void stage_inputs(Planned &planned, const Target &whole_target) {
  Program &program = planned.program;
  for (PlannedPipeline &own : planned.pipelines) {
    std::map<const Directive *, std::string> obstacles;
    for (Group &group : own.plan.groups) {
      const Target &target = group.runs_on(whole_target);
      InputStager stager(program, own, group, target);
      stager.run();
      obstacles.merge(stager.obstacles);
      for (const Directive &line : own.pipeline.schedule) check_per(program, group, line);
    }
    // A line is honoured if any kernel can stage the array.
    for (const auto &entry : obstacles) {
      if (std::ranges::none_of(own.plan.groups, [&](const Group &group) {
            return !steps_holding(program, group, entry.first->array).empty();
          }))
        throw entry.first->refusal(entry.second);
    }
  }
}

}  // namespace sluice
