// A list of nodes in running order and the values between them: what every pass of the graph reads and rewrites.
#ifndef XNN_GRAPH_NET_H_
#define XNN_GRAPH_NET_H_

#include "src/operators/operator.h"

// An input or output of the graph. It outlives every plan.
struct xnn_port {
  struct xnn_port* next;
  xnn_id id;
  bool is_output;
  struct xnn_tensor tensor;   // Its data is what the caller bound.
  struct xnn_port_use* uses;  // The pointers of the current plan that lead into it.
};

struct xnn_port_use {
  struct xnn_port_use* next;
  void** pointer;
  size_t offset;
};

struct xnn_value {
  struct xnn_format format;
  enum xnn_role role;
  struct xnn_tensor tensor;  // Its data is set only if it is known.
  const char* name;
  struct xnn_port* port;
  struct xnn_node* producer;
  struct xnn_value* twin;  // Its copy while the net is cloned, or what its readers are to read instead.
  uint32_t readers;
  bool known;       // Before a run: it depends on constants and shapes alone.
  bool is_weights;  // Of a node that packs them at each run, so it takes no channel stride.
  bool flipped;     // It is stored in the other 8-bit type than the one that the caller gave.
  bool mutated;     // A node updates it in place.

  // Where it lies: `offset` bytes into `base`, or with no base in memory of its own.
  struct xnn_value* base;
  size_t offset;
  // Of a value with memory of its own.
  size_t last_step;
  struct xnn_slot* slot;
};

struct xnn_node {
  struct xnn_node *previous, *next;
  enum xnn_kind kind;  // xnn_kind_count for a chain.
  uint32_t number;     // Of the caller's node that it comes from.
  void* descriptor;    // What it points to is gone after compile.
  xnn_operator* op;
  struct xnn_value** inputs;
  size_t input_count;
  struct xnn_value* output;
  struct xnn_node* members;  // Of a chain.
  const uint8_t* table;      // Of a unary node that is a lookup, whatever its descriptor's function.
  uint32_t fusions;          // Nodes that the operator computes besides its own.
  bool owns_op;
  bool pinned;  // It touches a mutated value, so it stays as and where it is.
  struct xnn_slot* workspace;
};

struct xnn_net {
  struct xnn_heap heap;
  char* spare;  // The unused end of the latest block.
  size_t spare_bytes;
  struct xnn_node *first, *last;
};

// Zeroed memory that lasts as long as the net. Like all that follows, NULL if there is none.
void* xnn_net_allocate(struct xnn_net* net, size_t count, size_t size);
void* xnn_net_copy(struct xnn_net* net, const void* data, size_t size);

// A value for a new node to compute, with the format, shape and name of `like`.
struct xnn_value* xnn_net_value(struct xnn_net* net, const struct xnn_value* like);

// A node with no operator yet, before `next` or with NULL at the end. It becomes the producer of `output`.
struct xnn_node* xnn_net_insert(struct xnn_net* net, struct xnn_node* next, enum xnn_kind kind, const void* descriptor,
                                struct xnn_value* const* inputs, size_t input_count, struct xnn_value* output);

// Gives a node its operator, with the context and the formats filled in.
xnn_result xnn_node_create(const struct xnn_net* net, struct xnn_node* node);

void xnn_net_link(struct xnn_net* net, struct xnn_node* node, struct xnn_node* next);
void xnn_net_unlink(struct xnn_net* net, struct xnn_node* node);
void xnn_net_remove(struct xnn_net* net, struct xnn_node* node);
void xnn_node_set_input(struct xnn_node* node, size_t index, struct xnn_value* value);

// Removes a node, and the nodes near it that only it needed, so that counts of readers stay useful within a pass.
void xnn_net_retire(struct xnn_net* net, struct xnn_node* node);

// Removes the nodes that no output depends on.
void xnn_net_prune(struct xnn_net* net);

// Sets last_step of each value with memory of its own, and returns the number of steps.
size_t xnn_mark_last_steps(const struct xnn_net* net);

// The copy shares descriptors, operators and constant data with `from`.
xnn_result xnn_net_clone(const struct xnn_net* from, struct xnn_net* to);

void xnn_net_clear(struct xnn_net* net);
size_t xnn_net_bytes(const struct xnn_net* net);

// The tensors of the node's inputs, side by side, in `few` if they fit.
#define XNN_FEW_INPUTS 8
struct xnn_tensor* xnn_node_tensors(struct xnn_net* net, const struct xnn_node* node,
                                    struct xnn_tensor few[XNN_FEW_INPUTS]);

// Puts the node's number and name before the message of a failure.
xnn_result xnn_in_node(const struct xnn_node* node, xnn_result result);

static inline size_t xnn_value_bytes(const struct xnn_value* value) {
  const size_t elements = xnn_elements(&value->tensor);
  return value->format.type == xnn_i4 ? xnn_ceil_div(elements, 2) : elements * xnn_type_size(value->format.type);
}

static inline bool xnn_is_constant(const struct xnn_value* value) {
  return value->role == xnn_role_constant || value->role == xnn_role_borrowed;
}

static inline bool xnn_has_weights(const struct xnn_node* node) {
  return node->kind == xnn_kind_convolution || node->kind == xnn_kind_transposed_convolution ||
         node->kind == xnn_kind_fully_connected;
}

static inline bool xnn_has_side_effect(const struct xnn_node* node) { return node->kind == xnn_kind_lstm; }

// The value whose memory holds this one.
static inline struct xnn_value* xnn_root(struct xnn_value* value) {
  return value->base != nullptr ? value->base : value;
}

// The node that computes `value`, if it is of this kind and may be rewritten.
static inline struct xnn_node* xnn_made_by(const struct xnn_value* value, enum xnn_kind kind) {
  struct xnn_node* node = value->producer;
  return node != nullptr && node->kind == kind && node->fusions == 0 && !node->pinned ? node : nullptr;
}

#endif  // XNN_GRAPH_NET_H_
