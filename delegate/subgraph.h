// A snapshot of one subgraph of the host. The host shows its nodes only while the delegate is being applied, and a
// graph is built later, once the shapes are final. Probing and building both read the snapshot, so they agree.
#ifndef XNN_DELEGATE_SUBGRAPH_H_
#define XNN_DELEGATE_SUBGRAPH_H_

#include "delegate/scratch.h"
#include "delegate/tflite.h"
#include "xnn.h"

struct tensor {
  int index;  // In the host's subgraph.
  const char* name;
  const char* flaw;          // Why no graph can hold the tensor, or NULL.
  struct xnn_format format;  // Without a scale if there are several.
  size_t rank;
  size_t shape[XNN_MAX_RANK];  // As in the file: stale after a resize, unless the tensor is constant.
  uint32_t dynamic_axes;       // Bit i: the file leaves the size of axis i open.

  bool constant;
  const void* data;
  size_t bytes;
  const struct tflite_sparsity* sparsity;
  const struct tflite_affine* channel_scales;  // If it has a scale for each index of an axis.
  struct tensor* block_scales;                 // If it has a scale for each block_size elements of a row.
  size_t block_size;

  const struct node* producer;
  bool read_by_host;  // As an output of the subgraph, or by a node that stays with the host.

  // What a builder knows of the tensor. It holds while `pass` is that of the builder.
  size_t pass;
  xnn_id id;
  bool known_at_setup;  // It depends on constants and shapes alone.
  struct port* port;    // The output of the graph that is to hold it.
};

struct node {
  int index;
  int code;
  const char* custom_name;
  const void* params;  // Never NULL.
  size_t custom_size;  // Of the params of a custom operator.
  size_t input_count, output_count, intermediate_count;
  struct tensor **inputs, **outputs, **intermediates;  // An optional tensor that is absent is NULL.
  const struct node* body;                             // The decomposition of a composite, on the composite's tensors.
  size_t body_count;
  bool taken;    // By a delegate that was applied earlier.
  bool claimed;  // By us.
  bool probed;
};

struct subgraph {
  size_t references;
  struct scratch* memory;
  size_t tensor_count, node_count;
  struct tensor* tensors;
  struct node* nodes;  // In an order of execution.
  struct node** nodes_by_index;
};

// NULL if memory runs out.
struct subgraph* xnn_read_subgraph(struct tflite_context* context);
void xnn_release_subgraph(struct subgraph* subgraph);

// The subgraph `index` of the interpreter, to be released through the context; or NULL past the last one.
struct tflite_context* xnn_acquire_host_subgraph(struct tflite_context* context, int index);

static inline struct tensor* optional_input(const struct node* node, size_t i) {
  return i < node->input_count ? node->inputs[i] : nullptr;
}

// Whether the node only unpacks a constant. Its readers look through it, in whichever partition they are.
static inline bool unpacks_constant(const struct node* node) {
  if (!node || node->input_count != 1 || node->output_count != 1 || !node->inputs[0] || !node->outputs[0]) return false;
  const struct tensor* input = node->inputs[0];
  if (node->code == tflite_code_densify) return input->constant;
  const bool densified = input->producer && input->producer->code == tflite_code_densify;
  return node->code == tflite_code_dequantize && (input->constant || (densified && unpacks_constant(input->producer)));
}

static inline bool is_float(const struct tensor* tensor) {
  return tensor->format.type == xnn_f32 || tensor->format.type == xnn_f16;
}

static inline bool same_format(struct xnn_format a, struct xnn_format b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point;
}

static inline bool same_shape(const struct tensor* a, const struct tensor* b) {
  for (size_t i = 0; i < a->rank; i++) {
    if (a->shape[i] != b->shape[i]) return false;
  }
  return a->rank == b->rank;
}

static inline size_t element_count(const struct tensor* tensor) {
  size_t count = 1;
  for (size_t i = 0; i < tensor->rank; i++) count *= tensor->shape[i];
  return count;
}

static inline size_t dense_bytes(const struct tensor* tensor) {
  static const size_t sizes[] = {[xnn_f32] = 4, [xnn_f16] = 2, [xnn_bf16] = 2, [xnn_i8] = 1,   [xnn_u8] = 1,
                                 [xnn_i16] = 2, [xnn_i32] = 4, [xnn_i64] = 8,  [xnn_bool] = 1, [xnn_c64] = 8};
  const size_t count = element_count(tensor);
  return tensor->format.type == xnn_i4 ? (count + 1) / 2 : count * sizes[tensor->format.type];
}

#endif  // XNN_DELEGATE_SUBGRAPH_H_
