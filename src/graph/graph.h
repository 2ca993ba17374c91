// A graph: the caller's nodes, their compiled form, and the plan for the current shapes.
#ifndef XNN_GRAPH_GRAPH_H_
#define XNN_GRAPH_GRAPH_H_

#include "src/graph/net.h"

struct xnn_graph_entry {
  struct xnn_value* value;  // Until compile.
  struct xnn_port* port;
};

struct xnn_graph {
  xnn_context* context;
  struct xnn_graph_entry* entries;  // By id.
  size_t entry_count, entry_capacity;
  struct xnn_port* ports;
  uint32_t node_count;
  size_t threads;  // Of the pool given to compile: what plans expect.
  bool is_compiled, is_planned;
  bool is_bound;  // Every port was seen to have data.

  struct xnn_net lasting;   // No nodes: the memory of ports and names.
  struct xnn_net defined;   // Until compile.
  struct xnn_net compiled;  // Owns the operators that hold weights.
  struct xnn_net planned;   // A node for each step of a run; its heap holds the arena and the schedule.
  struct xnn_schedule schedule;
  struct xnn_heap report;  // The latest profile.
};

// Makes `planned` and `schedule` afresh for the shapes of the input ports.
xnn_result xnn_plan_graph(xnn_graph* graph);

// Fails unless the graph can run.
xnn_result xnn_check_ready(xnn_graph* graph);

static inline void xnn_point_uses(const struct xnn_port* port) {
  for (const struct xnn_port_use* use = port->uses; use != nullptr; use = use->next) {
    *use->pointer = xnn_at(port->tensor.data, use->offset);
  }
}

#endif  // XNN_GRAPH_GRAPH_H_
