// Moves transposes later, past reshapes, slices and elementwise nodes, until they merge, cancel or become flags of a
// matrix product.
#include "src/graph/rewrite.h"

static const struct xnn_transpose* transpose_of(const struct xnn_value* value) {
  const struct xnn_node* node = xnn_made_by(value, xnn_kind_transpose);
  return node != nullptr && !xnn_renames(node) ? node->descriptor : nullptr;
}

static struct xnn_value* untransposed(const struct xnn_value* value) { return value->producer->inputs[0]; }

static xnn_result emit_transpose(struct xnn_net* net, struct xnn_node* node, const struct xnn_transpose* transpose,
                                 struct xnn_value* input) {
  return xnn_emit_node(net, node, xnn_kind_transpose, transpose, &input, 1, &node->output);
}

static xnn_result merge(struct xnn_net* net, struct xnn_node* node, const struct xnn_transpose* first) {
  struct xnn_transpose both = *(const struct xnn_transpose*)node->descriptor;
  for (size_t axis = 0; axis < both.rank; axis++) both.permutation[axis] = first->permutation[both.permutation[axis]];
  return emit_transpose(net, node, &both, untransposed(node->inputs[0]));
}

// Finds the stride in `source` of each axis of `shape`, which reshapes the transposed source. There are none if an
// axis joins two that are not neighbours in the source.
static bool find_strides(const struct xnn_tensor* source, const struct xnn_transpose* transpose,
                         const struct xnn_tensor* shape, size_t strides[XNN_MAX_RANK]) {
  size_t source_strides[XNN_MAX_RANK];
  xnn_strides(source, source_strides);
  size_t unused = source->rank, run = 1, stride = 1;  // `run` elements, `stride` apart, are still to be given out.
  for (size_t axis = shape->rank; axis-- > 0;) {
    while (run % shape->shape[axis] != 0) {
      const size_t next = transpose->permutation[--unused];
      if (run == 1) stride = source_strides[next];
      if (source->shape[next] != 1 && source_strides[next] != run * stride) return false;
      run *= source->shape[next];
    }
    strides[axis] = stride;
    stride *= shape->shape[axis];
    run /= shape->shape[axis];
  }
  return true;
}

static xnn_result pass_renaming(struct xnn_net* net, struct xnn_node* node, const struct xnn_transpose* transpose) {
  struct xnn_value *source = untransposed(node->inputs[0]), *reshaped = nullptr;
  const struct xnn_tensor* shape = &node->output->tensor;
  size_t strides[XNN_MAX_RANK];
  if (!find_strides(&source->tensor, transpose, shape, strides)) return xnn_ok;
  struct xnn_transpose moved = {.rank = shape->rank};
  struct xnn_tensor sorted = {.rank = shape->rank};
  for (size_t i = 0; i < shape->rank; i++) {
    // Axes of size 1 go first, which keeps the rows of the source.
    if (shape->shape[i] == 1) strides[i] = SIZE_MAX;
  }
  for (size_t i = 0; i < shape->rank; i++) {
    for (size_t j = 0; j < shape->rank; j++) {
      moved.permutation[i] += strides[j] > strides[i] || (strides[j] == strides[i] && j < i);
    }
    sorted.shape[moved.permutation[i]] = shape->shape[i];
  }
  XNN_TRY(xnn_emit_reshape(net, node, source, &sorted, &reshaped));
  return emit_transpose(net, node, &moved, reshaped);
}

static xnn_result pass_slice(struct xnn_net* net, struct xnn_node* node, const struct xnn_transpose* transpose) {
  const struct xnn_slice* slice = node->descriptor;
  const struct xnn_value* whole = node->inputs[0];
  // Every reader may get a transpose of its own, so each must take no more than its share.
  if (node->input_count != 1 || xnn_value_bytes(node->output) > xnn_value_bytes(whole) / whole->readers) return xnn_ok;
  struct xnn_slice moved = *slice;
  if (slice->mode == xnn_slice_part) {
    moved.axis = (int)transpose->permutation[slice->axis < 0 ? slice->axis + (int)transpose->rank : slice->axis];
  } else if (slice->mode == xnn_slice_size && slice->count == transpose->rank) {
    for (size_t axis = 0; axis < transpose->rank; axis++) {
      moved.begin[transpose->permutation[axis]] = slice->begin[axis];
      moved.end[transpose->permutation[axis]] = slice->end[axis];
    }
  } else {
    return xnn_ok;
  }
  if (node->output->tensor.rank != transpose->rank) return xnn_ok;
  struct xnn_value *source = untransposed(whole), *part = nullptr;
  XNN_TRY(xnn_emit_node(net, node, xnn_kind_slice, &moved, &source, 1, &part));
  return emit_transpose(net, node, transpose, part);
}

static bool undoes_with(const struct xnn_value* value, const struct xnn_transpose* transpose) {
  if (value->known) return value->tensor.rank <= transpose->rank;
  const struct xnn_transpose* own = transpose_of(value);
  return own != nullptr && value->readers == 1 && own->rank == transpose->rank &&
         memcmp(own->permutation, transpose->permutation, own->rank * sizeof(size_t)) == 0;
}

// Gives what `transpose` would turn into `value`, which undoes_with has accepted.
static xnn_result undo(struct xnn_net* net, struct xnn_node* node, const struct xnn_transpose* transpose,
                       struct xnn_value* value, struct xnn_value** undone) {
  if (!value->known) {
    *undone = untransposed(value);
    return xnn_ok;
  }
  struct xnn_transpose inverse = {.rank = transpose->rank};
  struct xnn_tensor full = {.rank = transpose->rank};
  const size_t missing = full.rank - value->tensor.rank;
  for (size_t axis = 0; axis < full.rank; axis++) {
    inverse.permutation[transpose->permutation[axis]] = axis;
    full.shape[axis] = axis < missing ? 1 : value->tensor.shape[axis - missing];
  }
  struct xnn_value* expanded = nullptr;
  XNN_TRY(xnn_emit_reshape(net, node, value, &full, &expanded));
  return xnn_emit_node(net, node, xnn_kind_transpose, &inverse, &expanded, 1, undone);
}

static xnn_result pass_elementwise(struct xnn_net* net, struct xnn_node* node) {
  const struct xnn_value* leading = node->inputs[node->input_count == 2 && node->inputs[0]->known];
  const struct xnn_transpose* transpose = transpose_of(leading);
  if (transpose == nullptr || xnn_value_bytes(node->output) > xnn_value_bytes(leading)) return xnn_ok;
  for (size_t i = 0; i < node->input_count; i++) {
    if (!undoes_with(node->inputs[i], transpose)) return xnn_ok;
  }
  struct xnn_value *inputs[2] = {}, *result = xnn_net_value(net, node->output);
  XNN_ALLOCATED(result);
  for (size_t i = 0; i < node->input_count; i++) XNN_TRY(undo(net, node, transpose, node->inputs[i], &inputs[i]));
  XNN_TRY(xnn_emit_node(net, node, node->kind, node->descriptor, inputs, node->input_count, &result));
  return emit_transpose(net, node, transpose, result);
}

static bool swaps_last_axes(const struct xnn_transpose* transpose) {
  for (size_t axis = 0; transpose != nullptr && axis + 2 < transpose->rank; axis++) {
    if (transpose->permutation[axis] != axis) return false;
  }
  return transpose != nullptr && transpose->permutation[transpose->rank - 1] != transpose->rank - 1;
}

static xnn_result fold_into_matmul(struct xnn_net* net, struct xnn_node* node) {
  struct xnn_batch_matmul matmul = *(const struct xnn_batch_matmul*)node->descriptor;
  struct xnn_value* inputs[2] = {node->inputs[0], node->inputs[1]};
  const size_t side = swaps_last_axes(transpose_of(inputs[1]));
  if (!swaps_last_axes(transpose_of(inputs[side]))) return xnn_ok;
  inputs[side] = untransposed(inputs[side]);
  *(side == 0 ? &matmul.transpose_input : &matmul.transpose_second) ^= true;
  return xnn_emit_node(net, node, xnn_kind_batch_matmul, &matmul, inputs, 2, &node->output);
}

xnn_result xnn_sink_transpose(struct xnn_net* net, struct xnn_node* node) {
  if (node->kind == xnn_kind_batch_matmul) return fold_into_matmul(net, node);
  if (node->kind == xnn_kind_unary || node->kind == xnn_kind_binary) return pass_elementwise(net, node);
  const struct xnn_transpose* transpose = transpose_of(node->inputs[0]);
  if (transpose == nullptr) return xnn_ok;
  if (xnn_renames(node)) return node->inputs[0]->readers == 1 ? pass_renaming(net, node, transpose) : xnn_ok;
  if (node->kind == xnn_kind_transpose) return merge(net, node, transpose);
  return node->kind == xnn_kind_slice ? pass_slice(net, node, transpose) : xnn_ok;
}
