#include "driver/verify/verifier.h"

#include <fmt/format.h>

#include <future>

#include "driver/errors.h"
#include "driver/verify/shape_goals.h"

namespace sluice {
namespace {

/// An optional goal may take this share of the steps that a call is allowed.
constexpr double optional_share = 0.2;
/// In all the arrays of a call. With its bounds, an element takes about 100 bytes here.
constexpr double most_elements = 1 << 23;
/// A call that takes under this share of them is made in two layouts.
constexpr double second_layout_share = 0.1;
/// Of `ref`'s, for emulated code on a busy machine.
constexpr int64_t least_steps_per_second = 100'000;
constexpr int64_t ref_speedup = 20;
constexpr int64_t scalar_qemu_slowdown = 20;
constexpr std::chrono::seconds time_to_start{60};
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
  Watchdog(std::chrono::seconds limit, const std::function<void(std::chrono::seconds)> &on_hang)
      : watcher_(std::async(std::launch::async, [limit, on_hang, end = done_.get_future()] {
          if (end.wait_for(limit) == std::future_status::timeout && on_hang) on_hang(limit);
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
    const Watchdog watchdog(time_for(setup_.max_steps / ref_speedup),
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
      round.trials.push_back(&trial);
      if (!has_host_calls_ && !round.is_slow &&
          steps <= static_cast<double>(setup_.max_steps) * second_layout_share)
        round.trials.push_back(&trial);
    }
    if (goal.is_optional || is_met_in(round.trials)) continue;
    missed.push_back(fmt::format(
        "no call reaches {}, since {}", goal.description,
        entry ? with_entry_values("that is too much work for ref", *entry)
              : "the sizes that were tried fail the pipeline's checks; give some with --size"));
  }
  // The smallest is the nearest to being met.
  if (missed.size() > 1)
    missed.back() += fmt::format("; {} other places were missed too", missed.size() - 1);
  if (!missed.empty()) round.warnings.push_back(warning(pipeline_.span, missed.back()));
  return true;
}

std::chrono::seconds Verifier::time_for(int64_t steps) const {
  return setup_.timeout.count() > 0
             ? setup_.timeout
             : time_to_start + std::chrono::seconds(steps / least_steps_per_second);
}

std::vector<Result> Verifier::run_in_time(Runner &runner, const Round &round) const {
  std::vector<Request> requests = in_each_layout(std::vector<Call>(round.trials.size()));
  for (size_t i = 0; i < requests.size(); i++) requests[i].call = &round.trials[i]->call;
  int64_t steps = 0;
  for (const Trial *trial : round.trials) steps += trial->expected.steps;
  const std::chrono::seconds limit = time_for(round.is_slow ? steps * scalar_qemu_slowdown : steps);
  const Command launcher{find_tool("timeout", "coreutils"), "--foreground", "--signal=KILL",
                         std::to_string(limit.count())};
  const auto start = std::chrono::steady_clock::now();
  try {
    return runner.run(requests, launcher);
  } catch (const RunError &) {
    if (std::chrono::steady_clock::now() - start < limit) throw;
    throw RunError(
        fmt::format("the generated code was stopped after {} s, though ref ends; raise --timeout "
                    "if it is only slow",
                    limit.count()));
  }
}

Findings Verifier::compare(const Round &round, const std::vector<Result> &results) const {
  Findings findings{.calls = results.size(), .warnings = round.warnings};
  std::optional<Span> fork;
  // For each parameter: all of its elements, and those that differ but may be right.
  std::vector<std::pair<int64_t, int64_t>> counts(pipeline_.parameters.size());
  for (size_t call = 0; call < results.size(); call++) {
    const Expectation &expected = round.trials[call]->expected;
    const std::vector<Tensor> &actual = results[call].arguments;
    const std::optional<std::string> difference = first_difference(program_, expected, actual);
    if (difference && !expected.fork)
      return {with_entry_values(*difference, round.trials[call]->call.entry), findings.calls};
    if (difference) fork = expected.fork;
    for (size_t i = 0; i < counts.size(); i++) {
      if (!is_result(pipeline_.parameters[i])) continue;
      counts[i].first += actual[i].size();
      counts[i].second +=
          difference ? actual[i].size() : count_far(expected.arguments[i], actual[i]);
    }
  }

  if (fork)
    findings.warnings.push_back(warning(
        *fork, "some results differ, but rounding can change the course of this statement"));
  for (size_t i = 0; i < counts.size(); i++) {
    const auto [all, doubtful] = counts[i];
    const std::string text =
        fmt::format("{} of {} elements of {} may be wrong, but rounding could move them that far",
                    doubtful, all, pipeline_.parameters[i].name);
    if (2 * doubtful > all && !findings.failure) {
      findings.failure = "cannot be compared with ref: " + text + "; give other inputs with --in";
    } else if (100 * doubtful > all) {
      findings.warnings.push_back(warning(pipeline_.parameters[i].span, text));
    }
  }
  return findings;
}

Findings Verifier::check(const Module &module, const Target &target, Runner &runner) {
  Round round;
  do {
    round = {target.selects_vectors &&
             std::ranges::any_of(module.pipelines.back().plan.groups,
                                 [](const Group &group) { return !group.scalar_reason.empty(); })};
    if (reference_ == nullptr || has_host_calls_)
      reference_ = std::make_unique<Reference>(program_, setup_.linkage);
  } while (!add_small_calls(round) || !add_planned_calls(round, module, target));

  return compare(round, run_in_time(runner, round));
}

}  // namespace sluice
