// The same elements in another shape.
#include <inttypes.h>

#include "src/operators/movement.h"

struct reshape {
  struct xnn_mover mover;
  struct xnn_reshape descriptor;
  size_t input_channels, input_stride, output_channels, output_stride;
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_reshape* d = descriptor;
  XNN_REQUIRE((unsigned)d->mode <= xnn_reshape_squeeze, "mode is %u, which is unknown", d->mode);
  XNN_SUPPORT(d->count <= XNN_MAX_RANK, "count is %zu; the limit is %d", d->count, XNN_MAX_RANK);
  ((struct reshape*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result infer_shape(const struct xnn_reshape* d, const struct xnn_tensor* input, struct xnn_tensor* output) {
  size_t known = 1, open_axis = XNN_MAX_RANK;
  output->rank = d->count;
  for (size_t axis = 0; axis < d->count; axis++) {
    if (d->values[axis] == -1 && open_axis == XNN_MAX_RANK) {
      open_axis = axis;
      continue;
    }
    XNN_REQUIRE(d->values[axis] >= 0, "values[%zu] is %" PRId64 "; one entry may be -1, and no other negative", axis,
                d->values[axis]);
    output->shape[axis] = (size_t)d->values[axis];
    known = xnn_times(known, output->shape[axis]);
  }
  const size_t elements = xnn_elements(input), rest = open_axis != XNN_MAX_RANK ? elements / xnn_or_one(known) : 1;
  XNN_REQUIRE(known * rest == elements, "values do not fit the %zu elements of the input", elements);
  if (open_axis != XNN_MAX_RANK) output->shape[open_axis] = rest;
  return xnn_ok;
}

static xnn_result infer_axes(const struct xnn_reshape* d, const struct xnn_tensor* input, struct xnn_tensor* output) {
  const bool expand = d->mode == xnn_reshape_expand;
  const size_t rank = input->rank + (expand ? d->count : 0);
  XNN_SUPPORT(rank <= XNN_MAX_RANK, "values make the rank %zu; the limit is %d", rank, XNN_MAX_RANK);
  bool named[XNN_MAX_RANK] = {};
  for (size_t i = 0; i < d->count; i++) {
    size_t axis;
    XNN_TRY(xnn_resolve_axis("an entry of values", d->values[i], rank, &axis));
    XNN_REQUIRE(!expand || !named[axis], "values name axis %zu twice", axis);
    XNN_REQUIRE(expand || input->shape[axis] == 1, "values name axis %zu, whose size is not 1", axis);
    named[axis] = true;
  }
  for (size_t axis = 0, next = 0; axis < rank; axis++) {
    if (expand) {
      output->shape[output->rank++] = named[axis] ? 1 : input->shape[next++];
    } else if (d->count != 0 ? !named[axis] : input->shape[axis] != 1) {
      output->shape[output->rank++] = input->shape[axis];
    }
  }
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  struct xnn_reshape d = ((const struct reshape*)op)->descriptor;
  if (count > 1) XNN_TRY(xnn_read_operand("values", &inputs[1], XNN_MAX_RANK, d.values, &d.count));
  return d.mode == xnn_reshape_to ? infer_shape(&d, inputs, output) : infer_axes(&d, inputs, output);
}

// For gaps on both sides that fall in different places, which no strides can express.
static void compute_segments(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                             struct xnn_range) {
  const struct reshape* self = (const struct reshape*)op;
  const size_t size = self->mover.copies.element_size;
  for (size_t at = rows.begin * self->output_channels; at < rows.end * self->output_channels;) {
    const size_t from = at % self->input_channels, to = at % self->output_channels;
    const size_t length = xnn_min(self->input_channels - from, self->output_channels - to);
    memcpy(xnn_at(call->output, (at / self->output_channels * self->output_stride + to) * size),
           xnn_at(call->inputs[0], (at / self->input_channels * self->input_stride + from) * size), length * size);
    at += length;
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct reshape* self = (struct reshape*)op;
  const size_t channels = xnn_channels(xnn_is_dense(inputs) ? output : inputs);
  if (xnn_is_dense(output) || channels == xnn_channels(output)) {
    const struct xnn_grid grid = {
        2, {xnn_elements(output) / channels, channels}, {xnn_is_dense(output) ? channels : xnn_row_stride(output), 1}};
    const struct xnn_source source = {0, {xnn_is_dense(inputs) ? channels : xnn_row_stride(inputs), 1}};
    return xnn_plan_one_copy(op, &grid, inputs, &source, channels == xnn_channels(output));
  }
  self->input_channels = channels;
  self->input_stride = xnn_row_stride(inputs);
  self->output_channels = xnn_channels(output);
  self->output_stride = xnn_row_stride(output);
  op->plan.phases[0] =
      (struct xnn_phase){compute_segments, xnn_rows(output),
                         .nanoseconds = xnn_time_to_move(2 * xnn_elements(output) * self->mover.copies.element_size)};
  op->plan.kernel = "copy";
  return xnn_ok;
}

static bool view(const xnn_operator*, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output,
                 size_t* offset) {
  if (!xnn_is_dense(inputs) && xnn_channels(inputs) != xnn_channels(output)) return false;
  output->channel_stride = xnn_is_dense(inputs) ? 0 : inputs->channel_stride;
  *offset = 0;
  return true;
}

const struct xnn_operator_class xnn_reshape_class = {
    .name = "reshape",
    .size = sizeof(struct reshape),
    .descriptor_size = sizeof(struct xnn_reshape),
    .min_inputs = 1,
    .max_inputs = 2,
    .first_shape_operand = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = view,
};
