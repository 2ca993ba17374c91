#include "src/params/resize.h"

#include "src/ukernels/simd/blocks.h"

#define LINE_BITS 7

XNN_INLINE void widen_as(const enum xnn_type type, int32_t flip, size_t pixels, size_t channels, const char* input,
                         size_t stride, float* output) {
  const size_t size = xnn_type_size(type);
  for (size_t pixel = 0; pixel < pixels; pixel++, input += stride, output += channels) {
    for (size_t i = 0; i < channels; i += VLANES) {
      const char* p = input + i * size;
      const vi32 raw =
          channels - i >= VLANES ? vbytes_load_n(p, VLANES * size) : vbytes_load_n(p, (channels - i) * size);
      vf32 x = (vf32)raw;
      if (type != xnn_f32) x = type == xnn_f16 ? vf32_widen_f16(raw) : vf32_from_i32(vi32_widen_u8(raw) ^ flip);
      vf32_store(output + i, x);
    }
  }
}

static void widen(enum xnn_type type, size_t pixels, size_t channels, const void* input, size_t stride, float* output) {
  if (stride == channels * xnn_type_size(type)) channels *= pixels, pixels = 1;
  if (type == xnn_f32) {
    widen_as(xnn_f32, 0, pixels, channels, input, stride, output);
  } else if (type == xnn_f16) {
    widen_as(xnn_f16, 0, pixels, channels, input, stride, output);
  } else {
    widen_as(xnn_u8, type == xnn_i8 ? 0x80 : 0, pixels, channels, input, stride, output);
  }
}

// Unlike first + (second - first) * weight, this keeps an infinity.
XNN_INLINE vf32 mix(vf32 first, vf32 second, vf32 weight) { return vf32_fma(second, weight, first * (1 - weight)); }

XNN_INLINE void store_line(const bool bytes, void* line, size_t at, vf32 x) {
  if (bytes) {
    vi32_store_as(xnn_i16, (int16_t*)line + at, vi32_nearest(vf32_fma(x, vf32_splat(1 << LINE_BITS), vf32_splat(64))),
                  VLANES);
  } else {
    vf32_store((float*)line + at, x);
  }
}

// A pixel has part of a vector (0), up to two vectors (1, 2), or any number (3).
XNN_INLINE void along_pixels_as(const bool bytes, const size_t vectors, size_t pixels,
                                const struct xnn_resize_tap* taps, size_t channels, const float* source, size_t stride,
                                void* line) {
  const size_t last = vectors > 1 ? channels - VLANES : 0, n = vectors == 0 ? channels : VLANES;
  for (size_t pixel = 0, at = 0; pixel < pixels; pixel++, at += channels) {
    const float *first = source + taps[pixel].first * stride, *second = source + taps[pixel].second * stride;
    const vf32 weight = vf32_splat(taps[pixel].weight);
    for (size_t i = 0; vectors == 3 ? i < last : i + VLANES < vectors * VLANES; i += VLANES) {
      store_line(bytes, line, at + i, mix(vf32_load(first + i), vf32_load(second + i), weight));
    }
    store_line(bytes, line, at + last, mix(vf32_load_n(first + last, n), vf32_load_n(second + last, n), weight));
  }
}

static void along_pixels(bool bytes, size_t pixels, const struct xnn_resize_tap* taps, size_t channels,
                         const float* source, size_t stride, void* line) {
  const size_t vectors = channels < VLANES ? 0 : xnn_min(xnn_ceil_div(channels, VLANES), 3);
  XNN_UNROLL for (size_t i = 0; i < 8; i++) {
    if (i == 2 * vectors + bytes) along_pixels_as(i % 2, i / 2, pixels, taps, channels, source, stride, line);
  }
}

XNN_INLINE void along_chunks_as(const bool bytes, size_t count, const struct xnn_resize_chunk* chunk,
                                const void* tables, const float* source, void* line) {
  for (; count != 0; count--, chunk++) {
    const vi32* table = xnn_at(tables, chunk->table);
    const vf32 first = vf32_permute(vf32_load(source + chunk->first), table[0] & 0xFF);
    const vf32 second = vf32_permute(vf32_load(source + chunk->second), table[0] >> 8);
    store_line(bytes, line, chunk->to, mix(first, second, (vf32)table[1]));
  }
}

static void along_chunks(bool bytes, size_t count, const struct xnn_resize_chunk* chunks, const void* tables,
                         const float* source, void* line) {
  if (bytes) {
    along_chunks_as(true, count, chunks, tables, source, line);
  } else {
    along_chunks_as(false, count, chunks, tables, source, line);
  }
}

enum extra { extra_none, extra_clamp, extra_add_clamp };

// Where a pixel is.
struct blending {
  const void *first, *second;
  const float* addend;
  void* output;
  float weight;
  struct xnn_bounds bounds;
};

XNN_INLINE vi16 blend_half(const struct blending* b, size_t i) {
  const vi16 first = (vi16)vbytes_load((const int16_t*)b->first + i),
             second = (vi16)vbytes_load((const int16_t*)b->second + i);
  const vi16 weight = vi16_splat((int16_t)(b->weight * XNN_RESIZE_WEIGHT_ONE));
  return (first + vi16_multiply_q15(second - first, weight)) >> LINE_BITS;
}

XNN_INLINE void blend_vector(const enum xnn_type type, const enum extra extra, const struct blending* b, size_t i,
                             size_t n) {
  if (xnn_is_8_bit(type)) {
    const vi32 bytes = vi16_narrow_to_u8(blend_half(b, i), blend_half(b, i + VBYTES / 2));
    vbytes_store_n(xnn_at(b->output, i), type == xnn_i8 ? (vi32)((vu8)bytes ^ 0x80) : bytes, n);
    return;
  }
  vf32 x = mix(vf32_load((const float*)b->first + i), vf32_load((const float*)b->second + i), vf32_splat(b->weight));
  if (extra == extra_add_clamp) x += vf32_load_n(b->addend + i, n);
  if (extra != extra_none) x = vf32_clamp(x, vf32_splat(b->bounds.min), vf32_splat(b->bounds.max));
  vf32_store_as(type, xnn_at(b->output, i * xnn_type_size(type)), x, n);
}

XNN_INLINE void blend_as(const enum xnn_type type, const enum extra extra, const struct xnn_resize_blend* shape,
                         struct blending b) {
  const size_t lanes = xnn_is_8_bit(type) ? VBYTES : VLANES, channels = shape->channels;
  const size_t line_bytes = channels * (xnn_is_8_bit(type) ? sizeof(int16_t) : sizeof(float));
  for (size_t pixel = 0; pixel < shape->pixels; pixel++) {
    size_t i = 0;
    for (; i + 2 * lanes <= channels; i += 2 * lanes) {
      blend_vector(type, extra, &b, i, lanes);
      blend_vector(type, extra, &b, i + lanes, lanes);
    }
    for (; i < channels; i += lanes) blend_vector(type, extra, &b, i, xnn_min(channels - i, lanes));
    b.first = xnn_at(b.first, line_bytes);
    b.second = xnn_at(b.second, line_bytes);
    b.output = xnn_at(b.output, shape->output_stride);
    b.addend = xnn_at(b.addend, shape->addend_stride);
  }
}

static void blend(const struct xnn_resize_blend* shape, const void* first, const void* second, float weight,
                  const float* addend, void* output) {
  const struct blending b = {first, second, addend, output, weight, shape->bounds};
  if (shape->type == xnn_u8) {
    blend_as(xnn_u8, extra_none, shape, b);
  } else if (shape->type == xnn_i8) {
    blend_as(xnn_i8, extra_none, shape, b);
  } else if (shape->type == xnn_f16) {
    blend_as(xnn_f16, extra_none, shape, b);
  } else if (addend != nullptr) {
    blend_as(xnn_f32, extra_add_clamp, shape, b);
  } else if (shape->clamps) {
    blend_as(xnn_f32, extra_clamp, shape, b);
  } else {
    blend_as(xnn_f32, extra_none, shape, b);
  }
}

XNN_KERNELS(resize) = {VLANES, widen, along_pixels, along_chunks, blend};
