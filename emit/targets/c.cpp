// The `c` target: a kernel is a function, called once for each tile.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "emit/backend.h"
#include "emit/targets/c_math.h"

namespace sluice {
namespace {

Dialect kernel_dialect() {
  Dialect dialect = c_dialect();
  dialect.exclusive = "SL_ONE_THREAD_AT_A_TIME";
  dialect.looks_up = "SL_LOOKS_UP";
  dialect.independent = "SL_INDEPENDENT";
  dialect.keep_rolled = "SL_KEEP_ROLLED";
  dialect.aligned = "SL_ALIGNED ";
  write_out_math(dialect);
  dialect.apart_qualifiers = "static SL_C_PART";
  return dialect;
}

std::string call(const std::string &name, const std::vector<std::string> &arguments) {
  return fmt::format("{}({});\n", name, argument_list(arguments));
}

/// Gives a kernel that has pixel strides a second form, for packed pixels.
std::string kernel_entry(const Kernel &kernel, const std::string &name,
                         const std::vector<std::string> &names) {
  if (!has_pixel_stride(kernel)) return "";
  const Dialect dialect = c_dialect();
  std::vector<std::string> parameters;
  std::vector<std::string> packed;
  std::vector<std::string> tests;
  for (const auto &[parameter, own] : llvm::zip(kernel.parameters, names)) {
    const Declaration &what = parameter.what;
    parameters.push_back(
        fmt::format("{}{} {}{}", what.is_pointer && !what.is_writable ? "const " : "",
                    what.dimensions.empty() ? dialect.type(what.var->type) : "void",
                    what.is_pointer ? "*restrict " : "", own));
    packed.push_back(parameter.packed_stride ? std::to_string(*parameter.packed_stride) : own);
    if (parameter.packed_stride) tests.push_back(own + " == " + packed.back());
  }
  return fmt::format(
      "// With the strides of short rows and pixels as constants, the loops can be "
      "vectorised.\nstatic SL_C_KERNEL void "
      "sl_tile_{}({}) {{\nif ({}) {{\n{}}} else {{\n{}}}\n}}\n\n",
      name, fmt::join(parameters, ", "), fmt::join(tests, " && "), call(name, packed),
      call(name, names));
}

std::string one_tile(const LaunchText &launch, const std::string &tile, const std::string &lines) {
  std::vector<std::string> arguments = launch.arguments;
  std::ranges::replace(arguments, launch.local, tile);
  for (const auto &[parameter, argument] : llvm::zip(launch.kernel.parameters, arguments)) {
    if (parameter.source == KernelParameter::Source::LineBuffer)
      argument = "(void *)" + line_address(parameter, lines);
  }
  return call((has_pixel_stride(launch.kernel) ? "sl_tile_" : "") + launch.name, arguments);
}

}  // namespace

std::string tiles_on_threads(const LaunchText &launch) {
  if (launch.is_one_tile()) return one_tile(launch, "0", launch.lines);
  const auto loop = [&](const std::string &body) {
    return fmt::format("for (int64_t {0} = 0; {0} < {1}; {0}++) {{\n{2}}}\n", launch.local,
                       launch.tiles, body);
  };
  if (launch.kernel.is_serial) return loop(one_tile(launch, launch.local, launch.lines));
  const std::string own = launch.lines.empty()
                              ? ""
                              : fmt::format("char *{} = {} + SL_THREAD * {};\n", launch.own_lines,
                                            launch.lines, launch.kernel.line_bytes);
  return fmt::format(
      "if ({0} == 1) {{\n// OpenMP would allocate, even for one thread.\n{1}}} else "
      "{{\nSL_PARALLEL_FOR({0})\n{2}}}\n",
      launch.tiles, one_tile(launch, "0", launch.lines),
      loop(own + one_tile(launch, launch.local, launch.own_lines)));
}

Backend c_backend() {
  return {
      .dialect = kernel_dialect(),
      .runtime_headers = {"sluice_c.h", "sluice_internal/c_options.h",
                          "sluice_internal/c_kernels.h"},
      .kernel_head = [](const Kernel &kernel, const std::string &) -> std::string {
        return has_pixel_stride(kernel) ? "static SL_WIDE SL_ALWAYS_INLINE void"
                                        : "static SL_C_KERNEL void";
      },
      .kernel_entry = kernel_entry,
      .launch =
          [](const LaunchText &launch) {
            return tiles_on_threads(launch) + "sl_count_launch(ctx);\n";
          },
      .files = [](const Sections &sections) { return std::vector{sections.whole_file(".c")}; },
      .standalone = {.headers = {"sluice_internal/c_options.h", "standalone/basics.h",
                                 "sluice_internal/floats.h", "sluice_internal/c_kernels.h",
                                 "standalone/cpu.h", "standalone/arrays.h",
                                 "standalone/lending.h"}},
  };
}

}  // namespace sluice
