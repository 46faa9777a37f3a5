#include "driver/tune/search.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "driver/tune/changes.h"

namespace sluice {
namespace {

using Kind = Verdict::Kind;
using Clock = Trials::Clock;

/// How many of the changes that came nearest to gaining are tried in pairs.
constexpr size_t paired_changes = 6;

std::string text_of(const Schedule &lines) {
  std::string text;
  for (const Directive &line : lines) text += (text.empty() ? "" : " ") + to_string(line) + ";";
  return text;
}

class Search {
 public:
  Search(Trials &trials, const Options &options, std::ostream &progress)
      : trials_(trials), options_(options), progress_(progress) {}

  SearchResult run() {
    while (improve_by_one() || improve_by_dropping() || improve_by_two()) near_misses_.clear();
    progress_ << fmt::format("{}, after {} plans\n",
                             reason_to_stop().value_or("no change gains any more"), best_.plans);
    for (size_t i = best_.lines.size(); i-- > 0;) {
      if (trials_.gives_best(without(i))) best_.lines = without(i);
    }
    return best_;
  }

 private:
  [[nodiscard]] std::optional<std::string> reason_to_stop() const {
    if (Interruption::has_come()) return "interrupted";
    if (best_.plans >= options_.max_plans) return "stopped by --max-plans";
    if (Clock::now() >= deadline_) return "out of time";
    return std::nullopt;
  }

  [[nodiscard]] Schedule without(size_t line) const {
    Schedule lines = best_.lines;
    lines.erase(lines.begin() + static_cast<ptrdiff_t>(line));
    return lines;
  }

  void show(const Verdict &verdict, const std::string &change) {
    std::string outcome = "failed: " + verdict.reason;
    if (verdict.kind != Kind::Failed)
      outcome = fmt::format("{:.3f} of the best", verdict.standing.ratio);
    if (verdict.kind == Kind::Faster)
      outcome += fmt::format(", kept: {:.3f} of the default", trials_.standing().ratio);
    progress_ << fmt::format("{:4} s  {:<32}  {}\n",
                             (Clock::now() - start_) / std::chrono::seconds(1), change, outcome)
              << std::flush;
  }

  Verdict attempt(const Schedule &lines, const std::string &change) {
    if (reason_to_stop()) return {Kind::CutShort};
    if (!tried_.insert(text_of(lines)).second) return {Kind::Repeated};
    Verdict verdict = trials_.attempt(lines, deadline_);
    if (verdict.kind == Kind::Faster) best_.lines = lines;
    if (llvm::is_contained({Kind::Faster, Kind::NoFaster, Kind::Failed}, verdict.kind)) {
      best_.plans++;
      show(verdict, change);
    }
    return verdict;
  }

  /// A change that was tried on an earlier best waits for those that never were.
  bool improve_by_one() {
    std::multimap<int, Directive> queue;
    for (const Directive &change : trials_.changes_to_best())
      queue.emplace(tries_[to_string(change)], change);
    for (const auto &[tries, change] : queue) {
      tries_[to_string(change)]++;
      const Verdict verdict = attempt(with_change(best_.lines, change), text_of({change}));
      if (verdict.kind == Kind::Faster) return true;
      if (verdict.kind == Kind::NoFaster) near_misses_.emplace(verdict.standing.ratio, change);
    }
    return false;
  }

  bool improve_by_dropping() {
    for (size_t i = 0; i < best_.lines.size(); i++) {
      if (attempt(without(i), "without " + text_of({best_.lines[i]})).kind == Kind::Faster)
        return true;
    }
    return false;
  }

  bool improve_by_two() {
    Schedule nearest;
    for (const auto &[ratio, change] : near_misses_) {
      for (const Directive &other : nearest) {
        const Schedule lines = with_change(with_change(best_.lines, other), change);
        if (attempt(lines, text_of({other, change})).kind == Kind::Faster) return true;
      }
      nearest.push_back(change);
      if (nearest.size() == paired_changes) break;
    }
    return false;
  }

  Trials &trials_;
  const Options &options_;
  std::ostream &progress_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_ = start_ + std::chrono::seconds(options_.search_seconds);
  SearchResult best_;
  /// Whole schedules, and how often each change has been made.
  std::set<std::string> tried_;
  std::map<std::string, int> tries_;
  /// The changes to the present best that did not gain, by their ratios.
  std::multimap<double, Directive> near_misses_;
};

}  // namespace

SearchResult search_plans(Trials &trials, const Options &options, std::ostream &progress) {
  return Search(trials, options, progress).run();
}

}  // namespace sluice
