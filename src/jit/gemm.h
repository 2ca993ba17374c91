// Generates GEMM kernels with their sizes and strides as constants.
#ifndef XNN_JIT_GEMM_H_
#define XNN_JIT_GEMM_H_

#include "src/jit/code.h"
#include "src/params/quantized_gemm.h"

// A tile with the packing and, bit for bit, the results of `tile`, for calls that differ from `sample` only in
// a.count, the bounds and the data pointers. The sample is one panel, with a bias and no step; row offsets are not
// read. If no kernel can be generated, this is `tile` itself.
struct xnn_gemm_tile xnn_generate_gemm(const struct xnn_gemm_tile* tile, const struct xnn_gemm_kernels* kernels,
                                       const struct xnn_gemm_args* sample, struct xnn_code_uses* uses,
                                       struct xnn_heap* heap);

// The same for sums that become bytes, in a panel with these steps for outliers.
struct xnn_quantized_tile xnn_generate_quantized_gemm(const struct xnn_quantized_tile* tile,
                                                      const struct xnn_quantized_gemm_kernels* kernels,
                                                      const struct xnn_quantized_gemm_args* sample,
                                                      const struct xnn_outliers* outliers, struct xnn_code_uses* uses,
                                                      struct xnn_heap* heap);

#endif  // XNN_JIT_GEMM_H_
