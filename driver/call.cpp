#include "driver/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "driver/errors.h"
#include "ir/print.h"

namespace sluice {
namespace {

/// For example " (H = 3, W = 4)".
std::string values_in(const Exprs &expressions, const EntryValues &entry) {
  std::vector<std::string> values;
  for (const Expr &e : expressions) {
    for_each_node(e, [&](const Expr &node) {
      if (node->op != Op::Variable) return;
      const std::string text = fmt::format("{} = {}", node->vars[0]->name,
                                           to_string(node->type, entry.at(node->vars[0])));
      if (std::ranges::count(values, text) == 0) values.push_back(text);
    });
  }
  return values.empty() ? "" : fmt::format(" ({})", fmt::join(values, ", "));
}

}  // namespace

EntryValues given_sizes(const Pipeline &pipeline, const Sizes &sizes) {
  EntryValues entry;
  for (const auto &[name, value] : sizes) {
    const auto size = std::ranges::find_if(
        pipeline.sizes, [&](const Size &each) { return each.var->name == name; });
    if (size == pipeline.sizes.end())
      throw UsageError(fmt::format("--size {0}: {1} has no size '{0}'", name, pipeline.name));
    if (value < 0 || value > max_extent)
      throw UsageError(fmt::format("--size {}: a size must be from 0 to {}", name, max_extent));
    entry[size->var] = {value};
  }
  return entry;
}

void require_valid_entry(const Pipeline &pipeline, const EntryValues &entry) {
  for (const Parameter &parameter : pipeline.parameters) {
    const Shape shape = evaluate_shape(parameter.shape, entry);
    double elements = 1;
    for (const int64_t extent : shape) elements *= static_cast<double>(extent);
    if (elements > 0x1p48 || std::ranges::any_of(shape, [](int64_t extent) {
          return extent < 0 || extent > max_extent;
        })) {
      throw InputError(parameter.span,
                       fmt::format("{} cannot have the shape [{}]{}", parameter.name,
                                   fmt::join(shape, ", "), values_in(parameter.shape, entry)));
    }
  }
  for (const Check &check : pipeline.checks) {
    if (evaluate_entry(check.condition, entry).integer == 0)
      throw InputError(check.span, check.message + values_in({check.condition}, entry));
  }
}

Call make_call(const Pipeline &pipeline, const std::map<std::string, Tensor> &inputs,
               const Sizes &sizes, const std::map<std::string, std::string> &origins) {
  const auto mismatch = [&](const Parameter &parameter, const std::string &values) {
    const Tensor &tensor = inputs.at(parameter.name);
    return InputError(
        parameter.span,
        fmt::format("{} must be {}{}{}, but {} holds {}[{}]", parameter.name,
                    name_of(parameter.type),
                    parameter.shape.empty() ? "" : describe_shape(parameter.shape), values,
                    origins.contains(parameter.name) ? origins.at(parameter.name) : "its input",
                    name_of(tensor.type), fmt::join(tensor.shape, ", ")));
  };
  Call call{.entry = given_sizes(pipeline, sizes)};
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.is_output) continue;
    const Tensor &tensor = inputs.at(parameter.name);
    if (tensor.type != parameter.type || tensor.shape.size() != parameter.shape.size())
      throw mismatch(parameter, "");
    if (parameter.scalar) call.entry[parameter.scalar] = tensor.get(0);
    for (size_t axis = 0; axis < tensor.shape.size(); axis++) {
      if (parameter.shape[axis]->op == Op::Variable &&
          std::ranges::count(pipeline.sizes, parameter.shape[axis]->vars[0], &Size::var) != 0) {
        call.entry.try_emplace(parameter.shape[axis]->vars[0], Scalar{tensor.shape[axis]});
      }
    }
  }
  for (const Size &size : pipeline.sizes) {
    if (!call.entry.contains(size.var))
      throw UsageError(
          fmt::format("no input fixes the size {0}; give --size {0}=N", size.var->name));
  }
  for (const Parameter &parameter : pipeline.parameters) {
    if (!parameter.is_output &&
        inputs.at(parameter.name).shape != evaluate_shape(parameter.shape, call.entry))
      throw mismatch(parameter, values_in(parameter.shape, call.entry));
  }
  require_valid_entry(pipeline, call.entry);
  for (const Parameter &parameter : pipeline.parameters) {
    call.arguments.push_back(
        parameter.is_output ? Tensor(parameter.type, evaluate_shape(parameter.shape, call.entry))
                            : inputs.at(parameter.name));
  }
  return call;
}

std::vector<Tensor> run_reference(const Program &program, const Call &call) {
  std::vector<Tensor> arguments = call.arguments;
  interpret(program, program.pipelines.back(), call.entry, arguments);
  return arguments;
}

}  // namespace sluice
