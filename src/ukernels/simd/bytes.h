// Operations on whole vectors of unsigned bytes. The scalar forms, which come last, define them.
#ifndef XNN_UKERNELS_SIMD_BYTES_H_
#define XNN_UKERNELS_SIMD_BYTES_H_

#include "src/ukernels/simd/simd.h"

XNN_INLINE void rescale_four(vi32 v[4], float factor, int32_t zero_point) {
  XNN_UNROLL for (int i = 0; i < 4; i++) v[i] = vi32_nearest(vf32_from_i32(v[i]) * factor) + zero_point;
}

// The nearest integers, where they matter to a byte. A NaN gives 0.
XNN_INLINE vi32 nearest_for_bytes(vf32 v) {
  return vi32_nearest(vf32_clamp(vf32_select(vf32_equal(v, v), v, vf32_splat(0)), vf32_splat(-256), vf32_splat(256)));
}

#if VLANES > 1 && defined(__x86_64__)

// The three widths spell these instructions alike.
#if VLANES == 16
#define X86(name) _mm512_##name
typedef __m512i vx86;
#elif VLANES == 8
#define X86(name) _mm256_##name
typedef __m256i vx86;
#else
#define X86(name) _mm_##name
typedef __m128i vx86;
#endif

XNN_INLINE vi32 vbytes_clamp(vi32 v, vi32 min, vi32 max) {
  return (vi32)X86(min_epu8)(X86(max_epu8)((vx86)v, (vx86)min), (vx86)max);
}

XNN_INLINE vi32 vwords_max(vi32 a, vi32 b) { return (vi32)X86(max_epu16)((vx86)a, (vx86)b); }

// Works within each 16 bytes, as the unpacking instructions do.
XNN_INLINE vi32 pack_within_blocks(const vi32 v[4]) {
  return (vi32)X86(packus_epi16)(X86(packs_epi32)((vx86)v[0], (vx86)v[1]), X86(packs_epi32)((vx86)v[2], (vx86)v[3]));
}

#define VLANE_UNPACKED(i) ((i) % (VLANES / 4) * 4 + (i) / (VLANES / 4))
XNN_INLINE vi32 vbytes_saturate(const vi32 v[4]) {
  const vi32 packed = pack_within_blocks(v);
  return __builtin_shufflevector(packed, packed, VLIST(VLANE_UNPACKED));
}

XNN_INLINE bool any_word_is_lowest(vx86 words) {
#if VLANES == 16
  return _mm512_cmpeq_epi16_mask(words, _mm512_set1_epi16(INT16_MIN)) != 0;
#else
  return X86(movemask_epi8)((vx86)((vi16)words == INT16_MIN)) != 0;
#endif
}

XNN_INLINE vi32 vbytes_quantize(const vf32 v[4], uint8_t zero_point) {
  vx86 low = X86(packs_epi32)((vx86)vi32_nearest(v[0]), (vx86)vi32_nearest(v[1]));
  vx86 high = X86(packs_epi32)((vx86)vi32_nearest(v[2]), (vx86)vi32_nearest(v[3]));
  // A NaN, or anything beyond i32, converts to the lowest value. One test for that is cheaper than four clamps.
  if (__builtin_expect(any_word_is_lowest(X86(min_epi16)(low, high)), false)) {
    low = X86(packs_epi32)((vx86)nearest_for_bytes(v[0]), (vx86)nearest_for_bytes(v[1]));
    high = X86(packs_epi32)((vx86)nearest_for_bytes(v[2]), (vx86)nearest_for_bytes(v[3]));
  }
  const vx86 zero = X86(set1_epi16)(zero_point);
  const vi32 packed = (vi32)X86(packus_epi16)(X86(adds_epi16)(low, zero), X86(adds_epi16)(high, zero));
  return __builtin_shufflevector(packed, packed, VLIST(VLANE_UNPACKED));
}

XNN_INLINE vi32 vbytes_mix(vi32 a, vi32 b, vi32 weights, vi32 bias, vi32 shift) {
  const vx86 pairs[2] = {X86(unpacklo_epi8)((vx86)a, (vx86)b), X86(unpackhi_epi8)((vx86)a, (vx86)b)}, zero = {};
  vi32 sums[4];
  XNN_UNROLL for (int i = 0; i < 4; i++) {
    const vx86 wide = i % 2 == 0 ? X86(unpacklo_epi8)(pairs[i / 2], zero) : X86(unpackhi_epi8)(pairs[i / 2], zero);
    const vi32 sum = (vi32)X86(madd_epi16)(wide, (vx86)weights) + bias;
#if VLANES == 4
    sums[i] = sum >> shift[0];
#else
    sums[i] = (vi32)X86(srav_epi32)((vx86)sum, (vx86)shift);
#endif
  }
  return pack_within_blocks(sums);
}

XNN_INLINE vi32 vbytes_scaled_product(vi32 a, vi32 b, const int32_t zero_points[3], float factor) {
  const vx86 zero = {};
  vi32 products[4];
  XNN_UNROLL for (int i = 0; i < 4; i += 2) {
    const vx86 wide_a = i == 0 ? X86(unpacklo_epi8)((vx86)a, zero) : X86(unpackhi_epi8)((vx86)a, zero);
    const vx86 wide_b = i == 0 ? X86(unpacklo_epi8)((vx86)b, zero) : X86(unpackhi_epi8)((vx86)b, zero);
    const vx86 x = (vx86)((vi16)wide_a - (int16_t)zero_points[0]), y = (vx86)((vi16)wide_b - (int16_t)zero_points[1]);
    const vx86 low = X86(mullo_epi16)(x, y), high = X86(mulhi_epi16)(x, y);
    products[i] = (vi32)X86(unpacklo_epi16)(low, high);
    products[i + 1] = (vi32)X86(unpackhi_epi16)(low, high);
  }
  rescale_four(products, factor, zero_points[2]);
  return pack_within_blocks(products);
}

// (x - origin) * gain * slope / 2^15 with ties rounded up, plus the offset, saturated. If it `bends`, it is the greater
// of that for two slopes. It exists only where it is much faster than a lookup.
#if VLANES < 16
#define VBYTES_RAMP
XNN_INLINE vi32 vbytes_ramp(const bool bends, vi32 x, vi32 origin, int8_t gain, const int16_t slopes[2],
                            int16_t offset) {
  const vx86 gains = X86(set1_epi16)((int16_t)(gain - 256 * gain));
  vx86 halves[2] = {X86(unpacklo_epi8)((vx86)x, (vx86)origin), X86(unpackhi_epi8)((vx86)x, (vx86)origin)};
  XNN_UNROLL for (int i = 0; i < 2; i++) {
    const vx86 distance = X86(maddubs_epi16)(halves[i], gains);
    vx86 y = X86(mulhrs_epi16)(distance, X86(set1_epi16)(slopes[0]));
    if (bends) y = X86(max_epi16)(y, X86(mulhrs_epi16)(distance, X86(set1_epi16)(slopes[1])));
    halves[i] = (vx86)((vi16)y + offset);
  }
  return (vi32)X86(packus_epi16)(halves[0], halves[1]);
}
#endif

XNN_INLINE vx86 select_by_top_bit(vx86 bits, vx86 yes, vx86 no) {
#if VLANES == 16
  return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bits), no, yes);
#else
  return X86(blendv_epi8)(no, yes, bits);
#endif
}

XNN_INLINE vi32 vbytes_look_up(const uint8_t* table, vi32 index) {
  const vx86 bits = (vx86)index;
#ifdef __AVX512VBMI__
  const vx86 low = _mm512_permutex2var_epi8((vx86)vbytes_load(table), bits, (vx86)vbytes_load(table + 64));
  const vx86 high = _mm512_permutex2var_epi8((vx86)vbytes_load(table + 128), bits, (vx86)vbytes_load(table + 192));
  return (vi32)select_by_top_bit(bits, high, low);
#elif !VMASKED
  // A shuffle gives zero for a negative index, so in each quarter of the table the differences between its rows add up
  // to the wanted one. That takes fewer selections, which are slow without masks.
  vi32 found[4] = {};
  XNN_UNROLL for (int row = 0; row < 4; row++) {
    const vx86 rest = (vx86)(((vu8)index & 63) - (uint8_t)(16 * row));
    XNN_UNROLL for (int i = 0; i < 4; i++) {
      const uint8_t* entries = table + 64 * i + 16 * row;
      const vi32 previous = row == 0 ? (vi32){} : (vi32)vf32_load_repeated(entries - 16, 4);
      found[i] ^= (vi32)X86(shuffle_epi8)((vx86)((vi32)vf32_load_repeated(entries, 4) ^ previous), rest);
      __asm__ volatile("" : "+x"(found[i]));  // In any other order, the registers run out.
    }
  }
  const vx86 bit_6 = (vx86)((vu8)index + (vu8)index);
  return (vi32)select_by_top_bit(bits, select_by_top_bit(bit_6, (vx86)found[3], (vx86)found[2]),
                                 select_by_top_bit(bit_6, (vx86)found[1], (vx86)found[0]));
#else
  // A shuffle reads bits 0 to 3 of an index and gives zero if bit 7 is set. Bits 4 to 6 then choose among eight.
  vx86 found[8];
  XNN_UNROLL for (int i = 0; i < 8; i++) {
    found[i] = X86(shuffle_epi8)((vx86)vf32_load_repeated(table + 16 * i, 4), bits) |
               X86(shuffle_epi8)((vx86)vf32_load_repeated(table + 128 + 16 * i, 4), (vx86)((vu8)index ^ 0x80));
  }
  XNN_UNROLL for (int bit = 4; bit < 7; bit++) {
    XNN_UNROLL for (int i = 0; i < 64 >> bit; i++) {
      found[i] = select_by_top_bit((vx86)((vu32)index << (7 - bit)), found[2 * i + 1], found[2 * i]);
    }
  }
  return (vi32)found[0];
#endif
}

#undef X86

#elif VLANES > 1

XNN_INLINE vi32 vbytes_clamp(vi32 v, vi32 min, vi32 max) {
  return (vi32)vminq_u8(vmaxq_u8((uint8x16_t)v, (uint8x16_t)min), (uint8x16_t)max);
}

XNN_INLINE vi32 vwords_max(vi32 a, vi32 b) { return (vi32)vmaxq_u16((uint16x8_t)a, (uint16x8_t)b); }

XNN_INLINE vi32 vbytes_saturate(const vi32 v[4]) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), high = vqmovn_high_s32(vqmovn_s32(v[2]), v[3]);
  return (vi32)vqmovun_high_s16(vqmovun_s16(low), high);
}

// The conversion saturates, and takes a NaN to 0.
XNN_INLINE vi32 vbytes_quantize(const vf32 v[4], uint8_t zero_point) {
  vi32 sums[4];
  XNN_UNROLL for (int i = 0; i < 4; i++) sums[i] = vqaddq_s32(vcvtnq_s32_f32(v[i]), vi32_splat(zero_point));
  return vbytes_saturate(sums);
}

XNN_INLINE vi32 vbytes_mix(vi32 a, vi32 b, vi32 weights, vi32 bias, vi32 shift) {
  const int16x4_t pair = vget_low_s16((int16x8_t)weights);
  vi32 sums[4];
  XNN_UNROLL for (int i = 0; i < 4; i += 2) {
    const int16x8_t x = (int16x8_t)(i == 0 ? vmovl_u8(vget_low_u8((uint8x16_t)a)) : vmovl_high_u8((uint8x16_t)a));
    const int16x8_t y = (int16x8_t)(i == 0 ? vmovl_u8(vget_low_u8((uint8x16_t)b)) : vmovl_high_u8((uint8x16_t)b));
    const vi32 low = vmlal_lane_s16(vmlal_lane_s16(bias, vget_low_s16(x), pair, 0), vget_low_s16(y), pair, 1);
    const vi32 high = vmlal_high_lane_s16(vmlal_high_lane_s16(bias, x, pair, 0), y, pair, 1);
    sums[i] = vshlq_s32(low, -shift);
    sums[i + 1] = vshlq_s32(high, -shift);
  }
  return vbytes_saturate(sums);
}

XNN_INLINE vi32 vbytes_scaled_product(vi32 a, vi32 b, const int32_t zero_points[3], float factor) {
  const uint8x16_t a_zero = vdupq_n_u8((uint8_t)zero_points[0]), b_zero = vdupq_n_u8((uint8_t)zero_points[1]);
  vi32 products[4];
  XNN_UNROLL for (int i = 0; i < 4; i += 2) {
    const int16x8_t x = (int16x8_t)(i == 0 ? vsubl_u8(vget_low_u8((uint8x16_t)a), vget_low_u8(a_zero))
                                           : vsubl_high_u8((uint8x16_t)a, a_zero));
    const int16x8_t y = (int16x8_t)(i == 0 ? vsubl_u8(vget_low_u8((uint8x16_t)b), vget_low_u8(b_zero))
                                           : vsubl_high_u8((uint8x16_t)b, b_zero));
    products[i] = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    products[i + 1] = vmull_high_s16(x, y);
  }
  rescale_four(products, factor, zero_points[2]);
  return vbytes_saturate(products);
}

XNN_INLINE vi32 vbytes_look_up(const uint8_t* table, vi32 index) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), (uint8x16_t)index);
  XNN_UNROLL for (int start = 64; start < 256; start += 64) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + start), (uint8x16_t)((vu8)index - (uint8_t)start));
  }
  return (vi32)found;
}

#else

XNN_INLINE vi32 vbytes_clamp(vi32 v, vi32 min, vi32 max) {
  uint32_t bytes = 0;
  XNN_UNROLL for (int i = 0; i < 4; i++) bytes |= xnn_min(xnn_max(((vu8)v)[i], ((vu8)min)[i]), ((vu8)max)[i]) << 8 * i;
  return (vi32){(int32_t)bytes};
}

// Of unsigned 16-bit integers.
XNN_INLINE vi32 vwords_max(vi32 a, vi32 b) {
  const vi32 greater = (vi32)((vu16)a > (vu16)b);
  return (a & greater) | (b & ~greater);
}

// The lanes of four vectors in order, each saturated to [0, 255].
XNN_INLINE vi32 vbytes_saturate(const vi32 v[4]) {
  vu32 bytes = {};
  XNN_UNROLL for (int i = 0; i < 4; i++) bytes |= (vu32)vi32_min(vi32_max(v[i], (vi32){}), (vi32){255}) << 8 * i;
  return (vi32)bytes;
}

// nearest(v) + zero_point for four vectors in order, saturated. A NaN gives the zero point.
XNN_INLINE vi32 vbytes_quantize(const vf32 v[4], uint8_t zero_point) {
  vi32 sums[4];
  XNN_UNROLL for (int i = 0; i < 4; i++) sums[i] = nearest_for_bytes(v[i]) + zero_point;
  return vbytes_saturate(sums);
}

// (a * w0 + b * w1 + bias) >> shift, saturated. Each lane of `weights` holds w0 and w1 as 16-bit signed integers.
XNN_INLINE vi32 vbytes_mix(vi32 a, vi32 b, vi32 weights, vi32 bias, vi32 shift) {
  vi32 sums[4];
  XNN_UNROLL for (int i = 0; i < 4; i++) {
    sums[i] = (((vu8)a)[i] * ((vi16)weights)[0] + ((vu8)b)[i] * ((vi16)weights)[1] + bias) >> shift;
  }
  return vbytes_saturate(sums);
}

// nearest((a - zero_points[0]) * (b - zero_points[1]) * factor) + zero_points[2], saturated.
XNN_INLINE vi32 vbytes_scaled_product(vi32 a, vi32 b, const int32_t zero_points[3], float factor) {
  vi32 products[4];
  XNN_UNROLL for (int i = 0; i < 4; i++) {
    products[i] = (vi32){(((vu8)a)[i] - zero_points[0]) * (((vu8)b)[i] - zero_points[1])};
  }
  rescale_four(products, factor, zero_points[2]);
  return vbytes_saturate(products);
}

// Each byte's entry in a table of 256.
XNN_INLINE vi32 vbytes_look_up(const uint8_t* table, vi32 index) {
  uint32_t bytes = 0;
  XNN_UNROLL for (int i = 0; i < 4; i++) bytes |= (uint32_t)table[((vu8)index)[i]] << 8 * i;
  return (vi32){(int32_t)bytes};
}

#endif

// The element of `size` bytes (1, 2 or 4) at p, across a vector.
XNN_INLINE vi32 vbytes_repeat(const void* p, const size_t size) {
  if (size == 4) return (vi32)vf32_load_repeated(p, 1);
  if (size == 1) return (vi32)(*(const uint8_t*)p + (vu8){});
  uint16_t half;
  memcpy(&half, p, sizeof half);
  return (vi32)(half + (vu16){});
}

#endif  // XNN_UKERNELS_SIMD_BYTES_H_
