// Average and maximum pooling. A last vector of channels that would be partial overlaps the one before it.
#include "src/params/pooling.h"

#include "src/ukernels/half.h"
#include "src/ukernels/simd/blocks.h"

#define TILE 4  // Vectors that are pooled side by side.
// Interleaved partial results of a global pool. Fewer leave registers for wider tiles.
#define CHAINS (VLANES == 8 ? 2 : 4)
#define BLOCK_TAPS (512 * CHAINS)  // Summed apart, which keeps the rounding error of a large image small.
#define FETCHED_TAPS 16            // Ahead, where a tile takes a part of each pixel and only waits for memory.
#define GLOBAL_TILE (VREGISTERS / 2 / CHAINS)

typedef const enum xnn_pool_variant variant;

XNN_INLINE bool is_average(variant v) { return v <= xnn_average_8_bit; }
XNN_INLINE size_t lanes_of(variant v) { return v == xnn_max_bytes ? VBYTES : v == xnn_max_f16 ? VBYTES / 2 : VLANES; }

XNN_INLINE enum xnn_type type_of(variant v) {
  if (v == xnn_average_f32 || v == xnn_max_f32) return xnn_f32;
  return v == xnn_average_f16 || v == xnn_max_f16 ? xnn_f16 : xnn_u8;
}

// The others are rare, or slow anyway, and so not worth the code of tiles.
XNN_INLINE bool is_tuned(variant v) {
  return VLANES > 1 && (type_of(v) != xnn_f16 || XNN_TAKES_F16) && (v != xnn_max_8_bit || !VMASKED);
}

XNN_INLINE vi32 each_byte(int32_t byte) { return (vi32)((uint8_t)byte + (vu8){}); }

// The maximum of f16 is that of integer ranks, in which minus infinity is the least and every NaN is above infinity.
#define NANS_OF_A_SIGN 0x3FF
#define F16_INFINITY 0x7C00

XNN_INLINE vi16 flip_negatives(vi16 x) { return x ^ ((vi16)vf32_settled((vf32)(x >> 15)) & INT16_MAX); }
XNN_INLINE vi16 rank_of(vi16 bits) { return (vi16)((vu16)flip_negatives(bits) - NANS_OF_A_SIGN); }

XNN_INLINE vi16 clamped_f16(vi16 rank, const uint16_t bounds[2]) {
  const vi16 min = rank_of(vi16_splat((int16_t)bounds[0])), max = rank_of(vi16_splat((int16_t)bounds[1]));
  rank = vi16_select((rank > max) & (rank <= F16_INFINITY - NANS_OF_A_SIGN), max, vi16_max(rank, min));
  return flip_negatives((vi16)((vu16)rank + NANS_OF_A_SIGN));
}

XNN_INLINE vi32 first_value(variant v, const struct xnn_pool_args* a) {
  if (v == xnn_max_f16) return (vi32)(a->start == 0 ? rank_of((vi16){}) : vi16_splat(INT16_MIN));
  if (is_average(v)) return (vi32){};
  if (v == xnn_max_bytes) return each_byte((int32_t)(a->start > a->bounds.min ? a->start : a->bounds.min) ^ a->flip);
  return v == xnn_max_8_bit ? vi32_splat((int32_t)a->start + a->flip) : (vi32)vf32_splat(a->start);
}

XNN_INLINE vi32 load(variant v, const struct xnn_pool_args* a, const void* p, size_t n) {
  if (v == xnn_max_f16) return (vi32)rank_of((vi16)vbytes_load_n(p, 2 * n));
  if (v == xnn_max_bytes) return vbytes_load_n(p, n) ^ each_byte(a->flip);
  return type_of(v) == xnn_u8 ? vi32_load_as(xnn_u8, p, n) ^ a->flip : (vi32)vf32_load_as(type_of(v), p, n);
}

// On x86 without masks, a maximum that keeps NaN takes three instructions.
#if defined(__x86_64__) && !VMASKED
#define MAX_IS_SLOW true
#else
#define MAX_IS_SLOW false
#endif

XNN_INLINE vi32 combine(variant v, vi32 x, vi32 y) {
  if (v == xnn_max_f16) return (vi32)vi16_max((vi16)x, (vi16)y);
  if (v == xnn_max_bytes) return vbytes_max(x, y);
  if (type_of(v) == xnn_u8) return is_average(v) ? x + y : vi32_max(x, y);
  return (vi32)(is_average(v) ? (vf32)x + (vf32)y : vf32_max(vf32_from_bits(x), vf32_from_bits(y)));
}

XNN_INLINE vi32 combine_maybe_losing_nan(variant v, const bool may_lose, vi32 x, vi32 y) {
  return may_lose ? (vi32)vf32_at_least(vf32_from_bits(x), vf32_from_bits(y)) : combine(v, x, y);
}

XNN_INLINE void finish(variant v, const struct xnn_pool_args* a, vi32 x, void* p, size_t n) {
  const vf32 min = vf32_splat(a->bounds.min), max = vf32_splat(a->bounds.max);
  if (v == xnn_max_bytes) {
    vbytes_store_n(p, vbytes_max(~x, ~each_byte((int32_t)a->bounds.max ^ a->flip)) ^ ~each_byte(a->flip), n);
  } else if (v == xnn_max_f16) {
    vbytes_store_n(p, (vi32)clamped_f16((vi16)x, a->f16_bounds), 2 * n);
  } else if (type_of(v) == xnn_u8) {
    const vf32 real = vf32_clamp(vf32_from_i32(x - a->offset) * a->scale / a->divisor + a->zero_point, min, max);
    const vf32 almost_half = (vf32)(((vi32)real & INT32_MIN) | (vi32)vf32_splat(0x1.fffffep-2F));
    vi32_store_as(xnn_u8, p, __builtin_convertvector(real + almost_half, vi32) & 0xFF, n);
  } else {
    // Adding zero makes the sign of a zero maximum independent of the order of the taps.
    const vf32 result = is_average(v) ? (vf32)x * (1 / a->divisor) : (vf32)x + 0.0F;
    vf32_store_as(type_of(v), p, vf32_clamp(result, min, max), n);
  }
}

// Every window is combined column by column, so that neighbours can share columns and still give the same bits.

// A vector of n lanes for each of `count` pixels.
XNN_INLINE void pool_any(variant v, const size_t count, const struct xnn_pool_args* a, vi32 first, const char* input,
                         char* output, size_t n) {
  const bool order_matters = is_average(v) && type_of(v) != xnn_u8;
  vi32 total[TILE], x[TILE];
  XNN_UNROLL for (size_t i = 0; i < count; i++) total[i] = first;
  for (size_t column = 0; column < a->columns.count; column++) {
    XNN_UNROLL for (size_t i = 0; i < count; i++) x[i] = order_matters ? first : total[i];
    for (size_t row = 0; row < a->rows.count; row++) {
      const char* p = input + row * a->rows.step + column * a->columns.step;
      XNN_UNROLL for (size_t i = 0; i < count; i++) x[i] = combine(v, x[i], load(v, a, p + i * a->pixels.step, n));
    }
    XNN_UNROLL for (size_t i = 0; i < count; i++) total[i] = order_matters ? combine(v, total[i], x[i]) : x[i];
  }
  XNN_UNROLL for (size_t i = 0; i < count; i++) finish(v, a, total[i], output + i * a->output_stride, n);
}

// The same for square windows of `side` taps that begin `stride` columns apart. Returns whether it stored the results.
//
// If it `probes`, it gives up when a sum of products of the inputs is NaN, as it is if any of them is.
XNN_INLINE bool pool_square(variant v, const size_t side, const size_t stride, const size_t count,
                            const struct xnn_pool_args* a, vi32 first, const char* input, char* output) {
  vi32 columns[2 * TILE + 1];
  if (side == 2 && a->from_memory) {
    XNN_UNROLL for (size_t i = 0; i < 4; i++) {
      __builtin_prefetch(xnn_at(input, (2 + i / 2) * a->rows.step + i % 2 * a->columns.step), 0, 2);
    }
  }
  const bool probes = MAX_IS_SLOW && v == xnn_max_f32 && side == 3;
  vf32 probe = vf32_splat(0);
  XNN_UNROLL for (size_t j = 0; j < (count - 1) * stride + side; j++, input += a->columns.step) {
    vi32 x[3];
    XNN_UNROLL for (size_t row = 0; row < side; row++) {
      x[row] = load(v, a, input + row * a->rows.step, lanes_of(v));
      columns[j] = row == 0 ? x[0] : combine_maybe_losing_nan(v, probes, columns[j], x[row]);
    }
    if (probes) probe += vf32_fma((vf32)x[0], (vf32)x[1], (vf32)x[2]);
  }
  if (probes && vmask_any(~vf32_equal(probe, probe))) return false;
  XNN_UNROLL for (size_t i = 0; i < count; i++) {
    vi32 total = first;
    XNN_UNROLL for (size_t j = 0; j < side; j++) total =
        combine_maybe_losing_nan(v, probes, total, columns[i * stride + j]);
    finish(v, a, total, output + i * a->output_stride, lanes_of(v));
  }
  return true;
}

struct tiling {
  size_t pixels;        // Of a tile. There are at least as many in all.
  size_t side, stride;  // As in pool_square, or 0.
  bool is_partial;      // The channels do not fill a vector.
};

XNN_INLINE void pool_pixels(variant v, const struct tiling t, const struct xnn_pool_args* a, const char* input,
                            char* output) {
  const size_t size = xnn_type_size(type_of(v)), n = t.is_partial ? a->channels : lanes_of(v);
  const size_t bytes = t.is_partial ? 1 : a->channels * size, last = t.is_partial ? 0 : bytes - n * size;
  const vi32 first = first_value(v, a);
  for (size_t next = 0; next < a->pixels.count; next += t.pixels) {
    const size_t pixel = xnn_min(next, a->pixels.count - t.pixels);
    for (size_t done = 0; done < bytes; done += lanes_of(v) * size) {
      const char* from = xnn_at(input, pixel * a->pixels.step + xnn_min(done, last));
      char* to = output + pixel * a->output_stride + xnn_min(done, last);
      if (t.side == 0 || !pool_square(v, t.side, t.stride, t.pixels, a, first, from, to)) {
        pool_any(v, t.pixels, a, first, from, to, n);
      }
    }
  }
}

XNN_INLINE void pool_window(variant v, const struct xnn_pool_args* args, const void* input, void* output) {
  const struct xnn_pool_args a = *args;
  const bool tiled = is_tuned(v) && a.pixels.count >= TILE;
  const size_t side = is_tuned(v) && a.rows.count == a.columns.count ? a.rows.count : 0;
  if (a.channels < lanes_of(v) && tiled && VMASKED) {
    pool_pixels(v, (struct tiling){TILE, 0, 0, true}, &a, input, output);
  } else if (a.channels < lanes_of(v)) {
    pool_pixels(v, (struct tiling){1, 0, 0, true}, &a, input, output);
  } else if (side == 2) {
    pool_pixels(v, (struct tiling){1, 2, 0, false}, &a, input, output);
  } else if (side == 3 && tiled && a.pixels.step == a.columns.step) {
    pool_pixels(v, (struct tiling){TILE, 3, 1, false}, &a, input, output);
  } else if (side == 3 && tiled && a.pixels.step == 2 * a.columns.step) {
    pool_pixels(v, (struct tiling){2, 3, 2, false}, &a, input, output);
  } else if (tiled) {
    pool_pixels(v, (struct tiling){TILE, 0, 0, false}, &a, input, output);
  } else {
    pool_pixels(v, (struct tiling){1, 0, 0, false}, &a, input, output);
  }
}

// `count` vectors of n lanes at `offsets`. The order of the sums depends on the number of taps alone.
XNN_INLINE void global_tile(variant v, const size_t count, const struct xnn_pool_args* a, const char* input,
                            const size_t* offsets, char* output, size_t n) {
  const vi32 first = first_value(v, a);
  const bool fetches = VLANES == 8 && v == xnn_average_f32 && count > 2;
  vi32 total[GLOBAL_TILE], x[CHAINS][GLOBAL_TILE];
  XNN_UNROLL for (size_t i = 0; i < count; i++) total[i] = first;
  for (size_t tap = 0; tap < a->columns.count;) {
    const size_t end = xnn_min(tap + BLOCK_TAPS, a->columns.count);
    XNN_UNROLL for (size_t k = 0; k < CHAINS * count; k++) x[k / count][k % count] = first;
    for (; tap + CHAINS <= end; tap += CHAINS) {
      XNN_UNROLL for (size_t j = 0; j < CHAINS; j++, input += a->columns.step) {
        XNN_UNROLL for (size_t i = 0; i < count; i += 2) {
          if (fetches) __builtin_prefetch(xnn_at(input, FETCHED_TAPS * a->columns.step + offsets[i]));
        }
        XNN_UNROLL for (size_t i = 0; i < count; i++) x[j][i] = combine(v, x[j][i], load(v, a, input + offsets[i], n));
      }
    }
    for (; tap < end; tap++, input += a->columns.step) {
      XNN_UNROLL for (size_t i = 0; i < count; i++) x[0][i] = combine(v, x[0][i], load(v, a, input + offsets[i], n));
    }
    XNN_UNROLL for (size_t k = 0; k < CHAINS * count; k++) {
      total[k % count] = combine(v, total[k % count], x[k / count][k % count]);
    }
  }
  XNN_UNROLL for (size_t i = 0; i < count; i++) finish(v, a, total[i], output + offsets[i], n);
}

XNN_INLINE void pool_global(variant v, const struct xnn_pool_args* args, const void* input, void* output) {
  const struct xnn_pool_args a = *args;
  const size_t lanes = lanes_of(v), size = xnn_type_size(type_of(v));
  const bool tiled = is_tuned(v) && is_average(v);  // Networks seldom take a global maximum.
  size_t offsets[GLOBAL_TILE] = {};
  if (a.channels < lanes) {
    global_tile(v, 1, &a, input, offsets, output, a.channels);
    return;
  }
  for (size_t done = 0; done < a.channels; done += (tiled ? GLOBAL_TILE : 1) * lanes) {
    XNN_UNROLL for (size_t i = 0; i < GLOBAL_TILE; i++) offsets[i] =
        xnn_min(done + i * lanes, a.channels - lanes) * size;
    if (a.channels - done <= lanes || !tiled) {
      global_tile(v, 1, &a, input, offsets, output, lanes);
    } else if (GLOBAL_TILE == 2 || a.channels - done <= 2 * lanes) {
      global_tile(v, 2, &a, input, offsets, output, lanes);
    } else {
      global_tile(v, GLOBAL_TILE, &a, input, offsets, output, lanes);
    }
  }
}

#define DEFINE_POOLS(name)                                                                    \
  static void window_##name(const struct xnn_pool_args* a, const void* input, void* output) { \
    pool_window(xnn_##name, a, input, output);                                                \
  }                                                                                           \
  static void global_##name(const struct xnn_pool_args* a, const void* input, void* output) { \
    pool_global(xnn_##name, a, input, output);                                                \
  }
DEFINE_POOLS(average_f32)
DEFINE_POOLS(average_f16)
DEFINE_POOLS(average_8_bit)
DEFINE_POOLS(max_f32)
DEFINE_POOLS(max_f16)
DEFINE_POOLS(max_8_bit)

// Without masks, fewer bytes than a vector holds load faster widened.
static void window_max_bytes(const struct xnn_pool_args* a, const void* input, void* output) {
  if (VMASKED || a->channels >= VBYTES) {
    pool_window(xnn_max_bytes, a, input, output);
  } else {
    window_max_8_bit(a, input, output);
  }
}

static void global_max_bytes(const struct xnn_pool_args* a, const void* input, void* output) {
  if (VMASKED || a->channels >= VBYTES) {
    pool_global(xnn_max_bytes, a, input, output);
  } else {
    global_max_8_bit(a, input, output);
  }
}

XNN_INLINE vf32 load_any(enum xnn_type type, const void* p, size_t n) {
  if (type == xnn_f32 || type == xnn_i32) return type == xnn_f32 ? vf32_load_n(p, n) : vf32_load_as(xnn_i32, p, n);
  const vi32 bytes = vbytes_load_n(p, type == xnn_f16 ? 2 * n : n);
  if (type == xnn_f16) return vf32_widen_f16(bytes);
  return vf32_from_i32(type == xnn_i8 ? vi32_widen_i8(bytes) : vi32_widen_u8(bytes));
}

XNN_INLINE void store_any(enum xnn_type type, void* p, vf32 x, size_t n) {
  if (type == xnn_f32 || type == xnn_i32) {
    vf32_store_n(p, type == xnn_f32 ? x : (vf32)vi32_nearest(x), n);
  } else {
    vbytes_store_n(p, type == xnn_f16 ? vf32_narrow_f16(x) : vi32_narrow_8(vi32_nearest(x)), n * xnn_type_size(type));
  }
}

// The first NaN counts as the maximum.
static void arg_max(const struct xnn_pool_args* args, const void* input, void* output) {
  const struct xnn_pool_args a = *args;
  const size_t size = xnn_type_size(a.type);
  for (size_t pixel = 0; pixel < a.pixels.count; pixel++) {
    for (size_t channel = 0; channel < a.channels; channel += VLANES) {
      const size_t n = xnn_min(a.channels - channel, VLANES);
      vf32 best = vf32_splat(-INFINITY);
      vi32 position = vi32_splat((int32_t)a.position);
      for (size_t row = 0; row < a.rows.count; row++) {
        const char* taps = xnn_at(input, pixel * a.pixels.step + row * a.rows.step + channel * size);
        for (size_t column = 0; column < a.columns.count; column++) {
          const vf32 x = load_any(a.type, taps + column * a.columns.step, n);
          const vmask better = ~vf32_less_equal(x, best) & vf32_equal(best, best);
          best = vf32_select(better, x, best);
          position = vi32_select(better, vi32_splat((int32_t)(a.position + row * a.window_width + column)), position);
        }
      }
      store_any(a.position_type, xnn_at(output, pixel * a.output_stride + channel * 4), vf32_from_i32(position), n);
    }
  }
}

static void unpool(const struct xnn_pool_args* args, const void* input, const void* positions, size_t position_step,
                   void* output) {
  const struct xnn_pool_args a = *args;
  const size_t size = xnn_type_size(a.type);
  const vf32 min = vf32_splat(a.bounds.min), max = vf32_splat(a.bounds.max), wanted = vf32_splat((float)a.position);
  for (size_t pixel = 0; pixel < a.pixels.count; pixel++) {
    for (size_t channel = 0; channel < a.channels; channel += VLANES) {
      const size_t n = xnn_min(a.channels - channel, VLANES);
      const vf32 x = load_any(a.type, xnn_at(input, pixel * a.pixels.step + channel * size), n);
      const vf32 position = load_any(a.position_type, xnn_at(positions, pixel * position_step + channel * 4), n);
      void* to = xnn_at(output, pixel * a.output_stride + channel * size);
      store_any(a.type, to, vf32_select(vf32_equal(position, wanted), vf32_clamp(x, min, max), load_any(a.type, to, n)),
                n);
    }
  }
}

XNN_KERNELS(pooling) = {
    .window = {window_average_f32, window_average_f16, window_average_8_bit, window_max_f32, window_max_f16,
               window_max_8_bit, window_max_bytes},
    .global = {global_average_f32, global_average_f16, global_average_8_bit, global_max_f32, global_max_f16,
               global_max_8_bit, global_max_bytes},
    .arg_max = arg_max,
    .unpool = unpool,
};
