// Plans a run for the current shapes: rewrites a clone of the compiled net, and turns it into jobs.
#include "src/graph/graph.h"
#include "src/graph/passes.h"

static xnn_result plan_operators(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct xnn_tensor few[XNN_FEW_INPUTS];
    const struct xnn_tensor* inputs = xnn_node_tensors(net, node, few);
    XNN_ALLOCATED(inputs);
    XNN_TRY(xnn_in_node(node, xnn_op_plan(node->op, inputs, node->input_count, &node->output->tensor)));
  }
  return xnn_ok;
}

// Makes `pointer` lead to the value, now or whenever its port is bound.
static xnn_result point_at(struct xnn_net* net, void* arena, struct xnn_value* value, void** pointer) {
  const struct xnn_value* root = xnn_root(value);
  struct xnn_port* port = root->port;
  if (port == nullptr) {
    const void* start = root->known ? root->tensor.data : xnn_slot_address(arena, root->slot, xnn_value_bytes(root));
    *pointer = xnn_at(start, value->offset);
    return xnn_ok;
  }
  const struct xnn_port_use use = {.next = port->uses, .pointer = pointer, .offset = value->offset};
  XNN_ALLOCATED(port->uses = xnn_net_copy(net, &use, sizeof use));
  return xnn_ok;
}

static xnn_result schedule_jobs(struct xnn_net* net, void* arena, struct xnn_schedule* schedule) {
  *schedule = (struct xnn_schedule){.workers = xnn_worker_limit()};
  size_t job_count = 0, pointer_count = 0;
  for (const struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct xnn_job unused[XNN_MAX_PHASES];
    job_count += xnn_op_jobs(node->op, (struct xnn_call){}, unused);
    pointer_count += node->input_count;
    schedule->scratch_size = xnn_max(schedule->scratch_size, node->op->plan.scratch_size);
  }
  struct xnn_job* jobs = xnn_net_allocate(net, job_count, sizeof *jobs);
  void** pointers = xnn_net_allocate(net, pointer_count, sizeof *pointers);
  XNN_ALLOCATED(schedule->jobs = jobs);
  XNN_ALLOCATED(pointers);
  XNN_ALLOCATED(schedule->scratch = xnn_heap_untouched(&net->heap, schedule->workers, schedule->scratch_size));
  for (const struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    const struct xnn_call call = {.inputs = pointers,
                                  .workspace = xnn_slot_address(arena, node->workspace, node->op->plan.workspace_size)};
    for (size_t i = 0; i < node->input_count; i++) XNN_TRY(point_at(net, arena, node->inputs[i], pointers++));
    const size_t end = schedule->job_count + xnn_op_jobs(node->op, call, jobs + schedule->job_count);
    while (schedule->job_count < end) {
      XNN_TRY(point_at(net, arena, node->output, &jobs[schedule->job_count++].call.output));
    }
  }
  return xnn_ok;
}

static xnn_result plan(xnn_graph* graph) {
  struct xnn_net* net = &graph->planned;
  XNN_TRY(xnn_net_clone(&graph->compiled, net));
  XNN_TRY(xnn_infer(net));
  XNN_TRY(xnn_recognize_attention(net));
  XNN_TRY(xnn_simplify(net));
  XNN_TRY(xnn_tabulate_branches(net));
  XNN_TRY(xnn_fuse(net));
  xnn_delay_enlargements(net);
  XNN_TRY(xnn_find_views(net));
  XNN_TRY(plan_operators(net));
  XNN_TRY(xnn_form_chains(net, graph->threads));
  size_t arena_bytes;
  XNN_TRY(xnn_assign_arena(net, &arena_bytes));
  void* arena = xnn_heap_untouched(&net->heap, 1, arena_bytes);
  XNN_ALLOCATED(arena);
  return schedule_jobs(net, arena, &graph->schedule);
}

static void forget_plan(xnn_graph* graph) {
  for (struct xnn_port* port = graph->ports; port != nullptr; port = port->next) port->uses = nullptr;
  xnn_net_clear(&graph->planned);
  graph->is_planned = graph->is_bound = false;
}

xnn_result xnn_plan_graph(xnn_graph* graph) {
  forget_plan(graph);
  const xnn_result result = plan(graph);
  graph->is_planned = result == xnn_ok;
  if (!graph->is_planned) forget_plan(graph);
  for (const struct xnn_port* port = graph->ports; port != nullptr; port = port->next) xnn_point_uses(port);
  return result;
}
