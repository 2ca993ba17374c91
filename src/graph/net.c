#include "src/graph/net.h"

#include <inttypes.h>

#define SMALLEST_BLOCK 2048
#define RETIRE_DEPTH 32  // Bounds the recursion. Pruning takes the rest.

void* xnn_net_allocate(struct xnn_net* net, size_t count, size_t size) {
  const size_t bytes = xnn_round_up(xnn_min(xnn_or_one(xnn_times(count, size)), SIZE_MAX / 2), sizeof(uint64_t));
  if (bytes > net->spare_bytes) {
    if (bytes >= SMALLEST_BLOCK) return xnn_heap_zeroed(&net->heap, count, size);
    const size_t block_bytes = xnn_min(xnn_max(SMALLEST_BLOCK, net->heap.bytes / 8), 16 * SMALLEST_BLOCK);
    char* block = xnn_heap_zeroed(&net->heap, 1, block_bytes);
    if (block == nullptr) return nullptr;
    net->spare = block;
    net->spare_bytes = block_bytes;
  }
  net->spare += bytes;
  net->spare_bytes -= bytes;
  return net->spare - bytes;
}

void* xnn_net_copy(struct xnn_net* net, const void* data, size_t size) {
  void* copy = xnn_net_allocate(net, 1, size);
  return copy != nullptr ? memcpy(copy, data, size) : nullptr;
}

struct xnn_value* xnn_net_value(struct xnn_net* net, const struct xnn_value* like) {
  struct xnn_value value = {.format = like->format, .name = like->name};
  xnn_copy_shape(&like->tensor, &value.tensor);
  return xnn_net_copy(net, &value, sizeof value);
}

void xnn_net_link(struct xnn_net* net, struct xnn_node* node, struct xnn_node* next) {
  struct xnn_node** back = next != nullptr ? &next->previous : &net->last;
  node->next = next;
  node->previous = *back;
  *(*back != nullptr ? &(*back)->next : &net->first) = node;
  *back = node;
}

// The node keeps its own links, so that a loop over the list can step on from it.
void xnn_net_unlink(struct xnn_net* net, struct xnn_node* node) {
  *(node->previous != nullptr ? &node->previous->next : &net->first) = node->next;
  *(node->next != nullptr ? &node->next->previous : &net->last) = node->previous;
}

struct xnn_node* xnn_net_insert(struct xnn_net* net, struct xnn_node* next, enum xnn_kind kind, const void* descriptor,
                                struct xnn_value* const* inputs, size_t input_count, struct xnn_value* output) {
  struct xnn_node* node = xnn_net_allocate(net, 1, sizeof *node);
  if (node == nullptr) return nullptr;
  *node = (struct xnn_node){.kind = kind, .input_count = input_count, .output = output};
  node->inputs = xnn_net_allocate(net, input_count, sizeof *inputs);
  if (descriptor != nullptr) node->descriptor = xnn_net_copy(net, descriptor, xnn_class_of(kind)->descriptor_size);
  if (node->inputs == nullptr || (descriptor != nullptr && node->descriptor == nullptr)) return nullptr;
  for (size_t i = 0; i < input_count; i++) {
    node->inputs[i] = inputs[i];
    node->pinned |= inputs[i]->mutated;
    inputs[i]->readers++;
  }
  if (next != nullptr) node->number = next->number;
  output->producer = node;
  xnn_net_link(net, node, next);
  return node;
}

xnn_result xnn_node_create(const struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_operator_class* type = xnn_class_of(node->kind);
  const xnn_context* context = net->heap.context;
  struct xnn_format few[XNN_FEW_INPUTS] = {};
  struct xnn_format* formats =
      node->input_count <= XNN_FEW_INPUTS ? few : xnn_obtain(context, node->input_count * sizeof *few);
  XNN_ALLOCATED(formats);
  for (size_t i = 0; i < node->input_count; i++) formats[i] = node->inputs[i]->format;
  *(const xnn_context**)node->descriptor = context;
  const xnn_result adopted = type->adopt(node->descriptor, formats, node->input_count, node->output->format);
  if (formats != few) xnn_release(context, formats);
  if (adopted != xnn_ok) return XNN_FAIL(adopted, "%s: %s", type->name, xnn_last_error());
  XNN_TRY(xnn_op_create(type, context, node->descriptor, &node->op));
  node->owns_op = true;
  return xnn_ok;
}

void xnn_net_remove(struct xnn_net* net, struct xnn_node* node) {
  xnn_net_unlink(net, node);
  for (size_t i = 0; i < node->input_count; i++) node->inputs[i]->readers--;
  if (node->output->producer == node) node->output->producer = nullptr;
  if (node->owns_op) xnn_destroy(node->op);
  node->op = nullptr;
}

void xnn_node_set_input(struct xnn_node* node, size_t index, struct xnn_value* value) {
  node->inputs[index]->readers--;
  node->inputs[index] = value;
  value->readers++;
}

static bool is_dead(const struct xnn_node* node) {
  return node->output->readers == 0 && node->output->port == nullptr && !xnn_has_side_effect(node);
}

static void retire(struct xnn_net* net, struct xnn_node* node, size_t depth) {
  xnn_net_remove(net, node);
  for (size_t i = 0; i < node->input_count && depth != 0; i++) {
    struct xnn_node* producer = node->inputs[i]->producer;
    if (producer != nullptr && is_dead(producer)) retire(net, producer, depth - 1);
  }
}

void xnn_net_retire(struct xnn_net* net, struct xnn_node* node) { retire(net, node, RETIRE_DEPTH); }

void xnn_net_prune(struct xnn_net* net) {
  for (struct xnn_node* node = net->last; node != nullptr; node = node->previous) {
    if (is_dead(node)) xnn_net_remove(net, node);
  }
}

size_t xnn_mark_last_steps(const struct xnn_net* net) {
  size_t step = 0;
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next, step++) {
    for (size_t i = 0; i < node->input_count; i++) xnn_root(node->inputs[i])->last_step = step;
    xnn_root(node->output)->last_step = step;
  }
  return step;
}

static struct xnn_value* twin_of(struct xnn_net* net, struct xnn_value* value) {
  if (value->twin == nullptr) value->twin = xnn_net_copy(net, value, sizeof *value);
  return value->twin;
}

xnn_result xnn_net_clone(const struct xnn_net* from, struct xnn_net* to) {
  for (const struct xnn_node* node = from->first; node != nullptr; node = node->next) {
    for (size_t i = 0; i < node->input_count; i++) node->inputs[i]->twin = nullptr;
    node->output->twin = nullptr;
  }
  for (const struct xnn_node* node = from->first; node != nullptr; node = node->next) {
    struct xnn_node* copy = xnn_net_copy(to, node, sizeof *node);
    XNN_ALLOCATED(copy);
    XNN_ALLOCATED(copy->inputs = xnn_net_allocate(to, node->input_count, sizeof *node->inputs));
    for (size_t i = 0; i < node->input_count; i++) XNN_ALLOCATED(copy->inputs[i] = twin_of(to, node->inputs[i]));
    XNN_ALLOCATED(copy->output = twin_of(to, node->output));
    copy->output->producer = copy;
    copy->owns_op = false;
    xnn_net_link(to, copy, nullptr);
  }
  return xnn_ok;
}

static void destroy_operators(const struct xnn_node* node) {
  for (; node != nullptr; node = node->next) {
    destroy_operators(node->members);
    if (node->owns_op) xnn_destroy(node->op);
  }
}

void xnn_net_clear(struct xnn_net* net) {
  destroy_operators(net->first);
  xnn_heap_clear(&net->heap);
  *net = (struct xnn_net){.heap = net->heap};
}

static size_t operator_bytes(const struct xnn_node* node) {
  size_t bytes = 0;
  for (; node != nullptr; node = node->next)
    bytes += operator_bytes(node->members) + (node->owns_op ? xnn_bytes(node->op) : 0);
  return bytes;
}

size_t xnn_net_bytes(const struct xnn_net* net) { return net->heap.bytes + operator_bytes(net->first); }

struct xnn_tensor* xnn_node_tensors(struct xnn_net* net, const struct xnn_node* node,
                                    struct xnn_tensor few[XNN_FEW_INPUTS]) {
  struct xnn_tensor* tensors =
      node->input_count <= XNN_FEW_INPUTS ? few : xnn_net_allocate(net, node->input_count, sizeof *few);
  for (size_t i = 0; tensors != nullptr && i < node->input_count; i++) tensors[i] = node->inputs[i]->tensor;
  return tensors;
}

xnn_result xnn_in_node(const struct xnn_node* node, xnn_result result) {
  if (result == xnn_ok) return result;
  if (node->output->name == nullptr) return XNN_FAIL(result, "node %" PRIu32 ": %s", node->number, xnn_last_error());
  return XNN_FAIL(result, "node %" PRIu32 " (%.100s): %s", node->number, node->output->name, xnn_last_error());
}
