// Applies an xnn_requantization to sums in registers.
#ifndef XNN_UKERNELS_REQUANTIZE_H_
#define XNN_UKERNELS_REQUANTIZE_H_

#include "src/params/requantization.h"
#include "src/ukernels/simd/dot.h"

XNN_INLINE vi32 repeat_word(const void* p) { return vi32_splat(*(const int32_t*)p); }

// Rounds sum i times vector i % vectors of the factors.
XNN_INLINE void scale_sums(const int count, const int vectors, vi32* sums, const void* factors, bool overflows) {
  vf32 scaled[VREGISTERS];
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    const vf32 factor = vf32_load(xnn_at(factors, (size_t)j * VBYTES));
    XNN_UNROLL for (int i = j; i < count; i += vectors) scaled[i] = vf32_from_i32(sums[i]) * factor;
  }
  if (!XNN_LIKELY(!overflows)) {
    XNN_UNROLL for (int i = 0; i < count; i++) scaled[i] = vf32_clamp(scaled[i], vf32_splat(-256), vf32_splat(256));
  }
  XNN_UNROLL for (int i = 0; i < count; i++) sums[i] = vi32_nearest(scaled[i]);
}

// The shortest packing. It suits the usual output: signed on Arm, and elsewhere unsigned after a ReLU.
#ifdef VPACKS_SIGNED
XNN_INLINE bool packs_plainly(const struct xnn_requantization* q) { return q->flips_only; }
XNN_INLINE vi32 pack_plainly(const vi32 sums[4], const struct xnn_requantization* q) {
  return vbytes_pack_signed(sums, repeat_word(&q->signed_zero_point));
}
#else
XNN_INLINE bool packs_plainly(const struct xnn_requantization* q) { return q->plain; }
XNN_INLINE vi32 pack_plainly(const vi32 sums[4], const struct xnn_requantization*) {
  return vbytes_pack(sums, nullptr);
}
#endif

// Makes `count` vectors of bytes, in the order of vbytes_pack, from four times as many of scaled sums.
XNN_INLINE void pack_sums(const int count, const vi32* sums, vi32* bytes, const struct xnn_requantization* q) {
  if (XNN_LIKELY(packs_plainly(q))) {
    XNN_UNROLL for (int i = 0; i < count; i++) bytes[i] = pack_plainly(sums + 4 * i, q);
    return;
  }
  const vi32 zero_point = repeat_word(&q->zero_point);
  XNN_UNROLL for (int i = 0; i < count; i++) bytes[i] = vbytes_pack(sums + 4 * i, &zero_point);
  if (!q->clamps) return;
  XNN_UNROLL for (int i = 0; i < count; i++) {
    bytes[i] = vbytes_clamp(bytes[i], repeat_word(&q->min), repeat_word(&q->max)) ^ repeat_word(&q->flip);
  }
}

#endif  // XNN_UKERNELS_REQUANTIZE_H_
