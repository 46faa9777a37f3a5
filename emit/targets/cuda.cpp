#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/backend.h"

namespace sluice {
namespace {

std::string library_function(const std::string &name) {
  if (name == "isinf_sign") return "isinf";
  if (name.starts_with("popcount")) return name.ends_with("ll") ? "__popcll" : "__popc";
  return name.starts_with("clz") ? "__" + name : name;
}

std::string move(const Dialect & /*dialect*/, const MoveText &text, Helpers & /*helpers*/) {
  const Move &move = text.move;
  const std::string_view verb = move.is_store ? "store" : "load";
  if (move.space == Space::Shared)
    return fmt::format("sl_{}_aligned<{}>({})", verb, move.piece, text.arguments);
  return fmt::format("sl_{}{}({})", verb,
                     move.channels > 1 ? fmt::format("<{}>", move.channels) : "", text.arguments);
}

Dialect cuda_dialect() {
  Dialect dialect{
      .types = c_dialect().types,
      .restrict = "__restrict__",
      .shared_space = "__shared__",
      .aligned = " __align__(16)",
      .table_qualifiers = "static __device__ const",
      .function_qualifiers = "static __device__ inline",
      .subroutine_qualifiers = "static __device__ __forceinline__",
      .unroll = "#pragma unroll",
      .keep_rolled = "#pragma unroll 1",
      .barrier = "__syncthreads()",
      .global_barrier = "__syncthreads()",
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
              {"mul_rn:f32", "__fmul_rn({})"},
              {"mul_rn:f64", "__dmul_rn({})"},
              {"product:f32", "__fmul_rn({})"},
              {"product:f64", "__dmul_rn({})"},
              {"div_rn:f32", "__fdiv_rn({})"},
              {"sqrt_rn:f32", "__fsqrt_rn({})"},
              {"to_bits:f16", "__half_as_ushort({})"},
              {"to_bits:f32", "__float_as_uint({})"},
              {"to_bits:f64", "(uint64_t)__double_as_longlong({})"},
              {"from_bits:u16", "__ushort_as_half({})"},
              {"from_bits:u32", "__uint_as_float({})"},
              {"from_bits:u64", "__longlong_as_double((int64_t)({}))"},
              {"atomic_add:pointer", "atomicAdd({})"},
              {"word_around:pointer", "(uint32_t *)((uintptr_t){} & ~(uintptr_t)3)"},
              {"bits_into_word:pointer", "(uint32_t)((uintptr_t){} & 3) * 8"},
              {"atomic_add:pointer:f32", "sl_atomic_add({})"},
              {"atomic_add:pointer:f64", "sl_atomic_add({})"},
              {"atomic_add:pointer:u64", "atomicAdd((unsigned long long *){})"},
              {"atomic_min:pointer", "atomicMin({})"},
              {"atomic_max:pointer", "atomicMax({})"},
              {"compare_and_swap:pointer", "atomicCAS({})"},
              {"compare_and_swap:pointer:u64", "atomicCAS((unsigned long long *){})"},
          },
      .library_function = library_function,
      .move = move,
  };
  dialect.types[static_cast<size_t>(Type::F16)] = "__half";
  add_math_functions(dialect, "f");
  for (const Type type : {Type::I32, Type::U32, Type::I64, Type::U64, Type::F32, Type::F64})
    dialect.functions[fmt::format("shuffle_xor:{}", name_of(type))] =
        "__shfl_xor_sync(0xffffffffu, {})";
  return dialect;
}

std::string launch(const LaunchText &launch) {
  std::vector<std::string> arguments = launch.arguments;
  arguments.insert(arguments.begin(), {"ctx", launch.name, launch.tiles, launch.threads});
  return fmt::format("SL_TRY(sl_cuda_launch({}));\n", argument_list(arguments));
}

/// Defined in the file, so that one with no halves need not include CUDA's long header for them.
std::string pair_functions(const Helpers &used) {
  std::string text;
  for (const auto &[name, instruction] : {std::pair{"sl_add_halves", "__hadd2_rn"},
                                          {"sl_subtract_halves", "__hsub2_rn"},
                                          {"sl_multiply_halves", "__hmul2_rn"}}) {
    if (!used.operations.contains({name, Type::Void})) continue;
    text += fmt::format(
        "// Two at a time. Each has the bits that it would have through float.\ntemplate <int "
        "length>\n"
        "static __device__ inline void {}(__half (&result)[length], const __half *a, const __half "
        "*b) {{\n"
        "#pragma unroll\nfor (int i = 0; i < length; i += 2) {{\n"
        "const __half2 pair = {}(__halves2half2(a[i], a[i + 1]), __halves2half2(b[i], b[i + 1]));\n"
        "result[i] = __low2half(pair);\nresult[i + 1] = __high2half(pair);\n}}\n}}\n\n",
        name, instruction);
  }
  return text;
}

std::vector<GeneratedFile> files(const Sections &sections) {
  const Helpers &used = sections.helpers;
  return {sections.main_file(
      ".cu", (used.types.contains(Type::F16) ? "#include <cuda_fp16.h>\n\n" : "") +
                 pair_functions(used) + used.definitions("static __host__ __device__ inline") +
                 sections.other_constants(used) + sections.device + sections.host)};
}

std::string kernel_head(const Kernel &kernel, const std::string &threads) {
  return fmt::format("static __global__ void __launch_bounds__({}{})", threads,
                     kernel.resident_blocks > 0 ? fmt::format(", {}", kernel.resident_blocks) : "");
}

}  // namespace

Backend cuda_backend() {
  return {
      .dialect = cuda_dialect(),
      .runtime_headers = {"sluice_cuda.h", "sluice_internal/cuda_atomics.h",
                          "sluice_internal/cuda_launch.h", "sluice_internal/cuda_runs.h",
                          "sluice_internal/gpu.h", "sluice_internal/gpu_shapes.h"},
      .start = [](const Program &, const LoweredPipeline &) -> std::string {
        return "sl_cuda_start(ctx)";
      },
      .language = Language::Cpp,
      .kernel_head = kernel_head,
      .launch = launch,
      .files = files,
      .standalone = {.headers = {"standalone/basics.h", "standalone/cuda.h",
                                 "sluice_internal/floats.h", "sluice_internal/cuda_runs.h",
                                 "sluice_internal/cuda_atomics.h", "sluice_internal/cuda_launch.h",
                                 "sluice_internal/gpu_shapes.h", "standalone/arrays.h"},
                     .includes = "#include <cuda_runtime.h>\n",
                     .status = "cudaError_t",
                     .success = "cudaSuccess",
                     .refusal = "cudaErrorInvalidValue",
                     .queue_type = "cudaStream_t",
                     .queue = "stream"},
  };
}

}  // namespace sluice
