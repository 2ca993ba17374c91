// Moves a pointwise convolution before the enlargement that it follows, where it has fewer pixels to compute.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"

// With fewer inputs, an output costs about as much to resize as to compute.
#define MANY_CHANNELS 32

static bool is_pointwise(const struct xnn_convolution* d) {
  for (size_t axis = 0; axis < 2; axis++) {
    if (d->kernel[axis] != 1 || d->stride[axis] > 1 || d->pad_before[axis] != 0 || d->pad_after[axis] != 0)
      return false;
  }
  return true;
}

static bool commute(const struct xnn_resize* resize, const struct xnn_convolution* d) {
  const bool is_float = d->input.type == xnn_f32 && d->output.type == xnn_f32 && xnn_is_float(d->weight_format.type);
  // Repeating pixels commutes with anything done pixel by pixel; blending them only with what is affine.
  return resize->nearest ? is_float || (xnn_is_8_bit(d->input.type) && xnn_is_8_bit(d->output.type))
                         : is_float && !d->activation.enabled;
}

xnn_result xnn_convolve_before_enlarging(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_value* large = node->inputs[0];
  const struct xnn_node* resize = xnn_made_by(large, xnn_kind_resize);
  if (node->kind != xnn_kind_convolution || node->input_count != 1 || resize == nullptr || large->readers != 1)
    return xnn_ok;
  const struct xnn_convolution* d = node->descriptor;
  if (!is_pointwise(d) || !commute(resize->descriptor, d) || d->groups > 1) return xnn_ok;
  if (d->input_channels < MANY_CHANNELS && d->output_channels > 2 * d->input_channels) return xnn_ok;
  if (xnn_rows(&large->tensor) < 2 * xnn_rows(&resize->inputs[0]->tensor)) return xnn_ok;

  struct xnn_value* inputs[2] = {xnn_net_value(net, node->output), resize->inputs[resize->input_count - 1]};
  XNN_ALLOCATED(inputs[0]);
  struct xnn_node* moved = xnn_net_insert(net, node, node->kind, d, resize->inputs, 1, inputs[0]);
  XNN_ALLOCATED(moved);
  moved->op = node->op;
  XNN_TRY(xnn_infer_node(net, moved));
  return xnn_emit_node(net, node, xnn_kind_resize, resize->descriptor, inputs, resize->input_count, &node->output);
}
