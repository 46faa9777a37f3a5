#include "emit/report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "emit/report/entries.h"
#include "emit/report/lifetimes.h"
#include "ir/print.h"
#include "ir/print_nest.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t typical_size = 1024;

Scalar typical_scalar(Type type) {
  return scalar_from_integer(type, is_integer(type)
                                       ? std::min<Int128>(typical_size, highest_integer(type))
                                       : typical_size);
}

/// A value that `known` lacks is taken as typical.
double count_at(const Expr &count, EntryValues known) {
  for_each_node(count, [&](const Expr &e) {
    if (e->op == Op::Variable) known.emplace(e->vars[0], typical_scalar(e->type));
  });
  return static_cast<double>(evaluate_entry(count, known).integer);
}

/// The bytes that a launch reads or writes.
int64_t traffic_of(const Group &group, bool is_write, const EntryValues &known) {
  double total = 0;
  for (const Traffic &traffic : group.traffic) {
    double bytes = traffic.is_write == is_write ? traffic.bytes : 0;
    for (const Expr &count : traffic.counts) bytes *= count_at(count, known);
    total += bytes;
  }
  return std::llround(std::clamp(total, 0.0, 0x1p62));
}

Json report_bound(const Group &group, const EntryValues &known) {
  constexpr std::array causes{"memory", "loads and stores", "arithmetic", "latency", "launch"};
  const Bound bound =
      bound_of(group.efforts, [&](const Expr &count) { return count_at(count, known); });
  const auto microseconds = [&](size_t i) {
    return std::round(bound.nanoseconds.at(i) / 100) / 10;
  };
  Json report{{"microseconds", microseconds(bound.longest())},
              {"set_by", causes.at(bound.longest())},
              {"fill", std::round(bound.fill * 100) / 100}};
  for (size_t i = 0; i < causes.size(); i++) report["each"][causes.at(i)] = microseconds(i);
  return report;
}

std::set<std::string> sources_of(const Program &program, ArrayId id) {
  std::set<std::string> names;
  for (const ArrayId source : effects_of(program, {}, {Define{id}}).reads)
    names.insert(program[source].name);
  return names;
}

/// Names repeat, so each input says which placement or buffer it is.
Json inputs_of(const Program &program, const Plan &plan, const Group &group, ArrayId id) {
  Json inputs = Json::array();
  for (const ArrayId source : effects_of(program, {}, {Define{id}}).reads) {
    Json input{{"array", program[source].name}};
    const auto own = std::ranges::find(group.placements, source, &Placement::array);
    if (own != group.placements.end()) {
      input["placement"] = own - group.placements.begin();
    } else if (plan.homes.contains(source)) {
      input["buffer"] = plan.homes.at(source);
    }
    inputs.push_back(std::move(input));
  }
  return inputs;
}

/// A few words on how the work is cut up.
std::string describe_loops(const Group &group, const Target &target) {
  const bool is_scan = group.is_update && contains(group.output().value, [](const Expr &e) {
                         return is_reduce(e) && e->reduction == Reduction::Each &&
                                !e->vars.empty() && e->vars[0]->loop.mapping == Mapping::Threads;
                       });
  if (is_scan) return "in segments of each line";
  if (group.nest.domain.empty() && group.threads == 1) return "on one thread";
  if (group.nest.domain.empty()) return "on one block";
  std::vector<std::string> extents;
  for (const StepAxis *axis : group.output().stored_axes()) {
    if (!axis->is_tiled()) continue;
    const NestLoop *loop = group.nest.loop_over(axis->along);
    const bool is_whole = axis->role == StepAxis::Role::Column && group.takes_whole_rows();
    extents.push_back(is_whole ? (group.runs_down() ? "whole columns" : "whole rows")
                      : loop->is_fitted && group.nest.shares_rows() ? "a few"
                                                                    : std::to_string(loop->step));
  }
  const bool is_fitted =
      !group.nest.shares_rows() && std::ranges::any_of(group.nest.tiles, &NestLoop::is_fitted);
  const bool is_serial =
      !target.is_gpu && (group.is_on_host || std::ranges::count(group.nest.tiles, Mapping::Serial,
                                                                &NestLoop::mapping) != 0);
  return fmt::format("in tiles of {}{}", fmt::join(extents, " by "),
                     is_serial   ? " on one thread"
                     : is_fitted ? " or as suit the sizes"
                                 : "");
}

Json report_warning(const SlowWork &work, const Pipeline &pipeline) {
  return located({{"stage", work.stage}, {"message", work.message}}, work.span, pipeline);
}

Json report_kernel(const Program &program, const LoweredPipeline &lowered, const Group &group,
                   const Target &target, const EntryValues &known) {
  const auto index = static_cast<size_t>(&group - lowered.plan.groups.data());
  const Kernel &code =
      *std::ranges::find(lowered.kernels, group.strip_consumer.value_or(index), &Kernel::group);
  constexpr std::array kinds{"inlined", "staged", "written"};
  Json kernel{{"name", group.name},
              {"stages", Json::array()},
              {"shared_bytes", code.shared_bytes},
              {"line_buffer_bytes", target.is_gpu ? 0 : group.fast_bytes},
              {"tile", {group.tile_height(), group.tile_width()}},
              {"loops", describe_loops(group, target)},
              {"nest", print_nest(program, group, target)},
              {"estimated_bytes_read", traffic_of(group, false, known)},
              {"estimated_bytes_written", traffic_of(group, true, known)},

              {"placements", Json::array()},
              {"copied_inputs", Json::array()}};
  for (const Placement &placement : group.placements) {
    const Array &stage = program[placement.array];
    if (std::ranges::count(kernel["stages"], Json(stage.name)) == 0)
      kernel["stages"].push_back(stage.name);
    kernel["placements"].push_back(
        located({{"stage", stage.name},
                 {"kind", kinds[static_cast<size_t>(placement.kind)]},
                 {"reason", placement.reason},
                 {"reads", sources_of(program, placement.array)},
                 {"inputs", inputs_of(program, lowered.plan, group, placement.array)}},
                stage.span, lowered.pipeline));
    if (placement.kind == Placement::Kind::Written && lowered.plan.homes.contains(placement.array))
      kernel["placements"].back()["buffer"] = lowered.plan.homes.at(placement.array);
    if (const auto found = group.vector_stages.find(placement.array);
        found != group.vector_stages.end()) {
      kernel["placements"].back()["lanes"] = name_of(found->second.lanes);
      kernel["placements"].back()["instructions"] = found->second.instructions;
    }
  }
  for (const Step &step : group.steps) {
    if (step.is_copy()) kernel["copied_inputs"].push_back(program[step.arrays[0]].name);
  }
  if (target.is_gpu) kernel["columns_per_thread"] = group.output().run();
  if (target.is_gpu) kernel["threads"] = group.threads;
  if (target.is_gpu) kernel["bound"] = report_bound(group, known);
  if (group.is_on_host) kernel["on_host"] = true;
  if (!group.strip.empty()) kernel["in_strips_of"] = lowered.plan.groups[code.group].name;
  for (const ArrayId id : group.written()) {
    const auto home = lowered.plan.homes.find(id);
    if (home == lowered.plan.homes.end()) continue;
    const Buffer &buffer = lowered.plan.buffers[home->second];
    if (buffer.strips) kernel["strip_shapes"][buffer.name] = describe_shape(buffer.shape);
  }
  if (target.selects_vectors) kernel["vectorized"] = group.scalar_reason.empty();
  if (!group.scalar_reason.empty()) kernel["scalar_reason"] = group.scalar_reason;
  for (const SlowWork &work : group.slow_work)
    kernel["warnings"].push_back(report_warning(work, lowered.pipeline));
  return kernel;
}

std::string describe_range(const Interval &interval) {
  return describe(interval.lo) + ".." + describe(interval.hi);
}

Json report_transfer(const LoweredPipeline &lowered, const ListedTransfer &listed,
                     const EntryValues &known) {
  const Transfer &transfer = listed.transfer;
  const Buffer &buffer = lowered.plan.buffers[transfer.buffer];
  std::vector<std::string> ranges;
  std::optional<int64_t> elements = 1;
  for (size_t axis = 0; axis < buffer.shape.size(); axis++) {
    const Interval whole{integer(0), buffer.shape[axis]};
    const Interval &part =
        axis < transfer.box.size() && transfer.box[axis].lo ? transfer.box[axis] : whole;
    ranges.push_back(describe_range(part));
    elements = product_of(elements, length_of(part, length_of(whole, INT64_MAX, known), known));
  }
  Json report{{"array", buffer.name},
              {"direction", transfer.on_device ? "to_device" : "to_host"},
              {"region", fmt::format("[{}]", fmt::join(ranges, ", "))},
              {"reason", transfer.reason}};
  if (transfer.elements.lo) report["elements"] = describe_range(transfer.elements);
  if (transfer.is_hoisted) report["hoisted"] = true;
  elements = length_of(transfer.elements, elements, known);
  if (const auto bytes = product_of(elements, bytes_of(buffer.type))) report["bytes"] = *bytes;
  return located(report, listed.span, lowered.pipeline);
}

/// Whole buffers that a call copies or fills without listed between host and device.
void add_copies(const LoweredPipeline &lowered, const Body &body, bool is_in_loop,
                const EntryValues &known, Json &copies) {
  const Plan &plan = lowered.plan;
  for (const Instruction &instruction : body) {
    for (const Body *inner : bodies_in(instruction))
      add_copies(lowered, *inner, is_in_loop || instruction.as<Loop>() != nullptr, known, copies);
    const auto *carry = instruction.as<Carry>();
    const auto *fill = instruction.as<Fill>();
    if (fill == nullptr && (carry == nullptr || carry->means != Carry::Means::Copy)) continue;
    const Buffer &buffer = plan.buffer_of(fill != nullptr ? fill->array : carry->to);
    Json copy{{"array", buffer.name},
              {"from", fill != nullptr ? Json() : Json(plan.buffer_of(carry->from).name)},
              {"side", buffer.on_device && buffer.on_host ? "both"
                       : buffer.on_device                 ? "device"
                                                          : "host"},
              {"in_loop", is_in_loop},
              {"reason", fill == nullptr        ? carry->reason
                         : fill->reason.empty() ? "it starts as zeros"
                                                : fill->reason}};
    std::optional<int64_t> bytes = bytes_of(buffer.type);
    for (const Expr &extent : buffer.shape)
      bytes = product_of(bytes, length_of({integer(0), extent}, INT64_MAX, known));
    if (bytes) copy["bytes"] = *bytes;
    copies.push_back(located(copy, instruction.span, lowered.pipeline));
  }
}

std::string text_of(const Json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string place_of(const Json &entry) {
  return "line " + text_of(entry["line"]) +
         (entry.contains("file") ? " of " + text_of(entry["file"]) : "");
}

std::string transfer_as_text(const Json &listed) {
  const auto optional = [&](const char *key, std::string_view format) {
    return listed.contains(key) ? fmt::format(fmt::runtime(format), text_of(listed[key])) : "";
  };
  return fmt::format("  {}{}{} to the {}{} ({}): {}{}\n", text_of(listed["array"]),
                     text_of(listed["region"]), optional("elements", ", elements {},"),
                     listed["direction"] == "to_device" ? "device" : "host",
                     optional("bytes", ", {} bytes"), place_of(listed), text_of(listed["reason"]),
                     optional("hoisted", "; hoisted out of its loop"));
}

std::string copy_as_text(const Json &copy) {
  return fmt::format(
      "  {} is {}{}{} ({}): {}\n", text_of(copy["array"]),
      copy["from"].is_null() ? "filled with zeros" : "copied from " + text_of(copy["from"]),
      copy.contains("bytes") ? fmt::format(", {} bytes", text_of(copy["bytes"])) : "",
      copy["in_loop"] == true ? ", in each iteration of a loop" : "", place_of(copy),
      text_of(copy["reason"]));
}

std::string warning_as_text(const Json &warning) {
  return fmt::format("  warning: {} ({}) {}\n", text_of(warning["stage"]), place_of(warning),
                     text_of(warning["message"]));
}

std::string kernel_as_text(const Json &kernel) {
  std::string text =
      fmt::format("\nkernel {}, {}", text_of(kernel["name"]), text_of(kernel["loops"]));
  if (kernel["shared_bytes"] != 0)
    text += fmt::format(", with {} bytes of shared memory", text_of(kernel["shared_bytes"]));
  if (kernel["line_buffer_bytes"] != 0)
    text += fmt::format(", with {} bytes of line buffers", text_of(kernel["line_buffer_bytes"]));
  text += fmt::format("{}\n  reads about {} bytes of memory, and writes about {}\n",
                      kernel.contains("on_host") ? ", on the host" : "",
                      text_of(kernel["estimated_bytes_read"]),
                      text_of(kernel["estimated_bytes_written"]));
  if (kernel.contains("bound")) text += fmt::format("  {}\n", bound_as_text(kernel["bound"]));
  for (const Json &line : kernel["nest"]) text += fmt::format("  | {}\n", text_of(line));
  if (kernel.contains("scalar_reason"))
    text += fmt::format("  scalar code, because {}\n", text_of(kernel["scalar_reason"]));
  const Json strip_shapes = kernel.value("strip_shapes", Json::object());
  for (const auto &each : strip_shapes.items())
    text += fmt::format("  each thread has only the part of {} that a strip of {} needs\n",
                        each.key(), text_of(kernel["in_strips_of"]));
  for (const Json &input : kernel["copied_inputs"])
    text += fmt::format("  {} is copied to fast memory\n", text_of(input));
  for (const Json &placement : kernel["placements"]) {
    text += fmt::format("  {} ({}) is {}: {}\n", text_of(placement["stage"]), place_of(placement),
                        text_of(placement["kind"]), text_of(placement["reason"]));
    if (placement.contains("lanes")) {
      const auto instructions = placement["instructions"].get<std::vector<std::string>>();
      text += fmt::format("    in {} lanes{}{}\n", text_of(placement["lanes"]),
                          instructions.empty() ? "" : ", with ", fmt::join(instructions, " "));
    }
  }
  for (const Json &warning : kernel.value("warnings", Json::array())) {
    if (!kernel.contains("scalar_reason")) text += warning_as_text(warning);
  }
  return text;
}

}  // namespace

Json report_plan(const Program &program, const LoweredPipeline &lowered, const Target &target,
                 const EntryValues &known) {
  Json report{{"pipeline", lowered.pipeline.name},  {"target", target.name},
              {"kernels", Json::array()},           {"transfers", Json::array()},
              {"removed_transfers", Json::array()}, {"copies", Json::array()},
              {"not_fused", Json::array()},         {"checks", Json::array()}};
  for (const Group &group : lowered.plan.groups)
    report["kernels"].push_back(
        report_kernel(program, lowered, group, group.runs_on(target), known));
  for (const ListedTransfer &listed : lowered.plan.transfers)
    report["transfers"].push_back(report_transfer(lowered, listed, known));
  for (const ListedTransfer &listed : lowered.plan.spared)
    report["removed_transfers"].push_back(report_transfer(lowered, listed, known));
  add_copies(lowered, lowered.pipeline.body, false, known, report["copies"]);
  for (const SlowWork &work : lowered.plan.slow_work)
    report["warnings"].push_back(report_warning(work, lowered.pipeline));
  for (const Boundary &boundary : lowered.plan.boundaries) {
    const Array &producer = program[boundary.producer];
    Json entry = located({{"producer", producer.name},
                          {"consumer", program[boundary.consumer].name},
                          {"reason", boundary.reason}},
                         producer.span, lowered.pipeline);
    if (!boundary.is_read) entry["are_neighbours"] = true;
    if (!boundary.advice.empty()) entry["advice"] = boundary.advice;
    // A stage may be computed in several places, and the source names it once.
    if (std::ranges::count(report["not_fused"], entry) == 0) report["not_fused"].push_back(entry);
  }
  for (const Check &check : lowered.pipeline.checks) {
    // An index has a check for each end of its range.
    const Json entry = located({{"error", check.message}}, check.span, lowered.pipeline);
    if (std::ranges::count(report["checks"], entry) == 0) report["checks"].push_back(entry);
  }
  for (const auto &[line, reason] : lowered.pipeline.dropped_lines) {
    const Json entry =
        located({{"text", line.span.text()}, {"reason", reason}}, line.span, lowered.pipeline);
    Json &dropped = report["dropped_schedule_lines"];
    if (std::ranges::count(dropped, entry) == 0) dropped.push_back(entry);
  }
  report["lifetimes"] = report_lifetimes(program, lowered, known);
  return report;
}

std::string bound_as_text(const Json &bound) {
  const double fill = bound["fill"];
  return fmt::format("takes at least {} us on a large GPU by estimate, set by {}{}",
                     text_of(bound["microseconds"]), text_of(bound["set_by"]),
                     fill < 1 ? fmt::format(", and fills {:.0f}% of it", fill * 100) : "");
}

std::string report_as_text(const Json &report) {
  const size_t kernels = report["kernels"].size();
  std::string text = fmt::format("{} on {}: {} kernel{}\n", text_of(report["pipeline"]),
                                 text_of(report["target"]), kernels, kernels == 1 ? "" : "s");
  for (const Json &kernel : report["kernels"]) text += kernel_as_text(kernel);
  text += report["transfers"].empty() ? "\nno transfers\n"
                                      : "\ntransfers, each of only what is stale then\n";
  for (const Json &listed : report["transfers"]) text += transfer_as_text(listed);
  if (!report["removed_transfers"].empty()) text += "\nremoved transfers\n";
  for (const Json &listed : report["removed_transfers"]) text += transfer_as_text(listed);
  if (!report["copies"].empty()) text += "\ncopies and fills of whole arrays\n";
  for (const Json &copy : report["copies"]) text += copy_as_text(copy);
  if (report.contains("warnings")) text += "\non the host\n";
  for (const Json &warning : report.value("warnings", Json::array()))
    text += warning_as_text(warning);
  text += report["not_fused"].empty() ? "\nnothing is left unfused\n" : "\nnot fused\n";
  for (const Json &pair : report["not_fused"]) {
    text += fmt::format("  {} ({}) {} {}: {}\n", text_of(pair["producer"]), place_of(pair),
                        pair.contains("are_neighbours") ? "with" : "into",
                        text_of(pair["consumer"]), text_of(pair["reason"]));
    if (pair.contains("advice"))
      text += fmt::format("    to fuse them, {}\n", text_of(pair["advice"]));
  }
  if (report.contains("dropped_schedule_lines"))
    text += "\nlines of callees' schedules that are dropped\n";
  for (const Json &line : report.value("dropped_schedule_lines", Json::array()))
    text += fmt::format("  {} ({}): {}\n", text_of(line["text"]), place_of(line),
                        text_of(line["reason"]));
  if (!report["checks"].empty()) text += "\nchecked on entry; a call fails if\n";
  for (const Json &check : report["checks"])
    text += fmt::format("  {} ({})\n", text_of(check["error"]), place_of(check));
  return text;
}

}  // namespace sluice
