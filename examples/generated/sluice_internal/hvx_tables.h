// Puts a table's entries in the order that a look-up instruction wants.
#ifndef SLUICE_INTERNAL_HVX_TABLES_H
#define SLUICE_INTERNAL_HVX_TABLES_H

/// A table holds `count` values of an index from `first` on. `stride` is the array's, in elements.
typedef struct {
  int32_t first;
  int32_t count;
  int32_t extent;
  int64_t stride;
} sl_hvx_axis;

/// The order of entries that an instruction wants.
typedef enum { SL_FOR_VLUT, SL_FOR_VGATHER } sl_hvx_table_order;

enum { SL_ALWAYS_CHANGES, SL_NEVER_CHANGES };

typedef struct {
  const void *data;
  int32_t element_bytes;
  /// A buffer's stamp, or one of those two.
  uint64_t stamp;
  int32_t rank;
  const sl_hvx_axis *axes;
  sl_hvx_table_order order;
  /// Each run of this many entries is a table of its own, which starts a vector.
  int32_t entries;
} sl_hvx_table_source;

/// Puts `count` elements, `step` bytes apart, in a table from entry `first` on.
static inline void sl_hvx_put_entries(const sl_hvx_table_source *source, uint8_t *restrict table,
                                      int32_t first, const uint8_t *element, int32_t step,
                                      int32_t count) {
  const int32_t high = source->element_bytes - 1;
  const bool is_for_vlut = source->order == SL_FOR_VLUT;
  // vlut takes a vector's two halves from alternate lanes, and high bytes from the next vector.
  const int32_t to_high = is_for_vlut ? 128 * high : 1;
#pragma clang loop unroll(disable)
  for (int32_t n = first; n < first + count; n++, element += step) {
    uint8_t *entry =
        table + (is_for_vlut ? ((n & ~127) << high) + (n & 63) * 2 + (n >> 6 & 1) : 2 * n);
    entry[0] = element[0];
    entry[to_high] = element[high];
  }
}

/// Of one table of `entries`.
static inline size_t sl_hvx_table_bytes(const sl_hvx_table_source *source) {
  const size_t entry_bytes = source->order == SL_FOR_VLUT ? (size_t)source->element_bytes : 2;
  return (((size_t)source->entries + 127) & ~(size_t)127) * entry_bytes;
}

static inline void sl_hvx_fill_table(const sl_hvx_table_source *source, uint8_t *table) {
  const size_t table_bytes = sl_hvx_table_bytes(source);
  const sl_hvx_axis *axes = source->axes;
  const sl_hvx_axis last = axes[source->rank - 1];
  int32_t steps[SL_MAX_RANK] = {0};
  for (int32_t entry = 0, axis = 0; axis >= 0;) {
    const uint8_t *row = (const uint8_t *)source->data;
    int32_t extent = last.extent;
    for (axis = 0; axis + 1 < source->rank; axis++) {
      const int32_t index = axes[axis].first + steps[axis];
      if (index >= axes[axis].extent) extent = 0;
      if (extent > 0) row += index * (int32_t)axes[axis].stride * source->element_bytes;
    }
    const int32_t step = (int32_t)last.stride * source->element_bytes;
    sl_hvx_put_entries(source, table, entry, row + last.first * step, step,
                       __builtin_HEXAGON_A2_min(last.count, extent - last.first));
    entry += last.count;
    if (entry == source->entries) table += table_bytes;
    if (entry == source->entries) entry = 0;
    for (axis = source->rank - 2; axis >= 0 && ++steps[axis] == axes[axis].count; axis--)
      steps[axis] = 0;
  }
}

#endif
