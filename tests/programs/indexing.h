// Host calls whose subscripts wrap, narrow or count back, as C has them do.
#include <stddef.h>
#include <stdint.h>

static inline int32_t at_wrapped(const int32_t *values, uint32_t i) { return values[i + 2u]; }

static inline int32_t at_low_byte(const int32_t *values, int32_t i) { return values[(uint8_t)i]; }

static inline int32_t at_short(const int32_t *values, uint16_t i) {
  return values[(uint16_t)(i + 2)];
}

static inline int32_t from_third(const int32_t *values, int8_t i) { return (values + 2)[i]; }

static inline int32_t before_end(const int32_t *values, int32_t count, int32_t back) {
  const int32_t *end = values + count;
  return end[-back];
}

static inline int32_t around_middle(const int32_t *values, int32_t count) {
  int32_t bits = 0;
  for (int i = -1; i < 2; i++) bits ^= (values + count / 2)[i];
  return bits;
}

static inline void set_from_end(int32_t *values, size_t count, size_t back, int32_t value) {
  values[count - back] = value;
}

static inline void fill_backward(int32_t *values, uint32_t count, int32_t value) {
  for (uint32_t i = 0; i < count; i++) values[count - 1u - i] = value ^ (int32_t)i;
}

static inline void flip_shifted(int32_t *values, uint32_t count, uint32_t shift) {
  for (uint32_t i = 1; i < count; i++) values[i + shift] ^= 5;
}
