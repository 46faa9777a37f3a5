#include "driver/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "ir/estimate.h"

namespace sluice {
namespace {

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
  const std::string text =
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
    if (const auto difference = first_difference(program, expected[i], results[i].arguments))
      return with_entry_values(*difference, calls[i].entry);
  }
  return std::nullopt;
}

int64_t count_unbounded(const BoundedTensor &expected) {
  if (expected.is_exact()) return 0;
  const Type type = expected.type;
  const int64_t size = expected.size();
  // A float that may be out by more than the largest of them all has no digit left to compare.
  double largest = 0;
  for (int64_t i = 0; i < size; i++) {
    const double value = expected.get(i).real;
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
  }
  int64_t count = 0;
  for (int64_t i = 0; i < size; i++) {
    if (expected.is_exact(i)) continue;
    const Bounds &bounds = expected.bounds_at(i);
    if (bounds == all_values_of(type) ||
        (is_float(type) && bounds.hi - bounds.lo > (largest > 0 ? largest : 1)))
      count++;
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
