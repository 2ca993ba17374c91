// The weights of an 8-bit depthwise convolution, packed as the blocks that its kernels take.
#ifndef XNN_OPERATORS_CONVOLUTION_QUANTIZED_FILTER_H_
#define XNN_OPERATORS_CONVOLUTION_QUANTIZED_FILTER_H_

#include "src/operators/convolution/convolution.h"
#include "src/params/quantized_depthwise.h"

struct xnn_quantized_filter {
  const struct xnn_quantized_depthwise_kernels* kernels;
  xnn_quantized_depthwise_fn* kernel;
  const char* name;
  bool slides;
  size_t groups;
  size_t pixels;  // Of the longest period. The blocks also serve a period of one pixel.
  size_t block_count, block_bytes;
  uint8_t flip, padding;  // What turns an input, and what a zero is, in the kernels' type.
  bool overflows, lifted;
  const void* blocks;
  const uint8_t* split;
};

xnn_result xnn_pack_quantized_filter(struct xnn_conv* conv, struct xnn_quantized_filter* filter);

#endif  // XNN_OPERATORS_CONVOLUTION_QUANTIZED_FILTER_H_
