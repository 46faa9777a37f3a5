// The `c` and `hvx` targets: a kernel is a function, called once for each tile.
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

std::string tile_loop(const LaunchText &launch, Type counter, const std::string &body) {
  return fmt::format("for ({0} {1} = 0; {1} < {2}; {1}++) {{\n{3}}}\nsl_count_launch(ctx);\n",
                     c_type(counter), launch.local, launch.tiles, body);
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
  if (launch.kernel.is_serial) return tile_loop(launch, Type::I64, body);
  return fmt::format("SL_PARALLEL_FOR({} > 1)\n{}", launch.tiles,
                     tile_loop(launch, Type::I64, body));
}

GeneratedFile whole_file(const Sections &sections, const std::string &suffix) {
  return {sections.stem + suffix,
          sections.lay_out(sections.banner + sections.includes + sections.constants +
                           sections.helpers.definitions() + sections.device + sections.host)};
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
      .files = [](const Sections &sections) { return std::vector{whole_file(sections, ".c")}; },
  };
}

Backend hvx_backend() {
  Dialect dialect = c_dialect();
  dialect.unroll = "";
  dialect.keep_rolled = "#pragma nounroll";
  // Clang 19's software pipeliner can move a load above the store that it depends on.
  dialect.in_order = "#pragma clang loop pipeline(disable)";
  const auto any = [](Type, Type) { return true; };
  dialect.helpers = {{"wrap_index", any, "", "i,n",
                      "if (i >= 0 && i < n) return i; if (n <= 1) return 0; const $T phase = "
                      "($T)sl_hvx_remainder(($U)(i < 0 ? -1 - i : i), ($U)n); return i < 0 ? n - 1 "
                      "- phase : phase;"},
                     {"mirror_index", any, "Reflects about the first and last elements.", "i,n",
                      "if (i >= 0 && i < n) return i; if (n <= 1) return 0; const $U period = 2 * "
                      "($U)(n - 1); const $U phase = sl_hvx_remainder(i < 0 ? 0u - ($U)i : ($U)i, "
                      "period); return ($T)(phase < ($U)n ? phase : period - phase);"},
                     {"reflect_index", any,
                      "Reflects about the edges, so the first and last elements repeat.", "i,n",
                      "if (i >= 0 && i < n) return i; if (n <= 1) return 0; const $U period = 2 * "
                      "($U)n; const $U phase = sl_hvx_remainder(($U)(i < 0 ? -1 - i : i), period); "
                      "return ($T)(phase < ($U)n ? phase : period - 1 - phase);"}};
  return {
      .dialect = dialect,
      .runtime_headers = {"sluice_hvx.h", "sluice_math.h"},
      .kernel_head = [](const Kernel &, const std::string &) -> std::string {
        return "static SL_KERNEL void";
      },
      .launch =
          [](const LaunchText &launch) {
            return tile_loop(launch, Type::I32, call(launch, launch.arguments));
          },
      .files = [](const Sections &sections) { return std::vector{whole_file(sections, "_hvx.c")}; },
  };
}

}  // namespace sluice
