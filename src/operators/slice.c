// A strided part of a tensor.
#include <inttypes.h>

#include "src/operators/movement.h"

struct slice {
  struct xnn_mover mover;
  struct xnn_slice descriptor;
};

// The output as it is worked out, axis by axis.
struct cut {
  const struct xnn_tensor* input;
  size_t input_strides[XNN_MAX_RANK], input_axis;
  struct xnn_tensor output;
  struct xnn_source source;
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_slice* d = descriptor;
  XNN_REQUIRE((unsigned)d->mode <= xnn_slice_part, "mode is %u, which is unknown", d->mode);
  XNN_SUPPORT(d->count <= XNN_MAX_RANK, "count is %zu; the limit is %d", d->count, XNN_MAX_RANK);
  XNN_REQUIRE((d->ellipsis_mask & (d->ellipsis_mask - 1)) == 0, "ellipsis_mask has more than one bit");
  ((struct slice*)op)->descriptor = *d;
  return xnn_create_mover(op, d->format);
}

static xnn_result add_axis(struct cut* cut, size_t size, size_t stride) {
  XNN_SUPPORT(cut->output.rank < XNN_MAX_RANK, "new_axis_mask makes the rank exceed the limit of %d", XNN_MAX_RANK);
  cut->source.strides[cut->output.rank] = stride;
  cut->output.shape[cut->output.rank++] = size;
  return xnn_ok;
}

static int64_t next_extent(const struct cut* cut) { return (int64_t)cut->input->shape[cut->input_axis]; }

// Consumes an axis of the input.
static xnn_result take(struct cut* cut, int64_t begin, int64_t size, int64_t step, bool shrink) {
  const size_t stride = cut->input_strides[cut->input_axis++];
  cut->source.offset += (size_t)begin * stride;
  return shrink ? xnn_ok : add_axis(cut, (size_t)size, (size_t)step * stride);
}

static xnn_result take_whole(struct cut* cut, size_t axes) {
  for (size_t i = 0; i < axes; i++) XNN_TRY(take(cut, 0, next_extent(cut), 1, false));
  return xnn_ok;
}

static int64_t clamp_index(int64_t index, int64_t extent, bool forward) {
  if (index < 0) index += extent;
  const int64_t lowest = forward ? 0 : -1, highest = extent + lowest;
  return index < lowest ? lowest : index > highest ? highest : index;
}

static xnn_result take_range(struct cut* cut, const struct xnn_slice* d, size_t i) {
  const int64_t extent = next_extent(cut), step = d->step[i] != 0 ? d->step[i] : 1;
  const bool forward = step > 0;
  int64_t begin = d->begin_mask >> i & 1 ? (forward ? 0 : -1) : d->begin[i];
  if (d->shrink_mask >> i & 1) {
    XNN_REQUIRE(begin >= -extent && begin < extent, "begin[%zu] is %" PRId64 ", out of range for size %" PRId64, i,
                begin, extent);
    return take(cut, clamp_index(begin, extent, true), 1, 1, true);
  }
  begin = clamp_index(begin, extent, forward);
  const int64_t end = d->end_mask >> i & 1 ? (forward ? extent : -1) : clamp_index(d->end[i], extent, forward);
  const int64_t last = forward ? end - 1 : end + 1;
  return take(cut, begin, (forward ? begin < end : begin > end) ? (last - begin) / step + 1 : 0, step, false);
}

static xnn_result cut_ranges(struct cut* cut, const struct xnn_slice* d) {
  const uint32_t consuming = ~(d->new_axis_mask | d->ellipsis_mask) & ((1U << d->count) - 1);
  const size_t named = (size_t)__builtin_popcount(consuming), rank = cut->input->rank;
  XNN_REQUIRE(named <= rank, "count names %zu axes, but the input has %zu", named, rank);
  for (size_t i = 0; i < d->count; i++) {
    if (d->ellipsis_mask >> i & 1) {
      XNN_TRY(take_whole(cut, rank - named));
    } else {
      XNN_TRY(d->new_axis_mask >> i & 1 ? add_axis(cut, 1, 0) : take_range(cut, d, i));
    }
  }
  return xnn_ok;
}

static xnn_result cut_sizes(struct cut* cut, const struct xnn_slice* d) {
  XNN_REQUIRE(d->count <= cut->input->rank, "count is %zu, above the input's rank %zu", d->count, cut->input->rank);
  for (size_t i = 0; i < d->count; i++) {
    const int64_t extent = next_extent(cut), begin = d->begin[i], size = d->end[i];
    XNN_REQUIRE(begin >= 0 && begin <= extent && size >= -1 && size <= extent - begin,
                "begin[%zu] is %" PRId64 " and end[%zu] is %" PRId64 ", out of range for size %" PRId64, i, begin, i,
                size, extent);
    XNN_TRY(take(cut, begin, size == -1 ? extent - begin : size, 1, false));
  }
  return xnn_ok;
}

static xnn_result cut_part(struct cut* cut, const struct xnn_slice* d) {
  size_t axis;
  XNN_TRY(xnn_resolve_axis("axis", d->axis, cut->input->rank, &axis));
  XNN_TRY(take_whole(cut, axis));
  const int64_t extent = next_extent(cut), part = d->begin[0], parts = d->end[0];
  XNN_REQUIRE(parts > 0 && extent % parts == 0, "end[0] is %" PRId64 ", which does not divide size %" PRId64, parts,
              extent);
  XNN_REQUIRE(part >= 0 && part < parts, "begin[0] is %" PRId64 ", not one of %" PRId64 " parts", part, parts);
  const bool shrink = d->shrink_mask & 1;
  XNN_REQUIRE(!shrink || extent == parts, "shrink_mask needs parts of size 1");
  return take(cut, part * (extent / parts), extent / parts, 1, shrink);
}

static xnn_result read_operands(const struct xnn_tensor* inputs, size_t count, struct xnn_slice* d) {
  static const char* const names[] = {"begin", "end", "step"};
  int64_t* const fields[] = {d->begin, d->end, d->step};
  for (size_t i = 0; i + 1 < count; i++) {
    size_t length;
    XNN_TRY(xnn_read_operand(names[i], &inputs[i + 1], XNN_MAX_RANK, fields[i], &length));
    XNN_REQUIRE(i == 0 || length == d->count, "the operand %s has %zu elements, not %zu", names[i], length, d->count);
    d->count = length;
  }
  for (size_t i = 0; count == 4 && i < d->count; i++) XNN_REQUIRE(d->step[i] != 0, "the operand step holds a zero");
  return xnn_ok;
}

static xnn_result work_out(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count, struct cut* cut) {
  struct xnn_slice d = ((const struct slice*)op)->descriptor;
  XNN_TRY(read_operands(inputs, count, &d));
  *cut = (struct cut){.input = inputs};
  xnn_strides(inputs, cut->input_strides);
  XNN_TRY((d.mode == xnn_slice_range ? cut_ranges : d.mode == xnn_slice_size ? cut_sizes : cut_part)(cut, &d));
  return take_whole(cut, inputs->rank - cut->input_axis);
}

struct xnn_source xnn_slice_source(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count) {
  struct cut cut = {};
  work_out(op, inputs, count, &cut);
  return cut.source;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  struct cut cut;
  XNN_TRY(work_out(op, inputs, count, &cut));
  xnn_copy_shape(&cut.output, output);
  return xnn_ok;
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct cut cut;
  XNN_TRY(work_out(op, inputs, count, &cut));
  bool forward = true;
  for (size_t axis = 0; axis < output->rank; axis++) forward &= (ptrdiff_t)cut.source.strides[axis] >= 0;
  const struct xnn_grid grid = xnn_grid_of(output);
  return xnn_plan_one_copy(op, &grid, inputs, &cut.source, forward);
}

static bool view(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count, struct xnn_tensor* output,
                 size_t* offset) {
  struct cut cut;
  return work_out(op, inputs, count, &cut) == xnn_ok && xnn_view_source(&cut.source, output, offset);
}

const struct xnn_operator_class xnn_slice_class = {
    .name = "slice",
    .size = sizeof(struct slice),
    .descriptor_size = sizeof(struct xnn_slice),
    .min_inputs = 1,
    .max_inputs = 4,
    .first_shape_operand = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = view,
};
