// Vector types and lane lists for the VLOG2_LANES that an instruction set's header has defined.
#ifndef XNN_UKERNELS_SIMD_TYPES_H_
#define XNN_UKERNELS_SIMD_TYPES_H_

#include "src/params/common.h"

#define VLANES (1 << VLOG2_LANES)  // Of 32 bits.
#define VBYTES (4 << VLOG2_LANES)

typedef float vf32 __attribute__((vector_size(VBYTES)));
typedef int32_t vi32 __attribute__((vector_size(VBYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VBYTES)));
typedef int16_t vi16 __attribute__((vector_size(VBYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VBYTES)));
typedef int8_t vi8 __attribute__((vector_size(VBYTES)));
typedef uint8_t vu8 __attribute__((vector_size(VBYTES)));

// f(0), f(1), ... for each lane.
#if VLANES == 1
#define VLIST(f) f(0)
#elif VLANES == 4
#define VLIST(f) f(0), f(1), f(2), f(3)
#elif VLANES == 8
#define VLIST(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define VLIST(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif

#define VLANE_ITSELF(i) (i)
#define VLANE_EVEN(i) (2 * (i))
#define VLANE_ODD(i) (2 * (i) + 1)
#define VLANE_ZIP_LOW(i) ((i) / 2 + (i) % 2 * VLANES)
#define VLANE_ZIP_HIGH(i) (((i) + VLANES) / 2 + ((i) + VLANES) % 2 * VLANES)

XNN_INLINE vi32 vbytes_load(const void* p) {
  vi32 v;
  memcpy(&v, p, VBYTES);
  return v;
}

XNN_INLINE void vbytes_store(void* p, vi32 v) {
#if defined(__aarch64__) && VLANES == 4
  vst1q_u8(p, (uint8x16_t)v);  // gcc pairs these, but not copies of bytes.
#else
  memcpy(p, &v, VBYTES);
#endif
}

XNN_INLINE int32_t load_i32(const void* p) {
  int32_t word;
  memcpy(&word, p, sizeof word);
  return word;
}

XNN_INLINE float load_f32(const void* p) {
  float value;
  memcpy(&value, p, sizeof value);
  return value;
}

// Two lanes as one value, which can be broadcast straight from memory.
XNN_INLINE double load_pair(const void* p) {
  double pair;
  memcpy(&pair, p, sizeof pair);
  return pair;
}

#endif  // XNN_UKERNELS_SIMD_TYPES_H_
