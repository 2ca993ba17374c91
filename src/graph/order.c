// Puts a node that enlarges its data just before its only reader, so that the large value lives briefly, or in bands.
#include "src/graph/passes.h"

static bool enlarges(const struct xnn_node* node) {
  size_t bytes = 0;
  for (size_t i = 0; i < node->input_count; i++) bytes += xnn_value_bytes(node->inputs[i]);
  return xnn_value_bytes(node->output) >= 2 * bytes;
}

void xnn_delay_enlargements(struct xnn_net* net) {
  // Backwards, so that a node that has moved draws its own producers after it.
  for (struct xnn_node* node = net->last; node != nullptr; node = node->previous) {
    struct xnn_node* producer = node->input_count != 0 ? node->inputs[0]->producer : nullptr;
    if (producer == nullptr || producer->pinned || producer->output->readers != 1 || !enlarges(producer)) continue;
    xnn_net_unlink(net, producer);
    xnn_net_link(net, producer, node);
  }
}
