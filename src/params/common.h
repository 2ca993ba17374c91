// Attributes and arithmetic that every layer uses.
#ifndef XNN_PARAMS_COMMON_H_
#define XNN_PARAMS_COMMON_H_

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "xnn.h"

#if !defined(__cplusplus) && __STDC_VERSION__ < 202311L
#error "xnn is written in C23: build it with GCC 16 or clang 22"
#endif

// Inlining a kernel's parts, and unrolling a loop with a constant bound whole, keeps arrays of vectors in registers.
// Instrumented builds do without, and compile many times as fast.
#ifdef XNN_NO_UNROLL
#define XNN_INLINE [[maybe_unused]] static inline
#define XNN_UNROLL
#define XNN_UNROLL_BY(count)
#else
#define XNN_INLINE static inline __attribute__((always_inline))
#define XNN_PRAGMA(text) _Pragma(#text)
#define XNN_UNROLL_BY(count) XNN_PRAGMA(GCC unroll count)
#ifdef __clang__
#define XNN_UNROLL _Pragma("clang loop unroll(full)")
#else
#define XNN_UNROLL _Pragma("GCC unroll 64")
#endif
#endif
#define XNN_NOINLINE static __attribute__((noinline))

#define XNN_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define XNN_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define XNN_CACHE_LINE 64

struct xnn_range {
  size_t begin, end;
};

struct xnn_bounds {
  float min, max;
};

static inline size_t xnn_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t xnn_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t xnn_ceil_div(size_t n, size_t divisor) { return (n + divisor - 1) / divisor; }
static inline size_t xnn_round_up(size_t n, size_t multiple) { return xnn_ceil_div(n, multiple) * multiple; }
static inline size_t xnn_minus_or_zero(size_t a, size_t b) { return a > b ? a - b : 0; }
static inline size_t xnn_or_one(size_t n) { return n != 0 ? n : 1; }
static inline size_t xnn_length(struct xnn_range range) { return range.end - range.begin; }

// Sizes saturate at SIZE_MAX, which no limit admits and no allocation grants.
static inline size_t xnn_times(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
static inline size_t xnn_plus(size_t a, size_t b) { return a + b < a ? SIZE_MAX : a + b; }

// A pointer `bytes` further on. Integer arithmetic, since the origin of a band may lie outside its buffer.
static inline void* xnn_at(const void* pointer, size_t bytes) { return (void*)((uintptr_t)pointer + bytes); }

// Bytes an element; an i4 counts as the byte that holds it.
static inline size_t xnn_type_size(enum xnn_type type) {
  switch (type) {
    case xnn_i64:
    case xnn_c64:
      return 8;
    case xnn_f32:
    case xnn_i32:
      return 4;
    case xnn_f16:
    case xnn_bf16:
    case xnn_i16:
      return 2;
    default:
      return 1;
  }
}

static inline bool xnn_is_float(enum xnn_type type) { return type == xnn_f32 || type == xnn_f16 || type == xnn_bf16; }
static inline bool xnn_is_8_bit(enum xnn_type type) { return type == xnn_i8 || type == xnn_u8; }

static inline struct xnn_bounds xnn_bounds_of(struct xnn_activation activation) {
  const struct xnn_bounds bounds = {activation.enabled ? activation.min : -INFINITY,
                                    activation.enabled ? activation.max : INFINITY};
  return bounds;
}

#endif  // XNN_PARAMS_COMMON_H_
