// Reads at any places in an array. vgather reaches only VTCM, so each worker keeps a patch of the
// array there, and takes another when a vector's lanes leave it.
#ifndef SLUICE_INTERNAL_HVX_PATCHES_H
#define SLUICE_INTERNAL_HVX_PATCHES_H

/// An array as rows of elements. With a `width` of 0, no part of it is ever copied.
typedef struct {
  const void *start;
  int32_t height;
  int32_t width;
  int32_t stride;
  int32_t element_bytes;
} sl_hvx_plane;

/// It fits in one vector of a worker's own memory.
typedef struct __attribute__((may_alias)) {
  sl_hvx_plane plane;
  /// vgather's results land in the first vector, and the patch follows. NULL with no VTCM.
  HVX_Vector *vtcm;
  int32_t room;
  /// The patch's rows and columns, ends included, in the plane that is `offset` elements on.
  int32_t offset;
  int32_t top;
  int32_t bottom;
  int32_t left;
  int32_t right;
  /// The bytes from one of its rows to the next.
  int32_t pitch;
} sl_hvx_patch;

/// A kernel's first patch has half of the worker's VTCM, its second a quarter, and so on.
static SL_INLINE void sl_hvx_start_patch(HVX_Vector *state, sl_hvx_worker worker, int32_t number,
                                         sl_hvx_plane plane) {
  const int32_t bytes = worker.vtcm_bytes >> (number + 1) & ~127;
  const sl_hvx_patch patch = {
      .plane = plane,
      .vtcm = bytes > 128 && plane.width > 0 ? (HVX_Vector *)(worker.vtcm + bytes) : NULL,
      .room = bytes - 128,
      .bottom = -1};
  *(sl_hvx_patch *)state = patch;
}

/// Gives the patch those rows and columns and a margin, if it has room for them.
static inline bool sl_hvx_fit_patch(sl_hvx_patch *patch, int32_t top, int32_t bottom, int32_t left,
                                    int32_t right, int32_t margin) {
  const sl_hvx_plane plane = patch->plane;
  top = (int32_t)sl_clip(top - margin, 0, top);
  left = (int32_t)sl_clip(left - margin, 0, left);
  bottom = (int32_t)sl_clip((int64_t)bottom + margin, 0, plane.height - 1);
  right = (int32_t)sl_clip((int64_t)right + margin, 0, plane.width - 1);
  const int64_t pitch = ((int64_t)(right - left + 1) * plane.element_bytes + 127) & ~127;
  // A row's number is multiplied by a halfword.
  if ((bottom > top && pitch > INT16_MAX) || pitch * (bottom - top + 1) > patch->room) return false;
  patch->top = top;
  patch->bottom = bottom;
  patch->left = left;
  patch->right = right;
  patch->pitch = (int32_t)pitch;
  return true;
}

/// Tries to keep what the patch had too, since the next row of the tile will need that again.
static __attribute__((noinline, unused)) bool sl_hvx_move_patch(sl_hvx_patch *patch, int32_t offset,
                                                                HVX_Vector tops, HVX_Vector bottoms,
                                                                HVX_Vector lefts,
                                                                HVX_Vector rights) {
  enum { margin = 40 };
  const int32_t top = sl_hvx_least_word(tops);
  const int32_t bottom = ~sl_hvx_least_word(~bottoms);
  const int32_t left = sl_hvx_least_word(lefts);
  const int32_t right = ~sl_hvx_least_word(~rights);
  const bool grows =
      offset == patch->offset && patch->bottom >= 0 &&
      sl_hvx_fit_patch(patch, (int32_t)sl_clip(patch->top + margin, 0, top),
                       (int32_t)sl_clip(patch->bottom - margin, bottom, INT32_MAX),
                       (int32_t)sl_clip(patch->left + margin, 0, left),
                       (int32_t)sl_clip(patch->right - margin, right, INT32_MAX), margin);
  if (!grows && !sl_hvx_fit_patch(patch, top, bottom, left, right, margin) &&
      !sl_hvx_fit_patch(patch, top, bottom, left, right, margin / 8))
    return false;
  patch->offset = offset;
  const sl_hvx_plane plane = patch->plane;
  const int32_t bytes = plane.element_bytes;
  const int32_t height = patch->bottom - patch->top + 1;
  const int32_t vectors = patch->pitch >> 7;
  const char *first = (const char *)plane.start + (offset + patch->top * plane.stride) * bytes;
  for (int32_t i = 0; i < vectors; i++) {
    const int32_t byte = patch->left * bytes + 128 * i;
    HVX_Vector *restrict to = patch->vtcm + 1 + i;
#pragma nounroll
    for (int32_t row = 0; row < height; row++)
      to[row * vectors] =
          sl_hvx_load(first + row * plane.stride * bytes, byte, plane.width * bytes);
  }
  return true;
}

/// Whether the patch has, or has now been given, the elements between those rows and columns.
static SL_INLINE bool sl_hvx_cover(HVX_Vector *state, int32_t offset, HVX_Vector tops,
                                   HVX_Vector bottoms, HVX_Vector lefts, HVX_Vector rights) {
  sl_hvx_patch *patch = (sl_hvx_patch *)state;
  if (patch->vtcm == NULL) return false;
  const HVX_Vector gaps = (tops - patch->top) | (patch->bottom - bottoms) | (lefts - patch->left) |
                          (patch->right - rights);
  const HVX_Vector misses = Q6_Vw_prefixsum_Q(Q6_Q_vcmp_gt_VwVw(Q6_V_vzero(), gaps));
  if (SL_RARELY(Q6_R_vextract_VR(misses, 124) != 0 || offset != patch->offset))
    return sl_hvx_move_patch(patch, offset, tops, bottoms, lefts, rights);
  return true;
}

/// In the low bytes of each word, the element at that row and column.
static SL_INLINE HVX_Vector sl_hvx_gather_from(const HVX_Vector *state, bool is_covered,
                                               int32_t offset, HVX_Vector rows, HVX_Vector columns,
                                               int32_t bytes) {
  const sl_hvx_patch *patch = (const sl_hvx_patch *)state;
  if (!is_covered) {
    const HVX_Vector stride = Q6_V_vsplat_R(patch->plane.stride);
    const HVX_Vector starts =
        Q6_Vw_vmpyieacc_VwVwVuh(Q6_Vw_vmpyieo_VhVh(rows, stride), rows, stride);
    return sl_hvx_gather((const char *)patch->plane.start + offset * bytes, starts + columns,
                         bytes);
  }
  const HVX_Vector at = Q6_Vw_vmpyiacc_VwVwRh((columns - patch->left) * bytes, rows - patch->top,
                                              sl_hvx_halfword(patch->pitch));
  Q6_vgather_ARMVw(patch->vtcm, (int32_t)(uintptr_t)(patch->vtcm + 1), patch->room - 1, at & ~3);
  const HVX_Vector words = *(volatile HVX_Vector *)patch->vtcm;
  return bytes == 4 ? words : Q6_Vw_vlsr_VwVw(words, (at & 3) << 3);
}

#endif
