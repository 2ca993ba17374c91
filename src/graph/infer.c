// Infers shapes, and computes what depends on constants and shapes alone.
#include "src/graph/passes.h"

static bool can_be_known(const struct xnn_node* node) {
  if (node->output->port != nullptr || node->output->base != nullptr || xnn_has_side_effect(node)) return false;
  if (node->kind == xnn_kind_shape) return true;
  for (size_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i]->known) return false;
  }
  return true;
}

static xnn_result compute_now(struct xnn_node* node, struct xnn_tensor* inputs, struct xnn_heap* heap) {
  struct xnn_value* output = node->output;
  XNN_ALLOCATED(output->tensor.data = xnn_heap_untouched(heap, 1, xnn_value_bytes(output)));
  if (node->kind == xnn_kind_shape) inputs[0].data = inputs;  // Never read, but it may not be NULL.
  XNN_TRY(xnn_setup(node->op, inputs, node->input_count, &output->tensor));
  XNN_TRY(xnn_run(node->op, nullptr));
  output->known = true;
  return xnn_ok;
}

xnn_result xnn_infer_node(struct xnn_net* net, struct xnn_node* node) {
  const size_t first_shape_operand = node->op->type->first_shape_operand;
  for (size_t i = first_shape_operand; first_shape_operand != 0 && i < node->input_count; i++) {
    XNN_SUPPORT(node->inputs[i]->known, "inputs[%zu] is a shape operand, so it may depend on constants and shapes only",
                i);
    XNN_REQUIRE(node->inputs[i]->format.type == xnn_i32, "inputs[%zu] is a shape operand, so it must be i32", i);
  }
  struct xnn_tensor few[XNN_FEW_INPUTS];
  struct xnn_tensor* inputs = xnn_node_tensors(net, node, few);
  XNN_ALLOCATED(inputs);
  XNN_TRY(xnn_op_infer(node->op, inputs, node->input_count, &node->output->tensor));
  return can_be_known(node) ? compute_now(node, inputs, &net->heap) : xnn_ok;
}

xnn_result xnn_infer(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    for (size_t i = 0; i < node->input_count; i++) {
      struct xnn_value* input = node->inputs[i];
      if (input->port != nullptr) xnn_copy_shape(&input->port->tensor, &input->tensor);
    }
    if (node->op->type->unfuse != nullptr) node->op->type->unfuse(node->op);
    XNN_TRY(xnn_in_node(node, xnn_infer_node(net, node)));
    if (node->output->port != nullptr) xnn_copy_shape(&node->output->tensor, &node->output->port->tensor);
    if (node->output->known) xnn_net_remove(net, node);
  }
  xnn_net_prune(net);
  return xnn_ok;
}
