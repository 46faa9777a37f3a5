#include "driver/run/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>

#include "driver/arrays/array_files.h"
#include "driver/errors.h"
#include "ir/diagnostics/diagnostic.h"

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

/// A float may be rounded to a narrower float. Any other value must be kept exactly.
std::optional<Scalar> fitted(Type from, Scalar value, Type to) {
  if (is_float(from) && is_float(to)) {
    const Scalar rounded = scalar_from_real(to, value.real);
    return std::isinf(rounded.real) == std::isinf(value.real) ? std::optional(rounded)
                                                              : std::nullopt;
  }
  const auto whole = [](Type type, Scalar number) -> std::optional<Int128> {
    if (!is_float(type)) return integer_value(type, number);
    if (std::trunc(number.real) != number.real || std::abs(number.real) > 0x1p64)
      return std::nullopt;
    return static_cast<Int128>(number.real);
  };
  const std::optional<Int128> integer = whole(from, value);
  if (!integer) return std::nullopt;
  const Scalar result = is_float(to) ? scalar_from_real(to, static_cast<double>(*integer))
                                     : scalar_from_integer(to, *integer);
  return whole(to, result) == integer ? std::optional(result) : std::nullopt;
}

Tensor read_converted(const Parameter &parameter, const std::string &path) {
  Tensor stored = read_array(path, parameter.shape.size());
  // A wrong rank is reported later, with the type that the file has.
  if (stored.type == parameter.type || stored.shape.size() != parameter.shape.size()) return stored;
  Tensor tensor(parameter.type, stored.shape);
  Shape position(stored.shape.size());
  for (int64_t i = 0, count = stored.size(); i < count; i++, advance(position, stored.shape)) {
    const std::optional<Scalar> value = fitted(stored.type, stored.get(i), parameter.type);
    if (!value)
      throw InputError(
          Code::BadInput, parameter.span,
          fmt::format("{} is {}, which cannot hold the {} {}in {}", parameter.name,
                      name_of(parameter.type), to_string(stored.type, stored.get(i)),
                      position.empty() ? "" : fmt::format("at [{}] ", fmt::join(position, ", ")),
                      path));
    tensor.set(i, *value);
  }
  return tensor;
}

Tensor read_input(const Parameter &parameter, const std::string &text) {
  if (!parameter.shape.empty() || text.ends_with(".npy")) return read_converted(parameter, text);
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
