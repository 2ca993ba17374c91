// The integer GEMM tiles that multiply bytes without widening them, by adding each two products in 16 bits.
#define VDOT_IN_PAIRS

#include "src/ukernels/quantized_rows.h"
#include "src/ukernels/quantized_tile.h"

// clang-format off
#define SORTED_TILES(X)                                   \
  X(qgemm_pairs_2, xnn_sums_to_bytes, 8, 4, 2, true)      \
  X(qgemm_pairs_1, xnn_sums_to_bytes, 8, 6, 1, true)      \
  X(dynamic_pairs_2, xnn_sums_to_floats, 8, 4, 2, true)   \
  X(dynamic_pairs_1, xnn_sums_to_floats, 8, 6, 1, true)

#define NIBBLE_TILES(X)                                   \
  X(qgemm_pairs_row, xnn_sums_to_bytes, 8, 1, 4)          \
  X(qgemm_pairs_row_1, xnn_sums_to_bytes, 8, 1, 1)        \
  X(dynamic_pairs_row, xnn_sums_to_floats, 8, 1, 4)       \
  X(dynamic_pairs_row_1, xnn_sums_to_floats, 8, 1, 1)     \
  X(qgemm_pairs_w4, xnn_sums_to_bytes, 4, 4, 2)           \
  X(qgemm_pairs_w4_1, xnn_sums_to_bytes, 4, 4, 1)         \
  X(dynamic_pairs_w4, xnn_sums_in_blocks, 4, 4, 2)        \
  X(dynamic_pairs_w4_1, xnn_sums_in_blocks, 4, 4, 1)
// clang-format on

SORTED_TILES(DEFINE_TILE)
NIBBLE_TILES(DEFINE_TILE)

static const struct xnn_quantized_tile sorted[] = {SORTED_TILES(TILE_ENTRY)}, nibbles[] = {NIBBLE_TILES(TILE_ENTRY)};

XNN_KERNELS(quantized_pairs) = {KERNELS_OF(sorted, sort), KERNELS_OF(nibbles, nullptr)};
