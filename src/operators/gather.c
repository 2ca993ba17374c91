// Slices of a table, chosen by indices.
#include "src/operators/movement.h"

#define OFFSETS_AT_ONCE 512
#define PART_BYTES 65536  // A slice of one long run is shared out in parts of this size.

// The table is [batch][outer][indexed axes...][slice], the indices are [batch][picks][depth], and the output is
// [batch][outer][picks][slice]. A work row is one slice.
struct gather {
  struct xnn_mover mover;
  struct xnn_gather descriptor;
  size_t outer, picks, depth;
  size_t extents[XNN_MAX_RANK], strides[XNN_MAX_RANK], outer_stride;  // Of the table, the strides in bytes.
  size_t index_channels, index_stride;
  size_t run;  // A slice is runs.count runs of this many bytes.
  struct xnn_copy_axis runs;
  size_t slices_per_line, slice_stride, line_stride;  // Of the output, where a gap may follow each line of slices.
};

struct axes {
  size_t first, depth, pick_rank;  // The indexed axes of the table, and the axes of the indices that the output takes.
};

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  if (count > 1) ((struct xnn_gather*)descriptor)->indices = inputs[1];
  return xnn_adopt_all(descriptor, inputs, xnn_min(count, 1), output);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_gather* d = descriptor;
  XNN_SUPPORT(d->indices.type == xnn_i32 || d->indices.type == xnn_i64, "indices.type is %s, not i32 or i64",
              xnn_type_name(d->indices.type));
  ((struct gather*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result find_axes(const struct xnn_gather* d, const struct xnn_tensor* inputs, struct axes* axes) {
  const struct xnn_tensor *table = &inputs[0], *indices = &inputs[1];
  XNN_REQUIRE(!d->nd || indices->rank != 0, "nd needs indices of rank 1 or more");
  *axes = (struct axes){d->batch_axes, d->nd ? xnn_channels(indices) : 1, indices->rank - d->nd};
  if (!d->nd) XNN_TRY(xnn_resolve_axis("axis", d->axis, table->rank, &axes->first));
  XNN_REQUIRE(d->batch_axes <= axes->pick_rank && d->batch_axes <= axes->first,
              "batch_axes is %zu, past axis or the rank of the indices", d->batch_axes);
  XNN_REQUIRE(axes->first + axes->depth <= table->rank, "the indices %s name more axes than the table %s has",
              xnn_shape_text(indices).text, xnn_shape_text(table).text);
  XNN_REQUIRE(memcmp(table->shape, indices->shape, d->batch_axes * sizeof(size_t)) == 0,
              "the batch_axes of the table %s and the indices %s differ", xnn_shape_text(table).text,
              xnn_shape_text(indices).text);
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  const struct xnn_gather* d = &((const struct gather*)op)->descriptor;
  struct axes axes;
  XNN_TRY(find_axes(d, inputs, &axes));
  XNN_SUPPORT(inputs->rank - axes.depth + axes.pick_rank - d->batch_axes <= XNN_MAX_RANK,
              "the indices make the rank exceed the limit of %d", XNN_MAX_RANK);
  for (size_t i = 0; i < axes.first; i++) output->shape[output->rank++] = inputs->shape[i];
  for (size_t i = d->batch_axes; i < axes.pick_rank; i++) output->shape[output->rank++] = inputs[1].shape[i];
  for (size_t i = axes.first + axes.depth; i < inputs->rank; i++) output->shape[output->rank++] = inputs->shape[i];
  return xnn_ok;
}

XNN_INLINE size_t read_index(const bool wide, const void* indices, size_t at) {
  return (size_t)(wide ? ((const int64_t*)indices)[at] : ((const int32_t*)indices)[at]);
}

// Where in the table the `count` picks from `first` on begin. False if an index is out of range.
XNN_INLINE bool find_offsets(const bool wide, const struct gather* self, const void* indices, size_t first,
                             size_t count, size_t* restrict offsets) {
  const size_t depth = self->depth, gap = self->index_stride - self->index_channels;
  bool valid = true;
  if (depth == 1 && gap == 0) {
    const size_t extent = self->extents[0], stride = self->strides[0];
    for (size_t i = 0; i < count; i++) {
      const size_t index = read_index(wide, indices, first + i);
      if (index >= extent) return false;
      offsets[i] = index * stride;
    }
    return true;
  }
  for (size_t i = 0; i < count; i++) {
    size_t at = (first + i) * depth;
    if (gap != 0 && depth != 0) at += at / self->index_channels * gap;
    offsets[i] = 0;
    for (size_t axis = 0; axis < depth; axis++) {
      const size_t index = read_index(wide, indices, at + axis);
      valid &= index < self->extents[axis];
      offsets[i] += index * self->strides[axis];
    }
  }
  return valid;
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                    struct xnn_range columns) {
  const struct gather* self = (const struct gather*)op;
  const size_t skipped = columns.begin * PART_BYTES, bytes = xnn_min(columns.end * PART_BYTES, self->run) - skipped;
  size_t offsets[OFFSETS_AT_ONCE];
  struct xnn_range known = {0, 0};  // The picks that `offsets` holds, which serve all tables of a batch.
  for (size_t row = rows.begin, count; row < rows.end; row += count) {
    const size_t table = row / self->picks, pick = row % self->picks, in_line = row % self->slices_per_line;
    count =
        xnn_min(xnn_min(rows.end - row, OFFSETS_AT_ONCE), xnn_min(self->picks - pick, self->slices_per_line - in_line));
    const size_t first = table / self->outer * self->picks + pick;
    if (first != known.begin || first + count > known.end) {
      known = (struct xnn_range){first, first + count};
      if (self->descriptor.indices.type == xnn_i64
              ? !find_offsets(true, self, call->inputs[1], first, count, offsets)
              : !find_offsets(false, self, call->inputs[1], first, count, offsets)) {
        xnn_raise(call, "gather: one of the indices is out of range");
        return;
      }
    }
    const char* from = xnn_at(call->inputs[0], table * self->outer_stride + skipped);
    char* to =
        xnn_at(call->output, row / self->slices_per_line * self->line_stride + in_line * self->slice_stride + skipped);
    const struct xnn_copy_axis runs = self->runs;
    for (size_t i = 0; i < runs.count; i++) {
      op->kernels->copy->gather(bytes, count, offsets, from + i * runs.from, to + i * runs.to, self->slice_stride);
    }
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  (void)count;
  struct gather* self = (struct gather*)op;
  const size_t size = self->mover.copies.element_size, batch_axes = self->descriptor.batch_axes;
  struct axes axes;
  XNN_TRY(find_axes(&self->descriptor, inputs, &axes));
  const struct xnn_grid table = xnn_grid_of(inputs);
  self->outer = xnn_product(inputs, batch_axes, axes.first);
  self->picks = xnn_product(&inputs[1], batch_axes, axes.pick_rank);
  self->depth = axes.depth;
  self->outer_stride = axes.first != 0 ? table.strides[axes.first - 1] * size : 0;
  for (size_t i = 0; i < axes.depth; i++) {
    self->extents[i] = table.shape[axes.first + i];
    self->strides[i] = table.strides[axes.first + i] * size;
  }
  self->index_channels = xnn_channels(&inputs[1]);
  self->index_stride = xnn_row_stride(&inputs[1]);

  const size_t elements = xnn_product(inputs, axes.first + axes.depth, inputs->rank);
  const size_t slices = xnn_elements(output) / elements, channels = xnn_channels(output);
  const bool whole_rows = axes.first + axes.depth < inputs->rank;
  self->line_stride = xnn_row_stride(output) * size;
  self->slice_stride = whole_rows ? elements / channels * self->line_stride : size;
  self->slices_per_line = whole_rows || xnn_is_dense(output) ? slices : channels;
  self->run = elements * size;
  self->runs = (struct xnn_copy_axis){.count = 1};
  if (whole_rows && !(xnn_is_dense(inputs) && xnn_is_dense(output))) {
    self->run = channels * size;
    self->runs = (struct xnn_copy_axis){elements / channels, xnn_row_stride(inputs) * size, self->line_stride};
  }
  op->plan.phases[0] =
      (struct xnn_phase){compute, slices, xnn_ceil_div(self->run, PART_BYTES),
                         .nanoseconds = xnn_time_to_move(slices * (2 * elements * size + XNN_CACHE_LINE))};
  op->plan.kernel = "gather";
  return xnn_ok;
}

const struct xnn_operator_class xnn_gather_class = {
    .name = "gather",
    .size = sizeof(struct gather),
    .descriptor_size = sizeof(struct xnn_gather),
    .min_inputs = 2,
    .max_inputs = 2,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
};
