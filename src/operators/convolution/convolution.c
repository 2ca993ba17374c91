// The operator classes: shapes, fusion and the choice of algorithm.
#include "src/operators/convolution/convolution.h"

#include "src/operators/convolution/integer_weights.h"

// The first that suits is taken; the last suits all.
static const struct xnn_conv_algorithm* const algorithms[] = {
    &xnn_transposed_algorithm,      &xnn_depthwise_algorithm,        &xnn_quantized_depthwise_algorithm,
    &xnn_winograd_algorithm,        &xnn_integer_winograd_algorithm, &xnn_sparse_algorithm,
    &xnn_dynamic_windows_algorithm, &xnn_direct_algorithm,
};

static void unfuse(xnn_operator* op) {
  struct xnn_conv* conv = (struct xnn_conv*)op;
  memset(conv->fused_before, 0, sizeof conv->fused_before);
  memset(conv->fused_after, 0, sizeof conv->fused_after);
  conv->post = xnn_post_of(conv->d.output, conv->d.activation, 1);
}

static xnn_result create_algorithm(struct xnn_conv* conv) {
  const struct xnn_conv_algorithm* const* algorithm = algorithms;
  while (!(*algorithm)->suits(conv)) algorithm++;
  conv->algorithm = *algorithm;
  XNN_ALLOCATED(conv->state = xnn_heap_zeroed(&conv->op.heap, 1, conv->algorithm->state_size));
  return conv->algorithm->create(conv);
}

static xnn_result create(struct xnn_conv* conv) {
  XNN_TRY(xnn_conv_normalize(conv));
  unfuse(&conv->op);
  float* floats;
  XNN_TRY(xnn_dequantize_if_faster(conv, &floats));
  const xnn_result result = create_algorithm(conv);
  xnn_release(conv->op.context, floats);
  return result;
}

static xnn_result create_convolution(xnn_operator* op, const void* descriptor) {
  struct xnn_conv* conv = (struct xnn_conv*)op;
  conv->d = *(const struct xnn_convolution*)descriptor;
  while (conv->spatial_rank < xnn_axes && conv->d.kernel[conv->spatial_rank] != 0) conv->spatial_rank++;
  XNN_REQUIRE(conv->spatial_rank != 0, "kernel[0] is 0");
  return create(conv);
}

static xnn_result create_transposed(xnn_operator* op, const void* descriptor) {
  ((struct xnn_conv*)op)->transposed = true;
  return create_convolution(op, descriptor);
}

static xnn_result create_fully_connected(xnn_operator* op, const void* descriptor) {
  struct xnn_conv* conv = (struct xnn_conv*)op;
  const struct xnn_fully_connected* d = descriptor;
  conv->d = (struct xnn_convolution){.input = d->input,
                                     .output = d->output,
                                     .input_channels = d->input_channels,
                                     .output_channels = d->output_channels,
                                     .weights = d->weights,
                                     .bias = d->bias,
                                     .weight_format = d->weight_format,
                                     .activation = d->activation,
                                     .expected_size = {d->expected_rows}};
  return create(conv);
}

struct xnn_product xnn_conv_product(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const bool output_first = d->weight_format.layout == xnn_weights_output_first;
  size_t expected_rows = 1;
  for (size_t a = 0; a < xnn_axes; a++) expected_rows = xnn_times(expected_rows, xnn_conv_expected_output(conv, a));
  return (struct xnn_product){.context = conv->op.context,
                              .input = d->input,
                              .output = d->output,
                              .weight_format = d->weight_format,
                              .weights = d->weights,
                              .groups = d->groups,
                              .n = d->output_channels / d->groups,
                              .n_stride = output_first ? xnn_conv_taps(conv) * (d->input_channels / d->groups) : 1,
                              .k_stride = output_first ? 1 : d->output_channels,
                              .expected_rows = expected_rows != 0 || conv->spatial_rank == 0 ? expected_rows : 1024,
                              .transient = conv->transient};
}

struct xnn_weight_source xnn_conv_weights(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const size_t count = d->output_channels * xnn_conv_taps(conv) * (d->input_channels / d->groups);
  return (struct xnn_weight_source){d->input, d->output, &d->weight_format, d->weights,
                                    d->bias,  count,     d->output_channels};
}

struct xnn_patch xnn_conv_patch(const struct xnn_conv* conv, const struct xnn_product* product) {
  return (struct xnn_patch){.axes = {conv->axes[0], conv->axes[1], conv->axes[2]},
                            .block = {1, 1, 1},
                            .channels = conv->d.input_channels,
                            .element_size = xnn_type_size(product->input.type),
                            .pixel_stride = conv->input_stride,
                            .staged_element_size = product->staged_element_size,
                            .staged = product->must_stage};
}

static xnn_result axes_of(const struct xnn_conv* conv, const struct xnn_tensor* input, bool fused,
                          struct xnn_axis axes[xnn_axes]) {
  size_t size[xnn_axes] = {1, 1, xnn_rows(input)};
  for (size_t a = 0; a < conv->spatial_rank; a++) size[xnn_axes - conv->spatial_rank + a] = input->shape[1 + a];
  return xnn_conv_geometry(conv, size, fused, axes);
}

static xnn_result check_transient_inputs(const struct xnn_conv* conv, const struct xnn_tensor* inputs, size_t count) {
  XNN_REQUIRE(conv->transient == (count > 1), "weights is %s, but input_count is %zu",
              conv->transient ? "NULL" : "given", count);
  const size_t sizes[] = {0, xnn_conv_weights(conv).weight_count, conv->d.output_channels};
  for (size_t i = 1; i < count; i++) {
    XNN_REQUIRE(xnn_elements(&inputs[i]) == sizes[i], "inputs[%zu] has the shape %s, but %zu elements are needed", i,
                xnn_shape_text(&inputs[i]).text, sizes[i]);
  }
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const size_t rank = conv->spatial_rank;
  XNN_REQUIRE(rank == 0 ? inputs->rank != 0 : inputs->rank == rank + 2, "the rank of inputs[0] is %zu, not %zu",
              inputs->rank, rank + 2);
  XNN_REQUIRE(xnn_channels(inputs) == conv->d.input_channels, "inputs[0] has the shape %s, but input_channels is %zu",
              xnn_shape_text(inputs).text, conv->d.input_channels);
  XNN_TRY(check_transient_inputs(conv, inputs, count));
  struct xnn_axis axes[xnn_axes];
  XNN_TRY(axes_of(conv, inputs, false, axes));
  xnn_copy_shape(inputs, output);
  for (size_t a = 0; a < rank; a++) output->shape[1 + a] = axes[xnn_axes - rank + a].output;
  output->shape[output->rank - 1] = conv->d.output_channels;
  return xnn_ok;
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct xnn_conv* conv = (struct xnn_conv*)op;
  for (size_t i = 1; conv->transient && i < count; i++) {
    XNN_SUPPORT(xnn_is_dense(&inputs[i]), "inputs[%zu] has a channel_stride, which weights and bias cannot", i);
  }
  conv->has_bias_input = conv->transient && count > 2;
  XNN_TRY(axes_of(conv, inputs, true, conv->axes));
  conv->images = conv->spatial_rank != 0 ? inputs->shape[0] : 1;
  conv->input_stride = xnn_row_stride(inputs);
  xnn_plan_post(&conv->post, inputs, output, &op->plan);
  op->plan.reads = conv->transient ? nullptr : xnn_conv_reads;
  op->plan.operations =
      2.0 * (double)xnn_rows(conv->transposed ? inputs : output) * (double)xnn_conv_weights(conv).weight_count;
  return conv->algorithm->plan(conv);
}

static bool fuse_padding(struct xnn_conv* conv, const struct xnn_pad* pad) {
  const size_t rank = conv->spatial_rank;
  if (conv->algorithm == &xnn_sparse_algorithm) return false;
  if (rank == 0 || conv->transposed || pad->mode != xnn_pad_constant || pad->value != 0) return false;
  if (pad->before[0] + pad->after[0] + pad->before[rank + 1] + pad->after[rank + 1] != 0) return false;
  for (size_t a = 0; a < rank; a++) {
    conv->fused_before[xnn_axes - rank + a] += pad->before[1 + a];
    conv->fused_after[xnn_axes - rank + a] += pad->after[1 + a];
  }
  return true;
}

static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  struct xnn_conv* conv = (struct xnn_conv*)op;
  if (conv->transient) return false;
  return fusion->kind == xnn_fuse_padding ? fuse_padding(conv, fusion->pad)
                                          : xnn_fuse_any_post(op, &conv->post, fusion);
}

static void adopt_weights(struct xnn_weight_format* format, const struct xnn_format* inputs, size_t count) {
  if (count > 1) {
    format->type = inputs[1].type;
    format->scale = inputs[1].scale;
    format->zero_point = inputs[1].zero_point;
  }
  if (count > 2) format->bias_type = inputs[2].type;
}

static xnn_result adopt_convolution(void* descriptor, const struct xnn_format* inputs, size_t count,
                                    struct xnn_format output) {
  struct xnn_convolution* d = descriptor;
  d->input = inputs[0];
  d->output = output;
  adopt_weights(&d->weight_format, inputs, count);
  return xnn_ok;
}

static xnn_result adopt_fully_connected(void* descriptor, const struct xnn_format* inputs, size_t count,
                                        struct xnn_format output) {
  struct xnn_fully_connected* d = descriptor;
  d->input = inputs[0];
  d->output = output;
  adopt_weights(&d->weight_format, inputs, count);
  return xnn_ok;
}

#define SHARED_MEMBERS                                                                                           \
  .size = sizeof(struct xnn_conv), .min_inputs = 1, .max_inputs = 3, .infer = infer, .plan = plan, .fuse = fuse, \
  .unfuse = unfuse

const struct xnn_operator_class xnn_convolution_class = {.name = "convolution",
                                                         .descriptor_size = sizeof(struct xnn_convolution),
                                                         .adopt = adopt_convolution,
                                                         .create = create_convolution,
                                                         SHARED_MEMBERS};

const struct xnn_operator_class xnn_transposed_convolution_class = {.name = "transposed_convolution",
                                                                    .descriptor_size = sizeof(struct xnn_convolution),
                                                                    .adopt = adopt_convolution,
                                                                    .create = create_transposed,
                                                                    SHARED_MEMBERS};

const struct xnn_operator_class xnn_fully_connected_class = {.name = "fully_connected",
                                                             .descriptor_size = sizeof(struct xnn_fully_connected),
                                                             .adopt = adopt_fully_connected,
                                                             .create = create_fully_connected,
                                                             SHARED_MEMBERS};
