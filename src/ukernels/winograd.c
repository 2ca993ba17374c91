#include "src/params/winograd.h"

#include "src/ukernels/epilogue.h"

#define NEAR XNN_NEAR_POINT
#define FAR XNN_FAR_POINT
#define FINISH_ROWS 8

XNN_INLINE vf32 scaled_sum(float factor, vf32 x, vf32 y) { return vf32_fma(vf32_splat(factor), x, y); }

// Value p is the inputs weighted by the coefficients of the polynomial whose roots are the other finite points.
XNN_INLINE void to_points(const int points, const vf32* d, vf32* t) {
  if (points == 4) {
    t[0] = d[2] - d[0];
    t[1] = d[2] + d[1];
    t[2] = d[2] - d[1];
    t[3] = d[3] - d[1];
    return;
  }
  const float near2 = NEAR * NEAR, far2 = FAR * FAR;
  const vf32 near_even = scaled_sum(-far2, d[2], d[4]), near_odd = scaled_sum(-far2, d[1], d[3]);
  const vf32 far_even = scaled_sum(-near2, d[2], d[4]), far_odd = scaled_sum(-near2, d[1], d[3]);
  t[0] = scaled_sum(-near2, scaled_sum(-far2, d[0], d[2]), near_even);
  t[1] = scaled_sum(NEAR, near_odd, near_even);
  t[2] = scaled_sum(-NEAR, near_odd, near_even);
  t[3] = scaled_sum(FAR, far_odd, far_even);
  t[4] = scaled_sum(-FAR, far_odd, far_even);
  t[5] = scaled_sum(-near2, near_odd, scaled_sum(-far2, d[3], d[5]));
}

// Output i is the sum of each value times its point to the power i; infinity counts in the last alone.
XNN_INLINE void from_points(const int points, const int outputs, const vf32* t, vf32* y) {
  float near = 1, far = 1;
  XNN_UNROLL for (int i = 0; i < outputs; i++) {
    const vf32 first = i % 2 == 0 ? t[1] + t[2] : t[1] - t[2];
    const vf32 ends = i == 0 ? t[0] : t[points - 1];
    const bool has_end = i == 0 || i == outputs - 1;
    if (points == 4) {
      y[i] = has_end ? first + ends : first;
    } else if (i == 0) {
      y[i] = first + ends + (t[3] + t[4]);
    } else {
      const vf32 second = i % 2 == 0 ? t[3] + t[4] : t[3] - t[4];
      y[i] = scaled_sum(far, second, has_end ? scaled_sum(near, first, ends) : first * near);
    }
    near *= NEAR;
    far *= FAR;
  }
}

// `outputs` is 0 for the input transform. Returns zero, or NaN if an output is not finite.
XNN_INLINE vf32 transform_vector(const enum xnn_type type, const int points, const int outputs,
                                 const struct xnn_winograd_args* w, size_t from, size_t to, size_t lanes) {
  vf32 in[XNN_MAX_POINTS], out[XNN_MAX_POINTS], sum = {};
  XNN_UNROLL for (int p = 0; p < points; p++) in[p] = vf32_load_as(type, xnn_at(w->from[p], from), lanes);
  if (outputs == 0) {
    to_points(points, in, out);
  } else {
    from_points(points, outputs, in, out);
  }
  const int count = outputs == 0 ? points : outputs;
  XNN_UNROLL for (int p = 0; p < count; p++) {
    vf32_store_n(xnn_at(w->to, to + p * w->to_stride), out[p], lanes);
    sum = p == 0 ? out[p] : sum + out[p];
  }
  return sum * 0.0F;
}

XNN_INLINE bool transform(const enum xnn_type type, const int points, const int outputs,
                          const struct xnn_winograd_args* args) {
  const struct xnn_winograd_args w = *args;
  const size_t size = xnn_type_size(type), tail = w.length % VLANES, whole = w.length - tail;
  vf32 poison = {};
  for (size_t group = 0; group < w.count; group++) {
    const size_t from = group * w.from_step, to = group * w.to_step;
    for (size_t i = 0; i < whole; i += VLANES) {
      poison += transform_vector(type, points, outputs, &w, from + i * size, to + i * sizeof(float), VLANES);
    }
    if (tail != 0) {
      poison += transform_vector(type, points, outputs, &w, from + whole * size, to + whole * sizeof(float), tail);
    }
  }
  return vf32_sum_lanes(poison) == 0;
}

static void input_f32(const struct xnn_winograd_args* w) {
  (void)(w->points == 4 ? transform(xnn_f32, 4, 0, w) : transform(xnn_f32, 6, 0, w));
}

static void input_f16(const struct xnn_winograd_args* w) {
  (void)(w->points == 4 ? transform(xnn_f16, 4, 0, w) : transform(xnn_f16, 6, 0, w));
}

static bool output(const struct xnn_winograd_args* w) {
  if (w->points == 4) return w->outputs == 2 ? transform(xnn_f32, 4, 2, w) : transform(xnn_f32, 4, 3, w);
  if (w->outputs <= 3) return w->outputs == 2 ? transform(xnn_f32, 6, 2, w) : transform(xnn_f32, 6, 3, w);
  return w->outputs == 4 ? transform(xnn_f32, 6, 4, w) : transform(xnn_f32, 6, 5, w);
}

static void filter(float* arrays, size_t stride, size_t length, const float matrix[][XNN_MAX_POINTS], size_t points,
                   size_t taps) {
  for (size_t i = 0; i < length; i += VLANES) {
    vf32 sums[XNN_MAX_POINTS] = {};
    for (size_t t = 0; t < taps; t++) {
      const vf32 weight = vf32_load(xnn_at(arrays + i, t * stride));
      XNN_UNROLL for (size_t p = 0; p < XNN_MAX_POINTS; p++) sums[p] = scaled_sum(matrix[p][t], weight, sums[p]);
    }
    XNN_UNROLL for (size_t p = 0; p < XNN_MAX_POINTS; p++) {
      if (p < points) vf32_store(xnn_at(arrays + i, p * stride), sums[p]);
    }
  }
}

XNN_INLINE void finish_rows(const int rows, const float* sums, const float* bias, size_t row, size_t columns,
                            const struct xnn_epilogue* e) {
  for (size_t column = 0; column < columns; column += VLANES) {
    vf32 tile[FINISH_ROWS];
    XNN_UNROLL for (int i = 0; i < rows; i++) {
      tile[i] = vf32_load(sums + (row + i) * columns + column) + vf32_load(bias + column);
    }
    finish_tile(rows, 1, tile, e, row, column, xnn_min(columns - column, VLANES));
  }
}

static void finish(const float* sums, const float* bias, size_t rows, size_t columns, const struct xnn_epilogue* e) {
  const struct xnn_epilogue epilogue = *e;
  size_t row = 0;
  for (; row + FINISH_ROWS <= rows; row += FINISH_ROWS) finish_rows(FINISH_ROWS, sums, bias, row, columns, &epilogue);
  for (; row < rows; row++) finish_rows(1, sums, bias, row, columns, &epilogue);
}

#if VLANES == 16
#define ODD_TILES 0xAU
#define LAST_TILES 0xCU

// One vertical point of XNN_COMPACT_TILES tiles. A far point is a near one of the filter upside down.
struct pass {
  const char *weights, *inputs[XNN_COMPACT_TILES], *ahead;
  size_t channels, pace;
  ptrdiff_t down;  // From one row of the filter to the next.
  float height;    // Of the point, unless it is an end of the filter.
  vf32 sums[XNN_MAX_POINTS][XNN_COMPACT_TILES];
};

// Leaves out the tiles in `low`, and the last point of those in `narrow`.
XNN_INLINE void multiply_pass(const bool at_end, const unsigned low, const unsigned narrow, struct pass* s) {
  const size_t tap = s->channels * VBYTES;
  for (size_t offset = 0; offset < s->channels * XNN_MAX_POINTS * sizeof(float);
       offset += (XNN_MAX_POINTS - 1) * VBYTES) {
    for (size_t i = 0; i < VLANES; i++, s->weights += VBYTES, offset += sizeof(float), s->ahead += s->pace) {
      __builtin_prefetch(s->ahead, 0, 2);
      if (low == 0) __builtin_prefetch(s->ahead + VBYTES, 0, 2);
      vf32 h[3];
      XNN_UNROLL for (int j = 0; j < 3; j++) {
        const char* top = s->weights + j * tap;
        h[j] = vf32_load(top);
        if (at_end) continue;
        h[j] =
            scaled_sum(s->height, scaled_sum(s->height, vf32_load(top + 2 * s->down), vf32_load(top + s->down)), h[j]);
      }
      const vf32 odd = h[1] * NEAR;
      XNN_UNROLL for (int p = 0; p < XNN_MAX_POINTS; p++) {
        vf32 weight = p == 0 ? h[0] : h[2];
        if (p != 0 && p != 5) {
          const vf32 even = p <= 2 ? scaled_sum(NEAR * NEAR, h[2], h[0]) : scaled_sum(NEAR * NEAR, h[0], h[2]);
          weight = p % 2 == 1 ? even + odd : even - odd;
        }
        XNN_UNROLL for (int t = 0; t < XNN_COMPACT_TILES; t++) {
          if ((low | (p == 5 ? narrow : 0)) >> t & 1) continue;
          s->sums[p][t] = vf32_fma(vf32_load_repeated(s->inputs[t] + offset + p * VBYTES, 1), weight, s->sums[p][t]);
        }
      }
    }
  }
}

static bool all_marked(uint64_t marks, size_t first, unsigned tiles) {
  return first < 64 && (marks >> first & tiles) == tiles;
}

XNN_INLINE void multiply_row(const struct xnn_compact_args* c, size_t first, size_t row, const unsigned narrow) {
  const size_t tap = c->channels * VBYTES, tile_bytes = c->channels * XNN_MAX_POINTS * sizeof(float);
  // Each row fetches its share of the next weights by the time that it takes, so that they arrive at an even pace.
  static const uint8_t shares_before[XNN_MAX_POINTS + 1] = {0, 3, 7, 11, 15, 19, 21};
  const size_t whole = shares_before[XNN_MAX_POINTS];
  const size_t share = xnn_ceil_div(9 * VBYTES, xnn_ceil_div(c->tiles, XNN_COMPACT_TILES) * whole);
  const size_t fetched = (first / XNN_COMPACT_TILES * whole + shares_before[row]) * share * c->channels;
  struct pass s = {.weights = xnn_at(c->weights, row <= 2 ? 0 : 6 * tap),
                   .ahead = xnn_at(c->weights, 9 * tap + fetched),
                   .channels = c->channels,
                   .pace = (shares_before[row + 1] - shares_before[row]) * share,
                   .down = (row <= 2 ? 3 : -3) * (ptrdiff_t)tap,
                   .height = row % 2 == 1 ? NEAR : -NEAR};
  XNN_UNROLL for (size_t t = 0; t < XNN_COMPACT_TILES; t++) {
    s.inputs[t] = xnn_at(c->inputs, row * c->inputs_stride + xnn_min(first + t, c->tiles - 1) * tile_bytes);
  }
  if (row != 0 && row != 5) {
    multiply_pass(false, 0, narrow, &s);
  } else if (row == 5 && all_marked(c->low_tiles, first, LAST_TILES)) {
    multiply_pass(true, LAST_TILES, narrow, &s);
  } else {
    multiply_pass(true, 0, narrow, &s);
  }
  XNN_UNROLL for (size_t p = 0; p < XNN_MAX_POINTS; p++) {
    char* to = xnn_at(c->sums, (row * XNN_MAX_POINTS + p) * c->sums_stride + first * VBYTES);
    XNN_UNROLL for (size_t t = 0; t < XNN_COMPACT_TILES; t++) {
      if (first + t < c->tiles) vf32_store(to + t * VBYTES, s.sums[p][t] * (c->scales[row] * c->scales[p]));
    }
  }
}

static void multiply_compact(const struct xnn_compact_args* c) {
  for (size_t first = 0; first < c->tiles; first += XNN_COMPACT_TILES) {
    for (size_t row = 0; row < XNN_MAX_POINTS; row++) {
      if (all_marked(c->narrow_tiles, first, ODD_TILES)) {
        multiply_row(c, first, row, ODD_TILES);
      } else {
        multiply_row(c, first, row, 0);
      }
    }
  }
}

XNN_KERNELS(winograd) = {input_f32, input_f16, output, filter, finish, multiply_compact};
#else
XNN_KERNELS(winograd) = {input_f32, input_f16, output, filter, finish, nullptr};
#endif
