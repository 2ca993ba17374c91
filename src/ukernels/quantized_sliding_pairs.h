// 3x3 and 5x5 depthwise kernels that slide down a strip, for dot products of two 16-bit values. The pairs of taps of a
// line serve every output row that reads it: each two columns, and the last with that of the line before.
#ifndef XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_
#define XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_

#include "src/ukernels/quantized_strip.h"

#define MAX_WINDOW 5

// Always constant.
struct pass {
  int window, stride;
  bool is_usual;  // The input needs no flip, the sums are lifted, and the output is plain and a whole vector.
};

struct slider {
  const char* columns[MAX_WINDOW];  // One of padding stays in its place.
  size_t steps[MAX_WINDOW];
  size_t line, lines;  // Padding is out of range, having wrapped if it lies before.
  struct strip strip;
  vi32 last_column;              // Of the line before.
  vi32 sums[MAX_WINDOW + 1][4];  // By the rows of the window that they have had.
};

// Adds the next line as each stride-th row of the window from `first` to `last`.
XNN_INLINE void add_line(const struct pass p, const args* d, struct slider* s, const int first, const int last) {
  const int across = p.window / 2;
  vi32 taps[MAX_WINDOW + 1];
  const bool inside = s->line++ < s->lines;
  XNN_UNROLL for (int t = 0; t < p.window; t++) {
    taps[t] = XNN_LIKELY(inside) ? vbytes_load(s->columns[t]) : repeat_word(&d->stored_padding);
    if (!p.is_usual) taps[t] ^= repeat_word(&d->flip);
    s->columns[t] = xnn_at(s->columns[t], s->steps[t]);
  }
  taps[p.window] = taps[p.window - 1];
  taps[p.window - 1] = s->last_column;
  s->last_column = taps[p.window];
  const char* block = xnn_opaque(s->strip.block);
  XNN_UNROLL for (int j = 0; j < 4; j++) {
    vi32 pairs[MAX_WINDOW / 2 + 1];
    XNN_UNROLL for (int i = 0; i <= across; i++) pairs[i] = vdot_interleaved(taps + 2 * i, j);
    XNN_UNROLL for (int row = last; row >= first; row -= p.stride) {
      vi32 sum = row == 0 ? block_vector(block, j) : s->sums[row][j];
      XNN_UNROLL for (int i = 0; i < across + (row % 2 == 0); i++) {
        const int group = i < across ? row * across + i : p.window * across + row / 2;
        sum = vi32_dot(sum, pairs[i], weight_vector(block, 4 * group + j));
      }
      if (row == p.window - 1) scale_vectors(d, block, j, 1, &sum, p.is_usual || d->lifted);
      s->sums[row + 1][j] = sum;
    }
  }
  if (last != p.window - 1) return;
  store_vector(d, s->sums[p.window], p.is_usual ? VBYTES : s->strip.bytes, s->strip.output, p.is_usual);
  s->strip.output += d->output_step;
}

XNN_INLINE void slide_down(const struct pass p, const args* d, const struct strip* strip) {
  const vi32 padding = repeat_word(&d->stored_padding);
  struct slider s = {.line = -d->lines.begin, .lines = xnn_length(d->lines), .strip = *strip};
  XNN_UNROLL for (int t = 0; t < p.window; t++) {
    const size_t offset = strip->offset + d->tap_offsets[t];
    s.columns[t] = offset < d->line_bytes ? xnn_at(d->input, offset) : (const char*)&padding;
    s.steps[t] = offset < d->line_bytes ? d->line_step : 0;
  }
  XNN_UNROLL for (int row = 0; row < p.window - 1; row++) add_line(p, d, &s, row % p.stride, row);
  for (size_t left = d->rows; left > 1; left--) {
    add_line(p, d, &s, 0, p.window - 1);
    if (p.stride == 2) add_line(p, d, &s, 1, p.window - 2);
  }
  add_line(p, d, &s, p.window - 1, p.window - 1);
}

XNN_INLINE size_t slide_strip(const args* d, const struct strip* strip, size_t, const int window, const int stride) {
  if (window == 3 && d->flip == 0 && d->lifted && packs_plainly(&d->requantization) && strip->bytes == VBYTES) {
    slide_down((struct pass){window, stride, true}, d, strip);
  } else {
    slide_down((struct pass){window, stride, false}, d, strip);
  }
  return 1;
}

#endif  // XNN_UKERNELS_QUANTIZED_SLIDING_PAIRS_H_
