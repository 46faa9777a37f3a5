#include <fmt/format.h>
#include <fmt/ranges.h>

#include "emit/backend.h"

namespace sluice {
namespace {

Dialect cuda_dialect() {
  Dialect dialect{
      .types = c_dialect().types,
      .restrict = "__restrict__",
      .shared_space = "__shared__",
      .table_qualifiers = "static __device__ const",
      .function_qualifiers = "static __device__ inline",
      .unroll = "#pragma unroll",
      .barrier = "__syncthreads()",
      .block_index = "(int32_t)blockIdx.x",
      .thread_index = "(int32_t)threadIdx.x",
      .functions =
          {
              {"from_f16:f16", "__half2float({})"},
              {"to_f16:f32", "__float2half_rn({})"},
              {"to_f16:f64", "__double2half({})"},
              {"min:i32", "min({})"},
              {"max:i32", "max({})"},
              {"min:u32", "min({})"},
              {"max:u32", "max({})"},
              {"min:f32", "fminf({})"},
              {"max:f32", "fmaxf({})"},
              {"min:f64", "fmin({})"},
              {"max:f64", "fmax({})"},
              {"rsqrt:f32", "rsqrtf({})"},
              {"rsqrt:f64", "rsqrt({})"},
              {"popcount:i32", "__popc((uint32_t)({}))"},
              {"popcount:u32", "(uint32_t)__popc({})"},
              {"popcount:i64", "(int64_t)__popcll((uint64_t)({}))"},
              {"popcount:u64", "(uint64_t)__popcll({})"},
              {"clz:i32", "__clz({})"},
              {"clz:u32", "(uint32_t)__clz((int32_t)({}))"},
              {"clz:i64", "(int64_t)__clzll({})"},
              {"clz:u64", "(uint64_t)__clzll((int64_t)({}))"},
          },
  };
  dialect.types[static_cast<size_t>(Type::F16)] = "__half";
  add_math_functions(dialect, "f");
  return dialect;
}

std::string launch(const LaunchText &launch) {
  const Dialect dialect = cuda_dialect();
  std::vector<std::string> arguments = launch.arguments;
  for (size_t i = 0; i < arguments.size(); i++) {
    const Declaration &what = launch.kernel.parameters[i].what;
    if (what.is_pointer) {
      arguments[i] = fmt::format("static_cast<{}{} *>({})", what.is_writable ? "" : "const ",
                                 dialect.type(what.var->type), arguments[i]);
    } else if (what.var->type == Type::F16) {
      arguments[i] = fmt::format("__ushort_as_half({})", arguments[i]);
    }
  }
  return fmt::format(
      "if ({0} > 0) {{\nSL_TRY(sl_cuda_check_grid(ctx, {0}));\n{1}<<<(unsigned){0}, {2}, 0, "
      "sl_cuda_stream(ctx)>>>({3});\nSL_TRY(sl_cuda_launched(ctx));\n}}\n",
      launch.tiles, launch.name, launch.threads, fmt::join(arguments, ", "));
}

std::vector<GeneratedFile> files(const Sections &sections) {
  const std::string code = sections.constants +
                           sections.helpers.definitions("static __host__ __device__ inline") +
                           sections.device + sections.host;
  const bool uses_half =
      code.find("__half") != std::string::npos || code.find("2half") != std::string::npos;
  return {{sections.stem + ".cu",
           sections.lay_out(sections.banner + sections.includes +
                            (uses_half ? "#include <cuda_fp16.h>\n\n" : "") + code)}};
}

}  // namespace

Backend cuda_backend() {
  return {
      .dialect = cuda_dialect(),
      .runtime_header = "sluice_cuda.h",
      .start = "sl_cuda_start",
      .kernel_head =
          [](const Kernel &, const std::string &threads) {
            return fmt::format("static __global__ void __launch_bounds__({})", threads);
          },
      .launch = launch,
      .files = files,
  };
}

}  // namespace sluice
