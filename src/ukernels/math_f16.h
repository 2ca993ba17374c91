// The functions of math.h to about 1e-4, a fifth of a unit of f16. What that saves pays for the conversions.
#ifndef XNN_UKERNELS_MATH_F16_H_
#define XNN_UKERNELS_MATH_F16_H_

#include "src/ukernels/math.h"

XNN_INLINE vf32 vf32_rough_exp2(vf32 x, const bool may_be_positive) {
  static const float c[] = {1, 0.695116818F, 0.227644905F, 0.0770670995F};
  x = vf32_bound_exponent(x, may_be_positive);
  return vf32_scale_by_floor(vf32_polynomial(vf32_fraction(x), c, XNN_COUNT(c)), x);
}

XNN_INLINE vf32 vf32_rough_exp(vf32 x) { return vf32_rough_exp2(x * XNN_LOG2_E, true); }
XNN_INLINE vf32 vf32_rough_sigmoid(vf32 x) { return 1.0F / (vf32_rough_exp2(x * -XNN_LOG2_E, true) + 1.0F); }

XNN_INLINE vf32 vf32_rough_silu(vf32 x) {
  return vf32_at_least(x, vf32_splat(-89)) / (vf32_rough_exp2(x * -XNN_LOG2_E, true) + 1.0F);
}

// At the limit, the quotient rounds to 1 in f16.
XNN_INLINE vf32 vf32_rough_tanh(vf32 x) {
  static const float above[] = {1, 0.103886931F, 0.000716326624F}, below[] = {1, 0.43707349F, 0.0132698939F};
  x = vf32_clamp(x, vf32_splat(-4.6F), vf32_splat(4.6F));
  return x * vf32_polynomial(x * x, above, XNN_COUNT(above)) / vf32_polynomial(x * x, below, XNN_COUNT(below));
}

XNN_INLINE vf32 vf32_rough_gelu(vf32 x) {
  static const float c[] = {-1, -1.14976358F, -0.463345975F, -0.0486498997F, 0.0059229387F, -0.00032855029F};
  const vf32 magnitude = vf32_magnitude_up_to(x, 11);
  const vf32 tail = vf32_rough_exp2(vf32_polynomial(magnitude, c, XNN_COUNT(c)), false);
  return vf32_fma(-magnitude, tail, vf32_at_least(x, vf32_splat(0)));
}

XNN_INLINE vf32 vf32_rough_gelu_tanh(vf32 x) {
  x = vf32_at_least(x, vf32_splat(-11));
  return x / (vf32_rough_exp2(vf32_gelu_tanh_exponent(x), true) + 1.0F);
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
