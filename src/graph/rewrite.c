#include "src/graph/rewrite.h"

#include <fp16.h>

#include "src/graph/passes.h"

xnn_result xnn_emit_node(struct xnn_net* net, struct xnn_node* next, enum xnn_kind kind, const void* descriptor,
                         struct xnn_value* const* inputs, size_t input_count, struct xnn_value** output) {
  if (*output == nullptr) XNN_ALLOCATED(*output = xnn_net_value(net, inputs[0]));
  struct xnn_node* node = xnn_net_insert(net, next, kind, descriptor, inputs, input_count, *output);
  XNN_ALLOCATED(node);
  XNN_TRY(xnn_node_create(net, node));
  XNN_TRY(xnn_infer_node(net, node));
  if (node->output->known) xnn_net_remove(net, node);
  return xnn_ok;
}

xnn_result xnn_emit_reshape(struct xnn_net* net, struct xnn_node* next, struct xnn_value* input,
                            const struct xnn_tensor* shape, struct xnn_value** output) {
  if (*output == nullptr && xnn_same_shape(&input->tensor, shape)) {
    *output = input;
    return xnn_ok;
  }
  struct xnn_reshape reshape = {.count = shape->rank};
  for (size_t axis = 0; axis < shape->rank; axis++) reshape.values[axis] = (int64_t)shape->shape[axis];
  return xnn_emit_node(net, next, xnn_kind_reshape, &reshape, &input, 1, output);
}

bool xnn_is_view(const struct xnn_node* node, struct xnn_tensor* output, size_t* offset) {
  if (node->op->type->view == nullptr || node->pinned || node->fusions != 0 || node->input_count > XNN_FEW_INPUTS ||
      xnn_value_bytes(node->output) == 0) {
    return false;
  }
  struct xnn_tensor inputs[XNN_FEW_INPUTS];
  xnn_node_tensors(nullptr, node, inputs);
  *output = node->output->tensor;
  output->channel_stride = 0;
  *offset = 0;
  return node->op->type->view(node->op, inputs, node->input_count, output, offset);
}

bool xnn_renames(const struct xnn_node* node) {
  struct xnn_tensor viewed;
  size_t offset;
  return node->op->type->view != nullptr && xnn_value_bytes(node->inputs[0]) == xnn_value_bytes(node->output) &&
         xnn_is_view(node, &viewed, &offset);
}

float xnn_scalar_of(const struct xnn_value* value) {
  if (!value->known || xnn_elements(&value->tensor) != 1) return NAN;
  if (value->format.type == xnn_f16) return fp16_ieee_to_fp32_value(*(const uint16_t*)value->tensor.data);
  return value->format.type == xnn_f32 ? *(const float*)value->tensor.data : NAN;
}

struct xnn_node* xnn_float_node(struct xnn_value* value, enum xnn_kind kind) {
  struct xnn_node* node = xnn_made_by(xnn_source(value), kind);
  if (node == nullptr || (value->format.type != xnn_f32 && value->format.type != xnn_f16)) return nullptr;
  for (size_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i]->format.type != value->format.type) return nullptr;
  }
  return node;
}
