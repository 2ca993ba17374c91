// What follows a sum of products: the operator's own activation, and the nodes that a graph fuses after it.
#ifndef XNN_OPERATORS_CONVOLUTION_POST_H_
#define XNN_OPERATORS_CONVOLUTION_POST_H_

#include "src/operators/convolution/byte_post.h"
#include "src/params/epilogue.h"

struct xnn_post {
  struct xnn_format output;
  size_t channels;
  struct xnn_epilogue epilogue;         // Of a float output, without its pointers.
  size_t input_count;                   // The operator's own and the fused ones.
  size_t addend_input, slopes_input;    // 0: none.
  bool addend_is_row;                   // One row of the addend serves all.
  size_t output_stride, addend_stride;  // In bytes, once planned.
  struct xnn_byte_post bytes;           // Of an 8-bit output.
};

// Without fusions.
struct xnn_post xnn_post_of(struct xnn_format output, struct xnn_activation activation, size_t input_count);

// Takes an xnn_fuse_unary or xnn_fuse_binary if the epilogue has room for it.
bool xnn_fuse_post(struct xnn_post* post, const struct xnn_fusion* fusion);

// Notes the strides, and marks the addend as one that the output may replace.
void xnn_plan_post(struct xnn_post* post, const struct xnn_tensor* inputs, const struct xnn_tensor* output,
                   struct xnn_plan* plan);

// The epilogue of every row_step-th output row, without its data. It has slopes if it will have them.
static inline struct xnn_epilogue xnn_sample_post(const struct xnn_post* post, size_t row_step) {
  struct xnn_epilogue e = post->epilogue;
  e.output_stride = row_step * post->output_stride;
  e.addend_stride = row_step * post->addend_stride;
  if (post->slopes_input != 0) e.slopes = &post->epilogue.slope;
  return e;
}

// The epilogue whose row i is output row first_row + i * row_step.
static inline struct xnn_epilogue xnn_bind_post(const struct xnn_post* post, const struct xnn_call* call,
                                                size_t first_row, size_t row_step) {
  struct xnn_epilogue e = xnn_sample_post(post, row_step);
  e.output = xnn_at(call->output, first_row * post->output_stride);
  if (post->addend_input != 0) {
    e.addend = (const float*)xnn_at(call->inputs[post->addend_input], first_row * post->addend_stride);
  }
  if (post->slopes_input != 0) e.slopes = (const float*)call->inputs[post->slopes_input];
  return e;
}

// For xnn_reads_fn: what output rows `rows` read of any input but the first.
struct xnn_range xnn_post_reads(const struct xnn_post* post, size_t input, struct xnn_range rows);

// Whether xnn_finish_bytes has anything to do.
static inline bool xnn_has_byte_steps(const struct xnn_post* post) {
  return post->bytes.has_table[0] || post->addend_input != 0;
}

#endif  // XNN_OPERATORS_CONVOLUTION_POST_H_
