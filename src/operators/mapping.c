#include "src/operators/mapping.h"

#define STAGE_ELEMENTS 1024  // Converted at a time, so that all blocks stay in L1.
#define STAGE_SIZE (STAGE_ELEMENTS * sizeof(float))
#define SHORT_ROW_SIZE 256  // Rows of fewer bytes are joined,
#define JOINED_SIZE 1024    // to at least this many.
#define GRAIN 64

// ---- Formats and clamps ---------------------------------------------------------------------------------------------

xnn_result xnn_check_number_format(const char* field, struct xnn_format format) {
  XNN_TRY(xnn_check_format(field, format));
  XNN_SUPPORT(format.scale == 0 || xnn_is_8_bit(format.type) || format.type == xnn_i16 || format.type == xnn_i32,
              "%s.scale is %g, but %s takes none", field, format.scale, xnn_type_name(format.type));
  XNN_REQUIRE(format.type != xnn_i16 || format.zero_point == (int16_t)format.zero_point,
              "%s.zero_point is outside the range of i16", field);
  return xnn_ok;
}

xnn_result xnn_adopt_input_and_output(void* descriptor, const struct xnn_format* inputs, size_t,
                                      struct xnn_format output) {
  memcpy(xnn_at(descriptor, offsetof(struct xnn_unary, input)), inputs, sizeof *inputs);
  memcpy(xnn_at(descriptor, offsetof(struct xnn_unary, output)), &output, sizeof output);
  return xnn_ok;
}

struct xnn_port xnn_input_port(const xnn_operator* op, struct xnn_format format, enum xnn_type native) {
  return (struct xnn_port){xnn_type_size(format.type),
                           format.type != native ? op->kernels->convert->to_f32[format.type] : nullptr,
                           xnn_conversion_from(format)};
}

struct xnn_port xnn_output_port(const xnn_operator* op, struct xnn_format format, enum xnn_type native) {
  return (struct xnn_port){xnn_type_size(format.type),
                           format.type != native ? op->kernels->convert->from_f32[format.type] : nullptr,
                           xnn_conversion_to(format)};
}

struct xnn_activation xnn_then_clamp(struct xnn_activation first, struct xnn_activation second) {
  if (!first.enabled || !second.enabled) return first.enabled ? first : second;
  return xnn_clamp(fminf(fmaxf(first.min, second.min), second.max), fminf(fmaxf(first.max, second.min), second.max));
}

bool xnn_fusion_clamps(const struct xnn_fusion* fusion, struct xnn_format format, struct xnn_activation* clamp) {
  if (fusion->kind != xnn_fuse_unary || !xnn_same_format(fusion->unary->output, format)) return false;
  const struct xnn_unary* unary = fusion->unary;
  *clamp =
      unary->function == xnn_fn_relu ? xnn_then_clamp(xnn_clamp(0, INFINITY), unary->activation) : unary->activation;
  return unary->function == xnn_fn_relu || unary->function == xnn_fn_identity;
}

static int64_t integer_bound(float bound, bool wide) {
  const int64_t highest = wide ? INT64_MAX : INT32_MAX;
  return bound >= (float)highest ? highest : bound <= -(float)highest ? -highest - 1 : (int64_t)bound;
}

struct xnn_integer_params xnn_integer_params_of(enum xnn_binary_function function, enum xnn_type type,
                                                struct xnn_activation activation) {
  const struct xnn_bounds bounds = xnn_bounds_of(activation);
  const bool wide = type == xnn_i64;
  return (struct xnn_integer_params){integer_bound(bounds.min, wide), integer_bound(bounds.max, wide), function, wide};
}

xnn_map_fn* xnn_integer_kernel(const xnn_operator* op, const struct xnn_integer_params* params) {
  xnn_map_fn* vectorised = params->wide ? nullptr : op->kernels->binary->i32[params->function];
  return vectorised != nullptr ? vectorised : xnn_map_integers;
}

// ---- Running --------------------------------------------------------------------------------------------------------

static void run_kernel(const struct xnn_mapping* m, struct xnn_map* map) {
  if (m->constant != nullptr) map->inputs[1] = (struct xnn_map_input){m->constant, 0, true};
  m->kernel(map, m->params);
}

void xnn_convert_rows(const struct xnn_port* port, size_t rows, size_t columns, struct xnn_map_input from,
                      size_t from_size, void* to, size_t to_stride, size_t to_size) {
  if (from.stride == columns * from_size && to_stride == columns * to_size) {
    columns *= rows;
    rows = 1;
  }
  for (size_t row = 0; row < rows; row++) {
    port->convert(columns, xnn_at(from.data, row * from.stride), xnn_at(to, row * to_stride), &port->conversion);
  }
}

static struct xnn_map_input stage_input(const struct xnn_port* port, const struct xnn_map* block,
                                        struct xnn_map_input input, float* stage) {
  const size_t columns = input.repeated ? 1 : block->columns, stride = columns * sizeof(float);
  xnn_convert_rows(port, input.stride != 0 ? block->rows : 1, columns, input, port->size, stage, stride, sizeof(float));
  return (struct xnn_map_input){stage, input.stride != 0 ? stride : 0, input.repeated};
}

static void run_block(const struct xnn_mapping* m, struct xnn_map block, float* stages) {
  const struct xnn_map given = block;
  const struct xnn_port* output = &m->output;
  if (m->kernel == nullptr && output->convert == nullptr) {
    xnn_convert_rows(&m->inputs[0], block.rows, block.columns, block.inputs[0], m->inputs[0].size, block.output,
                     block.output_stride, output->size);
    return;
  }
  for (size_t i = 0; i < m->input_count; i++) {
    if (m->inputs[i].convert == nullptr) continue;
    block.inputs[i] = stage_input(&m->inputs[i], &block, block.inputs[i], stages + (i + 1) * STAGE_ELEMENTS);
  }
  struct xnn_map_input result = block.inputs[0];
  if (m->kernel != nullptr) {
    if (output->convert != nullptr) {
      block.output = stages;
      block.output_stride = block.columns * sizeof(float);
    }
    run_kernel(m, &block);
    result = (struct xnn_map_input){block.output, block.output_stride, false};
  }
  if (output->convert != nullptr) {
    xnn_convert_rows(output, block.rows, block.columns, result, sizeof(float), given.output, given.output_stride,
                     output->size);
  }
}

static struct xnn_map part_of(const struct xnn_mapping* m, struct xnn_map map, size_t row, size_t rows, size_t column,
                              size_t columns) {
  for (size_t i = 0; i < m->input_count; i++) {
    struct xnn_map_input* input = &map.inputs[i];
    input->data = xnn_at(input->data, row * input->stride + (input->repeated ? 0 : column * m->inputs[i].size));
  }
  map.output = xnn_at(map.output, row * map.output_stride + column * m->output.size);
  map.rows = xnn_min(rows, map.rows - row);
  map.columns = xnn_min(columns, map.columns - column);
  return map;
}

static void run_rectangle(const struct xnn_mapping* m, struct xnn_map* map, void* scratch) {
  if (!m->staged) {
    run_kernel(m, map);
    return;
  }
  if (m->kernel == nullptr && (m->inputs[0].convert == nullptr || m->output.convert == nullptr)) {
    run_block(m, *map, nullptr);
    return;
  }
  const size_t rows = xnn_or_one(STAGE_ELEMENTS / map->columns);
  for (size_t row = 0; row < map->rows; row += rows) {
    for (size_t column = 0; column < map->columns; column += STAGE_ELEMENTS) {
      run_block(m, part_of(m, *map, row, rows, column, STAGE_ELEMENTS), scratch);
    }
  }
}

static void repeat_row(const void* row, size_t size, size_t count, void* copies) {
  memcpy(copies, row, size);
  for (size_t done = 1; done < count; done *= 2) memcpy(xnn_at(copies, done * size), copies, done * size);
}

// Runs `groups` groups of `count` rows from `row` on, each as one row. A per-channel input lies repeated in its block,
// and a per-pixel one is spread into its block, which holds one group.
static void run_groups(const struct xnn_mapping* m, const struct xnn_map* map, size_t row, size_t groups, size_t count,
                       void* blocks, void* scratch) {
  struct xnn_map joined = part_of(m, *map, row, count, 0, map->columns);
  for (size_t i = 0; i < m->input_count; i++) {
    struct xnn_map_input* input = &joined.inputs[i];
    void* block = xnn_at(blocks, i * m->block_size);
    const bool per_pixel = input->repeated && input->stride != 0, per_channel = !input->repeated && input->stride == 0;
    if (per_pixel) m->op.kernels->binary->spread(m->inputs[i].size, count, map->columns, input->data, block);
    input->stride *= count;
    if (per_pixel || per_channel) *input = (struct xnn_map_input){block, 0, false};
  }
  joined.rows = groups;
  joined.columns *= count;
  joined.output_stride *= count;
  run_rectangle(m, &joined, scratch);
}

static void run_joined(const struct xnn_mapping* m, const struct xnn_map* map, void* scratch) {
  void* blocks = xnn_at(scratch, m->staged ? (m->input_count + 1) * STAGE_SIZE : 0);
  const size_t count = m->joined_rows, whole = map->rows / count * count;
  size_t groups = map->rows / count;
  for (size_t i = 0; i < m->input_count; i++) {
    const struct xnn_map_input input = map->inputs[i];
    if (input.repeated && input.stride != 0) groups = 1;
    if (!input.repeated && input.stride == 0) {
      repeat_row(input.data, map->columns * m->inputs[i].size, count, xnn_at(blocks, i * m->block_size));
    }
  }
  for (size_t row = 0; row < whole; row += groups * count) run_groups(m, map, row, groups, count, blocks, scratch);
  if (whole != map->rows) run_groups(m, map, whole, 1, map->rows - whole, blocks, scratch);
}

// The largest rectangle that starts at an element of the output and has at most `limit` elements.
static void find_rectangle(const struct xnn_mapping* m, const struct xnn_call* call, size_t element, size_t limit,
                           struct xnn_map* map) {
  const struct xnn_broadcast* b = &m->broadcast;
  size_t index[XNN_MAX_RANK + 1] = {};
  for (size_t axis = 0; element != 0; axis++) {
    index[axis] = element % b->shape[axis];
    element /= b->shape[axis];
  }
  map->columns = xnn_min(b->shape[0] - index[0], limit);
  map->rows = map->columns == b->shape[0] && b->rank > 1 ? xnn_min(b->shape[1] - index[1], limit / b->shape[0]) : 1;
  for (size_t i = 0; i <= m->input_count; i++) {
    const size_t* strides = b->strides[i];
    size_t offset = 0;
    for (size_t axis = 0; axis < b->rank; axis++) offset += index[axis] * strides[axis];
    if (i == 0) {
      map->output = xnn_at(call->output, offset * m->output.size);
      map->output_stride = strides[1] * m->output.size;
    } else {
      const size_t size = m->inputs[i - 1].size;
      map->inputs[i - 1] = (struct xnn_map_input){xnn_at(call->inputs[(i - 1) ^ m->swapped], offset * size),
                                                  strides[1] * size, strides[0] == 0};
    }
  }
}

// The rows of the work are the elements of the output.
static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range elements, struct xnn_range) {
  const struct xnn_mapping* m = (const struct xnn_mapping*)op;
  for (size_t at = elements.begin; at < elements.end;) {
    struct xnn_map map;
    find_rectangle(m, call, at, elements.end - at, &map);
    at += map.rows * map.columns;
    if (m->joined_rows != 0 && map.rows >= 2 * m->joined_rows) {
      run_joined(m, &map, call->scratch);
    } else {
      run_rectangle(m, &map, call->scratch);
    }
  }
}

// ---- Planning -------------------------------------------------------------------------------------------------------

// The size of the axis that is `depth` from the innermost.
static size_t size_at(const struct xnn_tensor* tensor, size_t depth) {
  return depth < tensor->rank ? tensor->shape[tensor->rank - 1 - depth] : 1;
}

void xnn_collapse(const struct xnn_tensor* inputs, size_t count, const struct xnn_tensor* output,
                  struct xnn_broadcast* b) {
  size_t own[XNN_MAX_MAP_INPUTS + 1][XNN_MAX_RANK];
  *b = (struct xnn_broadcast){.rank = 1, .shape = {1, 1, 1, 1, 1, 1, 1}};
  for (size_t i = 0; i <= count; i++) {
    xnn_strides(i == 0 ? output : &inputs[i - 1], own[i]);
    b->strides[i][0] = 1;
  }
  for (size_t depth = 0; depth < output->rank; depth++) {
    if (size_at(output, depth) == 1) continue;
    const size_t last = b->rank - 1;
    size_t strides[XNN_MAX_MAP_INPUTS + 1];
    bool continues = true, innermost = b->shape[last] == 1;
    for (size_t i = 0; i <= count; i++) {
      const struct xnn_tensor* tensor = i == 0 ? output : &inputs[i - 1];
      strides[i] = size_at(tensor, depth) != 1 ? own[i][tensor->rank - 1 - depth] : 0;
      continues &= strides[i] == b->strides[i][last] * b->shape[last];
      innermost &= strides[i] <= 1;
    }
    const size_t axis = continues || innermost ? last : b->rank++;
    b->shape[axis] *= size_at(output, depth);
    for (size_t i = 0; i <= count && !continues; i++) b->strides[i][axis] = strides[i];
  }
}

// Short rows waste vectors. They can be joined if each tensor is dense, or is broadcast along rows or columns.
static void plan_joining(struct xnn_mapping* m) {
  const struct xnn_broadcast* b = &m->broadcast;
  const size_t columns = b->shape[0];
  size_t size = m->output.size;
  bool per_pixel = false;
  m->joined_rows = m->block_size = 0;
  if (b->strides[0][1] != columns) return;
  for (size_t i = 0; i < m->input_count; i++) {
    const size_t* strides = b->strides[i + 1];
    if (strides[1] != 0 && strides[1] != (strides[0] != 0 ? columns : 1)) return;
    per_pixel |= strides[0] == 0 && strides[1] != 0;
    size = xnn_max(size, m->inputs[i].size);
  }
  // Spreading costs a pass of its own, so it pays for shorter rows only, in larger groups.
  if (columns * size >= (per_pixel ? XNN_CACHE_LINE : SHORT_ROW_SIZE) || size > sizeof(float)) return;
  size_t rows = 2;
  while (rows * columns * size % XNN_CACHE_LINE != 0) rows *= 2;
  while (rows * columns * size < (per_pixel ? 4 * JOINED_SIZE : JOINED_SIZE) && 8 * rows <= b->shape[1]) rows *= 2;
  m->joined_rows = rows;
  m->block_size = rows * columns * size + XNN_CACHE_LINE;
}

static struct xnn_parts parts_of(const struct xnn_tensor* input, const struct xnn_tensor* output) {
  size_t count = 1;
  for (size_t depth = output->rank; depth-- > 0;) {
    if (size_at(input, depth) != size_at(output, depth)) break;
    count *= size_at(output, depth);
  }
  return (struct xnn_parts){xnn_elements(output) / count, xnn_elements(input) / count};
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range elements) {
  const struct xnn_mapping* m = (const struct xnn_mapping*)op;
  if (input >= m->input_count) return (struct xnn_range){0, 1};  // A constant that a table has absorbed.
  return xnn_parts_read(m->parts[input], elements);
}

xnn_result xnn_infer_mapping(const xnn_operator*, const struct xnn_tensor* inputs, size_t count,
                             struct xnn_tensor* output) {
  return xnn_broadcast_shape(inputs, count, output);
}

xnn_result xnn_plan_mapping(xnn_operator* op, const struct xnn_tensor* inputs, size_t,
                            const struct xnn_tensor* output) {
  struct xnn_mapping* m = (struct xnn_mapping*)op;
  struct xnn_tensor ordered[XNN_MAX_MAP_INPUTS];
  const size_t elements = xnn_elements(output);
  size_t bytes = elements * m->output.size;
  m->staged = m->output.convert != nullptr;
  for (size_t i = 0; i < m->input_count; i++) {
    const size_t given = i ^ m->swapped;
    ordered[i] = inputs[given];
    m->parts[given] = parts_of(&ordered[i], output);
    m->staged |= m->inputs[i].convert != nullptr;
    bytes += xnn_elements(&ordered[i]) * m->inputs[i].size;
    if (xnn_elements(&ordered[i]) == elements && m->inputs[i].size == m->output.size &&
        xnn_row_stride(&ordered[i]) == xnn_row_stride(output)) {
      op->plan.in_place |= 1U << given;
    }
  }
  xnn_collapse(ordered, m->input_count, output, &m->broadcast);
  plan_joining(m);

  const size_t columns = m->broadcast.shape[0];
  op->plan.phases[0] =
      (struct xnn_phase){.compute = compute,
                         .rows = elements,
                         .row_grain = columns <= STAGE_ELEMENTS && columns != elements ? columns : GRAIN,
                         .nanoseconds = xnn_time_to_move(bytes) / 2 + m->nanoseconds * (float)elements};
  op->plan.scratch_size = (m->staged ? (m->input_count + 1) * STAGE_SIZE : 0) + m->input_count * m->block_size;
  op->plan.reads = reads;
  op->plan.kernel = m->name;
  op->plan.operations = (double)elements;
  return xnn_ok;
}
