// Rows times a matrix of weights, in any arithmetic. Convolution, fully connected and batch matmul decide which rows;
// an arithmetic decides how the weights are packed and multiplied.
#ifndef XNN_OPERATORS_CONVOLUTION_PRODUCT_H_
#define XNN_OPERATORS_CONVOLUTION_PRODUCT_H_

#include "src/operators/convolution/panels.h"
#include "src/operators/convolution/post.h"
#include "src/packing/patch.h"
#include "src/params/gemm.h"

struct xnn_product {
  // Given.
  const xnn_context* context;
  struct xnn_format input, output;
  struct xnn_weight_format weight_format;  // Its scales are valid only while the product is created.
  size_t groups, n;                        // Each group has n columns.
  size_t runs, run;                        // As in xnn_rows, in elements.
  // Weight p of run r of column j, counted over all groups, is element j * n_stride + (start of r + p) * k_stride.
  size_t n_stride, k_stride;
  const size_t* run_starts;    // NULL: run r starts at r * run.
  const void* weights;         // Valid only while the product is created. May be NULL.
  size_t expected_rows;        // 0: unknown.
  bool transient;              // The weights are packed at each run.
  enum xnn_tile_choice tiles;  // Of the float arithmetic.

  // Set by the arithmetic's lay_out.
  const struct xnn_arithmetic* arithmetic;
  const void* state;
  const char* kernel;
  size_t panels;  // Of one group. Panel p of group g is work column g * panels + p.
  size_t packed_size;
  struct xnn_stager stager;
  size_t staged_element_size;
  bool must_stage;         // The rows cannot be read where they lie.
  size_t scratch_per_row;  // In bytes, for multiply; a multiple of the cache line.
  float speed;             // In multiply-adds, relative to f32.

  const void* packed;  // Unless transient.
};

// A block of rows, and where its results go.
struct xnn_product_block {
  struct xnn_rows rows;  // Those of group 0; each later group lies group_stride bytes further on.
  size_t group_stride;
  const void* packed;
  const struct xnn_post* post;
  const struct xnn_call* call;
  size_t first_row, row_step;  // Row i is output row first_row + i * row_step.
  void* scratch;
};

struct xnn_arithmetic {
  bool (*suits)(const struct xnn_product* product);
  xnn_result (*lay_out)(struct xnn_product* product, struct xnn_heap* heap);
  // Writes the part of `packed` that these work columns read; all columns together write every byte.
  void (*pack)(const struct xnn_product* product, const void* weights, const void* bias, struct xnn_range columns,
               void* packed);
  void (*multiply)(const struct xnn_product* product, const struct xnn_product_block* block, size_t group,
                   struct xnn_range panels);
  // Optional; see xnn_specialize_product.
  xnn_result (*specialize)(xnn_operator* op, struct xnn_product* product, const struct xnn_product_block* sample,
                           size_t line, size_t rows);
};

extern const struct xnn_arithmetic xnn_float_arithmetic, xnn_quantized_arithmetic, xnn_dynamic_arithmetic;

// Chooses the arithmetic and lays the product out, with its tables in `heap`.
xnn_result xnn_lay_out_product(struct xnn_product* product, struct xnn_heap* heap);

// Sets product->packed. The weights have `weight_count` elements in all.
xnn_result xnn_pack_product(xnn_operator* op, struct xnn_product* product, const void* weights, size_t weight_count,
                            const void* bias);

static inline size_t xnn_product_columns(const struct xnn_product* product) {
  return product->groups * product->panels;
}

// Lets the arithmetic generate kernels while `op` plans, for `rows` rows in all, in blocks with the strides, offsets
// and post of `sample`. If those have row offsets, each `line` rows in turn are a stride apart; else `line` is 0.
static inline xnn_result xnn_specialize_product(xnn_operator* op, struct xnn_product* product,
                                                const struct xnn_product_block* sample, size_t line, size_t rows) {
  const struct xnn_arithmetic* arithmetic = product->arithmetic;
  return arithmetic->specialize != nullptr ? arithmetic->specialize(op, product, sample, line, rows) : xnn_ok;
}

void xnn_multiply(const struct xnn_product* product, const struct xnn_product_block* block, struct xnn_range columns);

// How many rows to multiply at once, so that they and their results stay in cache. A multiple of XNN_ROW_GRAIN.
#define XNN_ROW_GRAIN 48
size_t xnn_product_block_rows(const struct xnn_product* product, size_t input_bytes_per_row);

// The phase that multiplies `rows` rows, without its compute function and grain.
struct xnn_phase xnn_product_phase(const struct xnn_product* product, size_t rows, size_t input_bytes);

#endif  // XNN_OPERATORS_CONVOLUTION_PRODUCT_H_
