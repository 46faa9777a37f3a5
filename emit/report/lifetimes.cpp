#include "emit/report/lifetimes.h"

#include <nlohmann/json.hpp>

#include "emit/report/entries.h"
#include "ir/print.h"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

std::string_view role_of(const Buffer &buffer, const Pipeline &pipeline) {
  if (!buffer.parameter) return buffer.is_cached ? "cached" : "temporary";
  const Parameter &parameter = pipeline.parameters[*buffer.parameter];
  if (!parameter.is_output) return "in";
  return parameter.is_input ? "inout" : "out";
}

class Lifetimes {
 public:
  Lifetimes(const Program &program, const LoweredPipeline &lowered, const EntryValues &known)
      : program_(program), pipeline_(lowered.pipeline), plan_(lowered.plan), known_(known) {}

  Json run() {
    walk(pipeline_.body);
    Json buffers = Json::array();
    for (size_t i = 0; i < plan_.buffers.size(); i++) buffers.push_back(describe_buffer(i));
    return {{"steps", steps_}, {"loops", loops_}, {"buffers", buffers}};
  }

 private:
  /// Steps, from `first` up to `end`.
  struct Life {
    size_t first = 0;
    size_t end = 0;
  };

  /// A temporary lives to the end of the last statement, of the block that acquires it, to use it.
  /// Returns the buffers that `body` uses.
  std::set<size_t> walk(const Body &body) {
    std::set<size_t> acquired;
    std::set<size_t> all;
    for (const Instruction &instruction : body) {
      const size_t first = steps_.size();
      if (const auto *acquire = instruction.as<Acquire>()) {
        acquired.insert(acquire->buffer);
        lives_[acquire->buffer] = {first, first};
      }
      std::set<size_t> used = add_step(instruction);
      for (const Body *inner : bodies_in(instruction)) used.merge(walk(*inner));
      if (instruction.as<Loop>() != nullptr && steps_.size() > first)
        loops_.push_back(
            located({{"first", first}, {"end", steps_.size()}}, instruction.span, pipeline_));
      for (const size_t buffer : used) {
        if (acquired.contains(buffer)) lives_[buffer].end = steps_.size();
      }
      all.merge(used);
    }
    return all;
  }

  std::set<size_t> add_step(const Instruction &instruction) {
    const Effects effects = effects_of(program_, plan_, instruction);
    std::set<size_t> reads = homes_of(effects.reads);
    const std::set<size_t> writes = homes_of(effects.writes);
    if (reads.empty() && writes.empty() && instruction.as<HostCall>() == nullptr) return {};
    Json step = located(describe_step(instruction), instruction.span, pipeline_);
    step["reads"] = reads;
    step["writes"] = writes;
    steps_.push_back(std::move(step));
    reads.insert(writes.begin(), writes.end());
    return reads;
  }

  template <class Arrays>
  [[nodiscard]] std::set<size_t> homes_of(const Arrays &arrays) const {
    std::set<size_t> buffers;
    for (const ArrayId id : arrays) {
      if (plan_.homes.contains(id)) buffers.insert(plan_.homes.at(id));
    }
    return buffers;
  }

  [[nodiscard]] Json describe_step(const Instruction &instruction) const {
    if (const auto *launch = instruction.as<Launch>())
      return {{"kind", "kernel"},
              {"name", plan_.groups[launch->group].name},
              {"kernel", launch->group}};
    if (const auto *call = instruction.as<HostCall>())
      return {{"kind", "call"}, {"name", call->function}};
    if (const auto *fill = instruction.as<Fill>())
      return {{"kind", "fill"}, {"name", plan_.buffer_of(fill->array).name}};
    if (const auto *carry = instruction.as<Carry>())
      return {{"kind", carry->means == Carry::Means::Swap ? "swap" : "copy"},
              {"name", plan_.buffer_of(carry->to).name}};
    const auto *compute = instruction.as<Compute>();
    return {{"kind", "scalar"}, {"name", compute != nullptr ? compute->var->name : ""}};
  }

  [[nodiscard]] Json describe_buffer(size_t index) const {
    const Buffer &buffer = plan_.buffers[index];
    const Life life = lives_.contains(index) ? lives_.at(index) : Life{0, steps_.size()};
    Json entry{{"name", buffer.name},
               {"role", role_of(buffer, pipeline_)},
               {"type", name_of(buffer.type)},
               {"shape", buffer.shape.empty() ? "" : describe_shape(buffer.shape)},
               {"on_host", buffer.on_host},
               {"on_device", buffer.on_device},
               {"first", life.first},
               {"end", life.end}};
    if (buffer.slot) entry["slot"] = *buffer.slot;
    std::optional<int64_t> bytes = bytes_of(buffer.type);
    for (const Expr &extent : buffer.shape)
      bytes = product_of(bytes, length_of({integer(0), extent}, INT64_MAX, known_));
    if (bytes) entry["bytes"] = *bytes;
    return entry;
  }

  const Program &program_;
  const Pipeline &pipeline_;
  const Plan &plan_;
  const EntryValues &known_;
  Json steps_ = Json::array();
  Json loops_ = Json::array();
  /// Of the temporaries. Any other buffer outlasts the call.
  std::map<size_t, Life> lives_;
};

}  // namespace

Json report_lifetimes(const Program &program, const LoweredPipeline &lowered,
                      const EntryValues &known) {
  return Lifetimes(program, lowered, known).run();
}

}  // namespace sluice
