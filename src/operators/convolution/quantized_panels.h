// A matrix of integer weights packed as panels: what the static and the dynamic arithmetic share.
#ifndef XNN_OPERATORS_CONVOLUTION_QUANTIZED_PANELS_H_
#define XNN_OPERATORS_CONVOLUTION_QUANTIZED_PANELS_H_

#include "src/operators/convolution/product.h"
#include "src/params/quantized_gemm.h"

#define XNN_MAX_PANEL_COLUMNS 64
#define XNN_MAX_EXACT_TERMS 65536  // A longer sum of products of bytes could overflow.

struct xnn_quantized_panel {
  const struct xnn_quantized_tile* tile;
  size_t column, offset;  // Its first column, and its first byte in the packed group.
};

struct xnn_quantized_panels {
  // Given.
  const struct xnn_quantized_gemm_kernels* kernels;
  enum xnn_sums_kind kind;
  size_t bits;
  size_t runs, steps, blocks;  // Of a whole row.
  bool has_f16_scales;
  // The weights' zero point is offset - row_factor. Packing takes off the first part, and the sums of rows the second.
  int32_t offset, row_factor;
  size_t outliers;  // The steps for them that each panel has room for.
  const struct xnn_outlier_list* outlier_list;
  // Laid out.
  const struct xnn_quantized_panel* panels;  // With one more, which marks the end.
  // Specialised, until the next plan; as in xnn_panels.
  const struct xnn_quantized_tile* generated;
  size_t line;
};

static inline bool xnn_has_integer_weights(const struct xnn_product* product) {
  return xnn_is_8_bit(product->weight_format.type) || product->weight_format.type == xnn_i4;
}

// Whether the time goes into loading the weights, so that they are not widened.
static inline bool xnn_has_few_rows(const struct xnn_product* product) {
  return product->expected_rows <= 8 && !product->transient;
}

// `nibbles` says that the weights will be packed in 4 bits.
const struct xnn_quantized_gemm_kernels* xnn_quantized_kernels(const struct xnn_product* product, bool nibbles);

// A layout without its steps: with the bits that run fastest, and the offset that brings every weight into them.
struct xnn_quantized_panels xnn_quantized_layout(const struct xnn_quantized_gemm_kernels* kernels,
                                                 const struct xnn_product* product, enum xnn_sums_kind kind);

// Also sets the product's kernel, panels, packed size and speed.
xnn_result xnn_lay_out_quantized(struct xnn_quantized_panels* layout, struct xnn_product* product,
                                 struct xnn_heap* heap);

// Of one panel, for packing it.
struct xnn_panel_packer {
  struct xnn_quantized_pack_args args;
  size_t column;  // The first, counted over all groups.
  void* header;
  int32_t sums[XNN_MAX_PANEL_COLUMNS];
};

// Starts on work column `index`, with a header of zeros.
void xnn_start_panel(const struct xnn_quantized_panels* layout, const struct xnn_product* product, size_t index,
                     const void* weights, void* packed, struct xnn_panel_packer* packer);

// Appends `run` weights of each column, from weight `start` on, as `steps` steps. Adds them to packer->sums.
void xnn_append_run(const struct xnn_quantized_panels* layout, struct xnn_panel_packer* packer, size_t start,
                    size_t run, size_t steps);

// Completes a panel whose header and weights are written.
void xnn_end_panel(const struct xnn_quantized_panels* layout, const struct xnn_panel_packer* packer);

// As xnn_specialize_panels, for sums that become bytes. With outliers there must be one group.
xnn_result xnn_specialize_quantized(xnn_operator* op, struct xnn_quantized_panels* layout, size_t count,
                                    struct xnn_quantized_gemm_args sample, size_t line, size_t rows);

// `args` is complete but for what describes the panels. Its epilogue is that of the group's column 0, and is used
// up. `output_size` is that of an element.
void xnn_multiply_quantized(const struct xnn_quantized_panels* layout, struct xnn_range panels, const void* packed,
                            size_t output_size, struct xnn_quantized_gemm_args* args);

// That of a product in the dynamic arithmetic.
const struct xnn_quantized_panels* xnn_dynamic_layout(const struct xnn_product* product);

// The packed weights of a group.
static inline const void* xnn_packed_group(const struct xnn_quantized_panels* layout, const struct xnn_product* product,
                                           const void* packed, size_t group) {
  return xnn_at(packed, group * layout->panels[product->panels].offset);
}

#endif  // XNN_OPERATORS_CONVOLUTION_QUANTIZED_PANELS_H_
