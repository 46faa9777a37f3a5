// Arrays for the C functions that a CPU's pipeline calls.
#ifndef SLUICE_STANDALONE_LENDING_H
#define SLUICE_STANDALONE_LENDING_H

#include "cpu.h"
// That has the memory which these are in.
#include "arrays.h"

static inline sl_array sl_slice(sl_array array, int axis, int64_t begin, int64_t end) {
  const int64_t first = sl_clip(begin, 0, array.extent[axis]);
  array.extent[axis] = sl_clip(end, first, array.extent[axis]) - first;
  if (array.extent[axis] > 0 && array.memory.data != NULL)
    array.memory.data =
        (char *)array.memory.data + (size_t)(first * array.stride[axis]) * array.element_bytes;
  return array;
}

/// The part itself if it is dense and may be used in place, or else a copy in `spare`.
static inline sl_array sl_lend(sl_array part, bool must_copy, sl_memory spare) {
  const sl_array dense = sl_dense_like(&part, spare);
  for (int axis = 0; axis < part.rank; axis++) {
    must_copy = must_copy || part.extent[axis] == 0 ||
                (part.extent[axis] > 1 && part.stride[axis] != dense.stride[axis]);
  }
  if (must_copy) sl_move(&part, dense);
  return part;
}

#endif
