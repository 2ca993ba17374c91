// 8-bit depthwise convolution on dot products.
//
// A line of the output is a flat row of bytes, which is computed in strips one vector wide. Its channels repeat with a
// period of one or more pixels, so that few channels still fill a vector. Each vector of a period has a block of its
// own: four vectors each of the first terms of the sums, of their factors and of their lifts, and four of weights for
// each group of `depth` taps. Lanes are in the order of xnn_depthwise_lane.
#ifndef XNN_PARAMS_QUANTIZED_DEPTHWISE_H_
#define XNN_PARAMS_QUANTIZED_DEPTHWISE_H_

#include "src/params/requantization.h"

#define XNN_DEPTHWISE_HEADER_VECTORS 12
#define XNN_MAX_DEPTHWISE_ROWS 32
#define XNN_WIDE_GROUPS 7

// A lifted sum starts from the bits of this float, and so needs no conversion: one fused multiply-add with the lift,
// which is minus this times the factor, gives the sum times the factor. That holds for sums from 0 up to this, and a
// negative one gives something that rounds to no more than 0.
#define XNN_LIFT 0x1p23F

// The lane, counted over four vectors, that computes byte `index` of a vector.
static inline size_t xnn_depthwise_lane(size_t lanes, size_t index) {
  return lanes < 4 ? index : index / 4 % 4 * lanes + index / 16 * 4 + index % 4;
}

// All sizes are in bytes, and offsets may have wrapped below zero.
struct xnn_quantized_depthwise_args {
  const void* input;  // The start of the line of tap 0 of output row 0.
  size_t line_step;   // From one row of taps to the next. An output row moves on by `stride` of these.
  size_t stride;
  size_t origin;  // Of tap 0 of output byte 0, in its line.
  // From tap 0, and then zeros up to whole groups. For the sliding kernels they are of one row, and one tap more.
  const size_t* tap_offsets;
  size_t groups;
  // For kernels that pad, which are the steps to lines of the image, and how long those lines are.
  struct xnn_range lines;
  size_t line_bytes;
  uint32_t padding, stored_padding;  // In the kernels' type, and in the input's.
  uint32_t flip;                     // What such kernels XOR the input with.
  bool dense;                        // The input has no gaps between its pixels.

  size_t rows, length;  // Of the output, whose length counts no gaps.
  size_t period, input_period, output_period;
  // The input of a period skips as many bytes after each this many. If that is within a period, it is one step from
  // tap to tap, a vector spans at most two such stretches, and the kernel is a masked one that slides by 2.
  size_t adjacent;
  size_t together;  // The periods that one block serves before the next has its turn.
  size_t ahead;     // From the last tap to what is worth fetching.
  void* output;
  size_t output_step;

  const void* blocks;
  size_t block_bytes;
  // For each block, bit j says that vector j has weights of 9 bits. They are then the sum of the block's own and of a
  // second set that follows.
  const uint8_t* split;
  struct xnn_requantization requantization;
  bool lifted;  // Only for the sliding kernels.
};

typedef void xnn_quantized_depthwise_fn(const struct xnn_quantized_depthwise_args* args);

struct xnn_quantized_depthwise_kernels {
  size_t lanes, depth;  // With a depth of 2, weights have 16 bits.
  enum xnn_type input_type;
  // With masks, no kernel reads past a line, and the sliding ones pad. Without, whole vectors are read.
  bool masked;
  const char *name, *sliding_name;
  xnn_quantized_depthwise_fn* any_window;
  // For 3x3 and 5x5 windows, by vertical stride. May be NULL. Each row of the window is a group: its columns 0, 1, 2
  // and 1, or 0, 1, 3 and 4. The middle column of five is two more groups: rows 0, 1, 1 and 2, and 2, 3, 3 and 4.
  // With a depth of 2 they pad and flip, and the taps are in order but for the last column, which follows a zero.
  xnn_quantized_depthwise_fn* sliding[2][2];
  // Copies `count` pixels of `size` bytes that are `step` apart, and flips their bytes. May write a vector too many.
  void (*gather)(const void* from, size_t step, size_t size, size_t count, uint8_t flip, void* to);
};

#endif  // XNN_PARAMS_QUANTIZED_DEPTHWISE_H_
