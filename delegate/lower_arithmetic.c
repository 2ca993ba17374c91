// Elementwise operators, conversions and reductions.
#include <math.h>

#include "delegate/lowerings.h"

// The host's 16-bit kernels are fixed-point recipes that stray by many steps from the real result.
static void refuse_16_bit(struct builder* b, const struct node* node) {
  xnn_accept_if(b, node->inputs[0]->format.type != xnn_i16, "xnn has no 16-bit arithmetic");
}

static void emit_function(struct builder* b, const struct node* node, struct xnn_unary d) {
  refuse_16_bit(b, node);
  xnn_emit(b, xnn_kind_unary, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

void xnn_lower_unary(struct builder* b, const struct node* node) {
  emit_function(b, node, (struct xnn_unary){.function = (enum xnn_unary_function)xnn_node_function(node)});
}

void xnn_lower_clamp(struct builder* b, const struct node* node) {
  static const float bounds[][2] = {
      [clamp_relu] = {0, INFINITY}, [clamp_relu6] = {0, 6}, [clamp_n1_to_1] = {-1, 1}, [clamp_0_to_1] = {0, 1}};
  const float* bound = bounds[xnn_node_function(node)];
  emit_function(b, node, (struct xnn_unary){.activation = xnn_clamp(bound[0], bound[1])});
}

void xnn_lower_leaky_relu(struct builder* b, const struct node* node) {
  emit_function(b, node, (struct xnn_unary){.function = xnn_fn_leaky_relu, .alpha = *(const float*)node->params});
}

void xnn_lower_gelu(struct builder* b, const struct node* node) {
  const bool approximate = *(const bool*)node->params;
  emit_function(b, node, (struct xnn_unary){.function = approximate ? xnn_fn_gelu_tanh : xnn_fn_gelu});
}

// ---- Conversions ----------------------------------------------------------------------------------------------------

// Integer types by their range, each within those of a higher number; 0 for the others.
static int integer_width(enum xnn_type type) {
  return type == xnn_i8 || type == xnn_u8 ? 1 : type == xnn_i16 ? 2 : type == xnn_i32 || type == xnn_i64 ? 3 : 0;
}

void xnn_lower_cast(struct builder* b, const struct node* node) {
  const struct xnn_format from = node->inputs[0]->format, to = node->outputs[0]->format;
  xnn_accept_if(b, !from.scale && !to.scale, "it casts a tensor that has a scale");
  // The host wraps around where xnn saturates. From i64 to i32 is let through: models use it on indices and sizes.
  const int from_width = integer_width(from.type), to_width = integer_width(to.type);
  xnn_accept_if(b, !to_width || from.type == to.type || to_width > from_width || to_width == 3,
                "it casts to a narrower integer");
  emit_unary(b, xnn_fn_identity, node->inputs[0], node->outputs[0]);
}

void xnn_lower_quantize(struct builder* b, const struct node* node) {
  const struct xnn_format from = node->inputs[0]->format;
  xnn_accept_if(b, node->outputs[0]->format.scale && (from.scale || !integer_width(from.type)), "a scale is missing");
  emit_unary(b, xnn_fn_identity, node->inputs[0], node->outputs[0]);
}

void xnn_lower_dequantize(struct builder* b, const struct node* node) {
  struct tensor* input = node->inputs[0];
  if (input->constant && input->format.type != xnn_f16) {
    xnn_emit_dequantized(b, input, nullptr, node->outputs[0]);
    return;
  }
  xnn_accept_if(b, input->format.scale || !integer_width(input->format.type), "a scale is missing");
  emit_unary(b, xnn_fn_identity, input, node->outputs[0]);
}

// ---- Several inputs -------------------------------------------------------------------------------------------------

static void emit_pair(struct builder* b, const struct node* node, struct xnn_activation activation) {
  refuse_16_bit(b, node);
  struct xnn_binary d = {.function = (enum xnn_binary_function)xnn_node_function(node), .activation = activation};
  xnn_emit(b, xnn_kind_binary, &d, INPUTS(node->inputs[0], node->inputs[1]), node->outputs[0]);
}

void xnn_lower_binary(struct builder* b, const struct node* node) { emit_pair(b, node, (struct xnn_activation){}); }

// The host computes these on the stored integers.
void xnn_lower_unscaled_binary(struct builder* b, const struct node* node) {
  xnn_accept_if(b, !node->inputs[0]->format.scale && !node->inputs[1]->format.scale && !node->outputs[0]->format.scale,
                "it is quantised");
  xnn_lower_binary(b, node);
}

void xnn_lower_activated_binary(struct builder* b, const struct node* node) {
  emit_pair(b, node, xnn_read_activation(b, *(const enum tflite_activation*)node->params));
}

// The host orders quantised values by their bytes, or after a rough rescaling.
void xnn_lower_ordering(struct builder* b, const struct node* node) {
  const struct xnn_format format = node->inputs[0]->format, result = node->outputs[0]->format;
  xnn_accept_if(
      b, same_format(format, node->inputs[1]->format) && (result.type == xnn_bool || same_format(format, result)),
      "it compares values of different scales");
  xnn_lower_binary(b, node);
}

void xnn_lower_add_n(struct builder* b, const struct node* node) {
  struct tensor *sum = node->inputs[0], *output = node->outputs[0];
  xnn_accept_if(b, !output->format.scale, "it is quantised");
  for (size_t i = 1; i < node->input_count && xnn_accept_if(b, node->inputs[i], "an input is missing"); i++) {
    sum = emit_binary(b, xnn_fn_add, sum, node->inputs[i], i + 1 == node->input_count ? output : new_like(b, output));
  }
}

static void emit_select(struct builder* b, struct tensor* condition, const struct node* node) {
  xnn_accept_if(b, condition->format.type == xnn_bool, "the condition is not bool");
  xnn_emit(b, xnn_kind_select, &(struct xnn_select){}, INPUTS(condition, node->inputs[1], node->inputs[2]),
           node->outputs[0]);
}

void xnn_lower_select_v2(struct builder* b, const struct node* node) { emit_select(b, node->inputs[0], node); }

// Here a vector of conditions chooses along the first axis, not the last.
void xnn_lower_select(struct builder* b, const struct node* node) {
  struct tensor* condition = node->inputs[0];
  if (condition->rank == 1 && node->inputs[1]->rank > 1) {
    const struct xnn_reshape column = {
        .mode = xnn_reshape_expand, .count = node->inputs[1]->rank - 1, .values = {1, 2, 3, 4, 5}};
    condition = emit_reshape(b, column, condition, new_like(b, condition));
  }
  emit_select(b, condition, node);
}

// ---- Reductions -----------------------------------------------------------------------------------------------------

void xnn_lower_reduction(struct builder* b, const struct node* node) {
  struct tensor *input = node->inputs[0], *output = node->outputs[0];
  struct xnn_reduction d = {.function = (enum xnn_reduction_function)xnn_node_function(node),
                            .keep_axes = *(const bool*)node->params};
  refuse_16_bit(b, node);
  xnn_accept_if(b, d.function != xnn_fn_product || !input->format.scale, "a quantised product rounds at every factor");
  int64_t axes[2 * XNN_MAX_RANK];
  const size_t count = xnn_constant_integers(b, node->inputs[1], sizeof axes / sizeof *axes, axes);
  xnn_accept_if(b, input->rank || !count, "its input has no axes");
  uint32_t seen = 0;  // The host lets an axis be named twice.
  for (size_t i = 0; i < count; i++) seen |= 1U << xnn_read_axis(b, axes[i], input->rank);
  for (int axis = 0; axis < XNN_MAX_RANK; axis++) {
    if (seen >> axis & 1) d.axes[d.axis_count++] = axis;
  }
  if (count) {
    xnn_emit(b, xnn_kind_reduction, &d, INPUTS(input), output);
  } else {
    emit_copy(b, input, output);
  }
}

void xnn_lower_arg_reduction(struct builder* b, const struct node* node) {
  struct xnn_reduction d = {.function = (enum xnn_reduction_function)xnn_node_function(node),
                            .axis_count = 1,
                            .axes = {xnn_read_integer(b, node->inputs[1])}};
  xnn_emit(b, xnn_kind_reduction, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

void xnn_lower_softmax(struct builder* b, const struct node* node) {
  struct xnn_softmax d = {.beta = *(const float*)node->params};
  refuse_16_bit(b, node);
  xnn_accept_if(b, d.beta > 0, "beta is not positive");
  xnn_emit(b, xnn_kind_softmax, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

void xnn_lower_log_softmax(struct builder* b, const struct node* node) {
  refuse_16_bit(b, node);
  xnn_emit(b, xnn_kind_softmax, &(struct xnn_softmax){.log = true}, INPUTS(node->inputs[0]), node->outputs[0]);
}

void xnn_lower_l2_normalization(struct builder* b, const struct node* node) {
  xnn_accept_if(b, *(const enum tflite_activation*)node->params == tflite_linear, "it has a fused activation");
  struct xnn_normalization d = {.function = xnn_norm_l2, .epsilon = 1e-6F};  // The host's.
  xnn_emit(b, xnn_kind_normalization, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}
