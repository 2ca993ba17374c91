// Validates a convolution's descriptor and fills in its defaults.
#include <inttypes.h>

#include "src/operators/convolution/convolution.h"

// Moves the given entries to the last axes.
static xnn_result align_axes(const char* field, size_t values[xnn_axes], size_t rank, size_t usual) {
  size_t aligned[xnn_axes] = {usual, usual, usual};
  for (size_t a = 0; a < xnn_axes; a++) {
    XNN_SUPPORT(values[a] <= XNN_MAX_EXTENT, "%s[%zu] is %zu; the limit is 2^31 - 1", field, a, values[a]);
    XNN_REQUIRE(a < rank || values[a] <= usual, "%s[%zu] is set, but kernel has %zu axes", field, a, rank);
    if (a < rank && values[a] != 0) aligned[xnn_axes - rank + a] = values[a];
  }
  memcpy(values, aligned, sizeof aligned);
  return xnn_ok;
}

static xnn_result normalize_window(struct xnn_convolution* d, size_t rank) {
  XNN_REQUIRE((unsigned)d->padding <= xnn_padding_same, "padding is unknown: %u", d->padding);
  XNN_TRY(align_axes("kernel", d->kernel, rank, 1));
  XNN_TRY(align_axes("stride", d->stride, rank, 1));
  XNN_TRY(align_axes("dilation", d->dilation, rank, 1));
  XNN_TRY(align_axes("pad_before", d->pad_before, rank, 0));
  XNN_TRY(align_axes("pad_after", d->pad_after, rank, 0));
  XNN_TRY(align_axes("output_size", d->output_size, rank, 0));
  for (size_t a = 0; a < xnn_axes; a++) d->expected_size[a] = a < rank ? xnn_min(d->expected_size[a], 1 << 20) : 0;
  XNN_TRY(align_axes("expected_size", d->expected_size, rank, 0));
  for (size_t a = 0; a < xnn_axes; a++) {
    XNN_REQUIRE(d->padding == xnn_padding_explicit || d->pad_before[a] + d->pad_after[a] == 0,
                "pad_before or pad_after is set, but padding is xnn_padding_same");
    if (a < xnn_axes - rank) d->expected_size[a] = 1;
  }
  return xnn_ok;
}

static xnn_result check_channels(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  XNN_REQUIRE(d->input_channels != 0, "input_channels is 0");
  XNN_REQUIRE(d->output_channels != 0, "output_channels is 0");
  XNN_SUPPORT(d->input_channels <= XNN_MAX_EXTENT && d->output_channels <= XNN_MAX_EXTENT,
              "input_channels is %zu and output_channels %zu; the limit is 2^31 - 1", d->input_channels,
              d->output_channels);
  XNN_REQUIRE(d->input_channels % d->groups == 0 && d->output_channels % d->groups == 0,
              "groups is %zu, which does not divide input_channels (%zu) and output_channels (%zu)", d->groups,
              d->input_channels, d->output_channels);
  size_t weights = d->input_channels / d->groups * d->output_channels;
  for (size_t a = 0; a < xnn_axes; a++) weights = xnn_times(weights, d->kernel[a]);
  XNN_SUPPORT(weights <= XNN_MAX_ELEMENTS, "kernel, input_channels and output_channels make more than 2^46 weights");
  return xnn_ok;
}

static xnn_result check_scales(const struct xnn_conv* conv) {
  const struct xnn_weight_format* format = &conv->d.weight_format;
  const size_t depth = xnn_conv_taps(conv) * (conv->d.input_channels / conv->d.groups);
  XNN_REQUIRE(format->block_size % 32 == 0 && depth % xnn_or_one(format->block_size) == 0,
              "weight_format.block_size is %zu, not a multiple of 32 that divides the %zu inputs of a channel",
              format->block_size, depth);
  XNN_REQUIRE(format->block_size == 0 || format->scales != nullptr, "weight_format.block_size needs scales");
  const int32_t lowest = format->type == xnn_u8 ? 0 : format->type == xnn_i8 ? INT8_MIN : -8;
  XNN_REQUIRE(format->zero_point >= lowest && format->zero_point <= lowest + (format->type == xnn_i4 ? 15 : 255),
              "weight_format.zero_point is %" PRId32 ", outside the range of %s", format->zero_point,
              xnn_type_name(format->type));
  if (format->scales == nullptr) {
    XNN_REQUIRE(format->scale > 0 && isfinite(format->scale), "weight_format.scale is %g, not finite and positive",
                format->scale);
    return xnn_ok;
  }
  // Converters give a channel or a block of zeros the scale 0, and blockwise scales may carry the sign.
  const size_t count = conv->d.output_channels * (format->block_size != 0 ? depth / format->block_size : 1);
  for (size_t i = 0; i < count; i++) {
    XNN_REQUIRE(isfinite(format->scales[i]) && (format->scales[i] >= 0 || format->block_size != 0),
                "weight_format.scales[%zu] is %g, not finite and positive", i, format->scales[i]);
  }
  return xnn_ok;
}

static xnn_result check_formats(struct xnn_conv* conv) {
  struct xnn_convolution* d = &conv->d;
  struct xnn_weight_format* format = &d->weight_format;
  XNN_TRY(xnn_is_8_bit(d->input.type) ? xnn_check_quantized("input", d->input) : xnn_check_format("input", d->input));
  XNN_TRY(xnn_is_8_bit(d->output.type) ? xnn_check_quantized("output", d->output)
                                       : xnn_check_format("output", d->output));
  XNN_REQUIRE((unsigned)format->layout <= xnn_weights_output_last, "weight_format.layout is unknown: %u",
              format->layout);
  XNN_SUPPORT(format->bias_type == xnn_f32 || format->bias_type == xnn_f16 ||
                  (format->bias_type == xnn_i32 && xnn_is_8_bit(d->input.type)),
              "weight_format.bias_type is %s, not f32 or f16", xnn_type_name(format->bias_type));
  if (xnn_is_8_bit(format->type) || format->type == xnn_i4) return check_scales(conv);
  XNN_SUPPORT(format->type == xnn_f32 || format->type == xnn_f16, "weight_format.type is %s, which no kernel takes",
              xnn_type_name(format->type));
  *format = (struct xnn_weight_format){.type = format->type, .layout = format->layout, .bias_type = format->bias_type};
  return xnn_ok;
}

xnn_result xnn_conv_normalize(struct xnn_conv* conv) {
  struct xnn_convolution* d = &conv->d;
  d->groups = xnn_or_one(d->groups);
  conv->transient = d->weights == nullptr;
  XNN_REQUIRE(!conv->transient || d->bias == nullptr, "weights is NULL, so bias must be an input too");
  XNN_TRY(normalize_window(d, xnn_or_one(conv->spatial_rank)));
  XNN_TRY(check_channels(conv));
  XNN_TRY(xnn_check_activation(d->activation));
  return check_formats(conv);
}
