// Operators that rearrange data. A parameter goes in the descriptor if it is constant, where the graph's rewrites see
// it, and in as a shape operand if it is computed from shapes.
#include "delegate/lowerings.h"

static size_t read_list(struct builder* b, const struct tflite_list_params* list, int64_t* values) {
  if (!xnn_accept_if(b, list->count >= 0 && list->count <= XNN_MAX_RANK, "it lists more than 6 axes")) return 0;
  for (int i = 0; i < list->count; i++) values[i] = list->values[i];
  return list->count;
}

void xnn_lower_reshape(struct builder* b, const struct node* node) {
  struct tensor *shape = optional_input(node, 1), *operand = nullptr;
  struct xnn_reshape d = {};
  if (!shape || shape->rank != 1 || shape->format.type != xnn_i32) {
    d.count = read_list(b, node->params, d.values);
    if (d.count == 1 && d.values[0] == 0) d.count = 0;  // How early converters wrote a scalar.
  } else if (shape->constant) {
    d.count = xnn_constant_integers(b, shape, XNN_MAX_RANK, d.values);
  } else {
    operand = xnn_shape_operand(b, shape);
  }
  xnn_emit(b, xnn_kind_reshape, &d, INPUTS(node->inputs[0], operand), node->outputs[0]);
}

void xnn_lower_squeeze(struct builder* b, const struct node* node) {
  struct xnn_reshape d = {.mode = xnn_reshape_squeeze};
  d.count = read_list(b, node->params, d.values);
  emit_reshape(b, d, node->inputs[0], node->outputs[0]);
}

void xnn_lower_expand_dims(struct builder* b, const struct node* node) {
  emit_expand(b, xnn_read_integer(b, node->inputs[1]), node->inputs[0], node->outputs[0]);
}

void xnn_lower_transpose(struct builder* b, const struct node* node) {
  int64_t axes[XNN_MAX_RANK];
  struct xnn_transpose d = {.rank = xnn_constant_integers(b, node->inputs[1], XNN_MAX_RANK, axes)};
  for (size_t i = 0; i < d.rank; i++) d.permutation[i] = xnn_read_axis(b, axes[i], d.rank);
  xnn_emit(b, xnn_kind_transpose, &d, INPUTS(node->inputs[0]), node->outputs[0]);
}

// ---- Slices ---------------------------------------------------------------------------------------------------------

// Inputs 1 to `list_count` are the begin, the end and perhaps the step.
static void emit_slice(struct builder* b, const struct node* node, struct xnn_slice* d, size_t list_count) {
  int64_t* const lists[] = {d->begin, d->end, d->step};
  struct tensor* inputs[4] = {node->inputs[0]};
  bool constant = true;
  for (size_t i = 1; i <= list_count; i++) constant &= node->inputs[i]->constant;
  for (size_t i = 1; i <= list_count; i++) {
    if (!constant) {
      inputs[i] = xnn_shape_operand(b, node->inputs[i]);
      continue;
    }
    const size_t count = xnn_constant_integers(b, node->inputs[i], XNN_MAX_RANK, lists[i - 1]);
    xnn_accept_if(b, i == 1 || count == d->count, "its bounds differ in length");
    d->count = count;
  }
  xnn_emit(b, xnn_kind_slice, d, inputs, list_count + 1, node->outputs[0]);
}

void xnn_lower_slice(struct builder* b, const struct node* node) {
  emit_slice(b, node, &(struct xnn_slice){.mode = xnn_slice_size}, 2);
}

void xnn_lower_strided_slice(struct builder* b, const struct node* node) {
  const struct tflite_strided_slice_params* p = node->params;
  xnn_accept_if(b, !p->offset, "its ends are offsets");
  xnn_accept_if(b, element_count(node->inputs[1]) <= XNN_MAX_RANK, "it has more than 6 entries");
  struct xnn_slice d = {.begin_mask = p->begin_mask,
                        .end_mask = p->end_mask,
                        .shrink_mask = p->shrink_mask,
                        .new_axis_mask = p->new_axis_mask,
                        .ellipsis_mask = p->ellipsis_mask};
  emit_slice(b, node, &d, 3);
}

void xnn_lower_split(struct builder* b, const struct node* node) {
  const int axis = xnn_read_integer(b, node->inputs[0]);
  for (size_t i = 0; i < node->output_count; i++) {
    struct xnn_slice d = {
        .mode = xnn_slice_part, .axis = axis, .begin = {(int64_t)i}, .end = {(int64_t)node->output_count}};
    xnn_emit(b, xnn_kind_slice, &d, INPUTS(node->inputs[1]), node->outputs[i]);
  }
}

// A slice that takes all of the axes before `axis`, and so far all of that one.
static struct xnn_slice slice_through(size_t axis) {
  const uint32_t all = (2U << axis) - 1;
  return (struct xnn_slice){.count = axis + 1, .step = {1, 1, 1, 1, 1, 1}, .begin_mask = all, .end_mask = all};
}

// Where a part starts or ends: `before` elements from the front or, if it follows the part that takes what is left,
// `after` elements from the back.
static int64_t part_boundary(bool from_back, int64_t before, int64_t after) {
  return !from_back ? before : after ? -after : INT32_MAX;
}

void xnn_lower_split_v(struct builder* b, const struct node* node) {
  const size_t axis = xnn_read_axis(b, xnn_read_integer(b, node->inputs[2]), node->inputs[0]->rank);
  int64_t* sizes = xnn_builder_allocate(b, node->output_count, sizeof *sizes);
  if (!sizes) return;
  const size_t count = xnn_constant_integers(b, node->inputs[1], node->output_count, sizes);
  xnn_accept_if(b, count == node->output_count, "the sizes do not match the outputs");
  int64_t before = 0, after = 0;
  for (size_t i = 0; i < count && xnn_accept_if(b, sizes[i] >= -1 && sizes[i] <= INT32_MAX, "a size is invalid"); i++) {
    after += sizes[i] < 0 ? 0 : sizes[i];
  }
  bool from_back = false;
  for (size_t i = 0; i < count && !refused(b); i++) {
    struct xnn_slice d = slice_through(axis);
    d.begin_mask = d.end_mask = (1U << axis) - 1;
    d.begin[axis] = part_boundary(from_back, before, after);
    from_back |= sizes[i] < 0;
    before += sizes[i];
    after -= sizes[i] < 0 ? 0 : sizes[i];
    d.end[axis] = part_boundary(from_back, before, after);
    xnn_emit(b, xnn_kind_slice, &d, INPUTS(node->inputs[0]), node->outputs[i]);
  }
}

void xnn_lower_unpack(struct builder* b, const struct node* node) {
  const size_t axis = xnn_read_axis(b, ((const struct tflite_pack_params*)node->params)->axis, node->inputs[0]->rank);
  for (size_t i = 0; i < node->output_count; i++) {
    struct xnn_slice d = slice_through(axis);
    d.shrink_mask = 1U << axis;
    d.begin_mask = d.end_mask = d.shrink_mask - 1;
    d.begin[axis] = (int64_t)i;
    d.end[axis] = (int64_t)i + 1;
    xnn_emit(b, xnn_kind_slice, &d, INPUTS(node->inputs[0]), node->outputs[i]);
  }
}

void xnn_lower_reverse(struct builder* b, const struct node* node) {
  struct tensor* input = node->inputs[0];
  int64_t axes[XNN_MAX_RANK];
  const size_t count = xnn_constant_integers(b, node->inputs[1], XNN_MAX_RANK, axes);
  if (!xnn_accept_if(b, input->rank, "its input has no axes")) return;
  struct xnn_slice d = slice_through(input->rank - 1);
  for (size_t i = 0; i < count; i++) d.step[xnn_read_axis(b, axes[i], input->rank)] = -1;
  xnn_emit(b, xnn_kind_slice, &d, INPUTS(input), node->outputs[0]);
}

void xnn_lower_update_slice(struct builder* b, const struct node* node) {
  struct tensor* position = as_i32(b, node->inputs[2]);
  xnn_emit(b, xnn_kind_update_slice, &(struct xnn_update_slice){}, INPUTS(node->inputs[0], node->inputs[1], position),
           node->outputs[0]);
}

// ---- Joining and growing --------------------------------------------------------------------------------------------

static void emit_joined(struct builder* b, const struct node* node, struct xnn_concatenate d) {
  const struct xnn_format format = node->outputs[0]->format;
  for (size_t i = 0; i < node->input_count && xnn_accept_if(b, node->inputs[i], "an input is missing"); i++) {
    const struct xnn_format part = node->inputs[i]->format;
    const bool rescales = !d.new_axis && part.type == format.type && part.type != xnn_i16 && part.scale && format.scale;
    xnn_accept_if(b, rescales || same_format(part, format), "its inputs differ in type or scale");
  }
  xnn_emit(b, xnn_kind_concatenate, &d, node->inputs, node->input_count, node->outputs[0]);
}

void xnn_lower_concatenation(struct builder* b, const struct node* node) {
  const struct tflite_concatenation_params* p = node->params;
  xnn_accept_if(b, p->activation == tflite_linear, "it has a fused activation");
  emit_joined(b, node, (struct xnn_concatenate){.axis = p->axis});
}

void xnn_lower_pack(struct builder* b, const struct node* node) {
  const struct tflite_pack_params* p = node->params;
  emit_joined(b, node, (struct xnn_concatenate){.axis = p->axis, .new_axis = true});
}

static void emit_pad(struct builder* b, const struct node* node, struct xnn_pad d) {
  struct tensor* operand = node->inputs[1]->constant ? nullptr : xnn_shape_operand(b, node->inputs[1]);
  int64_t amounts[2 * XNN_MAX_RANK];
  const size_t count =
      operand ? 0 : xnn_constant_integers(b, node->inputs[1], sizeof amounts / sizeof *amounts, amounts);
  for (size_t i = 0; i < count && xnn_accept_if(b, amounts[i] >= 0, "a padding is negative"); i++) {
    (i % 2 ? d.after : d.before)[i / 2] = amounts[i];
  }
  xnn_emit(b, xnn_kind_pad, &d, INPUTS(node->inputs[0], operand), node->outputs[0]);
}

void xnn_lower_pad(struct builder* b, const struct node* node) {
  const struct tensor* value = optional_input(node, 2);
  emit_pad(b, node, (struct xnn_pad){.value = value ? xnn_constant_number(b, value) : 0});
}

void xnn_lower_mirror_pad(struct builder* b, const struct node* node) {
  const enum tflite_mirror_mode mode = *(const enum tflite_mirror_mode*)node->params;
  xnn_accept_if(b, mode == tflite_reflect || mode == tflite_symmetric, "its mode is unknown");
  emit_pad(b, node, (struct xnn_pad){.mode = mode == tflite_reflect ? xnn_pad_reflect : xnn_pad_symmetric});
}

struct tensor* xnn_emit_tile(struct builder* b, bool broadcast, struct tensor* input, struct tensor* values,
                             struct tensor* output) {
  struct tensor* operand = values->constant ? nullptr : xnn_shape_operand(b, values);
  int64_t counts[XNN_MAX_RANK];
  struct xnn_tile d = {.broadcast = broadcast,
                       .count = operand ? 0 : xnn_constant_integers(b, values, XNN_MAX_RANK, counts)};
  for (size_t i = 0; i < d.count && xnn_accept_if(b, counts[i] >= 0, "a size is negative"); i++)
    d.values[i] = counts[i];
  return xnn_emit(b, xnn_kind_tile, &d, INPUTS(input, operand), output);
}

void xnn_lower_tile(struct builder* b, const struct node* node) {
  xnn_emit_tile(b, false, node->inputs[0], node->inputs[1], node->outputs[0]);
}

void xnn_lower_broadcast_to(struct builder* b, const struct node* node) {
  xnn_emit_tile(b, true, node->inputs[0], node->inputs[1], node->outputs[0]);
}
