// Chooses the nodes that xnn runs. A kernel cannot hand a node back later, so each is probed first: lowered as it will
// be, but without a graph.
#include <ctype.h>
#include <stdio.h>

#include "delegate/builder.h"

static void explain(const struct interpreter* interpreter, const struct node* node, const char* reason) {
  if (!interpreter->delegate->verbose) return;
  char name[64];
  snprintf(name, sizeof name, "%s", xnn_node_name(node));
  for (char* c = name; *c; c++) *c = isprint((unsigned char)*c) ? *c : '?';
  fprintf(stderr, "xnn: node %d (%s) stays with the host: %s\n", node->index, name, reason);
}

static void summarise(struct tflite_context* context, const struct interpreter* interpreter, int claimed, size_t total,
                      int partitions) {
  int index = 0;
  for (const struct tflite_context* other; (other = xnn_acquire_host_subgraph(context, index)); index++) {
    context->release_subgraph(context, index);
    if (other == context) break;
  }
  fprintf(stderr, "xnn: subgraph %d: %d of %zu nodes delegated to %s, partitions: %d\n", index, claimed, total,
          xnn_isa(interpreter->delegate->context), partitions);
}

enum outcome { settled, changed, failed };

static enum outcome probe_partition(struct interpreter* interpreter, struct subgraph* subgraph,
                                    const struct tflite_ints* nodes) {
  struct builder builder = {.interpreter = interpreter, .pass = ++interpreter->passes};
  enum outcome outcome = settled;
  for (int i = 0; i < nodes->size && !builder.out_of_memory; i++) {
    struct node* node = subgraph->nodes_by_index[nodes->data[i]];
    builder.trusts_operators = node->probed;
    xnn_lower_node(&builder, node);
    node->probed = true;
    if (!refused(&builder)) continue;
    explain(interpreter, node, builder.refusal);
    builder.refusal[0] = '\0';
    node->claimed = false;
    outcome = changed;
  }
  scratch_free(builder.memory);
  return builder.out_of_memory ? failed : outcome;
}

// The host unpacks a constant once, where we would have to copy it out on every run.
static enum outcome leave_host_constants(const struct interpreter* interpreter, struct subgraph* subgraph) {
  enum outcome outcome = settled;
  for (size_t n = subgraph->node_count; n-- > 0;) {
    struct node* node = &subgraph->nodes[n];
    if (node->claimed && unpacks_constant(node) && node->outputs[0]->read_by_host) {
      explain(interpreter, node, "the host reads the constant that it unpacks");
      node->claimed = false;
      outcome = changed;
    }
    for (size_t i = 0; !node->claimed && i < node->input_count; i++) {
      if (node->inputs[i]) node->inputs[i]->read_by_host = true;
    }
  }
  return outcome;
}

// Dropping a node splits its partition, which can part a shape computation from its reader; hence the rounds.
static bool choose_nodes(struct tflite_context* context, struct interpreter* interpreter, struct subgraph* subgraph,
                         struct tflite_ints* claimed) {
  for (size_t n = 0; n < subgraph->node_count; n++) subgraph->nodes[n].claimed = !subgraph->nodes[n].taken;
  int count = 0;
  for (bool again = true; again;) {
    claimed->size = 0;
    for (size_t n = 0; n < subgraph->node_count; n++) {
      if (subgraph->nodes[n].claimed) claimed->data[claimed->size++] = subgraph->nodes[n].index;
    }
    const struct tflite_partition* partitions;
    if (context->preview_partitions(context, claimed, &partitions, &count) != tflite_ok) return false;
    again = false;
    for (int p = 0; p < count; p++) {
      const enum outcome outcome = probe_partition(interpreter, subgraph, partitions[p].nodes);
      if (outcome == failed) return false;
      again |= outcome == changed;
    }
    again |= leave_host_constants(interpreter, subgraph) == changed;
  }
  if (interpreter->delegate->verbose) summarise(context, interpreter, claimed->size, subgraph->node_count, count);
  return true;
}

enum tflite_status xnn_apply_delegate(struct tflite_context* context, struct TfLiteDelegate* host) {
  struct interpreter* interpreter = xnn_attach_interpreter(host->data, context);
  struct subgraph* subgraph = interpreter ? xnn_read_subgraph(context) : nullptr;
  struct tflite_ints* claimed =
      subgraph ? scratch_allocate(&subgraph->memory, subgraph->node_count + 1, sizeof(int)) : nullptr;
  enum tflite_status status = tflite_error;
  if (claimed && xnn_survey_variables(context, subgraph, &interpreter->variables) &&
      choose_nodes(context, interpreter, subgraph, claimed)) {
    status = xnn_replace_nodes(context, interpreter, subgraph, claimed);
  } else {
    context->report_error(context, "xnn: out of memory");
  }
  xnn_release_subgraph(subgraph);
  xnn_release_interpreter(interpreter);
  return status;
}
