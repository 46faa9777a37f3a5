#include "passes/plan/schedule/callees_lines.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "ir/diagnostics/diagnostic.h"
#include "passes/plan/schedule/schedule_lines.h"

namespace sluice {
namespace {

struct Candidate {
  size_t pipeline = 0;
  /// It has a reason while it is left out.
  DroppedLine entry;
  /// Whether it is left out with others, any of which may be the one at fault.
  bool is_in_doubt = false;

  [[nodiscard]] bool may_drop() const { return entry.line.call_depth > 0 && entry.reason.empty(); }
};

bool points_at(const Diagnostic &error, const Span &line) {
  const Excerpt own = error_at(Code::Refused, line, "").ranges[0];
  if (error.ranges.empty() || error.ranges[0].path != own.path) return false;
  const std::pair place(error.ranges[0].line, error.ranges[0].column);
  return place >= std::pair(own.line, own.column) &&
         place < std::pair(own.end_line, own.end_column);
}

std::string reason_in(const InputError &error) {
  const llvm::StringRef message = error.diagnostics()[0].message;
  const llvm::StringRef cause = message.split("cannot be honoured: ").second;
  return (cause.empty() ? message : cause).str();
}

/// Drops the calls' lines that the error points at, or else all of them. False if there are none.
bool drop_culprits(std::vector<Candidate> &candidates, const InputError &error) {
  const auto is_named = [&](const Candidate &each) {
    return each.may_drop() && points_at(error.diagnostics()[0], each.entry.line.span);
  };
  const auto named = std::ranges::count_if(candidates, is_named);
  const bool has_any = std::ranges::any_of(candidates, &Candidate::may_drop);
  for (Candidate &each : candidates) {
    if (named > 0 ? !is_named(each) : !each.may_drop()) continue;
    each.entry.reason = reason_in(error);
    each.is_in_doubt = named != 1;
  }
  return has_any;
}

}  // namespace

Planned plan_with_callees_lines(const Program &written, const Target &target, Planner planner) {
  std::vector<std::vector<DroppedLine>> dropped(written.pipelines.size());
  std::vector<Candidate> candidates;
  for (const auto &[i, pipeline] : llvm::enumerate(written.pipelines)) {
    for (const Directive &line : lines_for(pipeline.schedule, target, dropped[i]))
      candidates.push_back({i, {line, ""}});
  }
  Planned planned;
  const auto attempt = [&](llvm::function_ref<bool(const InputError &)> recover) {
    std::vector<Schedule> lines(dropped.size());
    for (const Candidate &each : candidates) {
      if (each.entry.reason.empty()) lines[each.pipeline].push_back(each.entry.line);
    }
    try {
      planned = planner(lines);
      return true;
    } catch (const InputError &error) {
      if (!recover(error)) throw;
      return false;
    }
  };
  while (!attempt([&](const InputError &error) { return drop_culprits(candidates, error); })) {
  }
  for (Candidate &each : candidates) {
    if (each.is_in_doubt) {
      each.entry.reason.clear();
      attempt(
          [&](const InputError &error) { return !(each.entry.reason = reason_in(error)).empty(); });
    }
    if (!each.entry.reason.empty()) dropped[each.pipeline].push_back(each.entry);
  }
  for (auto [each, lines] : llvm::zip(planned.pipelines, dropped))
    each.pipeline.dropped_lines = std::move(lines);
  return planned;
}

}  // namespace sluice
