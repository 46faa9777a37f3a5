#include "driver/verify/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "ir/reference/estimate.h"

namespace sluice {
namespace {

/// Of the largest element of an array.
constexpr double far_share = 1.0 / 64;

bool allows(const BoundedTensor &expected, int64_t i, Scalar actual) {
  const Type type = expected.type;
  if (expected.is_exact(i) && !is_float(type)) return expected.get(i).integer == actual.integer;
  const Bounds bounds =
      expected.is_exact(i) ? bounds_of(type, {expected.get(i)}) : expected.bounds_at(i);
  return hull_of(bounds, bounds_of(type, {actual})) == bounds;
}

std::string describe_difference(const std::string &name, const BoundedTensor &expected, int64_t i,
                                Scalar actual) {
  const Type type = expected.type;
  Shape position(expected.shape.size());
  int64_t rest = i;
  for (size_t axis = position.size(); axis-- > 0; rest /= expected.shape[axis])
    position[axis] = rest % expected.shape[axis];
  std::string text =
      fmt::format("{}{} is {}, but ref gives {}", name,
                  position.empty() ? "" : fmt::format("[{}]", fmt::join(position, ", ")),
                  to_string(type, actual), to_string(type, expected.get(i)));
  if (expected.is_exact(i)) return text;
  const Bounds &bounds = expected.bounds_at(i);
  return fmt::format("{} and rounding allows {} to {}", text,
                     to_string(type, scalar_from_real(type, bounds.lo)),
                     to_string(type, scalar_from_real(type, bounds.hi)));
}

}  // namespace

std::optional<std::string> first_difference(const Program &program, const Expectation &expected,
                                            const std::vector<Tensor> &actual) {
  const std::vector<Parameter> &parameters = program.pipelines.back().parameters;
  for (size_t i = 0; i < parameters.size(); i++) {
    const BoundedTensor &want = expected.arguments[i];
    if (!is_result(parameters[i]) || want.bytes == actual[i].bytes) continue;
    for (int64_t k = 0, count = want.size(); k < count; k++) {
      if (!allows(want, k, actual[i].get(k)))
        return describe_difference(parameters[i].name, want, k, actual[i].get(k));
    }
  }
  return std::nullopt;
}

std::optional<std::string> check_calls(const Program &program, Runner &runner,
                                       const std::vector<Call> &calls,
                                       const std::vector<Expectation> &expected,
                                       const Command &launcher) {
  const std::vector<Result> results = runner.run(in_each_layout(calls), launcher);
  for (size_t i = 0; i < calls.size(); i++) {
    if (expected[i].fork) continue;
    if (const auto difference = first_difference(program, expected[i], results[i].arguments))
      return with_entry_values(*difference, calls[i].entry);
  }
  return std::nullopt;
}

int64_t count_far(const Tensor &expected, const Tensor &actual) {
  if (expected.bytes == actual.bytes) return 0;
  const auto number = [](const Tensor &tensor, int64_t i) {
    return bounds_of(tensor.type, {tensor.get(i)}).lo;
  };
  const int64_t size = expected.size();
  double largest = 0;
  for (int64_t i = 0; i < size; i++) {
    if (std::isfinite(number(expected, i)))
      largest = std::max(largest, std::fabs(number(expected, i)));
  }
  int64_t count = 0;
  for (int64_t i = 0; i < size; i++) {
    if (std::fabs(number(expected, i) - number(actual, i)) > far_share * largest) count++;
  }
  return count;
}

std::string with_entry_values(const std::string &text, const EntryValues &entry) {
  std::set<std::string> values;
  for (const auto &[var, value] : entry)
    values.insert(fmt::format("{} = {}", var->name, to_string(var->type, value)));
  return values.empty() ? text : fmt::format("{} ({})", text, fmt::join(values, ", "));
}

}  // namespace sluice
