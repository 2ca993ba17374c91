#include "src/operators/tensor.h"

#include <inttypes.h>
#include <stdio.h>

void xnn_strides(const struct xnn_tensor* tensor, size_t strides[XNN_MAX_RANK]) {
  size_t stride = 1;
  for (size_t axis = tensor->rank; axis-- > 0;) {
    strides[axis] = stride;
    stride *= axis + 1 == tensor->rank ? xnn_row_stride(tensor) : tensor->shape[axis];
  }
}

bool xnn_same_shape(const struct xnn_tensor* a, const struct xnn_tensor* b) {
  return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof a->shape[0]) == 0;
}

void xnn_copy_shape(const struct xnn_tensor* from, struct xnn_tensor* to) {
  to->rank = from->rank;
  memmove(to->shape, from->shape, sizeof to->shape);
}

xnn_result xnn_broadcast_shape(const struct xnn_tensor* tensors, size_t count, struct xnn_tensor* result) {
  struct xnn_tensor joint = {.shape = {1, 1, 1, 1, 1, 1}};
  for (size_t i = 0; i < count; i++) joint.rank = xnn_max(joint.rank, tensors[i].rank);
  for (size_t i = 0; i < count; i++) {
    size_t* aligned = joint.shape + joint.rank - tensors[i].rank;
    for (size_t axis = 0; axis < tensors[i].rank; axis++) {
      const size_t size = tensors[i].shape[axis];
      XNN_REQUIRE(size == 1 || aligned[axis] == 1 || size == aligned[axis],
                  "the shape %s of inputs[%zu] does not broadcast with %s", xnn_shape_text(&tensors[i]).text, i,
                  xnn_shape_text(&joint).text);
      if (size != 1) aligned[axis] = size;
    }
  }
  xnn_copy_shape(&joint, result);
  return xnn_ok;
}

xnn_result xnn_resolve_axis(const char* field, int64_t axis, size_t rank, size_t* resolved) {
  XNN_REQUIRE(axis >= -(int64_t)rank && axis < (int64_t)rank, "%s is %" PRId64 ", out of range for rank %zu", field,
              axis, rank);
  *resolved = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
  return xnn_ok;
}

struct xnn_text xnn_shape_text(const struct xnn_tensor* tensor) {
  struct xnn_text result = {"["};
  size_t length = 1;
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%zu", axis != 0 ? ", " : "",
                               tensor->shape[axis]);
  }
  result.text[length] = ']';
  return result;
}

const char* xnn_type_name(enum xnn_type type) {
  static const char* const names[] = {"f32", "f16", "bf16", "i8", "u8", "i4", "i16", "i32", "i64", "bool", "c64"};
  return (size_t)type < XNN_COUNT(names) ? names[type] : "unknown";
}

xnn_result xnn_check_shape(const char* field, const struct xnn_tensor* tensor) {
  XNN_SUPPORT(tensor->rank <= XNN_MAX_RANK, "the rank of %s is %zu; the limit is %d", field, tensor->rank,
              XNN_MAX_RANK);
  XNN_REQUIRE(xnn_row_stride(tensor) >= xnn_channels(tensor), "the channel_stride of %s is %zu, below its %zu channels",
              field, tensor->channel_stride, xnn_channels(tensor));
  size_t span = xnn_or_one(xnn_row_stride(tensor));
  for (size_t axis = 0; axis + 1 < tensor->rank; axis++) span = xnn_times(span, xnn_or_one(tensor->shape[axis]));
  XNN_SUPPORT(span <= XNN_MAX_ELEMENTS, "the shape %s of %s spans more than 2^46 elements", xnn_shape_text(tensor).text,
              field);
  return xnn_ok;
}

xnn_result xnn_check_activation(struct xnn_activation activation) {
  XNN_REQUIRE(!activation.enabled || activation.min <= activation.max, "activation needs min <= max, not %g and %g",
              activation.min, activation.max);
  return xnn_ok;
}

xnn_result xnn_check_format(const char* field, struct xnn_format format) {
  XNN_REQUIRE((unsigned)format.type <= xnn_c64 && format.type != xnn_i4, "%s.type is %s (%u), not an element type",
              field, xnn_type_name(format.type), format.type);
  XNN_REQUIRE(format.scale >= 0 && isfinite(format.scale), "%s.scale is %g, not finite and positive", field,
              format.scale);
  const int32_t lowest = format.type == xnn_i8 ? INT8_MIN : 0;
  XNN_REQUIRE(!xnn_is_8_bit(format.type) || (format.zero_point >= lowest && format.zero_point <= lowest + UINT8_MAX),
              "%s.zero_point is %" PRId32 ", outside the range of %s", field, format.zero_point,
              xnn_type_name(format.type));
  return xnn_ok;
}

xnn_result xnn_check_quantized(const char* field, struct xnn_format format) {
  XNN_TRY(xnn_check_format(field, format));
  XNN_SUPPORT(xnn_is_8_bit(format.type), "%s.type is %s, not i8 or u8", field, xnn_type_name(format.type));
  XNN_REQUIRE(format.scale > 0, "%s.scale is 0, but %s needs one here", field, xnn_type_name(format.type));
  return xnn_ok;
}

xnn_result xnn_adopt_f32(void*, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  for (size_t i = 0; i < count; i++) {
    XNN_SUPPORT(inputs[i].type == xnn_f32, "inputs[%zu] is %s, not f32", i, xnn_type_name(inputs[i].type));
  }
  XNN_SUPPORT(output.type == xnn_f32, "the output is %s, not f32", xnn_type_name(output.type));
  return xnn_ok;
}
