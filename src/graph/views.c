// Avoids copies. Backwards, producers are made to write straight into concatenations and outputs; forwards, reshapes
// and slices become parts of their inputs.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"

// A producer that writes narrower pieces of rows loses more than the copy costs.
#define NARROWEST_STRIDED_BYTES 32

static bool is_placed(const struct xnn_value* value) { return value->base != nullptr || value->port != nullptr; }

static bool is_movable(const struct xnn_value* value) {
  return value->producer != nullptr && !is_placed(value) && !value->is_weights;
}

static void place(struct xnn_value* value, struct xnn_value* within, size_t elements_in, size_t channel_stride) {
  value->base = xnn_root(within);
  value->offset = within->offset + elements_in * xnn_type_size(value->format.type);
  value->tensor.channel_stride = channel_stride;
  if (xnn_is_dense(&value->tensor)) value->tensor.channel_stride = 0;
}

// If the node only renames its input, lays the input where the output is.
static bool hoist_place(const struct xnn_node* node) {
  struct xnn_value *input = node->inputs[0], *output = node->output;
  if (!is_placed(output) || !is_movable(input) || !xnn_renames(node)) return false;
  if (!xnn_is_dense(&output->tensor) && xnn_channels(&input->tensor) != xnn_channels(&output->tensor)) return false;
  place(input, output, 0, output->tensor.channel_stride);
  return true;
}

// Whether the inputs of a concatenation are tensors within its output, side by side in each row or one after another.
static bool parts_are_tensors(const struct xnn_node* node, bool* side_by_side) {
  const struct xnn_concatenate* d = node->descriptor;
  const struct xnn_tensor* output = &node->output->tensor;
  const size_t axis = (size_t)(d->axis < 0 ? d->axis + (int)output->rank : d->axis);
  *side_by_side = xnn_product(output, 0, axis) != 1;
  if (!*side_by_side) return true;
  if (axis + 1 != output->rank || d->new_axis) return false;
  for (size_t i = 0; i < node->input_count; i++) {
    const struct xnn_value* part = node->inputs[i];
    if (xnn_channels(&part->tensor) * xnn_type_size(part->format.type) < NARROWEST_STRIDED_BYTES) return false;
  }
  return true;
}

// Inputs that cannot move get a copy each, so it pays only if they are few.
static bool most_inputs_move(const struct xnn_node* node) {
  size_t movable = 0;
  for (size_t i = 0; i < node->input_count; i++) movable += is_movable(node->inputs[i]);
  return 2 * movable >= node->input_count;
}

static xnn_result dissolve_concatenation(struct xnn_net* net, struct xnn_node* node) {
  struct xnn_value* output = node->output;
  bool side_by_side;
  if (node->pinned || xnn_value_bytes(output) == 0) return xnn_ok;
  if (!parts_are_tensors(node, &side_by_side) || !most_inputs_move(node)) return xnn_ok;
  const size_t channels = xnn_channels(&output->tensor), stride = xnn_row_stride(&output->tensor);
  const bool has_gaps = side_by_side || !xnn_is_dense(&output->tensor);
  size_t before = 0;
  for (size_t i = 0; i < node->input_count; i++) {
    struct xnn_value* part = node->inputs[i];
    const size_t offset = before / channels * stride + before % channels;
    const bool moves = is_movable(part);
    if (!moves) XNN_ALLOCATED(part = xnn_net_value(net, part));
    place(part, output, offset, has_gaps ? stride : 0);
    if (!moves) XNN_TRY(xnn_emit_reshape(net, node, node->inputs[i], &part->tensor, &part));
    before += side_by_side ? xnn_channels(&part->tensor) : xnn_elements(&part->tensor);
  }
  xnn_net_remove(net, node);
  return xnn_ok;
}

xnn_result xnn_find_views(struct xnn_net* net) {
  for (struct xnn_node* node = net->last; node != nullptr; node = node->previous) {
    for (size_t i = 1; i < node->input_count && xnn_has_weights(node) && node->fusions == 0; i++) {
      node->inputs[i]->is_weights = true;
    }
    if (node->kind == xnn_kind_concatenate) {
      XNN_TRY(dissolve_concatenation(net, node));
    } else if (hoist_place(node)) {
      xnn_net_remove(net, node);
    }
  }
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct xnn_tensor viewed;
    size_t offset;
    if (xnn_value_bytes(node->output) == 0 && !xnn_has_side_effect(node)) {
      xnn_net_remove(net, node);
    } else if (!is_placed(node->output) && xnn_is_view(node, &viewed, &offset) &&
               (xnn_is_dense(&viewed) || !node->output->is_weights)) {
      place(node->output, node->inputs[0], offset, viewed.channel_stride);
      xnn_net_remove(net, node);
    }
  }
  return xnn_ok;
}
