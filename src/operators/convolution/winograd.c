// Creates and plans a convolution by Winograd's algorithm.
#include "src/operators/convolution/winograd.h"

#include <stdio.h>

#include "src/runtime/cpu.h"

#define MAX_STRETCH 384  // Tiles of one row that are transformed at once.

static bool suits(const struct xnn_conv* conv) {
  struct xnn_winograd_form form;
  return xnn_choose_winograd(conv, &form);
}

static xnn_result create(struct xnn_conv* conv) {
  struct xnn_winograd* self = conv->state;
  xnn_choose_winograd(conv, &self->form);
  self->points = self->form.height.points * self->form.width.points;
  XNN_TRY(xnn_create_direct(conv, &self->direct, self->form.compact ? xnn_tiles_one_vector : xnn_tiles_f32));
  return xnn_pack_winograd(conv);
}

static size_t transformed_bytes(const struct xnn_conv* conv) {
  const struct xnn_winograd* self = conv->state;
  return self->points * self->form.phases * self->form.run * self->layout.n * sizeof(float);
}

static void choose_block(const struct xnn_conv* conv, struct xnn_winograd* self, size_t widest_column) {
  self->tile_rows = xnn_ceil_div(conv->axes[xnn_height].output, self->form.height.outputs);
  self->tiles = xnn_ceil_div(conv->axes[xnn_width].output, self->form.width.outputs);
  const size_t piece = self->form.piece;
  const size_t tile_bytes = self->points * sizeof(float) * (self->form.phases * conv->d.input_channels + widest_column);
  // Weights that stay in cache leave it little room for tiles. The others are fetched once a block, so it is large.
  const size_t weight_bytes = transformed_bytes(conv), l2 = xnn_cpu()->l2_bytes;
  // With 8 lanes, L2 keeps up with the multipliers, and longer products gain more.
  const size_t least = self->layout.kernels->lanes == 8 ? 48 : 12;
  const size_t tiles = weight_bytes > l2 * 3 / 4 ? 64 : xnn_max(least, xnn_min(l2 / 8 / tile_bytes, 48));
  const size_t longest = xnn_max(XNN_ROW_GRAIN, xnn_min((1 << 18) / tile_bytes, MAX_STRETCH));
  self->stretch = xnn_even_part(self->tiles, longest / piece);
  if (self->stretch < self->tiles && piece == 1) self->stretch = xnn_round_up(self->stretch, 12);
  self->block_rows = self->stretch < self->tiles
                         ? 1
                         : xnn_min(xnn_or_one(tiles / self->tiles / piece), conv->images * self->tile_rows);
}

static xnn_result plan_tables(struct xnn_conv* conv, struct xnn_winograd* self) {
  const size_t piece = self->form.piece, length = self->stretch * piece;
  const size_t rows = self->block_rows * length, phases = self->form.phases;
  const size_t step = self->tile_step = conv->axes[xnn_width].stride * conv->d.input_channels * sizeof(float);
  size_t* offsets = xnn_heap_untouched(&conv->op.plan_heap, rows + phases, sizeof *offsets);
  XNN_ALLOCATED(offsets);
  for (size_t i = 0; i < rows; i++) {
    const size_t pixel = i % length / piece * xnn_winograd_tile_pixels(&self->form) + i % piece;
    offsets[i] = i / length * phases * self->line_bytes + pixel * step;
  }
  for (size_t phase = 0; phase < phases; phase++) offsets[rows + phase] = phase * self->line_bytes;
  const bool evenly_spaced = self->block_rows == 1 || phases * self->line_bytes == self->stretch * step;
  self->row_offsets = evenly_spaced && piece == 1 ? nullptr : offsets;
  self->run_offsets = offsets + rows;
  const size_t line =
      xnn_min(xnn_winograd_columns_read(conv, self->stretch), conv->axes[xnn_width].input) * conv->d.input_channels;
  XNN_ALLOCATED(self->zeros = xnn_heap_zeroed(&conv->op.plan_heap, xnn_max(line, xnn_bias_bytes(self->layout.n) / 4),
                                              sizeof(float)));
  return xnn_ok;
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range pixels) {
  const struct xnn_winograd* self = ((const struct xnn_conv*)op)->state;
  return xnn_conv_reads_tiles(op, input, pixels, self->form.height.outputs);
}

static xnn_result plan(struct xnn_conv* conv) {
  struct xnn_winograd* self = conv->state;
  const struct xnn_winograd_form* form = &self->form;
  XNN_TRY(xnn_plan_direct(conv, &self->direct, conv->input_stride));
  const size_t widest_column = self->layout.n - self->layout.panels[self->layout.leading].column;
  const size_t input_bytes = conv->d.input_channels * sizeof(float), output_bytes = widest_column * sizeof(float);
  choose_block(conv, self, widest_column);
  self->line_bytes = (form->width.points > 1 ? self->stretch * xnn_winograd_tile_pixels(form)
                                             : xnn_winograd_columns_read(conv, self->stretch)) *
                     input_bytes;
  self->inputs_stride = xnn_spaced(self->block_rows * form->phases * self->line_bytes);
  self->sums_stride = xnn_spaced(self->block_rows * self->stretch * form->piece * output_bytes);
  self->passing_stride = xnn_spaced(xnn_max(xnn_winograd_columns_read(conv, self->stretch) * input_bytes,
                                            self->stretch * form->width.outputs * output_bytes));
  self->sums_at = self->points * self->inputs_stride;
  self->passing_at = self->sums_at + self->points * self->sums_stride;
  self->direct_at = self->passing_at + XNN_MAX_POINTS * self->passing_stride + XNN_CACHE_LINE;
  XNN_TRY(plan_tables(conv, self));

  struct xnn_plan* plan = &conv->op.plan;
  const size_t rows = conv->images * self->tile_rows * self->tiles * form->piece,
               weight_bytes = transformed_bytes(conv);
  plan->phases[0] = (struct xnn_phase){
      .compute = xnn_compute_winograd,
      .rows = xnn_conv_pixels(conv),
      .columns = self->layout.leading + 1,
      .row_grain = conv->axes[xnn_width].output * form->height.outputs,
      .prefer_columns = rows <= 64 && weight_bytes > xnn_cpu()->l2_bytes,
      .nanoseconds = xnn_time_to_compute(0.6 * (double)rows * (double)weight_bytes) + xnn_time_to_move(weight_bytes)};
  plan->phases[0].coarse = plan->phases[0].prefer_columns;  // Each column part transforms the same inputs.
  plan->scratch_size += self->direct_at;
  plan->reads = reads;
  // Generated kernels have one output stride, so they serve where all work columns are equally wide.
  if (!form->compact && (self->layout.leading == 0 || widest_column == self->layout.panels->tile->nr)) {
    const struct xnn_gemm_args sample = xnn_winograd_sample(self, widest_column);
    const size_t line = form->piece > 1 ? form->piece : self->row_offsets != nullptr ? self->stretch : 0;
    XNN_TRY(xnn_specialize_panels(&conv->op, &self->layout, &sample, line, rows * self->points));
  }
  (void)snprintf(self->name, sizeof self->name, "%s winograd %zux%zu",
                 form->compact ? "compact" : xnn_panels_kernel(&self->layout), form->height.outputs,
                 form->width.outputs);
  plan->kernel = self->name;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_winograd_algorithm = {suits, sizeof(struct xnn_winograd), create, plan};
