// Copies of many kilobytes.
#ifndef XNN_UKERNELS_SIMD_LONG_COPY_H_
#define XNN_UKERNELS_SIMD_LONG_COPY_H_

#include "src/ukernels/simd/simd.h"

#define STRING_MOVE_BYTES 131072

// A string move does not fetch the lines that it overwrites, which saves a third of the traffic. On AMD processors the
// C library avoids it, because some are slow unless both sides have the same alignment.
XNN_INLINE void copy_long(void* to, const void* from, size_t bytes) {
#if defined(__AVX512F__) && VLANES > 1
  if (bytes >= STRING_MOVE_BYTES && ((uintptr_t)to - (uintptr_t)from) % XNN_CACHE_LINE == 0) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return;
  }
#endif
  memcpy(to, from, bytes);
}

#endif  // XNN_UKERNELS_SIMD_LONG_COPY_H_
