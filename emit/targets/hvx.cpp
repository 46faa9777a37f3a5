// The `hvx` target: a kernel is a function, which the runtime calls for each tile, on its workers.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/backend.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;

/// For a stride: the place of the parameter whose buffer brings it along.
std::optional<size_t> carrier_of(const KernelParameter &stride, const Kernel &kernel) {
  for (const auto &[i, other] : llvm::enumerate(kernel.parameters)) {
    if (stride.source == Source::Stride && other.source == Source::Data &&
        other.buffer == stride.buffer)
      return i;
  }
  return std::nullopt;
}

bool comes_from_host(const KernelParameter &parameter, const Kernel &kernel) {
  return parameter.source != Source::LineBuffer && parameter.source != Source::Worker &&
         parameter.source != Source::Tile && !carrier_of(parameter, kernel);
}

std::string member_type(const KernelParameter &parameter) {
  const Declaration &what = parameter.what;
  if (parameter.source == Source::Data) return "const sl_buffer *";
  if (!what.record.empty()) return std::string(what.record);
  if (!what.is_pointer) return c_type(what.var->type);
  return fmt::format("{}{} *", what.is_writable ? "" : "const ", c_type(what.var->type));
}

/// A struct of the kernel's arguments, and the function that unpacks it.
std::string kernel_entry(const Kernel &kernel, const std::string &name,
                         const std::vector<std::string> &parameters) {
  std::string members;
  std::vector<std::string> arguments;
  for (const auto &[parameter, own] : llvm::zip(kernel.parameters, parameters)) {
    if (comes_from_host(parameter, kernel)) {
      members += fmt::format("{} {};\n", member_type(parameter), own);
      arguments.push_back("given->" + own +
                          (parameter.source == Source::Data ? "->host.data" : ""));
    } else if (const std::optional<size_t> carrier = carrier_of(parameter, kernel)) {
      arguments.push_back(fmt::format("({})given->{}->host.stride[{}]",
                                      c_type(parameter.what.var->type), parameters[*carrier],
                                      parameter.axis));
    } else if (parameter.source == Source::LineBuffer) {
      arguments.push_back("(void *)" + line_address(parameter, "lines"));
    } else {
      arguments.emplace_back(parameter.source == Source::Worker ? "worker" : "tile");
    }
  }
  std::string unused;
  for (const auto &[source, own] : {std::pair{Source::LineBuffer, "lines"},
                                    {Source::Worker, "worker"},
                                    {Source::Tile, "tile"}}) {
    if (std::ranges::count(kernel.parameters, source, &KernelParameter::source) == 0)
      unused += fmt::format("(void){};\n", own);
  }
  return fmt::format(
      "struct sl_for_{0} {{\n{1}}};\n\nstatic void sl_tile_{0}(const void *arguments, char *lines, "
      "sl_hvx_worker "
      "worker, int32_t tile) {{\nconst struct sl_for_{0} *given = arguments;\n{2}{0}({3});\n}}\n\n",
      name, members, unused, fmt::join(arguments, ", "));
}

std::string launch_on_workers(const LaunchText &launch) {
  std::vector<std::string> arguments;
  for (const auto &[parameter, argument] : llvm::zip(launch.kernel.parameters, launch.arguments)) {
    if (comes_from_host(parameter, launch.kernel))
      arguments.push_back(parameter.source == Source::Data ? launch.buffers.at(parameter.buffer)
                                                           : argument);
  }
  return fmt::format(
      "const struct sl_for_{0} {1} = {{{2}}};\nSL_TRY(sl_hvx_launch(ctx, sl_tile_{0}, &{1}, {3}, "
      "{4}, {5}));\n",
      launch.name, launch.local, fmt::join(arguments, ", "), launch.tiles, launch.line_bytes,
      launch.kernel.is_serial ? "SL_IN_ORDER" : "SL_SIDE_BY_SIDE");
}

}  // namespace

Backend hvx_backend() {
  Dialect dialect = c_dialect();
  dialect.subroutine_qualifiers = "static SL_INLINE";
  dialect.unroll = "#pragma unroll";
  dialect.keep_rolled = "#pragma nounroll";
  // Clang 19's software pipeliner has faults where iterations depend on each other.
  dialect.in_order = "#pragma clang loop unroll(disable) pipeline(disable)";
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
      .runtime_headers = {"sluice_hvx.h", "sluice_internal/hvx_kernels.h",
                          "sluice_internal/hvx_lanes.h", "sluice_internal/hvx_rows.h",
                          "sluice_internal/hvx_words.h", "sluice_internal/hvx_places.h",
                          "sluice_internal/hvx_patches.h", "sluice_internal/hvx_floats.h",
                          "sluice_internal/hvx_math.h", "sluice_internal/hvx_tables.h",
                          "sluice_internal/freestanding_math.h"},
      .view = "",
      .kernel_head = [](const Kernel &, const std::string &) -> std::string {
        return "static SL_KERNEL void";
      },
      .kernel_entry = kernel_entry,
      .launch = launch_on_workers,
      .files = [](const Sections &sections) { return std::vector{sections.whole_file("_hvx.c")}; },
      .standalone = {.headers = {"standalone/basics.h", "sluice_internal/floats.h",
                                 "sluice_internal/hvx_kernels.h", "sluice_internal/hvx_lanes.h",
                                 "sluice_internal/hvx_rows.h", "sluice_internal/hvx_words.h",
                                 "sluice_internal/hvx_places.h", "sluice_internal/hvx_patches.h",
                                 "sluice_internal/hvx_floats.h", "sluice_internal/hvx_math.h",
                                 "sluice_internal/hvx_tables.h", "standalone/cpu.h",
                                 "standalone/arrays.h", "standalone/lending.h",
                                 "standalone/hvx.h"}},
  };
}

}  // namespace sluice
