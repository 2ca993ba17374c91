// What the elementwise kernels work on.
#ifndef XNN_PARAMS_MAP_H_
#define XNN_PARAMS_MAP_H_

#include "src/params/byte_add.h"

#define XNN_MAX_MAP_INPUTS 3

struct xnn_map_input {
  const void* data;
  size_t stride;  // Bytes from row to row; may be 0.
  bool repeated;  // A row is one element, which stands for all its columns. Not for kernels of one input.
};

// A rectangle of elements. The output may be an input.
struct xnn_map {
  size_t rows, columns;
  struct xnn_map_input inputs[XNN_MAX_MAP_INPUTS];
  void* output;
  size_t output_stride;
};

struct xnn_float_params {
  struct xnn_bounds bounds;
  float alpha, beta, prescale;
  bool f16;  // The elements are f16, not f32. Only where the family's table says `takes_f16`.
};

struct xnn_integer_params {
  int64_t min, max;
  enum xnn_binary_function function;  // These two are for xnn_map_integers.
  bool wide;                          // The elements are i64, not i32.
};

// On unsigned bytes, y = clamp(nearest((a - zero_points[0]) * (b - zero_points[1]) * factor) + zero_points[2]).
struct xnn_byte_multiply {
  float factor;  // At most 256, so that the product fits 32 bits.
  int32_t zero_points[3];
  uint8_t min, max;
  uint8_t flips[3];  // XOR makes a, b and y unsigned.
};

// y = clamp(x ^ flip_before) ^ flip_after, on unsigned bytes.
struct xnn_byte_clamp {
  uint8_t flip_before, min, max, flip_after;
};

// The same with a function before the clamp: `offset` plus the greater of (x - origin) * gain * slope / 2^15 for the
// two slopes, with ties rounded up.
struct xnn_byte_ramp {
  struct xnn_byte_clamp clamp;
  uint8_t origin, offset;
  int8_t gain;  // Positive.
  int16_t slopes[2];
};

// `params` is the struct that the kernel's entry in its table names.
typedef void xnn_map_fn(const struct xnn_map* map, const void* params);

// Any binary function up to "less or equal" on i32 or i64, one element at a time. Takes xnn_integer_params.
void xnn_map_integers(const struct xnn_map* map, const void* params);

// The kernels take xnn_float_params.
struct xnn_unary_kernels {
  xnn_map_fn* floats[xnn_fn_logical_not + 1];
  bool takes_f16;
};

struct xnn_lookup_kernels {
  xnn_map_fn* bytes;  // Bytes to bytes, by a table of 256.
  xnn_map_fn* words;  // Bytes to 32 bits, likewise.
  xnn_map_fn* clamp;  // xnn_byte_clamp
  xnn_map_fn* ramp;   // xnn_byte_ramp. NULL where a table is about as fast.
};

// Writes each of `count` elements `times` times. It may write up to a cache line too many.
typedef void xnn_spread_fn(size_t element_size, size_t count, size_t times, const void* input, void* output);

// Comparisons write bool. For "greater", swap the inputs. An entry is NULL where vectors would not help.
struct xnn_binary_kernels {
  xnn_map_fn* floats[xnn_fn_less_equal + 1];  // xnn_float_params
  xnn_map_fn* i32[xnn_fn_less_equal + 1];     // xnn_integer_params
  xnn_map_fn *logical_and, *logical_or;
  xnn_map_fn* byte_add;                     // xnn_byte_add
  xnn_map_fn* byte_multiply;                // xnn_byte_multiply
  xnn_map_fn *byte_minimum, *byte_maximum;  // xnn_byte_clamp
  xnn_map_fn* select[4];                    // By the logarithm of the element size.
  xnn_spread_fn* spread;                    // For elements of at most 4 bytes.
  bool takes_f16;
};

#endif  // XNN_PARAMS_MAP_H_
