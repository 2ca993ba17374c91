// Asks the library whether it takes a node, by creating the operator. Weights shrink first, so that none is packed
// twice.
#include "delegate/builder.h"

// How every descriptor begins. Its kind says how many formats it has.
struct descriptor_head {
  const xnn_context* context;
  struct xnn_format formats[];
};

static size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }

static void shrink_convolution(struct xnn_convolution* d) {
  for (size_t i = 0; i < 3; i++) d->kernel[i] = at_most(d->kernel[i], 2);
  d->groups = d->input_channels = d->output_channels = d->groups > 1 ? 2 : 1;
}

static void shrink_fully_connected(struct xnn_fully_connected* d) {
  d->input_channels = d->weight_format.block_size ? d->weight_format.block_size : 2;
  d->output_channels = 1;
}

static void shrink_weights(enum xnn_kind kind, void* descriptor) {
  if (kind == xnn_kind_convolution || kind == xnn_kind_transposed_convolution) shrink_convolution(descriptor);
  if (kind == xnn_kind_fully_connected) shrink_fully_connected(descriptor);
  if (kind == xnn_kind_lstm) {
    struct xnn_lstm* d = descriptor;
    d->input_channels = d->units = 1;
  }
}

// Operators with one format move bytes, as the host's do, so every tensor that they move must have that format.
static void fill_one_format(struct builder* b, struct tensor* const* moved, size_t count, const struct tensor* output,
                            struct xnn_format* format) {
  *format = output->format;
  for (size_t i = 0; i < count; i++) {
    xnn_accept_if(b, same_format(moved[i]->format, *format), "it moves data between different types or scales");
  }
}

static void fill_formats(struct builder* b, enum xnn_kind kind, struct tensor* const* inputs, size_t count,
                         const struct tensor* output, struct xnn_format* formats) {
  switch (kind) {
    case xnn_kind_lstm:
      formats[2] = inputs[2]->format;
      [[fallthrough]];
    case xnn_kind_convolution:
    case xnn_kind_transposed_convolution:
    case xnn_kind_fully_connected:
    case xnn_kind_unary:
    case xnn_kind_reduction:
    case xnn_kind_softmax:
    case xnn_kind_normalization:
    case xnn_kind_shape:
      formats[0] = inputs[0]->format;
      formats[1] = output->format;
      break;
    case xnn_kind_batch_matmul:
    case xnn_kind_pooling:
    case xnn_kind_binary:
      formats[0] = inputs[0]->format;
      if (count > 1) formats[1] = inputs[1]->format;
      formats[2] = output->format;
      break;
    case xnn_kind_real_fft:
    case xnn_kind_attention:
    case xnn_kind_detection:
      for (size_t i = 0; i < count; i++) xnn_accept_if(b, inputs[i]->format.type == xnn_f32, "an input is not f32");
      break;
    case xnn_kind_concatenate:
      formats[0] = output->format;
      break;
    case xnn_kind_select:
      fill_one_format(b, inputs + 1, 2, output, formats);
      break;
    case xnn_kind_update_slice:
      fill_one_format(b, inputs, 2, output, formats);
      break;
    case xnn_kind_gather:
      formats[1] = inputs[1]->format;
      [[fallthrough]];
    default:
      fill_one_format(b, inputs, 1, output, formats);
  }
}

void xnn_probe_operator(struct builder* b, enum xnn_kind kind, void* descriptor, size_t size,
                        struct tensor* const* inputs, size_t input_count, const struct tensor* output) {
  struct descriptor_head* head = descriptor;
  head->context = b->interpreter->delegate->context;
  // Where a window does not fit, the host gives an empty result and the library an error.
  const bool has_window = kind == xnn_kind_convolution || kind == xnn_kind_pooling;
  xnn_accept_if(b, !has_window || element_count(output) || output->dynamic_axes, "its output is empty");
  fill_formats(b, kind, inputs, input_count, output, head->formats);
  if (refused(b)) return;
  shrink_weights(kind, descriptor);
  xnn_operator* op = nullptr;
  xnn_accept_result(b, xnn_create_sized(kind, descriptor, size, &op));
  xnn_destroy(op);
}
