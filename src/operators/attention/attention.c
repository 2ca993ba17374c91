// Attention: its descriptor and its shapes.
#include "src/operators/attention/attention.h"

bool xnn_extend_walk(struct xnn_walk* walk, size_t size, size_t stride) {
  if (size == 1) return true;
  struct xnn_walk_axis* outermost = &walk->axes[xnn_minus_or_zero(walk->count, 1)];
  if (walk->count != 0 && outermost->size * outermost->stride == stride) {
    outermost->size *= size;
    return true;
  }
  if (walk->count == XNN_MAX_WALK_AXES) return false;
  walk->axes[walk->count++] = (struct xnn_walk_axis){size, stride};
  return true;
}

size_t xnn_walk_offset(const struct xnn_walk* walk, size_t index) {
  size_t offset = walk->offset;
  for (size_t i = 0; i < walk->count && index != 0; i++) {
    offset += index % walk->axes[i].size * walk->axes[i].stride;
    index /= walk->axes[i].size;
  }
  return offset;
}

void xnn_set_attention_layout(xnn_operator* op, const struct xnn_attention_layout* layout) {
  struct attention* self = (struct attention*)op;
  self->has_own_layout = true;
  self->layout = *layout;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_attention* d = descriptor;
  XNN_REQUIRE(isfinite(d->scale), "scale is %g, which is not finite", d->scale);
  XNN_REQUIRE(d->logit_cap == 0 || (isnormal(d->logit_cap) && d->logit_cap > 0),
              "logit_cap is %g, not 0 or finite and positive", d->logit_cap);
  ((struct attention*)op)->d = *d;
  return xnn_ok;
}

static size_t head_axis(const struct attention* self) { return self->d.tokens_first ? 2 : 1; }
static size_t token_axis(const struct attention* self) { return self->d.tokens_first ? 1 : 2; }

static xnn_result check_mask(const struct xnn_tensor* mask, const struct xnn_tensor* scores) {
  bool fits = mask->rank <= scores->rank;
  for (size_t axis = 0; fits && axis < mask->rank; axis++) {
    fits = mask->shape[axis] == 1 || mask->shape[axis] == scores->shape[scores->rank - mask->rank + axis];
  }
  XNN_REQUIRE(fits, "the mask %s does not broadcast to %s", xnn_shape_text(mask).text, xnn_shape_text(scores).text);
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct attention* self = (const struct attention*)op;
  static const char* const names[] = {"query", "key", "value"};
  for (size_t i = 0; i < XNN_COUNT(names); i++) {
    XNN_REQUIRE(inputs[i].rank == 4, "the rank of the %s is %zu, not 4", names[i], inputs[i].rank);
  }
  const struct xnn_tensor *query = &inputs[xnn_attention_query], *key = &inputs[xnn_attention_key];
  XNN_REQUIRE(xnn_same_shape(key, &inputs[xnn_attention_value]), "the value %s differs in shape from the key %s",
              xnn_shape_text(&inputs[xnn_attention_value]).text, xnn_shape_text(key).text);
  XNN_REQUIRE(query->shape[0] == key->shape[0] && query->shape[3] == key->shape[3],
              "the key %s differs in batch or channels from the query %s", xnn_shape_text(key).text,
              xnn_shape_text(query).text);
  const size_t heads = query->shape[head_axis(self)], key_heads = key->shape[head_axis(self)];
  XNN_REQUIRE(heads == 0 || (key_heads != 0 && heads % key_heads == 0), "%zu key heads do not divide %zu heads",
              key_heads, heads);
  const struct xnn_tensor scores = {
      .rank = 4, .shape = {query->shape[0], heads, query->shape[token_axis(self)], key->shape[token_axis(self)]}};
  if (count > xnn_attention_mask) XNN_TRY(check_mask(&inputs[xnn_attention_mask], &scores));
  xnn_copy_shape(query, output);
  return xnn_ok;
}

static struct xnn_matrices matrices_of(const struct attention* self, const struct xnn_tensor* tensor, size_t repeats) {
  struct xnn_matrices matrices = {.column_stride = 1};
  size_t strides[XNN_MAX_RANK];
  xnn_strides(tensor, strides);
  xnn_extend_walk(&matrices.rows, xnn_or_one(tensor->shape[token_axis(self)]), strides[token_axis(self)]);
  xnn_extend_walk(&matrices.rows, repeats, 0);
  xnn_extend_walk(&matrices.rows, tensor->shape[head_axis(self)], strides[head_axis(self)]);
  xnn_extend_walk(&matrices.rows, tensor->shape[0], strides[0]);
  return matrices;
}

static struct xnn_matrices mask_matrices(const struct xnn_tensor* mask, size_t batch, size_t heads, size_t tokens) {
  struct xnn_matrices matrices = {.column_stride = xnn_channels(mask) != 1};
  const size_t sizes[] = {tokens, heads, batch};
  size_t strides[XNN_MAX_RANK];
  xnn_strides(mask, strides);
  for (size_t i = 0; i < XNN_COUNT(sizes); i++) {
    const bool varies = i + 2 <= mask->rank && mask->shape[mask->rank - 2 - i] != 1;
    xnn_extend_walk(&matrices.rows, sizes[i], varies ? strides[mask->rank - 2 - i] : 0);
  }
  return matrices;
}

static void lay_out(struct attention* self, const struct xnn_tensor* inputs, const struct xnn_tensor* output) {
  const struct xnn_tensor* key = &inputs[xnn_attention_key];
  const size_t batch = output->shape[0], heads = output->shape[head_axis(self)];
  const size_t tokens = output->shape[token_axis(self)], group = heads / key->shape[head_axis(self)];
  self->layout = (struct xnn_attention_layout){
      .heads = batch * heads,
      .group = group,
      .tokens = tokens,
      .keys = key->shape[token_axis(self)],
      .channels = output->shape[3],
      .value_channels = output->shape[3],
      .operands = {[xnn_attention_query] = matrices_of(self, &inputs[xnn_attention_query], 1),
                   [xnn_attention_key] = matrices_of(self, key, group),
                   [xnn_attention_value] = matrices_of(self, &inputs[xnn_attention_value], group),
                   [xnn_attention_output] = matrices_of(self, output, 1)}};
  if (self->has_mask) {
    self->layout.operands[xnn_attention_mask] = mask_matrices(&inputs[xnn_attention_mask], batch, heads, tokens);
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct attention* self = (struct attention*)op;
  self->has_mask = count > xnn_attention_mask;
  if (!self->has_own_layout) lay_out(self, inputs, output);
  self->scale = self->d.scale != 0 ? self->d.scale : (float)(1 / sqrt((double)self->layout.channels));
  xnn_plan_attention(self);
  return xnn_ok;
}

const struct xnn_operator_class xnn_attention_class = {.name = "attention",
                                                       .size = sizeof(struct attention),
                                                       .descriptor_size = sizeof(struct xnn_attention),
                                                       .min_inputs = 3,
                                                       .max_inputs = 4,
                                                       .adopt = xnn_adopt_f32,
                                                       .create = create,
                                                       .infer = infer,
                                                       .plan = plan};
