// Rules that a DSP enforces and QEMU does not. Every file of a test's program includes this first.
#ifndef DSP_RULES_H
#define DSP_RULES_H

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <stdint.h>

/// The memory that a test calls VTCM, and how many gathers have read it.
typedef struct {
  uintptr_t start;
  uintptr_t bytes;
  int32_t gathers;
} pretended_vtcm;

__attribute__((weak)) pretended_vtcm the_vtcm;

static inline void require_in_vtcm(uintptr_t start, uintptr_t bytes) {
  if (bytes > the_vtcm.bytes || start - the_vtcm.start > the_vtcm.bytes - bytes) __builtin_trap();
}

static inline void check_gather(const HVX_Vector *landing, int32_t region, int32_t last_byte) {
  if (last_byte < 0 || (uintptr_t)landing % sizeof *landing != 0) __builtin_trap();
  require_in_vtcm((uintptr_t)region, (uintptr_t)last_byte + 1);
  require_in_vtcm((uintptr_t)landing, sizeof *landing);
  the_vtcm.gathers++;
}

static inline void checked_gather(HVX_Vector *landing, int32_t region, int32_t last_byte,
                                  HVX_VectorPair offsets) {
  check_gather(landing, region, last_byte);
  Q6_vgather_ARMWw(landing, region, last_byte, offsets);
}

static inline void checked_gather_of_words(HVX_Vector *landing, int32_t region, int32_t last_byte,
                                           HVX_Vector offsets) {
  check_gather(landing, region, last_byte);
  Q6_vgather_ARMVw(landing, region, last_byte, offsets);
}

#undef Q6_vgather_ARMWw
#define Q6_vgather_ARMWw checked_gather
#undef Q6_vgather_ARMVw
#define Q6_vgather_ARMVw checked_gather_of_words

/// A masked store needs the right to its block even if the mask is empty.
static inline void checked_masked_store(HVX_VectorPred mask, HVX_Vector *block, HVX_Vector value) {
  (void)*(volatile char *)block;
  Q6_vmem_QRIV(mask, block, value);
}

#undef Q6_vmem_QRIV
#define Q6_vmem_QRIV checked_masked_store

/// QEMU ignores l2fetch. On a DSP, a start may fault, and a 0 cancels every prefetch under way.
static inline void checked_prefetch(const void *start, int64_t box) {
  (void)*(const volatile char *)start;
  for (int bit = 0; bit < 48; bit += 16) {
    if ((box >> bit & 0xFFFF) == 0) __builtin_trap();
  }
}

#undef Q6_l2fetch_AP
#define Q6_l2fetch_AP checked_prefetch

#endif
