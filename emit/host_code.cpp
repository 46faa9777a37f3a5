#include "emit/host_code.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "emit/literals.h"
#include "ir/print.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;

class HostWriter {
 public:
  HostWriter(const LoweredPipeline &lowered, const Exports &exports, const HostContext &context)
      : lowered_(lowered),
        pipeline_(lowered.pipeline),
        plan_(lowered.plan),
        exports_(exports),
        context_(context),
        namer_(context.namer) {}

  std::string buffer_form() {
    const Namer::Scope scope(namer_);
    const Signature signature = signature_of(pipeline_, exports_, false, namer_);
    names_ = signature.names;
    check_arguments();
    if (context_.target.is_gpu && !plan_.groups.empty()) attempt("{}(ctx)", context_.backend.start);
    for (const Action &action : plan_.actions)
      std::visit([&](const auto &kind) { perform(kind); }, action);
    return fmt::format("{}{} {{\n{}return SL_OK;\n}}\n\n", comment(pipeline_.comment),
                       signature.text, std::exchange(text_, ""));
  }

  std::string plain_form() {
    const Namer::Scope scope(namer_);
    const Signature signature = signature_of(pipeline_, exports_, true, namer_);
    std::vector<std::string> arguments = signature.names;
    std::string results;
    for (size_t i = 0; i < arguments.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.shape.empty()) continue;
      const std::string shape = shape_array(parameter.name, lowered_.parameter_shapes[i]);
      arguments[i] = namer_.claim(parameter.name + "_buffer");
      line("sl_buffer *{};", arguments[i]);
      attempt("sl_wrap_argument(ctx, {}, {}, {}, {}, {}, &{})", i, signature.names[i],
              runtime_type(parameter.type), parameter.shape.size(), shape, arguments[i]);
      if (parameter.is_output)
        results += fmt::format("SL_TRY(sl_update_host({}));\n", arguments[i]);
    }
    attempt("{}(ctx, {})", exports_.name, fmt::join(arguments, ", "));
    return fmt::format("{} {{\n{}{}return sl_sync(ctx);\n}}\n\n", signature.text,
                       std::exchange(text_, ""), results);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args &&...args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  template <class... Args>
  void attempt(fmt::format_string<Args...> format, Args &&...args) {
    line("SL_TRY({});", fmt::format(format, std::forward<Args>(args)...));
  }
  void fail_if(const std::string &condition, std::string_view status, const std::string &message) {
    line("if ({}) {{\nreturn sl_fail(ctx, {}, {});\n}}", condition, status,
         string_literal(pipeline_.name + ": " + message));
  }
  std::string value(const Expr &e) { return context_.printer.value(e); }

  std::string shape_array(const std::string &name, const Exprs &shape) {
    if (shape.empty()) return "NULL";
    std::vector<std::string> extents;
    for (const Expr &extent : shape) extents.push_back(value(extent));
    std::string array = namer_.claim(name + "_shape");
    line("const int64_t {}[] = {{{}}};", array, fmt::join(extents, ", "));
    return array;
  }

  /// The entry values that the checks and the launches mention.
  [[nodiscard]] std::set<Var> used_entry_values() const {
    std::set<Var> used;
    const auto add = [&](const Expr &e) {
      for_each_node(e,
                    [&](const Expr &node) { used.insert(node->vars.begin(), node->vars.end()); });
    };
    for (size_t i = 0; i < names_.size(); i++) {
      for (size_t axis = 0; axis < lowered_.parameter_shapes[i].size(); axis++) {
        if (!defines_size(i, axis)) add(lowered_.parameter_shapes[i][axis]);
      }
    }
    for (const Check &check : pipeline_.checks) add(check.condition);
    for (const Buffer &buffer : plan_.buffers) {
      if (buffer.slot) std::ranges::for_each(buffer.shape, add);
    }
    for (const Kernel &kernel : lowered_.kernels) {
      add(kernel.tiles);
      for (const KernelParameter &parameter : kernel.parameters) used.insert(parameter.what.var);
    }
    return used;
  }

  [[nodiscard]] bool defines_size(size_t parameter, size_t axis) const {
    return std::ranges::any_of(pipeline_.sizes, [&](const Size &size) {
      return size.parameter == parameter && size.axis == axis;
    });
  }

  void check_arguments() {
    std::vector<std::string> arrays;
    for (size_t i = 0; i < names_.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (!parameter.shape.empty()) {
        arrays.push_back(fmt::format("{{\"{}\", {}, {}, {}, {}}}", parameter.name, names_[i],
                                     runtime_type(parameter.type), parameter.shape.size(),
                                     parameter.is_output ? "SL_OUT" : "SL_IN"));
      }
    }
    const std::string list = arrays.empty() ? "NULL" : namer_.claim("arrays");
    if (!arrays.empty()) line("const sl_argument {}[] = {{{}}};", list, fmt::join(arrays, ", "));
    attempt("sl_begin_call(ctx, \"{}\", {}, {})", pipeline_.name, list, arrays.size());

    const std::set<Var> used = used_entry_values();
    for (const Size &size : pipeline_.sizes) {
      if (used.contains(size.var))
        line("const int32_t {} = sl_extent({}, {});", namer_.declare(size.var),
             names_[size.parameter], size.axis);
    }
    for (size_t i = 0; i < names_.size(); i++) {
      const Parameter &parameter = pipeline_.parameters[i];
      if (parameter.scalar && !used.contains(parameter.scalar)) line("(void){};", names_[i]);
      if (parameter.is_output && parameter.shape.empty())
        fail_if(names_[i] + " == NULL", "SL_ERROR_ARGUMENT", parameter.name + " is NULL");
      Exprs mismatches;
      for (size_t axis = 0; axis < parameter.shape.size(); axis++) {
        const Var actual = make_var("", Type::I32);
        namer_.alias(actual, fmt::format("sl_extent({}, {})", names_[i], axis));
        if (!defines_size(i, axis))
          mismatches.push_back(
              make(Op::Ne, {value_of(actual), lowered_.parameter_shapes[i][axis]}));
      }
      if (!mismatches.empty())
        fail_if(value(join(Op::Or, mismatches)), "SL_ERROR_SHAPE",
                fmt::format("{} must have the shape {}", parameter.name,
                            describe_shape(parameter.shape)));
    }
    for (const Check &check : pipeline_.checks)
      fail_if(value(negation_of(check.condition)), "SL_ERROR_SHAPE", check.message);
  }

  static Expr negation_of(const Expr &test) {
    if (test->op == Op::Not) return test->args[0];
    if (test->op == Op::Or)
      return make(Op::And, {negation_of(test->args[0]), negation_of(test->args[1])});
    if (is_comparison(test->op) && !is_float(test->args[0]->type))
      return make(opposite_of(test->op), test->args);
    return make(Op::Not, {test});
  }

  /// Makes a buffer ready for a kernel, the first time that one needs it.
  const std::string &view_of(ArrayId id) {
    if (views_.contains(id)) return views_[id];
    const Buffer &buffer = plan_.buffer_of(id);
    const Array &array = context_.program[id];
    const std::string_view side = context_.target.is_gpu ? "device" : "host";
    const std::string &view = views_[id] = namer_.claim(array.name + "_view");
    if (buffer.slot) {
      const std::string shape = shape_array(array.name, buffer.shape);
      line("sl_view {};", view);
      attempt("sl_{}_scratch(ctx, {}, {}, {}, {}, &{})", side, *buffer.slot,
              runtime_type(buffer.type), buffer.shape.size(), shape, view);
    } else {
      line("sl_view {};", view);
      attempt("sl_{}_{}({}, &{})", side, array.kind == Array::Kind::Input ? "input" : "output",
              names_[buffer.parameter.value_or(0)], view);
    }
    return view;
  }

  std::string argument(const KernelParameter &parameter, const std::string &tile,
                       const std::string &lines) {
    switch (parameter.source) {
      case Source::Data: {
        const Buffer &buffer = plan_.buffer_of(parameter.array);
        return buffer.parameter && buffer.shape.empty() && !buffer.slot
                   ? names_[*buffer.parameter]
                   : view_of(parameter.array) + ".data";
      }
      case Source::Stride:
        return fmt::format("{}{}.stride[{}]",
                           parameter.what.var->type == Type::I64 ? "" : "(int32_t)",
                           view_of(parameter.array), parameter.axis);
      case Source::Entry: return namer_.name_of(parameter.what.var);
      case Source::LineBuffer:
        return parameter.offset == 0
                   ? lines + ".data"
                   : fmt::format("sl_offset({}.data, {})", lines, parameter.offset);
      case Source::Tile: break;
    }
    return tile;
  }

  void perform(const Launch &launch) {
    const Group &group = plan_.groups[launch.group];
    const Kernel &kernel = lowered_.kernels[launch.group];
    const std::string own =
        plan_.groups.size() == 1 ? "" : context_.program[group.output().arrays.back()].name + "_";
    text_ += "\n";
    for (const Boundary &boundary : plan_.boundaries) {
      if (boundary.producer != group.output().arrays.back()) continue;
      text_ += comment(
          {},
          fmt::format("{} is not fused with {}: {}.", context_.program[boundary.producer].name,
                      context_.program[boundary.consumer].name, boundary.reason),
          1);
      break;
    }
    std::string lines;
    if (std::ranges::count(kernel.parameters, Source::LineBuffer, &KernelParameter::source) != 0) {
      lines = namer_.claim(own + "lines");
      line("sl_view {};", lines);
      attempt("sl_line_buffers(ctx, {}, &{})", group.fast_bytes, lines);
    }
    LaunchText text{kernel, context_.kernel_names.at(&kernel), namer_.claim(own + "tiles"),
                    kernel.threads ? value(kernel.threads) : ""};
    text.local = namer_.claim(own + (context_.target.is_gpu ? "arguments" : "tile"));
    text.source_array = context_.source_array;
    for (const KernelParameter &parameter : kernel.parameters)
      text.arguments.push_back(argument(parameter, text.local, lines));
    line("const int64_t {} = {};", text.tiles, value(kernel.tiles));
    text_ += context_.backend.launch(text);
  }

  void perform(const Transfer &transfer) {
    const Parameter &parameter = pipeline_.parameters[transfer.parameter];
    text_ += "\n" + comment({}, transfer.reason + ".", 1);
    if (transfer.to_device) {
      view_of(parameter.array);
    } else if (parameter.shape.empty()) {
      attempt("sl_fetch_scalar(ctx, &{0}, {1}, sizeof *{1})", view_of(parameter.array),
              names_[transfer.parameter]);
    }
  }

  const LoweredPipeline &lowered_;
  const Pipeline &pipeline_;
  const Plan &plan_;
  const Exports &exports_;
  const HostContext &context_;
  Namer &namer_;
  std::vector<std::string> names_;
  std::map<ArrayId, std::string> views_;
  std::string text_;
};

}  // namespace

std::string host_functions(const LoweredPipeline &lowered, const Exports &exports,
                           const HostContext &context) {
  HostWriter writer(lowered, exports, context);
  const std::string on_buffers = writer.buffer_form();
  return on_buffers + writer.plain_form();
}

}  // namespace sluice
