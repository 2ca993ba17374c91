#include "bench/support/probes.h"

#include "src/ukernels/simd/simd.h"

enum { CHAINS = VREGISTERS * 3 / 4, BLOCK_VECTORS = XNN_PROBE_BLOCK / VBYTES };

static double multiply(size_t steps, float* result) {
  const vf32 factor = vf32_splat(*result * 0 + 0.5F);
  vf32 sums[CHAINS];
  XNN_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = vf32_splat((float)i);
  for (size_t step = 0; step < steps; step++) {
    XNN_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = vf32_fma(sums[i], factor, factor);
  }
  XNN_UNROLL for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
  *result = vf32_sum_lanes(sums[0]);
  return 2.0 * (double)steps * CHAINS * VLANES;
}

// Reads and writes are interleaved evenly, as an operator's are.
static void stream(const char* input, size_t input_size, char* output, size_t output_size, float* result) {
  const size_t longer = xnn_max(input_size, output_size);
  vi32 seen[4] = {};
  for (size_t done = 0, to_read = 0, to_write = 0; done < longer; done += XNN_PROBE_BLOCK) {
    to_read += input_size;
    to_write += output_size;
    if (to_read >= longer) {
      XNN_UNROLL for (size_t i = 0; i < BLOCK_VECTORS; i++) seen[i % 4] ^= vbytes_load(input + i * VBYTES);
      input += XNN_PROBE_BLOCK;
      to_read -= longer;
    }
    if (to_write >= longer) {
      XNN_UNROLL for (size_t i = 0; i < BLOCK_VECTORS; i++) vbytes_store(output + i * VBYTES, seen[0]);
      output += XNN_PROBE_BLOCK;
      to_write -= longer;
    }
  }
  *result = (float)vi32_sum_lanes(seen[0] | seen[1] | seen[2] | seen[3]);
}

XNN_KERNELS(probes) = {multiply, stream};
