#include "tests/random/sweep.h"

#include "driver/compilation.h"
#include "driver/verify/comparison.h"
#include "driver/verify/reference.h"
#include "driver/verify/samples.h"
#include "tests/random/abstractions.h"
#include "tests/random/dependences.h"
#include "tests/random/dice.h"
#include "tests/random/floats.h"
#include "tests/random/indices.h"
#include "tests/random/program.h"
#include "tests/random/shapes.h"
#include "tests/random/solvers.h"
#include "tests/random/statements.h"
#include "tests/random/windows.h"
#include "tests/support/dsp_rules.h"
#include "tests/support/folders.h"

namespace sluice::testing {
namespace {

constexpr uint64_t generators = 10;

/// Known sizes bound sums and indices, and so lead to other types, loops and kernels.
std::string constant_sizes(uint64_t seed) {
  Dice dice(seed);
  return fill("const H: i32 = {0}; const W: i32 = {1};\n",
              {dice.one_of({"3", "4", "9", "32", "33", "70", "131"}),
               dice.one_of({"3", "4", "8", "16", "31", "64", "128", "129", "256", "300"})});
}

Trial with_open_sizes(uint64_t seed) {
  const uint64_t own = seed / generators;
  switch (seed % generators) {
    case 0: return {random_program(own)};
    case 1: return {random_statements(own)};
    case 2: return {random_shapes(own)};
    case 3: return {random_shapes(own) + random_schedule(own, 0)};
    case 4: return {random_windows(own)};
    case 5: return {random_indices(own)};
    case 6: return {random_floats(own), true, own % 2 == 0 ? "v66" : "v68"};
    case 7: return {random_abstractions(own)};
    case 8: return {random_solvers(own)};
    default: return {random_dependences(own)};
  }
}

std::vector<std::vector<GeneratedFile>> builds_of(const std::vector<GeneratedFile> &files,
                                                  const Target &target) {
  if (!target.selects_vectors) return {files};
  if (!can_use_vtcm(files)) return {under_dsp_rules(files)};
  return {under_dsp_rules(files), under_dsp_rules(files, true)};
}

}  // namespace

Trial trial_for(uint64_t seed) {
  Trial trial = with_open_sizes(seed);
  if (seed / generators % 5 == 4) trial.source.insert(0, constant_sizes(seed));
  return trial;
}

Verdict judge(const Trial &trial, const Target &target) {
  try {
    const Compilation compilation({"random.pipe", trial.source}, {}, {},
                                  {.include_folders = {project_file("tests/programs")},
                                   .is_strict = trial.is_strict,
                                   .hexagon = trial.hexagon});
    const Module module = compilation.lower(target);
    const EmitOptions options = compilation.emit_options();
    const std::vector<Call> calls = sample_calls(compilation.pipeline(), {}, 1);
    const auto expected = Reference(compilation.as_written()).expect(calls);
    // Miscompiled code may never end.
    const Command watchdog{find_tool("timeout", "coreutils"), "--verbose", "120"};
    for (const auto &files : builds_of(emit(module, target, options), target)) {
      Runner runner(module, target, options, files);
      if (const std::optional<std::string> difference =
              check_calls(compilation.as_written(), runner, calls, expected, watchdog))
        return {Verdict::Kind::Wrong, *difference};
    }
    return {};
  } catch (const InputError &error) {
    return {Verdict::Kind::Refused, error.what()};
  } catch (const std::exception &error) {
    return {Verdict::Kind::Broken, error.what()};
  }
}

}  // namespace sluice::testing
