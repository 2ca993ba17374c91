// A tensor with a constant or mirrored border.
#include <inttypes.h>

#include "src/operators/movement.h"

struct pad {
  struct xnn_mover mover;
  struct xnn_pad descriptor;
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_pad* d = descriptor;
  struct pad* self = (struct pad*)op;
  XNN_TRY(xnn_create_mover(op, d->format));
  XNN_REQUIRE((unsigned)d->mode <= xnn_pad_symmetric, "mode is %u, which is unknown", d->mode);
  XNN_REQUIRE(!isnan(d->value) || xnn_is_float(d->format.type) || d->format.type == xnn_c64,
              "value is NaN, which %s cannot hold", xnn_type_name(d->format.type));
  for (size_t axis = 0; axis < XNN_MAX_RANK; axis++) {
    XNN_SUPPORT(xnn_max(d->before[axis], d->after[axis]) <= XNN_MAX_EXTENT,
                "before[%zu] or after[%zu] is past the limit of 2^31 - 1", axis, axis);
  }
  self->descriptor = *d;
  self->mover.copies.fill = xnn_element_bits(d->format, d->value);
  return xnn_ok;
}

static xnn_result read_borders(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                               struct xnn_pad* d) {
  *d = ((const struct pad*)op)->descriptor;
  if (count == 1) return xnn_ok;
  int64_t values[2 * XNN_MAX_RANK] = {};
  size_t length;
  XNN_TRY(xnn_read_operand("before and after", &inputs[1], XNN_COUNT(values), values, &length));
  XNN_REQUIRE(length == 2 * inputs->rank, "the operand before and after has %zu elements, not two an axis", length);
  for (size_t i = 0; i < XNN_COUNT(values); i++) {
    XNN_REQUIRE(values[i] >= 0, "the operand before and after holds %" PRId64, values[i]);
    (i % 2 == 0 ? d->before : d->after)[i / 2] = (size_t)values[i];
  }
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  struct xnn_pad d;
  XNN_TRY(read_borders(op, inputs, count, &d));
  output->rank = inputs->rank;
  for (size_t axis = 0; axis < XNN_MAX_RANK; axis++) {
    const size_t border = xnn_max(d.before[axis], d.after[axis]);
    XNN_REQUIRE(axis < inputs->rank || border == 0, "before or after pads axis %zu, which the input lacks", axis);
    if (axis >= inputs->rank) continue;
    XNN_REQUIRE(
        d.mode == xnn_pad_constant || border <= xnn_minus_or_zero(inputs->shape[axis], d.mode == xnn_pad_reflect),
        "before[%zu] or after[%zu] is %zu, too much to mirror size %zu", axis, axis, border, inputs->shape[axis]);
    output->shape[axis] = d.before[axis] + inputs->shape[axis] + d.after[axis];
  }
  return xnn_ok;
}

// Adds the boxes that lie within `box` on the axes before `axis`: the two borders of this axis, and its middle.
static void add_boxes(struct xnn_copies* copies, const struct xnn_pad* d, const struct xnn_tensor* input, size_t axis,
                      struct xnn_box box, struct xnn_source source) {
  if (axis == input->rank) {
    xnn_add_copy(copies, &box, input, 0, &source);
    return;
  }
  const size_t before = d->before[axis], size = input->shape[axis], skipped = d->mode == xnn_pad_reflect;
  const size_t origins[] = {before, 0, before + size}, sizes[] = {size, before, d->after[axis]};
  const size_t starts[] = {0, before - 1 + skipped, size - 1 - skipped};
  const size_t offset = source.offset, stride = source.strides[axis];
  for (size_t part = 0; part < 3; part++) {
    if (sizes[part] == 0) continue;
    box.origin[axis] = origins[part];
    box.size[axis] = sizes[part];
    source.offset = offset + starts[part] * stride;
    source.strides[axis] = part == 0 ? stride : -stride;
    if (part != 0 && d->mode == xnn_pad_constant) {
      xnn_add_copy(copies, &box, nullptr, XNN_FILL_INPUT, nullptr);
    } else {
      add_boxes(copies, d, input, axis + 1, box, source);
    }
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct xnn_copies* copies = &((struct pad*)op)->mover.copies;
  struct xnn_pad d;
  XNN_TRY(read_borders(op, inputs, count, &d));
  size_t boxes = 1;
  for (size_t axis = 0; axis < inputs->rank; axis++) {
    const size_t borders = (size_t)(d.before[axis] != 0) + (d.after[axis] != 0);
    boxes += borders * (d.mode == xnn_pad_constant ? 1 : boxes);
  }
  const struct xnn_grid grid = xnn_grid_of(output);
  XNN_TRY(xnn_begin_copies(op, copies, &grid, boxes));
  add_boxes(copies, &d, inputs, 0, xnn_whole_box(&grid), xnn_source_of(inputs));
  xnn_finish_mover(op, d.mode == xnn_pad_constant);
  return xnn_ok;
}

const struct xnn_operator_class xnn_pad_class = {
    .name = "pad",
    .size = sizeof(struct pad),
    .descriptor_size = sizeof(struct xnn_pad),
    .min_inputs = 1,
    .max_inputs = 2,
    .first_shape_operand = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = xnn_view_if_same_shape,
};
