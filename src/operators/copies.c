#include "src/operators/copies.h"

#define ENOUGH_ROWS 64
#define PASS_BYTES 131072  // Boxes that share cache lines are copied this much of the output at a time.

// A copy with as few axes as it can have, and the kernel for its innermost ones.
struct move {
  xnn_copy_fn* kernel;
  size_t from, to, rank;
  struct xnn_copy copy;
};

struct xnn_piece {
  size_t input;
  struct move whole;
  struct xnn_box box;
  struct xnn_source source;
  size_t channels, row_stride;  // Of the input.
};

struct xnn_grid xnn_grid_of(const struct xnn_tensor* tensor) {
  struct xnn_grid grid = {.rank = tensor->rank};
  memcpy(grid.shape, tensor->shape, tensor->rank * sizeof(size_t));
  xnn_strides(tensor, grid.strides);
  return grid;
}

struct xnn_box xnn_whole_box(const struct xnn_grid* grid) {
  struct xnn_box box = {};
  memcpy(box.size, grid->shape, sizeof box.size);
  return box;
}

struct xnn_source xnn_source_of(const struct xnn_tensor* tensor) {
  struct xnn_source source = {};
  xnn_strides(tensor, source.strides);
  return source;
}

xnn_result xnn_create_mover(xnn_operator* op, struct xnn_format format) {
  ((struct xnn_mover*)op)->copies.element_size = xnn_type_size(format.type);
  return xnn_check_format("format", format);
}

// ---- From a box to a kernel -----------------------------------------------------------------------------------------

static void add_outer_axis(struct move* move, struct xnn_copy_axis axis) {
  struct xnn_copy* copy = &move->copy;
  if (axis.count == 1) return;
  if (move->rank == 0 && axis.from == copy->run && axis.to == copy->run) {
    copy->run *= axis.count;
    return;
  }
  if (move->rank != 0) {
    struct xnn_copy_axis* last = &copy->axes[move->rank - 1];
    if (axis.from == last->from * last->count && axis.to == last->to * last->count) {
      last->count *= axis.count;
      return;
    }
  }
  copy->axes[move->rank++] = axis;
}

static void bring_inward(struct xnn_copy* copy, size_t axis, size_t place) {
  const struct xnn_copy_axis moved = copy->axes[axis];
  for (; axis > place; axis--) copy->axes[axis] = copy->axes[axis - 1];
  copy->axes[place] = moved;
}

static xnn_copy_fn* choose_kernel(const struct xnn_kernels* kernels, struct move* move) {
  struct xnn_copy* copy = &move->copy;
  if (move->rank == 0) return kernels->copy->single;
  const bool dense_words = xnn_is_word(copy->run) && copy->axes[0].to == copy->run;
  if (dense_words && copy->axes[0].from == 0) return kernels->copy->fill;
  if (dense_words && copy->axes[0].from == -copy->run && copy->axes[0].count * copy->run >= 16) {
    return kernels->transpose->reverse;
  }
  for (size_t axis = 1; axis < move->rank && copy->run < XNN_CACHE_LINE; axis++) {
    if (copy->axes[axis].from != copy->run) continue;
    bring_inward(copy, axis, 1);  // So that the lines of the source are used up while they are in cache.
    if (dense_words) return kernels->transpose->transpose;
    break;
  }
  if (copy->axes[0].count <= 4 && copy->axes[1].count > 4 && copy->run < XNN_CACHE_LINE) bring_inward(copy, 1, 0);
  return kernels->copy->runs;
}

// `part` lies within the piece's box.
static void plan_move(const struct xnn_copies* copies, const struct xnn_piece* piece, const struct xnn_box* part,
                      struct move* move) {
  const size_t size = copies->element_size;
  move->from = piece->source.offset * size;
  move->to = move->rank = 0;
  move->copy.run = size;
  for (size_t axis = 0; axis < XNN_COPY_KERNEL_AXES; axis++) move->copy.axes[axis] = (struct xnn_copy_axis){.count = 1};
  for (size_t axis = copies->grid.rank; axis-- > 0;) {
    const size_t from = piece->source.strides[axis] * size, to = copies->grid.strides[axis] * size;
    move->from += (part->origin[axis] - piece->box.origin[axis]) * from;
    move->to += part->origin[axis] * to;
    add_outer_axis(move, (struct xnn_copy_axis){part->size[axis], from, to});
  }
  move->kernel = choose_kernel(copies->kernels, move);
}

static void run_outer_axes(const struct move* move, size_t rank, const void* from, void* to) {
  const struct xnn_copy_axis axis = move->copy.axes[rank - 1];
  for (size_t i = 0; i < axis.count; i++, from = xnn_at(from, axis.from), to = xnn_at(to, axis.to)) {
    if (rank - 1 > XNN_COPY_KERNEL_AXES) {
      run_outer_axes(move, rank - 1, from, to);
    } else {
      move->kernel(&move->copy, from, to);
    }
  }
}

static inline void run_move(const struct xnn_copies* copies, const struct xnn_piece* piece, const struct move* move,
                            void* const* inputs, void* output) {
  const void* from = piece->input == XNN_FILL_INPUT ? &copies->fill : xnn_at(inputs[piece->input], move->from);
  if (move->rank > XNN_COPY_KERNEL_AXES) {
    run_outer_axes(move, move->rank, from, xnn_at(output, move->to));
  } else {
    move->kernel(&move->copy, from, xnn_at(output, move->to));
  }
}

// ---- From rows to boxes ---------------------------------------------------------------------------------------------

// Takes the largest box off the front of `rows`.
static struct xnn_box take_box(const struct xnn_copies* copies, struct xnn_range* rows) {
  struct xnn_box box = xnn_whole_box(&copies->grid);
  size_t position = rows->begin, taken = 1;
  bool whole_so_far = true;
  for (size_t axis = copies->row_axes; axis-- > 0;) {
    const size_t extent = box.size[axis];
    box.origin[axis] = position % extent;
    position /= extent;
    box.size[axis] = whole_so_far ? xnn_or_one(xnn_min(extent - box.origin[axis], xnn_length(*rows) / taken)) : 1;
    whole_so_far &= box.size[axis] == extent;
    taken *= box.size[axis];
  }
  rows->begin += taken;
  return box;
}

static bool intersect(size_t rank, const struct xnn_box* a, const struct xnn_box* b, struct xnn_box* both) {
  for (size_t axis = 0; axis < rank; axis++) {
    both->origin[axis] = xnn_max(a->origin[axis], b->origin[axis]);
    const size_t end = xnn_min(a->origin[axis] + a->size[axis], b->origin[axis] + b->size[axis]);
    if (end <= both->origin[axis]) return false;
    both->size[axis] = end - both->origin[axis];
  }
  return true;
}

XNN_NOINLINE void run_rows(const struct xnn_copies* copies, void* const* inputs, void* output, struct xnn_range rows) {
  while (rows.begin < rows.end) {
    const struct xnn_box box = take_box(copies, &rows);
    for (const struct xnn_piece* piece = copies->pieces; piece < copies->pieces + copies->count; piece++) {
      struct xnn_box part;
      if (!intersect(copies->grid.rank, &box, &piece->box, &part)) continue;
      struct move move;
      plan_move(copies, piece, &part, &move);
      run_move(copies, piece, &move, inputs, output);
    }
  }
}

void xnn_run_copies(const struct xnn_copies* copies, void* const* inputs, void* output, struct xnn_range rows) {
  if (xnn_length(rows) != copies->rows) {
    run_rows(copies, inputs, output, rows);
    return;
  }
  for (const struct xnn_piece* piece = copies->pieces; piece < copies->pieces + copies->count; piece++) {
    run_move(copies, piece, &piece->whole, inputs, output);
  }
}

static size_t dense_index(const struct xnn_piece* piece, size_t offset) {
  return offset / piece->row_stride * piece->channels + offset % piece->row_stride;
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range rows) {
  const struct xnn_copies* copies = &((const struct xnn_mover*)op)->copies;
  struct xnn_range range = {SIZE_MAX, 0};
  while (rows.begin < rows.end) {
    const struct xnn_box box = take_box(copies, &rows);
    for (const struct xnn_piece* piece = copies->pieces; piece < copies->pieces + copies->count; piece++) {
      struct xnn_box part;
      if (piece->input != input || !intersect(copies->grid.rank, &box, &piece->box, &part)) continue;
      size_t first = piece->source.offset, last = first;
      for (size_t axis = 0; axis < copies->grid.rank; axis++) {
        const size_t stride = piece->source.strides[axis], skipped = part.origin[axis] - piece->box.origin[axis];
        const bool backward = (ptrdiff_t)stride < 0;
        first += (skipped + (backward ? part.size[axis] - 1 : 0)) * stride;
        last += (skipped + (backward ? 0 : part.size[axis] - 1)) * stride;
      }
      range.begin = xnn_min(range.begin, dense_index(piece, first));
      range.end = xnn_max(range.end, dense_index(piece, last) + 1);
    }
  }
  return range.end != 0 ? range : (struct xnn_range){0, 0};
}

// ---- Planning -------------------------------------------------------------------------------------------------------

static size_t row_bytes(const struct xnn_copies* copies) {
  size_t bytes = copies->element_size;
  for (size_t axis = copies->row_axes; axis < copies->grid.rank; axis++) bytes *= copies->grid.shape[axis];
  return bytes;
}

xnn_result xnn_begin_copies(xnn_operator* op, struct xnn_copies* copies, const struct xnn_grid* grid, size_t capacity) {
  XNN_ALLOCATED(copies->pieces = xnn_heap_untouched(&op->plan_heap, capacity, sizeof *copies->pieces));
  copies->kernels = op->kernels;
  copies->grid = *grid;
  copies->count = copies->row_axes = 0;
  copies->rows = 1;
  // Rows of less than some cache lines are not worth sharing out.
  while (copies->rows < ENOUGH_ROWS && row_bytes(copies) > (copies->rows > 1 ? 64 : 4) * XNN_CACHE_LINE) {
    copies->rows *= grid->shape[copies->row_axes++];
  }
  return xnn_ok;
}

void xnn_add_copy(struct xnn_copies* copies, const struct xnn_box* box, const struct xnn_tensor* inputs, size_t input,
                  const struct xnn_source* source) {
  for (size_t axis = 0; axis < copies->grid.rank; axis++) {
    if (box->size[axis] == 0) return;
  }
  struct xnn_piece* piece = &copies->pieces[copies->count++];
  *piece = (struct xnn_piece){.input = input, .box = *box};
  if (input != XNN_FILL_INPUT) {
    piece->source = *source;
    piece->channels = xnn_channels(&inputs[input]);
    piece->row_stride = xnn_row_stride(&inputs[input]);
  }
  plan_move(copies, piece, box, &piece->whole);
}

struct xnn_phase xnn_copies_phase(const struct xnn_copies* copies) {
  return (struct xnn_phase){.rows = copies->rows,
                            .nanoseconds = xnn_time_to_move(2 * copies->rows * row_bytes(copies))};
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  xnn_run_copies(&((const struct xnn_mover*)op)->copies, call->inputs, call->output, rows);
}

static void compute_in_passes(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows,
                              struct xnn_range columns) {
  const size_t step = xnn_ceil_div(PASS_BYTES, row_bytes(&((const struct xnn_mover*)op)->copies));
  for (size_t row = rows.begin; row < rows.end; row += step) {
    compute(op, call, (struct xnn_range){row, xnn_min(row + step, rows.end)}, columns);
  }
}

void xnn_finish_mover(xnn_operator* op, bool in_order) {
  const struct xnn_copies* copies = &((struct xnn_mover*)op)->copies;
  const bool large = copies->rows * row_bytes(copies) > 2 * PASS_BYTES;
  bool interleaved = false;
  for (size_t i = 0; i < copies->count; i++) interleaved |= copies->count > 1 && copies->pieces[i].whole.rank != 0;
  op->plan.phases[0] = xnn_copies_phase(copies);
  op->plan.phases[0].compute = large && interleaved ? compute_in_passes : compute;
  op->plan.reads = in_order ? reads : nullptr;
  op->plan.kernel = copies->pieces[0].whole.kernel == op->kernels->transpose->transpose ? "transpose" : "copy";
}

xnn_result xnn_plan_one_copy(xnn_operator* op, const struct xnn_grid* grid, const struct xnn_tensor* input,
                             const struct xnn_source* source, bool in_order) {
  struct xnn_copies* copies = &((struct xnn_mover*)op)->copies;
  const struct xnn_box box = xnn_whole_box(grid);
  XNN_TRY(xnn_begin_copies(op, copies, grid, 1));
  xnn_add_copy(copies, &box, input, 0, source);
  xnn_finish_mover(op, in_order);
  return xnn_ok;
}
