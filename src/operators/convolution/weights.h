// Weights as the caller gives them: reading them, and naming them as the source of packed ones.
#ifndef XNN_OPERATORS_CONVOLUTION_WEIGHTS_H_
#define XNN_OPERATORS_CONVOLUTION_WEIGHTS_H_

#include <fp16.h>

#include "src/operators/shared_weights.h"

// Element `index` of f32 or f16 values; zero if there are none.
static inline float xnn_float_at(const void* values, enum xnn_type type, size_t index) {
  if (values == nullptr) return 0;
  return type == xnn_f16 ? fp16_ieee_to_fp32_value(((const uint16_t*)values)[index]) : ((const float*)values)[index];
}

struct xnn_weight_source {
  struct xnn_format input, output;
  const struct xnn_weight_format* format;
  const void *weights, *bias;
  size_t weight_count, output_channels;
};

// As xnn_acquire_weights, with the source as the key. `packing` adds, in its first two sources, what else decides the
// packed bytes.
xnn_result xnn_acquire_packed(xnn_operator* op, const struct xnn_weight_source* source, struct xnn_packing packing,
                              const void** packed);

#endif  // XNN_OPERATORS_CONVOLUTION_WEIGHTS_H_
