// 8-bit depthwise convolution. The work rows are lines of the output, and the columns are stretches of a line.
//
// The kernels read the image where it lies if they can. Otherwise a block of lines is staged, each as planes in which
// consecutive outputs read consecutive pixels: with padding, the kernels' sign, and a channel for each output channel.
#include "src/operators/convolution/quantized_filter.h"

#define BLOCK_LINES XNN_MAX_DEPTHWISE_ROWS
#define PAGE_BYTES 4096
#define STAGED_STRETCH_BYTES 2048
#define STRETCH_BYTES 32768
#define TOGETHER_BYTES 8192

struct depthwise {
  struct xnn_quantized_filter filter;
  // Planned.
  struct xnn_quantized_depthwise_args args;  // What all blocks share.
  bool staged;
  bool skips;  // A vector takes its pixels from where they lie, two apart.
  size_t stretch, block_lines;
  size_t dilation;  // Lines of the output this far apart share their inputs, and are computed together.
  // Plane p holds the pixels p * plane_start + i * stride, for `plane_extra` more than the outputs.
  size_t planes, plane_start, plane_extra, plane_bytes;
};

static bool suits(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const enum xnn_type weights = d->weight_format.type;
  return d->groups == d->input_channels && (d->groups > 1 || d->output_channels == 1) && conv->spatial_rank != 0 &&
         conv->spatial_rank < 3 && !conv->transposed && !conv->transient && xnn_is_8_bit(d->input.type) &&
         xnn_is_8_bit(d->output.type) && (xnn_is_8_bit(weights) || weights == xnn_i4) &&
         d->weight_format.block_size == 0;
}

static xnn_result create(struct xnn_conv* conv) {
  return xnn_pack_quantized_filter(conv, &((struct depthwise*)conv->state)->filter);
}

static void gather_pixels(const struct xnn_conv* conv, const uint8_t* from, size_t count, uint8_t* to) {
  const struct xnn_quantized_filter* filter = &((const struct depthwise*)conv->state)->filter;
  const size_t channels = conv->d.input_channels, step = conv->axes[xnn_width].stride * conv->input_stride;
  if (conv->d.output_channels == channels) {
    filter->kernels->gather(from, step, channels, count, filter->flip, to);
    return;
  }
  const size_t multiplier = conv->d.output_channels / channels;
  for (size_t x = 0; x < count; x++) {
    for (size_t c = 0; c < channels; c++) {
      const uint8_t value = from[x * step + c] ^ filter->flip;
      for (size_t m = 0; m < multiplier; m++) *to++ = value;
    }
  }
}

// Stages `count` lines for `width` outputs from x on. `lines` are those of them that lie in the image.
static void stage(const struct xnn_conv* conv, const void* input, size_t line_step, struct xnn_range lines,
                  size_t count, size_t x, size_t width, uint8_t* staged) {
  const struct depthwise* self = conv->state;
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  const size_t channels = conv->d.output_channels, length = width + self->plane_extra;
  for (size_t plane = 0; plane < self->planes; plane++) {
    const size_t first = x * axis->stride + plane * self->plane_start;  // Counted with the padding.
    const size_t begin = xnn_min(xnn_ceil_div(xnn_minus_or_zero(axis->pad, first), axis->stride), length);
    const size_t end = xnn_min(xnn_ceil_div(xnn_minus_or_zero(axis->pad + axis->input, first), axis->stride), length);
    const size_t offset = (first + begin * axis->stride - axis->pad) * conv->input_stride;
    uint8_t* to = staged + plane * self->plane_bytes;
    for (size_t line = 0; line < count; line++, to += self->args.line_step) {
      const bool inside = line >= lines.begin && line < lines.end && begin != end;
      if (inside && begin != 0) memset(to, self->filter.padding, begin * channels);
      if (inside) gather_pixels(conv, xnn_at(input, line * line_step + offset), end - begin, to + begin * channels);
      const size_t done = inside ? end : 0;
      if (done != length) memset(to + done * channels, self->filter.padding, (length - done) * channels);
    }
  }
}

// Computes `count` lines of an image from y on, `dilation` apart, over the pixels `stretch`.
static void compute_block(const struct xnn_conv* conv, const struct xnn_call* call, size_t image, size_t y,
                          size_t count, struct xnn_range stretch) {
  const struct depthwise* self = conv->state;
  const struct xnn_axis *height = &conv->axes[xnn_height], *width = &conv->axes[xnn_width];
  const size_t line_bytes = width->input * conv->input_stride, top = y * height->stride;
  const size_t first_pixel = (image * height->output + y) * width->output + stretch.begin;
  struct xnn_quantized_depthwise_args args = self->args;
  args.input = xnn_at(xnn_conv_image(conv, call, image), (top - height->pad) * line_bytes);
  args.lines =
      (struct xnn_range){xnn_minus_or_zero(height->pad, top), xnn_minus_or_zero(height->pad + height->input, top)};
  if (self->dilation != 1) {
    args.lines = (struct xnn_range){xnn_ceil_div(args.lines.begin, self->dilation),
                                    xnn_ceil_div(args.lines.end, self->dilation)};
  }
  args.rows = count;
  args.length = xnn_length(stretch) * conv->d.output_channels;
  args.output = xnn_at(call->output, first_pixel * conv->post.output_stride);
  if (self->staged) {
    const size_t lines = (count - 1) * height->stride + height->kernel;
    stage(conv, args.input, self->dilation * line_bytes, args.lines, lines, stretch.begin, xnn_length(stretch),
          call->scratch);
    args.input = call->scratch;
    args.lines = (struct xnn_range){0, lines};
  } else {
    args.origin = (stretch.begin * width->stride - width->pad) * conv->input_stride;
  }
  self->filter.kernel(&args);

  const bool together = self->dilation == 1 && xnn_length(stretch) == width->output;
  for (size_t i = 0; i < (together ? 1 : count); i++) {
    xnn_finish_bytes(conv->op.kernels, &conv->post, call, first_pixel + i * self->dilation * width->output, 1,
                     (together ? count : 1) * xnn_length(stretch), (struct xnn_range){0, conv->d.output_channels});
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range lines,
                    struct xnn_range stretches) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct depthwise* self = conv->state;
  const size_t height = conv->axes[xnn_height].output, width = conv->axes[xnn_width].output;
  for (size_t line = lines.begin, count; line < lines.end; line += count) {
    const size_t image = line / height, y = line % height;
    count = xnn_min(xnn_min(lines.end - line, height - y), self->block_lines * self->dilation);
    for (size_t i = 0; i < xnn_min(count, self->dilation); i++) {
      for (size_t s = stretches.begin; s < stretches.end; s++) {
        const struct xnn_range stretch = {s * self->stretch, xnn_min((s + 1) * self->stretch, width)};
        compute_block(conv, call, image, y + i, xnn_ceil_div(count - i, self->dilation), stretch);
      }
    }
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range lines) {
  const size_t width = ((const struct xnn_conv*)op)->axes[xnn_width].output;
  return xnn_conv_reads(op, input, (struct xnn_range){lines.begin * width, lines.end * width});
}

// Decides whether to stage, and returns the pixels of a period.
static size_t choose_period(const struct xnn_conv* conv, struct depthwise* self) {
  const struct xnn_quantized_filter* filter = &self->filter;
  const struct xnn_axis* width = &conv->axes[xnn_width];
  const size_t channels = conv->d.output_channels, vector = 4 * filter->kernels->lanes;
  const size_t pixels = conv->post.output_stride == channels && width->output > 1 ? filter->pixels : 1;
  const bool pads = xnn_reads_padding(width) || xnn_reads_padding(&conv->axes[xnn_height]);
  const bool pads_and_flips = filter->slides && (filter->kernels->masked || filter->kernels->depth == 2);
  const bool readable = (pads_and_flips || !pads) && (filter->kernels->masked || channels % vector == 0);
  self->staged = !readable || (filter->flip != 0 && !pads_and_flips) || channels != conv->d.input_channels;
  const bool dense = conv->input_stride == channels;
  self->skips = !self->staged && filter->kernels->masked && filter->slides && dense && width->stride == 2 &&
                width->dilation == 1 && conv->axes[xnn_height].stride == 2 &&
                channels + (channels & -channels) >= vector;
  if (self->staged || self->skips || (width->stride == 1 && dense)) return pixels;
  // Pixels that are not adjacent share a vector only if they are staged.
  self->staged = pixels > 1 && channels < vector * 3 / 8;
  return self->staged ? pixels : 1;
}

// Windows that overlap share their pixels, in a plane for each remainder of the stride. Otherwise each tap has a plane.
static void plan_planes(const struct xnn_conv* conv, struct depthwise* self) {
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  const size_t extra = (xnn_reach(axis) - 1) / axis->stride;
  const bool shared = xnn_times(axis->stride, self->stretch + extra) < axis->kernel * self->stretch;
  self->planes = shared ? axis->stride : axis->kernel;
  self->plane_start = shared ? 1 : axis->dilation;
  self->plane_extra = shared ? extra : 0;
  const size_t bytes = (self->stretch + self->plane_extra) * conv->d.output_channels;
  self->plane_bytes = xnn_round_up(bytes, XNN_CACHE_LINE) + XNN_CACHE_LINE;
}

static xnn_result plan_taps(struct xnn_conv* conv, struct depthwise* self) {
  const struct xnn_axis* axis = &conv->axes[xnn_width];
  size_t* offsets =
      xnn_heap_zeroed(&conv->op.plan_heap, self->filter.groups * self->filter.kernels->depth, sizeof *offsets);
  XNN_ALLOCATED(offsets);
  for (size_t tap = 0; tap < xnn_conv_taps(conv); tap++) {
    const size_t column = tap % axis->kernel, x = column * axis->dilation;
    const size_t shared = x % axis->stride * self->plane_bytes + x / axis->stride * conv->d.output_channels;
    const size_t staged = self->planes < axis->kernel ? shared : column * self->plane_bytes;
    offsets[tap] = tap / axis->kernel * self->args.line_step + (self->staged ? staged : x * conv->input_stride);
  }
  // Kernels that can join pixels load one tap more, which must be in bounds where there is nothing to join.
  if (self->filter.slides) offsets[axis->kernel] = self->skips ? axis->kernel * offsets[1] : offsets[axis->kernel - 1];
  self->args.tap_offsets = offsets;
  return xnn_ok;
}

static xnn_result plan(struct xnn_conv* conv) {
  struct depthwise* self = conv->state;
  const struct xnn_quantized_filter* filter = &self->filter;
  const struct xnn_axis *height = &conv->axes[xnn_height], *width = &conv->axes[xnn_width];
  const size_t channels = conv->d.output_channels, pixels = choose_period(conv, self);
  const size_t most =
      self->staged ? xnn_max(STAGED_STRETCH_BYTES / width->stride / channels, 16) : STRETCH_BYTES / channels;
  self->stretch = xnn_min(xnn_round_up(xnn_even_part(width->output, most), pixels), width->output);
  self->dilation = height->kernel > 1 ? height->dilation : 1;
  // Lines that lie whole pages apart compete for one set of the cache.
  const size_t line_bytes = width->input * conv->input_stride;
  const size_t most_lines = line_bytes % PAGE_BYTES == 0 && height->kernel <= 3 ? BLOCK_LINES * 3 / 8 : BLOCK_LINES;
  self->block_lines =
      self->staged && height->stride > 2 * height->kernel
          ? 1
          : xnn_even_part(xnn_ceil_div(height->output, self->dilation), most_lines / xnn_min(height->stride, 2));
  if (self->staged) plan_planes(conv, self);

  const size_t staged_bytes = xnn_times(self->planes, self->plane_bytes);
  self->args = (struct xnn_quantized_depthwise_args){
      .line_step = self->staged ? staged_bytes : self->dilation * line_bytes,
      .stride = height->stride,
      .groups = filter->groups,
      .line_bytes = self->staged ? PTRDIFF_MAX / 2 : xnn_minus_or_zero(line_bytes + channels, conv->input_stride),
      .padding = xnn_repeat_byte(filter->padding),
      .stored_padding = xnn_repeat_byte(self->staged ? filter->padding : filter->padding ^ filter->flip),
      .flip = self->staged ? 0 : xnn_repeat_byte(filter->flip),
      .dense = self->staged || conv->input_stride == channels,
      .period = pixels * channels,
      .input_period = pixels * (self->staged ? channels : width->stride * conv->input_stride),
      .output_period = pixels * conv->post.output_stride,
      .adjacent = self->skips ? channels : pixels * channels,
      .output_step = self->dilation * width->output * conv->post.output_stride,
      .blocks = filter->blocks,
      .block_bytes = filter->block_bytes,
      .split = filter->split,
      .requantization = conv->post.bytes.requantization,
      .lifted = filter->lifted};
  self->args.requantization.overflows = filter->overflows;
  // A block can keep its weights in registers from period to period, unless the next block reads the same cache lines.
  const size_t vector = 4 * filter->kernels->lanes;
  const bool apart = self->args.period <= vector || (vector == XNN_CACHE_LINE && channels % vector == 0);
  self->args.together = apart ? xnn_or_one(TOGETHER_BYTES / self->args.period) : 1;
  self->args.ahead = apart && self->args.period > vector ? self->args.input_period : 2 * vector;
  XNN_TRY(plan_taps(conv, self));

  struct xnn_plan* plan = &conv->op.plan;
  const size_t outputs = xnn_conv_pixels(conv) * channels;
  plan->phases[0] =
      (struct xnn_phase){.compute = compute,
                         .rows = conv->images * height->output,
                         .columns = xnn_ceil_div(width->output, self->stretch),
                         .row_grain = height->output >= 16 ? 4 : 1,
                         .nanoseconds = (float)(outputs * (filter->groups + 2)) / (float)(filter->kernels->depth * 32)};
  const size_t staged_lines = (self->block_lines - 1) * height->stride + height->kernel;
  plan->scratch_size = self->staged ? xnn_times(staged_lines, staged_bytes) : 0;
  plan->reads = reads;
  plan->kernel = filter->name;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_quantized_depthwise_algorithm = {suits, sizeof(struct depthwise), create, plan};
