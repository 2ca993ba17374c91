// Winograd's F(4x4, 3x3) in integers, for the instruction sets whose dot product takes 16 bits.
//
// Transformed inputs and weights fit 16 bits, and all else wraps around in 32. The transforms leave out their
// divisions, so a tile comes out 9 * 64 times too large. The 9 has an inverse; the 64 costs six bits, which leaves the
// result exact if it fits the other 26.
#ifndef XNN_PARAMS_INTEGER_WINOGRAD_H_
#define XNN_PARAMS_INTEGER_WINOGRAD_H_

#include "src/params/requantization.h"

#define XNN_TILE_SIZE 4   // Of its outputs along an axis,
#define XNN_TILE_REACH 6  // and of its inputs.
#define XNN_TILE_POINTS ((size_t)XNN_TILE_REACH * XNN_TILE_REACH)
#define XNN_TILE_RESULT_BITS 26
#define XNN_SPARE_TILES 3  // Buffers have room for this many more, which the products may read and write.

// A panel has nr 32-bit values for each of these, and then the weights of each point as a run of an integer GEMM.
enum xnn_tile_field {
  xnn_tile_centre,  // Added to each result first, to make it fit.
  xnn_tile_bias,    // Added afterwards.
  xnn_tile_factor,
  xnn_tile_fields,
};

// The tiles of a block at each point. Strides are in bytes.
struct xnn_tile_values {
  char* data;
  size_t tile_stride, point_stride;
};

// A row of tiles of results. Only some of its lines, and so many pixels and columns, are stored.
struct xnn_tile_row {
  const void* panel;
  struct xnn_tile_values sums;
  struct xnn_range lines;
  size_t pixels, columns;
  void* output;  // Of line 0.
  size_t pixel_stride, line_stride;
  struct xnn_requantization requantization;
};

struct xnn_integer_winograd_kernels {
  const char* name;
  size_t nr;
  // The first nine of the points hold the taps, each `offset` too low. Replaces them by all.
  void (*filter)(void* points, size_t point_bytes, int16_t offset);
  // Transforms a row of tiles, whose pixels are adjacent and of 16-bit values. Reads and writes whole vectors.
  void (*input)(const void* from, size_t line_stride, size_t channels, size_t tiles, struct xnn_tile_values to);
  void (*multiply)(struct xnn_tile_values inputs, size_t tiles, size_t steps, const void* weights,
                   struct xnn_tile_values sums);
  void (*output)(const struct xnn_tile_row* row);
};

#endif  // XNN_PARAMS_INTEGER_WINOGRAD_H_
