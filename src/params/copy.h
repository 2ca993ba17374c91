// Kernels that move bytes without looking at them.
#ifndef XNN_PARAMS_COPY_H_
#define XNN_PARAMS_COPY_H_

#include "src/params/common.h"

#define XNN_MAX_COPY_AXES (2 * XNN_MAX_RANK)
#define XNN_COPY_KERNEL_AXES 3
#define XNN_MAX_INTERLEAVED 16

// Strides are in bytes. A negative one wraps around.
struct xnn_copy_axis {
  size_t count, from, to;
};

// Moves `run` bytes for each position on the axes, of which the first is the innermost.
struct xnn_copy {
  size_t run;
  struct xnn_copy_axis axes[XNN_MAX_COPY_AXES];
};

// Covers the first XNN_COPY_KERNEL_AXES axes, none of which is empty.
typedef void xnn_copy_fn(const struct xnn_copy* copy, const void* from, void* to);

// A word is 1, 2, 4 or 8 bytes.
static inline bool xnn_is_word(size_t bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

struct xnn_copy_kernels {
  xnn_copy_fn* single;  // Every count is 1.
  xnn_copy_fn* runs;
  xnn_copy_fn* fill;  // The run is a word, which axis 0 repeats without gaps.
  // Run i goes from from + offsets[i] to to + i * to_stride.
  void (*gather)(size_t run, size_t count, const size_t* offsets, const void* from, void* to, size_t to_stride);
};

struct xnn_transpose_kernels {
  // For both, the run is a word and axis 0 has no gaps in the destination.
  xnn_copy_fn* transpose;  // Axis 1 has no gaps in the source.
  xnn_copy_fn* reverse;    // Axis 0 runs backward through the source without gaps, over 16 bytes or more.
  // Writes word i of each plane in turn, for each i of `words`, to its place in `to`.
  void (*interleave)(size_t word, void* const* planes, size_t plane_count, struct xnn_range words, void* to);
};

#endif  // XNN_PARAMS_COPY_H_
