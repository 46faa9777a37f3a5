// Fusion says why a stage is not in the kernel that reads it. Neighbouring kernels may also be
// apart though neither reads the other.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/print.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

struct Site {
  const Group *group = nullptr;
  const Body *body = nullptr;
  /// The first C function that the host calls between the kernel before and this one.
  std::string call;
};

void find_sites(const Plan &plan, const Body &body, std::string &call, std::vector<Site> &sites) {
  for (const Instruction &instruction : body) {
    if (const auto *launch = instruction.as<Launch>())
      sites.push_back({&plan.groups[launch->group], &body, std::exchange(call, "")});
    if (const auto *host = instruction.as<HostCall>(); host != nullptr && call.empty())
      call = host->function;
    for (const Body *inner : bodies_in(instruction)) find_sites(plan, *inner, call, sites);
  }
}

std::string kind_of(const Program &program, const Group &update) {
  const Array &array = program[update.result];
  return array.is_recurrence                             ? "a recurrence"
         : store_in(array.definition)->op == Op::Scatter ? "a scatter"
                                                         : "an assignment to part of an array";
}

std::string reason_between(const Program &program, const Pipeline &pipeline, const Site &first,
                           const Site &second) {
  const Group &a = *first.group;
  const Group &b = *second.group;
  if (first.body != second.body) return "they are not in the same loop, branch or cached block";
  if (!second.call.empty()) return fmt::format("the host calls {} between them", second.call);
  if (a.is_on_host != b.is_on_host) return "only one of them runs on the host";
  if (a.is_update || b.is_update)
    return fmt::format("{} has a kernel of its own", kind_of(program, a.is_update ? a : b));
  if (!equal(a.nest.domain, b.nest.domain))
    return fmt::format("their kernels go over different points, {} and {}",
                       describe_shape(a.nest.domain), describe_shape(b.nest.domain));
  const auto why = std::ranges::find_if(a.placements, [&](const Placement &placement) {
    return placement.array == a.result && placement.kind == Placement::Kind::Written;
  });
  const auto names_either = [&](const Directive &line) {
    return line.array.names(program[a.result]) || line.array.names(program[b.result]);
  };
  if (std::ranges::any_of(pipeline.schedule, names_either)) return "the schedule keeps them apart";
  return fmt::format("{} cannot wait for the later kernel, or does not suit its loops: {}",
                     program[a.result].name, why->reason);
}

}  // namespace

void explain_boundaries(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &each : planned.pipelines) {
    std::vector<Site> sites;
    std::string call;
    find_sites(each.plan, each.pipeline.body, call, sites);
    for (size_t i = 1; i < sites.size(); i++) {
      const Group &first = *sites[i - 1].group;
      const Group &second = *sites[i].group;
      const auto lies_between = [&](const Boundary &boundary) {
        return llvm::is_contained(first.written(), boundary.producer) &&
               std::ranges::count(second.placements, boundary.consumer, &Placement::array) != 0;
      };
      if (std::ranges::none_of(each.plan.boundaries, lies_between))
        each.plan.boundaries.push_back(
            {first.result, second.result,
             reason_between(planned.program, each.pipeline, sites[i - 1], sites[i]), "", false});
    }
  }
}

}  // namespace sluice
