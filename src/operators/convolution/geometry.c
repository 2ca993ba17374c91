// Which inputs each output of a convolution reads.
#include "src/operators/convolution/convolution.h"

static xnn_result forward_axis(const struct xnn_convolution* d, size_t a, size_t padded, struct xnn_axis* axis) {
  const size_t reach = xnn_reach(axis);
  if (d->padding == xnn_padding_same) {
    axis->output = xnn_ceil_div(padded, axis->stride);
    axis->pad = padded != 0 ? xnn_minus_or_zero((axis->output - 1) * axis->stride + reach, padded) / 2 : 0;
    return xnn_ok;
  }
  const size_t size = padded + d->pad_before[a] + d->pad_after[a];
  XNN_REQUIRE(size >= reach || padded == 0, "kernel reaches over %zu inputs, but the padded input has %zu", reach,
              size);
  axis->output = size >= reach ? (size - reach) / axis->stride + 1 : 0;
  axis->pad = d->pad_before[a];
  return xnn_ok;
}

static xnn_result transposed_axis(const struct xnn_convolution* d, size_t a, struct xnn_axis* axis) {
  XNN_SUPPORT(xnn_times(axis->input, axis->stride) <= XNN_MAX_ELEMENTS, "stride makes an output of over 2^46 elements");
  const size_t reached = axis->input != 0 ? (axis->input - 1) * axis->stride + xnn_reach(axis) : 0;
  const bool same = d->padding == xnn_padding_same;
  const size_t natural =
      same ? axis->input * axis->stride : xnn_minus_or_zero(reached, d->pad_before[a] + d->pad_after[a]);
  axis->output = d->output_size[a] != 0 ? d->output_size[a] : natural;
  // Same padding is that of the convolution which this transposes.
  const size_t forward = axis->output != 0 ? (axis->output - 1) / axis->stride * axis->stride + xnn_reach(axis) : 0;
  axis->pad = same ? xnn_minus_or_zero(forward, axis->output) / 2 : d->pad_before[a];
  return xnn_ok;
}

xnn_result xnn_conv_geometry(const struct xnn_conv* conv, const size_t input[xnn_axes], bool fused,
                             struct xnn_axis axes[xnn_axes]) {
  const struct xnn_convolution* d = &conv->d;
  for (size_t a = 0; a < xnn_axes; a++) {
    const size_t before = fused ? conv->fused_before[a] : 0, after = fused ? conv->fused_after[a] : 0;
    axes[a] = (struct xnn_axis){
        .input = input[a], .kernel = d->kernel[a], .stride = d->stride[a], .dilation = d->dilation[a]};
    XNN_TRY(conv->transposed ? transposed_axis(d, a, &axes[a])
                             : forward_axis(d, a, before + input[a] + after, &axes[a]));
    axes[a].pad += before;
  }
  return xnn_ok;
}

size_t xnn_conv_expected_output(const struct xnn_conv* conv, size_t axis) {
  const struct xnn_convolution* d = &conv->d;
  const size_t input = d->expected_size[axis], reach = (d->kernel[axis] - 1) * d->dilation[axis] + 1;
  if (input == 0 || conv->transposed) return input * d->stride[axis];
  const size_t padding = d->padding == xnn_padding_same ? reach - 1 : d->pad_before[axis] + d->pad_after[axis];
  return xnn_minus_or_zero(input + padding, reach) / d->stride[axis] + 1;
}

// The input lines, along one axis, of an output line.
static struct xnn_range lines_read(const struct xnn_conv* conv, const struct xnn_axis* axis, size_t output) {
  const size_t reach = xnn_reach(axis);
  const size_t begin = conv->transposed ? xnn_minus_or_zero(output + axis->pad, reach - 1) / axis->stride
                                        : xnn_minus_or_zero(output * axis->stride, axis->pad);
  const size_t end = conv->transposed ? (output + axis->pad) / axis->stride + 1
                                      : xnn_minus_or_zero(output * axis->stride + reach, axis->pad);
  return (struct xnn_range){xnn_min(begin, axis->input), xnn_min(end, axis->input)};
}

struct xnn_range xnn_conv_reads(const xnn_operator* op, size_t input, struct xnn_range pixels) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  if (input != 0) return xnn_post_reads(&conv->post, input, pixels);
  // Bands are cut along the outermost axis that is not trivial.
  size_t outer = 0, inner = conv->d.input_channels;
  while (outer < xnn_width && conv->axes[outer].input == 1 && conv->axes[outer].output == 1) outer++;
  for (size_t a = outer + 1; a < xnn_axes; a++) inner *= conv->axes[a].input;
  const struct xnn_axis* axis = &conv->axes[outer];
  size_t first[xnn_axes], last[xnn_axes];
  const size_t first_image = xnn_conv_locate(conv, pixels.begin, first);
  const size_t last_image = xnn_conv_locate(conv, pixels.end - 1, last);
  return (struct xnn_range){(first_image * axis->input + lines_read(conv, axis, first[outer]).begin) * inner,
                            (last_image * axis->input + lines_read(conv, axis, last[outer]).end) * inner};
}

struct xnn_range xnn_conv_reads_tiles(const xnn_operator* op, size_t input, struct xnn_range pixels, size_t lines) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const size_t height = conv->axes[xnn_height].output, width = conv->axes[xnn_width].output;
  const size_t first = pixels.begin / width, last = (pixels.end - 1) / width;
  const size_t end = last - last % height + xnn_min(xnn_round_up(last % height + 1, lines), height);
  const struct xnn_range tiles = {(first - first % height % lines) * width, end * width};
  return xnn_conv_reads(op, input, input == 0 ? tiles : pixels);
}
