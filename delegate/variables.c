#include "delegate/variables.h"

#include <string.h>

enum { cache_line = 64 };

static bool same_text(const char* a, const char* b) { return !strcmp(a ? a : "", b ? b : ""); }

static struct variable* find_variable(const struct variables* variables, const struct tensor* handle) {
  if (!handle || !handle->producer || handle->producer->code != tflite_code_var_handle) return nullptr;
  const struct tflite_var_handle_params* name = handle->producer->params;
  for (struct variable* variable = variables->first; variable; variable = variable->next) {
    if (same_text(variable->name.shared_name, name->shared_name) &&
        same_text(variable->name.container, name->container)) {
      return variable;
    }
  }
  return nullptr;
}

struct variable* xnn_kept_variable(const struct variables* variables, const struct tensor* handle) {
  struct variable* variable = find_variable(variables, handle);
  return variable && !variable->stays_with_host ? variable : nullptr;
}

static bool note_handle(struct variables* variables, const struct node* node) {
  const struct tensor* handle = node->output_count == 1 ? node->outputs[0] : nullptr;
  if (!handle) return true;
  struct variable* variable = find_variable(variables, handle);
  if (!variable) {
    variable = scratch_allocate(&variables->memory, 1, sizeof *variable);
    if (!variable) return false;
    variable->name = *(const struct tflite_var_handle_params*)node->params;
    variable->next = variables->first;
    variables->first = variable;
    variables->count++;
  }
  return true;
}

// The value that `node` reads from or assigns to its input 0, or NULL if it does anything else with it.
static const struct tensor* accessed_value(const struct node* node) {
  if (node->code == tflite_code_read_variable && node->output_count == 1) return node->outputs[0];
  return node->code == tflite_code_assign_variable ? optional_input(node, 1) : nullptr;
}

static bool fits(struct variable* variable, const struct tensor* value) {
  if (!value || value->flaw || value->dynamic_axes || value->sparsity || value->channel_scales || value->block_scales ||
      value->format.type == xnn_i4) {
    return false;
  }
  // A read without axes may be one of unknown rank.
  if (!value->rank && !value->constant && !variable->typed) variable->type.flaw = "no constant confirms its rank";
  if (value->constant) variable->type.flaw = nullptr;
  if (!variable->typed) {
    variable->typed = true;
    variable->type.format = value->format;
    variable->type.rank = value->rank;
    memcpy(variable->type.shape, value->shape, sizeof value->shape);
  }
  return same_format(variable->type.format, value->format) && same_shape(&variable->type, value);
}

static bool survey_subgraph(const struct subgraph* subgraph, struct variables* variables) {
  for (const struct node* node = subgraph->nodes; node < subgraph->nodes + subgraph->node_count; node++) {
    if (node->code == tflite_code_var_handle && !note_handle(variables, node)) return false;
    for (size_t i = 0; i < node->input_count; i++) {
      struct variable* variable = find_variable(variables, node->inputs[i]);
      if (!variable) continue;
      if (i != 0 || node->taken || !fits(variable, accessed_value(node))) variable->stays_with_host = true;
    }
  }
  for (const struct tensor* tensor = subgraph->tensors; tensor < subgraph->tensors + subgraph->tensor_count; tensor++) {
    struct variable* variable = tensor->read_by_host ? find_variable(variables, tensor) : nullptr;
    if (variable) variable->stays_with_host = true;
  }
  return true;
}

static void* allocate_buffer(struct variables* variables, size_t bytes) {
  char* memory = scratch_allocate(&variables->memory, 1, bytes + cache_line);
  return memory ? memory + (-(uintptr_t)memory % cache_line) : nullptr;
}

static bool allocate_buffers(struct variables* variables) {
  for (struct variable* variable = variables->first; variable; variable = variable->next) {
    if (variable->type.flaw) variable->stays_with_host = true;
    if (variable->stays_with_host) continue;
    variable->current = allocate_buffer(variables, dense_bytes(&variable->type));
    variable->spare = allocate_buffer(variables, dense_bytes(&variable->type));
    if (!variable->current || !variable->spare) return false;
  }
  return true;
}

static bool has_variables(const struct subgraph* subgraph) {
  for (size_t n = 0; n < subgraph->node_count; n++) {
    if (subgraph->nodes[n].code == tflite_code_var_handle) return true;
  }
  return false;
}

bool xnn_survey_variables(struct tflite_context* context, const struct subgraph* subgraph,
                          struct variables* variables) {
  if (variables->surveyed || !has_variables(subgraph)) return true;
  struct tflite_context* host;
  for (int index = 0; (host = xnn_acquire_host_subgraph(context, index)); index++) {
    struct subgraph* other = xnn_read_subgraph(host);
    const bool surveyed = other && survey_subgraph(other, variables);
    xnn_release_subgraph(other);
    context->release_subgraph(context, index);
    if (!surveyed) return false;
  }
  variables->surveyed = allocate_buffers(variables);
  return variables->surveyed;
}
