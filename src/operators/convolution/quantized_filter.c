#include "src/operators/convolution/quantized_filter.h"

#include "src/operators/convolution/integer_weights.h"
#include "src/params/convert.h"

struct sources {
  const struct xnn_conv* conv;
  const struct xnn_quantized_filter* filter;
};

static float factor_of(const struct xnn_convolution* d, size_t channel) {
  const struct xnn_weight_format* format = &d->weight_format;
  return xnn_sum_factor(d->input, format->scales != nullptr ? format->scales[channel] : format->scale, d->output);
}

// Two bytes add up to -255 but not to 255, so weights that may be that are negated, with their factors.
static int32_t sign_of(const struct xnn_weight_format* format) {
  return format->zero_point == (format->type == xnn_u8 ? 0 : INT8_MIN) ? -1 : 1;
}

// Where a tap's weight goes, counted over the groups of both sets, and where the rest goes that a byte cannot hold.
// The largest weights are usually in the middle, which the sliding kernels read twice.
static size_t slot_of(const struct xnn_quantized_filter* filter, size_t tap, bool is_rest) {
  static const uint8_t middles_of_five[2][5] = {{20, 21, 23, 25, 27}, {48, 22, 24, 26, 55}};
  const size_t second_set = is_rest ? 4 * filter->groups : 0;
  if (!filter->slides) return second_set + tap;
  if (filter->kernels->depth == 2) {
    const size_t size = filter->groups == 5 ? 3 : 5, row = tap / size;
    return tap % size == size - 1 ? size * (size - 1) + 1 + row : tap - row;
  }
  if (filter->groups == 3) return tap / 3 * 4 + (is_rest && tap % 3 == 1 ? 3 : second_set + tap % 3);
  return tap % 5 == 2 ? middles_of_five[is_rest][tap / 5] : second_set + tap / 5 * 4 + tap % 5 - (tap % 5 > 2);
}

// Returns whether the channel needs the second set of weights.
static bool pack_lane(const struct sources* sources, size_t channel, int32_t* lane) {
  const struct xnn_convolution* d = &sources->conv->d;
  const struct xnn_quantized_filter* filter = sources->filter;
  const size_t taps = xnn_conv_taps(sources->conv), pitch = 4 * filter->kernels->lanes;
  const int32_t sign = sign_of(&d->weight_format);
  const float factor = factor_of(d, channel), header[] = {XNN_LIFT, (float)sign * factor, -XNN_LIFT * factor};
  uint32_t first_term = 0;
  if (filter->lifted) memcpy(&first_term, &header[0], sizeof first_term);
  if (d->bias != nullptr)
    first_term += sign * (uint32_t)xnn_safe_bias(((const int32_t*)d->bias)[channel], taps, factor);
  const int32_t zero_point = filter->kernels->input_type == xnn_i8 ? (int8_t)filter->padding : filter->padding;
  int32_t* groups = lane + XNN_DEPTHWISE_HEADER_VECTORS / 4 * pitch;
  bool split = false;
  for (size_t tap = 0; tap < taps; tap++) {
    const int32_t weight = sign * xnn_integer_weight(d, taps, channel, tap);
    first_term -= (uint32_t)(zero_point * weight);
    if (filter->kernels->depth == 2) {
      const size_t slot = slot_of(filter, tap, false);
      ((int16_t*)(groups + slot / 2 * pitch))[slot % 2] = (int16_t)weight;
      continue;
    }
    const int32_t part = weight < INT8_MIN ? INT8_MIN : weight > INT8_MAX ? INT8_MAX : weight;
    for (int is_rest = 0; is_rest <= (part != weight); is_rest++) {
      const size_t slot = slot_of(filter, tap, is_rest);
      ((int8_t*)(groups + slot / 4 * pitch))[slot % 4] = (int8_t)(is_rest ? weight - part : part);
      split |= slot >= 4 * filter->groups;
    }
  }
  memcpy(lane, &first_term, sizeof first_term);
  for (size_t field = 1; field < XNN_COUNT(header); field++)
    memcpy(lane + field * pitch, &header[field], sizeof(float));
  return split;
}

// Whether negative sums all give the lowest byte, as after a ReLU, and no sum reaches the lift.
static bool can_lift(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const int32_t largest_bias = (int32_t)XNN_LIFT - (int32_t)xnn_conv_taps(conv) * UINT8_MAX * UINT8_MAX;
  for (size_t c = 0; d->bias != nullptr && c < d->output_channels; c++) {
    const int32_t bias = ((const int32_t*)d->bias)[c];
    if (bias > largest_bias || bias < INT32_MIN / 2) return false;
  }
  return conv->post.bytes.requantization.zero_point == 0 && sign_of(&d->weight_format) == 1;
}

static void pack(const void* state, void* packed) {
  const struct sources* sources = state;
  const struct xnn_quantized_filter* filter = sources->filter;
  const size_t channels = sources->conv->d.output_channels, lanes = filter->kernels->lanes, vector = 4 * lanes;
  uint8_t* split = xnn_at(packed, filter->block_count * filter->block_bytes);
  memset(packed, 0, filter->block_count * (filter->block_bytes + 1));
  for (size_t i = 0; i < filter->pixels * channels; i++) {
    int32_t* block = xnn_at(packed, i / vector * filter->block_bytes);
    const size_t lane = xnn_depthwise_lane(lanes, i % vector);
    if (pack_lane(sources, i % channels, block + lane)) split[i / vector] |= 1U << lane / lanes;
  }
}

// The fewest pixels that nearly fill whole vectors.
static size_t period_pixels(size_t channels, size_t vector) {
  size_t pixels = 1;
  while (xnn_round_up(pixels * channels, vector) * 15 > pixels * channels * 16) pixels *= 2;
  return pixels;
}

xnn_result xnn_pack_quantized_filter(struct xnn_conv* conv, struct xnn_quantized_filter* filter) {
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_quantized_depthwise_kernels* kernels = conv->op.kernels->quantized_depthwise;
  const size_t stride = d->stride[xnn_height], vector = 4 * kernels->lanes;
  filter->kernels = kernels;
  const size_t size = d->kernel[xnn_width];
  const bool common = d->kernel[xnn_height] == size && (size == 3 || size == 5) && stride <= 2;
  xnn_quantized_depthwise_fn* sliding = common ? kernels->sliding[size == 5][stride - 1] : nullptr;
  filter->slides = sliding != nullptr;
  filter->kernel = filter->slides ? sliding : kernels->any_window;
  filter->name = filter->slides ? kernels->sliding_name : kernels->name;
  filter->groups = !filter->slides || kernels->depth == 2 ? xnn_ceil_div(xnn_conv_taps(conv), kernels->depth)
                   : size == 3                            ? 3
                                                          : XNN_WIDE_GROUPS;
  filter->pixels = xnn_conv_expected_output(conv, xnn_width) == 1 ? 1 : period_pixels(d->output_channels, vector);
  filter->flip = xnn_sign_flip(d->input.type) ^ xnn_sign_flip(kernels->input_type);
  filter->padding = (uint8_t)d->input.zero_point ^ filter->flip;
  for (size_t c = 0; c < d->output_channels; c++) filter->overflows |= xnn_factor_overflows(factor_of(d, c));
  filter->lifted = filter->slides && !filter->overflows && can_lift(conv);

  const struct xnn_weight_format* format = &d->weight_format;
  const bool centred = format->type == xnn_i4 || format->zero_point == (format->type == xnn_u8 ? 128 : 0);
  const size_t sets = centred || kernels->depth == 2 ? 1 : 2;
  filter->block_count = xnn_ceil_div(filter->pixels * d->output_channels, vector);
  filter->block_bytes = (XNN_DEPTHWISE_HEADER_VECTORS + 4 * sets * filter->groups) * vector;
  const size_t sizes[] = {d->output_channels, filter->pixels, filter->groups, xnn_conv_taps(conv)};
  const struct sources sources = {conv, filter};
  const struct xnn_weight_source source = xnn_conv_weights(conv);
  const struct xnn_packing packing = {.format = filter->name,
                                      .sources = {{sizes, sizeof sizes}},
                                      .size = xnn_times(filter->block_count, filter->block_bytes + 1),
                                      .pack = pack,
                                      .state = &sources};
  XNN_TRY(xnn_acquire_packed(&conv->op, &source, packing, &filter->blocks));
  filter->split = xnn_at(filter->blocks, filter->block_count * filter->block_bytes);
  return xnn_ok;
}
