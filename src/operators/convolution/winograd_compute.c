// Transforms tiles of the input, multiplies at each point, and transforms back.
//
// The transforms mix a tile's inputs, which would spread a NaN or an infinity, so a stretch of tiles whose result is
// not finite is computed again directly.
#include "src/operators/convolution/winograd.h"

// Transforms the lines of one phase of a tile row down the image, into lines `stride` apart with their padding.
static void transform_down(const struct xnn_conv* conv, const struct xnn_call* call, const struct xnn_tile_block* block,
                           size_t row, size_t phase, char* to, size_t stride) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_axis *height = &conv->axes[xnn_height], *width = &conv->axes[xnn_width];
  const size_t channels = conv->d.input_channels, pixel_bytes = channels * sizeof(float);
  const size_t input_pixel_bytes = conv->input_stride * xnn_type_size(conv->d.input.type);
  const size_t x = block->first_tile * self->form.width.outputs * width->stride,
               all = xnn_winograd_columns_read(conv, block->tiles);
  const size_t before = xnn_min(xnn_minus_or_zero(width->pad, x), all), first = xnn_minus_or_zero(x, width->pad);
  const size_t inside = xnn_min(all - before, xnn_minus_or_zero(width->input, first));
  const bool dense = conv->input_stride == channels;
  struct xnn_winograd_args args = {.points = self->form.height.points,
                                   .count = dense ? 1 : inside,
                                   .length = dense ? inside * channels : channels,
                                   .from_step = input_pixel_bytes,
                                   .to = to + before * pixel_bytes,
                                   .to_stride = stride,
                                   .to_step = pixel_bytes};
  const void* image = xnn_conv_image(conv, call, row / self->tile_rows);
  const size_t top = row % self->tile_rows * self->form.height.outputs;
  const size_t end = (xnn_min(top + self->form.height.outputs, height->output) - 1) * height->stride + height->kernel;
  bool pads = false;
  for (size_t p = 0; p < args.points; p++, to += stride) {
    const size_t line = (top + p) * height->stride + phase, y = line - height->pad;
    args.from[p] =
        line < end && y < height->input ? xnn_at(image, (y * width->input + first) * input_pixel_bytes) : self->zeros;
    pads |= args.from[p] == self->zeros;
    if (before != 0) memset(to, 0, before * pixel_bytes);
    if (before + inside != all) memset(to + (before + inside) * pixel_bytes, 0, (all - before - inside) * pixel_bytes);
  }
  const struct xnn_winograd_kernels* kernels = conv->op.kernels->winograd;
  void (*transform)(const struct xnn_winograd_args*) =
      conv->d.input.type == xnn_f16 ? kernels->input_f16 : kernels->input_f32;
  if (!pads) {
    transform(&args);
    return;
  }
  // The zeros have no gaps, however wide those of the input are.
  size_t left = args.count;
  for (args.count = 1; left != 0; left--, args.to = xnn_at(args.to, pixel_bytes)) {
    transform(&args);
    for (size_t p = 0; p < args.points; p++) {
      if (args.from[p] != self->zeros) args.from[p] = xnn_at(args.from[p], input_pixel_bytes);
    }
  }
}

// Transforms the passing line of one vertical point across the image, into line `line` of the block.
static void transform_across(const struct xnn_conv* conv, const struct xnn_call* call,
                             const struct xnn_tile_block* block, size_t line, size_t point) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_axis* axis = &self->form.width;
  const size_t channels = conv->d.input_channels, pixel_bytes = channels * sizeof(float);
  const size_t lanes = self->layout.kernels->lanes, vector_bytes = lanes * sizeof(float);
  const char* from = xnn_at(call->scratch, self->passing_at + point * self->passing_stride);
  char* to = xnn_at(call->scratch, point * axis->points * self->inputs_stride);
  struct xnn_winograd_args args = {.points = axis->points,
                                   .count = block->tiles,
                                   .length = xnn_winograd_tile_pixels(&self->form) * channels,
                                   .from_step = axis->outputs * pixel_bytes,
                                   .to = to + line * self->line_bytes,
                                   .to_stride = self->inputs_stride,
                                   .to_step = xnn_winograd_tile_pixels(&self->form) * pixel_bytes};
  // A compact product wants a tile's points interleaved, so it takes one tile at a time.
  const size_t calls = self->form.compact ? block->tiles : 1;
  for (size_t tile = 0; tile < calls; tile++, from += axis->outputs * pixel_bytes) {
    if (self->form.compact) {
      args = (struct xnn_winograd_args){.points = axis->points,
                                        .count = channels / lanes,
                                        .length = lanes,
                                        .from_step = vector_bytes,
                                        .to = to + (line * block->tiles + tile) * axis->points * pixel_bytes,
                                        .to_stride = vector_bytes,
                                        .to_step = axis->points * vector_bytes};
    }
    for (size_t p = 0; p < axis->points; p++) args.from[p] = from + p * self->form.piece * pixel_bytes;
    conv->op.kernels->winograd->input_f32(&args);
  }
}

static void transform_inputs(const struct xnn_conv* conv, const struct xnn_call* call,
                             const struct xnn_tile_block* block) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_form* form = &self->form;
  char* passing = xnn_at(call->scratch, self->passing_at);
  for (size_t line = 0; line < block->rows * form->phases; line++) {
    const size_t row = block->first_row + line / form->phases;
    char* to = xnn_at(call->scratch, line * self->line_bytes);
    if (form->width.points == 1) {
      transform_down(conv, call, block, row, line % form->phases, to, self->inputs_stride);
      continue;
    }
    transform_down(conv, call, block, row, line % form->phases, passing, self->passing_stride);
    for (size_t point = 0; point < form->height.points; point++) {
      transform_across(conv, call, block, line, point);
    }
  }
}

// Turns the sums of tile row `row` of a block into results, in the passing lines. Returns whether they are finite.
static bool transform_sums(const struct xnn_conv* conv, const struct xnn_call* call, const struct xnn_tile_block* block,
                           size_t row, size_t channels, size_t pixels) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_form* form = &self->form;
  const size_t pixel_bytes = channels * sizeof(float), piece_bytes = form->piece * pixel_bytes;
  const char* sums = xnn_at(call->scratch, self->sums_at + row * block->tiles * piece_bytes);
  struct xnn_winograd_args down = {.points = form->height.points,
                                   .outputs = form->height.outputs,
                                   .count = 1,
                                   .length = pixels * channels,
                                   .to = xnn_at(call->scratch, self->passing_at),
                                   .to_stride = self->passing_stride};
  struct xnn_winograd_args across = {.points = form->width.points,
                                     .outputs = form->width.outputs / form->piece,
                                     .count = block->tiles,
                                     .length = form->piece * channels,
                                     .from_step = piece_bytes,
                                     .to_stride = piece_bytes,
                                     .to_step = form->width.outputs * pixel_bytes};
  for (size_t i = 0; i < down.points; i++) {
    for (size_t p = 0; p < across.points; p++) across.from[p] = sums + (i * across.points + p) * self->sums_stride;
    across.to = xnn_at(call->scratch, self->passing_at + i * self->passing_stride);
    if (across.points > 1) conv->op.kernels->winograd->output(&across);
    down.from[i] = across.points > 1 ? across.to : across.from[0];
  }
  return conv->op.kernels->winograd->output(&down);
}

static void compute_column(const struct xnn_conv* conv, const struct xnn_call* call, const struct xnn_tile_block* block,
                           struct xnn_range wanted, size_t column) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_range panels = xnn_winograd_panels(&self->layout, column);
  const struct xnn_range channels = {self->layout.panels[panels.begin].column, self->layout.panels[panels.end].column};
  const size_t height = conv->axes[xnn_height].output, width = conv->axes[xnn_width].output;
  const size_t x = block->first_tile * self->form.width.outputs;
  const size_t length = xnn_min(block->tiles * self->form.width.outputs, width - x);
  struct xnn_call direct_call = *call;
  direct_call.scratch = xnn_at(call->scratch, self->direct_at);
  xnn_multiply_winograd(conv, call, block, panels);
  for (size_t r = 0; r < block->rows; r++) {
    const bool finite = transform_sums(conv, call, block, r, xnn_length(channels), length);
    const size_t row = block->first_row + r, top = row % self->tile_rows * self->form.height.outputs;
    for (size_t i = 0; i < self->form.height.outputs && top + i < height; i++) {
      const size_t first = (row / self->tile_rows * height + top + i) * width + x;
      const struct xnn_range pixels = {xnn_max(first, wanted.begin), xnn_min(first + length, wanted.end)};
      if (pixels.begin >= pixels.end) continue;
      if (!finite) {
        xnn_compute_direct(conv, &self->direct, &direct_call, pixels,
                           xnn_winograd_panels(self->direct.product.state, column));
        continue;
      }
      const float* results = xnn_at(call->scratch, self->passing_at + i * self->passing_stride);
      const struct xnn_epilogue e =
          xnn_epilogue_at(xnn_bind_post(&conv->post, call, pixels.begin, 1), 0, channels.begin);
      conv->op.kernels->winograd->finish(results + (pixels.begin - first) * xnn_length(channels),
                                         (const float*)self->direct.product.packed + channels.begin, xnn_length(pixels),
                                         xnn_length(channels), &e);
    }
  }
}

static size_t tile_row_of(const struct xnn_conv* conv, size_t pixel) {
  const struct xnn_winograd* self = conv->state;
  size_t position[xnn_axes];
  const size_t image = xnn_conv_locate(conv, pixel, position);
  return image * self->tile_rows + position[xnn_height] / self->form.height.outputs;
}

void xnn_compute_winograd(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels,
                          struct xnn_range columns) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_winograd* self = conv->state;
  const size_t end = tile_row_of(conv, pixels.end - 1) + 1;
  for (struct xnn_tile_block block = {.first_row = tile_row_of(conv, pixels.begin)}; block.first_row < end;
       block.first_row += block.rows) {
    const size_t left = end - block.first_row;
    block.rows = xnn_even_part(left, self->block_rows);
    for (block.first_tile = 0; block.first_tile < self->tiles; block.first_tile += block.tiles) {
      block.tiles = xnn_min(self->stretch, self->tiles - block.first_tile);
      transform_inputs(conv, call, &block);
      for (size_t column = columns.begin; column < columns.end; column++) {
        compute_column(conv, call, &block, pixels, column);
      }
    }
  }
}
