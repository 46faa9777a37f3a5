#include "emit/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/CheckedArithmetic.h>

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

/// How much of `interval` lies below `limit`, if `known` says.
std::optional<int64_t> length_of(const Interval &interval, std::optional<int64_t> limit,
                                 const EntryValues &known) {
  const auto is_unknown = [&](const Expr &node) {
    return node->op == Op::Variable && !known.contains(node->vars[0]);
  };
  if (!limit || !interval.lo) return limit;
  if (contains(interval.lo, is_unknown) || contains(interval.hi, is_unknown)) return std::nullopt;
  const int64_t begin = std::clamp<int64_t>(evaluate_entry(interval.lo, known).integer, 0, *limit);
  return std::clamp(evaluate_entry(interval.hi, known).integer, begin, *limit) - begin;
}

std::string describe_range(const Interval &interval) {
  return describe(interval.lo) + ".." + describe(interval.hi);
}

Json report_crossing(const Plan &plan, const Crossing &crossing, const EntryValues &known) {
  const Transfer &transfer = crossing.transfer;
  const Buffer &buffer = plan.buffers[transfer.buffer];
  std::vector<std::string> ranges;
  std::optional<int64_t> elements = 1;
  for (size_t axis = 0; axis < buffer.shape.size(); axis++) {
    const Interval whole{integer(0), buffer.shape[axis]};
    const Interval &part =
        axis < transfer.box.size() && transfer.box[axis].lo ? transfer.box[axis] : whole;
    ranges.push_back(describe_range(part));
    const std::optional<int64_t> length =
        length_of(part, length_of(whole, INT64_MAX, known), known);
    elements = elements && length ? llvm::checkedMul(*elements, *length) : std::nullopt;
  }
  Json report{{"array", buffer.name},
              {"direction", transfer.on_device ? "to_device" : "to_host"},
              {"region", fmt::format("[{}]", fmt::join(ranges, ", "))},
              {"line", crossing.span.line()},
              {"reason", transfer.reason}};
  if (transfer.elements.lo) report["elements"] = describe_range(transfer.elements);
  if (transfer.is_hoisted) report["hoisted"] = true;
  elements = length_of(transfer.elements, elements, known);
  if (const auto bytes =
          elements ? llvm::checkedMul<int64_t>(*elements, bytes_of(buffer.type)) : std::nullopt)
    report["bytes"] = *bytes;
  return report;
}

std::string text_of(const Json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string crossing_as_text(const Json &crossing) {
  const auto optional = [&](const char *key, std::string_view format) {
    return crossing.contains(key) ? fmt::format(fmt::runtime(format), text_of(crossing[key])) : "";
  };
  return fmt::format("  {}{}{} to the {}{} (line {}): {}{}\n", text_of(crossing["array"]),
                     text_of(crossing["region"]), optional("elements", ", elements {},"),
                     crossing["direction"] == "to_device" ? "device" : "host",
                     optional("bytes", ", {} bytes"), text_of(crossing["line"]),
                     text_of(crossing["reason"]), optional("hoisted", "; hoisted out of its loop"));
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
  Json report{{"pipeline", lowered.pipeline.name},
              {"target", target.name},
              {"kernels", Json::array()},
              {"transfers", Json::array()},
              {"removed_transfers", Json::array()},
              {"not_fused", Json::array()},
              {"checks", Json::array()}};
  for (const Group &group : lowered.plan.groups)
    report["kernels"].push_back(report_kernel(program, group, target));
  for (const Crossing &crossing : lowered.plan.crossings)
    report["transfers"].push_back(report_crossing(lowered.plan, crossing, known));
  for (const Crossing &crossing : lowered.plan.spared)
    report["removed_transfers"].push_back(report_crossing(lowered.plan, crossing, known));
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
  text += report["transfers"].empty() ? "\nno transfers\n"
                                      : "\ntransfers, each of only what is stale then\n";
  for (const Json &crossing : report["transfers"]) text += crossing_as_text(crossing);
  if (!report["removed_transfers"].empty()) text += "\nremoved transfers\n";
  for (const Json &crossing : report["removed_transfers"]) text += crossing_as_text(crossing);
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
