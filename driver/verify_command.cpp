#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/comparison.h"
#include "driver/samples.h"

namespace sluice {

int verify_command(const Compilation &compilation, const Options &options, Console console) {
  const std::vector<Call> calls = sample_calls(compilation.pipeline(), options.sizes, options.seed);
  std::vector<std::vector<Tensor>> expected;
  expected.reserve(calls.size());
  for (const Call &call : calls) expected.push_back(run_reference(compilation.as_written(), call));

  int status = 0;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    const Module module = compilation.lower(target);
    const EmitOptions emit_options = compilation.emit_options();
    Runner runner(module, target, emit_options, emit(module, target, emit_options), options.seed);
    const std::optional<std::string> difference =
        check_calls(compilation.as_written(), runner, calls, expected);
    console.err << runner.log();
    const std::string verdict =
        difference.value_or(fmt::format("matches ref in {} calls", calls.size()));
    console.out << fmt::format("{}{}: {}\n", name, runner.emulator().empty() ? "" : " (emulated)",
                               verdict)
                << std::flush;
    if (difference) status = 1;
  }
  return status;
}

}  // namespace sluice
