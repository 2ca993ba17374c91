// A vector as blocks of 16 bytes, within which every instruction set but the scalar one moves bytes cheaply;
// and some arithmetic on narrow lanes, which the scalar forms at the end define.
#ifndef XNN_UKERNELS_SIMD_BLOCKS_H_
#define XNN_UKERNELS_SIMD_BLOCKS_H_

#include "src/ukernels/simd/simd.h"

#define VBLOCK_BYTES 16
#define VBLOCKS (VBYTES / VBLOCK_BYTES)

#if VBLOCKS != 0

#if VBLOCKS == 4
#define VBLOCKS_X86(name, a, b) ((vi32)_mm512_##name((__m512i)(a), (__m512i)(b)))
#elif VBLOCKS == 2
#define VBLOCKS_X86(name, a, b) ((vi32)_mm256_##name((__m256i)(a), (__m256i)(b)))
#elif defined(__SSE4_1__)
#define VBLOCKS_X86(name, a, b) ((vi32)_mm_##name((__m128i)(a), (__m128i)(b)))
#endif

// Block i is at p + i * stride.
XNN_INLINE vi32 vblocks_load(const void* p, size_t stride) {
#if VBLOCKS == 4
  __m512i v = _mm512_castsi128_si512(_mm_loadu_si128(p));
  v = _mm512_inserti32x4(v, _mm_loadu_si128(xnn_at(p, stride)), 1);
  v = _mm512_inserti32x4(v, _mm_loadu_si128(xnn_at(p, 2 * stride)), 2);
  return (vi32)_mm512_inserti32x4(v, _mm_loadu_si128(xnn_at(p, 3 * stride)), 3);
#elif VBLOCKS == 2
  return (vi32)_mm256_loadu2_m128i(xnn_at(p, stride), p);
#else
  (void)stride;
  return vbytes_load(p);
#endif
}

XNN_INLINE void vblocks_store(void* p, size_t stride, vi32 v) {
#if VBLOCKS == 4
  _mm_storeu_si128(p, low_quarter(v));
  _mm_storeu_si128(xnn_at(p, stride), _mm512_extracti32x4_epi32((__m512i)v, 1));
  _mm_storeu_si128(xnn_at(p, 2 * stride), _mm512_extracti32x4_epi32((__m512i)v, 2));
  _mm_storeu_si128(xnn_at(p, 3 * stride), _mm512_extracti32x4_epi32((__m512i)v, 3));
#elif VBLOCKS == 2
  _mm256_storeu2_m128i(xnn_at(p, stride), p, (__m256i)v);
#else
  (void)stride;
  vbytes_store(p, v);
#endif
}

// The block at p, in every block.
XNN_INLINE vi32 vblocks_repeat(const void* p) { return (vi32)vf32_load_repeated(p, 4); }

// In each block, the low or high half of a0 b0 a1 b1 ..., for elements of `size` bytes.
XNN_INLINE vi32 vblocks_zip(const size_t size, const bool high, vi32 a, vi32 b) {
#ifdef VBLOCKS_X86
  if (size == 1) return high ? VBLOCKS_X86(unpackhi_epi8, a, b) : VBLOCKS_X86(unpacklo_epi8, a, b);
  if (size == 2) return high ? VBLOCKS_X86(unpackhi_epi16, a, b) : VBLOCKS_X86(unpacklo_epi16, a, b);
  if (size == 4) return high ? VBLOCKS_X86(unpackhi_epi32, a, b) : VBLOCKS_X86(unpacklo_epi32, a, b);
  return high ? VBLOCKS_X86(unpackhi_epi64, a, b) : VBLOCKS_X86(unpacklo_epi64, a, b);
#else
  if (size == 1) return (vi32)(high ? vzip2q_u8((vu8)a, (vu8)b) : vzip1q_u8((vu8)a, (vu8)b));
  if (size == 2) return (vi32)(high ? vzip2q_u16((vu16)a, (vu16)b) : vzip1q_u16((vu16)a, (vu16)b));
  if (size == 4) return high ? vzip2q_s32(a, b) : vzip1q_s32(a, b);
  return (vi32)(high ? vzip2q_u64((uint64x2_t)a, (uint64x2_t)b) : vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
#endif
}

#define VBLOCKS_ZERO 0x80

// Byte i of a block is byte index[i] of the same block of v, or zero if that index is VBLOCKS_ZERO.
XNN_INLINE vi32 vblocks_shuffle(vi32 v, vi32 index) {
#ifdef VBLOCKS_X86
  return VBLOCKS_X86(shuffle_epi8, v, index);
#else
  return (vi32)vqtbl1q_u8((vu8)v, (vu8)index);
#endif
}

XNN_INLINE vi32 vbytes_max(vi32 a, vi32 b) {
#ifdef VBLOCKS_X86
  return VBLOCKS_X86(max_epu8, a, b);
#else
  return (vi32)vmaxq_u8((vu8)a, (vu8)b);
#endif
}

XNN_INLINE vi16 vi16_max(vi16 a, vi16 b) {
#ifdef VBLOCKS_X86
  return (vi16)VBLOCKS_X86(max_epi16, a, b);
#else
  return vmaxq_s16(a, b);
#endif
}

XNN_INLINE vi16 vi16_multiply_q15(vi16 a, vi16 b) {
#ifdef VBLOCKS_X86
  return (vi16)VBLOCKS_X86(mulhrs_epi16, a, b);
#else
  return vqrdmulhq_s16(a, b);
#endif
}

XNN_INLINE vi32 vi32_multiply_q31(vi32 a, int32_t b) {
#ifdef VBLOCKS_X86
  typedef uint64_t pairs __attribute__((vector_size(VBYTES)));
  const pairs even = (pairs)VBLOCKS_X86(mul_epi32, a, vi32_splat(b)) + (1U << 30);
  const pairs odd = (pairs)VBLOCKS_X86(mul_epi32, (pairs)a >> 32, vi32_splat(b)) + (1U << 30);
  return (vi32)((even >> 31 & UINT32_MAX) | (odd << 1 & ~(uint64_t)UINT32_MAX));
#else
  return vqrdmulhq_n_s32(a, b);
#endif
}

XNN_INLINE vi32 vi16_narrow_to_u8(vi16 a, vi16 b) {
#if VBLOCKS == 4
  const vi32 packed = VBLOCKS_X86(packus_epi16, a, b);
  return (vi32)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), (__m512i)packed);
#elif VBLOCKS == 2
  return (vi32)_mm256_permute4x64_epi64((__m256i)VBLOCKS_X86(packus_epi16, a, b), 0xD8);
#elif defined(VBLOCKS_X86)
  return VBLOCKS_X86(packus_epi16, a, b);
#else
  return (vi32)vuzp1q_u8((vu8)a, (vu8)b);
#endif
}

#else

// Of unsigned bytes.
XNN_INLINE vi32 vbytes_max(vi32 a, vi32 b) {
  vu32 bytes = {};
  XNN_UNROLL for (int i = 0; i < 4; i++) bytes |= (uint32_t)xnn_max(((vu8)a)[i], ((vu8)b)[i]) << 8 * i;
  return (vi32)bytes;
}

XNN_INLINE vi16 vi16_max(vi16 a, vi16 b) { return (vi16){a[0] > b[0] ? a[0] : b[0], a[1] > b[1] ? a[1] : b[1]}; }

// a * b / 2^15, with ties rounded up. Not both are -2^15.
XNN_INLINE vi16 vi16_multiply_q15(vi16 a, vi16 b) {
  return (vi16){(int16_t)((a[0] * b[0] + 0x4000) >> 15), (int16_t)((a[1] * b[1] + 0x4000) >> 15)};
}

// a * b / 2^31, likewise.
XNN_INLINE vi32 vi32_multiply_q31(vi32 a, int32_t b) {
  return (vi32){(int32_t)(((int64_t)a[0] * b + (1 << 30)) >> 31)};
}

// The lanes of a and then b, which are all from 0 to 255.
XNN_INLINE vi32 vi16_narrow_to_u8(vi16 a, vi16 b) { return (vi32)(vu8){a[0], a[1], b[0], b[1]}; }

#endif  // VBLOCKS != 0

// A mask comes from comparing two vectors with an operator.
XNN_INLINE vi16 vi16_select(vi16 mask, vi16 yes, vi16 no) { return (mask & yes) | (~mask & no); }
XNN_INLINE vi16 vi16_splat(int16_t x) { return x + (vi16){}; }

#endif  // XNN_UKERNELS_SIMD_BLOCKS_H_
