// Float depthwise convolution, in tiles of consecutive outputs of one line by one vector of channels; and for 3x3, in
// runs along a few lines at once.
//
// Every kernel starts from the bias and adds the taps in row-major order, leaving out those in the padding. So any
// cut gives the same bits.
#ifndef XNN_PARAMS_DEPTHWISE_H_
#define XNN_PARAMS_DEPTHWISE_H_

#include "src/params/epilogue.h"

// The taps along one axis that every output of a call reads. Steps are in bytes.
struct xnn_depthwise_taps {
  size_t count, input_step, weight_step;
};

// `lines` lines of `tiles` tiles of `width` outputs. Steps are in bytes, and pointers are to channel 0 of the input
// and the output, but to the block of channels.begin for the weights.
//
// Weights are packed in blocks of one vector of channels: the bias, then each tap. If the kernel takes no partial
// vector, a last block that would be partial ends at the last channel instead, and overlaps the one before.
struct xnn_depthwise_args {
  const void* input;  // Of the first output's first tap. For a sliding kernel that may be in the padding.
  const float *bias, *weights;
  size_t block_step;
  struct xnn_depthwise_taps depth, height, columns;  // A sliding kernel has `height` alone.
  size_t pixel_step;                                 // Sliding: between input pixels. Else between outputs' windows.
  size_t before, after;  // Sliding: the pixels of padding at the ends of each line, up to half the kernel's width.
  size_t width, tiles, lines;
  size_t input_line_step, output_line_step, addend_line_step;
  struct xnn_range channels;
  size_t multiplier;
  bool prefetches;               // The input comes from memory.
  struct xnn_epilogue epilogue;  // Bounds that do not apply are infinite.
};

struct xnn_depthwise_kernel {
  const char* name;
  void (*run)(const struct xnn_depthwise_args* args);
  enum xnn_type type;  // Of the input.
  // A sliding kernel has this width and stride, and loads an input once for all taps of a row. 0: any window.
  size_t taps, stride;
  bool spreads;     // Takes any multiplier.
  uint32_t widths;  // Bit w: it has a tile of w outputs. All have bit 1.
  bool partial;     // Takes a partial vector of channels.
};

// Evenly spaced vectors of a line that have the same weights, and the same lanes inside the image. Offsets are in
// bytes.
struct xnn_depthwise_run {
  size_t input, output, addend;
  size_t block, count;
  uint16_t tap_lanes[3];  // A bit for each lane of each column of taps. The middle one's are also the output's.
  uint16_t addend_lanes;
};

#define XNN_DEPTHWISE_3X3_LINES 4

// The epilogue's steps leave these bits free.
enum xnn_depthwise_flag {
  xnn_pads_top = 1 << 16,     // The first input line is padding.
  xnn_pads_bottom = 1 << 17,  // The last is.
  xnn_prefetches = 1 << 18,   // The next lines are worth fetching ahead.
};

// Whole lines of a 3x3 convolution whose input has the type of its output. The rows of the epilogue are lines.
struct xnn_depthwise_3x3_args {
  const void* input;  // The line of the first output's first tap, which may be padding.
  const float* weights;
  const struct xnn_depthwise_run* runs;  // Up to one with a count of 0.
  size_t lines;                          // Up to XNN_DEPTHWISE_3X3_LINES.
  size_t stride;                         // From line to line: 1 or 2.
  unsigned flags;
  size_t pixel_step, line_step;                 // In bytes, from tap to tap.
  size_t input_step, output_step, addend_step;  // In bytes, along a run.
  struct xnn_epilogue epilogue;
};

struct xnn_depthwise_kernels {
  size_t lanes;
  size_t together;  // Sliding kernels are fastest on a multiple of this many vectors of channels.
  const struct xnn_depthwise_kernel* kernels;
  size_t count;
  const char* name_3x3;
  void (*convolve_3x3)(const struct xnn_depthwise_3x3_args* args);  // NULL without masks.
};

#endif  // XNN_PARAMS_DEPTHWISE_H_
