// The targets, as far as passes need to know them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/type.h"

namespace sluice {

struct Target {
  enum class Id : uint8_t { C, Cuda, OpenCl, Hvx };

  Id id;
  std::string_view name;
  /// A GPU has memory of its own, and runs a block of threads on each tile. Other targets work in
  /// the caller's memory.
  bool is_gpu;
  /// Whether Sluice picks vector instructions itself, instead of leaving that to the C compiler.
  bool selects_vectors;
  /// Shared memory for a block, or line buffers for a thread.
  int64_t fast_bytes;
  /// Holds any offset into an array.
  Type offset_type;
  /// What one launch can pass to a kernel.
  int64_t argument_bytes = INT32_MAX;

  /// Whether the kernels are loops for a C compiler to vectorise.
  [[nodiscard]] constexpr bool is_plain_c() const { return id == Id::C; }
};

constexpr int64_t gpu_block_threads = 256;
constexpr int64_t warp_threads = 32;
/// The most that one thread loads or stores at once.
constexpr int64_t gpu_vector_bytes = 16;
constexpr int64_t hvx_vector_bytes = 128;
/// The widest that a CPU has, which is also its cache line.
constexpr int64_t cpu_vector_bytes = 64;

// A CPU streams whole rows fastest, so its line buffers may fill the L2.
// OpenCL 1.2 promises 32 KiB of local memory. CUDA gets the same, which keeps several blocks
// resident.
constexpr std::array<Target, 4> targets{{
    {Target::Id::C, "c", false, false, 262144, Type::I64},
    {Target::Id::Cuda, "cuda", true, false, 32768, Type::I64, 4096},
    {Target::Id::OpenCl, "opencl", true, false, 32768, Type::I64, 1024},
    {Target::Id::Hvx, "hvx", false, true, 131072, Type::I32},
}};

/// How the host runs a stage that a schedule takes off the GPU.
constexpr Target host_target = targets[0];

/// Null if there is none.
inline const Target *target_named(std::string_view name) {
  for (const Target &target : targets) {
    if (target.name == name) return &target;
  }
  return nullptr;
}

}  // namespace sluice
