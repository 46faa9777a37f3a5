// Rows in the caller's memory, as aligned vectors.
//
// A loop works on rows in place if they are aligned and end with a vector. Any other rows go
// through line buffers. No load touches a 128-byte block that has no byte of the row.
#ifndef SLUICE_INTERNAL_HVX_ROWS_H
#define SLUICE_INTERNAL_HVX_ROWS_H

typedef enum { SL_NO_BORDER, SL_CLAMP, SL_MIRROR, SL_REFLECT, SL_WRAP, SL_CONSTANT } sl_hvx_border;

/// The pixels that a loop takes from each row of an array, or gives to it.
typedef struct {
  int32_t extent;
  int32_t element_bytes;
  /// Both are 0 if a pixel is one element. The stride is in elements.
  int32_t channels;
  int32_t pixel_stride;
  sl_hvx_border border;
  int32_t outside;
  /// `count` pixels from `first` on, which fill `vectors`.
  int32_t first;
  int32_t count;
  int32_t vectors;
  /// The pixels on either side that are read as well, up to 64 bytes of them.
  int32_t before;
  int32_t after;
} sl_hvx_span;

static SL_INLINE sl_hvx_span sl_hvx_with_margins(sl_hvx_span span, int32_t before, int32_t after,
                                                 sl_hvx_border border) {
  span.before = before;
  span.after = after;
  span.border = border;
  return span;
}

static SL_INLINE int32_t sl_hvx_pixel_bytes(sl_hvx_span span) {
  return span.element_bytes * (span.channels == 0 ? 1 : span.channels);
}

static SL_INLINE bool sl_hvx_is_packed(sl_hvx_span span) {
  return span.channels == span.pixel_stride;
}

/// Whether `first` starts a vector in every row. `strides` has the bits of each stride between
/// rows.
static SL_INLINE bool sl_hvx_is_aligned(sl_hvx_span span, const void *array, int64_t strides) {
  const uintptr_t start =
      (uintptr_t)array + (uintptr_t)span.first * (uintptr_t)sl_hvx_pixel_bytes(span);
  return sl_hvx_is_packed(span) &&
         (start | (uintptr_t)strides * (uintptr_t)span.element_bytes) % 128 == 0;
}

static SL_INLINE const HVX_Vector *sl_hvx_block_of(const void *row, int32_t byte) {
  return (const HVX_Vector *)(((uintptr_t)row + (uintptr_t)byte) & ~127u);
}

/// 128 bytes from `byte` on, of a row of `size` > 0. Those outside the row are garbage.
static SL_INLINE HVX_Vector sl_hvx_load(const void *row, int32_t byte, int32_t size) {
  const int32_t low = __builtin_HEXAGON_A2_min(__builtin_HEXAGON_A2_max(byte, 0), size - 1);
  const int32_t high = __builtin_HEXAGON_A2_max(__builtin_HEXAGON_A2_min(byte, size - 128), -127);
  return Q6_V_valign_VVR(*sl_hvx_block_of(row, high + 127), *sl_hvx_block_of(row, low),
                         (int32_t)((uintptr_t)row + (uintptr_t)byte));
}

// Borders.

enum { SL_LEFT, SL_RIGHT };

/// The control with which vrdelta turns the vector at one end of a row into the next one.
static SL_INLINE HVX_Vector sl_hvx_border_route(sl_hvx_span span, int side) {
  const int32_t bytes = sl_hvx_pixel_bytes(span);
  if (span.border == SL_CLAMP) return sl_hvx_route(0, -side, bytes);
  return sl_hvx_route(-1, span.border == SL_MIRROR ? -2 * side : -1, bytes);
}

/// The vector next to one end of a row, from `inner`, which is at that end or, to wrap, the other.
static SL_INLINE HVX_Vector sl_hvx_continue(sl_hvx_span span, int side, HVX_Vector inner) {
  if (span.border == SL_WRAP) return inner;
  if (span.border != SL_CONSTANT) return Q6_V_vrdelta_VV(inner, sl_hvx_border_route(span, side));
  return span.element_bytes == 1   ? Q6_Vb_vsplat_R(span.outside)
         : span.element_bytes == 2 ? Q6_Vh_vsplat_R(span.outside)
                                   : Q6_V_vsplat_R(span.outside);
}

/// The pixel that the border puts at `x`, or -1 for its constant.
static inline int32_t sl_hvx_source_of(sl_hvx_border border, int32_t x, int32_t extent) {
  if (x >= 0 && x < extent) return x;
  if (border == SL_NO_BORDER || border == SL_CONSTANT || extent == 0) return -1;
  if (border == SL_CLAMP || extent == 1) return x < 0 ? 0 : extent - 1;
  const uint32_t size = (uint32_t)extent;
  const uint32_t period = border == SL_WRAP ? size : border == SL_REFLECT ? 2 * size : 2 * size - 2;
  const uint32_t phase = x < 0 ? period - 1 - sl_hvx_remainder(~(uint32_t)x, period)
                               : sl_hvx_remainder((uint32_t)x, period);
  return (int32_t)(phase < size ? phase : period - phase - (border == SL_REFLECT));
}

/// Copies `count` pixels from `x` on, one by one. This is for what vectors cannot do: pixels with
/// gaps between them, and borders that are wider than a vector or the row, or of 3 channels.
static __attribute__((noinline, unused)) void sl_hvx_copy_pixels(char *to, const char *row,
                                                                 const sl_hvx_span *span, int32_t x,
                                                                 int32_t count) {
  const int32_t bytes = sl_hvx_pixel_bytes(*span);
  const int32_t step = span->element_bytes * (span->channels == 0 ? 1 : span->pixel_stride);
  for (int32_t i = 0; i < count; i++) {
    const int32_t source =
        sl_hvx_source_of(span->border, (int32_t)((uint32_t)x + (uint32_t)i), span->extent);
    for (int32_t byte = 0; byte < bytes; byte++) {
      *to++ = source < 0 ? (char)(span->outside >> 8 * (byte & (span->element_bytes - 1)))
                         : row[source * step + byte];
    }
  }
}

// Reading.

/// Where a line buffer's first pixel is. A copy spills up to two vectors over each end.
enum { SL_HVX_LINE_START = 2 };

/// Brings the pixels into `line`, and returns where `first` is. A row that does not exist is all
/// constant border.
static SL_INLINE const HVX_Vector *sl_hvx_copy(sl_hvx_span span, const void *row, bool exists,
                                               HVX_Vector *line) {
  char *to = (char *)(line + SL_HVX_LINE_START);
  const int32_t bytes = sl_hvx_pixel_bytes(span);
  const int32_t size = span.extent * bytes;
  if (!exists) {
    span.border = SL_CONSTANT;
    for (int32_t i = -1; i <= (span.count * bytes + 127) >> 7; i++)
      ((HVX_Vector *)to)[i] = sl_hvx_continue(span, SL_LEFT, Q6_V_vzero());
    return (const HVX_Vector *)to;
  }
  // From `first`, the pixels from `begin` up to `end` are inside the row.
  const int32_t last = span.count + span.after;
  const int32_t begin = (int32_t)sl_clip(-(int64_t)span.first, -span.before, last);
  const int32_t end = (int32_t)sl_clip((int64_t)span.extent - span.first, begin, last);
  const int32_t left = begin + span.before;
  const int32_t right = last - end;
  const int32_t widest = left > right ? left : right;
  const bool has_vector_border =
      (bytes & (bytes - 1)) == 0 && widest * bytes < 128 && widest < span.extent && begin < end;
  if (sl_hvx_is_packed(span) && begin < end) {
    const char *start = (const char *)row + (span.first + begin) * bytes;
    const int32_t skipped = (int32_t)((uintptr_t)start & 127);
    const HVX_Vector *from = sl_hvx_block_of(start, 0);
    sl_hvx_unaligned *blocks = (sl_hvx_unaligned *)(to + begin * bytes - skipped);
    const int32_t count = (skipped + (end - begin) * bytes + 127) >> 7;
#pragma clang loop unroll(disable) pipeline(disable)
    for (int32_t i = 0; i < count; i++) blocks[i] = from[i];
  }
  if (SL_RARELY(!sl_hvx_is_packed(span))) {
    const sl_hvx_span whole = span;
    sl_hvx_copy_pixels(to - span.before * bytes, (const char *)row, &whole,
                       (int32_t)((uint32_t)span.first - (uint32_t)span.before), span.before + last);
  } else if (span.border != SL_NO_BORDER && SL_RARELY(!has_vector_border)) {
    const sl_hvx_span whole = span;
    if (left > 0)
      sl_hvx_copy_pixels(to - span.before * bytes, (const char *)row, &whole,
                         (int32_t)((uint32_t)span.first - (uint32_t)span.before), left);
    if (right > 0)
      sl_hvx_copy_pixels(to + end * bytes, (const char *)row, &whole,
                         (int32_t)((uint32_t)span.first + (uint32_t)end), right);
  } else if (span.border != SL_NO_BORDER) {
    const HVX_Vector head = sl_hvx_load(row, 0, size);
    const HVX_Vector tail = sl_hvx_load(row, size - 128, size);
    const bool wraps = span.border == SL_WRAP;
    // On a side with no border, these land beyond what is read.
    *(sl_hvx_unaligned *)(to + begin * bytes - 128) =
        sl_hvx_continue(span, SL_LEFT, wraps ? tail : head);
    *(sl_hvx_unaligned *)(to + end * bytes) = sl_hvx_continue(span, SL_RIGHT, wraps ? head : tail);
  }
  return (const HVX_Vector *)to;
}

static __attribute__((noinline, unused)) const void *sl_hvx_copy_apart(const sl_hvx_span *span,
                                                                       const void *row, bool exists,
                                                                       HVX_Vector *line) {
  return sl_hvx_copy(*span, row, exists, line);
}

/// The pixels of one round, at any alignment.
typedef struct {
  const void *start;
  int32_t bytes;
} sl_hvx_pixels;

/// For a loop that keeps no rows: in place, or else in `line`.
static SL_INLINE sl_hvx_pixels sl_hvx_find(sl_hvx_span span, const void *row, bool exists,
                                           HVX_Vector *line) {
  sl_hvx_pixels pixels = {(const char *)row + span.first * sl_hvx_pixel_bytes(span),
                          span.count * sl_hvx_pixel_bytes(span)};
  if (SL_RARELY(!exists || !sl_hvx_is_packed(span) || span.first < 0 ||
                span.first > span.extent - span.count)) {
    const sl_hvx_span whole = span;
    pixels.start = sl_hvx_copy_apart(&whole, row, exists, line);
  }
  return pixels;
}

static SL_INLINE HVX_Vector sl_hvx_pixels_at(sl_hvx_pixels pixels, int32_t byte) {
  return sl_hvx_load(pixels.start, byte, pixels.bytes);
}

static SL_INLINE HVX_Vector sl_hvx_aligned_at(const void *row, int32_t byte) {
  return *(const HVX_Vector *)((const char *)row + byte);
}

static SL_INLINE HVX_Vector sl_hvx_unaligned_at(const void *pixels, int32_t byte) {
  return *(const sl_hvx_unaligned *)((const char *)pixels + byte);
}

/// The elements from column `x` on, of a row that has some. Those beyond it repeat its ends.
static SL_INLINE HVX_Vector sl_hvx_load_clamped(const void *row, int32_t x, int32_t extent,
                                                int32_t bytes) {
  const int32_t size = extent * bytes;
  const int32_t byte = __builtin_HEXAGON_A2_min(__builtin_HEXAGON_A2_max(x, -128), extent) * bytes;
  if (!SL_RARELY(byte < 0 || byte > size - 128))
    return Q6_V_valign_VVR(*sl_hvx_block_of(row, byte + 127), *sl_hvx_block_of(row, byte),
                           (int32_t)((uintptr_t)row + (uintptr_t)byte));
  const sl_hvx_span span = {.element_bytes = bytes, .border = SL_CLAMP};
  HVX_Vector vector = sl_hvx_load(row, byte, size);
  if (byte > size - 128)
    vector = sl_hvx_first_bytes(
        size - byte, vector, sl_hvx_continue(span, SL_RIGHT, sl_hvx_load(row, size - 128, size)));
  if (byte < 0)
    vector = sl_hvx_first_bytes(__builtin_HEXAGON_A2_min(-byte, 128),
                                sl_hvx_continue(span, SL_LEFT, sl_hvx_load(row, 0, size)), vector);
  return vector;
}

typedef struct {
  const HVX_Vector *vectors;
  /// Its first bytes come after the last vector, and its last bytes before the first.
  HVX_Vector edges;
} sl_hvx_row;

/// A row that is in a line buffer.
static SL_INLINE sl_hvx_row sl_hvx_line(const HVX_Vector *vectors) {
  const sl_hvx_row row = {vectors, Q6_V_vzero()};
  return row;
}

/// What is the same for each row that a loop reads.
typedef struct {
  sl_hvx_span span;
  bool is_in_place;
  /// For each side: the vector that the edge comes from, and whether it is then a border.
  int32_t neighbour[2];
  bool is_border[2];
} sl_hvx_reader;

static SL_INLINE sl_hvx_reader sl_hvx_reader_for(sl_hvx_span span, const void *array,
                                                 int64_t strides) {
  const int32_t bytes = sl_hvx_pixel_bytes(span);
  const int64_t size = (int64_t)span.extent * bytes;
  const int64_t begin = (int64_t)span.first * bytes;
  const int64_t end = begin + (int64_t)span.vectors * 128;
  const bool wraps = span.border == SL_WRAP;
  const bool has_whole_borders =
      span.border == SL_NO_BORDER ||
      (begin % 128 == 0 && span.before < span.extent && (!wraps || size % 128 == 0) &&
       (end == size || begin + (int64_t)(span.count + span.after) * bytes <= size));
  const int32_t wrapped_left = wraps ? (int32_t)(size >> 7) - 1 : 0;
  const int32_t wrapped_right = wraps ? -(int32_t)(begin >> 7) : span.vectors - 1;
  const sl_hvx_reader reader = {
      span,
      sl_hvx_is_aligned(span, array, strides) && begin >= 0 && end - 128 < size &&
          has_whole_borders,
      {begin > 0 ? -1 : wrapped_left, end < size ? span.vectors : wrapped_right},
      {begin <= 0, end >= size}};
  return reader;
}

static SL_INLINE HVX_Vector sl_hvx_edge(sl_hvx_reader reader, int side, const HVX_Vector *vectors) {
  const HVX_Vector neighbour = vectors[reader.neighbour[side]];
  const sl_hvx_span span = reader.span;
  if (span.border == SL_NO_BORDER || span.border == SL_WRAP) return neighbour;
  if (span.border == SL_CONSTANT)
    return reader.is_border[side] ? sl_hvx_continue(span, side, neighbour) : neighbour;
  const HVX_Vector route = sl_hvx_border_route(span, side);
  return Q6_V_vrdelta_VV(neighbour, reader.is_border[side] ? route : Q6_V_vzero());
}

/// A row's vectors: in place if they can be, and otherwise in `line`.
static SL_INLINE sl_hvx_row sl_hvx_read(sl_hvx_reader reader, const void *row, bool exists,
                                        HVX_Vector *line) {
  const sl_hvx_span span = reader.span;
  const HVX_VectorPred first_half = Q6_Q_vsetq_R(64);
  sl_hvx_row result;
  if (SL_RARELY(!reader.is_in_place || !exists)) {
    result.vectors = sl_hvx_copy(span, row, exists, line);
    result.edges = Q6_V_vmux_QVV(first_half, result.vectors[span.vectors], result.vectors[-1]);
  } else {
    result.vectors =
        (const HVX_Vector *)((const char *)row + span.first * sl_hvx_pixel_bytes(span));
    result.edges = Q6_V_vmux_QVV(first_half, sl_hvx_edge(reader, SL_RIGHT, result.vectors),
                                 sl_hvx_edge(reader, SL_LEFT, result.vectors));
  }
  return result;
}

/// Drops the oldest of `count` rows, and adds `row` as the newest.
static SL_INLINE void sl_hvx_roll(sl_hvx_row *rows, int32_t count, sl_hvx_row row) {
#pragma unroll
  for (int32_t i = 1; i < count; i++) rows[i - 1] = rows[i];
  rows[count - 1] = row;
}

static SL_INLINE void sl_hvx_read_next(sl_hvx_row *rows, int32_t count, sl_hvx_reader reader,
                                       const void *row, bool exists, HVX_Vector *line) {
  sl_hvx_roll(rows, count, sl_hvx_read(reader, row, exists, line));
}

/// After every 16 rows of a strip, has the L2 cache fetch what the 16 after the next will read. Row
/// number `done` reads from `y` on, and each goes down `step` of `height` rows.
static SL_INLINE void sl_hvx_prefetch(sl_hvx_span span, const void *plane, int32_t stride,
                                      int32_t height, int32_t y, int32_t step, int32_t done) {
  if (!SL_RARELY(done % 16 == 0)) return;
  const int32_t bytes = sl_hvx_pixel_bytes(span);
  const int32_t top = __builtin_HEXAGON_A2_max(done == 0 ? y : y + 16 * step, 0);
  const int32_t rows = __builtin_HEXAGON_A2_min(y + 32 * step, height) - top;
  const int32_t left = __builtin_HEXAGON_A2_max(span.first, 0);
  const int32_t width = __builtin_HEXAGON_A2_min(span.extent - left, span.count) * bytes;
  const int32_t pitch = stride * span.element_bytes;
  // Its fields have 16 bits, and a field of 0 would cancel the prefetches under way.
  if (rows <= 0 || width <= 0 || pitch <= 0 || (width | pitch) > 0xFFFF) return;
  Q6_l2fetch_AP((char *)plane + top * pitch + left * bytes,
                (int64_t)pitch << 32 | (int64_t)width << 16 | rows);
}

/// One row has no stride of its own, and any but 0 will do.
static SL_INLINE void sl_hvx_prefetch_row(sl_hvx_span span, const void *row) {
  sl_hvx_prefetch(span, row, 1, 1, 0, 1, 0);
}

// Loops along a row. One that needs a vector's neighbours loads a vector ahead, and is unrolled
// into these parts. Only the middle one has more than one iteration.

enum { SL_LEFT_EDGE, SL_FIRST_VECTOR, SL_MIDDLE, SL_LAST_VECTOR, SL_PARTS };

/// The first vector of a part.
static SL_INLINE int32_t sl_hvx_start(int32_t part, int32_t vectors) {
  __builtin_assume(vectors > 0);
  return part <= SL_MIDDLE ? part - SL_MIDDLE : part == SL_LAST_VECTOR ? vectors - 1 : vectors;
}

static SL_INLINE HVX_Vector sl_hvx_at(sl_hvx_row row, int32_t v) { return row.vectors[v]; }

/// The same for the vector ahead, which at either end is the row's edges.
static SL_INLINE HVX_Vector sl_hvx_ahead(sl_hvx_row row, int32_t v, int32_t part) {
  // Clang 19 forgets the alignment where the rows are an array that a loop goes through.
  return part == SL_LEFT_EDGE || part == SL_LAST_VECTOR
             ? row.edges
             : *(const HVX_Vector *)__builtin_assume_aligned(row.vectors + v, 128);
}

typedef struct {
  HVX_Vector previous;
  HVX_Vector current;
  HVX_Vector next;
} sl_hvx_window;

static SL_INLINE sl_hvx_window sl_hvx_slide(sl_hvx_window window, HVX_Vector next) {
  const sl_hvx_window moved = {window.current, window.next, next};
  return moved;
}

// The vector that starts `bytes` after the current one, or before it if that is negative.
static SL_INLINE HVX_Vector sl_hvx_shifted(sl_hvx_window window, int32_t bytes) {
  // A distance below 8 is part of the instruction, and so needs no register.
#define SL_SHIFTED_BY(distance)                                                           \
  if (bytes == (distance)) return Q6_V_valign_VVI(window.next, window.current, distance); \
  if (bytes == -(distance)) return Q6_V_vlalign_VVI(window.current, window.previous, distance)
  SL_SHIFTED_BY(1);
  SL_SHIFTED_BY(2);
  SL_SHIFTED_BY(3);
  SL_SHIFTED_BY(4);
  SL_SHIFTED_BY(5);
  SL_SHIFTED_BY(6);
  SL_SHIFTED_BY(7);
#undef SL_SHIFTED_BY
  if (bytes == 0) return window.current;
  return bytes > 0 ? Q6_V_valign_VVR(window.next, window.current, bytes)
                   : Q6_V_vlalign_VVR(window.current, window.previous, -bytes);
}

// Writing.

typedef struct {
  sl_hvx_span span;
  bool is_in_place;
} sl_hvx_writer;

static SL_INLINE sl_hvx_writer sl_hvx_writer_for(sl_hvx_span span, const void *array,
                                                 int64_t strides) {
  const sl_hvx_writer writer = {span,
                                sl_hvx_is_aligned(span, array, strides) &&
                                    span.count * sl_hvx_pixel_bytes(span) == 128 * span.vectors};
  return writer;
}

/// Where a loop stores a row's vectors: in place if it can, and otherwise in `line`.
static SL_INLINE HVX_Vector *sl_hvx_begin_row(sl_hvx_writer writer, void *row, bool exists,
                                              HVX_Vector *line) {
  char *start = (char *)row + writer.span.first * sl_hvx_pixel_bytes(writer.span);
  return writer.is_in_place && exists ? (HVX_Vector *)start : line;
}

/// Stores the first `count` bytes of `value`, from 1 to 127, and touches no other.
static SL_INLINE void sl_hvx_store_part(char *to, int32_t count, HVX_Vector value) {
  const int32_t offset = (int32_t)((uintptr_t)to & 127);
  HVX_Vector *block = (HVX_Vector *)((uintptr_t)to & ~127u);
  const HVX_Vector rotated = Q6_V_vlalign_VVR(value, value, offset);
  const HVX_VectorPred first_block = Q6_Q_vsetq2_R(offset + count < 128 ? offset + count : 128);
  Q6_vmem_QRIV(Q6_Q_and_QQn(first_block, Q6_Q_vsetq_R(offset)), block, rotated);
  if (offset + count > 128) Q6_vmem_QRIV(Q6_Q_vsetq_R(offset + count), block + 1, rotated);
}

/// Copies the pixels to the row, unless they were stored in place.
static SL_INLINE void sl_hvx_end_row(sl_hvx_writer writer, void *row, bool exists,
                                     const HVX_Vector *vectors) {
  if (!SL_RARELY(!writer.is_in_place) || !exists) return;
  const sl_hvx_span span = writer.span;
  const int32_t bytes = sl_hvx_pixel_bytes(span);
  const int32_t step = span.channels == 0 ? bytes : span.pixel_stride * span.element_bytes;
  char *to = (char *)row + span.first * step;
  const int32_t size = span.count * bytes;
  if (sl_hvx_is_packed(span)) {
#pragma clang loop unroll(disable) pipeline(disable)
    for (int32_t i = 0; i < size >> 7; i++) ((sl_hvx_unaligned *)to)[i] = vectors[i];
    if ((size & 127) != 0) sl_hvx_store_part(to + (size & -128), size & 127, vectors[size >> 7]);
    return;
  }
  for (const char *from = (const char *)vectors; from < (const char *)vectors + size; to += step) {
    for (int32_t byte = 0; byte < bytes; byte++) to[byte] = *from++;
  }
}

#endif
