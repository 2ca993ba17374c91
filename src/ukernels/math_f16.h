// The functions of math.h to about 1e-4, a fifth of a unit of f16. What that saves pays for the conversions.
#ifndef XNN_UKERNELS_MATH_F16_H_
#define XNN_UKERNELS_MATH_F16_H_

#include "src/ukernels/math.h"

// exp(sign * x) + addend. Minus zero adds nothing.
XNN_INLINE vf32 vf32_rough_exp_plus(vf32 x, const float sign, const float addend) {
  if (XNN_CHEAP_EXP2) return vf32_exp2_of_bounded(x * (sign * XNN_LOG2_E), true) + addend;
  x = vf32_clamp(x, vf32_splat(sign > 0 ? -88 : -89), vf32_splat(sign > 0 ? 89 : 88));
  return vf32_exp2_of_product(x, vf32_splat(sign * XNN_LOG2_E), 0, addend, true);
}

XNN_INLINE vf32 vf32_rough_exp(vf32 x) { return vf32_rough_exp_plus(x, 1, -0.0F); }
XNN_INLINE vf32 vf32_rough_sigmoid(vf32 x) { return 1.0F / vf32_rough_exp_plus(x, -1, 1); }
XNN_INLINE vf32 vf32_rough_silu(vf32 x) { return vf32_at_least(x, vf32_splat(-89)) / vf32_rough_exp_plus(x, -1, 1); }

// At the limit, the quotient rounds to 1 in f16.
XNN_INLINE vf32 vf32_rough_tanh(vf32 x) {
  static const float above[] = {1, 0.103886931F, 0.000716326624F}, below[] = {1, 0.43707349F, 0.0132698939F};
  x = vf32_clamp(x, vf32_splat(-4.6F), vf32_splat(4.6F));
  return x * vf32_polynomial(x * x, above, XNN_COUNT(above)) / vf32_polynomial(x * x, below, XNN_COUNT(below));
}

XNN_INLINE vf32 vf32_rough_gelu(vf32 x) {
  static const float c[] = {-1, -1.14976358F, -0.463345975F, -0.0486498997F, 0.0059229387F, -0.00032855029F};
  const vf32 magnitude = vf32_magnitude_up_to(x, XNN_CHEAP_EXP2 ? 11 : 12.11F);
  const vf32 tail = XNN_CHEAP_EXP2 ? vf32_exp2_of_bounded(vf32_polynomial(magnitude, c, XNN_COUNT(c)), true)
                                   : vf32_exp2_of_product(
                                         magnitude, vf32_polynomial(magnitude, c + 1, XNN_COUNT(c) - 1), -1, 0, true);
  return vf32_fma(-magnitude, tail, vf32_at_least(x, vf32_splat(0)));
}

XNN_INLINE vf32 vf32_rough_log(vf32 x) {
  static const float c[] = {1.99995553F, 0.678679824F};
  return vf32_log_by_series(x, c, XNN_COUNT(c));
}

// No finite f16 is a huge angle.
XNN_INLINE vf32 vf32_rough_sin_or_cos(vf32 x, const bool cosine) {
  static const float c[] = {0.999891818F, -0.165960118F, 0.00760290353F};
  const vf32 r = vf32_reduced_angle(x, cosine);
  return r * vf32_polynomial(r * r, c, XNN_COUNT(c));
}

#endif  // XNN_UKERNELS_MATH_F16_H_
