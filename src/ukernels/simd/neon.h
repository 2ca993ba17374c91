// AArch64 NEON: four lanes.
#ifndef XNN_UKERNELS_SIMD_NEON_H_
#define XNN_UKERNELS_SIMD_NEON_H_

#include <arm_neon.h>

#define VLOG2_LANES 2
#define VREGISTERS 32

#include "src/ukernels/simd/unmasked.h"

XNN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }

XNN_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
XNN_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vminq_f32(a, b); }
XNN_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return vf32_max(x, bound); }
XNN_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return vf32_min(x, bound); }
XNN_INLINE vi32 vi32_max(vi32 a, vi32 b) { return vmaxq_s32(a, b); }
XNN_INLINE vi32 vi32_min(vi32 a, vi32 b) { return vminq_s32(a, b); }

XNN_INLINE vf32 vf32_select(vmask m, vf32 yes, vf32 no) { return vbslq_f32((uint32x4_t)m, yes, no); }
XNN_INLINE bool vmask_any(vmask m) { return vmaxvq_u32((uint32x4_t)m) != 0; }

XNN_INLINE vf32 vf32_sqrt(vf32 v) { return vsqrtq_f32(v); }
XNN_INLINE vf32 vf32_round(vf32 v) { return vrndnq_f32(v); }
XNN_INLINE vf32 vf32_floor(vf32 v) { return vrndmq_f32(v); }
XNN_INLINE vf32 vf32_ceil(vf32 v) { return vrndpq_f32(v); }
XNN_INLINE vf32 vf32_truncate(vf32 v) { return vrndq_f32(v); }
XNN_INLINE vi32 vi32_nearest(vf32 v) { return vcvtnq_s32_f32(v); }

XNN_INLINE vi32 vbytes_load_half(const void* p) { return (vi32)vcombine_u8(vld1_u8(p), vdup_n_u8(0)); }
XNN_INLINE vi32 vbytes_load_quarter(const void* p) { return (vi32){load_i32(p)}; }

XNN_INLINE vi32 vi32_widen_i8(vi32 v) { return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)v)))); }
XNN_INLINE vi32 vi32_widen_u16(vi32 v) { return (vi32)vmovl_u16(vget_low_u16((uint16x8_t)v)); }
XNN_INLINE vi32 vi32_widen_u8(vi32 v) { return vi32_widen_u16((vi32)vmovl_u8(vget_low_u8((uint8x16_t)v))); }
XNN_INLINE vf32 vf32_widen_f16(vi32 v) { return vcvt_f32_f16((float16x4_t)vget_low_s32(v)); }
XNN_INLINE vi32 vi32_narrow_8(vi32 v) { return (vi32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)vdupq_n_u32(0x0C080400)); }
XNN_INLINE vi32 vi32_narrow_16(vi32 v) { return (vi32)vuzp1q_u16((uint16x8_t)v, (uint16x8_t)v); }
XNN_INLINE vi32 vf32_narrow_f16(vf32 v) { return vcombine_s32((int32x2_t)vcvt_f16_f32(v), vdup_n_s32(0)); }

XNN_INLINE vf32 vf32_load_repeated(const void* p, const int count) {
  if (count == 1) return vdupq_n_f32(load_f32(p));
  return count == 2 ? vcombine_f32(vld1_f32(p), vld1_f32(p)) : vld1q_f32(p);
}

// In one instruction. Left alone, compilers move each load down to its use.
XNN_INLINE void vf32_load_two(const void* p, vf32* first, vf32* second) {
  vf32 a = (vf32)vbytes_load(p), b = (vf32)vbytes_load(xnn_at(p, VBYTES));
  __asm__("" : "+w"(a), "+w"(b));
  *first = a;
  *second = b;
}

// Of 8 pairs of 16-bit integers, the first ones and the second ones.
XNN_INLINE void vi16_load_parted(const void* p, vi32 parted[2]) {
  const int16x8x2_t both = vld2q_s16(p);
  parted[0] = (vi32)both.val[0];
  parted[1] = (vi32)both.val[1];
}

// Adds to 8 sums the products of the low or high half of some unsigned bytes, and of 16-bit weights.
XNN_INLINE void vi32_add_byte_products(vi32 sums[2], const bool high, vi32 bytes, vi32 weights) {
  const int16x8_t x = (int16x8_t)(high ? vmovl_high_u8((uint8x16_t)bytes) : vmovl_u8(vget_low_u8((uint8x16_t)bytes)));
  sums[0] = vmlal_s16(sums[0], vget_low_s16(x), vget_low_s16((int16x8_t)weights));
  sums[1] = vmlal_high_s16(sums[1], x, (int16x8_t)weights);
}

XNN_INLINE vf32 vf32_permute(vf32 v, vi32 index) {
  return (vf32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)((vu32)index * 0x04040404 + 0x03020100));
}

#endif  // XNN_UKERNELS_SIMD_NEON_H_
