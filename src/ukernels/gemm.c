// The f32 GEMM tiles. A name gives the vectors in a row, and how many partial sums each column has.
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC optimize("ira-region=all")  // Otherwise gcc spills sums of the narrow tiles, with registers to spare.
#endif

#include "src/ukernels/gemm_pack.h"
#include "src/ukernels/gemm_tile.h"

#if LEAN_TILES
#include "src/ukernels/gemm_lean.h"
#endif

#if VREGISTERS == 32
#define ROWS_OF_2 8
#define ROWS_OF_1 10
#define WIDEST 4
#else
#define ROWS_OF_2 6
#define ROWS_OF_1 8
#define WIDEST 2
#endif

#if VREGISTERS == 32
static void gemm_4(const struct xnn_gemm_args* g) { multiply(xnn_f32, 6, 4, 1, g); }
#endif
#if VREGISTERS == 32 || LEAN_TILES
static void gemm_3(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_3, 3, 1, g); }
#endif
static void gemm_2(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_2, 2, 1, g); }
static void gemm_1(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_1, 1, 1, g); }
#if LEAN_TILES
static void gemm_2_by_2(const struct xnn_gemm_args* g) { multiply(xnn_f32, 6, 2, 2, g); }
#endif
#if VLANES >= 4
static void gemm_1_by_4(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_1, 1, 4, g); }
#endif
#if VLANES >= 8
static void gemm_1_by_8(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_1, 1, 8, g); }
static void gemm_f16_widest(const struct xnn_gemm_args* g) { multiply(xnn_f16, 6, WIDEST, 1, g); }
static void gemm_f16_1(const struct xnn_gemm_args* g) { multiply(xnn_f16, 8, 1, 1, g); }
#endif
#if VLANES >= 16
static void gemm_3_by_2(const struct xnn_gemm_args* g) { multiply(xnn_f32, 8, 3, 2, g); }
static void gemm_1_by_2(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_1, 1, 2, g); }
static void gemm_1_by_16(const struct xnn_gemm_args* g) { multiply(xnn_f32, ROWS_OF_1, 1, 16, g); }
#endif

static const struct xnn_gemm_tile tiles[] = {
#if VREGISTERS == 32
    TILE(gemm_4, xnn_f32, 6, 4, 1),
#endif
#if VREGISTERS == 32 || LEAN_TILES
    TILE(gemm_3, xnn_f32, ROWS_OF_3, 3, 1),
#endif
    TILE(gemm_2, xnn_f32, ROWS_OF_2, 2, 1),
    TILE(gemm_1, xnn_f32, ROWS_OF_1, 1, 1),
#if VLANES >= 16
    TILE(gemm_3_by_2, xnn_f32, 8, 3, 2),
    TILE(gemm_1_by_2, xnn_f32, ROWS_OF_1, 1, 2),
    TILE(gemm_1_by_16, xnn_f32, ROWS_OF_1, 1, 16),
#endif
#if LEAN_TILES
    TILE(gemm_2_by_2, xnn_f32, 6, 2, 2),
#endif
#if VLANES >= 4
    TILE(gemm_1_by_4, xnn_f32, ROWS_OF_1, 1, 4),
#endif
#if VLANES >= 8
    TILE(gemm_1_by_8, xnn_f32, ROWS_OF_1, 1, 8),
    TILE(gemm_f16_widest, xnn_f16, 6, WIDEST, 1),
    TILE(gemm_f16_1, xnn_f16, 8, 1, 1),
#endif
};

XNN_INLINE void widen(const enum xnn_type type, const uint16_t* from, float* to, size_t count) {
  size_t i = 0;
  for (; i + VLANES <= count; i += VLANES) vf32_store(to + i, vf32_load_as(type, from + i, VLANES));
  vf32_store_n(to + i, vf32_load_as(type, from + i, count - i), count - i);
}

static void stage(const void* type, const void* from, void* to, size_t count) {
  if (*(const enum xnn_type*)type == xnn_f16) {
    widen(xnn_f16, from, to, count);
  } else {
    widen(xnn_bf16, from, to, count);
  }
}

XNN_KERNELS(gemm) = {VLANES, tiles, XNN_COUNT(tiles), pack_run, stage, xnn_f32};

#if VLANES >= 16
// With three products a value, widening it is free; staging is not, when it serves a single narrow panel.
static void widening_3_by_2(const struct xnn_gemm_args* g) {
  multiply_panels((struct shape){xnn_f32, 8, 3, 2, .row_type = xnn_f16}, g);
}

static const struct xnn_gemm_tile widening_tile = TILE(widening_3_by_2, xnn_f32, 8, 3, 2);

XNN_KERNELS(gemm_widening) = {{VLANES, &widening_tile, 1, pack_run, nullptr, xnn_f16},
                              {VLANES + 1, VLANES * 3 / 2 + 1}};
#endif
