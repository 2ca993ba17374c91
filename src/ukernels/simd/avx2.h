// AVX2 with FMA and F16C: eight lanes.
#ifndef XNN_UKERNELS_SIMD_AVX2_H_
#define XNN_UKERNELS_SIMD_AVX2_H_

#include <immintrin.h>

#define VLOG2_LANES 3
#define VREGISTERS 16

#include "src/ukernels/simd/unmasked.h"

XNN_INLINE __m128i low_half(vi32 v) { return _mm256_castsi256_si128((__m256i)v); }
XNN_INLINE vi32 from_low_half(__m128i v) { return (vi32)_mm256_zextsi128_si256(v); }
XNN_INLINE vf32 nans_of(vf32 v) { return _mm256_cmp_ps(v, v, _CMP_UNORD_Q); }

XNN_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }

// These instructions return their second operand if either is NaN.
XNN_INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return _mm256_max_ps(bound, x); }
XNN_INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return _mm256_min_ps(bound, x); }
XNN_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_or_ps(_mm256_max_ps(b, a), nans_of(b)); }
XNN_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_or_ps(_mm256_min_ps(b, a), nans_of(b)); }
XNN_INLINE vi32 vi32_max(vi32 a, vi32 b) { return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b); }
XNN_INLINE vi32 vi32_min(vi32 a, vi32 b) { return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b); }

XNN_INLINE vf32 vf32_select(vmask m, vf32 yes, vf32 no) { return _mm256_blendv_ps(no, yes, (vf32)m); }
XNN_INLINE bool vmask_any(vmask m) { return _mm256_movemask_ps((vf32)m) != 0; }

XNN_INLINE vf32 vf32_sqrt(vf32 v) { return _mm256_sqrt_ps(v); }
XNN_INLINE vf32 vf32_round(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
XNN_INLINE vf32 vf32_floor(vf32 v) { return _mm256_floor_ps(v); }
XNN_INLINE vf32 vf32_ceil(vf32 v) { return _mm256_ceil_ps(v); }
XNN_INLINE vf32 vf32_truncate(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
XNN_INLINE vi32 vi32_nearest(vf32 v) { return (vi32)_mm256_cvtps_epi32(v); }

XNN_INLINE vi32 vbytes_load_half(const void* p) { return from_low_half(_mm_loadu_si128(p)); }
XNN_INLINE vi32 vbytes_load_quarter(const void* p) { return from_low_half(_mm_loadu_si64(p)); }

// Masked loads and stores are avoided: some processors and emulators fault on the lanes that are left out.
XNN_TAIL vf32 vf32_load_partial(const void* p, size_t n) {
  if (n >= VLANES) return _mm256_loadu_ps(p);
  const void* rest = xnn_at(p, 4 * (n & 4));
  __m128i tail = n & 1 ? _mm_cvtsi32_si128(load_i32(xnn_at(rest, 4 * (n & 2)))) : _mm_setzero_si128();
  if (n & 2) tail = _mm_unpacklo_epi64(_mm_loadu_si64(rest), tail);
  return n & 4 ? (vf32)_mm256_set_m128i(tail, _mm_loadu_si128(p)) : (vf32)from_low_half(tail);
}

XNN_INLINE void vf32_store_partial(void* p, vf32 v, size_t n) { vbytes_store_partial(p, (vi32)v, 4 * n); }

XNN_INLINE vi32 vi32_widen_i8(vi32 v) { return (vi32)_mm256_cvtepi8_epi32(low_half(v)); }
XNN_INLINE vi32 vi32_widen_u8(vi32 v) { return (vi32)_mm256_cvtepu8_epi32(low_half(v)); }
XNN_INLINE vi32 vi32_widen_u16(vi32 v) { return (vi32)_mm256_cvtepu16_epi32(low_half(v)); }
XNN_INLINE vf32 vf32_widen_f16(vi32 v) { return _mm256_cvtph_ps(low_half(v)); }
XNN_INLINE vi32 vf32_narrow_f16(vf32 v) { return from_low_half(_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)); }

XNN_INLINE vf32 vf32_permute(vf32 v, vi32 index) { return _mm256_permutevar8x32_ps(v, (__m256i)index); }

// Crossing the halves of a vector is slow. These do it as seldom as they can, which gcc's own shuffles would not.
XNN_INLINE vf32 vf32_tree_evens(const int half, vf32 a, vf32 b) {
  return half == 1 ? _mm256_permute2f128_ps(a, b, 0x20) : _mm256_shuffle_ps(a, b, 0x88);
}

XNN_INLINE vf32 vf32_tree_odds(const int half, vf32 a, vf32 b) {
  return half == 1 ? _mm256_permute2f128_ps(a, b, 0x31) : _mm256_shuffle_ps(a, b, 0xDD);
}

XNN_INLINE vf32 swap_middle_pairs(vf32 v) { return (vf32)_mm256_permute4x64_pd((__m256d)v, 0xD8); }
XNN_INLINE vf32 vf32_evens(vf32 a, vf32 b) { return swap_middle_pairs(_mm256_shuffle_ps(a, b, 0x88)); }
XNN_INLINE vf32 vf32_odds(vf32 a, vf32 b) { return swap_middle_pairs(_mm256_shuffle_ps(a, b, 0xDD)); }
XNN_INLINE vf32 vf32_load_f16(const void* p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }

XNN_INLINE vi32 vi32_narrow_8(vi32 v) {
  return (vi32)vf32_permute((vf32)_mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0C080400)), (vi32){0, 4});
}

XNN_INLINE vi32 vi32_narrow_16(vi32 v) {
  return (vi32)_mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi64x(0x0D0C090805040100)), 8);
}

XNN_INLINE vf32 vf32_load_repeated(const void* p, const int count) {
  if (count == 1) return _mm256_set1_ps(*(const float*)p);
  if (count == 2) return (vf32)_mm256_set1_pd(load_pair(p));
  return count == 4 ? (vf32)_mm256_broadcastsi128_si256(_mm_loadu_si128(p)) : (vf32)vbytes_load(p);
}

#endif  // XNN_UKERNELS_SIMD_AVX2_H_
