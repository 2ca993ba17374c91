// Depthwise 3x3 with the weights in registers, for AVX-512, whose masks stand in for the padding of a line.
#ifndef XNN_UKERNELS_DEPTHWISE_3X3_H_
#define XNN_UKERNELS_DEPTHWISE_3X3_H_

#include "src/params/depthwise.h"
#include "src/ukernels/epilogue.h"
#include "src/ukernels/opaque.h"

// Always constant.
struct band {
  enum xnn_type type;
  int stride, lines;
  bool is_plain;  // There is only a clamp, and no prefetch. Then all that the loop needs fits in registers.
  bool is_whole;  // The run needs no masks.
};

XNN_INLINE void sum_column(const struct band b, vf32* sums, const vf32 weights[9], const char* input, size_t pixel_step,
                           size_t line_step, const vmask taps[3], size_t flags) {
  const int rows = (b.lines - 1) * b.stride + 3;
  XNN_UNROLL for (int row = 0; row < rows; row++, input = xnn_opaque(xnn_at(input, line_step))) {
    if (row == 0 && (flags & xnn_pads_top)) continue;
    if (row == rows - 1 && (flags & xnn_pads_bottom)) continue;
    XNN_UNROLL for (int x = 0; x < 3; x++) {
      const void* tap = xnn_at(input, (size_t)x * pixel_step);
      const vf32 value = b.is_whole ? vf32_load_as(b.type, tap, VLANES) : vf32_load_masked(b.type, tap, taps[x]);
      XNN_UNROLL for (int line = 0; line < b.lines; line++) {
        const int y = row - line * b.stride;
        if (y >= 0 && y < 3) sums[line] = vf32_fma(value, weights[3 * y + x], sums[line]);
      }
    }
  }
}

// Each step fetches its share of the next band's lines, in the order of their addresses, which memory serves fastest.
XNN_INLINE void prefetch_share(const struct band b, const char** ahead) {
  XNN_UNROLL for (int i = 0; i < b.lines * b.stride * b.stride; i++, *ahead = xnn_at(*ahead, VBYTES)) {
    __builtin_prefetch(*ahead, 0, 2);
  }
}

// The steps after the first clamp.
XNN_INLINE void finish_column(const int lines, vf32* sums, const struct xnn_depthwise_3x3_args* a, size_t steps,
                              size_t left, const struct xnn_depthwise_run* run) {
  const struct xnn_epilogue* e = &a->epilogue;
  if (steps & xnn_step_add) {
    const char* addend = xnn_at(e->addend, run->addend + (run->count - left) * a->addend_step);
    XNN_UNROLL for (int i = 0; i < lines; i++) {
      sums[i] += vf32_load_masked(xnn_f32, xnn_at(addend, (size_t)i * e->addend_stride), run->addend_lanes);
    }
    clamp_tile(lines, sums, steps & xnn_step_sum_floor, steps & xnn_step_sum_ceiling, e->sum_bounds);
  }
  if (steps & xnn_step_hard_swish) {
    XNN_UNROLL for (int i = 0; i < lines; i++) sums[i] = vf32_hard_swish(sums[i]);
  } else if (steps & xnn_step_prelu) {
    const vf32 slope = e->slopes != nullptr
                           ? vf32_load_masked(xnn_f32, e->slopes + run->block * VLANES, run->tap_lanes[1])
                           : vf32_splat(e->slope);
    XNN_UNROLL for (int i = 0; i < lines; i++) sums[i] = vf32_prelu(sums[i], slope);
  }
}

XNN_INLINE void convolve_run(const struct band b, const struct xnn_depthwise_3x3_args* a,
                             const struct xnn_depthwise_run* run, const char** ahead) {
  const struct xnn_epilogue* e = &a->epilogue;
  const size_t pixel_step = a->pixel_step, line_step = a->line_step;
  const struct xnn_depthwise_3x3_args fixed = *a;
  const vf32 min = vf32_splat(e->bounds.min), max = vf32_splat(e->bounds.max);
  const vmask taps[3] = {run->tap_lanes[0], run->tap_lanes[1], run->tap_lanes[2]};
  const float* weights = (const float*)xnn_opaque(a->weights + run->block * 10 * VLANES);
  vf32 block[10];
  XNN_UNROLL for (size_t i = 0; i < 10; i++) block[i] = vf32_load(weights + i * VLANES);
  const char* input = xnn_at(a->input, run->input);
  char* output = xnn_at(e->output, run->output);
  size_t flags = e->steps | a->flags;
  for (size_t left = run->count; left != 0; left--) {
    flags = xnn_opaque_size(flags);
    vf32 sums[XNN_DEPTHWISE_3X3_LINES];
    XNN_UNROLL for (int l = 0; l < b.lines; l++) sums[l] = block[0];
    sum_column(b, sums, block + 1, xnn_opaque(input), pixel_step, line_step, taps, flags);
    if (!b.is_plain && (flags & xnn_prefetches)) prefetch_share(b, ahead);
    XNN_UNROLL for (int l = 0; l < b.lines; l++) sums[l] = vf32_clamp(sums[l], min, max);
    const struct xnn_depthwise_3x3_args* args = b.is_plain ? &fixed : (const void*)xnn_opaque(a);
    if (!b.is_plain) finish_column(b.lines, sums, args, flags, left, (const void*)xnn_opaque(run));
    const size_t output_line_step = args->epilogue.output_stride;
    char* to = xnn_opaque(output);
    XNN_UNROLL for (int l = 0; l < b.lines; l++, to = xnn_opaque(xnn_at(to, output_line_step))) {
      b.is_whole ? vf32_store_as(b.type, to, sums[l], VLANES) : vf32_store_masked(b.type, to, sums[l], taps[1]);
    }
    input = xnn_at(input, args->input_step);
    output += args->output_step;
  }
}

// A load without a mask joins its conversion from f16. It also trains the processor's prefetchers, which helps with
// memory, but takes up to a third more time where a cache holds the input.
XNN_INLINE bool gains_without_masks(const struct band b, unsigned flags) {
  if (b.type == xnn_f16) return b.lines == XNN_DEPTHWISE_3X3_LINES;
  return !b.is_plain && b.stride == 1 && b.lines == 2 && (flags & xnn_prefetches);
}

XNN_INLINE void convolve_band(const struct band b, const struct xnn_depthwise_3x3_args* a) {
  const char* ahead = xnn_at(a->input, (size_t)((b.lines - 1) * b.stride + 3) * a->line_step);
  for (const struct xnn_depthwise_run* run = a->runs; run->count != 0; run++) {
    a = (const void*)xnn_opaque(a);
    if (gains_without_masks(b, a->flags) && (run->tap_lanes[0] & run->tap_lanes[2]) == UINT16_MAX) {
      convolve_run((struct band){b.type, b.stride, b.lines, b.is_plain, true}, a, run, &ahead);
    } else {
      convolve_run(b, a, run, &ahead);
    }
  }
}

XNN_INLINE void convolve_3x3(const enum xnn_type type, const int stride, const bool is_plain,
                             const struct xnn_depthwise_3x3_args* a) {
  if (a->lines == 4) {
    convolve_band((struct band){type, stride, 4, is_plain, false}, a);
  } else if (a->lines == 3) {
    convolve_band((struct band){type, stride, 3, is_plain, false}, a);
  } else if (a->lines == 2) {
    convolve_band((struct band){type, stride, 2, is_plain, false}, a);
  } else {
    convolve_band((struct band){type, stride, 1, is_plain, false}, a);
  }
}

XNN_INLINE void convolve_either_stride(const enum xnn_type type, const bool is_plain,
                                       const struct xnn_depthwise_3x3_args* a) {
  a->stride == 1 ? convolve_3x3(type, 1, is_plain, a) : convolve_3x3(type, 2, is_plain, a);
}

static void depthwise_3x3(const struct xnn_depthwise_3x3_args* a) {
  if (a->epilogue.steps & xnn_step_narrow) {
    convolve_either_stride(xnn_f16, true, a);
  } else if ((a->epilogue.steps | a->flags) & (xnn_step_add | xnn_step_prelu | xnn_step_hard_swish | xnn_prefetches)) {
    convolve_either_stride(xnn_f32, false, a);
  } else {
    convolve_either_stride(xnn_f32, true, a);
  }
}

#endif  // XNN_UKERNELS_DEPTHWISE_3X3_H_
