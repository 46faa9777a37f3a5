// Versions of an array share a buffer unless both are needed at once. Where they cannot, a carry
// becomes a swap if its source is dead, and only otherwise a copy.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <boost/pending/disjoint_sets.hpp>

#include "ir/names.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/interference.h"
#include "passes/analysis/timeline.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

/// Why two arrays would do well to share a buffer.
enum class Affinity : uint8_t { SameCall, Base, Carry, NextVersion };

class BufferAssigner {
 public:
  BufferAssigner(const Program &program, Pipeline &pipeline, Plan &plan)
      : program_(program),
        pipeline_(pipeline),
        plan_(plan),
        interference_(program, pipeline, plan),
        sets_(program.arrays.size()) {}

  void run() {
    for (const auto &[position, parameter] : llvm::enumerate(pipeline_.parameters)) {
      if (!parameter.has_array() || parameter.shape.empty() || !parameter.is_used) continue;
      parameters_[parameter.array] = position;
      if (!parameter.is_output) fixed_.insert(parameter.array);
      note(parameter.array);
    }
    survey(pipeline_.body, 0);
    for (const Group &group : plan_.groups) {
      for (const ArrayId id : llvm::make_first_range(group.atomic_totals)) tied_.insert(id);
    }
    for (const auto &[rank, pair] : affinities_) try_to_share(pair.first, pair.second);
    // What is swapped keeps its memory to the end, so a later loop takes an earlier one's spare.
    for (const ArrayId a : carried_) {
      for (const ArrayId b : carried_) {
        if (a < b && is_temporary(a) && is_temporary(b) && program_[a].name == program_[b].name)
          try_to_share(a, b);
      }
    }
    for (const ArrayId id : arrays_) {
      if (!plan_.homes.contains(id)) add_buffer(sharers_of(id));
    }
    for_each_instruction(pipeline_.body,
                         [&](Instruction &instruction) { choose_means(instruction); });
    for_each_body(pipeline_.body, [&](Body &body) { join_swaps(body); });
    for_each_body(pipeline_.body, [&](Body &body) {
      std::erase_if(body, [&](const Instruction &instruction) {
        const auto *carry = instruction.as<Carry>();
        return carry != nullptr && is_shared(carry->from, carry->to);
      });
    });
    insert_before_each(pipeline_.body, [&](Instruction &instruction, Body &before) {
      for (const ArrayId id : effects_of(program_, plan_, instruction).writes) {
        const std::optional<ArrayId> base = program_[id].base;
        if (base && !is_shared(*base, id))
          before.push_back(
              {Carry{.from = *base, .to = id, .reason = why_not_in_place(*base, id, instruction)},
               instruction.span});
      }
    });
  }

 private:
  void note(ArrayId id) {
    if (!llvm::is_contained(arrays_, id)) arrays_.push_back(id);
  }

  void survey(const Body &body, int loops) {
    for (const Instruction &instruction : body) {
      const Effects effects = effects_of(program_, plan_, instruction);
      for (const ArrayId id : effects.reads) note(id);
      for (const ArrayId id : effects.writes) {
        note(id);
        if (const std::optional<ArrayId> base = program_[id].base) {
          want_shared(
              *base, id,
              llvm::is_contained(effects.writes, *base) ? Affinity::SameCall : Affinity::Base,
              loops);
        }
        for (const ArrayId source : effects.reads) {
          if (program_[source].name == program_[id].name)
            want_shared(source, id, Affinity::NextVersion, loops);
        }
      }
      if (const auto *carry = instruction.as<Carry>()) {
        want_shared(carry->from, carry->to, Affinity::Carry, loops);
        carried_.insert(carry->from);
      }
      if (const auto *cached = instruction.as<Cached>()) fixed_.insert(cached->array);
      if (instruction.as<HostCall>() != nullptr) {
        tied_.insert(effects.reads.begin(), effects.reads.end());
        tied_.insert(effects.writes.begin(), effects.writes.end());
      }
      for (const Body *inner : bodies_in(instruction))
        survey(*inner, loops + (instruction.as<Loop>() != nullptr ? 1 : 0));
    }
  }

  /// The deeper in loops a copy would be, the sooner its pair is tried.
  void want_shared(ArrayId from, ArrayId to, Affinity affinity, int loops) {
    const bool saves_copy = affinity != Affinity::NextVersion;
    affinities_.insert(
        {{affinity != Affinity::SameCall, !saves_copy, -loops, affinity}, {from, to}});
    if (saves_copy) tied_.insert({from, to});
  }

  size_t set_of(ArrayId id) { return sets_.find_set(static_cast<size_t>(id)); }

  std::vector<ArrayId> sharers_of(ArrayId id) {
    std::vector<ArrayId> sharers;
    std::ranges::copy_if(arrays_, std::back_inserter(sharers),
                         [&](ArrayId other) { return set_of(other) == set_of(id); });
    return sharers;
  }

  bool is_temporary(ArrayId id) {
    return std::ranges::none_of(
        parameters_, [&](const auto &parameter) { return set_of(parameter.first) == set_of(id); });
  }

  [[nodiscard]] bool can_exchange(ArrayId a, ArrayId b) const {
    return !fixed_.contains(a) && !fixed_.contains(b) && program_[a].type == program_[b].type &&
           equal(program_[a].shape, program_[b].shape);
  }

  void try_to_share(ArrayId from, ArrayId to) {
    if (!can_exchange(from, to) || set_of(from) == set_of(to)) return;
    const std::vector<ArrayId> others = sharers_of(to);
    for (const ArrayId a : sharers_of(from)) {
      for (const ArrayId b : others) {
        if (interference_.between(a, b) || (parameters_.contains(a) && parameters_.contains(b)))
          return;
      }
    }
    sets_.union_set(static_cast<size_t>(from), static_cast<size_t>(to));
  }

  /// A parameter, if there is one, is first among `sharers`.
  void add_buffer(const std::vector<ArrayId> &sharers) {
    const ArrayId first = sharers[0];
    const Array &array = program_[first];
    Buffer buffer{.name = array.name, .shape = array.shape, .range = array.range};
    for (const ArrayId id : sharers) {
      buffer.range = hull(buffer.range, program_[id].range);
      plan_.homes[id] = plan_.buffers.size();
    }
    if (parameters_.contains(first)) buffer.parameter = parameters_[first];
    buffer.is_cached = !buffer.parameter && fixed_.contains(first);
    const bool keeps_type = buffer.parameter || std::ranges::any_of(sharers, [&](ArrayId id) {
                              return tied_.contains(id);
                            });
    buffer.type = keeps_type ? array.type : narrowest_type(array.type, buffer.range);
    // Namesakes of one shape take turns. Those of several are the levels of a recursion.
    const auto namesake = [&] {
      return std::ranges::find(plan_.buffers, buffer.name, &Buffer::name);
    };
    for (size_t level = 1;
         namesake() != plan_.buffers.end() && !equal(namesake()->shape, buffer.shape); level++)
      buffer.name = ordinal(level) + "_" + array.name;
    if (namesake() != plan_.buffers.end()) buffer.name += "_next";
    plan_.buffers.push_back(std::move(buffer));
  }

  [[nodiscard]] bool is_shared(ArrayId a, ArrayId b) const {
    return plan_.homes.at(a) == plan_.homes.at(b);
  }

  [[nodiscard]] std::string why_not_in_place(ArrayId base, ArrayId id,
                                             const Instruction &instruction) const {
    const auto *launch = instruction.as<Launch>();
    const bool reads_old = launch != nullptr && !uses_of(plan_.groups[launch->group], base).empty();
    return fmt::format("only part of {} is assigned, and {}", program_[id].name,
                       reads_old ? "the assignment may read elements that it overwrites"
                       : fixed_.contains(base)
                           ? fmt::format("{} may not change", program_[base].name)
                           : "what it starts from is needed elsewhere");
  }

  /// Two arrays that change places by way of a third need only one swap, and no third buffer.
  void join_swaps(Body &body) {
    const auto is_swap = [](const Instruction &each) {
      return each.as<Carry>() != nullptr && each.as<Carry>()->means == Carry::Means::Swap;
    };
    for (size_t i = 0; i + 2 < body.size(); i++) {
      if (!std::ranges::all_of(std::span(body).subspan(i, 3), is_swap)) continue;
      const Carry aside = std::get<Carry>(body[i].kind);
      const Carry across = std::get<Carry>(body[i + 1].kind);
      const Carry back = std::get<Carry>(body[i + 2].kind);
      if (back.from != aside.to || !is_shared(aside.from, across.to) ||
          !is_shared(across.from, back.to) || is_shared(aside.to, back.to))
        continue;
      const size_t spare = std::exchange(plan_.homes.at(aside.to), plan_.homes.at(back.to));
      erase_instruction(body, i + 2);
      erase_instruction(body, i + 1);
      if (llvm::is_contained(llvm::make_second_range(plan_.homes), spare)) continue;
      plan_.buffers.erase(plan_.buffers.begin() + static_cast<ptrdiff_t>(spare));
      for (size_t &home : llvm::make_second_range(plan_.homes)) home -= home > spare ? 1 : 0;
    }
  }

  void choose_means(Instruction &instruction) {
    auto *carry = instruction.as<Carry>();
    if (carry != nullptr)
      carry->reason = plan_.buffer_of(carry->from).name +
                      (fixed_.contains(carry->from) ? " may not change" : " is still to be read");
    if (carry == nullptr || !can_exchange(carry->from, carry->to) ||
        std::ranges::any_of(interference_.live_after(instruction), [&](ArrayId id) {
          return plan_.homes.contains(id) && is_shared(id, carry->from);
        }))
      return;
    carry->means = Carry::Means::Swap;
    for (const ArrayId id : {carry->from, carry->to})
      plan_.buffers[plan_.homes[id]].is_swapped = true;
  }

  const Program &program_;
  Pipeline &pipeline_;
  Plan &plan_;
  Interference interference_;
  boost::disjoint_sets_with_storage<> sets_;
  /// Those in memory: the parameters, and then the rest as they are met.
  std::vector<ArrayId> arrays_;
  std::map<ArrayId, size_t> parameters_;
  /// Nothing else may be written to their buffers.
  std::set<ArrayId> fixed_;
  /// Their memory is seen by C, copied as it is or updated by atomics, so it cannot be narrowed.
  std::set<ArrayId> tied_;
  std::set<ArrayId> carried_;
  std::multimap<std::tuple<bool, bool, int, Affinity>, std::pair<ArrayId, ArrayId>> affinities_;
};

}  // namespace

void assign_buffers(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines)
    BufferAssigner(planned.program, own.pipeline, own.plan).run();
}

}  // namespace sluice
