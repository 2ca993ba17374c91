// Prepares the rows of an integer GEMM: stages bytes, sums them, and quantises floats.
#ifndef XNN_UKERNELS_QUANTIZED_ROWS_H_
#define XNN_UKERNELS_QUANTIZED_ROWS_H_

#include <float.h>

#include "src/ukernels/quantized_pack.h"

#define VALUE_SIZE (4 / VDOT_DEPTH)
#define VECTOR_VALUES (VBYTES / VALUE_SIZE)

XNN_INLINE void stage_vector(const void* from, void* to, size_t count, uint8_t flip, int16_t zero_point) {
  vi32 values = (vi32)((vu8)vbytes_load_n(from, count) ^ flip);
  if (VDOT_DEPTH == 2) values = vi16_widen(xnn_u8, values);
  if (VDOT_DEPTH == 2 && VLANES == 8 && count == VECTOR_VALUES)
    values = vi16_load_widened(xnn_u8, from) ^ flip * 0x10001;
  if (VDOT_DEPTH == 2) values = (vi32)((vi16)values - zero_point);
  vbytes_store_n(to, values, count * VALUE_SIZE);
}

static void stage(const void* state, const void* from, void* to, size_t count) {
  const struct xnn_format* format = state;
  const uint8_t flip = format->type != VDOT_TYPE ? 0x80 : 0;
  const int16_t zero_point = (int16_t)(format->zero_point + flip);
  if (count < VECTOR_VALUES) {
    stage_vector(from, to, count, flip, zero_point);
    return;
  }
  const size_t last = count - VECTOR_VALUES;
  size_t i = 0;
#if VDOT_DEPTH == 2 && VLANES == 4
  for (; i != count / VBYTES * VBYTES; i += VBYTES) {
    const vi32 bytes = (vi32)((vu8)vbytes_load(xnn_at(from, i)) ^ flip);
    XNN_UNROLL for (size_t half = 0; half < 2; half++) {
      const vi16 values = (vi16)vblocks_zip(1, half, bytes, (vi32){}) - zero_point;
      vbytes_store(xnn_at(to, i * VALUE_SIZE + half * VBYTES), (vi32)values);
    }
  }
#endif
  for (; i < last; i += VECTOR_VALUES) {
    stage_vector(xnn_at(from, i), xnn_at(to, i * VALUE_SIZE), VECTOR_VALUES, flip, zero_point);
  }
  stage_vector(xnn_at(from, last), xnn_at(to, last * VALUE_SIZE), VECTOR_VALUES, flip, zero_point);
}

// Past the last row, the last row.
XNN_INLINE const char* row_at(const struct xnn_rows* a, size_t row) {
  row = xnn_min(row, a->count - 1);
  return xnn_at(a->data, a->row_offsets != nullptr ? a->row_offsets[row] : row * a->stride);
}

XNN_INLINE vf32 add_integers(vf32 a, vf32 b) { return (vf32)vi32_add((vi32)a, (vi32)b); }

static void sum_rows(const struct xnn_rows* a, size_t runs, size_t run, int32_t factor, int32_t* sums) {
  const size_t bytes = run * VALUE_SIZE;
  for (size_t row = 0; row < a->count; row += VLANES) {
    vf32 rows[VLANES];
    const char* from[VLANES];
    XNN_UNROLL for (int i = 0; i < VLANES; i++) {
      from[i] = row_at(a, row + i);
      rows[i] = (vf32){};
    }
    for (size_t r = 0; r < runs; r++) {
      size_t offset = a->run_offsets[r];
      for (const size_t end = offset + bytes / VBYTES * VBYTES; offset != end; offset += VBYTES) {
        XNN_UNROLL for (int i = 0; i < VLANES; i++) {
          rows[i] = (vf32)vi32_dot((vi32)rows[i], vbytes_load(from[i] + offset), dot_ones());
        }
      }
      if (bytes % VBYTES == 0) continue;
      XNN_UNROLL for (int i = 0; i < VLANES; i++) {
        rows[i] = (vf32)vi32_dot((vi32)rows[i], vbytes_load_n(from[i] + offset, bytes % VBYTES), dot_ones());
      }
    }
    vbytes_store(sums + row, (vi32)((vu32)vf32_fold_each(add_integers, rows) * (uint32_t)factor));
  }
}

// Of floats' bits, the greatest as signed integers is the highest value, and as unsigned ones the lowest. Either is a
// NaN if there is one of its sign.
XNN_INLINE vf32 higher(vf32 a, vf32 b) { return (vf32)vi32_max((vi32)a, (vi32)b); }
XNN_INLINE vf32 lower(vf32 a, vf32 b) { return (vf32)vu32_max((vu32)a, (vu32)b); }

// The highest and the lowest of zero and each row's values.
XNN_INLINE void find_ranges(const struct xnn_quantize_rows_args* q, size_t first, size_t count, vf32* high, vf32* low) {
  vf32 highs[VLANES], lows[VLANES];
  const size_t rest = q->run % VLANES;
  for (size_t i = 0; i < count; i++) {
    vf32 most = {}, least = vf32_splat(-0.0F);
    for (size_t r = 0; r < q->runs; r++) {
      const float* x = xnn_at(row_at(&q->a, first + i), q->a.run_offsets[r]);
      const float* end = x + (q->run - rest);
      for (; end - x >= 2 * VLANES; x += 2 * VLANES) {
        const vf32 a = vf32_load(x), b = vf32_load(x + VLANES);
        most = higher(most, higher(a, b));
        least = lower(least, lower(a, b));
      }
      if (x == end && rest == 0) continue;
      const vf32 a = x != end ? vf32_load(x) : (vf32){}, b = vf32_load_n(end, rest);
      most = higher(most, higher(a, b));
      least = lower(least, lower(a, b));
    }
    highs[i] = most;
    lows[i] = least;
  }
  for (size_t i = count; i < VLANES; i++) highs[i] = lows[i] = highs[0];
  *high = vf32_fold_each(higher, highs);
  *low = vf32_fold_each(lower, lows);
}

// Places `count` values, from position `first` on, in a row of a tile.
XNN_NOINLINE void scatter_values(const struct xnn_quantize_rows_args* q, char* row, size_t first, size_t count,
                                 const void* values) {
  for (size_t p = first; p < first + count; p++) {
    memcpy(row + (p / q->kr * q->kr * q->mr + p % q->kr) * VALUE_SIZE, xnn_at(values, (p - first) * VALUE_SIZE),
           VALUE_SIZE);
  }
}

// Quantises `count` floats, and makes zeros of the rest of `length` positions. Both are at most VECTOR_VALUES.
XNN_INLINE void quantize_vector(const struct xnn_quantize_rows_args* q, const float* x, size_t count, size_t length,
                                vf32 inverse, vi32 zero_point, char* row, size_t position) {
  static const uint8_t ones[VBYTES] = {[0 ... VBYTES - 1] = 0xFF};
  vi32 four[4] = {};
  XNN_UNROLL for (size_t j = 0; j < VDOT_DEPTH; j++) {
    if (j * VLANES < count) {
      four[j] = vi32_nearest(vf32_load_n(x + j * VLANES, xnn_min(count - j * VLANES, VLANES)) * inverse);
    }
  }
  vi32 values = vbytes_unblock(vbytes_pack(four, &zero_point));
  if (VDOT_TYPE == xnn_i8) values = (vi32)((vu8)values ^ 0x80);
  if (count != length) values &= vbytes_load_n(ones, count);
  if (VDOT_DEPTH == 2) values = vi16_widen(xnn_u8, values);
  if (XNN_LIKELY(q->mr == 1)) {
    vbytes_store_n(row + position * VALUE_SIZE, values, length * VALUE_SIZE);
  } else {
    const vi32 spilled = values;
    scatter_values(q, row, position, length, &spilled);
  }
}

XNN_INLINE void quantize_row(const struct xnn_quantize_rows_args* q, size_t row, float inverse, int32_t zero_point) {
  const size_t place = q->first_row + row, run = inverse != 0 ? q->run : 0;
  char* to = q->mr == 1 ? xnn_at(q->to, place * q->tile_stride)
                        : xnn_at(q->to, place / q->mr * q->tile_stride + place % q->mr * q->kr * VALUE_SIZE);
  const vi32 offset = vi32_splat(zero_point * 0x10001);
  for (size_t r = 0, first = 0; r < q->runs; r++, first += q->run_pitch) {
    const float* x = xnn_at(row_at(&q->a, row), q->a.run_offsets[r]);
    const size_t length = r + 1 < q->runs ? q->run_pitch : q->length - first;
    size_t p = 0;
    for (; p + VECTOR_VALUES <= run; p += VECTOR_VALUES) {
      quantize_vector(q, x + p, VECTOR_VALUES, VECTOR_VALUES, vf32_splat(inverse), offset, to, first + p);
    }
    for (; p < length; p += VECTOR_VALUES) {
      quantize_vector(q, xnn_at(x, p * sizeof *x), xnn_minus_or_zero(run, p), xnn_min(length - p, VECTOR_VALUES),
                      vf32_splat(inverse), offset, to, first + p);
    }
  }
}

static void quantize_rows(const struct xnn_quantize_rows_args* args) {
  const struct xnn_quantize_rows_args q = *args;
  for (size_t first = 0; first < q.a.count; first += VLANES) {
    const size_t count = xnn_min(q.a.count - first, VLANES);
    vf32 high, low;
    find_ranges(&q, first, count, &high, &low);
    // Each end is scaled first, since their difference may overflow.
    const vf32 scale = vf32_at_least(high * (1.0F / 255) - low * (1.0F / 255), vf32_splat(FLT_MIN));
    const vmask finite = vf32_less(scale, vf32_splat(INFINITY));
    const vf32 inverse = vf32_select(finite, 1 / scale, (vf32){});
    const vi32 zero_point = vi32_nearest(vf32_at_most(vf32_select(finite, -low * inverse, (vf32){}), vf32_splat(255)));
    vf32_store_n(q.scales + q.first_row + first, vf32_select(finite, scale, vf32_splat(NAN)), count);
    vf32_store_n(q.zero_points + q.first_row + first, (vf32)(zero_point - (VDOT_TYPE == xnn_i8 ? 128 : 0)), count);
    for (size_t i = 0; i < count; i++) quantize_row(&q, first + i, inverse[i], zero_point[i]);
  }
}

// An xnn_quantized_gemm_kernels with these tiles.
#define KERNELS_OF(tiles, sort)                                                                       \
  {VLANES,        VDOT_DEPTH,       VDOT_TYPE,    tiles, XNN_COUNT(tiles), pack_run, stage, sum_rows, \
   quantize_rows, TAKES_F16_SCALES, VDOT_SQUARES, sort}

#endif  // XNN_UKERNELS_QUANTIZED_ROWS_H_
