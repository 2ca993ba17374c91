// Lookups, and tensors that are made from shapes and constants.
#include <math.h>

#include "delegate/lowerings.h"

static struct tensor* emit_rows(struct builder* b, struct tensor* table, struct tensor* rows) {
  if (!rows) return table;
  return xnn_emit(b, xnn_kind_gather, &(struct xnn_gather){}, INPUTS(table, rows), new_like(b, table));
}

// ---- Quantised tables -----------------------------------------------------------------------------------------------

// The elements of a constant as plain integers: bytes, or for 4 bits pairs in a byte.
static struct tensor* stored_bytes(struct builder* b, const struct tensor* stored) {
  const bool pairs = stored->format.type == xnn_i4;
  struct tensor* bytes = xnn_new_constant(b, (struct xnn_format){.type = pairs ? xnn_u8 : stored->format.type},
                                          xnn_constant_data(b, stored), stored->rank, stored->shape);
  if (!stored->sparsity) bytes->index = stored->index;  // The data is the model's, and can be borrowed.
  if (pairs && xnn_accept_if(b, stored->rank && stored->shape[stored->rank - 1] % 2 == 0, "a row splits a byte")) {
    bytes->shape[stored->rank - 1] /= 2;
  }
  return bytes;
}

// Looks each byte up in a table of its two values, which adds an axis.
static struct tensor* emit_halves(struct builder* b, struct tensor* bytes) {
  float (*halves)[2] = xnn_builder_allocate(b, 256, sizeof *halves);
  for (int byte = 0; halves && byte < 256; byte++) {
    halves[byte][0] = (float)(((byte & 15) ^ 8) - 8);
    halves[byte][1] = (float)(((byte >> 4) ^ 8) - 8);
  }
  return emit_rows(b, xnn_new_constant(b, plain_f32, halves, 2, (size_t[]){256, 2}), as_i32(b, bytes));
}

// Gives `values` the shape of `stored` but for the first axis, with the last one cut into blocks unless `block` is 0.
static struct tensor* emit_shaped(struct builder* b, const struct tensor* stored, size_t block, struct tensor* values,
                                  struct tensor* output) {
  struct xnn_reshape d = {.count = stored->rank, .values = {-1}};
  for (size_t i = 1; i < stored->rank; i++) d.values[i] = (int64_t)stored->shape[i];
  if (block) {
    d.values[1] /= (int64_t)block;
    d.values[d.count++] = (int64_t)block;
  }
  return emit_reshape(b, d, values, output);
}

// The scales of `stored`, shaped to broadcast over its rows.
static struct tensor* emit_scales(struct builder* b, const struct tensor* stored, struct tensor* rows) {
  if (stored->block_scales) {
    const struct tensor* scales = stored->block_scales;
    const size_t shape[] = {stored->shape[0], stored->shape[1] / stored->block_size, 1};
    xnn_accept_if(b, stored->rank == 2 && stored->shape[1] % stored->block_size == 0, "the blocks do not divide a row");
    xnn_accept_if(b, scales->constant && element_count(scales) == shape[0] * shape[1], "the scales do not match");
    if (refused(b)) return &b->spare;
    struct tensor* table = xnn_new_constant(b, scales->format, xnn_constant_data(b, scales), 3, shape);
    return emit_unary(b, xnn_fn_identity, emit_rows(b, table, rows), xnn_new_tensor(b, plain_f32));
  }
  if (!stored->channel_scales) return xnn_new_constant(b, plain_f32, &stored->format.scale, 0, nullptr);
  const int axis = stored->channel_scales->axis;
  size_t shape[XNN_MAX_RANK] = {1, 1, 1, 1, 1, 1};
  shape[axis] = stored->shape[axis];
  struct tensor* scales = xnn_new_constant(b, plain_f32, stored->channel_scales->scales->data, stored->rank, shape);
  return axis == 0 ? emit_rows(b, scales, rows) : scales;
}

void xnn_emit_dequantized(struct builder* b, const struct tensor* stored, struct tensor* rows, struct tensor* output) {
  xnn_accept_if(b, stored->format.scale || stored->channel_scales || stored->block_scales, "a scale is missing");
  xnn_accept_if(b, element_count(stored) && output->format.type == xnn_f32, "it is empty, or its output is not f32");
  struct tensor* scales = emit_scales(b, stored, rows);
  struct tensor* values = emit_rows(b, stored_bytes(b, stored), rows);
  float* zero_point = xnn_builder_allocate(b, 1, sizeof *zero_point);
  if (!zero_point) return;
  const bool pairs = stored->format.type == xnn_i4;
  values = pairs ? emit_halves(b, values) : emit_unary(b, xnn_fn_identity, values, new_like(b, output));
  if (pairs || stored->block_size) values = emit_shaped(b, stored, stored->block_size, values, new_like(b, output));
  *zero_point = (float)xnn_read_zero_point(b, stored);
  if (*zero_point) {
    struct tensor* offset = xnn_new_constant(b, plain_f32, zero_point, 0, nullptr);
    values = emit_binary(b, xnn_fn_subtract, values, offset, new_like(b, output));
  }
  values = emit_binary(b, xnn_fn_multiply, values, scales, stored->block_size ? new_like(b, output) : output);
  if (stored->block_size) emit_shaped(b, stored, 0, values, output);
}

// ---- Lookups --------------------------------------------------------------------------------------------------------

static void emit_gather(struct builder* b, struct xnn_gather d, struct tensor* table, struct tensor* indices,
                        struct tensor* output) {
  // Widening only the rows that are looked up saves a copy of the whole table.
  struct tensor* packed = unpacks_constant(table->producer) ? table->producer->inputs[0] : nullptr;
  if (packed && table->producer->code == tflite_code_dequantize && packed->format.type == xnn_f16) {
    emit_unary(b, xnn_fn_identity, xnn_emit(b, xnn_kind_gather, &d, INPUTS(packed, indices), new_like(b, packed)),
               output);
  } else {
    xnn_emit(b, xnn_kind_gather, &d, INPUTS(table, indices), output);
  }
}

void xnn_lower_gather(struct builder* b, const struct node* node) {
  const struct tflite_gather_params* p = node->params;
  const struct xnn_gather d = {.axis = p->axis, .batch_axes = xnn_read_axis(b, p->batch_axes, node->inputs[1]->rank)};
  emit_gather(b, d, node->inputs[0], node->inputs[1], node->outputs[0]);
}

void xnn_lower_gather_nd(struct builder* b, const struct node* node) {
  emit_gather(b, (struct xnn_gather){.nd = true}, node->inputs[0], node->inputs[1], node->outputs[0]);
}

void xnn_lower_embedding_lookup(struct builder* b, const struct node* node) {
  struct tensor *rows = node->inputs[0], *table = node->inputs[1], *output = node->outputs[0];
  xnn_accept_if(b, rows->rank == 1, "its indices are not a vector");
  if (table->format.type == output->format.type) {
    emit_gather(b, (struct xnn_gather){}, table, rows, output);
    return;
  }
  // The host reads a table of u8 as i8.
  xnn_accept_if(b, table->constant && table->format.type != xnn_u8, "its table is of u8, or not constant");
  xnn_accept_if(b, !xnn_read_zero_point(b, table), "its table has a zero point");
  if (!refused(b)) xnn_emit_dequantized(b, table, rows, output);
}

// A longer run of numbers stays with the host rather than become a constant.
enum { max_counted = 1 << 20 };

static struct tensor* new_count(struct builder* b, struct xnn_format format, double start, double step, double count) {
  const bool valid = count >= 0 && count <= max_counted && (format.type == xnn_i32 || format.type == xnn_f32);
  const size_t length = xnn_accept_if(b, valid, "it counts too far, or not in i32 or f32") ? (size_t)count : 0;
  union {
    int32_t integer;
    float real;
  }* values = xnn_builder_allocate(b, length, sizeof *values);
  for (size_t i = 0; values && i < length; i++) {
    if (format.type == xnn_i32) values[i].integer = (int32_t)(start + (double)i * step);
    // The host adds the step again and again.
    if (format.type == xnn_f32) values[i].real = i ? values[i - 1].real + (float)step : (float)start;
  }
  return xnn_new_constant(b, format, values, 1, &length);
}

void xnn_lower_one_hot(struct builder* b, const struct node* node) {
  struct tensor* indices = node->inputs[0];
  const int axis = *(const int*)node->params;
  const size_t position = xnn_read_axis(b, axis, indices->rank + 1);
  struct tensor* classes = new_count(b, plain_i32, 0, 1, xnn_read_integer(b, node->inputs[1]));
  xnn_accept_if(b, position <= indices->rank && indices->rank < XNN_MAX_RANK, "an axis is out of range");
  while (!refused(b) && axis != -1 && classes->rank < indices->rank + 1 - position) classes->shape[classes->rank++] = 1;
  indices = emit_expand(b, axis, as_i32(b, indices), xnn_new_tensor(b, plain_i32));
  struct tensor* hot = emit_binary(b, xnn_fn_equal, indices, classes, xnn_new_tensor(b, plain_bool));
  xnn_emit(b, xnn_kind_select, &(struct xnn_select){}, INPUTS(hot, node->inputs[2], node->inputs[3]), node->outputs[0]);
}

// ---- Shapes and constants -------------------------------------------------------------------------------------------

static struct tensor* emit_shape(struct builder* b, struct tensor* input, struct tensor* output) {
  return xnn_emit(b, xnn_kind_shape, &(struct xnn_shape){}, INPUTS(input), output);
}

void xnn_lower_shape(struct builder* b, const struct node* node) { emit_shape(b, node->inputs[0], node->outputs[0]); }

void xnn_lower_rank(struct builder* b, const struct node* node) {
  struct tensor* shape = emit_shape(b, node->inputs[0], xnn_new_tensor(b, plain_i32));
  emit_squeeze(b, 0, emit_shape(b, shape, new_like(b, shape)), node->outputs[0]);
}

void xnn_lower_broadcast_args(struct builder* b, const struct node* node) {
  static const int32_t one = 1;
  struct tensor *first = node->inputs[0], *second = node->inputs[1];
  xnn_accept_if(b, same_shape(first, second) && !first->dynamic_axes && !second->dynamic_axes, "the ranks differ");
  struct tensor* stretches =
      emit_binary(b, xnn_fn_equal, as_i32(b, first), xnn_new_constant(b, plain_i32, &one, 0, nullptr),
                  xnn_new_tensor(b, plain_bool));
  xnn_emit(b, xnn_kind_select, &(struct xnn_select){}, INPUTS(stretches, second, first), node->outputs[0]);
}

void xnn_lower_fill(struct builder* b, const struct node* node) {
  xnn_emit_tile(b, true, node->inputs[1], node->inputs[0], node->outputs[0]);
}

void xnn_lower_zeros_like(struct builder* b, const struct node* node) {
  static const int64_t zero;
  struct tensor* shape = emit_shape(b, node->inputs[0], xnn_new_tensor(b, plain_i32));
  xnn_emit_tile(b, true, xnn_new_constant(b, node->outputs[0]->format, &zero, 0, nullptr), shape, node->outputs[0]);
}

void xnn_lower_range(struct builder* b, const struct node* node) {
  const double start = xnn_constant_number(b, node->inputs[0]), limit = xnn_constant_number(b, node->inputs[1]);
  const double step = xnn_constant_number(b, node->inputs[2]);
  struct tensor* output = node->outputs[0];
  const double steps = output->format.type == xnn_f32 ? (float)(limit - start) / (float)step : (limit - start) / step;
  xnn_alias_tensor(b, new_count(b, output->format, start, step, ceil(steps)), output);
}

void xnn_lower_densify(struct builder* b, const struct node* node) {
  xnn_accept_if(b, node->inputs[0]->constant, "its input is not constant");
  xnn_accept_if(b, same_format(node->inputs[0]->format, node->outputs[0]->format), "it changes the type");
  xnn_alias_tensor(b, node->inputs[0], node->outputs[0]);
}
