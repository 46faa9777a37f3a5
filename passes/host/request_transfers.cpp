// A request names a box. At run time, the buffer copies only what of that box is stale.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/boxes.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/timeline.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

using Kind = Transfer::Kind;

/// Whether a run of elements is plainly all of a box.
bool spans(const Interval &elements, const Box &box, const Exprs &shape) {
  Linear count = Linear::of(1);
  for (size_t axis = 0; axis < shape.size(); axis++) {
    const bool is_part = axis < box.size() && box[axis].lo;
    count = product(count, is_part ? exact_value(box[axis].hi) - exact_value(box[axis].lo) + 1
                                   : exact_value(shape[axis]));
  }
  return is_integer_value(elements.lo, 0) && exact_value(elements.hi) + 1 == count;
}

class Requester {
 public:
  Requester(const Program &program, const Plan &plan) : program_(program), plan_(plan) {}

  /// What is read comes first: a part that is also overwritten must arrive before that is noted.
  std::vector<Transfer> requests_for(const Instruction &instruction) {
    if (const auto *launch = instruction.as<Launch>()) add(plan_.groups[launch->group]);
    if (const auto *call = instruction.as<HostCall>()) {
      for (const HostArgument &argument : call->arguments) {
        if (argument.kind == HostArgument::Kind::Pointer && argument.is_array())
          add(argument, call->function);
      }
    }
    if (const auto *carry = instruction.as<Carry>();
        carry != nullptr && carry->means == Carry::Means::Copy) {
      const Buffer &from = plan_.buffer_of(carry->from);
      if (from.on_device != from.on_host)
        add(carry->from,
            {.on_device = from.on_device, .reason = fmt::format("{} is copied there", from.name)});
    }
    needs_.insert(needs_.end(), overwrites_.begin(), overwrites_.end());
    return std::move(needs_);
  }

 private:
  void add(ArrayId id, Transfer transfer) {
    transfer.buffer = plan_.homes.at(id);
    if (plan_.buffers[transfer.buffer].is_tracked)
      (transfer.kind == Kind::Need ? needs_ : overwrites_).push_back(std::move(transfer));
  }

  [[nodiscard]] std::string part_of(ArrayId id, bool is_all) const {
    return (is_all ? "" : "this part of ") + program_[id].name;
  }

  void add(const Group &group) {
    for (const auto &[id, boxes] : boxes_read_by(program_, group)) {
      // With no base, it reads only what it has itself stored.
      if (llvm::is_contained(group.written(), id) && !program_[id].base) continue;
      for (const Box &box : boxes)
        add(id, {.on_device = !group.is_on_host,
                 .box = box,
                 .reason = fmt::format("{} reads {}", group.name, part_of(id, is_whole(box)))});
    }
    for (const ArrayId id : group.written()) {
      const auto [box, is_exact] =
          group.is_update ? box_written_by(program_, program_[group.result], id) : WrittenBox();
      const std::string part = part_of(id, is_whole(box));
      if (!is_exact)
        add(id, {.on_device = !group.is_on_host,
                 .box = box,
                 .reason = fmt::format("{} may keep some elements of {}", group.name, part)});
      add(id, {.kind = Kind::Overwrite,
               .on_device = !group.is_on_host,
               .box = box,
               .reason = is_exact ? fmt::format("{} writes all of {}, so nothing is {} for it",
                                                group.name, part,
                                                group.is_on_host ? "downloaded" : "uploaded")
                                  : fmt::format("{} changes {}", group.name, part)});
    }
  }

  void add(const HostArgument &argument, const std::string &function) {
    const ArrayId id = argument.passed();
    const Box box = box_passed_by(program_, argument);
    for (Touch touch : argument.touches) {
      if (touch.elements.lo && spans(touch.elements, box, program_[id].shape)) touch.elements = {};
      const std::string part = part_of(id, is_whole(box) && !touch.elements.lo);
      const auto request = [&](Kind kind, std::string_view action, std::string_view remark = "") {
        add(id, {.kind = kind,
                 .box = box,
                 .elements = touch.elements,
                 .reason = fmt::format("{} {} {}{}", function, action, part, remark)});
      };
      if (!touch.is_write) request(Kind::Need, "reads");
      if (!touch.is_write || !argument.result) continue;
      if (touch.is_certain) {
        request(Kind::Overwrite, "writes all of", ", so nothing is downloaded for it");
      } else {
        request(Kind::Need, "may keep some elements of");
        request(Kind::Overwrite, "may change");
      }
    }
  }

  const Program &program_;
  const Plan &plan_;
  std::vector<Transfer> needs_;
  std::vector<Transfer> overwrites_;
};

/// With no device of its own, a call claims whole buffers, in case other code has them on one.
void claim_for_host(Pipeline &pipeline, const Plan &plan) {
  const auto claim = [&](size_t index, bool has_contents, Body &body) {
    const Buffer &buffer = plan.buffers[index];
    if (has_contents) body.push_back({Transfer{.buffer = index}});
    if (!buffer.is_cached &&
        (!buffer.parameter || pipeline.parameters[*buffer.parameter].is_output))
      body.push_back({Transfer{.kind = Kind::Overwrite, .buffer = index}});
  };
  for_each_body(pipeline.body, [&](Body &body) {
    for (const Instruction &instruction : std::exchange(body, {})) {
      body.push_back(instruction);
      if (const auto *acquire = instruction.as<Acquire>();
          acquire != nullptr && plan.buffers[acquire->buffer].is_tracked)
        claim(acquire->buffer, false, body);
      for (const size_t buffer : buffers_handed_out_by(plan, instruction))
        claim(buffer, true, body);
    }
  });
  Body first;
  for (size_t i = 0; i < plan.buffers.size(); i++) {
    if (const std::optional<size_t> parameter = plan.buffers[i].parameter)
      claim(i, pipeline.parameters[*parameter].is_input, first);
  }
  pipeline.body.insert(pipeline.body.begin(), first.begin(), first.end());
}

}  // namespace

void request_transfers(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    if (!target.is_gpu) {
      claim_for_host(own.pipeline, own.plan);
      continue;
    }
    insert_before_each(own.pipeline.body, [&](Instruction &instruction, Body &before) {
      for (Transfer &transfer : Requester(planned.program, own.plan).requests_for(instruction))
        before.push_back(
            {std::move(transfer), instruction.span, std::exchange(instruction.comment, {})});
    });
  }
}

}  // namespace sluice
