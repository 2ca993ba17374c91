// The weights at each point: packing them, and multiplying by them.
#include "src/operators/convolution/winograd.h"

static size_t column_bytes(const struct xnn_winograd* self, struct xnn_range panels) {
  return self->layout.panels[panels.end].offset - self->layout.panels[panels.begin].offset;
}

// Where a matrix would begin whose `panels` are those of this point.
static size_t matrix_offset(const struct xnn_winograd* self, struct xnn_range panels, size_t point) {
  return self->layout.panels[panels.begin].offset * (self->points - 1) + point * column_bytes(self, panels);
}

// Row p evaluates a filter at point p, divided by that point's distances to the other finite ones.
static void filter_matrix(struct xnn_winograd_axis axis, float matrix[][XNN_MAX_POINTS]) {
  const double near = axis.points == 4 ? 1 : XNN_NEAR_POINT;
  const double points[] = {0, near, -near, XNN_FAR_POINT, -XNN_FAR_POINT};
  memset(matrix, 0, XNN_MAX_POINTS * sizeof *matrix);
  for (size_t p = 0; p + 1 < axis.points; p++) {
    double value = 1;
    for (size_t q = 0; q + 1 < axis.points; q++) value /= q == p ? 1 : points[p] - points[q];
    for (size_t t = 0; t < axis.taps; t++, value *= points[p]) matrix[p][t] = (float)value;
  }
  matrix[axis.points - 1][axis.taps - 1] = 1;
}

// The filter transform is linear, so it can run on packed taps, in the places of the first points.
static void pack_column(const struct xnn_conv* conv, struct xnn_range panels, void* packed) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_form* form = &self->form;
  const struct xnn_convolution* d = &conv->d;
  const size_t across = form->width.points, bytes = column_bytes(self, panels);
  for (size_t i = 0; i < form->height.taps; i++) {
    for (size_t j = 0; j < form->width.taps; j++) {
      const struct xnn_product* product = &self->direct.product;
      // Only a form with one phase has a last piece that is short, so the end of each panel is what stays zero.
      const size_t x = j * form->piece;
      struct xnn_panels layout = self->layout;
      layout.run = xnn_min(layout.run, (d->kernel[xnn_width] - x) * d->input_channels);
      size_t starts[XNN_MAX_WINOGRAD_PHASES];
      for (size_t phase = 0; phase < form->phases; phase++) {
        const size_t line = i * form->phases + phase;
        starts[phase] = line < d->kernel[xnn_height] ? (line * d->kernel[xnn_width] + x) * d->input_channels : SIZE_MAX;
      }
      const struct xnn_matrix matrix = {d->weights, d->weight_format.type, product->n_stride, product->k_stride,
                                        starts};
      xnn_pack_panels(&layout, panels, &matrix, xnn_at(packed, matrix_offset(self, panels, i * across + j)));
    }
  }
  float* first = xnn_at(packed, matrix_offset(self, panels, 0) + self->layout.panels[panels.begin].offset);
  const struct xnn_winograd_kernels* kernels = conv->op.kernels->winograd;
  float matrix[XNN_MAX_POINTS][XNN_MAX_POINTS];
  for (size_t i = 0; across > 1 && i < form->height.taps; i++) {
    filter_matrix(form->width, matrix);
    kernels->filter(xnn_at(first, i * across * bytes), bytes, bytes / sizeof(float), matrix, across, form->width.taps);
  }
  filter_matrix(form->height, matrix);
  kernels->filter(first, across * bytes, across * bytes / sizeof(float), matrix, form->height.points,
                  form->height.taps);
}

static void pack(const void* state, void* packed) {
  const struct xnn_conv* conv = state;
  const struct xnn_winograd* self = conv->state;
  for (size_t c = 0; c <= self->layout.leading; c++) pack_column(conv, xnn_winograd_panels(&self->layout, c), packed);
}

xnn_result xnn_pack_winograd(struct xnn_conv* conv) {
  struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_form* form = &self->form;
  if (form->compact) {
    float matrix[XNN_MAX_POINTS][XNN_MAX_POINTS];
    filter_matrix(form->height, matrix);
    for (size_t p = 0; p < XNN_MAX_POINTS; p++) self->scales[p] = matrix[p][p <= 2 ? 0 : 2];
    self->layout = *(const struct xnn_panels*)self->direct.product.state;
    self->packed = xnn_at(self->direct.product.packed, xnn_bias_bytes(self->layout.n));
    return xnn_ok;
  }
  self->layout = (struct xnn_panels){
      .kernels = conv->op.kernels->gemm, .n = conv->d.output_channels, .runs = form->phases, .run = form->run};
  XNN_TRY(xnn_lay_out_panels(&self->layout, &conv->op.heap));
  const struct xnn_weight_source source = xnn_conv_weights(conv);
  const struct xnn_packing packing = {
      .format = "winograd",
      .sources = {{form, offsetof(struct xnn_winograd_form, compact)}, {conv->d.kernel, sizeof conv->d.kernel}},
      .size = xnn_times(self->points, xnn_panels_size(&self->layout)),
      .pack = pack,
      .state = conv};
  return xnn_acquire_packed(&conv->op, &source, packing, &self->packed);
}

struct xnn_gemm_args xnn_winograd_sample(const struct xnn_winograd* self, size_t channels) {
  return (struct xnn_gemm_args){
      .a = {.stride = self->tile_step, .row_offsets = self->row_offsets, .run_offsets = self->run_offsets},
      .initial = self->zeros,
      .epilogue = {.output_stride = channels * sizeof(float)}};
}

static void multiply_compact(const struct xnn_conv* conv, const struct xnn_call* call,
                             const struct xnn_tile_block* block, const struct xnn_panel* panel) {
  const struct xnn_winograd* self = conv->state;
  struct xnn_compact_args args = {.tiles = block->rows * block->tiles,
                                  .channels = conv->d.input_channels,
                                  .inputs = call->scratch,
                                  .inputs_stride = XNN_MAX_POINTS * self->inputs_stride,
                                  .weights = xnn_at(self->packed, panel->offset),
                                  .scales = self->scales,
                                  .sums = xnn_at(call->scratch, self->sums_at),
                                  .sums_stride = self->sums_stride};
  for (size_t i = 0; i < xnn_min(args.tiles, 64); i++) {
    const size_t y = (block->first_row + i / block->tiles) % self->tile_rows, x = block->first_tile + i % block->tiles;
    args.low_tiles |= (uint64_t)((y + 1) * self->form.height.outputs > conv->axes[xnn_height].output) << i;
    args.narrow_tiles |= (uint64_t)((x + 1) * self->form.width.outputs > conv->axes[xnn_width].output) << i;
  }
  conv->op.kernels->winograd->multiply_compact(&args);
}

void xnn_multiply_winograd(const struct xnn_conv* conv, const struct xnn_call* call, const struct xnn_tile_block* block,
                           struct xnn_range panels) {
  const struct xnn_winograd* self = conv->state;
  const struct xnn_panel* first = &self->layout.panels[panels.begin];
  if (self->form.compact) {
    multiply_compact(conv, call, block, first);
    return;
  }
  struct xnn_gemm_args args = xnn_winograd_sample(self, self->layout.panels[panels.end].column - first->column);
  args.a.count = block->rows * block->tiles * self->form.piece;
  for (size_t point = 0; point < self->points; point++) {
    const size_t sums = self->sums_at + point * self->sums_stride - first->column * sizeof(float);
    args.a.data = xnn_at(call->scratch, point * self->inputs_stride);
    args.weights = xnn_at(self->packed, matrix_offset(self, panels, point));
    args.epilogue.output = xnn_at(call->scratch, sums);
    xnn_multiply_panels(&self->layout, panels, &args, nullptr);
  }
}
