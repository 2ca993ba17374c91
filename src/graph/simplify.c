// Applies the rules to each node in running order, and again to the nodes that they emit.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"

static xnn_result merge_renamings(struct xnn_net* net, struct xnn_node* node) {
  if (!xnn_renames(node) || xnn_source(node->inputs[0]) == node->inputs[0]) return xnn_ok;
  return xnn_emit_reshape(net, node, xnn_source(node->inputs[0]), &node->output->tensor, &node->output);
}

static xnn_result recognize_copy(struct xnn_net* net, struct xnn_node* node) {
  if (node->kind != xnn_kind_unary || !xnn_same_format(node->inputs[0]->format, node->output->format)) return xnn_ok;
  const struct xnn_unary* unary = node->descriptor;
  if (unary->function != xnn_fn_identity || unary->activation.enabled) return xnn_ok;
  return xnn_emit_reshape(net, node, node->inputs[0], &node->output->tensor, &node->output);
}

static xnn_result recognize_square(struct xnn_net* net, struct xnn_node* node) {
  if (xnn_float_node(node->output, xnn_kind_binary) != node || node->inputs[0] != node->inputs[1]) return xnn_ok;
  const struct xnn_binary* binary = node->descriptor;
  if (binary->function != xnn_fn_multiply) return xnn_ok;
  const struct xnn_unary square = {.function = xnn_fn_square, .activation = binary->activation};
  return xnn_emit_node(net, node, xnn_kind_unary, &square, node->inputs, 1, &node->output);
}

static bool changes_nothing(const struct xnn_node* node) {
  return node->output->port == nullptr && xnn_same_shape(&node->inputs[0]->tensor, &node->output->tensor) &&
         xnn_renames(node);
}

static xnn_result simplify(struct xnn_net* net, struct xnn_node* node) {
  static xnn_rule* const rules[] = {
      merge_renamings,  recognize_copy,     xnn_recognize_activation,     xnn_recognize_normalization,
      recognize_square, xnn_sink_transpose, xnn_convolve_before_enlarging};
  for (size_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i]->twin != nullptr) node->inputs[i] = node->inputs[i]->twin;
  }
  if (node->pinned || xnn_value_bytes(node->output) == 0) return xnn_ok;
  if (changes_nothing(node)) {
    node->output->twin = node->inputs[0];
    node->inputs[0]->readers += node->output->readers;
    node->output->producer = nullptr;
  }
  for (size_t i = 0; i < XNN_COUNT(rules) && node->output->producer == node; i++) XNN_TRY(rules[i](net, node));
  return xnn_ok;
}

xnn_result xnn_simplify(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr;) {
    const struct xnn_node* before = node->previous;
    XNN_TRY(xnn_in_node(node, simplify(net, node)));
    if (node->output->producer == node) {
      node = node->next;
      continue;
    }
    struct xnn_node* emitted = before != nullptr ? before->next : net->first;
    if (emitted == node) emitted = node->next;
    xnn_net_retire(net, node);
    node = emitted;
  }
  xnn_net_prune(net);
  return xnn_ok;
}
