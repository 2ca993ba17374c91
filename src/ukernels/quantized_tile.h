// A tile of the integer GEMM, of any shape: how its sums start, and what becomes of them.
#ifndef XNN_UKERNELS_QUANTIZED_TILE_H_
#define XNN_UKERNELS_QUANTIZED_TILE_H_

#include "src/ukernels/epilogue.h"
#include "src/ukernels/quantized_steps.h"
#include "src/ukernels/requantize.h"

#ifdef VDOT_IN_PAIRS
#include "src/ukernels/avx2/nibble_steps.h"
#include "src/ukernels/avx2/sorted_steps.h"
#endif

#define TAKES_F16_SCALES (VLANES >= 8 || VBY_LANE)  // An instruction widens them.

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
  if (VBY_LANE && s.kind == xnn_sums_to_bytes && XNN_LIKELY(g->row_terms == nullptr)) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      if (i % s.nv == 0) panel = xnn_opaque(panel);
      sums[i] = header_field(s, panel, 0, i % s.nv);
    }
    return;
  }
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = header_field(s, panel, 0, i % s.nv);
  if (s.kind == xnn_sums_to_floats && g->row_scales != nullptr) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      sums[i] = (vi32)((vu32)sums[i] * (uint32_t)g->row_zero_points[row + i / s.nv]);
    }
  }
  if (g->row_terms != nullptr) {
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
  finish_bytes(reshaped(s, s.mr, count), part, g, row, column + (size_t)first * VLANES,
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
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (vi32){};
    regroup_sums(s, sums, true);
    weights = multiply_run(s, sums, a, step * 4, steps, weights, ahead_of(s, g, row));
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) vi32_hold(&sums[i]);  // Or what follows spills some in the loop.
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
  panel = xnn_opaque(panel);
  vi32 sums[VREGISTERS];
  vf32 tile[VREGISTERS];
  if (s.kind == xnn_sums_in_blocks) {
    multiply_blocks(s, tile, a, g, row, panel);
  } else if (s.bits == 4) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (vi32){};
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
#ifdef VDOT_IN_PAIRS
    if (s.sorted) weights = multiply_sorted(s, sums, a, g, panel, weights);
#endif
    if (!s.sorted) {
      size_t r = 0;
      do weights = multiply_run(s, sums, a, g->a.run_offsets[r], g->steps, weights, ahead_of(s, g, row));
      while (++r < g->runs);
    }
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
  } else if (g->row_scales != nullptr) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) {
      tile[i] = vf32_from_i32(sums[i]) * (vf32)header_field(s, panel, 1, i % s.nv);
    }
    scale_rows(s, tile, g->row_scales + row, panel);
  } else {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) tile[i] = (vf32)sums[i];
  }
  finish_tile(s.mr, s.nv, tile, &g->epilogue, row, column, layout->columns - (size_t)(s.nv - 1) * VLANES);
}

// A small tile with a short K takes hardly longer than the tests around it, so the usual case has a loop with none.
// Returns the rows that it has done.
XNN_INLINE size_t multiply_usual(const struct shape s, const struct xnn_quantized_gemm_args* g, size_t column,
                                 const char* panel) {
  static const size_t no_offset = 0;
  const size_t nr = (size_t)s.nv * VLANES;
  const char* weights_end = panel + (xnn_header_fields(s.kind) + g->steps) * s.nv * VBYTES;
  if (s.kind != xnn_sums_to_bytes || s.bits != 32 / VDOT_DEPTH || g->runs != 1 || g->a.row_offsets != nullptr ||
      g->row_terms != nullptr || g->requantization.overflows || g->n - column < nr ||
      outliers_at(g, weights_end) != nullptr) {
    return 0;
  }
  struct xnn_quantized_gemm_args usual = {
      .a = {.data = xnn_at(g->a.data, g->a.run_offsets[0]), .stride = g->a.stride, .run_offsets = &no_offset},
      .steps = g->steps,
      .panel_stride = g->panel_stride,
      .requantization = g->requantization,
      .epilogue = {.output = xnn_at(g->epilogue.output, column), .output_stride = g->epilogue.output_stride}};
  usual.requantization.overflows = false;
  const struct byte_layout layout = {nr, false, vi32_packed_lane(vi32_iota())};
  // Each tile fetches its share of the next panel into L2.
  const char* ahead = panel + g->panel_stride;
  const size_t lines = streams(s, g) ? g->panel_stride * s.mr / (g->a.count + 1) / XNN_CACHE_LINE + 1 : 0;
  for (size_t left = g->a.count / s.mr; left != 0; left--) {
    for (size_t i = 0; i < lines; i++, ahead = xnn_at(ahead, XNN_CACHE_LINE)) __builtin_prefetch(ahead, 0, 2);
    multiply_tile(s, &usual, 0, 0, panel, &layout);
    usual.a.data = xnn_at(usual.a.data, s.mr * usual.a.stride);
    usual.epilogue.output = xnn_opaque(xnn_at(usual.epilogue.output, s.mr * usual.epilogue.output_stride));
  }
  return g->a.count / s.mr * s.mr;
}

XNN_INLINE void multiply(const struct shape s, const struct xnn_quantized_gemm_args* g) {
  const size_t nr = (size_t)s.nv * VLANES, m = g->a.count, n = g->n;
  // The last rows take the smallest tile that still hides the latency of a dot product.
  const int few = s.mr == 1 ? 1 : s.nv >= 3 || s.mr < 8 ? 2 : 4;
  const char* panel = g->weights;
  for (size_t column = 0; column < n; column += nr, panel += g->panel_stride) {
    const struct byte_layout layout = byte_layout_of(s, g, column);
    size_t row = LEAN_TILES && s.mr > 1 ? multiply_usual(s, g, column, panel) : 0;
    for (; row + s.mr <= m; row += s.mr) multiply_tile(s, g, row, column, panel, &layout);
    for (; s.kind == xnn_sums_to_bytes && row + few <= m; row += few) {
      multiply_tile(reshaped(s, few, s.nv), g, row, column, panel, &layout);
    }
    for (; row < m; row++) multiply_tile(reshaped(s, 1, s.nv), g, row, column, panel, &layout);
  }
}

// For a list of tiles, each a name and then the fields of its shape.
#define DEFINE_TILE(name, ...) \
  static void name(const struct xnn_quantized_gemm_args* g) { multiply((struct shape){.kind = __VA_ARGS__}, g); }
#define TILE_ENTRY(name, kind, bits, mr, nv, ...) {XNN_ISA_NAME " " #name, name, kind, bits, mr, (size_t)(nv) * VLANES},

#endif  // XNN_UKERNELS_QUANTIZED_TILE_H_
