// Which form of Winograd's algorithm, if any, beats the direct product.
#include "src/operators/convolution/winograd.h"

// The model counts in multiply-add instructions, and reads no cache size: the descriptor alone must decide the bits.
#define USUAL_SIZE 32
#define STORE_COST 3.0F     // Of a vector that a transform writes.
#define CALL_COST 150.0F    // Of a product, or of a pass over a line.
#define L2_BYTES (1 << 19)  // Weights beyond this are fetched anew for each image,
#define L3_BYTES (1 << 22)  // and beyond this from memory.
#define L3_COST_OF_BYTE 0.12F
#define MEMORY_COST_OF_BYTE 0.35F
#define COMPACT_STEP_COST 205.0F  // Of one input channel at all points.
#define NEEDED_GAIN(lanes) ((lanes) == 8 ? 1.08F : 1.15F)

static size_t output_size(const struct xnn_conv* conv, size_t axis) {
  const size_t expected = xnn_conv_expected_output(conv, axis);
  return expected != 0 ? expected : USUAL_SIZE;
}

// Fetching mostly overlaps multiplying.
static float with_fetching(const struct xnn_conv* conv, float multiplying, size_t weights) {
  const float bytes = (float)weights * sizeof(float), lanes = (float)conv->op.kernels->gemm->lanes;
  const float cost_of_byte = bytes > L3_BYTES ? MEMORY_COST_OF_BYTE : bytes > L2_BYTES ? L3_COST_OF_BYTE : 0;
  // Processors with 8 lanes multiply as often as those with 16; narrower vectors come with slower memory.
  const float fetching = bytes * cost_of_byte * (lanes < 8 ? 16 / lanes : 1);
  return fmaxf(multiplying, fetching) + fminf(multiplying, fetching) / 4;
}

static float compact_cost(const struct xnn_conv* conv, size_t tiles) {
  const size_t filters = conv->d.input_channels * conv->d.output_channels;
  const float steps =
      (float)xnn_ceil_div(tiles, XNN_COMPACT_TILES) * (float)filters / (float)conv->op.kernels->gemm->lanes;
  return with_fetching(conv, steps * COMPACT_STEP_COST, 9 * filters);
}

static float product_cost(const struct xnn_conv* conv, size_t matrices, size_t rows, size_t runs, size_t run) {
  const struct xnn_panels layout = {
      .kernels = conv->op.kernels->gemm, .n = conv->d.output_channels, .runs = runs, .run = run};
  const float multiplying = (float)matrices * ((float)rows * xnn_panels_cost(&layout) + CALL_COST);
  return with_fetching(conv, multiplying, matrices * runs * run * layout.n);
}

static float form_cost(const struct xnn_conv* conv, const struct xnn_winograd_form* form) {
  const struct xnn_convolution* d = &conv->d;
  const size_t lanes = conv->op.kernels->gemm->lanes, width = output_size(conv, xnn_width);
  const size_t tile_rows = xnn_ceil_div(output_size(conv, xnn_height), form->height.outputs);
  const size_t tiles = xnn_ceil_div(width, form->width.outputs), points = form->height.points * form->width.points;
  const float input_vectors = (float)xnn_ceil_div(d->input_channels, lanes);
  const float output_vectors = (float)xnn_ceil_div(d->output_channels, lanes);
  const float lines = (float)(form->height.points * form->phases);
  float stores =
      lines * (float)(width * d->stride[xnn_width] + d->kernel[xnn_width]) * (float)d->input_channels / (float)lanes +
      (float)(form->height.outputs * width) * (output_vectors + (float)d->output_channels / (float)lanes);
  if (form->width.points > 1) {
    stores += (float)tiles * (lines * (float)(form->width.points * xnn_winograd_tile_pixels(form)) * input_vectors +
                              (float)(form->height.points * form->width.outputs) * output_vectors);
  }
  return (form->compact ? compact_cost(conv, tile_rows * tiles)
                        : product_cost(conv, points, tile_rows * tiles * form->piece, form->phases, form->run)) +
         (float)tile_rows * (stores * STORE_COST + 2 * lines * CALL_COST);
}

static bool is_possible(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const enum xnn_type types[] = {d->input.type, d->weight_format.type, d->output.type};
  for (size_t i = 0; i < XNN_COUNT(types); i++) {
    if (types[i] != xnn_f32 && types[i] != xnn_f16) return false;
  }
  return conv->spatial_rank == 2 && !conv->transposed && !conv->transient && d->groups == 1 &&
         d->dilation[xnn_height] == 1 && d->dilation[xnn_width] == 1 && d->kernel[xnn_height] > d->stride[xnn_height] &&
         d->stride[xnn_height] <= XNN_MAX_WINOGRAD_PHASES && d->kernel[xnn_width] >= d->stride[xnn_width];
}

static bool can_be_compact(const struct xnn_conv* conv, const struct xnn_winograd_form* form) {
  const size_t lanes = conv->op.kernels->gemm->lanes;
  return conv->op.kernels->winograd->multiply_compact != nullptr && form->phases == 1 && form->height.taps == 3 &&
         form->width.taps == 3 && form->height.points * form->width.points == 36 &&
         conv->d.input_channels % lanes == 0 && conv->d.output_channels % lanes == 0 &&
         36 * sizeof(float) * conv->d.input_channels * conv->d.output_channels > L3_BYTES;
}

static void keep_cheaper(const struct xnn_conv* conv, struct xnn_winograd_form form, struct xnn_winograd_form* best,
                         float* least) {
  const float cost = form_cost(conv, &form);
  if (cost < *least) {
    *least = cost;
    *best = form;
  }
}

bool xnn_choose_winograd(const struct xnn_conv* conv, struct xnn_winograd_form* best) {
  if (!is_possible(conv)) return false;
  const struct xnn_convolution* d = &conv->d;
  const size_t phases = d->stride[xnn_height], taps = xnn_ceil_div(d->kernel[xnn_height], phases);
  const size_t kernel_width = d->kernel[xnn_width], line = kernel_width * d->input_channels;
  const size_t lanes = conv->op.kernels->gemm->lanes,
               pixels = output_size(conv, xnn_height) * output_size(conv, xnn_width);
  const bool paired = xnn_low_precision_gemm(conv->op.context, d->input.type, d->output_channels, line) != nullptr;
  const float direct =
      product_cost(conv, 1, pixels, d->kernel[xnn_height], paired ? line / 2 : line) / NEEDED_GAIN(lanes);
  // Pieces have been timed only with 8 lanes.
  const bool may_cut =
      lanes == 8 && d->input_channels >= lanes && phases == 1 && d->stride[xnn_width] == 1 && kernel_width >= 6;
  float least = direct;
  for (size_t down = 4; down <= 6; down += 2) {
    for (size_t across = 1; across <= 6 && taps < down; across += across == 1 ? 3 : 2) {
      struct xnn_winograd_form form = {{down, taps, down - taps + 1}, {1, 1, 1}, phases, line, 1, false};
      for (size_t pieces = 3; across == 6 && may_cut && pieces <= 4; pieces++) {
        const size_t piece = xnn_ceil_div(kernel_width, pieces), count = xnn_ceil_div(kernel_width, piece);
        const struct xnn_winograd_axis width = {across, count, (across - count + 1) * piece};
        keep_cheaper(conv, (struct xnn_winograd_form){form.height, width, 1, piece * d->input_channels, piece, false},
                     best, &least);
      }
      if (across > 1) {
        if (d->stride[xnn_width] != 1 || kernel_width == 1 || kernel_width >= across) continue;
        form.width = (struct xnn_winograd_axis){across, kernel_width, across - kernel_width + 1};
        form.run = d->input_channels;
      }
      keep_cheaper(conv, form, best, &least);
      form.compact = true;
      if (can_be_compact(conv, &form)) keep_cheaper(conv, form, best, &least);
    }
  }
  return least < direct;
}
