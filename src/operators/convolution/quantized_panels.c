#include "src/operators/convolution/quantized_panels.h"

#include "src/jit/gemm.h"
#include "src/operators/convolution/outliers.h"

#define MAX_GENERATED_STEPS 512

const struct xnn_quantized_gemm_kernels* xnn_quantized_kernels(const struct xnn_product* product, bool nibbles) {
  const struct xnn_quantized_gemm_kernels* own = product->context->kernels->quantized_gemm;
  const struct xnn_quantized_pairs_kernels* pairs = product->context->kernels->quantized_pairs;
  if (pairs == nullptr || own->depth == pairs->sorted.depth || own->lanes != pairs->sorted.lanes) return own;
  if (nibbles) return &pairs->nibbles;
  const size_t depth = xnn_times(product->runs, xnn_round_up(product->run, 4));
  const struct xnn_weight_format* format = &product->weight_format;
  if (format->block_size != 0 || depth > XNN_MAX_EXACT_TERMS || product->transient) return own;
  if (xnn_has_few_rows(product)) {
    return product->expected_rows == 1 || product->expected_rows == 2 ? &pairs->nibbles : own;
  }
  // Sorting costs each run a few branches. And of few weights with a scale of their own most are large, so that many
  // steps are inverted; widening then costs less, unless it serves only a few columns.
  const size_t least_run = product->runs > 1            ? 48
                           : product->n <= product->run ? 0
                           : format->scales != nullptr  ? 64
                                                        : 24;
  return product->run < least_run ? own : &pairs->sorted;
}

struct xnn_quantized_panels xnn_quantized_layout(const struct xnn_quantized_gemm_kernels* kernels,
                                                 const struct xnn_product* product, enum xnn_sums_kind kind) {
  const struct xnn_weight_format* format = &product->weight_format;
  const int32_t offset = format->type == xnn_i4 ? format->zero_point : format->type == xnn_u8 ? 128 : 0;
  return (struct xnn_quantized_panels){
      .kernels = kernels,
      .kind = kind,
      .runs = 1,
      .bits = xnn_has_few_rows(product) || kind == xnn_sums_in_blocks ? 8 : 32 / kernels->depth,
      .offset = offset,
      .row_factor = offset - format->zero_point};
}

// The widest tile with a use for each of its vectors. Four and one become three and two, which load less; and
// six leave no one or two.
static const struct xnn_quantized_tile* choose_tile(const struct xnn_quantized_panels* layout, size_t columns) {
  const struct xnn_quantized_gemm_kernels* kernels = layout->kernels;
  const size_t vectors = xnn_ceil_div(columns, kernels->lanes);
  const bool has_three = layout->kind != xnn_sums_in_blocks && layout->bits == 32 / kernels->depth;
  const size_t most = (vectors == 5 && has_three ? 3 : vectors == 7 || vectors == 8 ? 4 : vectors) * kernels->lanes;
  const struct xnn_quantized_tile* tile = kernels->tiles;
  while (tile->kind != layout->kind || tile->bits != layout->bits || tile->nr > most) tile++;
  return tile;
}

static size_t weight_bytes(const struct xnn_quantized_panels* layout, size_t nr, size_t steps) {
  return xnn_times(steps * layout->kernels->depth * layout->bits / 8, nr);
}

static bool is_sorted(const struct xnn_quantized_panels* layout) {
  return layout->kernels->sort != nullptr && layout->bits == 8;
}

static size_t panel_bytes(const struct xnn_quantized_panels* layout, size_t nr) {
  const size_t tables = (xnn_header_fields(layout->kind) * 4 + layout->blocks * (layout->has_f16_scales ? 2 : 4)) * nr +
                        (layout->outliers != 0 ? sizeof(struct xnn_outliers) : 0) +
                        (is_sorted(layout) ? xnn_sorted_bytes(layout->runs, layout->steps / layout->runs, nr) : 0);
  return xnn_plus(tables, weight_bytes(layout, nr, layout->steps + layout->outliers));
}

xnn_result xnn_lay_out_quantized(struct xnn_quantized_panels* layout, struct xnn_product* product,
                                 struct xnn_heap* heap) {
  size_t count = 0;
  for (size_t column = 0; column < product->n; count++) column += choose_tile(layout, product->n - column)->nr;
  struct xnn_quantized_panel* panels = xnn_heap_zeroed(heap, count + 1, sizeof *panels);
  XNN_ALLOCATED(panels);
  for (size_t p = 0; p < count; p++) {
    panels[p].tile = choose_tile(layout, product->n - panels[p].column);
    panels[p + 1].column = xnn_min(panels[p].column + panels[p].tile->nr, product->n);
    panels[p + 1].offset = xnn_plus(panels[p].offset, panel_bytes(layout, panels[p].tile->nr));
  }
  layout->panels = panels;
  product->kernel = count != 0 ? panels->tile->name : "none";
  product->panels = count;
  product->packed_size = xnn_times(product->groups, panels[count].offset);
  product->speed = (float)product->context->kernels->quantized_gemm->depth * 0.75F;  // Pairs of bytes gain little.
  return xnn_ok;
}

void xnn_start_panel(const struct xnn_quantized_panels* layout, const struct xnn_product* product, size_t index,
                     const void* weights, void* packed, struct xnn_panel_packer* packer) {
  const size_t group = index / product->panels;
  const struct xnn_quantized_panel* panel = &layout->panels[index % product->panels];
  const size_t header_bytes = xnn_header_fields(layout->kind) * panel->tile->nr * 4;
  packer->column = group * product->n + panel->column;
  packer->header = xnn_at(xnn_packed_group(layout, product, packed, group), panel->offset);
  packer->args = (struct xnn_quantized_pack_args){.tile = panel->tile,
                                                  .from = weights,
                                                  .type = product->weight_format.type,
                                                  .offset = layout->offset,
                                                  .n = panel[1].column - panel->column,
                                                  .n_stride = product->n_stride,
                                                  .k_stride = product->k_stride,
                                                  .to = xnn_at(packer->header, header_bytes),
                                                  .sums = packer->sums};
  memset(packer->header, 0, header_bytes);
  memset(packer->sums, 0, sizeof packer->sums);
}

void xnn_append_run(const struct xnn_quantized_panels* layout, struct xnn_panel_packer* packer, size_t start,
                    size_t run, size_t steps) {
  struct xnn_quantized_pack_args* args = &packer->args;
  args->first = packer->column * args->n_stride + start * args->k_stride;
  args->run = run;
  args->steps = steps;
  layout->kernels->pack(args);
  args->to = xnn_at(args->to, weight_bytes(layout, args->tile->nr, steps));
}

void xnn_end_panel(const struct xnn_quantized_panels* layout, const struct xnn_panel_packer* packer) {
  const struct xnn_quantized_tile* tile = packer->args.tile;
  if (!is_sorted(layout)) return;
  layout->kernels->sort(tile, layout->runs, layout->steps / layout->runs, packer->header,
                        panel_bytes(layout, tile->nr));
}

xnn_result xnn_specialize_quantized(xnn_operator* op, struct xnn_quantized_panels* layout, size_t count,
                                    struct xnn_quantized_gemm_args sample, size_t line, size_t rows) {
  const size_t n = layout->panels[count].column;
  layout->generated = nullptr;
  layout->line = line;
  if (!xnn_wants_generated(op, layout->steps <= MAX_GENERATED_STEPS, line, rows, 4 * layout->steps * n)) return xnn_ok;
  struct xnn_quantized_tile* tiles = xnn_heap_untouched(&op->plan_heap, count, sizeof *tiles);
  XNN_ALLOCATED(tiles);
  sample.a.count = xnn_rows_a_pass(line, rows);
  bool was_plain = false;
  for (size_t p = 0; p < count; p++) {
    const struct xnn_quantized_panel* panel = &layout->panels[p];
    sample.n = panel[1].column - panel->column;
    const struct xnn_outliers outliers = xnn_outlier_steps(layout, panel->column, sample.n);
    const bool is_plain = sample.n == panel->tile->nr && outliers.count == 0;
    tiles[p] =
        is_plain && was_plain && panel->tile == panel[-1].tile
            ? tiles[p - 1]
            : xnn_generate_quantized_gemm(panel->tile, layout->kernels, &sample, &outliers, &op->code, &op->plan_heap);
    was_plain = is_plain;
    if (tiles[p].multiply != panel->tile->multiply) layout->generated = tiles;
  }
  return xnn_ok;
}

static void multiply_generated(const struct xnn_quantized_panels* layout, struct xnn_range panels, const void* packed,
                               struct xnn_quantized_gemm_args* args) {
  const struct xnn_rows a = args->a;
  const size_t line = layout->line != 0 ? layout->line : a.count;
  const void *output = args->epilogue.output, *row_terms = args->row_terms;
  args->a.row_offsets = nullptr;
  for (size_t row = 0; row < a.count; row += line) {
    args->a.count = xnn_min(a.count - row, line);
    if (row != 0) args->a.data = xnn_at(a.data, a.row_offsets[row]);
    if (row_terms != nullptr) args->row_terms = xnn_at(row_terms, row * sizeof(int32_t));
    for (size_t p = panels.begin; p < panels.end; p++) {
      const struct xnn_quantized_panel* panel = &layout->panels[p];
      args->n = panel[1].column - panel->column;
      args->weights = xnn_at(packed, panel->offset);
      args->panel_stride = panel[1].offset - panel->offset;
      args->epilogue.output = xnn_at(output, row * args->epilogue.output_stride + panel->column);
      layout->generated[p].multiply(args);
    }
  }
}

void xnn_multiply_quantized(const struct xnn_quantized_panels* layout, struct xnn_range panels, const void* packed,
                            size_t output_size, struct xnn_quantized_gemm_args* args) {
  args->has_outliers = layout->outliers != 0;
  if (layout->generated != nullptr) {
    multiply_generated(layout, panels, packed, args);
    return;
  }
  const struct xnn_quantized_panel *panel = layout->panels + panels.begin, *end = layout->panels + panels.end;
  for (size_t column = 0; panel != end;) {
    const struct xnn_quantized_panel* next = panel + 1;
    while (next != end && next->tile == panel->tile) next++;
    if (output_size == 1) {
      args->epilogue.output = xnn_at(args->epilogue.output, panel->column - column);
    } else if (panel->column != column) {
      args->epilogue = xnn_epilogue_at(args->epilogue, 0, panel->column - column);
    }
    column = panel->column;
    args->n = next->column - column;
    args->weights = xnn_at(packed, panel->offset);
    args->panel_stride = panel[1].offset - panel->offset;
    panel->tile->multiply(args);
    panel = next;
  }
}
