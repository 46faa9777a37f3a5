// `--runtime none` copies what a file uses from these headers into it. This is its part of
// sluice.h.
#ifndef SLUICE_STANDALONE_BASICS_H
#define SLUICE_STANDALONE_BASICS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SL_MAX_RANK 6
#define SL_MAX_EXTENT 2146435072

// clang-format off
enum { SL_BOOL, SL_U8, SL_I8, SL_U16, SL_I16, SL_U32, SL_I32, SL_U64, SL_I64, SL_F16, SL_F32, SL_F64 };
// clang-format on

typedef uint16_t sl_f16;

static inline int64_t sl_clip(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

/// Rows of bytes. `pitch` leads from one to the next.
typedef struct {
  size_t offset, pitch;
} sl_rows;

#endif
