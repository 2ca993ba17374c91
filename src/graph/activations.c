// Recognises SiLU, hard-swish and GELU, however their products and sums are bracketed. Each is
// c * x * (d + gate(polynomial(x))), so the nodes are multiplied out symbolically and the coefficients compared.
#include "src/graph/rewrite.h"

#define TERMS 4       // Up to the cube.
#define GATE_DEPTH 3  // Nodes between the gate and the result, at most.
#define MAX_DEPTH 6   // Likewise between x and the gate.

// plain(x) + gated(x) * gate
struct form {
  float plain[TERMS], gated[TERMS];
};

struct expansion {
  struct xnn_value* x;
  const struct xnn_node* gate;
};

static const struct {
  enum xnn_unary_function result, gate;
  float gate_max;  // Of an identity gate, which clamps from 0.
  float argument[TERMS];
  struct form form;
} known_forms[] = {
    {xnn_fn_silu, xnn_fn_sigmoid, 0, {0, 1}, {.gated = {0, 1}}},
    {xnn_fn_hard_swish, xnn_fn_identity, 6, {3, 1}, {.gated = {0, 1.0F / 6}}},
    {xnn_fn_hard_swish, xnn_fn_identity, 1, {0.5F, 1.0F / 6}, {.gated = {0, 1}}},
    {xnn_fn_gelu_tanh, xnn_fn_tanh, 0, {0, 0.79788456F, 0, 0.79788456F * 0.044715F}, {{0, 0.5F}, {0, 0.5F}}},
};

static struct xnn_node* elementwise_node(struct xnn_value* value) {
  struct xnn_node* node = xnn_float_node(value, xnn_kind_unary);
  if (node != nullptr) return node;
  node = xnn_float_node(value, xnn_kind_binary);
  for (size_t i = 0; node != nullptr && i < 2; i++) {
    const bool broadcasts = xnn_value_bytes(node->inputs[i]) != xnn_value_bytes(value);
    if (broadcasts && isnan(xnn_scalar_of(node->inputs[i]))) return nullptr;
  }
  return node;
}

static struct xnn_activation activation_of(const struct xnn_node* node) {
  return node->kind == xnn_kind_unary ? ((const struct xnn_unary*)node->descriptor)->activation
                                      : ((const struct xnn_binary*)node->descriptor)->activation;
}

// Of a binary node it is the identity: such a gate is the clamp on it.
static enum xnn_unary_function function_of(const struct xnn_node* node) {
  return node->kind == xnn_kind_unary ? ((const struct xnn_unary*)node->descriptor)->function : xnn_fn_identity;
}

static bool multiply(struct form a, struct form b, struct form* product) {
  *product = (struct form){};
  for (size_t i = 0; i < TERMS; i++) {
    for (size_t j = 0; j < TERMS; j++) {
      const float plain = a.plain[i] * b.plain[j], gated = a.plain[i] * b.gated[j] + a.gated[i] * b.plain[j];
      if (a.gated[i] * b.gated[j] != 0 || (i + j >= TERMS && (plain != 0 || gated != 0))) return false;
      product->plain[(i + j) % TERMS] += plain;
      product->gated[(i + j) % TERMS] += gated;
    }
  }
  return true;
}

static bool expand(struct expansion e, struct xnn_value* value, size_t depth, struct form* form);

// The node's result before its clamp.
static bool expand_node(struct expansion e, const struct xnn_node* node, size_t depth, struct form* form) {
  struct form a, b;
  if (!expand(e, node->inputs[0], depth, &a)) return false;
  if (node->kind == xnn_kind_unary) return function_of(node) == xnn_fn_square && multiply(a, a, form);
  const float scalar = xnn_scalar_of(node->inputs[1]);
  switch (((const struct xnn_binary*)node->descriptor)->function) {
    case xnn_fn_multiply:
      return expand(e, node->inputs[1], depth, &b) && multiply(a, b, form);
    case xnn_fn_divide:
      return multiply(a, (struct form){.plain = {1 / scalar}}, form);
    case xnn_fn_power:
      return scalar == 3 && multiply(a, a, &b) && multiply(a, b, form);
    case xnn_fn_add:
      if (!expand(e, node->inputs[1], depth, form)) return false;
      for (size_t i = 0; i < TERMS; i++) {
        form->plain[i] += a.plain[i];
        form->gated[i] += a.gated[i];
      }
      return true;
    default:
      return false;
  }
}

static bool expand(struct expansion e, struct xnn_value* value, size_t depth, struct form* form) {
  const struct xnn_node* node = elementwise_node(value);
  *form = (struct form){};
  if (xnn_source(value) == e.x) {
    form->plain[1] = 1;
  } else if (node == nullptr) {
    form->plain[0] = xnn_scalar_of(value);
    return isfinite(form->plain[0]);
  } else if (node == e.gate) {
    form->gated[0] = 1;
  } else {
    return depth != 0 && !activation_of(node).enabled && expand_node(e, node, depth - 1, form);
  }
  return true;
}

static bool agree(const float a[TERMS], const float b[TERMS]) {
  for (size_t i = 0; i < TERMS; i++) {
    if (!xnn_is_about(a[i], b[i])) return false;
  }
  return true;
}

// The function of e.x that `root` computes before its clamp, or the identity if it is none that we know.
static enum xnn_unary_function identify(const struct xnn_node* root, struct expansion e) {
  struct form form, argument;
  const struct expansion inner = {.x = e.x};
  if (!expand_node(e, root, GATE_DEPTH, &form)) return xnn_fn_identity;
  if (e.gate->kind == xnn_kind_unary ? !expand(inner, e.gate->inputs[0], MAX_DEPTH, &argument)
                                     : !expand_node(inner, e.gate, MAX_DEPTH, &argument)) {
    return xnn_fn_identity;
  }
  const struct xnn_activation clamp = activation_of(e.gate);
  for (size_t i = 0; i < XNN_COUNT(known_forms); i++) {
    const float max = known_forms[i].gate_max;
    if (function_of(e.gate) == known_forms[i].gate && clamp.enabled == (max != 0) &&
        (max == 0 || (clamp.min == 0 && clamp.max == max)) && agree(argument.plain, known_forms[i].argument) &&
        agree(form.plain, known_forms[i].form.plain) && agree(form.gated, known_forms[i].form.gated)) {
      return known_forms[i].result;
    }
  }
  return xnn_fn_identity;
}

static struct xnn_value* first_variable(const struct xnn_node* node) {
  return xnn_source(node->inputs[node->input_count == 2 && node->inputs[0]->known]);
}

// Tries each node above `node` as the gate, and each value above that as x.
static enum xnn_unary_function search(const struct xnn_node* root, const struct xnn_node* node, size_t depth,
                                      struct xnn_value** x) {
  enum xnn_unary_function found = xnn_fn_identity;
  for (size_t i = 0; i < node->input_count && found == xnn_fn_identity; i++) {
    const struct xnn_node* gate = elementwise_node(node->inputs[i]);
    if (gate == nullptr) continue;
    if (gate->kind == xnn_kind_binary && !activation_of(gate).enabled) {
      if (depth != 0) found = search(root, gate, depth - 1, x);
      continue;
    }
    const struct xnn_node* above = gate;
    for (size_t step = 0; step <= MAX_DEPTH && above != nullptr && found == xnn_fn_identity; step++) {
      *x = first_variable(above);
      found = identify(root, (struct expansion){*x, gate});
      above = elementwise_node(*x);
    }
  }
  return found;
}

xnn_result xnn_recognize_activation(struct xnn_net* net, struct xnn_node* node) {
  if (node->kind != xnn_kind_binary || elementwise_node(node->output) != node) return xnn_ok;
  struct xnn_value *x, *shaped = nullptr;
  const struct xnn_unary unary = {.function = search(node, node, GATE_DEPTH, &x), .activation = activation_of(node)};
  if (unary.function == xnn_fn_identity) return xnn_ok;
  XNN_TRY(xnn_emit_reshape(net, node, x, &node->output->tensor, &shaped));
  return xnn_emit_node(net, node, xnn_kind_unary, &unary, &shaped, 1, &node->output);
}
