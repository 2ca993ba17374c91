// 3x3 depthwise kernels that slide down a strip, for dot products of two 16-bit values. A line gives two pairs of taps,
// which serve every output row that reads it: its first two columns, and its third with that of the line before.
#ifndef XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_
#define XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_

#include "src/ukernels/quantized_strip.h"

// Which row of its window a line is, to the output rows that it serves.
enum { as_top = 1, as_middle = 2, as_bottom = 4 };

struct slider {
  const char* taps[3];  // A column of padding stays in one place.
  size_t steps[3];
  size_t line, lines;  // Padding is out of range, having wrapped if it lies before.
  const char* block;
  char* output;
  vi32 third;             // Of the line before.
  vi32 begun[4], due[4];  // The sums that have had one line, and two.
};

XNN_INLINE void add_line(const args* d, struct slider* s, const int roles, const bool is_usual, size_t bytes) {
  vi32 taps[3], done[4];
  const bool inside = s->line++ < s->lines;
  XNN_UNROLL for (int t = 0; t < 3; t++) {
    taps[t] = XNN_LIKELY(inside) ? vbytes_load(s->taps[t]) : repeat_word(&d->padding);
    s->taps[t] = xnn_at(s->taps[t], s->steps[t]);
  }
  const char* block = opaque_pointer(s->block);
  XNN_UNROLL for (int j = 0; j < 4; j++) {
    const vi32 left = vblocks_zip(1, j % 2, vblocks_zip(1, j / 2, taps[0], taps[1]), (vi32){0});
    const vi32 right = vblocks_zip(1, j % 2, vblocks_zip(1, j / 2, s->third, taps[2]), (vi32){0});
    if (roles & as_bottom) {
      done[j] = vi32_dot(vi32_dot(s->due[j], left, weight_vector(block, 8 + j)), right, weight_vector(block, 16 + j));
      scale_vectors(d, block, j, 1, done + j, is_usual || d->lifted);
    }
    if (roles & as_middle) s->due[j] = vi32_dot_at_once(s->begun[j], left, weight_vector(block, 4 + j));
    if (roles & as_top) {
      const vi32 sum = vi32_dot(block_vector(block, j), left, weight_vector(block, j));
      s->begun[j] = vi32_dot_at_once(sum, right, weight_vector(block, 12 + j));
    }
  }
  s->third = taps[2];
  if (!(roles & as_bottom)) return;
  store_vector(d, done, is_usual ? VBYTES : bytes, s->output, is_usual);
  s->output += d->output_step;
}

XNN_INLINE void slide_down(const args* d, const struct strip* strip, const int stride, const bool is_usual) {
  const vi32 padding = repeat_word(&d->padding);
  struct slider s = {
      .line = -d->lines.begin, .lines = xnn_length(d->lines), .block = strip->block, .output = strip->output};
  XNN_UNROLL for (int t = 0; t < 3; t++) {
    const size_t offset = strip->offset + d->tap_offsets[t];
    s.taps[t] = offset < d->line_bytes ? xnn_at(d->input, offset) : (const char*)&padding;
    s.steps[t] = offset < d->line_bytes ? d->line_step : 0;
  }
  add_line(d, &s, as_top, is_usual, 0);
  if (stride == 1) add_line(d, &s, as_top | as_middle, is_usual, 0);
  for (size_t left = d->rows; left > 1; left--) {
    if (stride == 2) add_line(d, &s, as_middle, is_usual, 0);
    add_line(d, &s, as_top | as_bottom | (stride == 1 ? as_middle : 0), is_usual, strip->bytes);
  }
  if (stride == 2) add_line(d, &s, as_middle, is_usual, 0);
  add_line(d, &s, as_bottom, is_usual, strip->bytes);
}

XNN_INLINE size_t slide_strip(const args* d, const struct strip* strip, size_t periods, int window, const int stride) {
  (void)periods, (void)window;
  if (d->lifted && packs_plainly(&d->requantization) && strip->bytes == VBYTES) {
    slide_down(d, strip, stride, true);
  } else {
    slide_down(d, strip, stride, false);
  }
  return 1;
}

static void slide_3_by_1(const args* d) { for_each_strip(d, slide_strip, 3, 1); }
static void slide_3_by_2(const args* d) { for_each_strip(d, slide_strip, 3, 2); }

#endif  // XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_
