#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/comparison.h"
#include "driver/errors.h"
#include "driver/inputs.h"
#include "driver/reference.h"
#include "driver/samples.h"

namespace sluice {
namespace {

/// A header may give a member or a parameter another type on Hexagon than here, where ref runs.
void require_same_types(const Pipeline &reference, const Pipeline &pipeline) {
  const auto [own, other] = std::ranges::mismatch(reference.parameters, pipeline.parameters, {},
                                                  &Parameter::type, &Parameter::type);
  if (own != reference.parameters.end() || other != pipeline.parameters.end())
    throw InputError(reference.span,
                     "hvx cannot be compared with ref, since the imported headers give its "
                     "parameters other types; use those of <stdint.h>");
}

}  // namespace

int verify_command(const Compilation &compilation, const Options &options, Console console) {
  const Pipeline &pipeline = compilation.pipeline();
  require_known_names(pipeline, options);
  const Linkage linkage = read_linkage(pipeline, options);
  const std::vector<Call> calls =
      sample_calls(pipeline, options.sizes, options.seed, given_scalars(pipeline, options));
  const std::vector<std::vector<Tensor>> expected =
      Reference(compilation.as_written(), linkage).run(calls);

  int status = 0;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    const Module module = compilation.lower(target);
    require_same_types(pipeline, module.pipelines.back().pipeline);
    const EmitOptions emit_options = compilation.emit_options();
    Runner runner(module, target, emit_options, emit(module, target, emit_options), {options.seed},
                  linkage);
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
