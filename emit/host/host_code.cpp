#include "emit/host/host_code.h"

#include <fmt/ranges.h>

#include "emit/host/entry_checks.h"
#include "emit/host/host_body.h"
#include "emit/host/used_values.h"
#include "emit/literals.h"
#include "ir/print.h"

namespace sluice {
namespace {

bool is_buffer(const Parameter &parameter) { return !parameter.shape.empty() && parameter.is_used; }

class FunctionWriter {
 public:
  FunctionWriter(const LoweredPipeline &lowered, const HostContext &context)
      : lowered_(lowered),
        pipeline_(lowered.pipeline),
        namer_(context.namer),
        scope_(namer_),
        out_(lowered, context) {}

  std::string buffer_form(const Exports &exports) {
    const Signature signature = signature_of(pipeline_, exports, false, namer_);
    out_.parameters = signature.names;
    find_used_values();
    read_records();
    wrap_members();
    const std::string arguments = begin_call();
    check_shapes();
    write_entry_checks(out_);
    if (std::ranges::any_of(lowered_.plan.buffers, &Buffer::on_device))
      out_.attempt("{}", out_.context.backend.start(out_.context.program, lowered_));
    write_body(out_);
    end_call();
    return fmt::format("{}{} {{\n{}return sl_end_call({});\n}}\n\n", comment(pipeline_.comment),
                       signature.text, out_.text, arguments);
  }

  std::string plain_form(const Exports &exports) {
    const Signature signature = signature_of(pipeline_, exports, true, namer_);
    std::vector<std::string> arguments = out_.parameters = signature.names;
    for (size_t i = 0; i < arguments.size(); i++) used_.add(lowered_.parameter_shapes[i]);
    if (std::ranges::any_of(pipeline_.parameters, [&](const Parameter &each) {
          return each.record && used_.vars.contains(each.scalar);
        }))
      read_records();
    std::string results;
    std::vector<std::pair<Exprs, std::string>> shapes;
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.shape.empty()) continue;
      const Exprs &shape = lowered_.parameter_shapes[i];
      auto known =
          std::ranges::find_if(shapes, [&](const auto &each) { return equal(each.first, shape); });
      if (known == shapes.end())
        known = shapes.insert(known, {shape, out_.declare_shape(parameter.name, shape)});
      arguments[i] = namer_.claim(parameter.name + "_buffer");
      out_.line("sl_buffer *{};", arguments[i]);
      out_.attempt("sl_wrap_argument(ctx, __func__, {}, {}, {}, {}, {}, &{})", i,
                   signature.names[i], runtime_type(parameter.type), shape.size(), known->second,
                   arguments[i]);
      if (parameter.is_output)
        results += fmt::format("SL_TRY(sl_update_host({}));\n", arguments[i]);
    }
    out_.attempt("{}(ctx, {})", exports.name, fmt::join(arguments, ", "));
    return fmt::format("{} {{\n{}{}return sl_sync(ctx);\n}}\n\n", signature.text, out_.text,
                       results);
  }

 private:
  [[nodiscard]] bool defines_size(size_t parameter, size_t axis) const {
    return std::ranges::any_of(pipeline_.sizes, [&](const Size &size) {
      return size.parameter == parameter && size.axis == axis;
    });
  }

  void find_used_values() {
    for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
      for (size_t axis = 0;
           is_buffer(pipeline_.parameters[i]) && axis < lowered_.parameter_shapes[i].size();
           axis++) {
        if (!defines_size(i, axis)) used_.add(lowered_.parameter_shapes[i][axis]);
      }
    }
    for (const Check &check : pipeline_.checks) used_.add(check.condition);
    used_.add_body(lowered_);
  }

  [[nodiscard]] std::string member_of(const Parameter &member) const {
    return out_.parameters[member.record.value_or(0)] + "->" + member.member();
  }

  void read_records() {
    if (std::ranges::none_of(pipeline_.parameters, &Parameter::is_record)) return;
    out_.attempt("sl_context_status(ctx)");
    for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.is_record)
        out_.fail_if(out_.parameters[i] + " == NULL", "SL_ERROR_ARGUMENT",
                     parameter.name + " is NULL", parameter.span);
      if (parameter.record && parameter.scalar && used_.vars.contains(parameter.scalar))
        out_.line("const {} {} = {};", c_type(parameter.type), namer_.declare(parameter.scalar),
                  member_of(parameter));
    }
  }

  void wrap_members() {
    for (size_t i = out_.parameters.size(); i < pipeline_.parameters.size(); i++) {
      const Parameter &member = pipeline_.parameters[i];
      const std::string &name =
          out_.parameters.emplace_back(is_buffer(member) ? namer_.claim(member.name) : "");
      if (!is_buffer(member)) continue;
      const std::string layout =
          out_.layout(member.name, member.type, lowered_.parameter_shapes[i]);
      out_.line("sl_buffer *{};", name);
      out_.attempt("sl_member(ctx, {}, \"{}\", {}, {}, &{})", out_.new_slot(), member.name,
                   member_of(member), layout, name);
    }
    for (size_t i = 0; i < lowered_.plan.buffers.size(); i++) {
      if (const std::optional<size_t> parameter = lowered_.plan.buffers[i].parameter)
        out_.buffers[i] = out_.parameters[*parameter];
    }
  }

  /// Returns the list of arguments and its length, as the runtime takes them.
  std::string begin_call() {
    std::vector<std::string> arguments;
    for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (!is_buffer(parameter) && !parameter.cell) continue;
      if (parameter.cell) namer_.alias(parameter.cell, "*" + out_.parameters[i]);
      arguments.push_back(runtime_argument(parameter, out_.parameters[i]));
    }
    const std::string list = arguments.empty() ? "NULL" : namer_.claim("arguments");
    if (!arguments.empty())
      out_.line("const sl_argument {}[] = {{{}}};", list, fmt::join(arguments, ", "));
    std::string counted = fmt::format("{}, {}", list, arguments.size());
    out_.attempt("sl_start_call(ctx, \"{}\", {})", pipeline_.name, counted);
    return counted;
  }

  void check_shapes() {
    for (const Size &size : pipeline_.sizes) {
      if (used_.vars.contains(size.var))
        out_.line("const int32_t {} = sl_extent({}, {});", namer_.declare(size.var),
                  out_.parameters[size.parameter], size.axis);
    }
    for (size_t i = 0; i < pipeline_.parameters.size() && !pipeline_.parameters[i].record; i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (!parameter.has_array() && !parameter.is_record &&
          !used_.vars.contains(parameter.scalar) && !used_.passed.contains(i))
        out_.line("(void){};", out_.parameters[i]);
      Exprs mismatches;
      for (size_t axis = 0; axis < parameter.shape.size(); axis++) {
        const Expr actual =
            verbatim(fmt::format("sl_extent({}, {})", out_.parameters[i], axis), namer_);
        if (!defines_size(i, axis))
          mismatches.push_back(make(Op::Ne, {actual, lowered_.parameter_shapes[i][axis]}));
      }
      if (!mismatches.empty())
        out_.fail_if(out_.value(join(Op::Or, mismatches)), "SL_ERROR_SHAPE",
                     fmt::format("{} must have the shape {}", parameter.name,
                                 describe_shape(parameter.shape)),
                     parameter.span);
    }
  }

  void end_call() {
    for (const Buffer &buffer : lowered_.plan.buffers) {
      if (!buffer.parameter || !buffer.is_swapped) continue;
      out_.remark(
          {}, fmt::format("After the swaps, {} gets the caller's own memory back.", buffer.name));
      out_.attempt("sl_settle({})", out_.parameters[*buffer.parameter]);
    }
    bool is_first = true;
    for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
      if (!pipeline_.parameters[i].record || !is_buffer(pipeline_.parameters[i])) continue;
      if (std::exchange(is_first, false) && out_.context.target.is_gpu)
        out_.remark(
            {}, "What was written of a member comes back now, unless a buffer is attached to it.");
      out_.attempt("sl_finish_member({})", out_.parameters[i]);
    }
  }

  const LoweredPipeline &lowered_;
  const Pipeline &pipeline_;
  Namer &namer_;
  Namer::Scope scope_;
  HostText out_;
  UsedValues used_;
};

}  // namespace

std::string host_functions(const LoweredPipeline &lowered, const Exports &exports,
                           const HostContext &context) {
  const std::string on_buffers = FunctionWriter(lowered, context).buffer_form(exports);
  return context.printer.from({{lowered.pipeline.span}, true},
                              on_buffers + plain_function(lowered, exports, context));
}

std::string plain_function(const LoweredPipeline &lowered, const Exports &exports,
                           const HostContext &context) {
  return FunctionWriter(lowered, context).plain_form(exports);
}

}  // namespace sluice
