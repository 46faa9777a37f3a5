#include "driver/run/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "driver/errors.h"
#include "ir/diagnostics/diagnostic.h"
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

bool is_needed(const Pipeline &pipeline, const Parameter &input) {
  const auto shapes = [&](const Parameter &array) {
    return array.is_used && std::ranges::any_of(array.shape, [&](const Expr &extent) {
             return uses(extent, input.scalar);
           });
  };
  return !input.record || input.is_used ||
         (input.scalar && std::ranges::any_of(pipeline.parameters, shapes));
}

/// The size or the record's scalar that an extent consists of, if any.
Var extent_variable(const Pipeline &pipeline, const Expr &extent) {
  const Expr &value = extent->op == Op::Cast ? extent->args[0] : extent;
  if (value->op != Op::Variable) return nullptr;
  const auto owner = std::ranges::find(pipeline.parameters, value->vars[0], &Parameter::scalar);
  return owner == pipeline.parameters.end() || owner->record ? value->vars[0] : nullptr;
}

/// Gives the scalars that are missing and not needed the value 0.
void complete_entry(const Pipeline &pipeline, const std::map<std::string, Tensor> &inputs,
                    EntryValues &entry) {
  for (const Parameter &parameter : pipeline.parameters) {
    if (!parameter.is_input || !has_numbers(parameter) || inputs.contains(parameter.name) ||
        entry.contains(parameter.scalar))
      continue;
    if (is_needed(pipeline, parameter))
      throw UsageError(fmt::format("{} needs --in {}={}", pipeline.name, parameter.name,
                                   parameter.shape.empty() ? "VALUE" : "FILE"));
    if (parameter.scalar) entry[parameter.scalar] = {};
  }
  for (const Size &size : pipeline.sizes) {
    if (!entry.contains(size.var))
      throw UsageError(
          fmt::format("no input fixes the size {0}; give --size {0}=N", size.var->name));
  }
}

}  // namespace

EntryValues given_sizes(const Pipeline &pipeline, const Sizes &sizes) {
  EntryValues entry;
  std::vector<std::string> names;
  names.reserve(pipeline.sizes.size());
  for (const Size &size : pipeline.sizes) names.push_back(size.var->name);
  for (const auto &[name, value] : sizes) {
    const auto size = std::ranges::find_if(
        pipeline.sizes, [&](const Size &each) { return each.var->name == name; });
    if (size == pipeline.sizes.end())
      throw UsageError(fmt::format("--size {0}: {1} has no size '{0}'", name, pipeline.name),
                       closest_name(name, names));
    if (value < 0 || value > max_extent)
      throw UsageError(fmt::format("--size {}: a size must be from 0 to {}", name, max_extent));
    entry[size->var] = {value};
  }
  return entry;
}

void require_valid_entry(const Pipeline &pipeline, const EntryValues &entry) {
  for (const Parameter &parameter : pipeline.parameters) {
    if (!parameter.is_used && parameter.record) continue;
    const Shape shape = evaluate_shape(parameter.shape, entry);
    double elements = 1;
    for (const int64_t extent : shape) elements *= static_cast<double>(extent);
    if (elements > 0x1p48 || std::ranges::any_of(shape, [](int64_t extent) {
          return extent < 0 || extent > max_extent;
        })) {
      throw InputError(Code::BadInput, parameter.span,
                       fmt::format("{} cannot have the shape [{}]{}", parameter.name,
                                   fmt::join(shape, ", "), values_in(parameter.shape, entry)));
    }
  }
  for (const Check &check : pipeline.checks) {
    if (evaluate_entry(check.condition, entry).integer == 0)
      throw InputError(Code::FailedCheck, check.span,
                       check.message + values_in({check.condition}, entry));
  }
}

Tensor blank_argument(const Parameter &parameter, const EntryValues &entry) {
  Shape shape = evaluate_shape(parameter.shape, entry);
  // Nothing checks the shape of an unused member.
  for (int64_t &extent : shape) extent = std::max<int64_t>(extent, 0);
  Tensor tensor(parameter.type, shape);
  if (parameter.scalar) tensor.set(0, entry.at(parameter.scalar));
  return tensor;
}

Call make_call(const Pipeline &pipeline, const std::map<std::string, Tensor> &inputs,
               const Sizes &sizes, const std::map<std::string, std::string> &origins) {
  const auto mismatch = [&](const Parameter &parameter, const std::string &values) {
    const Tensor &tensor = inputs.at(parameter.name);
    return InputError(
        Code::BadInput, parameter.span,
        fmt::format("{} must be {}{}{}, but {} holds {}[{}]", parameter.name,
                    name_of(parameter.type),
                    parameter.shape.empty() ? "" : describe_shape(parameter.shape), values,
                    origins.contains(parameter.name) ? origins.at(parameter.name) : "its input",
                    name_of(tensor.type), fmt::join(tensor.shape, ", ")));
  };
  Call call{.entry = given_sizes(pipeline, sizes)};
  for (const Parameter &parameter : pipeline.parameters) {
    if (!inputs.contains(parameter.name)) continue;
    const Tensor &tensor = inputs.at(parameter.name);
    if (tensor.type != parameter.type || tensor.shape.size() != parameter.shape.size())
      throw mismatch(parameter, "");
    if (parameter.scalar) call.entry[parameter.scalar] = tensor.get(0);
    for (size_t axis = 0; axis < tensor.shape.size(); axis++) {
      if (const Var var = extent_variable(pipeline, parameter.shape[axis]))
        call.entry.try_emplace(var, scalar_from_integer(var->type, tensor.shape[axis]));
    }
  }
  complete_entry(pipeline, inputs, call.entry);
  for (const Parameter &parameter : pipeline.parameters) {
    if (inputs.contains(parameter.name) &&
        inputs.at(parameter.name).shape != evaluate_shape(parameter.shape, call.entry))
      throw mismatch(parameter, values_in(parameter.shape, call.entry));
  }
  require_valid_entry(pipeline, call.entry);
  for (const Parameter &parameter : pipeline.parameters) {
    call.arguments.push_back(inputs.contains(parameter.name)
                                 ? inputs.at(parameter.name)
                                 : blank_argument(parameter, call.entry));
  }
  return call;
}

}  // namespace sluice
