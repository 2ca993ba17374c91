// A permutation of the axes.
#include "src/operators/movement.h"

struct transpose {
  struct xnn_mover mover;
  struct xnn_transpose descriptor;
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_transpose* d = descriptor;
  XNN_SUPPORT(d->rank <= XNN_MAX_RANK, "rank is %zu; the limit is %d", d->rank, XNN_MAX_RANK);
  bool named[XNN_MAX_RANK] = {};
  for (size_t i = 0; i < d->rank; i++) {
    const size_t axis = d->permutation[i];
    XNN_REQUIRE(axis < d->rank && !named[axis], "permutation[%zu] is %zu, out of range or named before", i, axis);
    named[axis] = true;
  }
  ((struct transpose*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  const struct xnn_transpose* d = &((const struct transpose*)op)->descriptor;
  XNN_REQUIRE(inputs->rank == d->rank, "rank is %zu, but that of the input is %zu", d->rank, inputs->rank);
  output->rank = d->rank;
  for (size_t axis = 0; axis < d->rank; axis++) output->shape[axis] = inputs->shape[d->permutation[axis]];
  return xnn_ok;
}

static struct xnn_source permuted(const xnn_operator* op, const struct xnn_tensor* input) {
  const struct xnn_transpose* d = &((const struct transpose*)op)->descriptor;
  const struct xnn_source plain = xnn_source_of(input);
  struct xnn_source source = {};
  for (size_t axis = 0; axis < d->rank; axis++) source.strides[axis] = plain.strides[d->permutation[axis]];
  return source;
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  const struct xnn_grid grid = xnn_grid_of(output);
  const struct xnn_source source = permuted(op, inputs);
  return xnn_plan_one_copy(op, &grid, inputs, &source, false);
}

static bool view(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output,
                 size_t* offset) {
  const struct xnn_source source = permuted(op, inputs);
  return xnn_view_source(&source, output, offset);
}

const struct xnn_operator_class xnn_transpose_class = {
    .name = "transpose",
    .size = sizeof(struct transpose),
    .descriptor_size = sizeof(struct xnn_transpose),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = view,
};
