// What the passes that rewrite an inferred net share.
#ifndef XNN_GRAPH_REWRITE_H_
#define XNN_GRAPH_REWRITE_H_

#include "src/graph/net.h"

// Adds a node before `next`, with its operator and its shape, or computes it at once if it can be known. If *output is
// NULL it becomes a new value in the format of input 0. Otherwise the caller retires its former producer.
xnn_result xnn_emit_node(struct xnn_net* net, struct xnn_node* next, enum xnn_kind kind, const void* descriptor,
                         struct xnn_value* const* inputs, size_t input_count, struct xnn_value** output);

// The same for a reshape, which is also how a graph copies. None is added if it would only make a new, equal value.
xnn_result xnn_emit_reshape(struct xnn_net* net, struct xnn_node* next, struct xnn_value* input,
                            const struct xnn_tensor* shape, struct xnn_value** output);

// Whether the node's output can be a part of its input 0, as in xnn_operator_class.view.
bool xnn_is_view(const struct xnn_node* node, struct xnn_tensor* output, size_t* offset);

// Whether the node's output is its input 0 in the same order, in whatever shape.
bool xnn_renames(const struct xnn_node* node);

// What `value` renames, or else `value`. Once simplified, no renaming follows another.
static inline struct xnn_value* xnn_source(struct xnn_value* value) {
  return value->producer != nullptr && xnn_renames(value->producer) ? value->producer->inputs[0] : value;
}

static inline bool xnn_is_channel_vector(const struct xnn_value* value, size_t channels) {
  return xnn_channels(&value->tensor) == channels && xnn_rows(&value->tensor) == 1;
}

// A rule looks at a node and those before it. If it applies, it emits another producer of the node's output.
typedef xnn_result xnn_rule(struct xnn_net* net, struct xnn_node* node);

xnn_rule xnn_sink_transpose;
xnn_rule xnn_convolve_before_enlarging;
xnn_rule xnn_recognize_activation;
xnn_rule xnn_recognize_normalization;

// The value of a known f32 or f16 with one element, or else NaN.
float xnn_scalar_of(const struct xnn_value* value);

// Whether a constant in a model stands for `exact`, given that it may have been written with few digits.
static inline bool xnn_is_about(float value, float exact) { return fabsf(value - exact) <= 1e-5F * fabsf(exact); }

// The node that computes `value` in floats with no change of type, if it is of this kind. Renamings are skipped.
struct xnn_node* xnn_float_node(struct xnn_value* value, enum xnn_kind kind);

#endif  // XNN_GRAPH_REWRITE_H_
