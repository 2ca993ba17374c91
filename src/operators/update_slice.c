// A tensor with a box replaced, at a position that is read at each run.
#include "src/operators/movement.h"

struct update_slice {
  struct xnn_mover mover;  // Copies the tensor.
  struct xnn_copies update;
};

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  XNN_SUPPORT(count < 3 || inputs[2].type == xnn_i32, "the type of inputs[2] is not i32");
  return xnn_adopt_all(descriptor, inputs, xnn_min(count, 2), output);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  return xnn_create_mover(op, ((const struct xnn_update_slice*)descriptor)->format);
}

static xnn_result infer(const xnn_operator*, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  bool fits = inputs[1].rank == inputs->rank;
  for (size_t axis = 0; fits && axis < inputs->rank; axis++) fits = inputs[1].shape[axis] <= inputs->shape[axis];
  XNN_REQUIRE(fits, "the update inputs[1], %s, does not fit in %s", xnn_shape_text(&inputs[1]).text,
              xnn_shape_text(inputs).text);
  XNN_REQUIRE(inputs[2].rank <= 1 && xnn_elements(&inputs[2]) == inputs->rank,
              "the position inputs[2] has the shape %s, not [%zu]", xnn_shape_text(&inputs[2]).text, inputs->rank);
  xnn_copy_shape(inputs, output);
  return xnn_ok;
}

static void copy_tensor(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  if (call->inputs[0] == call->output) return;
  xnn_run_copies(&((const struct update_slice*)op)->mover.copies, call->inputs, call->output, rows);
}

static void copy_update(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct update_slice* self = (const struct update_slice*)op;
  const struct xnn_grid* whole = &self->mover.copies.grid;
  const int32_t* position = call->inputs[2];
  size_t offset = 0;
  for (size_t axis = 0; axis < whole->rank; axis++) {
    const size_t room = whole->shape[axis] - self->update.grid.shape[axis];
    offset += xnn_min(position[axis] > 0 ? (size_t)position[axis] : 0, room) * whole->strides[axis];
  }
  xnn_run_copies(&self->update, call->inputs, xnn_at(call->output, offset * self->update.element_size), rows);
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct update_slice* self = (struct update_slice*)op;
  struct xnn_grid grid = xnn_grid_of(output);
  struct xnn_source source = xnn_source_of(inputs);
  XNN_TRY(xnn_plan_one_copy(op, &grid, inputs, &source, false));
  op->plan.phases[0].compute = copy_tensor;
  op->plan.in_place = xnn_row_stride(inputs) == xnn_row_stride(output);
  if (xnn_elements(&inputs[1]) == 0) return xnn_ok;

  memcpy(grid.shape, inputs[1].shape, sizeof inputs[1].shape);
  source = xnn_source_of(&inputs[1]);
  const struct xnn_box box = xnn_whole_box(&grid);
  self->update.element_size = self->mover.copies.element_size;
  XNN_TRY(xnn_begin_copies(op, &self->update, &grid, 1));
  xnn_add_copy(&self->update, &box, inputs, 1, &source);
  op->plan.phases[1] = xnn_copies_phase(&self->update);
  op->plan.phases[1].compute = copy_update;
  return xnn_ok;
}

const struct xnn_operator_class xnn_update_slice_class = {
    .name = "update_slice",
    .size = sizeof(struct update_slice),
    .descriptor_size = sizeof(struct xnn_update_slice),
    .min_inputs = 3,
    .max_inputs = 3,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
};
