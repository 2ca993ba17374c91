// A sequence LSTM. The first phase multiplies the inputs of all steps; the second runs each sequence through time.
#include "src/params/lstm.h"

#include "src/operators/convolution/product.h"

#define SUM_SIZE 4  // f32 or i32.
#define MAX_CELL_INTEGER_BITS 6

// The weights of all four gates, as one matrix.
struct layer {
  struct xnn_product product;
  struct xnn_post post;
  size_t block_rows, staged_stride;
};

struct lstm {
  xnn_operator base;
  struct layer input, recurrent;
  struct xnn_lstm_args args;
  xnn_lstm_fn* step;
  bool time_major;
  size_t steps, rows_per_step, rows_per_sequence;                  // The last two are strides.
  size_t input_stride, hidden_stride, cell_stride, output_stride;  // In bytes.
};

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  struct xnn_lstm* d = descriptor;
  XNN_REQUIRE(count == 3, "input_count is %zu, not 3", count);
  XNN_SUPPORT(output.type == xnn_f32 ? inputs[1].type == xnn_f32 : xnn_same_format(inputs[1], output),
              "the hidden state inputs[1] differs from the output in format");
  d->input = inputs[0];
  d->cell = inputs[2];
  d->output = output;
  return xnn_ok;
}

static struct xnn_fixed_factor fixed_factor(float real) {
  int exponent;
  const double fraction = frexp(fmin(real, 0x1p29), &exponent);  // An f32 has too few bits to round up to 1.
  if (exponent < -31) return (struct xnn_fixed_factor){};
  return (struct xnn_fixed_factor){(int32_t)ldexp(fraction, 31), exponent > 0 ? exponent : 0,
                                   exponent < 0 ? -exponent : 0};
}

static xnn_result set_fixed_point(const struct xnn_lstm* d, struct xnn_lstm_args* args) {
  XNN_TRY(xnn_check_quantized("input", d->input));
  XNN_TRY(xnn_check_quantized("output", d->output));
  int exponent = 0;
  const bool is_power_of_two = frexpf(d->cell.scale, &exponent) == 0.5F;
  args->cell_integer_bits = exponent + 14;
  XNN_SUPPORT(is_power_of_two && args->cell_integer_bits >= 0 && args->cell_integer_bits <= MAX_CELL_INTEGER_BITS,
              "cell.scale is %g, not a power of two from 2^-15 to 2^-9", d->cell.scale);
  XNN_SUPPORT(d->cell.zero_point == 0, "cell.zero_point is not 0");
  for (size_t gate = 0; gate < XNN_LSTM_GATES; gate++) {
    const float input = d->input_weight_scales[gate], recurrent = d->recurrent_weight_scales[gate];
    XNN_REQUIRE(input > 0 && recurrent > 0 && isfinite(input) && isfinite(recurrent),
                "input_weight_scales[%zu] or recurrent_weight_scales[%zu] is not finite and positive", gate, gate);
    args->input_factors[gate] = fixed_factor(input * d->input.scale * 0x1p12F);
    args->recurrent_factors[gate] = fixed_factor(recurrent * d->output.scale * 0x1p12F);
  }
  args->output_factor = fixed_factor((float)(0x1p-30 / d->output.scale));
  args->zero_point = d->output.zero_point;
  const float clip = truncf(fminf(d->cell_clip / d->cell.scale, INT16_MAX));
  args->cell_clip = clip > 0 ? clip : INFINITY;
  return xnn_ok;
}

static xnn_result create_layer(struct lstm* self, struct layer* layer, struct xnn_format input, size_t channels,
                               const void* const* weights, const void* const* bias) {
  xnn_operator* op = &self->base;
  const size_t units = self->args.units, gate_bytes = units * channels * xnn_type_size(input.type);
  const struct xnn_format sums = {.type = input.type == xnn_f32 ? xnn_f32 : xnn_i32};
  layer->product = (struct xnn_product){.context = op->context,
                                        .input = input,
                                        .output = sums,
                                        .weight_format = {.type = input.type, .scale = 1},
                                        .groups = 1,
                                        .n = XNN_LSTM_GATES * units,
                                        .runs = 1,
                                        .run = channels,
                                        .n_stride = channels,
                                        .k_stride = 1,
                                        .expected_rows = 1};
  XNN_TRY(xnn_lay_out_product(&layer->product, &op->heap));
  layer->post = xnn_post_of(sums, (struct xnn_activation){}, 1);
  layer->post.channels = layer->product.n;
  layer->post.output_stride = layer->product.n * SUM_SIZE;
  if (layer->product.must_stage) {
    layer->staged_stride = xnn_round_up(channels * layer->product.staged_element_size, XNN_CACHE_LINE);
  }

  char* matrix = xnn_heap_untouched(&op->plan_heap, XNN_LSTM_GATES, gate_bytes);
  XNN_ALLOCATED(matrix);
  char* biases = xnn_heap_zeroed(&op->plan_heap, layer->product.n, SUM_SIZE);
  XNN_ALLOCATED(biases);
  for (size_t gate = 0; gate < XNN_LSTM_GATES; gate++) {
    memcpy(matrix + gate * gate_bytes, weights[gate], gate_bytes);
    if (bias != nullptr && bias[gate] != nullptr)
      memcpy(biases + gate * units * SUM_SIZE, bias[gate], units * SUM_SIZE);
  }
  return xnn_pack_product(op, &layer->product, matrix, layer->product.n * channels, biases);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_lstm* d = descriptor;
  struct lstm* self = (struct lstm*)op;
  const enum xnn_type type = d->input.type;
  XNN_SUPPORT(type == xnn_f32 || type == xnn_i8, "input.type is %s, not f32 or i8", xnn_type_name(type));
  XNN_SUPPORT(d->output.type == type, "output.type is %s, not that of the input", xnn_type_name(d->output.type));
  XNN_SUPPORT(d->cell.type == (type == xnn_i8 ? xnn_i16 : xnn_f32), "cell.type is %s, which does not go with %s data",
              xnn_type_name(d->cell.type), xnn_type_name(type));
  XNN_REQUIRE(d->units != 0 && d->input_channels != 0, "units or input_channels is 0");
  XNN_SUPPORT(xnn_max(d->units, d->input_channels) <= XNN_MAX_EXTENT / XNN_LSTM_GATES,
              "units or input_channels is past the limit of 2^29 - 1");
  XNN_REQUIRE(d->cell_clip >= 0, "cell_clip is %g, not 0 or more", d->cell_clip);
  for (size_t gate = 0; gate < XNN_LSTM_GATES; gate++) {
    XNN_REQUIRE(d->input_weights[gate] != nullptr && d->recurrent_weights[gate] != nullptr,
                "input_weights[%zu] or recurrent_weights[%zu] is NULL", gate, gate);
  }
  self->args = (struct xnn_lstm_args){.units = d->units, .cell_clip = d->cell_clip > 0 ? d->cell_clip : INFINITY};
  if (type == xnn_i8) XNN_TRY(set_fixed_point(d, &self->args));
  self->step = type == xnn_i8 ? op->kernels->lstm->i8 : op->kernels->lstm->f32;
  self->time_major = d->time_major;
  XNN_TRY(create_layer(self, &self->input, d->input, d->input_channels, d->input_weights, d->bias));
  return create_layer(self, &self->recurrent, d->output, d->units, d->recurrent_weights, nullptr);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct lstm* self = (const struct lstm*)op;
  XNN_REQUIRE(inputs->rank == 3 && inputs->shape[2] == self->input.product.run,
              "the shape of inputs[0] is %s, not of rank 3 with %zu input_channels", xnn_shape_text(inputs).text,
              self->input.product.run);
  const struct xnn_tensor state = {.rank = 2, .shape = {inputs->shape[self->time_major], self->args.units}};
  for (size_t i = 1; i < count; i++) {
    XNN_REQUIRE(xnn_same_shape(&inputs[i], &state), "the shape of inputs[%zu] is %s, not %s", i,
                xnn_shape_text(&inputs[i]).text, xnn_shape_text(&state).text);
  }
  xnn_copy_shape(inputs, output);
  output->shape[2] = self->args.units;
  return xnn_ok;
}

static size_t layer_scratch(const struct layer* layer) {
  return layer->block_rows * (layer->staged_stride + layer->product.scratch_per_row) + XNN_CACHE_LINE;
}

// At most a block of rows, with results from call->output on.
static void multiply(const struct layer* layer, const struct xnn_call* call, const char* rows, size_t stride,
                     size_t count, struct xnn_range columns) {
  static const size_t no_offset = 0;
  const struct xnn_product* product = &layer->product;
  struct xnn_product_block block = {.rows = {.count = count, .data = rows, .stride = stride, .run_offsets = &no_offset},
                                    .packed = product->packed,
                                    .post = &layer->post,
                                    .call = call,
                                    .row_step = 1,
                                    .scratch = xnn_at(call->scratch, count * layer->staged_stride)};
  if (product->must_stage) {
    for (size_t i = 0; i < count; i++) {
      void* to = xnn_at(call->scratch, i * layer->staged_stride);
      if (product->stager.convert != nullptr) {
        product->stager.convert(product->stager.state, rows + i * stride, to, product->run);
      } else {
        memcpy(to, rows + i * stride, product->run * product->staged_element_size);
      }
    }
    block.rows.data = call->scratch;
    block.rows.stride = layer->staged_stride;
  }
  xnn_multiply(product, &block, columns);
}

static void multiply_inputs(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                            struct xnn_range columns) {
  const struct lstm* self = (const struct lstm*)op;
  const struct layer* layer = &self->input;
  struct xnn_call inner = *call;
  for (size_t row = rows.begin; row < rows.end; row += layer->block_rows) {
    inner.output = xnn_at(call->workspace, row * layer->post.output_stride);
    multiply(layer, &inner, xnn_at(call->inputs[0], row * self->input_stride), self->input_stride,
             xnn_min(rows.end - row, layer->block_rows), columns);
  }
}

static void run_sequences(const xnn_operator* op, const struct xnn_call* call, struct xnn_range sequences,
                          struct xnn_range columns) {
  const struct lstm* self = (const struct lstm*)op;
  const struct layer* layer = &self->recurrent;
  const size_t sums_stride = layer->post.output_stride;
  struct xnn_call inner = *call;
  inner.output = xnn_at(call->scratch, layer_scratch(layer));
  columns = (struct xnn_range){0, xnn_product_columns(&layer->product)};
  for (size_t first = sequences.begin; first < sequences.end; first += layer->block_rows) {
    const size_t count = xnn_min(sequences.end - first, layer->block_rows);
    char* hidden = xnn_at(call->inputs[1], first * self->hidden_stride);
    for (size_t step = 0; step < self->steps; step++) {
      multiply(layer, &inner, hidden, self->hidden_stride, count, columns);
      for (size_t i = 0; i < count; i++) {
        const size_t row = step * self->rows_per_step + (first + i) * self->rows_per_sequence;
        self->step(&self->args, &(struct xnn_lstm_row){.input_sums = xnn_at(call->workspace, row * sums_stride),
                                                       .recurrent_sums = xnn_at(inner.output, i * sums_stride),
                                                       .hidden = hidden + i * self->hidden_stride,
                                                       .cell = xnn_at(call->inputs[2], (first + i) * self->cell_stride),
                                                       .output = xnn_at(call->output, row * self->output_stride)});
      }
    }
  }
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct lstm* self = (struct lstm*)op;
  const struct xnn_product *first = &self->input.product, *second = &self->recurrent.product;
  const size_t size = xnn_type_size(first->input.type), rows = xnn_rows(output), sequences = inputs[1].shape[0];
  self->steps = rows / sequences;
  self->rows_per_step = self->time_major ? sequences : 1;
  self->rows_per_sequence = self->time_major ? 1 : self->steps;
  self->input_stride = xnn_row_stride(inputs) * size;
  self->hidden_stride = xnn_row_stride(&inputs[1]) * size;
  self->cell_stride = xnn_row_stride(&inputs[2]) * (size == 1 ? sizeof(int16_t) : sizeof(float));
  self->output_stride = xnn_row_stride(output) * size;
  self->input.block_rows = xnn_min(rows, xnn_product_block_rows(first, first->run * size));
  self->recurrent.block_rows = xnn_min(sequences, xnn_product_block_rows(second, second->run * size));

  struct xnn_plan* plan = &op->plan;
  plan->phases[0] = xnn_product_phase(first, rows, xnn_elements(inputs) * size);
  plan->phases[0].compute = multiply_inputs;
  const float step_time = xnn_product_phase(second, sequences, 0).nanoseconds;
  plan->phases[1] = (struct xnn_phase){run_sequences, sequences, .nanoseconds = step_time * (float)self->steps};
  const size_t sums_stride = first->n * SUM_SIZE;
  plan->workspace_size = rows * sums_stride + XNN_CACHE_LINE;
  plan->scratch_size =
      xnn_max(layer_scratch(&self->input),
              layer_scratch(&self->recurrent) + self->recurrent.block_rows * sums_stride + XNN_CACHE_LINE);
  plan->kernel = first->kernel;
  plan->operations = 2.0 * (double)(rows * first->n) * (double)(first->run + second->run);
  return xnn_ok;
}

const struct xnn_operator_class xnn_lstm_class = {
    .name = "lstm",
    .size = sizeof(struct lstm),
    .descriptor_size = sizeof(struct xnn_lstm),
    .min_inputs = 3,
    .max_inputs = 3,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
};
