// The steps of attention.
#ifndef XNN_PARAMS_ATTENTION_H_
#define XNN_PARAMS_ATTENTION_H_

#include "src/params/common.h"

// `length` lines of `width` values, which is a whole number of vectors. A lane holds one query.
struct xnn_lanes {
  float* data;
  size_t length, width;
};

// `length` values, from `first` on, of each of `count` rows.
struct xnn_row_list {
  float* const* rows;
  size_t count, first, length;
};

// An online softmax, for each query: a score near the largest so far, and relative to it the total of the weights and
// the weighted sums of the values.
struct xnn_running_softmax {
  float *maxima, *totals, *sums;
  size_t channels;
};

// A few rows times a matrix that is read as it lies. Strides are in values.
struct xnn_thin_product {
  size_t m, n, k;
  const float* a;  // [m][k]
  const float* b;  // Value p of column j is at j * n_stride + p * k_stride. One stride is 1.
  float* sums;     // [m][n], added to.
  size_t a_stride, sums_stride, n_stride, k_stride;
};

// A matrix that is read where it lies. Strides are in values.
struct xnn_strided {
  const float* data;
  size_t row_stride, column_stride;
};

// At step p a tile prefetches the byte at first + p * step. Spread out like this, prefetches cost no time.
struct xnn_fetch {
  const void* first;
  size_t step;
};

#define XNN_LANE_TILE_ROWS 6

// A matrix of result.length by panel.length, times the panel. The result has room for an even number of lines.
struct xnn_lane_product {
  struct xnn_strided matrix;
  struct xnn_lanes panel, result;
  const struct xnn_fetch* fetches;  // One for each of the first tiles.
  size_t fetch_count;
};

struct xnn_attention_kernels {
  size_t lanes, max_width;

  // Whether every value is within the bounds, which no NaN is.
  bool (*all_within)(const struct xnn_row_list* rows, struct xnn_bounds bounds);
  void (*cap)(float* scores, size_t count, float cap);

  // ---- With a query in each lane ----

  // Stores the product in its result, or adds it.
  void (*multiply_lanes)(const struct xnn_lane_product* product, bool adds);
  // Adds scale times row i to lane i.
  void (*add_rows)(const struct xnn_row_list* rows, float scale, struct xnn_lanes to);
  // Adds values[i] to every lane of line i.
  void (*add_to_all)(const float* values, struct xnn_lanes to);
  // Makes lane i minus infinity from line visible[i] on.
  void (*hide)(const int32_t* visible, struct xnn_lanes scores);
  // Turns scores into weights, and brings the softmax up to date but for adding the weighted values.
  void (*weigh_lanes)(struct xnn_lanes scores, const struct xnn_running_softmax* softmax);
  // The same for a product plus an optional mask for each line, in registers: against the maxima as they are, or zero
  // where there is none yet. If the scores are too far from those, or NaN, it returns false and leaves the softmax
  // alone.
  bool (*try_weighing)(const struct xnn_lane_product* scores, const float* mask,
                       const struct xnn_running_softmax* softmax);
  // Stores lane i over totals[i], or zeros if that is zero, in row i. Returns whether any result is NaN.
  bool (*store_rows)(struct xnn_lanes sums, const float* totals, const struct xnn_row_list* rows);

  // ---- With a key or a channel in each lane ----

  void (*multiply_thin)(const struct xnn_thin_product* product);
  // As weigh_lanes for one query, after adding the mask if there is one. `scores` has room for whole vectors.
  void (*weigh_row)(float* scores, const float* mask, size_t count, const struct xnn_running_softmax* softmax);
};

#endif  // XNN_PARAMS_ATTENTION_H_
