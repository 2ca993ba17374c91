// Tensors joined along an axis, or stacked along a new one.
#include "src/operators/movement.h"

struct concatenate {
  struct xnn_mover mover;
  struct xnn_concatenate descriptor;
  size_t planes, plane_elements;  // When interleaving: the inputs, and what each gives to a row.
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_concatenate* d = descriptor;
  ((struct concatenate*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_concatenate* d = &((const struct concatenate*)op)->descriptor;
  output->rank = inputs->rank + d->new_axis;
  XNN_SUPPORT(output->rank <= XNN_MAX_RANK, "new_axis makes the rank exceed the limit of %d", XNN_MAX_RANK);
  size_t axis;
  XNN_TRY(xnn_resolve_axis("axis", d->axis, output->rank, &axis));
  for (size_t i = 0; i < inputs->rank; i++) output->shape[i + (d->new_axis && i >= axis)] = inputs->shape[i];
  output->shape[axis] = 0;
  for (size_t i = 0; i < count; i++) {
    struct xnn_tensor expected = inputs[0];
    if (!d->new_axis) expected.shape[axis] = inputs[i].shape[axis];
    XNN_REQUIRE(xnn_same_shape(&inputs[i], &expected), "the shape %s of inputs[%zu] does not fit that of inputs[0], %s",
                xnn_shape_text(&inputs[i]).text, i, xnn_shape_text(inputs).text);
    output->shape[axis] = xnn_plus(output->shape[axis], d->new_axis ? 1 : inputs[i].shape[axis]);
  }
  return xnn_ok;
}

static void interleave(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct concatenate* self = (const struct concatenate*)op;
  op->kernels->transpose->interleave(self->plane_elements * self->mover.copies.element_size, call->inputs, self->planes,
                                     rows, call->output);
}

static struct xnn_range interleaving_reads(const xnn_operator* op, size_t, struct xnn_range rows) {
  const size_t elements = ((const struct concatenate*)op)->plane_elements;
  return (struct xnn_range){rows.begin * elements, rows.end * elements};
}

// Takes inputs that each give one word in turn.
static bool plan_interleaving(struct concatenate* self, const struct xnn_tensor* inputs, size_t count,
                              const struct xnn_tensor* output, size_t rows) {
  const size_t elements = xnn_elements(inputs) / rows, word = elements * self->mover.copies.element_size;
  if (count < 2 || count > XNN_MAX_INTERLEAVED || !xnn_is_word(word) || !xnn_is_dense(output)) return false;
  for (size_t i = 0; i < count; i++) {
    if (!xnn_is_dense(&inputs[i]) || !xnn_same_shape(&inputs[i], inputs)) return false;
  }
  self->planes = count;
  self->plane_elements = elements;
  struct xnn_plan* plan = &self->mover.base.plan;
  plan->phases[0] = (struct xnn_phase){interleave, rows, .nanoseconds = xnn_time_to_move(2 * rows * count * word)};
  plan->reads = interleaving_reads;
  plan->kernel = "interleave";
  return true;
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct concatenate* self = (struct concatenate*)op;
  const bool new_axis = self->descriptor.new_axis;
  size_t axis;
  XNN_TRY(xnn_resolve_axis("axis", self->descriptor.axis, output->rank, &axis));
  const size_t outer = xnn_product(output, 0, axis);
  if (plan_interleaving(self, inputs, count, output, outer)) return xnn_ok;
  const struct xnn_grid grid = xnn_grid_of(output);
  XNN_TRY(xnn_begin_copies(op, &self->mover.copies, &grid, count));
  struct xnn_box box = xnn_whole_box(&grid);
  for (size_t i = 0; i < count; i++) {
    struct xnn_source source = xnn_source_of(&inputs[i]);
    if (new_axis) memmove(&source.strides[axis + 1], &source.strides[axis], (inputs->rank - axis) * sizeof(size_t));
    box.size[axis] = new_axis ? 1 : inputs[i].shape[axis];
    xnn_add_copy(&self->mover.copies, &box, inputs, i, &source);
    box.origin[axis] += box.size[axis];
  }
  xnn_finish_mover(op, outer > 1 && axis >= self->mover.copies.row_axes);
  return xnn_ok;
}

const struct xnn_operator_class xnn_concatenate_class = {
    .name = "concatenate",
    .size = sizeof(struct concatenate),
    .descriptor_size = sizeof(struct xnn_concatenate),
    .min_inputs = 1,
    .max_inputs = SIZE_MAX,
    .adopt = xnn_adopt_all,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = xnn_view_if_same_shape,
};
