// Functions of one float. A new one needs its formula, a KERNEL line and a row of the table.

// Long chains of dependent operations fill the processor's scheduler unless some are interleaved, which gcc does on x86
// only when asked, and clang only if it knows of long latencies.
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif
#if defined(__AVX512F__) && defined(__clang__)
#define INTERLEAVED __attribute__((target("tune=znver4")))
#else
#define INTERLEAVED
#endif

#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/map.h"
#include "src/ukernels/activations.h"
#include "src/ukernels/half.h"
#include "src/ukernels/math_f16.h"

// `f16` is a constant, which allows a rougher formula. So is `way`, the place of the vector in its step.
typedef vf32 function(vf32 x, bool f16, size_t way, const struct xnn_float_params* params);

#define WAYS (VLANES >= 8 ? 4 : VLANES > 1 ? 2 : 1)  // Vectors in a step.

XNN_INLINE void load_step(const enum xnn_type type, const void* x, size_t first, vf32 v[WAYS]) {
  XNN_UNROLL for (size_t j = 0; j < WAYS; j++) {
    v[j] = vf32_settled(vf32_load_as(type, xnn_at(x, (first + j * VLANES) * xnn_type_size(type)), VLANES));
  }
}

// n is a multiple of the step. f16 is widened a step ahead, which takes its latency out of the chain.
XNN_INLINE void map_steps(function* f, const enum xnn_type type, const void* x, void* y, size_t n,
                          const struct xnn_float_params* p) {
  const bool f16 = type == xnn_f16;
  const size_t step = (size_t)WAYS * VLANES;
  vf32 inputs[WAYS], results[WAYS];
  if (n == 0) return;
  if (f16) load_step(type, x, 0, inputs);
  for (size_t i = 0; i < n; i += step) {
    if (!f16) load_step(type, x, i, inputs);
    XNN_UNROLL for (size_t j = 0; j < WAYS; j++) results[j] = f(inputs[j], f16, j, p);
    if (f16) load_step(type, x, xnn_min(i + step, n - step), inputs);
    XNN_UNROLL for (size_t j = 0; j < WAYS; j++) {
      vf32_store_as(type, xnn_at(y, (i + j * VLANES) * xnn_type_size(type)), results[j], VLANES);
    }
  }
}

XNN_INLINE void map_as(function* f, const enum xnn_type type, const struct xnn_map* map, struct xnn_float_params p) {
  const size_t size = xnn_type_size(type), rows = map->rows, columns = map->columns;
  const size_t whole = columns - columns % ((size_t)WAYS * VLANES);
  const size_t x_stride = map->inputs[0].stride, y_stride = map->output_stride;
  const void* x = map->inputs[0].data;
  void* y = map->output;
  for (size_t row = 0; row < rows; row++, x = xnn_at(x, x_stride), y = xnn_at(y, y_stride)) {
    map_steps(f, type, x, y, whole, &p);
    for (size_t i = whole; i < columns; i += VLANES) {
      const size_t n = xnn_min(columns - i, VLANES);
      const bool full = !VMASKED && WAYS > 2 && n == VLANES;  // Worth saving the calls of partial accesses.
      const void* from = xnn_at(x, i * size);
      const vf32 result =
          f(full ? vf32_load_as(type, from, VLANES) : vf32_load_as(type, from, n), type == xnn_f16, 0, &p);
      if (full) {
        vf32_store_as(type, xnn_at(y, i * size), result, VLANES);
      } else {
        vf32_store_as(type, xnn_at(y, i * size), result, n);
      }
    }
  }
}

XNN_INLINE void map_floats(function* f, const struct xnn_map* map, const struct xnn_float_params* params) {
  if (XNN_TAKES_F16 && params->f16) {
    map_as(f, xnn_f16, map, *params);
  } else {
    map_as(f, xnn_f32, map, *params);
  }
}

XNN_INLINE vf32 clamped(vf32 x, bool, size_t, const struct xnn_float_params* p) {
  return vf32_clamp(x, vf32_splat(p->bounds.min), vf32_splat(p->bounds.max));
}

XNN_NOINLINE void identity(const struct xnn_map* map, const void* params) { map_floats(clamped, map, params); }

// A clamp after another function is rare, so it takes a pass of its own and costs the others nothing.
XNN_NOINLINE void clamp_output(const struct xnn_map* map, const struct xnn_float_params* p) {
  if (p->bounds.min == -INFINITY && p->bounds.max == INFINITY) return;
  struct xnn_map in_place = *map;
  in_place.inputs[0] = (struct xnn_map_input){map->output, map->output_stride, false};
  identity(&in_place, p);
}

XNN_INLINE vi32 with_signs(const bool clear, vi32 x, vi32 signs) { return clear ? x & ~signs : x ^ signs; }

// Clears or flips the sign bits, for which f16 need not be widened.
XNN_INLINE void map_signs(const bool clear, const struct xnn_map* map, const struct xnn_float_params* p) {
  const struct xnn_map m = *map;
  const size_t bytes = m.columns * (p->f16 ? 2 : 4);
  const vi32 signs = vi32_splat(p->f16 ? INT32_MIN | 0x8000 : INT32_MIN);
  for (size_t row = 0; row < m.rows; row++) {
    const char* x = xnn_at(m.inputs[0].data, row * m.inputs[0].stride);
    char* y = xnn_at(m.output, row * m.output_stride);
    size_t i = 0;
    for (; i + VBYTES <= bytes; i += VBYTES) vbytes_store(y + i, with_signs(clear, vbytes_load(x + i), signs));
    if (i < bytes) vbytes_store_n(y + i, with_signs(clear, vbytes_load_n(x + i, bytes - i), signs), bytes - i);
  }
  clamp_output(map, p);
}

static void absolute(const struct xnn_map* map, const void* p) { map_signs(true, map, p); }
static void negate(const struct xnn_map* map, const void* p) { map_signs(false, map, p); }

XNN_INLINE vf32 vf32_elu(vf32 x, const bool f16, const struct xnn_float_params* p) {
  const vf32 below = vf32_expm1_nonpositive(vf32_at_least(x * p->prescale, vf32_splat(-20)), f16 && !XNN_CHEAP_EXP2);
  return vf32_select(vf32_less(x, vf32_splat(0)), below * p->alpha, x * p->beta);
}

XNN_INLINE vf32 vf32_sign(vf32 x) {
  return vf32_select(vf32_less(vf32_splat(0), vf32_abs(x)), vf32_copy_sign(vf32_splat(1), x), x);
}

// Defines the kernel `name` from a formula in x, f16, way and p.
#define KERNEL(name, formula)                                                               \
  XNN_INLINE vf32 name##_of(vf32 x, [[maybe_unused]] bool f16, [[maybe_unused]] size_t way, \
                            [[maybe_unused]] const struct xnn_float_params* p) {            \
    return formula;                                                                         \
  }                                                                                         \
  INTERLEAVED static void name(const struct xnn_map* map, const void* p) {                  \
    map_floats(name##_of, map, p), clamp_output(map, p);                                    \
  }

KERNEL(square, (x * x))
KERNEL(root, way == 1 ? vf32_sqrt_by_products(x) : vf32_sqrt(x))
KERNEL(inverse_root, f16 ? vf32_rough_rsqrt(x) : vf32_rsqrt(x))
KERNEL(exponential, f16 ? vf32_rough_exp(x) : vf32_exp(x))
KERNEL(logarithm, f16 ? vf32_rough_log(x) : vf32_log(x))
KERNEL(sine, f16 ? vf32_rough_sin_or_cos(x, false) : vf32_sin_or_cos(x, false))
KERNEL(cosine, f16 ? vf32_rough_sin_or_cos(x, true) : vf32_sin_or_cos(x, true))
KERNEL(hyperbolic_tangent, f16 ? vf32_rough_tanh(x) : vf32_tanh(x))
KERNEL(sigmoid, f16 ? vf32_rough_sigmoid(x) : vf32_sigmoid(x))
KERNEL(gelu, f16 ? vf32_rough_gelu(x) : vf32_gelu(x))
KERNEL(gelu_tanh, vf32_gelu_tanh(x, f16))
KERNEL(silu, f16 ? vf32_rough_silu(x) : vf32_silu(x))
KERNEL(hard_swish, vf32_hard_swish(x))
KERNEL(leaky_relu, vf32_prelu(x, vf32_splat(p->alpha)))
KERNEL(elu, vf32_elu(x, f16, p))
KERNEL(plain_elu, vf32_elu(x, f16, &(struct xnn_float_params){.alpha = 1, .beta = 1, .prescale = 1}))
KERNEL(sign, vf32_sign(x))
KERNEL(round_to_even, vf32_round(x))
KERNEL(round_to_zero, vf32_truncate(x))
KERNEL(round_up, vf32_ceil(x))
KERNEL(round_down, vf32_floor(x))

// The usual parameters save a sixth of the steps.
static void any_elu(const struct xnn_map* map, const void* params) {
  const struct xnn_float_params* p = params;
  (p->alpha == 1 && p->beta == 1 && p->prescale == 1 ? plain_elu : elu)(map, p);
}

// ReLU is the identity with a clamp.
XNN_KERNELS(unary) = {
    .floats =
        {
            [xnn_fn_identity] = identity,
            [xnn_fn_abs] = absolute,
            [xnn_fn_negate] = negate,
            [xnn_fn_square] = square,
            [xnn_fn_sqrt] = root,
            [xnn_fn_rsqrt] = inverse_root,
            [xnn_fn_exp] = exponential,
            [xnn_fn_log] = logarithm,
            [xnn_fn_sin] = sine,
            [xnn_fn_cos] = cosine,
            [xnn_fn_tanh] = hyperbolic_tangent,
            [xnn_fn_sigmoid] = sigmoid,
            [xnn_fn_gelu] = gelu,
            [xnn_fn_gelu_tanh] = gelu_tanh,
            [xnn_fn_silu] = silu,
            [xnn_fn_hard_swish] = hard_swish,
            [xnn_fn_leaky_relu] = leaky_relu,
            [xnn_fn_elu] = VLANES == 8 ? any_elu : elu,
            [xnn_fn_sign] = sign,
            [xnn_fn_round] = round_to_even,
            [xnn_fn_truncate] = round_to_zero,
            [xnn_fn_ceil] = round_up,
            [xnn_fn_floor] = round_down,
        },
    .takes_f16 = XNN_TAKES_F16,
};
