// Primitives shared by the instruction sets that have no mask registers.
#ifndef XNN_UKERNELS_SIMD_UNMASKED_H_
#define XNN_UKERNELS_SIMD_UNMASKED_H_

#include "src/ukernels/simd/types.h"

#define VMASKED 0  // Whether a partial load or store is as cheap as a whole one.

// Partial accesses take dozens of instructions. A file where they only end rows defines this first, and calls them.
#if defined(XNN_CALLS_PARTIAL_ACCESSES) && VLANES > 1
#define XNN_TAIL XNN_NOINLINE __attribute__((unused))
#else
#define XNN_TAIL XNN_INLINE
#endif

typedef vi32 vmask;

// Comparisons with a NaN are false.
XNN_INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
XNN_INLINE vmask vf32_less_equal(vf32 a, vf32 b) { return a <= b; }
XNN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }
XNN_INLINE vmask vi32_less(vi32 a, vi32 b) { return a < b; }
XNN_INLINE vmask vi32_equal(vi32 a, vi32 b) { return a == b; }
XNN_INLINE vmask vmask_first(size_t n) { return (vi32){VLIST(VLANE_ITSELF)} < (int32_t)n; }

// At most one vector, in pieces of constant size, so that no library call is made.
XNN_INLINE void copy_short(void* to, const void* from, size_t bytes) {
  size_t done = 0;
  XNN_UNROLL for (int log2_piece = VLOG2_LANES + 2; log2_piece >= 0; log2_piece--) {
    const size_t piece = (size_t)1 << log2_piece;
    if (bytes & piece) {
      memcpy(xnn_at(to, done), xnn_at(from, done), piece);
      done += piece;
    }
  }
}

// Up to 8 bytes, from two pieces that may overlap.
XNN_INLINE uint64_t load_short(const uint8_t* p, size_t bytes) {
  if (bytes < 4) return bytes == 0 ? 0 : p[0] | p[bytes / 2] << 8 * (bytes / 2) | p[bytes - 1] << 8 * (bytes - 1);
  uint32_t low, high;
  memcpy(&low, p, 4);
  memcpy(&high, p + bytes - 4, 4);
  return low | (uint64_t)high << 8 * (bytes - 4);
}

// Put together in registers: a vector that is loaded from several smaller stores waits until they retire.
XNN_TAIL vi32 vbytes_load_partial(const void* p, size_t bytes) {
#if VLANES == 1
  return (vi32){(int32_t)load_short(p, bytes)};
#else
  typedef uint64_t words __attribute__((vector_size(VBYTES)));
  if (bytes >= VBYTES) return vbytes_load(p);
  uint64_t word[VBYTES / 8];
  const uint64_t tail = load_short(xnn_at(p, bytes / 8 * 8), bytes % 8);
  XNN_UNROLL for (size_t i = 0; i < VBYTES / 8; i++) {
    word[i] = i == bytes / 8 ? tail : 0;
    if (i < bytes / 8) memcpy(&word[i], xnn_at(p, 8 * i), 8);
  }
#if VLANES == 4
  return (vi32)(words){word[0], word[1]};
#else
  return (vi32)(words){word[0], word[1], word[2], word[3]};
#endif
#endif
}

XNN_TAIL void vbytes_store_partial(void* p, vi32 v, size_t bytes) { copy_short(p, &v, bytes); }

#if VLANES <= 4
XNN_TAIL vf32 vf32_load_partial(const void* p, size_t n) {
  if (n >= VLANES) return (vf32)vbytes_load(p);
  vi32 v = {};
  XNN_UNROLL for (size_t i = 0; i + 1 < VLANES; i++) {
    if (i < n) v[i] = load_i32(xnn_at(p, 4 * i));
  }
  return (vf32)v;
}

XNN_INLINE void vf32_store_partial(void* p, vf32 v, size_t n) { vbytes_store_partial(p, (vi32)v, 4 * n); }
#endif

#endif  // XNN_UKERNELS_SIMD_UNMASKED_H_
