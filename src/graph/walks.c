#include "src/graph/walks.h"

#include "src/graph/rewrite.h"
#include "src/operators/movement.h"

static struct xnn_walk walk_of(const struct xnn_tensor* shape, const size_t* strides, size_t offset) {
  struct xnn_walk walk = {.offset = offset};
  for (size_t axis = shape->rank; axis-- > 0;) xnn_extend_walk(&walk, shape->shape[axis], strides[axis]);
  return walk;
}

struct xnn_walk xnn_broadcast_walk(const struct xnn_tensor* tensor, const struct xnn_tensor* shape, bool transposed) {
  size_t own[XNN_MAX_RANK], strides[XNN_MAX_RANK] = {};
  xnn_strides(tensor, own);
  for (size_t back = 1; back <= tensor->rank; back++) {
    const size_t axis = tensor->rank - (transposed && back <= 2 ? 3 - back : back);
    if (tensor->shape[axis] != 1) strides[shape->rank - back] = own[axis];
  }
  return walk_of(shape, strides, 0);
}

// Makes `walk` visit what `map` visits at the steps that it visited. False if that takes more than nested loops.
static bool compose(struct xnn_walk* walk, const struct xnn_walk* map) {
  struct xnn_walk result = {.offset = xnn_walk_offset(map, walk->offset)};
  size_t highest[XNN_MAX_WALK_AXES];  // The index reached on each axis of the map, which must never carry.
  for (size_t a = 0, rest = walk->offset; a < map->count; rest /= map->axes[a++].size) {
    highest[a] = rest % map->axes[a].size;
  }
  for (size_t i = 0; i < walk->count; i++) {
    size_t size = walk->axes[i].size, step = walk->axes[i].stride;
    for (size_t a = 0; size != 1 && a < map->count; a++) {
      const size_t extent = map->axes[a].size;
      if (step < extent) {
        const size_t taken = step * (size - 1) < extent ? size : extent / step;
        highest[a] += (taken - 1) * step;
        if (highest[a] >= extent || size % taken != 0) return false;
        if (!xnn_extend_walk(&result, taken, step * map->axes[a].stride)) return false;
        size /= taken;
        step *= taken;
      }
      if (size != 1 && step % extent != 0) return false;
      step /= extent;
    }
    if (size != 1) return false;
  }
  *walk = result;
  return true;
}

static struct xnn_walk transpose_map(const struct xnn_node* node, bool forward) {
  const size_t* permutation = ((const struct xnn_transpose*)node->descriptor)->permutation;
  const struct xnn_tensor *input = &node->inputs[0]->tensor, *output = &node->output->tensor;
  size_t own[XNN_MAX_RANK], strides[XNN_MAX_RANK];
  xnn_strides(forward ? output : input, own);
  for (size_t axis = 0; axis < input->rank; axis++) {
    strides[forward ? permutation[axis] : axis] = own[forward ? axis : permutation[axis]];
  }
  return walk_of(forward ? input : output, strides, 0);
}

static struct xnn_walk tile_map(const struct xnn_node* node) {
  const struct xnn_tensor *input = &node->inputs[0]->tensor, *output = &node->output->tensor;
  struct xnn_walk map = {};
  for (size_t back = 1, stride = 1; back <= output->rank; back++) {
    const size_t size = back <= input->rank ? input->shape[input->rank - back] : 1;
    xnn_extend_walk(&map, size, stride);
    xnn_extend_walk(&map, output->shape[output->rank - back] / size, 0);
    stride *= size;
  }
  return map;
}

static bool slice_map(const struct xnn_node* node, struct xnn_walk* map) {
  struct xnn_tensor inputs[XNN_FEW_INPUTS];
  const struct xnn_source source =
      xnn_slice_source(node->op, xnn_node_tensors(nullptr, node, inputs), node->input_count);
  *map = walk_of(&node->output->tensor, source.strides, source.offset);
  for (size_t i = 0; i < map->count; i++) {
    if ((ptrdiff_t)map->axes[i].stride < 0) return false;
  }
  return true;
}

bool xnn_walk_back(const struct xnn_node* node, struct xnn_walk* walk) {
  struct xnn_walk map;
  if (node->pinned) return false;
  if (xnn_renames(node)) return true;
  if (node->kind == xnn_kind_transpose) {
    map = transpose_map(node, false);
  } else if (node->kind == xnn_kind_tile) {
    map = tile_map(node);
  } else if (node->kind != xnn_kind_slice || !slice_map(node, &map)) {
    return false;
  }
  return compose(walk, &map);
}

bool xnn_walk_on(const struct xnn_node* node, struct xnn_walk* walk) {
  if (xnn_renames(node)) return true;
  if (node->kind != xnn_kind_transpose) return false;
  const struct xnn_walk map = transpose_map(node, true);
  return compose(walk, &map);
}

bool xnn_split_walk(const struct xnn_walk* walk, size_t columns, struct xnn_matrices* matrices) {
  *matrices = (struct xnn_matrices){*walk, 1};
  if (columns == 1) return true;
  const struct xnn_walk_axis inner = walk->axes[0];
  if (inner.size % columns != 0) return false;
  *matrices = (struct xnn_matrices){{.offset = walk->offset}, inner.stride};
  xnn_extend_walk(&matrices->rows, inner.size / columns, inner.stride * columns);
  for (size_t i = 1; i < walk->count; i++) xnn_extend_walk(&matrices->rows, walk->axes[i].size, walk->axes[i].stride);
  return true;
}
