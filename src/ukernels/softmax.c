#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/rowwise.h"
#include "src/ukernels/half.h"
#include "src/ukernels/math.h"
#include "src/ukernels/row_sum.h"

#define WAYS 4

// With a negative beta, the elements are negated instead.
struct row {
  const void* x;
  float* exponentials;
  bool log;
  int32_t flip;
  float max, beta, log2_beta, result;  // The result is the reciprocal of the sum, or its logarithm.
};

XNN_INLINE vf32 element(const enum xnn_type type, const struct row* r, size_t at, size_t n) {
  return (vf32)((vi32)vf32_load_as(type, xnn_at(r->x, at * xnn_type_size(type)), n) ^ r->flip);
}

// A NaN may be missed, but it reaches the sum.
XNN_INLINE vf32 row_max(const enum xnn_type type, const struct row* r, size_t length) {
  const vf32 lowest = vf32_splat(-INFINITY);
  vf32 max[WAYS] = {lowest, lowest, lowest, lowest};
  size_t at = 0;
  for (; at + WAYS * VLANES <= length; at += WAYS * VLANES) {
    XNN_UNROLL for (int j = 0; j < WAYS; j++) max[j] = vf32_at_least(max[j], element(type, r, at + j * VLANES, VLANES));
  }
  for (; at + VLANES <= length; at += VLANES) max[0] = vf32_at_least(max[0], element(type, r, at, VLANES));
  if (at < length) {
    max[1] = vf32_at_least(max[1], vf32_select(vmask_first(length - at), element(type, r, at, length - at), lowest));
  }
  return vf32_at_least(vf32_at_least(max[0], max[1]), vf32_at_least(max[2], max[3]));
}

// As sum_each.
XNN_INLINE vf32 max_of_each(vf32 parts[VLANES], size_t count) {
  if (count == 1) return vf32_splat(vf32_max_lanes(parts[0]));
  for (size_t i = count; i < VLANES; i++) parts[i] = parts[0];
  return vf32_fold_each(vf32_at_least, parts);
}

// The maximum is finite or minus infinity, so that infinite elements share the whole probability.
XNN_INLINE vf32 below_max(vf32 x, vf32 max) {
  return vf32_at_most(x - vf32_at_most(max, vf32_splat(FLT_MAX)), vf32_splat(0));
}

// 2^x to 3e-6, with no fused multiply-add.
XNN_INLINE vf32 portable_exp2(vf32 x) {
  x = vf32_at_least(x, vf32_splat(-127));
  const vf32 biased = x + XNN_EXPONENT_MAGIC, r = x - (biased - XNN_EXPONENT_MAGIC);
  const vf32 power = (((r * 0.00958297029F + 0.0559065118F) * r + 0.240240961F) * r + 0.693124175F) * r + 1.0F;
  return power * vf32_power_of_biased(biased);
}

XNN_INLINE vf32 exponential(const bool portable, const enum xnn_type type, const struct row* r, size_t at, size_t n) {
  const vf32 exponent = below_max(element(type, r, at, n), vf32_splat(r->max)) * r->log2_beta;
  const vf32 e = portable ? portable_exp2(exponent) : vf32_exp2_nonpositive(exponent);
  if (!r->log) vf32_store_n(r->exponentials + at, e, n);
  return e;
}

XNN_INLINE vf32 accurate_terms(enum xnn_type type, const void* r, size_t at, size_t n) {
  return exponential(false, type, r, at, n);
}

XNN_INLINE vf32 portable_terms(enum xnn_type type, const void* r, size_t at, size_t n) {
  return exponential(true, type, r, at, n);
}

XNN_INLINE vf32 probabilities(enum xnn_type, const void* state, size_t at, size_t n) {
  const struct row* r = state;
  return vf32_load_n(r->exponentials + at, n) * r->result;
}

XNN_INLINE vf32 logarithms(enum xnn_type type, const void* state, size_t at, size_t n) {
  const struct row* r = state;
  return below_max(element(type, r, at, n), vf32_splat(r->max)) * r->beta - r->result;
}

XNN_INLINE struct row first_row(const struct xnn_softmax_params* p) {
  const float beta = fabsf(p->beta), log2_beta = beta * XNN_LOG2_E;
  return (struct row){.log = p->log,
                      .flip = p->beta < 0 ? INT32_MIN : 0,
                      .beta = beta,
                      .log2_beta = log2_beta < FLT_MAX ? log2_beta : FLT_MAX};
}

XNN_INLINE void seek(const enum xnn_type type, const struct xnn_map* map, size_t row, float* scratch, struct row* r) {
  r->x = xnn_at(map->inputs[0].data, row * map->inputs[0].stride);
  r->exponentials = type == xnn_f32 ? xnn_at(map->output, row * map->output_stride) : scratch + row * map->columns;
}

// Up to VLANES rows, which share the work of reducing across lanes.
XNN_INLINE void softmax_group(const enum xnn_type type, const struct xnn_map* map, size_t first, size_t count,
                              const struct xnn_softmax_params* p, float* scratch) {
  const size_t length = map->columns;
  struct row r = first_row(p);
  vf32 parts[VLANES];
  for (size_t i = 0; i < count; i++) {
    seek(type, map, first + i, scratch, &r);
    parts[i] = row_max(type, &r, length);
  }
  const vf32 maxima = max_of_each(parts, count);
  for (size_t i = 0; i < count; i++) {
    seek(type, map, first + i, scratch, &r);
    r.max = maxima[i];
    parts[i] = type == xnn_f32 && p->portable ? row_sum(portable_terms, type, &r, length)
                                              : row_sum(accurate_terms, type, &r, length);
  }
  const vf32 sums = sum_each(parts, count), reciprocals = 1.0F / sums;
  for (size_t i = 0; i < count; i++) {
    void* y = xnn_at(map->output, (first + i) * map->output_stride);
    seek(type, map, first + i, scratch, &r);
    r.max = maxima[i];
    r.result = r.log ? (float)log((double)sums[i]) : reciprocals[i];
    if (r.log) {
      row_store(logarithms, type, &r, length, y);
    } else {
      row_store(probabilities, type, &r, length, y);
    }
  }
}

XNN_INLINE void rows_as(const enum xnn_type type, const struct xnn_map map, const struct xnn_softmax_params* p,
                        float* scratch) {
  for (size_t row = 0; row < map.rows; row += VLANES)
    softmax_group(type, &map, row, xnn_min(map.rows - row, VLANES), p, scratch);
}

static void rows(const struct xnn_map* map, const struct xnn_softmax_params* params, float* scratch) {
  if (XNN_TAKES_F16 && params->f16) {
    rows_as(xnn_f16, *map, params, scratch);
  } else {
    rows_as(xnn_f32, *map, params, scratch);
  }
}

XNN_INLINE vf32 short_exponents(const struct row* r, size_t at, size_t n) {
  return below_max(element(xnn_f32, r, at, n), vf32_load_n(r->exponentials + at, n)) * r->log2_beta;
}

XNN_INLINE vf32 short_accurate_terms(enum xnn_type, const void* r, size_t at, size_t n) {
  return vf32_exp2_nonpositive(short_exponents(r, at, n));
}

// Rounded to so few bits that their sum is exact in any order.
XNN_INLINE vf32 short_portable_terms(enum xnn_type, const void* r, size_t at, size_t n) {
  return portable_exp2(short_exponents(r, at, n)) + (float)XNN_SHORT_SOFTMAX - (float)XNN_SHORT_SOFTMAX;
}

static void exponentials(size_t n, const float* input, float* maxima, const struct xnn_softmax_params* params) {
  struct row r = first_row(params);
  r.x = input;
  r.exponentials = maxima;
  if (params->portable) {
    row_store(short_portable_terms, xnn_f32, &r, n, maxima);
  } else {
    row_store(short_accurate_terms, xnn_f32, &r, n, maxima);
  }
}

XNN_KERNELS(softmax) = {.rows = rows, .exponentials = exponentials, .takes_f16 = XNN_TAKES_F16};
