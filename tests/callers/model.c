// Uses buffers in seeded random order, beside a plain array. While the buffers lie apart, the bytes
// that cross must be exactly those that were stale. Then they overlap at will.
#include "expect.h"
#include "members.h"
#include "sluice.h"

// d[y, x] = (a[y, x] + 2 * turned[y, x]) & 1023, where `turned` is cached, and is `a` backwards.
sl_status fold(sl_context *ctx, sl_buffer *a, sl_buffer *d);
sl_status fold_host(sl_context *ctx, const int32_t *a, int32_t *d, int32_t H, int32_t W);
// s.cells[y in s.first..s.rows, x] += 1.
sl_status raise_rows(sl_context *ctx, sheet *s);

enum { rows = 3, columns = 4, count = rows * columns, padded = 9, room = 24, windows = 4 };
enum { pool = 2 * windows * room, rounds = 4000 };

typedef struct {
  sl_buffer *buffer;
  int start;
  int pitch;
  bool is_attached;
  /// For the host and the device.
  bool is_stale[2][count];
} window;

static int32_t memory[pool];
static int32_t model[pool];
static window all[windows];
static sl_context *ctx;
static bool has_device;
static bool may_overlap;
/// The bytes that should have gone to the host and to the device.
static int64_t crossed[2];

static int below(int limit) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % limit;
}

static int place_of(const window *w, int i) {
  return w->start + i / columns * w->pitch + i % columns;
}

static bool overlap(const window *a, const window *b) {
  for (int i = 0; i < count * count; i++) {
    if (place_of(a, i / count) == place_of(b, i % count)) return true;
  }
  return false;
}

static void model_read(window *w, int i, int side) {
  if (has_device && w->is_stale[side][i]) crossed[side] += (int64_t)sizeof *memory;
  w->is_stale[side][i] = false;
}

static void model_write(window *w, int i, int side, int32_t value) {
  w->is_stale[side][i] = false;
  w->is_stale[1 - side][i] = true;
  model[place_of(w, i)] = value;
}

static void touch_a_part(window *w) {
  const int top = below(rows), bottom = top + 1 + below(rows - top);
  const int left = below(columns), right = left + 1 + below(columns - left);
  const sl_part part = sl_narrow(sl_narrow(sl_whole(w->buffer), 0, top, bottom), 1, left, right);
  enum { reads, writes, overwrites, uploads } kind = below(has_device ? 4 : 3);
  EXPECT((kind == reads        ? sl_host_read_part(part)
          : kind == writes     ? sl_host_write_part(part)
          : kind == overwrites ? sl_host_overwrite_part(part)
                               : sl_device_read_part(part)) != NULL);
  for (int i = top * columns; i < bottom * columns; i++) {
    if (i % columns < left || i % columns >= right) continue;
    const int at = place_of(w, i);
    if (kind != overwrites) model_read(w, i, kind == uploads);
    if (kind == reads || kind == writes) EXPECT(memory[at] == model[at]);
    if (kind == writes || kind == overwrites) model_write(w, i, 0, memory[at] = below(1000));
  }
}

static void read_all(window *w) {
  EXPECT(sl_host_read(w->buffer) == &memory[w->start]);
  for (int i = 0; i < count; i++) {
    model_read(w, i, 0);
    EXPECT(memory[place_of(w, i)] == model[place_of(w, i)]);
  }
}

/// Often to where it was, with other contents, which a cached value must not survive.
static void move(window *w) {
  if (w->buffer != NULL) read_all(w);
  if (w->is_attached) EXPECT(sl_detach(w->buffer) == SL_OK);
  w->is_attached = false;
  const bool rebinds = w->buffer != NULL && below(2) == 0;
  if (!rebinds) {
    sl_release(w->buffer);
    w->pitch = below(2) == 0 ? columns : padded;
  }
  if (may_overlap) {
    w->start = below(3) == 0 ? all[below(windows)].start : below(2 * room);
  } else {
    w->start = (2 * (int)(w - all) + below(2)) * room;
    EXPECT(sl_sync(ctx) == SL_OK);
    memory[w->start] = model[w->start] = below(1000);
  }
  const int64_t extents[] = {rows, columns}, strides[] = {w->pitch, 1};
  if (rebinds) EXPECT(sl_rebind(w->buffer, &memory[w->start]) == SL_OK);
  if (!rebinds) w->buffer = sl_wrap(ctx, &memory[w->start], SL_I32, 2, extents, strides);
  for (int i = 0; i < count; i++) model_write(w, i, 0, model[place_of(w, i)]);
}

static void call_fold(window *a, window *d) {
  const bool is_plain = may_overlap && a->pitch == columns && d->pitch == columns && below(2) == 0;
  const sl_status status = is_plain
                               ? fold_host(ctx, &memory[a->start], &memory[d->start], rows, columns)
                               : fold(ctx, a->buffer, d->buffer);
  EXPECT(status == (overlap(a, d) ? SL_ERROR_ARGUMENT : SL_OK));
  for (int i = 0; status == SL_OK && i < count; i++) {
    model_read(a, i, 1);
    model_write(d, i, 1, (model[place_of(a, i)] + 2 * model[place_of(a, count - 1 - i)]) & 1023);
    if (is_plain) EXPECT(memory[place_of(d, i)] == model[place_of(d, i)]);
  }
}

static void call_with_member(window *w) {
  if (w->pitch != columns) return;
  bool is_taken = false, is_misfit = false;
  for (const window *other = all; other < all + windows; other++) {
    if (other == w || !other->is_attached || !overlap(w, other)) continue;
    is_taken = true;
    is_misfit = is_misfit || other->start != w->start;
  }
  if (!may_overlap || below(2) == 0) {
    EXPECT(sl_attach(w->buffer) == (is_taken ? SL_ERROR_ARGUMENT : SL_OK));
    w->is_attached = !is_taken;
  }
  sheet s = {rows, columns, below(rows), &memory[w->start], NULL};
  EXPECT(raise_rows(ctx, &s) == (is_misfit ? SL_ERROR_SHAPE : SL_OK));
  for (int i = s.first * columns; !is_misfit && i < count; i++) {
    model_read(w, i, 1);
    model_write(w, i, 1, model[place_of(w, i)] + 1);
  }
}

int main(void) {
  ctx = sl_context_create();
  // The first call opens the device, if the target has one.
  EXPECT(fold_host(ctx, memory, &memory[room], rows, columns) == SL_OK);
  const sl_stats start = sl_context_stats(ctx);
  has_device = start.to_device_bytes > 0;
  for (int i = 0; i < windows; i++) move(&all[i]);
  for (int round = 0; round < 2 * rounds && failures == 0; round++) {
    may_overlap = round >= rounds;
    window *w = &all[below(windows)];
    const int kind = below(10);
    if (kind < 5) touch_a_part(w);
    if (kind == 5) move(w);
    if (kind == 6) call_with_member(w);
    if (kind > 6) call_fold(w, &all[below(windows)]);
    const sl_stats now = sl_context_stats(ctx);
    EXPECT(may_overlap || now.to_host_bytes - start.to_host_bytes == crossed[0]);
    EXPECT(may_overlap || now.to_device_bytes - start.to_device_bytes == crossed[1]);
    if (failures > 0) printf("in round %d, of kind %d: %s\n", round, kind, sl_error(ctx));
  }
  for (int i = 0; i < windows; i++) read_all(&all[i]);
  EXPECT(memcmp(memory, model, sizeof model) == 0);
  for (int i = 0; i < windows; i++) sl_release(all[i].buffer);
  sl_context_destroy(ctx);
  return failures;
}
