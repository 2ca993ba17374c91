// The static 8-bit arithmetic, to 8 bits or to the raw sums as i32.
//
// With rows a, their zero point z, packed weights w and the layout's row factor f, a sum is that of (a - z) * (w + f).
// The tiles add up a * w; the rest is a term of the column, which joins the bias, and f times the sum of the row.
#include "src/operators/convolution/outliers.h"
#include "src/params/convert.h"

struct quantized {
  struct xnn_quantized_panels layout;
  size_t steps;        // Of a run.
  int32_t zero_point;  // Of the staged rows.
  const float* factors;
  size_t factor_step;  // 0 if one serves all columns.
  bool overflows;
};

static bool suits(const struct xnn_product* product) {
  return xnn_is_8_bit(product->input.type) && xnn_has_integer_weights(product) &&
         (xnn_is_8_bit(product->output.type) || product->output.type == xnn_i32) &&
         product->weight_format.block_size == 0;
}

static xnn_result find_factors(struct quantized* self, const struct xnn_product* product, struct xnn_heap* heap) {
  const struct xnn_weight_format* format = &product->weight_format;
  self->factor_step = format->scales != nullptr ? 1 : 0;
  const size_t count = format->scales != nullptr ? product->groups * product->n : 1;
  float* factors = xnn_heap_zeroed(heap, count, sizeof *factors);
  XNN_ALLOCATED(factors);
  for (size_t j = 0; product->output.type != xnn_i32 && j < count; j++) {
    factors[j] = xnn_sum_factor(product->input, format->scales ? format->scales[j] : format->scale, product->output);
    self->overflows |= xnn_factor_overflows(factors[j]);
  }
  self->factors = factors;
  return xnn_ok;
}

static bool keeps_nibbles(const struct xnn_product* product) {
  return product->weight_format.type == xnn_i4 && product->weight_format.zero_point == 0 &&
         product->output.type != xnn_i32 && xnn_has_few_rows(product) && product->runs == 1 && product->run % 8 == 0 &&
         product->run <= XNN_MAX_EXACT_TERMS;
}

static xnn_result lay_out(struct xnn_product* product, struct xnn_heap* heap) {
  const struct xnn_quantized_gemm_kernels* kernels = xnn_quantized_kernels(product, keeps_nibbles(product));
  struct quantized* self = xnn_heap_zeroed(heap, 1, sizeof *self);
  XNN_ALLOCATED(self);
  product->state = self;
  self->steps = product->runs != 0 ? xnn_ceil_div(product->run, kernels->depth) : 1;
  const int32_t flip = xnn_sign_flip(product->input.type) - xnn_sign_flip(kernels->input_type);
  self->zero_point = kernels->depth == 4 ? product->input.zero_point + flip : 0;
  self->layout =
      xnn_quantized_layout(kernels, product, product->output.type == xnn_i32 ? xnn_sums_to_floats : xnn_sums_to_bytes);
  self->layout.runs = xnn_or_one(product->runs);
  self->layout.steps = self->layout.runs * self->steps;
  if (self->layout.kind == xnn_sums_to_bytes) XNN_TRY(xnn_find_outliers(&self->layout, product, heap));
  if (keeps_nibbles(product)) self->layout.bits = 4;
  XNN_TRY(xnn_lay_out_quantized(&self->layout, product, heap));
  XNN_TRY(find_factors(self, product, heap));

  product->staged_element_size = 4 / kernels->depth;
  product->stager = (struct xnn_stager){kernels->stage, &product->input, (uint8_t)self->zero_point};
  // The last step of a run may read past it, which only staged rows allow.
  product->must_stage = kernels->depth != 4 || product->input.type != kernels->input_type || product->run % 4 != 0;
  product->scratch_per_row = self->layout.row_factor != 0 ? XNN_CACHE_LINE : 0;
  return xnn_ok;
}

static void pack(const struct xnn_product* product, const void* weights, const void* bias, struct xnn_range columns,
                 void* packed) {
  const struct quantized* self = product->state;
  const size_t terms = product->runs * product->run;
  for (size_t index = columns.begin; index < columns.end; index++) {
    struct xnn_panel_packer packer;
    xnn_start_panel(&self->layout, product, index, weights, packed, &packer);
    for (size_t r = 0; r < product->runs; r++) {
      const size_t start = product->run_starts != nullptr ? product->run_starts[r] : r * product->run;
      xnn_append_run(&self->layout, &packer, start, product->run, self->steps);
    }
    if (product->runs == 0) xnn_append_run(&self->layout, &packer, 0, 0, 1);
    if (self->layout.outliers != 0) xnn_append_outliers(&self->layout, &packer);
    uint32_t* first_terms = packer.header;
    float* factors = xnn_at(packer.header, packer.args.tile->nr * sizeof *first_terms);
    for (size_t j = 0, column = packer.column; j < packer.args.n; j++, column++) {
      factors[j] = self->factors[column * self->factor_step];
      const uint32_t sum = (uint32_t)packer.sums[j] + (uint32_t)terms * (uint32_t)self->layout.row_factor;
      const int32_t given = bias != nullptr ? xnn_safe_bias(((const int32_t*)bias)[column], terms, factors[j]) : 0;
      first_terms[j] = (uint32_t)given - (uint32_t)self->zero_point * sum;
    }
    xnn_end_panel(&self->layout, &packer);
  }
}

static void multiply(const struct xnn_product* product, const struct xnn_product_block* block, size_t group,
                     struct xnn_range panels) {
  static const size_t zeros[1];
  const struct quantized* self = product->state;
  const struct xnn_quantized_panels* layout = &self->layout;
  const struct xnn_post* post = block->post;
  const size_t size = layout->kind == xnn_sums_to_bytes ? 1 : sizeof(int32_t), column = group * product->n;
  struct xnn_quantized_gemm_args args;
  // The caller has only just stored these two, and a wider load would have to wait for them.
  args.a.count = block->rows.count;
  args.a.data = xnn_at(block->rows.data, group * block->group_stride);
  args.a.stride = block->rows.stride;
  args.a.row_offsets = block->rows.row_offsets;
  args.a.run_offsets = block->rows.run_offsets;
  // With no runs, the tiles still take their one step, of zeros.
  if (product->runs == 0) args.a = (struct xnn_rows){.count = args.a.count, .data = zeros, .run_offsets = zeros};
  args.runs = product->runs;
  args.steps = self->steps;
  args.row_terms = layout->row_factor != 0 ? block->scratch : nullptr;
  args.row_scales = nullptr;
  args.requantization = post->bytes.requantization;
  args.requantization.overflows = self->overflows;
  args.epilogue = (struct xnn_epilogue){
      .output = xnn_at(block->call->output, block->first_row * post->output_stride + column * size),
      .output_stride = block->row_step * post->output_stride};
  if (layout->row_factor != 0) {
    layout->kernels->sum_rows(&args.a, product->runs, product->run, layout->row_factor, block->scratch);
  }
  xnn_multiply_quantized(layout, panels, xnn_packed_group(layout, product, block->packed, group), size, &args);
  if (!xnn_has_byte_steps(post)) return;
  const struct xnn_range columns = {column + layout->panels[panels.begin].column,
                                    column + layout->panels[panels.end].column};
  xnn_finish_bytes(product->context->kernels, post, block->call, block->first_row, block->row_step, block->rows.count,
                   columns);
}

static xnn_result specialize(xnn_operator* op, struct xnn_product* product, const struct xnn_product_block* block,
                             size_t line, size_t rows) {
  struct quantized* self = (struct quantized*)product->state;
  if (self->layout.kind != xnn_sums_to_bytes || (self->layout.outliers != 0 && product->groups > 1)) return xnn_ok;
  struct xnn_quantized_gemm_args sample = {.a = block->rows,
                                           .runs = product->runs,
                                           .steps = self->steps,
                                           .run = product->run,
                                           .row_terms = self->layout.row_factor != 0 ? &self->zero_point : nullptr,
                                           .requantization = block->post->bytes.requantization,
                                           .epilogue = {.output_stride = block->row_step * block->post->output_stride}};
  sample.requantization.overflows = self->overflows;
  XNN_TRY(xnn_specialize_quantized(op, &self->layout, product->panels, sample, line, rows));
  product->kernel = (self->layout.generated != nullptr ? self->layout.generated : self->layout.panels->tile)->name;
  return xnn_ok;
}

const struct xnn_arithmetic xnn_quantized_arithmetic = {suits, lay_out, pack, multiply, specialize};
