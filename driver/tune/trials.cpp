#include "driver/tune/trials.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Process.h>

#include <nlohmann/json.hpp>

#include "driver/errors.h"
#include "driver/run/inputs.h"
#include "driver/tune/changes.h"
#include "driver/verify/guards.h"
#include "passes/plan/schedule/schedule_lines.h"

namespace sluice {
namespace {

using Kind = Verdict::Kind;
using std::chrono::seconds;

/// A measurement is the median of calls that take about this long together. The first is cold.
constexpr double measurement_ms = 50;
constexpr int64_t least_calls = 3;
constexpr int64_t most_calls = 100'000;
/// A candidate may take this many times as long as the default, and a little more. The default's
/// code may have come from the cache, so a build gets much more.
constexpr int slowest_factor = 10;
constexpr seconds build_allowance{30};
constexpr seconds run_allowance{5};
/// The extents of a record's arrays, where nothing gives them.
constexpr int64_t typical_extent = 512;

Call timed_call(const Pipeline &pipeline, const Givens &givens, uint64_t seed) {
  for (const Size &size : pipeline.sizes) {
    if (!givens.entry.contains(size.var))
      throw UsageError(
          fmt::format("the best plan depends on the size {0}; give --size {0}=N", size.var->name));
  }
  const std::optional<EntryValues> entry =
      sample_entry(pipeline, givens, seed, typical_extent, typical_extent);
  // That throws the check which the given values fail.
  if (!entry) return awkward_calls(pipeline, givens, seed).back();
  return random_call(pipeline, givens, *entry, seed, Grain::Fine);
}

/// `ref` is too slow for the timed sizes, and a plan must be right at any others.
Givens only_scalars(const Program &program, std::map<std::string, Tensor> inputs) {
  std::erase_if(inputs, [](const auto &input) { return !input.second.shape.empty(); });
  return givens_of(program, {}, std::move(inputs));
}

bool is_under_oclgrind() {
  return std::ranges::any_of(
      std::array{"LD_PRELOAD", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"}, [](const char *name) {
        return llvm::StringRef(llvm::sys::Process::GetEnv(name).value_or("")).contains("oclgrind");
      });
}

seconds limit_after(Trials::Clock::time_point start, seconds allowance) {
  return allowance + std::chrono::ceil<seconds>((Trials::Clock::now() - start) * slowest_factor);
}

}  // namespace

Trials::Trials(const Compilation &compilation, const Options &options, Console console)
    : options_(options),
      target_(*target_named(options.targets[0])),
      compilation_(compilation),
      pipeline_(compilation.pipeline()),
      linkage_(read_linkage(pipeline_, options)) {
  const std::map<std::string, Tensor> inputs = read_inputs(pipeline_, options);
  call_ = timed_call(pipeline_, givens_of(compilation.as_written(), options.sizes, inputs),
                     options.seed);
  const Clock::time_point start = Clock::now();
  best_ = default_ = compile({});
  require_same_types(pipeline_, default_->module.pipelines.back().pipeline);
  build(*default_);
  build_limit_ = limit_after(start, build_allowance);
  refuse_emulated_time();
  console.err << "checking and measuring the default plan\n" << std::flush;
  verify_default(only_scalars(compilation.as_written(), inputs), console);
  measure_default();
}

std::string Trials::block_of(const Schedule &lines) const {
  std::string text = fmt::format("schedule {} for {} {{\n", pipeline_.name, target_.name);
  for (const Directive &line : lines) text += fmt::format("  {};\n", to_string(line));
  return text + "}\n";
}

/// From text, so that what is measured is what the user's file will give.
std::shared_ptr<Trials::Variant> Trials::compile(const Schedule &lines) const {
  SourceFile source = *pipeline_.span.file;
  if (!lines.empty()) source.text += "\n" + block_of(lines);
  auto variant = std::make_shared<Variant>();
  variant->compilation = std::make_unique<Compilation>(
      std::move(source), std::vector{pipeline_.name}, Dump{}, options_.source);
  variant->module = variant->compilation->lower(target_);
  variant->files = emit(variant->module, target_, compilation_.emit_options());
  variant->code_hash = std::hash<std::string>()(variant->files[0].text);
  return variant;
}

void Trials::build(Variant &variant) const {
  variant.runner = std::make_unique<Runner>(
      variant.module, target_, compilation_.emit_options(), variant.files,
      Emulation{.seed = options_.seed, .vtcm_bytes = options_.vtcm_kib * 1024}, linkage_);
}

void Trials::refuse_emulated_time() const {
  const std::string emulator = target_.id == Target::Id::OpenCl && is_under_oclgrind()
                                   ? "Oclgrind"
                                   : default_->runner->emulator();
  if (!emulator.empty() && !target_.selects_vectors)
    throw MissingTool(
        fmt::format("{} would run under {}; an emulator's time says nothing about a plan, so tune "
                    "on the device",
                    target_.name, emulator));
}

void Trials::verify_default(const Givens &givens, Console console) {
  const MutedOutput muted;
  std::optional<std::string> failure;
  try {
    verifier_ = std::make_unique<Verifier>(
        compilation_,
        Verifier::Setup{givens, linkage_, options_.seed, options_.max_steps,
                        seconds(options_.timeout_seconds), exit_on_hang(console, pipeline_.span)});
    failure = verifier_->check(default_->module, target_, *default_->runner).failure;
  } catch (const InputError &error) {
    failure = error.diagnostics()[0].message;
  }
  if (!failure) return;
  verifier_.reset();
  Diagnostic warning = error_at(
      Code::Refused, pipeline_.span,
      "plans are compared only with the default, since that does not pass verify: " + *failure);
  warning.severity = Diagnostic::Severity::Warning;
  console.report(warning);
}

void Trials::measure_default() {
  tried_code_.insert(default_->code_hash);
  Clock::time_point start = Clock::now();
  Result result = run_once(*default_);
  default_results_ = std::move(result.arguments);
  standing_.cost = static_cast<double>(default_->packets.value_or(0));
  // The first round finds how many calls the second needs.
  repeat_ = least_calls;
  for (int round = 0; round < 2 && !default_->packets; round++) {
    start = Clock::now();
    standing_.cost = default_->runner->run({{&call_, Layout::Dense, repeat_}})[0].median_ms;
    repeat_ = std::max(least_calls, static_cast<int64_t>(std::min(measurement_ms / standing_.cost,
                                                                  double{most_calls})));
  }
  // A device builds its kernels in a candidate's first run.
  run_limit_ = limit_after(start, target_.is_gpu ? build_allowance : run_allowance);
  if (options_.timeout_seconds > 0) run_limit_ = seconds(options_.timeout_seconds);
}

Result Trials::run_once(Variant &variant) const {
  Result result = std::move(variant.runner->run({{&call_}})[0]);
  if (target_.selects_vectors) variant.packets = result.count("packets");
  return result;
}

std::optional<std::string> Trials::difference_from_default(const Result &result) const {
  for (size_t i = 0; i < default_results_.size(); i++) {
    if (!is_result(pipeline_.parameters[i])) continue;
    // Rounding can move a few elements far, as at a threshold.
    const int64_t far = count_far(default_results_[i], result.arguments[i]);
    if (100 * far > default_results_[i].size())
      return fmt::format("{} elements of {} are far from the default's", far,
                         pipeline_.parameters[i].name);
  }
  return std::nullopt;
}

Standing Trials::compare(Variant &challenger, Variant &holder, const Proof &proof) const {
  const auto cost_of = [&](Variant &variant) {
    allow_time(run_limit_);
    if (!target_.selects_vectors)
      return variant.runner->run({{&call_, Layout::Dense, repeat_}})[0].median_ms;
    if (!variant.packets) run_once(variant);
    return static_cast<double>(variant.packets.value_or(0));
  };
  return compare_in_turns([&] { return cost_of(challenger); }, [&] { return cost_of(holder); },
                          target_.selects_vectors ? proof_by_count : proof);
}

Verdict Trials::screen(const Schedule &lines, size_t &code_hash) {
  allow_time(build_limit_);
  std::shared_ptr<Variant> variant;
  try {
    variant = compile(lines);
  } catch (const InputError &) {
    return {Kind::Refused};
  }
  const auto dropped_lines = [](const Variant &each) {
    return each.module.pipelines.back().pipeline.dropped_lines.size();
  };
  if (dropped_lines(*variant) > dropped_lines(*default_)) return {Kind::Refused};
  code_hash = variant->code_hash;
  if (tried_code_.contains(code_hash)) return {Kind::Repeated};
  build(*variant);
  allow_time(run_limit_);
  if (const auto difference = difference_from_default(run_once(*variant)))
    return {.reason = *difference};
  const Standing standing = compare(*variant, *best_, quick_proof);
  return {standing.is_faster ? Kind::Faster : Kind::NoFaster, standing};
}

/// Among many plans, luck favours some, so this measures afresh.
Verdict Trials::confirm(Variant &variant) {
  const Standing standing = compare(variant, *best_, firm_proof);
  if (!standing.is_faster) return {Kind::NoFaster, standing};
  // The verifier has limits of its own.
  allow_time({});
  if (verifier_ != nullptr) {
    if (const auto failure = verifier_->check(variant.module, target_, *variant.runner).failure)
      return {.reason = *failure};
  }
  return {Kind::Faster, standing};
}

Verdict Trials::isolated(llvm::function_ref<Verdict(size_t &)> work, Clock::time_point deadline) {
  using Reply = std::tuple<Kind, double, double, std::string, size_t>;
  const Ending ending = run_isolated(
      [&] {
        size_t code_hash = 0;
        const auto [kind, standing, reason] = work(code_hash);
        return nlohmann::json(Reply{kind, standing.ratio, standing.cost, reason, code_hash}).dump();
      },
      deadline);
  switch (ending.kind) {
    case Ending::Kind::CutShort: return {Kind::CutShort};
    case Ending::Kind::TimedOut: return {.reason = "it took too long, and was stopped"};
    case Ending::Kind::Failed:
      return {.reason = llvm::StringRef(ending.text).split('\n').first.rtrim(':').str()};
    case Ending::Kind::Returned: break;
  }
  const auto [kind, ratio, cost, reason, code_hash] =
      nlohmann::json::parse(ending.text).get<Reply>();
  tried_code_.insert(code_hash);
  return {kind, {ratio, cost, kind == Kind::Faster}, reason};
}

Verdict Trials::attempt(const Schedule &lines, Clock::time_point deadline) {
  Verdict screened =
      isolated([&](size_t &code_hash) { return screen(lines, code_hash); }, deadline);
  if (screened.kind != Kind::Faster) return screened;

  const std::shared_ptr<Variant> variant = compile(lines);
  try {
    build(*variant);
  } catch (const RunError &) {
    // Ctrl-C reaches the C compiler too.
    return {Interruption::has_come() ? Kind::CutShort : Kind::Failed, {}, "it did not build again"};
  }
  if (target_.selects_vectors) variant->packets = std::llround(screened.standing.cost);
  Verdict confirmed =
      isolated([&](size_t &) { return confirm(*variant); }, Clock::time_point::max());
  if (confirmed.kind == Kind::Faster) {
    best_ = variant;
    standing_ = {standing_.ratio * confirmed.standing.ratio, confirmed.standing.cost, true};
  }
  return confirmed;
}

bool Trials::gives_best(const Schedule &lines) {
  const auto hash = [&] {
    allow_time(build_limit_);
    return std::to_string(compile(lines)->code_hash);
  };
  return run_isolated(hash, Clock::time_point::max()).text == std::to_string(best_->code_hash);
}

Standing Trials::final_standing() {
  if (best_ == default_) return standing_;
  const Verdict verdict = isolated(
      [&](size_t &) {
        const Standing standing = compare(*best_, *default_, firm_proof);
        return Verdict{standing.is_faster ? Kind::Faster : Kind::NoFaster, standing};
      },
      Clock::time_point::max());
  return verdict.kind == Kind::CutShort ? standing_ : verdict.standing;
}

Schedule Trials::changes_to_best() const {
  std::vector<DroppedLine> dropped;
  const Schedule own =
      lines_for(compilation_.as_written().pipelines.back().schedule, target_, dropped);
  Schedule changes = changes_to(best_->module, target_, call_.entry);
  std::erase_if(changes, [&](const Directive &change) {
    return std::ranges::any_of(own,
                               [&](const Directive &line) { return are_rivals(line, change); });
  });
  return changes;
}

std::string Trials::describe_cost(double cost) const {
  return target_.selects_vectors ? fmt::format("{:.0f} packets", cost)
                                 : fmt::format("{:.4g} ms", cost);
}

std::string Trials::describe_call() const { return with_entry_values(pipeline_.name, call_.entry); }

}  // namespace sluice
