// A lowering turns one node of the host into nodes of an xnn graph. lowerings.c has the table that picks it.
#ifndef XNN_DELEGATE_LOWERINGS_H_
#define XNN_DELEGATE_LOWERINGS_H_

#include "delegate/builder.h"

// The node has the inputs that its row of the table demands and, unless it is an assignment, an output.
typedef void lowering(struct builder* b, const struct node* node);

void xnn_apply_lowering(struct builder* b, const struct node* node);

// Which of a lowering's functions the table names for the node.
int xnn_node_function(const struct node* node);

// lower_weighted.c
lowering xnn_lower_conv_2d, xnn_lower_depthwise_conv_2d, xnn_lower_conv_3d, xnn_lower_transpose_conv,
    xnn_lower_conv_3d_transpose, xnn_lower_transpose_conv_bias, xnn_lower_fully_connected, xnn_lower_batch_matmul;

// lower_arithmetic.c
lowering xnn_lower_unary, xnn_lower_clamp, xnn_lower_leaky_relu, xnn_lower_gelu, xnn_lower_cast, xnn_lower_quantize,
    xnn_lower_dequantize, xnn_lower_binary, xnn_lower_unscaled_binary, xnn_lower_activated_binary, xnn_lower_ordering,
    xnn_lower_add_n, xnn_lower_select, xnn_lower_select_v2, xnn_lower_reduction, xnn_lower_arg_reduction,
    xnn_lower_softmax, xnn_lower_log_softmax, xnn_lower_l2_normalization;

// lower_images.c
lowering xnn_lower_pool, xnn_lower_l2_pool, xnn_lower_pool_with_arg_max, xnn_lower_unpool, xnn_lower_resize,
    xnn_lower_depth_shuffle, xnn_lower_space_to_batch, xnn_lower_batch_to_space;

// lower_movement.c
lowering xnn_lower_reshape, xnn_lower_squeeze, xnn_lower_expand_dims, xnn_lower_transpose, xnn_lower_slice,
    xnn_lower_strided_slice, xnn_lower_split, xnn_lower_split_v, xnn_lower_unpack, xnn_lower_reverse,
    xnn_lower_update_slice, xnn_lower_concatenation, xnn_lower_pack, xnn_lower_pad, xnn_lower_mirror_pad,
    xnn_lower_tile, xnn_lower_broadcast_to;

// lower_indexing.c
lowering xnn_lower_gather, xnn_lower_gather_nd, xnn_lower_embedding_lookup, xnn_lower_one_hot, xnn_lower_shape,
    xnn_lower_rank, xnn_lower_broadcast_args, xnn_lower_fill, xnn_lower_zeros_like, xnn_lower_range, xnn_lower_densify;

// lower_sequences.c
lowering xnn_lower_sequence_lstm, xnn_lower_lstm, xnn_lower_rfft_2d, xnn_lower_attention, xnn_lower_composite,
    xnn_lower_var_handle, xnn_lower_read_variable, xnn_lower_assign_variable;

// lower_detection.c
lowering xnn_lower_detection;

enum clamp_kind { clamp_relu, clamp_relu6, clamp_n1_to_1, clamp_0_to_1 };

// ---- Pieces that several lowerings share ----------------------------------------------------------------------------

static const struct xnn_format plain_f32 = {.type = xnn_f32}, plain_i32 = {.type = xnn_i32},
                               plain_bool = {.type = xnn_bool};

struct xnn_activation xnn_read_activation(struct builder* b, enum tflite_activation activation);
enum xnn_padding xnn_read_padding(struct builder* b, enum tflite_padding padding);

// Refuses a size below 1, where 0 would mean xnn's default.
size_t xnn_read_size(struct builder* b, int64_t size);

// Counts an axis from the front.
size_t xnn_read_axis(struct builder* b, int64_t axis, size_t rank);

// The value of a constant that holds one integer.
int xnn_read_integer(struct builder* b, const struct tensor* tensor);

// The i32 form of a tensor that is known at setup, for use as a shape operand.
struct tensor* xnn_shape_operand(struct builder* b, struct tensor* tensor);

// The zero point that all channels of `weights` share.
int32_t xnn_read_zero_point(struct builder* b, const struct tensor* weights);

// Widens a constant that has several scales or 4 bits to f32: all of it, or only `rows` if that is not NULL.
void xnn_emit_dequantized(struct builder* b, const struct tensor* stored, struct tensor* rows, struct tensor* output);

// Repeats `input` by the counts `values`, or broadcasts it to that shape.
struct tensor* xnn_emit_tile(struct builder* b, bool broadcast, struct tensor* input, struct tensor* values,
                             struct tensor* output);

static inline struct tensor* new_like(struct builder* b, const struct tensor* tensor) {
  return xnn_new_tensor(b, tensor->format);
}

static inline struct tensor* emit_unary(struct builder* b, enum xnn_unary_function function, struct tensor* input,
                                        struct tensor* output) {
  return xnn_emit(b, xnn_kind_unary, &(struct xnn_unary){.function = function}, INPUTS(input), output);
}

static inline struct tensor* emit_binary(struct builder* b, enum xnn_binary_function function, struct tensor* first,
                                         struct tensor* second, struct tensor* output) {
  return xnn_emit(b, xnn_kind_binary, &(struct xnn_binary){.function = function}, INPUTS(first, second), output);
}

static inline struct tensor* emit_reshape(struct builder* b, struct xnn_reshape reshape, struct tensor* input,
                                          struct tensor* output) {
  return xnn_emit(b, xnn_kind_reshape, &reshape, INPUTS(input), output);
}

static inline struct tensor* emit_copy(struct builder* b, struct tensor* input, struct tensor* output) {
  return emit_reshape(b, (struct xnn_reshape){.mode = xnn_reshape_expand}, input, output);
}

static inline struct tensor* emit_expand(struct builder* b, int64_t axis, struct tensor* input, struct tensor* output) {
  return emit_reshape(b, (struct xnn_reshape){.mode = xnn_reshape_expand, .count = 1, .values = {axis}}, input, output);
}

static inline struct tensor* emit_squeeze(struct builder* b, int64_t axis, struct tensor* input,
                                          struct tensor* output) {
  const struct xnn_reshape squeeze = {.mode = xnn_reshape_squeeze, .count = 1, .values = {axis}};
  return emit_reshape(b, squeeze, input, output);
}

static inline struct tensor* as_i32(struct builder* b, struct tensor* integers) {
  if (integers->format.type == xnn_i32) return integers;
  return emit_unary(b, xnn_fn_identity, integers, xnn_new_tensor(b, plain_i32));
}

#endif  // XNN_DELEGATE_LOWERINGS_H_
