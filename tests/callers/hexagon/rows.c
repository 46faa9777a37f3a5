// rows.pipe on hvx, at widths from 1 to 300, with each array against a page that faults and between
// canaries. The same file compiled for the c target, with the prefix plain_, gives what is
// expected.
#include "hvx/rows.h"
#include "../expect.h"
#include "plain/rows.h"

enum { page = 65536, block = 128, height = 3, canary = 0xA5 };
enum { a, rgb, wide, stencil, swapped, half, sums, total, arrays, first_output = stencil };

typedef struct {
  /// How far the first byte is into a block, or else the last byte from the end of one.
  int32_t offset;
  bool is_at_end;
  /// In elements. If it is negative, rows are padded to whole blocks.
  int32_t padding;
} layout;

typedef struct {
  uint8_t *first;
  int32_t rows;
  int32_t row_bytes;
  int32_t pitch;
  sl_buffer *buffer;
} image;

static void forbid(const void *start) {
  enum { call_mprotect = 226 };
  register long number __asm__("r6") = call_mprotect;
  register long result __asm__("r0") = (long)start;
  register long length __asm__("r1") = page;
  register long rights __asm__("r2") = 0;
  __asm__ volatile("trap0(#1)" : "+r"(result) : "r"(number), "r"(length), "r"(rights) : "memory");
  if (result != 0) abort();
}

/// One page, between two that fault.
static uint8_t *guarded_page(void) {
  uint8_t *memory = malloc(2 * page);
  forbid(memory);
  return memory + page;
}

static image place(sl_context *ctx, uint8_t *memory, int array, int32_t width, layout how) {
  static const sl_type types[arrays] = {SL_U8, SL_U8, SL_I16, SL_U8, SL_U8, SL_I16, SL_I32, SL_I16};
  const int32_t bytes = types[array] == SL_U8 ? 1 : types[array] == SL_I16 ? 2 : 4;
  const int32_t channels = array == rgb || array == swapped ? 3 : 1;
  const int32_t columns = array == sums ? height : array == half ? (width + 1) / 2 : width;
  image result = {.rows = array == sums ? 1 : height, .row_bytes = columns * channels * bytes};
  result.pitch = how.padding < 0 ? (result.row_bytes + block - 1) & -block
                                 : result.row_bytes + how.padding * bytes;
  const int32_t offset = how.offset & -bytes;
  const int32_t size = (result.rows - 1) * result.pitch + result.row_bytes;
  result.first = memory + (how.is_at_end ? page - offset - size : offset);
  const int64_t extents[] = {height, columns, channels};
  const int64_t strides[] = {array == sums ? 1 : result.pitch / bytes, channels, 1};
  const int rank = array == sums ? 1 : channels == 1 ? 2 : 3;
  result.buffer = sl_wrap(ctx, result.first, types[array], rank, extents, strides);
  return result;
}

/// Gives the rows `rows`' bytes, or canaries if that is NULL, and the blocks around them canaries.
/// Or else counts the bytes that are not so.
static int32_t visit(image own, const uint8_t *memory, const uint8_t *rows, bool is_check) {
  const uint8_t *end = own.first + (own.rows - 1) * own.pitch + own.row_bytes;
  const uint8_t *last = end + 2 * block < memory + page ? end + 2 * block : memory + page;
  uint8_t *at = own.first - 2 * block > memory ? own.first - 2 * block : (uint8_t *)memory;
  int32_t wrong = 0;
  for (const uint8_t *row = own.first; at < last; at++) {
    if (at == row + own.pitch && at < end) row = at;
    const uint8_t byte = rows != NULL && at >= row && at < row + own.row_bytes ? *rows++ : canary;
    if (!is_check) *at = byte;
    wrong += *at != byte;
  }
  return wrong;
}

static void check_width(sl_context *ctx, uint8_t **dense, uint8_t **guarded, int32_t width) {
  const layout layouts[] = {{0, false, 0},
                            {0, false, -1},
                            {0, true, 0},
                            {width % block, false, 5},
                            {width * 37 % block, true, 1},
                            {127, true, -1}};
  sl_buffer *b[arrays];
  for (int i = 0; i < arrays; i++) b[i] = place(ctx, dense[i], i, width, layouts[0]).buffer;
  EXPECT(plain_rows(ctx, b[a], b[rgb], b[wide], b[stencil], b[swapped], b[half], b[sums]) == SL_OK);
  EXPECT(plain_points(ctx, b[a], b[wide], b[total]) == SL_OK);
  for (int i = 0; i < arrays; i++) sl_release(b[i]);

  for (size_t n = 0; n < sizeof layouts / sizeof *layouts; n++) {
    image images[arrays];
    for (int i = 0; i < arrays; i++) {
      images[i] = place(ctx, guarded[i], i, width, layouts[n]);
      b[i] = images[i].buffer;
      visit(images[i], guarded[i], i < first_output ? dense[i] : NULL, false);
    }
    EXPECT(rows(ctx, b[a], b[rgb], b[wide], b[stencil], b[swapped], b[half], b[sums]) == SL_OK);
    EXPECT(points(ctx, b[a], b[wide], b[total]) == SL_OK);
    for (int i = 0; i < arrays; i++) {
      if (visit(images[i], guarded[i], dense[i], true) != 0) {
        printf("array %d is wrong at width %d in layout %d\n", i, (int)width, (int)n);
        exit(EXIT_FAILURE);
      }
      sl_release(b[i]);
    }
  }
}

int main(void) {
  uint8_t *dense[arrays];
  uint8_t *guarded[arrays];
  uint32_t state = 1;
  for (int i = 0; i < arrays; i++) {
    dense[i] = malloc(page);
    guarded[i] = guarded_page();
    for (int byte = 0; byte < page; byte++) {
      state = state * 1664525 + 1013904223;
      dense[i][byte] = (uint8_t)(state >> 24);
    }
  }
  sl_context *ctx = sl_context_create();
  for (int32_t width = 1; width <= 300; width++) check_width(ctx, dense, guarded, width);
  sl_context_destroy(ctx);
  return failures;
}
