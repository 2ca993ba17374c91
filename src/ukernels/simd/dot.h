// Exact integer dot products, and the packing of their results into bytes. The scalar forms define them.
//
// A lane of a dot product takes VDOT_DEPTH values and as many signed weights: four bytes where there is an instruction
// for that, and else two 16-bit integers. A file for x86 that defines VDOT_IN_PAIRS takes four bytes regardless.
#ifndef XNN_UKERNELS_SIMD_DOT_H_
#define XNN_UKERNELS_SIMD_DOT_H_

#include "src/ukernels/simd/blocks.h"
#include "src/ukernels/simd/bytes.h"

#if VLANES == 1 || defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD) || \
    defined(VDOT_IN_PAIRS)
#define VDOT_DEPTH 4
#else
#define VDOT_DEPTH 2
#endif

#if VLANES > 1 && defined(__ARM_FEATURE_DOTPROD)
#define VDOT_TYPE xnn_i8  // Of the values.
#else
#define VDOT_TYPE xnn_u8
#endif

// Zipping and packing move lanes within blocks of this many.
#define VBLOCK_LANES (VLANES < 4 ? VLANES : 4)

// Wraps on overflow.
XNN_INLINE vi32 vi32_add(vi32 a, vi32 b) { return (vi32)((vu32)a + (vu32)b); }

// Keeps a loaded vector in a register, where gcc would load it again for each use.
XNN_INLINE void vi32_hold(vi32* v) {
#if defined(VBLOCKS_X86) && VLANES > 4 && !defined(__clang__)
  __asm__("" : "+v"(*v));
#else
  (void)v;
#endif
}

#if defined(VBLOCKS_X86)

// Each two products of bytes, added up. That is exact only while two weights of one sign add up to 128 at most.
XNN_INLINE vi16 vi16_dot_pairs(vi32 values, vi32 weights) { return (vi16)VBLOCKS_X86(maddubs_epi16, values, weights); }

// Adds here, or compilers would put it off and spill the products.
XNN_INLINE void vi16_add_dot_pairs(vi16* sum, vi32 values, vi32 weights) {
  *sum += vi16_dot_pairs(values, weights);
  __asm__ volatile("" : "+v"(*sum));
}

// Adds both halves of each lane, `times` times.
XNN_INLINE vi32 vi32_add_pairs(vi32 sum, vi16 pairs, const int16_t times) {
  return (vi32)vf32_settled((vf32)vi32_add(sum, VBLOCKS_X86(madd_epi16, pairs, vi16_splat(times))));
}

// The low half of each byte, as a signed number.
XNN_INLINE vi32 vbytes_from_nibbles(vi32 v) {
  static const int8_t values[VBLOCK_BYTES] = {0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1};
  return vblocks_shuffle(vblocks_repeat(values), v & 0x0F0F0F0F);
}

XNN_INLINE vi32 vi32_dot(vi32 sum, vi32 values, vi32 weights) {
#if defined(VDOT_IN_PAIRS)
  const vi32 low = (vi32)((vu8)values & 0x7F);  // No weights can overflow a pair of values up to 128.
  sum = vi32_add_pairs(sum, vi16_dot_pairs(low, weights), 1);
  return vi32_add_pairs(sum, vi16_dot_pairs(values ^ low, weights), 1);
#elif defined(__AVX512VNNI__)
  return (vi32)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)values, (__m512i)weights);
#elif defined(__AVXVNNI__)
  return (vi32)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)values, (__m256i)weights);
#else
  return vi32_add(sum, VBLOCKS_X86(madd_epi16, values, weights));
#endif
}

XNN_INLINE vu32 vu32_max(vu32 a, vu32 b) { return (vu32)VBLOCKS_X86(max_epu32, a, b); }

XNN_INLINE vi32 vi16_widen(const enum xnn_type type, vi32 v) {
#if VLANES == 16
  return (vi32)(type == xnn_i8 ? _mm512_cvtepi8_epi16(low_half(v)) : _mm512_cvtepu8_epi16(low_half(v)));
#elif VLANES == 8
  return (vi32)(type == xnn_i8 ? _mm256_cvtepi8_epi16(low_half(v)) : _mm256_cvtepu8_epi16(low_half(v)));
#else
  return (vi32)(type == xnn_i8 ? _mm_cvtepi8_epi16((__m128i)v) : _mm_cvtepu8_epi16((__m128i)v));
#endif
}

XNN_INLINE vi32 vbytes_pack(const vi32 v[4], const vi32* offset) {
  const vi32 low = VBLOCKS_X86(packs_epi32, v[0], v[1]), high = VBLOCKS_X86(packs_epi32, v[2], v[3]);
  if (offset == nullptr) return VBLOCKS_X86(packus_epi16, low, high);
  return VBLOCKS_X86(packus_epi16, VBLOCKS_X86(adds_epi16, low, *offset), VBLOCKS_X86(adds_epi16, high, *offset));
}

#elif VLANES > 1

XNN_INLINE vi32 vi32_dot(vi32 sum, vi32 values, vi32 weights) {
#if VDOT_DEPTH == 4
  return vdotq_s32(sum, (int8x16_t)weights, (int8x16_t)values);
#else
  const int16x8_t a = (int16x8_t)values, b = (int16x8_t)weights;
  return vi32_add(sum, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#endif
}

XNN_INLINE vu32 vu32_max(vu32 a, vu32 b) { return vmaxq_u32(a, b); }

XNN_INLINE vi32 vi16_widen(const enum xnn_type type, vi32 v) {
  return type == xnn_i8 ? (vi32)vmovl_s8(vget_low_s8((int8x16_t)v)) : (vi32)vmovl_u8(vget_low_u8((uint8x16_t)v));
}

XNN_INLINE vi32 vbytes_pack(const vi32 v[4], const vi32* offset) {
  int16x8_t low = vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), high = vqmovn_high_s32(vqmovn_s32(v[2]), v[3]);
  if (offset != nullptr) {
    low = vqaddq_s16(low, (int16x8_t)*offset);
    high = vqaddq_s16(high, (int16x8_t)*offset);
  }
  return (vi32)vqmovun_high_s16(vqmovun_s16(low), high);
}

#define VPACKS_SIGNED 1

// As vbytes_pack, but the offset and the results are from -128 to 127.
XNN_INLINE vi32 vbytes_pack_signed(const vi32 v[4], vi32 offset) {
  const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), (int16x8_t)offset);
  const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2]), v[3]), (int16x8_t)offset);
  return (vi32)vqmovn_high_s16(vqmovn_s16(low), high);
}

#else

// Wraps on overflow.
XNN_INLINE vi32 vi32_dot(vi32 sum, vi32 values, vi32 weights) {
  uint32_t total = (uint32_t)sum[0];
  XNN_UNROLL for (int i = 0; i < 32; i += 8) total += (uint32_t)((uint8_t)(values[0] >> i) * (int8_t)(weights[0] >> i));
  return (vi32){(int32_t)total};
}

XNN_INLINE vu32 vu32_max(vu32 a, vu32 b) { return a[0] > b[0] ? a : b; }

// The low half of the bytes, as 16-bit integers.
XNN_INLINE vi32 vi16_widen(const enum xnn_type type, vi32 v) {
  return (vi32)(type == xnn_i8 ? (vi16){((vi8)v)[0], ((vi8)v)[1]} : (vi16){((vu8)v)[0], ((vu8)v)[1]});
}

// In each block, the lanes of the four vectors' blocks in order, plus an offset from 0 to 255 that is in each 16 bits
// of the optional `offset`, saturated to [0, 255].
XNN_INLINE vi32 vbytes_pack(const vi32 v[4], const vi32* offset) {
  uint32_t bytes = 0;
  XNN_UNROLL for (int i = 0; i < 4; i++) {
    const int64_t sum = (int64_t)v[i][0] + (offset != nullptr ? (*offset)[0] & 0xFF : 0);
    bytes |= (uint32_t)(sum < 0 ? 0 : sum > UINT8_MAX ? UINT8_MAX : sum) << 8 * i;
  }
  return (vi32){(int32_t)bytes};
}

#endif

// Half a vector of bytes, as 16-bit integers.
XNN_INLINE vi32 vi16_load_widened(const enum xnn_type type, const void* p) {
#if VLANES == 8
  // Widening a register takes twice the work, and gcc would load one first.
  return (vi32)(type == xnn_i8 ? _mm256_cvtepi8_epi16(_mm_loadu_si128(p)) : _mm256_cvtepu8_epi16(_mm_loadu_si128(p)));
#else
  return vi16_widen(type, vbytes_load_n(p, VBYTES / 2));
#endif
}

// As vi32_dot, but done here. Of two in a row on x86, compilers put the first addition off, and spill what waits for
// it.
XNN_INLINE vi32 vi32_dot_at_once(vi32 sum, vi32 values, vi32 weights) {
#if defined(VBLOCKS_X86) && VDOT_DEPTH == 2 && VLANES == 16
  __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(vi32_dot((vi32){}, values, weights)));
  return sum;
#elif defined(__AVX512VNNI__) && !defined(__clang__)
  // gcc copies the sums of the intrinsic between registers, which a full tile cannot spare.
  __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(values), "v"(weights));
  return sum;
#elif defined(VBLOCKS_X86)
  vu32 bits = (vu32)vi32_dot(sum, values, weights);  // As vi32_add has it, or gcc copies the register.
  __asm__ volatile("" : "+v"(bits));
  return (vi32)bits;
#else
  return vi32_dot(sum, values, weights);
#endif
}

// The lane of the result of vbytes_pack that holds the bytes of lanes 4 * i to 4 * i + 3, counted over its arguments.
XNN_INLINE vi32 vi32_packed_lane(vi32 i) {
  const int blocks = VLANES / VBLOCK_LANES;
  return (vi32)((vu32)i % blocks * VBLOCK_LANES + (vu32)i / blocks);
}

// After vbytes_pack, puts the bytes of each vector together.
XNN_INLINE vi32 vbytes_unblock(vi32 packed) {
  return VLANES <= 4 ? packed : (vi32)vf32_permute((vf32)packed, vi32_packed_lane(vi32_iota()));
}

// Of four vectors, the jth. They have byte p of each of VDOT_DEPTH rows in the lane whose result vbytes_pack puts at p.
XNN_INLINE vi32 vdot_interleaved(const vi32 rows[VDOT_DEPTH], const int j) {
#if VLANES == 1
  uint32_t bytes = 0;
  XNN_UNROLL for (int i = 0; i < 4; i++) bytes |= (uint32_t)(uint8_t)(rows[i][0] >> 8 * j) << 8 * i;
  return (vi32){(int32_t)bytes};
#elif VDOT_DEPTH == 4
  return vblocks_zip(2, j % 2, vblocks_zip(1, j / 2, rows[0], rows[1]), vblocks_zip(1, j / 2, rows[2], rows[3]));
#else
  return vblocks_zip(1, j % 2, vblocks_zip(1, j / 2, rows[0], rows[1]), (vi32){});
#endif
}

XNN_INLINE void vdot_interleave(const vi32 rows[VDOT_DEPTH], vi32 lanes[4]) {
  XNN_UNROLL for (int j = 0; j < 4; j++) lanes[j] = vdot_interleaved(rows, j);
}

#if VMASKED
typedef __mmask64 vbyte_mask;

// The bytes from `begin` up to `end`, which are at most VBYTES.
XNN_INLINE vbyte_mask vbyte_mask_of(size_t begin, size_t end) {
  return _bzhi_u64(~0ULL, (unsigned)end) & ~_bzhi_u64(~0ULL, (unsigned)begin);
}

XNN_INLINE vi32 vbytes_load_masked(const void* p, vbyte_mask mask, vi32 others) {
  return (vi32)_mm512_mask_loadu_epi8((__m512i)others, mask, p);
}

XNN_INLINE vi32 vbytes_select(vbyte_mask mask, vi32 yes, vi32 no) {
  return (vi32)_mm512_mask_blend_epi8(mask, (__m512i)no, (__m512i)yes);
}

XNN_INLINE void vbytes_store_masked(void* p, vbyte_mask mask, vi32 v) { _mm512_mask_storeu_epi8(p, mask, (__m512i)v); }
#endif

#endif  // XNN_UKERNELS_SIMD_DOT_H_
