// A chain is one operator made of consecutive steps. It computes its output in bands, and for each band just the rows
// of the inner tensors that are new, so that those live in small buffers which stay in the cache.
#ifndef XNN_GRAPH_CHAIN_H_
#define XNN_GRAPH_CHAIN_H_

#include "src/graph/net.h"

#define XNN_MAX_CHAIN 16

// Replaces `count` planned steps from `first` by a chain of about `bands` bands. Each must have plan.reads and at most
// XNN_FEW_INPUTS inputs, and each but the last an output in memory of its own that only these steps read.
xnn_result xnn_make_chain(struct xnn_net* net, struct xnn_node* first, size_t count, size_t bands);

// Makes runs add each member's time to nanoseconds[member], until it is called with NULL.
void xnn_time_chain(xnn_operator* chain, int64_t* nanoseconds);

// The bytes of the root of an input that work rows `rows` of a planned step read.
struct xnn_range xnn_bytes_read(const struct xnn_node* node, size_t input, struct xnn_range rows);

int64_t xnn_nanoseconds_now();

#endif  // XNN_GRAPH_CHAIN_H_
