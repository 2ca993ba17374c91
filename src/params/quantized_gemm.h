// Integer matrix multiplication, and the quantisation of float rows for it.
#ifndef XNN_PARAMS_QUANTIZED_GEMM_H_
#define XNN_PARAMS_QUANTIZED_GEMM_H_

#include "src/params/gemm.h"
#include "src/params/requantization.h"

// A step multiplies 32 bits of each row, which are `depth` values, by as many weights of each column. A panel of nr
// columns is a header of nr 32-bit values a field, and then [step][nr][depth] weights. With 4 bits a weight, two steps
// share each byte, the first in its low half, a weight counts 16 times, and there is one run. On Arm the order
// within a step, or within two, is the kernels' own.
enum xnn_sums_kind {
  xnn_sums_to_bytes,  // Header: the first term of the sums, and their factor.
  // Header: what each sum gains for each unit of its row's zero point, the scale and the bias. Without row_scales the
  // output is i32, and the first field is the first term of the sums.
  xnn_sums_to_floats,
  // Header: what each scaled sum gains for each unit of its row's zero point, as a float; an unused field; the bias.
  // The weights of each block are followed by their nr scales.
  xnn_sums_in_blocks,
};

static inline size_t xnn_header_fields(enum xnn_sums_kind kind) { return kind == xnn_sums_to_bytes ? 2 : 3; }

// The weights of a panel of bytes may be followed by this, and by the weights of more steps, which read the rows again.
#define XNN_MAX_OUTLIERS 7
struct xnn_outliers {
  uint32_t count;
  uint32_t vectors;  // Bit 4 * step + j is set if vector j of that step has any weight.
  uint32_t runs[XNN_MAX_OUTLIERS], offsets[XNN_MAX_OUTLIERS];  // An offset is in bytes, within its run.
};

// Where products of bytes are added in pairs of 16 bits, the steps of a panel are sorted by the care that their weights
// need for no such sum to overflow, whatever the rows are.
enum xnn_step_class {
  xnn_steps_joined,  // Listed in twos, which fit 16 bits together.
  xnn_steps_plain,   // They fit one at a time.
  // Where two weights would overflow, one is negated, and a mask inverts the bits of its value.
  xnn_steps_inverted_once,  // All vectors have the same mask.
  xnn_steps_inverted,
  xnn_steps_in_halves,  // Both are -128, which has no negative.
  xnn_step_classes,
};

// Such a panel ends with room for: nr terms that make up for the inverted values; a mask for each weight; the classes
// of a run; and a list of the steps of each run.
static inline size_t xnn_sorted_bytes(size_t runs, size_t steps, size_t nr) {
  return xnn_round_up((runs * steps + 1) * nr * 4 + steps + (runs * (steps + xnn_step_classes) + 1) * 4,
                      XNN_CACHE_LINE);
}

struct xnn_quantized_gemm_args {
  struct xnn_rows a;
  size_t runs, steps;  // The steps of each run.
  size_t run;          // Its values. Only a generator reads this.
  size_t block_steps;
  size_t n;  // Columns, over consecutive panels. Only the last panel may be partial.
  const void* weights;
  size_t panel_stride;  // In bytes.
  bool has_outliers;
  bool has_f16_scales;       // Of blocks of 4-bit weights. Unlike f32 scales, they are not divided by 16.
  const int32_t* row_terms;  // Added to the sums of each row. May be NULL.
  struct xnn_requantization requantization;
  const float* row_scales;
  const int32_t* row_zero_points;
  struct xnn_epilogue epilogue;  // Integer outputs use its output and output_stride alone.
};

struct xnn_quantized_tile {
  const char* name;
  void (*multiply)(const struct xnn_quantized_gemm_args* args);
  enum xnn_sums_kind kind;
  size_t bits, mr, nr;
};

// One run of the weights of one panel: value p of column j is element first + j * n_stride + p * k_stride of `from`.
// Packed weights are those minus `offset`, saturated to i8. They must be in the range of the tile's bits.
struct xnn_quantized_pack_args {
  const struct xnn_quantized_tile* tile;
  const void* from;
  enum xnn_type type;
  int32_t offset;
  size_t first, n, run, n_stride, k_stride;
  size_t steps;  // Those past the run are zero.
  void* to;
  int32_t* sums;  // Each of the nr gains the sum of its column's packed weights.
};

// Quantises each row of floats with a scale and zero point of its own, whose range includes zero. A row that is not
// finite has a NaN as its scale and zeros as its values.
//
// Value p of run r is at position r * run_pitch + p of `length`; other positions are zero. Rows are packed in tiles of
// mr, each [length / kr][mr][kr], and `tile_stride` bytes apart.
struct xnn_quantize_rows_args {
  struct xnn_rows a;
  size_t runs, run, run_pitch, length;
  size_t mr, kr, tile_stride;
  size_t first_row;  // Where row 0 of `a` goes in all three outputs.
  void* to;
  float* scales;
  int32_t* zero_points;
};

struct xnn_quantized_gemm_kernels {
  size_t lanes, depth;
  enum xnn_type input_type;                // Of the values of rows. With a depth of 2 each is widened to 16 bits.
  const struct xnn_quantized_tile* tiles;  // For each kind and bits, the widest first.
  size_t tile_count;
  void (*pack)(const struct xnn_quantized_pack_args* args);
  // Converts bytes of the xnn_format at `format` into the values of rows. Widening takes off the zero point.
  void (*stage)(const void* format, const void* from, void* to, size_t count);
  // Writes the sum of each row times `factor`, in whole vectors.
  void (*sum_rows)(const struct xnn_rows* a, size_t runs, size_t run, int32_t factor, int32_t* sums);
  void (*quantize_rows)(const struct xnn_quantize_rows_args* args);
  bool takes_f16_scales;
  bool mixes_steps;  // `pack` mixes each two steps of a run, so the tiles can neither part them nor join odd runs.
  // If not NULL, it must complete each packed panel of 8-bit weights, whose last xnn_sorted_bytes it writes.
  void (*sort)(const struct xnn_quantized_tile* tile, size_t runs, size_t steps, void* panel, size_t panel_bytes);
};

// With a depth of 4, for an instruction set whose own kernels have 2. It has no blocks of 8-bit weights.
struct xnn_quantized_pairs_kernels {
  struct xnn_quantized_gemm_kernels sorted;
  struct xnn_quantized_gemm_kernels nibbles;  // For one or two rows; and for 4-bit weights, which the own kernels lack.
};

#endif  // XNN_PARAMS_QUANTIZED_GEMM_H_
