#include "src/operators/convolution/integer_weights.h"

// What quantising costs, as the f32 multiply-adds that must be made faster to pay for it.
#define COST_OF_RUN 1200
#define COST_OF_VALUE 12

static bool floats_are_faster(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const enum xnn_type weights = d->weight_format.type;
  const bool dynamic = xnn_is_float(d->input.type) && (xnn_is_8_bit(weights) || weights == xnn_i4) &&
                       (d->output.type == xnn_f32 || d->output.type == xnn_f16);
  if (!dynamic || conv->transient || d->weight_format.block_size != 0 || xnn_conv_taps(conv) == 1) return false;
  const bool whole_rows = !conv->transposed && d->groups == 1 && d->dilation[xnn_width] == 1;
  const size_t run = (whole_rows ? d->kernel[xnn_width] : 1) * (d->input_channels / d->groups);
  const bool depthwise =
      d->groups > 1 && d->groups == d->input_channels && !conv->transposed;  // It converts them itself.
  return !depthwise && run * (d->output_channels / d->groups) < COST_OF_RUN + run * COST_OF_VALUE;
}

xnn_result xnn_dequantize_if_faster(struct xnn_conv* conv, float** floats) {
  struct xnn_convolution* d = &conv->d;
  struct xnn_weight_format* format = &d->weight_format;
  *floats = nullptr;
  if (!floats_are_faster(conv)) return xnn_ok;
  const size_t count = xnn_conv_weights(conv).weight_count, depth = count / d->output_channels;
  XNN_ALLOCATED(*floats = xnn_obtain(conv->op.context, count * sizeof **floats));
  for (size_t channel = 0; channel < d->output_channels; channel++) {
    const float scale = format->scales != nullptr ? format->scales[channel] : format->scale;
    for (size_t k = 0; k < depth; k++) {
      (*floats)[channel * depth + k] = scale * (float)xnn_integer_weight(d, depth, channel, k);
    }
  }
  d->weights = *floats;
  *format = (struct xnn_weight_format){.type = xnn_f32, .bias_type = format->bias_type};
  return xnn_ok;
}
