// What crosses FastRPC beside a call's arrays: an sl_rpc_header, and then an sl_rpc_value for each
// parameter. The block goes to the DSP and comes back. Its layout is the same on both sides.
#ifndef SLUICE_RPC_H
#define SLUICE_RPC_H

#include "sluice.h"

/// Changes whenever the structs below do. `version` and `status` keep their places.
#define SL_RPC_VERSION 1

typedef struct {
  uint32_t version;
  sl_status status;
  /// What the DSP did in this call.
  int64_t launches;
  int64_t table_layouts;
  /// A checksum of the pipeline's name and of its parameters' types and directions.
  uint32_t signature;
  char message[508];
} sl_rpc_header;

typedef struct {
  /// The CPU's, so the DSP can tell whether it has seen these contents.
  uint64_t stamp;
  int32_t extents[SL_MAX_RANK];
  int32_t strides[SL_MAX_RANK];
} sl_rpc_array;

typedef union {
  sl_rpc_array array;
  bool boolean;
  uint8_t u8;
  int8_t i8;
  uint16_t u16;
  int16_t i16;
  uint32_t u32;
  int32_t i32;
  uint64_t u64;
  int64_t i64;
  sl_f16 f16;
  float f32;
  double f64;
} sl_rpc_value;

/// An IDL `sequence<octet>`. For an array, it runs from the first element to the last.
typedef struct {
  unsigned char *data;
  int length;
} sl_rpc_bytes;

static inline size_t sl_rpc_block_bytes(int parameters) {
  return sizeof(sl_rpc_header) + (size_t)parameters * sizeof(sl_rpc_value);
}

static inline sl_rpc_value *sl_rpc_values(sl_rpc_header *header) {
  return (sl_rpc_value *)(header + 1);
}

/// The bytes from an array's first element on one side to its last.
static inline size_t sl_rpc_span(sl_buffer *buffer, int side) {
  const sl_region region = sl_region_of(buffer, side);
  return buffer->bytes == 0 ? 0 : sl_span(&region);
}

#endif
