// The GEMM tiles that multiply in bf16 and sum in f32. The dot product is slow to answer, so no tile has under 12 sums.
#include "src/ukernels/gemm_pack.h"
#include "src/ukernels/gemm_rounding.h"
#include "src/ukernels/gemm_tile.h"

static void gemm_bf16_4(const struct xnn_gemm_args* g) { multiply(xnn_bf16, 6, 4, 1, g); }
static void gemm_bf16_3(const struct xnn_gemm_args* g) { multiply(xnn_bf16, ROWS_OF_3, 3, 1, g); }
static void gemm_bf16_2(const struct xnn_gemm_args* g) { multiply(xnn_bf16, 8, 2, 1, g); }
static void gemm_bf16_1(const struct xnn_gemm_args* g) { multiply(xnn_bf16, 12, 1, 1, g); }

static const struct xnn_gemm_tile tiles[] = {
    TILE(gemm_bf16_4, xnn_bf16, 6, 4, 1),
    TILE(gemm_bf16_3, xnn_bf16, ROWS_OF_3, 3, 1),
    TILE(gemm_bf16_2, xnn_bf16, 8, 2, 1),
    TILE(gemm_bf16_1, xnn_bf16, 12, 1, 1),
};

// The rows are always f32.
static void stage(const void*, const void* from, void* to, size_t count) {
  round_rows(vbf16_from_f32, from, to, count);
}

XNN_KERNELS(gemm_bf16) = {{VLANES, tiles, XNN_COUNT(tiles), pack_run, stage, xnn_bf16}};
