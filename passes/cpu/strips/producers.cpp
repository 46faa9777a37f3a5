#include "passes/cpu/strips/producers.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/cpu/strips/reach.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

constexpr int64_t most_scale = 1024;

/// The groups that touch a temporary, or nothing if anything else does, or it must be whole.
std::optional<std::set<size_t>> only_users(const Program &program, const PlannedPipeline &own,
                                           ArrayId id) {
  const Plan &plan = own.plan;
  const size_t home = plan.homes.at(id);
  const Buffer &buffer = plan.buffers[home];
  const auto is_usual = [&](const Expr &extent) {
    return !program[id].region.empty() || range_of_entry(extent).hi <= max_extent + extent_slack;
  };
  bool is_free =
      !buffer.parameter && !buffer.is_cached && !buffer.shape.empty() &&
      std::ranges::all_of(buffer.shape, is_usual) &&
      llvm::count(llvm::make_second_range(plan.homes), home) == 1 &&
      directive_for(own.pipeline.schedule, Directive::Kind::Materialize, program[id]) == nullptr;
  std::set<size_t> users;
  for_each_instruction(own.pipeline.body, [&](const Instruction &instruction) {
    if (!is_free || !buffers_touched_by(program, plan, instruction).contains(home)) return;
    const auto *launch = instruction.as<Launch>();
    is_free = launch != nullptr;
    if (is_free) users.insert(launch->group);
  });
  return is_free ? std::optional(users) : std::nullopt;
}

/// Line buffers that are resampled count on a tile's first column being a multiple of its width.
bool may_cut(const Group &group, size_t axis) {
  const Role role = group.output().axes[axis].role;
  if (role != Role::Column) return role != Role::Fixed;
  const auto divides = [](const Expr &e) { return e->op == Op::Div || e->op == Op::Shr; };
  return !group.takes_whole_rows() && std::ranges::none_of(group.steps, [&](const Step &step) {
    return contains(step.value, [&](const Expr &e) {
      return e->op == Op::Read && group.staging(e->array) != nullptr && contains(e, divides);
    });
  });
}

std::optional<Need> need_through(const Producer &reader, const Reach &reach) {
  const std::optional<Need> own = reach.factor == 0 || reach.along >= reader.needs.size()
                                      ? std::nullopt
                                      : reader.needs[reach.along];
  if (!own) return std::nullopt;
  const int64_t factor = own->factor * reach.factor;
  const int64_t divisor = own->divisor * reach.divisor;
  const int64_t common = std::gcd(factor, divisor);
  if (std::max(factor, divisor) / common > most_scale) return std::nullopt;
  const auto quotient = [&](const Linear &position, const Linear &offset) {
    return floor_quotient(position * reach.factor + offset, Linear::of(reach.divisor));
  };
  Need need{own->along, factor / common, divisor / common, quotient(own->lo, reach.lo),
            quotient(own->hi - 1, reach.hi) + 1};
  const Range room = Range::between(-(Int128{1} << 50), Int128{1} << 50);
  return need.lo.range().within(room) && need.hi.range().within(room) ? std::optional(need)
                                                                      : std::nullopt;
}

std::optional<Need> both(const std::optional<Need> &a, const std::optional<Need> &b) {
  if (!a || !b || a->along != b->along || a->factor != b->factor || a->divisor != b->divisor)
    return std::nullopt;
  const Prover prover({});
  return Need{a->along, a->factor, a->divisor, prover.min(a->lo, b->lo), prover.max(a->hi, b->hi)};
}

class ProducerFinder {
 public:
  ProducerFinder(const Program &program, const PlannedPipeline &own)
      : program_(program), own_(own), plan_(own.plan) {}

  std::vector<Producer> run(const Body &body, size_t position) {
    Producer &last = found_.emplace_back(std::get<Launch>(body[position].kind).group);
    const Group &group = plan_.groups[last.group];
    for (size_t axis = 0; axis < group.nest.domain.size(); axis++)
      last.needs.push_back(may_cut(group, axis) ? std::optional(Need{axis}) : std::nullopt);
    for (const ReductionRange &range : group.nest.reductions) {
      const bool may_follow = !group.nest.own_range && range.step == 1 &&
                              is_entry_value(range.start) && is_entry_value(range.end);
      last.needs.push_back(may_follow ? std::optional(Need{last.needs.size()}) : std::nullopt);
    }
    for (size_t i = position; note_writes(body[i]) && i > 0; i--) {
      if (body[i - 1].as<Launch>() != nullptr) consider(body[i - 1]);
    }
    return std::move(found_);
  }

 private:
  /// Returns whether an earlier kernel could wait until after the instruction.
  bool note_writes(const Instruction &instruction) {
    return !holds_within(instruction, [&](const Instruction &each) {
      for (const ArrayId id : effects_of(program_, plan_, each).writes)
        overwritten_.insert(plan_.homes.at(id));
      const auto *compute = each.as<Compute>();
      return each.as<Launch>() == nullptr && each.as<Fill>() == nullptr &&
             each.as<Cached>() == nullptr &&
             (compute == nullptr || compute->kind != Compute::Kind::Constant);
    });
  }

  void consider(const Instruction &instruction) {
    Producer producer{std::get<Launch>(instruction.kind).group};
    const Group &group = plan_.groups[producer.group];
    const auto is_overwritten = [&](ArrayId id) {
      return overwritten_.contains(plan_.homes.at(id));
    };
    if (group.is_update || group.is_on_host || group.nest.tiles.empty() || !group.strip.empty() ||
        std::ranges::any_of(effects_of(program_, plan_, instruction).reads, is_overwritten))
      return;
    for (const ArrayId id : group.written()) {
      const std::optional<std::set<size_t>> users = only_users(program_, own_, id);
      if (!users || !equal(program_[id].shape, group.nest.domain)) return;
      for (const size_t user : *users) {
        if (user != producer.group && !add_reader(producer, user, id)) return;
      }
    }
    for (const auto &[axis, need] : llvm::enumerate(producer.needs)) {
      if (!may_cut(group, axis)) need.reset();
    }
    keep_outer_iterations(producer);
    if (!producer.needs.empty()) found_.push_back(std::move(producer));
  }

  /// It can go inside a loop of the last kernel only if it follows each loop around that one too.
  void keep_outer_iterations(Producer &producer) const {
    const Group &last = plan_.groups[found_[0].group];
    const auto is_followed = [&](size_t axis) {
      return last.nest.is_reduction(axis) &&
             std::ranges::any_of(producer.needs,
                                 [&](const auto &need) { return need && need->along == axis; });
    };
    std::vector<size_t> outer;
    for (const Step &step : last.steps) {
      const auto end = std::ranges::find_if_not(step.computed_in, is_followed);
      if (end - step.computed_in.begin() > std::ssize(outer))
        outer.assign(step.computed_in.begin(), end);
    }
    if (std::ranges::any_of(producer.needs,
                            [](const auto &need) { return need && need->factor != need->divisor; }))
      outer.clear();
    for (std::optional<Need> &need : producer.needs) {
      if (need && last.nest.is_reduction(need->along) && !llvm::is_contained(outer, need->along))
        need.reset();
    }
  }

  bool add_reader(Producer &producer, size_t group, ArrayId id) {
    const auto reader = std::ranges::find(found_, group, &Producer::group);
    if (reader == found_.end()) return false;
    producer.readers.insert(group);
    for (const std::vector<Reach> &indices : reaches_of(program_, plan_.groups[group], id)) {
      for (const auto &[axis, reach] : llvm::enumerate(indices)) {
        const std::optional<Need> need = need_through(*reader, reach);
        if (axis == producer.needs.size()) producer.needs.push_back(need);
        producer.needs[axis] = both(producer.needs[axis], need);
      }
    }
    return true;
  }

  const Program &program_;
  const PlannedPipeline &own_;
  const Plan &plan_;
  std::vector<Producer> found_;
  /// The buffers that change between the instruction at hand and the end of the last kernel.
  std::set<size_t> overwritten_;
};

}  // namespace

std::vector<Producer> producers_for(const Program &program, const PlannedPipeline &own,
                                    const Body &body, size_t position) {
  return ProducerFinder(program, own).run(body, position);
}

std::map<size_t, std::vector<std::optional<size_t>>> tile_temporaries(const Program &program,
                                                                      const PlannedPipeline &own,
                                                                      size_t group) {
  std::map<size_t, std::vector<std::optional<size_t>>> temporaries;
  const Group &kernel = own.plan.groups[group];
  if (!program[kernel.result].is_recurrence ||
      !std::ranges::all_of(kernel.nest.tiles,
                           [&](const NestLoop &loop) { return may_cut(kernel, loop.axis); }))
    return temporaries;
  const Step &output = kernel.output();
  for (const ArrayId id : kernel.written()) {
    if (program[id].base || only_users(program, own, id) != std::set{group}) continue;
    std::vector<std::optional<size_t>> axes(program[id].rank());
    const auto owns = [&](const NestLoop &loop) {
      for (size_t axis = 0; axis < axes.size(); axis++) {
        if (contains(output.value, [&](const Expr &e) {
              return (is_read(e) || is_store(e)) && e->array == id &&
                     !is_ref(e->args[axis], output.axes[loop.axis].var);
            }))
          continue;
        axes[axis] = loop.axis;
        return true;
      }
      return false;
    };
    if (std::ranges::all_of(kernel.nest.tiles, owns)) temporaries[own.plan.homes.at(id)] = axes;
  }
  return temporaries;
}

}  // namespace sluice::cpu
