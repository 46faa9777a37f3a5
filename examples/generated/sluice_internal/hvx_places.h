// Reads whose lanes are not side by side in memory, and yet stay in vectors.
#ifndef SLUICE_INTERNAL_HVX_PLACES_H
#define SLUICE_INTERNAL_HVX_PLACES_H

// Patterns that are known when compiling.

static SL_INLINE sl_hvx_pixels sl_hvx_whole_row(const void *row, int32_t bytes) {
  const sl_hvx_pixels pixels = {row, bytes};
  return pixels;
}

/// The bytes of `routed` where the top bit of `route` is set, and elsewhere those of `rest`.
static SL_INLINE HVX_Vector sl_hvx_merge(HVX_Vector route, HVX_Vector routed, HVX_Vector rest) {
  return Q6_V_vmux_QVV(Q6_Q_vand_VR(route, sl_hvx_byte(128)), routed, rest);
}

/// Adds to `found` the bytes of `source` that an `index` from 128 * `half` on picks.
static SL_INLINE HVX_Vector sl_hvx_pick_more(HVX_Vector found, HVX_Vector source, HVX_Vector index,
                                             int32_t half) {
#pragma unroll
  for (int32_t i = 0; i < 4; i++)
    found = Q6_Vb_vlut32or_VbVbVbR(found, index, source, 4 * half + i);
  return found;
}

/// The byte of `source` that the low 7 bits of each `index` pick.
static SL_INLINE HVX_Vector sl_hvx_pick(HVX_Vector source, HVX_Vector index) {
  return sl_hvx_pick_more(Q6_V_vzero(), Q6_Vb_vshuff_Vb(source), index & sl_hvx_byte(127), 0);
}

/// Every `stride`th element from `byte` on. That is a power of two, and no more than a vector has.
/// Each load starts an element earlier than the last, so that theirs fall in different lanes.
static SL_INLINE HVX_Vector sl_hvx_every_nth(sl_hvx_pixels pixels, int32_t byte, int32_t stride,
                                             int32_t bytes) {
  const sl_hvx_bytes lanes = sl_hvx_lanes_of(bytes);
  const uint8_t each = (uint8_t)(128 / bytes / stride);
  HVX_Vector mixed = Q6_V_vzero();
#pragma unroll 4
  for (int32_t i = 0; i < stride; i++)
    mixed =
        Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb((HVX_Vector)(lanes % (uint8_t)stride), Q6_Vb_vsplat_R(i)),
                      sl_hvx_pixels_at(pixels, byte + i * (128 - bytes)), mixed);
  return sl_hvx_pick(mixed,
                     (HVX_Vector)((lanes % each * (uint8_t)stride + lanes / each) * (uint8_t)bytes +
                                  sl_hvx_lanes_of(1) % (uint8_t)bytes));
}

/// One byte of each entry of a table that has `count`, whose vectors are `pitch` apart from
/// `first`.
static SL_INLINE HVX_Vector sl_hvx_pick_entries(sl_hvx_table table, int32_t first, int32_t pitch,
                                                int32_t count, HVX_Vector low, HVX_Vector high) {
  HVX_Vector found = Q6_V_vzero();
#pragma unroll
  for (int32_t page = 0; page * 256 < count; page++) {
    const HVX_Vector *entries = table.vectors + first + 2 * page * pitch;
    HVX_Vector own = sl_hvx_pick_more(Q6_V_vzero(), entries[0], low, 0);
    if (page * 256 + 128 < count) own = sl_hvx_pick_more(own, entries[pitch], low, 1);
    found =
        page == 0 ? own : Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(high, Q6_Vb_vsplat_R(page)), own, found);
  }
  return found;
}

// Places along one row that only the run knows, as in resampling.

/// The columns for a vector of elements: word i of `columns[j]` is for lane 4 / bytes * i + j.
typedef struct {
  HVX_Vector columns[4];
  /// For each byte of the result: how far it is past the least column, if that is under 256.
  HVX_Vector offsets;
  int32_t least;
  uint32_t spread;
} sl_hvx_places;

static SL_INLINE int32_t sl_hvx_least_word(HVX_Vector words) {
#pragma unroll
  for (int32_t distance = 4; distance < 128; distance *= 2)
    words = Q6_Vw_vmin_VwVw(words, Q6_V_vror_VR(words, distance));
  return Q6_R_vextract_VR(words, 0);
}

/// For each byte of a vector of elements: one byte of its distance past column `origin`.
static SL_INLINE HVX_Vector sl_hvx_offsets(const HVX_Vector *columns, int32_t origin, int32_t bytes,
                                           int32_t byte) {
  HVX_Vector words[4];
#pragma unroll
  for (int32_t i = 0; i < 4; i++)
    words[i] = ((columns[i / bytes] - origin) * bytes + i % bytes) >> 8 * byte;
  return Q6_Vb_vshuffe_VbVb(Q6_Vh_vshuffe_VhVh(words[3], words[1]),
                            Q6_Vh_vshuffe_VhVh(words[2], words[0]));
}

/// Only the first `count` lanes are of use.
static SL_INLINE sl_hvx_places sl_hvx_places_of(int32_t bytes, int32_t count, HVX_Vector a,
                                                HVX_Vector b, HVX_Vector c, HVX_Vector d) {
  sl_hvx_places places = {{a, b, c, d}, Q6_V_vzero(), 0, 0};
  HVX_Vector least = sl_hvx_word(INT32_MAX);
  HVX_Vector flipped_most = least;
#pragma unroll
  for (int32_t j = 0; j < 4 / bytes; j++) {
    const HVX_Vector is_used = sl_hvx_lane_numbers(4) * (4 / bytes) + j < count;
    least = sl_hvx_choose(is_used, Q6_Vw_vmin_VwVw(least, places.columns[j]), least);
    flipped_most =
        sl_hvx_choose(is_used, Q6_Vw_vmin_VwVw(flipped_most, ~places.columns[j]), flipped_most);
  }
  places.least = sl_hvx_least_word(least);
  places.spread = ~(uint32_t)sl_hvx_least_word(flipped_most) - (uint32_t)places.least;
  places.offsets = sl_hvx_offsets(places.columns, places.least, bytes, 0);
  return places;
}

/// The bytes that `offsets` pick from the 256 that start at `first`, in a row of `size`.
static SL_INLINE HVX_Vector sl_hvx_pick_in_row(const void *row, int32_t first, int32_t size,
                                               HVX_Vector offsets) {
  const HVX_Vector found =
      sl_hvx_pick_more(Q6_V_vzero(), Q6_Vb_vshuff_Vb(sl_hvx_load(row, first, size)), offsets, 0);
  return sl_hvx_pick_more(found, Q6_Vb_vshuff_Vb(sl_hvx_load(row, first + 128, size)), offsets, 1);
}

/// For places that are far apart, or beyond the row: 256 bytes at a time, or else one by one.
static __attribute__((noinline, unused)) HVX_Vector
sl_hvx_resample_apart(const void *row, int32_t extent, int32_t bytes, int32_t shift, HVX_Vector a,
                      HVX_Vector b, HVX_Vector c, HVX_Vector d, int32_t least, uint32_t spread) {
  HVX_Vector columns[4] = {a, b, c, d};
  for (int32_t j = 0; j < 4; j++)
    columns[j] =
        Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(columns[j] + shift, Q6_V_vzero()), sl_hvx_word(extent - 1));
  const int64_t start = (int64_t)least + shift;
  const bool wraps = start < INT32_MIN || start + spread > INT32_MAX;
  const int32_t first = wraps ? 0 : (int32_t)sl_clip(start, 0, extent - 1);
  const int32_t last = wraps ? extent - 1 : (int32_t)sl_clip(start + spread, 0, extent - 1);
  if ((last - first) * bytes * bytes >= 4096) {
    HVX_Vector found = Q6_V_vzero();
    for (int32_t j = 0; j * bytes < 4; j++)
      found |= Q6_Vw_vasl_VwR(sl_hvx_gather(row, columns[j], bytes), 8 * bytes * j);
    return found;
  }
  const HVX_Vector low = bytes == 1   ? sl_hvx_offsets(columns, first, 1, 0)
                         : bytes == 2 ? sl_hvx_offsets(columns, first, 2, 0)
                                      : sl_hvx_offsets(columns, first, 4, 0);
  const HVX_Vector high = bytes == 1   ? sl_hvx_offsets(columns, first, 1, 1)
                          : bytes == 2 ? sl_hvx_offsets(columns, first, 2, 1)
                                       : sl_hvx_offsets(columns, first, 4, 1);
  HVX_Vector found = Q6_V_vzero();
#pragma clang loop unroll(disable) pipeline(disable)
  for (int32_t page = 0; page * 256 <= (last - first) * bytes; page++)
    found = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(high, Q6_Vb_vsplat_R(page)),
                          sl_hvx_pick_in_row(row, first * bytes + page * 256, extent * bytes, low),
                          found);
  return found;
}

typedef struct {
  const void *row;
  int32_t extent;
  int32_t element_bytes;
} sl_hvx_samples;

/// The samples at `places`, each moved by `shift` and then clamped. If there are none, zeros.
static SL_INLINE HVX_Vector sl_hvx_resample(sl_hvx_samples samples, sl_hvx_places places,
                                            int32_t shift) {
  const void *row = samples.row;
  const int32_t extent = samples.extent;
  const int32_t bytes = samples.element_bytes;
  if (extent <= 0) return Q6_V_vzero();
  const uint32_t first = (uint32_t)places.least + (uint32_t)shift;
  if (SL_RARELY(places.spread >= 256u / (uint32_t)bytes || first >= (uint32_t)extent ||
                first + places.spread >= (uint32_t)extent))
    return sl_hvx_resample_apart(row, extent, bytes, shift, places.columns[0], places.columns[1],
                                 places.columns[2], places.columns[3], places.least, places.spread);
  return sl_hvx_pick_in_row(row, (int32_t)first * bytes, extent * bytes, places.offsets);
}

// Transposition.

/// Swaps each vector's lanes with those of others, which transposes blocks of `count` pieces.
static SL_INLINE void sl_hvx_swap_pieces(HVX_Vector *vectors, int32_t count, int32_t piece_bytes) {
#pragma unroll
  for (int32_t stage = 0; stage < __builtin_ctz((uint32_t)count); stage++) {
#pragma unroll
    for (int32_t i = 0; i < count; i++) {
      if ((i >> stage & 1) != 0) continue;
      const HVX_VectorPair pair =
          Q6_W_vshuff_VVR(vectors[i + (1 << stage)], vectors[i], piece_bytes << stage);
      vectors[i] = Q6_V_lo_W(pair);
      vectors[i + (1 << stage)] = Q6_V_hi_W(pair);
    }
  }
}

/// The part of a plane that a tile reads down its columns. Rows beyond the plane are clamped.
typedef struct {
  int32_t height;
  int32_t width;
  int32_t stride;
  int32_t element_bytes;
  /// `rows` from `top` on, down if `step` is 1 and up if it is -1; and `columns` from `left` on.
  int32_t top;
  int32_t step;
  int32_t rows;
  int32_t left;
  int32_t columns;
} sl_hvx_box;

/// Gives each of the box's columns a row of `to`. Those are `pitch` vectors apart.
static SL_INLINE void sl_hvx_transpose(HVX_Vector *to, int32_t pitch, const void *plane,
                                       sl_hvx_box box) {
  const int32_t bytes = box.element_bytes;
  const int32_t lanes = 128 / bytes;
  const int32_t group = lanes / 8;
  const int32_t size = box.width * bytes;
  const bool is_aligned =
      ((uintptr_t)plane | (uintptr_t)((box.stride | box.left) * bytes)) % 128 == 0;
  for (int32_t column = 0; column < box.columns && box.left + column < box.width; column += lanes) {
    const int32_t byte = (box.left + column) * bytes;
    for (int32_t row = 0; row < box.rows; row += lanes) {
      HVX_Vector *block = to + column * pitch + row / lanes;
      HVX_Vector vectors[16];
#pragma clang loop unroll(disable) pipeline(disable)
      for (int32_t first = 0; first < lanes; first += group) {
        const int32_t y = box.top + (row + first) * box.step;
        const int32_t last = y + (group - 1) * box.step;
        const bool is_plain =
            is_aligned && y >= 0 && y < box.height && last >= 0 && last < box.height;
#pragma nounroll
        for (int32_t i = 0; !is_plain && i < group; i++) {
          const int32_t own = (int32_t)sl_clip(y + i * box.step, 0, box.height - 1);
          block[(first + i) * pitch] =
              sl_hvx_load((const char *)plane + own * box.stride * bytes, byte, size);
        }
        const HVX_Vector *from = is_plain ? sl_hvx_block_of(plane, y * box.stride * bytes + byte)
                                          : block + first * pitch;
        const int32_t apart = is_plain ? box.step * (box.stride * bytes >> 7) : pitch;
#pragma unroll
        for (int32_t i = 0; i < group; i++) vectors[i] = from[i * apart];
        sl_hvx_swap_pieces(vectors, group, bytes);
#pragma unroll
        for (int32_t i = 0; i < group; i++) block[(first + i) * pitch] = vectors[i];
      }
#pragma clang loop unroll(disable) pipeline(disable)
      for (int32_t first = 0; first < group; first++) {
#pragma unroll
        for (int32_t i = 0; i < 8; i++) vectors[i] = block[(first + i * group) * pitch];
        sl_hvx_swap_pieces(vectors, 8, 16);
#pragma unroll
        for (int32_t i = 0; i < 8; i++) block[(first + i * group) * pitch] = vectors[i];
      }
    }
  }
}

#endif
