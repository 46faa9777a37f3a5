// What bundle_arrays.py and bundle_calls.py need from C: loops over large arrays, and symbols for
// the runtime's inline functions.
#include <math.h>

#include "sluice.h"

static double element(sl_type type, const void *array, int64_t i) {
  switch (type) {
    case SL_I8: return ((const int8_t *)array)[i];
    case SL_U16: return ((const uint16_t *)array)[i];
    case SL_I16: return ((const int16_t *)array)[i];
    case SL_U32: return ((const uint32_t *)array)[i];
    case SL_I32: return ((const int32_t *)array)[i];
    case SL_U64: return (double)((const uint64_t *)array)[i];
    case SL_I64: return (double)((const int64_t *)array)[i];
    case SL_F16: return sl_f16_to_float(((const sl_f16 *)array)[i]);
    case SL_F32: return ((const float *)array)[i];
    case SL_F64: return ((const double *)array)[i];
    default: return ((const uint8_t *)array)[i];
  }
}

static void set_element(sl_type type, void *array, int64_t i, double value) {
  switch (type) {
    case SL_I8: ((int8_t *)array)[i] = (int8_t)value; break;
    case SL_U16: ((uint16_t *)array)[i] = (uint16_t)value; break;
    case SL_I16: ((int16_t *)array)[i] = (int16_t)value; break;
    case SL_U32: ((uint32_t *)array)[i] = (uint32_t)value; break;
    case SL_I32: ((int32_t *)array)[i] = (int32_t)value; break;
    case SL_U64: ((uint64_t *)array)[i] = value < 0x1p64 ? (uint64_t)value : UINT64_MAX; break;
    case SL_I64: ((int64_t *)array)[i] = value < 0x1p63 ? (int64_t)value : INT64_MAX; break;
    case SL_F16: ((sl_f16 *)array)[i] = sl_f16_from_double(value); break;
    case SL_F32: ((float *)array)[i] = (float)value; break;
    case SL_F64: ((double *)array)[i] = value; break;
    default: ((uint8_t *)array)[i] = (uint8_t)value;
  }
}

/// SplitMix64 of a counter, so that any number of threads gives the same array.
static uint64_t random_bits(uint64_t seed, int64_t i) {
  uint64_t bits = (seed << 40 ^ (uint64_t)i) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

typedef struct {
  double low, high;
  /// These are added: for each row, for each column, and where the two are equal.
  double per_row, per_column, diagonal;
} sl_bundle_pattern;

/// Floats take 4096 even steps. Then scaling one to an index is exact, with or without an FMA.
void sl_bundle_fill(sl_type type, void *array, int64_t count, int64_t width, uint64_t seed,
                    const sl_bundle_pattern *pattern) {
  const double span = pattern->high - pattern->low;
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) {
    const uint64_t bits = random_bits(seed, i);
    const int64_t row = i / width;
    const int64_t column = i % width;
    const double noise = type >= SL_F16 ? (double)(bits >> 52) * 0x1p-12 * span
                                        : floor((double)(bits >> 11) * 0x1p-53 * (span + 1));
    set_element(type, array, i,
                pattern->low + noise + (double)row * pattern->per_row +
                    (double)column * pattern->per_column + (row == column ? pattern->diagonal : 0));
  }
}

double sl_bundle_mean_magnitude(sl_type type, const void *array, int64_t count) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int64_t i = 0; i < count; i++) {
    const double value = element(type, array, i);
    if (isfinite(value)) total += fabs(value) / (double)count;
  }
  return total;
}

/// An element may be from `least[i]` to `most[i]` if there are those. Otherwise it may be off by
/// `absolute + relative * max(|expected|, scale)`.
typedef struct {
  const void *least, *most;
  double absolute, relative, scale;
} sl_bundle_margin;

static bool allows(const sl_bundle_margin *margin, sl_type type, int64_t i, double expected,
                   double actual) {
  if (margin->least != NULL) {
    const double least = element(type, margin->least, i);
    const double most = element(type, margin->most, i);
    return least <= actual && actual <= most && (least < most || isnan(expected));
  }
  return margin->relative > 0 && isfinite(expected) &&
         fabs(expected - actual) <=
             margin->absolute + margin->relative * fmax(fabs(expected), margin->scale);
}

typedef struct {
  int64_t unequal, wrong, first_wrong;
  double largest_error;
} sl_bundle_differences;

sl_bundle_differences sl_bundle_compare(sl_type type, const char *expected, const char *actual,
                                        int64_t count, const sl_bundle_margin *margin) {
  const size_t bytes = sl_element_bytes(type);
  if (memcmp(expected, actual, (size_t)count * bytes) == 0)
    return (sl_bundle_differences){0, 0, count, 0};
  int64_t unequal = 0;
  int64_t wrong = 0;
  int64_t first = count;
  double largest = 0;
#pragma omp parallel for reduction(+ : unequal, wrong) reduction(min : first) \
    reduction(max : largest)
  for (int64_t i = 0; i < count; i++) {
    const double a = element(type, expected, i);
    const double b = element(type, actual, i);
    // A double cannot tell all 64-bit integers apart.
    if (type >= SL_F16 ? a == b || (isnan(a) && isnan(b))
                       : memcmp(expected + i * bytes, actual + i * bytes, bytes) == 0)
      continue;
    unequal++;
    if (isfinite(a - b)) largest = fmax(largest, fabs(a - b));
    if (allows(margin, type, i, a, b)) continue;
    wrong++;
    if (i < first) first = i;
  }
  return (sl_bundle_differences){unequal, wrong, first, largest};
}

sl_context *sl_bundle_context_create(void) { return sl_context_create(); }
void sl_bundle_context_destroy(sl_context *ctx) { sl_context_destroy(ctx); }
const char *sl_bundle_error(const sl_context *ctx) { return sl_error(ctx); }
sl_status sl_bundle_sync(sl_context *ctx) { return sl_sync(ctx); }
sl_status sl_bundle_attach(sl_buffer *buffer) { return sl_attach(buffer); }
void sl_bundle_release(sl_buffer *buffer) { sl_release(buffer); }
void *sl_bundle_host_overwrite(sl_buffer *buffer) { return sl_host_overwrite(buffer); }
void *sl_bundle_device_read(sl_buffer *buffer) { return sl_device_read(buffer); }
sl_status sl_bundle_update_host(sl_buffer *buffer) { return sl_update_host(buffer); }

sl_buffer *sl_bundle_wrap(sl_context *ctx, void *data, sl_type type, int rank,
                          const int64_t *extents, const int64_t *strides) {
  return sl_wrap(ctx, data, type, rank, extents, strides);
}

void sl_bundle_counts(const sl_context *ctx, int64_t counts[3]) {
  const sl_stats stats = sl_context_stats(ctx);
  counts[0] = stats.launches;
  counts[1] = stats.to_device_bytes;
  counts[2] = stats.to_host_bytes;
}
