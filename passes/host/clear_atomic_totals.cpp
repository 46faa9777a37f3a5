#include <fmt/format.h>

#include "passes/analysis/timeline.h"
#include "passes/host/passes.h"

namespace sluice {

void clear_atomic_totals(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &each : planned.pipelines) {
    insert_before_each(each.pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *launch = instruction.as<Launch>();
      if (launch == nullptr) return;
      const Group &group = each.plan.groups[launch->group];
      for (const auto &[id, reduction] : group.atomic_totals) {
        // The fill overwrites the buffer by itself.
        for (size_t i = before.size(); i-- > 0;) {
          const auto *request = before[i].as<Transfer>();
          if (request == nullptr && before[i].as<Fill>() == nullptr) break;
          if (request == nullptr || request->kind != Transfer::Kind::Overwrite ||
              request->buffer != each.plan.homes.at(id))
            continue;
          Comment &next = i + 1 < before.size() ? before[i + 1].comment : instruction.comment;
          next.insert(next.begin(), before[i].comment.begin(), before[i].comment.end());
          before.erase(before.begin() + static_cast<ptrdiff_t>(i));
        }
        const std::string reason =
            fmt::format("{} combines its terms in {}, which starts as zeros on the device",
                        group.name, planned.program[id].name);
        before.push_back(
            {Fill{id, reason}, instruction.span, std::exchange(instruction.comment, {})});
      }
    });
  }
}

}  // namespace sluice
