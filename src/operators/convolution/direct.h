// Convolution as one product of windows and weights, a block of output pixels at a time.
#ifndef XNN_OPERATORS_CONVOLUTION_DIRECT_H_
#define XNN_OPERATORS_CONVOLUTION_DIRECT_H_

#include "src/operators/convolution/convolution.h"

struct xnn_direct {
  struct xnn_product product;
  size_t run_taps;  // The taps of a kernel row lie side by side, unless there are groups or dilation.
  struct xnn_patch patch;
  size_t image_bytes;
  bool pointwise;  // The pixels of all images are one line.
  const size_t *row_offsets, *run_offsets;
  struct xnn_product_block block;  // What every block has in common.
};

// The steps of xnn_direct_algorithm, for an algorithm that falls back on it.
xnn_result xnn_create_direct(struct xnn_conv* conv, struct xnn_direct* self, enum xnn_tile_choice tiles);
xnn_result xnn_plan_direct(struct xnn_conv* conv, struct xnn_direct* self, size_t pixel_stride);
void xnn_compute_direct(const struct xnn_conv* conv, const struct xnn_direct* self, const struct xnn_call* call,
                        struct xnn_range pixels, struct xnn_range columns);

#endif  // XNN_OPERATORS_CONVOLUTION_DIRECT_H_
