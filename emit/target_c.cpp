// The `c` target: a kernel is a function, called once for each tile.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "emit/backend.h"

namespace sluice {
namespace {

bool has_pixel_stride(const Kernel &kernel) {
  return std::ranges::any_of(kernel.parameters, [](const KernelParameter &parameter) {
    return parameter.packed_stride.has_value();
  });
}

std::string call(const LaunchText &launch, const std::vector<std::string> &arguments) {
  return fmt::format("{}({});\n", launch.name, fmt::join(arguments, ", "));
}

std::string tile_loop(const LaunchText &launch, const std::string &body) {
  return fmt::format("for (int64_t {0} = 0; {0} < {1}; {0}++) {{\n{2}}}\nsl_count_launch(ctx);\n",
                     launch.local, launch.tiles, body);
}

std::string launch_on_threads(const LaunchText &launch) {
  std::vector<std::string> packed = launch.arguments;
  std::vector<std::string> tests;
  for (size_t i = 0; i < packed.size(); i++) {
    const std::optional<int64_t> stride = launch.kernel.parameters[i].packed_stride;
    if (!stride) continue;
    packed[i] = std::to_string(*stride);
    tests.push_back(launch.arguments[i] + " == " + packed[i]);
  }
  std::string body = call(launch, launch.arguments);
  if (!tests.empty()) {
    body = fmt::format(
        "// With the pixel stride a constant, the loops can be vectorised.\nif ({}) {{\n{}}} else "
        "{{\n{}}}\n",
        fmt::join(tests, " && "), call(launch, packed), body);
  }
  if (launch.kernel.is_serial) return tile_loop(launch, body);
  return fmt::format("SL_PARALLEL_FOR({} > 1)\n{}", launch.tiles, tile_loop(launch, body));
}

}  // namespace

Backend c_backend() {
  return {
      .dialect = c_dialect(),
      .runtime_headers = {"sluice_c.h"},
      .kernel_head = [](const Kernel &kernel, const std::string &) -> std::string {
        return has_pixel_stride(kernel) ? "static SL_ALWAYS_INLINE void" : "static void";
      },
      .launch = launch_on_threads,
      .files = [](const Sections &sections) { return std::vector{sections.whole_file(".c")}; },
  };
}

}  // namespace sluice
