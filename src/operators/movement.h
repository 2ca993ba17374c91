// What the operators that move data share, besides their copies: views, formats and operands.
#ifndef XNN_OPERATORS_MOVEMENT_H_
#define XNN_OPERATORS_MOVEMENT_H_

#include "src/operators/copies.h"

// The `view` of an output that is one box of input 0, if a channel stride can express the source.
bool xnn_view_source(const struct xnn_source* source, struct xnn_tensor* output, size_t* offset);

// Where the output of a slice operator comes from. The inputs have passed infer.
struct xnn_source xnn_slice_source(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count);

// The `view` of an operator that changes nothing if it keeps the shape of its first input.
bool xnn_view_if_same_shape(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                            struct xnn_tensor* output, size_t* offset);

// The `adopt` of descriptors that have one format, after their context: of all inputs, or of the first alone, with
// i32 operands after it.
xnn_result xnn_adopt_all(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output);
xnn_result xnn_adopt_first(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output);

// The element nearest to a real number, in the low bytes.
uint64_t xnn_element_bits(struct xnn_format format, double value);

// Reads a shape operand of at most `capacity` elements.
xnn_result xnn_read_operand(const char* field, const struct xnn_tensor* operand, size_t capacity, int64_t* values,
                            size_t* count);

#endif  // XNN_OPERATORS_MOVEMENT_H_
