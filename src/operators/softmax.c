// Softmax and its logarithm.
#include "src/operators/rowwise.h"
#include "src/params/reduce.h"

#define SHORT_ROW 63
static_assert(SHORT_ROW <= XNN_SHORT_SOFTMAX, "short sums must be exact");

struct softmax {
  struct xnn_rowwise rowwise;
  struct xnn_softmax d;
  struct xnn_softmax_params params;
};

static void process_rows(const struct xnn_rowwise* rowwise, const struct xnn_map* block, void* scratch) {
  rowwise->op.kernels->softmax->rows(block, &((const struct softmax*)rowwise)->params, scratch);
}

// The floats that a block of short rows takes, with room for spreading to run over.
static size_t block_length(const struct xnn_rowwise* r) {
  return xnn_round_up(r->block_rows * r->channels, XNN_CACHE_LINE) + XNN_CACHE_LINE;
}

// Short rows would leave vectors mostly empty, so each step takes a whole dense block, as if it were one row.
static void process_short_rows(const struct xnn_rowwise* rowwise, const struct xnn_map* block, void* scratch) {
  const struct xnn_softmax_params* params = &((const struct softmax*)rowwise)->params;
  const struct xnn_kernels* kernels = rowwise->op.kernels;
  const size_t rows = block->rows, columns = block->columns, n = rows * columns;
  float *exponentials = scratch, *divisors = exponentials + block_length(rowwise);
  float* totals = divisors + block_length(rowwise);
  struct xnn_fold fold = {.rows = rows,
                          .columns = columns,
                          .input = block->inputs[0].data,
                          .flip = params->beta < 0 ? INT32_MIN : 0,
                          .totals = totals};
  kernels->reduce->folds[xnn_fold_max_f32].along(&fold);
  kernels->binary->spread(sizeof(float), rows, columns, totals, exponentials);
  kernels->softmax->exponentials(n, fold.input, exponentials, params);
  fold.input = exponentials;
  kernels->reduce->folds[xnn_fold_sum_f32].along(&fold);
  kernels->binary->spread(sizeof(float), rows, columns, totals, divisors);
  const struct xnn_map quotients = {1, n, {{.data = exponentials}, {.data = divisors}}, block->output, 0};
  kernels->binary->floats[xnn_fn_divide](&quotients, &(struct xnn_float_params){.bounds = {-INFINITY, INFINITY}});
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct softmax* s = (struct softmax*)op;
  struct xnn_rowwise* r = &s->rowwise;
  const struct xnn_softmax* d = &s->d;
  const size_t channels = xnn_channels(inputs);
  // 16-bit results need more bits than the exponentials of short rows keep.
  const bool is_short = channels <= SHORT_ROW && !d->log && d->output.type != xnn_i16;
  s->params.f16 = !is_short && op->kernels->softmax->takes_f16 && d->input.type == xnn_f16 && d->output.type == xnn_f16;
  r->input = xnn_input_port(op, d->input, s->params.f16 ? xnn_f16 : xnn_f32);
  r->output = xnn_output_port(op, d->output, s->params.f16 ? xnn_f16 : xnn_f32);
  if (is_short && !xnn_is_dense(inputs)) r->input.convert = op->kernels->convert->to_f32[d->input.type];
  if (is_short && !xnn_is_dense(output)) r->output.convert = op->kernels->convert->from_f32[d->output.type];
  r->process = is_short ? process_short_rows : process_rows;
  xnn_plan_rowwise(r, inputs, output, 0.12F);
  op->plan.scratch_size += (is_short ? 3 * block_length(r) : s->params.f16 ? block_length(r) : 0) * sizeof(float);
  op->plan.kernel = d->log ? "log_softmax" : is_short ? "softmax_short" : "softmax";
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  struct softmax* s = (struct softmax*)op;
  const struct xnn_softmax* d = descriptor;
  XNN_TRY(xnn_check_rowwise_formats(d->input, d->output));
  XNN_REQUIRE(isfinite(d->beta), "beta is %g, not finite", d->beta);
  s->d = *d;
  s->params = (struct xnn_softmax_params){
      .beta = d->beta != 0 ? d->beta : 1, .log = d->log, .portable = xnn_is_8_bit(d->output.type)};
  return xnn_ok;
}

const struct xnn_operator_class xnn_softmax_class = {
    .name = "softmax",
    .size = sizeof(struct softmax),
    .descriptor_size = sizeof(struct xnn_softmax),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_input_and_output,
    .create = create,
    .infer = xnn_infer_mapping,
    .plan = plan,
};
