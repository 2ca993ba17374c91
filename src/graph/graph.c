// The public calls on a graph, and their validation.
#include "src/graph/graph.h"

#include <inttypes.h>

#include "src/graph/passes.h"
#include "src/runtime/float_mode.h"

xnn_result xnn_create_graph(const xnn_context* context, xnn_graph** graph) {
  XNN_REQUIRE(graph != nullptr, "graph is NULL");
  *graph = nullptr;
  xnn_context* retained;
  XNN_TRY(xnn_retain_context(context, &retained));
  *graph = xnn_obtain(retained, sizeof **graph);
  if (*graph == nullptr) {
    xnn_destroy_context(retained);
    return xnn_out_of_memory;
  }
  const struct xnn_net empty = {.heap = {.context = retained}};
  **graph = (xnn_graph){.context = retained,
                        .lasting = empty,
                        .defined = empty,
                        .compiled = empty,
                        .planned = empty,
                        .report = empty.heap};
  return xnn_ok;
}

void xnn_destroy_graph(xnn_graph* graph) {
  if (graph == nullptr) return;
  xnn_net_clear(&graph->planned);
  xnn_net_clear(&graph->compiled);
  xnn_net_clear(&graph->defined);
  xnn_net_clear(&graph->lasting);
  xnn_heap_clear(&graph->report);
  xnn_context* context = graph->context;
  xnn_release(context, graph->entries);
  xnn_release(context, graph);
  xnn_destroy_context(context);
}

static xnn_result check_stage(const xnn_graph* graph, bool compiled) {
  XNN_REQUIRE(graph != nullptr, "graph is NULL");
  if (graph->is_compiled == compiled) return xnn_ok;
  return XNN_FAIL(xnn_invalid_state, "the graph is %s compiled", compiled ? "not yet" : "already");
}

static xnn_result check_planned(const xnn_graph* graph) {
  XNN_TRY(check_stage(graph, true));
  return graph->is_planned ? xnn_ok : XNN_FAIL(xnn_invalid_state, "the graph needs a successful reshape");
}

static xnn_result check_dense(const char* field, const struct xnn_tensor* tensor) {
  XNN_TRY(xnn_check_shape(field, tensor));
  XNN_SUPPORT(xnn_is_dense(tensor), "%s has a channel_stride, but a graph takes dense data", field);
  return xnn_ok;
}

static xnn_result check_value(const struct xnn_graph_value* given) {
  XNN_REQUIRE((unsigned)given->role <= xnn_role_borrowed, "role is unknown: %u", given->role);
  const bool is_constant = given->role == xnn_role_constant || given->role == xnn_role_borrowed;
  if (!is_constant || given->format.type != xnn_i4) XNN_TRY(xnn_check_format("format", given->format));
  if (is_constant || given->role == xnn_role_input) XNN_TRY(check_dense("tensor", &given->tensor));
  XNN_REQUIRE(!is_constant || given->tensor.data != nullptr || xnn_elements(&given->tensor) == 0,
              "tensor.data of a constant is NULL");
  return xnn_ok;
}

static xnn_result reserve_entry(xnn_graph* graph) {
  if (graph->entry_count < graph->entry_capacity) return xnn_ok;
  XNN_SUPPORT(graph->entry_count < INT32_MAX, "a graph has at most 2^31 values");
  const size_t capacity = xnn_max(2 * graph->entry_capacity, 16);
  struct xnn_graph_entry* entries = xnn_obtain(graph->context, capacity * sizeof *entries);
  XNN_ALLOCATED(entries);
  if (graph->entry_count != 0) memcpy(entries, graph->entries, graph->entry_count * sizeof *entries);
  xnn_release(graph->context, graph->entries);
  graph->entries = entries;
  graph->entry_capacity = capacity;
  return xnn_ok;
}

xnn_result xnn_graph_define_sized(xnn_graph* graph, const struct xnn_graph_value* value, size_t size, xnn_id* id) {
  XNN_TRY(check_stage(graph, false));
  XNN_REQUIRE(id != nullptr, "id is NULL");
  struct xnn_graph_value given;
  XNN_TRY(xnn_read_sized("value", value, size, &given, sizeof given));
  XNN_TRY(check_value(&given));
  XNN_TRY(reserve_entry(graph));

  struct xnn_value* defined = xnn_net_allocate(&graph->defined, 1, sizeof *defined);
  XNN_ALLOCATED(defined);
  *defined = (struct xnn_value){.format = given.format, .role = given.role};
  defined->known = xnn_is_constant(defined);
  if (defined->known) defined->tensor.data = given.tensor.data;
  if (defined->known || given.role == xnn_role_input) xnn_copy_shape(&given.tensor, &defined->tensor);
  if (given.name != nullptr && !defined->known) {
    XNN_ALLOCATED(defined->name = xnn_net_copy(&graph->lasting, given.name, strlen(given.name) + 1));
  }
  if (given.role == xnn_role_input || given.role == xnn_role_output) {
    const struct xnn_port port = {.next = graph->ports,
                                  .id = (xnn_id)graph->entry_count,
                                  .is_output = given.role == xnn_role_output,
                                  .tensor = defined->tensor};
    XNN_ALLOCATED(defined->port = xnn_net_copy(&graph->lasting, &port, sizeof port));
    graph->ports = defined->port;
  }
  *id = (xnn_id)graph->entry_count++;
  graph->entries[*id] = (struct xnn_graph_entry){defined, defined->port};
  return xnn_ok;
}

static xnn_result check_edges(const xnn_graph* graph, enum xnn_kind kind, const xnn_id* inputs, size_t input_count,
                              xnn_id output) {
  const struct xnn_operator_class* type = xnn_class_of(kind);
  XNN_REQUIRE(input_count >= type->min_inputs && input_count <= type->max_inputs,
              "%s cannot take an input_count of %zu", type->name, input_count);
  XNN_REQUIRE(inputs != nullptr, "inputs is NULL");
  for (size_t i = 0; i < input_count; i++) {
    XNN_REQUIRE(inputs[i] < graph->entry_count, "inputs[%zu] is %" PRIu32 ", which is not defined", i, inputs[i]);
    const struct xnn_value* value = graph->entries[inputs[i]].value;
    XNN_REQUIRE(value->known || value->role == xnn_role_input || value->producer != nullptr,
                "inputs[%zu] is %" PRIu32 ", which no earlier node computes", i, inputs[i]);
    XNN_REQUIRE(kind != xnn_kind_lstm || i == 0 || value->role == xnn_role_input,
                "inputs[%zu] is updated in place, so its role must be input", i);
  }
  XNN_REQUIRE(output < graph->entry_count, "output is %" PRIu32 ", which is not defined", output);
  const struct xnn_value* value = graph->entries[output].value;
  XNN_REQUIRE(value->role == xnn_role_inner || value->role == xnn_role_output,
              "output is %" PRIu32 ", which is an input or a constant", output);
  XNN_REQUIRE(value->producer == nullptr, "output is %" PRIu32 ", which another node computes", output);
  return xnn_ok;
}

xnn_result xnn_graph_add_sized(xnn_graph* graph, enum xnn_kind kind, const void* descriptor, size_t size,
                               const xnn_id* inputs, size_t input_count, xnn_id output) {
  XNN_TRY(check_stage(graph, false));
  const struct xnn_operator_class* type = xnn_class_of(kind);
  XNN_SUPPORT(type != nullptr, "kind %u is unknown to xnn " XNN_VERSION, kind);
  XNN_TRY(check_edges(graph, kind, inputs, input_count, output));
  void* ours = xnn_net_allocate(&graph->defined, 1, type->descriptor_size);
  struct xnn_value** values = xnn_net_allocate(&graph->defined, input_count, sizeof *values);
  XNN_ALLOCATED(ours);
  XNN_ALLOCATED(values);
  XNN_TRY(xnn_read_sized("descriptor", descriptor, size, ours, type->descriptor_size));
  for (size_t i = 0; i < input_count; i++) values[i] = graph->entries[inputs[i]].value;
  struct xnn_node* node =
      xnn_net_insert(&graph->defined, nullptr, kind, nullptr, values, input_count, graph->entries[output].value);
  XNN_ALLOCATED(node);
  node->descriptor = ours;
  node->number = graph->node_count++;
  for (size_t i = 1; i < input_count && xnn_has_side_effect(node); i++) values[i]->mutated = true;
  return xnn_ok;
}

xnn_result xnn_graph_compile(xnn_graph* graph, pthreadpool_t pool) {
  XNN_TRY(check_stage(graph, false));
  for (const struct xnn_port* port = graph->ports; port != nullptr; port = port->next) {
    XNN_REQUIRE(!port->is_output || graph->entries[port->id].value->producer != nullptr,
                "no node computes output %" PRIu32, port->id);
  }
  graph->threads = xnn_min(pthreadpool_get_threads_count(pool), xnn_worker_limit());
  const uint64_t mode = xnn_swap_float_mode(xnn_float_exact);
  xnn_result result = xnn_lower(&graph->defined, &graph->compiled, pool);
  if (result == xnn_ok) result = xnn_plan_graph(graph);
  xnn_swap_float_mode(mode);
  graph->is_compiled = result == xnn_ok;
  xnn_net_clear(graph->is_compiled ? &graph->defined : &graph->compiled);
  return result;
}

static struct xnn_port* port_of(const xnn_graph* graph, xnn_id id) {
  return id < graph->entry_count ? graph->entries[id].port : nullptr;
}

xnn_result xnn_graph_reshape(xnn_graph* graph, const xnn_id* inputs, const struct xnn_tensor* shapes, size_t count) {
  XNN_TRY(check_stage(graph, true));
  XNN_REQUIRE(count == 0 || (inputs != nullptr && shapes != nullptr), "inputs or shapes is NULL");
  bool changed = !graph->is_planned;
  for (size_t i = 0; i < count; i++) {
    const struct xnn_port* port = port_of(graph, inputs[i]);
    XNN_REQUIRE(port != nullptr && !port->is_output, "inputs[%zu] is %" PRIu32 ", which is not an input", i, inputs[i]);
    XNN_TRY(check_dense("an entry of shapes", &shapes[i]));
    changed |= !xnn_same_shape(&shapes[i], &port->tensor);
  }
  if (!changed) return xnn_ok;
  for (size_t i = 0; i < count; i++) xnn_copy_shape(&shapes[i], &port_of(graph, inputs[i])->tensor);
  const uint64_t mode = xnn_swap_float_mode(xnn_float_exact);
  const xnn_result result = xnn_plan_graph(graph);
  xnn_swap_float_mode(mode);
  return result;
}

xnn_result xnn_graph_shape(const xnn_graph* graph, xnn_id value, struct xnn_tensor* tensor) {
  XNN_TRY(check_planned(graph));
  const struct xnn_port* port = port_of(graph, value);
  XNN_REQUIRE(port != nullptr, "value %" PRIu32 " is not an input or an output", value);
  XNN_REQUIRE(tensor != nullptr, "tensor is NULL");
  xnn_copy_shape(&port->tensor, tensor);
  return xnn_ok;
}

xnn_result xnn_graph_bind(xnn_graph* graph, xnn_id value, void* data) {
  XNN_REQUIRE(graph != nullptr, "graph is NULL");
  struct xnn_port* port = port_of(graph, value);
  XNN_REQUIRE(port != nullptr, "value %" PRIu32 " is not an input or an output", value);
  if (port->tensor.data == data) return xnn_ok;
  port->tensor.data = data;
  graph->is_bound &= data != nullptr;
  xnn_point_uses(port);
  return xnn_ok;
}

xnn_result xnn_check_ready(xnn_graph* graph) {
  XNN_TRY(check_planned(graph));
  for (const struct xnn_port* port = graph->ports; port != nullptr && !graph->is_bound; port = port->next) {
    if (port->tensor.data == nullptr && port->uses != nullptr && xnn_elements(&port->tensor) != 0) {
      return XNN_FAIL(xnn_invalid_state, "%s %" PRIu32 " is not bound", port->is_output ? "output" : "input", port->id);
    }
  }
  graph->is_bound = true;
  return xnn_ok;
}

xnn_result xnn_graph_run(xnn_graph* graph, pthreadpool_t pool) {
  XNN_TRY(xnn_check_ready(graph));
  return xnn_execute(&graph->schedule, pool);
}

size_t xnn_graph_bytes(const xnn_graph* graph) {
  if (graph == nullptr) return 0;
  return sizeof *graph + graph->entry_capacity * sizeof *graph->entries + xnn_net_bytes(&graph->lasting) +
         xnn_net_bytes(&graph->defined) + xnn_net_bytes(&graph->compiled) + xnn_net_bytes(&graph->planned) +
         graph->report.bytes;
}
