// The GEMM tiles that multiply f16 rows by f16 weights where they lie, and sum in f32.
#include "src/ukernels/gemm_pack.h"
#include "src/ukernels/gemm_tile.h"

XNN_INLINE void multiply_widening(const int mr, const int nv, const struct xnn_gemm_args* g) {
  multiply_panels((struct shape){xnn_f16, mr, nv, 1, .row_type = xnn_f16}, g);
}

// Only 16 registers can hold rows. With six rows of four vectors, gcc gives too many of those to sums.
static void gemm_widening_4(const struct xnn_gemm_args* g) { multiply_widening(5, 4, g); }
static void gemm_widening_2(const struct xnn_gemm_args* g) { multiply_widening(6, 2, g); }
static void gemm_widening_1(const struct xnn_gemm_args* g) { multiply_widening(8, 1, g); }

static const struct xnn_gemm_tile tiles[] = {
    TILE(gemm_widening_4, xnn_f16, 5, 4, 1),
    TILE(gemm_widening_2, xnn_f16, 6, 2, 1),
    TILE(gemm_widening_1, xnn_f16, 8, 1, 1),
};

XNN_KERNELS(gemm_widening) = {{VLANES, tiles, XNN_COUNT(tiles), pack_run, nullptr, xnn_f16}, {1, SIZE_MAX}};
