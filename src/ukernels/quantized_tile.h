// The integer GEMM loop, for any tile shape.
#ifndef XNN_UKERNELS_QUANTIZED_TILE_H_
#define XNN_UKERNELS_QUANTIZED_TILE_H_

#include "src/params/quantized_gemm.h"
#include "src/ukernels/epilogue.h"
#include "src/ukernels/opaque.h"
#include "src/ukernels/requantize.h"
#include "src/ukernels/simd/by_lane.h"

#define MAX_TILE_ROWS 8
#define MAX_TILE_VECTORS 4  // That one vector of bytes holds. Only Arm has a wider tile.
#define STREAMED_BYTES 131072
#define PREFETCH_BYTES 8192
#define TAKES_F16_SCALES (VLANES >= 8 || VBY_LANE)  // An instruction widens them.

// Always constant. A tile is mr rows of nv vectors.
struct shape {
  enum xnn_sums_kind kind;
  int bits, mr, nv;
};

// Of one vector of weights as it is stored, which with 4 bits serves two steps.
XNN_INLINE size_t stored_bytes(const int bits) { return bits == 16 ? VBYTES : VLANES * VDOT_DEPTH; }

XNN_INLINE vi32 load_weights(const int bits, const void* p, const int half) {
  vi32 v = vbytes_load_n(p, stored_bytes(bits));
  if (bits == 4 && VBY_LANE) v = (vi32)(half == 0 ? (vu8)v << 4 : (vu8)v & 0xF0);  // x86 has no shift of bytes.
  if (bits == 4 && !VBY_LANE) v = (vi32)((half == 0 ? (vu32)v << 4 : (vu32)v) & 0xF0F0F0F0);
  return VDOT_DEPTH == 2 && bits != 16 ? vi16_widen(xnn_i8, v) : v;
}

// Whether the weights are so many that they are seldom in L2, where prefetching would only cost time.
XNN_INLINE bool streams(const struct shape s, const struct xnn_quantized_gemm_args* g) {
  return g->n * g->panel_stride >= (size_t)STREAMED_BYTES * s.nv * VLANES;
}

XNN_INLINE void prefetch_weights(const char* weights, const size_t bytes) {
  XNN_UNROLL for (size_t i = 0; i < bytes; i += XNN_CACHE_LINE) __builtin_prefetch(xnn_at(weights, PREFETCH_BYTES + i));
}

XNN_INLINE void find_rows(const struct shape s, const struct xnn_rows* rows, size_t row, const char** a) {
  if (rows->row_offsets != NULL) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_at(rows->data, rows->row_offsets[row + i]);
  } else {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_at(rows->data, (row + i) * rows->stride);
  }
}

#if VDOT_SQUARES

#define JOINT_STEPS 2

// Turns each two rows of sums into squares, of the even and of the odd columns of each vector, or back. One row
// makes squares with itself.
XNN_INLINE void regroup_sums(const struct shape s, vi32* sums, const bool to_squares) {
  XNN_UNROLL for (int i = 0; i < s.mr; i += 2) {
    XNN_UNROLL for (int j = i * s.nv; j < (i + 1) * s.nv; j++) {
      const vf32 a = (vf32)sums[j], b = to_squares && s.mr == 1 ? a : (vf32)sums[j + s.nv];
      sums[j] = (vi32)(to_squares ? vf32_evens(a, b) : vf32_zip_low(a, b));
      sums[j + s.nv] = (vi32)(to_squares ? vf32_odds(a, b) : vf32_zip_high(a, b));
    }
  }
}

// Takes two steps, whose weights the packing has mixed, or one: then zeros in the rows mask every other column.
XNN_INLINE void multiply_steps(const struct shape s, const int steps, vi32* sums, const char* const* a, size_t offset,
                               const char* weights) {
  XNN_UNROLL for (int half = 0; half < 2; half++) {
    vi32 x[MAX_TILE_ROWS / 2];
    XNN_UNROLL for (int i = 0; i < s.mr; i += 2) {
      const char *first = a[i] + offset, *second = a[s.mr == 1 ? 0 : i + 1] + offset;
      x[i / 2] = steps == 1 ? vi32_padded_rows(half, first, second)
                            : vblocks_zip(8, false, vbytes_load_half(first), vbytes_load_half(second));
    }
    // Weights are loaded one vector ahead, which lets gcc pair the loads.
    const char* first = weights + (steps == 2 && s.bits == 8 ? half * s.nv : 0) * VBYTES;
    vi32 next = load_weights(s.bits, first, half);
    XNN_UNROLL for (int j = 0; j < s.nv; j++) {
      const vi32 b = next;
      if (j + 1 < s.nv) next = load_weights(s.bits, first + (j + 1) * VBYTES, half);
      XNN_UNROLL for (int i = 0; i < s.mr; i += 2) {
        sums[(i + half) * s.nv + j] = vi32_dot_square(sums[(i + half) * s.nv + j], x[i / 2], b);
      }
    }
  }
}

#elif VBY_LANE

#define JOINT_STEPS VLANES

// Takes steps whose values one load fetches from each row.
XNN_INLINE void multiply_steps(const struct shape s, const int steps, vi32* sums, const char* const* a, size_t offset,
                               const char* weights) {
  const int halves = s.bits == 4 ? 2 : 1;
  vi32 x[MAX_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    x[i] = steps == 1 ? vi32_splat(load_i32(a[i] + offset)) : vbytes_load_n(a[i] + offset, steps * 4);
  }
  // Weights are loaded one vector ahead, for the cores that run in order.
  vi32 next = load_weights(s.bits, weights, 0);
  XNN_UNROLL for (int turn = 1; turn <= steps * s.nv; turn++) {
    const int step = (turn - 1) / s.nv, j = (turn - 1) % s.nv, ahead = turn / s.nv / halves * s.nv + turn % s.nv;
    const vi32 b = next;
    if (turn < steps * s.nv) next = load_weights(s.bits, weights + ahead * stored_bytes(s.bits), turn / s.nv % halves);
    XNN_UNROLL for (int i = 0; i < s.mr; i++) sums[i * s.nv + j] = vi32_dot_lane(sums[i * s.nv + j], x[i], step, b);
  }
}

#else

XNN_INLINE void multiply_rows(const struct shape s, vi32* sums, const char* const* a, size_t offset, const vi32* b) {
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    int32_t values;
    memcpy(&values, a[i] + offset, sizeof values);
    XNN_UNROLL for (int j = 0; j < s.nv; j++) {
      const vi32 sum = sums[i * s.nv + j], x = vi32_splat(values);
      sums[i * s.nv + j] =
          s.bits == 4 && s.mr > 1 && s.nv > 1 ? vi32_dot_at_once(sum, x, b[j]) : vi32_dot(sum, x, b[j]);
    }
  }
}

XNN_INLINE void multiply_step(const struct shape s, vi32* sums, const char* const* a, size_t offset,
                              const char* weights, const int half) {
  if (half == 1 && s.mr > 1 && s.nv > 1) weights = opaque_pointer(weights);  // There are no registers to keep them in.
  vi32 b[MAX_TILE_VECTORS];
  XNN_UNROLL for (int j = 0; j < s.nv; j++) {
    b[j] = load_weights(s.bits, weights + j * stored_bytes(s.bits), half);
    if (s.mr > 1) vi32_hold(&b[j]);
  }
  multiply_rows(s, sums, a, offset, b);
}

#endif

#if !VDOT_SQUARES
XNN_INLINE void regroup_sums(const struct shape s, const vi32* sums, const bool to_squares) {
  (void)s, (void)sums, (void)to_squares;
}
#endif

// The outliers that follow a panel's weights, or NULL if it has none.
XNN_INLINE const struct xnn_outliers* outliers_at(const struct xnn_quantized_gemm_args* g, const void* end) {
  return g->has_outliers && ((const struct xnn_outliers*)end)->count != 0 ? end : NULL;
}

XNN_INLINE void add_outliers(const struct shape s, vi32* sums, const char* const* a,
                             const struct xnn_quantized_gemm_args* g, const struct xnn_outliers* outliers) {
  if (outliers == NULL) return;
  const char* weights = (const char*)(outliers + 1);
  size_t i = 0;
  do {
    const size_t offset = g->a.run_offsets[outliers->runs[i]] + outliers->offsets[i];
#if VBY_LANE
    multiply_steps(s, 1, sums, a, offset, weights);
#else
    multiply_step(s, sums, a, offset, weights, 0);
#endif
    weights += s.nv * stored_bytes(s.bits);
  } while (++i < outliers->count);
}

#if VBY_LANE

// Returns the weights that follow. Arm cores forward a sum to the next dot product at once, so one row needs no care.
XNN_INLINE const char* multiply_run(const struct shape s, vi32* sums, const char* const* a, size_t offset, size_t steps,
                                    const char* weights, size_t ahead) {
  (void)ahead;
  const int halves = s.bits == 4 ? 2 : 1;
  const size_t stored = s.nv * stored_bytes(s.bits);
  for (const size_t end = offset + steps / JOINT_STEPS * JOINT_STEPS * 4; offset != end; offset += JOINT_STEPS * 4) {
    multiply_steps(s, JOINT_STEPS, sums, a, offset, weights);
    weights += JOINT_STEPS / halves * stored;
  }
  if (JOINT_STEPS > 2 && (steps & 2)) {
    multiply_steps(s, 2, sums, a, offset, weights);
    offset += 2 * 4;
    weights += 2 / halves * stored;
  }
  if (halves == 2 || !(steps & 1)) return weights;
  multiply_steps(s, 1, sums, a, offset, weights);
  return weights + stored;
}

#else

// One row has too few sums to hide the latency of a dot product, so its steps take turns on several sets of them.
XNN_INLINE const char* multiply_one_row(const struct shape s, vi32* sums, const char* const* a, size_t* offset,
                                        size_t end, const char* weights, bool prefetches) {
  const int sets = s.nv >= 3 ? 2 : 4, halves = s.bits == 4 ? 2 : 1;
  const size_t bytes = sets / halves * s.nv * stored_bytes(s.bits);
  vi32 partial[2 * MAX_TILE_VECTORS] = {0};
  for (; end - *offset >= (size_t)sets * 4; weights += bytes) {
    if (prefetches) prefetch_weights(weights, bytes);
    XNN_UNROLL for (int i = 0; i < sets; i++, *offset += 4) {
      multiply_step(s, partial + i * s.nv, a, *offset, weights + i / halves * s.nv * stored_bytes(s.bits), i % halves);
    }
  }
  XNN_UNROLL for (int i = 0; i < sets * s.nv; i++) sums[i % s.nv] = vi32_add(sums[i % s.nv], partial[i]);
  return weights;
}

// Takes at least one step, and returns the weights that follow.
XNN_INLINE const char* multiply_run(const struct shape s, vi32* sums, const char* const* a, size_t offset, size_t steps,
                                    const char* weights, size_t ahead) {
  const int halves = s.bits == 4 ? 2 : 1;
  const size_t end = offset + steps * 4;
  if (s.mr == 1 && (s.kind != xnn_sums_in_blocks || ahead != 0)) {
    weights = multiply_one_row(s, sums, a, &offset, end, weights, ahead != 0);
    if (offset == end) return weights;
  }
  do {
    if (VREGISTERS == 32 && s.nv == 4 && s.mr > 2) __builtin_prefetch(weights + ahead, 0, 2);
    XNN_UNROLL for (int half = 0; half < halves; half++, offset += 4) multiply_step(s, sums, a, offset, weights, half);
    weights += s.nv * stored_bytes(s.bits);
  } while (offset != end);
  return weights;
}

#endif

// How far from its weights a tile prefetches. Tall ones take turns at the vectors of each step of the next panel.
XNN_INLINE size_t ahead_of(const struct shape s, const struct xnn_quantized_gemm_args* g, size_t row) {
  return s.mr == 1 ? streams(s, g) : g->panel_stride + row / s.mr % s.nv * VBYTES;
}

XNN_INLINE vi32 header_field(const struct shape s, const char* panel, const int field, const int j) {
  return vbytes_load(panel + (size_t)(field * s.nv + j) * VBYTES);
}

XNN_INLINE void start_sums(const struct shape s, vi32* sums, const struct xnn_quantized_gemm_args* g, size_t row,
                           const char* panel) {
  // On Arm, loading each row's first terms is cheaper than copying them.
  if (VBY_LANE && s.kind == xnn_sums_to_bytes && XNN_LIKELY(g->row_terms == NULL)) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      if (i % s.nv == 0) panel = xnn_opaque(panel);
      sums[i] = header_field(s, panel, 0, i % s.nv);
    }
    return;
  }
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = header_field(s, panel, 0, i % s.nv);
  if (s.kind == xnn_sums_to_floats && g->row_scales != NULL) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      sums[i] = (vi32)((vu32)sums[i] * (uint32_t)g->row_zero_points[row + i / s.nv]);
    }
  }
  if (g->row_terms != NULL) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] =
        vi32_add(sums[i], vi32_splat(g->row_terms[row + i / s.nv]));
  }
}

// A vector of bytes holds the results of as many rows as fit.
XNN_INLINE int rows_per_vector(const struct shape s) { return s.nv >= 3 ? 1 : 4 / s.nv; }

// How the bytes of a panel are stored.
struct byte_layout {
  size_t columns;
  bool joined;  // The rows in a vector are adjacent in the output, and `order` has closed the gaps between them.
  vi32 order;
};

XNN_INLINE struct byte_layout byte_layout_of(const struct shape s, const struct xnn_quantized_gemm_args* g,
                                             size_t column) {
  const size_t columns = xnn_min(g->n - column, (size_t)s.nv * VLANES), stride = g->epilogue.output_stride;
  const bool joined =
      rows_per_vector(s) > 1 && columns == stride && (VMASKED ? columns % 4 == 0 : columns == (size_t)s.nv * VLANES);
  vi32 lanes = vi32_iota();
  if (VMASKED && joined) {
    const int32_t used = (int32_t)columns / 4;
    XNN_UNROLL for (int i = 1; i < rows_per_vector(s); i++) lanes -=
        (vi32_iota() >= i * used) * (s.nv * VLANES / 4 - used);
  }
  return (struct byte_layout){columns, joined, vi32_packed_lane(lanes & (VLANES - 1))};
}

#if !VMASKED
// Out of line, because partial stores take many instructions where there are no masks.
XNN_NOINLINE void store_spilled_bytes(int rows, size_t pitch, const void* bytes, size_t columns, char* output,
                                      size_t stride) {
  for (int i = 0; i < rows; i++) copy_short(output + i * stride, xnn_at(bytes, i * pitch), columns);
}
#endif

XNN_INLINE void store_bytes(const struct shape s, const vi32* bytes, const struct byte_layout* layout, char* output,
                            size_t stride) {
  const int share = rows_per_vector(s);
  const size_t pitch = VBYTES / share;
  if (share > 1 && s.mr > 1 && layout->joined) {
    XNN_UNROLL for (int i = 0; i < s.mr; i += share, output += share * stride) {
      vbytes_store_n(output, bytes[i / share], xnn_min(share, s.mr - i) * (VMASKED ? layout->columns : pitch));
    }
    return;
  }
#if VMASKED
  // The next operator reads one row at once, and a masked store is not forwarded.
  if (s.mr == 1 && s.nv == 4 && layout->columns == VBYTES) {
    vbytes_store(output, bytes[0]);
    return;
  }
  XNN_UNROLL for (int i = 0; i < s.mr; i++, output += stride) {
    const size_t skipped = i % share * pitch;
    vbytes_store_masked(xnn_at(output, -skipped), vbyte_mask_of(0, layout->columns) << skipped, bytes[i / share]);
  }
#else
  vi32 spilled[MAX_TILE_ROWS];
  if (XNN_LIKELY(layout->columns == (size_t)s.nv * VLANES)) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++, output += stride) {
      const vi32 rows = bytes[i / share];
      memcpy(output, (const char*)&rows + i % share * pitch, (size_t)s.nv * VLANES);
    }
  } else {
    XNN_UNROLL for (int i = 0; i < s.mr; i += share) spilled[i / share] = bytes[i / share];
    store_spilled_bytes(s.mr, pitch, spilled, layout->columns, output, stride);
  }
#endif
}

XNN_INLINE void finish_bytes(const struct shape s, vi32* sums, const struct xnn_quantized_gemm_args* g, size_t row,
                             size_t column, const char* factors, const struct byte_layout* layout) {
  const int share = rows_per_vector(s), count = (s.mr + share - 1) / share;
  const struct xnn_requantization* q = &g->requantization;
  scale_sums(s.mr * s.nv, s.nv, sums, factors, q->overflows);
  vi32 fours[MAX_TILE_ROWS * 4], bytes[MAX_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < count * 4; i++) {
    fours[i] = sums[xnn_min(i / 4 * share * s.nv + i % 4 % (share * s.nv), s.mr * s.nv - 1)];
  }
  pack_sums(count, fours, bytes, q);
  if (VLANES > 4) {
    XNN_UNROLL for (int i = 0; i < count; i++) bytes[i] = (vi32)vf32_permute((vf32)bytes[i], layout->order);
  }
  const size_t stride = g->epilogue.output_stride;
  store_bytes(s, bytes, layout, xnn_at(g->epilogue.output, row * stride + column), stride);
}

// Finishes `count` vectors of each row, from `first` on.
XNN_INLINE void finish_part(const struct shape s, const int first, const int count, const vi32* sums,
                            const struct xnn_quantized_gemm_args* g, size_t row, size_t column, const char* factors,
                            const struct byte_layout* whole) {
  const struct byte_layout layout = {.columns =
                                         first == 0 ? (size_t)count * VLANES : whole->columns - (size_t)first * VLANES};
  vi32 part[VREGISTERS];
  XNN_UNROLL for (int i = 0; i < s.mr * count; i++) part[i] = sums[i / count * s.nv + first + i % count];
  finish_bytes((struct shape){s.kind, s.bits, s.mr, count}, part, g, row, column + (size_t)first * VLANES,
               factors + (size_t)first * VBYTES, &layout);
}

// Times the rows' scales, plus the bias.
XNN_INLINE void scale_rows(const struct shape s, vf32* tile, const float* scales, const char* panel) {
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
    tile[i] = vf32_fma(tile[i], vf32_splat(scales[i / s.nv]), (vf32)header_field(s, panel, 2, i % s.nv));
  }
}

// The scales of a block as f32: where they lie, or else in `widened`.
XNN_INLINE const char* block_scales(const struct shape s, const char* scales, bool are_f16, vf32* widened) {
  if (!TAKES_F16_SCALES || !are_f16) return scales;
  XNN_UNROLL for (int j = 0; j < s.nv; j++) widened[j] = vf32_load_as(xnn_f16, scales + j * VBYTES / 2, VLANES) / 16;
  return (const char*)widened;
}

XNN_INLINE void multiply_blocks(const struct shape s, vf32* tile, const char* const* a,
                                const struct xnn_quantized_gemm_args* g, size_t row, const char* panel) {
  const char* weights = panel + xnn_header_fields(s.kind) * s.nv * VBYTES;
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
    const int32_t zero_point = g->row_zero_points[row + i / s.nv];
    tile[i] = (vf32)header_field(s, panel, 0, i % s.nv) * (float)zero_point;
  }
  const size_t scale_bytes = s.bits == 4 && g->has_f16_scales ? VBYTES / 2 : VBYTES;
  for (size_t step = 0; step < g->steps; step += g->block_steps, weights += s.nv * scale_bytes) {
    // Once the sums are in registers, a branch would make gcc spill them.
    const size_t steps = xnn_min(g->block_steps, g->steps - step);
    vf32 widened[MAX_TILE_VECTORS];
    const char* scales = block_scales(s, weights + steps / (s.bits == 4 ? 2 : 1) * s.nv * stored_bytes(s.bits),
                                      scale_bytes != VBYTES, widened);
    vi32 sums[VREGISTERS];
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (vi32){0};
    regroup_sums(s, sums, true);
    weights = multiply_run(s, sums, a, step * 4, steps, weights, ahead_of(s, g, row));
    if (s.mr == 1 && streams(s, g)) prefetch_weights(weights, s.nv * VBYTES);
    regroup_sums(s, sums, false);
    XNN_UNROLL for (int j = 0; j < s.nv; j++) {
      const vf32 scale = vf32_load(scales + j * VBYTES);
      XNN_UNROLL for (int i = j; i < s.mr * s.nv; i += s.nv) tile[i] = vf32_fma(vf32_from_i32(sums[i]), scale, tile[i]);
    }
  }
}

XNN_INLINE void multiply_tile(const struct shape s, const struct xnn_quantized_gemm_args* g, size_t row, size_t column,
                              const char* panel, const struct byte_layout* layout) {
  const char* a[MAX_TILE_ROWS];
  find_rows(s, &g->a, row, a);
  panel = opaque_pointer(panel);
  vi32 sums[VREGISTERS];
  vf32 tile[VREGISTERS];
  if (s.kind == xnn_sums_in_blocks) {
    multiply_blocks(s, tile, a, g, row, panel);
  } else if (s.bits == 4) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (vi32){0};
    regroup_sums(s, sums, true);
    multiply_run(s, sums, a, g->a.run_offsets[0], g->steps, panel + xnn_header_fields(s.kind) * s.nv * VBYTES,
                 ahead_of(s, g, row));
    regroup_sums(s, sums, false);
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] =
        vi32_add(sums[i] >> 4, header_field(s, panel, 0, i % s.nv));
  } else {
    start_sums(s, sums, g, row, panel);
    regroup_sums(s, sums, true);
    const char* weights = panel + xnn_header_fields(s.kind) * s.nv * VBYTES;
    size_t r = 0;
    do weights = multiply_run(s, sums, a, g->a.run_offsets[r], g->steps, weights, ahead_of(s, g, row));
    while (++r < g->runs);
    if (s.kind == xnn_sums_to_bytes) add_outliers(s, sums, a, g, outliers_at(g, weights));
    regroup_sums(s, sums, false);
  }

  if (s.kind == xnn_sums_to_bytes) {
    const char* factors = panel + (size_t)s.nv * VBYTES;
    if (s.nv <= MAX_TILE_VECTORS) {
      finish_bytes(s, sums, g, row, column, factors, layout);
    } else {
      finish_part(s, 0, MAX_TILE_VECTORS, sums, g, row, column, factors, layout);
      finish_part(s, MAX_TILE_VECTORS, s.nv - MAX_TILE_VECTORS, sums, g, row, column, factors, layout);
    }
    return;
  }
  if (s.kind == xnn_sums_in_blocks) {
    scale_rows(s, tile, g->row_scales + row, panel);
  } else if (g->row_scales != NULL) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      tile[i] = vf32_from_i32(sums[i]) * (vf32)header_field(s, panel, 1, i % s.nv);
    }
    scale_rows(s, tile, g->row_scales + row, panel);
  } else {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) tile[i] = (vf32)sums[i];
  }
  finish_tile(s.mr, s.nv, tile, &g->epilogue, row, column, layout->columns - (size_t)(s.nv - 1) * VLANES);
}

#endif  // XNN_UKERNELS_QUANTIZED_TILE_H_
