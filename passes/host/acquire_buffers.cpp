// A temporary has memory only on the sides that touch it, and only from its first use to its last.
// After that, the next one takes its slot.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/timeline.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

/// Buffers that exchange contents must agree on their sides, and on whether staleness is tracked.
void spread_over_carries(const Body &body, Plan &plan) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for_each_instruction(body, [&](const Instruction &instruction) {
      const auto *carry = instruction.as<Carry>();
      if (carry == nullptr) return;
      Buffer &from = plan.buffers[plan.homes[carry->from]];
      Buffer &to = plan.buffers[plan.homes[carry->to]];
      for (const auto flag : {&Buffer::on_host, &Buffer::on_device, &Buffer::is_tracked}) {
        if (from.*flag != to.*flag) has_changed = from.*flag = to.*flag = true;
      }
    });
  }
}

void find_sides(const Program &program, const Body &body, Plan &plan, const Target &target) {
  for_each_instruction(body, [&](const Instruction &instruction) {
    if (instruction.as<Carry>() != nullptr || instruction.as<Fill>() != nullptr) return;
    const auto *launch = instruction.as<Launch>();
    const bool on_device = launch != nullptr && plan.groups[launch->group].runs_on(target).is_gpu;
    for (const size_t buffer : buffers_touched_by(program, plan, instruction))
      (on_device ? plan.buffers[buffer].on_device : plan.buffers[buffer].on_host) = true;
    for (const size_t buffer : buffers_handed_out_by(plan, instruction))
      plan.buffers[buffer].is_tracked = true;
  });
  for (Buffer &buffer : plan.buffers) buffer.is_tracked = buffer.is_tracked || buffer.parameter;
  spread_over_carries(body, plan);
  for (Buffer &buffer : plan.buffers) {
    buffer.on_host = buffer.on_host || !buffer.on_device;
    buffer.is_tracked = buffer.is_tracked || (buffer.on_host && buffer.on_device);
  }
}

/// Rows that start at a multiple of a vector's bytes move as vectors. Only kernels may see such a
/// buffer, since a copy or a swap needs the shape of the array.
void align_rows(const Body &body, Plan &plan) {
  std::set<size_t> carried;
  for_each_instruction(body, [&](const Instruction &instruction) {
    if (const auto *carry = instruction.as<Carry>())
      carried.insert({plan.homes.at(carry->from), plan.homes.at(carry->to)});
  });
  for (const auto &[index, buffer] : llvm::enumerate(plan.buffers)) {
    if (buffer.shape.size() > 1 && !buffer.on_host && !buffer.is_tracked &&
        !carried.contains(index))
      buffer.row_multiple = gpu_vector_bytes / bytes_of(buffer.type);
  }
}

class Acquirer {
 public:
  Acquirer(const Program &program, Pipeline &pipeline, Plan &plan)
      : program_(program), pipeline_(pipeline), plan_(plan) {}

  void run() {
    for (size_t i = 0; i < plan_.buffers.size(); i++) {
      if (!plan_.buffers[i].parameter && !plan_.buffers[i].is_cached) acquire(i);
    }
    assign_slots(pipeline_.body);
    // These keep memory of their own: between calls, or in another buffer's hands.
    for (Buffer &buffer : plan_.buffers) {
      if (!buffer.parameter && !buffer.slot) buffer.slot = slots_++;
    }
  }

 private:
  [[nodiscard]] std::function<bool(const Instruction &)> touches(size_t buffer) const {
    return [=, this](const Instruction &instruction) {
      return buffers_touched_by(program_, plan_, instruction).contains(buffer);
    };
  }

  void acquire(size_t index) {
    const Buffer &buffer = plan_.buffers[index];
    const bool is_always_valid = std::ranges::all_of(buffer.shape, [&](const Expr &extent) {
      return range_of_entry(extent).within({0, max_extent + extent_slack}) &&
             is_known_on_entry(pipeline_, extent);
    });
    // Outside any branch, so that no later call is the first to need the memory.
    auto [body, first] = before_uses(pipeline_.body, touches(index), !is_always_valid);
    if (buffer.is_swapped && is_always_valid) {
      body = &pipeline_.body;
      first = std::ranges::find_if(
          *body, [&](const Instruction &each) { return holds_within(each, touches(index)); });
    }
    body->insert(first, {Acquire{index}, first->span});
  }

  void assign_slots(Body &body) {
    std::multimap<const Instruction *, size_t> freed_after;
    for (Instruction &instruction : body) {
      if (const auto *acquire = instruction.as<Acquire>();
          acquire != nullptr && !plan_.buffers[acquire->buffer].is_swapped) {
        const size_t slot = free_.empty() ? slots_++ : free_.extract(free_.begin()).value();
        plan_.buffers[acquire->buffer].slot = slot;
        const auto last = std::find_if(body.rbegin(), body.rend(), [&](const Instruction &each) {
          return holds_within(each, touches(acquire->buffer));
        });
        freed_after.emplace(&*last, slot);
      }
      for (Body *inner : bodies_in(instruction)) assign_slots(*inner);
      for (const auto &[last, slot] : llvm::make_range(freed_after.equal_range(&instruction)))
        free_.insert(slot);
    }
  }

  const Program &program_;
  Pipeline &pipeline_;
  Plan &plan_;
  size_t slots_ = 0;
  std::set<size_t> free_;
};

}  // namespace

void acquire_buffers(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    find_sides(planned.program, own.pipeline.body, own.plan, target);
    align_rows(own.pipeline.body, own.plan);
    Acquirer(planned.program, own.pipeline, own.plan).run();
  }
}

}  // namespace sluice
