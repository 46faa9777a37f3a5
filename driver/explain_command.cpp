#include <nlohmann/json.hpp>

#include "driver/call.h"
#include "driver/commands.h"
#include "emit/report.h"
#include "emit/report_graph.h"
#include "emit/report_page.h"

namespace sluice {

int explain_command(const Compilation &compilation, const Options &options, Console console) {
  const Target &target = *target_named(options.targets[0]);
  const Module module = compilation.lower(target);
  const nlohmann::ordered_json report =
      report_plan(module.program, module.pipelines.back(), target,
                  given_sizes(compilation.pipeline(), options.sizes));
  if (options.format == "html") {
    console.out << report_as_page(report, list_code(module, target, compilation.emit_options()));
  } else if (options.format == "json") {
    console.out << report.dump(2) << "\n";
  } else {
    console.out << (options.format == "dot" ? report_as_dot(report) : report_as_text(report));
  }
  return 0;
}

}  // namespace sluice
