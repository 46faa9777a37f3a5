#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/errors.h"
#include "driver/run/inputs.h"
#include "driver/verify/verifier.h"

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
  const auto give_up = [&](std::chrono::seconds limit) {
    console.report(error_at(Code::RunFailed, pipeline.span,
                            fmt::format("ref has not ended after {} s, which imported C can cause; "
                                        "give other inputs with --in, or raise --timeout",
                                        limit.count())));
    console.err << std::flush;
    // Nothing else stops C that has been called.
    std::_Exit(1);
  };
  Verifier verifier(
      compilation,
      {givens_of(compilation.as_written(), options.sizes, read_inputs(pipeline, options)), linkage,
       options.seed, options.max_steps, std::chrono::seconds(options.timeout_seconds), give_up});

  int status = 0;
  for (const std::string &name : options.targets) {
    const Target &target = *target_named(name);
    const Module module = compilation.lower(target);
    require_same_types(pipeline, module.pipelines.back().pipeline);
    const EmitOptions emit_options = compilation.emit_options();
    Runner runner(module, target, emit_options, emit(module, target, emit_options),
                  {.seed = options.seed, .vtcm_bytes = options.vtcm_kib * 1024}, linkage);
    const Findings findings = verifier.check(module, target, runner);
    console.err << runner.log();
    for (const Diagnostic &warning : findings.warnings) console.report(warning);
    console.out << fmt::format("{}{}: {}\n", name, runner.emulator().empty() ? "" : " (emulated)",
                               findings.failure.value_or(
                                   fmt::format("matches ref in {} calls", findings.calls)))
                << std::flush;
    if (findings.failure) status = 1;
  }
  return status;
}

}  // namespace sluice
