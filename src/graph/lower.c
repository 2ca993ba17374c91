// Turns the caller's nodes into operators, once.
#include "src/graph/passes.h"
#include "src/runtime/float_mode.h"

// An output becomes an inner value and a copy of it, which a view later removes. No other pass then needs to know.
static xnn_result separate_output(struct xnn_net* net, struct xnn_node* node) {
  struct xnn_value* inner = node->output;
  struct xnn_value* outer = xnn_net_value(net, inner);
  XNN_ALLOCATED(outer);
  outer->role = xnn_role_output;
  outer->port = inner->port;
  inner->role = xnn_role_inner;
  inner->port = nullptr;
  const struct xnn_reshape copy = {.mode = xnn_reshape_expand};
  struct xnn_node* added = xnn_net_insert(net, node->next, xnn_kind_reshape, &copy, &inner, 1, outer);
  XNN_ALLOCATED(added);
  added->number = node->number;
  return xnn_ok;
}

static xnn_result convert_inputs(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_format format = node->output->format;
  for (size_t i = 0; i < node->input_count; i++) {
    struct xnn_value* input = node->inputs[i];
    if (input->format.type != format.type || xnn_same_format(input->format, format)) continue;
    struct xnn_value* converted = xnn_net_value(net, node->output);
    XNN_ALLOCATED(converted);
    XNN_ALLOCATED(xnn_net_insert(net, node, xnn_kind_unary, &(struct xnn_unary){}, &input, 1, converted));
    xnn_node_set_input(node, i, converted);
  }
  return xnn_ok;
}

// The f16 constant that `value` merely widens, or else `value`.
static struct xnn_value* unwidened(struct xnn_value* value) {
  const struct xnn_node* node = xnn_made_by(value, xnn_kind_unary);
  if (node == nullptr || value->format.type != xnn_f32) return value;
  const struct xnn_unary* unary = node->descriptor;
  struct xnn_value* narrow = node->inputs[0];
  const bool widens = unary->function == xnn_fn_identity && !unary->activation.enabled;
  return widens && narrow->format.type == xnn_f16 && xnn_is_constant(narrow) ? narrow : value;
}

// Packers read f16, so no f32 copy of such weights is made.
static void skip_widening(struct xnn_node* node) {
  for (size_t i = 1; i < node->input_count; i++) {
    if (!xnn_is_constant(unwidened(node->inputs[i]))) return;
  }
  for (size_t i = 1; i < node->input_count; i++) xnn_node_set_input(node, i, unwidened(node->inputs[i]));
}

// A convolution can go before a resize only without its clamp. If it stays, it takes the clamp back as a fusion.
static xnn_result separate_clamp(struct xnn_net* net, struct xnn_node* node) {
  struct xnn_convolution* d = node->descriptor;
  struct xnn_value* clamped = node->output;
  if (!d->activation.enabled || clamped->format.type != xnn_f32 || d->kernel[0] != 1 || d->kernel[1] != 1)
    return xnn_ok;
  XNN_ALLOCATED(node->output = xnn_net_value(net, clamped));
  node->output->producer = node;
  const struct xnn_unary clamp = {.activation = d->activation};
  d->activation.enabled = false;
  struct xnn_node* added = xnn_net_insert(net, node->next, xnn_kind_unary, &clamp, &node->output, 1, clamped);
  XNN_ALLOCATED(added);
  added->number = node->number;
  return xnn_ok;
}

static xnn_result prepare(struct xnn_net* net, struct xnn_node* node) {
  // Creating an operator writes to the descriptor, and a failed compile must leave the caller's as it was.
  XNN_ALLOCATED(node->descriptor = xnn_net_copy(net, node->descriptor, xnn_class_of(node->kind)->descriptor_size));
  for (size_t i = 0; i < node->input_count; i++) node->pinned |= node->inputs[i]->mutated;
  if (xnn_has_weights(node)) skip_widening(node);
  if (node->kind == xnn_kind_concatenate) XNN_TRY(convert_inputs(net, node));
  if (node->output->port != nullptr) XNN_TRY(separate_output(net, node));
  const bool follows_resize =
      node->kind == xnn_kind_convolution && xnn_made_by(node->inputs[0], xnn_kind_resize) != nullptr;
  return follows_resize ? separate_clamp(net, node) : xnn_ok;
}

static xnn_result matmul_to_fully_connected(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_batch_matmul* matmul = node->descriptor;
  const struct xnn_value* second = node->inputs[1];
  if (matmul->transpose_input || !xnn_is_constant(second) || second->tensor.rank != 2 ||
      xnn_elements(&second->tensor) == 0 || node->inputs[0]->tensor.rank < 2) {
    return xnn_ok;
  }
  const struct xnn_fully_connected dense = {
      .input_channels = second->tensor.shape[matmul->transpose_second],
      .output_channels = second->tensor.shape[!matmul->transpose_second],
      .weight_format.layout = matmul->transpose_second ? xnn_weights_output_first : xnn_weights_output_last};
  XNN_ALLOCATED(node->descriptor = xnn_net_copy(net, &dense, sizeof dense));
  node->kind = xnn_kind_fully_connected;
  return xnn_ok;
}

// The fields that the descriptors of convolution and fully connected share.
struct weight_fields {
  const void **weights, **bias;
  struct xnn_weight_format* format;
  size_t weight_count, bias_count;
};

// Moves weights and a bias that are constant inputs into the descriptor, so that they are packed once.
static xnn_result take_weights(struct xnn_node* node, struct weight_fields fields) {
  if (node->input_count == 1 || *fields.weights != nullptr) return xnn_ok;
  const struct xnn_value* weights = node->inputs[1];
  const struct xnn_value* bias = node->input_count > 2 ? node->inputs[2] : nullptr;
  if (!xnn_is_constant(weights) || (bias != nullptr && !xnn_is_constant(bias))) return xnn_ok;
  XNN_REQUIRE(xnn_elements(&weights->tensor) == fields.weight_count, "the weights %s do not have %zu elements",
              xnn_shape_text(&weights->tensor).text, fields.weight_count);
  *fields.weights = weights->tensor.data;
  fields.format->type = weights->format.type;
  if (weights->format.scale != 0) {
    fields.format->scale = weights->format.scale;
    fields.format->zero_point = weights->format.zero_point;
  }
  if (bias != nullptr) {
    XNN_REQUIRE(xnn_elements(&bias->tensor) == fields.bias_count, "the bias %s does not have %zu elements",
                xnn_shape_text(&bias->tensor).text, fields.bias_count);
    const bool is_integer = xnn_is_8_bit(node->inputs[0]->format.type);
    XNN_REQUIRE(is_integer ? bias->format.type == xnn_i32 : xnn_is_float(bias->format.type),
                "the bias is %s, which does not suit the input", xnn_type_name(bias->format.type));
    *fields.bias = bias->tensor.data;
    if (!is_integer) fields.format->bias_type = bias->format.type;
  }
  while (node->input_count > 1) node->inputs[--node->input_count]->readers--;
  return xnn_ok;
}

static xnn_result complete_convolution(struct xnn_node* node) {
  struct xnn_convolution* d = node->descriptor;
  const struct xnn_tensor* input = &node->inputs[0]->tensor;
  size_t count = xnn_times(d->output_channels, d->input_channels / xnn_or_one(d->groups));
  for (size_t axis = 0; axis < XNN_COUNT(d->kernel) && d->kernel[axis] != 0; axis++) {
    count = xnn_times(count, d->kernel[axis]);
    if (d->expected_size[axis] == 0 && axis + 2 < input->rank) {
      d->expected_size[axis] = xnn_min(input->shape[axis + 1], XNN_MAX_EXTENT);
    }
  }
  return take_weights(node,
                      (struct weight_fields){&d->weights, &d->bias, &d->weight_format, count, d->output_channels});
}

static xnn_result complete_fully_connected(struct xnn_node* node) {
  struct xnn_fully_connected* d = node->descriptor;
  if (d->expected_rows == 0) d->expected_rows = xnn_min(xnn_rows(&node->inputs[0]->tensor), XNN_MAX_EXTENT);
  const size_t count = xnn_times(d->input_channels, d->output_channels);
  return take_weights(node,
                      (struct weight_fields){&d->weights, &d->bias, &d->weight_format, count, d->output_channels});
}

static bool inputs_are_constant(const struct xnn_node* node) {
  for (size_t i = 0; i < node->input_count; i++) {
    if (!xnn_is_constant(node->inputs[i])) return false;
  }
  return true;
}

// Infers the output of a node with weights without packing them, by asking a one-channel operator that has none.
static xnn_result infer_unpacked(const struct xnn_net* net, const struct xnn_node* node) {
  struct xnn_tensor inputs[2] = {node->inputs[0]->tensor, {.rank = 1, .shape = {1}}}, *output = &node->output->tensor;
  XNN_REQUIRE(inputs[0].rank != 0, "the rank of inputs[0] is 0");
  if (node->kind == xnn_kind_fully_connected) {
    xnn_copy_shape(inputs, output);
    output->shape[output->rank - 1] = ((const struct xnn_fully_connected*)node->descriptor)->output_channels;
    return xnn_check_shape("the output", output);
  }
  const struct xnn_convolution* real = node->descriptor;
  struct xnn_convolution probe = *real;
  probe.input = probe.output = (struct xnn_format){};
  probe.weight_format = (struct xnn_weight_format){};
  probe.weights = probe.bias = nullptr;
  inputs[0].shape[inputs[0].rank - 1] = probe.input_channels = probe.output_channels = probe.groups = 1;
  for (size_t axis = 0; axis < XNN_COUNT(probe.kernel); axis++) inputs[1].shape[0] *= xnn_or_one(probe.kernel[axis]);
  xnn_operator* op;
  XNN_TRY(xnn_op_create(xnn_class_of(node->kind), net->heap.context, &probe, &op));
  const xnn_result result = xnn_op_infer(op, inputs, 2, output);
  xnn_destroy(op);
  XNN_TRY(result);
  output->shape[output->rank - 1] = real->output_channels;
  return xnn_check_shape("the output", output);
}

// With `defer`, a node that has weights to pack may be left without its operator.
static xnn_result create(struct xnn_net* net, struct xnn_node* node, bool defer) {
  if (node->kind == xnn_kind_batch_matmul) XNN_TRY(matmul_to_fully_connected(net, node));
  if (xnn_has_weights(node)) {
    XNN_TRY(node->kind == xnn_kind_fully_connected ? complete_fully_connected(node) : complete_convolution(node));
    if (defer && node->input_count == 1 && !node->inputs[0]->known && infer_unpacked(net, node) == xnn_ok)
      return xnn_ok;
  }
  XNN_TRY(xnn_node_create(net, node));
  XNN_TRY(xnn_infer_node(net, node));
  if (node->output->known && inputs_are_constant(node)) {
    node->output->role = xnn_role_constant;
    xnn_net_remove(net, node);
  }
  return xnn_ok;
}

struct deferred {
  const struct xnn_net* net;
  struct xnn_node** nodes;
};

static void try_to_create(void* state, size_t index) {
  const struct deferred* deferred = state;
  const uint64_t mode = xnn_swap_float_mode(xnn_float_exact);
  xnn_node_create(deferred->net, deferred->nodes[index]);
  xnn_swap_float_mode(mode);
}

static xnn_result create_deferred(struct xnn_net* net, pthreadpool_t pool) {
  size_t count = 0;
  for (const struct xnn_node* node = net->first; node != nullptr; node = node->next) count += node->op == nullptr;
  if (count == 0) return xnn_ok;
  struct xnn_node** nodes = xnn_net_allocate(net, count, sizeof *nodes);
  XNN_ALLOCATED(nodes);
  count = 0;
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    if (node->op == nullptr) nodes[count++] = node;
  }
  xnn_parallel_for(pool, count, try_to_create, &(struct deferred){net, nodes});
  // The message of a failure is another thread's, so it is repeated here.
  for (size_t i = 0; i < count; i++) {
    if (nodes[i]->op == nullptr) XNN_TRY(xnn_in_node(nodes[i], xnn_node_create(net, nodes[i])));
  }
  return xnn_ok;
}

static xnn_result create_all(struct xnn_net* net, pthreadpool_t pool) {
  for (struct xnn_node *node = net->first, *next; node != nullptr; node = next) {
    next = node->next;
    XNN_TRY(prepare(net, node));
  }
  xnn_net_prune(net);
  xnn_choose_signs(net);
  const bool defer = pthreadpool_get_threads_count(pool) > 1;
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    XNN_TRY(xnn_in_node(node, create(net, node, defer)));
  }
  xnn_net_prune(net);
  return create_deferred(net, pool);
}

// Moves the operators to `compiled`, with copies of the descriptors and constants that are still read.
static xnn_result keep(struct xnn_net* draft, struct xnn_net* compiled) {
  XNN_TRY(xnn_net_clone(draft, compiled));
  struct xnn_node* source = draft->first;
  for (struct xnn_node* node = compiled->first; node != nullptr; node = node->next, source = source->next) {
    source->owns_op = false;
    node->owns_op = true;
    XNN_ALLOCATED(node->descriptor = xnn_net_copy(compiled, node->descriptor, node->op->type->descriptor_size));
    node->output->known = false;  // It was for these shapes only.
    node->output->tensor.data = nullptr;
    for (size_t i = 0; i < node->input_count; i++) {
      struct xnn_value* value = node->inputs[i];
      if (value->role != xnn_role_constant) continue;
      XNN_ALLOCATED(value->tensor.data = xnn_heap_copy(&compiled->heap, value->tensor.data, 1, xnn_value_bytes(value)));
      value->role = xnn_role_borrowed;
    }
  }
  return xnn_ok;
}

xnn_result xnn_lower(const struct xnn_net* defined, struct xnn_net* compiled, pthreadpool_t pool) {
  struct xnn_net draft = {.heap = {.context = defined->heap.context}};
  xnn_result result = xnn_net_clone(defined, &draft);
  if (result == xnn_ok) result = create_all(&draft, pool);
  if (result == xnn_ok) result = keep(&draft, compiled);
  xnn_net_clear(&draft);
  return result;
}
