// A call's arrays: the caller's, the context's own, and those that it lends to C functions.
#ifndef SLUICE_INTERNAL_CALLS_H
#define SLUICE_INTERNAL_CALLS_H

// Making buffers.

static inline sl_buffer *sl_create(sl_context *ctx, sl_buffer **list) {
  sl_buffer *buffer = (sl_buffer *)sl_allocate_zeroed(&ctx->host_allocator, sizeof(sl_buffer));
  if (buffer == NULL) return NULL;
  buffer->abi_version = SL_ABI_VERSION;
  buffer->ctx = ctx;
  buffer->next = *list;
  buffer->link = list;
  if (*list != NULL) (*list)->link = &buffer->next;
  return *list = buffer;
}

static inline void sl_delete(sl_buffer *buffer) {
  sl_context *ctx = buffer->ctx;
  sl_discard(buffer);
  *buffer->link = buffer->next;
  if (buffer->next != NULL) buffer->next->link = buffer->link;
  sl_drop(ctx, &buffer->host, SL_HOST);
  sl_drop(ctx, &buffer->device, SL_DEVICE);
  sl_drop(ctx, &buffer->key, SL_HOST);
  sl_free(ctx, buffer);
}

static inline void sl_release(sl_buffer *buffer) {
  if (buffer == NULL || buffer->abi_version != SL_ABI_VERSION || buffer->owner != NULL) return;
  sl_hand_over(buffer);
  sl_delete(buffer);
}

/// Makes the buffer a dense array of undefined contents, with nothing stale.
static inline sl_status sl_reshape(sl_buffer *buffer, sl_type type, int rank,
                                   const int64_t *extents) {
  sl_box whole = {{0}, {1, 1, 1, 1, 1, 1}};
  int64_t bytes = (int64_t)sl_element_bytes(type);
  for (int axis = 0; axis < rank; axis++) {
    if (extents[axis] < 0 || extents[axis] > SL_MAX_EXTENT)
      return sl_fail(buffer->ctx, SL_ERROR_SHAPE, "an extent is negative or too large");
    if (extents[axis] == 0) bytes = 0;
    whole.end[axis] = (int32_t)extents[axis];
  }
  for (int axis = 0; axis < rank && bytes != 0; axis++) {
    if (bytes > PTRDIFF_MAX / extents[axis])
      return sl_fail(buffer->ctx, SL_ERROR_SHAPE, "an array is larger than a pointer can reach");
    bytes *= extents[axis];
  }
  SL_TRY(sl_discard(buffer));
  buffer->type = type;
  buffer->rank = rank;
  buffer->whole = whole;
  buffer->bytes = (size_t)bytes;
  sl_dense_strides(&whole, buffer->host.stride);
  sl_dense_strides(&whole, buffer->device.stride);
  sl_renew(buffer, SL_HOST | SL_DEVICE);
  return SL_OK;
}

static inline bool sl_has_shape(const sl_buffer *buffer, sl_type type, int rank,
                                const int64_t *extents) {
  // A slot that was never shaped has no stamp.
  bool is_same = buffer->stamp != 0 && buffer->type == type && buffer->rank == rank;
  for (int axis = 0; is_same && axis < rank; axis++)
    is_same = sl_extent(buffer, axis) == extents[axis];
  return is_same;
}

static inline sl_status sl_set_strides(sl_buffer *buffer, int side, const int64_t *strides) {
  const int64_t most = PTRDIFF_MAX / (int64_t)sl_element_bytes(buffer->type);
  int64_t span = 1;
  for (int axis = buffer->rank - 1; strides != NULL && buffer->bytes > 0 && axis >= 0; axis--) {
    const int64_t extent = sl_extent(buffer, axis);
    if (extent == 1) continue;
    if (axis == buffer->rank - 1 ? strides[axis] != 1
                                 : strides[axis] < span || strides[axis] > most / extent) {
      return sl_report(buffer->ctx, SL_ERROR_ARGUMENT,
                       "the last stride must be 1, and each other must step past what it spans");
    }
    sl_memory_on(buffer, side)->stride[axis] = strides[axis];
    span += (extent - 1) * strides[axis];
  }
  return SL_OK;
}

/// Gives the buffer the caller's memory on one side, and the contents of that.
static inline sl_status sl_bind(sl_buffer *buffer, int side, const void *data) {
  sl_context *ctx = buffer->ctx;
  const sl_region region = sl_region_of(buffer, side);
  if (side == SL_DEVICE) SL_TRY(sl_require_device(ctx));
  if (buffer->bytes > 0) {
    if (data == NULL || (side == SL_HOST && (uintptr_t)data % region.element_bytes != 0))
      return sl_report(ctx, SL_ERROR_ARGUMENT, "the data is NULL, or not aligned for its type");
    if (side == SL_DEVICE &&
        !ctx->device.can_adopt(ctx, (void *)data, sl_span(&region), region.element_bytes))
      return sl_report(ctx, SL_ERROR_ARGUMENT,
                       "the device memory is misaligned, too small or of another context");
  }
  SL_TRY(sl_discard(buffer));
  sl_memory *memory = sl_memory_on(buffer, side);
  sl_drop(ctx, memory, side);
  memory->data = (void *)data;
  memory->capacity = SIZE_MAX;
  memory->home = buffer->holder[side - 1] = buffer;
  buffer->is_lost = false;
  sl_renew(buffer, side);
  sl_note_sharing(buffer);
  return SL_OK;
}

static inline sl_buffer *sl_wrap_on(sl_context *ctx, int side, const void *data, sl_type type,
                                    int rank, const int64_t *extents, const int64_t *strides) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return NULL;
  if (type < SL_BOOL || type > SL_F64 || rank < 1 || rank > SL_MAX_RANK || extents == NULL) {
    sl_report(ctx, SL_ERROR_ARGUMENT, "an array has a known element type, and 1 to 6 extents");
    return NULL;
  }
  sl_buffer *buffer = sl_create(ctx, &ctx->wrapped);
  if (buffer == NULL) {
    sl_report(ctx, SL_ERROR_MEMORY, "out of memory");
  } else if (sl_reshape(buffer, type, rank, extents) != SL_OK ||
             sl_set_strides(buffer, side, strides) != SL_OK ||
             sl_bind(buffer, side, data) != SL_OK) {
    sl_delete(buffer);
    return NULL;
  }
  return buffer;
}

static inline sl_buffer *sl_wrap(sl_context *ctx, const void *data, sl_type type, int rank,
                                 const int64_t *extents, const int64_t *strides) {
  return sl_wrap_on(ctx, SL_HOST, data, type, rank, extents, strides);
}

static inline sl_buffer *sl_wrap1d(sl_context *ctx, const void *data, sl_type type,
                                   int64_t length) {
  return sl_wrap(ctx, data, type, 1, &length, NULL);
}

static inline sl_buffer *sl_wrap2d(sl_context *ctx, const void *data, sl_type type, int64_t height,
                                   int64_t width) {
  const int64_t extents[] = {height, width};
  return sl_wrap(ctx, data, type, 2, extents, NULL);
}

static inline sl_buffer *sl_wrap3d(sl_context *ctx, const void *data, sl_type type, int64_t outer,
                                   int64_t middle, int64_t inner) {
  const int64_t extents[] = {outer, middle, inner};
  return sl_wrap(ctx, data, type, 3, extents, NULL);
}

static inline sl_buffer *sl_wrap_device(sl_context *ctx, void *memory, sl_type type, int rank,
                                        const int64_t *extents, const int64_t *strides) {
  return sl_wrap_on(ctx, SL_DEVICE, memory, type, rank, extents, strides);
}

/// The members of a DLTensor, with DLPack's own numbers for places and kinds.
static inline sl_buffer *sl_wrap_tensor(sl_context *ctx, void *data, uint64_t offset, int place,
                                        int device, int kind, int bits, int lanes, int rank,
                                        const int64_t *extents, const int64_t *strides) {
  enum { on_cpu = 1, on_cuda = 2, pinned_by_cuda = 3, on_opencl = 4, managed_by_cuda = 13 };
  static const uint8_t kinds[] = {6, 1, 0, 1, 0, 1, 0, 1, 0, 2, 2, 2};
  if (sl_context_status(ctx) != SL_OK) return NULL;
  sl_type type = SL_F64;
  while (type >= 0 &&
         (kinds[type] != kind || (int)sl_element_bytes(type) * 8 != bits || lanes != 1))
    type--;
  if (offset != 0) data = (char *)data + offset;
  if (place == on_cpu || place == pinned_by_cuda)
    return sl_wrap(ctx, data, type, rank, extents, strides);
  if (sl_require_device(ctx) != SL_OK) return NULL;
  // Every device reaches managed memory, and a cl_mem knows its own context.
  if (ctx->device.api == SL_API_CUDA && place == on_cuda && device != ctx->device.id) {
    sl_report(ctx, SL_ERROR_ARGUMENT, "the tensor is on another CUDA device than the context");
    return NULL;
  }
  if (ctx->device.api == SL_API_CUDA ? place == on_cuda || place == managed_by_cuda
                                     : place == on_opencl && offset == 0)
    return sl_wrap_device(ctx, data, type, rank, extents, strides);
  sl_report(ctx, SL_ERROR_ARGUMENT,
            "the tensor is on another kind of device, or starts inside a cl_mem");
  return NULL;
}

static inline sl_status sl_require_callers(const sl_buffer *buffer) {
  SL_TRY(sl_buffer_status(buffer));
  if (buffer->owner == NULL) return SL_OK;
  return sl_report(buffer->ctx, SL_ERROR_ARGUMENT, "the buffer belongs to a pipeline");
}

static inline sl_status sl_rebind_on(sl_buffer *buffer, int side, const void *data) {
  SL_TRY(sl_require_callers(buffer));
  // At the same address, the caller has put new contents there.
  if (data != sl_memory_on(buffer, side)->data) sl_hand_over(buffer);
  SL_TRY(sl_bind(buffer, side, data));
  return buffer->ctx->sticky_error;
}

static inline sl_status sl_rebind(sl_buffer *buffer, const void *data) {
  return sl_rebind_on(buffer, SL_HOST, data);
}

static inline sl_status sl_rebind_device(sl_buffer *buffer, void *memory) {
  return sl_rebind_on(buffer, SL_DEVICE, memory);
}

// Slots: the buffers that a context keeps from call to call. `owner` is a function's __func__.

static inline sl_status sl_find_slot(sl_context *ctx, const void *owner, int number,
                                     sl_buffer **slot) {
  SL_TRY(sl_context_status(ctx));
  for (*slot = ctx->slots; *slot != NULL; *slot = (*slot)->next) {
    if ((*slot)->owner == owner && (*slot)->number == number) return SL_OK;
  }
  *slot = sl_create(ctx, &ctx->slots);
  if (*slot == NULL) {
    sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
    return SL_ERROR_MEMORY;
  }
  (*slot)->owner = owner;
  (*slot)->number = number;
  (*slot)->call = UINT64_MAX;
  return SL_OK;
}

/// Gives a slot undefined contents. At the same shape it keeps whatever memory a swap left it.
static inline sl_status sl_clear_slot(sl_buffer *slot, sl_type type, int rank,
                                      const int64_t *extents, int sides) {
  if (!sl_has_shape(slot, type, rank, extents)) SL_TRY(sl_reshape(slot, type, rank, extents));
  sl_renew(slot, SL_HOST | SL_DEVICE);
  // What lives on the host alone is written without notice, perhaps under its forerunner's upload.
  if (sides == SL_HOST) SL_TRY(sl_finish_uploads(slot->ctx, &slot->host));
  if ((sides & SL_HOST) != 0) SL_TRY(sl_provide_memory(slot, SL_HOST));
  // A kernel finds the rows of an empty temporary too, and C allows no offset from NULL.
  if (sides == SL_HOST && slot->bytes == 0) SL_TRY(sl_reserve(slot->ctx, &slot->host, SL_HOST, 1));
  if ((sides & SL_DEVICE) != 0) SL_TRY(sl_provide_memory(slot, SL_DEVICE));
  if ((sides & SL_DEVICE) != 0 && slot->bytes > slot->most_device_bytes)
    slot->most_device_bytes = slot->bytes;
  return SL_OK;
}

static inline sl_status sl_temporary(sl_context *ctx, const void *owner, int number, sl_type type,
                                     int rank, const int64_t *extents, int sides,
                                     sl_buffer **buffer) {
  SL_TRY(sl_find_slot(ctx, owner, number, buffer));
  (*buffer)->call = ctx->calls;
  return sl_clear_slot(*buffer, type, rank, extents, sides);
}

static inline uint64_t sl_bits(const void *scalar, size_t bytes) {
  uint64_t bits = 0;
  memcpy(&bits, scalar, bytes);
  return bits;
}

/// Unique within the context, and new after each change to the buffer.
static inline uint64_t sl_stamp(const sl_buffer *buffer) { return buffer->stamp; }

/// A slot that keeps its contents while `key` and the shape stay the same.
static inline sl_status sl_cached(sl_context *ctx, const void *owner, int number, sl_type type,
                                  int rank, const int64_t *extents, int sides, const uint64_t *key,
                                  int key_count, sl_buffer **buffer, bool *is_current) {
  SL_TRY(sl_find_slot(ctx, owner, number, buffer));
  sl_buffer *slot = *buffer;
  // A graph may run after other calls, or never, so it neither trusts what is kept nor leaves any.
  *is_current = !sl_is_captured(ctx) && !ctx->has_captured && slot->kept_stamp == slot->stamp &&
                sl_has_shape(slot, type, rank, extents);
  SL_TRY(sl_reserve(ctx, &slot->key, SL_HOST, (size_t)key_count * sizeof *key));
  for (int i = 0; i < key_count; i++) {
    uint64_t *kept = (uint64_t *)slot->key.data + i;
    *is_current = *is_current && *kept == key[i];
    *kept = key[i];
  }
  if (*is_current) return SL_OK;
  slot->kept_stamp = 0;
  return sl_clear_slot(slot, type, rank, extents, sides);
}

/// Says that a cached buffer has been computed.
static inline void sl_keep(sl_buffer *buffer) { buffer->kept_stamp = buffer->stamp; }

/// A buffer for a plain pointer, whose device memory serves the next call too.
static inline sl_status sl_wrap_argument(sl_context *ctx, const void *owner, int number,
                                         const void *data, sl_type type, int rank,
                                         const int64_t *extents, sl_buffer **buffer) {
  SL_TRY(sl_find_slot(ctx, owner, number, buffer));
  SL_TRY(sl_reshape(*buffer, type, rank, extents));
  return sl_bind(*buffer, SL_HOST, data);
}

// An array of that rank as a kernel's arguments, from one side of its buffer.
#define SL_VIEW2(memory) (memory).data, (memory).stride[0]
#define SL_VIEW3(memory) SL_VIEW2(memory), (memory).stride[1]
#define SL_VIEW4(memory) SL_VIEW3(memory), (memory).stride[2]
#define SL_VIEW5(memory) SL_VIEW4(memory), (memory).stride[3]
#define SL_VIEW6(memory) SL_VIEW5(memory), (memory).stride[4]

// Records.

/// The attached buffer that shares host memory with `buffer`, or NULL.
static inline sl_buffer *sl_attached_over(sl_buffer *buffer) {
  sl_buffer *each = buffer->ctx->wrapped;
  while (each != NULL && !(each->is_attached && sl_share_memory(each, buffer, SL_HOST)))
    each = each->next;
  return each;
}

static inline sl_status sl_attach(sl_buffer *buffer) {
  SL_TRY(sl_require_callers(buffer));
  if (!buffer->is_attached && sl_attached_over(buffer) != NULL)
    return sl_report(buffer->ctx, SL_ERROR_ARGUMENT, "another buffer is attached to that memory");
  buffer->is_attached = true;
  return SL_OK;
}

static inline sl_status sl_finish_member(sl_buffer *buffer) {
  if (buffer->is_attached) return SL_OK;
  SL_TRY(sl_restore(buffer, false));
  SL_TRY(sl_update_host(buffer));
  return sl_finish_uploads(buffer->ctx, &buffer->host);
}

static inline sl_status sl_detach(sl_buffer *buffer) {
  SL_TRY(sl_require_callers(buffer));
  buffer->is_attached = false;
  SL_TRY(sl_require_contents(buffer));
  SL_TRY(sl_take_turn(buffer, SL_IN));
  return sl_finish_member(buffer);
}

/// The buffer for a record's pointer member: the attached one, or else one for this call.
static inline sl_status sl_member(sl_context *ctx, const char *owner, int number, const char *name,
                                  const void *data, sl_type type, int rank, const int64_t *extents,
                                  sl_buffer **buffer) {
  SL_TRY(sl_context_status(ctx));
  const sl_status status = sl_wrap_argument(ctx, owner, number, data, type, rank, extents, buffer);
  if (status == SL_ERROR_ARGUMENT)
    return sl_refuse(ctx, status, owner, name, " is NULL, or not aligned for its type", "");
  if (status == SL_ERROR_SHAPE)
    return sl_refuse(ctx, status, owner, name, " has an extent that is negative or too large", "");
  SL_TRY(status);
  sl_buffer *attached = sl_attached_over(*buffer);
  if (attached == NULL) return SL_OK;
  const sl_region region = sl_region_of(attached, SL_HOST);
  if (attached->host.data != data || !sl_has_shape(attached, type, rank, extents) ||
      sl_span(&region) != attached->bytes)
    return sl_refuse(ctx, SL_ERROR_SHAPE, owner, name,
                     " differs in type, shape or layout from the buffer attached to it", "");
  *buffer = attached;
  return SL_OK;
}

// Statements.

/// Room for each thread's line buffers, which serves until the next launch.
static inline sl_status sl_line_memory(sl_context *ctx, int threads, size_t bytes_each,
                                       char **memory) {
  sl_memory *spare = &ctx->spare[SL_HOST - 1];
  SL_TRY(sl_reserve(ctx, spare, SL_HOST, (size_t)threads * bytes_each));
  *memory = (char *)spare->data;
  return SL_OK;
}

static inline sl_status sl_zero(sl_buffer *buffer, int sides) {
  for (int side = SL_HOST; side <= SL_DEVICE; side++) {
    if ((sides & side) == 0) continue;
    sl_renew(buffer, side);
    SL_TRY(sl_overwrite(sl_whole(buffer), side));
    const sl_layout layout = sl_layout_of(sl_memory_on(buffer, side), side);
    const sl_layout nothing = {side, NULL, layout.stride, 0};
    SL_TRY(sl_copy_box(buffer, &buffer->whole, layout, nothing));
  }
  sl_renew(buffer, sides);
  return SL_OK;
}

static inline sl_status sl_assign(sl_buffer *to, sl_buffer *from, int side) {
  if (side == SL_EITHER) {
    const bool is_on_device = sl_stale_elements(from, SL_DEVICE) < sl_stale_elements(from, SL_HOST);
    side = is_on_device ? SL_DEVICE : SL_HOST;
  }
  SL_TRY(sl_need(sl_whole(from), side));
  if (to == from) return SL_OK;
  SL_TRY(sl_overwrite(sl_whole(to), side));
  return sl_copy_box(to, &to->whole, sl_layout_of(sl_memory_on(to, side), side),
                     sl_layout_of(sl_memory_on(from, side), side));
}

/// The value of one element, which is all that comes to the host. 0 after an error, which sticks.
#define SL_FETCH(type, ...) (*(const type *)sl_fetch(__VA_ARGS__))

static inline const void *sl_fetch(sl_buffer *buffer, ...) {
  static const uint64_t zero = 0;
  sl_part part = sl_whole(buffer);
  va_list indices;
  va_start(indices, buffer);
  for (int axis = 0; axis < buffer->rank; axis++) {
    const int64_t index = va_arg(indices, int32_t);
    part = sl_narrow(part, axis, index, index + 1);
  }
  va_end(indices);
  const sl_boxes *stale = sl_stale_on(buffer, SL_HOST);
  sl_status status = buffer->ctx->sticky_error;
  sl_box common;
  if (status == SL_OK) status = sl_provide_memory(buffer, SL_HOST);
  if (status == SL_OK && sl_find(stale, 0, &part.box, &common) >= 0) {
    // Making room in the list would copy more than fetching this element again does.
    const bool has_room = stale->count + 2 * buffer->rank - 1 <= SL_MAX_STALE;
    status = has_room ? sl_need_on_host(part) : sl_transfer(buffer, &common, SL_HOST);
  }
  if (status == SL_ERROR_ARGUMENT && sl_is_captured(buffer->ctx)) {
    buffer->ctx->is_fetch_refused = true;
  } else {
    buffer->ctx->sticky_error = status;
  }
  if (status != SL_OK || sl_volume(&part.box) == 0) return &zero;
  return (const char *)buffer->host.data +
         (size_t)sl_position(part.box.begin, buffer->host.stride) * sl_element_bytes(buffer->type);
}

// Lending.

/// The part's box in the buffer's own host memory, or NULL if it is not dense there.
static inline void *sl_in_place(const sl_part *part) {
  const sl_buffer *buffer = part->buffer;
  const int64_t *stride = buffer->host.stride;
  int axis = SL_MAX_RANK - 1;
  sl_even_run(&part->box, &axis, stride, 1, stride, 1);
  if (axis >= 0) return NULL;
  return (char *)buffer->host.data +
         (size_t)sl_position(part->box.begin, stride) * sl_element_bytes(buffer->type);
}

/// Copies a part to or from a dense array of its box.
static inline void sl_pack(const sl_part *part, void *array, bool unpacks) {
  int64_t strides[SL_MAX_RANK];
  sl_dense_strides(&part->box, strides);
  const sl_layout packed = {SL_HOST, array, strides, sl_position(part->box.begin, strides)};
  const sl_layout own = sl_layout_of(&part->buffer->host, SL_HOST);
  sl_box boxes[SL_MAX_PIECES];
  const int count = sl_boxes_of(part, boxes);
  for (int i = 0; i < count; i++)
    sl_copy_box(part->buffer, &boxes[i], unpacks ? own : packed, unpacks ? packed : own);
}

/// A dense host array for a C function, never NULL. Nothing is transferred.
static inline sl_status sl_lend(sl_part part, const void *owner, int number, bool must_copy,
                                void **array) {
  sl_buffer *buffer = part.buffer;
  const size_t bytes = (size_t)sl_volume(&part.box) * sl_element_bytes(buffer->type);
  SL_TRY(sl_provide_memory(buffer, SL_HOST));
  *array = must_copy || bytes == 0 ? NULL : sl_in_place(&part);
  if (*array != NULL) return SL_OK;
  sl_buffer *slot = NULL;
  SL_TRY(sl_find_slot(buffer->ctx, owner, number, &slot));
  SL_TRY(sl_reserve(buffer->ctx, &slot->host, SL_HOST, bytes > 0 ? bytes : 1));
  *array = slot->host.data;
  sl_pack(&part, *array, false);
  return SL_OK;
}

static inline void sl_take_back(sl_part part, void *array) {
  if (sl_volume(&part.box) > 0 && array != sl_in_place(&part)) sl_pack(&part, array, true);
}

#endif
