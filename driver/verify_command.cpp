#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/run/inputs.h"
#include "driver/verify/guards.h"

namespace sluice {
int verify_command(const Compilation &compilation, const Options &options, Console console) {
  const Pipeline &pipeline = compilation.pipeline();
  require_known_names(pipeline, options);
  const Linkage linkage = read_linkage(pipeline, options);
  Verifier verifier(
      compilation,
      {givens_of(compilation.as_written(), options.sizes, read_inputs(pipeline, options)), linkage,
       options.seed, options.max_steps, std::chrono::seconds(options.timeout_seconds),
       exit_on_hang(console, pipeline.span)});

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
