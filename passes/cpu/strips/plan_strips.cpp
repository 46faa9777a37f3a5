// Where stages cannot share a kernel, a thread can still take several kernels through one strip.
// Their temporaries are then its own, and only as large as a strip needs.
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/strips/parts.h"
#include "passes/cpu/strips/producers.h"
#include "passes/cpu/suited_loops.h"
#include "passes/plan/cost_model.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

/// A strip's length along each axis of the last kernel, or 0 where it has all of the axis. Along a
/// reduction around the tile it is 1 if producers go inside that loop.
using Lengths = std::vector<int64_t>;

/// A strip's end must fit in the slack above max_extent.
constexpr int64_t longest_strip = 2 * extent_slack;

struct Choice {
  Lengths lengths;
  /// The last kernel, and then its producers.
  std::vector<const Producer *> members;
  double saving = -HUGE_VAL;
};

/// At everyday sizes. A stage that only some calls need is taken to be needed.
double extent_if_needed(const Expr &extent) {
  const bool may_be_empty = extent->op == Op::Select && is_integer_value(extent->args[1], 0);
  return std::max(typical_value(may_be_empty ? extent->args[2] : extent), 1.0);
}

Expr with_everyday_ranges(const Expr &value) {
  return rewrite(value, [](const Expr &e) {
    if (!is_reduce(e) || !std::ranges::all_of(llvm::drop_end(e->args), is_entry_value)) return e;
    std::vector<ReductionRange> ranges = ranges_of(e);
    for (ReductionRange &range : ranges)
      range = {range.var, integer(0),
               integer(static_cast<int64_t>(typical_value(count_of(range))))};
    return reduce(e->reduction, ranges, e->args.back());
  });
}

size_t position_of(const Body &body, size_t group) {
  const auto launches_it = [&](const Instruction &instruction) {
    return instruction.as<Launch>() != nullptr && instruction.as<Launch>()->group == group;
  };
  return static_cast<size_t>(std::ranges::find_if(body, launches_it) - body.begin());
}

class StripPlanner {
 public:
  StripPlanner(const Program &program, PlannedPipeline &own, Body &body, size_t position)
      : program_(program),
        plan_(own.plan),
        body_(body),
        producers_(producers_for(program, own, body, position)),
        last_(plan_.groups[producers_[0].group]),
        temporaries_(tile_temporaries(program, own, producers_[0].group)) {}

  void run() {
    if (producers_.size() == 1 && temporaries_.empty()) return;
    for (const Producer &producer : producers_) {
      const Group &group = plan_.groups[producer.group];
      for (const Expr &extent : group.nest.domain)
        extents_[producer.group].push_back(extent_if_needed(extent));
      for (const Step &step : group.steps)
        work_[producer.group] += density_of(group, step, host_target) *
                                 work_of(program_, with_everyday_ranges(step.value));
    }
    const Choice choice = temporaries_.empty() ? best_choice() : choice_of(tile_lengths());
    if (choice.saving > 0 || !temporaries_.empty()) apply(choice);
  }

 private:
  [[nodiscard]] Lengths tile_lengths() const {
    Lengths lengths(producers_[0].needs.size());
    for (const NestLoop &loop : last_.nest.tiles) lengths[loop.axis] = loop.step;
    return lengths;
  }

  [[nodiscard]] Lengths lengths_for(size_t axis) const {
    const Role role = last_.output().axes[axis].role;
    const int64_t tile = last_.nest.tile(axis);
    if (!producers_[0].needs[axis]) return {0};
    // A contraction has work for many threads even where its outer axes are short.
    if (role == Role::Outer && rows_for_block(last_, last_.output()) > 1) return {0, 1, 2, 4};
    if (role == Role::Outer) return {0, 1, 2, 4, 8, 16, 32};
    // A tile that was shaped for its work stays whole.
    const bool is_shaped = last_.is_given(role) ||
                           tile < (role == Role::Column ? tuning.tile_width : tuning.tile_height);
    if (is_shaped) return {0, tile, 2 * tile, 4 * tile, 8 * tile};
    if (role != Role::Column) return {0, 8, 16, 32, 64};
    return last_.output().axis(Role::Row) != nullptr ? Lengths{0, 128, 256, 512}
                                                     : Lengths{0, tile, 4 * tile};
  }

  /// Tries other lengths along one axis at a time, from each of a few shapes.
  [[nodiscard]] Choice best_choice() const {
    Choice best;
    const size_t rank = last_.nest.domain.size();
    for (const bool cuts_outer : {true, false}) {
      Lengths start(producers_[0].needs.size());
      for (size_t axis = 0; axis < rank; axis++) {
        const Role role = last_.output().axes[axis].role;
        if (producers_[0].needs[axis] && (role == Role::Row || (role == Role::Outer && cuts_outer)))
          start[axis] = lengths_for(axis)[role == Role::Row ? 2 : 1];
      }
      Choice choice = choice_of(start);
      for (size_t turn = 0; turn < 2 * rank; turn++) {
        Lengths lengths = choice.lengths;
        for (const int64_t length : lengths_for(turn % rank)) {
          lengths[turn % rank] = length;
          if (Choice other = choice_of(lengths); other.saving > choice.saving)
            choice = std::move(other);
        }
      }
      if (choice.saving > best.saving) best = std::move(choice);
    }
    for (const Lengths &lengths : lengths_for_iterations()) {
      Choice choice = choice_of(lengths);
      const auto goes_inside = [&](const Producer *member) {
        return !iterations_of(*member, lengths).empty();
      };
      if (choice.saving > best.saving &&
          std::ranges::any_of(llvm::drop_begin(choice.members), goes_inside))
        best = std::move(choice);
    }
    return best;
  }

  /// Such a strip is a tile, or a narrower one, since the tile holds the reductions' totals.
  [[nodiscard]] std::vector<Lengths> lengths_for_iterations() const {
    const StepAxis *column = last_.output().axis(Role::Column);
    if (last_.nest.reductions.empty() || column == nullptr) return {};
    Lengths lengths;
    for (const auto &[axis, need] : llvm::enumerate(producers_[0].needs)) {
      const bool is_reduction = last_.nest.is_reduction(axis);
      if (!need && !is_reduction && last_.output().axes[axis].role != Role::Fixed) return {};
      lengths.push_back(!need ? 0 : is_reduction ? 1 : last_.nest.tile(axis));
    }
    std::vector<Lengths> all{lengths};
    while (!last_.is_given(Role::Column) && (lengths[column->along] /= 2) >= least_strip_width)
      all.push_back(lengths);
    return all;
  }

  /// The reductions of the last kernel in whose loops the producer goes.
  [[nodiscard]] std::set<size_t> iterations_of(const Producer &producer,
                                               const Lengths &lengths) const {
    std::set<size_t> axes;
    for (const std::optional<Need> &need : producer.needs) {
      if (need && last_.nest.is_reduction(need->along) && lengths[need->along] > 0)
        axes.insert(need->along);
    }
    return axes;
  }

  /// Whether each strip needs a part of its own, and one that starts at a whole number.
  [[nodiscard]] bool follows(const Producer &producer, const Lengths &lengths) const {
    Lengths unmet = lengths;
    std::fill(unmet.begin() + std::ssize(last_.nest.domain), unmet.end(), 0);
    for (const std::optional<Need> &need : producer.needs) {
      if (!need) continue;
      if (lengths[need->along] % need->divisor != 0) return false;
      unmet[need->along] = 0;
    }
    return std::ranges::all_of(unmet, [](int64_t length) { return length == 0; });
  }

  /// For one strip, at everyday sizes.
  [[nodiscard]] std::vector<double> part_of(const Producer &producer,
                                            const Lengths &lengths) const {
    std::vector<double> extents = extents_.at(producer.group);
    for (const auto &[extent, need] : llvm::zip(extents, producer.needs)) {
      if (!need || lengths[need->along] == 0) continue;
      const int64_t step = lengths[need->along] * need->factor / need->divisor;
      extent =
          std::clamp(static_cast<double>(step) + typical_value(need->hi - need->lo), 1.0, extent);
    }
    return extents;
  }

  /// How many strips there are at everyday sizes, or 0 if threads might have too few to share.
  [[nodiscard]] double count_strips(const Lengths &lengths) const {
    double strips = 1;
    bool cuts_tiles = false;
    for (const auto &[axis, length] : llvm::enumerate(lengths)) {
      if (length == 0 || last_.nest.is_reduction(axis)) continue;
      strips *= std::ceil(extents_.at(producers_[0].group)[axis] / static_cast<double>(length));
      cuts_tiles = cuts_tiles || last_.output().axes[axis].is_tiled();
    }
    return cuts_tiles && strips >= least_strips ? strips : 0;
  }

  [[nodiscard]] Choice choice_of(const Lengths &lengths) const {
    Choice choice{lengths, {producers_.data()}};
    const double strips = count_strips(lengths);
    if (strips == 0) return choice;
    const auto product = [](const std::vector<double> &extents) {
      return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies());
    };
    const auto overhead = [&](const std::vector<double> &part) {
      return strips * (strip_work + strip_row_work * product(part) / part.back());
    };
    const auto usual_overhead = [&](size_t group) {
      return strip_row_work * product(extents_.at(group)) / extents_.at(group).back();
    };
    double cost = overhead(part_of(producers_[0], lengths)) - usual_overhead(producers_[0].group);
    double whole_bytes = 0;
    double strip_bytes = 0;
    for (const Producer &producer : llvm::drop_begin(producers_)) {
      const auto is_member = [&](size_t group) {
        return std::ranges::count(choice.members, group, &Producer::group) != 0;
      };
      if (!std::ranges::all_of(producer.readers, is_member) || !follows(producer, lengths))
        continue;
      double bytes = 0;
      for (const ArrayId id : plan_.groups[producer.group].written())
        bytes += bytes_of(plan_.buffer_of(id).type);
      const std::vector<double> part = part_of(producer, lengths);
      const double points = product(extents_.at(producer.group));
      double rounds = 1;
      for (const auto &[extent, need] : llvm::zip(extents_.at(producer.group), producer.needs)) {
        if (need && iterations_of(producer, lengths).contains(need->along)) rounds *= extent;
      }
      const double own = std::max(rounds * strips * product(part) - points, 0.0) *
                             (work_.at(producer.group) + bytes) +
                         rounds * overhead(part) - usual_overhead(producer.group);
      if (points * bytes < own_cache_bytes / 2 || own > points * bytes * own_cache_saving) continue;
      choice.members.push_back(&producer);
      cost += own;
      whole_bytes += points * bytes;
      strip_bytes += product(part) * bytes;
    }
    // Beyond any cache, a smaller strip still takes less memory.
    const double saving = strip_bytes <= own_cache_bytes ? own_cache_saving
                          : strip_bytes <= shared_cache_bytes
                              ? shared_cache_saving
                              : memory_saving * (1 + shared_cache_bytes / strip_bytes);
    choice.saving = whole_bytes * saving - std::max(cost, 0.0);
    return choice;
  }

  /// A strip grows with a halo that has no fixed size, so that the work repeated stays small.
  [[nodiscard]] Expr step_along(const Choice &choice, size_t along) const {
    if (!iterations_of(producers_[0], choice.lengths).empty())
      return integer(choice.lengths[along]);
    const Prover prover({});
    std::optional<Linear> longest;
    for (const Producer *member : choice.members) {
      for (const std::optional<Need> &need : member->needs) {
        if (!need || need->along != along) continue;
        if (need->factor != need->divisor) return integer(choice.lengths[along]);
        const Linear halo = need->hi - need->lo;
        if (!halo.is_constant()) longest = prover.max(longest.value_or(halo), halo);
      }
    }
    const Linear step =
        prover.max(Linear::of(choice.lengths[along]), longest.value_or(Linear()) * strip_per_halo);
    return cast(Type::I32, to_expr(prover.min(step, Linear::of(longest_strip))));
  }

  static void keep_in_strips(Buffer &buffer, const std::vector<const StripPart *> &parts,
                             const Expr &strips) {
    buffer.strips = strips;
    for (const auto &[extent, part] : llvm::zip(buffer.shape, parts)) {
      buffer.origins.push_back(part != nullptr ? part->begin : nullptr);
      if (part != nullptr) extent = most_points(*part, extent);
    }
    if (buffer.shape.size() > 1) buffer.row_multiple = cpu_vector_bytes / bytes_of(buffer.type);
  }

  void add_parts(const Producer &member, const Exprs &steps) {
    Group &group = plan_.groups[member.group];
    for (const auto &[axis, need] : llvm::enumerate(member.needs)) {
      if (!need || !steps[need->along] || group.nest.is_reduction(axis)) continue;
      const Expr &step = steps[need->along];
      const StepAxis &own = group.output().axes[axis];
      const auto end_named = [&](const char *of_rows, const char *of_columns,
                                 const char *of_others) {
        const std::string edge = own.role == Role::Row      ? of_rows
                                 : own.role == Role::Column ? of_columns
                                                            : own.var->name + of_others;
        return make_var(group.label + "_" + edge, Type::I32,
                        Range::between(0, max_extent + extent_slack));
      };
      group.strip.push_back(
          {axis, need->along,
           need->factor == need->divisor
               ? step
               : integer(step->value.integer * need->factor / need->divisor),
           to_expr(need->lo), to_expr(need->hi), end_named("top", "left", "_begin"),
           end_named("bottom", "right", "_end"), last_.nest.is_reduction(need->along)});
    }
  }

  void apply(const Choice &choice) {
    Exprs steps(choice.lengths.size());
    Expr strips;
    for (size_t axis = 0; axis < steps.size(); axis++) {
      if (choice.lengths[axis] == 0) continue;
      steps[axis] = step_along(choice, axis);
      if (last_.nest.is_reduction(axis)) continue;
      const Expr count = cast(Type::I64, strips_along(last_.nest.domain[axis], steps[axis]));
      strips = strips ? make_exact(Op::Mul, {strips, count}) : count;
    }
    for (const Producer *member : choice.members) add_parts(*member, steps);
    for (const auto &[buffer, axes] : temporaries_) {
      std::vector<const StripPart *> parts;
      for (const std::optional<size_t> axis : axes)
        parts.push_back(axis ? last_.strip_part(*axis) : nullptr);
      keep_in_strips(plan_.buffers[buffer], parts, strips);
    }
    for (const Producer *member : llvm::reverse(llvm::drop_begin(choice.members))) {
      Group &group = plan_.groups[member->group];
      group.strip_consumer = producers_[0].group;
      for (StripPart &part : group.strip) {
        if (is_one_slice(group, part))
          part.begin = make_var(group.label + "_" + group.axis_name(part.axis), Type::I32);
      }
      last_.strip_producers.push_back(member->group);
      std::vector<const StripPart *> parts(group.nest.domain.size());
      for (const StripPart &part : group.strip) parts[part.axis] = &part;
      for (const ArrayId id : group.written())
        keep_in_strips(plan_.buffers[plan_.homes.at(id)], parts, strips);
      erase_instruction(body_, position_of(body_, member->group));
    }
  }

  const Program &program_;
  Plan &plan_;
  Body &body_;
  std::vector<Producer> producers_;
  Group &last_;
  std::map<size_t, std::vector<std::optional<size_t>>> temporaries_;
  /// By group: its extents at everyday sizes, and the work of a point.
  std::map<size_t, std::vector<double>> extents_;
  std::map<size_t, double> work_;
};

}  // namespace

void plan_strips(Planned &planned, const Target &target) {
  if (!target.is_plain_c()) return;
  for (PlannedPipeline &own : planned.pipelines) {
    for (size_t index = own.plan.groups.size(); index-- > 0;) {
      const Group &group = own.plan.groups[index];
      if (group.strip_consumer || group.is_on_host || group.nest.tiles.empty() ||
          std::ranges::count(group.nest.tiles, Mapping::Serial, &NestLoop::mapping) != 0)
        continue;
      for_each_body(own.pipeline.body, [&](Body &body) {
        if (const size_t position = position_of(body, index); position < body.size())
          StripPlanner(planned.program, own, body, position).run();
      });
    }
  }
}

}  // namespace sluice::cpu
