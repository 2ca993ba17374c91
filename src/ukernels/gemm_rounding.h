// Stages f32 rows for the GEMMs that multiply in 16 bits.
#ifndef XNN_UKERNELS_GEMM_ROUNDING_H_
#define XNN_UKERNELS_GEMM_ROUNDING_H_

#include "src/ukernels/simd/simd.h"

// The lanes of `low`, then those of `high`, in 16 bits each.
typedef vi32 rounding_fn(vf32 low, vf32 high);

XNN_INLINE void round_rows(rounding_fn* narrow, const float* values, uint16_t* rounded, size_t count) {
  size_t i = 0;
  for (; i + 2 * VLANES <= count; i += 2 * VLANES) {
    vbytes_store(rounded + i, narrow(vf32_load(values + i), vf32_load(values + i + VLANES)));
  }
  for (; i < count; i += VLANES) {
    const size_t lanes = xnn_min(count - i, VLANES);
    vbytes_store_n(rounded + i, narrow(vf32_load_n(values + i, lanes), (vf32){}), 2 * lanes);
  }
}

#endif  // XNN_UKERNELS_GEMM_ROUNDING_H_
