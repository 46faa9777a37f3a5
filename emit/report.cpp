#include "emit/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ir/print.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

Json report_kernel(const Program &program, const Group &group, const Target &target) {
  constexpr std::array kinds{"inlined", "staged", "written"};
  Json kernel{{"name", group.name},
              {"stages", Json::array()},
              {"shared_bytes", target.is_gpu ? group.fast_bytes : 0},
              {"line_buffer_bytes", target.is_gpu ? 0 : group.fast_bytes},
              {"tile", {group.tile_height, group.tile_width}},
              {"placements", Json::array()},
              {"copied_inputs", Json::array()}};
  for (const Placement &placement : group.placements) {
    const Array &stage = program[placement.array];
    if (std::ranges::count(kernel["stages"], Json(stage.name)) == 0)
      kernel["stages"].push_back(stage.name);
    kernel["placements"].push_back({{"stage", stage.name},
                                    {"line", stage.span.line()},
                                    {"kind", kinds[static_cast<size_t>(placement.kind)]},
                                    {"reason", placement.reason}});
  }
  for (const Step &step : group.steps) {
    if (step.is_copy) kernel["copied_inputs"].push_back(program[step.arrays[0]].name);
  }
  if (target.selects_vectors) kernel["vectorized"] = group.uses_vectors;
  if (!group.scalar_reason.empty()) kernel["scalar_reason"] = group.scalar_reason;
  return kernel;
}

Json report_transfer(const Pipeline &pipeline, const Transfer &transfer, const EntryValues &known) {
  const Parameter &parameter = pipeline.parameters[transfer.parameter];
  std::vector<std::string> ranges;
  bool is_known = true;
  for (const Expr &extent : parameter.shape) {
    ranges.push_back("0.." + describe(extent));
    is_known = is_known && !contains(extent, [&](const Expr &node) {
                 return node->op == Op::Variable && !known.contains(node->vars[0]);
               });
  }
  Json report{{"array", parameter.name},
              {"direction", transfer.to_device ? "to_device" : "to_host"},
              {"region", fmt::format("[{}]", fmt::join(ranges, ", "))},
              {"line", transfer.span.line()},
              {"reason", transfer.reason}};
  if (is_known)
    report["bytes"] =
        element_count(evaluate_shape(parameter.shape, known)) * bytes_of(parameter.type);
  return report;
}

std::string text_of(const Json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string kernel_as_text(const Json &kernel) {
  std::string text = fmt::format("\nkernel {}, in tiles of {} by {}", text_of(kernel["name"]),
                                 text_of(kernel["tile"][0]), text_of(kernel["tile"][1]));
  if (kernel["shared_bytes"] != 0)
    text += fmt::format(", with {} bytes of shared memory", text_of(kernel["shared_bytes"]));
  if (kernel["line_buffer_bytes"] != 0)
    text += fmt::format(", with {} bytes of line buffers", text_of(kernel["line_buffer_bytes"]));
  text += "\n";
  if (kernel.contains("scalar_reason"))
    text += fmt::format("  scalar code, because {}\n", text_of(kernel["scalar_reason"]));
  for (const Json &input : kernel["copied_inputs"])
    text += fmt::format("  {} is copied to fast memory\n", text_of(input));
  for (const Json &placement : kernel["placements"]) {
    text += fmt::format("  {} (line {}) is {}: {}\n", text_of(placement["stage"]),
                        text_of(placement["line"]), text_of(placement["kind"]),
                        text_of(placement["reason"]));
  }
  return text;
}

}  // namespace

Json report_plan(const Program &program, const LoweredPipeline &lowered, const Target &target,
                 const EntryValues &known) {
  Json report{{"pipeline", lowered.pipeline.name}, {"target", target.name},
              {"kernels", Json::array()},          {"transfers", Json::array()},
              {"not_fused", Json::array()},        {"checks", Json::array()}};
  for (const Group &group : lowered.plan.groups)
    report["kernels"].push_back(report_kernel(program, group, target));
  for (const Action &action : lowered.plan.actions) {
    if (const auto *transfer = std::get_if<Transfer>(&action))
      report["transfers"].push_back(report_transfer(lowered.pipeline, *transfer, known));
  }
  for (const Boundary &boundary : lowered.plan.boundaries) {
    const Array &producer = program[boundary.producer];
    report["not_fused"].push_back({{"producer", producer.name},
                                   {"consumer", program[boundary.consumer].name},
                                   {"line", producer.span.line()},
                                   {"reason", boundary.reason}});
  }
  for (const Check &check : lowered.pipeline.checks) {
    // An index has a check for each end of its range.
    const Json entry{{"line", check.span.line()}, {"error", check.message}};
    if (std::ranges::count(report["checks"], entry) == 0) report["checks"].push_back(entry);
  }
  return report;
}

std::string report_as_text(const Json &report) {
  const size_t kernels = report["kernels"].size();
  std::string text = fmt::format("{} on {}: {} kernel{}\n", text_of(report["pipeline"]),
                                 text_of(report["target"]), kernels, kernels == 1 ? "" : "s");
  for (const Json &kernel : report["kernels"]) text += kernel_as_text(kernel);
  text += report["transfers"].empty() ? "\nno transfers\n" : "\ntransfers\n";
  for (const Json &transfer : report["transfers"]) {
    const std::string bytes =
        transfer.contains("bytes") ? fmt::format(", {} bytes", text_of(transfer["bytes"])) : "";
    text += fmt::format("  {}{} to the {}{} (line {}): {}\n", text_of(transfer["array"]),
                        text_of(transfer["region"]),
                        transfer["direction"] == "to_device" ? "device" : "host", bytes,
                        text_of(transfer["line"]), text_of(transfer["reason"]));
  }
  text += report["not_fused"].empty() ? "\nnothing is left unfused\n" : "\nnot fused\n";
  for (const Json &pair : report["not_fused"]) {
    text += fmt::format("  {} (line {}) into {}: {}\n", text_of(pair["producer"]),
                        text_of(pair["line"]), text_of(pair["consumer"]), text_of(pair["reason"]));
  }
  if (!report["checks"].empty()) text += "\nchecked on entry; a call fails if\n";
  for (const Json &check : report["checks"])
    text += fmt::format("  {} (line {})\n", text_of(check["error"]), text_of(check["line"]));
  return text;
}

}  // namespace sluice
