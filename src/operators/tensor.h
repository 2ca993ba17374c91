// Shapes, strides and formats: their arithmetic and their validation.
#ifndef XNN_OPERATORS_TENSOR_H_
#define XNN_OPERATORS_TENSOR_H_

#include "src/params/common.h"
#include "src/runtime/error.h"

// No tensor spans more elements, and no size in a descriptor is larger than XNN_MAX_EXTENT. So a product of two
// descriptor sizes, or of a tensor's size and a small factor, cannot overflow.
#define XNN_MAX_ELEMENTS ((size_t)1 << 46)
#define XNN_MAX_EXTENT ((size_t)INT32_MAX)

static inline size_t xnn_product(const struct xnn_tensor* tensor, size_t first_axis, size_t end_axis) {
  size_t product = 1;
  for (size_t axis = first_axis; axis < end_axis; axis++) product *= tensor->shape[axis];
  return product;
}

// A tensor is xnn_rows rows of xnn_channels elements, xnn_row_stride apart.
static inline size_t xnn_elements(const struct xnn_tensor* t) { return xnn_product(t, 0, t->rank); }
static inline size_t xnn_channels(const struct xnn_tensor* t) { return t->rank != 0 ? t->shape[t->rank - 1] : 1; }
static inline size_t xnn_rows(const struct xnn_tensor* t) { return t->rank != 0 ? xnn_product(t, 0, t->rank - 1) : 1; }
static inline size_t xnn_row_stride(const struct xnn_tensor* t) {
  return t->channel_stride != 0 ? t->channel_stride : xnn_channels(t);
}
static inline bool xnn_is_dense(const struct xnn_tensor* t) {
  return xnn_row_stride(t) == xnn_channels(t) || xnn_rows(t) <= 1;
}

// The elements from one index of each axis to the next.
void xnn_strides(const struct xnn_tensor* tensor, size_t strides[XNN_MAX_RANK]);

bool xnn_same_shape(const struct xnn_tensor* a, const struct xnn_tensor* b);
void xnn_copy_shape(const struct xnn_tensor* from, struct xnn_tensor* to);

// The shape of all tensors broadcast together, as in NumPy.
xnn_result xnn_broadcast_shape(const struct xnn_tensor* tensors, size_t count, struct xnn_tensor* result);

// Counts a negative axis from the end.
xnn_result xnn_resolve_axis(const char* field, int64_t axis, size_t rank, size_t* resolved);

// For messages: xnn_shape_text(tensor).text is "[1, 8, 8, 3]".
struct xnn_text {
  char text[XNN_MAX_RANK * 22 + 3];
};
struct xnn_text xnn_shape_text(const struct xnn_tensor* tensor);
const char* xnn_type_name(enum xnn_type type);

// Each names `field` in its message. A shape check covers rank, channel stride and size, but not the data.
xnn_result xnn_check_shape(const char* field, const struct xnn_tensor* tensor);
xnn_result xnn_check_activation(struct xnn_activation activation);

// A known element type, with no scale or else a finite positive one and a zero point in the type's range.
xnn_result xnn_check_format(const char* field, struct xnn_format format);

// As above, and i8 or u8 with a scale.
xnn_result xnn_check_quantized(const char* field, struct xnn_format format);

// The `adopt` of operators that take and give f32 alone.
xnn_result xnn_adopt_f32(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output);

static inline bool xnn_same_format(struct xnn_format a, struct xnn_format b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point;
}

#endif  // XNN_OPERATORS_TENSOR_H_
