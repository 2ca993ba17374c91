// What the two ways of running a float depthwise convolution share.
#ifndef XNN_OPERATORS_CONVOLUTION_DEPTHWISE_H_
#define XNN_OPERATORS_CONVOLUTION_DEPTHWISE_H_

#include "src/operators/convolution/convolution.h"
#include "src/params/depthwise.h"

// A larger input comes from memory, where hopping from pixel to pixel defeats the prefetchers.
#define XNN_CACHED_BYTES (8 << 20)
// A call that reads less may be a band of a chain, whose input is in cache after all.
#define XNN_CHAINED_BYTES (1 << 20)

struct xnn_depthwise {
  const struct xnn_depthwise_kernel* general;
  size_t lanes, block_step;
  const float* packed;
  size_t period;  // The packed weights repeat for this many pixels, so that those of a dense line make whole vectors.

  // Planned for tiles. Trailing axes of size 1 are dropped, so that a lone column counts as a line.
  const struct xnn_depthwise_kernel* sliding;  // May be NULL.
  struct xnn_axis axes[xnn_axes];
  size_t pitch[xnn_axes];  // Of the input, in bytes.
  bool splits_phases, is_uncached;
  size_t strip_channels;

  // Or else for the 3x3 kernel, without the pointers and the lines.
  struct xnn_depthwise_3x3_args walk;
};

// The period that the 3x3 kernel can use, from the descriptor alone.
size_t xnn_depthwise_3x3_period(const struct xnn_conv* conv);

bool xnn_depthwise_3x3_suits(const struct xnn_conv* conv);
xnn_result xnn_plan_depthwise_3x3(struct xnn_conv* conv);

#endif  // XNN_OPERATORS_CONVOLUTION_DEPTHWISE_H_
