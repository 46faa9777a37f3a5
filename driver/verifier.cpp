#include "driver/verifier.h"

#include <fmt/format.h>

#include <future>

#include "driver/errors.h"
#include "driver/shape_goals.h"

namespace sluice {
namespace {

/// An optional goal may take this share of the steps that a call is allowed.
constexpr double optional_share = 0.2;
/// In all the arrays of a call. With its bounds, an element takes about 100 bytes here.
constexpr double most_elements = 1 << 23;
/// Where sizes start before they grow to meet a goal.
constexpr int64_t first_rows = 7;
constexpr int64_t first_columns = 37;

double elements_of(const Pipeline &pipeline, const EntryValues &entry) {
  double count = 1;
  for (const Parameter &parameter : pipeline.parameters)
    count += static_cast<double>(element_count(evaluate_shape(parameter.shape, entry)));
  return count;
}

/// Calls `on_hang` on another thread, unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(std::chrono::seconds limit, const std::function<void()> &on_hang)
      : watcher_(std::async(std::launch::async, [limit, on_hang, end = done_.get_future()] {
          if (end.wait_for(limit) == std::future_status::timeout && on_hang) on_hang();
        })) {}
  ~Watchdog() { done_ = {}; }
  Watchdog(const Watchdog &) = delete;
  Watchdog &operator=(const Watchdog &) = delete;

 private:
  std::promise<void> done_;
  std::future<void> watcher_;
};

}  // namespace

Verifier::Verifier(const Compilation &compilation, Setup setup)
    : program_(compilation.as_written()),
      pipeline_(compilation.pipeline()),
      setup_(std::move(setup)) {
  for_each_instruction(program_.pipelines.back().body, [&](const Instruction &instruction) {
    has_host_calls_ = has_host_calls_ || instruction.as<HostCall>() != nullptr;
  });
  for (Call &call : awkward_calls(pipeline_, setup_.givens, setup_.seed))
    small_.push_back({std::move(call)});
}

Diagnostic Verifier::warning(const Span &span, const std::string &message) const {
  Diagnostic diagnostic =
      error_at(Code::Refused, span.file != nullptr ? span : pipeline_.span, message);
  diagnostic.severity = Diagnostic::Severity::Warning;
  return diagnostic;
}

bool Verifier::run_reference(Trial &trial) {
  if (trial.refusal || (trial.is_done() && !has_host_calls_)) return true;
  try {
    const Watchdog watchdog(setup_.timeout,
                            program_.c_code.headers.empty() ? nullptr : setup_.on_hang);
    trial.expected = reference_->expect(trial.call, setup_.max_steps);
    return true;
  } catch (const TooManySteps &error) {
    trial.expected = {};
    trial.refusal = error.diagnostics()[0];
    trial.refusal->message = with_entry_values(trial.refusal->message, trial.call.entry) +
                             "; give other inputs with --in or --size, or raise --max-steps";
    return !has_host_calls_;
  }
}

bool Verifier::add_small_calls(Round &round) {
  const Trial *refused = nullptr;
  for (Trial &trial : small_) {
    // A larger call would only take as long to fail.
    if (refused != nullptr &&
        elements_of(pipeline_, trial.call.entry) >= elements_of(pipeline_, refused->call.entry))
      continue;
    if (!run_reference(trial)) return false;
    if (trial.refusal) {
      refused = &trial;
      continue;
    }
    round.trials.push_back(&trial);
  }
  if (refused == nullptr || !refused->refusal) return true;
  if (2 * round.trials.size() <= small_.size()) throw InputError(*refused->refusal);
  round.warnings.push_back(*refused->refusal);
  round.warnings.back().severity = Diagnostic::Severity::Warning;
  return true;
}

double Verifier::predicted_steps(const EntryValues &entry) const {
  double largest = 0;
  double steps = 0;
  for (const Trial &trial : small_) {
    const double elements = elements_of(pipeline_, trial.call.entry);
    if (!trial.is_done() || elements <= largest) continue;
    largest = elements;
    steps = static_cast<double>(trial.expected.steps);
  }
  const double elements = elements_of(pipeline_, entry);
  return elements > most_elements ? HUGE_VAL : steps / largest * elements;
}

bool Verifier::add_planned_calls(Round &round, const Module &module, const Target &target) {
  const std::optional<EntryValues> start =
      sample_entry(pipeline_, setup_.givens, setup_.seed, first_rows, first_columns);
  // The largest come first, since they often meet the others' goals too.
  std::multimap<double, std::pair<ShapeGoal, std::optional<EntryValues>>, std::greater<>> goals;
  for (ShapeGoal &goal : shape_goals(pipeline_, module.pipelines.back(), target)) {
    auto entry =
        grown_to_meet(goal, pipeline_, setup_.givens, start.value_or(small_.back().call.entry));
    const double steps = entry ? predicted_steps(*entry) : 0;
    goals.emplace(steps, std::pair(std::move(goal), std::move(entry)));
  }

  std::vector<std::string> missed;
  std::vector<const Trial *> coarse;
  for (const auto &[steps, attempt] : goals) {
    const auto &[goal, entry] = attempt;
    const auto is_met_in = [&](const std::vector<const Trial *> &trials) {
      return std::ranges::any_of(
          trials, [&](const Trial *trial) { return goal.is_met_by(trial->call.entry); });
    };
    const bool is_affordable =
        steps <= static_cast<double>(setup_.max_steps) * (goal.is_optional ? optional_share : 1);
    // With every size given, a small call is the only one that there is.
    const bool is_new = entry && std::ranges::none_of(small_, [&](const Trial &trial) {
                          return goal.is_met_by(trial.call.entry);
                        });
    for (const Grain grain : {Grain::Fine, Grain::Coarse}) {
      const bool is_wanted = grain == Grain::Fine
                                 ? !is_met_in(round.trials)
                                 : goal.is_long_reduction && is_new && !is_met_in(coarse);
      if (!is_wanted || !entry || !is_affordable) continue;
      const auto [place, is_first] = planned_.try_emplace({with_entry_values("", *entry), grain});
      Trial &trial = place->second;
      if (is_first) trial.call = random_call(pipeline_, setup_.givens, *entry, setup_.seed, grain);
      if (!run_reference(trial)) return false;
      if (trial.refusal) break;
      if (grain == Grain::Coarse) coarse.push_back(&trial);
      // Twice, so that it has two layouts.
      round.trials.insert(round.trials.end(), has_host_calls_ ? 1 : 2, &trial);
    }
    if (goal.is_optional || is_met_in(round.trials)) continue;
    missed.push_back(fmt::format(
        "no call reaches {}, since {}", goal.description,
        entry ? with_entry_values("that is too much work for ref", *entry)
              : "the sizes that were tried fail the pipeline's checks; give some with --size"));
  }
  // The smallest is the nearest to being met.
  if (!missed.empty()) round.warnings.push_back(warning(pipeline_.span, missed.back()));
  return true;
}

std::vector<Result> Verifier::run_in_time(Runner &runner, const Round &round) const {
  std::vector<Request> requests = in_each_layout(std::vector<Call>(round.trials.size()));
  for (size_t i = 0; i < requests.size(); i++) requests[i].call = &round.trials[i]->call;
  const Command launcher{find_tool("timeout", "coreutils"), "--foreground", "--signal=KILL",
                         std::to_string(setup_.timeout.count())};
  const auto start = std::chrono::steady_clock::now();
  try {
    return runner.run(requests, launcher);
  } catch (const RunError &) {
    if (std::chrono::steady_clock::now() - start < setup_.timeout) throw;
    throw RunError(
        fmt::format("the generated code was stopped after {} s, though ref ends; raise --timeout "
                    "if it is only slow",
                    setup_.timeout.count()));
  }
}

void Verifier::account_for_unbounded(const Round &round, Findings &findings) const {
  const std::set<const Trial *> trials(round.trials.begin(), round.trials.end());
  std::optional<Span> fork;
  for (const Trial *trial : round.trials) {
    if (!fork) fork = trial->expected.fork;
  }
  if (fork)
    findings.warnings.push_back(warning(
        *fork, "rounding can change the course of this statement, so not every call is compared"));
  for (size_t i = 0; i < pipeline_.parameters.size(); i++) {
    const Parameter &parameter = pipeline_.parameters[i];
    int64_t all = 0;
    int64_t unbounded = 0;
    for (const Trial *trial : trials) {
      if (!is_result(parameter)) continue;
      all += trial->expected.arguments[i].size();
      unbounded += count_unbounded(trial->expected.arguments[i]);
    }
    const std::string text = fmt::format("rounding may move {} of {} elements of {} any distance",
                                         unbounded, all, parameter.name);
    if (2 * unbounded > all && !findings.failure) {
      findings.failure = "cannot be compared with ref: " + text + "; give other inputs with --in";
    } else if (100 * unbounded > all) {
      findings.warnings.push_back(warning(parameter.span, text + ", so those are not compared"));
    }
  }
}

Findings Verifier::check(const Module &module, const Target &target, Runner &runner) {
  Round round;
  do {
    round = {};
    if (reference_ == nullptr || has_host_calls_)
      reference_ = std::make_unique<Reference>(program_, setup_.linkage);
  } while (!add_small_calls(round) || !add_planned_calls(round, module, target));

  Findings findings{.calls = round.trials.size(), .warnings = round.warnings};
  const std::vector<Result> results = run_in_time(runner, round);
  for (size_t i = 0; i < results.size(); i++) {
    const Trial &trial = *round.trials[i];
    if (const auto difference = first_difference(program_, trial.expected, results[i].arguments))
      return {with_entry_values(*difference, trial.call.entry), findings.calls};
  }
  account_for_unbounded(round, findings);
  return findings;
}

}  // namespace sluice
