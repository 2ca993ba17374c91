// Nearest and bilinear resizing, at TFLite's positions. A work row is a row of the output, and a column is a strip of
// it whose two lines stay in L1 from row to row.
#include "src/params/resize.h"

#include "src/operators/convolution/post.h"
#include "src/operators/movement.h"

#define LINE_BYTES 8192
#define FIXED_POINT_ONE 1024
#define RECENT_TABLES 8

struct strip {
  size_t first_pixel, pixels;  // Of the input; taps count from the first.
  size_t chunk_count;
  const struct xnn_resize_chunk* chunks;  // Or NULL, to go pixel by pixel.
  char* tables;
  bool widens;
};

struct resize {
  xnn_operator base;
  struct xnn_resize descriptor;
  struct xnn_post post;
  size_t input_height, input_width, height, width, channels;
  size_t input_stride;  // In bytes.
  struct xnn_resize_tap *row_taps, *column_taps;
  size_t* offsets;  // Nearest: of each output pixel in an input row.
  struct strip* strips;
  size_t strip_width, line_bytes;
  bool is_flat;  // The output and the addend have no gaps.
};

static void unfuse(xnn_operator* op) {
  struct resize* self = (struct resize*)op;
  self->post = xnn_post_of(self->descriptor.format, (struct xnn_activation){}, 1);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_resize* d = descriptor;
  const enum xnn_type type = d->format.type;
  XNN_TRY(xnn_check_format("format", d->format));
  XNN_SUPPORT(d->nearest || type == xnn_f32 || type == xnn_f16 || xnn_is_8_bit(type),
              "format.type is %s, not f32, f16, i8 or u8", xnn_type_name(type));
  XNN_REQUIRE(d->nearest || !d->align_corners || !d->half_pixel_centers,
              "align_corners and half_pixel_centers are both set");
  ((struct resize*)op)->descriptor = *d;
  unfuse(op);
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_resize* d = &((const struct resize*)op)->descriptor;
  XNN_REQUIRE(inputs->rank == 4, "the rank of the input is %zu, not 4", inputs->rank);
  int64_t operand[2] = {};
  size_t length = 2;
  if (count > 1) XNN_TRY(xnn_read_operand("size", &inputs[1], 2, operand, &length));
  XNN_REQUIRE(length == 2 && operand[0] >= 0 && operand[1] >= 0, "the operand size is not two sizes");
  xnn_copy_shape(inputs, output);
  for (size_t i = 0; i < 2; i++) {
    output->shape[1 + i] = count > 1 ? (size_t)operand[i] : d->size[i];
    XNN_SUPPORT(xnn_max(output->shape[1 + i], inputs->shape[1 + i]) <= XNN_MAX_EXTENT,
                "size[%zu] or that of the input is past the limit of 2^31 - 1", i);
  }
  XNN_REQUIRE(xnn_elements(inputs) != 0 || xnn_elements(output) == 0, "size is not empty, but the input is");
  return xnn_ok;
}

// Where output index i lies in the input.
static double position_of(const struct xnn_resize* d, size_t i, size_t input, size_t output) {
  if (d->align_corners && output > 1) input--, output--;
  const float half = d->half_pixel_centers ? 0.5F : 0;
  const float scaled = ((float)i + half) * ((float)input / (float)output);
  if (d->nearest) return d->align_corners ? roundf(scaled) : floorf(scaled);
  if (!d->fixed_point) return scaled - half;
  const size_t step = (FIXED_POINT_ONE * input + output / 2) / output;
  const size_t position = i * step + (d->half_pixel_centers ? step / 2 : 0);
  return (double)position / FIXED_POINT_ONE - half;
}

static struct xnn_resize_tap* find_taps(struct resize* self, size_t input, size_t output) {
  struct xnn_resize_tap* taps = xnn_heap_untouched(&self->base.plan_heap, output, sizeof *taps);
  for (size_t i = 0; taps != nullptr && i < output; i++) {
    double position =
        input == output && !self->descriptor.nearest ? (double)i : position_of(&self->descriptor, i, input, output);
    position = fmin(fmax(position, 0), (double)(input - 1));
    if (xnn_is_8_bit(self->descriptor.format.type))
      position = rint(position * XNN_RESIZE_WEIGHT_ONE) / XNN_RESIZE_WEIGHT_ONE;
    const uint32_t first = (uint32_t)position, second = first + (position != first);
    // Two halves of one tap, since a weight of zero would make a NaN of an infinity.
    taps[i] = (struct xnn_resize_tap){first, second, first != second ? (float)(position - first) : 0.5F};
  }
  return taps;
}

static const void* input_row(const struct resize* self, const struct xnn_call* call, size_t row) {
  return xnn_at(call->inputs[0], row * self->input_width * self->input_stride);
}

// Counting the rows of all images.
static struct xnn_range rows_read(const struct resize* self, size_t row) {
  const struct xnn_resize_tap* tap = &self->row_taps[row % self->height];
  const size_t top = row / self->height * self->input_height;
  return (struct xnn_range){top + tap->first, top + tap->second + 1};
}

static void compute_nearest(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                            struct xnn_range) {
  const struct resize* self = (const struct resize*)op;
  const size_t run = self->channels * xnn_type_size(self->descriptor.format.type), stride = self->post.output_stride;
  const struct xnn_copy whole_row = {.run = self->width * run};
  for (size_t row = rows.begin, previous = SIZE_MAX; row < rows.end; row++) {
    const size_t source = rows_read(self, row).begin;
    char* output = xnn_at(call->output, row * self->width * stride);
    if (source == previous && self->is_flat) {
      op->kernels->copy->single(&whole_row, output - whole_row.run, output);
    } else {
      op->kernels->copy->gather(run, self->width, self->offsets, input_row(self, call, source), output, stride);
    }
    previous = source;
  }
}

static void make_line(const struct resize* self, const struct xnn_call* call, size_t row, size_t column, size_t pixels,
                      void* line) {
  const struct xnn_resize_kernels* kernels = self->base.kernels->resize;
  const struct strip* strip = &self->strips[column];
  const enum xnn_type type = self->descriptor.format.type;
  const float* source = xnn_at(input_row(self, call, row), strip->first_pixel * self->input_stride);
  if (strip->widens) {
    float* widened = xnn_at(call->scratch, 2 * self->line_bytes);
    kernels->widen(type, strip->pixels, self->channels, source, self->input_stride, widened);
    source = widened;
  }
  if (strip->chunks != nullptr) {
    kernels->along_chunks(xnn_is_8_bit(type), strip->chunk_count, strip->chunks, strip->tables, source, line);
  } else {
    kernels->along_pixels(xnn_is_8_bit(type), pixels, self->column_taps + column * self->strip_width, self->channels,
                          source, strip->widens ? self->channels : self->input_stride / sizeof(float), line);
  }
}

static void compute_strip(const struct resize* self, const struct xnn_call* call, struct xnn_range rows,
                          size_t column) {
  const struct xnn_post* post = &self->post;
  const size_t first_pixel = column * self->strip_width, pixels = xnn_min(self->strip_width, self->width - first_pixel);
  const struct xnn_resize_blend blend = {
      .type = self->descriptor.format.type,
      .pixels = self->is_flat ? 1 : pixels,
      .channels = self->is_flat ? pixels * self->channels : self->channels,
      .output_stride = post->output_stride,
      .addend_stride = post->addend_stride,
      .clamps = post->epilogue.steps != 0,
      .bounds = post->addend_input != 0 ? post->epilogue.sum_bounds : post->epilogue.bounds};
  size_t held[2] = {SIZE_MAX, SIZE_MAX};  // Line i holds an input row of parity i.
  size_t y = rows.begin % self->height, top = rows.begin / self->height * self->input_height;
  for (size_t row = rows.begin; row < rows.end; row++) {
    const struct xnn_resize_tap tap = self->row_taps[y];
    const size_t sources[2] = {top + tap.first, top + tap.second};
    void* lines[2];
    for (size_t i = 0; i < 2; i++) {
      lines[i] = xnn_at(call->scratch, sources[i] % 2 * self->line_bytes);
      if (held[sources[i] % 2] != sources[i]) make_line(self, call, sources[i], column, pixels, lines[i]);
      held[sources[i] % 2] = sources[i];
    }
    const size_t pixel = row * self->width + first_pixel;
    const float* addend =
        post->addend_input != 0 ? xnn_at(call->inputs[post->addend_input], pixel * post->addend_stride) : nullptr;
    self->base.kernels->resize->blend(&blend, lines[0], lines[1], tap.weight, addend,
                                      xnn_at(call->output, pixel * post->output_stride));
    if (++y == self->height) y = 0, top += self->input_height;
  }
}

static void compute_bilinear(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                             struct xnn_range columns) {
  for (size_t column = columns.begin; column < columns.end; column++) {
    compute_strip((const struct resize*)op, call, rows, column);
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range rows) {
  const struct resize* self = (const struct resize*)op;
  if (input != 0)
    return xnn_post_reads(&self->post, input, (struct xnn_range){rows.begin * self->width, rows.end * self->width});
  const size_t line = self->input_width * self->channels;
  return (struct xnn_range){rows_read(self, rows.begin).begin * line, rows_read(self, rows.end - 1).end * line};
}

// The end of the chunk that starts at pixel `begin`: as many whole pixels as have their taps within two vectors.
static size_t chunk_end(const struct xnn_resize_tap* taps, size_t begin, size_t pixels, size_t most) {
  size_t end = begin + 1;
  while (end < xnn_min(pixels, begin + most) &&
         xnn_max(taps[end].first - taps[begin].first, taps[end].second - taps[begin].second) < most) {
    end++;
  }
  return end;
}

// Chunks share a table with one of the few before them where they can, as they do at a simple ratio of sizes.
static xnn_result plan_chunks(struct resize* self, struct strip* strip, const struct xnn_resize_tap* taps,
                              size_t pixels) {
  const size_t lanes = self->base.kernels->resize->lanes, channels = self->channels,
               table_bytes = 2 * lanes * sizeof(float);
  struct xnn_resize_chunk* chunk = xnn_heap_untouched(&self->base.plan_heap, strip->chunk_count, sizeof *chunk);
  XNN_ALLOCATED(strip->chunks = chunk);
  XNN_ALLOCATED(strip->tables = xnn_heap_untouched(&self->base.plan_heap, strip->chunk_count, table_bytes));
  const size_t last_vector = xnn_minus_or_zero(strip->pixels * channels, lanes);
  for (size_t begin = 0, end, used = 0; begin < pixels; begin = end, chunk++) {
    end = chunk_end(taps, begin, pixels, lanes / channels);
    *chunk = (struct xnn_resize_chunk){xnn_min(taps[begin].first * channels, last_vector),
                                       xnn_min(taps[begin].second * channels, last_vector), begin * channels, used};
    uint32_t* table = memset(strip->tables + used, 0, table_bytes);
    for (size_t lane = 0; lane < (end - begin) * channels; lane++) {
      const struct xnn_resize_tap tap = taps[begin + lane / channels];
      table[lane] = (tap.first * channels + lane % channels - chunk->first) |
                    (tap.second * channels + lane % channels - chunk->second) << 8;
      memcpy(&table[lanes + lane], &tap.weight, sizeof(float));
    }
    for (size_t at = xnn_minus_or_zero(used, RECENT_TABLES * table_bytes); at < used; at += table_bytes) {
      if (memcmp(strip->tables + at, table, table_bytes) == 0) chunk->table = at;
    }
    if (chunk->table == used) used += table_bytes;
  }
  return xnn_ok;
}

static xnn_result plan_strip(struct resize* self, size_t column) {
  const size_t lanes = self->base.kernels->resize->lanes, first_pixel = column * self->strip_width;
  const size_t pixels = xnn_min(self->strip_width, self->width - first_pixel);
  struct xnn_resize_tap* taps = self->column_taps + first_pixel;
  struct strip* strip = &self->strips[column];
  *strip = (struct strip){.first_pixel = taps->first,
                          .pixels = taps[pixels - 1].second + 1 - taps->first,
                          .widens = self->descriptor.format.type != xnn_f32};
  for (size_t i = 0; i < pixels; i++) taps[i].first -= strip->first_pixel, taps[i].second -= strip->first_pixel;
  const size_t elements = strip->pixels * self->channels;
  if (2 * self->channels > lanes || elements > UINT32_MAX) return xnn_ok;
  for (size_t begin = 0; begin < pixels; begin = chunk_end(taps, begin, pixels, lanes / self->channels))
    strip->chunk_count++;
  if (3 * strip->chunk_count > 2 * pixels) return xnn_ok;
  strip->widens |= elements < lanes || self->input_stride != self->channels * sizeof(float);
  return plan_chunks(self, strip, taps, pixels);
}

static xnn_result plan_bilinear(struct resize* self) {
  struct xnn_plan* plan = &self->base.plan;
  const enum xnn_type type = self->descriptor.format.type;
  const size_t pixel_bytes = self->channels * (xnn_is_8_bit(type) ? sizeof(int16_t) : sizeof(float));
  self->strip_width = xnn_or_one(LINE_BYTES / pixel_bytes);
  if (self->strip_width > XNN_CACHE_LINE) self->strip_width -= self->strip_width % XNN_CACHE_LINE;
  self->line_bytes =
      xnn_round_up(xnn_min(self->strip_width, self->width) * pixel_bytes + XNN_RESIZE_SLACK, XNN_CACHE_LINE);

  const size_t columns = xnn_ceil_div(self->width, self->strip_width);
  XNN_ALLOCATED(self->strips = xnn_heap_untouched(&self->base.plan_heap, columns, sizeof *self->strips));
  size_t widest = 0;
  for (size_t column = 0; column < columns; column++) {
    XNN_TRY(plan_strip(self, column));
    if (self->strips[column].widens) widest = xnn_max(widest, self->strips[column].pixels);
  }
  plan->scratch_size = 2 * self->line_bytes + widest * self->channels * sizeof(float) + XNN_RESIZE_SLACK;
  plan->phases[0].compute = compute_bilinear;
  plan->phases[0].columns = columns;
  plan->kernel = "bilinear";
  return xnn_ok;
}

// Whether each output pixel is a copy of an input pixel, whatever the positions are.
static bool only_copies(const struct xnn_resize* d, const size_t* input, const size_t* output) {
  return d->nearest || ((input[1] == 1 || input[1] == output[1]) && (input[2] == 1 || input[2] == output[2]));
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct resize* self = (struct resize*)op;
  if (self->post.addend_input != 0) self->post.addend_input = count - 1;  // A size operand may come before it.
  const size_t size = xnn_type_size(self->descriptor.format.type);
  self->input_height = inputs->shape[1];
  self->input_width = inputs->shape[2];
  self->height = output->shape[1];
  self->width = output->shape[2];
  self->channels = output->shape[3];
  self->input_stride = xnn_row_stride(inputs) * size;
  xnn_plan_post(&self->post, inputs, output, &op->plan);
  self->is_flat =
      xnn_is_dense(output) && (self->post.addend_input == 0 || xnn_is_dense(&inputs[self->post.addend_input]));
  XNN_ALLOCATED(self->row_taps = find_taps(self, self->input_height, self->height));
  XNN_ALLOCATED(self->column_taps = find_taps(self, self->input_width, self->width));
  op->plan.phases[0] = (struct xnn_phase){compute_nearest, xnn_product(output, 0, 2),
                                          .nanoseconds = xnn_time_to_move(2 * xnn_elements(output) * size)};
  op->plan.reads = reads;
  const bool is_fused = self->descriptor.format.type == xnn_f32 && self->post.epilogue.steps != 0;
  if (is_fused || !only_copies(&self->descriptor, inputs->shape, output->shape)) return plan_bilinear(self);
  XNN_ALLOCATED(self->offsets = xnn_heap_untouched(&op->plan_heap, self->width, sizeof(size_t)));
  for (size_t x = 0; x < self->width; x++) self->offsets[x] = self->column_taps[x].first * self->input_stride;
  op->plan.kernel = "nearest";
  return xnn_ok;
}

static bool view(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count, struct xnn_tensor* output,
                 size_t* offset) {
  const struct xnn_resize* d = &((const struct resize*)op)->descriptor;
  // With both options, the nearest pixel is the next one.
  return !(d->align_corners && d->half_pixel_centers) && xnn_view_if_same_shape(op, inputs, count, output, offset);
}

// A clamp, or an addend of the output's shape and then a clamp.
static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  struct resize* self = (struct resize*)op;
  struct xnn_post post = self->post;
  if (self->descriptor.nearest || fusion->operand_padded || !xnn_fuse_post(&post, fusion)) return false;
  const unsigned allowed = post.addend_input != 0 ? xnn_step_add | xnn_step_sum_floor | xnn_step_sum_ceiling
                                                  : xnn_step_floor | xnn_step_ceiling;
  if (post.addend_is_row || (post.epilogue.steps & ~allowed)) return false;
  self->post = post;
  return true;
}

const struct xnn_operator_class xnn_resize_class = {
    .name = "resize",
    .size = sizeof(struct resize),
    .descriptor_size = sizeof(struct xnn_resize),
    .min_inputs = 1,
    .max_inputs = 2,
    .first_shape_operand = 1,
    .adopt = xnn_adopt_first,
    .create = create,
    .infer = infer,
    .plan = plan,
    .view = view,
    .fuse = fuse,
    .unfuse = unfuse,
};
