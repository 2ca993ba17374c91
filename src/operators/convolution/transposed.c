// Transposed convolution as ordinary ones: outputs a stride apart share their taps, and so form one product.
//
// Along an axis, output o takes the taps t with t * dilation = o + pad modulo the stride, and from each the input
// (o + pad) / stride - t * dilation / stride. Those taps are `first`, first + period, and so on.
#include "src/operators/convolution/convolution.h"

#define BLOCK_ROWS (5 * XNN_ROW_GRAIN)

struct phase {
  struct xnn_product product;
  struct xnn_patch patch;  // Its outputs are the values of (o + pad) / stride, and its taps the phase's, reversed.
  const size_t* run_offsets;
};

struct transposed {
  size_t period[xnn_axes], firsts[xnn_axes];
  struct phase* phases;  // For each combination of first taps; then one for the outputs that no tap reaches.
  size_t phase_count;
};

static bool suits(const struct xnn_conv* conv) { return conv->transposed; }

static size_t common_divisor(size_t a, size_t b) { return b == 0 ? a : common_divisor(b, a % b); }

// Calls the taps of a phase runs, and gives those of run `run`. Returns the number of runs.
static size_t taps_of(const struct xnn_conv* conv, size_t phase, size_t run, size_t taps[xnn_axes]) {
  const struct transposed* self = conv->state;
  size_t runs = phase + 1 < self->phase_count ? 1 : 0;
  for (size_t a = xnn_axes; a-- > 0; phase /= self->firsts[a]) {
    const size_t first = phase % self->firsts[a], count = xnn_ceil_div(conv->d.kernel[a] - first, self->period[a]);
    taps[a] = first + run % count * self->period[a];
    run /= count;
    runs *= count;
  }
  return runs;
}

static xnn_result create_phase(struct xnn_conv* conv, size_t index, struct xnn_product* product) {
  const struct xnn_convolution* d = &conv->d;
  size_t taps[xnn_axes];
  *product = xnn_conv_product(conv);
  product->runs = taps_of(conv, index, 0, taps);
  product->run = d->input_channels / d->groups;
  size_t* starts = xnn_heap_untouched(&conv->op.heap, product->runs, sizeof *starts);
  XNN_ALLOCATED(starts);
  for (size_t r = 0; r < product->runs; r++) {
    taps_of(conv, index, r, taps);
    starts[r] =
        ((taps[xnn_depth] * d->kernel[xnn_height] + taps[xnn_height]) * d->kernel[xnn_width] + taps[xnn_width]) *
        product->run;
  }
  product->run_starts = starts;
  XNN_TRY(xnn_lay_out_product(product, &conv->op.heap));
  return xnn_pack_product(&conv->op, product, d->weights, xnn_conv_weights(conv).weight_count, d->bias);
}

static xnn_result create(struct xnn_conv* conv) {
  struct transposed* self = conv->state;
  const struct xnn_convolution* d = &conv->d;
  XNN_SUPPORT(!conv->transient, "weights is NULL, but a transposed convolution needs constant ones");
  self->phase_count = 1;
  for (size_t a = 0; a < xnn_axes; a++) {
    self->period[a] = d->stride[a] / common_divisor(d->stride[a], d->dilation[a]);
    self->firsts[a] = xnn_min(self->period[a], d->kernel[a]);
    self->phase_count *= self->firsts[a];
  }
  self->phase_count++;
  XNN_ALLOCATED(self->phases = xnn_heap_zeroed(&conv->op.heap, self->phase_count, sizeof *self->phases));
  for (size_t p = 0; p < self->phase_count; p++) XNN_TRY(create_phase(conv, p, &self->phases[p].product));
  return xnn_ok;
}

static const struct phase* phase_at(const struct xnn_conv* conv, const size_t position[xnn_axes]) {
  const struct transposed* self = conv->state;
  size_t index = 0;
  for (size_t a = 0; a < xnn_axes; a++) {
    const struct xnn_axis* axis = &conv->axes[a];
    size_t first = 0;
    while (first < self->firsts[a] &&
           first * axis->dilation % axis->stride != (position[a] + axis->pad) % axis->stride) {
      first++;
    }
    if (first == self->firsts[a]) return &self->phases[self->phase_count - 1];
    index = index * self->firsts[a] + first;
  }
  return &self->phases[index];
}

static struct xnn_product_block block_of(const struct xnn_conv* conv, const struct phase* phase) {
  return (struct xnn_product_block){
      .rows = {.stride = phase->patch.output_step[xnn_width], .run_offsets = phase->run_offsets},
      .group_stride = phase->product.run * phase->product.staged_element_size,
      .packed = phase->product.packed,
      .post = &conv->post,
      .row_step = conv->axes[xnn_width].stride};
}

// Computes `length` outputs of a line, from `position` on.
static void compute_stretch(const struct xnn_conv* conv, const struct xnn_call* call, size_t pixel, size_t image,
                            size_t position[xnn_axes], size_t length) {
  const size_t stride = conv->axes[xnn_width].stride;
  for (size_t i = 0; i < xnn_min(length, stride); i++, position[xnn_width]++) {
    const struct phase* phase = phase_at(conv, position);
    const struct xnn_product* product = &phase->product;
    const size_t count[xnn_axes] = {1, 1, xnn_ceil_div(length - i, stride)};
    size_t first[xnn_axes];
    for (size_t a = 0; a < xnn_axes; a++) first[a] = (position[a] + conv->axes[a].pad) / conv->axes[a].stride;
    struct xnn_product_block block = block_of(conv, phase);
    block.rows.count = count[xnn_width];
    block.rows.data =
        xnn_load_patch(&phase->patch, &product->stager, xnn_conv_image(conv, call, image), first, count, call->scratch);
    block.call = call;
    block.first_row = pixel + i;
    block.scratch = xnn_at(call->scratch, phase->patch.size);
    xnn_multiply(product, &block, (struct xnn_range){0, xnn_product_columns(product)});
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels, struct xnn_range) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_axis* width = &conv->axes[xnn_width];
  for (size_t pixel = pixels.begin, length; pixel < pixels.end; pixel += length) {
    size_t position[xnn_axes];
    const size_t image = xnn_conv_locate(conv, pixel, position);
    length = xnn_min(xnn_min(pixels.end - pixel, width->output - position[xnn_width]), BLOCK_ROWS * width->stride);
    compute_stretch(conv, call, pixel, image, position, length);
  }
}

static xnn_result plan_phase(struct xnn_conv* conv, size_t index) {
  const struct transposed* self = conv->state;
  struct phase* phase = &self->phases[index];
  struct xnn_patch* patch = &phase->patch;
  const size_t runs = phase->product.runs;
  size_t last[xnn_axes], taps[xnn_axes];
  taps_of(conv, index, xnn_minus_or_zero(runs, 1), last);
  *patch = xnn_conv_patch(conv, &phase->product);
  for (size_t a = 0; a < xnn_axes; a++) {
    const struct xnn_axis* axis = &conv->axes[a];
    patch->axes[a] = (struct xnn_axis){.input = axis->input,
                                       .output = (axis->output - 1 + axis->pad) / axis->stride + 1,
                                       .kernel = last[a] / self->period[a] + 1,
                                       .stride = 1,
                                       .dilation = self->period[a] * axis->dilation / axis->stride,
                                       .pad = last[a] * axis->dilation / axis->stride};
  }
  patch->block[xnn_width] = xnn_min(patch->axes[xnn_width].output, BLOCK_ROWS);
  xnn_plan_patch(patch);
  struct xnn_plan* plan = &conv->op.plan;
  plan->scratch_size =
      xnn_max(plan->scratch_size, patch->size + patch->block[xnn_width] * phase->product.scratch_per_row);

  size_t* offsets = xnn_heap_zeroed(&conv->op.plan_heap, runs, sizeof *offsets);
  XNN_ALLOCATED(phase->run_offsets = offsets);
  for (size_t r = 0; r < runs; r++) {
    taps_of(conv, index, r, taps);
    for (size_t a = 0; a < xnn_axes; a++) offsets[r] += (last[a] - taps[a]) / self->period[a] * patch->tap_step[a];
  }
  const struct xnn_product_block sample = block_of(conv, phase);
  return xnn_specialize_product(&conv->op, &phase->product, &sample, 0, xnn_conv_pixels(conv) / self->phase_count);
}

static xnn_result plan(struct xnn_conv* conv) {
  struct transposed* self = conv->state;
  const struct xnn_product* product = &self->phases->product;
  struct xnn_plan* plan = &conv->op.plan;
  for (size_t p = 0; p < self->phase_count; p++) XNN_TRY(plan_phase(conv, p));
  const size_t pixels = xnn_conv_pixels(conv), width = conv->axes[xnn_width].output;
  plan->phases[0] = (struct xnn_phase){.compute = compute,
                                       .rows = pixels,
                                       .row_grain = width != pixels ? width : XNN_ROW_GRAIN,
                                       .nanoseconds = xnn_product_phase(product, pixels, 0).nanoseconds};
  plan->kernel = product->kernel;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_transposed_algorithm = {suits, sizeof(struct transposed), create, plan};
