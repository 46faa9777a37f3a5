// Records every copy that a call may cause, and those that it is spared, for `explain`.
#include <fmt/format.h>

#include "passes/analysis/boxes.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

class Lister {
 public:
  Lister(const Program &program, const Pipeline &pipeline, Plan &plan)
      : program_(program), pipeline_(pipeline), plan_(plan) {}

  void run() {
    for_each_instruction(pipeline_.body, [&](const Instruction &instruction) { add(instruction); });
    for (size_t i = 0; i < plan_.buffers.size(); i++) {
      if (plan_.buffers[i].on_device) add_endings(i);
    }
    for (ListedTransfer &listed : plan_.transfers) open_ends(listed.transfer);
  }

 private:
  void add(const Instruction &instruction) {
    for (const ArrayId id : effects_of(program_, plan_, instruction).writes)
      last_written_[plan_.homes.at(id)] = instruction.span;
    if (const auto *transfer = instruction.as<Transfer>()) {
      const bool is_need = transfer->kind == Transfer::Kind::Need;
      if (is_need) plan_.transfers.push_back({*transfer, span_for(*transfer, instruction)});
      if (!is_need && transfer->on_device) written_[transfer->buffer].push_back(transfer->box);
    } else if (const auto *fill = instruction.as<Fill>();
               fill != nullptr && !plan_.buffer_of(fill->array).on_host) {
      written_[plan_.homes.at(fill->array)].emplace_back();
    } else if (const auto *carry = instruction.as<Carry>()) {
      written_[plan_.homes.at(carry->to)].emplace_back();
    } else if (const auto *compute = instruction.as<Compute>()) {
      for_each_node(compute->value, [&](const Expr &e) {
        if (e->op == Op::Read && plan_.homes.contains(e->array))
          add_fetch(e, *compute, instruction.span);
      });
    }
  }

  /// An input comes from the caller, whichever statement is first to need it.
  [[nodiscard]] Span span_for(const Transfer &transfer, const Instruction &instruction) const {
    const std::optional<size_t> position = plan_.buffers[transfer.buffer].parameter;
    const bool is_input = position && !pipeline_.parameters[*position].is_output;
    return is_input && transfer.on_device ? pipeline_.parameters[*position].span : instruction.span;
  }

  void add_fetch(const Expr &read, const Compute &compute, const Span &span) {
    const Buffer &buffer = plan_.buffer_of(read->array);
    if (!buffer.on_device) return;
    Transfer fetch{.buffer = plan_.homes.at(read->array),
                   .reason = fmt::format("the host needs this one value for {}, and waits for it",
                                         compute.var->name)};
    for (const Expr &index : read->args)
      fetch.box.push_back(is_entry_value(index) ? Interval{index, index} : Interval{});
    plan_.transfers.push_back({fetch, span});
  }

  /// The box that holds all that the device writes.
  Box written_box(size_t index) {
    const std::vector<Box> &boxes = written_[index];
    const auto is_widest = [&](const Box &box) {
      return std::ranges::all_of(boxes, [&](const Box &other) { return covers(box, other); }) &&
             std::ranges::all_of(operands_of(Instruction{Transfer{.box = box}}),
                                 [&](const Expr &e) { return is_known_on_entry(pipeline_, e); });
    };
    const auto widest = std::ranges::find_if(boxes, is_widest);
    return widest == boxes.end() ? Box() : *widest;
  }

  void add_endings(size_t index) {
    const Buffer &buffer = plan_.buffers[index];
    const auto spare = [&](bool on_device, std::string_view why, const Span &span) {
      plan_.spared.push_back({{.buffer = index,
                               .on_device = on_device,
                               .reason = fmt::format("{} {}", buffer.name, why)},
                              span});
    };
    if (!buffer.parameter) {
      const bool is_device_only = !buffer.on_host;
      return spare(false,
                   is_device_only ? "lives wholly on the device" : "is dead when the call ends",
                   last_written_[index]);
    }
    const Parameter &parameter = pipeline_.parameters[*buffer.parameter];
    if (!parameter.is_input)
      spare(true, "is an output, whose old contents are never read", parameter.span);
    if (!parameter.is_output) spare(false, "is never written", parameter.span);
    if (!parameter.is_output || written_[index].empty()) return;
    const std::string_view when =
        parameter.record
            ? "is copied back before the call returns, unless a buffer is attached to it"
            : "stays on the device until the caller reads it";
    plan_.transfers.push_back({{.buffer = index,
                                .box = written_box(index),
                                .reason = fmt::format("{} {}", buffer.name, when)},
                               last_written_[index]});
  }

  const Program &program_;
  const Pipeline &pipeline_;
  Plan &plan_;
  std::map<size_t, std::vector<Box>> written_;
  std::map<size_t, Span> last_written_;
};

}  // namespace

void list_copies(Planned &planned, const Target &target) {
  if (!target.is_gpu) return;
  for (PlannedPipeline &own : planned.pipelines)
    Lister(planned.program, own.pipeline, own.plan).run();
}

}  // namespace sluice
