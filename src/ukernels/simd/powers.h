// Powers and roots, for which AVX-512 has instructions. The portable forms, which come last, define them.
#ifndef XNN_UKERNELS_SIMD_POWERS_H_
#define XNN_UKERNELS_SIMD_POWERS_H_

#include "src/ukernels/simd/simd.h"

// Adding this rounds a float to an integer n, and leaves n + 127, the exponent field of 2^n, in the low bits.
#define XNN_EXPONENT_MAGIC (0x1.8p23F + 127)

// 2^n from such a sum: zero for n = -127 and infinite for n = 128. n must lie between those.
XNN_INLINE vf32 vf32_power_of_biased(vf32 biased) { return (vf32)((vu32)biased << 23); }

#define XNN_CHEAP_EXP2 (VLANES == 16)

#if VLANES == 16

XNN_INLINE vf32 vf32_bound_exponent(vf32 x, const bool) { return x; }

XNN_INLINE vf32 vf32_fraction(vf32 x) { return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
XNN_INLINE vf32 vf32_scale_by_floor(vf32 v, vf32 x) { return _mm512_scalef_ps(v, x); }
XNN_INLINE vf32 vf32_scale(vf32 v, vf32 n) { return _mm512_scalef_ps(v, n); }
XNN_INLINE vf32 vf32_magnitude_up_to(vf32 x, float limit) { return _mm512_range_ps(x, vf32_splat(limit), 0xA); }
XNN_INLINE vf32 vf32_rough_rsqrt(vf32 x) { return _mm512_rsqrt14_ps(x); }

// One Newton step, which zero and infinity skip.
XNN_INLINE vf32 vf32_rsqrt(vf32 x) {
  const vf32 y = vf32_rough_rsqrt(x), error = vf32_fma(-(x * y), y, vf32_splat(1));
  return _mm512_mask3_fmadd_ps(y * 0.5F, error, y, vf32_equal(error, error));
}

// The bits of vf32_sqrt, from other execution units: a Newton step, and then a correction by the exact residue.
XNN_INLINE vf32 vf32_sqrt_by_products(vf32 x) {
  const vi32 least = (vi32)vf32_splat(0x1p-64F), span = (vi32)vf32_splat(0x1p64F) - least;
  if (!XNN_LIKELY(_mm512_cmpgt_epu32_mask((__m512i)((vu32)x - (vu32)least), (__m512i)span) == 0)) return vf32_sqrt(x);
  const vf32 y = vf32_rough_rsqrt(x), guess = x * y, half = y * 0.5F, error = vf32_fma(-guess, half, vf32_splat(0.5F));
  const vf32 root = vf32_fma(guess, error, guess);
  return vf32_fma(vf32_fma(-root, root, x), vf32_fma(half, error, half), root);
}

#else

// Brings any x into the domain of the next two functions, without changing 2^x by more than a denormal.
XNN_INLINE vf32 vf32_bound_exponent(vf32 x, const bool may_be_positive) {
  x = vf32_at_least(x, vf32_splat(-127));
  return may_be_positive ? vf32_at_most(x, vf32_splat(128)) : x;
}

XNN_INLINE vf32 vf32_fraction(vf32 x) { return x - vf32_floor(x); }
XNN_INLINE vf32 vf32_scale_by_floor(vf32 v, vf32 x) {
  return v * vf32_power_of_biased(vf32_floor(x) + XNN_EXPONENT_MAGIC);
}

// v * 2^n for an integer |n| <= 250. The power itself may be out of range, so it is applied in two halves.
XNN_INLINE vf32 vf32_scale(vf32 v, vf32 n) {
  const vf32 half = vf32_fma(n, vf32_splat(0.5F), vf32_splat(XNN_EXPONENT_MAGIC));
  return v * vf32_power_of_biased(half) * vf32_power_of_biased(n - half + 2 * XNN_EXPONENT_MAGIC);
}

// min(|x|, limit). A NaN gives either.
XNN_INLINE vf32 vf32_magnitude_up_to(vf32 x, float limit) { return vf32_at_most(vf32_abs(x), vf32_splat(limit)); }

#if VLANES == 8

// The estimate differs between processors. These rely only on its documented error, 1.5 * 2^-12.

// A step of the third order. For zero and infinity the error is NaN, which the minimum replaces.
XNN_INLINE vf32 vf32_rsqrt(vf32 x) {
  const vf32 y = _mm256_rsqrt_ps(x), one = vf32_splat(1), error = _mm256_min_ps(vf32_fma(-(x * y), y, one), one);
  return vf32_fma(y * error, vf32_fma(error, vf32_splat(0.375F), vf32_splat(0.5F)), y);
}

// One Newton step, for an f16. Halving by the exponent field makes zero infinite and infinity finite, so no NaN arises.
XNN_INLINE vf32 vf32_rough_rsqrt(vf32 x) {
  const vf32 y = _mm256_rsqrt_ps(x), half = (vf32)((vu32)x - (1 << 23));
  return y * vf32_abs(vf32_fma(-(half * y), y, vf32_splat(1.5F)));
}

// Two corrections give the root or its neighbour, and the signs of exact residues tell which (Tuckerman's test).
XNN_INLINE vf32 vf32_sqrt_by_products(vf32 x) {
  const vu32 above_tiny = (vu32)x - (vu32)vf32_splat(0x1p-64F), below_huge = (vu32)vf32_splat(0x1p64F) - (vu32)x;
  if (!XNN_LIKELY(_mm256_movemask_ps((vf32)(above_tiny | below_huge)) == 0)) return vf32_sqrt(x);
  const vf32 y = _mm256_rsqrt_ps(x), half = (vf32)((vi32)y - (1 << 23));
  vf32 root = x * y;
  XNN_UNROLL for (int i = 0; i < 2; i++) root = vf32_fma(vf32_fma(-root, root, x), half, root);
  const vf32 below = (vf32)((vi32)root - 1), above = (vf32)((vi32)root + 1);
  return (vf32)((vi32)below - ((vi32)vf32_fma(root, below, -x) >> 31) - ((vi32)vf32_fma(root, above, -x) >> 31));
}

#else

XNN_INLINE vf32 vf32_sqrt_by_products(vf32 x) { return vf32_sqrt(x); }
XNN_INLINE vf32 vf32_rsqrt(vf32 x) { return 1.0F / vf32_sqrt(x); }
XNN_INLINE vf32 vf32_rough_rsqrt(vf32 x) { return vf32_rsqrt(x); }  // Good to 14 bits.

#endif
#endif

#endif  // XNN_UKERNELS_SIMD_POWERS_H_
