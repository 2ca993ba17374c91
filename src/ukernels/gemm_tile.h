// The float GEMM loop, for any tile shape.
#ifndef XNN_UKERNELS_GEMM_TILE_H_
#define XNN_UKERNELS_GEMM_TILE_H_

#include "src/params/gemm.h"
#include "src/ukernels/epilogue.h"
#include "src/ukernels/simd/by_lane.h"
#include "src/ukernels/simd/bytes.h"

#define MAX_TILE_ROWS 12
#define MAX_TILE_VECTORS 8

// Multiplying by lane takes a register for each row, beside the sums.
#define ROWS_OF_3 (VREGISTERS == 16 ? 4 : VBY_LANE ? 6 : 8)

// Always constant. A tile is mr rows by `panels` panels of nv vectors.
struct shape {
  enum xnn_type weight_type;
  int mr, nv, kr, panels;
  int full_mr;  // That of the tiles before it.
  // Rows may be f16; on Arm the weights then are too. If the sums are f16 too, a register has two vectors' worth of
  // them.
  enum xnn_type row_type, sum_type;
};

XNN_INLINE struct shape reshaped(const struct shape s, const int mr, const int panels) {
  return (struct shape){s.weight_type, mr, s.nv, s.kr, panels, s.mr, s.row_type, s.sum_type};
}

XNN_INLINE vf32 step_weights(const struct shape s, const char* weights, size_t panel_stride, const int j) {
  const size_t vector_bytes = s.weight_type == xnn_f16 ? VBYTES / 2 : VBYTES;
  const char* p = weights + (size_t)(j / s.nv) * panel_stride + (size_t)(j % s.nv) * vector_bytes;
  return s.weight_type == xnn_f16 ? vf32_load_as(xnn_f16, p, VLANES) : vf32_load(p);
}

#if VBY_LANE
// Takes a vector's worth of steps over adjacent values, which one load fetches from each row.
XNN_INLINE void multiply_lanes(const struct shape s, vf32* sums, const char* const* a, size_t offset,
                               const char* weights, size_t panel_stride) {
  const int vectors = s.nv * s.panels, turns = VLANES * vectors;
  vf32 x[MAX_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < s.mr; i++) x[i] = vf32_load(a[i] + offset);
  // Weights are loaded one vector ahead, for the cores that run in order.
  vf32 next = step_weights(s, weights, panel_stride, 0);
  XNN_UNROLL for (int turn = 1; turn <= turns; turn++) {
    const int lane = (turn - 1) / vectors, j = (turn - 1) % vectors;
    const char* ahead = weights + (size_t)(turn / vectors * s.nv) * VBYTES;
    const vf32 b = next;
    if (turn < turns) next = step_weights(s, ahead, panel_stride, turn % vectors);
    XNN_UNROLL for (int i = 0; i < s.mr; i++) {
      sums[i * vectors + j] = vf32_fma_lane(s.weight_type, x[i], lane, b, sums[i * vectors + j]);
    }
  }
}

// The f16 weights of two vectors of columns, from vector j on.
XNN_INLINE vi32 step_halves(const struct shape s, const char* weights, size_t panel_stride, const int step,
                            const int j) {
  const size_t at = (size_t)(j / s.nv) * panel_stride + (size_t)(step * s.nv + j % s.nv) * VBYTES / 2;
  return vbytes_load_n(weights + at, s.nv > 1 ? VBYTES : VBYTES / 2);
}

// Takes one step over f16 rows, or a vector's worth.
XNN_INLINE void multiply_halves(const struct shape s, const int steps, vf32* sums, const char* const* a, size_t offset,
                                const char* weights, size_t panel_stride) {
  const int vectors = s.nv * s.panels;
  vi32 x[MAX_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    x[i] = steps == 1 ? vbytes_repeat(a[i] + offset, 2) : vbytes_load(a[i] + offset);
  }
  vi32 next = step_halves(s, weights, panel_stride, 0, 0);
  XNN_UNROLL for (int step = 0; step < steps; step++) {
    XNN_UNROLL for (int j = 0; j < vectors; j += 2) {
      const vi32 b = next;
      if (j + 2 < vectors) next = step_halves(s, weights, panel_stride, step, j + 2);
      if (j + 2 >= vectors && step + 1 < steps) next = step_halves(s, weights, panel_stride, step + 1, 0);
      XNN_UNROLL for (int i = 0; i < s.mr; i++) {
        vf32* sum = &sums[i * vectors + j];
        if (s.sum_type == xnn_f16) {
          sum[0] = vf16_fma_lane(x[i], step, b, sum[0]);
        } else {
          sum[0] = vf32_fma_widening_lane(false, x[i], step, b, sum[0]);
          if (j + 1 < vectors) sum[1] = vf32_fma_widening_lane(true, x[i], step, b, sum[1]);
        }
      }
    }
  }
}

// Rounds each two vectors of a row into the first of them.
XNN_INLINE void narrow_sums(const struct shape s, vf32* row) {
  XNN_UNROLL for (int j = 0; j < s.nv; j += 2) row[j] = vf16_from_f32(row[j], row[j + 1 < s.nv ? j + 1 : j]);
}

// Widened, only a few rows at a time fit the registers.
XNN_INLINE void finish_narrow_sums(const struct shape s, const vf32* sums, const struct xnn_epilogue* e, size_t row,
                                   size_t column, size_t last_lanes) {
  const int together = VREGISTERS / 2 / s.nv;
  XNN_UNROLL for (int first = 0; first < s.mr; first += together) {
    const int rows = s.mr - first < together ? s.mr - first : together;
    vf32 tile[VREGISTERS / 2];
    XNN_UNROLL for (int i = 0; i < rows * s.nv; i++) {
      tile[i] = vf32_from_f16(i % s.nv % 2, sums[first * s.nv + i - i % s.nv % 2]);
    }
    finish_tile(rows, s.nv, tile, e, row + (size_t)first, column, last_lanes);
  }
}
#endif

// The kr values of a row, or the `tail` that are left, across a vector.
XNN_INLINE vf32 step_values(const struct shape s, const char* row, size_t tail) {
  if (LEAN_TILES && s.kr == 2 && tail != 0) return (vf32)((vi32)vf32_load_repeated(row, 1) & ((vi32_iota() & 1) - 1));
  if (tail != 0) return vf32_permute(vf32_load_as(s.row_type, row, tail), vi32_iota() & (s.kr - 1));
  return s.row_type == xnn_f16 ? vf32_widen_f16(vbytes_repeat(row, 2 * (size_t)s.kr)) : vf32_load_repeated(row, s.kr);
}

XNN_INLINE void multiply_step(const struct shape s, vf32* sums, const char* const* a, size_t offset,
                              const char* weights, size_t panel_stride, size_t tail) {
#if VBY_LANE
  if (s.row_type == xnn_f16) {
    multiply_halves(s, 1, sums, a, offset, weights, panel_stride);
    return;
  }
#endif
  const int vectors = s.nv * s.panels;
  // One row loads each vector as it needs it: all of them may not fit beside the sums.
  vf32 b[MAX_TILE_VECTORS];
  if (s.mr > 1) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) b[j] = step_weights(s, weights, panel_stride, j);
  }
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    const vf32 x = step_values(s, a[i] + offset, tail);
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      if (s.mr == 1) b[j] = step_weights(s, weights, panel_stride, j);
      vf32* sum = &sums[i * vectors + j];
#ifdef VHAS_BF16
      *sum = s.weight_type == xnn_bf16 ? vf32_dot_bf16(x, b[j], *sum) : vf32_fma(x, b[j], *sum);
#else
      *sum = vf32_fma(x, b[j], *sum);
#endif
    }
  }
}

// Shuffles within 128 bits leave the multipliers free. The packing has put the columns in the order that they need.
#define BLOCK_EVEN(i) ((i) / 4 * 4 + (i) % 2 * 2 + (i) % 4 / 2 * VLANES)
#define BLOCK_ODD(i) (BLOCK_EVEN(i) + 1)
XNN_INLINE vf32 add_pairs_in_blocks(vf32 a, vf32 b) {
  return __builtin_shufflevector(a, b, VLIST(BLOCK_EVEN)) + __builtin_shufflevector(a, b, VLIST(BLOCK_ODD));
}

XNN_INLINE vf32 add_pairs(vf32 a, vf32 b) { return vf32_evens(a, b) + vf32_odds(a, b); }

// Adds up the kr partial sums of each column. Pairs of vectors in a row make whole vectors; the odd one out is folded
// with those of other rows, which takes fewer shuffles than folding each alone.
XNN_INLINE void fold(const struct shape s, const vf32* sums, vf32* tile) {
  const int vectors = s.nv / 2 + 1;
  vf32 rest[MAX_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    if (s.nv == 3) tile[i * vectors] = add_pairs_in_blocks(sums[i * s.nv], sums[i * s.nv + 1]);
    rest[i] = sums[i * s.nv + s.nv - 1];
  }
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) {
    const int count = (1 << round) < s.kr ? (s.mr + (1 << round) - 1) >> round : 0;
    XNN_UNROLL for (int i = 0; i < MAX_TILE_ROWS; i += 2) {
      if (i < count) rest[i / 2] = add_pairs(rest[i], rest[i + 1 < count ? i + 1 : i]);
    }
  }
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    const int lane = i % s.kr * (VLANES / s.kr);
    const vf32 shared = rest[i / s.kr];
    tile[i * vectors + vectors - 1] = lane == 0 ? shared : vf32_permute(shared, (vi32_iota() + lane) & (VLANES - 1));
  }
}

// While `used` bytes of weights are multiplied, fetches up to half as many into L2. Returns where to go on.
XNN_INLINE const char* prefetch(const char* ahead, const size_t used, size_t step) {
  __builtin_prefetch(ahead, 0, 2);
  if (used > 2 * XNN_CACHE_LINE) __builtin_prefetch(xnn_at(ahead, XNN_CACHE_LINE), 0, 2);
  return xnn_at(ahead, step);
}

XNN_INLINE void multiply_tile(const struct shape s, const struct xnn_gemm_args* g, size_t row, size_t column,
                              const char* weights, size_t prefetch_step) {
  const int vectors = s.nv * s.panels, folded_vectors = s.kr == 1 ? vectors : s.nv / 2 + 1;
  const size_t step_bytes = (size_t)s.nv * (s.weight_type == xnn_f16 ? VBYTES / 2 : VBYTES);
  const char* a[MAX_TILE_ROWS];
  if (g->a.row_offsets != nullptr) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_at(g->a.data, g->a.row_offsets[row + i]);
  } else {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) a[i] = xnn_at(g->a.data, (row + i) * g->a.stride);
  }

  const float* initial = xnn_at(g->initial + column, row * g->initial_stride);
  vf32 sums[(1 + VBY_LANE) * VREGISTERS];
  const float* first = initial;
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    first = VBY_LANE ? next_row(first, i != 0 ? g->initial_stride : 0) : xnn_at(initial, i * g->initial_stride);
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      sums[i * vectors + j] = s.kr == 1 ? vf32_load(first + j * VLANES) : (vf32){};
    }
#if VBY_LANE
    if (s.sum_type == xnn_f16) narrow_sums(s, sums + i * vectors);
#endif
  }

  const size_t step = s.row_type == xnn_f16         ? 2 * (size_t)s.kr
                      : s.kr == 1 && g->a.step != 0 ? g->a.step
                                                    : s.kr * sizeof(float);
  const size_t run_bytes = g->run / s.kr * step_bytes, tail = g->run % s.kr;
  // An Arm core multiplies slowly enough for its own prefetcher to keep up.
  const bool prefetches = !VBY_LANE && s.kr == 1 && s.panels == 1 && s.nv > 1 && s.mr > 1;
  const char* ahead = xnn_at(weights, g->panel_stride + row / s.full_mr * g->runs * g->run * prefetch_step);
  for (size_t r = 0; r < g->runs; r++) {
    size_t offset = g->a.run_offsets[r];
    const char* end = weights + run_bytes;
#if VBY_LANE
    const size_t joint = s.row_type == xnn_f16 ? 2 * VLANES : VLANES;
    const char* whole = weights + (s.kr == 1 && step == VBYTES / joint ? g->run / joint * joint * step_bytes : 0);
    for (; weights != whole; weights += joint * step_bytes, offset += VBYTES) {
      offset = xnn_opaque_size(offset);  // Or gcc works its last value out beforehand.
      if (s.row_type == xnn_f16) {
        multiply_halves(s, 2 * VLANES, sums, a, offset, weights, g->panel_stride);
      } else {
        multiply_lanes(s, sums, a, offset, weights, g->panel_stride);
      }
    }
#endif
    for (; weights != end; weights += step_bytes, offset += step) {
      if (prefetches) ahead = prefetch(ahead, step_bytes, prefetch_step);
      multiply_step(s, sums, a, offset, weights, g->panel_stride, 0);
    }
    if (tail != 0) {
      multiply_step(s, sums, a, offset, weights, 0, tail);
      weights += step_bytes;
    }
  }

  const size_t columns = xnn_min(g->n - column, (size_t)vectors * VLANES / s.kr);
  const size_t last_lanes = columns - (size_t)(folded_vectors - 1) * VLANES;
#if VBY_LANE
  if (s.sum_type == xnn_f16) {
    finish_narrow_sums(s, sums, &g->epilogue, row, column, last_lanes);
    return;
  }
#endif
  vf32 tile[VREGISTERS];
  if (s.kr > 1) fold(s, sums, tile);
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    XNN_UNROLL for (int j = 0; j < folded_vectors; j++) {
      const int at = i * folded_vectors + j;
      tile[at] = s.kr == 1 ? sums[at] : tile[at] + vf32_load(xnn_at(initial + j * VLANES, i * g->initial_stride));
    }
  }
  finish_tile(s.mr, folded_vectors, tile, &g->epilogue, row, column, last_lanes);
}

XNN_INLINE void multiply_panels(const struct shape s, const struct xnn_gemm_args* g) {
  const size_t nr = (size_t)s.nv * VLANES / s.kr, m = g->a.count, n = g->n;
  const char* weights = g->weights;
  size_t column = 0;
  // The tiles of a panel fetch the next one into L2 at an even pace. After the last comes the next operator's first.
  const size_t step_bytes = nr * s.kr * (s.weight_type == xnn_f16 ? 2 : 4);
  const size_t prefetch_step = (step_bytes - 1) / xnn_max(xnn_ceil_div(m - 1, s.mr), 2) + 1;
  // One row of one panel has too few sums to keep the multipliers, or the memory, busy.
  const int wide = MAX_TILE_VECTORS / s.nv;
  if (s.kr == 1 && s.nv == (VREGISTERS == 32 ? 4 : 2) && s.sum_type == xnn_f32 && m == 1) {
    for (; column + wide * nr <= n; column += wide * nr, weights += wide * g->panel_stride) {
      multiply_tile(reshaped(s, 1, wide), g, 0, column, weights, prefetch_step);
    }
  }
  for (; column < n; column += nr, weights += g->panel_stride) {
    size_t row = 0;
    for (; row + s.mr <= m; row += s.mr) multiply_tile(reshaped(s, s.mr, 1), g, row, column, weights, prefetch_step);
    // The last rows take tiles that still hide the latency of a multiply-add.
    const int few = s.nv == 2 && s.mr < 8 ? 3 : 4;
    // Two or three rows alone take longer than a tile that repeats some, which is harmless if it adds to nothing.
    const bool may_repeat =
        s.nv <= 2 && m > (size_t)few && g->initial_stride == 0 && !(g->epilogue.steps & xnn_step_add);
    for (; row + (may_repeat ? 2 : few) <= m; row += few) {
      row = xnn_min(row, m - few);
      multiply_tile(reshaped(s, few, 1), g, row, column, weights, prefetch_step);
    }
    if (s.nv >= 3 && row + 2 <= m) {
      multiply_tile(reshaped(s, 2, 1), g, row, column, weights, prefetch_step);
      row += 2;
    }
    for (; row < m; row++) multiply_tile(reshaped(s, 1, 1), g, row, column, weights, prefetch_step);
  }
}

#if !LEAN_TILES
XNN_INLINE void multiply(const enum xnn_type weight_type, const int mr, const int nv, const int kr,
                         const struct xnn_gemm_args* g) {
  multiply_panels((struct shape){.weight_type = weight_type, .mr = mr, .nv = nv, .kr = kr}, g);
}
#endif

// An entry of a table of tiles.
#define TILE(function, type, mr, nv, kr) \
  {XNN_ISA_NAME " " #function, function, type, mr, (size_t)(nv) * VLANES / (kr), kr}

#endif  // XNN_UKERNELS_GEMM_TILE_H_
