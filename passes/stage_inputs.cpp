// A GPU copies an array that it reads several times to shared memory, border and all. Vector code
// copies every array that it reads along rows to aligned line buffers.
#include <algorithm>
#include <set>
#include <utility>

#include "passes/cost_model.h"
#include "passes/hvx/vector_row.h"
#include "passes/passes.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr double least_reads_to_share = 3;

/// Reads of one array that differ only in how far they are from the tile's row and column.
struct Window {
  /// One of the reads, with null where its index follows the row or the column.
  Exprs plane;
  std::vector<Role> roles;
  /// Each with the indices that the copy has: the outer axes, the row and the column.
  std::vector<Use> uses;
};

class InputStager {
 public:
  InputStager(Program &program, Group &group, const Target &target)
      : program_(program), group_(group), target_(target) {}

  void run() {
    std::set<ArrayId> arrays;
    for (const Step &step : group_.steps) {
      for_each_node(step.value, [&](const Expr &e) {
        if (e->op == Op::Read && group_.staging(e->array) == nullptr) arrays.insert(e->array);
      });
    }
    // A recurrence reads what it has just stored.
    if (group_.update) arrays.erase(*group_.update);
    for (const ArrayId id : arrays) {
      // Each copy changes the steps, and with them the uses that are left.
      for (size_t refused = 0;;) {
        const std::vector<Window> windows = windows_of(id);
        if (refused == windows.size()) break;
        if (!copy(id, windows[refused])) refused++;
      }
    }
  }

 private:
  [[nodiscard]] std::optional<Window> window_of(const Use &use) const {
    Window window{.plane = use.read->args};
    Exprs indices;
    for (const StepAxis &axis : group_.output().axes) {
      if (axis.role == Role::Outer) indices.push_back(value_of(axis.var));
    }
    for (const Role role : {Role::Row, Role::Column}) {
      const auto follows = [&](const Expr &index) {
        return index && offset_of(*use.step, index).value_or(Offset{}).follows(role);
      };
      const auto index = std::ranges::find_if(window.plane, follows);
      if (index == window.plane.end()) continue;
      indices.push_back(std::exchange(*index, nullptr));
      window.roles.insert(std::ranges::find(window.plane.begin(), index, nullptr) == index
                              ? window.roles.begin()
                              : window.roles.end(),
                          role);
    }
    const auto varies = [&](const Expr &node) {
      if (node->op != Op::Variable) return node->op == Op::Read;
      const auto axis = std::ranges::find(group_.output().axes, node->vars[0], &StepAxis::var);
      return !node->vars[0]->is_entry &&
             (axis == group_.output().axes.end() || axis->role != Role::Outer);
    };
    if (use.is_guarded || std::ranges::any_of(window.plane, [&](const Expr &index) {
          return index && contains(index, varies);
        }))
      return std::nullopt;
    window.uses = {use};
    window.uses[0].read = with_args(use.read, indices);
    return window;
  }

  static bool is_same_plane(const Window &a, const Window &b) {
    return a.roles == b.roles &&
           std::ranges::equal(a.plane, b.plane, [](const Expr &x, const Expr &y) {
             return x && y ? equal(x, y) : x == y;
           });
  }

  [[nodiscard]] std::vector<Window> windows_of(ArrayId id) const {
    std::vector<Window> windows;
    for (const Use &use : uses_of(group_, id)) {
      const std::optional<Window> own = use.step->is_copy ? std::nullopt : window_of(use);
      if (!own) continue;
      const auto same = std::ranges::find_if(
          windows, [&](const Window &window) { return is_same_plane(window, *own); });
      if (same == windows.end()) {
        windows.push_back(*own);
      } else {
        same->uses.push_back(own->uses[0]);
      }
    }
    return windows;
  }

  bool copy(ArrayId id, const Window &window) {
    const Array source = program_[id];
    std::vector<std::string> names;
    for (const StepAxis &axis : group_.output().axes) {
      if (axis.role != Role::Fixed) names.push_back(axis.var->name);
    }
    if (window.uses[0].read->args.size() != names.size()) return false;
    std::variant<Step, std::string> cover = covering_step(group_, window.uses, names);
    Step *step = std::get_if<Step>(&cover);
    if (step == nullptr) return false;

    Array tile{.name = source.name + position_suffix({}, without_nulls(window.plane)),
               .type = source.type,
               .span = source.span,
               .range = source.range};
    const bool pays = target_.selects_vectors ||
                      reads_per_point(group_, window.uses, target_) >= least_reads_to_share;
    if (!pays || !has_room_for(program_, group_, *step, tile.storage_type(), target_)) return false;

    for (const StepAxis &axis : step->axes) tile.indices.push_back(axis.var);
    Exprs indices = window.plane;
    for (const Role role : window.roles)
      *std::ranges::find(indices, nullptr) = value_of(step->axis(role)->var);
    step->value = read(id, source.type, indices);
    step->is_copy = true;
    step->arrays = {program_.add(std::move(tile))};
    redirect(id, window, step->arrays[0]);
    group_.steps.insert(group_.steps.begin(), std::move(*step));
    return true;
  }

  static Exprs without_nulls(Exprs list) {
    std::erase(list, nullptr);
    return list;
  }

  void redirect(ArrayId id, const Window &window, ArrayId tile) {
    for (Step &step : group_.steps) {
      if (step.is_copy) continue;
      step.value = rewrite(step.value, [&](const Expr &e) {
        const std::optional<Window> own =
            e->op == Op::Read && e->array == id ? window_of({&step, e}) : std::nullopt;
        const auto is_covered = [&](const Use &use) {
          return use.step == &step && equal(use.read, own->uses[0].read);
        };
        return own && is_same_plane(*own, window) && std::ranges::any_of(window.uses, is_covered)
                   ? read(tile, e->type, own->uses[0].read->args)
                   : e;
      });
    }
  }

  Program &program_;
  Group &group_;
  const Target &target_;
};

}  // namespace

void stage_inputs(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Group &group : lowered.plan.groups) {
      Group staged = group;
      if (target.is_gpu || (target.selects_vectors && !group.update))
        InputStager(module.program, staged, target).run();
      if (target.selects_vectors) group.scalar_reason = obstacle_to_vectors(module.program, staged);
      if (group.scalar_reason.empty()) group = std::move(staged);
      group.uses_vectors = target.selects_vectors && group.scalar_reason.empty();

      while (fast_bytes_of(module.program, group, target, group.tile_width) > target.fast_bytes)
        group.tile_width /= 2;
      group.fast_bytes = fast_bytes_of(module.program, group, target, group.tile_width);
    }
  }
}

}  // namespace sluice
