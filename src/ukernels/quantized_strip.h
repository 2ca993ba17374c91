// What the 8-bit depthwise kernels share: the walk over strips, and the requantisation of a vector.
#ifndef XNN_UKERNELS_QUANTIZED_STRIP_H_
#define XNN_UKERNELS_QUANTIZED_STRIP_H_

#include "src/params/quantized_depthwise.h"
#include "src/ukernels/opaque.h"
#include "src/ukernels/requantize.h"

typedef struct xnn_quantized_depthwise_args args;

// One vector of each output row.
struct strip {
  size_t offset;  // Of tap 0, in its line.
  char* output;
  size_t bytes;
  size_t join;  // The bytes from here on, if any, are of the next pixel, and lie one tap further on.
  const char* block;
  uint8_t split;
};

// Computes a strip in one or more of `periods` consecutive periods, and returns in how many.
typedef size_t strip_fn(const args* d, const struct strip* strip, size_t periods, int window, int stride);

XNN_INLINE void for_each_strip(const args* d, strip_fn* compute, const int window, const int stride) {
  size_t offset = d->origin;
  char* output = d->output;
  for (size_t left = d->length, periods = d->together; left != 0;) {
    if (periods * d->period > left) periods = xnn_or_one(left / d->period);
    const size_t length = xnn_min(d->period, left);
    const char* block = d->blocks;
    for (size_t i = 0, skipped = 0; i < length; i += VBYTES, block += d->block_bytes) {
      while (VMASKED && skipped + d->adjacent <= i) skipped += d->adjacent;
      struct strip strip = {offset + skipped + i,      output + i, xnn_min(length - i, VBYTES),
                            skipped + d->adjacent - i, block,      d->split[i / VBYTES]};
      for (size_t rest = periods, count; (rest -= count = compute(d, &strip, rest, window, stride)) != 0;) {
        strip.offset += count * d->input_period;
        strip.output += count * d->output_period;
      }
    }
    left -= periods * length;
    offset += periods * d->input_period;
    output += periods * d->output_period;
  }
}

XNN_INLINE vi32 block_vector(const char* block, size_t index) { return vbytes_load(block + index * VBYTES); }

XNN_INLINE vi32 weight_vector(const char* block, size_t index) {
  return block_vector(block, XNN_DEPTHWISE_HEADER_VECTORS + index);
}

// Scales and rounds `count` of the four vectors of sums, which are those from `first` on.
XNN_INLINE void scale_vectors(const args* d, const char* block, const int first, const int count, vi32* sums,
                              bool lifted) {
  if (XNN_LIKELY(lifted)) {
    XNN_UNROLL for (int j = 0; j < count; j++) {
      const vf32 factor = (vf32)block_vector(block, 4 + first + j), lift = (vf32)block_vector(block, 8 + first + j);
      sums[j] = vi32_nearest(vf32_fma((vf32)sums[j], factor, lift));
    }
  } else {
    scale_sums(count, count, sums, block + (4 + first) * VBYTES, d->requantization.overflows);
  }
}

XNN_INLINE void store_vector(const args* d, const vi32 scaled[4], size_t count, char* output, const bool plain) {
  vi32 bytes = pack_plainly(scaled, &d->requantization);
  if (!plain) pack_sums(1, scaled, &bytes, &d->requantization);
  if (!VMASKED && XNN_LIKELY(count == VBYTES)) {
    vbytes_store(output, bytes);
  } else {
    vbytes_store_n(output, bytes, count);
  }
}

#endif  // XNN_UKERNELS_QUANTIZED_STRIP_H_
