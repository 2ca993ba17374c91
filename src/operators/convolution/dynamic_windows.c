// Dynamic convolution with overlapping windows: each image is quantised once, by its own range, and not window by
// window. An image that is not finite has no range, and takes the direct path, where a NaN reaches its windows alone.
#include "src/operators/convolution/direct.h"
#include "src/operators/convolution/quantized_panels.h"

#define MAX_INPUTS 4  // With those that are fused.

// The workspace is the images' scales, their zero points, and then their bytes.
struct dynamic_windows {
  struct xnn_direct floats, bytes;
  size_t runs, run;  // Of an image, as a row to quantise.
  const size_t* run_offsets;
  size_t image_bytes, bytes_at;
};

struct image {
  const struct xnn_quantized_panels* layout;
  float scale;
  int32_t zero_point;
};

static bool suits(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const size_t spacing = d->stride[xnn_depth] * d->stride[xnn_height] * d->stride[xnn_width];
  // The weights are packed as one run, and read in runs of whole pixels.
  const size_t grain = conv->op.kernels->quantized_gemm->mixes_steps ? 8 : 4;
  return d->input.type == xnn_f32 && d->weight_format.type == xnn_i8 && d->weight_format.zero_point == 0 &&
         d->weight_format.block_size == 0 && !conv->transient && d->groups == 1 && d->input_channels % grain == 0 &&
         conv->op.kernels->quantized_gemm->depth == 4 && xnn_conv_taps(conv) > spacing &&
         xnn_conv_taps(conv) * d->input_channels <= XNN_MAX_EXACT_TERMS;
}

static void multiply(const struct xnn_product* product, const struct xnn_product_block* block, size_t,
                     struct xnn_range panels) {
  const struct image* image = product->state;
  float* scales = block->scratch;
  int32_t* zero_points = (int32_t*)scales + block->rows.count;
  for (size_t i = 0; i < block->rows.count; i++) {
    scales[i] = image->scale;
    zero_points[i] = image->zero_point;
  }
  struct xnn_quantized_gemm_args args = {
      .a = block->rows,
      .runs = product->runs,
      .steps = product->run / 4,
      .row_scales = scales,
      .row_zero_points = zero_points,
      .epilogue = xnn_bind_post(block->post, block->call, block->first_row, block->row_step)};
  xnn_multiply_quantized(image->layout, panels, block->packed, sizeof(float), &args);
}

static xnn_result create(struct xnn_conv* conv) {
  static const struct xnn_arithmetic on_bytes = {.multiply = multiply};
  struct dynamic_windows* self = conv->state;
  XNN_TRY(xnn_create_direct(conv, &self->floats, xnn_tiles_any));
  self->bytes = self->floats;
  struct xnn_product* product = &self->bytes.product;
  product->arithmetic = &on_bytes;
  product->input.type = xnn_u8;
  product->staged_element_size = 1;
  product->scratch_per_row = XNN_CACHE_LINE;
  return xnn_ok;
}

static void quantize(const xnn_operator* op, const struct xnn_call* call, struct xnn_range images, struct xnn_range) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct dynamic_windows* self = conv->state;
  for (size_t image = images.begin; image < images.end; image++) {
    op->kernels->quantized_gemm->quantize_rows(&(struct xnn_quantize_rows_args){
        .a = {.count = 1, .data = xnn_conv_image(conv, call, image), .run_offsets = self->run_offsets},
        .runs = self->runs,
        .run = self->run,
        .run_pitch = self->run,
        .length = self->image_bytes,
        .mr = 1,
        .kr = 1,
        .tile_stride = self->image_bytes,
        .first_row = image,
        .to = xnn_at(call->workspace, self->bytes_at),
        .scales = call->workspace,
        .zero_points = (int32_t*)call->workspace + conv->images});
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels,
                    struct xnn_range columns) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct dynamic_windows* self = conv->state;
  void* inputs[MAX_INPUTS] = {xnn_at(call->workspace, self->bytes_at)};
  for (size_t i = 1; i < conv->post.input_count; i++) inputs[i] = call->inputs[i];
  struct xnn_call on_bytes = *call;
  on_bytes.inputs = inputs;
  const size_t image_pixels = xnn_conv_pixels(conv) / conv->images;
  for (size_t i = pixels.begin / image_pixels; i * image_pixels < pixels.end; i++) {
    const struct xnn_range part = {xnn_max(pixels.begin, i * image_pixels),
                                   xnn_min(pixels.end, (i + 1) * image_pixels)};
    const struct image image = {xnn_dynamic_layout(&self->floats.product), ((const float*)call->workspace)[i],
                                ((const int32_t*)call->workspace)[conv->images + i]};
    if (isnan(image.scale)) {
      xnn_compute_direct(conv, &self->floats, call, part, columns);
      continue;
    }
    struct xnn_direct bytes = self->bytes;
    bytes.product.state = &image;
    bytes.product.stager.padding = (uint8_t)image.zero_point;
    xnn_compute_direct(conv, &bytes, &on_bytes, part, columns);
  }
}

static xnn_result plan(struct xnn_conv* conv) {
  struct dynamic_windows* self = conv->state;
  struct xnn_plan* plan = &conv->op.plan;
  const size_t channels = conv->d.input_channels;
  const size_t pixels = conv->axes[xnn_depth].input * conv->axes[xnn_height].input * conv->axes[xnn_width].input;
  self->image_bytes = pixels * channels;
  self->bytes_at = xnn_round_up(conv->images * (sizeof(float) + sizeof(int32_t)), XNN_CACHE_LINE);
  self->runs = conv->input_stride == channels ? 1 : pixels;
  self->run = conv->input_stride == channels ? self->image_bytes : channels;
  size_t* offsets = xnn_heap_untouched(&conv->op.plan_heap, self->runs, sizeof *offsets);
  XNN_ALLOCATED(self->run_offsets = offsets);
  for (size_t r = 0; r < self->runs; r++) offsets[r] = r * conv->input_stride * sizeof(float);

  XNN_TRY(xnn_plan_direct(conv, &self->floats, conv->input_stride));
  const size_t scratch_size = plan->scratch_size;
  XNN_TRY(xnn_plan_direct(conv, &self->bytes, channels));
  plan->scratch_size = xnn_max(plan->scratch_size, scratch_size);
  plan->workspace_size = self->bytes_at + conv->images * self->image_bytes;
  plan->phases[1] = plan->phases[0];
  plan->phases[1].compute = compute;
  plan->phases[0] = (struct xnn_phase){
      .compute = quantize, .rows = conv->images, .nanoseconds = xnn_time_to_move(4 * plan->workspace_size)};
  plan->reads = nullptr;
  plan->kernel = self->floats.product.kernel;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_dynamic_windows_algorithm = {suits, sizeof(struct dynamic_windows), create, plan};
