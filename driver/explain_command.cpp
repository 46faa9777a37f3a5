#include <nlohmann/json.hpp>

#include "driver/call.h"
#include "driver/commands.h"
#include "emit/report.h"
#include "emit/report_graph.h"

namespace sluice {

int explain_command(const Compilation &compilation, const Options &options, Console console) {
  if (options.format == "html")
    throw InputError(options.file, "--format html is not supported yet");
  const Target &target = *target_named(options.targets[0]);
  const Module module = compilation.lower(target);
  const nlohmann::ordered_json report =
      report_plan(module.program, module.pipelines.back(), target,
                  given_sizes(compilation.pipeline(), options.sizes));
  console.out << (options.format == "json"  ? report.dump(2) + "\n"
                  : options.format == "dot" ? report_as_dot(report)
                                            : report_as_text(report));
  return 0;
}

}  // namespace sluice
