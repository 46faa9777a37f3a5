#include "emit/backend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice {

std::string argument_list(const std::vector<std::string> &arguments) {
  std::vector<std::string> given = arguments;
  std::erase(given, "");
  return fmt::to_string(fmt::join(given, ", "));
}

std::string tiles_in_turn(const LaunchText &launch, CPrinter &printer) {
  std::vector<std::string> arguments = launch.arguments;
  for (const auto &[parameter, argument] : llvm::zip(launch.kernel.parameters, arguments)) {
    if (!parameter.what.is_pointer) continue;
    std::string rows;
    for (const Expr &extent : parameter.what.dimensions) rows += "[" + printer.value(extent) + "]";
    const bool is_lines = parameter.source == KernelParameter::Source::LineBuffer;
    argument = fmt::format("({} {}){}", c_type(parameter.what.var->type),
                           rows.empty() ? "*" : fmt::format("(*){}", rows),
                           is_lines ? line_address(parameter, launch.lines) : argument);
  }
  std::string call = fmt::format("{}({});\n", launch.name, argument_list(arguments));
  if (launch.is_one_tile()) return call;
  return fmt::format("for (int64_t {0} = 0; {0} < {1}; {0}++) {{\n{2}}}\n", launch.local,
                     launch.tiles, call);
}

}  // namespace sluice
