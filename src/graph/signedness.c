// Stores inner 8-bit values in the signedness that the dot product takes, so that no convolution has to flip its input.
// An i8 with the zero point z and a u8 with z + 128 stand for the same numbers.
#include "src/graph/passes.h"
#include "src/params/convert.h"
#include "src/params/quantized_gemm.h"

enum signedness_rule {
  any_signs,    // The results depend on the real numbers alone.
  equal_signs,  // Likewise, but the operator has one type for all its 8-bit values.
  given_signs,  // The results may depend on the stored integers, as the ties of an average do.
};

static enum signedness_rule rule_of(const struct xnn_node* node) {
  switch (node->kind) {
    case xnn_kind_convolution:
    case xnn_kind_transposed_convolution:
    case xnn_kind_fully_connected:
    case xnn_kind_batch_matmul:
    case xnn_kind_unary:
    case xnn_kind_binary:
      return any_signs;
    case xnn_kind_pooling:
      return ((const struct xnn_pooling*)node->descriptor)->function == xnn_pool_max ? equal_signs : given_signs;
    case xnn_kind_resize:
    case xnn_kind_reshape:
    case xnn_kind_transpose:
    case xnn_kind_slice:
    case xnn_kind_concatenate:
    case xnn_kind_pad:
    case xnn_kind_tile:
    case xnn_kind_shuffle:
      return equal_signs;
    default:
      return given_signs;
  }
}

// Marks the node's values that must keep their type, and returns whether any is new.
static bool keep_signs(struct xnn_node* node) {
  const enum signedness_rule rule = rule_of(node);
  bool keep = rule == given_signs || (rule == equal_signs && !node->output->flipped), changed = false;
  for (size_t i = 0; rule == equal_signs && i < node->input_count; i++) {
    keep |= xnn_is_8_bit(node->inputs[i]->format.type) && !node->inputs[i]->flipped;
  }
  for (size_t i = 0; i <= node->input_count; i++) {
    struct xnn_value* value = i < node->input_count ? node->inputs[i] : node->output;
    // Weights may have their zero point in the descriptor.
    const bool is_weight = xnn_has_weights(node) && i != 0 && i != node->input_count;
    changed |= (keep || is_weight) && value->flipped;
    value->flipped &= !keep && !is_weight;
  }
  return changed;
}

void xnn_choose_signs(struct xnn_net* net) {
  const struct xnn_quantized_gemm_kernels* kernels = net->heap.context->kernels->quantized_gemm;
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct xnn_value* value = node->output;
    value->flipped = value->role == xnn_role_inner && !value->mutated && xnn_is_8_bit(value->format.type) &&
                     value->format.scale != 0 && value->format.type != kernels->input_type;
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (struct xnn_node* node = net->first; node != nullptr; node = node->next) changed |= keep_signs(node);
    for (struct xnn_node* node = net->last; node != nullptr; node = node->previous) changed |= keep_signs(node);
  }
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct xnn_format* format = &node->output->format;
    if (!node->output->flipped) continue;
    format->zero_point += xnn_sign_flip(format->type) - xnn_sign_flip(kernels->input_type);
    format->type = kernels->input_type;
  }
}
