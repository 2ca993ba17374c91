// Functions of two elements, and selection.
#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/byte_add.h"
#include "src/ukernels/activations.h"
#include "src/ukernels/cursor.h"
#include "src/ukernels/half.h"
#include "src/ukernels/math.h"
#include "src/ukernels/simd/bytes.h"

// Lanes of any type travel as vf32.
typedef vf32 function(vf32 a, vf32 b, const void* params);

// `type` is f32, f16, i32, or u8 for whole vectors of bytes. A comparison's lanes are written as bool.
XNN_INLINE void apply(function* f, const enum xnn_type type, const bool compares, const void* a, const void* b, void* y,
                      size_t n, const void* params) {
  if (type == xnn_u8) {
    vbytes_store_n(y, (vi32)f((vf32)vbytes_load_n(a, n), (vf32)vbytes_load_n(b, n), params), n);
    return;
  }
  const enum xnn_type lanes = type == xnn_f16 ? xnn_f16 : xnn_f32;
  const vf32 result = f(vf32_load_as(lanes, a, n), vf32_load_as(lanes, b, n), params);
  if (compares) {
    vi32_store_as(xnn_u8, y, (vi32)result, n);
  } else if (type == xnn_i32) {
    const struct xnn_integer_params* p = params;
    vf32_store_n(y, (vf32)vi32_min(vi32_max((vi32)result, vi32_splat((int32_t)p->min)), vi32_splat((int32_t)p->max)),
                 n);
  } else {
    const struct xnn_bounds bounds = ((const struct xnn_float_params*)params)->bounds;
    vf32_store_as(type, y, vf32_clamp(result, vf32_splat(bounds.min), vf32_splat(bounds.max)), n);
  }
}

XNN_INLINE void map_as(function* f, const enum xnn_type type, const bool compares, const struct xnn_map* map,
                       const void* params) {
  const size_t size = xnn_type_size(type), width = type == xnn_u8 ? VBYTES : VLANES, columns = map->columns;
  const struct xnn_map_input first = map->inputs[0], second = map->inputs[1];
  for (size_t row = 0; row < map->rows; row++) {
    vi32 copies[2];
    struct cursor a = open_row(first, row, size, &copies[0]), b = open_row(second, row, size, &copies[1]);
    void* y = xnn_at(map->output, row * map->output_stride);
    size_t left = columns / width;
    if (type == xnn_f16 && !compares && second.repeated) {
      const vi32 same = copies[1];  // Which lets it be widened once.
      for (; left != 0; left--, y = xnn_at(y, width * size))
        apply(f, type, false, take(&a, width), &same, y, width, params);
    }
    for (; left != 0; left--, y = xnn_at(y, compares ? width : width * size)) {
      apply(f, type, compares, take(&a, width), take(&b, width), y, width, params);
    }
    if (columns % width != 0) apply(f, type, compares, a.at, b.at, y, columns % width, params);
  }
}

// ---- Floats ---------------------------------------------------------------------------------------------------------

XNN_INLINE void map_f32(function* f, const bool compares, const struct xnn_map* map, const void* params) {
  const struct xnn_float_params local = *(const struct xnn_float_params*)params;
  map_as(f, xnn_f32, compares, map, &local);
}

XNN_INLINE void map_floats(function* f, const bool compares, const struct xnn_map* map, const void* params) {
  const struct xnn_float_params local = *(const struct xnn_float_params*)params;
  if (XNN_TAKES_F16 && local.f16) {
    map_as(f, xnn_f16, compares, map, &local);
  } else {
    map_f32(f, compares, map, params);
  }
}

#define UNROLLED_BYTES (4 * VBYTES)

// The floor flushes a denormal that f only passes on, as a whole clamp does.
XNN_INLINE void apply_unrolled(function* f, const bool repeated, const char* a, const char* b, char* y, size_t bytes,
                               vf32 floor) {
  const vf32 first = vf32_load_repeated(b, 1);
  for (size_t i = 0; i != bytes; i += UNROLLED_BYTES) {
    XNN_UNROLL for (size_t j = 0; j < UNROLLED_BYTES; j += VBYTES) {
      const vf32 result = f(vf32_load(a + i + j), repeated ? first : vf32_load(b + i + j), nullptr);
      vf32_store(y + i + j, vf32_at_least(result, floor));
    }
  }
}

// With narrow vectors, a cheap function takes less time than the loop around it and a ceiling that it seldom needs.
XNN_INLINE void map_cheap(function* f, const bool compares, const struct xnn_map* map,
                          const struct xnn_float_params* p) {
  struct xnn_map m = *map;
  const size_t bytes = m.columns * sizeof(float) / UNROLLED_BYTES * UNROLLED_BYTES;
  const bool is_plain = !p->f16 && p->bounds.max == INFINITY && !m.inputs[0].repeated;
  if (VLANES > 1 && VLANES < 16 && is_plain && bytes != 0) {
    const vf32 floor = vf32_splat(p->bounds.min);
    const char *a = m.inputs[0].data, *b = m.inputs[1].data;
    for (size_t row = 0; row < m.rows; row++, a = xnn_at(a, m.inputs[0].stride), b = xnn_at(b, m.inputs[1].stride)) {
      char* y = xnn_at(m.output, row * m.output_stride);
      m.inputs[1].repeated ? apply_unrolled(f, true, a, b, y, bytes, floor)
                           : apply_unrolled(f, false, a, b, y, bytes, floor);
    }
    m.columns -= bytes / sizeof(float);
    if (m.columns == 0) return;
    m.inputs[0].data = xnn_at(m.inputs[0].data, bytes);
    m.inputs[1].data = xnn_at(m.inputs[1].data, m.inputs[1].repeated ? 0 : bytes);
    m.output = xnn_at(m.output, bytes);
  }
  map_floats(f, compares, &m, p);
}

XNN_INLINE vf32 truth(vmask mask) { return (vf32)vi32_select(mask, vi32_splat(1), vi32_splat(0)); }

// It takes two registers.
typedef double vf64 __attribute__((vector_size(2 * VBYTES)));
#define AS(type, v) __builtin_convertvector(v, type)

// The floor of the exact quotient, which the rounded one may exceed.
XNN_INLINE vf32 vf32_floor_divide(vf32 a, vf32 b) {
  const vf32 whole = vf32_floor(a / b), fraction = AS(vf32, AS(vf64, a) / AS(vf64, b) - AS(vf64, whole));
  return vf32_select(vf32_less(fraction, vf32_splat(0)), whole - 1.0F, whole);
}

static float floor_modulo(float a, float b) {
  const float rest = fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

XNN_NOINLINE void each_lane(float (*f)(float, float), vf32* a, const vf32* b) {
  for (int i = 0; i < VLANES; i++) (*a)[i] = f((*a)[i], (*b)[i]);
}

// `fast` in the lanes where it is `valid`, and f in the others.
XNN_INLINE vf32 patched(vmask valid, vf32 fast, float (*f)(float, float), vf32 a, vf32 b) {
  if (XNN_LIKELY(!vmask_any(~valid))) return fast;
  vf32 slow = a, second = b;
  each_lane(f, &slow, &second);
  return vf32_select(valid, fast, slow);
}

XNN_INLINE vf32 vf32_floor_modulo(vf32 a, vf32 b) {
  const vf32 quotient = vf32_floor_divide(a, b), rest = AS(vf32, AS(vf64, a) - AS(vf64, quotient) * AS(vf64, b));
  return patched(vf32_less(vf32_abs(quotient), vf32_splat(0x1p23F)) & vf32_less(vf32_abs(rest), vf32_abs(b)), rest,
                 floor_modulo, a, b);
}

// exp(b log a) for a normal a > 0, by Taylor series in double: the error is that of the last rounding, or nearly.
XNN_INLINE vf32 vf32_positive_power(vf32 a, vf32 b) {
  const uint32_t root_of_half = 0x3F3504F3;
  const vu32 offset = (vu32)a - root_of_half;
  const vf64 m = AS(vf64, (vf32)((offset & 0x7FFFFF) + root_of_half)), s = (m - 1) / (m + 1);
  vf64 series = s * 0 + 2 * M_LOG2E / 13;
  XNN_UNROLL for (int k = 11; k > 0; k -= 2) series = series * (s * s) + 2 * M_LOG2E / k;
  const vf64 exponent = (series * s + AS(vf64, (vi32)offset >> 23)) * AS(vf64, b);
  const vf32 rough = AS(vf32, exponent), n = vf32_round(rough);
  const vf64 r = (exponent - AS(vf64, n)) * M_LN2;
  series = r * (1.0 / 8) + 1;
  XNN_UNROLL for (int k = 7; k > 0; k--) series = series * (r * (1.0 / k)) + 1;
  const vf32 limit = vf32_splat(200),
             finite = vf32_select(vf32_less(vf32_abs(n), limit), AS(vf32, series), vf32_splat(1));
  return vf32_scale(finite, vf32_clamp(n, -limit, limit));
}

XNN_NOINLINE void any_power(vf32* a, const vf32* b) {
  const vmask ordinary = vf32_less_equal(vf32_splat(FLT_MIN), *a) & vf32_less(*a + vf32_abs(*b), vf32_splat(INFINITY));
  *a = patched(ordinary, vf32_positive_power(*a, *b), powf, *a, *b);
}

// Squares and cubes are what networks mostly ask for.
XNN_INLINE vf32 vf32_power(vf32 a, vf32 b) {
  const vmask square = vf32_equal(b, vf32_splat(2)), simple = square | vf32_equal(b, vf32_splat(3));
  const vf32 product = vf32_select(square, a * a, a * a * a);
  if (!vmask_any(~simple)) return product;
  vf32 general = a, exponent = b;
  any_power(&general, &exponent);
  return vf32_select(simple, product, general);
}

// Defines the kernel `name` from a formula in a and b.
#define KERNEL(name, loop, compares, type, formula)                                    \
  XNN_INLINE vf32 name##_of(vf32 first, vf32 second, [[maybe_unused]] const void* p) { \
    const type a = (type)first, b = (type)second;                                      \
    return (vf32)(formula);                                                            \
  }                                                                                    \
  static void name(const struct xnn_map* map, const void* params) { loop(name##_of, compares, map, params); }

KERNEL(add, map_cheap, false, vf32, a + b)
KERNEL(subtract, map_cheap, false, vf32, a - b)
KERNEL(multiply, map_cheap, false, vf32, (a * b))
KERNEL(divide, map_floats, false, vf32, a / b)
KERNEL(minimum, map_floats, false, vf32, vf32_min(a, b))
KERNEL(maximum, map_floats, false, vf32, vf32_max(a, b))
KERNEL(squared_difference, map_floats, false, vf32, (a - b) * (a - b))
KERNEL(power, map_f32, false, vf32, vf32_power(a, b))
KERNEL(prelu, map_cheap, false, vf32, vf32_prelu(a, b))
KERNEL(floor_quotient, map_f32, false, vf32, vf32_floor_divide(a, b))
KERNEL(floor_remainder, map_f32, false, vf32, vf32_floor_modulo(a, b))
KERNEL(equal, map_floats, true, vf32, truth(vf32_equal(a, b)))
KERNEL(not_equal, map_floats, true, vf32, truth(~vf32_equal(a, b)))
KERNEL(less, map_floats, true, vf32, truth(vf32_less(a, b)))
KERNEL(less_equal, map_floats, true, vf32, truth(vf32_less_equal(a, b)))

// ---- Integers, which wrap around ------------------------------------------------------------------------------------

XNN_INLINE void map_i32(function* f, const bool compares, const struct xnn_map* map, const void* params) {
  const struct xnn_integer_params local = *(const struct xnn_integer_params*)params;
  map_as(f, xnn_i32, compares, map, &local);
}

// A double holds the quotient well enough. Dividing by 0 or -1 is multiplying by it, which cannot trap.
XNN_INLINE vi32 vi32_divide(vi32 a, vi32 b) {
  const vmask trivial = vi32_equal(b, vi32_splat(0)) | vi32_equal(b, vi32_splat(-1));
  const vi32 quotient = AS(vi32, AS(vf64, a) / AS(vf64, vi32_select(trivial, vi32_splat(1), b)));
  return vi32_select(trivial, (vi32)((vu32)a * (vu32)b), quotient);
}

XNN_INLINE vu32 vi32_floor_divide(vi32 a, vi32 b) {
  const vu32 quotient = (vu32)vi32_divide(a, b);
  const vmask exact = vi32_equal((vi32)(quotient * (vu32)b), a) | vi32_equal(b, vi32_splat(0));
  return quotient + (vu32)vi32_select(exact, vi32_splat(0), (a ^ b) >> 31);
}

XNN_INLINE vi32 vi32_floor_modulo(vi32 a, vi32 b) {
  return vi32_select(vi32_equal(b, vi32_splat(0)), b, (vi32)((vu32)a - vi32_floor_divide(a, b) * (vu32)b));
}

KERNEL(divide_i32, map_i32, false, vi32, vi32_divide(a, b))
KERNEL(floor_quotient_i32, map_i32, false, vi32, vi32_floor_divide(a, b))
KERNEL(floor_remainder_i32, map_i32, false, vi32, vi32_floor_modulo(a, b))
KERNEL(add_i32, map_i32, false, vu32, a + b)
KERNEL(subtract_i32, map_i32, false, vu32, a - b)
KERNEL(multiply_i32, map_i32, false, vu32, (a * b))
KERNEL(minimum_i32, map_i32, false, vi32, vi32_min(a, b))
KERNEL(maximum_i32, map_i32, false, vi32, vi32_max(a, b))
KERNEL(squared_difference_i32, map_i32, false, vu32, (a - b) * (a - b))
KERNEL(prelu_i32, map_i32, false, vu32, vi32_select(vi32_less((vi32)a, vi32_splat(0)), (vi32)(a * b), (vi32)a))
KERNEL(equal_i32, map_i32, true, vi32, truth(vi32_equal(a, b)))
KERNEL(not_equal_i32, map_i32, true, vi32, truth(~vi32_equal(a, b)))
KERNEL(less_i32, map_i32, true, vi32, truth(vi32_less(a, b)))
KERNEL(less_equal_i32, map_i32, true, vi32, truth(~vi32_less(b, a)))

// ---- Bytes ----------------------------------------------------------------------------------------------------------

XNN_INLINE void map_bools(function* f, const bool compares, const struct xnn_map* map, const void* params) {
  map_as(f, xnn_u8, compares, map, params);
}

KERNEL(logical_and, map_bools, false, vi32, (a & b))
KERNEL(logical_or, map_bools, false, vi32, a | b)

// With one format for all three, the other input is just one more bound.
XNN_INLINE vf32 byte_extremes(const bool maximum, vf32 a, vf32 b, const struct xnn_byte_clamp* p) {
  const vi32 flip = vbytes_repeat(&p->flip_before, 1), x = (vi32)a ^ flip, y = (vi32)b ^ flip;
  const vi32 extreme = maximum ? vbytes_clamp(x, y, vi32_splat(-1)) : vbytes_clamp(x, vi32_splat(0), y);
  return (vf32)(vbytes_clamp(extreme, vbytes_repeat(&p->min, 1), vbytes_repeat(&p->max, 1)) ^ flip);
}

XNN_INLINE void map_clamped_bytes(function* f, const bool compares, const struct xnn_map* map, const void* params) {
  const struct xnn_byte_clamp local = *(const struct xnn_byte_clamp*)params;
  map_as(f, xnn_u8, compares, map, &local);
}

KERNEL(byte_minimum, map_clamped_bytes, false, vf32, byte_extremes(false, a, b, p))
KERNEL(byte_maximum, map_clamped_bytes, false, vf32, byte_extremes(true, a, b, p))

XNN_INLINE vf32 unsigned_sums(vf32 a, vf32 b, const void* params) {
  const struct xnn_byte_add* add = params;
  const vi32 weights = vi32_splat((int32_t)((uint16_t)add->weights[0] | (uint32_t)add->weights[1] << 16));
  return (vf32)vbytes_mix((vi32)a, (vi32)b, weights, vi32_splat(add->bias), vi32_splat(add->shift));
}

XNN_INLINE vf32 byte_sums(vf32 a, vf32 b, const void* params) {
  const struct xnn_byte_add* p = params;
  const vi32 y = (vi32)unsigned_sums((vf32)((vi32)a ^ vbytes_repeat(&p->flips[0], 1)),
                                     (vf32)((vi32)b ^ vbytes_repeat(&p->flips[1], 1)), p);
  return (vf32)(vbytes_clamp(y, vbytes_repeat(&p->min, 1), vbytes_repeat(&p->max, 1)) ^ vbytes_repeat(&p->flips[2], 1));
}

static void byte_add(const struct xnn_map* map, const void* params) {
  const struct xnn_byte_add local = *(const struct xnn_byte_add*)params;
  if ((local.flips[0] | local.flips[1] | local.flips[2] | local.min) == 0 && local.max == UINT8_MAX) {
    map_as(unsigned_sums, xnn_u8, false, map, &local);
  } else {
    map_as(byte_sums, xnn_u8, false, map, &local);
  }
}

XNN_INLINE vf32 byte_products(vf32 a, vf32 b, const void* params) {
  const struct xnn_byte_multiply* p = params;
  const vi32 y = vbytes_scaled_product((vi32)a ^ vbytes_repeat(&p->flips[0], 1),
                                       (vi32)b ^ vbytes_repeat(&p->flips[1], 1), p->zero_points, p->factor);
  return (vf32)(vbytes_clamp(y, vbytes_repeat(&p->min, 1), vbytes_repeat(&p->max, 1)) ^ vbytes_repeat(&p->flips[2], 1));
}

static void byte_multiply(const struct xnn_map* map, const void* params) {
  const struct xnn_byte_multiply local = *(const struct xnn_byte_multiply*)params;
  map_as(byte_products, xnn_u8, false, map, &local);
}

// ---- Selection and spreading ----------------------------------------------------------------------------------------

XNN_INLINE void choose(const enum xnn_type type, const void* condition, const void* yes, const void* no, void* y,
                       size_t n) {
  if (type == xnn_i64) {
    memmove(y, *(const uint8_t*)condition ? yes : no, sizeof(int64_t));
  } else if (type == xnn_u8) {
    const vi32 unset = (vi32)((vu8)vbytes_load_n(condition, n) == 0);
    vbytes_store_n(y, (vbytes_load_n(no, n) & unset) | (vbytes_load_n(yes, n) & ~unset), n);
  } else {
    const vmask unset = vi32_equal(vi32_load_as(xnn_u8, condition, n), vi32_splat(0));
    vi32_store_as(type, y, vi32_select(unset, vi32_load_as(type, no, n), vi32_load_as(type, yes, n)), n);
  }
}

XNN_INLINE void select_as(const enum xnn_type type, struct xnn_map map) {
  const size_t size = xnn_type_size(type), width = size == 8 ? 1 : size == 1 ? VBYTES : VLANES;
  for (size_t row = 0; row < map.rows; row++) {
    vi32 copies[3];
    struct cursor condition = open_row(map.inputs[0], row, 1, &copies[0]);
    struct cursor yes = open_row(map.inputs[1], row, size, &copies[1]);
    struct cursor no = open_row(map.inputs[2], row, size, &copies[2]);
    void* y = xnn_at(map.output, row * map.output_stride);
    for (size_t left = map.columns / width; left != 0; left--, y = xnn_at(y, width * size)) {
      choose(type, take(&condition, width), take(&yes, width), take(&no, width), y, width);
    }
    if (map.columns % width != 0) choose(type, condition.at, yes.at, no.at, y, map.columns % width);
  }
}

static void select_8(const struct xnn_map* map, const void*) { select_as(xnn_u8, *map); }
static void select_16(const struct xnn_map* map, const void*) { select_as(xnn_i16, *map); }
static void select_32(const struct xnn_map* map, const void*) { select_as(xnn_i32, *map); }
static void select_64(const struct xnn_map* map, const void*) { select_as(xnn_i64, *map); }

// Each store runs over into what the next one rewrites.
XNN_INLINE void spread_as(const enum xnn_type type, size_t count, size_t times, const void* input, void* output) {
  const size_t size = xnn_type_size(type), together = VLANES / times;
  size_t i = 0;
  if (together > 1) {
    const vi32 sources = vi32_iota() * (int32_t)(256 / times + 1) >> 8;  // Each lane's number divided by `times`.
    for (; i + VLANES <= count; i += together) {
      const vf32 elements = (vf32)vi32_load_as(type, xnn_at(input, i * size), VLANES);
      vi32_store_as(type, xnn_at(output, i * times * size), (vi32)vf32_permute(elements, sources), VLANES);
    }
  }
  for (; i < count; i++) {
    const vi32 copies = vbytes_repeat(xnn_at(input, i * size), size);
    for (size_t at = 0; at < times * size; at += VBYTES) vbytes_store(xnn_at(output, i * times * size + at), copies);
  }
}

static void spread(size_t element_size, size_t count, size_t times, const void* input, void* output) {
  if (element_size == 4) {
    spread_as(xnn_i32, count, times, input, output);
  } else if (element_size == 2) {
    spread_as(xnn_i16, count, times, input, output);
  } else {
    spread_as(xnn_u8, count, times, input, output);
  }
}

XNN_KERNELS(binary) = {
    .floats = {add, subtract, multiply, divide, minimum, maximum, squared_difference, power, prelu, floor_quotient,
               floor_remainder, equal, not_equal, less, less_equal},
    .i32 = {add_i32, subtract_i32, multiply_i32, divide_i32, minimum_i32, maximum_i32, squared_difference_i32, nullptr,
            prelu_i32, floor_quotient_i32, floor_remainder_i32, equal_i32, not_equal_i32, less_i32, less_equal_i32},
    .byte_minimum = byte_minimum,
    .byte_maximum = byte_maximum,
    .logical_and = logical_and,
    .logical_or = logical_or,
    .byte_add = byte_add,
    .byte_multiply = byte_multiply,
    .select = {select_8, select_16, select_32, select_64},
    .spread = spread,
    .takes_f16 = XNN_TAKES_F16,
};
