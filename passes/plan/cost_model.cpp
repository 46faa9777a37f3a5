#include "passes/plan/cost_model.h"

#include <algorithm>
#include <bit>

#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr double division_work = 4;
constexpr double library_call_work = 20;
/// A store to fast memory, and the loop or barrier that goes with it.
constexpr double staging_work = 5;
/// On HVX it also takes the loop around it out of registers, and ends the pairing of rows.
constexpr double hvx_staging_work = 10;
constexpr double memory_work = 16;
constexpr double memory_work_per_byte = 4;
constexpr double launch_work = 500'000;
/// A GPU gets through far more in the time of a launch, or of a byte's way to memory and back.
constexpr double gpu_launch_work = 8'000'000;
constexpr double gpu_memory_work_per_byte = 16;
/// How many points share a value that is computed outside a step's inner loop.
constexpr double points_per_row = 1024;
constexpr double points_per_thread = 8;
constexpr int64_t least_long_range = 128;
/// Below this, an image is as a level of a pyramid, whose launch is charged in proportion.
constexpr double least_charged_points = 512 * 512;

bool is_power_of_two(const Expr &e) {
  return std::has_single_bit(static_cast<uint64_t>(as_integer(e).value_or(0)));
}

bool leaves_inner_loop(const Use &use, const Target &target) {
  return !use.is_guarded && use.repeats == 1 && !contains(use.read, [&](const Expr &node) {
    if (node->op != Op::Variable || node->vars[0]->is_entry) return false;
    const auto axis = std::ranges::find(use.step->axes, node->vars[0], &StepAxis::var);
    return axis == use.step->axes.end() ||
           (axis->role != Role::Outer && axis->role != Role::Round &&
            (axis->role != Role::Row || target.is_gpu));
  });
}

/// What is the same for all of a point's channels is computed before the loop over them.
double channels_sharing(const Use &use, const Target &target) {
  if (target.selects_vectors || use.is_guarded || use.repeats != 1) return 1;
  double channels = 1;
  for (const StepAxis &axis : use.step->axes) {
    if (axis.role != Role::Fixed) continue;
    if (uses(use.read, axis.var)) return 1;
    channels *= static_cast<double>(axis.halo() + 1);
  }
  return channels;
}

}  // namespace

double work_of(const Program &program, const Expr &e) {
  if (e->op == Op::Reduce) return points_of(e) * (work_of(program, e->args.back()) + 1);
  double work = 0;
  for (const Expr &arg : e->args) {
    // A constant offset in an index costs nothing: it is part of the address.
    const bool is_address = e->op == Op::Read &&
                            std::ranges::all_of(linearize(arg).terms, [](const Linear::Term &term) {
                              return term.atom->op == Op::Variable;
                            });
    if (!is_address) work += work_of(program, arg);
  }
  switch (e->op) {
    case Op::Constant:
    case Op::Variable:
    case Op::Tuple:
    case Op::Let: return work;
    case Op::Cast: return work + (is_float(e->type) == is_float(e->args[0]->type) ? 0 : 1);
    case Op::Call: return work + work_of(program, program[e->function].body);
    case Op::Extern: return work + library_call_work;
    case Op::Div:
    case Op::Mod: return work + (is_power_of_two(e->args[1]) ? 1 : division_work);
    case Op::Sqrt:
    case Op::Rsqrt: return work + division_work;
    default: return work + (is_transcendental(e->op) ? library_call_work : 1);
  }
}

bool is_long(const ReductionRange &range) {
  return range.count().value_or(max_extent) >= least_long_range;
}

bool has_long_reduction(const Expr &e) {
  return contains(e, [](const Expr &node) {
    return node->op == Op::Reduce && std::ranges::any_of(ranges_of(node), is_long);
  });
}

bool must_keep_order(const Program &program, const Expr &reduction) {
  return program.is_strict && is_float(reduction->type) &&
         (reduction->reduction == Reduction::Sum || reduction->reduction == Reduction::Prod);
}

double typical_points(const Exprs &shape) {
  double points = 1;
  for (const Expr &extent : shape) points *= std::max(typical_value(extent), 1.0);
  return points;
}

double density_of(const Group &group, const Step &step, const Target &target) {
  double density = 1;
  if (step.axis(Role::Column) == nullptr && group.output().axis(Role::Column) != nullptr) {
    const bool is_table = step.axis(Role::Row) == nullptr && step.axis(Role::Fixed) != nullptr;
    density /= is_table ? static_cast<double>(group.tile_height * group.tile_width)
                        : typical_points({group.domain.back()});
  }
  const auto scale = [&](const StepAxis &axis, int64_t extent) {
    density *= static_cast<double>(axis.zoomed(extent) + axis.halo()) / static_cast<double>(extent);
  };
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) scale(axis, 1);
    if (axis.role == Role::Row) scale(axis, group.tile_height);
    if (axis.role == Role::Column)
      scale(axis, target.is_gpu || group.given_tile ? group.tile_width : target.least_tile_width);
  }
  for (const StepAxis &axis : group.output().axes) {
    if (axis.role == Role::Fixed) density /= static_cast<double>(axis.halo() + 1);
  }
  if (step.is_in_rounds) density *= points_of(reduce(Reduction::Each, group.rounds, tuple({})));
  return density;
}

double reads_per_point(const Group &group, const std::vector<Use> &uses, const Target &target) {
  double reads = 0;
  for (const Use &use : uses) {
    const bool is_shared = !use.step->axes.empty() && leaves_inner_loop(use, target);
    const bool is_for_row =
        group.spans_rows && !sluice::uses(use.read, group.output().axis(Role::Column)->var);
    const double sharers = target.is_gpu ? points_per_thread : points_per_row;
    reads += use.repeats * density_of(group, *use.step, target) /
             (is_shared || is_for_row ? sharers : channels_sharing(use, target));
  }
  return reads;
}

double cost_of_inlining(const Group &group, const std::vector<Use> &uses, double work,
                        const Target &target) {
  return typical_points(group.domain) * reads_per_point(group, uses, target) * work;
}

double cost_of_staging(const Group &group, const std::vector<Use> &uses, const Step &step,
                       double work, const Target &target) {
  return cost_of_inlining(group, uses, 1, target) +
         typical_points(group.domain) * density_of(group, step, target) *
             (work + (target.id == Target::Id::Hvx ? hvx_staging_work : staging_work));
}

double cost_of_memory(const Exprs &shape, Type storage, double work, const Target &target) {
  // Otherwise each level would be inlined into the next, and the code would grow without end.
  const bool is_image =
      std::ranges::count_if(shape, [](const Expr &extent) { return !as_integer(extent); }) > 1;
  const double share = is_image ? std::min(typical_points(shape) / least_charged_points, 1.0) : 1;
  return share * (target.is_gpu ? gpu_launch_work : launch_work) +
         typical_points(shape) *
             (work + memory_work +
              (target.is_gpu ? gpu_memory_work_per_byte : memory_work_per_byte) *
                  bytes_of(storage));
}

}  // namespace sluice
