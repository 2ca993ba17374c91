// The vector operations of the instruction set being compiled.
//
// Vectors are GNU vector types, so + - * / & | ^ << >> and casts between them (which keep the bits) need no function.
// Each instruction set's header supplies the same primitives, which scalar.h documents; this file builds on them.
#ifndef XNN_UKERNELS_SIMD_SIMD_H_
#define XNN_UKERNELS_SIMD_SIMD_H_

#include "src/params/common.h"
#include "src/ukernels/family.h"

#if defined(XNN_ISA_SCALAR)
#include "src/ukernels/simd/scalar.h"
#elif defined(__AVX512F__)
#include "src/ukernels/simd/avx512.h"
#elif defined(__AVX2__)
#include "src/ukernels/simd/avx2.h"
#elif defined(__SSE4_1__)
#include "src/ukernels/simd/sse41.h"
#else
#include "src/ukernels/simd/neon.h"
#endif

XNN_INLINE vf32 vf32_splat(float x) { return x - (vf32){}; }  // Unlike a sum, this keeps the sign of a zero.
XNN_INLINE vi32 vi32_splat(int32_t x) { return x + (vi32){}; }
XNN_INLINE vi32 vi32_iota() { return (vi32){VLIST(VLANE_ITSELF)}; }

// Makes clang compute a value here, by itself. Its moving and merging of such steps costs some loops a fifth.
XNN_INLINE vf32 vf32_settled(vf32 v) {
#if defined(__clang__) && defined(__AVX2__) && VLANES > 1
  __asm__ volatile("" : "+v"(v));
#elif defined(__clang__) && defined(__aarch64__) && VLANES > 1
  __asm__ volatile("" : "+w"(v));
#endif
  return v;
}

// Of floats that were loaded as bytes, gcc takes a maximum by comparing and blending.
typedef vf32 vf32_in_memory __attribute__((aligned(1), may_alias));
XNN_INLINE vf32 vf32_load(const void* p) { return *(const vf32_in_memory*)p; }
XNN_INLINE void vf32_store(void* p, vf32 v) { vbytes_store(p, (vi32)v); }

// Likewise of floats that a cast has made of integers.
XNN_INLINE vf32 vf32_from_bits(vi32 bits) {
  vf32 floats = (vf32)bits;
#if defined(__x86_64__) && !VMASKED && VLANES > 1 && !defined(__clang__)
  __asm__("" : "+x"(floats));
#endif
  return floats;
}

// The first `bytes` of a vector, from none to all; the rest loads as zero.
XNN_INLINE vi32 vbytes_load_n(const void* p, size_t bytes) {
  if (__builtin_constant_p(bytes) && bytes == VBYTES) return vbytes_load(p);
  if (__builtin_constant_p(bytes) && bytes == VBYTES / 2) return vbytes_load_half(p);
  if (__builtin_constant_p(bytes) && bytes == VBYTES / 4) return vbytes_load_quarter(p);
  return vbytes_load_partial(p, bytes);
}

XNN_INLINE void vbytes_store_n(void* p, vi32 v, size_t bytes) {
  if (__builtin_constant_p(bytes) && (bytes == VBYTES || bytes == VBYTES / 2 || bytes == VBYTES / 4)) {
    memcpy(p, &v, bytes);
  } else {
    vbytes_store_partial(p, v, bytes);
  }
}

// The first n lanes, from none to all.
XNN_INLINE vf32 vf32_load_n(const void* p, size_t n) {
  return __builtin_constant_p(n) && n == VLANES ? vf32_load(p) : vf32_load_partial(p, n);
}

XNN_INLINE void vf32_store_n(void* p, vf32 v, size_t n) {
  if (__builtin_constant_p(n) && n == VLANES) {
    vf32_store(p, v);
  } else {
    vf32_store_partial(p, v, n);
  }
}

XNN_INLINE vf32 vf32_from_i32(vi32 v) { return __builtin_convertvector(v, vf32); }
XNN_INLINE vf32 vf32_abs(vf32 v) { return (vf32)((vi32)v & INT32_MAX); }
XNN_INLINE vi32 vi32_select(vmask m, vi32 yes, vi32 no) { return (vi32)vf32_select(m, (vf32)yes, (vf32)no); }

// A NaN in x stays.
XNN_INLINE vf32 vf32_clamp(vf32 x, vf32 min, vf32 max) { return vf32_at_most(vf32_at_least(x, min), max); }

// The bf16 nearest to each lane, in the lane's low half.
XNN_INLINE vi32 vf32_round_to_bf16(vf32 v) {
  const vu32 bits = (vu32)v;
  const vu32 rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return (vi32)((vu32)vi32_select(vf32_equal(v, v), (vi32)rounded, (vi32)(bits | 0x400000)) >> 16);
}

// n elements of an integer type of at most 32 bits, widened.
XNN_INLINE vi32 vi32_load_as(const enum xnn_type type, const void* p, size_t n) {
  if (type == xnn_i32) return (vi32)vf32_load_n(p, n);
  if (type == xnn_i16) return (vi32)((vu32)vi32_widen_u16(vbytes_load_n(p, 2 * n)) << 16) >> 16;
  return type == xnn_i8 ? vi32_widen_i8(vbytes_load_n(p, n)) : vi32_widen_u8(vbytes_load_n(p, n));
}

// The values must be in the range of the type.
XNN_INLINE void vi32_store_as(const enum xnn_type type, void* p, vi32 v, size_t n) {
  if (type == xnn_i32) {
    vf32_store_n(p, (vf32)v, n);
  } else if (type == xnn_i16) {
    vbytes_store_n(p, vi32_narrow_16(v), 2 * n);
  } else {
    vbytes_store_n(p, vi32_narrow_8(v), n);
  }
}

// n elements of any type of at most 32 bits, as f32.
XNN_INLINE vf32 vf32_load_as(const enum xnn_type type, const void* p, size_t n) {
  if (type == xnn_f32) return vf32_load_n(p, n);
#if VMASKED
  if (type == xnn_f16 && !__builtin_constant_p(n)) return vf32_load_masked(type, p, vmask_first(n));
#elif VLANES == 8  // gcc would convert from a register, at half the rate.
  if (type == xnn_f16 && __builtin_constant_p(n) && n == VLANES) return vf32_load_f16(p);
#endif
  if (type == xnn_f16) return vf32_widen_f16(vbytes_load_n(p, 2 * n));
  if (type == xnn_bf16) return (vf32)((vu32)vi32_widen_u16(vbytes_load_n(p, 2 * n)) << 16);
  return vf32_from_i32(vi32_load_as(type, p, n));
}

// Rounds n lanes to a float type.
XNN_INLINE void vf32_store_as(const enum xnn_type type, void* p, vf32 v, size_t n) {
  if (type == xnn_f32) {
    vf32_store_n(p, v, n);
#if VMASKED
  } else if (type == xnn_f16 && !__builtin_constant_p(n)) {
    vf32_store_masked(type, p, v, vmask_first(n));
#endif
  } else {
    const vi32 halves = type == xnn_f16 ? vf32_narrow_f16(v) : vi32_narrow_16(vf32_round_to_bf16(v));
    vbytes_store_n(p, (vi32)vf32_settled((vf32)halves), 2 * n);
  }
}

// Of the lanes of a and then b: the even ones, the odd ones; and the two halves of a0 b0 a1 b1 ...
#if VLANES != 8
XNN_INLINE vf32 vf32_evens(vf32 a, vf32 b) { return __builtin_shufflevector(a, b, VLIST(VLANE_EVEN)); }
XNN_INLINE vf32 vf32_odds(vf32 a, vf32 b) { return __builtin_shufflevector(a, b, VLIST(VLANE_ODD)); }
#endif
XNN_INLINE vf32 vf32_zip_low(vf32 a, vf32 b) { return __builtin_shufflevector(a, b, VLIST(VLANE_ZIP_LOW)); }
XNN_INLINE vf32 vf32_zip_high(vf32 a, vf32 b) { return __builtin_shufflevector(a, b, VLIST(VLANE_ZIP_HIGH)); }

// Evens and odds in a tree that folds VLANES vectors into the lanes of one, at the level that leaves `half` of them.
// Until the last level, the lanes may be in another order.
#if VLANES != 8
XNN_INLINE vf32 vf32_tree_evens(const int, vf32 a, vf32 b) { return vf32_evens(a, b); }
XNN_INLINE vf32 vf32_tree_odds(const int, vf32 a, vf32 b) { return vf32_odds(a, b); }
#endif

// Lane i of the result combines the lanes of parts[i], in fewer shuffles than each would take alone. Overwrites them.
XNN_INLINE vf32 vf32_fold_each(vf32 (*combine)(vf32, vf32), vf32 parts[VLANES]) {
  XNN_UNROLL for (int half = VLANES / 2; half != 0; half /= 2) {
    XNN_UNROLL for (int j = 0; j < half; j++) {
      const vf32 a = parts[2 * j], b = parts[2 * j + 1];
      parts[j] = combine(vf32_tree_evens(half, a, b), vf32_tree_odds(half, a, b));
    }
  }
  return parts[0];
}

XNN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }

XNN_INLINE void vf32_transpose(vf32 rows[VLANES]) {
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) {
    vf32 zipped[VLANES];
    XNN_UNROLL for (int i = 0; i < VLANES; i++) {
      const vf32 a = rows[i / 2], b = rows[i / 2 + VLANES / 2];
      zipped[i] = i % 2 == 0 ? vf32_zip_low(a, b) : vf32_zip_high(a, b);
    }
    XNN_UNROLL for (int i = 0; i < VLANES; i++) rows[i] = zipped[i];
  }
}

XNN_INLINE float vf32_sum_lanes(vf32 v) {
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) v = vf32_evens(v, v) + vf32_odds(v, v);
  return v[0];
}

XNN_INLINE float vf32_max_lanes(vf32 v) {
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) v = vf32_max(vf32_evens(v, v), vf32_odds(v, v));
  return v[0];
}

XNN_INLINE int32_t vi32_sum_lanes(vi32 v) {
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) {
    v = (vi32)((vu32)vf32_evens((vf32)v, (vf32)v) + (vu32)vf32_odds((vf32)v, (vf32)v));
  }
  return v[0];
}

#endif  // XNN_UKERNELS_SIMD_SIMD_H_
