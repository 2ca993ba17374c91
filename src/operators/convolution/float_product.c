// The float arithmetic. The packed weights are, for each group, the bias and then the panels.
#include "src/operators/convolution/panels.h"
#include "src/operators/convolution/product.h"
#include "src/operators/convolution/weights.h"

#define FEW_ROWS 4  // Up to which the time goes into loading the weights, so that f16 ones stay f16.

static bool suits(const struct xnn_product* product) {
  const enum xnn_type weights = product->weight_format.type, output = product->output.type;
  return xnn_is_float(product->input.type) && (weights == xnn_f32 || weights == xnn_f16) &&
         (output == xnn_f32 || output == xnn_f16);
}

static const struct xnn_gemm_kernels* exact_kernels(const struct xnn_product* product) {
  const struct xnn_kernels* table = product->context->kernels;
  const struct xnn_gemm_widening_kernels* widening = table->gemm_widening;
  if (widening == nullptr || product->tiles != xnn_tiles_any || product->input.type != xnn_f16) return table->gemm;
  const bool gains = product->n >= widening->columns.begin && product->n < widening->columns.end;
  const bool fits = widening->gemm.tiles->weight_type == xnn_f32 || product->weight_format.type == xnn_f16;
  return gains && fits ? &widening->gemm : table->gemm;
}

static enum xnn_type packed_type(const struct xnn_product* product, const struct xnn_gemm_kernels* kernels) {
  if (product->tiles != xnn_tiles_any || kernels->row_type != xnn_f32) return kernels->tiles->weight_type;
  const bool few_rows = product->runs == 1 && product->expected_rows <= FEW_ROWS && !product->transient;
  const bool has_tile = xnn_widest_tile(kernels, xnn_f16) != nullptr;
  return product->weight_format.type == xnn_f16 && few_rows && has_tile ? xnn_f16 : xnn_f32;
}

static xnn_result lay_out(struct xnn_product* product, struct xnn_heap* heap) {
  const struct xnn_gemm_kernels* inexact =
      product->tiles == xnn_tiles_any
          ? xnn_low_precision_gemm(product->context, product->input.type, product->n, product->run)
          : nullptr;
  const struct xnn_gemm_kernels* kernels = inexact != nullptr ? inexact : exact_kernels(product);
  struct xnn_panels* layout = xnn_heap_zeroed(heap, 1, sizeof *layout);
  XNN_ALLOCATED(layout);
  *layout = (struct xnn_panels){.kernels = kernels,
                                .type = packed_type(product, kernels),
                                .n = product->n,
                                .runs = product->runs,
                                .run = product->run,
                                .tiles = product->tiles,
                                .one_row = product->tiles == xnn_tiles_any && product->expected_rows == 1};
  XNN_TRY(xnn_lay_out_panels(layout, heap));
  product->state = layout;
  product->kernel = layout->panels[0].tile->name;
  product->panels = layout->count;
  product->packed_size = xnn_times(product->groups, xnn_plus(xnn_bias_bytes(product->n), xnn_panels_size(layout)));
  product->must_stage = product->input.type != kernels->row_type;
  if (product->must_stage) product->stager = (struct xnn_stager){kernels->stage, &product->input.type, 0};
  product->staged_element_size = xnn_type_size(kernels->row_type);
  product->scratch_per_row = xnn_panels_scratch_per_row(layout);
  product->speed = inexact != nullptr ? 2 : 1;
  return xnn_ok;
}

static void pack(const struct xnn_product* product, const void* weights, const void* bias, struct xnn_range columns,
                 void* packed) {
  const struct xnn_panels* layout = product->state;
  const struct xnn_weight_format* format = &product->weight_format;
  for (size_t column = columns.begin; column < columns.end; column++) {
    const size_t group = column / layout->count, panel = column % layout->count, first = group * product->n;
    void* to = xnn_at(packed, group * (product->packed_size / product->groups));
    const struct xnn_matrix matrix = {xnn_at(weights, first * product->n_stride * xnn_type_size(format->type)),
                                      format->type, product->n_stride, product->k_stride, product->run_starts};
    xnn_pack_panels(layout, (struct xnn_range){panel, panel + 1}, &matrix, xnn_at(to, xnn_bias_bytes(product->n)));

    const size_t begin = layout->panels[panel].column, end = layout->panels[panel + 1].column;
    for (size_t j = begin; j < end; j++) ((float*)to)[j] = xnn_float_at(bias, format->bias_type, first + j);
    if (end == product->n) memset((float*)to + end, 0, xnn_bias_bytes(product->n) - end * sizeof(float));
  }
}

static void multiply(const struct xnn_product* product, const struct xnn_product_block* block, size_t group,
                     struct xnn_range panels) {
  const struct xnn_panels* layout = product->state;
  const void* packed = xnn_at(block->packed, group * (xnn_bias_bytes(product->n) + xnn_panels_size(layout)));
  struct xnn_gemm_args args = {
      .a = block->rows,
      .weights = xnn_at(packed, xnn_bias_bytes(product->n)),
      .initial = packed,
      .epilogue = xnn_epilogue_at(xnn_bind_post(block->post, block->call, block->first_row, block->row_step), 0,
                                  group * product->n)};
  args.a.data = xnn_at(args.a.data, group * block->group_stride);
  xnn_multiply_panels(layout, panels, &args, product->scratch_per_row != 0 ? block->scratch : nullptr);
}

static xnn_result specialize(xnn_operator* op, struct xnn_product* product, const struct xnn_product_block* sample,
                             size_t line, size_t rows) {
  if (product->groups != 1) return xnn_ok;
  struct xnn_panels* layout = (struct xnn_panels*)product->state;
  const struct xnn_gemm_args args = {.a = sample->rows, .epilogue = xnn_sample_post(sample->post, sample->row_step)};
  XNN_TRY(xnn_specialize_panels(op, layout, &args, line, rows));
  product->kernel = xnn_panels_kernel(layout);
  return xnn_ok;
}

const struct xnn_arithmetic xnn_float_arithmetic = {suits, lay_out, pack, multiply, specialize};
