// How exact sums become bytes: a float multiply, rounding to nearest even, the zero point, and a clamp.
#ifndef XNN_PARAMS_REQUANTIZATION_H_
#define XNN_PARAMS_REQUANTIZATION_H_

#include "src/params/common.h"

// A larger factor saturates every sum but zero, just as this one does.
#define XNN_MAX_FACTOR 512

// Kernels work on unsigned bytes and flip the sign last. Each word is repeated to fill 32 bits, so that a load alone
// spreads it across a vector.
struct xnn_requantization {
  uint32_t zero_point, signed_zero_point;  // In 16 bits. The second is 128 less.
  uint32_t min, max, flip;
  bool clamps;      // Or flips.
  bool plain;       // It does neither, and the zero point is 0.
  bool flips_only;  // It flips the sign, and does not clamp.
  bool overflows;   // A sum times its factor may not fit 32 bits.
};

static inline uint32_t xnn_repeat_byte(uint8_t byte) { return byte * 0x01010101U; }

#endif  // XNN_PARAMS_REQUANTIZATION_H_
