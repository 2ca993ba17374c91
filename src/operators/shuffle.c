// Moves between the spatial axes of an image and its channels or its batch, and interleaves groups of channels.
#include "src/operators/movement.h"

struct shuffle {
  struct xnn_mover mover;
  enum xnn_shuffle_function function;
  size_t block[2];
};

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_shuffle* d = descriptor;
  struct shuffle* self = (struct shuffle*)op;
  XNN_REQUIRE((unsigned)d->function <= xnn_shuffle_channels, "function is %u, which is unknown", d->function);
  self->function = d->function;
  for (size_t i = 0; i < 2; i++) {
    XNN_SUPPORT(d->block[i] <= XNN_MAX_EXTENT, "block[%zu] is past the limit of 2^31 - 1", i);
    self->block[i] = xnn_or_one(d->block[i]);
  }
  return xnn_create_mover(op, d->format);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  const struct shuffle* self = (const struct shuffle*)op;
  const enum xnn_shuffle_function function = self->function;
  xnn_copy_shape(inputs, output);
  if (function == xnn_shuffle_channels) {
    XNN_REQUIRE(xnn_channels(inputs) % self->block[0] == 0, "block[0] is %zu, which does not divide the %zu channels",
                self->block[0], xnn_channels(inputs));
    return xnn_ok;
  }
  XNN_REQUIRE(inputs->rank == 4, "the rank of the input is %zu, not 4", inputs->rank);
  const bool to_space = function == xnn_shuffle_depth_to_space || function == xnn_shuffle_batch_to_space;
  const size_t other = function == xnn_shuffle_depth_to_space || function == xnn_shuffle_space_to_depth ? 3 : 0;
  for (size_t i = 0; i < 2; i++) {
    size_t* shrinking = &output->shape[to_space ? other : 1 + i];
    size_t* growing = &output->shape[to_space ? 1 + i : other];
    XNN_REQUIRE(*shrinking % self->block[i] == 0, "block is %zu by %zu, which does not divide the input %s",
                self->block[0], self->block[1], xnn_shape_text(inputs).text);
    *shrinking /= self->block[i];
    *growing = xnn_times(*growing, self->block[i]);
  }
  return xnn_ok;
}

enum axis { image, row, block_row, column, block_column, channel, axis_count };

// The order in memory of the axes of a tensor that holds the blocks in its spatial axes, its channels or its batch.
static const enum axis in_space[] = {image, row, block_row, column, block_column, channel};
static const enum axis in_depth[] = {image, row, column, block_row, block_column, channel};
static const enum axis in_batch[] = {block_row, block_column, image, row, column, channel};

static void find_strides(const enum axis* order, const size_t* sizes, const struct xnn_tensor* tensor,
                         size_t* strides) {
  const size_t first_within_pixel = order == in_depth ? 3 : 5;
  size_t stride = 1;
  for (size_t i = axis_count; i-- > 0;) {
    strides[order[i]] = stride;
    stride = i == first_within_pixel ? xnn_row_stride(tensor) : stride * sizes[order[i]];
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  const struct shuffle* self = (const struct shuffle*)op;
  const size_t* block = self->block;
  if (self->function == xnn_shuffle_channels) {
    const size_t group = xnn_channels(output) / block[0];
    const struct xnn_grid grid = {3, {xnn_rows(output), group, block[0]}, {xnn_row_stride(output), block[0], 1}};
    return xnn_plan_one_copy(op, &grid, inputs, &(struct xnn_source){0, {xnn_row_stride(inputs), 1, group}}, true);
  }
  static const enum axis* const orders[][2] = {[xnn_shuffle_depth_to_space] = {in_depth, in_space},
                                               [xnn_shuffle_space_to_depth] = {in_space, in_depth},
                                               [xnn_shuffle_batch_to_space] = {in_batch, in_space},
                                               [xnn_shuffle_space_to_batch] = {in_space, in_batch}};
  const enum axis *from = orders[self->function][0], *to = orders[self->function][1];
  const size_t* space = from == in_space ? inputs->shape : output->shape;
  const size_t sizes[] = {space[0], space[1] / block[0], block[0], space[2] / block[1], block[1], space[3]};
  size_t from_strides[axis_count], to_strides[axis_count];
  find_strides(from, sizes, inputs, from_strides);
  find_strides(to, sizes, output, to_strides);
  struct xnn_grid grid = {.rank = axis_count};
  struct xnn_source source = {};
  for (size_t i = 0; i < axis_count; i++) {
    grid.shape[i] = sizes[to[i]];
    grid.strides[i] = to_strides[to[i]];
    source.strides[i] = from_strides[to[i]];
  }
  return xnn_plan_one_copy(op, &grid, inputs, &source, from != in_batch && to != in_batch);
}

const struct xnn_operator_class xnn_shuffle_class = {
    .name = "shuffle",
    .size = sizeof(struct shuffle),
    .descriptor_size = sizeof(struct xnn_shuffle),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
};
