// A sum in the same order on every instruction set: into 16 interleaved partial sums, and those in pairs.
#ifndef XNN_UKERNELS_ROW_SUM_H_
#define XNN_UKERNELS_ROW_SUM_H_

#include "src/ukernels/simd/simd.h"

#define ROW_SUM_LANES 16
#define ROW_SUM_VECTORS (ROW_SUM_LANES / VLANES)
#define ROW_SUM_CHUNK 4096  // Long sums grow by chunks, which keeps them accurate.

// Where the partial sums are two vectors, this keeps them in registers.
#if ROW_SUM_VECTORS == 2
#define UNROLL_PAIRS XNN_UNROLL_BY(2)
#else
#define UNROLL_PAIRS
#endif

XNN_INLINE vf32 add_neighbours(vf32 a, vf32 b) { return vf32_evens(a, b) + vf32_odds(a, b); }

// The n terms from `at` on, for elements of `type`. The other lanes may hold anything.
typedef vf32 row_terms(enum xnn_type type, const void* state, size_t at, size_t n);

// Sums a row to the lanes of a vector, which vf32_sum_lanes or sum_each then adds up.
XNN_INLINE vf32 row_sum(row_terms* terms, const enum xnn_type type, const void* state, size_t length) {
  const size_t whole = length / ROW_SUM_LANES * ROW_SUM_LANES;
  vf32 sums[ROW_SUM_VECTORS] = {};
  for (size_t at = 0; at < whole;) {
    vf32 chunk[ROW_SUM_VECTORS] = {};
    for (const size_t end = xnn_min(at + ROW_SUM_CHUNK, whole); at < end; at += ROW_SUM_LANES) {
      XNN_UNROLL for (int j = 0; j < ROW_SUM_VECTORS; j++) chunk[j] += terms(type, state, at + j * VLANES, VLANES);
    }
    XNN_UNROLL for (int j = 0; j < ROW_SUM_VECTORS; j++) sums[j] += chunk[j];
  }
  UNROLL_PAIRS for (size_t j = 0; j < ROW_SUM_VECTORS; j++) {
    if (whole + j * VLANES >= length) break;
    const size_t at = whole + j * VLANES, n = xnn_min(length - at, VLANES);
    sums[j] += vf32_select(vmask_first(n), terms(type, state, at, n), vf32_splat(0));
  }
  XNN_UNROLL for (int half = ROW_SUM_VECTORS / 2; half != 0; half /= 2) {
    XNN_UNROLL for (int j = 0; j < half; j++) { sums[j] = add_neighbours(sums[2 * j], sums[2 * j + 1]); }
  }
  return sums[0];
}

// Lane i is the sum of the lanes of parts[i], for i below count. Overwrites the parts.
XNN_INLINE vf32 sum_each(vf32 parts[VLANES], size_t count) {
  if (count == 1) return vf32_splat(vf32_sum_lanes(parts[0]));
  for (size_t i = count; i < VLANES; i++) parts[i] = parts[0];
  return vf32_fold_each(vf32_add, parts);
}

// Stores all the terms of a row.
XNN_INLINE void row_store(row_terms* terms, const enum xnn_type type, const void* state, size_t length, void* output) {
  const size_t size = xnn_type_size(type), whole = length / VLANES * VLANES, rest = length - whole;
  UNROLL_PAIRS for (size_t at = 0; at < whole; at += VLANES) {
    vf32_store_as(type, xnn_at(output, at * size), terms(type, state, at, VLANES), VLANES);
  }
  if (rest != 0) vf32_store_as(type, xnn_at(output, whole * size), terms(type, state, whole, rest), rest);
}

#endif  // XNN_UKERNELS_ROW_SUM_H_
