// The passes over a net, in the order in which they run. After a failure the net is fit only to be cleared.
#ifndef XNN_GRAPH_PASSES_H_
#define XNN_GRAPH_PASSES_H_

#include "src/graph/net.h"

// ---- Once, at compile ----

// Changes the 8-bit type of inner values where that is faster and changes no result. For xnn_lower.
void xnn_choose_signs(struct xnn_net* net);

// Makes `compiled` from the caller's nodes: with operators, without what is dead or constant, and with each output
// written by a copy that nothing reads.
xnn_result xnn_lower(const struct xnn_net* defined, struct xnn_net* compiled, pthreadpool_t pool);

// ---- For each set of input shapes, on a clone of the compiled net ----

// Infers the shape of the node's output, and computes it if it can be known.
xnn_result xnn_infer_node(struct xnn_net* net, struct xnn_node* node);

// The same for all nodes; those that were computed are removed.
xnn_result xnn_infer(struct xnn_net* net);

// Replaces the nodes that spell out attention, and those that move its operands, by one.
xnn_result xnn_recognize_attention(struct xnn_net* net);

// Replaces groups of nodes by fewer or cheaper ones.
xnn_result xnn_simplify(struct xnn_net* net);

// Replaces 8-bit nodes that branch from one value and meet again by a lookup.
xnn_result xnn_tabulate_branches(struct xnn_net* net);

// Offers each operator its neighbours.
xnn_result xnn_fuse(struct xnn_net* net);

// Moves nodes whose results are much larger than their inputs to where those are read.
void xnn_delay_enlargements(struct xnn_net* net);

// Lays values inside others, and removes the nodes that then have nothing to do. Each remaining node is a step.
xnn_result xnn_find_views(struct xnn_net* net);

// Groups planned steps into chains where that is expected to save time on `threads` threads.
xnn_result xnn_form_chains(struct xnn_net* net, size_t threads);

// Makes every possible chain, with this many bands. 0 undoes it. For tests.
void xnn_force_bands(size_t bands);

// Gives a slot to each value that needs memory and to each workspace, and returns the size of the arena.
xnn_result xnn_assign_arena(struct xnn_net* net, size_t* bytes);

// Where a tenant of `bytes` lies. An empty one has no slot.
void* xnn_slot_address(void* arena, const struct xnn_slot* slot, size_t bytes);

#endif  // XNN_GRAPH_PASSES_H_
