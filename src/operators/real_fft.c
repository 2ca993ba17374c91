// The discrete Fourier transform of real rows.
#include "src/operators/operator.h"
#include "src/params/fft.h"

#define MAX_LENGTH ((size_t)1 << 20)

struct real_fft {
  xnn_operator base;
  size_t length, channels;
  struct xnn_fft_args args;
};

static xnn_result adopt(void*, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  XNN_SUPPORT((count == 0 || inputs->type == xnn_f32) && output.type == xnn_c64,
              "the types of the input and the output are not f32 and c64");
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  struct real_fft* self = (struct real_fft*)op;
  const size_t length = self->length = ((const struct xnn_real_fft*)descriptor)->length;
  XNN_SUPPORT(__builtin_popcountll(length) == 1 && length <= MAX_LENGTH, "length is %zu, not a power of two up to 2^20",
              length);
  const size_t half = xnn_or_one(length / 2);  // One sample is padded to two.
  struct xnn_complex* twiddles = xnn_heap_untouched(&op->heap, 2 * half, sizeof *twiddles);
  XNN_ALLOCATED(twiddles);
  uint32_t* reversed = xnn_heap_zeroed(&op->heap, half, sizeof *reversed);
  XNN_ALLOCATED(reversed);
  for (size_t k = 0; k < 2 * half; k++) {
    const double angle = -M_PI * (double)k / (double)half;
    twiddles[k] = (struct xnn_complex){(float)cos(angle), (float)sin(angle)};
  }
  for (size_t i = 1; i < half; i++) reversed[i] = reversed[i / 2] / 2 + i % 2 * (half / 2);
  self->args = (struct xnn_fft_args){half, twiddles, reversed, .outputs = length / 2 + 1};
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  XNN_REQUIRE(inputs->rank != 0, "the rank of the input is 0");
  xnn_copy_shape(inputs, output);
  output->shape[output->rank - 1] = ((const struct real_fft*)op)->args.outputs;
  return xnn_ok;
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct xnn_fft_args* args = &((const struct real_fft*)op)->args;
  const struct xnn_fft_kernels* kernels = op->kernels->fft;
  for (size_t row = rows.begin; row < rows.end; row += kernels->lanes) {
    kernels->real(args, xnn_min(rows.end - row, kernels->lanes), xnn_at(call->inputs[0], row * args->input_stride),
                  xnn_at(call->output, row * args->output_stride), call->scratch);
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t, struct xnn_range rows) {
  const size_t channels = ((const struct real_fft*)op)->channels;
  return (struct xnn_range){rows.begin * channels, rows.end * channels};
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct real_fft* self = (struct real_fft*)op;
  const size_t lanes = op->kernels->fft->lanes, rows = xnn_rows(output);
  self->channels = xnn_channels(inputs);
  self->args.inputs = xnn_min(self->channels, self->length);
  self->args.input_stride = xnn_row_stride(inputs) * sizeof(float);
  self->args.output_stride = xnn_row_stride(output) * sizeof(struct xnn_complex);
  op->plan.operations = 2.5 * (double)(rows * self->length) * __builtin_ctzll(self->length);
  op->plan.phases[0] = (struct xnn_phase){compute, rows, .row_grain = lanes,
                                          .nanoseconds = xnn_time_to_compute(2 * op->plan.operations)};
  op->plan.scratch_size = 2 * (self->args.half + lanes) * lanes * sizeof(float);
  op->plan.reads = reads;
  op->plan.kernel = "radix4";
  return xnn_ok;
}

const struct xnn_operator_class xnn_real_fft_class = {
    .name = "real_fft",
    .size = sizeof(struct real_fft),
    .descriptor_size = sizeof(struct xnn_real_fft),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
};
