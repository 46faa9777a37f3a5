#include "emit/standalone/functions.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/host/entry_checks.h"
#include "emit/literals.h"
#include "emit/standalone/body.h"
#include "emit/standalone/refusals.h"
#include "ir/print.h"

namespace sluice {
namespace {

/// Whether the scratch memory may depend on it.
bool is_value(const Parameter &parameter) { return parameter.scalar || parameter.is_record; }

class FunctionWriter {
 public:
  FunctionWriter(const LoweredPipeline &lowered, const Exports &exports, const HostContext &context)
      : lowered_(lowered),
        pipeline_(lowered.pipeline),
        exports_(exports),
        context_(context),
        style_(context.backend.standalone),
        lay_out_(context.namer.claim(pipeline_.name + "_lay_out")),
        scope_(context.namer) {}

  void write(StandaloneText &text) {
    declare_parameters();
    HostText body(lowered_, context_);
    body.parameters = signature_.names;
    const ScratchNeeds needs = write_standalone_body(body, names_);
    const std::string size_head =
        fmt::format("size_t {}({})", exports_.second_name, listed(values_));
    const std::string head =
        fmt::format("{} {}({})", style_.status, exports_.name, listed(parameters_));
    text.declarations +=
        comment(described_parameters(pipeline_, signature_),
                fmt::format(
                    "Strides are in elements, and the last is 1. Arrays and `{}` are in {} memory, "
                    "and an output may not overlap another. It returns {}, or {} if it refuses the "
                    "arguments.",
                    scratch_, context_.target.is_gpu ? "device" : "host", style_.success,
                    style_.refusal)) +
        head + ";\n\n" +
        comment({},
                fmt::format("The least `{}` for those arguments, or SIZE_MAX if they are refused.",
                            scratch_bytes_)) +
        size_head + ";\n\n";
    const std::string offsets =
        fmt::format("size_t {}[{}];\n", names_.offsets, needs.regions.size() + 1);
    const std::string call =
        fmt::format("{}({})", lay_out_, fmt::join(with(value_names_, names_.offsets), ", "));
    text.definitions += lay_out_function(needs);
    text.definitions += fmt::format("{} {{\n{}return {};\n}}\n\n", size_head, offsets, call);
    text.definitions += fmt::format(
        "{}{} {{\n{}const size_t {} = {};\nif ({} == SIZE_MAX || {} < {}) return {};\n{}{}return "
        "{};\n}}\n\n",
        comment(pipeline_.comment), head, offsets, needed_, call, needed_, scratch_bytes_, needed_,
        style_.refusal, prologue(needs), body.text, style_.success);
  }

 private:
  using Strings = std::vector<std::string>;

  static Strings with(Strings list, const std::string &last) {
    list.push_back(last);
    return list;
  }
  static std::string listed(const Strings &list) {
    return list.empty() ? "void" : fmt::to_string(fmt::join(list, ", "));
  }

  void add_parameter(const std::string &type, const std::string &name, bool sizes_scratch = false) {
    parameters_.push_back(type + " " + name);
    if (!sizes_scratch) return;
    values_.push_back(parameters_.back());
    value_names_.push_back(name);
  }

  void declare_parameters() {
    Namer &namer = context_.namer;
    // The source's names have the first claim.
    for (const Parameter &parameter : pipeline_.parameters) {
      if (!parameter.record)
        signature_.names.push_back(parameter.scalar ? namer.declare(parameter.scalar)
                                                    : namer.claim(parameter.name));
    }
    for (const Size &size : pipeline_.sizes) namer.declare(size.var);
    if (!style_.handle.empty())
      add_parameter("cl_program", names_.program = namer.claim("program"));
    for (const auto &[i, parameter] : llvm::enumerate(pipeline_.parameters)) {
      if (parameter.record) {
        if (parameter.scalar) namer.declare(parameter.scalar);
        if (!parameter.shape.empty()) names_.arrays[i].first = member_of(parameter);
        continue;
      }
      const std::string &name = signature_.names[i];
      const size_t rank = parameter.shape.size();
      add_parameter(
          rank > 0 && !style_.handle.empty() ? std::string(style_.handle) : plain_type(parameter),
          name, is_value(parameter));
      if (parameter.cell) namer.alias(parameter.cell, "*" + name);
      if (rank > 0) names_.arrays[i].first = name;
      for (size_t axis = 0; axis + 1 < rank; axis++)
        add_parameter("int64_t",
                      names_.arrays[i].second.emplace_back(namer.claim(
                          parameter.name + "_stride" + (rank == 2 ? "" : std::to_string(axis)))));
    }
    for (const Size &size : pipeline_.sizes)
      add_parameter("int32_t", namer.name_of(size.var), true);
    add_parameter(style_.handle.empty() ? "void *" : std::string(style_.handle),
                  scratch_ = namer.claim("scratch"));
    add_parameter("size_t", scratch_bytes_ = namer.claim("scratch_bytes"));
    if (!style_.queue.empty())
      add_parameter(std::string(style_.queue_type),
                    names_.queue = namer.claim(std::string(style_.queue)));
    names_.scratch = namer.claim("scratch_memory");
    names_.offsets = namer.claim("offsets");
    needed_ = namer.claim("needed");
  }

  [[nodiscard]] std::string member_of(const Parameter &member) const {
    return signature_.names[member.record.value_or(0)] + "->" + member.member();
  }

  [[nodiscard]] std::string used_members(const UsedValues &used) const {
    std::string text;
    for (const Parameter &each : pipeline_.parameters) {
      if (each.record && each.scalar && used.vars.contains(each.scalar))
        text += fmt::format("const {} {} = {};\n", c_type(each.type),
                            context_.namer.name_of(each.scalar), member_of(each));
    }
    return text;
  }

  /// What the body needs declared, and the parameters that it leaves alone.
  [[nodiscard]] std::string prologue(const ScratchNeeds &needs) const {
    UsedValues used = needs.declared;
    used.add_body(lowered_);
    std::set<std::string> needed;
    for (const Kernel &kernel : lowered_.kernels) {
      for (const KernelParameter &each : kernel.parameters) {
        const bool is_array = each.source == KernelParameter::Source::Data ||
                              each.source == KernelParameter::Source::Stride;
        const std::optional<size_t> given =
            is_array ? lowered_.plan.buffers[each.buffer].parameter : std::nullopt;
        if (!given || pipeline_.parameters[*given].record) continue;
        const auto &[data, strides] = names_.arrays.at(*given);
        needed.insert(each.source == KernelParameter::Source::Data ? data : strides[each.axis]);
      }
    }
    std::string text;
    const auto leave = [&](const std::string &name) {
      if (!name.empty() && !needed.contains(name)) text += fmt::format("(void){};\n", name);
    };
    for (const auto &[i, name] : llvm::enumerate(signature_.names)) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (!is_value(parameter) && !parameter.cell && !used.passed.contains(i)) leave(name);
      if (names_.arrays.contains(i)) std::ranges::for_each(names_.arrays.at(i).second, leave);
    }
    if (lowered_.kernels.empty())
      std::ranges::for_each(Strings{names_.program, names_.queue}, leave);
    if (needs.regions.empty()) {
      leave(scratch_);
    } else {
      text += fmt::format("const sl_memory {} = {{{}{}{}{}}};\n", names_.scratch, scratch_,
                          names_.queue.empty() ? "" : ", ", names_.queue,
                          style_.handle.empty() ? "" : ", 0, 0");
    }
    return text + used_members(used);
  }

  /// Makes the checks of a call too, since sizes that fail them could overflow.
  [[nodiscard]] std::string lay_out_function(const ScratchNeeds &needs) const {
    HostText out(lowered_, context_);
    out.refusal = "SIZE_MAX";
    UsedValues used = needs.used;
    for (const Check &check : pipeline_.checks) used.add(check.condition);
    Exprs extents;
    for (const Size &size : pipeline_.sizes) extents.push_back(value_of(size.var));
    for (const auto &[parameter, shape] :
         llvm::zip(pipeline_.parameters, lowered_.parameter_shapes)) {
      for (const Expr &extent : shape) {
        if (parameter.is_used && extent->op != Op::Constant) add_unique(extents, extent);
      }
    }
    used.add(extents);
    for (const auto &[i, name] : llvm::enumerate(signature_.names)) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.is_record) out.line("if ({} == NULL) return SIZE_MAX;", name);
      if (parameter.scalar && !used.vars.contains(parameter.scalar)) out.line("(void){};", name);
    }
    out.text += used_members(used);
    Strings faults;
    for (const Expr &extent : extents)
      faults.push_back(fmt::format("!sl_is_extent({})", out.value(extent)));
    if (!faults.empty()) out.line("if ({}) return SIZE_MAX;", fmt::join(faults, " || "));
    write_entry_checks(out);
    out.line("{}[0] = 0;", names_.offsets);
    for (const auto &[i, region] : llvm::enumerate(needs.regions)) {
      std::string bytes = region.sizes[0];
      for (const std::string &more : llvm::drop_begin(region.sizes))
        bytes = fmt::format("sl_larger({}, {})", bytes, more);
      out.line("{0}[{1}] = sl_after({0}[{2}], {3});  // {4}", names_.offsets, i + 1, i, bytes,
               fmt::join(region.uses, ", "));
    }
    // One more region of nothing leaves room to align the first.
    const std::string total =
        needs.regions.empty()
            ? "0"
            : fmt::format("sl_after({}[{}], 0)", names_.offsets, needs.regions.size());
    return fmt::format(
        "// Checks the arguments, and finds where each region of scratch memory starts.\nstatic "
        "size_t {}({}) {{\n{}return {};\n}}\n\n",
        lay_out_, listed(with(values_, "size_t *" + names_.offsets)), out.text, total);
  }

  const LoweredPipeline &lowered_;
  const Pipeline &pipeline_;
  const Exports &exports_;
  const HostContext &context_;
  const Standalone &style_;
  std::string lay_out_;
  Namer::Scope scope_;
  Signature signature_;
  StandaloneNames names_;
  std::string scratch_;
  std::string scratch_bytes_;
  std::string needed_;
  Strings parameters_;
  /// Those of them that the scratch memory may depend on.
  Strings values_;
  Strings value_names_;
};

void add_builder(const Module &module, const std::string &name, const HostContext &context,
                 StandaloneText &text) {
  unsigned needs = 0;
  std::string kernels;
  for (const LoweredPipeline &lowered : module.pipelines) {
    needs |= opencl_float_needs(module.program, lowered);
    for (const Kernel &kernel : lowered.kernels) {
      if (!kernel.same_as) kernels += string_literal(context.kernel_names.at(&kernel)) + ", ";
    }
  }
  const std::string head =
      fmt::format("cl_int {}(cl_command_queue queue, cl_program *program)", name);
  text.declarations +=
      comment({},
              "Builds the kernels for the queue's device. Release `*program` unless it is NULL, "
              "even after a failure, when it has the build's log.") +
      head + ";\n\n";
  text.definitions +=
      kernels.empty()
          ? fmt::format("{} {{\n(void)queue;\n*program = NULL;\nreturn CL_SUCCESS;\n}}\n\n", head)
          : fmt::format(
                "{} {{\nconst char *const kernels[] = {{{}NULL}};\nreturn sl_build(queue, {}, "
                "kernels, {}, program);\n}}\n\n",
                head, kernels, context.source_array,
                needs > 1    ? "CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT"
                : needs == 1 ? "CL_FP_DENORM"
                             : "0");
}

}  // namespace

StandaloneText standalone_functions(const Module &module, const std::vector<Exports> &exports,
                                    const std::string &builder, const HostContext &context) {
  StandaloneText text{
      fmt::format("{}#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n",
                  context.backend.standalone.includes)};
  bool has_halves = false;
  for (const LoweredPipeline &lowered : module.pipelines) {
    require_no_runtime(module.program, lowered, context.target);
    has_halves = has_halves ||
                 std::ranges::count(lowered.pipeline.parameters, Type::F16, &Parameter::type) != 0;
  }
  if (has_halves) text.includes += "\n// The bits of an IEEE 754 half.\ntypedef uint16_t sl_f16;\n";
  if (!context.backend.standalone.handle.empty()) add_builder(module, builder, context, text);
  for (const auto &[lowered, names] : llvm::zip(module.pipelines, exports))
    FunctionWriter(lowered, names, context).write(text);
  return text;
}

}  // namespace sluice
