// Unpacking 4-bit weights takes the multipliers' turns, so for many rows a panel is unpacked once, into L1.
#ifndef XNN_UKERNELS_NEON_WIDENED_NIBBLES_H_
#define XNN_UKERNELS_NEON_WIDENED_NIBBLES_H_

#include "src/ukernels/quantized_tile.h"

#define WIDENED_BYTES (40 << 10)
#define LEAST_WIDENED_ROWS 16

// Makes a panel of 8-bit weights in blocks that gives the same sums.
XNN_INLINE void widen_panel(const struct shape s, const struct xnn_quantized_gemm_args* g, const char* from, vi32* to) {
  XNN_UNROLL for (size_t i = 0; i < xnn_header_fields(s.kind) * s.nv; i++, from += VBYTES)* to++ = vbytes_load(from);
  for (size_t step = 0; step < g->steps; to += s.nv, from += s.nv * (g->has_f16_scales ? VBYTES / 2 : VBYTES)) {
    for (const size_t end = xnn_min(step + g->block_steps, g->steps); step < end; step += 2, from += s.nv * VBYTES) {
      XNN_UNROLL for (int i = 0; i < 2 * s.nv; i++)* to++ = load_weights(4, from + i % s.nv * VBYTES, i / s.nv);
    }
    vf32 scales[MAX_TILE_VECTORS];
    memcpy(to, block_scales(s, from, g->has_f16_scales, scales), s.nv * VBYTES);
  }
}

// Has `of_bytes` do the work of a tile of 4-bit weights, or returns false if that would not pay.
XNN_INLINE bool multiply_widened(const struct shape s, const struct xnn_quantized_gemm_args* g,
                                 void (*of_bytes)(const struct xnn_quantized_gemm_args*)) {
  if (g->a.count < LEAST_WIDENED_ROWS) return false;
  const size_t nr = (size_t)s.nv * VLANES, blocks = xnn_ceil_div(g->steps, g->block_steps);
  if ((xnn_header_fields(s.kind) + g->steps + blocks) * s.nv * VBYTES > WIDENED_BYTES) return false;
  vi32 panel[WIDENED_BYTES / VBYTES];
  struct xnn_quantized_gemm_args one = *g;
  one.weights = panel;
  for (size_t column = 0; column < g->n; column += nr) {
    widen_panel(s, g, xnn_at(g->weights, column / nr * g->panel_stride), panel);
    one.n = xnn_min(g->n - column, nr);
    one.epilogue = xnn_epilogue_at(g->epilogue, 0, column);
    of_bytes(&one);
  }
  return true;
}

#endif  // XNN_UKERNELS_NEON_WIDENED_NIBBLES_H_
