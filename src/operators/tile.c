// A tensor repeated along its axes, or broadcast to a shape.
#include <inttypes.h>

#include "src/operators/movement.h"

struct tile {
  struct xnn_mover mover;
  struct xnn_tile descriptor;
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_tile* d = descriptor;
  XNN_SUPPORT(d->count <= XNN_MAX_RANK, "count is %zu; the limit is %d", d->count, XNN_MAX_RANK);
  ((struct tile*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  struct xnn_tile d = ((const struct tile*)op)->descriptor;
  if (count > 1) {
    int64_t values[XNN_MAX_RANK];
    XNN_TRY(xnn_read_operand("values", &inputs[1], XNN_MAX_RANK, values, &d.count));
    for (size_t i = 0; i < d.count; i++) {
      XNN_REQUIRE(values[i] >= 0, "the operand values holds %" PRId64, values[i]);
      d.values[i] = (size_t)values[i];
    }
  }
  XNN_REQUIRE(d.broadcast ? d.count >= inputs->rank : d.count == inputs->rank,
              "count is %zu, but the rank of the input is %zu", d.count, inputs->rank);
  output->rank = d.count;
  const size_t added = d.count - inputs->rank;
  for (size_t axis = 0; axis < d.count; axis++) {
    const size_t size = axis >= added ? inputs->shape[axis - added] : 1;
    XNN_REQUIRE(!d.broadcast || size == 1 || size == d.values[axis],
                "values[%zu] is %zu, to which size %zu does not broadcast", axis, d.values[axis], size);
    output->shape[axis] = d.broadcast ? d.values[axis] : xnn_times(size, d.values[axis]);
  }
  return xnn_ok;
}

// Each axis of the output is split into the repeats and the input's own axis.
static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  const struct xnn_grid from = xnn_grid_of(inputs), to = xnn_grid_of(output);
  const size_t added = to.rank - from.rank;
  struct xnn_grid grid = {.rank = 2 * to.rank};
  struct xnn_source source = {};
  for (size_t axis = 0; axis < to.rank; axis++) {
    const size_t size = axis >= added ? from.shape[axis - added] : 1;
    grid.shape[2 * axis] = to.shape[axis] / size;
    grid.strides[2 * axis] = to.strides[axis] * size;
    grid.shape[2 * axis + 1] = size;
    grid.strides[2 * axis + 1] = to.strides[axis];
    source.strides[2 * axis + 1] = axis >= added ? from.strides[axis - added] : 0;
  }
  return xnn_plan_one_copy(op, &grid, inputs, &source, true);
}

const struct xnn_operator_class xnn_tile_class = {
    .name = "tile",
    .size = sizeof(struct tile),
    .descriptor_size = sizeof(struct xnn_tile),
    .min_inputs = 1,
    .max_inputs = 2,
    .first_shape_operand = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = xnn_view_if_same_shape,
};
