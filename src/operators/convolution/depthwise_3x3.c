// Plans the walk of the 3x3 depthwise kernel along a line.
//
// A step is one pixel. But where the channels would leave lanes idle and the tensors are dense, the line is one flat
// array, and a step is a period of pixels, which make whole vectors.
#include "src/operators/convolution/depthwise.h"

#define MAX_PERIOD_CHANNELS 512
#define MIN_STEPS 6         // Of a flat line, whose first and last steps are runs of their own.
#define STRETCH_BYTES 4096  // Of a line, for all channels to pass over while it is in L1.
#define MIN_STRETCH_STEPS 32
#define PREFETCHING_STRETCH_STEPS 16

static bool has_kernel(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  return conv->op.kernels->depthwise->convolve_3x3 != nullptr && d->output_channels == d->groups &&
         d->input.type == d->output.type && d->kernel[xnn_depth] == 1 && d->kernel[xnn_height] == 3 &&
         d->kernel[xnn_width] == 3 && d->dilation[xnn_height] == 1 && d->stride[xnn_height] <= 2;
}

size_t xnn_depthwise_3x3_period(const struct xnn_conv* conv) {
  const struct xnn_depthwise* self = conv->state;
  const size_t channels = conv->d.output_channels, period = xnn_or_one(self->lanes / (channels & -channels));
  const bool can_be_flat = has_kernel(conv) && conv->d.stride[xnn_width] == 1;
  return can_be_flat && period * channels <= MAX_PERIOD_CHANNELS ? period : 1;
}

static bool has_middle_taps_inside(const struct xnn_axis* axis) {
  return axis->pad <= axis->dilation && (axis->output - 1) * axis->stride + axis->dilation < axis->pad + axis->input;
}

// Tiles load fewer inputs, which counts if each is converted, and take the ends of a line in their stride.
static bool tiles_are_faster(const struct xnn_conv* conv) {
  const struct xnn_depthwise* self = conv->state;
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  if (axis->stride != 1 || axis->dilation != 1 || conv->d.output_channels % self->lanes != 0) return false;
  if (conv->post.epilogue.steps & (xnn_step_add | xnn_step_prelu)) return false;
  const bool is_short = axis->output >= 6 && axis->output < 32 && axis->output * conv->d.output_channels > 1536;
  return conv->d.input.type == xnn_f16 || (axis->pad != 0 && is_short);
}

bool xnn_depthwise_3x3_suits(const struct xnn_conv* conv) {
  const struct xnn_axis *depth = &conv->axes[xnn_depth], *height = &conv->axes[xnn_height];
  const struct xnn_axis* width = &conv->axes[xnn_width];
  return has_kernel(conv) && depth->input == 1 && depth->output == 1 && depth->pad == 0 &&
         has_middle_taps_inside(height) && has_middle_taps_inside(width) && !tiles_are_faster(conv);
}

static size_t pixels_a_step(const struct xnn_conv* conv) {
  const struct xnn_depthwise* self = conv->state;
  const struct xnn_post* post = &conv->post;
  const size_t channels = conv->d.output_channels, pixel_bytes = channels * xnn_type_size(post->output.type);
  const bool addend_is_dense =
      post->addend_input == 0 || (post->addend_stride == pixel_bytes && post->epilogue.addend_columns == channels);
  const bool is_dense = conv->input_stride == channels && post->output_stride == pixel_bytes && addend_is_dense;
  return is_dense && post->slopes_input == 0 && conv->axes[xnn_width].output >= MIN_STEPS * self->period ? self->period
                                                                                                         : 1;
}

// The lanes below `end`, of the vector that starts at `first`.
static uint32_t lanes_below(size_t end, size_t first, size_t lanes) {
  return (1U << xnn_min(xnn_minus_or_zero(end, first), lanes)) - 1;
}

// One vector of one step, as a run of its own.
static struct xnn_depthwise_run run_at(const struct xnn_conv* conv, size_t pixels, size_t step, size_t block) {
  const struct xnn_depthwise* self = conv->state;
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  const size_t channels = conv->d.output_channels, size = xnn_type_size(conv->d.input.type);
  const size_t x = step * pixels, first = block * self->lanes, outputs = xnn_min(axis->output - x, pixels);
  struct xnn_depthwise_run run = {.input = (x * axis->stride - axis->pad) * conv->input_stride * size + first * size,
                                  .output = x * conv->post.output_stride + first * size,
                                  .addend = x * conv->post.addend_stride + first * size,
                                  .block = block,
                                  .count = 1};
  for (size_t tap = 0; tap < 3; tap++) {
    const size_t source = x * axis->stride + tap * axis->dilation;
    const size_t begin = xnn_minus_or_zero(axis->pad, source);
    const size_t end = xnn_min(xnn_minus_or_zero(axis->pad + axis->input, source), outputs);
    run.tap_lanes[tap] =
        lanes_below(end * channels, first, self->lanes) & ~lanes_below(begin * channels, first, self->lanes);
  }
  run.addend_lanes = lanes_below(outputs * conv->post.epilogue.addend_columns, first, self->lanes);
  return run;
}

// Returns the number of runs. With NULL it only counts them.
static size_t list_runs(const struct xnn_conv* conv, size_t pixels, struct xnn_depthwise_run* runs) {
  const struct xnn_depthwise* self = conv->state;
  const size_t steps = xnn_ceil_div(conv->axes[xnn_width].output, pixels);
  const size_t blocks = xnn_ceil_div(pixels * conv->d.output_channels, self->lanes);
  const size_t least = self->walk.flags & xnn_prefetches ? PREFETCHING_STRETCH_STEPS : MIN_STRETCH_STEPS;
  const size_t most = blocks == 1 ? steps : xnn_max(STRETCH_BYTES / self->walk.input_step, least);
  const size_t stretch = xnn_even_part(steps, most);
  size_t count = 0;
  for (size_t begin = 0; begin < steps; begin += stretch) {
    for (size_t block = 0; block < blocks; block++) {
      struct xnn_depthwise_run run = run_at(conv, pixels, begin, block);
      for (size_t step = begin + 1, end = xnn_min(begin + stretch, steps); step <= end; step++) {
        const struct xnn_depthwise_run next = step < end ? run_at(conv, pixels, step, block) : run;
        if (step < end && memcmp(next.tap_lanes, run.tap_lanes, sizeof run.tap_lanes) == 0) {
          run.count++;
          continue;
        }
        if (runs != nullptr) runs[count] = run;
        count++;
        run = next;
      }
    }
  }
  return count;
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels, struct xnn_range) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_axis* height = &conv->axes[xnn_height];
  const size_t width = conv->axes[xnn_width].output;
  struct xnn_depthwise_3x3_args args = ((const struct xnn_depthwise*)conv->state)->walk;
  // Memory serves few streams faster than many, so a band then takes two new lines of it.
  const size_t bytes = xnn_length(pixels) / width * args.stride * args.line_step;
  const size_t most =
      (args.flags & xnn_prefetches) && bytes > XNN_CHAINED_BYTES ? 2 / args.stride : XNN_DEPTHWISE_3X3_LINES;
  for (size_t line = pixels.begin / width, end = pixels.end / width; line < end; line += args.lines) {
    const size_t y = line % height->output, top = y * height->stride;
    // Bands of like height, since one or two lines have few sums to hide the latency of a multiply-add.
    const size_t left = xnn_min(end - line, height->output - y);
    args.lines = xnn_min(left == 5 || left == 6 ? 3 : left, most);
    const size_t bottom = top + (args.lines - 1) * height->stride + 2;
    args.flags = (args.flags & xnn_prefetches) | (top < height->pad ? xnn_pads_top : 0) |
                 (bottom >= height->pad + height->input ? xnn_pads_bottom : 0);
    args.input = xnn_at(xnn_conv_image(conv, call, line / height->output), (top - height->pad) * args.line_step);
    args.epilogue = xnn_bind_post(&conv->post, call, line * width, width);
    op->kernels->depthwise->convolve_3x3(&args);
  }
}

xnn_result xnn_plan_depthwise_3x3(struct xnn_conv* conv) {
  struct xnn_depthwise* self = conv->state;
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  const size_t pixels = pixels_a_step(conv), pitch = conv->input_stride * xnn_type_size(conv->d.input.type);
  self->walk = (struct xnn_depthwise_3x3_args){.weights = self->packed,
                                               .stride = conv->axes[xnn_height].stride,
                                               .pixel_step = axis->dilation * pitch,
                                               .line_step = axis->input * pitch,
                                               .input_step = pixels * axis->stride * pitch,
                                               .output_step = pixels * conv->post.output_stride,
                                               .addend_step = pixels * conv->post.addend_stride};
  const size_t bytes = conv->images * conv->axes[xnn_height].input * self->walk.line_step;
  if (conv->d.input.type == xnn_f32 && bytes > XNN_CACHED_BYTES) self->walk.flags = xnn_prefetches;
  struct xnn_depthwise_run* runs =
      xnn_heap_zeroed(&conv->op.plan_heap, list_runs(conv, pixels, nullptr) + 1, sizeof *runs);
  XNN_ALLOCATED(runs);
  list_runs(conv, pixels, runs);
  self->walk.runs = runs;
  conv->op.plan.phases[0].compute = compute;
  conv->op.plan.phases[0].row_grain = axis->output;
  conv->op.plan.kernel = conv->op.kernels->depthwise->name_3x3;
  return xnn_ok;
}
