// The float depthwise kernels.
#include "src/params/depthwise.h"

#include "src/ukernels/epilogue.h"
#include "src/ukernels/opaque.h"

#if VMASKED
#include "src/ukernels/depthwise_3x3.h"
#endif

#define MAX_SUMS (14 * TOGETHER)
#define MAX_TAPS 7
#define PREFETCH_PIXELS 8

// AVX2, AVX-512 and NEON. The others serve few processors, and get less code.
#define IS_MODERN (VLANES >= 8 || VREGISTERS == 32)

// NEON loads and stores two vectors at once, and has the registers for a tile of that many channels.
#define TOGETHER (VLANES == 4 && VREGISTERS == 32 ? 2 : 1)

// Sets of tile widths. The widths of most images are multiples of 6, 7 or 8.
#define FEW_WIDTHS (1 << 1 | 1 << 4)
#define SOME_WIDTHS (IS_MODERN ? FEW_WIDTHS | 1 << 2 | 1 << 7 | 1 << 8 : FEW_WIDTHS | 1 << 7)
#define MANY_WIDTHS (IS_MODERN ? SOME_WIDTHS | 1 << 3 | 1 << 6 : SOME_WIDTHS)
#define ALL_WIDTHS (VREGISTERS == 32 && TOGETHER == 1 ? MANY_WIDTHS | 1 << 12 | 1 << 14 : MANY_WIDTHS)

// Always constant.
struct variant {
  enum xnn_type type;
  int taps, stride;
  bool spreads;
  uint32_t widths;
  bool partial;
};

// Always constant. The sums are pixel by pixel.
struct size {
  int width, vectors;
};

// Of a tile's outputs. It stays in memory, which leaves the registers to the inner loops.
struct place {
  const char* input;
  char* output;
  size_t line, row, before, after;
};

struct tile {
  const struct place* place;
  size_t weight_offset, channel, lanes;
  vmask mask;  // Of those lanes.
};

// Left alone, clang makes a mask anew for each row, in the queue of the vector work, which stalls the loads.
XNN_INLINE vmask kept_mask(size_t lanes) {
  vmask mask = vmask_first(lanes);
#if VMASKED && defined(__clang__)
  __asm__("" : "+Yk"(mask));
#endif
  return mask;
}

XNN_INLINE vf32 load_input(const struct variant v, const struct tile* t, const void* input) {
#if VMASKED
  if (v.partial) return vf32_load_masked(v.type, input, t->mask);
#endif
  return vf32_load_as(v.type, input, t->lanes);
}

XNN_INLINE void add_product(vf32 x, vf32 weight, vf32* sum) { *sum = vf32_settled(vf32_fma(x, weight, *sum)); }

// A copy of what the loop over rows needs, since clang would load each value again in every row.
struct walk {
  size_t step, block_step, before, after;
};

// An address may hold an index, so in a lean tile one pointer serves three pixels.
XNN_INLINE const char* next_pixel(const char* input, const int pixel, size_t step) {
  if (LEAN_TILES) return pixel % 3 == 0 ? xnn_opaque(xnn_at(input, 3 * step)) : input;
  return xnn_opaque(xnn_at(input, step));
}

XNN_INLINE void slide_row(const struct variant v, const struct size s, vf32* sums, const struct tile* t,
                          const char* input, const char* weights, const struct walk walk) {
  const int inputs = (s.width - 1) * v.stride + v.taps, half = v.taps / 2;
  vf32 w[TOGETHER][MAX_TAPS];
  XNN_UNROLL for (int k = 0; k < v.taps; k++) w[0][k] = vf32_load(weights + (size_t)k * VBYTES);
  if (s.vectors == 2) {
    weights = next_row(weights, walk.block_step);
    XNN_UNROLL for (int k = 0; k < v.taps; k++) w[TOGETHER - 1][k] = vf32_load(weights + (size_t)k * VBYTES);
  }
  XNN_UNROLL for (int i = 0; i < inputs; i++, input = next_pixel(input, i, walk.step)) {
    if (i < half && (size_t)i < walk.before) continue;
    if (inputs - 1 - i < half && (size_t)(inputs - 1 - i) < walk.after) continue;
    const vf32 x = load_input(v, t, LEAN_TILES ? xnn_at(input, i % 3 * walk.step) : input);
    const vf32 second_x = s.vectors == 2 ? vf32_load_as(v.type, input + VLANES * xnn_type_size(v.type), VLANES) : x;
    XNN_UNROLL for (int k = 0; k < v.taps; k++) {
      const int output = (i - k) / v.stride;
      if (i >= k && (i - k) % v.stride == 0 && output < s.width) {
        add_product(x, w[0][k], &sums[output * s.vectors]);
        if (s.vectors == 2) add_product(second_x, w[TOGETHER - 1][k], &sums[output * 2 + 1]);
      }
    }
  }
}

XNN_INLINE void sum_sliding(const struct variant v, const struct size s, vf32* sums, const struct xnn_depthwise_args* a,
                            const struct tile* t) {
  const char* input = xnn_at(t->place->input, t->channel * xnn_type_size(v.type));
  const char* weights = xnn_at(a->weights, t->weight_offset);
  const struct walk walk = {a->pixel_step, a->block_step, t->place->before, t->place->after};
  for (size_t y = a->height.count, line_step = a->height.input_step; y != 0; y--) {
    slide_row(v, s, sums, t, input, weights, walk);
    input = xnn_at(input, line_step);
    weights += (size_t)v.taps * VBYTES;
  }
}

XNN_INLINE void sum_windows(const struct variant v, const int width, vf32* sums, const struct xnn_depthwise_args* a,
                            const struct tile* t) {
  const size_t multiplier = v.spreads ? a->multiplier : 1, first = t->channel / multiplier;
  const size_t lanes = v.spreads ? (t->channel + t->lanes - 1) / multiplier + 1 - first : t->lanes;
  vi32 source = {};
  for (size_t lane = 0, next = (first + 1) * multiplier - t->channel; v.spreads && lane + 1 < lanes; lane++) {
    source += vi32_select(vmask_first(next + lane * multiplier), vi32_splat(0), vi32_splat(1));
  }
  for (size_t z = 0; z < a->depth.count; z++) {
    for (size_t y = 0; y < a->height.count; y++) {
      size_t offset = first * xnn_type_size(v.type) + z * a->depth.input_step + y * a->height.input_step;
      const char* weights = xnn_at(a->weights, t->weight_offset + z * a->depth.weight_step + y * a->height.weight_step);
      for (size_t x = 0; x < a->columns.count; x++, offset += a->columns.input_step, weights += VBYTES) {
        const vf32 w = vf32_load(weights);
        XNN_UNROLL for (int i = 0; i < width; i++) {
          const vf32 input = vf32_load_as(v.type, xnn_at(t->place->input, offset + (size_t)i * a->pixel_step), lanes);
          sums[i] = vf32_fma(v.spreads ? vf32_permute(input, source) : input, w, sums[i]);
        }
      }
    }
  }
}

XNN_NOINLINE void finish_spilled(int width, const vf32* sums, const struct xnn_depthwise_args* a, size_t line,
                                 size_t row, size_t channel, size_t lanes) {
  struct xnn_epilogue e = a->epilogue;
  e.output = xnn_at(e.output, line * a->output_line_step);
  e.addend = xnn_at(e.addend, line * a->addend_line_step);
  for (int i = 0; i < width; i++) {
    vf32 sum = sums[i];
    finish_tile(1, 1, &sum, &e, row + (size_t)i, channel, lanes);
  }
}

// Only the steps that often follow a depthwise convolution are inline, which halves the code.
XNN_INLINE void finish(const struct variant v, const struct size s, vf32* sums, const struct xnn_depthwise_args* a,
                       const struct tile* t) {
  const struct xnn_epilogue* e = &a->epilogue;
  const unsigned usual = xnn_step_floor | xnn_step_ceiling | (v.type == xnn_f32 ? xnn_step_hard_swish : 0);
  if (LEAN_TILES && !v.spreads && XNN_LIKELY((e->steps ^ (v.type == xnn_f16 ? xnn_step_narrow : 0)) < xnn_step_add)) {
    store_clamped_tile(v.type, s.width, 1, sums, e->bounds, t->place->output + t->channel * xnn_type_size(v.type),
                       e->output_stride, VLANES);
  } else if (XNN_LIKELY(!v.spreads && (e->steps & ~usual) == (v.type == xnn_f16 ? xnn_step_narrow : 0))) {
    clamp_tile(s.width * s.vectors, sums, e->steps & xnn_step_floor, e->steps & xnn_step_ceiling, e->bounds);
    if (e->steps & usual & xnn_step_hard_swish) {
      XNN_UNROLL for (int i = 0; i < s.width * s.vectors; i++) sums[i] = vf32_hard_swish(sums[i]);
    }
    void* output = xnn_at(t->place->output, t->channel * xnn_type_size(v.type));
    store_tile(v.type, s.width, s.vectors, sums, output, e->output_stride, t->lanes);
  } else if (LEAN_TILES && v.type == xnn_f32 && v.stride == 1 && s.width >= 6 && e->steps < xnn_step_prelu &&
             t->channel + VLANES <= e->addend_columns) {
    const size_t offset = t->place->line * a->addend_line_step + t->place->row * e->addend_stride;
    clamp_tile(s.width, sums, e->steps & xnn_step_floor, e->steps & xnn_step_ceiling, e->bounds);
    add_to_column(s.width, 1, sums, xnn_at(e->addend + t->channel, offset), e->addend_stride, VLANES);
    store_clamped_tile(v.type, s.width, 1, sums, e->sum_bounds, t->place->output + t->channel * sizeof(float),
                       e->output_stride, VLANES);
  } else {
    vf32 spilled[MAX_SUMS];
    XNN_UNROLL for (int i = 0; i < s.width * s.vectors; i++) spilled[i % s.vectors * s.width + i / s.vectors] = sums[i];
    finish_spilled(s.width, spilled, a, t->place->line, t->place->row, t->channel, t->lanes);
    if (s.vectors == 2) {
      finish_spilled(s.width, spilled + s.width, a, t->place->line, t->place->row, t->channel + VLANES, VLANES);
    }
  }
}

XNN_INLINE void convolve_tile(const struct variant v, const struct size s, const struct xnn_depthwise_args* a,
                              const struct tile* t) {
  vf32 sums[MAX_SUMS];
  XNN_UNROLL for (int i = 0; i < s.width * s.vectors; i++) {
    sums[i] = vf32_load(xnn_at(a->bias, t->weight_offset + (size_t)(i % s.vectors) * a->block_step));
  }
  if (v.taps != 0) {
    sum_sliding(v, s, sums, a, t);
  } else {
    sum_windows(v, s.width, sums, a, t);
  }
  finish(v, s, sums, a, t);
}

XNN_INLINE void convolve_channels(const struct variant v, const int width, const struct xnn_depthwise_args* a,
                                  const struct place* place) {
  struct tile t = {};
  size_t c = a->channels.begin;
  const bool pairs = TOGETHER == 2 && (v.taps == 3 || v.taps == 5);
  for (; pairs && c + 2 * VLANES <= a->channels.end; c += 2 * VLANES, t.weight_offset += 2 * a->block_step) {
    a = (const void*)xnn_opaque(a);
    t = (struct tile){(const void*)xnn_opaque(place), t.weight_offset, c, VLANES, vmask_first(VLANES)};
    convolve_tile(v, (struct size){width, TOGETHER}, a, &t);
  }
  for (; c < a->channels.end; c += VLANES, t.weight_offset += a->block_step) {
    if (!LEAN_TILES) a = (const void*)xnn_opaque(a);
    t.place = LEAN_TILES ? place : (const void*)xnn_opaque(place);
    t.channel = v.partial ? c : xnn_min(c, a->channels.end - VLANES);
    t.lanes = v.partial ? xnn_min(a->channels.end - c, VLANES) : VLANES;
    t.mask = kept_mask(t.lanes);
    convolve_tile(v, (struct size){width, 1}, a, &t);
  }
}

// Fetches what a tile further on is the first to read or write, in the order of its addresses.
XNN_INLINE void prefetch_tile(const struct variant v, const int width, const struct xnn_depthwise_args* a,
                              const struct place* place) {
  const size_t size = xnn_type_size(v.type), last_line = (a->height.count - 1) * a->height.input_step;
  for (size_t x = PREFETCH_PIXELS; x < PREFETCH_PIXELS + (size_t)width; x++) {
    for (size_t i = a->channels.begin * size; i < a->channels.end * size; i += XNN_CACHE_LINE) {
      __builtin_prefetch(xnn_at(place->input, last_line + x * a->pixel_step + i));
      __builtin_prefetch(xnn_at(place->output, x * a->epilogue.output_stride + i));
    }
  }
}

XNN_INLINE void convolve_tiles(const struct variant v, const int width, const struct xnn_depthwise_args* a) {
  struct place place, *p = &place;
  for (p->line = 0; p->line < a->lines; p->line++) {
    p->input = xnn_at(a->input, p->line * a->input_line_step);
    p->output = xnn_at(a->epilogue.output, p->line * a->output_line_step);
    p->before = a->before;
    for (p->row = 0; p->row < a->tiles * (size_t)width; p->row += (size_t)width) {
      p->after = p->row + (size_t)width == a->tiles * (size_t)width ? a->after : 0;
      if (LEAN_TILES && v.stride == 1 && width <= 4 && !XNN_LIKELY(!a->prefetches)) prefetch_tile(v, width, a, p);
      convolve_channels(v, width, a, p);
      if (!LEAN_TILES) a = (const void*)xnn_opaque(a);
      if (!LEAN_TILES) p = (void*)xnn_opaque(p);
      p->input = xnn_at(p->input, (size_t)width * (size_t)(v.taps != 0 ? v.stride : 1) * a->pixel_step);
      p->output += (size_t)width * a->epilogue.output_stride;
      p->before = 0;
    }
  }
}

XNN_INLINE void convolve_if(const struct variant v, const int width, const struct xnn_depthwise_args* a) {
  if ((v.widths >> width & 1) && a->width == (size_t)width) convolve_tiles(v, width, a);
}

XNN_INLINE void convolve(const struct variant v, const struct xnn_depthwise_args* a) {
  convolve_if(v, 14, a);
  convolve_if(v, 12, a);
  convolve_if(v, 8, a);
  convolve_if(v, 7, a);
  convolve_if(v, 6, a);
  convolve_if(v, 4, a);
  convolve_if(v, 3, a);
  convolve_if(v, 2, a);
  convolve_if(v, 1, a);
}

// Each entry has a name, which gives the kernel's width and stride, and the fields of its variant.
#define GENERAL_VARIANTS(X)                                    \
  X(depthwise_any, xnn_f32, 0, 0, false, SOME_WIDTHS, VMASKED) \
  X(depthwise_spread, xnn_f32, 0, 0, true, FEW_WIDTHS, true)   \
  X(depthwise_f16_spread, xnn_f16, 0, 0, true, FEW_WIDTHS, true)

#if VLANES > 1
#define SLIDING_VARIANTS(X)                                    \
  X(depthwise_3s1, xnn_f32, 3, 1, false, ALL_WIDTHS, VMASKED)  \
  X(depthwise_5s1, xnn_f32, 5, 1, false, ALL_WIDTHS, VMASKED)  \
  X(depthwise_5s2, xnn_f32, 5, 2, false, MANY_WIDTHS, VMASKED) \
  X(depthwise_7s1, xnn_f32, 7, 1, false, SOME_WIDTHS, VMASKED)
#else
#define SLIDING_VARIANTS(X)
#endif

// Where f16 is converted in software, that is the cost, and the kernel that spreads is as good as any. Elsewhere
// the conversions are the limit of 3 taps, and only a load of whole vectors is one instruction with its conversion.
#if IS_MODERN
#define F16_VARIANTS(X)                                            \
  X(depthwise_f16_3s1, xnn_f16, 3, 1, false, ALL_WIDTHS, false)    \
  X(depthwise_f16_5s1, xnn_f16, 5, 1, false, ALL_WIDTHS, VMASKED)  \
  X(depthwise_f16_5s2, xnn_f16, 5, 2, false, SOME_WIDTHS, VMASKED) \
  X(depthwise_f16_any, xnn_f16, 0, 0, false, SOME_WIDTHS, VMASKED)
#else
#define F16_VARIANTS(X)
#endif

// With masks, depthwise_3x3 is faster than these.
#if VMASKED || VLANES == 1
#define STRIDED_3_VARIANTS(X)
#elif IS_MODERN
#define STRIDED_3_VARIANTS(X)                                \
  X(depthwise_3s2, xnn_f32, 3, 2, false, MANY_WIDTHS, false) \
  X(depthwise_f16_3s2, xnn_f16, 3, 2, false, SOME_WIDTHS, false)
#else
#define STRIDED_3_VARIANTS(X) X(depthwise_3s2, xnn_f32, 3, 2, false, MANY_WIDTHS, false)
#endif

// Of those that fit a case, the first is the fastest.
#define VARIANTS(X) SLIDING_VARIANTS(X) STRIDED_3_VARIANTS(X) F16_VARIANTS(X) GENERAL_VARIANTS(X)

#define INSTANTIATE(name, ...) \
  static void name(const struct xnn_depthwise_args* a) { convolve((struct variant){__VA_ARGS__}, a); }
VARIANTS(INSTANTIATE)

#define ENTRY(name, ...) {XNN_ISA_NAME " " #name, name, __VA_ARGS__},
static const struct xnn_depthwise_kernel kernels[] = {VARIANTS(ENTRY)};

#if VMASKED
XNN_KERNELS(depthwise) = {VLANES, TOGETHER, kernels, XNN_COUNT(kernels), XNN_ISA_NAME " depthwise_3x3", depthwise_3x3};
#else
XNN_KERNELS(depthwise) = {VLANES, TOGETHER, kernels, XNN_COUNT(kernels), nullptr, nullptr};
#endif
