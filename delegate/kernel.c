// The host's node that runs one partition as an xnn graph.
#include <limits.h>
#include <string.h>

#include "delegate/builder.h"

struct kernel {
  struct interpreter* interpreter;
  struct subgraph* subgraph;                 // Until the first run.
  const struct tflite_partition* partition;  // The host keeps it as long as the kernel.
  xnn_graph* graph;
  struct scratch* memory;
  struct ports inputs, outputs;
  xnn_id* input_ids;
  struct xnn_tensor* input_shapes;
  bool planned;                      // For input_shapes.
  char deferred_error[max_refusal];  // Why there is no graph.
};

// The host calls `init` from within replace_nodes, and offers no way to pass it anything.
static thread_local struct {
  struct interpreter* interpreter;
  struct subgraph* subgraph;
} replacing;

static enum tflite_status fail(struct tflite_context* context, const char* message) {
  context->report_error(context, "xnn: %s", message);
  return tflite_error;
}

static void* init(struct tflite_context*, const char* buffer, size_t) {
  struct scratch* memory = nullptr;
  const struct tflite_partition* partition = (const void*)buffer;
  const size_t max_inputs = partition->inputs->size + replacing.interpreter->variables.count;
  const size_t max_outputs = partition->outputs->size + replacing.interpreter->variables.count;
  struct kernel* kernel = scratch_allocate(&memory, 1, sizeof *kernel);
  struct port* ports = scratch_allocate(&memory, max_inputs + max_outputs, sizeof *ports);
  xnn_id* ids = scratch_allocate(&memory, max_inputs, sizeof *ids);
  struct xnn_tensor* shapes = scratch_allocate(&memory, max_inputs, sizeof *shapes);
  if (!kernel || !ports || !ids || !shapes) {
    scratch_free(memory);
    return nullptr;
  }
  *kernel = (struct kernel){.interpreter = replacing.interpreter,
                            .subgraph = replacing.subgraph,
                            .partition = partition,
                            .memory = memory,
                            .inputs = {.items = ports},
                            .outputs = {.items = ports + max_inputs},
                            .input_ids = ids,
                            .input_shapes = shapes};
  xnn_retain_interpreter(kernel->interpreter);
  kernel->subgraph->references++;
  return kernel;
}

static void destroy(struct tflite_context*, void* user_data) {
  struct kernel* kernel = user_data;
  if (!kernel) return;
  xnn_destroy_graph(kernel->graph);
  xnn_release_subgraph(kernel->subgraph);
  xnn_release_interpreter(kernel->interpreter);
  scratch_free(kernel->memory);
}

// Notes the shapes that the inputs have now, and whether they differ from those noted before. False if one has too
// many axes.
static bool read_input_shapes(const struct tflite_context* context, struct kernel* kernel) {
  for (size_t i = 0; i < kernel->inputs.count; i++) {
    struct xnn_tensor shape;
    if (!xnn_port_shape(context, &kernel->inputs.items[i], &shape)) return false;
    if (memcmp(&shape, &kernel->input_shapes[i], sizeof shape) != 0) kernel->planned = false;
    kernel->input_ids[i] = kernel->inputs.items[i].id;
    kernel->input_shapes[i] = shape;
  }
  return true;
}

// Whether an input still has the 1 that stands in the file for a size that is left open.
static bool has_placeholder_shape(const struct tflite_context* context, const struct kernel* kernel) {
  for (int i = 0; i < kernel->partition->inputs->size; i++) {
    const int index = kernel->partition->inputs->data[i];
    if (index < 0) continue;
    const struct tflite_ints* dims = context->tensors[index].dims;
    for (int axis = 0; axis < dims->size && axis < XNN_MAX_RANK; axis++) {
      if (kernel->subgraph->tensors[index].dynamic_axes >> axis & 1 && dims->data[axis] <= 1) return true;
    }
  }
  return false;
}

// Programs allocate tensors before they resize them, so an unusable placeholder is no error until it is run.
static enum tflite_status build(struct tflite_context* context, struct kernel* kernel) {
  xnn_destroy_graph(kernel->graph);
  struct builder builder = {.interpreter = kernel->interpreter,
                            .pass = ++kernel->interpreter->passes,
                            .host = context,
                            .inputs = &kernel->inputs,
                            .outputs = &kernel->outputs};
  kernel->graph = xnn_build_graph(&builder, kernel->subgraph, kernel->partition);
  scratch_free(builder.memory);
  if (!kernel->graph) {
    memcpy(kernel->deferred_error, builder.refusal, sizeof builder.refusal);
    return has_placeholder_shape(context, kernel) ? tflite_ok : fail(context, builder.refusal);
  }
  read_input_shapes(context, kernel);
  kernel->planned = true;
  return tflite_ok;
}

static enum tflite_status plan(struct tflite_context* context, struct kernel* kernel) {
  if (kernel->graph && !read_input_shapes(context, kernel)) return fail(context, "an input has more than 6 axes");
  if (kernel->graph && kernel->planned) return tflite_ok;
  // Algorithms are chosen for the shapes at compile, so until the first run new shapes get a new graph.
  if (kernel->subgraph) return build(context, kernel);
  if (xnn_graph_reshape(kernel->graph, kernel->input_ids, kernel->input_shapes, kernel->inputs.count)) {
    return fail(context, xnn_last_error());
  }
  kernel->planned = true;
  return tflite_ok;
}

static enum tflite_status resize_output(struct tflite_context* context, const struct kernel* kernel,
                                        const struct port* port) {
  struct tensor result = {};
  struct xnn_tensor shape;
  if (xnn_graph_shape(kernel->graph, port->id, &shape)) return fail(context, xnn_last_error());
  result.rank = shape.rank;
  memcpy(result.shape, shape.shape, sizeof result.shape);
  if (port->variable) {
    return same_shape(&result, &port->variable->type) ? tflite_ok : fail(context, "a variable changes its shape");
  }
  for (size_t i = 0; i < shape.rank; i++) {
    if (shape.shape[i] > INT_MAX) return fail(context, "an output has an axis longer than 2^31 - 1");
  }
  struct tflite_ints* dims = malloc(sizeof *dims + shape.rank * sizeof(int));
  if (!dims) return fail(context, "out of memory");
  dims->size = (int)shape.rank;
  for (size_t i = 0; i < shape.rank; i++) dims->data[i] = (int)shape.shape[i];
  return context->resize_tensor(context, &context->tensors[port->tensor], dims);
}

static enum tflite_status prepare(struct tflite_context* context, struct tflite_node* node) {
  struct kernel* kernel = node->user_data;
  if (!kernel) return fail(context, "out of memory");
  if (plan(context, kernel)) return tflite_error;
  if (!kernel->graph) return tflite_ok;
  for (size_t i = 0; i < kernel->inputs.count; i++) kernel->inputs.items[i].bound = kernel;
  for (size_t i = 0; i < kernel->outputs.count; i++) {
    kernel->outputs.items[i].bound = kernel;  // No tensor is there, so the next run binds anew.
    if (resize_output(context, kernel, &kernel->outputs.items[i])) return tflite_error;
  }
  return tflite_ok;
}

static bool bind(xnn_graph* graph, struct port* port, void* data) {
  if (port->bound == data) return true;
  if (xnn_graph_bind(graph, port->id, data) != xnn_ok) return false;
  port->bound = data;
  return true;
}

// Profiling runs the graph many times, which must not advance the state that LSTMs update in place.
static enum tflite_status profile(struct tflite_context* context, struct kernel* kernel, pthreadpool_t pool) {
  struct scratch* memory = nullptr;
  void** saved = (void**)scratch_allocate(&memory, kernel->inputs.count, sizeof(void*));
  bool ok = saved;
  for (size_t i = 0; ok && i < kernel->inputs.count; i++) {
    const struct port* port = &kernel->inputs.items[i];
    if (port->variable || !context->tensors[port->tensor].is_variable) continue;
    saved[i] = scratch_allocate(&memory, 1, context->tensors[port->tensor].bytes);
    ok = saved[i];
    if (ok) memcpy(saved[i], port->bound, context->tensors[port->tensor].bytes);
  }
  if (!ok) fail(context, "out of memory");
  ok = ok && xnn_write_profile(context, kernel->interpreter->delegate, kernel->graph, pool);
  for (size_t i = 0; saved && i < kernel->inputs.count; i++) {
    const struct port* port = &kernel->inputs.items[i];
    if (saved[i]) memcpy(port->bound, saved[i], context->tensors[port->tensor].bytes);
  }
  scratch_free(memory);
  return ok ? tflite_ok : tflite_error;
}

static enum tflite_status before_first_run(struct tflite_context* context, struct kernel* kernel, pthreadpool_t pool) {
  xnn_release_subgraph(kernel->subgraph);
  kernel->subgraph = nullptr;
  // A partition without inputs only sets variables up.
  const bool wants_profile = kernel->interpreter->delegate->profile_path && kernel->inputs.count;
  return wants_profile ? profile(context, kernel, pool) : tflite_ok;
}

static enum tflite_status invoke(struct tflite_context* context, struct tflite_node* node) {
  struct kernel* kernel = node->user_data;
  if (!kernel->graph) return fail(context, kernel->deferred_error);
  struct port* const inputs = kernel->inputs.items;
  struct port* const outputs = kernel->outputs.items;
  for (struct port* port = inputs; port < inputs + kernel->inputs.count; port++) {
    if (port->variable && !port->variable->assigned) return fail(context, "a variable is read before it is assigned");
    void* data = port->variable ? port->variable->current : context->tensors[port->tensor].data;
    if (!bind(kernel->graph, port, data)) return fail(context, xnn_last_error());
  }
  for (struct port* port = outputs; port < outputs + kernel->outputs.count; port++) {
    void* data = port->variable ? port->variable->spare : context->tensors[port->tensor].data;
    if (!bind(kernel->graph, port, data)) return fail(context, xnn_last_error());
  }
  pthreadpool_t pool = xnn_interpreter_pool(kernel->interpreter, context);
  if (kernel->subgraph && before_first_run(context, kernel, pool)) return tflite_error;
  if (xnn_graph_run(kernel->graph, pool) != xnn_ok) return fail(context, xnn_last_error());
  for (struct port* port = outputs; port < outputs + kernel->outputs.count; port++) {
    if (!port->variable) continue;
    port->variable->spare = port->variable->current;
    port->variable->current = port->bound;
    port->variable->assigned = true;
  }
  return tflite_ok;
}

enum tflite_status xnn_replace_nodes(struct tflite_context* context, struct interpreter* interpreter,
                                     struct subgraph* subgraph, const struct tflite_ints* nodes) {
  replacing.interpreter = interpreter;
  replacing.subgraph = subgraph;
  const struct tflite_registration registration = {
      .init = init, .free = destroy, .prepare = prepare, .invoke = invoke, .custom_name = "xnn", .version = 1};
  return context->replace_nodes(context, registration, nodes, &interpreter->delegate->host);
}
