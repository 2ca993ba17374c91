#include "src/operators/convolution/panels.h"

#include <float.h>

#include "src/jit/gemm.h"
#include "src/runtime/cpu.h"

#define MAX_TAIL 128  // Columns whose panels are chosen by cost; twice the widest tile.
#define MAX_GENERATED_DEPTH 96
#define MIN_GENERATED_WORK 200000  // Multiply-adds; less would not repay the generating.

// With few columns it does not pay to convert the rows. A lane of bf16 takes two values of a run.
const struct xnn_gemm_kernels* xnn_low_precision_gemm(const xnn_context* context, enum xnn_type data, size_t n,
                                                      size_t run) {
  const struct xnn_gemm_bf16_kernels* bf16 = context->kernels->gemm_bf16;
  const struct xnn_gemm_f16_kernels* f16 = context->kernels->gemm_f16;
  if (context->precision == xnn_precision_bf16 && bf16 != nullptr) {
    return data == xnn_f32 && run % 2 == 0 && n > bf16->gemm.lanes / 2 ? &bf16->gemm : nullptr;
  }
  if (context->precision == xnn_precision_f16 && f16 != nullptr) {
    return (data == xnn_f32 || data == xnn_f16) && n > f16->gemm.lanes ? &f16->gemm : nullptr;
  }
  return nullptr;
}

static size_t vectors_of(const struct xnn_gemm_kernels* kernels, const struct xnn_gemm_tile* tile) {
  return tile->nr * tile->kr / kernels->lanes;
}

static bool allows(const struct xnn_panels* layout, const struct xnn_gemm_tile* tile) {
  // One row takes several panels at once. With 8 lanes, those of 16 columns leave fewer over at the usual sizes.
  if (layout->one_row && layout->kernels->lanes == 8 && tile->nr > 16) return false;
  return tile->weight_type == layout->type && (layout->tiles < xnn_tiles_stepped || tile->kr == 1) &&
         (layout->tiles < xnn_tiles_one_vector || tile->nr == layout->kernels->lanes);
}

// In multiply-add instructions a row.
static float tile_cost(const struct xnn_gemm_kernels* kernels, const struct xnn_gemm_tile* tile, size_t runs,
                       size_t run) {
  const float vectors = (float)vectors_of(kernels, tile), kr = (float)tile->kr;
  float loads = tile->kr >= 8 ? 0.6F : vectors == 1 ? 0.25F : 0.15F;  // Wide loads straddle cache lines.
  // With 8 lanes, a load for each multiply-add is more than a processor sustains.
  if (kernels->lanes == 8 && tile->nr <= 8) loads = vectors == 1 ? 0.6F : 0.3F;
  const float tail = run % tile->kr != 0 ? 1.0F : 0.0F;
  const float fold = 2 * vectors * (kr - 1) / kr;
  return (float)runs * ((float)xnn_ceil_div(run, tile->kr) * (vectors + loads) + tail) + fold +
         (kernels->lanes == 8 ? 8 : 2);
}

// first[n] becomes the first tile of the cheapest cover of n columns. Returns the cost of covering all.
static float cover(const struct xnn_panels* layout, size_t columns, const struct xnn_gemm_tile** first) {
  const struct xnn_gemm_kernels* kernels = layout->kernels;
  float costs[MAX_TAIL + 1] = {};
  for (size_t n = 1; n <= columns; n++) {
    costs[n] = FLT_MAX;
    for (size_t t = 0; t < kernels->tile_count; t++) {
      const struct xnn_gemm_tile* tile = &kernels->tiles[t];
      const size_t whole_vectors = (tile->nr - 1) / kernels->lanes * kernels->lanes;
      if (!allows(layout, tile) || n <= whole_vectors) continue;
      const float cost = tile_cost(kernels, tile, layout->runs, layout->run) + costs[xnn_minus_or_zero(n, tile->nr)];
      if (cost < costs[n] * 0.9999F) {
        costs[n] = cost;
        first[n] = tile;
      }
    }
  }
  return costs[columns];
}

static const struct xnn_gemm_tile* widest_allowed(const struct xnn_panels* layout) {
  for (size_t t = 0; t < layout->kernels->tile_count; t++) {
    if (allows(layout, &layout->kernels->tiles[t])) return &layout->kernels->tiles[t];
  }
  return nullptr;
}

const struct xnn_gemm_tile* xnn_widest_tile(const struct xnn_gemm_kernels* kernels, enum xnn_type type) {
  return widest_allowed(&(struct xnn_panels){.kernels = kernels, .type = type});
}

static size_t leading_panels(size_t n, const struct xnn_gemm_tile* widest) {
  return xnn_minus_or_zero(n / widest->nr, 1);
}

float xnn_panels_cost(const struct xnn_panels* layout) {
  const struct xnn_gemm_tile* widest = widest_allowed(layout);
  const size_t wide = leading_panels(layout->n, widest);
  const struct xnn_gemm_tile* first[MAX_TAIL + 1];
  return (float)wide * tile_cost(layout->kernels, widest, layout->runs, layout->run) +
         cover(layout, layout->n - wide * widest->nr, first);
}

xnn_result xnn_lay_out_panels(struct xnn_panels* layout, struct xnn_heap* heap) {
  const struct xnn_gemm_tile* widest = widest_allowed(layout);
  const size_t n = layout->n;
  const size_t wide = leading_panels(n, widest), tail = n - wide * widest->nr;
  const struct xnn_gemm_tile* first[MAX_TAIL + 1] = {nullptr};
  cover(layout, tail, first);
  size_t count = wide;
  for (size_t left = tail; left != 0; left = xnn_minus_or_zero(left, first[left]->nr)) count++;

  struct xnn_panel* panels = xnn_heap_untouched(heap, count + 1, sizeof *panels);
  XNN_ALLOCATED(panels);
  size_t column = 0, offset = 0;
  for (size_t p = 0; p < count; p++) {
    const struct xnn_gemm_tile* tile = p < wide ? widest : first[n - column];
    panels[p] = (struct xnn_panel){tile, column, offset};
    column += tile->nr;
    offset = xnn_plus(offset, xnn_round_up(layout->runs * xnn_gemm_run_bytes(tile, layout->run), XNN_CACHE_LINE));
  }
  panels[count] = (struct xnn_panel){nullptr, n, offset};
  layout->panels = panels;
  layout->count = count;
  layout->leading = wide;
  return xnn_ok;
}

void xnn_pack_panels(const struct xnn_panels* layout, struct xnn_range panels, const struct xnn_matrix* matrix,
                     void* packed) {
  for (size_t p = panels.begin; p < panels.end; p++) {
    const struct xnn_panel* panel = &layout->panels[p];
    const size_t run_bytes = xnn_gemm_run_bytes(panel->tile, layout->run), used = layout->runs * run_bytes;
    for (size_t r = 0; r < layout->runs; r++) {
      const size_t start = matrix->run_starts != nullptr ? matrix->run_starts[r] : r * layout->run;
      const size_t first = panel->column * matrix->n_stride + start * matrix->k_stride;
      layout->kernels->pack(
          &(struct xnn_gemm_pack_args){.tile = panel->tile,
                                       .from = xnn_at(matrix->data, first * xnn_type_size(matrix->type)),
                                       .type = matrix->type,
                                       .n = start != SIZE_MAX ? panel[1].column - panel->column : 0,
                                       .run = layout->run,
                                       .n_stride = matrix->n_stride,
                                       .k_stride = matrix->k_stride,
                                       .to = xnn_at(packed, panel->offset + r * run_bytes)});
    }
    memset(xnn_at(packed, panel->offset + used), 0, panel[1].offset - panel->offset - used);
  }
}

// The bytes of a panel that stay in L2 beside the rows, and so the most that is multiplied in one pass.
static size_t pass_bytes() { return xnn_cpu()->l2_bytes / 2; }

// Multiplies one long panel in several passes over K, with the sums kept in `sums` in between.
static void multiply_in_passes(const struct xnn_gemm_tile* tile, size_t value_bytes, struct xnn_gemm_args g,
                               float* sums) {
  const struct xnn_gemm_args whole = g;
  const size_t panel_bytes = g.panel_stride;
  const size_t passes = xnn_ceil_div(panel_bytes, pass_bytes() / 2), step_bytes = panel_bytes / (g.runs * g.run);
  const size_t runs_at_once = xnn_ceil_div(g.runs, passes);
  const size_t values_at_once = xnn_ceil_div(g.run, xnn_ceil_div(passes, g.runs));
  for (size_t r = 0; r < whole.runs; r += runs_at_once) {
    for (size_t p = 0; p < whole.run; p += values_at_once) {
      g.runs = xnn_min(whole.runs - r, runs_at_once);
      g.run = xnn_min(whole.run - p, values_at_once);
      g.a.run_offsets = whole.a.run_offsets + r;
      g.a.data = xnn_at(whole.a.data, p * (g.a.step != 0 ? g.a.step : value_bytes));
      g.weights = xnn_at(whole.weights, (r * whole.run + p) * step_bytes);
      const bool last = r + g.runs == whole.runs && p + g.run == whole.run;
      g.epilogue =
          last ? whole.epilogue : (struct xnn_epilogue){.output = sums, .output_stride = tile->nr * sizeof(float)};
      tile->multiply(&g);
      g.initial = sums;
      g.initial_stride = tile->nr * sizeof(float);
    }
  }
}

// The arguments for panels [first, end), which have one tile.
static inline struct xnn_gemm_args args_of(const struct xnn_panels* layout, const struct xnn_gemm_args* args,
                                           size_t first, size_t end) {
  const struct xnn_panel* panel = &layout->panels[first];
  return (struct xnn_gemm_args){.a = args->a,
                                .runs = layout->runs,
                                .run = layout->type == xnn_bf16 ? layout->run / 2 : layout->run,
                                .n = layout->panels[end].column - panel->column,
                                .weights = xnn_at(args->weights, panel->offset),
                                .panel_stride = panel[1].offset - panel->offset,
                                .initial = xnn_at(args->initial, panel->column * sizeof(float)),
                                .initial_stride = args->initial_stride,
                                .epilogue = xnn_epilogue_at(args->epilogue, 0, panel->column)};
}

bool xnn_wants_generated(const xnn_operator* op, bool gains, size_t line, size_t rows, size_t products_a_row) {
  if (op->context->jit != xnn_jit_auto) return op->context->jit == xnn_jit_always;
  // Only AVX-512 has been measured to gain.
  return gains && op->kernels->gemm->lanes == 16 && (line == 0 || line >= 32) && rows >= 32 &&
         xnn_times(rows, products_a_row) >= MIN_GENERATED_WORK;
}

xnn_result xnn_specialize_panels(xnn_operator* op, struct xnn_panels* layout, const struct xnn_gemm_args* sample,
                                 size_t line, size_t rows) {
  layout->generated = nullptr;
  layout->line = line;
  // Constant strides and a constant epilogue matter while a tile has few steps, or many rows to address.
  const size_t depth = layout->runs * layout->run;
  const bool gains = depth <= MAX_GENERATED_DEPTH || layout->n <= 2 * layout->kernels->lanes;
  if (!xnn_wants_generated(op, gains, line, rows, depth * layout->n)) return xnn_ok;
  if (layout->tiles >= xnn_tiles_stepped || xnn_panels_scratch_per_row(layout) != 0) return xnn_ok;
  struct xnn_gemm_tile* tiles = xnn_heap_untouched(&op->plan_heap, layout->count, sizeof *tiles);
  XNN_ALLOCATED(tiles);
  for (size_t p = 0; p < layout->count; p++) {
    const struct xnn_panel* panel = &layout->panels[p];
    struct xnn_gemm_args g = args_of(layout, sample, p, p + 1);
    g.a.count = xnn_rows_a_pass(line, rows);
    const bool same_addend = !(g.epilogue.steps & xnn_step_add) || g.epilogue.addend_columns >= g.n;
    if (p != 0 && panel->tile == panel[-1].tile && g.n == panel->tile->nr && same_addend) {
      tiles[p] = tiles[p - 1];
    } else {
      tiles[p] = xnn_generate_gemm(panel->tile, layout->kernels, &g, &op->code, &op->plan_heap);
    }
    if (tiles[p].multiply != panel->tile->multiply) layout->generated = tiles;
  }
  return xnn_ok;
}

static void multiply_generated(const struct xnn_panels* layout, struct xnn_range panels,
                               const struct xnn_gemm_args* args) {
  const size_t line = layout->line != 0 ? layout->line : args->a.count;
  for (size_t p = panels.begin; p < panels.end; p++) {
    struct xnn_gemm_args g = args_of(layout, args, p, p + 1);
    g.a.row_offsets = nullptr;
    for (size_t row = 0; row < args->a.count; row += line) {
      if (row != 0) {
        g.a.data = xnn_at(args->a.data, args->a.row_offsets[row]);
        g.epilogue = xnn_epilogue_at(g.epilogue, line, 0);
      }
      g.a.count = xnn_min(args->a.count - row, line);
      layout->generated[p].multiply(&g);
    }
  }
}

void xnn_multiply_panels(const struct xnn_panels* layout, struct xnn_range panels, const struct xnn_gemm_args* args,
                         float* sums) {
  if (layout->generated != nullptr) {
    multiply_generated(layout, panels, args);
    return;
  }
  for (size_t p = panels.begin, end; p < panels.end; p = end) {
    const struct xnn_panel* panel = &layout->panels[p];
    const struct xnn_gemm_tile* tile = panel->tile;
    const bool in_passes =
        sums != nullptr && tile->kr == 1 && args->a.count > tile->mr && panel[1].offset - panel->offset > pass_bytes();
    end = p + 1;
    while (!in_passes && end < panels.end && layout->panels[end].tile == tile) end++;
    const struct xnn_gemm_args g = args_of(layout, args, p, end);
    if (in_passes) {
      multiply_in_passes(tile, layout->kernels->row_type == xnn_f16 ? 2 : 4, g, sums);
    } else {
      tile->multiply(&g);
    }
  }
}

size_t xnn_panels_scratch_per_row(const struct xnn_panels* layout) {
  if (layout->panels[1].offset <= pass_bytes()) return 0;
  return xnn_round_up(layout->panels[0].tile->nr * sizeof(float), XNN_CACHE_LINE);
}
