// Compares a target with `ref` on the random programs of a range of seeds.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <future>

#include "tests/random/reducer.h"
#include "tests/random/sweep.h"

namespace sluice::testing {
namespace {

/// A compiler that never ends cannot be stopped, so it ends the run.
Verdict judge_or_exit(const Trial &trial, const Target &target, uint64_t seed) {
  std::future<Verdict> verdict = std::async(std::launch::async, judge, trial, std::cref(target));
  if (verdict.wait_for(std::chrono::minutes(5)) == std::future_status::ready) return verdict.get();
  fmt::print("seed {}: broken: no verdict in five minutes\n{}\n", seed, trial.source);
  std::ignore = std::fflush(stdout);
  std::_Exit(1);
}

int sweep(const Target &target, uint64_t first, uint64_t count, uint64_t step, bool reduces) {
  int faults = 0;
  for (uint64_t seed = first; seed < first + count * step; seed += step) {
    Trial trial = trial_for(seed);
    const Verdict verdict = judge_or_exit(trial, target, seed);
    constexpr std::array kinds{"right", "refused: ", "wrong: ", "broken: "};
    fmt::print("seed {}: {}{}\n", seed, kinds.at(static_cast<size_t>(verdict.kind)),
               verdict.message);
    if (verdict.kind == Verdict::Kind::Refused &&
        trial.source.find("schedule") == std::string::npos)
      fmt::print("{}\n", trial.source);
    if (verdict.kind == Verdict::Kind::Wrong || verdict.kind == Verdict::Kind::Broken) {
      faults++;
      if (reduces) {
        trial.source = reduce_program(trial.source, [&](const std::string &source) {
          return judge_or_exit({source, trial.is_strict, trial.hexagon}, target, seed).kind ==
                 verdict.kind;
        });
      }
      fmt::print("// With --hexagon {}{}.\n{}\n", trial.hexagon,
                 trial.is_strict ? " --strict-fp" : "", trial.source);
    }
    std::ignore = std::fflush(stdout);
  }
  fmt::print("{} of {} programs failed on {}\n", faults, count, target.name);
  return faults == 0 ? 0 : 1;
}

}  // namespace
}  // namespace sluice::testing

int main(int argc, char **argv) try {
  CLI::App app("Compares a target with ref on random programs, and prints those that fail.");
  std::string target;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t step = 1;
  bool reduces = false;
  app.add_option("target", target)
      ->required()
      ->check(CLI::IsMember({"c", "cuda", "opencl", "hvx"}));
  app.add_option("first", first, "The seed to start or resume at")->required();
  app.add_option("count", count, "How many programs")->required();
  app.add_option("--step", step, "From one seed to the next; 10 stays with one generator")
      ->check(CLI::PositiveNumber);
  app.add_flag("--reduce", reduces, "Make each failing program as small as it can be");
  CLI11_PARSE(app, argc, argv);
  return sluice::testing::sweep(*sluice::target_named(target), first, count, step, reduces);
} catch (const std::exception &error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 2;
}
