#include "src/operators/convolution/direct.h"

#define PREFETCHED_LINES 12
#define MIN_STAGED_LINES 4  // Fewer would stage the lines that blocks share too often.

static bool suits(const struct xnn_conv*) { return true; }

xnn_result xnn_create_direct(struct xnn_conv* conv, struct xnn_direct* self, enum xnn_tile_choice tiles) {
  const struct xnn_convolution* d = &conv->d;
  self->run_taps = d->groups == 1 && d->dilation[xnn_width] == 1 ? d->kernel[xnn_width] : 1;
  self->product = xnn_conv_product(conv);
  self->product.tiles = tiles;
  self->product.runs = xnn_conv_taps(conv) / self->run_taps;
  self->product.run = self->run_taps * (d->input_channels / d->groups);
  XNN_TRY(xnn_lay_out_product(&self->product, &conv->op.heap));
  if (conv->transient) return xnn_ok;
  return xnn_pack_product(&conv->op, &self->product, d->weights, xnn_conv_weights(conv).weight_count, d->bias);
}

static void pack(const xnn_operator* op, const struct xnn_call* call, struct xnn_range columns, struct xnn_range) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_product* product = &((const struct xnn_direct*)conv->state)->product;
  product->arithmetic->pack(product, call->inputs[1], conv->has_bias_input ? call->inputs[2] : nullptr, columns,
                            call->workspace);
}

static struct xnn_product_block block_of(const struct xnn_conv* conv, const struct xnn_direct* self) {
  const struct xnn_product* product = &self->product;
  return (struct xnn_product_block){
      .rows = {.stride = self->patch.output_step[xnn_width],
               .row_offsets = self->row_offsets,
               .run_offsets = self->run_offsets},
      .group_stride = product->groups > 1 ? product->run * product->staged_element_size : 0,
      .post = &conv->post,
      .row_step = 1};
}

void xnn_compute_direct(const struct xnn_conv* conv, const struct xnn_direct* self, const struct xnn_call* call,
                        struct xnn_range pixels, struct xnn_range columns) {
  const struct xnn_product* product = &self->product;
  const struct xnn_patch* patch = &self->patch;
  struct xnn_product_block block = self->block;
  block.packed = conv->transient ? call->workspace : product->packed;
  block.call = call;
  block.scratch = xnn_at(call->scratch, patch->size);
  for (size_t pixel = pixels.begin; pixel < pixels.end; pixel += block.rows.count) {
    size_t first[xnn_axes] = {0, 0, pixel}, count[xnn_axes] = {1, 1, 0};
    size_t image = self->pointwise ? 0 : xnn_conv_locate(conv, pixel, first);
    if (patch->block[xnn_depth] > 1) {
      first[xnn_depth] = image;
      image = 0;
    }
    // The block grows along each axis in turn, for as long as it covers those before whole.
    block.rows.count = 1;
    for (size_t a = xnn_axes; a-- > 0;) {
      const size_t size = patch->axes[a].output, left = pixels.end - pixel;
      count[a] = xnn_min(xnn_min(size - first[a], patch->block[a]), a == xnn_width ? left : left / block.rows.count);
      block.rows.count *= count[a];
      if (count[a] != size || a == 0 || patch->block[a - 1] == 1) break;
    }
    block.rows.data = xnn_load_patch(patch, &product->stager, xnn_at(call->inputs[0], image * self->image_bytes), first,
                                     count, call->scratch);
    block.first_row = pixel;
    xnn_multiply(product, &block, columns);
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels,
                    struct xnn_range columns) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  xnn_compute_direct(conv, conv->state, call, pixels, columns);
}

// One row that is read where it lies. Such a call is short, and mostly waits for its weights.
static void compute_row(const xnn_operator* op, const struct xnn_call* call, struct xnn_range,
                        struct xnn_range columns) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_direct* self = conv->state;
  const char* packed = self->product.packed;
  XNN_UNROLL for (size_t i = 0; i < PREFETCHED_LINES; i++) __builtin_prefetch(xnn_at(packed, i * XNN_CACHE_LINE));
  struct xnn_product_block block = self->block;
  block.rows.count = 1;
  block.rows.data = call->inputs[0];
  block.packed = packed;
  block.call = call;
  block.scratch = call->scratch;
  xnn_multiply(&self->product, &block, columns);
}

static bool is_pointwise(const struct xnn_conv* conv) {
  for (size_t a = 0; a < xnn_axes; a++) {
    const struct xnn_axis* axis = &conv->axes[a];
    if (axis->kernel != 1 || axis->stride != 1 || axis->input != axis->output) return false;
  }
  return true;
}

static void choose_block(const struct xnn_conv* conv, struct xnn_direct* self) {
  struct xnn_patch* patch = &self->patch;
  const struct xnn_axis *height = &patch->axes[xnn_height], *width = &patch->axes[xnn_width];
  const size_t fresh_inputs = xnn_min(height->stride, height->kernel) * xnn_min(width->stride, width->kernel);
  const size_t rows =
      xnn_product_block_rows(&self->product, fresh_inputs * conv->d.input_channels * patch->staged_element_size);
  const size_t least_lines = height->kernel > height->stride ? MIN_STAGED_LINES : 1;
  if (self->pointwise && !patch->staged && xnn_product_columns(&self->product) == 1 &&
      self->product.scratch_per_row == 0) {
    patch->block[xnn_width] = width->output;  // Each row is read once.
    return;
  }
  if (self->pointwise || width->output > 10 * XNN_ROW_GRAIN) {
    patch->block[xnn_width] = xnn_min(width->output, rows);
    return;
  }
  const size_t lines = xnn_max(rows / width->output, least_lines);
  patch->block[xnn_width] = width->output;
  patch->block[xnn_height] = xnn_even_part(height->output, lines);
  // Small images share a block, and so a pass over the weights: they become the planes of a volume.
  const size_t images = xnn_min(lines / height->output, conv->images);
  if (images > 1 && height->output > 1 && conv->spatial_rank == 2) {
    patch->axes[xnn_depth] = (struct xnn_axis){conv->images, conv->images, 1, 1, 1, 0};
    patch->block[xnn_depth] = images;
  }
}

static xnn_result plan_offsets(struct xnn_conv* conv, struct xnn_direct* self) {
  const struct xnn_patch* patch = &self->patch;
  size_t* offsets = xnn_heap_untouched(&conv->op.plan_heap, self->product.runs, sizeof *offsets);
  XNN_ALLOCATED(offsets);
  for (size_t r = 0; r < self->product.runs; r++) {
    offsets[r] = 0;
    for (size_t a = xnn_axes, tap = r * self->run_taps; a-- > 0; tap /= conv->d.kernel[a]) {
      offsets[r] += tap % conv->d.kernel[a] * patch->tap_step[a];
    }
  }
  self->run_offsets = offsets;
  self->row_offsets = nullptr;
  if (patch->block[xnn_height] == 1) return xnn_ok;
  offsets = xnn_heap_untouched(&conv->op.plan_heap, xnn_block_outputs(patch), sizeof *offsets);
  XNN_ALLOCATED(offsets);
  xnn_patch_row_offsets(patch, offsets);
  self->row_offsets = offsets;
  return xnn_ok;
}

xnn_result xnn_plan_direct(struct xnn_conv* conv, struct xnn_direct* self, size_t pixel_stride) {
  const struct xnn_product* product = &self->product;
  struct xnn_patch* patch = &self->patch;
  const size_t pixels = xnn_conv_pixels(conv);
  *patch = xnn_conv_patch(conv, product);
  patch->pixel_stride = pixel_stride;
  self->image_bytes = pixel_stride * patch->element_size;
  for (size_t a = 0; a < xnn_axes; a++) self->image_bytes *= conv->axes[a].input;
  patch->staged |= self->run_taps > 1 && patch->pixel_stride != patch->channels;
  self->pointwise = is_pointwise(conv);
  if (self->pointwise) {
    patch->axes[xnn_depth] = patch->axes[xnn_height] = (struct xnn_axis){1, 1, 1, 1, 1, 0};
    patch->axes[xnn_width] = (struct xnn_axis){pixels, pixels, 1, 1, 1, 0};
  }
  choose_block(conv, self);
  xnn_plan_patch(patch);
  XNN_TRY(plan_offsets(conv, self));
  self->block = block_of(conv, self);

  struct xnn_plan* plan = &conv->op.plan;
  struct xnn_phase* phase = plan->phases;
  if (conv->transient) {
    plan->workspace_size = product->packed_size;
    *phase++ = (struct xnn_phase){.compute = pack,
                                  .rows = xnn_product_columns(product),
                                  .nanoseconds = xnn_time_to_move(4 * product->packed_size)};
  }
  *phase = xnn_product_phase(product, pixels, pixels * conv->d.input_channels * patch->element_size);
  phase->compute = pixels == 1 && self->pointwise && !patch->staged && !conv->transient ? compute_row : compute;
  const size_t width = patch->axes[xnn_width].output;
  phase->row_grain = !self->pointwise && patch->block[xnn_width] == width && width != pixels ? width
                     : pixels >= 8 * XNN_ROW_GRAIN                                           ? XNN_ROW_GRAIN
                                                                                             : XNN_ROW_GRAIN / 8;
  plan->scratch_size = patch->size + xnn_block_outputs(patch) * product->scratch_per_row;
  return xnn_ok;
}

static xnn_result create(struct xnn_conv* conv) { return xnn_create_direct(conv, conv->state, xnn_tiles_any); }

static xnn_result plan(struct xnn_conv* conv) {
  struct xnn_direct* self = conv->state;
  XNN_TRY(xnn_plan_direct(conv, self, conv->input_stride));
  const size_t line = self->row_offsets != nullptr ? self->patch.block[xnn_width] : 0;
  XNN_TRY(xnn_specialize_product(&conv->op, &self->product, &self->block, line, xnn_conv_pixels(conv)));
  conv->op.plan.kernel = self->product.kernel;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_direct_algorithm = {suits, sizeof(struct xnn_direct), create, plan};
