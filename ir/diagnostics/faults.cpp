#include "ir/diagnostics/faults.h"

#include <fmt/format.h>

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <set>

namespace sluice {
namespace {

constexpr size_t most_errors = 20;

std::pair<size_t, size_t> position_of(const Diagnostic &error) {
  if (error.ranges.empty()) return {};
  return {error.ranges[0].line, error.ranges[0].column};
}

bool is_same_place(const Diagnostic &a, const Diagnostic &b) {
  return a.path == b.path && position_of(a) == position_of(b);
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

void Faults::add(Diagnostic error) {
  // A recursion passes the same calls again and again.
  std::set<std::pair<const SourceFile *, size_t>> shown;
  const Diagnostic bare = error;
  for (const Span &call : llvm::reverse(calls_)) {
    const bool is_elsewhere = !is_same_place(bare, error_at(Code::Syntax, call, ""));
    if (is_elsewhere && shown.emplace(call.file, call.begin).second)
      error.label(call, "called from here");
  }
  const auto is_it = [&](const Diagnostic &known) { return is_same_place(known, error); };
  if (!is_full() && std::ranges::none_of(errors_, is_it)) errors_.push_back(std::move(error));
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
