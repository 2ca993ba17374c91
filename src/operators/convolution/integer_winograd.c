// 8-bit 3x3 convolution by Winograd's algorithm, with the same bytes as the direct product.
#include "src/params/integer_winograd.h"

#include <stdlib.h>

#include "src/operators/convolution/integer_weights.h"
#include "src/operators/convolution/quantized_panels.h"
#include "src/params/convert.h"
#include "src/runtime/cpu.h"

// In vector instructions for one vector of output channels: of a tile's transforms, and of a tap of one channel.
#define OUTPUT_COST 450
#define INPUT_COST 200  // For as many input channels.
#define DIRECT_COST 0.95F
#define USUAL_SIZE 32
#define BLOCK_TILES 32
#define FEW_PIXELS 1024
#define CACHED_BYTES (1 << 19)  // Larger weights must serve at least
#define LEAST_TILES 9           // this many tiles, to be worth four times their memory.

struct integer_winograd {
  const char* packed;
  size_t panels, point_bytes, panel_bytes;
  bool overflows;

  struct xnn_patch patch;               // Its outputs are tiles.
  struct xnn_tile_values inputs, sums;  // Without their data, which follow the patch in scratch.
};

static size_t tiles_along(size_t pixels) { return xnn_ceil_div(pixels, XNN_TILE_SIZE); }

static bool is_faster(const struct xnn_conv* conv) {
  const size_t height = xnn_conv_expected_output(conv, xnn_height), width = xnn_conv_expected_output(conv, xnn_width);
  const bool is_known = height != 0 && width != 0;
  const float pixels = is_known ? (float)height * (float)width : USUAL_SIZE * USUAL_SIZE;
  const float tiles = is_known ? (float)tiles_along(height) * (float)tiles_along(width) : pixels / 16;
  const size_t nr = conv->op.kernels->integer_winograd->nr;
  const float k = (float)conv->d.input_channels, n = (float)conv->d.output_channels;
  if (tiles < LEAST_TILES && XNN_TILE_POINTS * sizeof(int16_t) * k * n > CACHED_BYTES) return false;
  const float outputs = (float)xnn_round_up(conv->d.output_channels, nr) * (XNN_TILE_POINTS * k + OUTPUT_COST);
  const float inputs = (float)xnn_round_up(conv->d.input_channels, nr) * INPUT_COST;
  return fmaxf(tiles, 4) * (outputs + inputs) < pixels * n * 9 * k * DIRECT_COST;
}

// A centred input is at most 128.
static bool results_fit(const struct xnn_convolution* d) {
  const size_t depth = 9 * d->input_channels, limit = (1 << (XNN_TILE_RESULT_BITS - 1)) / 128;
  for (size_t channel = 0; depth * UINT8_MAX >= limit && channel < d->output_channels; channel++) {
    size_t total = 0;
    for (size_t k = 0; k < depth; k++) total += (size_t)abs(xnn_integer_weight(d, depth, channel, k));
    if (total >= limit) return false;
  }
  return true;
}

static bool suits(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_product product = xnn_conv_product(conv);
  for (size_t a = xnn_height; a <= xnn_width; a++) {
    if (d->kernel[a] != 3 || d->stride[a] != 1 || d->dilation[a] != 1) return false;
  }
  return conv->op.kernels->quantized_gemm->depth == 2 && xnn_quantized_arithmetic.suits(&product) &&
         xnn_is_8_bit(d->output.type) && conv->spatial_rank == 2 && !conv->transient && d->groups == 1 &&
         d->input_channels % 2 == 0 && 9 * d->input_channels <= XNN_MAX_EXACT_TERMS && is_faster(conv) &&
         results_fit(d);
}

static float factor_of(const struct xnn_convolution* d, size_t channel) {
  const struct xnn_weight_format* format = &d->weight_format;
  return xnn_sum_factor(d->input, format->scales != nullptr ? format->scales[channel] : format->scale, d->output);
}

static void pack_panel(const struct xnn_conv* conv, size_t column, char* panel) {
  const struct integer_winograd* self = conv->state;
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_product product = xnn_conv_product(conv);
  const struct xnn_quantized_panels layout =
      xnn_quantized_layout(conv->op.kernels->quantized_gemm, &product, xnn_sums_to_bytes);
  const size_t nr = conv->op.kernels->integer_winograd->nr, depth = 9 * d->input_channels;
  int32_t sums[XNN_MAX_PANEL_COLUMNS] = {};
  uint32_t* header = memset(panel, 0, xnn_tile_fields * nr * sizeof *header);
  char* points = (char*)(header + xnn_tile_fields * nr);
  struct xnn_quantized_pack_args args = {.tile = &(struct xnn_quantized_tile){.bits = 16, .nr = nr},
                                         .from = d->weights,
                                         .type = d->weight_format.type,
                                         .offset = layout.offset,
                                         .first = column * product.n_stride,
                                         .n = xnn_min(d->output_channels - column, nr),
                                         .run = d->input_channels,
                                         .n_stride = product.n_stride,
                                         .k_stride = product.k_stride,
                                         .steps = d->input_channels / 2,
                                         .sums = sums};
  for (size_t tap = 0; tap < 9; tap++, args.first += args.run * args.k_stride) {
    args.to = points + tap * self->point_bytes;
    layout.kernels->pack(&args);
  }
  conv->op.kernels->integer_winograd->filter(points, self->point_bytes, (int16_t)layout.row_factor);
  const int32_t off_centre = d->input.zero_point + xnn_sign_flip(d->input.type) - 128;
  for (size_t j = 0; j < args.n; j++, column++) {
    const float factor = factor_of(d, column);
    const int32_t bias = d->bias != nullptr ? xnn_safe_bias(((const int32_t*)d->bias)[column], depth, factor) : 0;
    const int32_t centre = off_centre * (sums[j] + (int32_t)depth * layout.row_factor);
    header[xnn_tile_centre * nr + j] = (uint32_t)centre;
    header[xnn_tile_bias * nr + j] = (uint32_t)bias - (uint32_t)centre;
    memcpy(&header[xnn_tile_factor * nr + j], &factor, sizeof factor);
  }
}

static void pack(const void* state, void* packed) {
  const struct xnn_conv* conv = state;
  const struct integer_winograd* self = conv->state;
  for (size_t p = 0; p < self->panels; p++) {
    pack_panel(conv, p * conv->op.kernels->integer_winograd->nr, xnn_at(packed, p * self->panel_bytes));
  }
}

static xnn_result create(struct xnn_conv* conv) {
  struct integer_winograd* self = conv->state;
  const struct xnn_integer_winograd_kernels* kernels = conv->op.kernels->integer_winograd;
  self->panels = xnn_ceil_div(conv->d.output_channels, kernels->nr);
  self->point_bytes = conv->d.input_channels * kernels->nr * sizeof(int16_t);
  self->panel_bytes = xnn_tile_fields * kernels->nr * sizeof(int32_t) + XNN_TILE_POINTS * self->point_bytes;
  for (size_t j = 0; j < conv->d.output_channels; j++) self->overflows |= xnn_factor_overflows(factor_of(&conv->d, j));
  const struct xnn_weight_source source = xnn_conv_weights(conv);
  const struct xnn_packing packing = {.format = kernels->name,
                                      .sources = {{&conv->d.input_channels, sizeof(size_t)}},
                                      .size = xnn_times(self->panels, self->panel_bytes),
                                      .pack = pack,
                                      .state = conv};
  return xnn_acquire_packed(&conv->op, &source, packing, (const void**)&self->packed);
}

// Tiles of one image, and the lines of it that are wanted.
struct block {
  size_t image, first[xnn_axes], count[xnn_axes];
  struct xnn_range lines;
};

static struct xnn_tile_values in_row(struct xnn_tile_values values, const struct block* block, size_t row) {
  values.data += row * block->count[xnn_width] * values.tile_stride;
  return values;
}

static void compute_block(const struct xnn_conv* conv, const struct xnn_call* call, const struct block* block,
                          struct xnn_range panels) {
  const struct integer_winograd* self = conv->state;
  const struct xnn_integer_winograd_kernels* kernels = conv->op.kernels->integer_winograd;
  const struct xnn_stager stager = {conv->op.kernels->quantized_gemm->stage, &conv->d.input, 0};
  const size_t rows = block->count[xnn_height], tiles = block->count[xnn_width], width = conv->axes[xnn_width].output;
  struct xnn_tile_values inputs = self->inputs, sums = self->sums;
  inputs.data = xnn_at(call->scratch, self->patch.size);
  sums.data = inputs.data + XNN_TILE_POINTS * inputs.point_stride;
  const char* patch = xnn_load_patch(&self->patch, &stager, xnn_conv_image(conv, call, block->image), block->first,
                                     block->count, call->scratch);
  for (size_t r = 0; r < rows; r++, patch += self->patch.output_step[xnn_height]) {
    kernels->input(patch, self->patch.tap_step[xnn_height], conv->d.input_channels, tiles, in_row(inputs, block, r));
  }

  const size_t x = block->first[xnn_width] * XNN_TILE_SIZE, top = block->first[xnn_height] * XNN_TILE_SIZE;
  const size_t origin = block->image * conv->axes[xnn_height].output * width + x;
  const struct xnn_range columns = {panels.begin * kernels->nr,
                                    xnn_min(panels.end * kernels->nr, conv->d.output_channels)};
  struct xnn_tile_row row = {.pixels = xnn_min(tiles * XNN_TILE_SIZE, width - x),
                             .pixel_stride = conv->post.output_stride,
                             .line_stride = width * conv->post.output_stride,
                             .requantization = conv->post.bytes.requantization};
  row.requantization.overflows = self->overflows;
  for (size_t p = panels.begin; p < panels.end; p++) {
    row.panel = self->packed + p * self->panel_bytes;
    row.columns = xnn_min(columns.end - p * kernels->nr, kernels->nr);
    kernels->multiply(inputs, rows * tiles, conv->d.input_channels / 2,
                      xnn_at(row.panel, xnn_tile_fields * kernels->nr * sizeof(int32_t)), sums);
    for (size_t r = 0, y = top; r < rows; r++, y += XNN_TILE_SIZE) {
      row.sums = in_row(sums, block, r);
      row.lines =
          (struct xnn_range){xnn_minus_or_zero(block->lines.begin, y), xnn_min(block->lines.end - y, XNN_TILE_SIZE)};
      row.output = xnn_at(call->output, (origin + y * width) * row.pixel_stride + p * kernels->nr);
      kernels->output(&row);
    }
  }
  const size_t end = xnn_min(top + rows * XNN_TILE_SIZE, block->lines.end);
  for (size_t y = xnn_max(top, block->lines.begin); y < end; y++) {
    xnn_finish_bytes(conv->op.kernels, &conv->post, call, origin + y * width, 1, row.pixels, columns);
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels,
                    struct xnn_range panels) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_patch* patch = &((const struct integer_winograd*)conv->state)->patch;
  const size_t height = conv->axes[xnn_height].output, width = conv->axes[xnn_width].output;
  const size_t begin = pixels.begin / width, end = pixels.end / width;
  for (struct block block = {.image = begin / height, .count = {1}}; block.image * height < end; block.image++) {
    const size_t top = block.image * height;
    block.lines = (struct xnn_range){xnn_minus_or_zero(begin, top), xnn_min(end - top, height)};
    size_t *row = &block.first[xnn_height], *tile = &block.first[xnn_width];
    for (*row = block.lines.begin / XNN_TILE_SIZE; *row < tiles_along(block.lines.end);
         *row += block.count[xnn_height]) {
      block.count[xnn_height] = xnn_even_part(tiles_along(block.lines.end) - *row, patch->block[xnn_height]);
      for (*tile = 0; *tile < tiles_along(width); *tile += block.count[xnn_width]) {
        block.count[xnn_width] = xnn_min(tiles_along(width) - *tile, patch->block[xnn_width]);
        compute_block(conv, call, &block, panels);
      }
    }
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range pixels) {
  return xnn_conv_reads_tiles(op, input, pixels, XNN_TILE_SIZE);
}

static struct xnn_tile_values values_of(size_t tiles, size_t tile_bytes) {
  return (struct xnn_tile_values){nullptr, tile_bytes, xnn_spaced((tiles + XNN_SPARE_TILES) * tile_bytes)};
}

static xnn_result plan(struct xnn_conv* conv) {
  struct integer_winograd* self = conv->state;
  const struct xnn_integer_winograd_kernels* kernels = conv->op.kernels->integer_winograd;
  struct xnn_patch* patch = &self->patch;
  *patch = xnn_conv_patch(
      conv, &(struct xnn_product){.input = conv->d.input, .staged_element_size = sizeof(int16_t), .must_stage = true});
  for (size_t a = xnn_height; a <= xnn_width; a++) {
    const struct xnn_axis* axis = &conv->axes[a];
    patch->axes[a] =
        (struct xnn_axis){axis->input, tiles_along(axis->output), XNN_TILE_REACH, XNN_TILE_SIZE, 1, axis->pad};
  }
  const size_t weight_bytes = self->panels * self->panel_bytes, across = patch->axes[xnn_width].output;
  patch->block[xnn_width] = xnn_even_part(across, BLOCK_TILES);
  patch->block[xnn_height] = xnn_min(xnn_or_one(BLOCK_TILES / across), patch->axes[xnn_height].output);
  xnn_plan_patch(patch);
  const size_t block = xnn_block_outputs(patch), pixels = xnn_conv_pixels(conv);
  self->inputs = values_of(block, xnn_round_up(conv->d.input_channels, kernels->nr) * sizeof(int16_t));
  self->sums = values_of(block, kernels->nr * sizeof(int32_t));

  struct xnn_plan* plan = &conv->op.plan;
  // Each column part transforms the same inputs, which costs little only beside large weights.
  const bool by_columns = weight_bytes > xnn_cpu()->l2_bytes && pixels <= FEW_PIXELS;
  plan->phases[0] =
      (struct xnn_phase){.compute = compute,
                         .rows = pixels,
                         .columns = self->panels,
                         .row_grain = conv->axes[xnn_width].output * XNN_TILE_SIZE,
                         .prefer_columns = by_columns,
                         .coarse = by_columns,
                         .nanoseconds = xnn_time_to_compute(plan->operations / 4) + xnn_time_to_move(weight_bytes)};
  plan->scratch_size = patch->size + XNN_TILE_POINTS * (self->inputs.point_stride + self->sums.point_stride);
  plan->reads = reads;
  plan->kernel = kernels->name;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_integer_winograd_algorithm = {suits, sizeof(struct integer_winograd), create, plan};
