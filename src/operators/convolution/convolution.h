// Convolution, transposed convolution and fully connected: one operator, and the algorithms that it chooses among.
#ifndef XNN_OPERATORS_CONVOLUTION_CONVOLUTION_H_
#define XNN_OPERATORS_CONVOLUTION_CONVOLUTION_H_

#include "src/operators/convolution/product.h"
#include "src/operators/convolution/weights.h"

struct xnn_conv {
  xnn_operator op;
  // With its defaults filled in, and its spatial arrays as depth, height and width. Its pointers are valid during
  // create alone. Fully connected is a 1x1 convolution of a line, with the expected rows as its width.
  struct xnn_convolution d;
  size_t spatial_rank;  // 0 for fully connected.
  bool transposed;
  bool transient;  // The weights are an input.
  const struct xnn_conv_algorithm* algorithm;
  void* state;  // The algorithm's.

  size_t fused_before[xnn_axes], fused_after[xnn_axes];  // Padding that a graph has handed over.
  struct xnn_post post;

  // Set before the algorithm plans. If transposed, input i, tap t adds to output i * stride + t * dilation - pad.
  bool has_bias_input;
  size_t images;
  struct xnn_axis axes[xnn_axes];
  size_t input_stride;  // In elements, from pixel to pixel.
};

struct xnn_conv_algorithm {
  bool (*suits)(const struct xnn_conv* conv);  // From the descriptor alone.
  size_t state_size;
  xnn_result (*create)(struct xnn_conv* conv);
  // Fills conv->op.plan. The work rows are the output's pixels, which lets `reads` and `operations` be preset.
  xnn_result (*plan)(struct xnn_conv* conv);
};

extern const struct xnn_conv_algorithm xnn_direct_algorithm, xnn_transposed_algorithm, xnn_winograd_algorithm,
    xnn_integer_winograd_algorithm, xnn_dynamic_windows_algorithm;
extern const struct xnn_conv_algorithm xnn_depthwise_algorithm, xnn_quantized_depthwise_algorithm, xnn_sparse_algorithm;

// The size of the fewest equal parts of `total` that are at most `most`.
static inline size_t xnn_even_part(size_t total, size_t most) {
  return xnn_ceil_div(total, xnn_ceil_div(total, xnn_or_one(most)));
}

// An odd number of cache lines, so that arrays which are walked together fall into different cache sets.
static inline size_t xnn_spaced(size_t bytes) { return (xnn_ceil_div(bytes, XNN_CACHE_LINE) | 1) * XNN_CACHE_LINE; }

static inline size_t xnn_conv_taps(const struct xnn_conv* conv) {
  return conv->d.kernel[xnn_depth] * conv->d.kernel[xnn_height] * conv->d.kernel[xnn_width];
}

static inline size_t xnn_conv_pixels(const struct xnn_conv* conv) {
  return conv->images * conv->axes[xnn_depth].output * conv->axes[xnn_height].output * conv->axes[xnn_width].output;
}

// The output's size along an axis for the expected input, or 0 if that is unknown.
size_t xnn_conv_expected_output(const struct xnn_conv* conv, size_t axis);

// Input 0 of image `image`.
static inline const void* xnn_conv_image(const struct xnn_conv* conv, const struct xnn_call* call, size_t image) {
  const size_t pixels = conv->axes[xnn_depth].input * conv->axes[xnn_height].input * conv->axes[xnn_width].input;
  return xnn_at(call->inputs[0], image * pixels * conv->input_stride * xnn_type_size(conv->d.input.type));
}

// The image, and the position in it, of an output pixel.
static inline size_t xnn_conv_locate(const struct xnn_conv* conv, size_t pixel, size_t position[xnn_axes]) {
  for (size_t a = xnn_axes; a-- > 0;) {
    position[a] = pixel % conv->axes[a].output;
    pixel /= conv->axes[a].output;
  }
  return pixel;
}

// The weights as a matrix for xnn_lay_out_product, with `runs` and `run` left to fill in.
struct xnn_product xnn_conv_product(const struct xnn_conv* conv);

// The descriptor's weights, for xnn_acquire_packed.
struct xnn_weight_source xnn_conv_weights(const struct xnn_conv* conv);

// A patch of the input for this product, with `block` and the planning left to do.
struct xnn_patch xnn_conv_patch(const struct xnn_conv* conv, const struct xnn_product* product);

// Validates the descriptor in conv->d, whose first spatial_rank entries count, and fills in its defaults.
xnn_result xnn_conv_normalize(struct xnn_conv* conv);

// The axes for an input of this spatial size.
xnn_result xnn_conv_geometry(const struct xnn_conv* conv, const size_t input[xnn_axes], bool fused,
                             struct xnn_axis axes[xnn_axes]);

// An xnn_reads_fn.
struct xnn_range xnn_conv_reads(const xnn_operator* op, size_t input, struct xnn_range pixels);

// The same for an algorithm that reads the inputs of whole tiles of so many lines, whichever outputs are wanted.
struct xnn_range xnn_conv_reads_tiles(const xnn_operator* op, size_t input, struct xnn_range pixels, size_t lines);

#endif  // XNN_OPERATORS_CONVOLUTION_CONVOLUTION_H_
