// The float GEMM loop for LEAN_TILES. Whatever the tiles of a panel share is worked out once, and stays in memory.
#ifndef XNN_UKERNELS_GEMM_LEAN_H_
#define XNN_UKERNELS_GEMM_LEAN_H_

#include "src/ukernels/gemm_tile.h"

struct panel {
  struct xnn_gemm_args g;  // From the panel's first column on. Bounds that do not apply are infinite.
  const size_t* runs_end;
  size_t step, pace;               // The bytes by which a step moves along a row, and along what is prefetched.
  size_t run_bytes;                // Of the weights of a run's whole steps.
  size_t tail, last_lanes;         // The values that end a run, and the columns of the last vector.
  bool only_clamps, only_narrows;  // The panel is whole, and the epilogue just clamps; or clamps and rounds to f16.
};

XNN_INLINE size_t bytes_a_step(const struct shape s) {
  return (size_t)s.nv * (s.weight_type == xnn_f16 ? VBYTES / 2 : VBYTES);
}

// Like the tile, it returns where to go on prefetching. The loop is not unrolled: gcc would spill the sums.
XNN_INLINE const char* sum_runs(const struct shape s, const struct panel* p, const char* const* a, const char* ahead,
                                vf32* sums) {
  const char* weights = p->g.weights;
  const size_t step_bytes = bytes_a_step(s), step = s.kr == 1 ? p->step : s.kr * sizeof(float), pace = p->pace;
  for (const size_t* run = p->g.a.run_offsets; run != p->runs_end; run++) {
    size_t offset = *run;
    for (const char* end = weights + p->run_bytes; weights != end; weights = xnn_opaque(weights + step_bytes)) {
      if (s.kr == 1 && s.nv > 1 && s.mr > 1) ahead = prefetch(ahead, step_bytes, pace);
      multiply_step(s, sums, a, offset, weights, p->g.panel_stride, 0);
      offset = xnn_opaque_size(offset + step);
    }
    if (s.kr > 1 && p->tail != 0) {
      multiply_step(s, sums, a, offset, weights, 0, s.kr == 2 ? 1 : p->tail);
      weights += step_bytes;
    }
  }
  return ahead;
}

// Lane i of each half is the total of that half of sums[i].
XNN_INLINE vf32 add_halves(const vf32 sums[4]) {
  return add_pairs_in_blocks(add_pairs_in_blocks(sums[0], sums[1]), add_pairs_in_blocks(sums[2], sums[3]));
}

// The rows of a lone column make one vector.
XNN_INLINE void finish_lone_column(const vf32* sums, const struct panel* p, size_t row) {
  const struct xnn_epilogue* e = &p->g.epilogue;
  const vf32 a = add_halves(sums), b = add_halves(sums + 4);
  vf32 totals = __builtin_shufflevector(a, b, 0, 1, 2, 3, 12, 13, 14, 15) +
                __builtin_shufflevector(a, b, 4, 5, 6, 7, 8, 9, 10, 11);
  totals = vf32_clamp(totals + *p->g.initial, vf32_splat(e->bounds.min), vf32_splat(e->bounds.max));
  const size_t stride = e->output_stride;
  float* output = xnn_at(e->output, row * stride);
  if (stride == sizeof(float)) {
    vf32_store(output, totals);
  } else {
    XNN_UNROLL for (int i = 0; i < VLANES; i++, output = next_row(output, stride)) output[0] = totals[i];
  }
}

// As fold, but the rows part through memory, which takes no shuffles across blocks.
XNN_INLINE void fold_lean(const struct shape s, vf32* sums) {
  if (s.kr == 2) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) sums[i] = add_pairs_in_blocks(sums[2 * i], sums[2 * i + 1]);
    return;
  }
  XNN_UNROLL for (int first = 0; first < s.mr; first += 4) {
    vf32 four[4];
    XNN_UNROLL for (int i = 0; i < 4; i++) four[i] = sums[first + i < s.mr ? first + i : first];
    vf32 halves = add_halves(four);
    const vf32 swapped = __builtin_shufflevector(halves, halves, 4, 5, 6, 7, 0, 1, 2, 3);
    halves = s.kr == 8 ? halves + swapped : vf32_zip_low(halves, swapped);
    __asm__("" : "+m"(halves));  // Or the compiler would shuffle after all.
    XNN_UNROLL for (int i = 0; i < 4; i++) {
      sums[first + i] = vf32_load_repeated((const float*)&halves + i * VLANES / s.kr, VLANES / s.kr);
    }
  }
}

// For the tiles of the last rows, which would otherwise double the code.
XNN_NOINLINE void finish_spilled_sums(int rows, int vectors, const vf32* sums, const struct panel* p, size_t row) {
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < vectors; j++) {
      vf32 sum = *sums++;
      finish_tile(1, 1, &sum, &p->g.epilogue, row + i, j * VLANES, j + 1 == vectors ? p->last_lanes : VLANES);
    }
  }
}

XNN_INLINE const char* multiply_lean_tile(const struct shape s, const struct panel* p, size_t row, const char* ahead) {
  const int vectors = s.kr == 1 ? s.nv * s.panels : 1;
  p = (const void*)xnn_opaque(p);
  row = xnn_opaque_size(row);
  const char* a[MAX_TILE_ROWS];
  if (p->g.a.row_offsets != nullptr) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_opaque(xnn_at(p->g.a.data, p->g.a.row_offsets[row + i]));
  } else {
    a[0] = xnn_at(p->g.a.data, row * p->g.a.stride);
    XNN_UNROLL for (int i = 1; i < s.mr; i++) a[i] = next_row(a[i - 1], p->g.a.stride);
  }
  vf32 sums[VREGISTERS];
  const float* initial = xnn_at(p->g.initial, row * p->g.initial_stride);
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv * s.panels; i++) {
    if (s.kr == 1 && i != 0 && i % vectors == 0) initial = next_row(initial, p->g.initial_stride);
    sums[i] = s.kr == 1 ? vf32_load(initial + i % vectors * VLANES) : (vf32){};
  }
  ahead = sum_runs(s, p, a, ahead, sums);
  p = (const void*)xnn_opaque(p);
  if (s.kr == VLANES && s.mr == VLANES && p->only_clamps && p->g.initial_stride == 0) {
    finish_lone_column(sums, p, row);
    return ahead;
  }
  if (s.kr > 1) {
    fold_lean(s, sums);
    add_to_column(s.mr, 1, sums, xnn_at(p->g.initial, row * p->g.initial_stride), p->g.initial_stride, VLANES);
  }
  const struct xnn_epilogue* e = &p->g.epilogue;
  const size_t lanes = s.kr > 2 ? VLANES / s.kr : VLANES;
  if (XNN_LIKELY(p->only_clamps)) {
    store_clamped_tile(xnn_f32, s.mr, vectors, sums, e->bounds, xnn_at(e->output, row * e->output_stride),
                       e->output_stride, lanes);
  } else if (s.nv > 1 && s.kr == 1 && s.mr > 2 && p->only_narrows) {
    store_clamped_tile(xnn_f16, s.mr, vectors, sums, e->bounds, xnn_at(e->output, row * e->output_stride),
                       e->output_stride, lanes);
  } else if (s.mr == s.full_mr && s.weight_type == xnn_f32) {
    finish_tile(s.mr, vectors, sums, e, row, 0, p->last_lanes);
  } else {
    vf32 spilled[VREGISTERS];
    XNN_UNROLL for (int i = 0; i < s.mr * vectors; i++) spilled[i] = sums[i];
    finish_spilled_sums(s.mr, vectors, spilled, p, row);
  }
  return ahead;
}

XNN_INLINE void multiply(const enum xnn_type weight_type, const int mr, const int nv, const int kr,
                         const struct xnn_gemm_args* g) {
  const struct shape s = {.weight_type = weight_type, .mr = mr, .nv = nv, .kr = kr};
  const size_t nr = (size_t)nv * VLANES / kr, m = g->a.count;
  struct panel p = {.g = *g,
                    .runs_end = xnn_at(g->a.run_offsets, g->runs * sizeof(size_t)),
                    .step = g->a.step != 0 ? g->a.step : sizeof(float),
                    .run_bytes = g->run / kr * bytes_a_step(s),
                    .tail = g->run % kr,
                    .pace = xnn_ceil_div(bytes_a_step(s), xnn_max(m / mr, nv))};
  // Tiles of `few` rows still hide the latency of a multiply-add, so they take what would leave fewer over.
  const int few = s.nv == 3 ? 3 : 4, wide = MAX_TILE_VECTORS / s.nv;
  const size_t short_rows = s.nv == 3 ? -m % 4 * 3 : s.nv == 2 && m % 6 == 2 ? 8 : 0;
  const size_t tall_rows = short_rows <= m ? m - short_rows : m;
  for (size_t column = 0, panels; column < g->n; column += panels * nr) {
    // One row of one panel has too few sums to keep the multipliers, or the memory, busy.
    panels = kr == 1 && nv > 1 && m == 1 && column + wide * nr <= g->n ? wide : 1;
    p.g.weights = xnn_at(g->weights, column / nr * g->panel_stride);
    p.g.initial = g->initial + column;
    p.g.epilogue = xnn_epilogue_at(g->epilogue, 0, column);
    p.last_lanes = (xnn_min(g->n - column, nr) - 1) % VLANES + 1;
    p.only_clamps = p.g.epilogue.steps < xnn_step_add && p.last_lanes == xnn_min(nr, VLANES);
    p.only_narrows = (p.g.epilogue.steps ^ xnn_step_narrow) < xnn_step_add && p.last_lanes == VLANES;
    if (!(p.g.epilogue.steps & xnn_step_floor)) p.g.epilogue.bounds.min = -INFINITY;
    if (!(p.g.epilogue.steps & xnn_step_ceiling)) p.g.epilogue.bounds.max = INFINITY;
    // The tiles of a panel fetch the next one into L2 at an even pace. After the last comes the next operator's first.
    const char* ahead = xnn_at(p.g.weights, g->panel_stride);
    if (panels > 1) {
      multiply_lean_tile(reshaped(s, 1, wide), &p, 0, ahead);
      continue;
    }
    size_t row = 0;
    for (; row + s.mr <= tall_rows; row += s.mr) ahead = multiply_lean_tile(reshaped(s, s.mr, 1), &p, row, ahead);
    for (; row + few <= m; row += few) ahead = multiply_lean_tile(reshaped(s, few, 1), &p, row, ahead);
    for (; row + 2 <= m; row += 2) multiply_lean_tile(reshaped(s, 2, 1), &p, row, ahead);
    for (; row < m; row++) multiply_lean_tile(reshaped(s, 1, 1), &p, row, ahead);
  }
}

#endif  // XNN_UKERNELS_GEMM_LEAN_H_
