// Float convolution by Winograd's algorithm: the state that its parts share.
#ifndef XNN_OPERATORS_CONVOLUTION_WINOGRAD_H_
#define XNN_OPERATORS_CONVOLUTION_WINOGRAD_H_

#include "src/operators/convolution/direct.h"
#include "src/operators/convolution/panels.h"
#include "src/params/winograd.h"

#define XNN_MAX_WINOGRAD_PHASES 4

// Along one axis a tile of `outputs` takes `points` multiplies. A width with one point is left direct.
struct xnn_winograd_axis {
  size_t points, taps, outputs;
};

// A vertical stride splits the kernel's rows into that many `phases`, each a filter of stride 1 on every stride-th
// line. The product at each point has one run a phase.
//
// A kernel too wide for the points is a few taps that are each a `piece` of several pixels. A tile is then as many
// times as wide, and has a row of the product for each pixel of a piece.
struct xnn_winograd_form {
  struct xnn_winograd_axis height, width;
  size_t phases, run, piece;
  bool compact;  // The weights stay as the direct product has them, a quarter of the size, and are transformed in use.
};

// A work column is one of the leading panels, or all the others together. Those are the same in any layout of as many
// columns, so the direct product can redo one. Its packed weights are its panels for each point in turn.
// The direct product also holds the bias.
struct xnn_winograd {
  struct xnn_winograd_form form;
  struct xnn_direct direct;
  struct xnn_panels layout;
  size_t points;
  const void* packed;
  float scales[XNN_MAX_POINTS];  // Of a compact product.
  char name[64];

  size_t tile_rows, tiles;                // Of an image, and of a row.
  size_t block_rows, stretch;             // The same of a block.
  size_t line_bytes;                      // Of the transformed inputs of one tile row, phase and point.
  size_t inputs_stride, sums_stride;      // From point to point, in bytes.
  size_t passing_stride;                  // From line to line between the vertical and the horizontal transform.
  size_t sums_at, passing_at, direct_at;  // In scratch, after the transformed inputs.
  size_t tile_step;                       // From tile to tile of a row, in the transformed inputs.
  const size_t *row_offsets, *run_offsets;
  const float* zeros;
};

// A stretch of tiles in each of `rows` tile rows, which are numbered over all images.
struct xnn_tile_block {
  size_t first_row, rows, first_tile, tiles;
};

static inline struct xnn_range xnn_winograd_panels(const struct xnn_panels* layout, size_t column) {
  return (struct xnn_range){column, column < layout->leading ? column + 1 : layout->count};
}

// The input columns that a stretch of tiles reads.
static inline size_t xnn_winograd_columns_read(const struct xnn_conv* conv, size_t tiles) {
  const struct xnn_winograd* self = conv->state;
  const size_t reach = xnn_max(conv->axes[xnn_width].kernel, self->form.width.taps * self->form.piece);
  return (tiles * self->form.width.outputs - 1) * conv->axes[xnn_width].stride + reach;
}

// The transformed pixels of a tile at one point.
static inline size_t xnn_winograd_tile_pixels(const struct xnn_winograd_form* form) { return 2 * form->piece - 1; }

// Whether any form beats the direct product, and which.
bool xnn_choose_winograd(const struct xnn_conv* conv, struct xnn_winograd_form* best);

xnn_result xnn_pack_winograd(struct xnn_conv* conv);

// The products' arguments, without the data, for a work column of so many channels.
struct xnn_gemm_args xnn_winograd_sample(const struct xnn_winograd* self, size_t channels);

// Multiplies the transformed inputs of a block in scratch into their sums.
void xnn_multiply_winograd(const struct xnn_conv* conv, const struct xnn_call* call, const struct xnn_tile_block* block,
                           struct xnn_range panels);

xnn_compute_fn xnn_compute_winograd;

#endif  // XNN_OPERATORS_CONVOLUTION_WINOGRAD_H_
