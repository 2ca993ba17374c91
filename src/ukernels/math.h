// Elementary functions of vectors, defined on every input. docs/numerics.md gives their measured errors.
//
// The coefficients are minimax fits on the reduced ranges, rounded to f32 one at a time.
#ifndef XNN_UKERNELS_MATH_H_
#define XNN_UKERNELS_MATH_H_

#include <float.h>

#include "src/ukernels/simd/powers.h"

#define XNN_LOG2_E 1.44269502F

#define XNN_LN_2 0.693147182F

// Whether vf32_fma rounds once.
#if VLANES > 1 && (defined(__FMA__) || defined(__aarch64__))
#define XNN_FUSED 1
#else
#define XNN_FUSED 0
#endif

XNN_INLINE vf32 vf32_fma_by(vf32 a, float b, vf32 c) { return vf32_fma(a, vf32_splat(b), c); }
XNN_INLINE vf32 vf32_copy_sign(vf32 magnitude, vf32 sign) { return (vf32)((vi32)magnitude | ((vi32)sign & INT32_MIN)); }

// c[0] + c[1] x + c[2] x^2 + ...
XNN_INLINE vf32 vf32_polynomial(vf32 x, const float* c, const int count) {
  vf32 sum = vf32_splat(c[count - 1]);
  XNN_UNROLL for (int i = count - 2; i >= 0; i--) sum = vf32_fma(sum, x, vf32_splat(c[i]));
  return sum;
}

// x - n * unit * ln 2, where unit is a power of two. If `rough`, it may be off by 2e-9 n.
XNN_INLINE vf32 vf32_minus_ln2_times(vf32 x, vf32 n, float unit, const bool rough) {
  if (rough && XNN_FUSED) return vf32_fma_by(n, -XNN_LN_2 * unit, x);
  // The first part of ln 2 is short, so that its product is exact without a fused multiply-add.
  return vf32_fma_by(n, -0x1.7F7D1Cp-20F * unit, vf32_fma_by(n, -0x1.62E4p-1F * unit, x));
}

// exp(sign * r), for |r| <= ln(2) / 2.
XNN_INLINE vf32 vf32_exp_near_zero(vf32 r, const float sign) {
  const float c[] = {1, 0.999999702F * sign, 0.499991447F, 0.166676477F * sign, 0.04189853F, 0.00828983728F * sign};
  return vf32_polynomial(r, c, XNN_COUNT(c));
}

XNN_INLINE vf32 vf32_exp(vf32 x) {
  x = vf32_clamp(x, vf32_splat(-104), vf32_splat(89));
  const vf32 n = vf32_round(x * XNN_LOG2_E);
  return vf32_scale(vf32_exp_near_zero(vf32_minus_ln2_times(x, n, 1, false), 1), n);
}

XNN_INLINE vf32 vf32_exp2_of_bounded(vf32 x, const bool rough) {
  static const float fine[] = {1, 0.693151295F, 0.240164593F, 0.0557995141F, 0.00901748054F, 0.00186695252F};
  static const float coarse[] = {1, 0.695116818F, 0.227644905F, 0.0770670995F};
  const vf32 r = vf32_fraction(x);
  return vf32_scale_by_floor(
      rough ? vf32_polynomial(r, coarse, XNN_COUNT(coarse)) : vf32_polynomial(r, fine, XNN_COUNT(fine)), x);
}

// 2^x, which is faster than exp where the argument has a factor that log2(e) can join.
XNN_INLINE vf32 vf32_exp2(vf32 x) { return vf32_exp2_of_bounded(vf32_bound_exponent(x, true), false); }
XNN_INLINE vf32 vf32_exp2_nonpositive(vf32 x) { return vf32_exp2_of_bounded(vf32_bound_exponent(x, false), false); }

// 2^(a * b + offset) + addend, to 1e-4 if `rough`. Where exp2 is not cheap, this takes fewer steps, but the exponent
// must round to an integer from -127, which gives zero, to 128, which gives infinity.
XNN_INLINE vf32 vf32_exp2_of_product(vf32 a, vf32 b, const int offset, const float addend, const bool rough) {
  static const float fine[] = {1, 0.693147004F, 0.240222469F, 0.0555071123F, 0.00967129413F, 0.0013269406F};
  static const float coarse[] = {1, 0.693282902F, 0.242210969F, 0.0550090522F};
  const vf32 magic = vf32_splat(XNN_EXPONENT_MAGIC + offset), biased = vf32_fma(a, b, magic);
  const vf32 r = vf32_fma(a, b, magic - biased), power = vf32_power_of_biased(biased);
  const vf32 near_one =
      rough ? vf32_polynomial(r, coarse, XNN_COUNT(coarse)) : vf32_polynomial(r, fine, XNN_COUNT(fine));
  return addend == 0 ? near_one * power : vf32_fma(near_one, power, vf32_splat(addend));
}

// exp(x) - 1, for -20 <= x <= 0, to 2e-5 if `rough`. Other lanes give any value.
XNN_INLINE vf32 vf32_expm1_nonpositive(vf32 x, const bool rough) {
  static const float fine[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836627185F, 0.00138706958F};
  static const float coarse[] = {0.50001651F, 0.167496294F, 0.0416101888F};
  const vf32 biased = vf32_fma_by(x, XNN_LOG2_E, vf32_splat(XNN_EXPONENT_MAGIC)), power = vf32_power_of_biased(biased);
  const vf32 r = vf32_minus_ln2_times(x, biased - XNN_EXPONENT_MAGIC, 1, true);
  const vf32 curve = rough ? vf32_polynomial(r, coarse, XNN_COUNT(coarse)) : vf32_polynomial(r, fine, XNN_COUNT(fine));
  return vf32_fma(vf32_fma(curve, r * r, r), power, power - 1.0F);
}

// 1 + exp(-x). Far below zero it keeps fewer bits, but there a sigmoid vanishes.
XNN_INLINE vf32 vf32_sigmoid_divisor(vf32 x) {
  if (XNN_CHEAP_EXP2) return vf32_exp2(x * -XNN_LOG2_E) + 1.0F;
  x = vf32_clamp(x, vf32_splat(-89), vf32_splat(20));
  const vf32 biased = vf32_fma_by(x, -XNN_LOG2_E, vf32_splat(XNN_EXPONENT_MAGIC));
  const vf32 r = vf32_minus_ln2_times(x, biased - XNN_EXPONENT_MAGIC, -1, true);
  return vf32_fma(vf32_exp_near_zero(r, -1), vf32_power_of_biased(biased), vf32_splat(1));
}

XNN_INLINE vf32 vf32_sigmoid(vf32 x) { return 1.0F / vf32_sigmoid_divisor(x); }

// The numerator is bounded so that minus infinity gives zero.
XNN_INLINE vf32 vf32_silu(vf32 x) { return vf32_at_least(x, vf32_splat(-89)) / vf32_sigmoid_divisor(x); }

// The addition formula, for x = n ln(2) / 2 + r: the tangent of the first part is (2^n - 1) / (2^n + 1).
XNN_INLINE vf32 vf32_tanh(vf32 x) {
  static const float c[] = {1, -0.333312631F, 0.131101385F};
  x = vf32_clamp(x, vf32_splat(-10), vf32_splat(10));
  const vf32 biased = vf32_fma_by(x, 2 * XNN_LOG2_E, vf32_splat(XNN_EXPONENT_MAGIC));
  const vf32 r = vf32_minus_ln2_times(x, biased - XNN_EXPONENT_MAGIC, 0.5F, true);
  const vf32 t = r * vf32_polynomial(r * r, c, XNN_COUNT(c));
  const vf32 below = vf32_power_of_biased(biased) - 1.0F, above = vf32_power_of_biased(biased) + 1.0F;
  return vf32_fma(above, t, below) / vf32_fma(below, t, above);
}

// max(x, 0) - |x| Phi(-|x|), with a polynomial for the logarithm of the normal distribution's tail. Here and below, a
// limit with decimals takes an exponent just to the end of its range.
XNN_INLINE vf32 vf32_gelu(vf32 x) {
  static const float even[] = {-1, -0.459204793F, 0.00709505146F, -0.000171205844F, -2.49879895e-06F};
  static const float odd[] = {-1.1511054F, -0.0525122322F, -0.000167347127F, 3.57674435e-05F};
  const vf32 magnitude = vf32_magnitude_up_to(x, XNN_CHEAP_EXP2 ? 11 : 10.12F), square = magnitude * magnitude;
  // Two short chains of dependent operations are faster than one long one.
  const int skipped = !XNN_CHEAP_EXP2;  // The constant term is then the offset of a product.
  const vf32 evens = vf32_polynomial(square, even + skipped, XNN_COUNT(even) - skipped);
  const vf32 odds = vf32_polynomial(square, odd, XNN_COUNT(odd));
  const vf32 tail = XNN_CHEAP_EXP2 ? vf32_exp2_nonpositive(vf32_fma(odds, magnitude, evens))
                                   : vf32_exp2_of_product(magnitude, vf32_fma(evens, magnitude, odds), -1, 0, false);
  return vf32_fma(-magnitude, tail, vf32_at_least(x, vf32_splat(0)));
}

// (1 + tanh(u)) / 2 is 1 / (1 + 2^(x * this)).
XNN_INLINE vf32 vf32_gelu_tanh_slope(vf32 x) { return vf32_fma_by(x * x, -0.102943242F, vf32_splat(-2.30220819F)); }

XNN_INLINE vf32 vf32_gelu_tanh(vf32 x, const bool rough) {
  x = vf32_at_least(x, vf32_splat(XNN_CHEAP_EXP2 ? -11 : -10.06F));
  if (XNN_CHEAP_EXP2) return x / (vf32_exp2_of_bounded(x * vf32_gelu_tanh_slope(x), rough) + 1.0F);
  const vf32 bounded = vf32_at_most(x, vf32_splat(10));
  return x / vf32_exp2_of_product(bounded, vf32_gelu_tanh_slope(bounded), 0, 1, rough);
}

// With x = m 2^e and m near 1, log m = 2 atanh((m - 1) / (m + 1)). A denormal counts as zero.
XNN_INLINE vf32 vf32_log_by_series(vf32 x, const float* c, const int count) {
  const uint32_t root_of_half = 0x3F3504F3;
  const vu32 offset = (vu32)x - root_of_half;
  const vf32 e = vf32_from_i32((vi32)offset >> 23), m = (vf32)((offset & 0x7FFFFF) + root_of_half);
  const vf32 s = (m - 1.0F) / (m + 1.0F);
  vf32 y = vf32_fma(s, vf32_polynomial(s * s, c, count), e * XNN_LN_2);
  // Adding 1 to the exponent field takes all but the positive normal numbers below 2^24.
  if (XNN_LIKELY(!vmask_any(vi32_less((vi32)((vu32)x + (1 << 23)), vi32_splat(1 << 24))))) return y;
  y = vf32_select(vf32_less(x, vf32_splat(INFINITY)), y, x);
  y = vf32_select(vf32_less(x, vf32_splat(FLT_MIN)), vf32_splat(-INFINITY), y);
  return vf32_select(vf32_less_equal(x, vf32_splat(-FLT_MIN)), vf32_splat(NAN), y);
}

XNN_INLINE vf32 vf32_log(vf32 x) {
  static const float c[] = {2, 0.666667759F, 0.399775803F, 0.298709422F};
  return vf32_log_by_series(x, c, XNN_COUNT(c));
}

// Beyond this, taking multiples of pi away is inexact.
#define XNN_FAST_ANGLE_LIMIT (XNN_FUSED ? 0x1p17F : 0x1p13F)

XNN_NOINLINE __attribute__((cold, unused)) void replace_huge_angles(const vf32* x, vf32* y, bool cosine) {
  for (int i = 0; i < VLANES; i++) {
    if (fabsf((*x)[i]) > XNN_FAST_ANGLE_LIMIT) (*y)[i] = cosine ? cosf((*x)[i]) : sinf((*x)[i]);
  }
}

// The angle of at most pi / 2 whose sine is the result: (-1)^n (x - n pi), or for a cosine (-1)^n (x - (n - 1/2) pi).
XNN_INLINE vf32 vf32_reduced_angle(vf32 x, const bool cosine) {
  // Parts of pi. Without a fused multiply-add they must be short, so that their products are exact.
#if XNN_FUSED
  static const float pi[] = {3.14159274F, -8.74227766e-08F};
#else
  static const float pi[] = {3.140625F, 0.0009670257568359375F, 6.2771141529083252e-07F, 1.2154201256553420e-10F};
#endif
  const float magic = 0x1.8p23F;
  const vf32 biased =
      cosine ? vf32_fma_by(x, 0.318309873F, vf32_splat(0.5F)) + magic : vf32_fma_by(x, 0.318309873F, vf32_splat(magic));
  const vf32 n = cosine ? biased - magic - 0.5F : biased - magic;
  vf32 r = x;
  XNN_UNROLL for (size_t i = 0; i < XNN_COUNT(pi); i++) r = vf32_fma_by(n, -pi[i], r);
  return (vf32)((vu32)r ^ (vu32)biased << 31);
}

XNN_INLINE vf32 vf32_sin_or_cos(vf32 x, const bool cosine) {
  static const float c[] = {-0.166666582F, 0.00833303016F, -0.000198068461F, 2.59948774e-06F};
  const vf32 r = vf32_reduced_angle(x, cosine);
  const vf32 y = vf32_fma(vf32_polynomial(r * r, c, XNN_COUNT(c)) * (r * r), r, r);
  if (XNN_LIKELY(!vmask_any(vf32_less(vf32_splat(XNN_FAST_ANGLE_LIMIT), vf32_abs(x))))) return y;
  vf32 angles = x, results = y;
  replace_huge_angles(&angles, &results, cosine);
  return results;
}

#endif  // XNN_UKERNELS_MATH_H_
