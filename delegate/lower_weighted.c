// Convolutions and matrix products.
#include <math.h>

#include "delegate/lowerings.h"

// Weights and bias go either in the descriptor, as they are stored, or in as inputs.
struct weights {
  struct xnn_weight_format format;
  const void *data, *bias_data;
  struct tensor *input, *bias_input;
};

// The probe sees only the first scales.
static void check_scales(struct builder* b, const float* scales, size_t count) {
  bool valid = true;
  for (size_t i = 0; i < count; i++) valid &= scales[i] >= 0 && scales[i] < INFINITY;
  xnn_accept_if(b, valid, "a weight scale is negative or not finite");
}

static void read_block_scales(struct builder* b, const struct tensor* weights, struct xnn_weight_format* format) {
  const struct tensor* scales = weights->block_scales;
  xnn_accept_if(b, weights->rank == 2 && format->layout == xnn_weights_output_first, "only matrices may have blocks");
  xnn_accept_if(b, weights->shape[1] % weights->block_size == 0, "the blocks do not divide a row");
  xnn_accept_if(b, scales->constant && element_count(scales) == element_count(weights) / weights->block_size,
                "the scales do not match the blocks");
  if (refused(b)) return;
  format->block_size = weights->block_size;
  format->scales = xnn_constant_floats(b, scales);
}

static struct xnn_weight_format read_weight_format(struct builder* b, const struct tensor* weights,
                                                   enum xnn_weight_layout layout, size_t output_axis) {
  struct xnn_weight_format format = {.type = weights->format.type,
                                     .layout = layout,
                                     .scale = weights->format.scale,
                                     .zero_point = xnn_read_zero_point(b, weights)};
  if (weights->block_scales) read_block_scales(b, weights, &format);
  if (weights->channel_scales) {
    xnn_accept_if(b, (size_t)weights->channel_scales->axis == output_axis, "the scales are not by output channel");
    format.scales = weights->channel_scales->scales->data;
    check_scales(b, format.scales, weights->channel_scales->scales->size);
  }
  return format;
}

static struct weights read_weights(struct builder* b, const struct tensor* input, struct tensor* weights,
                                   struct tensor* bias, enum xnn_weight_layout layout, size_t rank) {
  const size_t output_axis = layout == xnn_weights_output_first ? 0 : rank - 1;
  xnn_accept_if(b, !weights->flaw, weights->flaw);
  xnn_accept_if(b, weights->rank == rank && element_count(weights), "the weights are empty or of the wrong rank");
  xnn_accept_if(b, !weights->dynamic_axes, "the shape of the weights may change");
  if (bias) {
    xnn_accept_if(b, element_count(bias) == weights->shape[output_axis], "the bias does not match the weights");
    xnn_accept_if(b, is_float(input) ? is_float(bias) : bias->format.type == xnn_i32, "the bias has the wrong type");
  }
  if (refused(b)) return (struct weights){};

  const struct tensor *stored = xnn_stored_constant(weights), *stored_bias = xnn_stored_constant(bias);
  const bool constant = stored && (!bias || stored_bias);
  const struct tensor* typed_bias = constant ? stored_bias : bias;
  struct weights result = {.format = read_weight_format(b, constant ? stored : weights, layout, output_axis)};
  if (typed_bias && is_float(typed_bias)) result.format.bias_type = typed_bias->format.type;
  // Early converters stored dynamic-range weights as signed bytes in a tensor of u8.
  if (is_float(input) && result.format.type == xnn_u8) {
    xnn_accept_if(b, constant && !result.format.zero_point, "u8 weights on float data are computed or asymmetric");
    result.format.type = xnn_i8;
  }
  if (constant) {
    result.data = xnn_constant_data(b, stored);
    result.bias_data = bias ? xnn_constant_data(b, stored_bias) : nullptr;
  } else {
    result.input = weights;
    result.bias_input = bias;
  }
  return result;
}

// ---- Convolutions ---------------------------------------------------------------------------------------------------

static void emit_convolution(struct builder* b, enum xnn_kind kind, struct xnn_convolution* d, struct weights weights,
                             struct tensor* input, struct tensor* output) {
  d->weights = weights.data;
  d->bias = weights.bias_data;
  d->weight_format = weights.format;
  xnn_emit(b, kind, d, INPUTS(input, weights.input, weights.bias_input), output);
}

// What all 2-D convolutions share. Their weights are [O][H][W][I], or [1][H][W][O] if depthwise.
static struct xnn_convolution describe_2d(struct builder* b, const struct tensor* weights, enum tflite_padding padding,
                                          int stride_height, int stride_width) {
  return (struct xnn_convolution){.kernel = {weights->shape[1], weights->shape[2]},
                                  .stride = {xnn_read_size(b, stride_height), xnn_read_size(b, stride_width)},
                                  .padding = xnn_read_padding(b, padding),
                                  .input_channels = weights->shape[3],
                                  .output_channels = weights->shape[0]};
}

// The weights do not say how many groups there are, so the input's channels have to.
static size_t read_channels(struct builder* b, const struct tensor* input, size_t usual) {
  const bool stated = input->rank == 4 && !(input->dynamic_axes & 1U << 3);
  return xnn_read_size(b, (int64_t)(stated ? input->shape[3] : usual));
}

void xnn_lower_conv_2d(struct builder* b, const struct node* node) {
  const struct tflite_conv_params* p = node->params;
  struct tensor *input = node->inputs[0], *filter = node->inputs[1];
  const struct weights weights = read_weights(b, input, filter, optional_input(node, 2), xnn_weights_output_first, 4);
  struct xnn_convolution d = describe_2d(b, filter, p->padding, p->stride_height, p->stride_width);
  d.dilation[0] = xnn_read_size(b, p->dilation_height);
  d.dilation[1] = xnn_read_size(b, p->dilation_width);
  d.activation = xnn_read_activation(b, p->activation);
  d.input_channels = read_channels(b, input, filter->shape[3]);
  if (refused(b)) return;
  d.groups = d.input_channels / filter->shape[3];
  xnn_accept_if(b, d.input_channels % filter->shape[3] == 0 && d.output_channels % d.groups == 0,
                "the channels do not divide into groups");
  emit_convolution(b, xnn_kind_convolution, &d, weights, input, node->outputs[0]);
}

void xnn_lower_depthwise_conv_2d(struct builder* b, const struct node* node) {
  const struct tflite_depthwise_params* p = node->params;
  struct tensor *input = node->inputs[0], *filter = node->inputs[1];
  const struct weights weights = read_weights(b, input, filter, optional_input(node, 2), xnn_weights_output_last, 4);
  struct xnn_convolution d = describe_2d(b, filter, p->padding, p->stride_height, p->stride_width);
  d.dilation[0] = xnn_read_size(b, p->dilation_height);
  d.dilation[1] = xnn_read_size(b, p->dilation_width);
  d.activation = xnn_read_activation(b, p->activation);
  d.output_channels = filter->shape[3];
  d.groups = d.input_channels =
      read_channels(b, input, p->depth_multiplier > 0 ? d.output_channels / p->depth_multiplier : 0);
  xnn_accept_if(b, filter->shape[0] == 1 && d.output_channels % d.groups == 0, "the weights do not match the input");
  emit_convolution(b, xnn_kind_convolution, &d, weights, input, node->outputs[0]);
}

static struct xnn_convolution describe_3d(struct builder* b, const struct tflite_conv_3d_params* p,
                                          const struct tensor* filter) {
  return (struct xnn_convolution){
      .kernel = {filter->shape[0], filter->shape[1], filter->shape[2]},
      .stride = {xnn_read_size(b, p->stride_depth), xnn_read_size(b, p->stride_height),
                 xnn_read_size(b, p->stride_width)},
      .dilation = {xnn_read_size(b, p->dilation_depth), xnn_read_size(b, p->dilation_height),
                   xnn_read_size(b, p->dilation_width)},
      .padding = xnn_read_padding(b, p->padding),
      .input_channels = filter->shape[3],
      .output_channels = filter->shape[4],
      .activation = xnn_read_activation(b, p->activation)};
}

void xnn_lower_conv_3d(struct builder* b, const struct node* node) {
  struct tensor *input = node->inputs[0], *filter = node->inputs[1];
  const struct weights weights = read_weights(b, input, filter, optional_input(node, 2), xnn_weights_output_last, 5);
  struct xnn_convolution d = describe_3d(b, node->params, filter);
  emit_convolution(b, xnn_kind_convolution, &d, weights, input, node->outputs[0]);
}

// Inputs: the output's shape, the weights, the data, and a bias.
static void emit_transposed(struct builder* b, struct xnn_convolution* d, struct weights weights, size_t axes,
                            const struct node* node) {
  struct tensor *shape = node->inputs[0], *output = node->outputs[0];
  int64_t size[XNN_MAX_RANK] = {};
  if (shape->constant) {
    xnn_accept_if(b, xnn_constant_integers(b, shape, axes + 2, size) == axes + 2, "the output's shape is too short");
  } else {
    // Converters compute the shape when only the batch is open.
    xnn_accept_if(b, output->rank == axes + 2 && output->dynamic_axes <= 1, "the output's size is not fixed");
    for (size_t i = 0; i < output->rank; i++) size[i] = (int64_t)output->shape[i];
    shape = xnn_shape_operand(b, shape);
    output = new_like(b, output);
  }
  for (size_t i = 0; i < axes; i++) d->output_size[i] = xnn_read_size(b, size[i + 1]);
  emit_convolution(b, xnn_kind_transposed_convolution, d, weights, node->inputs[2], output);
  // This fails the setup if the computed shape turns out to differ from the fixed one.
  if (output != node->outputs[0]) {
    xnn_emit(b, xnn_kind_reshape, &(struct xnn_reshape){}, INPUTS(output, shape), node->outputs[0]);
  }
}

void xnn_lower_transpose_conv(struct builder* b, const struct node* node) {
  const struct tflite_transpose_conv_params* p = node->params;
  struct tensor *filter = node->inputs[1], *input = node->inputs[2];
  const struct weights weights = read_weights(b, input, filter, optional_input(node, 3), xnn_weights_output_first, 4);
  struct xnn_convolution d = describe_2d(b, filter, p->padding, p->stride_height, p->stride_width);
  d.activation = xnn_read_activation(b, p->activation);
  emit_transposed(b, &d, weights, 2, node);
}

void xnn_lower_conv_3d_transpose(struct builder* b, const struct node* node) {
  // The weights are [D][H][W][O][I].
  struct tensor* filter = xnn_swap_last_axes(b, node->inputs[1]);
  const struct weights weights =
      read_weights(b, node->inputs[2], filter, optional_input(node, 3), xnn_weights_output_last, 5);
  struct xnn_convolution d = describe_3d(b, node->params, filter);
  emit_transposed(b, &d, weights, 3, node);
}

// MediaPipe's. Its options are the first three fields of TRANSPOSE_CONV's, and it has no input for the output's shape.
void xnn_lower_transpose_conv_bias(struct builder* b, const struct node* node) {
  const int* options = node->params;
  struct tensor *input = node->inputs[0], *filter = node->inputs[1], *output = node->outputs[0];
  if (!xnn_accept_if(b, node->custom_size >= 3 * sizeof(int), "its options are too short")) return;
  const struct weights weights = read_weights(b, input, filter, node->inputs[2], xnn_weights_output_first, 4);
  struct xnn_convolution d = describe_2d(b, filter, (enum tflite_padding)options[0], options[2], options[1]);
  // A size that follows from the input's stays right after a resize. Any other is taken from the file.
  for (size_t i = 0; i < 2 && d.padding == xnn_padding_same && input->rank == 4 && output->rank == 4; i++) {
    if (output->shape[i + 1] != input->shape[i + 1] * d.stride[i]) d.output_size[i] = output->shape[i + 1];
  }
  emit_convolution(b, xnn_kind_transposed_convolution, &d, weights, input, output);
}

// ---- Matrix products ------------------------------------------------------------------------------------------------

static void emit_fully_connected(struct builder* b, struct tensor* input, struct tensor* matrix, struct tensor* bias,
                                 enum xnn_weight_layout layout, struct xnn_activation activation,
                                 struct tensor* output) {
  const struct weights weights = read_weights(b, input, matrix, bias, layout, 2);
  const bool output_first = layout == xnn_weights_output_first;
  struct xnn_fully_connected d = {.input_channels = matrix->shape[output_first],
                                  .output_channels = matrix->shape[!output_first],
                                  .weights = weights.data,
                                  .bias = weights.bias_data,
                                  .weight_format = weights.format,
                                  .activation = activation};
  xnn_emit(b, xnn_kind_fully_connected, &d, INPUTS(input, weights.input, weights.bias_input), output);
}

void xnn_lower_fully_connected(struct builder* b, const struct node* node) {
  const struct tflite_fully_connected_params* p = node->params;
  struct tensor *input = node->inputs[0], *matrix = node->inputs[1], *output = node->outputs[0];
  xnn_accept_if(b, !p->shuffled_weights, "its weights are shuffled");
  // The user may give an input of the model any shape that divides into rows.
  const bool in_rows = input->producer && input->rank == 2 && input->shape[1] == matrix->shape[1];
  if (!p->keep_num_dims && !in_rows) {
    const struct xnn_reshape rows = {.count = 2, .values = {-1, (int64_t)matrix->shape[1]}};
    input = emit_reshape(b, rows, input, new_like(b, input));
  }
  // The host applies a fused tanh in its dynamic-range kernel.
  const bool with_tanh = p->activation == tflite_tanh && is_float(input) && !is_float(matrix);
  struct tensor* product = with_tanh ? new_like(b, output) : output;
  emit_fully_connected(b, input, matrix, optional_input(node, 2), xnn_weights_output_first,
                       xnn_read_activation(b, with_tanh ? tflite_linear : p->activation), product);
  if (with_tanh) emit_unary(b, xnn_fn_tanh, product, output);
}

void xnn_lower_batch_matmul(struct builder* b, const struct node* node) {
  const struct tflite_batch_matmul_params* p = node->params;
  struct tensor *first = node->inputs[0], *second = node->inputs[1];
  // Only a fully connected operator takes weights as they are stored: as f16, or with a scale for each column.
  const struct tensor* stored = xnn_stored_constant(second);
  if (stored && stored->rank == 2 && element_count(stored) && !stored->format.zero_point && !p->adjoint_x) {
    emit_fully_connected(b, first, second, nullptr, p->adjoint_y ? xnn_weights_output_first : xnn_weights_output_last,
                         (struct xnn_activation){}, node->outputs[0]);
    return;
  }
  if (is_float(first) && !is_float(second)) {
    xnn_accept_if(b, stored, "integer weights for float data are not constant");
    if (refused(b)) return;
    second = new_like(b, first);
    xnn_emit_dequantized(b, stored, nullptr, second);
  }
  struct xnn_batch_matmul d = {.transpose_input = p->adjoint_x, .transpose_second = p->adjoint_y};
  xnn_emit(b, xnn_kind_batch_matmul, &d, INPUTS(first, second), node->outputs[0]);
}
