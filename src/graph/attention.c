// Recognises attention: a matrix product, then factors, a cap and a mask if there are any, a softmax, and another
// product. The operator reads its operands from before the nodes that transpose, slice, repeat and scale them, and
// writes its result as the transposes after it would.
#include "src/graph/passes.h"
#include "src/graph/rewrite.h"
#include "src/graph/walks.h"

// Bounds on each search, which keep compile time linear.
#define LONGEST_PATH 12
#define FARTHEST_READER 32

// Replacing a score by less than this gives what adding it does.
#define ABSORBING_MASK (-1e30F)

// From the first product to the softmax.
struct scores {
  const struct xnn_node* product;
  const struct xnn_node* masking;  // An add or a select, or NULL.
  size_t side;                     // Which of its inputs holds the scores.
  float scale, cap;
};

struct match {
  struct scores scores;
  struct xnn_attention_layout layout;
  struct xnn_value* operands[xnn_attention_output + 1];
};

static bool is_binary(const struct xnn_node* node, enum xnn_binary_function function) {
  const struct xnn_binary* binary = node->descriptor;
  return node->kind == xnn_kind_binary && binary->function == function && !binary->activation.enabled;
}

static bool is_tanh(const struct xnn_node* node) {
  const struct xnn_unary* unary = node->descriptor;
  return node->kind == xnn_kind_unary && unary->function == xnn_fn_tanh && !unary->activation.enabled;
}

// The input that the node multiplies or divides by a constant, which joins `factor`; or NULL.
static struct xnn_value* scaled_input(const struct xnn_node* node, float* factor) {
  const bool divides = is_binary(node, xnn_fn_divide);
  if (node->pinned || (!divides && !is_binary(node, xnn_fn_multiply))) return nullptr;
  const size_t side = !divides && node->inputs[0]->known;
  const float constant = xnn_scalar_of(node->inputs[1 - side]);
  const float joined = divides ? *factor / constant : *factor * constant;
  if (!isnormal(joined) || node->inputs[side]->format.type != xnn_f32) return nullptr;
  *factor = joined;
  return node->inputs[side];
}

// The node that computes an f32 value for one reader alone, past any renamings.
static const struct xnn_node* private_producer(const struct xnn_value* value) {
  for (size_t i = 0; i < LONGEST_PATH; i++) {
    const struct xnn_node* node = value->producer;
    if (node == nullptr || node->pinned || value->readers != 1 || value->format.type != xnn_f32) return nullptr;
    if (!xnn_renames(node)) return node;
    value = node->inputs[0];
  }
  return nullptr;
}

static bool masks(const struct xnn_node* node, size_t side) {
  if (node->kind == xnn_kind_select) return side != 0 && xnn_scalar_of(node->inputs[3 - side]) <= ABSORBING_MASK;
  return is_binary(node, xnn_fn_add) && node->inputs[1 - side]->format.type == xnn_f32;
}

// Goes back from `value` to the first product. `s` has what lies between the value and the softmax.
static bool match_scores(const struct xnn_value* value, size_t keys, size_t depth, struct scores* s) {
  const struct xnn_node* node = private_producer(value);
  if (node == nullptr || depth == LONGEST_PATH || xnn_channels(&node->output->tensor) != keys) return false;
  if (node->kind == xnn_kind_batch_matmul) {
    s->product = node;
    return true;
  }
  const struct xnn_value* scaled = scaled_input(node, &s->scale);
  if (scaled != nullptr) return match_scores(scaled, keys, depth + 1, s);
  if (s->cap != 0) return false;
  if (is_tanh(node)) {
    s->cap = s->scale;  // The scale keeps the factor too, since the operator divides by the cap.
    return s->cap > 0 && match_scores(node->inputs[0], keys, depth + 1, s);
  }
  for (size_t side = 0; side < node->input_count && s->masking == nullptr && s->scale == 1; side++) {
    struct scores masked = {.masking = node, .side = side, .scale = 1};
    if (masks(node, side) && xnn_value_bytes(node->inputs[side]) == xnn_value_bytes(node->output) &&
        match_scores(node->inputs[side], keys, depth + 1, &masked)) {
      *s = masked;
      return true;
    }
  }
  return false;
}

// Sets the operand's place in the layout, if the operator can walk it so.
static bool lay_out(struct match* m, size_t operand, const struct xnn_walk* walk) {
  const struct xnn_attention_layout* layout = &m->layout;
  const size_t columns[] = {layout->channels, layout->channels, layout->value_channels, layout->keys,
                            layout->value_channels};
  struct xnn_matrices matrices;
  if (!xnn_split_walk(walk, columns[operand], &matrices)) return false;
  const struct xnn_walk_axis rows = matrices.rows.axes[0];
  if (operand == xnn_attention_key || operand == xnn_attention_value) {
    if (rows.size % layout->keys != 0 || rows.stride == 0 || matrices.column_stride == 0) return false;
    if (matrices.column_stride != 1 && rows.stride != 1) return false;
  } else if (matrices.column_stride != 1 && (operand != xnn_attention_mask || matrices.column_stride != 0)) {
    return false;
  }
  m->layout.operands[operand] = matrices;
  return true;
}

// Finds the earliest value from which the operand can be read.
static bool trace_input(struct match* m, size_t operand, struct xnn_value* value, struct xnn_walk walk) {
  const bool takes_factors = operand == xnn_attention_query || operand == xnn_attention_key;
  float scale = m->scores.scale;
  for (size_t i = 0; i < LONGEST_PATH && value != nullptr; i++) {
    if (lay_out(m, operand, &walk)) {
      m->operands[operand] = value;
      m->scores.scale = scale;
    }
    const struct xnn_node* node = value->producer;
    if (node == nullptr) break;
    value = xnn_walk_back(node, &walk) ? node->inputs[0] : takes_factors ? scaled_input(node, &scale) : nullptr;
  }
  return m->operands[operand] != nullptr;
}

static const struct xnn_node* only_reader(const struct xnn_value* value) {
  const struct xnn_node* node = value->producer->next;
  for (size_t i = 0; value->readers == 1 && node != nullptr && i < FARTHEST_READER; i++, node = node->next) {
    if (node->inputs[0] == value) return node;
  }
  return nullptr;
}

// Finds the latest value that the operator can write.
static void trace_output(struct match* m, const struct xnn_node* node) {
  struct xnn_walk walk = xnn_broadcast_walk(&node->output->tensor, &node->output->tensor, false);
  for (size_t i = 0; i < LONGEST_PATH; i++) {
    if (lay_out(m, xnn_attention_output, &walk)) m->operands[xnn_attention_output] = node->output;
    node = only_reader(node->output);
    if (node == nullptr || !xnn_walk_on(node, &walk)) break;
  }
}

// An input of a product, as `rows` by `columns` matrices, one for each of the product's.
static bool trace_factor(struct match* m, size_t operand, const struct xnn_node* product, size_t input, size_t rows,
                         size_t columns, bool transposed) {
  struct xnn_value* value = product->inputs[input];
  struct xnn_tensor shape = product->output->tensor;
  shape.shape[shape.rank - 2] = rows;
  shape.shape[shape.rank - 1] = columns;
  return value->format.type == xnn_f32 &&
         trace_input(m, operand, value, xnn_broadcast_walk(&value->tensor, &shape, transposed));
}

static size_t repeats_of(const struct match* m, size_t operand) {
  const struct xnn_walk* rows = &m->layout.operands[operand].rows;
  return rows->count > 1 && rows->axes[0].size == m->layout.keys && rows->axes[1].stride == 0 ? rows->axes[1].size : 1;
}

static size_t matrix_rows(const struct xnn_value* value) {
  return value->tensor.shape[xnn_minus_or_zero(value->tensor.rank, 2)];
}

static bool match_operands(struct match* m, const struct xnn_node* last) {
  const struct xnn_node* first = m->scores.product;
  const struct xnn_batch_matmul *d = first->descriptor, *last_d = last->descriptor;
  const size_t tokens = matrix_rows(first->output), keys = xnn_channels(&first->output->tensor);
  const size_t channels = d->transpose_input ? matrix_rows(first->inputs[0]) : xnn_channels(&first->inputs[0]->tensor);
  const size_t rows = xnn_rows(&first->output->tensor), value_channels = xnn_channels(&last->output->tensor);
  if (matrix_rows(last->output) != tokens || xnn_rows(&last->output->tensor) != rows || channels == 0) return false;
  m->layout = (struct xnn_attention_layout){rows / tokens, 1, tokens, keys, channels, value_channels, {{{}, 0}}};
  if (!trace_factor(m, xnn_attention_query, first, 0, tokens, channels, d->transpose_input) ||
      !trace_factor(m, xnn_attention_key, first, 1, keys, channels, !d->transpose_second) ||
      !trace_factor(m, xnn_attention_value, last, 1, keys, value_channels, last_d->transpose_second)) {
    return false;
  }
  const size_t repeats = repeats_of(m, xnn_attention_key);
  if (repeats == repeats_of(m, xnn_attention_value)) m->layout.group = repeats;
  trace_output(m, last);

  const struct xnn_node* masking = m->scores.masking;
  if (masking == nullptr) return true;
  struct xnn_value* mask = masking->inputs[masking->kind == xnn_kind_select ? 0 : 1 - m->scores.side];
  return trace_input(m, xnn_attention_mask, mask, xnn_broadcast_walk(&mask->tensor, &masking->output->tensor, false));
}

static bool match(struct match* m, const struct xnn_node* last) {
  if (last->kind != xnn_kind_batch_matmul || last->pinned || last->output->format.type != xnn_f32) return false;
  if (((const struct xnn_batch_matmul*)last->descriptor)->transpose_input || xnn_value_bytes(last->output) == 0) {
    return false;
  }
  const struct xnn_node* node = private_producer(last->inputs[0]);
  const size_t keys = xnn_channels(&last->inputs[0]->tensor);
  if (node == nullptr || node->kind != xnn_kind_softmax || xnn_channels(&node->output->tensor) != keys) return false;
  const struct xnn_softmax* softmax = node->descriptor;
  *m = (struct match){.scores.scale = softmax->beta != 0 ? softmax->beta : 1};
  return !softmax->log && keys > 1 && match_scores(node->inputs[0], keys, 0, &m->scores) && match_operands(m, last);
}

// Turns the condition of a select into a mask to add.
static xnn_result emit_additive_mask(struct xnn_net* net, struct xnn_node* next, struct match* m) {
  static float nothing;
  const size_t side = m->scores.side;
  struct xnn_value* inputs[3] = {m->operands[xnn_attention_mask]};
  inputs[3 - side] = m->scores.masking->inputs[3 - side];
  const struct xnn_value zero = {.role = xnn_role_borrowed, .tensor.data = &nothing, .known = true};
  XNN_ALLOCATED(inputs[side] = xnn_net_copy(net, &zero, sizeof zero));
  XNN_ALLOCATED(m->operands[xnn_attention_mask] = xnn_net_value(net, &zero));
  return xnn_emit_node(net, next, xnn_kind_select, &(struct xnn_select){}, inputs, 3, &m->operands[xnn_attention_mask]);
}

static struct xnn_tensor flattened(const struct xnn_value* value) {
  return (struct xnn_tensor){.rank = 1, .shape = {xnn_elements(&value->tensor)}};
}

// The operands are vectors, so that no later pass can put gaps between their rows.
static xnn_result emit(struct xnn_net* net, struct match* m) {
  struct xnn_value *output = m->operands[xnn_attention_output], *inputs[xnn_attention_output] = {};
  struct xnn_node* next = output->producer;
  const struct xnn_node* masking = m->scores.masking;
  if (masking != nullptr && masking->kind == xnn_kind_select) XNN_TRY(emit_additive_mask(net, next, m));
  const size_t count = masking != nullptr ? 4 : 3;
  for (size_t i = 0; i < count; i++) {
    const struct xnn_tensor shape = flattened(m->operands[i]);
    for (size_t j = 0; j < i; j++) inputs[i] = m->operands[j] == m->operands[i] ? inputs[j] : inputs[i];
    if (inputs[i] == nullptr) XNN_TRY(xnn_emit_reshape(net, next, m->operands[i], &shape, &inputs[i]));
  }
  struct xnn_value* result = xnn_net_value(net, output);
  XNN_ALLOCATED(result);
  result->tensor = flattened(output);
  const struct xnn_attention d = {.scale = m->scores.scale, .logit_cap = m->scores.cap};
  struct xnn_node* node = xnn_net_insert(net, next, xnn_kind_attention, &d, inputs, count, result);
  XNN_ALLOCATED(node);
  XNN_TRY(xnn_node_create(net, node));
  xnn_set_attention_layout(node->op, &m->layout);
  XNN_TRY(xnn_emit_reshape(net, next, result, &output->tensor, &output));
  xnn_net_remove(net, next);
  return xnn_ok;
}

xnn_result xnn_recognize_attention(struct xnn_net* net) {
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next) {
    struct match m;
    if (match(&m, node)) XNN_TRY(emit(net, &m));
  }
  xnn_net_prune(net);
  return xnn_ok;
}
