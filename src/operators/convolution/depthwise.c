// Float depthwise convolution, straight from the input: the outputs are cut into rectangles that read the same taps.
#include "src/operators/convolution/depthwise.h"

// Many channels go in strips, so that their lines and weights stay in L1. Narrow strips take many calls.
#define STRIP_BYTES (32 << 10)
#define MAX_STRIP_VECTORS 8
#define MIN_STRIP_CHANNELS 64

#define MIN_PHASE_OUTPUTS 4  // Of a dilated line, for sliding along it to pay.

static bool suits(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const enum xnn_type weights = d->weight_format.type;
  return d->groups == d->input_channels && d->groups > 1 && conv->spatial_rank != 0 && !conv->transposed &&
         !conv->transient && (d->input.type == xnn_f32 || d->input.type == xnn_f16) &&
         (d->output.type == xnn_f32 || d->output.type == xnn_f16) && weights != xnn_i4 &&
         d->weight_format.block_size == 0;
}

static const struct xnn_depthwise_kernel* find_kernel(const struct xnn_conv* conv, size_t taps, size_t stride) {
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_depthwise_kernels* family = conv->op.kernels->depthwise;
  const struct xnn_depthwise_kernel* general = ((const struct xnn_depthwise*)conv->state)->general;
  // The general kernel decides whether the last block of weights overlaps the one before.
  const bool may_overlap = (general == nullptr || !general->partial) && d->output_channels >= family->lanes;
  const bool has_whole_blocks = may_overlap || d->output_channels % family->lanes == 0;
  for (size_t i = 0; i < family->count; i++) {
    const struct xnn_depthwise_kernel* kernel = &family->kernels[i];
    const bool takes_channels =
        (kernel->spreads || d->output_channels == d->groups) && (kernel->partial || has_whole_blocks);
    if (kernel->type == d->input.type && takes_channels && kernel->taps == taps && kernel->stride == stride) {
      return kernel;
    }
  }
  return nullptr;
}

static float weight_at(const struct xnn_conv* conv, size_t channel, size_t tap) {
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_weight_format* format = &d->weight_format;
  const size_t index = format->layout == xnn_weights_output_first ? channel * xnn_conv_taps(conv) + tap
                                                                  : tap * d->output_channels + channel;
  if (!xnn_is_8_bit(format->type)) return xnn_float_at(d->weights, format->type, index);
  const int32_t q = format->type == xnn_i8 ? ((const int8_t*)d->weights)[index] : ((const uint8_t*)d->weights)[index];
  return (float)(q - format->zero_point) * (format->scales != nullptr ? format->scales[channel] : format->scale);
}

static void pack(const void* state, void* packed) {
  const struct xnn_conv* conv = state;
  const struct xnn_depthwise* self = conv->state;
  const size_t channels = self->period * conv->d.output_channels, lanes = self->lanes, taps = xnn_conv_taps(conv);
  for (size_t c = 0; c < channels; c += lanes, packed = xnn_at(packed, self->block_step)) {
    const size_t first = self->general->partial ? c : xnn_min(c, channels - lanes);
    float* block = memset(packed, 0, self->block_step);
    for (size_t lane = 0; lane < xnn_min(lanes, channels - first); lane++) {
      const size_t channel = (first + lane) % conv->d.output_channels;
      // With no bias of -0, skipping the padding gives the same bits as adding it.
      block[lane] = xnn_float_at(conv->d.bias, conv->d.weight_format.bias_type, channel) + 0.0F;
      for (size_t tap = 0; tap < taps; tap++) block[(1 + tap) * lanes + lane] = weight_at(conv, channel, tap);
    }
  }
}

static xnn_result create(struct xnn_conv* conv) {
  struct xnn_depthwise* self = conv->state;
  self->general = find_kernel(conv, 0, 0);
  self->lanes = conv->op.kernels->depthwise->lanes;
  self->block_step = (1 + xnn_conv_taps(conv)) * self->lanes * sizeof(float);
  self->period = xnn_depthwise_3x3_period(conv);
  const struct xnn_weight_source source = xnn_conv_weights(conv);
  const size_t sizes[] = {conv->d.output_channels, self->period, self->general->partial};
  const struct xnn_packing packing = {
      .format = "depthwise",
      .sources = {{sizes, sizeof sizes}},
      .size = xnn_ceil_div(self->period * conv->d.output_channels, self->lanes) * self->block_step,
      .pack = pack,
      .state = conv};
  return xnn_acquire_packed(&conv->op, &source, packing, (const void**)&self->packed);
}

static size_t ceil_div_if_needed(size_t n, size_t divisor) { return divisor == 1 ? n : xnn_ceil_div(n, divisor); }

// The first output whose tap reads input `input` or a later one.
static size_t first_reaching(const struct xnn_axis* axis, size_t tap, size_t input) {
  return ceil_div_if_needed(xnn_minus_or_zero(input + axis->pad, tap * axis->dilation), axis->stride);
}

// Consecutive outputs along an axis whose taps outside the padding are the same.
struct span {
  size_t end;
  size_t first_tap, taps;
  size_t input;  // Of the first output's first tap.
};

static struct span span_from(const struct xnn_axis* axis, size_t output, size_t limit) {
  const size_t origin = output * axis->stride;
  const size_t first = xnn_min(ceil_div_if_needed(xnn_minus_or_zero(axis->pad, origin), axis->dilation), axis->kernel);
  const size_t end =
      xnn_min(ceil_div_if_needed(xnn_minus_or_zero(axis->pad + axis->input, origin), axis->dilation), axis->kernel);
  if (first != 0) limit = xnn_min(limit, first_reaching(axis, first - 1, 0));
  if (end != 0) limit = xnn_min(limit, first_reaching(axis, end - 1, axis->input));
  return (struct span){limit, first, end - first, origin + first * axis->dilation - axis->pad};
}

// The widest tile that divides the outputs, unless it is too narrow to hide the latency of a multiply-add; else the
// widest that fits.
static size_t tile_width(uint32_t widths, size_t outputs) {
  if (outputs < 32) widths &= (2U << outputs) - 1;
  for (uint32_t rest = widths; rest >= 1 << 6;) {
    const uint32_t width = 31 - (uint32_t)__builtin_clz(rest);
    if (outputs % width == 0) return width;
    rest ^= 1U << width;
  }
  return 31 - (size_t)__builtin_clz(widths);
}

// Outputs `x` of lines `y` of a plane of outputs, numbered across images.
struct block {
  size_t plane;
  struct xnn_range y, x, channels;
  bool prefetches;
};

// Evenly spaced outputs of a line, as a convolution of their own.
struct sweep {
  struct xnn_axis axis;
  struct xnn_range outputs;
  size_t first_input, first_output, step;  // Its input i is pixel first_input + i * step of the line.
};

// Runs a sweep of each of the lines that `lines` describes, from their first pixel and the start of a kernel row.
static void run_sweep(const struct xnn_depthwise* self, const struct sweep* sweep,
                      const struct xnn_depthwise_args* lines) {
  const struct xnn_axis* axis = &sweep->axis;
  const size_t pitch = self->pitch[xnn_width] * sweep->step, middle = axis->kernel / 2;
  const void* input = xnn_at(lines->input, sweep->first_input * self->pitch[xnn_width]);
  struct xnn_depthwise_args args = *lines;
  // A sliding kernel needs the middle tap inside the image.
  const struct xnn_range slid = {first_reaching(axis, middle, 0),
                                 self->sliding != nullptr ? first_reaching(axis, middle, axis->input) : 0};
  for (size_t x = sweep->outputs.begin; x < sweep->outputs.end; x += args.tiles * args.width) {
    const bool slides = x >= slid.begin && x < slid.end;
    const struct xnn_depthwise_kernel* kernel = slides ? self->sliding : self->general;
    const struct span span =
        slides ? (struct span){xnn_min(sweep->outputs.end, slid.end), 0, 0, x * axis->stride - axis->pad}
               : span_from(axis, x, sweep->outputs.end);
    // Narrow tiles read memory nearly in order.
    const size_t widest = slides && args.prefetches ? (axis->kernel - 1) / axis->stride : SIZE_MAX;
    args.width = tile_width(kernel->widths, xnn_min(span.end - x, widest));
    // Only the first and the last tile may reach the padding.
    args.tiles = slides && args.width < middle ? 1 : (span.end - x) / args.width;
    args.before = xnn_minus_or_zero(axis->pad, x * axis->stride);
    args.after =
        xnn_minus_or_zero((x + args.tiles * args.width - 1) * axis->stride + axis->kernel, axis->pad + axis->input);
    args.input = xnn_at(input, span.input * pitch);
    args.weights = lines->weights + span.first_tap * self->lanes;
    args.columns = (struct xnn_depthwise_taps){span.taps, axis->dilation * pitch, 0};
    args.pixel_step = slides ? pitch : axis->stride * pitch;
    args.epilogue = xnn_epilogue_at(lines->epilogue, sweep->first_output + x * sweep->step, 0);
    args.epilogue.output_stride *= sweep->step;
    args.epilogue.addend_stride *= sweep->step;
    kernel->run(&args);
  }
}

// Outputs a dilation apart read the same inputs, as neighbours do without dilation.
static struct sweep phase_of(struct sweep line, size_t phase) {
  const struct xnn_axis axis = line.axis;
  const size_t step = axis.dilation, first = line.outputs.begin + phase;
  line.axis.dilation = 1;
  line.axis.pad = xnn_ceil_div(xnn_minus_or_zero(axis.pad, first), step);
  line.first_input = first + line.axis.pad * step - axis.pad;
  line.axis.input = xnn_ceil_div(xnn_minus_or_zero(axis.input, line.first_input), step);
  line.first_output = first;
  line.step = step;
  line.outputs = (struct xnn_range){0, xnn_ceil_div(xnn_minus_or_zero(line.outputs.end, first), step)};
  return line;
}

static void run_lines(const struct xnn_depthwise* self, struct xnn_range x, const struct xnn_depthwise_args* lines) {
  const struct sweep line = {self->axes[xnn_width], x, 0, 0, 1};
  if (!self->splits_phases) run_sweep(self, &line, lines);
  for (size_t phase = 0; self->splits_phases && phase < line.axis.dilation; phase++) {
    const struct sweep part = phase_of(line, phase);
    run_sweep(self, &part, lines);
  }
}

static void run_block(const struct xnn_conv* conv, const struct xnn_call* call, const struct block* block) {
  const struct xnn_depthwise* self = conv->state;
  const struct xnn_axis *depth = &self->axes[xnn_depth], *height = &self->axes[xnn_height];
  const size_t width = self->axes[xnn_width].output;
  const size_t row_floats = self->axes[xnn_width].kernel * self->lanes, row_bytes = row_floats * sizeof(float);
  const struct span planes = span_from(depth, block->plane % depth->output, 0);
  const void* input =
      xnn_at(xnn_conv_image(conv, call, block->plane / depth->output), planes.input * self->pitch[xnn_depth]);
  struct xnn_depthwise_args args = {
      .bias = xnn_at(self->packed, block->channels.begin / self->lanes * self->block_step),
      .block_step = self->block_step,
      .depth = {planes.taps, depth->dilation * self->pitch[xnn_depth], height->kernel * row_bytes},
      .height = {0, height->dilation * self->pitch[xnn_height], row_bytes},
      .input_line_step = height->stride * self->pitch[xnn_height],
      .output_line_step = width * conv->post.output_stride,
      .addend_line_step = width * conv->post.addend_stride,
      .channels = block->channels,
      .multiplier = conv->d.output_channels / conv->d.groups,
      .prefetches = block->prefetches};
  for (size_t y = block->y.begin; y < block->y.end; y += args.lines) {
    const struct span rows = span_from(height, y, block->y.end);
    args.input = xnn_at(input, rows.input * self->pitch[xnn_height]);
    args.weights = args.bias + self->lanes + (planes.first_tap * height->kernel + rows.first_tap) * row_floats;
    args.height.count = planes.taps != 0 ? rows.taps : 0;
    args.lines = rows.end - y;
    args.epilogue = xnn_bind_post(&conv->post, call, (block->plane * height->output + y) * width, 1);
    run_lines(self, block->x, &args);
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels, struct xnn_range) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct xnn_depthwise* self = conv->state;
  const size_t height = self->axes[xnn_height].output;
  const size_t width = self->axes[xnn_width].output;
  const size_t channels = conv->d.output_channels;
  const size_t steps = self->axes[xnn_height].stride * self->axes[xnn_width].stride;
  const bool prefetches = self->is_uncached && xnn_length(pixels) * steps * self->pitch[xnn_width] > XNN_CHAINED_BYTES;
  while (pixels.begin < pixels.end) {
    const size_t line = pixels.begin / width, first = pixels.begin % width, top = line % height;
    const struct xnn_range x = {first, xnn_min(width, first + xnn_length(pixels))};
    const size_t lines = xnn_length(x) == width ? xnn_min(height - top, xnn_length(pixels) / width) : 1;
    struct block block = {.plane = line / height, .y = {top, top + lines}, .x = x, .prefetches = prefetches};
    for (size_t c = 0; c < channels; c += self->strip_channels) {
      block.channels = (struct xnn_range){c, xnn_min(c + self->strip_channels, channels)};
      run_block(conv, call, &block);
    }
    pixels.begin += lines * xnn_length(x);
  }
}

static bool is_trivial(const struct xnn_axis* axis) {
  return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->pad == 0;
}

static void plan_axes(const struct xnn_conv* conv, struct xnn_depthwise* self) {
  size_t dropped = 0, pitch = conv->input_stride * xnn_type_size(conv->d.input.type);
  while (dropped < xnn_width && is_trivial(&conv->axes[xnn_width - dropped])) dropped++;
  for (size_t a = xnn_axes; a-- > 0; pitch *= self->axes[a].input) {
    self->axes[a] = conv->axes[(a + xnn_axes - dropped) % xnn_axes];
    self->pitch[a] = pitch;
  }
}

static void plan_sweeps(const struct xnn_conv* conv, struct xnn_depthwise* self) {
  const struct xnn_axis* axis = &self->axes[xnn_width];
  const struct xnn_depthwise_kernel* sliding =
      self->axes[xnn_depth].kernel == 1 ? find_kernel(conv, axis->kernel, axis->stride) : nullptr;
  self->splits_phases = sliding != nullptr && axis->dilation > 1 && axis->stride == 1 &&
                        axis->output >= MIN_PHASE_OUTPUTS * axis->dilation;
  self->sliding = axis->dilation == 1 || self->splits_phases ? sliding : nullptr;
  const size_t vectors = xnn_ceil_div(conv->d.output_channels, self->lanes);
  const size_t vector_bytes = self->lanes * xnn_type_size(conv->d.input.type);
  const size_t fitting = STRIP_BYTES / (self->axes[xnn_height].kernel * axis->input * vector_bytes + self->block_step);
  const size_t together = conv->op.kernels->depthwise->together, least = MIN_STRIP_CHANNELS / self->lanes / together;
  // With 8 lanes, fetching three lines from L2 in the order of their addresses beats keeping strips of them in L1.
  const bool is_whole = self->lanes == 8 && self->axes[xnn_height].kernel <= 3;
  const size_t input_bytes = conv->images * self->axes[xnn_depth].input * self->pitch[xnn_depth];
  self->is_uncached = self->lanes == 8 && input_bytes > XNN_CACHED_BYTES && axis->kernel <= 5 &&
                      vectors * vector_bytes > 2 * XNN_CACHE_LINE;
  const size_t strip = is_whole ? vectors : xnn_min(xnn_max(fitting, least), MAX_STRIP_VECTORS * together);
  self->strip_channels = xnn_round_up(xnn_ceil_div(vectors, xnn_or_one(vectors / strip)), together) * self->lanes;
}

static xnn_result plan(struct xnn_conv* conv) {
  struct xnn_depthwise* self = conv->state;
  struct xnn_plan* plan = &conv->op.plan;
  const size_t pixels = xnn_conv_pixels(conv);
  plan->phases[0] = (struct xnn_phase){
      .compute = compute,
      .rows = pixels,
      .nanoseconds = xnn_time_to_compute(plan->operations) + xnn_time_to_move(pixels * conv->post.output_stride)};
  if (xnn_depthwise_3x3_suits(conv)) return xnn_plan_depthwise_3x3(conv);

  plan_axes(conv, self);
  plan_sweeps(conv, self);
  if (!self->general->partial && conv->d.output_channels % self->lanes != 0) {
    plan->in_place = 0;  // The channels that two vectors share would be added twice.
  }
  const size_t width = self->axes[xnn_width].output;
  plan->phases[0].row_grain = pixels / width >= 4 ? width : 8;
  plan->kernel = (self->sliding != nullptr ? self->sliding : self->general)->name;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_depthwise_algorithm = {suits, sizeof(struct xnn_depthwise), create, plan};
