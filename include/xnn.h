// xnn: neural-network inference operators for CPUs.
//
// An operator is created from a descriptor, set up on tensors, and run any number of times:
//
//   xnn_create_convolution(&descriptor, &op);  // Validates, and packs the weights.
//   xnn_setup(op, &input, 1, &output);         // Takes shapes and pointers.
//   xnn_run(op, pool);                         // Never allocates.
//   xnn_destroy(op);
//
// A graph takes the same descriptors, fuses them, and owns the memory between them.
//
// A zero field means the usual default. A failed call returns a status, sets xnn_last_error() and leaves its object
// usable. One thread uses an object at a time; separate objects run concurrently.
#ifndef XNN_H_
#define XNN_H_

#include <pthreadpool.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XNN_API __attribute__((visibility("default")))

#define XNN_VERSION "0.1.0"
#define XNN_MAX_RANK 6

// ---- Status ---------------------------------------------------------------------------------------------------------

typedef enum xnn_result {
  xnn_ok,
  xnn_invalid_argument,
  xnn_unsupported,  // Well formed, but past a limit or in a combination of types that has no kernel.
  xnn_out_of_memory,
  xnn_invalid_state,  // Called out of order, such as a run before a setup.
} xnn_result;

// Why this thread's latest failed call failed. Valid until its next failure.
XNN_API const char* xnn_last_error(void);

// The version of the library that is loaded; XNN_VERSION is that of this header.
XNN_API const char* xnn_version(void);

// ---- Context --------------------------------------------------------------------------------------------------------

// Options shared by operators and graphs. Wherever a context is taken, NULL stands for the defaults.
typedef struct xnn_context xnn_context;

enum xnn_precision {
  xnn_precision_exact,  // The data's own.
  xnn_precision_bf16,   // Multiply f32 matrices in bf16 where the CPU can, accumulating in f32.
  // Multiply f32 and f16 matrices in f16 where the CPU can, accumulating in f16 too: values past 65504 become infinite.
  xnn_precision_f16,
};

enum xnn_jit {
  xnn_jit_auto,  // Generate kernels for the kinds of shape that gain by it.
  xnn_jit_never,
  xnn_jit_always,
};

struct xnn_memory_hooks {
  void* (*allocate)(void* user, size_t size);  // 64-byte aligned memory, or NULL.
  void (*release)(void* user, void* memory);
  void* user;
};

struct xnn_options {
  // The widest instruction set to use; the environment variable XNN_MAX_ISA caps it as well. In rising order:
  // scalar, then sse41, avx2, avxvnni, avx512, avx512vnni, avx512bf16 or neon, neondot, neoni8mm.
  const char* max_isa;
  enum xnn_precision precision;
  enum xnn_jit jit;
  const char* cache_dir;  // A folder that keeps packed weights between processes.
  struct xnn_memory_hooks memory;
};

XNN_API xnn_result xnn_create_context_sized(const struct xnn_options* options, size_t size, xnn_context** context);
static inline xnn_result xnn_create_context(const struct xnn_options* options, xnn_context** context) {
  return xnn_create_context_sized(options, sizeof *options, context);
}

// Objects that were created with the context keep it alive.
XNN_API void xnn_destroy_context(xnn_context* context);

// The name of the instruction set in use, or NULL if XNN_MAX_ISA names none.
XNN_API const char* xnn_isa(const xnn_context* context);

// ---- Tensors --------------------------------------------------------------------------------------------------------

enum xnn_type {
  xnn_f32,
  xnn_f16,
  xnn_bf16,
  xnn_i8,
  xnn_u8,
  xnn_i4,  // Weights only: two signed values a byte, the first in the low half, with no gaps between rows.
  xnn_i16,
  xnn_i32,
  xnn_i64,
  xnn_bool,  // One byte, 0 or 1.
  xnn_c64,   // Two f32: real, imaginary.
};

// How an element stands for a number. With a scale, an integer q stands for scale * (q - zero_point).
struct xnn_format {
  enum xnn_type type;
  float scale;
  int32_t zero_point;
};

// Row-major elements; images are NHWC. Only the elements themselves are read or written, at their natural alignment.
struct xnn_tensor {
  void* data;
  size_t rank;
  size_t shape[XNN_MAX_RANK];
  size_t channel_stride;  // Elements from one row of the last axis to the next. 0: no gaps.
};

// ---- Parts of descriptors -------------------------------------------------------------------------------------------

// A clamp on a result, in real numbers. The zero value is no clamp.
struct xnn_activation {
  bool enabled;
  float min, max;
};

static inline struct xnn_activation xnn_clamp(float min, float max) {
  struct xnn_activation activation = {true, min, max};
  return activation;
}

enum xnn_padding {
  xnn_padding_explicit,  // pad_before and pad_after; none by default.
  xnn_padding_same,      // The output is ceil(input / stride); an odd unit of padding goes after.
};

enum xnn_weight_layout {
  xnn_weights_output_first,  // [output channels][kernel...][input channels of a group]
  xnn_weights_output_last,   // [kernel...][input channels of a group][output channels], as TFLite's depthwise
};

// The types of input and weights choose the arithmetic:
//   f32, f16 data  with  f32 or f16 weights     float, accumulated in f32; a bias of bias_type
//   i8, u8 data    with  i8, u8 or i4 weights   exact integer sums; an i32 bias in units of input scale * weight scale
//   f32 data       with  i8 or i4 weights       dynamic: the input is quantised as it is read; a bias of bias_type
struct xnn_weight_format {
  enum xnn_type type;
  enum xnn_weight_layout layout;
  float scale;          // Used if scales is NULL.
  const float* scales;  // [output channels], or with a block_size [output channels][input channels / block_size].
  int32_t zero_point;
  size_t block_size;        // Input channels that share a scale: 0, or a multiple of 32.
  enum xnn_type bias_type;  // Of a float bias: f32 or f16.
};

// ---- Descriptors ----------------------------------------------------------------------------------------------------
//
// Create copies or packs all that a descriptor points to. An axis may be negative, counting from the end. "Shape
// operand" marks an optional i32 input that replaces a field and is read at setup, not at run.

// Input [N][spatial...][C] with as many spatial axes (1 to 3) as `kernel` has non-zero entries. It is depthwise if
// groups equals input_channels. With NULL weights, they and an optional bias are inputs 1 and 2, read at each run.
struct xnn_convolution {
  const xnn_context* context;
  struct xnn_format input, output;
  size_t kernel[3], stride[3], dilation[3];
  enum xnn_padding padding;
  size_t pad_before[3], pad_after[3];
  size_t input_channels, output_channels, groups;  // The channels of all groups together.
  const void* weights;
  const void* bias;
  struct xnn_weight_format weight_format;
  struct xnn_activation activation;
  size_t expected_size[3];  // A hint for the choice of algorithm: the spatial size of the input.
  size_t output_size[3];    // Transposed only. 0: input * stride if padding is same, else all that the kernel reaches.
};

// [...][input_channels] to [...][output_channels]. With NULL weights, they and an optional bias are inputs 1 and 2.
struct xnn_fully_connected {
  const xnn_context* context;
  struct xnn_format input, output;
  size_t input_channels, output_channels;
  const void* weights;
  const void* bias;
  struct xnn_weight_format weight_format;
  struct xnn_activation activation;
  size_t expected_rows;  // A hint for the choice of algorithm.
};

// [...][M][K] times [...][K][N], with the leading axes broadcast.
struct xnn_batch_matmul {
  const xnn_context* context;
  struct xnn_format input, second, output;
  bool transpose_input, transpose_second;
};

enum xnn_pooling_function {
  xnn_pool_average,
  xnn_pool_max,
  xnn_pool_arg_max,  // The position of the first maximum in its window, row-major, in the output's type.
  xnn_pool_unpool,   // Scatters each value to the window position in input 1, of the type `second`; zero elsewhere.
};

// Input NHWC. A zero kernel is the whole image.
struct xnn_pooling {
  const xnn_context* context;
  struct xnn_format input, second, output;
  enum xnn_pooling_function function;
  size_t kernel[2], stride[2], dilation[2];
  enum xnn_padding padding;
  size_t pad_before[2], pad_after[2];
  bool count_padding;  // An average counts padding as zeros.
  struct xnn_activation activation;
};

enum xnn_unary_function {
  xnn_fn_identity,  // With differing formats: convert, quantise, dequantise or cast. With an activation: clamp.
  xnn_fn_abs,       // Also the magnitude of c64.
  xnn_fn_negate,
  xnn_fn_square,
  xnn_fn_sqrt,
  xnn_fn_rsqrt,
  xnn_fn_exp,
  xnn_fn_log,
  xnn_fn_sin,
  xnn_fn_cos,
  xnn_fn_tanh,
  xnn_fn_sigmoid,
  xnn_fn_gelu,
  xnn_fn_gelu_tanh,
  xnn_fn_silu,
  xnn_fn_hard_swish,
  xnn_fn_relu,
  xnn_fn_leaky_relu,  // x < 0 ? alpha * x : x
  xnn_fn_elu,         // x < 0 ? alpha * (exp(prescale * x) - 1) : beta * x, where a zero parameter is 1
  xnn_fn_sign,
  xnn_fn_round,  // To nearest, ties to even.
  xnn_fn_truncate,
  xnn_fn_ceil,
  xnn_fn_floor,
  xnn_fn_logical_not,
};

// Works in place if the two types have one size.
struct xnn_unary {
  const xnn_context* context;
  struct xnn_format input, output;
  enum xnn_unary_function function;
  float alpha, beta, prescale;
  struct xnn_activation activation;
};

enum xnn_binary_function {
  xnn_fn_add,
  xnn_fn_subtract,
  xnn_fn_multiply,
  xnn_fn_divide,
  xnn_fn_minimum,
  xnn_fn_maximum,
  xnn_fn_squared_difference,
  xnn_fn_power,
  xnn_fn_prelu,  // a < 0 ? a * b : a
  xnn_fn_floor_divide,
  xnn_fn_floor_modulo,
  xnn_fn_equal,  // From here on the output is bool.
  xnn_fn_not_equal,
  xnn_fn_less,
  xnn_fn_less_equal,
  xnn_fn_greater,
  xnn_fn_greater_equal,
  xnn_fn_logical_and,
  xnn_fn_logical_or,
};

// Two inputs, broadcast as in NumPy. The output may be an input of its own shape and type.
struct xnn_binary {
  const xnn_context* context;
  struct xnn_format input, second, output;
  enum xnn_binary_function function;
  struct xnn_activation activation;
};

// Inputs: a bool condition, the values where it holds, and the values where not; all broadcast.
struct xnn_select {
  const xnn_context* context;
  struct xnn_format format;
};

enum xnn_reduction_function {
  xnn_fn_sum,
  xnn_fn_mean,
  xnn_fn_min,
  xnn_fn_max,
  xnn_fn_arg_min,  // One axis; the first of equals, as i32 or i64.
  xnn_fn_arg_max,
  xnn_fn_product,
};

struct xnn_reduction {
  const xnn_context* context;
  struct xnn_format input, output;
  enum xnn_reduction_function function;
  size_t axis_count;
  int axes[XNN_MAX_RANK];
  bool keep_axes;  // Reduced axes stay, with size 1.
};

// Over the last axis.
struct xnn_softmax {
  const xnn_context* context;
  struct xnn_format input, output;
  float beta;  // Multiplies the input. 0 is 1.
  bool log;
};

enum xnn_normalization_function {
  xnn_norm_layer,  // (x - mean) / sqrt(variance + epsilon)
  xnn_norm_rms,    // x / sqrt(mean(x^2) + epsilon)
  xnn_norm_l2,     // x / max(sqrt(sum(x^2)), epsilon)
};

// Over the last axis; then times scale, plus bias.
struct xnn_normalization {
  const xnn_context* context;
  struct xnn_format input, output;
  enum xnn_normalization_function function;
  float epsilon;
  size_t channels;  // The length of scale and bias, each of which may be NULL.
  const float* scale;
  const float* bias;
};

// Input NHWC. Shape operand: size.
struct xnn_resize {
  const xnn_context* context;
  struct xnn_format format;
  size_t size[2];
  bool nearest;  // Else bilinear.
  bool align_corners, half_pixel_centers;
  bool fixed_point;  // Bilinear positions advance by a step rounded to 1/1024, as in TFLite's int8 kernel.
};

enum xnn_reshape_mode {
  xnn_reshape_to,       // `values` is the shape; one entry may be -1. Shape operand: values.
  xnn_reshape_expand,   // `values` are the output's new axes of size 1.
  xnn_reshape_squeeze,  // `values` are the axes of size 1 to drop; with none, all of them.
};

struct xnn_reshape {
  const xnn_context* context;
  struct xnn_format format;
  enum xnn_reshape_mode mode;
  size_t count;
  int64_t values[XNN_MAX_RANK];
};

// Output axis i is input axis permutation[i].
struct xnn_transpose {
  const xnn_context* context;
  struct xnn_format format;
  size_t rank;
  size_t permutation[XNN_MAX_RANK];
};

enum xnn_slice_mode {
  xnn_slice_range,  // Python's input[begin:end:step, ...]. Shape operands: begin, end, step.
  xnn_slice_size,   // From begin, with `end` as the size; -1 is the rest. Shape operands: begin, size.
  xnn_slice_part,   // Part number begin[0] of end[0] equal parts along `axis`.
};

// Bit i of a mask speaks of entry i, as in TensorFlow's strided slice.
struct xnn_slice {
  const xnn_context* context;
  struct xnn_format format;
  enum xnn_slice_mode mode;
  size_t count;
  int64_t begin[XNN_MAX_RANK], end[XNN_MAX_RANK], step[XNN_MAX_RANK];
  uint32_t begin_mask, end_mask;  // The entry is left out, as in input[:end].
  uint32_t shrink_mask, new_axis_mask, ellipsis_mask;
  int axis;
};

// Inputs: the tensor, an update of its rank, and the i32 position of the update, which is clamped to fit. If the
// output is the tensor itself, only the update is written.
struct xnn_update_slice {
  const xnn_context* context;
  struct xnn_format format;
};

// Any number of inputs. In a graph they may differ from the output in scale and zero point.
struct xnn_concatenate {
  const xnn_context* context;
  struct xnn_format format;
  int axis;
  bool new_axis;  // Stacks the inputs along a new axis.
};

enum xnn_pad_mode {
  xnn_pad_constant,
  xnn_pad_reflect,    // Mirrors about the edge element.
  xnn_pad_symmetric,  // Mirrors, repeating the edge element.
};

// Shape operand: [rank][2], before and after.
struct xnn_pad {
  const xnn_context* context;
  struct xnn_format format;
  enum xnn_pad_mode mode;
  size_t before[XNN_MAX_RANK], after[XNN_MAX_RANK];
  double value;  // A real number.
};

// Repeats each axis values[i] times, or broadcasts to the shape `values`. Shape operand: values.
struct xnn_tile {
  const xnn_context* context;
  struct xnn_format format;
  bool broadcast;
  size_t count;
  size_t values[XNN_MAX_RANK];
};

// Inputs: a table and indices. An index out of range fails the run.
struct xnn_gather {
  const xnn_context* context;
  struct xnn_format format;
  struct xnn_format indices;  // i32 or i64.
  int axis;
  size_t batch_axes;  // Leading axes that the table and the indices share.
  bool nd;            // The last axis of the indices holds a position in the leading axes of the table.
};

enum xnn_shuffle_function {
  xnn_shuffle_depth_to_space,
  xnn_shuffle_space_to_depth,
  xnn_shuffle_batch_to_space,
  xnn_shuffle_space_to_batch,
  xnn_shuffle_channels,  // Interleaves block[0] groups of channels.
};

// Input NHWC.
struct xnn_shuffle {
  const xnn_context* context;
  struct xnn_format format;
  enum xnn_shuffle_function function;
  size_t block[2];
};

// The shape of the input, as a vector. A graph works out what depends on shapes alone at setup.
struct xnn_shape {
  const xnn_context* context;
  struct xnn_format input, output;  // The output is i32 or i64.
};

// The discrete Fourier transform of f32 rows, cut or zero-padded to `length`, as length / 2 + 1 values of c64.
struct xnn_real_fft {
  const xnn_context* context;
  size_t length;  // A power of two.
};

// Inputs: [batch][time][input_channels], and the hidden and cell states [batch][units], which a run updates in place.
// The output is [batch][time][units]. With i8 data the cell state is i16 with a power of two as its scale.
struct xnn_lstm {
  const xnn_context* context;
  struct xnn_format input, output, cell;
  size_t input_channels, units;
  // Gates in the order input, forget, cell, output. Weights have the type of the input; biases are f32 or i32.
  const void* input_weights[4];      // [units][input_channels]
  const void* recurrent_weights[4];  // [units][units]
  const void* bias[4];
  float input_weight_scales[4], recurrent_weight_scales[4];
  float cell_clip;
  bool time_major;  // The first two axes of input and output are swapped.
};

// softmax(scale * query * key^T + mask) * value. Inputs: query [batch][heads][tokens][channels]; key and value
// [batch][key heads][keys][channels], where key heads divides heads; and optionally a mask that broadcasts to
// [batch][heads][tokens][keys]. The output is laid out as the query. Memory grows linearly with the sequence.
struct xnn_attention {
  const xnn_context* context;
  float scale;        // 0 is 1 / sqrt(channels).
  float logit_cap;    // If not 0, scores become logit_cap * tanh(score / logit_cap) before the mask.
  bool causal;        // Token t sees the keys up to t + keys - tokens.
  bool tokens_first;  // Query, key, value and output have their two middle axes swapped, so that a cache kept as
                      // [1][capacity][key heads][channels] is used by giving its filled length as the shape.
};

// Rotary embedding. Inputs: [...][channels], and cosines and sines [...][channels / 2] that broadcast to it.
struct xnn_rotary {
  const xnn_context* context;
  bool interleaved;  // Pairs are neighbours, not the two halves.
};

// Non-maximum suppression, all in f32. Inputs: encodings [batch][anchors][4 or more], scores and labels
// [batch][anchors], and anchors [anchors][4] as the centre's y and x, the height and the width. Over its scale, an
// encoding moves the centre by that share of the size, or multiplies the size by its exponential.
//
// The output is [batch][max_boxes][7]: top, left, bottom, right, label, score and 1 for each box that is kept, the best
// and then the earliest first, and then zeros. A box whose score is NaN is dropped.
struct xnn_detection {
  const xnn_context* context;
  size_t max_boxes;
  float min_score;
  float max_overlap;  // With any better box that is kept, as the intersection over the union.
  float scales[4];    // 0 is 1.
};

// ---- Operators ------------------------------------------------------------------------------------------------------

typedef struct xnn_op xnn_operator;

// Sets output->rank and output->shape. Only shape operands need their data.
XNN_API xnn_result xnn_output_shape(const xnn_operator* op, const struct xnn_tensor* inputs, size_t input_count,
                                    struct xnn_tensor* output);

// The output must have the shape that xnn_output_shape gives. With unchanged shapes this only stores the pointers.
XNN_API xnn_result xnn_setup(xnn_operator* op, const struct xnn_tensor* inputs, size_t input_count,
                             const struct xnn_tensor* output);

// A NULL pool runs on the calling thread. The result has the same bits on any number of threads.
XNN_API xnn_result xnn_run(xnn_operator* op, pthreadpool_t pool);

// The name of the kernel that the latest setup chose.
XNN_API const char* xnn_kernel_name(const xnn_operator* op);

// The bytes that the operator holds, shared weights included.
XNN_API size_t xnn_bytes(const xnn_operator* op);

XNN_API void xnn_destroy(xnn_operator* op);

// ---- Graphs ---------------------------------------------------------------------------------------------------------
//
// Define values and add nodes in an order in which each follows its inputs; compile; then bind and run. The graph
// fills in each descriptor's context, formats and expected size from its values. What descriptors and constants point
// to must stay valid until compile returns. Weights that a node takes as inputs are packed once if they are constant.

typedef struct xnn_graph xnn_graph;
typedef uint32_t xnn_id;  // Of a value in its graph.

enum xnn_role {
  xnn_role_inner,     // A node computes it, in the graph's memory.
  xnn_role_input,     // The caller binds it.
  xnn_role_output,    // A node computes it, in memory that the caller binds.
  xnn_role_constant,  // Compile copies what it needs of the data.
  xnn_role_borrowed,  // A constant whose data outlives the graph.
};

struct xnn_graph_value {
  enum xnn_role role;
  struct xnn_format format;
  struct xnn_tensor tensor;  // The shape of an input or a constant, and the data of a constant.
  const char* name;          // For profiles and errors.
};

XNN_API xnn_result xnn_create_graph(const xnn_context* context, xnn_graph** graph);

XNN_API xnn_result xnn_graph_define_sized(xnn_graph* graph, const struct xnn_graph_value* value, size_t size,
                                          xnn_id* id);
static inline xnn_result xnn_graph_define(xnn_graph* graph, const struct xnn_graph_value* value, xnn_id* id) {
  return xnn_graph_define_sized(graph, value, sizeof *value, id);
}

// Packs the weights and plans for the shapes that the inputs have. No value or node can be added afterwards.
XNN_API xnn_result xnn_graph_compile(xnn_graph* graph, pthreadpool_t pool);

// Gives `count` inputs new shapes and plans again, without packing. After a failure, reshape again before a run.
XNN_API xnn_result xnn_graph_reshape(xnn_graph* graph, const xnn_id* inputs, const struct xnn_tensor* shapes,
                                     size_t count);

// Sets tensor->rank and tensor->shape to those of an input or output of a compiled graph.
XNN_API xnn_result xnn_graph_shape(const xnn_graph* graph, xnn_id value, struct xnn_tensor* tensor);

// Points an input or output at dense data, until it is bound again. Outputs must not overlap inputs or each other,
// except that the output of an update_slice node may be the input that it updates, if nothing else reads that.
XNN_API xnn_result xnn_graph_bind(xnn_graph* graph, xnn_id value, void* data);

XNN_API xnn_result xnn_graph_run(xnn_graph* graph, pthreadpool_t pool);

enum xnn_profile_format {
  xnn_profile_table,
  xnn_profile_trace,  // Chrome's JSON, which Perfetto opens.
};

// Runs the graph `runs` times and describes each step: operator, shapes, kernel, time and GOP/s. The text is valid
// until the next call on the graph.
XNN_API xnn_result xnn_graph_profile(xnn_graph* graph, pthreadpool_t pool, size_t runs, enum xnn_profile_format format,
                                     const char** text);

// The bytes that the graph holds, shared weights included.
XNN_API size_t xnn_graph_bytes(const xnn_graph* graph);

XNN_API void xnn_destroy_graph(xnn_graph* graph);

// ---- Creating operators and nodes -----------------------------------------------------------------------------------

// Each kind of operator, and its descriptor. New kinds go at the end.
#define XNN_OPERATOR_KINDS(X)            \
  X(convolution, convolution)            \
  X(transposed_convolution, convolution) \
  X(fully_connected, fully_connected)    \
  X(batch_matmul, batch_matmul)          \
  X(pooling, pooling)                    \
  X(unary, unary)                        \
  X(binary, binary)                      \
  X(select, select)                      \
  X(reduction, reduction)                \
  X(softmax, softmax)                    \
  X(normalization, normalization)        \
  X(resize, resize)                      \
  X(reshape, reshape)                    \
  X(transpose, transpose)                \
  X(slice, slice)                        \
  X(update_slice, update_slice)          \
  X(concatenate, concatenate)            \
  X(pad, pad)                            \
  X(tile, tile)                          \
  X(gather, gather)                      \
  X(shuffle, shuffle)                    \
  X(shape, shape)                        \
  X(real_fft, real_fft)                  \
  X(lstm, lstm)                          \
  X(attention, attention)                \
  X(rotary, rotary)                      \
  X(detection, detection)

#define XNN_KIND_ENUMERATOR(kind, descriptor) xnn_kind_##kind,
enum xnn_kind { XNN_OPERATOR_KINDS(XNN_KIND_ENUMERATOR) xnn_kind_count };
#undef XNN_KIND_ENUMERATOR

// `size` is that of the descriptor as the caller was compiled, which lets descriptors grow.
XNN_API xnn_result xnn_create_sized(enum xnn_kind kind, const void* descriptor, size_t size, xnn_operator** op);
XNN_API xnn_result xnn_graph_add_sized(xnn_graph* graph, enum xnn_kind kind, const void* descriptor, size_t size,
                                       const xnn_id* inputs, size_t input_count, xnn_id output);

// For each kind: xnn_create_convolution(&descriptor, &op), and xnn_graph_add_convolution(graph, &descriptor, ...).
#define XNN_KIND_CALLS(kind, descriptor)                                                                   \
  static inline xnn_result xnn_create_##kind(const struct xnn_##descriptor* d, xnn_operator** op) {        \
    return xnn_create_sized(xnn_kind_##kind, d, sizeof *d, op);                                            \
  }                                                                                                        \
  static inline xnn_result xnn_graph_add_##kind(xnn_graph* graph, const struct xnn_##descriptor* d,        \
                                                const xnn_id* inputs, size_t input_count, xnn_id output) { \
    return xnn_graph_add_sized(graph, xnn_kind_##kind, d, sizeof *d, inputs, input_count, output);         \
  }
XNN_OPERATOR_KINDS(XNN_KIND_CALLS)
#undef XNN_KIND_CALLS

#ifdef __cplusplus
}
#endif

#endif  // XNN_H_
