// The GEMM tiles that multiply and sum in f16. A name gives the columns, in vectors of f32.
#ifndef __clang__
#pragma GCC optimize("ira-loop-pressure")  // Otherwise a constant of the epilogue takes the register of a sum.
#endif

#include "src/ukernels/gemm_pack.h"
#include "src/ukernels/gemm_rounding.h"
#include "src/ukernels/gemm_tile.h"

XNN_INLINE void multiply_in_f16(const int mr, const int nv, const struct xnn_gemm_args* g) {
  multiply_panels((struct shape){xnn_f16, mr, nv, 1, .row_type = xnn_f16, .sum_type = xnn_f16}, g);
}

static void gemm_in_f16_8(const struct xnn_gemm_args* g) { multiply_in_f16(6, 8, g); }
static void gemm_in_f16_4(const struct xnn_gemm_args* g) { multiply_in_f16(6, 4, g); }
static void gemm_in_f16_2(const struct xnn_gemm_args* g) { multiply_in_f16(8, 2, g); }
static void gemm_in_f16_1(const struct xnn_gemm_args* g) { multiply_in_f16(8, 1, g); }

static const struct xnn_gemm_tile tiles[] = {
    TILE(gemm_in_f16_8, xnn_f16, 6, 8, 1),
    TILE(gemm_in_f16_4, xnn_f16, 6, 4, 1),
    TILE(gemm_in_f16_2, xnn_f16, 8, 2, 1),
    TILE(gemm_in_f16_1, xnn_f16, 8, 1, 1),
};

XNN_INLINE vi32 to_f16(vf32 low, vf32 high) { return (vi32)vf16_from_f32(low, high); }

// Rows that are not f16 already are f32.
static void stage(const void*, const void* from, void* to, size_t count) { round_rows(to_f16, from, to, count); }

XNN_KERNELS(gemm_f16) = {{VLANES, tiles, XNN_COUNT(tiles), pack_run, stage, xnn_f16}};
