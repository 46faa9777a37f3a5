#include "driver/inputs.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>

#include "driver/array_files.h"
#include "driver/errors.h"
#include "ir/diagnostic.h"

namespace sluice {
namespace {

std::optional<Scalar> parse_scalar(Type type, llvm::StringRef text) {
  if (type == Type::Bool && (text == "true" || text == "false"))
    return Scalar{text == "true" ? 1 : 0};
  if (is_float(type)) {
    double real = 0;
    if (text.empty() || !llvm::to_float(text, real) ||
        std::isinf(real) != std::isinf(scalar_from_real(type, real).real))
      return std::nullopt;
    return scalar_from_real(type, real);
  }
  const bool is_negative = text.consume_front("-");
  if (!is_negative) text.consume_front("+");
  uint64_t magnitude = 0;
  if (text.getAsInteger(text.starts_with_insensitive("0x") ? 0 : 10, magnitude))
    return std::nullopt;
  const Int128 value = is_negative ? -Int128{magnitude} : Int128{magnitude};
  return Range::between(value, value).fits(type) ? std::optional(scalar_from_integer(type, value))
                                                 : std::nullopt;
}

Tensor read_input(const Parameter &parameter, const std::string &text) {
  if (!parameter.shape.empty() || text.ends_with(".npy"))
    return read_array(text, parameter.shape.size());
  const std::optional<Scalar> value = parse_scalar(parameter.type, text);
  if (!value)
    throw InputError(Code::BadInput, parameter.span,
                     fmt::format("{} is {}, and '{}' is not a value of that type", parameter.name,
                                 name_of(parameter.type), text));
  Tensor tensor(parameter.type, {});
  tensor.set(0, *value);
  return tensor;
}

void require_parameters(const Pipeline &pipeline, const std::map<std::string, std::string> &given,
                        bool are_outputs) {
  std::vector<std::string> names;
  for (const Parameter &each : pipeline.parameters) {
    if (are_outputs ? each.is_output && each.has_array() : each.is_input)
      names.push_back(each.name);
  }
  for (const auto &[name, text] : given) {
    const auto found = std::ranges::find(pipeline.parameters, name, &Parameter::name);
    if (found != pipeline.parameters.end() && found->is_record)
      throw UsageError(fmt::format("{0} is a record; name its members, as in {0}.MEMBER", name));
    if (std::ranges::count(names, name) == 0)
      throw UsageError(fmt::format("{} has no {} named '{}'", pipeline.name,
                                   are_outputs ? "output" : "input", name),
                       closest_name(name, names));
  }
}

}  // namespace

void require_known_names(const Pipeline &pipeline, const Options &options) {
  require_parameters(pipeline, options.inputs, false);
  require_parameters(pipeline, options.outputs, true);
}

std::map<std::string, Tensor> read_inputs(const Pipeline &pipeline, const Options &options) {
  std::map<std::string, Tensor> inputs;
  for (const Parameter &parameter : pipeline.parameters) {
    if (has_numbers(parameter) && options.inputs.contains(parameter.name))
      inputs[parameter.name] = read_input(parameter, options.inputs.at(parameter.name));
  }
  return inputs;
}

Linkage read_linkage(const Pipeline &pipeline, const Options &options) {
  Linkage linkage;
  for (const std::string &path : options.link_files) {
    // So that a missing file is reported as any other is.
    read_file(path);
    linkage.files.push_back(path);
  }
  for (const Parameter &parameter : pipeline.parameters) {
    if (!has_numbers(parameter) && options.inputs.contains(parameter.name))
      linkage.values[parameter.name] = options.inputs.at(parameter.name);
  }
  return linkage;
}

EntryValues given_scalars(const Pipeline &pipeline, const Options &options) {
  const std::map<std::string, Tensor> inputs = read_inputs(pipeline, options);
  EntryValues entry;
  for (const Parameter &parameter : pipeline.parameters) {
    if (!inputs.contains(parameter.name)) continue;
    const Tensor &value = inputs.at(parameter.name);
    if (!parameter.scalar || value.type != parameter.type || !value.shape.empty())
      throw UsageError(fmt::format("--in {}: this command takes only the values of `in` scalars",
                                   parameter.name));
    entry[parameter.scalar] = value.get(0);
  }
  return entry;
}

}  // namespace sluice
