// Pooling, resizing, and shuffles between space, depth and batch.
#include "delegate/lowerings.h"

static struct xnn_pooling describe_pooling(struct builder* b, const struct node* node,
                                           enum xnn_pooling_function function) {
  const struct tflite_pool_params* p = node->params;
  if (!xnn_accept_if(b, node->code != tflite_code_custom || node->custom_size >= sizeof *p, "it lacks its options")) {
    return (struct xnn_pooling){};
  }
  return (struct xnn_pooling){.function = function,
                              .kernel = {xnn_read_size(b, p->filter_height), xnn_read_size(b, p->filter_width)},
                              .stride = {xnn_read_size(b, p->stride_height), xnn_read_size(b, p->stride_width)},
                              .padding = xnn_read_padding(b, p->padding),
                              .activation = xnn_read_activation(b, p->activation)};
}

void xnn_lower_pool(struct builder* b, const struct node* node) {
  struct xnn_pooling d = describe_pooling(b, node, (enum xnn_pooling_function)xnn_node_function(node));
  // The host pools the bytes, whatever the scales say.
  xnn_accept_if(b, same_format(node->inputs[0]->format, node->outputs[0]->format), "it changes the scale");
  xnn_emit(b, xnn_kind_pooling, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

void xnn_lower_l2_pool(struct builder* b, const struct node* node) {
  struct tensor* input = node->inputs[0];
  xnn_accept_if(b, input->format.type == xnn_f32, "it is not of f32");
  struct xnn_pooling average = describe_pooling(b, node, xnn_pool_average);
  struct xnn_unary root = {.function = xnn_fn_sqrt, .activation = average.activation};
  average.activation.enabled = false;
  struct tensor* squares = emit_unary(b, xnn_fn_square, input, new_like(b, input));
  struct tensor* mean = xnn_emit(b, xnn_kind_pooling, &average, INPUTS(squares), new_like(b, input));
  xnn_emit(b, xnn_kind_unary, &root, INPUTS(mean), node->outputs[0]);
}

// MediaPipe's pair, which passes positions as f32.
void xnn_lower_pool_with_arg_max(struct builder* b, const struct node* node) {
  if (!xnn_accept_if(b, node->output_count == 2, "it does not have two outputs")) return;
  struct xnn_pooling maximum = describe_pooling(b, node, xnn_pool_max);
  struct xnn_pooling position = describe_pooling(b, node, xnn_pool_arg_max);
  position.activation.enabled = false;
  xnn_emit(b, xnn_kind_pooling, &maximum, INPUTS(node->inputs[0]), node->outputs[0]);
  xnn_emit(b, xnn_kind_pooling, &position, INPUTS(node->inputs[0]), node->outputs[1]);
}

void xnn_lower_unpool(struct builder* b, const struct node* node) {
  struct xnn_pooling d = describe_pooling(b, node, xnn_pool_unpool);
  xnn_emit(b, xnn_kind_pooling, &d, INPUTS(node->inputs[0], node->inputs[1]), node->outputs[0]);
}

void xnn_lower_resize(struct builder* b, const struct node* node) {
  const struct tflite_resize_params* p = node->params;
  struct xnn_resize d = {.size = {1, 1},
                         .nearest = xnn_node_function(node),
                         .align_corners = p->align_corners,
                         .half_pixel_centers = p->half_pixel_centers,
                         .fixed_point = node->inputs[0]->format.type == xnn_i8};
  struct tensor* size = node->inputs[1]->constant ? nullptr : xnn_shape_operand(b, node->inputs[1]);
  if (!size) {
    int64_t values[2] = {};
    xnn_constant_integers(b, node->inputs[1], 2, values);
    for (size_t i = 0; i < 2; i++) d.size[i] = xnn_read_size(b, values[i]);
  }
  xnn_emit(b, xnn_kind_resize, &d, INPUTS(node->inputs[0], size), node->outputs[0]);
}

void xnn_lower_depth_shuffle(struct builder* b, const struct node* node) {
  const size_t block = xnn_read_size(b, *(const int*)node->params);
  struct xnn_shuffle d = {.function = (enum xnn_shuffle_function)xnn_node_function(node), .block = {block, block}};
  xnn_emit(b, xnn_kind_shuffle, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

// The blocks and margins of a shuffle between space and batch, on one or two spatial axes.
struct batch_shuffle {
  size_t axes;
  int64_t block[2];
  int64_t margins[2][2];
};

static struct batch_shuffle read_batch_shuffle(struct builder* b, const struct node* node) {
  struct batch_shuffle shuffle = {.block = {1, 1}};
  int64_t margins[4] = {};
  shuffle.axes = xnn_constant_integers(b, node->inputs[1], 2, shuffle.block);
  const size_t count = xnn_constant_integers(b, node->inputs[2], 4, margins);
  xnn_accept_if(b, shuffle.axes && count == 2 * shuffle.axes, "the blocks and margins do not match");
  for (size_t i = 0; i < 4; i++) {
    xnn_accept_if(b, margins[i] >= 0, "a margin is negative");
    shuffle.margins[i / 2][i % 2] = margins[i];
  }
  return shuffle;
}

static struct tensor* emit_batch_shuffle(struct builder* b, enum xnn_shuffle_function function,
                                         const struct batch_shuffle* shuffle, struct tensor* input,
                                         struct tensor* output) {
  struct xnn_shuffle d = {.function = function,
                          .block = {xnn_read_size(b, shuffle->block[0]), xnn_read_size(b, shuffle->block[1])}};
  if (shuffle->axes == 2) return xnn_emit(b, xnn_kind_shuffle, &d, INPUTS(input), output);
  struct tensor* image = emit_expand(b, 2, input, new_like(b, input));
  return emit_squeeze(b, 2, xnn_emit(b, xnn_kind_shuffle, &d, INPUTS(image), new_like(b, input)), output);
}

void xnn_lower_space_to_batch(struct builder* b, const struct node* node) {
  const struct batch_shuffle shuffle = read_batch_shuffle(b, node);
  struct xnn_pad pad = {.before = {0, shuffle.margins[0][0], shuffle.margins[1][0]},
                        .after = {0, shuffle.margins[0][1], shuffle.margins[1][1]}};
  struct tensor* padded = xnn_emit(b, xnn_kind_pad, &pad, INPUTS(node->inputs[0]), new_like(b, node->inputs[0]));
  emit_batch_shuffle(b, xnn_shuffle_space_to_batch, &shuffle, padded, node->outputs[0]);
}

void xnn_lower_batch_to_space(struct builder* b, const struct node* node) {
  const struct batch_shuffle shuffle = read_batch_shuffle(b, node);
  struct tensor* input = node->inputs[0];
  struct tensor* whole = emit_batch_shuffle(b, xnn_shuffle_batch_to_space, &shuffle, input, new_like(b, input));
  if (refused(b)) return;
  struct xnn_slice crop = {.count = shuffle.axes + 1, .step = {1, 1, 1}, .begin_mask = 1, .end_mask = 1};
  for (size_t i = 0; i < shuffle.axes; i++) {
    crop.begin[i + 1] = shuffle.margins[i][0];
    crop.end[i + 1] = -shuffle.margins[i][1];
    if (!shuffle.margins[i][1]) crop.end_mask |= 2U << i;
  }
  xnn_emit(b, xnn_kind_slice, &crop, INPUTS(whole), node->outputs[0]);
}
