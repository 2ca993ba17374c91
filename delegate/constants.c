// Reading the model's constants.
#include <string.h>

#include "delegate/builder.h"
#include "delegate/sparse.h"

// More than any probe reads.
static const max_align_t zeros[16];

const struct tensor* xnn_stored_constant(const struct tensor* tensor) {
  while (tensor && unpacks_constant(tensor->producer)) {
    const struct tensor* packed = tensor->producer->inputs[0];
    // Integer weights behind DEQUANTIZE ask for float arithmetic, and would select the dynamic kind.
    if (tensor->producer->code == tflite_code_dequantize && packed->format.type != xnn_f16) return nullptr;
    tensor = packed;
  }
  return tensor && tensor->constant ? tensor : nullptr;
}

const void* xnn_constant_data(struct builder* b, const struct tensor* constant) {
  if (!xnn_accept_if(b, !constant->flaw, constant->flaw)) return nullptr;
  if (!constant->sparsity) return constant->data;
  if (!xnn_accept_if(b, constant->format.type != xnn_i4 && !constant->block_scales, "sparse weights have 4 bits")) {
    return nullptr;
  }
  if (!b->graph) return zeros;
  void* dense = xnn_builder_allocate(b, 1, dense_bytes(constant));
  return dense && xnn_accept_if(b, xnn_densify(constant, dense), "a sparse constant is malformed") ? dense : nullptr;
}

// Runs an operator that was just created with the result `created`, and destroys it.
static void run_once(struct builder* b, xnn_result created, xnn_operator* op, struct xnn_tensor input, void* data) {
  struct xnn_tensor output = {.data = data};
  xnn_result result = created;
  if (result == xnn_ok) result = xnn_output_shape(op, &input, 1, &output);
  if (result == xnn_ok) result = xnn_setup(op, &input, 1, &output);
  if (result == xnn_ok) result = xnn_run(op, nullptr);
  xnn_accept_result(b, result);
  xnn_destroy(op);
}

const float* xnn_constant_floats(struct builder* b, const struct tensor* constant) {
  const void* data = xnn_constant_data(b, constant);
  if (constant->format.type == xnn_f32) return data;
  xnn_accept_if(b, !constant->channel_scales && !constant->block_scales, "a constant has several scales");
  const size_t count = b->graph || !element_count(constant) ? element_count(constant) : 1;
  float* floats = xnn_builder_allocate(b, count, sizeof *floats);
  if (!floats) return nullptr;
  xnn_operator* op = nullptr;
  const struct xnn_unary widen = {.context = b->interpreter->delegate->context, .input = constant->format};
  const xnn_result created = xnn_create_unary(&widen, &op);
  run_once(b, created, op, (struct xnn_tensor){.data = (void*)data, .rank = 1, .shape = {count}}, floats);
  return floats;
}

struct tensor* xnn_swap_last_axes(struct builder* b, const struct tensor* tensor) {
  const struct tensor* stored = xnn_stored_constant(tensor);
  if (!stored || stored->rank < 2 || !element_count(stored) || !is_float(stored)) {
    xnn_accept_if(b, false, "its weights are not a float constant");
    return &b->spare;
  }
  const void* data = xnn_constant_data(b, stored);
  const size_t rows = stored->shape[stored->rank - 2], columns = stored->shape[stored->rank - 1];
  struct tensor* swapped = xnn_new_constant(b, stored->format, data, stored->rank, stored->shape);
  swapped->shape[stored->rank - 2] = columns;
  swapped->shape[stored->rank - 1] = rows;
  void* copy = b->graph ? xnn_builder_allocate(b, 1, dense_bytes(stored)) : nullptr;
  if (!copy) return swapped;
  xnn_operator* op = nullptr;
  const struct xnn_transpose swap = {
      .context = b->interpreter->delegate->context, .format = stored->format, .rank = 3, .permutation = {0, 2, 1}};
  const xnn_result created = xnn_create_transpose(&swap, &op);
  const size_t matrices = element_count(stored) / rows / columns;
  run_once(b, created, op, (struct xnn_tensor){(void*)data, 3, {matrices, rows, columns}, 0}, copy);
  swapped->data = copy;
  return swapped;
}

static int64_t integer_at(const struct tensor* constant, size_t i) {
  int32_t narrow;
  int64_t wide;
  if (constant->format.type == xnn_i32) {
    memcpy(&narrow, (const char*)constant->data + i * sizeof narrow, sizeof narrow);
    return narrow;
  }
  memcpy(&wide, (const char*)constant->data + i * sizeof wide, sizeof wide);
  return wide;
}

static bool is_index_type(const struct tensor* tensor) {
  return tensor->format.type == xnn_i32 || tensor->format.type == xnn_i64;
}

size_t xnn_constant_integers(struct builder* b, const struct tensor* tensor, size_t capacity, int64_t* values) {
  xnn_accept_if(b, tensor->constant && !tensor->flaw && !tensor->sparsity, "a parameter is not constant");
  xnn_accept_if(b, is_index_type(tensor), "a parameter is not of i32 or i64");
  if (!xnn_accept_if(b, element_count(tensor) <= capacity, "a parameter has too many entries")) return 0;
  for (size_t i = 0; i < element_count(tensor); i++) values[i] = integer_at(tensor, i);
  return element_count(tensor);
}

double xnn_constant_number(struct builder* b, const struct tensor* tensor) {
  const struct tensor* constant = xnn_stored_constant(tensor);
  if (!xnn_accept_if(b, constant && !constant->flaw && !constant->sparsity && element_count(constant) == 1,
                     "a parameter is not one constant number")) {
    return 0;
  }
  if (is_index_type(constant)) {
    // The largest i64 rounds up, and comes back by saturation.
    const int64_t integer = integer_at(constant, 0);
    xnn_accept_if(b, integer == INT64_MAX || (long double)(double)integer == (long double)integer,
                  "an i64 parameter has more than 53 significant bits");
    return (double)integer;
  }
  const float* value = xnn_constant_floats(b, constant);
  return value ? *value : 0;
}
