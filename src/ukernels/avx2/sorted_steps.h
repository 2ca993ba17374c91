// Sorts the steps of a panel into the classes of xnn_step_class, and multiplies class by class.
#ifndef XNN_UKERNELS_AVX2_SORTED_STEPS_H_
#define XNN_UKERNELS_AVX2_SORTED_STEPS_H_

#include "src/ukernels/quantized_steps.h"

#define PAIR_LIMIT 128  // Times 255, it fits 16 bits.

// The halves of lanes in which two steps together could overflow.
XNN_INLINE vi16 overflowing(vi32 first, vi32 second) {
  const vi32 ones = vi32_splat(0x01010101);
  const vi16 total = vi16_dot_pairs(ones, first) + vi16_dot_pairs(ones, second);
  const vi16 positive =
      vi16_dot_pairs(ones, first & (vi32)((vi8)first > 0)) + vi16_dot_pairs(ones, second & (vi32)((vi8)second > 0));
  return (positive > PAIR_LIMIT) | (positive - total > PAIR_LIMIT);
}

XNN_INLINE vi32 negated_where(vi32 mask, vi32 weights) { return (vi32)((vu8)(weights ^ mask) - (vu8)mask); }

// Gives all vectors one mask, if that makes none overflow. The values then need inverting only once.
static bool share_mask(size_t nv, const vi32* weights, vi32* masks) {
  vi32 shared = {}, faults = {};
  for (size_t j = 0; j < nv; j++) shared |= masks[j];
  for (size_t j = 0; j < nv; j++) {
    faults |= (vi32)overflowing(negated_where(shared, weights[j]), (vi32){});
    faults |= shared & (vi32)((vi8)weights[j] == INT8_MIN);
  }
  if (vmask_any(faults != 0)) return false;
  for (size_t j = 0; j < nv; j++) masks[j] = shared;
  return true;
}

// With a mask m of 255 or 0, w * x is w * m plus w or -w times x ^ m. Weights of opposite signs never overflow.
static enum xnn_step_class prepare_step(size_t nv, vi32* weights, vi32* masks, vi32* terms) {
  vi32 overflows = {}, both_lowest = {};
  for (size_t j = 0; j < nv; j++) {
    const vi16 w = (vi16)weights[j], over = overflowing(weights[j], (vi32){});
    masks[j] = (vi32)(over & (((w & 0xFF) == 0x80) ^ 0xFF));
    overflows |= (vi32)over;
    both_lowest |= (vi32)((vu16)w == 0x8080);
  }
  if (!vmask_any(overflows != 0)) return xnn_steps_plain;
  if (vmask_any(both_lowest != 0)) return xnn_steps_in_halves;
  const bool shares = share_mask(nv, weights, masks);
  for (size_t j = 0; j < nv; j++) {
    terms[j] = vi32_dot(terms[j], masks[j], weights[j]);
    weights[j] = negated_where(masks[j], weights[j]);
  }
  return shares ? xnn_steps_inverted_once : xnn_steps_inverted;
}

static bool can_join(size_t nv, const vi32* first, const vi32* second) {
  vi32 overflows = {};
  for (size_t j = 0; j < nv; j++) overflows |= (vi32)overflowing(first[j], second[j]);
  return !vmask_any(overflows != 0);
}

// Lists the steps of each class, and then a -1. The list runs backwards.
static int32_t* list_steps(const uint8_t* classes, size_t steps, int32_t* list) {
  for (int form = 0; form < xnn_step_classes; form++) {
    for (size_t i = 0; i < steps; i++) {
      list[-1] = (int32_t)i;
      list -= classes[i] == form;
    }
    *--list = -1;
  }
  return list;
}

// From its end backwards, a panel has the distance from a weight to its mask, and then the list of each run.
static void sort(const struct xnn_quantized_tile* tile, size_t runs, size_t steps, void* panel, size_t panel_bytes) {
  const size_t nv = tile->nr / VLANES, room = xnn_sorted_bytes(runs, steps, tile->nr);
  vi32* terms = memset(xnn_at(panel, panel_bytes - room), 0, room);
  vi32 *weights = (vi32*)panel + xnn_header_fields(tile->kind) * nv, *masks = terms + nv;
  if (tile->kind == xnn_sums_to_bytes) terms = panel;
  uint8_t* classes = (uint8_t*)(masks + runs * steps * nv);
  int32_t* list = xnn_at(panel, panel_bytes);
  *--list = (int32_t)(masks - weights) * VBYTES;
  for (; runs != 0; runs--, weights += steps * nv, masks += steps * nv) {
    for (size_t i = 0, single = SIZE_MAX; i < steps; i++) {
      classes[i] = prepare_step(nv, weights + i * nv, masks + i * nv, terms);
      if (classes[i] != xnn_steps_plain) continue;
      const bool joins = single != SIZE_MAX && can_join(nv, weights + single * nv, weights + i * nv);
      if (joins) classes[single] = classes[i] = xnn_steps_joined;
      single = joins ? SIZE_MAX : i;
    }
    list = list_steps(classes, steps, list);
  }
}

// Takes a step of any class but the last. The `second` is the one that it is joined with.
XNN_INLINE void multiply_pairs(const struct shape s, const enum xnn_step_class form, vi32* sums, const char* const* a,
                               ptrdiff_t step, ptrdiff_t second, const char* weights, const char* masks) {
  vi32 b[MAX_TILE_VECTORS], m[MAX_TILE_VECTORS] = {};
  const int mask_count = form == xnn_steps_inverted ? s.nv : form == xnn_steps_inverted_once;
  XNN_UNROLL for (int j = 0; j < s.nv; j++) {
    b[j] = vbytes_load(weights + (step * s.nv + j) * VBYTES);
    m[j] = j < mask_count ? vbytes_load(masks + (step * s.nv + j) * VBYTES) : m[0];
    if (s.mr > 1) vi32_hold(&b[j]);
    if (s.mr > 1 && j < mask_count) vi32_hold(&m[j]);
  }
  weights += second * s.nv * VBYTES;
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    if (form == xnn_steps_joined && s.nv > 1) weights = xnn_opaque(weights);  // There are no registers to keep them in.
    const vi32 x = vi32_splat(load_i32(a[i] + 4 * step)), second_x = vi32_splat(load_i32(a[i] + 4 * second));
    XNN_UNROLL for (int j = 0; j < s.nv; j++) {
      vi16 pairs = vi16_dot_pairs(x ^ m[j], b[j]);
      if (form == xnn_steps_joined) pairs += vi16_dot_pairs(second_x, vbytes_load(weights + j * VBYTES));
      sums[i * s.nv + j] = vi32_add_pairs(sums[i * s.nv + j], pairs, 1);
    }
  }
}

// Returns the list that follows.
XNN_INLINE const int32_t* multiply_listed(const struct shape s, vi32* sums, const char* const* a, const int32_t* list,
                                          const char* weights, const char* masks) {
  XNN_UNROLL for (int form = 0; form < xnn_steps_in_halves; form++) {
    for (ptrdiff_t step; (step = *--list) >= 0;) {
      multiply_pairs(s, form, sums, a, step, form == xnn_steps_joined ? *--list : 0, weights, masks);
    }
  }
  for (ptrdiff_t step; !XNN_LIKELY((step = *--list) < 0);) {
    multiply_step(s, sums, a, 4 * step, weights + step * s.nv * VBYTES, 0);
  }
  return list;
}

// Returns what follows the weights.
XNN_INLINE const char* multiply_sorted(const struct shape s, vi32* sums, const char* const* rows,
                                       const struct xnn_quantized_gemm_args* g, const char* panel,
                                       const char* weights) {
  const int32_t* list = (const int32_t*)(panel + g->panel_stride);
  const size_t to_masks = (size_t)*--list;
  if (s.kind != xnn_sums_to_bytes) {
    const vi32* terms = (const vi32*)(weights + to_masks) - s.nv;
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = vi32_add(sums[i], terms[i % s.nv]);
  }
  size_t r = 0;
  do {
    const char* a[MAX_TILE_ROWS];
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_opaque(rows[i] + g->a.run_offsets[r]);
    list = multiply_listed(s, sums, a, list, weights, weights + to_masks);
    weights += g->steps * s.nv * VBYTES;
  } while (++r < g->runs);
  return weights;
}

#endif  // XNN_UKERNELS_AVX2_SORTED_STEPS_H_
