// What HVX has no single instruction for.
#ifndef SLUICE_INTERNAL_HVX_LANES_H
#define SLUICE_INTERNAL_HVX_LANES_H

/// `a % b` with no library call, around which a loop would have to save its vectors.
static SL_INLINE uint32_t sl_hvx_remainder(uint32_t a, uint32_t b) {
  for (int32_t bit = a < b ? -1 : __builtin_clz(b) - __builtin_clz(a); bit >= 0; bit--) {
    if (a >= b << bit) a -= b << bit;
  }
  return a;
}

// Weights, as the multiply instructions take them in a scalar register.

static SL_INLINE int32_t sl_hvx_4_bytes(int32_t a, int32_t b, int32_t c, int32_t d) {
  return (int32_t)((uint8_t)a | (uint32_t)(uint8_t)b << 8 | (uint32_t)(uint8_t)c << 16 |
                   (uint32_t)d << 24);
}
static SL_INLINE int32_t sl_hvx_2_bytes(int32_t a, int32_t b) { return sl_hvx_4_bytes(a, b, a, b); }
static SL_INLINE int32_t sl_hvx_byte(int32_t a) { return sl_hvx_4_bytes(a, a, a, a); }
static SL_INLINE int32_t sl_hvx_halfword(int32_t a) { return (int32_t)((uint16_t)a * 0x10001u); }

// Lanes.

/// Arithmetic on constants of this type is done by the compiler.
typedef uint8_t sl_hvx_bytes __attribute__((vector_size(128)));
typedef HVX_Vector sl_hvx_unaligned __attribute__((aligned(1)));

/// In each byte, the number of the lane that it is part of.
static SL_INLINE sl_hvx_bytes sl_hvx_lanes_of(int32_t bytes) {
  const sl_hvx_bytes numbers = {
      0,   1,   2,   3,   4,   5,   6,   7,   8,   9,   10,  11,  12,  13,  14,  15,  16,  17,  18,
      19,  20,  21,  22,  23,  24,  25,  26,  27,  28,  29,  30,  31,  32,  33,  34,  35,  36,  37,
      38,  39,  40,  41,  42,  43,  44,  45,  46,  47,  48,  49,  50,  51,  52,  53,  54,  55,  56,
      57,  58,  59,  60,  61,  62,  63,  64,  65,  66,  67,  68,  69,  70,  71,  72,  73,  74,  75,
      76,  77,  78,  79,  80,  81,  82,  83,  84,  85,  86,  87,  88,  89,  90,  91,  92,  93,  94,
      95,  96,  97,  98,  99,  100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
      114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127};
  return numbers >> (uint8_t)__builtin_ctz((uint32_t)bytes);
}

/// 0, 1, 2 and so on, in lanes of `bytes`.
static SL_INLINE HVX_Vector sl_hvx_lane_numbers(int32_t bytes) {
  const sl_hvx_bytes is_low_byte = (sl_hvx_bytes)((sl_hvx_lanes_of(1) & (uint8_t)(bytes - 1)) == 0);
  return (HVX_Vector)(sl_hvx_lanes_of(bytes) & is_low_byte);
}

/// The control with which vrdelta gives lane i the lane `factor` * i + `offset`.
static SL_INLINE HVX_Vector sl_hvx_route(int32_t factor, int32_t offset, int32_t bytes) {
  const sl_hvx_bytes lanes = sl_hvx_lanes_of(bytes);
  return (HVX_Vector)((lanes ^ (lanes * (uint8_t)factor + (uint8_t)offset)) * (uint8_t)bytes);
}

/// The last lane of `vector`, in every lane.
static SL_INLINE HVX_Vector sl_hvx_last_lane(HVX_Vector vector, int32_t bytes) {
  return Q6_V_vrdelta_VV(vector, sl_hvx_route(0, -1, bytes));
}

/// The first `count` bytes of `value`, from 0 to 128, and then those of `rest`.
static SL_INLINE HVX_Vector sl_hvx_first_bytes(int32_t count, HVX_Vector value, HVX_Vector rest) {
  return count > 0 ? Q6_V_vmux_QVV(Q6_Q_vsetq2_R(count), value, rest) : rest;
}

/// Lane i of `a` where i % 3 is `of_a`, of `b` where it is `of_b`, and otherwise of `c`.
static SL_INLINE HVX_Vector sl_hvx_thirds(HVX_Vector a, int32_t of_a, HVX_Vector b, int32_t of_b,
                                          HVX_Vector c, int32_t bytes) {
  const HVX_Vector thirds = (HVX_Vector)(sl_hvx_lanes_of(bytes) % 3);
  return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(thirds, Q6_Vb_vsplat_R(of_a % 3)), a,
                       Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(thirds, Q6_Vb_vsplat_R(of_b % 3)), b, c));
}

/// Every third lane of three vectors, from `first` on. No two of those have the same number.
static SL_INLINE HVX_Vector sl_hvx_deal3(HVX_Vector a, HVX_Vector b, HVX_Vector c, int32_t first,
                                         int32_t bytes) {
  const HVX_Vector mixed = sl_hvx_thirds(a, first, b, first + 256 / bytes, c, bytes);
  return Q6_V_vrdelta_VV(mixed, sl_hvx_route(3, first, bytes));
}

/// Vector `part` of the three that take a lane of each of these in turn.
static SL_INLINE HVX_Vector sl_hvx_shuffle3(HVX_Vector a, HVX_Vector b, HVX_Vector c, int32_t part,
                                            int32_t bytes) {
  enum { third = 43 };  // 3 * 43 is 1, modulo 128.
  const int32_t of_a = part * (256 / bytes);
  return sl_hvx_thirds(Q6_V_vrdelta_VV(a, sl_hvx_route(third, 0, bytes)), of_a,
                       Q6_V_vrdelta_VV(b, sl_hvx_route(third, -third, bytes)), of_a + 1,
                       Q6_V_vrdelta_VV(c, sl_hvx_route(third, -2 * third, bytes)), bytes);
}

// Reads at places that vary from lane to lane.

typedef union {
  HVX_Vector vector;
  uint16_t halfwords[64];
  uint32_t words[32];
} sl_hvx_elements;

/// Stands in for an array that has no elements.
static SL_INLINE const void *sl_hvx_nothing(void) {
  static const uint32_t zero = 0;
  return &zero;
}

/// For each word of `offsets`, that element of `array`, with a scalar load.
static SL_INLINE HVX_Vector sl_hvx_gather(const void *array, HVX_Vector offsets, int32_t bytes) {
  const sl_hvx_elements at = {offsets};
  sl_hvx_elements found;
#pragma unroll 8
  for (int32_t i = 0; i < 32; i++) {
    found.words[i] = bytes == 1   ? ((const uint8_t *)array)[at.words[i]]
                     : bytes == 2 ? ((const uint16_t *)array)[at.words[i]]
                                  : ((const uint32_t *)array)[at.words[i]];
  }
  return found.vector;
}

/// One of the threads that run a kernel's tiles, and the VTCM that it has to itself.
typedef struct {
  int32_t number;
  char *vtcm;
  int32_t vtcm_bytes;
} sl_hvx_worker;

typedef struct {
  HVX_Vector *vectors;
  /// Only if the table is in VTCM: a vector there for each worker, where vgather puts its results.
  HVX_Vector *landing;
  int32_t entries;
} sl_hvx_table;

static SL_INLINE HVX_Vector sl_hvx_entries(sl_hvx_table table, int32_t i) {
  return table.vectors[i];
}

/// For each halfword of `index`, that entry of a table that is too large for vlut.
static SL_INLINE HVX_Vector sl_hvx_look_up(sl_hvx_table table, sl_hvx_worker worker,
                                           HVX_Vector index) {
  const sl_hvx_elements at = {Q6_Vuh_vmin_VuhVuh(index, Q6_Vh_vsplat_R(table.entries - 1))};
  if (table.landing != NULL) {
    Q6_vgather_ARMWw(&table.landing[worker.number], (int32_t)(uintptr_t)table.vectors,
                     2 * table.entries - 1, Q6_Ww_vadd_VuhVuh(at.vector, at.vector));
    return *(volatile HVX_Vector *)&table.landing[worker.number];
  }
  sl_hvx_elements found;
#pragma unroll 8
  for (int32_t i = 0; i < 64; i++)
    found.halfwords[i] = ((const uint16_t *)table.vectors)[at.halfwords[i]];
  return found.vector;
}

/// The first byte from `first` on that is not 0, or else `count` or more. Each is 0 or 1.
static SL_INLINE int32_t sl_hvx_next_set(const HVX_Vector *bytes, int32_t first, int32_t count) {
  typedef uint64_t __attribute__((may_alias)) eight;
  const eight *words = (const eight *)bytes;
#pragma clang loop unroll(disable) pipeline(disable)
  for (; first < count; first = (first | 31) + 1) {
    const eight *group = words + (first >> 5 << 2);
    if ((group[0] | group[1] | group[2] | group[3]) == 0) continue;
    for (const int32_t end = (first | 31) + 1; first < end; first = (first | 7) + 1) {
      const uint64_t rest = words[first >> 3] >> 8 * (first & 7);
      if (rest != 0) return first + (__builtin_ctzll(rest) >> 3);
    }
    first--;
  }
  return count;
}

// Histograms.

#define SL_HVX_REGISTERS                                                                         \
  "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", \
      "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", \
      "v28", "v29", "v30", "v31"
#define SL_HVX_FOR_EACH_REGISTER(instruction)     \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15," \
  "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"

/// How often each value is among `count` aligned bytes. Those after them, to the end of their
/// vector, are overwritten.
static inline void sl_hvx_histogram(int32_t bins[256], void *values, int32_t count) {
  enum { most_vectors = 65535 / 128 };
  HVX_Vector *bytes = (HVX_Vector *)values;
  const int32_t vectors = (count + 127) >> 7;
  const int32_t padding = 128 * vectors - count;
  bytes[vectors - 1] = sl_hvx_first_bytes(128 - padding, bytes[vectors - 1], Q6_V_vzero());
  for (int32_t bin = 0; bin < 256; bin++) bins[bin] = bin == 0 ? -padding : 0;
  for (int32_t done = 0; done < vectors; done += most_vectors) {
    // vhist counts in all 32 registers. Each has 8 copies of 8 bins, in halfwords.
    sl_hvx_elements counts[32];
    const HVX_Vector *from = bytes + done;
    sl_hvx_elements *to = counts;
    int32_t left = vectors - done < most_vectors ? vectors - done : most_vectors;
    __asm__ volatile(SL_HVX_FOR_EACH_REGISTER("v\\n = #0")
                     "1: { v0.tmp = vmem(%0++#1); vhist; %2 = add(%2, #-1) }\n"
                     "{ p0 = cmp.gt(%2, #0); if (p0.new) jump:t 1b }\n"
                     SL_HVX_FOR_EACH_REGISTER("vmem(%1++#1) = v\\n")
                     : "+r"(from), "+r"(to), "+r"(left)
                     :
                     : "memory", "p0", SL_HVX_REGISTERS);
    for (int32_t i = 0; i < 32; i++) {
      for (int32_t distance = 16; distance < 128; distance *= 2)
        counts[i].vector =
            Q6_Vh_vadd_VhVh(counts[i].vector, Q6_V_vror_VR(counts[i].vector, distance));
    }
    for (int32_t i = 0; i < 32; i++) {
      for (int32_t j = 0; j < 8; j++) bins[8 * i + j] += counts[i].halfwords[j];
    }
  }
}

#endif
