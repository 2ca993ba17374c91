#include "delegate/subgraph.h"

#include <stdio.h>
#include <string.h>

// Composites nest at most this deep before they stay with the host.
enum { max_nesting = 4 };

static bool read_type(enum tflite_type type, enum xnn_type* result) {
  static const enum tflite_type types[] = {[xnn_f32] = tflite_f32,   [xnn_f16] = tflite_f16, [xnn_bf16] = tflite_bf16,
                                           [xnn_i8] = tflite_i8,     [xnn_u8] = tflite_u8,   [xnn_i4] = tflite_i4,
                                           [xnn_i16] = tflite_i16,   [xnn_i32] = tflite_i32, [xnn_i64] = tflite_i64,
                                           [xnn_bool] = tflite_bool, [xnn_c64] = tflite_c64};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    if (types[i] != type) continue;
    *result = (enum xnn_type)i;
    return true;
  }
  return false;
}

static const char* read_shape(const struct tflite_tensor* host, struct tensor* tensor) {
  if (!host->dims || host->dims->size > XNN_MAX_RANK) return "a tensor has more than 6 axes";
  tensor->rank = host->dims->size;
  const struct tflite_ints* signature = host->dims_signature;
  size_t bytes = 8;
  for (int i = 0; i < host->dims->size; i++) {
    tensor->shape[i] = host->dims->data[i];
    if (host->dims->data[i] < 0 || ckd_mul(&bytes, bytes, tensor->shape[i])) return "a shape is invalid";
    if (signature && i < signature->size && signature->data[i] < 0) tensor->dynamic_axes |= 1U << i;
  }
  return nullptr;
}

static const char* read_quantization(const struct tflite_tensor* host, struct subgraph* subgraph,
                                     struct tensor* tensor) {
  const enum xnn_type type = tensor->format.type;
  // The host computes on wider types as they are, whatever scale they carry.
  if (type != xnn_i8 && type != xnn_u8 && type != xnn_i4 && type != xnn_i16) return nullptr;
  if (host->quantization == tflite_unquantized || !host->quantization_params) return nullptr;
  if (host->quantization == tflite_blockwise) {
    const struct tflite_blockwise* blocks = host->quantization_params;
    if ((size_t)blocks->scales >= subgraph->tensor_count || blocks->zero_points >= 0 || blocks->block_size <= 0) {
      return "blocks have zero points or no scales";
    }
    tensor->block_scales = &subgraph->tensors[blocks->scales];
    tensor->block_size = blocks->block_size;
    return nullptr;
  }
  if (host->quantization != tflite_affine) return "a tensor has an unknown kind of quantisation";
  const struct tflite_affine* affine = host->quantization_params;
  if (!affine->scales || !affine->zero_points || !affine->scales->size || !affine->zero_points->size) return nullptr;
  if (affine->scales->size == 1) {
    tensor->format.scale = affine->scales->data[0];
    tensor->format.zero_point = affine->zero_points->data[0];
    return nullptr;
  }
  if ((size_t)affine->axis >= tensor->rank || tensor->shape[affine->axis] != (size_t)affine->scales->size) {
    return "a tensor's scales do not match its shape";
  }
  tensor->channel_scales = affine;
  return nullptr;
}

static const char* read_tensor(const struct tflite_tensor* host, struct subgraph* subgraph, struct tensor* tensor) {
  tensor->name = host->name;
  if (!read_type(host->type, &tensor->format.type)) return "a tensor has an unsupported type";
  const char* flaw = read_shape(host, tensor);
  if (flaw) return flaw;
  if (host->allocation_type == tflite_allocation_constant) {
    if (!host->sparsity && dense_bytes(tensor) && (!host->data || host->bytes < dense_bytes(tensor))) {
      return "a constant lacks its data";
    }
    tensor->constant = true;
    tensor->data = host->data;
    tensor->bytes = host->bytes;
    tensor->sparsity = host->sparsity;
  }
  return read_quantization(host, subgraph, tensor);
}

static struct tensor** find_tensors(struct subgraph* subgraph, const struct tflite_ints* indices, size_t* count) {
  *count = indices ? indices->size : 0;
  struct tensor** tensors = (struct tensor**)scratch_allocate(&subgraph->memory, *count, sizeof(struct tensor*));
  for (size_t i = 0; tensors && i < *count; i++) {
    if (indices->data[i] >= 0) tensors[i] = &subgraph->tensors[indices->data[i]];
  }
  return tensors;
}

// Appends the nodes of `plan`, and in place of an earlier delegate's node those that it replaced.
static bool read_nodes(struct tflite_context* context, const struct tflite_ints* plan, bool taken,
                       struct subgraph* subgraph) {
  static const max_align_t no_params[4];
  for (int i = 0; i < plan->size; i++) {
    const struct tflite_node* host;
    const struct tflite_registration* registration;
    if (context->get_node(context, plan->data[i], &host, &registration) != tflite_ok) return false;
    if (registration->builtin_code == tflite_code_delegate) {
      const struct tflite_partition* partition = host->builtin_data;
      if (!read_nodes(context, partition->nodes, true, subgraph)) return false;
      continue;
    }
    const bool custom = registration->builtin_code == tflite_code_custom;
    const void* params = custom ? host->custom_data : host->builtin_data;
    struct node* node = &subgraph->nodes[subgraph->node_count++];
    *node = (struct node){.index = plan->data[i],
                          .code = registration->builtin_code,
                          .custom_name = registration->custom_name ? registration->custom_name : "",
                          .params = params ? params : no_params,
                          .custom_size = custom && params ? host->custom_data_size : 0,
                          .taken = taken};
    node->inputs = find_tensors(subgraph, host->inputs, &node->input_count);
    node->outputs = find_tensors(subgraph, host->outputs, &node->output_count);
    node->intermediates = find_tensors(subgraph, host->intermediates, &node->intermediate_count);
    if (!node->inputs || !node->outputs || !node->intermediates) return false;
    for (size_t o = 0; o < node->output_count; o++) {
      if (node->outputs[o]) node->outputs[o]->producer = node;
    }
    subgraph->nodes_by_index[node->index] = node;
  }
  return true;
}

// The host does not list a subgraph's outputs, but they are those of a partition that holds every node.
static bool mark_outputs(struct tflite_context* context, const struct tflite_ints* plan, struct subgraph* subgraph) {
  const struct tflite_partition* partitions;
  int count;
  if (context->preview_partitions(context, plan, &partitions, &count) != tflite_ok) return false;
  for (int p = 0; p < count; p++) {
    for (int i = 0; i < partitions[p].outputs->size; i++) {
      subgraph->tensors[partitions[p].outputs->data[i]].read_by_host = true;
    }
  }
  return true;
}

static bool alike(const struct tensor* a, const struct tensor* b) {
  return a && b && same_format(a->format, b->format) && same_shape(a, b);
}

// Nor does the host give the order of a subgraph's inputs. Converters make operand i tensor i and name it "...arg<i>".
// Where the name is missing, only an operand that is unlike all others is certain.
static bool is_parameter(const struct node* composite, size_t i, const struct tensor* parameter) {
  if (parameter->constant || parameter->producer || !alike(composite->inputs[i], parameter)) return false;
  char suffix[32];
  const size_t length = snprintf(suffix, sizeof suffix, "arg%zu", i);
  const char* name = parameter->name ? parameter->name : "";
  if (strlen(name) >= length && !strcmp(name + strlen(name) - length, suffix)) return true;
  for (size_t other = 0; other < composite->input_count; other++) {
    if (other != i && alike(composite->inputs[other], parameter)) return false;
  }
  return true;
}

// The one output of `body` that is like `result`, or NULL.
static struct tensor* find_result(const struct subgraph* body, const struct tensor* result) {
  struct tensor* found = nullptr;
  for (size_t t = 0; t < body->tensor_count; t++) {
    if (!body->tensors[t].read_by_host || !alike(&body->tensors[t], result)) continue;
    if (found) return nullptr;
    found = &body->tensors[t];
  }
  return found;
}

static void replace_in_nodes(const struct node* nodes, size_t count, const struct tensor* old, struct tensor* new) {
  for (const struct node* node = nodes; node < nodes + count; node++) {
    for (size_t i = 0; i < node->input_count; i++) node->inputs[i] = node->inputs[i] == old ? new : node->inputs[i];
    for (size_t i = 0; i < node->output_count; i++) node->outputs[i] = node->outputs[i] == old ? new : node->outputs[i];
    if (node->body) replace_in_nodes(node->body, node->body_count, old, new);
  }
}

// Rewrites `body` to work on the tensors of `composite`, if it is certain which are which.
static bool connect_body(const struct node* composite, struct subgraph* body) {
  if (body->tensor_count < composite->input_count) return false;
  for (size_t i = 0; i < composite->input_count; i++) {
    if (!is_parameter(composite, i, &body->tensors[i])) return false;
    replace_in_nodes(body->nodes, body->node_count, &body->tensors[i], composite->inputs[i]);
  }
  for (size_t i = 0; i < composite->output_count; i++) {
    struct tensor* result = find_result(body, composite->outputs[i]);
    if (!result || unpacks_constant(result->producer)) return false;
    result->read_by_host = false;
    replace_in_nodes(body->nodes, body->node_count, result, composite->outputs[i]);
  }
  // What is left without a producer, such as state, lives in the host's memory for that subgraph.
  for (size_t t = composite->input_count; t < body->tensor_count; t++) {
    struct tensor* tensor = &body->tensors[t];
    if (!tensor->constant && !tensor->producer) tensor->flaw = "the decomposition has state";
  }
  return true;
}

static bool read_into(struct tflite_context* context, int nesting, struct subgraph* subgraph);

static bool read_body(struct tflite_context* context, int nesting, struct node* composite, struct subgraph* subgraph) {
  const int index = ((const struct tflite_composite_params*)composite->params)->subgraph;
  struct tflite_context* host = nesting < max_nesting ? xnn_acquire_host_subgraph(context, index) : nullptr;
  if (!host) return true;
  struct subgraph body = {.memory = subgraph->memory};
  const bool read = read_into(host, nesting + 1, &body);
  subgraph->memory = body.memory;
  context->release_subgraph(context, index);
  if (read && connect_body(composite, &body)) {
    composite->body = body.nodes;
    composite->body_count = body.node_count;
  }
  return read;
}

static bool read_into(struct tflite_context* context, int nesting, struct subgraph* subgraph) {
  const struct tflite_ints* plan;
  if (context->get_execution_plan(context, &plan) != tflite_ok) return false;
  // A delegate's node comes after all that it replaced, so this bounds those too.
  size_t index_limit = 0;
  for (int i = 0; i < plan->size; i++) {
    if ((size_t)plan->data[i] >= index_limit) index_limit = (size_t)plan->data[i] + 1;
  }
  subgraph->tensor_count = context->tensor_count;
  subgraph->tensors = scratch_allocate(&subgraph->memory, context->tensor_count, sizeof(struct tensor));
  subgraph->nodes = scratch_allocate(&subgraph->memory, index_limit, sizeof(struct node));
  subgraph->nodes_by_index = (struct node**)scratch_allocate(&subgraph->memory, index_limit, sizeof(struct node*));
  if (!subgraph->tensors || !subgraph->nodes || !subgraph->nodes_by_index) return false;

  for (size_t t = 0; t < context->tensor_count; t++) {
    subgraph->tensors[t].index = (int)t;
    subgraph->tensors[t].flaw = read_tensor(&context->tensors[t], subgraph, &subgraph->tensors[t]);
  }
  if (!read_nodes(context, plan, false, subgraph) || !mark_outputs(context, plan, subgraph)) return false;
  for (size_t n = 0; n < subgraph->node_count; n++) {
    struct node* node = &subgraph->nodes[n];
    if (node->code == tflite_code_composite && !read_body(context, nesting, node, subgraph)) return false;
  }
  return true;
}

struct subgraph* xnn_read_subgraph(struct tflite_context* context) {
  struct subgraph* subgraph = calloc(1, sizeof *subgraph);
  if (!subgraph) return nullptr;
  subgraph->references = 1;
  if (read_into(context, 0, subgraph)) return subgraph;
  xnn_release_subgraph(subgraph);
  return nullptr;
}

void xnn_release_subgraph(struct subgraph* subgraph) {
  if (!subgraph || --subgraph->references) return;
  scratch_free(subgraph->memory);
  free(subgraph);
}

static void ignore_error(struct tflite_context*, const char*, ...) {}

struct tflite_context* xnn_acquire_host_subgraph(struct tflite_context* context, int index) {
  // The only way to count the subgraphs is to ask for one too many, which the host would log.
  void (*const report_error)(struct tflite_context*, const char*, ...) = context->report_error;
  context->report_error = ignore_error;
  struct tflite_context* subgraph = nullptr;
  const enum tflite_status status = context->acquire_subgraph(context, index, &subgraph);
  context->report_error = report_error;
  return status == tflite_ok ? subgraph : nullptr;
}
