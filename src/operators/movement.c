#include "src/operators/movement.h"

#include <fp16.h>

bool xnn_view_source(const struct xnn_source* source, struct xnn_tensor* output, size_t* offset) {
  const size_t channels = xnn_channels(output);
  if (xnn_elements(output) == 0 || (channels != 1 && source->strides[output->rank - 1] != 1)) return false;
  size_t row_stride = channels, rows = 1;
  for (size_t axis = xnn_minus_or_zero(output->rank, 1); axis-- > 0;) {
    if (output->shape[axis] == 1) continue;
    if (rows == 1) row_stride = source->strides[axis];
    if (source->strides[axis] != rows * row_stride || (ptrdiff_t)row_stride < (ptrdiff_t)channels) return false;
    rows *= output->shape[axis];
  }
  output->channel_stride = row_stride != channels ? row_stride : 0;
  *offset = source->offset;
  return true;
}

bool xnn_view_if_same_shape(const xnn_operator*, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output,
                            size_t* offset) {
  const struct xnn_source source = xnn_source_of(inputs);
  return xnn_same_shape(inputs, output) && xnn_view_source(&source, output, offset);
}

xnn_result xnn_adopt_all(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  for (size_t i = 0; i < count; i++) {
    XNN_SUPPORT(inputs[i].type == output.type, "the type of inputs[%zu] is %s, but that of the output is %s", i,
                xnn_type_name(inputs[i].type), xnn_type_name(output.type));
    XNN_SUPPORT(
        xnn_is_float(output.type) || output.scale == 0 || inputs[i].scale == 0 || xnn_same_format(inputs[i], output),
        "inputs[%zu] differs from the output in scale or zero_point", i);
  }
  memcpy(xnn_at(descriptor, offsetof(struct xnn_reshape, format)), &output, sizeof output);
  return xnn_ok;
}

xnn_result xnn_adopt_first(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  for (size_t i = 1; i < count; i++) {
    XNN_SUPPORT(inputs[i].type == xnn_i32, "the type of inputs[%zu] is %s, not i32", i, xnn_type_name(inputs[i].type));
  }
  return xnn_adopt_all(descriptor, inputs, xnn_min(count, 1), output);
}

xnn_result xnn_read_operand(const char* field, const struct xnn_tensor* operand, size_t capacity, int64_t* values,
                            size_t* count) {
  *count = xnn_elements(operand);
  XNN_SUPPORT(*count <= capacity, "the operand %s has %zu elements; the limit is %zu", field, *count, capacity);
  const size_t channels = xnn_channels(operand);
  for (size_t i = 0; i < *count; i++) {
    values[i] = ((const int32_t*)operand->data)[i / channels * xnn_row_stride(operand) + i % channels];
  }
  return xnn_ok;
}

static uint64_t integer_bits(struct xnn_format format, double value) {
  const int bits = 8 * (int)xnn_type_size(format.type);
  const double lowest = format.type == xnn_u8 ? 0 : -ldexp(1, bits - 1), limit = lowest + ldexp(1, bits);
  const double stored = rint(format.scale != 0 ? value / format.scale : value) + format.zero_point;
  return stored < limit ? (uint64_t)(int64_t)fmax(stored, lowest) : UINT64_MAX >> (64 - bits + (lowest < 0));
}

uint64_t xnn_element_bits(struct xnn_format format, double value) {
  const uint32_t single = fp32_to_bits((float)value);
  switch (format.type) {
    case xnn_f32:
    case xnn_c64:
      return single;
    case xnn_f16:
      return fp16_ieee_from_fp32_value((float)value);
    case xnn_bf16:
      return isnan(value) ? 0x7FC0 : (single + 0x7FFF + (single >> 16 & 1)) >> 16;
    case xnn_bool:
      return value != 0;
    default:
      return integer_bits(format, value);
  }
}
