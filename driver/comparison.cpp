#include "driver/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "driver/tolerance.h"

namespace sluice {
namespace {

/// After a step such as a comparison or a floor, a last-place difference can become any size.
constexpr int64_t elements_per_jump = 1000;

long double number_at(const Tensor &tensor, int64_t i) {
  return is_float(tensor.type)
             ? tensor.get(i).real
             : static_cast<long double>(integer_value(tensor.type, tensor.get(i)));
}

std::optional<int64_t> first_mismatch(const Tensor &expected, const Tensor &actual,
                                      const Margin &margin) {
  int64_t jumps_left = margin.jumps;
  std::optional<int64_t> first;
  for (int64_t i = 0; i < expected.size(); i++) {
    const long double want = number_at(expected, i);
    const long double got = number_at(actual, i);
    if (want == got || (std::isnan(want) && std::isnan(got))) continue;
    if (std::isfinite(want) &&
        std::fabs(want - got) <=
            margin.rounding +
                margin.relative * std::max<long double>(std::fabs(want), margin.scale))
      continue;
    if (!first) first = i;
    if (jumps_left-- == 0) return first;
  }
  return std::nullopt;
}

}  // namespace

Margin margin_for(const Program &program, ArrayId output, const Tensor &expected) {
  const Tolerance tolerance = tolerance_of(program, output);
  long double scale = 0;
  for (int64_t i = 0; i < expected.size(); i++) {
    if (const long double value = number_at(expected, i); std::isfinite(value))
      scale += std::fabs(value) / static_cast<long double>(expected.size());
  }
  return {tolerance.relative, tolerance.relative > 0 && is_integer(expected.type) ? 1.0 : 0.0,
          static_cast<double>(scale),
          tolerance.has_steps ? expected.size() / elements_per_jump : 0};
}

std::optional<std::string> first_difference(const Program &program,
                                            const std::vector<Tensor> &expected,
                                            const std::vector<Tensor> &actual) {
  const std::vector<Parameter> &parameters = program.pipelines.back().parameters;
  for (size_t i = 0; i < parameters.size(); i++) {
    if (!is_result(parameters[i]) || expected[i].bytes == actual[i].bytes) continue;
    const Tensor &want = expected[i];
    const std::optional<int64_t> index =
        first_mismatch(want, actual[i], margin_for(program, parameters[i].array, want));
    if (!index) continue;
    Shape position(want.shape.size());
    int64_t rest = *index;
    for (size_t axis = position.size(); axis-- > 0; rest /= want.shape[axis])
      position[axis] = rest % want.shape[axis];
    return fmt::format("{}{} is {}, but ref gives {}", parameters[i].name,
                       position.empty() ? "" : fmt::format("[{}]", fmt::join(position, ", ")),
                       to_string(want.type, actual[i].get(*index)),
                       to_string(want.type, want.get(*index)));
  }
  return std::nullopt;
}

std::optional<std::string> check_calls(const Program &program, Runner &runner,
                                       const std::vector<Call> &calls,
                                       const std::vector<std::vector<Tensor>> &expected,
                                       const Command &launcher) {
  const std::vector<Result> results = runner.run(in_each_layout(calls), launcher);
  for (size_t i = 0; i < calls.size(); i++) {
    const std::optional<std::string> difference =
        first_difference(program, expected[i], results[i].arguments);
    if (!difference) continue;
    std::set<std::string> values;
    for (const auto &[var, value] : calls[i].entry)
      values.insert(fmt::format("{} = {}", var->name, to_string(var->type, value)));
    return values.empty() ? *difference
                          : fmt::format("{} ({})", *difference, fmt::join(values, ", "));
  }
  return std::nullopt;
}

}  // namespace sluice
