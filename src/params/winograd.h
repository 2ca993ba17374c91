// Winograd's transforms along one axis. With P points, P - r + 1 outputs of an r-tap filter take P multiplies.
#ifndef XNN_PARAMS_WINOGRAD_H_
#define XNN_PARAMS_WINOGRAD_H_

#include "src/params/epilogue.h"

#define XNN_MAX_POINTS 6

// Four points are 0, 1, -1 and infinity. Six are 0, +-NEAR, +-FAR and infinity, which round several times better than
// the usual 1 and 2. Being reciprocals, they share products.
#define XNN_NEAR_POINT (1 / XNN_FAR_POINT)
#define XNN_FAR_POINT 1.5F

// Transforms `count` groups of arrays of `length` values. Steps and strides are in bytes.
struct xnn_winograd_args {
  size_t points, outputs;  // The outputs of an output transform.
  size_t count, length;
  const void* from[XNN_MAX_POINTS];
  size_t from_step;  // From group to group.
  void* to;
  size_t to_stride, to_step;  // From array to array, and from group to group.
};

#define XNN_COMPACT_TILES 4

// The products at the 6 x 6 points of a 3 x 3 filter, for one vector of output channels, from the filter's own taps.
struct xnn_compact_args {
  size_t tiles, channels;  // The input channels are whole vectors.
  const void* inputs;      // For each vertical point: [tile][vector of channels][horizontal point][lane].
  size_t inputs_stride;
  const void* weights;  // [tap][channel][lane]. What follows them is prefetched.
  const float*
      scales;  // Of each point, on the filter's value there, or that of its reverse at the inverse of a far point.
  void* sums;  // For each point: [tile][lane].
  size_t sums_stride;
  // A bit for each of the first tiles: its last row, or its last column, is not wanted. That alone needs the last
  // point.
  uint64_t low_tiles, narrow_tiles;
};

struct xnn_winograd_kernels {
  void (*input_f32)(const struct xnn_winograd_args* args);
  void (*input_f16)(const struct xnn_winograd_args* args);
  bool (*output)(const struct xnn_winograd_args* args);  // Whether all results are finite.
  // In place, for whole vectors: array p becomes the sum over t below `taps` of matrix[p][t] times array t.
  void (*filter)(float* arrays, size_t stride, size_t length, const float matrix[][XNN_MAX_POINTS], size_t points,
                 size_t taps);
  // Adds the bias to dense rows of sums and applies the epilogue. Whole vectors of both are read.
  void (*finish)(const float* sums, const float* bias, size_t rows, size_t columns, const struct xnn_epilogue* e);
  void (*multiply_compact)(const struct xnn_compact_args* args);  // NULL where memory keeps up with the multipliers.
};

#endif  // XNN_PARAMS_WINOGRAD_H_
