// The `hvx` target: 128-byte vectors on Hexagon v66 and later. The calling thread must hold the
// HVX unit. Kernels work in the caller's memory, which needs no padding or alignment.
#ifndef SLUICE_HVX_H
#define SLUICE_HVX_H

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "sluice.h"

#if __HVX_LENGTH__ != 128
#error "Build with -mhvx -mhvx-length=128b"
#endif

#if __STDC_HOSTED__
#include <math.h>
#else
#include "sluice_math.h"
#endif

// Inlined, a kernel's loops would compete for registers with the code that calls it.
#define SL_KERNEL __attribute__((noinline))

typedef HVX_Vector sl_hvx_unaligned __attribute__((aligned(1)));

/// Memory for one kernel's line buffers. Kernels run one at a time, so all share the context's.
static inline sl_status sl_line_buffers(sl_context *ctx, int64_t bytes, void **memory) {
  sl_memory *spare = &ctx->spare[SL_HOST - 1];
  SL_TRY(sl_reserve(ctx, spare, SL_HOST, (size_t)bytes));
  *memory = spare->data;
  return SL_OK;
}

static inline void *sl_offset(void *memory, size_t bytes) { return (char *)memory + bytes; }

/// `a % b` with no library call. Clang 19 can lose a register across a call that only some paths
/// make, unless it is given `-mllvm -rdf-opt=false`.
static inline __attribute__((always_inline)) uint32_t sl_hvx_remainder(uint32_t a, uint32_t b) {
  for (int32_t bit = a < b ? -1 : __builtin_clz(b) - __builtin_clz(a); bit >= 0; bit--) {
    if (a >= b << bit) a -= b << bit;
  }
  return a;
}

/// Two byte weights, as the multiply instructions take them.
static inline int32_t sl_hvx_weights(int8_t first, int8_t second) {
  return (int32_t)(((uint8_t)first | (uint32_t)(uint8_t)second << 8) * 0x10001u);
}

/// The bytes 0 to 127.
static inline HVX_Vector sl_hvx_lane_numbers(void) {
  return Q6_Vb_vsub_VbVb(Q6_Vb_prefixsum_Q(Q6_Q_vsetq2_R(128)), Q6_Vb_vsplat_R(1));
}

/// Copies bytes `begin` up to `end` of `row` to an aligned line, whose first byte stands for byte
/// `origin` of the row. It loads only aligned blocks that hold some of those bytes, and leaves
/// garbage in the rest of the vectors that it stores.
static inline void sl_hvx_copy(void *restrict line, const void *restrict row, int32_t origin,
                               int32_t begin, int32_t end) {
  if (begin >= end) return;
  const int32_t skipped = (begin - origin) & -128;
  const uintptr_t start = (uintptr_t)row + (uintptr_t)(origin + skipped);
  const int32_t count = (end - origin - skipped + 127) >> 7;
  HVX_Vector *to = (HVX_Vector *)((char *)line + skipped);
  const HVX_Vector *next = (const HVX_Vector *)((start & ~127u) + 128);
  HVX_Vector low = *(const HVX_Vector *)(((uintptr_t)row + (uintptr_t)begin) & ~127u);
#pragma nounroll
  for (int32_t i = 1; i < count; i++) {
    const HVX_Vector high = *next++;
    *to++ = Q6_V_valign_VVR(high, low, (int32_t)start);
    low = high;
  }
  *to = Q6_V_valign_VVR(*(const HVX_Vector *)(((uintptr_t)row + (uintptr_t)end - 1) & ~127u), low,
                        (int32_t)start);
}

/// Stores the first `count` bytes of `value`, from 1 to 127, and touches no other.
static inline void sl_hvx_store_part(char *to, int32_t count, HVX_Vector value) {
  const int32_t offset = (int32_t)((uintptr_t)to & 127);
  HVX_Vector *block = (HVX_Vector *)((uintptr_t)to & ~127u);
  const HVX_Vector rotated = Q6_V_vlalign_VVR(value, value, offset);
  const HVX_VectorPred first_block = Q6_Q_vsetq2_R(offset + count < 128 ? offset + count : 128);
  Q6_vmem_QRIV(Q6_Q_and_QQn(first_block, Q6_Q_vsetq_R(offset)), block, rotated);
  if (offset + count > 128) Q6_vmem_QRIV(Q6_Q_vsetq_R(offset + count), block + 1, rotated);
}

/// Stores `value` at byte `begin` of `row`, as far as byte `end`.
static inline void sl_hvx_store(void *row, int32_t begin, int32_t end, HVX_Vector value) {
  if (__builtin_expect(end - begin >= 128, 1)) {
    *(sl_hvx_unaligned *)((char *)row + begin) = value;
  } else if (end > begin) {
    sl_hvx_store_part((char *)row + begin, end - begin, value);
  }
}

#endif
