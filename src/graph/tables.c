// Turns 8-bit nodes that branch from one value and meet again, such as x * sigmoid(x), into one lookup. The table is
// made by the nodes' own operators, so no bit changes.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"
#include "src/operators/byte_table.h"

#define MAX_DEPTH 5

static bool is_scalar(const struct xnn_value* value) { return value->known && xnn_elements(&value->tensor) == 1; }

static const struct xnn_node* bytewise_node(const struct xnn_value* value) {
  const struct xnn_node* node = value->producer;
  if (node == nullptr || node->pinned || !xnn_is_8_bit(value->format.type)) return nullptr;
  return node->kind == xnn_kind_unary || node->kind == xnn_kind_binary ? node : nullptr;
}

static bool depends_only_on(const struct xnn_value* value, const struct xnn_value* x, size_t depth) {
  if (value == x || is_scalar(value)) return true;
  const struct xnn_node* node = bytewise_node(value);
  for (size_t i = 0; node != nullptr && i < node->input_count; i++) {
    if (depth == 0 || !depends_only_on(node->inputs[i], x, depth - 1)) return false;
  }
  return node != nullptr;
}

// The bytes of `value` for each byte of x.
static xnn_result tabulate(const struct xnn_value* value, const struct xnn_value* x, uint8_t table[XNN_TABLE_ENTRIES]) {
  if (value == x) {
    for (size_t i = 0; i < XNN_TABLE_ENTRIES; i++) table[i] = (uint8_t)i;
    return xnn_ok;
  }
  const struct xnn_node* node = value->producer;
  uint8_t operands[2][XNN_TABLE_ENTRIES];
  struct xnn_tensor inputs[2];
  for (size_t i = 0; i < node->input_count; i++) {
    const struct xnn_value* input = node->inputs[i];
    inputs[i] = is_scalar(input) ? (struct xnn_tensor){.data = input->tensor.data}
                                 : (struct xnn_tensor){operands[i], 1, {XNN_TABLE_ENTRIES}, 0};
    if (!is_scalar(input)) XNN_TRY(tabulate(input, x, operands[i]));
  }
  XNN_TRY(xnn_setup(node->op, inputs, node->input_count, &(struct xnn_tensor){table, 1, {XNN_TABLE_ENTRIES}, 0}));
  return xnn_run(node->op, nullptr);
}

static struct xnn_value* find_fork(const struct xnn_node* join) {
  const struct xnn_node* node = join;
  for (size_t depth = 0; depth < MAX_DEPTH && node != nullptr; depth++) {
    struct xnn_value* x = node->inputs[node->input_count == 2 && node->inputs[0]->known];
    if (xnn_is_8_bit(x->format.type) && xnn_same_shape(&x->tensor, &join->output->tensor) &&
        depends_only_on(join->output, x, MAX_DEPTH)) {
      return x;
    }
    node = bytewise_node(x);
  }
  return nullptr;
}

// The new node is a copy of x that has taken the table as a fusion.
static xnn_result replace(struct xnn_net* net, struct xnn_node* node, struct xnn_value* x) {
  uint8_t* table = xnn_net_allocate(net, 1, XNN_TABLE_ENTRIES);
  XNN_ALLOCATED(table);
  XNN_TRY(tabulate(node->output, x, table));
  struct xnn_value* copy = nullptr;
  XNN_TRY(xnn_emit_node(net, node, xnn_kind_unary, &(struct xnn_unary){}, &x, 1, &copy));
  struct xnn_node* lookup = copy->producer;
  lookup->table = table;
  lookup->fusions = 1;
  lookup->output = node->output;
  lookup->output->producer = lookup;
  struct xnn_unary* formats = lookup->descriptor;
  formats->output = node->output->format;
  const struct xnn_fusion offer = {.kind = xnn_fuse_table, .unary = formats, .table = table, .fused = &x->tensor};
  if (!lookup->op->type->fuse(lookup->op, &offer)) return xnn_out_of_memory;
  xnn_net_retire(net, node);
  return xnn_ok;
}

xnn_result xnn_tabulate_branches(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    if (node->kind != xnn_kind_binary || bytewise_node(node->output) == nullptr) continue;
    struct xnn_value* x = node->inputs[0]->known || node->inputs[1]->known ? nullptr : find_fork(node);
    if (x != nullptr) XNN_TRY(xnn_in_node(node, replace(net, node, x)));
  }
  return xnn_ok;
}
