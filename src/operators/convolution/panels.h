// A float matrix packed as panels of the GEMM tiles that cover its columns most cheaply.
#ifndef XNN_OPERATORS_CONVOLUTION_PANELS_H_
#define XNN_OPERATORS_CONVOLUTION_PANELS_H_

#include "src/operators/operator.h"
#include "src/params/gemm.h"

// Each narrows the one before.
enum xnn_tile_choice {
  xnn_tiles_any,
  xnn_tiles_f32,         // The weights are packed as f32.
  xnn_tiles_stepped,     // kr is 1, so the rows may have a step.
  xnn_tiles_one_vector,  // A panel is one vector wide.
};

struct xnn_panel {
  const struct xnn_gemm_tile* tile;
  size_t column, offset;  // Its first column, and its first byte in the packed matrix.
};

struct xnn_panels {
  // Given.
  const struct xnn_gemm_kernels* kernels;
  enum xnn_type type;  // Of the packed weights.
  size_t n, runs, run;
  enum xnn_tile_choice tiles;
  bool one_row;  // Is expected.
  // Laid out.
  const struct xnn_panel* panels;  // With one more, which marks the end.
  size_t count;
  size_t leading;  // These first panels have the widest tile, whatever the runs are.
  // Specialised, until the next plan.
  const struct xnn_gemm_tile* generated;  // NULL, or one for each panel.
  size_t line;
};

// Value p of run r of column j is element j * n_stride + (start of r + p) * k_stride. One stride is 1.
struct xnn_matrix {
  const void* data;
  enum xnn_type type;
  size_t n_stride, k_stride;
  const size_t* run_starts;  // NULL: run r starts at r * run. A start of SIZE_MAX makes a run of zeros.
};

// The kernels of the lower precision that the context asks for, which are twice as fast; NULL if none suit.
const struct xnn_gemm_kernels* xnn_low_precision_gemm(const xnn_context* context, enum xnn_type data, size_t n,
                                                      size_t run);

// NULL if there is no tile for this type of weights.
const struct xnn_gemm_tile* xnn_widest_tile(const struct xnn_gemm_kernels* kernels, enum xnn_type type);

// The room for n values that are read as whole vectors.
static inline size_t xnn_bias_bytes(size_t n) {
  return xnn_round_up(n * sizeof(float), XNN_CACHE_LINE) + XNN_CACHE_LINE;
}

xnn_result xnn_lay_out_panels(struct xnn_panels* layout, struct xnn_heap* heap);

// In multiply-add instructions a row. The layout need not be laid out.
float xnn_panels_cost(const struct xnn_panels* layout);

static inline size_t xnn_panels_size(const struct xnn_panels* layout) { return layout->panels[layout->count].offset; }

void xnn_pack_panels(const struct xnn_panels* layout, struct xnn_range panels, const struct xnn_matrix* matrix,
                     void* packed);

// Whether to generate kernels for a kind of shape that `gains` by it, or not.
bool xnn_wants_generated(const xnn_operator* op, bool gains, size_t line, size_t rows, size_t products_a_row);

// The rows over which a generated kernel fetches the next panel; 0 if they are so many that it need not.
static inline size_t xnn_rows_a_pass(size_t line, size_t rows) { return line == 0 && rows <= 480 ? rows : 0; }

// Generates kernels where the context wants them, for `rows` rows in all, in calls like `sample`. If those have row
// offsets, each `line` rows in turn are a.stride apart; else `line` is 0.
xnn_result xnn_specialize_panels(xnn_operator* op, struct xnn_panels* layout, const struct xnn_gemm_args* sample,
                                 size_t line, size_t rows);

static inline const char* xnn_panels_kernel(const struct xnn_panels* layout) {
  return (layout->generated != nullptr ? layout->generated : layout->panels->tile)->name;
}

// The bytes of `sums` a row with which a long K is multiplied in cache-sized passes. 0 if K is short.
size_t xnn_panels_scratch_per_row(const struct xnn_panels* layout);

// `args` has a, initial and epilogue for column 0, and the packed matrix as its weights. `sums` may be NULL.
void xnn_multiply_panels(const struct xnn_panels* layout, struct xnn_range panels, const struct xnn_gemm_args* args,
                         float* sums);

#endif  // XNN_OPERATORS_CONVOLUTION_PANELS_H_
