// The inner loops of the integer GEMM, for any tile shape.
#ifndef XNN_UKERNELS_QUANTIZED_STEPS_H_
#define XNN_UKERNELS_QUANTIZED_STEPS_H_

#include "src/params/quantized_gemm.h"
#include "src/ukernels/opaque.h"
#include "src/ukernels/simd/by_lane.h"
#include "src/ukernels/simd/dot.h"

#define MAX_TILE_ROWS 8
#define MAX_TILE_VECTORS 4  // That one vector of bytes holds. Only Arm has a wider tile.
#define STREAMED_BYTES 131072
#define PREFETCH_BYTES (VLANES == 8 ? 2048 : 8192)

// Always constant. A tile is mr rows of nv vectors.
struct shape {
  enum xnn_sums_kind kind;
  int bits, mr, nv;
  bool sorted;  // See avx2/sorted_steps.h.
};

XNN_INLINE struct shape reshaped(const struct shape s, const int mr, const int nv) {
  return (struct shape){s.kind, s.bits, mr, nv, s.sorted};
}

// Of one vector of weights as it is stored, which with 4 bits serves two steps.
XNN_INLINE size_t stored_bytes(const int bits) { return bits == 16 ? VBYTES : VLANES * VDOT_DEPTH; }

XNN_INLINE vi32 load_weights(const int bits, const void* p, const int half) {
  if (VDOT_DEPTH == 2 && bits == 8) return vi16_load_widened(xnn_i8, p);
  vi32 v = vbytes_load_n(p, stored_bytes(bits));
#ifdef VDOT_IN_PAIRS
  if (bits == 4) return vbytes_from_nibbles(half == 0 ? v : (vi32)((vu32)v >> 4));
#endif
  if (bits == 4 && VBY_LANE) v = (vi32)(half == 0 ? (vu8)v << 4 : (vu8)v & 0xF0);  // x86 has no shift of bytes.
  if (bits == 4 && !VBY_LANE) v = (vi32)((half == 0 ? (vu32)v << 4 : (vu32)v) & 0xF0F0F0F0);
  return VDOT_DEPTH == 2 && bits == 4 ? vi16_widen(xnn_i8, v) : v;
}

// Whether the weights are so many that they are seldom in L2, where prefetching would only cost time.
XNN_INLINE bool streams(const struct shape s, const struct xnn_quantized_gemm_args* g) {
  return g->n * g->panel_stride >= (size_t)STREAMED_BYTES * s.nv * VLANES;
}

XNN_INLINE void prefetch_weights(const char* weights, const size_t bytes) {
  XNN_UNROLL for (size_t i = 0; i < bytes; i += XNN_CACHE_LINE) __builtin_prefetch(xnn_at(weights, PREFETCH_BYTES + i));
}

XNN_INLINE void find_rows(const struct shape s, const struct xnn_rows* rows, size_t row, const char** a) {
  if (rows->row_offsets != nullptr) {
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

XNN_INLINE void multiply_step(const struct shape s, vi32* sums, const char* const* a, size_t offset,
                              const char* weights, const int half) {
  if (half == 1 && s.mr > 1 && s.nv > 1) weights = xnn_opaque(weights);  // There are no registers to keep them in.
  vi32 b[MAX_TILE_VECTORS];
  XNN_UNROLL for (int j = 0; j < s.nv; j++) {
    b[j] = load_weights(s.bits, weights + j * stored_bytes(s.bits), half);
    if (s.mr > 1) vi32_hold(&b[j]);
  }
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    const vi32 x = vi32_splat(load_i32(a[i] + offset));
    XNN_UNROLL for (int j = 0; j < s.nv; j++) {
      const vi32 sum = sums[i * s.nv + j];
      sums[i * s.nv + j] =
          s.bits == 4 && s.mr > 1 && s.nv > 1 ? vi32_dot_at_once(sum, x, b[j]) : vi32_dot(sum, x, b[j]);
    }
  }
}

#endif

#if !VDOT_SQUARES
XNN_INLINE void regroup_sums(const struct shape, const vi32*, const bool) {}
#endif

// The outliers that follow a panel's weights, or NULL if it has none.
XNN_INLINE const struct xnn_outliers* outliers_at(const struct xnn_quantized_gemm_args* g, const void* end) {
  return g->has_outliers && ((const struct xnn_outliers*)end)->count != 0 ? end : nullptr;
}

XNN_INLINE void add_outliers(const struct shape s, vi32* sums, const char* const* a,
                             const struct xnn_quantized_gemm_args* g, const struct xnn_outliers* outliers) {
  if (outliers == nullptr) return;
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
                                    const char* weights, size_t) {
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

#elif !defined(VDOT_IN_PAIRS)

// One row has too few sums to hide the latency of a dot product, so its steps take turns on several sets of them.
// With a depth of 2, a sum waits only for an addition.
XNN_INLINE const char* multiply_one_row(const struct shape s, vi32* sums, const char* const* a, size_t* offset,
                                        size_t end, const char* weights, bool prefetches) {
  const int sets = s.nv >= 3 ? 2 : 4, halves = s.bits == 4 ? 2 : 1;
  const size_t bytes = sets / halves * s.nv * stored_bytes(s.bits);
  vi32 partial[2 * MAX_TILE_VECTORS] = {};
  for (; end - *offset >= (size_t)sets * 4; weights += bytes) {
    if (prefetches) prefetch_weights(weights, bytes);
    XNN_UNROLL for (int i = 0; i < sets; i++, *offset += 4) {
      multiply_step(s, VDOT_DEPTH == 2 ? sums : partial + i * s.nv, a, *offset,
                    weights + i / halves * s.nv * stored_bytes(s.bits), i % halves);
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

#endif  // XNN_UKERNELS_QUANTIZED_STEPS_H_
