// Average, maximum and arg-max pooling, and unpooling. A work row is a row of the output.
#include "src/params/pooling.h"

#include "src/operators/convolution/post.h"
#include "src/operators/movement.h"

#define MAX_TAPS ((size_t)1 << 23)  // Their 8-bit sum fits 32 bits, and their positions an f32.
#define CACHED_BYTES (32 << 20)
#define COLUMN_CHANNELS 128  // Threads may share the channels in such parts.

// One spatial axis. Windows slide over `size`: the input, or the output when unpooling.
struct axis {
  size_t size, windows, kernel, stride, dilation, before, after;
  struct xnn_range inside;  // The windows that lie within `size`.
};

struct pooling {
  xnn_operator base;
  struct xnn_pooling descriptor;
  struct xnn_post post;
  size_t fused_before[2], fused_after[2];
  bool padding_is_zeros;  // Of a fused pad.
  struct axis y, x;
  size_t input_stride, position_stride;  // In bytes.
  xnn_pool_fn* kernel;
  struct xnn_pool_args args;
};

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output) {
  struct xnn_pooling* d = descriptor;
  if (count > 0) d->input = inputs[0];
  if (count > 1) d->second = inputs[1];
  d->output = output;
  return xnn_ok;
}

static xnn_result check_formats(const struct xnn_pooling* d) {
  const enum xnn_type type = d->input.type;
  XNN_SUPPORT(type == xnn_f32 || type == xnn_f16 || xnn_is_8_bit(type), "input.type is %s, not f32, f16, i8 or u8",
              xnn_type_name(type));
  XNN_TRY(xnn_check_format("input", d->input));
  XNN_TRY(xnn_check_format("output", d->output));
  const bool finds = d->function == xnn_pool_arg_max, scatters = d->function == xnn_pool_unpool;
  const enum xnn_type positions = finds ? d->output.type : scatters ? d->second.type : xnn_i32;
  XNN_SUPPORT(positions == xnn_i32 || positions == xnn_f32, "%s.type is %s, but positions are i32 or f32",
              finds ? "output" : "second", xnn_type_name(positions));
  XNN_SUPPORT(!finds || !d->activation.enabled, "activation does not apply to positions");
  XNN_SUPPORT(finds || d->output.type == type, "output.type is %s, not that of the input",
              xnn_type_name(d->output.type));
  if (finds || !xnn_is_8_bit(type)) return xnn_ok;
  XNN_REQUIRE((d->input.scale == 0) == (d->output.scale == 0), "one of input.scale and output.scale is 0");
  XNN_SUPPORT(!scatters || xnn_same_format(d->input, d->output), "unpooling needs the input's format as its output");
  return xnn_ok;
}

static void unfuse(xnn_operator* op) {
  struct pooling* self = (struct pooling*)op;
  self->post = xnn_post_of(self->descriptor.output, self->descriptor.activation, 1);
  self->padding_is_zeros = false;
  for (size_t i = 0; i < 2; i++) self->fused_before[i] = self->fused_after[i] = 0;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_pooling* d = descriptor;
  XNN_REQUIRE((unsigned)d->function <= xnn_pool_unpool, "function is %u, which is unknown", d->function);
  XNN_REQUIRE((unsigned)d->padding <= xnn_padding_same, "padding is %u, which is unknown", d->padding);
  XNN_TRY(check_formats(d));
  XNN_TRY(xnn_check_activation(d->activation));
  for (size_t i = 0; i < 2; i++) {
    const size_t padding = xnn_max(d->pad_before[i], d->pad_after[i]);
    XNN_SUPPORT(xnn_max(xnn_max(d->kernel[i], d->stride[i]), xnn_max(d->dilation[i], padding)) <= XNN_MAX_EXTENT,
                "kernel, stride, dilation, pad_before or pad_after is past the limit of 2^31 - 1");
    XNN_REQUIRE(padding == 0 || (d->padding == xnn_padding_explicit && d->kernel[i] != 0),
                "pad_before and pad_after need explicit padding and a kernel");
    XNN_REQUIRE(d->kernel[i] != 0 || d->function != xnn_pool_unpool, "kernel[%zu] is 0, but unpooling needs one", i);
  }
  ((struct pooling*)op)->descriptor = *d;
  unfuse(op);
  return xnn_ok;
}

// Axis i for an input of size `input`, with more padding than the descriptor's.
static xnn_result find_axis(const struct xnn_pooling* d, size_t i, size_t input, size_t before, size_t after,
                            struct axis* a) {
  if (d->kernel[i] == 0) {
    *a = (struct axis){input, 1, input, 1, 1, .inside = {0, 1}};
    return xnn_ok;
  }
  *a = (struct axis){input,
                     input,
                     d->kernel[i],
                     xnn_or_one(d->stride[i]),
                     xnn_or_one(d->dilation[i]),
                     d->pad_before[i] + before,
                     d->pad_after[i] + after,
                     {}};
  const size_t span = (a->kernel - 1) * a->dilation + 1, padding = a->before + a->after;
  const bool same = d->padding == xnn_padding_same;
  if (d->function == xnn_pool_unpool) {
    const size_t reach = input != 0 ? xnn_plus(xnn_times(input - 1, a->stride), span) : padding;
    XNN_REQUIRE(reach >= padding, "pad_before[%zu] and pad_after[%zu] exceed the output", i, i);
    a->size = same ? xnn_times(input, a->stride) : reach - padding;
    if (same) a->before = xnn_minus_or_zero(span, a->stride) / 2;
    return xnn_ok;
  }
  XNN_REQUIRE(same || input == 0 || input + padding >= span, "kernel[%zu] spans %zu, but the padded input only %zu", i,
              span, input + padding);
  a->windows = xnn_ceil_div(same ? input : xnn_minus_or_zero(input + padding + 1, span), a->stride);
  if (same && input != 0) a->before = xnn_minus_or_zero((a->windows - 1) * a->stride + span, input) / 2;
  a->inside.begin = xnn_ceil_div(a->before, a->stride);
  a->inside.end = xnn_min(xnn_ceil_div(xnn_minus_or_zero(a->before + input + 1, span), a->stride), a->windows);
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_pooling* d = &((const struct pooling*)op)->descriptor;
  const bool scatters = d->function == xnn_pool_unpool;
  XNN_REQUIRE(count == 1U + scatters, "input_count is %zu, not %d", count, 1 + scatters);
  XNN_REQUIRE(inputs->rank == 4, "the rank of the input is %zu, not 4", inputs->rank);
  XNN_REQUIRE(!scatters || xnn_same_shape(inputs, &inputs[1]), "the shape of inputs[1] is not that of inputs[0]");
  xnn_copy_shape(inputs, output);
  size_t taps = 1;
  for (size_t i = 0; i < 2; i++) {
    struct axis axis;
    XNN_TRY(find_axis(d, i, inputs->shape[1 + i], 0, 0, &axis));
    output->shape[1 + i] = scatters ? axis.size : axis.windows;
    taps = xnn_times(taps, axis.kernel);
  }
  const bool counts = d->function > xnn_pool_max || (d->function == xnn_pool_average && xnn_is_8_bit(d->input.type));
  XNN_SUPPORT(!counts || taps <= MAX_TAPS, "kernel has %zu taps; the limit is 2^23", taps);
  return xnn_ok;
}

static size_t first_tap(const struct axis* a, size_t window) { return window * a->stride - a->before; }

// The taps of a window that are not padding.
static inline struct xnn_range taps_of(const struct axis* a, size_t window) {
  if (window >= a->inside.begin && window < a->inside.end) return (struct xnn_range){0, a->kernel};
  const size_t start = window * a->stride;
  const size_t end = xnn_min(xnn_ceil_div(xnn_minus_or_zero(a->before + a->size, start), a->dilation), a->kernel);
  return (struct xnn_range){xnn_min(xnn_ceil_div(xnn_minus_or_zero(a->before, start), a->dilation), end), end};
}

// Sets what depends on how many of a window's taps are not padding.
static void count_taps(const struct pooling* self, size_t taps, struct xnn_pool_args* args) {
  const struct xnn_pooling* d = &self->descriptor;
  const size_t all = self->y.kernel * self->x.kernel;
  const int32_t zero = xnn_is_8_bit(d->input.type) ? d->input.zero_point : 0;
  if (d->function == xnn_pool_average) {
    args->divisor = (float)xnn_or_one(d->count_padding || self->padding_is_zeros ? all : taps);
    args->offset = (int32_t)(taps * (size_t)(zero + args->flip));
  } else {
    args->start = self->padding_is_zeros && taps != all ? (float)zero : self->args.start;
    args->offset = zero + args->flip;
  }
}

// The arguments for a range of columns, and the elements that come before it.
static size_t take_channels(const struct pooling* self, struct xnn_range columns, struct xnn_pool_args* args) {
  *args = self->args;
  const size_t first = columns.begin * COLUMN_CHANNELS;
  if (columns.end != self->base.plan.phases[0].columns) args->channels = columns.end * COLUMN_CHANNELS;
  args->channels -= first;
  return first;
}

static void pool_windows(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                         struct xnn_range columns) {
  const struct pooling* self = (const struct pooling*)op;
  const struct axis *y = &self->y, *x = &self->x;
  struct xnn_pool_args args;
  const size_t channel = take_channels(self, columns, &args), channels = args.channels;
  const size_t size = xnn_type_size(args.type), output_size = xnn_type_size(self->descriptor.output.type);
  // Pixels that follow each other without gaps on both sides are one pixel with all their channels.
  const bool flat = args.pixels.step == channels * size && args.output_stride == channels * output_size;
  size_t image = rows.begin / y->windows, window = rows.begin % y->windows;
  for (size_t row = rows.begin; row < rows.end; row++) {
    const struct xnn_range down = taps_of(y, window);
    const size_t line = (image * y->size + first_tap(y, window) + down.begin * y->dilation) * x->size;
    args.rows.count = xnn_length(down);
    for (size_t column = 0, count; column < x->windows; column += count) {
      const struct xnn_range across = taps_of(x, column);
      count = column == x->inside.begin ? xnn_or_one(xnn_minus_or_zero(x->inside.end, column)) : 1;
      const bool merge = flat && channels < XNN_CACHE_LINE / size;
      args.pixels.count = merge ? 1 : count;
      args.channels = merge ? channels * count : channels;
      args.columns.count = xnn_length(across);
      args.position = args.rows.count * args.columns.count != 0 ? down.begin * x->kernel + across.begin : 0;
      count_taps(self, args.rows.count * args.columns.count, &args);
      const size_t pixel = line + first_tap(x, column) + across.begin * x->dilation;
      self->kernel(&args, xnn_at(call->inputs[0], pixel * self->input_stride + channel * size),
                   xnn_at(call->output, (row * x->windows + column) * args.output_stride + channel * output_size));
    }
    if (++window == y->windows) window = 0, image++;
  }
}

static void pool_images(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                        struct xnn_range columns) {
  const struct pooling* self = (const struct pooling*)op;
  struct xnn_pool_args args;
  const size_t skipped = take_channels(self, columns, &args) * xnn_type_size(self->args.type);
  for (size_t image = rows.begin; image < rows.end; image++) {
    self->kernel(&args, xnn_at(call->inputs[0], image * args.columns.count * self->input_stride + skipped),
                 xnn_at(call->output, image * args.output_stride + skipped));
  }
}

// Of values that land on one place, the last stays.
static void unpool_row(const struct pooling* self, const struct xnn_call* call, size_t input_row, size_t tap_row,
                       void* output) {
  const struct axis* x = &self->x;
  struct xnn_pool_args args = self->args;
  args.pixels.step = self->input_stride;
  args.output_stride *= x->stride;
  for (size_t tap = x->kernel; tap-- > 0;) {
    const size_t shift = tap * x->dilation, first = xnn_ceil_div(xnn_minus_or_zero(x->before, shift), x->stride);
    const size_t end = xnn_min(xnn_ceil_div(xnn_minus_or_zero(x->before + x->size, shift), x->stride), x->windows);
    const size_t pixel = input_row * x->windows + first;
    args.pixels.count = xnn_minus_or_zero(end, first);
    args.position = tap_row * x->kernel + tap;
    self->base.kernels->pooling->unpool(&args, xnn_at(call->inputs[0], pixel * self->input_stride),
                                        xnn_at(call->inputs[1], pixel * self->position_stride), self->position_stride,
                                        xnn_at(output, (first_tap(x, first) + shift) * self->args.output_stride));
  }
}

static void unpool(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct pooling* self = (const struct pooling*)op;
  const struct axis* y = &self->y;
  const size_t size = xnn_type_size(self->args.type), stride = self->args.output_stride;
  const struct xnn_copy fill = {size, {{self->args.channels, 0, size}, {self->x.size, 0, stride}, {.count = 1}}};
  const struct xnn_bounds bounds = self->args.bounds;
  const uint64_t zero = xnn_element_bits((struct xnn_format){.type = self->args.type},
                                         fminf(fmaxf(self->args.zero_point, bounds.min), bounds.max));
  for (size_t row = rows.begin; row < rows.end; row++) {
    void* output = xnn_at(call->output, row * self->x.size * stride);
    op->kernels->copy->fill(&fill, &zero, output);
    const size_t padded = row % y->size + y->before;
    for (size_t tap = xnn_min(y->kernel, padded / y->dilation + 1); tap-- > 0;) {
      const size_t start = padded - tap * y->dilation;
      if (start % y->stride != 0 || start / y->stride >= y->windows) continue;
      unpool_row(self, call, row / y->size * y->windows + start / y->stride, tap, output);
    }
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t, struct xnn_range rows) {
  const struct pooling* self = (const struct pooling*)op;
  const struct axis* y = &self->y;
  const size_t last = rows.end - 1, line = self->x.size * self->args.channels;
  const size_t top = rows.begin % y->windows * y->stride;
  const size_t bottom = last % y->windows * y->stride + (y->kernel - 1) * y->dilation + 1;
  return (struct xnn_range){
      (rows.begin / y->windows * y->size + xnn_min(xnn_minus_or_zero(top, y->before), y->size)) * line,
      (last / y->windows * y->size + xnn_min(xnn_minus_or_zero(bottom, y->before), y->size)) * line};
}

static float stored_value(struct xnn_format format, float real) {
  const uint8_t byte = (uint8_t)xnn_element_bits(format, real);
  return format.type == xnn_i8 ? (float)(int8_t)byte : (float)byte;
}

static enum xnn_pool_variant set_arithmetic(const struct pooling* self, struct xnn_pool_args* args) {
  const struct xnn_pooling* d = &self->descriptor;
  const bool average = d->function == xnn_pool_average;
  args->bounds = self->post.epilogue.bounds;
  args->start = -INFINITY;
  args->divisor = 1;
  if (d->input.type == xnn_f32) return average ? xnn_average_f32 : xnn_max_f32;
  if (d->input.type == xnn_f16) {
    args->f16_bounds[0] = (uint16_t)xnn_element_bits(d->output, args->bounds.min);
    args->f16_bounds[1] = (uint16_t)xnn_element_bits(d->output, args->bounds.max);
    return average ? xnn_average_f16 : xnn_max_f16;
  }
  args->bounds =
      (struct xnn_bounds){stored_value(d->output, args->bounds.min), stored_value(d->output, args->bounds.max)};
  args->flip = d->input.type == xnn_i8 ? 0x80 : 0;
  args->start = (float)-args->flip;
  args->scale = d->input.scale != 0 ? (float)fmin((double)d->input.scale / d->output.scale, 0x1p64) : 1;
  args->zero_point = (float)d->output.zero_point;
  return average ? xnn_average_8_bit : xnn_same_format(d->input, d->output) ? xnn_max_bytes : xnn_max_8_bit;
}

static bool covers(const struct axis* a) { return a->windows == 1 && xnn_length(taps_of(a, 0)) == a->size; }

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct pooling* self = (struct pooling*)op;
  const struct xnn_pooling* d = &self->descriptor;
  struct axis *y = &self->y, *x = &self->x;
  XNN_TRY(find_axis(d, 0, inputs->shape[1], self->fused_before[0], self->fused_after[0], y));
  XNN_TRY(find_axis(d, 1, inputs->shape[2], self->fused_before[1], self->fused_after[1], x));
  const size_t size = xnn_type_size(d->input.type), stride = xnn_row_stride(inputs) * size;
  self->input_stride = stride;
  self->position_stride = xnn_row_stride(&inputs[count - 1]) * sizeof(int32_t);
  self->args = (struct xnn_pool_args){.rows.step = y->dilation * x->size * stride,
                                      .columns.step = x->dilation * stride,
                                      .pixels.step = x->stride * stride,
                                      .channels = xnn_channels(output),
                                      .output_stride = xnn_row_stride(output) * xnn_type_size(d->output.type),
                                      .from_memory = xnn_rows(inputs) * stride > CACHED_BYTES,
                                      .window_width = x->kernel,
                                      .type = d->input.type,
                                      .position_type = count > 1 ? d->second.type : d->output.type};
  const enum xnn_pool_variant variant = set_arithmetic(self, &self->args);
  const double taps = (double)xnn_min(y->kernel, y->size) * (double)xnn_min(x->kernel, x->size);
  op->plan.operations = (double)xnn_elements(output) * (count > 1 ? 1 : taps);
  struct xnn_phase* phase = op->plan.phases;
  *phase = (struct xnn_phase){
      pool_windows, xnn_product(output, 0, 2), xnn_or_one(self->args.channels / COLUMN_CHANNELS),
      .nanoseconds = fmaxf(xnn_time_to_move((xnn_elements(inputs) + xnn_elements(output)) * size),
                           xnn_time_to_compute(op->plan.operations * (variant == xnn_max_bytes ? 1 : 3)))};
  op->plan.reads = reads;
  op->plan.kernel = "window";
  self->kernel =
      d->function == xnn_pool_arg_max ? op->kernels->pooling->arg_max : op->kernels->pooling->window[variant];
  if (d->function == xnn_pool_unpool) {
    phase->compute = unpool;
    phase->columns = 1;
    op->plan.reads = nullptr;
  } else if (d->function != xnn_pool_arg_max && covers(y) && covers(x) && !self->padding_is_zeros) {
    self->args.columns = (struct xnn_pool_steps){y->size * x->size, stride};
    count_taps(self, self->args.columns.count, &self->args);
    self->kernel = op->kernels->pooling->global[variant];
    phase->compute = pool_images;
    op->plan.kernel = "global";
  }
  return xnn_ok;
}

static bool fuse_padding(struct pooling* self, const struct xnn_pad* pad, const struct xnn_tensor* padded) {
  const struct xnn_pooling* d = &self->descriptor;
  if (self->padding_is_zeros || d->padding != xnn_padding_explicit) return false;
  if ((pad->before[0] | pad->after[0] | pad->before[3] | pad->after[3]) != 0) return false;
  for (size_t i = 0; i < 2; i++) {
    // One window over the whole image would be summed in another order.
    if (d->kernel[i] == 0 || d->kernel[i] == padded->shape[1 + i] || (d->pad_before[i] | d->pad_after[i]) != 0) {
      return false;
    }
  }
  memcpy(self->fused_before, &pad->before[1], sizeof self->fused_before);
  memcpy(self->fused_after, &pad->after[1], sizeof self->fused_after);
  self->padding_is_zeros = true;
  return true;
}

static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  struct pooling* self = (struct pooling*)op;
  if (self->descriptor.function > xnn_pool_max) return false;
  if (fusion->kind == xnn_fuse_padding) return fuse_padding(self, fusion->pad, fusion->fused);
  struct xnn_post post = self->post;
  if (!xnn_fuse_post(&post, fusion) || (post.epilogue.steps & ~(xnn_step_floor | xnn_step_ceiling))) return false;
  self->post = post;
  return true;
}

const struct xnn_operator_class xnn_pooling_class = {
    .name = "pooling",
    .size = sizeof(struct pooling),
    .descriptor_size = sizeof(struct xnn_pooling),
    .min_inputs = 1,
    .max_inputs = 2,
    .adopt = adopt,
    .create = create,
    .infer = infer,
    .plan = plan,
    .fuse = fuse,
    .unfuse = unfuse,
};
