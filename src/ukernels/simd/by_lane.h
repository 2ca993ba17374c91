// Multiply-adds that take one operand from a lane of a register, for the instruction sets that have them. One load then
// serves several steps of a product, and no broadcast takes a multiplier's turn.
//
// They are assembly. Given the intrinsics, gcc moves sums between registers from step to step and spills some, and
// clang broadcasts the lanes of bf16.
#ifndef XNN_UKERNELS_SIMD_BY_LANE_H_
#define XNN_UKERNELS_SIMD_BY_LANE_H_

#include "src/ukernels/simd/bf16.h"

#if defined(XNN_UKERNELS_SIMD_NEON_H_)
#define VBY_LANE 1

// An instruction's lane is a constant, which the counter of a loop is only once that is unrolled.
#ifdef XNN_NO_UNROLL
#define VLANE_SOURCE(v, lane) vi32_splat(((vi32)(v))[lane])
#define VLANE_NUMBER(lane) 0
#else
#define VLANE_SOURCE(v, lane) (v)
#define VLANE_NUMBER(lane) (lane)
#endif

// As vf32_fma, or for bf16 as vf32_dot_bf16, with one lane of a in every lane.
XNN_INLINE vf32 vf32_fma_lane(const enum xnn_type type, vf32 a, const int lane, vf32 b, vf32 sum) {
  a = (vf32)VLANE_SOURCE(a, lane);
  if (type == xnn_bf16) {
    __asm__("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(sum) : "w"(b), "w"(a), "i"(VLANE_NUMBER(lane)));
  } else {
    __asm__("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(b), "w"(a), "i"(VLANE_NUMBER(lane)));
  }
  return sum;
}

// An instruction's lane of 16 bits, which it can take from the first 16 registers only.
XNN_INLINE vi32 vi16_lane_source(vi32 v, const int lane) {
  return VLANE_NUMBER(lane) == lane ? v : (vi32)vdupq_n_s16(((vi16)v)[lane]);
}

// Eight multiply-adds in f16, with one f16 of a in every lane.
XNN_INLINE vf32 vf16_fma_lane(vi32 a, const int lane, vi32 b, vf32 sum) {
  a = vi16_lane_source(a, lane);
  __asm__("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(a), "i"(VLANE_NUMBER(lane)));
  return sum;
}

// As vf32_fma_lane of one f16 of a, and the low or high half of the f16 values of b, widened.
XNN_INLINE vf32 vf32_fma_widening_lane(const bool high, vi32 a, const int lane, vi32 b, vf32 sum) {
  a = vi16_lane_source(a, lane);
  if (high) {
    __asm__("fmlal2 %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(a), "i"(VLANE_NUMBER(lane)));
  } else {
    __asm__("fmlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(a), "i"(VLANE_NUMBER(lane)));
  }
  return sum;
}

// The lanes of `low`, then those of `high`, rounded to nearest; and back.
XNN_INLINE vf32 vf16_from_f32(vf32 low, vf32 high) { return (vf32)vcvt_high_f16_f32(vcvt_f16_f32(low), high); }
XNN_INLINE vf32 vf32_from_f16(const bool high, vf32 v) {
  return high ? (vf32)vcvt_high_f32_f16((float16x8_t)v) : vf32_widen_f16((vi32)v);
}

// As vi32_dot, with one lane of the values in every lane. Pairs of 16-bit weights must be parted by vbytes_part_pairs.
XNN_INLINE vi32 vi32_dot_lane(vi32 sum, vi32 values, const int lane, vi32 weights) {
  values = VLANE_SOURCE(values, lane);
#ifdef __ARM_FEATURE_DOTPROD
  __asm__("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(values), "i"(VLANE_NUMBER(lane)));
#else
  __asm__("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(values), "i"(2 * VLANE_NUMBER(lane)));
  __asm__("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(values), "i"(2 * VLANE_NUMBER(lane) + 1));
#endif
  return sum;
}

// Of the four pairs of bytes in the low half, the first bytes and then the second ones.
XNN_INLINE vi32 vbytes_part_pairs(vi32 v) { return (vi32)vqtbl1q_u8((vu8)v, (vu8)vdupq_n_u64(0x0705030106040200)); }

#else
#define VBY_LANE 0
#endif

#if VBY_LANE && defined(__ARM_FEATURE_MATMUL_INT8)
#define VDOT_SQUARES 1

// Adds to a square of 2x2 sums the products of two rows of eight values and two columns of eight weights.
XNN_INLINE vi32 vi32_dot_square(vi32 square, vi32 rows, vi32 columns) {
  __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(square) : "w"(rows), "w"(columns));
  return square;
}

// The even columns of two steps' weights, or the odd ones.
XNN_INLINE vi32 vi32_square_columns(const bool odd, vi32 a, vi32 b) {
  return odd ? vtrn2q_s32(a, b) : vtrn1q_s32(a, b);
}

// Two rows of four values, each with four zeros after it or else before it.
XNN_INLINE vi32 vi32_padded_rows(const bool zeros_first, const void* a, const void* b) {
  const uint64x2_t rows = {(uint32_t)load_i32(a), (uint32_t)load_i32(b)};
  return (vi32)(zeros_first ? rows << 32 : rows);
}

#else
#define VDOT_SQUARES 0
#endif

#endif  // XNN_UKERNELS_SIMD_BY_LANE_H_
