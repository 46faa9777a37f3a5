// The `c` target: a kernel is a function, called once for each tile.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "emit/backend.h"

namespace sluice {
namespace {

bool singles(Type operand, Type /*result*/) { return operand == Type::F32; }

/// A loop that calls the library is not vectorised, so the commonest functions are written out.
Dialect kernel_dialect() {
  Dialect dialect = c_dialect();
  dialect.exclusive = "SL_ONE_THREAD_AT_A_TIME";
  dialect.looks_up = "SL_LOOKS_UP";
  dialect.aligned = "SL_ALIGNED ";
  dialect.helpers = {
      {"exp", singles, "Within 3 ulp. Unlike expf, it can be vectorised.", "a",
       "const float raised = -104.0f > a ? -104.0f : a;"
       "const float x = 89.0f < raised ? 89.0f : raised;"
       "\n// x = n ln 2 + r. The addition leaves n + 2 * 127, rounded, in the low bits.\n"
       "const float shifted = x * 1.44269502f + (0x1.8p23f + 254.0f);"
       "const uint32_t exponents = sl_bits_of(shifted);"
       "const float n = (float)(int32_t)(exponents - 0x4B4000FEu);"
       "const float r = x - n * 0.693145752f - n * 1.42860677e-6f;"
       "const float square = r * r;"
       "const float tail = 0.0418901232f + r * 0.00831252458f;"
       "const float near_one = 1.0f + r + square * (0.499992317f + r * 0.166671145f + square * "
       "tail);"
       "\n// Two factors reach subnormals and infinity, which one could not.\n"
       "const uint32_t half = exponents >> 1;"
       "return near_one * sl_float_of(half << 23) * sl_float_of((exponents - half) << 23);"},
      {"log", singles, "Within 2 ulp. Unlike logf, it can be vectorised.", "a",
       "const bool is_tiny = a < 0x1p-126f;"
       "\n// a = 2^n m, with m from sqrt(1/2) up to sqrt(2).\n"
       "const uint32_t bits = sl_bits_of(a * (is_tiny ? 0x1p23f : 1.0f)) - 0x3F3504F3u;"
       "const float n = (float)(((int32_t)bits >> 23) - (is_tiny ? 23 : 0));"
       "const float f = sl_float_of((bits & 0x7FFFFFu) + 0x3F3504F3u) - 1.0f;"
       "const float s = f / (2.0f + f);"
       "const float z = s * s;"
       "const float tail = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));"
       "const float result = n * 0.693145752f + (f - s * (f - tail) + n * 1.42860677e-6f);"
       "const float special = a == 0 ? -INFINITY : a > 0 ? a : NAN;"
       "return ((a > 0) & (a < INFINITY)) ? result : special;"},
  };
  for (const Helper &helper : dialect.helpers)
    dialect.functions.erase(fmt::format("{}:f32", helper.operation));
  return dialect;
}

bool has_pixel_stride(const Kernel &kernel) {
  return std::ranges::any_of(kernel.parameters, [](const KernelParameter &parameter) {
    return parameter.packed_stride.has_value();
  });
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
      "{{\nSL_PARALLEL_FOR({0} > 1)\n{2}}}\n",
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
