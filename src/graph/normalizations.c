// Recognises layer and RMS normalisation over the last axis, in the forms that converters emit:
//   (x - mean) * inverse, or / deviation             PyTorch, JAX
//   x * (inverse * scale) + (bias - mean * ...)      TensorFlow
//   x * inverse, or / deviation                      RMS
// and then takes a constant scale and bias into the new node.
#include "src/graph/rewrite.h"

struct match {
  size_t rows, channels;
  struct xnn_normalization found;
};

struct pair {
  struct xnn_value *a, *b;
};

// The operands of an unclamped binary node that broadcasts nothing but scalars, whole rows and whole columns.
static bool split(const struct match* m, struct xnn_value* value, enum xnn_binary_function function, struct pair* p) {
  const struct xnn_node* node = xnn_float_node(value, xnn_kind_binary);
  if (node == nullptr) return false;
  const struct xnn_binary* binary = node->descriptor;
  if (binary->function != function || binary->activation.enabled) return false;
  const struct xnn_tensor* result = &node->output->tensor;
  for (size_t i = 0; i < 2; i++) {
    const struct xnn_tensor* operand = &node->inputs[i]->tensor;
    if (xnn_elements(operand) == 1 || xnn_elements(operand) == xnn_elements(result)) continue;
    const bool is_column = xnn_channels(operand) == 1 && xnn_rows(operand) == m->rows;
    if (xnn_channels(result) != m->channels || xnn_rows(result) != m->rows) return false;
    if (!is_column && !(node->inputs[i]->known && xnn_is_channel_vector(node->inputs[i], m->channels))) return false;
  }
  *p = (struct pair){node->inputs[0], node->inputs[1]};
  return true;
}

static struct pair swapped(struct pair p) { return (struct pair){p.b, p.a}; }

// The same, for a commutative function with a known operand, which becomes b.
static bool split_known(const struct match* m, struct xnn_value* value, enum xnn_binary_function function,
                        struct pair* p) {
  if (!split(m, value, function, p)) return false;
  if (p->a->known) *p = swapped(*p);
  return p->b->known;
}

static struct xnn_value* argument_of(struct xnn_value* value, enum xnn_unary_function function) {
  const struct xnn_node* node = xnn_float_node(value, xnn_kind_unary);
  const struct xnn_unary* unary = node != nullptr ? node->descriptor : nullptr;
  return unary != nullptr && unary->function == function && !unary->activation.enabled ? node->inputs[0] : nullptr;
}

static bool same(struct xnn_value* a, struct xnn_value* b) {
  return a != nullptr && b != nullptr && xnn_source(a) == xnn_source(b);
}

static struct xnn_value* reduced(const struct match* m, struct xnn_value* value, enum xnn_reduction_function function) {
  const struct xnn_node* node = xnn_float_node(value, xnn_kind_reduction);
  if (node == nullptr || xnn_elements(&value->tensor) != m->rows) return nullptr;
  const struct xnn_reduction* reduction = node->descriptor;
  const struct xnn_tensor* input = &node->inputs[0]->tensor;
  if (reduction->function != function || xnn_channels(input) != m->channels || xnn_rows(input) != m->rows)
    return nullptr;
  for (size_t i = 0; i < reduction->axis_count; i++) {
    if (reduction->axes[i] == -1 || reduction->axes[i] + 1 == (int)input->rank) return node->inputs[0];
  }
  return nullptr;
}

// What `value` is the mean of each row of, or NULL.
static struct xnn_value* averaged(const struct match* m, struct xnn_value* value) {
  struct pair p;
  if ((split_known(m, value, xnn_fn_multiply, &p) && xnn_is_about(1 / xnn_scalar_of(p.b), (float)m->channels)) ||
      (split(m, value, xnn_fn_divide, &p) && xnn_scalar_of(p.b) == (float)m->channels)) {
    return reduced(m, p.a, xnn_fn_sum);
  }
  return reduced(m, value, xnn_fn_mean);
}

// x, if `value` is `function` of x and its mean.
static struct xnn_value* centered(const struct match* m, struct xnn_value* value, enum xnn_binary_function function) {
  struct pair p;
  return value != nullptr && split(m, value, function, &p) && same(averaged(m, p.b), p.a) ? p.a : nullptr;
}

// The squares, if `value` is `root` of their mean plus epsilon.
static struct xnn_value* squares_under(struct match* m, struct xnn_value* value, enum xnn_unary_function root) {
  struct pair p;
  struct xnn_value* sum = argument_of(value, root);
  if (sum == nullptr || !split_known(m, sum, xnn_fn_add, &p) || xnn_elements(&sum->tensor) != m->rows) return nullptr;
  m->found.epsilon = xnn_scalar_of(p.b);
  return m->found.epsilon > 0 && isfinite(m->found.epsilon) ? averaged(m, p.a) : nullptr;
}

static bool are_squared_deviations(const struct match* m, struct xnn_value* squares, struct xnn_value* x) {
  return squares != nullptr && (same(centered(m, squares, xnn_fn_squared_difference), x) ||
                                same(centered(m, argument_of(squares, xnn_fn_square), xnn_fn_subtract), x));
}

// p.a times or over p.b. Each match_ function returns x, or NULL.
static struct xnn_value* match_scaling(struct match* m, struct pair p, enum xnn_unary_function root) {
  struct xnn_value* squares = squares_under(m, p.b, root);
  struct xnn_value* x = centered(m, p.a, xnn_fn_subtract);
  if (are_squared_deviations(m, squares, x)) return x;
  if (squares == nullptr || !same(argument_of(squares, xnn_fn_square), p.a)) return nullptr;
  m->found.function = xnn_norm_rms;
  return p.a;
}

static const float* vector_of(const struct match* m, const struct xnn_value* value) {
  const bool suits = value->known && value->format.type == xnn_f32 && xnn_is_channel_vector(value, m->channels);
  return suits ? value->tensor.data : nullptr;
}

// p.a + p.b, as x * factor + (bias - mean * factor).
static struct xnn_value* match_affine(struct match* m, struct pair p) {
  struct pair product, shift, offset, scaled;
  if (!split(m, p.a, xnn_fn_multiply, &product) || !split(m, p.b, xnn_fn_subtract, &shift) ||
      !split(m, shift.b, xnn_fn_multiply, &offset)) {
    return nullptr;
  }
  if (!same(product.b, offset.a) && !same(product.b, offset.b)) product = swapped(product);
  if (!same(product.b, offset.b)) offset = swapped(offset);
  if (!same(product.b, offset.b) || !same(averaged(m, offset.a), product.a)) return nullptr;
  const bool has_scale = split_known(m, product.b, xnn_fn_multiply, &scaled);
  if (!are_squared_deviations(m, squares_under(m, has_scale ? scaled.a : product.b, xnn_fn_rsqrt), product.a)) {
    return nullptr;
  }
  const float *scale = has_scale ? vector_of(m, scaled.b) : nullptr, *bias = vector_of(m, shift.a);
  if ((has_scale && scale == nullptr) || (bias == nullptr && xnn_scalar_of(shift.a) != 0)) return nullptr;
  m->found.scale = scale;
  m->found.bias = bias;
  return product.a;
}

// A normalisation that was recognised before, times or plus a vector.
static struct xnn_value* match_extension(struct match* m, struct xnn_value* value) {
  struct pair p;
  const bool scales = split_known(m, value, xnn_fn_multiply, &p);
  if (!scales && !split_known(m, value, xnn_fn_add, &p)) return nullptr;
  const struct xnn_node* node = xnn_float_node(p.a, xnn_kind_normalization);
  // The scale and bias in a caller's descriptor are gone.
  if (node == nullptr || !node->owns_op || p.a->readers != 1 || node->output->readers != 1) return nullptr;
  const struct xnn_normalization* before = node->descriptor;
  if (vector_of(m, p.b) == nullptr || before->channels != m->channels || before->bias != nullptr ||
      (scales && before->scale != nullptr) || xnn_value_bytes(p.a) != xnn_value_bytes(value)) {
    return nullptr;
  }
  m->found = *before;
  *(scales ? &m->found.scale : &m->found.bias) = vector_of(m, p.b);
  return node->inputs[0];
}

static struct xnn_value* match(struct match* m, struct xnn_value* value) {
  struct pair p;
  struct xnn_value* x = match_extension(m, value);
  if (x == nullptr && split(m, value, xnn_fn_divide, &p)) x = match_scaling(m, p, xnn_fn_sqrt);
  for (size_t order = 0; order < 2; order++) {
    if (x == nullptr && split(m, value, xnn_fn_multiply, &p))
      x = match_scaling(m, order ? swapped(p) : p, xnn_fn_rsqrt);
    if (x == nullptr && split(m, value, xnn_fn_add, &p)) x = match_affine(m, order ? swapped(p) : p);
  }
  return x;
}

xnn_result xnn_recognize_normalization(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_tensor* shape = &node->output->tensor;
  if (node->kind != xnn_kind_binary || xnn_channels(shape) == 1 || xnn_channels(shape) > XNN_MAX_EXTENT) return xnn_ok;
  struct match m = {.rows = xnn_rows(shape), .channels = xnn_channels(shape), .found.channels = xnn_channels(shape)};
  struct xnn_value *x = match(&m, node->output), *shaped = nullptr;
  if (x == nullptr || xnn_value_bytes(x) != xnn_value_bytes(node->output)) return xnn_ok;
  XNN_TRY(xnn_emit_reshape(net, node, xnn_source(x), shape, &shaped));
  return xnn_emit_node(net, node, xnn_kind_normalization, &m.found, &shaped, 1, &node->output);
}
