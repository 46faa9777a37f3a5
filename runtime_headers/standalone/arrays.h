// Scratch memory and whole arrays, given a target's sl_memory.
#ifndef SLUICE_STANDALONE_ARRAYS_H
#define SLUICE_STANDALONE_ARRAYS_H

#define SL_TRY(call)                      \
  do {                                    \
    const sl_status sl_result = (call);   \
    if (sl_result != 0) return sl_result; \
  } while (0)

static inline bool sl_is_extent(int64_t extent) { return extent >= 0 && extent <= SL_MAX_EXTENT; }

/// SIZE_MAX stands for more than there can be.
static inline size_t sl_times(size_t bytes, int64_t extent) {
  if (!sl_is_extent(extent) || (extent > 0 && bytes > PTRDIFF_MAX / (size_t)extent))
    return SIZE_MAX;
  return bytes * (size_t)extent;
}

static inline size_t sl_larger(size_t a, size_t b) { return a > b ? a : b; }

/// Where the next region of scratch memory starts.
static inline size_t sl_after(size_t offset, size_t bytes) {
  if (offset > PTRDIFF_MAX || bytes > PTRDIFF_MAX - offset) return SIZE_MAX;
  return offset + (bytes == 0 ? 1 : (bytes - 1) / SL_ALIGNMENT + 1) * SL_ALIGNMENT;
}

typedef struct {
  sl_memory memory;
  size_t element_bytes;
  int rank;
  int64_t extent[SL_MAX_RANK];
  int64_t stride[SL_MAX_RANK];
} sl_array;

/// `strides` has none for the last axis. NULL means dense.
static inline sl_array sl_array_in(sl_memory memory, size_t element_bytes, int rank,
                                   const int64_t *extents, const int64_t *strides) {
  sl_array array = {memory, element_bytes, rank, {0}, {0}};
  uint64_t dense = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    array.extent[axis] = extents[axis];
    array.stride[axis] = strides == NULL || axis == rank - 1 ? (int64_t)dense : strides[axis];
    dense *= (uint64_t)extents[axis];
  }
  return array;
}

static inline sl_array sl_dense_like(const sl_array *array, sl_memory memory) {
  return sl_array_in(memory, array->element_bytes, array->rank, array->extent, NULL);
}

/// Copies `from`, or with NULL writes zeros.
static inline sl_status sl_assign(const sl_array *to, const sl_array *from) {
  const sl_array *source = from != NULL ? from : to;
  for (int axis = 0; axis < to->rank; axis++) {
    if (to->extent[axis] == 0) return (sl_status)0;
  }
  // The axes after `inner` are dense in both, and so make one row.
  int inner = to->rank - 1;
  int64_t width = 1;
  for (; inner >= 0; width *= to->extent[inner--]) {
    if (to->extent[inner] > 1 && (to->stride[inner] != width || source->stride[inner] != width))
      break;
  }
  int64_t planes = 1;
  for (int axis = 0; axis < inner; axis++) planes *= to->extent[axis];
  const size_t bytes = to->element_bytes;
  int64_t index[SL_MAX_RANK] = {0};
  for (int64_t plane = 0; plane < planes; plane++) {
    sl_rows to_rows = {0, inner < 0 ? 0 : (size_t)to->stride[inner] * bytes};
    sl_rows from_rows = {0, inner < 0 ? 0 : (size_t)source->stride[inner] * bytes};
    for (int axis = 0; axis < inner; axis++) {
      to_rows.offset += (size_t)(index[axis] * to->stride[axis]) * bytes;
      from_rows.offset += (size_t)(index[axis] * source->stride[axis]) * bytes;
    }
    for (int axis = inner - 1; axis >= 0; axis--) {
      if (++index[axis] < to->extent[axis]) break;
      index[axis] = 0;
    }
    SL_TRY(sl_copy_rows(to->memory, to_rows, from != NULL ? &from->memory : NULL, from_rows,
                        (size_t)width * bytes, inner < 0 ? 1 : (size_t)to->extent[inner]));
  }
  return (sl_status)0;
}

static inline void sl_swap(sl_array *a, sl_array *b) {
  const sl_array first = *a;
  *a = *b;
  *b = first;
}

/// Moves an array's contents to the memory of `place`, unless they are there.
static inline sl_status sl_move(sl_array *array, sl_array place) {
  if (!sl_is_same(array->memory, place.memory)) SL_TRY(sl_assign(&place, array));
  *array = place;
  return (sl_status)0;
}

/// Frees another array's home, if this one is there, by moving to `spare`.
static inline sl_status sl_make_way(sl_array *array, sl_array home, sl_memory spare) {
  return sl_move(array,
                 sl_is_same(array->memory, home.memory) ? home : sl_dense_like(array, spare));
}

typedef union {
  uint64_t as_u64;
  int64_t as_i64;
  double as_f64;
  uint32_t as_u32;
  int32_t as_i32;
  float as_f32;
  uint16_t as_u16;
  int16_t as_i16;
  sl_f16 as_f16;
  uint8_t as_u8;
  int8_t as_i8;
  bool as_bool;
} sl_element;

/// The element at the indices that follow, for which it waits. A failure goes to `status`.
static inline sl_element sl_fetch(sl_status *status, const sl_array *array, ...) {
  sl_element element = {0};
  size_t position = 0;
  bool exists = true;
  va_list indices;
  va_start(indices, array);
  for (int axis = 0; axis < array->rank; axis++) {
    const int32_t index = va_arg(indices, int32_t);
    exists = exists && index >= 0 && index < array->extent[axis];
    position += (size_t)index * (size_t)array->stride[axis];
  }
  va_end(indices);
  if (exists && *status == 0)
    *status =
        sl_read(&element, array->memory, position * array->element_bytes, array->element_bytes);
  return element;
}

#endif
