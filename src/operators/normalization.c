// Layer, RMS and L2 normalisation.
#include "src/operators/rowwise.h"

struct normalization {
  struct xnn_rowwise rowwise;
  struct xnn_normalize_params params;
  size_t channels;  // Of the scale and the bias.
};

static const char* const names[] = {"layer_norm", "rms_norm", "l2_norm"};

static void process(const struct xnn_rowwise* rowwise, const struct xnn_map* block, void*) {
  rowwise->op.kernels->normalize->rows(block, &((const struct normalization*)rowwise)->params);
}

static const float* copy_or_fill(xnn_operator* op, const float* given, size_t channels, float neutral) {
  float* copy = xnn_heap_untouched(&op->heap, channels, sizeof(float));
  for (size_t i = 0; copy != nullptr && i < channels; i++) copy[i] = given != nullptr ? given[i] : neutral;
  return copy;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  struct normalization* n = (struct normalization*)op;
  const struct xnn_normalization* d = descriptor;
  XNN_REQUIRE((size_t)d->function < XNN_COUNT(names), "function is %u, which is unknown", d->function);
  XNN_TRY(xnn_check_rowwise_formats(d->input, d->output));
  XNN_REQUIRE(isfinite(d->epsilon) && d->epsilon >= 0, "epsilon is %g, not finite and positive", d->epsilon);
  const bool f16 = op->kernels->normalize->takes_f16 && d->input.type == xnn_f16 && d->output.type == xnn_f16;
  n->params = (struct xnn_normalize_params){.function = d->function, .epsilon = d->epsilon, .f16 = f16};
  n->rowwise.input = xnn_input_port(op, d->input, f16 ? xnn_f16 : xnn_f32);
  n->rowwise.output = xnn_output_port(op, d->output, f16 ? xnn_f16 : xnn_f32);
  n->rowwise.process = process;
  if (d->scale == nullptr && d->bias == nullptr) return xnn_ok;
  XNN_REQUIRE(d->channels != 0 && d->channels <= XNN_MAX_EXTENT, "channels is %zu, not 1 to 2^31 - 1", d->channels);
  n->channels = d->channels;
  XNN_ALLOCATED(n->params.scale = copy_or_fill(op, d->scale, d->channels, 1));
  XNN_ALLOCATED(n->params.bias = copy_or_fill(op, d->bias, d->channels, -0.0F));  // Adding it changes no sign.
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const size_t channels = ((const struct normalization*)op)->channels;
  XNN_REQUIRE(channels == 0 || channels == xnn_channels(inputs), "channels is %zu, but the input's shape is %s",
              channels, xnn_shape_text(inputs).text);
  return xnn_infer_mapping(op, inputs, count, output);
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct normalization* n = (struct normalization*)op;
  xnn_plan_rowwise(&n->rowwise, inputs, output, 0.08F);
  op->plan.kernel = names[n->params.function];
  return xnn_ok;
}

const struct xnn_operator_class xnn_normalization_class = {
    .name = "normalization",
    .size = sizeof(struct normalization),
    .descriptor_size = sizeof(struct xnn_normalization),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_input_and_output,
    .create = create,
    .infer = infer,
    .plan = plan,
};
