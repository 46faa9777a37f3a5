#include <nlohmann/json.hpp>

#include "driver/commands.h"
#include "driver/run/call.h"
#include "emit/report/graph.h"
#include "emit/report/page.h"
#include "emit/report/report.h"
#include "passes/plan/schedule/plan_as_schedule.h"

namespace sluice {

int explain_command(const Compilation &compilation, const Options &options, Console console) {
  const Target &target = *target_named(options.targets[0]);
  const Module module = compilation.lower(target);
  const nlohmann::ordered_json report =
      report_plan(module.program, module.pipelines.back(), target,
                  given_sizes(compilation.pipeline(), options.sizes));
  if (options.format == "schedule") {
    console.out << plan_as_schedule(module.program, module.pipelines.back(), target);
  } else if (options.format == "html") {
    console.out << report_as_page(report, list_code(module, target, compilation.emit_options()));
  } else if (options.format == "json") {
    console.out << report.dump(2) << "\n";
  } else {
    console.out << (options.format == "dot" ? report_as_dot(report) : report_as_text(report));
  }
  return 0;
}

}  // namespace sluice
