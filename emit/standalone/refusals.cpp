#include "emit/standalone/refusals.h"

#include <fmt/format.h>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

InputError refusal(const Span &span, const std::string &reason) {
  return {Code::Refused, span,
          fmt::format("--runtime none cannot serve this: {}; use --runtime external", reason)};
}

/// The name of an array of which the instruction reads an element, or nothing.
std::string fetched_by(const Program &program, const LoweredPipeline &lowered,
                       const Instruction &instruction) {
  std::string name;
  const auto *compute = instruction.as<Compute>();
  if (compute == nullptr) return name;
  visit_expressions(lowered.host_blocks[compute->block], [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Load) name = program[e->array].name;
    });
  });
  return name;
}

/// The host may read results once the device has been given all of its work.
void check_gpu(const Program &program, const LoweredPipeline &lowered, const Body &body,
               bool is_last) {
  const auto enqueues = [](const Instruction &each) {
    return each.as<Compute>() == nullptr && each.as<Transfer>() == nullptr &&
           each.as<HostCall>() == nullptr;
  };
  for (auto at = body.begin(); at != body.end(); ++at) {
    for (const Body *inner : bodies_in(*at)) check_gpu(program, lowered, *inner, false);
    const auto *launch = at->as<Launch>();
    if (launch != nullptr && lowered.plan.groups[launch->group].is_on_host)
      throw refusal(at->span,
                    "the schedule has the host compute it, while the arrays are on the device");
    const auto *call = at->as<HostCall>();
    if (call != nullptr && std::ranges::any_of(call->arguments, &HostArgument::is_array))
      throw refusal(at->span,
                    fmt::format("{} needs an array on the host in mid-flight", call->function));
    const std::string fetched = fetched_by(program, lowered, *at);
    if (!fetched.empty() && (!is_last || std::any_of(at, body.end(), enqueues)))
      throw refusal(at->span,
                    fmt::format("the host needs {} from the device in mid-flight", fetched));
  }
}

}  // namespace

void require_no_runtime(const Program &program, const LoweredPipeline &lowered,
                        const Target &target) {
  const Pipeline &pipeline = lowered.pipeline;
  if (program.c_code.file_scope_names.contains("sl_context_create"))
    throw refusal(pipeline.span, "an imported header includes sluice.h");
  if (!target.is_gpu) return;
  for (const Parameter &member : pipeline.parameters) {
    if (member.record && member.is_used && !member.shape.empty() &&
        (member.is_embedded || target.id == Target::Id::OpenCl))
      throw refusal(member.span, fmt::format("{} is in host memory", member.name));
  }
  check_gpu(program, lowered, pipeline.body, true);
}

}  // namespace sluice
