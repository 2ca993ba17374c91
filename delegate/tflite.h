// The part of TFLite's C ABI that the delegate uses. No package of TFLite ships its headers.
// A struct that only the host allocates stops at the last field that we read.
#ifndef XNN_DELEGATE_TFLITE_H_
#define XNN_DELEGATE_TFLITE_H_

#include <stddef.h>
#include <stdint.h>

enum tflite_status { tflite_ok, tflite_error };

enum tflite_type {
  tflite_f32 = 1,
  tflite_i32 = 2,
  tflite_u8 = 3,
  tflite_i64 = 4,
  tflite_bool = 6,
  tflite_i16 = 7,
  tflite_c64 = 8,
  tflite_i8 = 9,
  tflite_f16 = 10,
  tflite_i4 = 18,
  tflite_bf16 = 19,
};

// The operator codes that mean something outside the table of lowerings.
enum tflite_code {
  tflite_code_dequantize = 6,
  tflite_code_custom = 32,
  tflite_code_delegate = 51,
  tflite_code_densify = 124,
  tflite_code_var_handle = 142,
  tflite_code_read_variable = 143,
  tflite_code_assign_variable = 144,
  tflite_code_composite = 206,
};

enum { tflite_allocation_constant = 1 };
enum { tflite_flag_allow_dynamic_tensors = 1 };

struct tflite_ints {
  int size;
  int data[];
};

struct tflite_floats {
  int size;
  float data[];
};

enum tflite_quantization { tflite_unquantized, tflite_affine, tflite_blockwise };

struct tflite_affine {
  const struct tflite_floats* scales;
  const struct tflite_ints* zero_points;
  int axis;
};

struct tflite_blockwise {
  int scales, zero_points;  // Tensor indices.
  int block_size;
};

struct tflite_sparse_level {
  int compressed;
  int dense_size;
  const struct tflite_ints *segments, *indices;
};

struct tflite_sparsity {
  const struct tflite_ints *traversal_order, *block_map;
  const struct tflite_sparse_level* levels;
  int level_count;
};

struct tflite_tensor {
  enum tflite_type type;
  void* data;
  struct tflite_ints* dims;
  float scale;
  int32_t zero_point;
  int allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  struct TfLiteDelegate* delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  enum tflite_quantization quantization;
  const void* quantization_params;
  const struct tflite_sparsity* sparsity;
  const struct tflite_ints* dims_signature;
};

struct tflite_node {
  const struct tflite_ints *inputs, *outputs, *intermediates, *temporaries;
  void* user_data;
  const void* builtin_data;
  const void* custom_data;
  int custom_data_size;
};

struct tflite_context;

struct tflite_registration {
  void* (*init)(struct tflite_context* context, const char* buffer, size_t length);
  void (*free)(struct tflite_context* context, void* user_data);
  enum tflite_status (*prepare)(struct tflite_context* context, struct tflite_node* node);
  enum tflite_status (*invoke)(struct tflite_context* context, struct tflite_node* node);
  const void* profiling_string;
  int32_t builtin_code;
  const char* custom_name;
  int version;
  const void *registration_external, *async_kernel;
  uint64_t inplace_operator;
};

struct TfLiteDelegate {
  void* data;
  enum tflite_status (*prepare)(struct tflite_context* context, struct TfLiteDelegate* delegate);
  const void* buffer_handle_calls[3];
  int64_t flags;
  const void* opaque_builder;
};

struct tflite_partition {
  struct TfLiteDelegate* delegate;
  const struct tflite_ints *nodes, *inputs, *outputs;
};

// One subgraph. The calls about nodes, partitions and other subgraphs work only while a delegate is being applied.
struct tflite_context {
  size_t tensor_count;
  enum tflite_status (*get_execution_plan)(struct tflite_context* context, const struct tflite_ints** plan);
  struct tflite_tensor* tensors;
  const void* impl;
  enum tflite_status (*resize_tensor)(struct tflite_context* context, struct tflite_tensor* tensor,
                                      struct tflite_ints* malloced_dims);
  void (*report_error)(struct tflite_context* context, const char* format, ...);
  const void* add_tensors;
  enum tflite_status (*get_node)(struct tflite_context* context, int index, const struct tflite_node** node,
                                 const struct tflite_registration** registration);
  enum tflite_status (*replace_nodes)(struct tflite_context* context, struct tflite_registration registration,
                                      const struct tflite_ints* nodes, struct TfLiteDelegate* delegate);
  int thread_count;
  const void* unused_before_preview[9];
  enum tflite_status (*preview_partitions)(struct tflite_context* context, const struct tflite_ints* nodes,
                                           const struct tflite_partition** partitions, int* count);
  const void* unused_after_preview[3];
  enum tflite_status (*acquire_subgraph)(struct tflite_context* context, int index, struct tflite_context** subgraph);
  enum tflite_status (*release_subgraph)(struct tflite_context* context, int index);
};

static_assert(sizeof(struct tflite_tensor) == 112 && sizeof(struct tflite_registration) == 88 &&
                  sizeof(struct TfLiteDelegate) == 56 && sizeof(struct tflite_context) == 200,
              "the layout of TFLite's structs on 64-bit Linux");

// ---- Operator parameters --------------------------------------------------------------------------------------------

enum tflite_padding { tflite_same = 1, tflite_valid };

enum tflite_activation { tflite_linear, tflite_relu, tflite_relu_n1_to_1, tflite_relu6, tflite_tanh };

struct tflite_conv_params {
  enum tflite_padding padding;
  int stride_width, stride_height;
  enum tflite_activation activation;
  int dilation_width, dilation_height;
};

struct tflite_depthwise_params {
  enum tflite_padding padding;
  int stride_width, stride_height, depth_multiplier;
  enum tflite_activation activation;
  int dilation_width, dilation_height;
};

struct tflite_conv_3d_params {
  enum tflite_padding padding;
  int stride_width, stride_height, stride_depth, dilation_width, dilation_height, dilation_depth;
  enum tflite_activation activation;
};

struct tflite_transpose_conv_params {
  enum tflite_padding padding;
  int stride_width, stride_height;
  enum tflite_activation activation;
};

struct tflite_fully_connected_params {
  enum tflite_activation activation;
  int shuffled_weights;
  bool keep_num_dims;
};

struct tflite_batch_matmul_params {
  bool adjoint_x, adjoint_y;
};

struct tflite_pool_params {
  enum tflite_padding padding;
  int stride_width, stride_height, filter_width, filter_height;
  enum tflite_activation activation;
};

struct tflite_resize_params {
  bool align_corners, half_pixel_centers;
};

struct tflite_concatenation_params {
  int axis;
  enum tflite_activation activation;
};

struct tflite_pack_params {
  int count, axis;
};

// The shape of RESHAPE, or the axes of SQUEEZE.
struct tflite_list_params {
  int values[8];
  int count;
};

struct tflite_strided_slice_params {
  uint32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
  bool offset;
};

struct tflite_gather_params {
  int axis, batch_axes;
};

enum tflite_mirror_mode { tflite_reflect = 1, tflite_symmetric };

struct tflite_lstm_params {
  enum tflite_activation activation;
  float cell_clip, projection_clip;
  bool time_major;
};

struct tflite_var_handle_params {
  const char *container, *shared_name;
};

struct tflite_composite_params {
  const char* name;
  int subgraph, version;
  const uint8_t* attributes;
  size_t attributes_size;
};

#endif  // XNN_DELEGATE_TFLITE_H_
