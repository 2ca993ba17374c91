// The table of lowerings, and the readers of parameters that they share.
#include "delegate/lowerings.h"

#include <limits.h>
#include <math.h>
#include <string.h>

struct row {
  const char* name;
  lowering* lower;
  size_t required_inputs;
  int function;
};

// By the operator codes of TFLite's schema. Common operators that have no lowering are here for their names.
static const struct row builtins[] = {
    [0] = {"ADD", xnn_lower_activated_binary, 2, xnn_fn_add},
    [1] = {"AVERAGE_POOL_2D", xnn_lower_pool, 1, xnn_pool_average},
    [2] = {"CONCATENATION", xnn_lower_concatenation, 1, 0},
    [3] = {"CONV_2D", xnn_lower_conv_2d, 2, 0},
    [4] = {"DEPTHWISE_CONV_2D", xnn_lower_depthwise_conv_2d, 2, 0},
    [5] = {"DEPTH_TO_SPACE", xnn_lower_depth_shuffle, 1, xnn_shuffle_depth_to_space},
    [6] = {"DEQUANTIZE", xnn_lower_dequantize, 1, 0},
    [7] = {"EMBEDDING_LOOKUP", xnn_lower_embedding_lookup, 2, 0},
    [8] = {"FLOOR", xnn_lower_unary, 1, xnn_fn_floor},
    [9] = {"FULLY_CONNECTED", xnn_lower_fully_connected, 2, 0},
    [11] = {"L2_NORMALIZATION", xnn_lower_l2_normalization, 1, 0},
    [12] = {"L2_POOL_2D", xnn_lower_l2_pool, 1, 0},
    [13] = {.name = "LOCAL_RESPONSE_NORMALIZATION"},
    [14] = {"LOGISTIC", xnn_lower_unary, 1, xnn_fn_sigmoid},
    [16] = {"LSTM", xnn_lower_lstm, 1, 0},
    [17] = {"MAX_POOL_2D", xnn_lower_pool, 1, xnn_pool_max},
    [18] = {"MUL", xnn_lower_activated_binary, 2, xnn_fn_multiply},
    [19] = {"RELU", xnn_lower_clamp, 1, clamp_relu},
    [20] = {"RELU_N1_TO_1", xnn_lower_clamp, 1, clamp_n1_to_1},
    [21] = {"RELU6", xnn_lower_clamp, 1, clamp_relu6},
    [22] = {"RESHAPE", xnn_lower_reshape, 1, 0},
    [23] = {"RESIZE_BILINEAR", xnn_lower_resize, 2, false},
    [25] = {"SOFTMAX", xnn_lower_softmax, 1, 0},
    [26] = {"SPACE_TO_DEPTH", xnn_lower_depth_shuffle, 1, xnn_shuffle_space_to_depth},
    [27] = {.name = "SVDF"},
    [28] = {"TANH", xnn_lower_unary, 1, xnn_fn_tanh},
    [34] = {"PAD", xnn_lower_pad, 2, 0},
    [35] = {.name = "UNIDIRECTIONAL_SEQUENCE_RNN"},
    [36] = {"GATHER", xnn_lower_gather, 2, 0},
    [37] = {"BATCH_TO_SPACE_ND", xnn_lower_batch_to_space, 3, 0},
    [38] = {"SPACE_TO_BATCH_ND", xnn_lower_space_to_batch, 3, 0},
    [39] = {"TRANSPOSE", xnn_lower_transpose, 2, 0},
    [40] = {"MEAN", xnn_lower_reduction, 2, xnn_fn_mean},
    [41] = {"SUB", xnn_lower_activated_binary, 2, xnn_fn_subtract},
    [42] = {"DIV", xnn_lower_activated_binary, 2, xnn_fn_divide},
    [43] = {"SQUEEZE", xnn_lower_squeeze, 1, 0},
    [44] = {"UNIDIRECTIONAL_SEQUENCE_LSTM", xnn_lower_sequence_lstm, 1, 0},
    [45] = {"STRIDED_SLICE", xnn_lower_strided_slice, 4, 0},
    [47] = {"EXP", xnn_lower_unary, 1, xnn_fn_exp},
    [48] = {.name = "TOPK_V2"},
    [49] = {"SPLIT", xnn_lower_split, 2, 0},
    [50] = {"LOG_SOFTMAX", xnn_lower_log_softmax, 1, 0},
    [52] = {.name = "BIDIRECTIONAL_SEQUENCE_LSTM"},
    [53] = {"CAST", xnn_lower_cast, 1, 0},
    [54] = {"PRELU", xnn_lower_binary, 2, xnn_fn_prelu},
    [55] = {"MAXIMUM", xnn_lower_ordering, 2, xnn_fn_maximum},
    [56] = {"ARG_MAX", xnn_lower_arg_reduction, 2, xnn_fn_arg_max},
    [57] = {"MINIMUM", xnn_lower_ordering, 2, xnn_fn_minimum},
    [58] = {"LESS", xnn_lower_ordering, 2, xnn_fn_less},
    [59] = {"NEG", xnn_lower_unary, 1, xnn_fn_negate},
    [60] = {"PADV2", xnn_lower_pad, 2, 0},
    [61] = {"GREATER", xnn_lower_ordering, 2, xnn_fn_greater},
    [62] = {"GREATER_EQUAL", xnn_lower_ordering, 2, xnn_fn_greater_equal},
    [63] = {"LESS_EQUAL", xnn_lower_ordering, 2, xnn_fn_less_equal},
    [64] = {"SELECT", xnn_lower_select, 3, 0},
    [65] = {"SLICE", xnn_lower_slice, 3, 0},
    [66] = {"SIN", xnn_lower_unary, 1, xnn_fn_sin},
    [67] = {"TRANSPOSE_CONV", xnn_lower_transpose_conv, 3, 0},
    [68] = {.name = "SPARSE_TO_DENSE"},
    [69] = {"TILE", xnn_lower_tile, 2, 0},
    [70] = {"EXPAND_DIMS", xnn_lower_expand_dims, 2, 0},
    [71] = {"EQUAL", xnn_lower_ordering, 2, xnn_fn_equal},
    [72] = {"NOT_EQUAL", xnn_lower_ordering, 2, xnn_fn_not_equal},
    [73] = {"LOG", xnn_lower_unary, 1, xnn_fn_log},
    [74] = {"SUM", xnn_lower_reduction, 2, xnn_fn_sum},
    [75] = {"SQRT", xnn_lower_unary, 1, xnn_fn_sqrt},
    [76] = {"RSQRT", xnn_lower_unary, 1, xnn_fn_rsqrt},
    [77] = {"SHAPE", xnn_lower_shape, 1, 0},
    [78] = {"POW", xnn_lower_unscaled_binary, 2, xnn_fn_power},
    [79] = {"ARG_MIN", xnn_lower_arg_reduction, 2, xnn_fn_arg_min},
    [80] = {.name = "FAKE_QUANT"},
    [81] = {"REDUCE_PROD", xnn_lower_reduction, 2, xnn_fn_product},
    [82] = {"REDUCE_MAX", xnn_lower_reduction, 2, xnn_fn_max},
    [83] = {"PACK", xnn_lower_pack, 1, 0},
    [84] = {"LOGICAL_OR", xnn_lower_binary, 2, xnn_fn_logical_or},
    [85] = {"ONE_HOT", xnn_lower_one_hot, 4, 0},
    [86] = {"LOGICAL_AND", xnn_lower_binary, 2, xnn_fn_logical_and},
    [87] = {"LOGICAL_NOT", xnn_lower_unary, 1, xnn_fn_logical_not},
    [88] = {"UNPACK", xnn_lower_unpack, 1, 0},
    [89] = {"REDUCE_MIN", xnn_lower_reduction, 2, xnn_fn_min},
    [90] = {"FLOOR_DIV", xnn_lower_unscaled_binary, 2, xnn_fn_floor_divide},
    [91] = {"REDUCE_ANY", xnn_lower_reduction, 2, xnn_fn_max},
    [92] = {"SQUARE", xnn_lower_unary, 1, xnn_fn_square},
    [93] = {"ZEROS_LIKE", xnn_lower_zeros_like, 1, 0},
    [94] = {"FILL", xnn_lower_fill, 2, 0},
    [95] = {"FLOOR_MOD", xnn_lower_unscaled_binary, 2, xnn_fn_floor_modulo},
    [96] = {"RANGE", xnn_lower_range, 3, 0},
    [97] = {"RESIZE_NEAREST_NEIGHBOR", xnn_lower_resize, 2, true},
    [98] = {"LEAKY_RELU", xnn_lower_leaky_relu, 1, 0},
    [99] = {"SQUARED_DIFFERENCE", xnn_lower_binary, 2, xnn_fn_squared_difference},
    [100] = {"MIRROR_PAD", xnn_lower_mirror_pad, 2, 0},
    [101] = {"ABS", xnn_lower_unary, 1, xnn_fn_abs},
    [102] = {"SPLIT_V", xnn_lower_split_v, 3, 0},
    [104] = {"CEIL", xnn_lower_unary, 1, xnn_fn_ceil},
    [105] = {"REVERSE_V2", xnn_lower_reverse, 2, 0},
    [106] = {"ADD_N", xnn_lower_add_n, 2, 0},
    [107] = {"GATHER_ND", xnn_lower_gather_nd, 2, 0},
    [108] = {"COS", xnn_lower_unary, 1, xnn_fn_cos},
    [109] = {.name = "WHERE"},
    [110] = {"RANK", xnn_lower_rank, 1, 0},
    [111] = {"ELU", xnn_lower_unary, 1, xnn_fn_elu},
    [114] = {"QUANTIZE", xnn_lower_quantize, 1, 0},
    [116] = {"ROUND", xnn_lower_unary, 1, xnn_fn_round},
    [117] = {"HARD_SWISH", xnn_lower_unary, 1, xnn_fn_hard_swish},
    [118] = {.name = "IF"},
    [119] = {.name = "WHILE"},
    [120] = {.name = "NON_MAX_SUPPRESSION_V4"},
    [121] = {.name = "NON_MAX_SUPPRESSION_V5"},
    [122] = {.name = "SCATTER_ND"},
    [123] = {"SELECT_V2", xnn_lower_select_v2, 3, 0},
    [124] = {"DENSIFY", xnn_lower_densify, 1, 0},
    [126] = {"BATCH_MATMUL", xnn_lower_batch_matmul, 2, 0},
    [128] = {.name = "CUMSUM"},
    [129] = {.name = "CALL_ONCE"},
    [130] = {"BROADCAST_TO", xnn_lower_broadcast_to, 2, 0},
    [131] = {"RFFT2D", xnn_lower_rfft_2d, 2, 0},
    [132] = {"CONV_3D", xnn_lower_conv_3d, 2, 0},
    [133] = {.name = "IMAG"},
    [134] = {.name = "REAL"},
    [135] = {"COMPLEX_ABS", xnn_lower_unary, 1, xnn_fn_abs},
    [140] = {"REDUCE_ALL", xnn_lower_reduction, 2, xnn_fn_min},
    [141] = {"CONV_3D_TRANSPOSE", xnn_lower_conv_3d_transpose, 3, 0},
    [142] = {"VAR_HANDLE", xnn_lower_var_handle, 0, 0},
    [143] = {"READ_VARIABLE", xnn_lower_read_variable, 1, 0},
    [144] = {"ASSIGN_VARIABLE", xnn_lower_assign_variable, 2, 0},
    [145] = {"BROADCAST_ARGS", xnn_lower_broadcast_args, 2, 0},
    [150] = {"GELU", xnn_lower_gelu, 1, 0},
    [151] = {"DYNAMIC_UPDATE_SLICE", xnn_lower_update_slice, 3, 0},
    [152] = {"RELU_0_TO_1", xnn_lower_clamp, 1, clamp_0_to_1},
    [156] = {.name = "ATAN2"},
    [158] = {"SIGN", xnn_lower_unary, 1, xnn_fn_sign},
    [163] = {"STABLEHLO_ADD", xnn_lower_unscaled_binary, 2, xnn_fn_add},
    [165] = {"STABLEHLO_MULTIPLY", xnn_lower_unscaled_binary, 2, xnn_fn_multiply},
    [166] = {"STABLEHLO_MAXIMUM", xnn_lower_ordering, 2, xnn_fn_maximum},
    [181] = {"STABLEHLO_MINIMUM", xnn_lower_ordering, 2, xnn_fn_minimum},
    [206] = {"STABLEHLO_COMPOSITE", xnn_lower_composite, 0, 0},
};

static const struct row customs[] = {
    {"Convolution2DTransposeBias", xnn_lower_transpose_conv_bias, 3, 0},
    {"MaxPoolingWithArgmax2D", xnn_lower_pool_with_arg_max, 1, 0},
    {"MaxUnpooling2D", xnn_lower_unpool, 2, 0},
    {"TFLite_Detection_PostProcess", xnn_lower_detection, 3, 0},
    {"odml.scaled_dot_product_attention", xnn_lower_attention, 3, 0},
};

static const struct row* find_row(const struct node* node) {
  static const struct row none;
  if (node->code != tflite_code_custom) {
    return (size_t)node->code < sizeof builtins / sizeof *builtins ? &builtins[node->code] : &none;
  }
  for (size_t i = 0; i < sizeof customs / sizeof *customs; i++) {
    if (!strcmp(customs[i].name, node->custom_name)) return &customs[i];
  }
  return &none;
}

const char* xnn_node_name(const struct node* node) {
  if (node->code == tflite_code_custom) return node->custom_name;
  return find_row(node)->name ? find_row(node)->name : "another builtin";
}

int xnn_node_function(const struct node* node) { return find_row(node)->function; }

static bool is_well_formed(const struct node* node, size_t required_inputs) {
  for (size_t i = 0; i < required_inputs; i++) {
    if (!optional_input(node, i)) return false;
  }
  for (size_t i = 0; i < node->output_count; i++) {
    if (!node->outputs[i] || node->outputs[i]->constant) return false;
  }
  return node->output_count || node->code == tflite_code_assign_variable;
}

void xnn_apply_lowering(struct builder* b, const struct node* node) {
  const struct row* row = find_row(node);
  xnn_accept_if(b, row->lower, "xnn has no such operator");
  if (xnn_accept_if(b, is_well_formed(node, row->required_inputs), "an input or output is missing"))
    row->lower(b, node);
  for (size_t i = 0; i < node->output_count; i++) {
    xnn_accept_if(b, node->outputs[i] && node->outputs[i]->pass == b->pass, "it has too many outputs");
  }
  // To the nodes that follow, the outputs of one that stays with the host are inputs.
  for (size_t i = 0; i < node->output_count && refused(b); i++) {
    if (node->outputs[i]) node->outputs[i]->pass = 0;
  }
}

struct xnn_activation xnn_read_activation(struct builder* b, enum tflite_activation activation) {
  switch (activation) {
    case tflite_relu:
      return xnn_clamp(0, INFINITY);
    case tflite_relu_n1_to_1:
      return xnn_clamp(-1, 1);
    case tflite_relu6:
      return xnn_clamp(0, 6);
    default:
      // Most of the host's kernels ignore or reject a fused tanh, so applying it would change the model's results.
      xnn_accept_if(b, activation == tflite_linear, "its fused activation is not a clamp");
      return (struct xnn_activation){};
  }
}

enum xnn_padding xnn_read_padding(struct builder* b, enum tflite_padding padding) {
  xnn_accept_if(b, padding == tflite_same || padding == tflite_valid, "its padding is unknown");
  return padding == tflite_same ? xnn_padding_same : xnn_padding_explicit;
}

size_t xnn_read_size(struct builder* b, int64_t size) {
  return xnn_accept_if(b, size > 0, "a size, stride or dilation is not positive") ? (size_t)size : 1;
}

size_t xnn_read_axis(struct builder* b, int64_t axis, size_t rank) {
  if (axis < 0) axis += (int64_t)rank;
  return xnn_accept_if(b, axis >= 0 && axis < XNN_MAX_RANK, "an axis is out of range") ? (size_t)axis : 0;
}

int xnn_read_integer(struct builder* b, const struct tensor* tensor) {
  int64_t value = 0;
  const size_t count = xnn_constant_integers(b, tensor, 1, &value);
  return xnn_accept_if(b, count && value >= INT_MIN && value <= INT_MAX, "a parameter is out of range") ? (int)value
                                                                                                        : 0;
}

struct tensor* xnn_shape_operand(struct builder* b, struct tensor* tensor) {
  xnn_use_tensor(b, tensor);
  xnn_accept_if(b, tensor->known_at_setup, "a shape depends on data, or on a node outside its partition");
  return as_i32(b, tensor);
}

int32_t xnn_read_zero_point(struct builder* b, const struct tensor* weights) {
  if (!weights->channel_scales) return weights->format.zero_point;
  const struct tflite_ints* zero_points = weights->channel_scales->zero_points;
  for (int i = 1; i < zero_points->size; i++) {
    if (zero_points->data[i] != zero_points->data[0]) xnn_accept_if(b, false, "channels differ in their zero points");
  }
  return zero_points->data[0];
}
