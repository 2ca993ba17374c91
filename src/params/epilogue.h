// What a float kernel does with its sums before it stores them.
#ifndef XNN_PARAMS_EPILOGUE_H_
#define XNN_PARAMS_EPILOGUE_H_

#include "src/params/common.h"

// In the order in which they apply.
enum xnn_epilogue_step {
  xnn_step_floor = 1 << 0,
  xnn_step_ceiling = 1 << 1,
  xnn_step_add = 1 << 2,
  xnn_step_sum_floor = 1 << 3,
  xnn_step_sum_ceiling = 1 << 4,
  xnn_step_prelu = 1 << 5,
  xnn_step_hard_swish = 1 << 6,
  xnn_step_narrow = 1 << 7,  // The output is f16, not f32.
};

// Pointers are to row 0, column 0 of the kernel's work, and strides are in bytes.
struct xnn_epilogue {
  unsigned steps;
  float slope;  // Of every column, if slopes is NULL.
  struct xnn_bounds bounds, sum_bounds;
  void* output;
  size_t output_stride;
  const float* addend;
  size_t addend_stride;
  size_t addend_columns;  // Later columns add zero.
  const float* slopes;
};

// The same epilogue, for work that starts `row` rows and `column` columns further on.
static inline struct xnn_epilogue xnn_epilogue_at(struct xnn_epilogue e, size_t row, size_t column) {
  e.output = xnn_at(e.output, row * e.output_stride + column * (e.steps & xnn_step_narrow ? 2 : 4));
  e.addend = (const float*)xnn_at(e.addend, row * e.addend_stride + column * sizeof(float));
  e.addend_columns = xnn_minus_or_zero(e.addend_columns, column);
  if (e.slopes != nullptr) e.slopes = (const float*)xnn_at(e.slopes, column * sizeof(float));
  return e;
}

#endif  // XNN_PARAMS_EPILOGUE_H_
