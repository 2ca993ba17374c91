// Applies an xnn_epilogue to a tile of sums in registers, and stores it.
#ifndef XNN_UKERNELS_EPILOGUE_H_
#define XNN_UKERNELS_EPILOGUE_H_

#include "src/params/epilogue.h"
#include "src/ukernels/activations.h"
#include "src/ukernels/opaque.h"

// A tile is `rows` rows of `vectors` vectors, row by row, of which the last has `last_lanes` columns.

// With 8 lanes and no masks, a tile's scalar work takes as long as a short product.
#define LEAN_TILES (VLANES == 8)

// On Arm, gcc pairs the loads or stores of a row only if it has its address in one register.
XNN_INLINE void* next_row(const void* row, size_t stride) {
#if defined(__aarch64__) || LEAN_TILES
  return xnn_opaque(xnn_at(row, stride));
#else
  return xnn_at(row, stride);
#endif
}

XNN_INLINE void clamp_tile(const int count, vf32* tile, bool floor, bool ceiling, struct xnn_bounds bounds) {
  if (floor) {
    XNN_UNROLL for (int i = 0; i < count; i++) tile[i] = vf32_at_least(tile[i], vf32_splat(bounds.min));
  }
  if (ceiling) {
    XNN_UNROLL for (int i = 0; i < count; i++) tile[i] = vf32_at_most(tile[i], vf32_splat(bounds.max));
  }
}

XNN_INLINE void add_to_column(const int rows, const int vectors, vf32* column, const void* addend, size_t stride,
                              size_t lanes) {
  XNN_UNROLL for (int i = 0; i < rows; i++) {
    column[i * vectors] += vf32_load_n(addend, lanes);
    addend = next_row(addend, stride);
  }
}

XNN_INLINE void add_to_tile(const int rows, const int vectors, vf32* tile, const struct xnn_epilogue* e, size_t row,
                            size_t column, size_t last_lanes) {
  const size_t stride = e->addend_stride;
  if (LEAN_TILES && XNN_LIKELY(last_lanes == VLANES && column + (size_t)vectors * VLANES <= e->addend_columns)) {
    const float* addend = xnn_at(e->addend + column, row * stride);
    XNN_UNROLL for (int i = 0; i < rows; i++, addend = next_row(addend, stride)) {
      XNN_UNROLL for (int j = 0; j < vectors; j++) tile[i * vectors + j] += vf32_load(addend + j * VLANES);
    }
    return;
  }
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    const size_t first = column + (size_t)j * VLANES;
    const size_t lanes = xnn_min(xnn_minus_or_zero(e->addend_columns, first), j + 1 == vectors ? last_lanes : VLANES);
    const void* addend = xnn_at(e->addend, row * stride + first * sizeof(float));
    // Without masks, a constant count saves a branch at each load.
    if (!VMASKED && lanes == VLANES) {
      add_to_column(rows, vectors, tile + j, addend, stride, VLANES);
    } else if (LEAN_TILES && lanes == VLANES / 2) {
      add_to_column(rows, vectors, tile + j, addend, stride, VLANES / 2);
    } else if (LEAN_TILES && lanes == 0) {
      add_to_column(rows, vectors, tile + j, addend, 0, 0);
    } else {
      XNN_UNROLL for (int i = 0; i < rows; i++) tile[i * vectors + j] += vf32_load_n(xnn_at(addend, i * stride), lanes);
    }
  }
}

XNN_INLINE void activate_tile(const int rows, const int vectors, vf32* tile, const struct xnn_epilogue* e,
                              size_t column, size_t last_lanes) {
  if (e->steps & xnn_step_prelu) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      const vf32 slope = e->slopes == nullptr ? vf32_splat(e->slope)
                                              : vf32_load_n(e->slopes + column + (size_t)j * VLANES,
                                                            j + 1 == vectors ? last_lanes : VLANES);
      XNN_UNROLL for (int i = 0; i < rows; i++) tile[i * vectors + j] = vf32_prelu(tile[i * vectors + j], slope);
    }
  } else if (e->steps & xnn_step_hard_swish) {
    XNN_UNROLL for (int i = 0; i < rows * vectors; i++) tile[i] = vf32_hard_swish(tile[i]);
  }
}

XNN_INLINE void store_tile(const enum xnn_type type, const int rows, const int vectors, const vf32* tile, void* output,
                           size_t stride, size_t last_lanes) {
  if (vectors > 1) output = next_row(output, 0);
  XNN_UNROLL for (int i = 0; i < rows; i++) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      vf32_store_as(type, xnn_at(output, (size_t)j * VLANES * xnn_type_size(type)), tile[i * vectors + j],
                    j + 1 == vectors ? last_lanes : VLANES);
    }
    output = vectors > 1 && i + 1 < rows ? next_row(output, stride) : xnn_at(output, stride);
  }
}

// Clamps and stores each vector in turn, which is faster than a burst of stores.
XNN_INLINE void store_clamped_tile(const enum xnn_type type, const int rows, const int vectors, const vf32* tile,
                                   struct xnn_bounds bounds, char* output, size_t stride, const size_t lanes) {
  const vf32 min = vf32_splat(bounds.min), max = vf32_splat(bounds.max);
  XNN_UNROLL for (int i = 0; i < rows; i++) {
    if (i != 0 && i % 3 == 0) output = next_row(output, 3 * stride);
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      const vf32 result = vf32_clamp(tile[i * vectors + j], min, max);
      char* to = output + i % 3 * stride + (size_t)j * VLANES * xnn_type_size(type);
      type == xnn_f32 ? (void)memcpy(to, &result, lanes * sizeof(float)) : vf32_store_as(type, to, result, lanes);
    }
  }
}

// Out of line, because partial and f16 stores take many instructions where there are no masks.
XNN_NOINLINE void store_spilled_tile(int rows, int vectors, const vf32* tile, const struct xnn_epilogue* e,
                                     void* output, size_t last_lanes) {
  const int whole = vectors - (last_lanes != VLANES);
  for (int i = 0; i < rows; i++, output = xnn_at(output, e->output_stride)) {
    char* to = output;
    if (e->steps & xnn_step_narrow) {
      for (int j = 0; j < whole; j++, to += VBYTES / 2) vf32_store_as(xnn_f16, to, *tile++, VLANES);
      if (whole != vectors) vf32_store_as(xnn_f16, to, *tile++, last_lanes);
    } else {
      for (int j = 0; j < whole; j++, to += VBYTES) vf32_store(to, *tile++);
      if (whole != vectors) vf32_store_n(to, *tile++, last_lanes);
    }
  }
}

// Stores a partial last vector in pieces of constant size, each for all rows at once.
XNN_INLINE void store_ragged_tile(const int rows, const int vectors, const vf32* tile, char* output, size_t stride,
                                  size_t last_lanes) {
  vf32 last[VREGISTERS];
  char* to = output;
  XNN_UNROLL for (int i = 0; i < rows; i++, to = next_row(to, stride)) {
    XNN_UNROLL for (int j = 0; j + 1 < vectors; j++) vf32_store(to + (size_t)j * VBYTES, tile[i * vectors + j]);
    last[i] = tile[i * vectors + vectors - 1];
  }
  XNN_UNROLL for (int log2_piece = 0; log2_piece < VLOG2_LANES; log2_piece++) {
    const size_t piece = (size_t)1 << log2_piece, at = (last_lanes & -2 * piece) * sizeof(float);
    if (!(last_lanes & piece)) continue;
    to = output + (size_t)(vectors - 1) * VBYTES + at;
    XNN_UNROLL for (int i = 0; i < rows; i++, to = next_row(to, stride)) {
      memcpy(to, xnn_at(&last[i], at), piece * sizeof(float));
    }
  }
}

XNN_INLINE void finish_tile(const int rows, const int vectors, vf32* tile, const struct xnn_epilogue* e, size_t row,
                            size_t column, size_t last_lanes) {
  const unsigned steps = e->steps;
  clamp_tile(rows * vectors, tile, steps & xnn_step_floor, steps & xnn_step_ceiling, e->bounds);
  if (steps & xnn_step_add) {
    add_to_tile(rows, vectors, tile, e, row, column, last_lanes);
    clamp_tile(rows * vectors, tile, steps & xnn_step_sum_floor, steps & xnn_step_sum_ceiling, e->sum_bounds);
  }
  activate_tile(rows, vectors, tile, e, column, last_lanes);

  const size_t stride = e->output_stride;
  const bool narrow = steps & xnn_step_narrow;
  void* output = xnn_at(e->output, row * stride + column * (narrow ? 2 : 4));
  if (XNN_LIKELY(!narrow && (VMASKED || last_lanes == VLANES))) {
    store_tile(xnn_f32, rows, vectors, tile, output, stride, VMASKED ? last_lanes : VLANES);
  } else if (VMASKED || (LEAN_TILES && last_lanes == VLANES)) {
    store_tile(xnn_f16, rows, vectors, tile, output, stride, VMASKED ? last_lanes : VLANES);
  } else if (LEAN_TILES && !narrow) {
    store_ragged_tile(rows, vectors, tile, output, stride, last_lanes);
  } else {
    vf32 spilled[VREGISTERS];
    XNN_UNROLL for (int i = 0; i < rows * vectors; i++) spilled[i] = tile[i];
    store_spilled_tile(rows, vectors, spilled, e, output, last_lanes);
  }
}

#endif  // XNN_UKERNELS_EPILOGUE_H_
