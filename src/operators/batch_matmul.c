// Batch matrix multiplication: a product whose weights are packed as it runs, a panel at a time.
#include "src/operators/convolution/product.h"

struct batch_matmul {
  xnn_operator op;
  struct xnn_batch_matmul d;
  struct xnn_post post;

  struct xnn_product product;
  size_t batch_rank, batch_shape[XNN_MAX_RANK];
  size_t batch_strides[2][XNN_MAX_RANK];  // Of both inputs, in bytes.
  size_t m, row_stride, value_stride;     // The strides of input 0 are in bytes.
  size_t block_rows, packed_size, staged_stride;
  bool staged;
};

struct matrix_shape {
  size_t rows, columns;
};

static struct matrix_shape shape_of(const struct xnn_tensor* tensor, bool transposed) {
  const size_t rows = tensor->shape[tensor->rank - 2], columns = tensor->shape[tensor->rank - 1];
  return transposed ? (struct matrix_shape){columns, rows} : (struct matrix_shape){rows, columns};
}

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t, struct xnn_format output) {
  struct xnn_batch_matmul* d = descriptor;
  d->input = inputs[0];
  d->second = inputs[1];
  d->output = output;
  return xnn_ok;
}

static struct xnn_product product_of(const struct batch_matmul* self, size_t n, size_t k) {
  const struct xnn_batch_matmul* d = &self->d;
  return (struct xnn_product){
      .context = self->op.context,
      .input = d->input,
      .output = d->output,
      .weight_format = {.type = d->second.type, .scale = d->second.scale, .zero_point = d->second.zero_point},
      .groups = 1,
      .n = n,
      .runs = k != 0 ? 1 : 0,
      .run = xnn_or_one(k),
      .transient = true,
      .tiles = d->transpose_input && d->input.type == xnn_f32 && xnn_is_float(d->second.type) ? xnn_tiles_stepped
                                                                                              : xnn_tiles_any};
}

static void unfuse(xnn_operator* op) {
  struct batch_matmul* self = (struct batch_matmul*)op;
  self->post = xnn_post_of(self->d.output, (struct xnn_activation){}, 2);
}

static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  return xnn_fuse_any_post(op, &((struct batch_matmul*)op)->post, fusion);
}

static xnn_result check_operand(const char* field, struct xnn_format format) {
  return xnn_is_8_bit(format.type) ? xnn_check_quantized(field, format) : xnn_check_format(field, format);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  struct batch_matmul* self = (struct batch_matmul*)op;
  self->d = *(const struct xnn_batch_matmul*)descriptor;
  XNN_TRY(check_operand("input", self->d.input));
  XNN_TRY(check_operand("second", self->d.second));
  XNN_TRY(check_operand("output", self->d.output));
  unfuse(op);
  self->product = product_of(self, 1, 1);
  return xnn_lay_out_product(&self->product, &op->plan_heap);  // Refuses the types now rather than at setup.
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_batch_matmul* d = &((const struct batch_matmul*)op)->d;
  struct xnn_tensor batches[2];
  for (size_t i = 0; i < count; i++) {
    XNN_REQUIRE(inputs[i].rank >= 2, "the rank of inputs[%zu] is %zu, not 2 or more", i, inputs[i].rank);
    batches[i] = inputs[i];
    batches[i].rank -= 2;
  }
  const struct matrix_shape a = shape_of(&inputs[0], d->transpose_input), b = shape_of(&inputs[1], d->transpose_second);
  XNN_REQUIRE(a.columns == b.rows, "inputs[0] has %zu columns, but inputs[1] has %zu rows", a.columns, b.rows);
  XNN_TRY(xnn_broadcast_shape(batches, 2, output));
  output->shape[output->rank++] = a.rows;
  output->shape[output->rank++] = b.columns;
  return xnn_ok;
}

static const void* matrix_at(const struct batch_matmul* self, const struct xnn_call* call, size_t input, size_t batch) {
  size_t offset = 0;
  for (size_t axis = self->batch_rank; axis-- > 0; batch /= self->batch_shape[axis]) {
    offset += batch % self->batch_shape[axis] * self->batch_strides[input][axis];
  }
  return xnn_at(call->inputs[input], offset);
}

// Copies rows into the form that the arithmetic takes, transposing them through `gathered` if need be.
static void stage_rows(const struct batch_matmul* self, const char* from, size_t count, char* to, char* gathered) {
  const struct xnn_stager* stager = &self->product.stager;
  const size_t size = xnn_type_size(self->d.input.type), k = self->product.runs * self->product.run;
  for (size_t i = 0; i < count; i++, from += self->row_stride, to += self->staged_stride) {
    for (size_t p = 0; self->value_stride != size && p < k; p++) {
      for (size_t byte = 0; byte < size; byte++) gathered[p * size + byte] = from[p * self->value_stride + byte];
    }
    const char* row = self->value_stride != size ? gathered : from;
    if (stager->convert != nullptr) {
      stager->convert(stager->state, row, to, k);
    } else if (k != 0) {
      memcpy(to, row, k * size);
    }
  }
}

static struct xnn_product_block block_of(const struct batch_matmul* self) {
  static const size_t no_offset = 0;
  return (struct xnn_product_block){.rows = {.stride = self->staged ? self->staged_stride : self->row_stride,
                                             .run_offsets = &no_offset,
                                             .step = self->product.tiles == xnn_tiles_stepped ? self->value_stride : 0},
                                    .post = &self->post,
                                    .row_step = 1};
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                    struct xnn_range columns) {
  const struct batch_matmul* self = (const struct batch_matmul*)op;
  const struct xnn_product* product = &self->product;
  char* staged = xnn_at(call->scratch, self->packed_size);
  char* gathered = staged + self->block_rows * self->staged_stride;
  struct xnn_product_block block = block_of(self);
  block.packed = call->scratch;
  block.call = call;
  block.scratch = gathered + self->staged_stride;
  const void* packed_from = nullptr;
  for (size_t row = rows.begin; row < rows.end; row += block.rows.count) {
    const void* weights = matrix_at(self, call, 1, row / self->m);
    if (weights != packed_from || row == rows.begin) {
      product->arithmetic->pack(product, weights, nullptr, columns, call->scratch);
    }
    packed_from = weights;
    const char* first = xnn_at(matrix_at(self, call, 0, row / self->m), row % self->m * self->row_stride);
    block.rows.count = xnn_min(xnn_min(rows.end - row, self->m - row % self->m), self->block_rows);
    block.rows.data = self->staged ? staged : first;
    block.first_row = row;
    if (self->staged) stage_rows(self, first, block.rows.count, staged, gathered);
    xnn_multiply(product, &block, columns);
  }
}

static void plan_batches(struct batch_matmul* self, const struct xnn_tensor* inputs, const struct xnn_tensor* output) {
  self->batch_rank = output->rank - 2;
  memcpy(self->batch_shape, output->shape, sizeof self->batch_shape);
  memset(self->batch_strides, 0, sizeof self->batch_strides);
  for (size_t i = 0; i < 2; i++) {
    const size_t size = xnn_type_size(i == 0 ? self->d.input.type : self->d.second.type);
    size_t strides[XNN_MAX_RANK];
    xnn_strides(&inputs[i], strides);
    for (size_t axis = 0; axis + 2 < inputs[i].rank; axis++) {
      if (inputs[i].shape[axis] != 1)
        self->batch_strides[i][output->rank - inputs[i].rank + axis] = strides[axis] * size;
    }
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct batch_matmul* self = (struct batch_matmul*)op;
  const struct xnn_batch_matmul* d = &self->d;
  const struct matrix_shape a = shape_of(&inputs[0], d->transpose_input);
  const size_t size = xnn_type_size(d->input.type), k = a.columns, rows = xnn_rows(output);
  struct xnn_product* product = &self->product;
  *product = product_of(self, xnn_channels(output), k);
  product->n_stride = d->transpose_second ? xnn_row_stride(&inputs[1]) : 1;
  product->k_stride = d->transpose_second ? 1 : xnn_row_stride(&inputs[1]);
  XNN_TRY(xnn_lay_out_product(product, &op->plan_heap));
  plan_batches(self, inputs, output);
  xnn_plan_post(&self->post, inputs, output, &op->plan);

  self->m = a.rows;
  self->row_stride = d->transpose_input ? size : xnn_row_stride(&inputs[0]) * size;
  self->value_stride = d->transpose_input ? xnn_row_stride(&inputs[0]) * size : size;
  self->staged = product->must_stage || (d->transpose_input && product->tiles != xnn_tiles_stepped);
  self->staged_stride =
      self->staged ? xnn_round_up(k * xnn_max(product->staged_element_size, size), XNN_CACHE_LINE) : 0;
  self->block_rows = xnn_min(self->m, xnn_product_block_rows(product, k * size));
  self->packed_size = xnn_round_up(product->packed_size, XNN_CACHE_LINE);
  op->plan.scratch_size =
      self->packed_size + (self->block_rows + 1) * (self->staged_stride + product->scratch_per_row) + XNN_CACHE_LINE;

  // Each tile packs the weights that it needs, so matrices are kept whole while there are several.
  struct xnn_phase* phase = op->plan.phases;
  *phase = xnn_product_phase(product, rows, rows * k * size);
  phase->compute = compute;
  phase->row_grain = rows >= 4 * self->m ? self->m : XNN_ROW_GRAIN;
  phase->prefer_columns = rows < 4 * self->m && product->panels >= 4;
  phase->nanoseconds += xnn_time_to_move(rows / self->m * product->packed_size);
  const struct xnn_product_block sample = block_of(self);
  XNN_TRY(xnn_specialize_product(op, product, &sample, 0, self->m > 1 ? rows : 1));
  op->plan.kernel = product->kernel;
  op->plan.operations = 2.0 * (double)xnn_elements(output) * (double)k;
  return xnn_ok;
}

const struct xnn_operator_class xnn_batch_matmul_class = {.name = "batch_matmul",
                                                          .size = sizeof(struct batch_matmul),
                                                          .descriptor_size = sizeof(struct xnn_batch_matmul),
                                                          .min_inputs = 2,
                                                          .max_inputs = 2,
                                                          .adopt = adopt,
                                                          .create = create,
                                                          .infer = infer,
                                                          .plan = plan,
                                                          .fuse = fuse,
                                                          .unfuse = unfuse};
