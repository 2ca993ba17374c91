// Float matrix multiplication: rows of A, found directly or by offsets, times packed panels of weights.
#ifndef XNN_PARAMS_GEMM_H_
#define XNN_PARAMS_GEMM_H_

#include "src/params/epilogue.h"

// Where the rows of A are. A row is `runs` runs of `run` values: one for a matrix, and one for each contiguous part of
// the window for a convolution. Value p of run r of row i is at data + row offset i + run offset r + p * step.
struct xnn_rows {
  size_t count;
  const void* data;
  size_t stride;              // In bytes, from row to row, unless there are row_offsets.
  const size_t* row_offsets;  // In bytes. May be NULL.
  const size_t* run_offsets;  // In bytes.
  size_t
      step;  // 0 for adjacent values; else in bytes, as in a packed or transposed A. Only f32 tiles with kr 1 take it.
};

struct xnn_gemm_args {
  struct xnn_rows a;
  size_t runs, run;  // For bf16 the run is in pairs.
  size_t n;          // Columns, over consecutive panels. Only the last vector of the last panel may be partial.
  const void* weights;
  size_t panel_stride;  // In bytes.
  // The sums start as initial[i * initial_stride + j], in bytes; a stride of 0 makes it a bias. Whole vectors are read.
  const float* initial;
  size_t initial_stride;
  struct xnn_epilogue epilogue;
};

typedef void xnn_gemm_fn(const struct xnn_gemm_args* args);

// A panel is, for each run and each kr values of it, [nr][kr] weights; what lies past the run or past n is zero. With
// kr above 1 a vector holds several partial sums of each column, so that few columns still fill it; then the
// order of the columns is the tile's own.
struct xnn_gemm_tile {
  const char* name;
  xnn_gemm_fn* multiply;
  enum xnn_type weight_type;  // bf16 tiles take bf16 rows, and pairs of weights where the others take one.
  size_t mr, nr, kr;
};

// One run of the weights of one panel: value p of column j is element j * n_stride + p * k_stride of `from`. One of
// the strides is 1.
struct xnn_gemm_pack_args {
  const struct xnn_gemm_tile* tile;
  const void* from;
  enum xnn_type type;  // f32 or f16.
  size_t n, run, n_stride, k_stride;
  void* to;
};

// The bytes of one packed run of `run` weights a column.
static inline size_t xnn_gemm_run_bytes(const struct xnn_gemm_tile* tile, size_t run) {
  return xnn_round_up(run, tile->kr * (tile->weight_type == xnn_bf16 ? 2 : 1)) * tile->nr *
         xnn_type_size(tile->weight_type);
}

struct xnn_gemm_kernels {
  size_t lanes;
  const struct xnn_gemm_tile* tiles;  // For each weight type the widest comes first, and those with kr 1 before others.
  size_t tile_count;
  void (*pack)(const struct xnn_gemm_pack_args* args);
  // Converts values of the float type that `type` points to into those that the tiles take as rows.
  void (*stage)(const void* type, const void* from, void* to, size_t count);
  enum xnn_type row_type;
};

struct xnn_gemm_bf16_kernels {
  struct xnn_gemm_kernels gemm;
};

// The sums are f16, from `initial` on.
struct xnn_gemm_f16_kernels {
  struct xnn_gemm_kernels gemm;
};

// Rows are f16, and the sums f32. It stages nothing.
struct xnn_gemm_widening_kernels {
  struct xnn_gemm_kernels gemm;
  struct xnn_range columns;  // The counts for which it beats staging the rows.
};

#endif  // XNN_PARAMS_GEMM_H_
