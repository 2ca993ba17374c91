// The integer GEMM tiles. A name gives what becomes of the sums, and the vectors in a row.
#include "src/ukernels/quantized_rows.h"
#include "src/ukernels/quantized_tile.h"

#define WIDENS_NIBBLES (VBY_LANE && VDOT_DEPTH == 4)
#if WIDENS_NIBBLES
#include "src/ukernels/neon/widened_nibbles.h"
#endif

#define BITS (32 / VDOT_DEPTH)  // Of weights that the dot product takes as they are.

#if VREGISTERS == 32
#define WIDEST 4
#define ROWS_OF_2 (VBY_LANE && VDOT_DEPTH == 2 ? 6 : 8)
#define ROWS_OF_1 8
#else
#define WIDEST 2
#define ROWS_OF_2 6
#define ROWS_OF_1 8
#endif

// Multiplying by lane takes a register for each row, beside the sums.
#define ROWS_OF_3 (VBY_LANE ? 6 : 8)
#define ROWS_OF_W4 (WIDEST == 4 && !VBY_LANE && VDOT_DEPTH == 4 ? 6 : 4)

// clang-format off
#if WIDEST == 4
#define WIDE_TILES(X, name, kind) X(name##_4, kind, BITS, 6, 4) X(name##_3, kind, BITS, ROWS_OF_3, 3)
#else
#define WIDE_TILES(X, name, kind)
#endif

// Pairing two rows takes a multiplier's turn, so the fewer rows a tile has, the less it loses.
#if VDOT_SQUARES
#define FLAT_TILES(X, name, kind) X(name##_6, kind, BITS, 4, 6)
#else
#define FLAT_TILES(X, name, kind)
#endif

// Weights that are read too seldom to be worth widening.
#if BITS == 16
#define NARROW_TILES(X, name, kind) X(name##_w8, kind, 8, 4, WIDEST) X(name##_w8_1, kind, 8, 4, 1)
#else
#define NARROW_TILES(X, name, kind)
#endif

#define TILES_OF_KIND(X, name, kind)    \
  FLAT_TILES(X, name, kind)             \
  WIDE_TILES(X, name, kind)             \
  X(name##_2, kind, BITS, ROWS_OF_2, 2) \
  X(name##_1, kind, BITS, ROWS_OF_1, 1) \
  NARROW_TILES(X, name, kind)

// Plain AVX2 has faster ones, in pairs of bytes.
#if VLANES == 8 && VDOT_DEPTH == 2
#define NIBBLE_TILES(X)
#else
#define NIBBLE_TILES(X)                                    \
  X(qgemm_w4, xnn_sums_to_bytes, 4, 4, WIDEST)             \
  X(qgemm_w4_1, xnn_sums_to_bytes, 4, 4, 1)                \
  X(dynamic_w4, xnn_sums_in_blocks, 4, ROWS_OF_W4, WIDEST) \
  X(dynamic_w4_1, xnn_sums_in_blocks, 4, 4, 1)
#endif

#if WIDENS_NIBBLES
#define WIDE_BLOCK_TILES(X) X(dynamic_blocks_4, xnn_sums_in_blocks, 8, 4, 4)
#else
#define WIDE_BLOCK_TILES(X)
#endif

#define TILES(X)                                \
  TILES_OF_KIND(X, qgemm, xnn_sums_to_bytes)    \
  TILES_OF_KIND(X, dynamic, xnn_sums_to_floats) \
  NIBBLE_TILES(X)                               \
  WIDE_BLOCK_TILES(X)                           \
  X(dynamic_blocks, xnn_sums_in_blocks, 8, 4, 1)
// clang-format on

TILES(DEFINE_TILE)

#if WIDENS_NIBBLES
static void widening_w4(const struct xnn_quantized_gemm_args* g) {
  if (!multiply_widened((struct shape){.kind = xnn_sums_in_blocks, .nv = 4}, g, dynamic_blocks_4)) dynamic_w4(g);
}
#endif

static const struct xnn_quantized_tile tiles[] = {
#if WIDENS_NIBBLES
    TILE_ENTRY(widening_w4, xnn_sums_in_blocks, 4, 4, 4)
#endif
        TILES(TILE_ENTRY)};

XNN_KERNELS(quantized_gemm) = KERNELS_OF(tiles, nullptr);
