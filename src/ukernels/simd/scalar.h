// Vectors of one lane, in portable C. The comments here define each primitive for every instruction set.
#ifndef XNN_UKERNELS_SIMD_SCALAR_H_
#define XNN_UKERNELS_SIMD_SCALAR_H_

#define VLOG2_LANES 0
#define VREGISTERS 16

#include "src/ukernels/simd/software_f16.h"
#include "src/ukernels/simd/unmasked.h"

// a * b + c, rounded once only where the instruction set can: 8-bit results must not depend on it.
XNN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return (vf32){a[0] * b[0] + c[0]}; }

// One side of a clamp. A NaN in x stays; the bound is no NaN.
XNN_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return (vf32){bound[0] > x[0] ? bound[0] : x[0]}; }
XNN_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return (vf32){bound[0] < x[0] ? bound[0] : x[0]}; }

// NaN if either is.
XNN_INLINE vf32 vf32_max(vf32 a, vf32 b) { return isnan(b[0]) ? b : vf32_at_least(a, b); }
XNN_INLINE vf32 vf32_min(vf32 a, vf32 b) { return isnan(b[0]) ? b : vf32_at_most(a, b); }
XNN_INLINE vi32 vi32_max(vi32 a, vi32 b) { return a[0] > b[0] ? a : b; }
XNN_INLINE vi32 vi32_min(vi32 a, vi32 b) { return a[0] < b[0] ? a : b; }

// Masks come from comparisons, and combine with & | ^ ~.
XNN_INLINE vf32 vf32_select(vmask m, vf32 yes, vf32 no) { return m[0] ? yes : no; }
XNN_INLINE bool vmask_any(vmask m) { return m[0] != 0; }

XNN_INLINE vf32 vf32_sqrt(vf32 v) { return (vf32){sqrtf(v[0])}; }
XNN_INLINE vf32 vf32_round(vf32 v) { return (vf32){rintf(v[0])}; }  // Ties to even.
XNN_INLINE vf32 vf32_floor(vf32 v) { return (vf32){floorf(v[0])}; }
XNN_INLINE vf32 vf32_ceil(vf32 v) { return (vf32){ceilf(v[0])}; }
XNN_INLINE vf32 vf32_truncate(vf32 v) { return (vf32){truncf(v[0])}; }

// The nearest integer, ties to even. Out of range, and for a NaN, it is any value.
XNN_INLINE vi32 vi32_nearest(vf32 v) { return (vi32){(int32_t)lrintf(v[0])}; }

// The low half or quarter of a vector; the rest is zero.
XNN_INLINE vi32 vbytes_load_half(const void* p) { return vbytes_load_partial(p, 2); }
XNN_INLINE vi32 vbytes_load_quarter(const void* p) { return (vi32){*(const uint8_t*)p}; }

// Between lanes and the narrow integers at the start of a vector. Narrowing keeps the low bits.
XNN_INLINE vi32 vi32_widen_i8(vi32 v) { return (vi32){(int8_t)v[0]}; }
XNN_INLINE vi32 vi32_widen_u8(vi32 v) { return v & 0xFF; }
XNN_INLINE vi32 vi32_widen_u16(vi32 v) { return v & 0xFFFF; }
XNN_INLINE vi32 vi32_narrow_8(vi32 v) { return v; }
XNN_INLINE vi32 vi32_narrow_16(vi32 v) { return v; }

// The `count` lanes at p, repeated across the vector; count is a constant power of two up to VLANES.
XNN_INLINE vf32 vf32_load_repeated(const void* p, const int) { return (vf32)vbytes_load(p); }

// Lane i of the result is lane index[i] of v.
XNN_INLINE vf32 vf32_permute(vf32 v, vi32) { return v; }

#endif  // XNN_UKERNELS_SIMD_SCALAR_H_
