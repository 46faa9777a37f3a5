// The host launches rounds of a loop that the device may have ended. Their kernels return at once,
// and the host undoes their swaps when it finds out. If a round does anything else that would show,
// the host looks after each one instead.
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/boxes.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

class Skipper {
 public:
  Skipper(const Program &program, PlannedPipeline &own, Loop &loop, DeviceTest test)
      : program_(program),
        pipeline_(own.pipeline),
        plan_(own.plan),
        body_(loop.body),
        test_(std::move(test)) {}

  /// Returns what must come before the loop.
  Body run() {
    const auto exit = std::ranges::find_if(body_, may_leave);
    auto &look = std::get<Branch>(exit->kind);
    const auto last =
        std::find_if(std::make_reverse_iterator(exit), body_.rend(),
                     [](const Instruction &each) { return each.as<Launch>() != nullptr; });
    // The round that ends the loop must get as far as the exit.
    const bool tests_last =
        last != body_.rend() &&
        buffers_touched_by(program_, plan_, *last).contains(plan_.homes.at(test_.stop));
    if (!tests_last || !std::ranges::all_of(body_, [&](const Instruction &each) {
          return &each == &*exit || leaves_no_trace(each);
        })) {
      const Body always = std::move(look.then);
      body_.insert(body_.erase(exit), always.begin(), always.end());
      return {};
    }
    Loop undo{.counter = entry_variable("late_round", Type::I32, test_.round->range),
              .start = value_of(test_.last_round),
              .end = value_of(test_.round)};
    Body cycle(exit + 1, body_.end());
    cycle.insert(cycle.end(), body_.begin(), exit);
    for (const Instruction &instruction : llvm::reverse(cycle)) {
      if (instruction.as<Carry>() != nullptr)
        undo.body.push_back({instruction.kind, instruction.span});
      if (const auto *launch = instruction.as<Launch>())
        plan_.groups[launch->group].stop = test_.stop;
    }
    Body &leave = std::get<Branch>(look.then.back().kind).then;
    if (!undo.body.empty())
      leave.insert(
          leave.begin(),
          {std::move(undo), exit->span, {"The rounds since then have done nothing but swap."}});
    return uploads();
  }

 private:
  [[nodiscard]] bool leaves_no_trace(const Instruction &instruction) const {
    if (const auto *carry = instruction.as<Carry>())
      return carry->means == Carry::Means::Swap && carry->to != test_.stop;
    if (const auto *fill = instruction.as<Fill>()) return is_local(plan_.homes.at(fill->array));
    if (const auto *launch = instruction.as<Launch>()) {
      const Group &group = plan_.groups[launch->group];
      return !group.is_on_host &&
             std::ranges::all_of(llvm::make_first_range(group.atomic_totals),
                                 [&](ArrayId id) { return is_local(plan_.homes.at(id)); });
    }
    if (const auto *compute = instruction.as<Compute>()) return !contains(compute->value, is_read);
    return instruction.as<Transfer>() != nullptr || instruction.as<Acquire>() != nullptr;
  }

  /// Whether nothing but the loop's own kernels ever sees the buffer.
  [[nodiscard]] bool is_local(size_t index) const {
    const Buffer &buffer = plan_.buffers[index];
    const auto count_in = [&](const Body &body) {
      int count = 0;
      for_each_instruction(body, [&](const Instruction &each) {
        count += buffers_touched_by(program_, plan_, each).contains(index) ? 1 : 0;
      });
      return count;
    };
    return !buffer.parameter && !buffer.is_swapped && count_in(body_) == count_in(pipeline_.body);
  }

  /// A late round is taken to overwrite what it leaves as it was, so the device must have that. The
  /// first round always runs.
  [[nodiscard]] Body uploads() const {
    Body needs;
    std::set<size_t> settled;
    std::set<size_t> changed;
    for (const Instruction &instruction : body_) {
      const auto *transfer = instruction.as<Transfer>();
      const auto *carry = instruction.as<Carry>();
      if (const auto *acquire = instruction.as<Acquire>()) settled.insert(acquire->buffer);
      if (carry != nullptr)
        changed.insert({plan_.homes.at(carry->from), plan_.homes.at(carry->to)});
      if (transfer == nullptr || transfer->kind != Transfer::Kind::Overwrite) continue;
      (is_whole(transfer->box) && !changed.contains(transfer->buffer) && !is_read_first(*transfer)
           ? settled
           : changed)
          .insert(transfer->buffer);
    }
    for (const size_t buffer : changed) {
      if (!settled.contains(buffer) && plan_.buffers[buffer].is_tracked)
        needs.push_back({Transfer{.buffer = buffer,
                                  .on_device = true,
                                  .reason = "The loop changes " + plan_.buffers[buffer].name},
                         body_[0].span});
    }
    return needs;
  }

  [[nodiscard]] bool is_read_first(const Transfer &overwrite) const {
    const auto first = std::ranges::find_if(body_, [&](const Instruction &each) {
      return each.as<Transfer>() != nullptr && each.as<Transfer>()->buffer == overwrite.buffer;
    });
    return first->as<Transfer>() != &overwrite;
  }

  const Program &program_;
  const Pipeline &pipeline_;
  Plan &plan_;
  Body &body_;
  DeviceTest test_;
};

}  // namespace

void skip_late_rounds(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) {
    for_each_body(own.pipeline.body, [&](Body &body) {
      for (size_t i = 0; i < body.size(); i++) {
        auto *loop = body[i].as<Loop>();
        if (loop == nullptr || !loop->device_test) continue;
        const Body before = Skipper(planned.program, own, *loop, *loop->device_test).run();
        body.insert(body.begin() + static_cast<ptrdiff_t>(i), before.begin(), before.end());
        i += before.size();
      }
    });
  }
}

}  // namespace sluice
