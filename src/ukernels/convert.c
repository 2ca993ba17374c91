#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/convert.h"

#include "src/ukernels/simd/bytes.h"

XNN_INLINE vf32 scaled(vf32 v, const struct xnn_conversion* c) { return v * c->factors[0] * c->factors[1]; }

XNN_INLINE vf32 load_real(const enum xnn_type type, const void* p, size_t n, const struct xnn_conversion* c) {
  if (xnn_is_float(type)) return vf32_load_as(type, p, n);
  if (type == xnn_bool) return vf32_load_as(xnn_u8, p, n);
  return scaled(vf32_from_i32((vi32)((vu32)vi32_load_as(type, p, n) - (uint32_t)c->zero_point)), c);
}

XNN_INLINE void to_f32_by(const enum xnn_type type, size_t n, const void* input, float* output,
                          struct xnn_conversion c) {
  const size_t size = xnn_type_size(type);
  size_t i = 0;
  for (; i + 2 * VLANES <= n; i += 2 * VLANES) {
    vf32_store(output + i, load_real(type, xnn_at(input, i * size), VLANES, &c));
    vf32_store(output + i + VLANES, load_real(type, xnn_at(input, (i + VLANES) * size), VLANES, &c));
  }
  for (; i < n; i += VLANES) {
    const size_t count = xnn_min(n - i, VLANES);
    vf32_store_n(output + i, load_real(type, xnn_at(input, i * size), count, &c), count);
  }
}

XNN_INLINE void to_f32(const enum xnn_type type, size_t n, const void* input, float* output,
                       const struct xnn_conversion* conversion) {
  struct xnn_conversion c = xnn_is_float(type) ? (struct xnn_conversion){} : *conversion;
  if (xnn_is_8_bit(type) && c.factors[1] == 1) {
    c.factors[1] = 1;  // As a constant, it saves a multiplication.
    to_f32_by(type, n, input, output, c);
  } else {
    to_f32_by(type, n, input, output, c);
  }
}

XNN_INLINE vf32 whole_number(vf32 v, const struct xnn_conversion* c) {
  v = vf32_select(vf32_equal(v, v), v, vf32_splat(0));
  return c->truncate ? vf32_truncate(v) : scaled(v, c);
}

XNN_INLINE void store_real(const enum xnn_type type, void* p, vf32 v, size_t n, const struct xnn_conversion* c) {
  if (xnn_is_float(type)) {
    vf32_store_as(type, p, v, n);
  } else if (type == xnn_bool) {
    vi32_store_as(xnn_u8, p, vi32_select(vf32_equal(v, vf32_splat(0)), vi32_splat(0), vi32_splat(1)), n);
  } else {
    const int32_t highest = type == xnn_i16 ? INT16_MAX : INT32_MAX;
    const vf32 max = vf32_splat((float)highest), min = vf32_splat((float)(-highest - 1));
    v = vf32_at_least(vf32_round(whole_number(v, c)) + (float)c->zero_point, min);
    vi32_store_as(type, p, vi32_select(vf32_less(v, max), vi32_nearest(v), vi32_splat(highest)), n);
  }
}

XNN_INLINE void from_f32(const enum xnn_type type, size_t n, const float* input, void* output,
                         const struct xnn_conversion* conversion) {
  const struct xnn_conversion c = xnn_is_float(type) ? (struct xnn_conversion){} : *conversion;
  const size_t size = xnn_type_size(type);
  size_t i = 0;
  for (; i + VLANES <= n; i += VLANES) store_real(type, xnn_at(output, i * size), vf32_load(input + i), VLANES, &c);
  if (i < n) store_real(type, xnn_at(output, i * size), vf32_load_n(input + i, n - i), n - i, &c);
}

// `plain` is a conversion that rounds, by one factor.
XNN_INLINE vf32 in_steps(vf32 v, const struct xnn_conversion* c, const bool plain) {
  return plain ? v * c->factors[0] : whole_number(v, c);
}

XNN_INLINE void to_bytes_by(const bool plain, size_t n, const float* input, uint8_t* output, struct xnn_conversion c,
                            uint8_t flip) {
  const uint8_t zero_point = (uint8_t)(c.zero_point + flip);
  size_t i = 0;
  for (; i + VBYTES <= n; i += VBYTES) {
    vf32 parts[4];
    XNN_UNROLL for (int j = 0; j < 4; j++) parts[j] = in_steps(vf32_load(input + i + j * VLANES), &c, plain);
    vbytes_store(output + i, (vi32)((vu8)vbytes_quantize(parts, zero_point) ^ flip));
  }
  for (; i < n; i += VLANES) {
    const size_t count = xnn_min(n - i, VLANES);
    const vf32 part = in_steps(vf32_load_n(input + i, count), &c, plain);
    vbytes_store_n(output + i, (vi32)((vu8)vbytes_quantize((vf32[4]){part, part, part, part}, zero_point) ^ flip),
                   count);
  }
}

XNN_NOINLINE void to_bytes(size_t n, const float* input, uint8_t* output, const struct xnn_conversion* conversion,
                           uint8_t flip) {
  if (!conversion->truncate && conversion->factors[1] == 1) {
    to_bytes_by(true, n, input, output, *conversion, flip);
  } else {
    to_bytes_by(false, n, input, output, *conversion, flip);
  }
}

#define CONVERSION(name, call)                                                                  \
  static void name(size_t n, const void* input, void* output, const struct xnn_conversion* c) { \
    (void)c;                                                                                    \
    call;                                                                                       \
  }

static void convert_i64_to_f32(size_t n, const int64_t* input, float* output) {
  for (size_t i = 0; i < n; i++) output[i] = (float)input[i];
}

static void convert_f32_to_i64(size_t n, const float* input, int64_t* output) {
  for (size_t i = 0; i < n; i++) {
    const float x = input[i];
    output[i] = fabsf(x) < 0x1p63F ? (int64_t)x : x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
  }
}

// The inner loops have a constant length, which is what makes compilers vectorise them.
static void widen_i32(size_t n, const int32_t* restrict input, int64_t* restrict output) {
  for (; n >= VLANES; n -= VLANES, input += VLANES, output += VLANES) {
    for (size_t i = 0; i < VLANES; i++) output[i] = input[i];
  }
  for (size_t i = 0; i < n; i++) output[i] = input[i];
}

XNN_INLINE int32_t saturated(int64_t x) {
  x = x < INT32_MIN ? INT32_MIN : x;
  return (int32_t)(x > INT32_MAX ? INT32_MAX : x);
}

static void narrow_i64(size_t n, const int64_t* restrict input, int32_t* restrict output) {
  for (; n >= VLANES; n -= VLANES, input += VLANES, output += VLANES) {
    for (size_t i = 0; i < VLANES; i++) output[i] = saturated(input[i]);
  }
  for (size_t i = 0; i < n; i++) output[i] = saturated(input[i]);
}

static void magnitudes(size_t n, const float* input, float* output) {
  for (size_t i = 0; i < n; i += VLANES) {
    const size_t count = xnn_min(n - i, VLANES), first = xnn_min(2 * count, VLANES);
    const vf32 low = vf32_load_n(input + 2 * i, first), high = vf32_load_n(input + 2 * i + first, 2 * count - first);
    const vf32 re = vf32_abs(vf32_evens(low, high)), im = vf32_abs(vf32_odds(low, high));
    // A power of two keeps the squares in range.
    const vf32 sum = re + im;
    vf32 scale = vf32_select(vf32_less(sum, vf32_splat(0x1p-40F)), vf32_splat(0x1p80F), vf32_splat(1));
    scale = vf32_select(vf32_less(vf32_splat(0x1p60F), sum), vf32_splat(0x1p-80F), scale);
    const vf32 x = re * scale, y = im * scale;
    vf32_store_n(output + i, vf32_sqrt(x * x + y * y) / scale, count);
  }
}

CONVERSION(copy_f32, memmove(output, input, n * sizeof(float)))
CONVERSION(from_f16, to_f32(xnn_f16, n, input, output, c))
CONVERSION(from_bf16, to_f32(xnn_bf16, n, input, output, c))
CONVERSION(from_i8, to_f32(xnn_i8, n, input, output, c))
CONVERSION(from_u8, to_f32(xnn_u8, n, input, output, c))
CONVERSION(from_i16, to_f32(xnn_i16, n, input, output, c))
CONVERSION(from_i32, to_f32(xnn_i32, n, input, output, c))
CONVERSION(from_i64, convert_i64_to_f32(n, input, output))
CONVERSION(from_bool, to_f32(xnn_bool, n, input, output, c))
CONVERSION(from_c64, magnitudes(n, input, output))
CONVERSION(to_f16, from_f32(xnn_f16, n, input, output, c))
CONVERSION(to_bf16, from_f32(xnn_bf16, n, input, output, c))
CONVERSION(to_i8, to_bytes(n, input, output, c, xnn_sign_flip(xnn_i8)))
CONVERSION(to_u8, to_bytes(n, input, output, c, xnn_sign_flip(xnn_u8)))
CONVERSION(to_i16, from_f32(xnn_i16, n, input, output, c))
CONVERSION(to_i32, from_f32(xnn_i32, n, input, output, c))
CONVERSION(to_i64, convert_f32_to_i64(n, input, output))
CONVERSION(to_bool, from_f32(xnn_bool, n, input, output, c))
CONVERSION(i32_to_i64, widen_i32(n, input, output))
CONVERSION(i64_to_i32, narrow_i64(n, input, output))

XNN_KERNELS(convert) = {
    .to_f32 = {copy_f32, from_f16, from_bf16, from_i8, from_u8, nullptr, from_i16, from_i32, from_i64, from_bool,
               from_c64},
    .from_f32 = {copy_f32, to_f16, to_bf16, to_i8, to_u8, nullptr, to_i16, to_i32, to_i64, to_bool, nullptr},
    .i32_to_i64 = i32_to_i64,
    .i64_to_i32 = i64_to_i32,
};
