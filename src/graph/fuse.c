// Offers each operator its neighbours. One that takes a later node moves to that node's place, where every operand is
// ready.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"

static bool can_fuse(const struct xnn_node* node) {
  return node != nullptr && node->op->type->fuse != nullptr && !node->pinned && xnn_value_bytes(node->output) != 0;
}

static xnn_result add_operand(struct xnn_net* net, struct xnn_node* node, struct xnn_value* operand) {
  struct xnn_value** inputs = xnn_net_allocate(net, node->input_count + 1, sizeof *inputs);
  XNN_ALLOCATED(inputs);
  node->inputs = memcpy(inputs, node->inputs, node->input_count * sizeof *inputs);
  inputs[node->input_count++] = operand;
  operand->readers++;
  return xnn_ok;
}

// The node that pads `value` with zeros, or NULL.
static struct xnn_node* zero_padding(const struct xnn_value* value) {
  struct xnn_node* node = xnn_made_by(value, xnn_kind_pad);
  if (node == nullptr || node->input_count != 1 || xnn_value_bytes(node->inputs[0]) == 0) return nullptr;
  const struct xnn_pad* pad = node->descriptor;
  return pad->mode == xnn_pad_constant && pad->value == 0 && !signbit(pad->value) ? node : nullptr;
}

// What `value` is with channels of zeros added at the end, or NULL.
static struct xnn_value* without_zero_channels(const struct xnn_value* value) {
  const struct xnn_node* node = zero_padding(value);
  if (node == nullptr || value->tensor.rank == 0 || xnn_rows(&node->inputs[0]->tensor) != xnn_rows(&value->tensor)) {
    return nullptr;
  }
  return ((const struct xnn_pad*)node->descriptor)->before[value->tensor.rank - 1] == 0 ? node->inputs[0] : nullptr;
}

// ---- Nodes before the operator ----

static void offer_padding(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_value* fused = node->inputs[0];
  struct xnn_node* pad = zero_padding(fused);
  if (pad == nullptr) return;
  const struct xnn_fusion offer = {.kind = xnn_fuse_padding, .pad = pad->descriptor, .fused = &fused->tensor};
  if (!node->op->type->fuse(node->op, &offer)) return;
  xnn_node_set_input(node, 0, pad->inputs[0]);
  if (fused->readers == 0) xnn_net_remove(net, pad);
  node->fusions++;
}

// ---- Nodes after the operator ----

// Makes `producer` compute what `node` did, with `operand` in the shape that it was offered in.
static xnn_result take_next(struct xnn_net* net, struct xnn_node* producer, struct xnn_node* node,
                            struct xnn_value* operand, const struct xnn_tensor* operand_shape) {
  if (operand != nullptr) {
    struct xnn_value* shaped = nullptr;
    XNN_TRY(xnn_emit_reshape(net, node, operand, operand_shape, &shaped));
    XNN_TRY(add_operand(net, producer, shaped));
  }
  xnn_net_unlink(net, producer);
  xnn_net_link(net, producer, node);
  struct xnn_value *fused = producer->output, *result = node->output;
  if (!xnn_same_shape(&fused->tensor, &result->tensor)) {
    XNN_ALLOCATED(result = xnn_net_value(net, node->output));
    xnn_copy_shape(&fused->tensor, &result->tensor);
    XNN_TRY(xnn_emit_reshape(net, node, result, &node->output->tensor, &node->output));
  }
  fused->producer = nullptr;
  result->producer = producer;
  producer->output = result;
  producer->fusions++;
  xnn_net_retire(net, node);
  return xnn_ok;
}

// Gives an operand of `result` the shape in which it is an operand of `fused`, if there is one.
static bool fit_operand(const struct xnn_tensor* fused, const struct xnn_tensor* result, struct xnn_tensor* operand) {
  if (xnn_same_shape(fused, result)) return true;
  if (xnn_elements(operand) == xnn_elements(result)) {
    xnn_copy_shape(fused, operand);
    return true;
  }
  const size_t channels = xnn_channels(operand);
  if (xnn_rows(operand) != 1 || (channels != 1 && channels != xnn_channels(fused))) return false;
  operand->rank = 1;
  operand->shape[0] = channels;
  return true;
}

// Offers the node to the producer of its input `side`.
static xnn_result offer_next(struct xnn_net* net, struct xnn_node* node, size_t side) {
  const struct xnn_value *input = node->inputs[side], *fused = xnn_source(node->inputs[side]);
  struct xnn_node* producer = fused->producer;
  if (!can_fuse(producer) || input->readers != 1 || fused->readers != 1) return xnn_ok;
  if (xnn_elements(&fused->tensor) != xnn_elements(&node->output->tensor)) return xnn_ok;
  bool (*const fuse)(xnn_operator*, const struct xnn_fusion*) = producer->op->type->fuse;
  if (node->kind == xnn_kind_unary) {
    const struct xnn_fusion offer = {.kind = node->table != nullptr ? xnn_fuse_table : xnn_fuse_unary,
                                     .unary = node->descriptor,
                                     .table = node->table,
                                     .fused = &fused->tensor};
    return fuse(producer->op, &offer) ? take_next(net, producer, node, nullptr, nullptr) : xnn_ok;
  }
  struct xnn_value* operand = node->inputs[!side];
  struct xnn_fusion offer = {
      .kind = xnn_fuse_binary, .binary = node->descriptor, .fused = &fused->tensor, .operand_first = side == 1};
  struct xnn_value* narrow =
      xnn_same_shape(&operand->tensor, &fused->tensor) ? without_zero_channels(operand) : nullptr;
  if (narrow != nullptr) {
    offer.operand = &narrow->tensor;
    offer.operand_padded = true;
    if (fuse(producer->op, &offer)) return take_next(net, producer, node, narrow, &narrow->tensor);
  }
  struct xnn_tensor shape = operand->tensor;
  offer.operand = &shape;
  offer.operand_padded = false;
  if (!fit_operand(&fused->tensor, &node->output->tensor, &shape) || !fuse(producer->op, &offer)) return xnn_ok;
  return take_next(net, producer, node, operand, &shape);
}

static uint32_t recency(const struct xnn_value* value) {
  return value->producer != nullptr ? value->producer->number : 0;
}

static xnn_result fuse_node(struct xnn_net* net, struct xnn_node* node) {
  if ((node->kind == xnn_kind_unary || node->kind == xnn_kind_binary) && !node->pinned) {
    // The later producer first: it moves least far from its own inputs.
    const size_t later = node->input_count == 2 && recency(node->inputs[1]) > recency(node->inputs[0]);
    for (size_t i = 0; i < node->input_count; i++) {
      XNN_TRY(offer_next(net, node, i ^ later));
      if (node->op == nullptr) return xnn_ok;
    }
  }
  for (uint32_t taken = 0; can_fuse(node) && node->fusions == taken; taken++) offer_padding(net, node);
  return xnn_ok;
}

xnn_result xnn_fuse(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) XNN_TRY(fuse_node(net, node));
  xnn_net_prune(net);
  return xnn_ok;
}
