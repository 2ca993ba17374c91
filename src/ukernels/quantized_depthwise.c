// 8-bit depthwise kernels. Zipping the vectors of several taps gives each lane the taps of one channel.
#include "src/ukernels/quantized_strip.h"

#define SLIDES (VDOT_DEPTH == 4 ? VLANES > 1 : VLANES == 8)
#define SLIDES_5 (SLIDES && (VREGISTERS == 32 || VDOT_DEPTH == 2))

#if SLIDES && VDOT_DEPTH == 4
#include "src/ukernels/quantized_sliding.h"
#elif SLIDES
#include "src/ukernels/quantized_sliding_pairs.h"
#endif

#if SLIDES
static void slide_3_by_1(const args* d) { for_each_strip(d, slide_strip, 3, 1); }
static void slide_3_by_2(const args* d) { for_each_strip(d, slide_strip, 3, 2); }
#endif
#if SLIDES_5
static void slide_5_by_1(const args* d) { for_each_strip(d, slide_strip, 5, 1); }
static void slide_5_by_2(const args* d) { for_each_strip(d, slide_strip, 5, 2); }
#endif

#if defined(__aarch64__) && VDOT_DEPTH == 2

// NEON multiplies and widens in one step, so it needs no zipping.
XNN_INLINE void add_taps(const args*, const struct strip*, const int rows, vi32 sums[][4], const char* input,
                         size_t row_step, const size_t* offsets, const char* weights) {
  vi32 low[2], high[2];
  vi16_load_parted(weights, low);
  vi16_load_parted(weights + 2 * VBYTES, high);
  XNN_UNROLL for (int t = 0; t < 2; t++) {
    const char* tap = xnn_opaque(input + offsets[t]);
    XNN_UNROLL for (int i = 0; i < rows; i++) {
      const vi32 bytes = vbytes_load(tap + i * row_step);
      vi32_add_byte_products(sums[i], false, bytes, low[t]);
      vi32_add_byte_products(sums[i] + 2, true, bytes, high[t]);
    }
  }
}

#else

XNN_INLINE void add_taps(const args* d, const struct strip* strip, const int rows, vi32 sums[][4], const char* input,
                         size_t row_step, const size_t* offsets, const char* weights) {
  XNN_UNROLL for (int i = 0; i < rows; i++) {
    vi32 taps[VDOT_DEPTH], lanes[4];
    XNN_UNROLL for (int t = 0; t < VDOT_DEPTH; t++) {
      taps[t] = vbytes_load_n(input + i * row_step + offsets[t], VMASKED ? strip->bytes : VBYTES);
    }
    vdot_interleave(taps, lanes);
    XNN_UNROLL for (int j = 0; j < 4; j++) sums[i][j] = vi32_dot(sums[i][j], lanes[j], block_vector(weights, j));
    if (VDOT_DEPTH != 4 || XNN_LIKELY(strip->split == 0)) continue;
    XNN_UNROLL for (int j = 0; j < 4; j++) {
      sums[i][j] = vi32_dot(sums[i][j], lanes[j], block_vector(weights, 4 * d->groups + j));
    }
  }
}

#endif

// `rows` output rows share each load of the weights.
XNN_INLINE void any_rows(const args* d, struct strip strip, size_t row, const int rows) {
  const size_t row_step = d->stride * d->line_step;
  const char* input = xnn_at(d->input, row * row_step + strip.offset);
  const char* weights = strip.block + XNN_DEPTHWISE_HEADER_VECTORS * VBYTES;
  const size_t* offsets = d->tap_offsets;
  vi32 sums[4][4];
  XNN_UNROLL for (int i = 0; i < 4 * rows; i++) sums[i / 4][i % 4] = block_vector(strip.block, i % 4);
  for (size_t group = 0; group < d->groups; group++, offsets += VDOT_DEPTH, weights += 4 * VBYTES) {
    add_taps(d, &strip, rows, sums, input, row_step, offsets, weights);
  }
  XNN_UNROLL for (int i = 0; i < rows; i++) {
    scale_vectors(d, strip.block, 0, 4, sums[i], false);
    store_vector(d, sums[i], strip.bytes, strip.output + (row + i) * d->output_step, false);
  }
}

XNN_INLINE size_t any_strip(const args* d, const struct strip* strip, size_t, int, int) {
  const int together = VREGISTERS != 32 ? 1 : VLANES == 4 && VDOT_DEPTH == 2 ? 4 : 3;
  size_t row = 0;
  for (; together > 1 && row + together <= d->rows; row += together) any_rows(d, *strip, row, together);
  for (; row < d->rows; row++) any_rows(d, *strip, row, 1);
  return 1;
}

static void any_window(const args* d) { for_each_strip(d, any_strip, 0, 0); }

// Pixels of a constant size, which is at most a vector.
XNN_INLINE void gather_small(const char* from, size_t step, const size_t size, size_t count, uint8_t flip, char* to) {
  for (size_t x = 0; x < count; x++) {
    vbytes_store_n(to + x * size, (vi32)((vu8)vbytes_load_n(from + x * step, size) ^ flip), size);
  }
}

XNN_INLINE void flip_pair(const char* from, uint8_t flip, char* to) {
  const vu8 first = (vu8)vbytes_load(from) ^ flip, second = (vu8)vbytes_load(from + VBYTES) ^ flip;
  vbytes_store(to, (vi32)first);
  vbytes_store(to + VBYTES, (vi32)second);
}

// Narrow vectors go two at a time. The last two of a pixel may overlap those before.
XNN_INLINE void gather_pairs(const char* from, size_t step, size_t size, size_t count, uint8_t flip, char* to) {
  const size_t last = size - 2 * VBYTES;
  for (; count != 0; count--, from += step, to += size) {
    char* next = to;
    for (const char* pair = from; pair < from + last; pair += 2 * VBYTES, next += 2 * VBYTES) {
      pair = xnn_opaque(pair);
      next = xnn_opaque(next);
      flip_pair(pair, flip, next);
    }
    flip_pair(xnn_opaque(from + last), flip, xnn_opaque(to + last));
  }
}

static void gather(const void* from, size_t step, size_t size, size_t count, uint8_t flip, void* to) {
  if (step == size) {
    size *= count;
    count = 1;
  }
  if (size == VBYTES / 4) {
    gather_small(from, step, VBYTES / 4, count, flip, to);
  } else if (size == VBYTES / 2) {
    gather_small(from, step, VBYTES / 2, count, flip, to);
  } else if (VLANES == 4 && flip == 0 && size >= 24 * VBYTES) {
    for (size_t x = 0; x < count; x++) memcpy(xnn_at(to, x * size), xnn_at(from, x * step), size);
  } else if (VLANES == 4 && size >= 2 * VBYTES) {
    gather_pairs(from, step, size, count, flip, to);
  } else {
    const size_t whole = size / VBYTES * VBYTES;
    for (size_t x = 0; x < count; x++, from = xnn_at(from, step), to = xnn_at(to, size)) {
      gather_small(from, VBYTES, VBYTES, whole / VBYTES, flip, to);
      if (whole == size) continue;
      if (!VMASKED && whole != 0) {
        gather_small(xnn_at(from, size - VBYTES), 0, VBYTES, 1, flip, xnn_at(to, size - VBYTES));
      } else {
        vbytes_store(xnn_at(to, whole), (vi32)((vu8)vbytes_load_n(xnn_at(from, whole), size - whole) ^ flip));
      }
    }
  }
}

XNN_KERNELS(quantized_depthwise) = {
    .lanes = VLANES,
    .depth = VDOT_DEPTH,
    .input_type = VDOT_TYPE,
    .masked = VMASKED,
    .name = XNN_ISA_NAME " qdepthwise",
    .any_window = any_window,
#if SLIDES
    .sliding_name = XNN_ISA_NAME " qdepthwise_sliding",
    .sliding[0] = {slide_3_by_1, slide_3_by_2},
#if SLIDES_5
    .sliding[1] = {slide_5_by_1, slide_5_by_2},
#endif
#endif
    .gather = gather,
};
