#include "ir/diagnostics/faults.h"

#include <fmt/format.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr size_t most_errors = 20;

std::pair<size_t, size_t> position_of(const Diagnostic &error) {
  if (error.ranges.empty()) return {};
  return {error.ranges[0].line, error.ranges[0].column};
}

}  // namespace

bool Faults::attempt(llvm::function_ref<void()> work) {
  try {
    if (is_full()) throw AlreadyReported();
    work();
    return true;
  } catch (const InputError &error) {
    for (const Diagnostic &each : error.diagnostics()) add(each);
    failures_++;
  } catch (const AlreadyReported &) {
    failures_++;
  }
  return false;
}

void Faults::add(const Diagnostic &error) {
  const auto is_same_place = [&](const Diagnostic &known) {
    return known.path == error.path && position_of(known) == position_of(error);
  };
  if (!is_full() && std::ranges::none_of(errors_, is_same_place)) errors_.push_back(error);
}

bool Faults::is_full() const { return errors_.size() > most_errors; }

void Faults::throw_if_any() const {
  if (errors_.empty()) return;
  std::vector<Diagnostic> sorted = errors_;
  std::ranges::sort(sorted, {}, [&](const Diagnostic &error) {
    return std::pair(std::ranges::find(errors_, error.path, &Diagnostic::path), position_of(error));
  });
  if (is_full())
    sorted.back() = {.code = Code::TooManyErrors,
                     .message = fmt::format("stopping after {} errors", most_errors)};
  throw InputError(sorted);
}

}  // namespace sluice
