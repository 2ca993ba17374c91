// Sums, means, products and extremes over any axes.
#include "src/operators/mapping.h"
#include "src/params/reduce.h"

#define TILE 1024    // Totals at a time.
#define WIDE_ROW 64  // Columns that keep a kernel's accumulators busy.

// Neighbouring axes that are all kept or all reduced, taken as one; innermost first. Strides are in elements.
struct axes {
  size_t count;
  size_t sizes[XNN_MAX_RANK], strides[XNN_MAX_RANK];
};

struct reduction {
  xnn_operator op;
  struct xnn_reduction d;
  enum xnn_type type;  // What the kernels read: the input's own, or f32.

  struct axes kept, reduced;
  size_t terms;       // Of each total.
  bool along;         // The innermost axis is reduced.
  size_t interleave;  // Narrow rows are taken this many at a time, as one.
  bool copied;        // The kernels read a dense copy of the input, in the workspace.
  enum xnn_fold_kind kind;
  int32_t flip;
  struct xnn_conversion from_totals, to_output;
  struct xnn_tensor input, output;
  struct xnn_parts parts;
};

static const char* const names[] = {"sum", "mean", "min", "max", "arg_min", "arg_max", "product"};

static bool finds_position(enum xnn_reduction_function f) { return f == xnn_fn_arg_min || f == xnn_fn_arg_max; }
static bool adds(enum xnn_reduction_function f) { return f == xnn_fn_sum || f == xnn_fn_mean; }
static bool minimises(enum xnn_reduction_function f) { return f == xnn_fn_min || f == xnn_fn_arg_min; }

// The offset of the index-th position in the axes from `first` on.
static size_t offset_in(const struct axes* axes, size_t first, size_t index) {
  size_t offset = 0;
  for (size_t axis = first; index != 0; axis++) {
    offset += index % axes->sizes[axis] * axes->strides[axis];
    index /= axes->sizes[axis];
  }
  return offset;
}

// Calls of a kernel that one total takes.
static size_t passes(const struct reduction* r) { return r->terms != 0 ? r->terms / r->reduced.sizes[0] : 1; }

static const void* source(const struct reduction* r, const struct xnn_call* call) {
  return r->copied ? call->workspace : call->inputs[0];
}

// ---- From totals to the output --------------------------------------------------------------------------------------

static void write_output(const struct reduction* r, void* output, size_t first, size_t count, const int32_t* totals,
                         xnn_convert_fn* convert) {
  const size_t size = xnn_type_size(r->d.output.type), channels = xnn_channels(&r->output);
  if (xnn_is_dense(&r->output)) {
    convert(count, totals, xnn_at(output, first * size), &r->to_output);
    return;
  }
  for (size_t done = 0, n; done < count; done += n) {
    const size_t row = (first + done) / channels, channel = (first + done) % channels;
    n = xnn_min(count - done, channels - channel);
    convert(n, totals + done, xnn_at(output, (row * xnn_row_stride(&r->output) + channel) * size), &r->to_output);
  }
}

static void divide(const struct reduction* r, size_t count, void* totals) {
  const float divisor = (float)r->terms;
  const struct xnn_float_params params = {.bounds = {-INFINITY, INFINITY}};
  const struct xnn_map map = {1, count, {{totals, 0, false}, {&divisor, 0, true}}, totals, 0};
  r->op.kernels->binary->floats[xnn_fn_divide](&map, &params);
}

static void finish(const struct reduction* r, void* output, size_t first, size_t count, int32_t* totals) {
  const struct xnn_convert_kernels* convert = r->op.kernels->convert;
  const enum xnn_reduction_function function = r->d.function;
  const bool bytes = xnn_type_size(r->type) == 1;
  if (finds_position(function)) {
    r->op.kernels->reduce->flip_and_mask(count, totals, -1, bytes ? (1 << XNN_BYTE_POSITION_BITS) - 1 : INT32_MAX);
  } else {
    if (minimises(function)) r->op.kernels->reduce->flip_and_mask(count, totals, bytes ? UINT8_MAX : r->flip, -1);
    if (bytes) convert->to_f32[xnn_i32](count, totals, totals, &r->from_totals);
    if (!bytes && function == xnn_fn_mean) divide(r, count, totals);
  }
  const enum xnn_type type = r->d.output.type;
  // i32 totals are copied as they are.
  write_output(r, output, first, count, totals,
               type == xnn_i64 ? convert->i32_to_i64 : convert->from_f32[type == xnn_i32 ? xnn_f32 : type]);
}

// ---- With vector kernels --------------------------------------------------------------------------------------------

// Adds rows that are `interleave` apart into partial totals, and then those.
static void fold_interleaved(const struct reduction* r, struct xnn_fold fold, void* partials) {
  const struct xnn_reduce_kernels* kernels = r->op.kernels->reduce;
  struct xnn_fold wide = fold;
  wide.rows /= r->interleave;
  wide.columns *= r->interleave;
  wide.stride *= r->interleave;
  wide.totals = partials;
  wide.resume = false;
  kernels->folds[r->kind].down(&wide);
  if (fold.rows % r->interleave != 0) {
    wide.input = xnn_at(wide.input, wide.rows * wide.stride);
    wide.columns = fold.rows % r->interleave * fold.columns;
    wide.rows = 1;
    wide.resume = true;
    kernels->folds[r->kind].down(&wide);
  }
  const bool floats = xnn_is_float(r->type);
  const enum xnn_fold_kind kind = adds(r->d.function) ? (floats ? xnn_fold_sum_f32 : xnn_fold_sum_i32)
                                                      : (floats ? xnn_fold_max_f32 : xnn_fold_max_i32);
  kernels->folds[kind].down(&(struct xnn_fold){r->interleave, fold.columns, partials, fold.columns * 4, 0, nullptr,
                                               fold.totals, fold.resume});
}

// The totals of `count` outputs that are neighbours on the innermost kept axis.
static void fold_run(const struct reduction* r, const void* input, size_t count, int32_t* totals, void* spare) {
  const struct xnn_reduce_kernels* kernels = r->op.kernels->reduce;
  const size_t size = xnn_type_size(r->type), length = r->reduced.sizes[0];
  struct xnn_fold fold = {.rows = r->along ? count : length,
                          .columns = r->along ? length : count,
                          .input = input,
                          .stride = r->reduced.strides[0] * size,
                          .flip = r->flip,
                          .totals = totals};
  if (r->kind == xnn_fold_find_f32 || r->kind == xnn_fold_find_i32) {
    const enum xnn_fold_kind max = r->kind == xnn_fold_find_f32 ? xnn_fold_max_f32 : xnn_fold_max_i32;
    fold.targets = fold.totals = spare;
    (r->along ? kernels->folds[max].along : kernels->folds[max].down)(&fold);
    fold.totals = totals;
  }
  for (size_t pass = 0, end = passes(r); pass < end; pass++) {
    fold.input = xnn_at(input, offset_in(&r->reduced, 1, pass) * size);
    fold.resume = pass != 0;
    if (r->interleave > 1) {
      fold_interleaved(r, fold, spare);
    } else {
      (r->along ? kernels->folds[r->kind].along : kernels->folds[r->kind].down)(&fold);
    }
  }
}

// The rows of the work are the elements of the output.
static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range outputs, struct xnn_range) {
  const struct reduction* r = (const struct reduction*)op;
  const size_t run = r->kept.sizes[0], tile = run < TILE ? TILE / run * run : TILE;
  int32_t* totals = call->scratch;
  for (size_t first = outputs.begin; first < outputs.end; first += tile) {
    const size_t count = xnn_min(outputs.end - first, tile);
    for (size_t done = 0, n; done < count; done += n) {
      n = xnn_min(count - done, run - (first + done) % run);
      const void* input = xnn_at(source(r, call), offset_in(&r->kept, 0, first + done) * xnn_type_size(r->type));
      fold_run(r, input, n, totals + done, totals + TILE);
    }
    finish(r, call->output, first, count, totals);
  }
}

// ---- In 64 bits, one element at a time ------------------------------------------------------------------------------

static int64_t integer_at(enum xnn_type type, const void* data, size_t index) {
  if (type == xnn_i64) return ((const int64_t*)data)[index];
  if (type == xnn_i32) return ((const int32_t*)data)[index];
  return type == xnn_i8 ? ((const int8_t*)data)[index] : ((const uint8_t*)data)[index];
}

static int64_t wide_total(const struct reduction* r, const void* input, size_t offset) {
  const enum xnn_reduction_function function = r->d.function;
  const int64_t flip = minimises(function) ? -1 : 0;
  uint64_t sum = 0, product = 1;
  int64_t best = INT64_MIN, position = 0;
  for (size_t pass = 0, end = passes(r); pass < end; pass++) {
    const size_t start = offset + offset_in(&r->reduced, 1, pass);
    for (size_t i = 0; i < r->reduced.sizes[0]; i++) {
      const int64_t x = integer_at(r->type, input, start + i * r->reduced.strides[0]);
      sum += (uint64_t)x;
      product *= (uint64_t)x;
      position = (x ^ flip) > best ? (int64_t)i : position;
      best = (x ^ flip) > best ? x ^ flip : best;
    }
  }
  if (adds(function)) return (int64_t)sum;
  return function == xnn_fn_product ? (int64_t)product : finds_position(function) ? position : best ^ flip;
}

static void compute_wide(const xnn_operator* op, const struct xnn_call* call, struct xnn_range outputs,
                         struct xnn_range) {
  const struct reduction* r = (const struct reduction*)op;
  const enum xnn_type type = r->d.output.type;
  const size_t channels = xnn_channels(&r->output);
  for (size_t i = outputs.begin; i < outputs.end; i++) {
    int64_t total = wide_total(r, source(r, call), offset_in(&r->kept, 0, i));
    void* y = xnn_at(call->output, (i / channels * xnn_row_stride(&r->output) + i % channels) * xnn_type_size(type));
    if (type != xnn_i32 && type != xnn_i64) {
      const struct xnn_conversion* c = &r->from_totals;
      const float real = (float)(total - (int64_t)r->terms * c->zero_point) * c->factors[0] * c->factors[1];
      op->kernels->convert->from_f32[type](1, &real, y, &r->to_output);
      continue;
    }
    if (r->d.function == xnn_fn_mean) total /= (int64_t)xnn_or_one(r->terms);
    memcpy(y, &total, xnn_type_size(type));  // An i32 is the low half.
  }
}

// ---- Planning -------------------------------------------------------------------------------------------------------

static void copy_input(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct reduction* r = (const struct reduction*)op;
  const struct xnn_port port = xnn_input_port(op, r->d.input, r->type);
  const size_t channels = xnn_channels(&r->input), row_size = channels * xnn_type_size(r->type);
  const size_t stride = xnn_row_stride(&r->input) * port.size;
  const struct xnn_map_input from = {xnn_at(call->inputs[0], rows.begin * stride), stride, false};
  void* to = xnn_at(call->workspace, rows.begin * row_size);
  if (port.convert != nullptr) {
    xnn_convert_rows(&port, xnn_length(rows), channels, from, port.size, to, row_size, sizeof(float));
    return;
  }
  for (size_t i = 0; i < xnn_length(rows); i++)
    memcpy(xnn_at(to, i * row_size), xnn_at(from.data, i * stride), row_size);
}

static xnn_result reduced_axes(const struct xnn_reduction* d, size_t rank, unsigned* mask) {
  *mask = 0;
  for (size_t i = 0; i < d->axis_count; i++) {
    size_t axis;
    XNN_TRY(xnn_resolve_axis("an entry of axes", d->axes[i], rank, &axis));
    *mask |= 1U << axis;
  }
  return xnn_ok;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t, struct xnn_tensor* output) {
  const struct xnn_reduction* d = &((const struct reduction*)op)->d;
  unsigned mask;
  XNN_TRY(reduced_axes(d, inputs->rank, &mask));
  output->rank = 0;
  for (size_t axis = 0; axis < inputs->rank; axis++) {
    const bool reduced = mask >> axis & 1;
    const size_t size = inputs->shape[axis];
    XNN_REQUIRE(!reduced || !finds_position(d->function) || (size != 0 && size <= XNN_MAX_EXTENT),
                "axis %zu of the input has %zu elements, but %s takes 1 to 2^31 - 1", axis, size, names[d->function]);
    if (!reduced || d->keep_axes) output->shape[output->rank++] = reduced ? 1 : size;
  }
  return xnn_ok;
}

static void group_axes(struct reduction* r, unsigned mask) {
  const struct xnn_tensor* input = &r->input;
  r->kept = r->reduced = (struct axes){.sizes = {1}};
  r->terms = 1;
  const struct axes* latest = nullptr;
  for (size_t axis = input->rank, stride = 1; axis-- > 0; stride *= input->shape[axis]) {
    if (input->shape[axis] == 1) continue;
    struct axes* axes = mask >> axis & 1 ? &r->reduced : &r->kept;
    if (axes != latest) {
      axes->sizes[axes->count] = 1;
      axes->strides[axes->count++] = stride;
    }
    axes->sizes[axes->count - 1] *= input->shape[axis];
    if (axes == &r->reduced) r->terms *= input->shape[axis];
    latest = axes;
  }
  if (r->terms == 0) r->reduced.sizes[0] = 0;
  r->along = r->terms > 1 && r->reduced.strides[0] == 1;

  const size_t outputs = xnn_elements(&r->output);
  size_t leading = 1;
  for (size_t axis = 0; axis < input->rank && !(mask >> axis & 1); axis++) leading *= input->shape[axis];
  r->parts = (struct xnn_parts){outputs / leading, xnn_elements(input) / leading};
}

static size_t choose_interleave(const struct reduction* r) {
  const size_t columns = r->kept.sizes[0];
  if (r->along || columns >= WIDE_ROW || finds_position(r->d.function) || r->d.function == xnn_fn_product) return 1;
  size_t rows = 1;
  while (rows * columns < WIDE_ROW || rows * columns % (WIDE_ROW / 4) != 0) rows *= 2;
  return r->reduced.sizes[0] >= 4 * rows ? rows : 1;
}

static void choose_fold(struct reduction* r) {
  const enum xnn_reduction_function function = r->d.function;
  const bool bytes = xnn_type_size(r->type) == 1;
  const int variant = bytes ? 3 : r->type == xnn_i32 ? 2 : r->type == xnn_f16;  // In the order of the kinds.
  if (finds_position(function)) {
    r->kind = bytes ? xnn_fold_arg_max_u8 : r->type == xnn_i32 ? xnn_fold_find_i32 : xnn_fold_find_f32;
  } else {
    r->kind = function == xnn_fn_product ? xnn_fold_product_f32
                                         : (adds(function) ? xnn_fold_sum_f32 : xnn_fold_max_f32) + variant;
  }
  const int32_t reversal = bytes ? UINT8_MAX : r->type == xnn_i32 ? -1 : INT32_MIN;
  r->flip = xnn_sign_flip(r->type) ^ (minimises(function) ? reversal : 0);
}

static void plan_scaling(struct reduction* r, bool wide) {
  const struct xnn_format input = r->d.input, output = r->d.output;
  r->to_output = xnn_conversion_to(output);
  if (xnn_type_size(r->type) != 1) return;
  const double ratio = (input.scale != 0 ? input.scale : 1.0) / (output.scale != 0 ? output.scale : 1.0);
  const int32_t zero = xnn_conversion_from(input).zero_point;
  const int32_t offset = wide ? zero : (zero + xnn_sign_flip(r->type)) * (adds(r->d.function) ? (int32_t)r->terms : 1);
  r->from_totals = xnn_scaling(r->d.function == xnn_fn_mean ? ratio / (double)xnn_or_one(r->terms) : ratio, offset);
  r->to_output.factors[0] = r->to_output.factors[1] = 1;
}

static bool needs_64_bits(const struct reduction* r) {
  const enum xnn_reduction_function function = r->d.function;
  if (r->type == xnn_i64) return true;
  if (r->type == xnn_i32) return function == xnn_fn_mean || function == xnn_fn_product;
  return xnn_type_size(r->type) == 1 && (adds(function) || finds_position(function)) &&
         r->terms > 1 << XNN_BYTE_POSITION_BITS;
}

static struct xnn_range reads(const xnn_operator* op, size_t, struct xnn_range outputs) {
  return xnn_parts_read(((const struct reduction*)op)->parts, outputs);
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t, const struct xnn_tensor* output) {
  struct reduction* r = (struct reduction*)op;
  unsigned mask;
  XNN_TRY(reduced_axes(&r->d, inputs->rank, &mask));
  r->input = *inputs;
  r->output = *output;
  r->input.data = r->output.data = nullptr;
  group_axes(r, mask);
  choose_fold(r);
  const bool wide = needs_64_bits(r);
  r->interleave = choose_interleave(r);
  plan_scaling(r, wide);

  // Gaps between rows are closed first, so that they cannot change the order of a sum.
  const size_t elements = xnn_elements(inputs), bytes = elements * xnn_type_size(r->type);
  r->copied = elements != 0 && (r->type != r->d.input.type || !xnn_is_dense(inputs));
  if (r->copied) {
    op->plan.workspace_size = bytes;
    op->plan.phases[0] =
        (struct xnn_phase){.compute = copy_input, .rows = xnn_rows(inputs), .nanoseconds = xnn_time_to_move(bytes)};
  } else {
    op->plan.reads = reads;
  }
  const size_t outputs = xnn_elements(output), run = r->kept.sizes[0];
  op->plan.phases[r->copied] =
      (struct xnn_phase){.compute = wide ? compute_wide : compute,
                         .rows = outputs,
                         .row_grain = r->along ? (r->terms < TILE ? WIDE_ROW / 4 : 1) : xnn_min(run, WIDE_ROW),
                         .nanoseconds = (float)elements * (wide ? 1 : 0.02F) + (float)outputs * 0.3F};
  op->plan.scratch_size = 2 * TILE * sizeof(int32_t);
  op->plan.kernel = names[r->d.function];
  op->plan.operations = (double)elements;
  return xnn_ok;
}

static xnn_result check_types(const struct xnn_reduction* d) {
  const char *input = xnn_type_name(d->input.type), *output = xnn_type_name(d->output.type);
  const bool bytes = xnn_type_size(d->input.type) == 1;
  XNN_SUPPORT(d->input.type != xnn_c64 && (d->input.type != xnn_i32 || d->input.scale == 0),
              "input.type is %s%s, which has no reductions", input, d->input.scale != 0 ? " with a scale" : "");
  if (finds_position(d->function)) {
    XNN_REQUIRE(d->axis_count == 1, "axis_count is %zu, but %s takes 1", d->axis_count, names[d->function]);
    XNN_REQUIRE(xnn_is_wide_integer(d->output), "output.type is %s, not i32 or i64", output);
    return xnn_ok;
  }
  XNN_SUPPORT(!bytes || d->function != xnn_fn_product, "input.type is %s, which product does not take", input);
  XNN_SUPPORT(d->output.type == d->input.type || (bytes && xnn_is_8_bit(d->output.type)) ||
                  (xnn_is_float(d->output.type) && !xnn_is_wide_integer(d->input)),
              "input.type is %s, so output.type cannot be %s", input, output);
  XNN_SUPPORT(d->output.type != xnn_i32 || d->output.scale == 0, "output.scale is set, but i32 takes none here");
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_reduction* d = descriptor;
  XNN_REQUIRE((size_t)d->function < XNN_COUNT(names), "function is %u, which is unknown", d->function);
  XNN_REQUIRE(d->axis_count <= XNN_MAX_RANK, "axis_count is %zu; the limit is %d", d->axis_count, XNN_MAX_RANK);
  XNN_TRY(xnn_check_number_format("input", d->input));
  XNN_TRY(xnn_check_number_format("output", d->output));
  XNN_TRY(check_types(d));
  struct reduction* r = (struct reduction*)op;
  const enum xnn_type type = d->input.type;
  const bool widened = type == xnn_bf16 || type == xnn_i16 ||
                       (type == xnn_f16 && (finds_position(d->function) || d->function == xnn_fn_product));
  r->d = *d;
  r->type = widened ? xnn_f32 : type;
  return xnn_ok;
}

const struct xnn_operator_class xnn_reduction_class = {
    .name = "reduction",
    .size = sizeof(struct reduction),
    .descriptor_size = sizeof(struct xnn_reduction),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_input_and_output,
    .create = create,
    .infer = infer,
    .plan = plan,
};
