#include "delegate/builder.h"

#include <stdio.h>
#include <string.h>

#include "delegate/lowerings.h"

bool xnn_accept_if(struct builder* b, bool condition, const char* reason) {
  if (!condition && !refused(b)) snprintf(b->refusal, sizeof b->refusal, "%s", reason);
  return !refused(b);
}

bool xnn_accept_result(struct builder* b, xnn_result result) {
  if (result == xnn_out_of_memory) b->out_of_memory = true;
  return result == xnn_ok ? !refused(b) : xnn_accept_if(b, false, xnn_last_error());
}

void* xnn_builder_allocate(struct builder* b, size_t count, size_t size) {
  void* memory = refused(b) ? nullptr : scratch_allocate(&b->memory, count, size);
  if (!memory && !refused(b)) b->out_of_memory = true;
  xnn_accept_if(b, memory, "out of memory");
  return memory;
}

// ---- Values ---------------------------------------------------------------------------------------------------------

struct tensor* xnn_new_tensor(struct builder* b, struct xnn_format format) {
  struct tensor* tensor = xnn_builder_allocate(b, 1, sizeof *tensor);
  if (!tensor) return &b->spare;
  *tensor = (struct tensor){.index = -1, .format = format};
  return tensor;
}

struct tensor* xnn_new_constant(struct builder* b, struct xnn_format format, const void* data, size_t rank,
                                const size_t* shape) {
  struct tensor* tensor = xnn_new_tensor(b, format);
  tensor->constant = true;
  tensor->data = data;
  tensor->rank = rank;
  for (size_t i = 0; i < rank; i++) tensor->shape[i] = shape[i];
  return tensor;
}

static void define(struct builder* b, struct tensor* tensor, enum xnn_role role, struct xnn_tensor contents) {
  xnn_accept_if(b, !tensor->flaw, tensor->flaw);
  xnn_accept_if(b, !tensor->channel_scales && !tensor->block_scales && tensor->format.type != xnn_i4,
                "only weights may have several scales or 4 bits");
  if (refused(b)) return;
  const struct xnn_graph_value value = {
      .role = role, .format = tensor->format, .tensor = contents, .name = tensor->name};
  if (b->graph) xnn_accept_result(b, xnn_graph_define(b->graph, &value, &tensor->id));
  tensor->pass = b->pass;
}

static struct xnn_tensor shape_of(const struct tensor* tensor) {
  struct xnn_tensor shape = {.rank = tensor->rank};
  memcpy(shape.shape, tensor->shape, sizeof shape.shape);
  return shape;
}

bool xnn_port_shape(const struct tflite_context* context, const struct port* port, struct xnn_tensor* shape) {
  if (port->variable) {
    *shape = shape_of(&port->variable->type);
    return true;
  }
  const struct tflite_ints* dims = context->tensors[port->tensor].dims;
  if (dims->size > XNN_MAX_RANK) return false;
  *shape = (struct xnn_tensor){.rank = dims->size};
  for (int i = 0; i < dims->size; i++) shape->shape[i] = dims->data[i];
  return true;
}

static void define_input(struct builder* b, struct tensor* tensor, struct port port) {
  struct xnn_tensor shape = {};
  if (b->graph) xnn_accept_if(b, xnn_port_shape(b->host, &port, &shape), "an input has more than 6 axes");
  define(b, tensor, xnn_role_input, shape);
  tensor->known_at_setup = false;
  port.id = tensor->id;
  if (b->graph && !refused(b)) b->inputs->items[b->inputs->count++] = port;
}

static void define_constant(struct builder* b, struct tensor* tensor) {
  struct xnn_tensor contents = shape_of(tensor);
  contents.data = (void*)xnn_constant_data(b, tensor);
  const bool in_model = tensor->index >= 0 && !tensor->sparsity;
  define(b, tensor, in_model ? xnn_role_borrowed : xnn_role_constant, contents);
  tensor->known_at_setup = true;
}

void xnn_use_tensor(struct builder* b, struct tensor* tensor) {
  if (refused(b) || tensor->pass == b->pass) return;
  if (tensor->constant) {
    define_constant(b, tensor);
  } else if (unpacks_constant(tensor->producer)) {
    xnn_apply_lowering(b, tensor->producer);
  } else {
    define_input(b, tensor, (struct port){.tensor = tensor->index});
  }
}

void xnn_alias_tensor(struct builder* b, struct tensor* source, struct tensor* tensor) {
  xnn_use_tensor(b, source);
  tensor->pass = b->pass;
  tensor->id = source->id;
  tensor->known_at_setup = source->known_at_setup;
}

struct tensor* xnn_variable_input(struct builder* b, struct variable* variable) {
  struct tensor* tensor = xnn_new_tensor(b, variable->type.format);
  define_input(b, tensor, (struct port){.variable = variable});
  return tensor;
}

// ---- Nodes ----------------------------------------------------------------------------------------------------------

#define DESCRIPTOR_SIZE(kind, descriptor) sizeof(struct xnn_##descriptor),
static const size_t descriptor_sizes[] = {XNN_OPERATOR_KINDS(DESCRIPTOR_SIZE)};

struct tensor* xnn_emit(struct builder* b, enum xnn_kind kind, void* descriptor, struct tensor* const* inputs,
                        size_t input_count, struct tensor* output) {
  while (input_count && !inputs[input_count - 1]) input_count--;
  xnn_id* ids = xnn_builder_allocate(b, input_count, sizeof *ids);
  bool known_at_setup = true;
  for (size_t i = 0; i < input_count && xnn_accept_if(b, inputs[i], "an input is missing"); i++) {
    xnn_use_tensor(b, inputs[i]);
    ids[i] = inputs[i]->id;
    known_at_setup &= inputs[i]->known_at_setup;
  }
  define(b, output, output->port ? xnn_role_output : xnn_role_inner, (struct xnn_tensor){});
  if (refused(b)) return output;
  output->known_at_setup = known_at_setup || kind == xnn_kind_shape;
  if (output->port) {
    output->port->id = output->id;
    output->port->defined = true;
  }
  if (b->graph) {
    xnn_accept_result(
        b, xnn_graph_add_sized(b->graph, kind, descriptor, descriptor_sizes[kind], ids, input_count, output->id));
  } else if (!b->trusts_operators) {
    xnn_probe_operator(b, kind, descriptor, descriptor_sizes[kind], inputs, input_count, output);
  }
  return output;
}

void xnn_lower_node(struct builder* b, const struct node* node) {
  // A reader may want such a constant as it is stored, so it is unpacked only on demand.
  if (!unpacks_constant(node)) xnn_apply_lowering(b, node);
}

// ---- Partitions -----------------------------------------------------------------------------------------------------

// Asks that the node that computes `source` write straight to the port.
static void add_output(struct builder* b, struct tensor* source, struct port port) {
  port.source = source;
  struct port* added = &b->outputs->items[b->outputs->count++];
  *added = port;
  if (!source->port) source->port = added;
}

static bool has_output(const struct builder* b, const struct variable* variable) {
  for (size_t i = 0; i < b->outputs->count; i++) {
    if (b->outputs->items[i].variable == variable) return true;
  }
  return false;
}

static void add_outputs(struct builder* b, struct subgraph* subgraph, const struct tflite_partition* partition) {
  for (int i = 0; i < partition->outputs->size; i++) {
    struct tensor* tensor = &subgraph->tensors[partition->outputs->data[i]];
    // Other partitions look through these to the constant or the variable.
    if (unpacks_constant(tensor->producer) || tensor->producer->code == tflite_code_var_handle) continue;
    add_output(b, tensor, (struct port){.tensor = tensor->index});
  }
  // Only the last assignment to a variable leaves the graph.
  for (int i = partition->nodes->size; i-- > 0;) {
    const struct node* node = subgraph->nodes_by_index[partition->nodes->data[i]];
    if (node->code != tflite_code_assign_variable) continue;
    struct variable* variable = xnn_kept_variable(&b->interpreter->variables, node->inputs[0]);
    if (!has_output(b, variable)) add_output(b, node->inputs[1], (struct port){.variable = variable});
  }
}

// An output that no node of its own computes, such as a constant or a variable's value, is copied.
static void finish_output(struct builder* b, struct port* port) {
  if (port->defined || refused(b)) return;
  xnn_use_tensor(b, port->source);
  if (port->defined) return;
  struct tensor* copy = xnn_new_tensor(b, port->source->format);
  copy->port = port;
  emit_copy(b, port->source, copy);
}

xnn_graph* xnn_build_graph(struct builder* b, struct subgraph* subgraph, const struct tflite_partition* partition) {
  xnn_accept_result(b, xnn_create_graph(b->interpreter->delegate->context, &b->graph));
  if (refused(b)) return nullptr;
  b->inputs->count = b->outputs->count = 0;
  add_outputs(b, subgraph, partition);
  for (int i = 0; i < partition->nodes->size && !refused(b); i++) {
    xnn_lower_node(b, subgraph->nodes_by_index[partition->nodes->data[i]]);
  }
  for (size_t i = 0; i < b->outputs->count; i++) {
    finish_output(b, &b->outputs->items[i]);
    b->outputs->items[i].source->port = nullptr;
  }
  if (!refused(b)) xnn_accept_result(b, xnn_graph_compile(b->graph, xnn_interpreter_pool(b->interpreter, b->host)));
  if (!refused(b)) return b->graph;
  xnn_destroy_graph(b->graph);
  return nullptr;
}
