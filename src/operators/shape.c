// The shape of a tensor, as a vector.
#include "src/operators/operator.h"

struct shape {
  xnn_operator base;
  enum xnn_type type;
  struct xnn_tensor input;
};

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  struct xnn_shape* d = descriptor;
  if (count != 0) d->input = inputs[0];
  d->output = output;
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_shape* d = descriptor;
  const enum xnn_type type = d->output.type;
  XNN_TRY(xnn_check_format("input", d->input));
  XNN_SUPPORT(type == xnn_i32 || type == xnn_i64, "output.type is %s, not i32 or i64", xnn_type_name(type));
  ((struct shape*)op)->type = type;
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  for (size_t axis = 0; axis < inputs->rank; axis++) {
    XNN_SUPPORT(((const struct shape*)op)->type == xnn_i64 || inputs->shape[axis] <= INT32_MAX,
                "output.type is i32, which cannot hold the shape %s", xnn_shape_text(inputs).text);
  }
  *output = (struct xnn_tensor){.rank = 1, .shape = {inputs->rank}};
  return xnn_ok;
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range, struct xnn_range) {
  const struct shape* self = (const struct shape*)op;
  for (size_t axis = 0; axis < self->input.rank; axis++) {
    if (self->type == xnn_i32) {
      ((int32_t*)call->output)[axis] = (int32_t)self->input.shape[axis];
    } else {
      ((int64_t*)call->output)[axis] = (int64_t)self->input.shape[axis];
    }
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor*) {
  xnn_copy_shape(inputs, &((struct shape*)op)->input);
  op->plan.phases[0] = (struct xnn_phase){.compute = compute, .rows = 1};
  op->plan.kernel = "shape";
  return xnn_ok;
}

const struct xnn_operator_class xnn_shape_class = {
    .name = "shape",
    .size = sizeof(struct shape),
    .descriptor_size = sizeof(struct xnn_shape),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
};
