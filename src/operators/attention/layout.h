// Where the operands of attention lie. A graph gives any strides, so that the transposes around it cost nothing.
#ifndef XNN_OPERATORS_ATTENTION_LAYOUT_H_
#define XNN_OPERATORS_ATTENTION_LAYOUT_H_

#include "src/operators/operator.h"

#define XNN_MAX_WALK_AXES 12

// Nested loops over the elements of a buffer, the innermost first.
struct xnn_walk {
  size_t offset, count;
  struct xnn_walk_axis {
    size_t size, stride;
  } axes[XNN_MAX_WALK_AXES];
};

// Adds an outer loop, or lengthens the outermost if that is the same. False if there is no room.
bool xnn_extend_walk(struct xnn_walk* walk, size_t size, size_t stride);

// The offset of the element that the walk reaches at step `index`.
size_t xnn_walk_offset(const struct xnn_walk* walk, size_t index);

// A matrix for each head of each batch.
struct xnn_matrices {
  struct xnn_walk rows;  // Of all matrices in turn.
  size_t column_stride;
};

enum { xnn_attention_query, xnn_attention_key, xnn_attention_value, xnn_attention_mask, xnn_attention_output };

// Columns are adjacent, except that those of a mask may all be one, and that a key or value matrix may have adjacent
// rows instead. The rows of each of those two are evenly spaced.
struct xnn_attention_layout {
  size_t heads;  // Of all batches.
  size_t group;  // Consecutive heads that share a key and a value matrix.
  size_t tokens, keys, channels, value_channels;
  struct xnn_matrices operands[xnn_attention_output + 1];
};

// From now on the operator's inputs and output are dense vectors, and `layout` says what is where. Its
// output can no longer be inferred.
void xnn_set_attention_layout(xnn_operator* op, const struct xnn_attention_layout* layout);

#endif  // XNN_OPERATORS_ATTENTION_LAYOUT_H_
