// 8-bit depthwise kernels that slide a 3x3 or 5x5 window down a strip, with the weights in registers. The zipped taps
// of a line serve every output row that reads it.
#ifndef XNN_UKERNELS_QUANTIZED_SLIDING_H_
#define XNN_UKERNELS_QUANTIZED_SLIDING_H_

#include "src/ukernels/quantized_strip.h"

#define MAX_WINDOW 5
#define WAITING_PERIODS 3

// What a loop allows for. Each test costs it time, since it is bound by its count of instructions.
enum {
  any_edge = 1,     // Taps may be padding, or lie beyond the tensor.
  any_join = 2,     // A vector may span two pixels that are not adjacent.
  any_format = 4,   // Else the input needs no flip, the sums are lifted, and the requantisation is plain.
  any_weights = 8,  // There may be a second set.
};

// Always constant. The weights of a 5x5 window and the sums of the rows under way fit the registers only for two
// vectors of the four, so a strip then takes two passes.
struct pass {
  int window, stride, allows;
  int first, count;  // Of the four vectors.
};

struct slider {
  const char *input, *block;
  size_t line, lines;  // Padding is out of range, having wrapped if it lies before.
  char* output;
  vi32* waiting;  // The results of the first of two passes.
  size_t bytes, line_step, output_step, ahead, offsets[MAX_WINDOW + 1];
#if VMASKED
  vbyte_mask masks[MAX_WINDOW + 1], second_pixel;
#endif
  unsigned split;
  vi32 weights[XNN_WIDE_GROUPS][4];
  vi32 sums[MAX_WINDOW][4];   // By age: the number of rows that have begun since.
  vi32 lanes[4], middles[2];  // The latest line's group, and the middle column of the latest three.
  vi32 middle, middle_pair;   // Of the latest line, and its bytes zipped with those of the line before.
};

XNN_INLINE int groups_of(const struct pass p) { return p.window == 3 ? 3 : XNN_WIDE_GROUPS; }

XNN_INLINE int loads_of(const struct pass p) { return p.window + (p.allows & any_join ? 1 : 0); }

XNN_INLINE void start_pass(const struct pass p, const args* d, const struct strip* strip, struct slider* s) {
  s->block = strip->block;
  s->lines = xnn_length(d->lines);
  s->line_step = d->line_step;
  s->output_step = d->output_step;
  s->bytes = strip->bytes;
  s->split = strip->split >> p.first & ((1U << p.count) - 1);
  XNN_UNROLL for (int t = 0; t < loads_of(p); t++) s->offsets[t] = t == 0 ? 0 : d->tap_offsets[t];
  s->ahead = s->offsets[p.window - 1] + d->ahead;
#if VMASKED
  XNN_UNROLL for (int t = 0; t < loads_of(p); t++) {
    const ptrdiff_t first = (ptrdiff_t)(strip->offset + s->offsets[t]), left = (ptrdiff_t)d->line_bytes - first;
    s->masks[t] = vbyte_mask_of(first < 0 ? xnn_min(-first, VBYTES) : 0, left > 0 ? xnn_min(left, s->bytes) : 0);
  }
  s->second_pixel = vbyte_mask_of(xnn_min(strip->join, VBYTES), VBYTES);
#endif
  XNN_UNROLL for (int i = 0; i < groups_of(p) * p.count; i++) {
    s->weights[i / p.count][i % p.count] = weight_vector(s->block, i / p.count * 4 + p.first + i % p.count);
  }
}

XNN_INLINE void load_taps(const struct pass p, const args* d, const struct slider* s, vi32 taps[MAX_WINDOW + 1]) {
  if (VMASKED && !XNN_LIKELY(s->line < s->lines)) {
    XNN_UNROLL for (int t = 0; t < p.window; t++) taps[t] = repeat_word(&d->padding);
    return;
  }
  XNN_UNROLL for (int t = 0; t < loads_of(p); t++) {
    const void* from = xnn_at(s->input, s->offsets[t]);
#if VMASKED
    taps[t] = p.allows & any_edge ? vbytes_load_masked(from, s->masks[t], repeat_word(&d->stored_padding))
                                  : vbytes_load(from);
#else
    taps[t] = vbytes_load(from);
#endif
    vi32_hold(&taps[t]);
  }
#if VMASKED
  // Going down the lines hides from the processor what later strips will read.
  if (p.first == 0) __builtin_prefetch(xnn_at(s->input, s->ahead));
  XNN_UNROLL for (int t = 0; t < p.window; t++) {
    if (p.allows & any_join) taps[t] = vbytes_select(s->second_pixel, taps[t + 1], taps[t]);
  }
  if (!(p.allows & any_format) || d->flip == 0) return;
  XNN_UNROLL for (int t = 0; t < p.window; t++) taps[t] ^= repeat_word(&d->flip);
#endif
}

XNN_INLINE void next_line(const struct pass p, const args* d, struct slider* s) {
  vi32 taps[MAX_WINDOW + 1];
  load_taps(p, d, s, taps);
  if (p.window == 3) {
    vdot_interleave((vi32[]){taps[0], taps[1], taps[2], taps[1]}, s->lanes);
  } else {
    const bool high = p.first != 0;
    const vi32 left = vblocks_zip(1, high, taps[0], taps[1]), right = vblocks_zip(1, high, taps[3], taps[4]);
    const vi32 pair = vblocks_zip(1, high, s->middle, taps[2]);
    XNN_UNROLL for (int j = 0; j < 2; j++) {
      s->lanes[j] = vblocks_zip(2, j, left, right);
      s->middles[j] = vblocks_zip(2, j, s->middle_pair, pair);
    }
    s->middle = taps[2];
    s->middle_pair = pair;
  }
  s->line++;
  s->input = xnn_opaque(xnn_at(s->input, s->line_step));
  s->block = xnn_opaque(s->block);
}

XNN_INLINE void add_group(const struct pass p, struct slider* s, const int age, const int group, const int j,
                          const bool second_set) {
  const vi32 stored = weight_vector(s->block, 4 * (second_set * groups_of(p) + group) + p.first + j);
  const vi32 sum = group == 0 && !second_set ? block_vector(s->block, p.first + j) : s->sums[age][j];
  s->sums[age][j] = vi32_dot(sum, group < MAX_WINDOW ? s->lanes[j] : s->middles[j % 2],
                             VREGISTERS == 32 && !second_set ? s->weights[group][j] : stored);
}

XNN_INLINE void add_vector(const struct pass p, struct slider* s, const int tap, const int youngest, const int oldest,
                           const int j, const bool second_set) {
  XNN_UNROLL for (int age = oldest; age >= youngest; age--) {
    const int row = age * p.stride + tap;
    if (row < p.window) add_group(p, s, age, row, j, second_set);
    if (p.window == MAX_WINDOW && (row == 2 || row == 4)) add_group(p, s, age, MAX_WINDOW - 1 + row / 2, j, second_set);
  }
}

// Adds the latest line, which is row `tap` of the window of age 0, to the sums of a range of ages.
XNN_INLINE void add_line(const struct pass p, struct slider* s, const int tap, const int youngest, const int oldest) {
  XNN_UNROLL for (int j = 0; j < p.count; j++) add_vector(p, s, tap, youngest, oldest, j, false);
  // A branch that is taken costs as much as the dot products of two vectors.
  XNN_UNROLL for (int j = 0; j < p.count; j += 2) {
    if (!(p.allows & any_weights) || !(s->split >> j & 3)) continue;
    add_vector(p, s, tap, youngest, oldest, j, true);
    add_vector(p, s, tap, youngest, oldest, j + 1, true);
  }
}

// Adds the latest line to the rows that go on, and moves to the first line of the next row.
XNN_INLINE void advance(const struct pass p, const args* d, struct slider* s, const int oldest) {
  add_line(p, s, 0, 0, oldest);
  if (p.stride == 2) {
    next_line(p, d, s);
    add_line(p, s, 1, 0, oldest);
  }
  XNN_UNROLL for (int i = 4 * MAX_WINDOW - 1; i >= 4; i--) s->sums[i / 4][i % 4] = s->sums[i / 4 - 1][i % 4];
  next_line(p, d, s);
}

XNN_INLINE void finish_row(const struct pass p, const args* d, struct slider* s) {
  const int last = (p.window - 1) / p.stride;
  add_line(p, s, 0, last, last);
  vi32* done = s->sums[last];
  scale_vectors(d, s->block, p.first, p.count, done, !(p.allows & any_format) || d->lifted);
  if (p.first + p.count < 4) {
    XNN_UNROLL for (int j = 0; j < p.count; j++) s->waiting[j] = done[j];
  } else {
    store_vector(d, p.first == 0 ? done : (vi32[]){s->waiting[0], s->waiting[1], done[0], done[1]}, s->bytes, s->output,
                 !(p.allows & any_format));
  }
  s->output = xnn_opaque(s->output + s->output_step);
  s->waiting += 4 - p.count;
}

XNN_INLINE void slide_down(const struct pass p, const args* d, struct slider* s) {
  const int last = (p.window - 1) / p.stride;
  s->line = -d->lines.begin;
  s->middle = s->middle_pair = (vi32){};
  XNN_UNROLL for (int i = 0; i < MAX_WINDOW * 4; i++) s->sums[i / 4][i % 4] = (vi32){};
  next_line(p, d, s);
  XNN_UNROLL for (int oldest = 0; oldest < last; oldest++) advance(p, d, s, oldest);
  for (size_t left = d->rows;;) {
    finish_row(p, d, s);
    if (--left == 0) return;
    advance(p, d, s, last - 1);
    if (p.window != 3 || (p.stride != 1 && VLANES > 4)) continue;
    // After a second row, the two ages of sums are back in their registers.
    finish_row(p, d, s);
    if (--left == 0) return;
    advance(p, d, s, last - 1);
  }
}

XNN_INLINE void slide_periods(const struct pass p, const args* d, const struct strip* strip, size_t periods,
                              vi32* waiting) {
  struct slider s;
  start_pass(p, d, strip, &s);
  s.waiting = waiting;
  const char* input = xnn_at(d->input, strip->offset);
  for (char* output = strip->output; periods != 0; periods--) {
    s.input = input;
    s.output = output;
    slide_down(p, d, &s);
    input = xnn_at(input, d->input_period);
    output = xnn_at(output, d->output_period);
  }
}

XNN_INLINE size_t slide(const args* d, const struct strip* strip, size_t periods, const int window, const int stride,
                        const int allows) {
  vi32 waiting[2 * XNN_MAX_DEPTHWISE_ROWS * WAITING_PERIODS];
  periods = allows & any_edge ? 1 : window == 3 ? periods : xnn_min(periods, WAITING_PERIODS);
  slide_periods((struct pass){window, stride, allows, 0, window == 3 ? 4 : 2}, d, strip, periods, waiting);
  if (window != 3) slide_periods((struct pass){window, stride, allows, 2, 2}, d, strip, periods, waiting);
  return periods;
}

XNN_INLINE size_t slide_strip(const args* d, const struct strip* strip, size_t periods, const int window,
                              const int stride) {
  const int edge = VMASKED ? any_edge : 0, join = VMASKED && stride == 2 ? any_join : 0;
  const bool is_usual = window == 3 && d->lifted && packs_plainly(&d->requantization) && d->flip == 0;
  const bool split = strip->split != 0;
  const bool joined = join != 0 && (strip->join < strip->bytes || (split && is_usual));
  const size_t end = strip->offset + d->tap_offsets[window - 1 + joined] + VBYTES;
  const bool inside =
      !VMASKED || ((ptrdiff_t)strip->offset >= 0 && (strip->bytes == VBYTES || d->dense) && end <= d->line_bytes);
  if (!inside && is_usual && !split) return slide(d, strip, 1, window, stride, edge | join);
  if (!inside || (split && (window != 3 || (joined && !is_usual)))) {
    return slide(d, strip, periods, window, stride, edge | join | any_format | any_weights);
  }
  while (VMASKED && end + (periods - 1) * d->input_period > d->line_bytes) periods--;
  if (window == 3 && split) {
    return is_usual ? slide(d, strip, periods, window, stride, join | any_weights)
                    : slide(d, strip, periods, window, stride, any_format | any_weights);
  }
  if (is_usual) {
    return joined ? slide(d, strip, periods, window, stride, join) : slide(d, strip, periods, window, stride, 0);
  }
  return joined ? slide(d, strip, periods, window, stride, join | any_format)
                : slide(d, strip, periods, window, stride, any_format);
}

#endif  // XNN_UKERNELS_QUANTIZED_SLIDING_H_
