// Steps in which the weights or the values have 4 bits, so that the products of several add up in 16 bits.
#ifndef XNN_UKERNELS_AVX2_NIBBLE_STEPS_H_
#define XNN_UKERNELS_AVX2_NIBBLE_STEPS_H_

#include "src/ukernels/quantized_steps.h"

#define SUMMED_BYTES 32  // Of cut values. That makes 16 products in half a lane, each at most 15 * 128.
#define CUT_BYTES 512    // Cut well ahead, so that the products never wait for them.

// Of 4-bit weights, two steps at a time. Longer sums would not leave the registers for it.
XNN_INLINE const char* multiply_by_nibbles(const struct shape s, vi32* sums, const char* const* a, size_t offset,
                                           size_t end, const char* weights) {
  do {
    if (s.mr == 1) prefetch_weights(weights, s.nv * VBYTES);
    XNN_UNROLL for (int j = 0; j < s.nv; j++, weights += VBYTES) {
      if (j != 0 && s.mr > 2) offset = xnn_opaque_size(offset);  // There are no registers to keep the values in.
      const vi32 low = load_weights(4, weights, 0), high = load_weights(4, weights, 1);
      XNN_UNROLL for (int i = 0; i < s.mr; i++) {
        const vi16 pairs = vi16_dot_pairs(vi32_splat(load_i32(a[i] + offset)), low) +
                           vi16_dot_pairs(vi32_splat(load_i32(a[i] + offset + 4)), high);
        sums[i * s.nv + j] = vi32_add_pairs(sums[i * s.nv + j], pairs, 16);
      }
    }
  } while ((offset += 2 * 4) != end);
  return weights;
}

// The high nibbles of the values lie CUT_BYTES after the low ones.
XNN_INLINE const char* multiply_cut_values(const struct shape s, vi32* sums, const char* cut, const char* end,
                                           const char* weights, const bool prefetches) {
  vi16 low[MAX_TILE_VECTORS] = {}, high[MAX_TILE_VECTORS] = {};
  do {
    if (prefetches) prefetch_weights(weights, s.nv * VBYTES);
    const vi32 x_low = vi32_splat(load_i32(cut)), x_high = vi32_splat(load_i32(cut + CUT_BYTES));
    XNN_UNROLL for (int j = 0; j < s.nv; j++, weights += VBYTES) {
      vi32 b = vbytes_load(weights);
      vi32_hold(&b);
      vi16_add_dot_pairs(&low[j], x_low, b);
      vi16_add_dot_pairs(&high[j], x_high, b);
    }
  } while ((cut += 4) != end);
  XNN_UNROLL for (int j = 0; j < s.nv; j++) sums[j] = vi32_add_pairs(vi32_add_pairs(sums[j], low[j], 1), high[j], 16);
  return weights;
}

// For one row, cutting each value in two costs far less than widening each weight.
XNN_INLINE const char* cut_and_multiply(const struct shape s, vi32* sums, const char* values, size_t count,
                                        const char* weights, bool prefetches) {
  alignas(VBYTES) char cut[2 * CUT_BYTES];
  for (size_t i = 0; i < count; i += VBYTES) {
    const vi32 x = XNN_LIKELY(i + VBYTES <= count) ? vbytes_load(values + i) : vbytes_load_n(values + i, count - i);
    vbytes_store(cut + i, x & 0x0F0F0F0F);
    vbytes_store(cut + CUT_BYTES + i, (vi32)((vu32)x >> 4) & 0x0F0F0F0F);
  }
  for (size_t i = 0; i < count; i += SUMMED_BYTES) {
    const char* end = cut + xnn_min(i + SUMMED_BYTES, count);
    weights = prefetches ? multiply_cut_values(s, sums, cut + i, end, weights, true)
                         : multiply_cut_values(s, sums, cut + i, end, weights, false);
  }
  return weights;
}

// Takes at least one step, and returns the weights that follow. Weights of 8 bits take one row.
XNN_INLINE const char* multiply_run(const struct shape s, vi32* sums, const char* const* a, size_t offset, size_t steps,
                                    const char* weights, size_t ahead) {
  const size_t end = offset + steps * 4;
  if (s.bits == 4) return multiply_by_nibbles(s, sums, a, offset, end, weights);
  do weights = cut_and_multiply(s, sums, a[0] + offset, xnn_min(end - offset, CUT_BYTES), weights, ahead != 0);
  while ((offset += CUT_BYTES) < end);
  return weights;
}

#endif  // XNN_UKERNELS_AVX2_NIBBLE_STEPS_H_
