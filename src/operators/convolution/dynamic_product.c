// The dynamic arithmetic: float rows, each quantised by its own range as it is read, times integer weights.
//
// A row of a convolution is one window, so an output depends on its own inputs alone.
#include <fp16.h>

#include "src/operators/convolution/quantized_panels.h"
#include "src/operators/convolution/weights.h"

struct dynamic {
  struct xnn_quantized_panels layout;
  size_t run_pitch, length;  // Of a quantised row, in values.
  size_t block;              // Likewise. With no blocks, the length.
  size_t row_bytes;
  struct xnn_weight_format format;  // With scales that last.
};

static bool suits(const struct xnn_product* product) {
  return xnn_is_float(product->input.type) && xnn_has_integer_weights(product) &&
         (product->output.type == xnn_f32 || product->output.type == xnn_f16);
}

static xnn_result keep_scales(struct dynamic* self, const struct xnn_product* product, struct xnn_heap* heap) {
  self->format = product->weight_format;
  if (!product->transient || self->format.scales == nullptr) return xnn_ok;
  const size_t count = product->groups * product->n * (self->format.block_size != 0 ? self->layout.blocks : 1);
  XNN_ALLOCATED(self->format.scales = xnn_heap_copy(heap, self->format.scales, count, sizeof(float)));
  return xnn_ok;
}

// Converters store the scales of blocks as f16. Packed like that, they save a tenth of the bytes.
static bool has_f16_scales(const struct xnn_product* product, size_t blocks) {
  const struct xnn_weight_format* format = &product->weight_format;
  if (format->block_size == 0 || format->scales == nullptr) return false;
  for (size_t i = 0; i < product->groups * product->n * blocks; i++) {
    if (fp16_ieee_to_fp32_value(fp16_ieee_from_fp32_value(format->scales[i])) != format->scales[i]) return false;
  }
  return true;
}

static xnn_result lay_out(struct xnn_product* product, struct xnn_heap* heap) {
  const struct xnn_weight_format* format = &product->weight_format;
  struct dynamic* self = xnn_heap_zeroed(heap, 1, sizeof *self);
  XNN_ALLOCATED(self);
  product->state = self;
  const bool scattered = product->run_starts != nullptr;
  const bool nibbles = format->type == xnn_i4 && format->zero_point == 0 && !scattered;
  const struct xnn_quantized_gemm_kernels* kernels = xnn_quantized_kernels(product, nibbles);
  self->run_pitch =
      scattered ? xnn_round_up(product->run, kernels->depth * (kernels->mixes_steps ? 2 : 1)) : product->run;
  self->length = xnn_round_up(xnn_or_one(product->runs * self->run_pitch), kernels->depth * (nibbles ? 2 : 1));
  self->block = format->block_size != 0 ? format->block_size : xnn_min(self->length, XNN_MAX_EXACT_TERMS);
  self->row_bytes = xnn_round_up(self->length * 4 / kernels->depth, XNN_CACHE_LINE);
  const bool blocked = format->block_size != 0 || nibbles || self->block != self->length;
  self->layout = xnn_quantized_layout(kernels, product, blocked ? xnn_sums_in_blocks : xnn_sums_to_floats);
  if (nibbles) self->layout.bits = 4;
  self->layout.steps = self->length / kernels->depth;
  self->layout.blocks = blocked ? xnn_ceil_div(self->length, self->block) : 0;
  self->layout.has_f16_scales = nibbles && kernels->takes_f16_scales && has_f16_scales(product, self->layout.blocks);
  XNN_TRY(xnn_lay_out_quantized(&self->layout, product, heap));
  XNN_SUPPORT(self->block <= XNN_MAX_EXACT_TERMS, "weight_format.block_size is %zu; the limit is 65536", self->block);
  XNN_SUPPORT(!blocked || (self->layout.row_factor == 0 && !scattered),
              "weight_format.block_size is set or a channel has over 65536 inputs, which rules out a transposed "
              "convolution, and 8-bit weights whose zero_point is not the middle of their range");
  XNN_TRY(keep_scales(self, product, heap));

  const struct xnn_gemm_kernels* floats = product->context->kernels->gemm;
  if (product->input.type != xnn_f32) product->stager = (struct xnn_stager){floats->stage, &product->input.type, 0};
  product->staged_element_size = sizeof(float);
  product->must_stage = product->stager.convert != nullptr;
  product->scratch_per_row = self->row_bytes + 2 * XNN_CACHE_LINE;
  return xnn_ok;
}

const struct xnn_quantized_panels* xnn_dynamic_layout(const struct xnn_product* product) {
  return &((const struct dynamic*)product->state)->layout;
}

static float scale_of(const struct dynamic* self, size_t column, size_t block) {
  const struct xnn_weight_format* format = &self->format;
  if (format->scales == nullptr) return format->scale;
  return format->scales[format->block_size != 0 ? column * self->layout.blocks + block : column];
}

static void pack_whole(const struct xnn_product* product, struct xnn_panel_packer* packer) {
  const struct dynamic* self = product->state;
  const struct xnn_quantized_panels* layout = &self->layout;
  const size_t terms = product->runs * product->run;
  if (product->run_starts == nullptr || terms == 0) xnn_append_run(layout, packer, 0, terms, layout->steps);
  for (size_t r = 0; product->run_starts != nullptr && r < product->runs; r++) {
    xnn_append_run(layout, packer, product->run_starts[r], product->run, layout->steps / product->runs);
  }
  int32_t* gains = packer->header;
  float* scales = xnn_at(packer->header, packer->args.tile->nr * sizeof *gains);
  for (size_t j = 0; j < packer->args.n; j++) {
    gains[j] = -packer->sums[j] - (int32_t)terms * layout->row_factor;
    scales[j] = scale_of(self, packer->column + j, 0);
  }
}

static void pack_blocks(const struct xnn_product* product, struct xnn_panel_packer* packer) {
  const struct dynamic* self = product->state;
  const size_t terms = product->runs * product->run, nr = packer->args.tile->nr;
  double gains[XNN_MAX_PANEL_COLUMNS] = {};
  for (size_t block = 0, start = 0; start < self->length; block++, start += self->block) {
    xnn_append_run(&self->layout, packer, start, xnn_min(terms - start, self->block),
                   xnn_min(self->length - start, self->block) / self->layout.kernels->depth);
    void* scales = packer->args.to;
    for (size_t j = 0; j < nr; j++) {
      const float scale = j < packer->args.n ? scale_of(self, packer->column + j, block) : 0;
      if (self->layout.has_f16_scales) {
        ((uint16_t*)scales)[j] = fp16_ieee_from_fp32_value(scale);
      } else {
        ((float*)scales)[j] = self->layout.bits == 4 ? scale / 16 : scale;
      }
      gains[j] -= (double)scale * packer->sums[j];
      packer->sums[j] = 0;
    }
    packer->args.to = xnn_at(scales, nr * (self->layout.has_f16_scales ? 2 : 4));
  }
  for (size_t j = 0; j < nr; j++) ((float*)packer->header)[j] = (float)gains[j];
}

static void pack(const struct xnn_product* product, const void* weights, const void* bias, struct xnn_range columns,
                 void* packed) {
  const struct dynamic* self = product->state;
  for (size_t index = columns.begin; index < columns.end; index++) {
    struct xnn_panel_packer packer;
    xnn_start_panel(&self->layout, product, index, weights, packed, &packer);
    (self->layout.kind == xnn_sums_in_blocks ? pack_blocks : pack_whole)(product, &packer);
    float* biases = (float*)packer.header + 2 * packer.args.tile->nr;
    for (size_t j = 0; j < packer.args.n; j++)
      biases[j] = xnn_float_at(bias, self->format.bias_type, packer.column + j);
    xnn_end_panel(&self->layout, &packer);
  }
}

static void multiply(const struct xnn_product* product, const struct xnn_product_block* block, size_t group,
                     struct xnn_range panels) {
  static const size_t no_offset = 0;
  const struct dynamic* self = product->state;
  const struct xnn_quantized_panels* layout = &self->layout;
  const size_t count = block->rows.count;
  float* scales = xnn_at(block->scratch, count * self->row_bytes);
  int32_t *zero_points = (int32_t*)scales + count, *row_terms = zero_points + count;
  struct xnn_quantize_rows_args rows = {.a = block->rows,
                                        .runs = product->runs,
                                        .run = product->run,
                                        .run_pitch = self->run_pitch,
                                        .length = self->length,
                                        .mr = 1,
                                        .kr = 1,
                                        .tile_stride = self->row_bytes,
                                        .to = block->scratch,
                                        .scales = scales,
                                        .zero_points = zero_points};
  rows.a.data = xnn_at(rows.a.data, group * block->group_stride);
  if (product->runs == 0) memset(block->scratch, 0, count * self->row_bytes);
  layout->kernels->quantize_rows(&rows);

  struct xnn_quantized_gemm_args args = {
      .a = {.count = count, .data = block->scratch, .stride = self->row_bytes, .run_offsets = &no_offset},
      .runs = 1,
      .steps = layout->steps,
      .block_steps = self->block / layout->kernels->depth,
      .has_f16_scales = layout->has_f16_scales,
      .row_terms = layout->row_factor != 0 ? row_terms : nullptr,
      .row_scales = scales,
      .row_zero_points = zero_points,
      .epilogue = xnn_epilogue_at(xnn_bind_post(block->post, block->call, block->first_row, block->row_step), 0,
                                  group * product->n)};
  if (layout->row_factor != 0) layout->kernels->sum_rows(&args.a, 1, self->length, layout->row_factor, row_terms);
  xnn_multiply_quantized(layout, panels, xnn_packed_group(layout, product, block->packed, group), sizeof(float), &args);
}

const struct xnn_arithmetic xnn_dynamic_arithmetic = {suits, lay_out, pack, multiply, nullptr};
