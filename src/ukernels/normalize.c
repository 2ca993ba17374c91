// Layer, RMS and L2 normalisation. There is no fused multiply-add, since 8-bit results come from here too.
#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/rowwise.h"
#include "src/ukernels/half.h"
#include "src/ukernels/row_sum.h"

// Squares outside this range have overflowed or lost terms, and the row is done again times RESCALE or its reciprocal.
#define LEAST_SQUARES 0x1p-80F
#define RESCALE 0x1p80F

struct row {
  const void* x;
  const float *scale, *bias;
  float mean, factor;
  const void* upcoming[2];  // The passes that find their data in L1 fetch these rows meanwhile.
};

XNN_INLINE vf32 elements(enum xnn_type type, const void* state, size_t at, size_t n) {
  return vf32_load_as(type, xnn_at(((const struct row*)state)->x, at * xnn_type_size(type)), n);
}

XNN_INLINE vf32 squares(enum xnn_type type, const void* state, size_t at, size_t n) {
  const vf32 deviation = elements(type, state, at, n) - ((const struct row*)state)->mean;
  return deviation * deviation;
}

XNN_INLINE vf32 fetching_squares(enum xnn_type type, const void* state, size_t at, size_t n) {
  const struct row* r = state;
  if (VLANES == 8 && at % ROW_SUM_LANES != 0) return squares(type, state, at, n);  // In the same cache line.
  XNN_UNROLL for (int i = 0; i < 2; i++) __builtin_prefetch(xnn_at(r->upcoming[i], at * xnn_type_size(type)));
  return squares(type, state, at, n);
}

XNN_INLINE vf32 normalized(enum xnn_type type, const void* state, size_t at, size_t n) {
  const struct row* r = state;
  return (elements(type, state, at, n) - r->mean) * r->factor;
}

XNN_INLINE vf32 affine(enum xnn_type type, const void* state, size_t at, size_t n) {
  const struct row* r = state;
  return normalized(type, state, at, n) * vf32_load_n(r->scale + at, n) + vf32_load_n(r->bias + at, n);
}

XNN_INLINE vf32 factors_of(const struct xnn_normalize_params* p, vf32 sums, size_t length, float epsilon) {
  if (p->function != xnn_norm_l2) return 1.0F / vf32_sqrt(sums / (float)length + epsilon);
  return 1.0F / vf32_at_least(vf32_sqrt(sums), vf32_splat(epsilon));
}

// Writes the row to y on a scale at which its squares are in range, and gives the statistics of that.
XNN_NOINLINE __attribute__((cold)) struct row rescaled(const struct xnn_normalize_params* p, struct row r,
                                                       size_t length, void* y, bool small) {
  r.mean = 0;
  r.factor = small ? RESCALE : 1 / RESCALE;
  row_store(normalized, xnn_f32, &r, length, y);
  r.x = y;
  float epsilon = p->function == xnn_norm_l2 ? p->epsilon * r.factor : p->epsilon * r.factor * r.factor;
  // A constant row has no variance to stand in for an epsilon that has vanished.
  if (!small && p->epsilon != 0) epsilon += 0x1p-126F;
  if (p->function == xnn_norm_layer) r.mean = vf32_sum_lanes(row_sum(elements, xnn_f32, &r, length)) / (float)length;
  r.factor = factors_of(p, vf32_splat(vf32_sum_lanes(row_sum(squares, xnn_f32, &r, length))), length, epsilon)[0];
  return r;
}

// Up to VLANES rows, whose statistics share vectors.
XNN_INLINE void normalize_group(const enum xnn_type type, const struct xnn_map* map, size_t first, size_t count,
                                const struct xnn_normalize_params* p) {
  const size_t length = map->columns, stride = map->inputs[0].stride;
  const void* x = xnn_at(map->inputs[0].data, first * stride);
  vf32 parts[VLANES], means = {};
  if (p->function == xnn_norm_layer) {
    for (size_t i = 0; i < count; i++)
      parts[i] = row_sum(elements, type, &(struct row){.x = xnn_at(x, i * stride)}, length);
    means = sum_each(parts, count) / (float)length;
  }
  for (size_t i = 0; i < count; i++) {
    const struct row r = {
        .x = xnn_at(x, i * stride),
        .mean = means[i],
        .upcoming = {xnn_at(x, (i + count) * stride), xnn_at(map->output, (first + i) * map->output_stride)}};
    parts[i] = row_sum(fetching_squares, type, &r, length);
  }
  const vf32 sums = sum_each(parts, count), factors = factors_of(p, sums, length, p->epsilon);
  const bool epsilon_is_tiny = (p->function == xnn_norm_l2 ? p->epsilon * p->epsilon : p->epsilon) < LEAST_SQUARES;
  for (size_t i = 0; i < count; i++) {
    void* y = xnn_at(map->output, (first + i) * map->output_stride);
    struct row r = {xnn_at(x, i * stride), p->scale, p->bias, means[i], factors[i], {}};
    const bool small = epsilon_is_tiny && sums[i] < LEAST_SQUARES && fabsf(r.mean) < 1;
    if (type == xnn_f32 && (small || !(sums[i] < INFINITY))) r = rescaled(p, r, length, y, small);
    if (r.scale != nullptr) {
      row_store(affine, type, &r, length, y);
    } else {
      row_store(normalized, type, &r, length, y);
    }
  }
}

XNN_INLINE void rows_as(const enum xnn_type type, const struct xnn_map map, const struct xnn_normalize_params* p) {
  for (size_t row = 0; row < map.rows; row += VLANES)
    normalize_group(type, &map, row, xnn_min(map.rows - row, VLANES), p);
}

static void rows(const struct xnn_map* map, const struct xnn_normalize_params* params) {
  if (XNN_TAKES_F16 && params->f16) {
    rows_as(xnn_f16, *map, params);
  } else {
    rows_as(xnn_f32, *map, params);
  }
}

XNN_KERNELS(normalize) = {.rows = rows, .takes_f16 = XNN_TAKES_F16};
