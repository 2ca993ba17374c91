// f16 conversions for the instruction sets that have none.
#ifndef XNN_UKERNELS_SIMD_SOFTWARE_F16_H_
#define XNN_UKERNELS_SIMD_SOFTWARE_F16_H_

#include <fp16.h>

#include "src/ukernels/simd/types.h"

// Between f32 lanes and f16 values in the low half of a vector. Inline, they would be a tenth of the code.
XNN_NOINLINE __attribute__((unused)) vf32 vf32_widen_f16(vi32 halves) {
  vf32 v;
  XNN_UNROLL for (int i = 0; i < VLANES; i++) v[i] = fp16_ieee_to_fp32_value(((vu16)halves)[i]);
  return v;
}

XNN_NOINLINE __attribute__((unused)) vi32 vf32_narrow_f16(vf32 v) {
  vu16 halves = {};
  XNN_UNROLL for (int i = 0; i < VLANES; i++) halves[i] = fp16_ieee_from_fp32_value(v[i]);
  return (vi32)halves;
}

#endif  // XNN_UKERNELS_SIMD_SOFTWARE_F16_H_
