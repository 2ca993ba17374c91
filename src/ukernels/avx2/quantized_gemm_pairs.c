// The integer GEMM tiles that multiply bytes without widening them, by adding each two products in 16 bits.
#define VDOT_IN_PAIRS

#include "src/ukernels/quantized_rows.h"
#include "src/ukernels/quantized_tile.h"

// clang-format off
#define TILES(X)                                       \
  X(qgemm_pairs_2, xnn_sums_to_bytes, 8, 4, 2)         \
  X(qgemm_pairs_1, xnn_sums_to_bytes, 8, 6, 1)         \
  X(dynamic_pairs_2, xnn_sums_to_floats, 8, 4, 2)      \
  X(dynamic_pairs_1, xnn_sums_to_floats, 8, 6, 1)      \
  X(qgemm_pairs_w4, xnn_sums_to_bytes, 4, 4, 2)        \
  X(qgemm_pairs_w4_1, xnn_sums_to_bytes, 4, 4, 1)      \
  X(dynamic_pairs_w4, xnn_sums_in_blocks, 4, 4, 2)     \
  X(dynamic_pairs_w4_1, xnn_sums_in_blocks, 4, 4, 1)
// clang-format on

TILES(DEFINE_TILE)

static const struct xnn_quantized_tile tiles[] = {TILES(TILE_ENTRY)};

XNN_KERNELS(quantized_pairs) = {{VLANES, VDOT_DEPTH, VDOT_TYPE, tiles, XNN_COUNT(tiles), pack_run, stage, sum_rows,
                                 quantize_rows, TAKES_F16_SCALES, VDOT_SQUARES, sort}};
