// Buffers: which boxes are stale on which side, and the copies that bring them up to date.
#ifndef SLUICE_INTERNAL_BUFFERS_H
#define SLUICE_INTERNAL_BUFFERS_H

// Boxes.

static inline int64_t sl_clip(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

static inline int64_t sl_volume(const sl_box *box) {
  // Unsigned, since the other sides of an empty box may be of any length.
  uint64_t volume = 1;
  for (int axis = 0; axis < SL_MAX_RANK; axis++)
    volume *= (uint64_t)(box->end[axis] - box->begin[axis]);
  return (int64_t)volume;
}

/// Whether two boxes have anything in `common`.
static inline bool sl_meet(const sl_box *a, const sl_box *b, sl_box *common) {
  for (int axis = 0; axis < SL_MAX_RANK; axis++) {
    common->begin[axis] = a->begin[axis] > b->begin[axis] ? a->begin[axis] : b->begin[axis];
    common->end[axis] = a->end[axis] < b->end[axis] ? a->end[axis] : b->end[axis];
    if (common->begin[axis] >= common->end[axis]) return false;
  }
  return true;
}

static inline bool sl_contains(const sl_box *outer, const sl_box *inner) {
  for (int axis = 0; axis < SL_MAX_RANK; axis++) {
    if (inner->begin[axis] < outer->begin[axis] || inner->end[axis] > outer->end[axis])
      return false;
  }
  return true;
}

/// What is left of `box` around `hole`, which it contains. Outer axes go first, to keep rows whole.
static inline int sl_cut(sl_box box, const sl_box *hole, sl_box *pieces) {
  int count = 0;
  for (int axis = 0; axis < SL_MAX_RANK; axis++) {
    if (box.begin[axis] < hole->begin[axis]) {
      pieces[count] = box;
      box.begin[axis] = pieces[count++].end[axis] = hole->begin[axis];
    }
    if (box.end[axis] > hole->end[axis]) {
      pieces[count] = box;
      box.end[axis] = pieces[count++].begin[axis] = hole->end[axis];
    }
  }
  return count;
}

/// Grows `box` over a disjoint `neighbour`, if the two make exactly a box.
static inline bool sl_absorb(sl_box *box, const sl_box *neighbour) {
  sl_box hull = *box;
  for (int axis = 0; axis < SL_MAX_RANK; axis++) {
    if (neighbour->begin[axis] < hull.begin[axis]) hull.begin[axis] = neighbour->begin[axis];
    if (neighbour->end[axis] > hull.end[axis]) hull.end[axis] = neighbour->end[axis];
  }
  if (sl_volume(&hull) != sl_volume(box) + sl_volume(neighbour)) return false;
  *box = hull;
  return true;
}

/// Puts `count` boxes in the place of one.
static inline void sl_replace(sl_boxes *list, int index, const sl_box *boxes, int count) {
  for (int i = index + 1; count == 0 && i < list->count; i++) list->box[i - 1] = list->box[i];
  for (int i = list->count - 1; count > 1 && i > index; i--)
    list->box[i + count - 1] = list->box[i];
  for (int i = 0; i < count; i++) list->box[index + i] = boxes[i];
  list->count += count - 1;
}

static inline void sl_merge_neighbours(sl_boxes *list) {
  for (int newer = 1; newer < list->count; newer++) {
    for (int older = 0; older < newer; older++) {
      if (!sl_absorb(&list->box[newer], &list->box[older])) continue;
      sl_replace(list, older, NULL, 0);
      newer = 0;
    }
  }
}

/// The first box of `list` from `start` on that meets `box`, or -1.
static inline int sl_find(const sl_boxes *list, int start, const sl_box *box, sl_box *common) {
  for (int i = start; i < list->count; i++) {
    if (sl_meet(&list->box[i], box, common)) return i;
  }
  return -1;
}

// Parts.

static inline sl_status sl_buffer_status(const sl_buffer *buffer) {
  if (buffer == NULL) return SL_ERROR_ARGUMENT;
  return buffer->abi_version == SL_ABI_VERSION ? buffer->ctx->sticky_error
                                               : (sl_status)SL_ERROR_VERSION;
}

static inline sl_part sl_whole(sl_buffer *buffer) {
  sl_part part = {buffer, {{0}, {0}}, 0, INT64_MAX};
  if (buffer != NULL && buffer->abi_version == SL_ABI_VERSION) part.box = buffer->whole;
  return part;
}

static inline sl_part sl_narrow(sl_part part, int axis, int64_t begin, int64_t end) {
  if (sl_buffer_status(part.buffer) != SL_OK) return part;
  if (axis < 0 || axis >= part.buffer->rank) {
    sl_report(part.buffer->ctx, SL_ERROR_ARGUMENT, "sl_narrow: the array has no such axis");
    return sl_whole(NULL);
  }
  part.box.begin[axis] = (int32_t)sl_clip(begin, part.box.begin[axis], part.box.end[axis]);
  part.box.end[axis] = (int32_t)sl_clip(end, part.box.begin[axis], part.box.end[axis]);
  return part;
}

static inline sl_part sl_elements(sl_part part, int64_t begin, int64_t end) {
  const int64_t count = part.last - part.first;
  part.last = part.first + sl_clip(end, sl_clip(begin, 0, count), count);
  part.first += sl_clip(begin, 0, count);
  return part;
}

/// Writes the part as fewer than SL_MAX_PIECES boxes, none of them empty, and counts them.
static inline int sl_boxes_of(const sl_part *part, sl_box *boxes) {
  const int64_t volume = sl_volume(&part->box);
  boxes[0] = part->box;
  if (part->first == 0 && part->last >= volume) return volume > 0;
  const int64_t last = part->last < volume ? part->last : volume;
  int count = 0;
  for (int64_t next = part->first; next < last; next += sl_volume(&boxes[count++])) {
    sl_box *box = &boxes[count];
    *box = part->box;
    // Fix one axis after another, until whole steps along one fit.
    int64_t step = volume;
    for (int axis = 0; axis < SL_MAX_RANK; axis++) {
      const int64_t length = box->end[axis] - box->begin[axis];
      step /= length;
      const int64_t index = next / step % length;
      const int64_t steps = next % step == 0 ? sl_clip((last - next) / step, 0, length - index) : 0;
      box->begin[axis] += (int32_t)index;
      box->end[axis] = box->begin[axis] + (steps > 0 ? (int32_t)steps : 1);
      if (steps > 0) break;
    }
  }
  return count;
}

static inline bool sl_intersects(sl_part a, sl_part b) {
  sl_box of_a[SL_MAX_PIECES], of_b[SL_MAX_PIECES], common;
  const int a_count = a.buffer == b.buffer ? sl_boxes_of(&a, of_a) : 0;
  const int b_count = sl_boxes_of(&b, of_b);
  for (int i = 0; i < a_count; i++) {
    for (int j = 0; j < b_count; j++) {
      if (sl_meet(&of_a[i], &of_b[j], &common)) return true;
    }
  }
  return false;
}

// Copies.

static inline size_t sl_element_bytes(sl_type type) {
  static const uint8_t bytes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return bytes[type];
}

static inline int sl_other(int side) { return SL_HOST + SL_DEVICE - side; }

static inline sl_memory *sl_memory_on(sl_buffer *buffer, int side) {
  return side == SL_HOST ? &buffer->host : &buffer->device;
}

static inline sl_boxes *sl_stale_on(sl_buffer *buffer, int side) {
  return &buffer->stale[side - 1];
}

static inline void sl_dense_strides(const sl_box *box, int64_t *strides) {
  int64_t stride = sl_volume(box) > 0;
  for (int axis = SL_MAX_RANK - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= box->end[axis] - box->begin[axis];
  }
}

static inline int64_t sl_position(const int32_t *indices, const int64_t *strides) {
  int64_t position = 0;
  for (int axis = 0; axis < SL_MAX_RANK; axis++) position += indices[axis] * strides[axis];
  return position;
}

/// Where an array's elements lie. The one at position `origin` comes first.
typedef struct {
  int side;
  void *memory;
  const int64_t *stride;
  int64_t origin;
} sl_layout;

static inline sl_layout sl_layout_of(const sl_memory *memory, int side) {
  const sl_layout layout = {side, memory->data, memory->stride, 0};
  return layout;
}

static inline sl_rows sl_rows_at(sl_layout layout, const int32_t *corner, int64_t pitch,
                                 int64_t plane_pitch, size_t element) {
  const int64_t offset = sl_position(corner, layout.stride) - layout.origin;
  const sl_rows rows = {layout.side, layout.memory, (size_t)offset * element,
                        (size_t)pitch * element, (size_t)plane_pitch * element};
  return rows;
}

/// A copy from no memory writes zeros.
static inline sl_status sl_run_copy(sl_context *ctx, const sl_copy *copy) {
  if (copy->to.side == SL_HOST && copy->from.side == SL_HOST) {
    for (size_t row = 0; row < copy->rows; row++) {
      char *to = (char *)copy->to.memory + copy->to.offset + row * copy->to.pitch;
      const char *from = (const char *)copy->from.memory;
      if (from == NULL) memset(to, 0, copy->width);
      if (from != NULL) memcpy(to, from + copy->from.offset + row * copy->from.pitch, copy->width);
    }
    return SL_OK;
  }
  if (copy->from.memory == NULL) return ctx->device.fill(ctx, copy);
  SL_TRY(ctx->device.copy(ctx, copy));
  const int64_t bytes = (int64_t)copy->width * (int64_t)copy->rows * (int64_t)copy->planes;
  if (copy->to.side == SL_HOST) {
    ctx->stats.to_host_bytes += bytes;
    ctx->stats.to_host_copies++;
    ctx->waits++;
  } else if (copy->from.side == SL_HOST) {
    ctx->stats.to_device_bytes += bytes;
    ctx->stats.to_device_copies++;
  } else {
    ctx->stats.device_copy_bytes += bytes;
  }
  return SL_OK;
}

/// Takes in the axes from `*axis` outwards that go on evenly from these steps, and counts elements.
static inline int64_t sl_even_run(const sl_box *box, int *axis, const int64_t *to, int64_t to_step,
                                  const int64_t *from, int64_t from_step) {
  int64_t count = 1;
  for (; *axis >= 0; --*axis) {
    const int64_t length = box->end[*axis] - box->begin[*axis];
    if (length > 1 && (to[*axis] != count * to_step || from[*axis] != count * from_step)) break;
    count *= length;
  }
  return count;
}

/// Copies a box in as few pieces as the two layouts allow.
static inline sl_status sl_copy_box(const sl_buffer *buffer, const sl_box *box, sl_layout to,
                                    sl_layout from) {
  if (sl_volume(box) == 0) return SL_OK;
  const size_t element = sl_element_bytes(buffer->type);
  int axis = SL_MAX_RANK - 1;
  const int64_t width = sl_even_run(box, &axis, to.stride, 1, from.stride, 1);
  const int64_t to_pitch = axis < 0 ? width : to.stride[axis];
  const int64_t from_pitch = axis < 0 ? width : from.stride[axis];
  // CUDA limits a pitch.
  const bool is_narrow = (to_pitch | from_pitch) * (int64_t)element <= INT32_MAX;
  const int64_t rows =
      is_narrow ? sl_even_run(box, &axis, to.stride, to_pitch, from.stride, from_pitch) : 1;
  // A face of a field crosses at once, and not a plane at a time.
  const int64_t to_plane = axis < 0 ? 0 : to.stride[axis];
  const int64_t from_plane = axis < 0 ? 0 : from.stride[axis];
  const bool has_planes =
      to.side != from.side && rows > 1 && to_plane % to_pitch == 0 && from_plane % from_pitch == 0;
  const int64_t planes =
      has_planes ? sl_even_run(box, &axis, to.stride, to_plane, from.stride, from_plane) : 1;
  for (sl_box rest = *box;;) {
    const sl_copy copy = {sl_rows_at(to, rest.begin, to_pitch, to_plane, element),
                          sl_rows_at(from, rest.begin, from_pitch, from_plane, element),
                          (size_t)width * element, (size_t)rows, (size_t)planes};
    SL_TRY(sl_run_copy(buffer->ctx, &copy));
    int outer = axis;
    for (; outer >= 0 && ++rest.begin[outer] == rest.end[outer]; outer--)
      rest.begin[outer] = box->begin[outer];
    if (outer < 0) return SL_OK;
  }
}

static inline sl_status sl_transfer(sl_buffer *buffer, const sl_box *box, int side) {
  if (sl_is_captured(buffer->ctx))
    return sl_fail(buffer->ctx, SL_ERROR_ARGUMENT,
                   "a call that copies to or from the host cannot be captured");
  if (side == SL_DEVICE) buffer->host.busy_until = buffer->ctx->waits + 1;
  return sl_copy_box(buffer, box, sl_layout_of(sl_memory_on(buffer, side), side),
                     sl_layout_of(sl_memory_on(buffer, sl_other(side)), sl_other(side)));
}

// Staleness.

static inline bool sl_has_memory(sl_buffer *buffer, int side) {
  return sl_memory_on(buffer, side)->capacity >= buffer->bytes;
}

static inline sl_status sl_provide_memory(sl_buffer *buffer, int side) {
  return sl_reserve(buffer->ctx, sl_memory_on(buffer, side), side, buffer->bytes);
}

/// Gives the buffer new contents, which are current on `sides` and nowhere else.
static inline void sl_renew(sl_buffer *buffer, int sides) {
  buffer->stamp = ++buffer->ctx->stamps;
  for (int side = SL_HOST; side <= SL_DEVICE; side++) {
    sl_stale_on(buffer, side)->count = (sides & side) == 0 && buffer->bytes > 0;
    sl_stale_on(buffer, side)->box[0] = buffer->whole;
  }
}

static inline int64_t sl_stale_elements(sl_buffer *buffer, int side) {
  const sl_boxes *stale = sl_stale_on(buffer, side);
  int64_t elements = 0;
  for (int i = 0; i < stale->count; i++) elements += sl_volume(&stale->box[i]);
  return elements;
}

/// Brings a list back within its limit by copying its smallest boxes. If the other side is being
/// written, the newest boxes may not hold their data yet, so the oldest go.
static inline sl_status sl_shorten(sl_buffer *buffer, int side, bool is_other_written) {
  sl_boxes *stale = sl_stale_on(buffer, side);
  sl_merge_neighbours(stale);
  while (stale->count > SL_MAX_STALE) {
    if (!sl_has_memory(buffer, side)) {
      // Nothing can be newer on a side that has no memory.
      sl_renew(buffer, sl_other(side));
      return SL_OK;
    }
    int chosen = 0;
    for (int i = 1; !is_other_written && i < stale->count; i++) {
      if (sl_volume(&stale->box[i]) < sl_volume(&stale->box[chosen])) chosen = i;
    }
    const sl_box box = stale->box[chosen];
    sl_replace(stale, chosen, NULL, 0);
    const sl_status status = sl_transfer(buffer, &box, side);
    // The box is off the list, so nothing would record that it is still stale.
    if (status != SL_OK) return buffer->ctx->sticky_error = status;
  }
  return SL_OK;
}

typedef enum { SL_TO_READ, SL_TO_OVERWRITE, SL_TO_OUTDATE } sl_purpose;

/// Takes `box` off a side's list. Only reading copies it.
static inline sl_status sl_subtract(sl_buffer *buffer, int side, const sl_box *box,
                                    sl_purpose purpose) {
  sl_boxes *stale = sl_stale_on(buffer, side);
  sl_box common, pieces[SL_MAX_PIECES];
  for (int i = sl_find(stale, 0, box, &common); i >= 0; i = sl_find(stale, 0, box, &common)) {
    if (purpose == SL_TO_READ) SL_TRY(sl_transfer(buffer, &common, side));
    sl_replace(stale, i, pieces, sl_cut(stale->box[i], &common, pieces));
    if (stale->count > SL_MAX_STALE) SL_TRY(sl_shorten(buffer, side, purpose == SL_TO_OUTDATE));
  }
  return SL_OK;
}

static inline sl_status sl_make_current(const sl_part *part, int side, sl_purpose purpose) {
  SL_TRY(part->buffer->ctx->sticky_error);
  SL_TRY(sl_provide_memory(part->buffer, side));
  if (sl_stale_on(part->buffer, side)->count == 0) return SL_OK;
  sl_box boxes[SL_MAX_PIECES];
  const int count = sl_boxes_of(part, boxes);
  for (int i = 0; i < count; i++) SL_TRY(sl_subtract(part->buffer, side, &boxes[i], purpose));
  return SL_OK;
}

static inline sl_status sl_make_stale(const sl_part *part, int side) {
  sl_buffer *buffer = part->buffer;
  sl_boxes *stale = sl_stale_on(buffer, side);
  if (stale->count > 0 && sl_contains(&stale->box[stale->count - 1], &part->box)) return SL_OK;
  sl_box boxes[SL_MAX_PIECES];
  const int count = sl_boxes_of(part, boxes);
  for (int i = 0; i < count; i++) SL_TRY(sl_subtract(buffer, side, &boxes[i], SL_TO_OUTDATE));
  // If the list started again from the whole array, some of the boxes are on it.
  sl_box common;
  for (int i = 0; i < count; i++) {
    if (sl_find(stale, 0, &boxes[i], &common) < 0) stale->box[stale->count++] = boxes[i];
  }
  return sl_shorten(buffer, side, true);
}

static inline sl_status sl_need(sl_part part, int side) {
  return sl_make_current(&part, side, SL_TO_READ);
}

/// Comes before the writing.
static inline sl_status sl_overwrite(sl_part part, int side) {
  sl_buffer *buffer = part.buffer;
  SL_TRY(sl_make_current(&part, side, SL_TO_OVERWRITE));
  SL_TRY(sl_make_stale(&part, sl_other(side)));
  buffer->stamp = ++buffer->ctx->stamps;
  return sl_finish_uploads(buffer->ctx, sl_memory_on(buffer, side));
}

static inline sl_status sl_need_on_host(sl_part part) { return sl_need(part, SL_HOST); }
static inline sl_status sl_need_on_device(sl_part part) { return sl_need(part, SL_DEVICE); }
static inline sl_status sl_overwrite_on_host(sl_part part) { return sl_overwrite(part, SL_HOST); }
static inline sl_status sl_overwrite_on_device(sl_part part) {
  return sl_overwrite(part, SL_DEVICE);
}

static inline sl_status sl_update_host(sl_buffer *buffer) {
  SL_TRY(sl_buffer_status(buffer));
  if (sl_stale_on(buffer, SL_HOST)->count == 0) return sl_provide_memory(buffer, SL_HOST);
  return sl_need_on_host(sl_whole(buffer));
}

/// Overwrites all of a buffer on the host, without the cost of working on boxes.
static inline sl_status sl_claim_for_host(sl_buffer *buffer) {
  SL_TRY(sl_provide_memory(buffer, SL_HOST));
  sl_renew(buffer, SL_HOST);
  return sl_finish_uploads(buffer->ctx, &buffer->host);
}

// Swaps.

/// Assigning whole structs would make freestanding code need memmove.
static inline void sl_exchange(void *a, void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    const char of_a = ((char *)a)[i];
    ((char *)a)[i] = ((char *)b)[i];
    ((char *)b)[i] = of_a;
  }
}

static inline void sl_exchange_memory(sl_buffer *a, sl_buffer *b, int side) {
  sl_memory *of_a = sl_memory_on(a, side);
  sl_memory *of_b = sl_memory_on(b, side);
  sl_exchange(of_a, of_b, sizeof *of_a);
  if (of_a->home != NULL) of_a->home->holder[side - 1] = a;
  if (of_b->home != NULL) of_b->home->holder[side - 1] = b;
}

/// Exchanges the contents of two buffers of one type and shape, and copies none of them.
static inline void sl_swap(sl_buffer *a, sl_buffer *b) {
  for (int side = SL_HOST; side <= SL_DEVICE; side++) {
    sl_exchange_memory(a, b, side);
    sl_boxes *of_a = sl_stale_on(a, side);
    sl_boxes *of_b = sl_stale_on(b, side);
    const int longer = of_a->count > of_b->count ? of_a->count : of_b->count;
    sl_exchange(of_a, of_b, offsetof(sl_boxes, box) + (size_t)longer * sizeof(sl_box));
  }
  a->stamp = ++a->ctx->stamps;
  b->stamp = ++b->ctx->stamps;
}

/// Copies within one side what of `box` is in none of the buffer's stale boxes from `start` on.
static inline sl_status sl_copy_current(sl_buffer *buffer, const sl_box *box, int start,
                                        sl_layout to, sl_layout from) {
  sl_box common, pieces[SL_MAX_PIECES];
  const int found = sl_find(sl_stale_on(buffer, to.side), start, box, &common);
  if (found < 0) return sl_copy_box(buffer, box, to, from);
  const int count = sl_cut(*box, &common, pieces);
  for (int i = 0; i < count; i++) SL_TRY(sl_copy_current(buffer, &pieces[i], found + 1, to, from));
  return SL_OK;
}

static inline sl_status sl_move(sl_buffer *buffer, int side, sl_memory *to, const sl_memory *from) {
  SL_TRY(sl_reserve(buffer->ctx, to, side, buffer->bytes));
  SL_TRY(sl_finish_uploads(buffer->ctx, to));
  return sl_copy_current(buffer, &buffer->whole, 0, sl_layout_of(to, side),
                         sl_layout_of(from, side));
}

static inline bool sl_has_current(sl_buffer *buffer, int side) {
  return buffer->ctx->sticky_error == SL_OK && sl_has_memory(buffer, side) &&
         sl_stale_elements(buffer, side) < sl_volume(&buffer->whole);
}

/// Gives a buffer back the caller's memory on one side. Both it and the holder keep their contents,
/// except that the temporaries of a call that is ending are dead.
static inline sl_status sl_bring_home(sl_buffer *buffer, int side, bool is_call_ending) {
  sl_buffer *holder = buffer->holder[side - 1];
  if (holder == NULL || holder == buffer) return SL_OK;
  const bool is_dead = is_call_ending && holder->call == buffer->ctx->calls;
  const bool moves_own = sl_has_current(buffer, side);
  const bool moves_holders = !is_dead && sl_has_current(holder, side);
  // First, so that the memory is home whatever fails.
  sl_exchange_memory(buffer, holder, side);
  sl_memory *home = sl_memory_on(buffer, side);
  sl_memory *away = sl_memory_on(holder, side);
  if (!moves_holders) return moves_own ? sl_move(buffer, side, home, away) : (sl_status)SL_OK;
  if (!moves_own) return sl_move(holder, side, away, home);
  sl_memory *spare = &buffer->ctx->spare[side - 1];
  sl_dense_strides(&buffer->whole, spare->stride);
  SL_TRY(sl_move(holder, side, spare, home));
  SL_TRY(sl_move(buffer, side, home, away));
  return sl_move(holder, side, away, spare);
}

/// Leaves a buffer with the memory that the caller gave it, and with none given to another.
static inline sl_status sl_restore(sl_buffer *buffer, bool is_call_ending) {
  for (int side = SL_HOST; side <= SL_DEVICE; side++) {
    const sl_memory *memory = sl_memory_on(buffer, side);
    SL_TRY(sl_bring_home(buffer, side, is_call_ending));
    while (memory->home != NULL && memory->home != buffer)
      SL_TRY(sl_bring_home(memory->home, side, is_call_ending));
  }
  return SL_OK;
}

/// The same for a buffer whose contents no longer matter.
static inline sl_status sl_discard(sl_buffer *buffer) {
  sl_renew(buffer, 0);
  return sl_restore(buffer, false);
}

/// Ends a call for a caller's buffer that was swapped. Temporaries that were swapped die here.
static inline sl_status sl_settle(sl_buffer *buffer) {
  sl_context *ctx = buffer->ctx;
  // Otherwise it would be in other memory at each launch of the graph.
  if (buffer->holder[SL_DEVICE - 1] == NULL && sl_is_captured(ctx))
    return sl_fail(ctx, SL_ERROR_ARGUMENT,
                   "to be captured, a call needs its outputs in your own device memory");
  SL_TRY(sl_restore(buffer, true));

  // The buffer keeps the device memory that it has, which may be a temporary's larger block.
  for (sl_buffer *slot = ctx->slots; slot != NULL; slot = slot->next) {
    if (slot->call == ctx->calls)
      SL_TRY(sl_reserve(ctx, &slot->device, SL_DEVICE, slot->most_device_bytes));
  }
  return ctx->sticky_error;
}

/// A call that fails settles nothing itself, and the caller may then free a plain pointer.
static inline void sl_abandon_call(sl_context *ctx) {
  for (sl_buffer *each = ctx->wrapped; each != NULL; each = each->next) {
    if (each->stamp_at_call != 0 && each->stamp_at_call != each->stamp) each->is_lost = true;
    each->stamp_at_call = 0;
    sl_restore(each, false);
    sl_finish_uploads(ctx, &each->host);
  }
  for (sl_buffer *each = ctx->slots; each != NULL; each = each->next) {
    sl_restore(each, false);
    sl_finish_uploads(ctx, &each->host);
  }
}

#endif
