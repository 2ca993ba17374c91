#include "src/graph/chain.h"

#include <stdio.h>
#include <time.h>

// Buffers start at different places within a page; see arena.c.
#define BUFFER_STAGGER (9 * XNN_CACHE_LINE)

// A member's work rows in one band. It computes up to `end`: from `start` in a thread's first band, and else from the
// previous end, with the rows from `keep` on still in its buffer.
struct window {
  size_t start, keep, end;
};

struct source {
  bool is_inner;
  size_t index;   // Of a member, or of the chain's inputs.
  size_t offset;  // Bytes into that member's output.
};

struct member {
  const xnn_operator* op;
  size_t row_bytes;
  size_t buffer;  // Bytes into the scratch.
  size_t input_count;
  struct source sources[XNN_FEW_INPUTS];
};

// The scratch holds the members' own scratch, then the row that each buffer begins with, then the buffers.
struct chain {
  xnn_operator op;
  size_t count, bands;
  struct member* members;
  struct window* windows;  // [bands][count]
  size_t origins;          // Bytes into the scratch.
  int64_t* nanoseconds;
  char description[32];
};

static const struct xnn_operator_class chain_class = {.name = "chain", .size = sizeof(struct chain)};

int64_t xnn_nanoseconds_now() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void xnn_time_chain(xnn_operator* chain, int64_t* nanoseconds) { ((struct chain*)chain)->nanoseconds = nanoseconds; }

// ---- Running ----

// Returns the rows to compute, after making room for them. *origin is the first row in the buffer.
static struct xnn_range slide(const struct chain* chain, size_t band, size_t index, bool is_first, char* buffer,
                              size_t* origin) {
  const struct window* window = &chain->windows[band * chain->count + index];
  if (is_first) {
    *origin = window->start;
    return (struct xnn_range){window->start, window->end};
  }
  const size_t done = (window - chain->count)->end, row_bytes = chain->members[index].row_bytes;
  if (window->keep < done && window->keep != *origin) {
    memmove(buffer, buffer + (window->keep - *origin) * row_bytes, (done - window->keep) * row_bytes);
  }
  *origin = window->keep;
  return (struct xnn_range){done, window->end};
}

static void compute_band(const struct chain* chain, const struct xnn_call* call, size_t band, bool is_first) {
  size_t* origins = xnn_at(call->scratch, chain->origins);
  void *outputs[XNN_MAX_CHAIN], *inputs[XNN_FEW_INPUTS];
  struct xnn_call inner = {.inputs = inputs, .scratch = call->scratch, .fault = call->fault};
  for (size_t i = 0; i < chain->count; i++) {
    const struct member* member = &chain->members[i];
    const int64_t began = chain->nanoseconds != nullptr ? xnn_nanoseconds_now() : 0;
    char* buffer = xnn_at(call->scratch, member->buffer);
    const struct xnn_range rows = slide(chain, band, i, is_first, buffer, &origins[i]);
    inner.output = outputs[i] = i + 1 < chain->count ? xnn_at(buffer, -origins[i] * member->row_bytes) : call->output;
    if (rows.begin >= rows.end) continue;
    for (size_t k = 0; k < member->input_count; k++) {
      const struct source* source = &member->sources[k];
      inputs[k] = source->is_inner ? xnn_at(outputs[source->index], source->offset) : call->inputs[source->index];
    }
    const struct xnn_phase* phase = &member->op->plan.phases[0];
    phase->compute(member->op, &inner, rows, (struct xnn_range){0, xnn_or_one(phase->columns)});
    if (chain->nanoseconds != nullptr) {
      __atomic_fetch_add(&chain->nanoseconds[i], xnn_nanoseconds_now() - began, __ATOMIC_RELAXED);
    }
  }
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range bands, struct xnn_range) {
  for (size_t band = bands.begin; band < bands.end; band++) {
    compute_band((const struct chain*)op, call, band, band == bands.begin && !call->resumes);
  }
}

// ---- Planning ----

struct xnn_range xnn_bytes_read(const struct xnn_node* node, size_t input, struct xnn_range rows) {
  const struct xnn_value* value = node->inputs[input];
  struct xnn_range range = rows.begin < rows.end ? node->op->plan.reads(node->op, input, rows) : (struct xnn_range){};
  range.end = xnn_min(range.end, xnn_elements(&value->tensor));
  if (range.begin >= range.end) return (struct xnn_range){};
  const size_t channels = xnn_channels(&value->tensor), gap = xnn_row_stride(&value->tensor) - channels;
  const size_t size = xnn_type_size(value->format.type);
  return (struct xnn_range){value->offset + (range.begin + range.begin / channels * gap) * size,
                            value->offset + (range.end + (range.end - 1) / channels * gap) * size};
}

// Widens the windows of the member that input `k` of `reader` comes from, to cover what `reader` reads.
static void cover_reads(struct chain* chain, const struct xnn_node* node, size_t reader, size_t k) {
  const size_t writer = chain->members[reader].sources[k].index, row_bytes = chain->members[writer].row_bytes;
  for (size_t band = 0; band < chain->bands; band++) {
    const struct window* rows = &chain->windows[band * chain->count + reader];
    struct window* window = &chain->windows[band * chain->count + writer];
    const size_t done = band != 0 ? (rows - chain->count)->end : rows->start;
    const struct xnn_range cold = xnn_bytes_read(node, k, (struct xnn_range){rows->start, rows->end});
    const struct xnn_range warm = xnn_bytes_read(node, k, (struct xnn_range){done, rows->end});
    if (cold.end != 0) window->start = xnn_min(window->start, cold.begin / row_bytes);
    if (warm.end != 0) window->keep = xnn_min(window->keep, warm.begin / row_bytes);
    window->end = xnn_max(window->end, xnn_ceil_div(xnn_max(cold.end, warm.end), row_bytes));
  }
}

// Makes a member's windows move forwards only, on its grain, and returns the most rows that its buffer holds.
static size_t settle_windows(struct chain* chain, size_t index) {
  const struct xnn_phase* phase = &chain->members[index].op->plan.phases[0];
  const size_t grain = xnn_or_one(phase->row_grain), step = chain->count;
  struct window* const first = &chain->windows[index];
  size_t end = 0, keep = SIZE_MAX, capacity = 0;
  for (size_t band = 0; band < chain->bands; band++) {
    end = first[band * step].end = xnn_max(end, xnn_min(xnn_round_up(first[band * step].end, grain), phase->rows));
  }
  for (size_t band = chain->bands; band-- > 0;) {
    struct window* window = &first[band * step];
    window->start = xnn_min(xnn_min(window->start, keep), window->end) / grain * grain;
    keep = window->keep = xnn_min(xnn_min(window->keep, keep), band != 0 ? (window - step)->end : window->start);
    capacity = xnn_max(capacity, window->end - xnn_min(window->start, window->keep));
  }
  return capacity;
}

static xnn_result plan_windows(struct chain* chain, struct xnn_node* const* nodes, size_t bands) {
  const size_t last = chain->count - 1;
  const struct xnn_phase* phase = &nodes[last]->op->plan.phases[0];
  const size_t grain = xnn_or_one(phase->row_grain), units = xnn_ceil_div(phase->rows, grain);
  chain->bands = bands = xnn_min(bands, units);
  XNN_ALLOCATED(chain->windows = xnn_heap_untouched(&chain->op.heap, bands * chain->count, sizeof *chain->windows));
  for (size_t band = 0; band < bands; band++) {
    struct window* windows = &chain->windows[band * chain->count];
    for (size_t i = 0; i < last; i++) windows[i] = (struct window){SIZE_MAX, SIZE_MAX, 0};
    const size_t begin = units * band / bands * grain;
    windows[last] = (struct window){begin, begin, xnn_min(units * (band + 1) / bands * grain, phase->rows)};
  }
  size_t used = chain->origins + XNN_MAX_CHAIN * sizeof(size_t);
  for (size_t i = chain->count; i-- > 0;) {
    struct member* member = &chain->members[i];
    if (i != last) {
      member->buffer = used;
      used += xnn_round_up(settle_windows(chain, i) * member->row_bytes, XNN_CACHE_LINE) + BUFFER_STAGGER;
    }
    for (size_t k = 0; k < member->input_count; k++) {
      if (member->sources[k].is_inner) cover_reads(chain, nodes[i], i, k);
    }
  }
  chain->op.plan.scratch_size = used;
  return xnn_ok;
}

// Describes nodes[index], and appends the values that it reads from outside to the inputs of `step`.
static void add_member(struct chain* chain, struct xnn_node* const* nodes, size_t index, struct xnn_node* step) {
  const struct xnn_node* node = nodes[index];
  const struct xnn_plan* plan = &node->op->plan;
  struct member* member = &chain->members[index];
  *member = (struct member){.op = node->op,
                            .row_bytes = xnn_value_bytes(node->output) / plan->phases[0].rows,
                            .input_count = node->input_count};
  for (size_t k = 0; k < node->input_count; k++) {
    struct xnn_value* input = node->inputs[k];
    size_t writer = 0;
    while (writer < index && nodes[writer]->output != xnn_root(input)) writer++;
    member->sources[k] = (struct source){writer < index, writer < index ? writer : step->input_count, input->offset};
    if (writer == index) step->inputs[step->input_count++] = input;
  }
  chain->origins = xnn_max(chain->origins, plan->scratch_size);
  chain->op.plan.operations += plan->operations;
  chain->op.plan.phases[0].nanoseconds += plan->phases[0].nanoseconds;
}

xnn_result xnn_make_chain(struct xnn_net* net, struct xnn_node* first, size_t count, size_t bands) {
  struct xnn_node* nodes[XNN_MAX_CHAIN] = {first};
  size_t input_count = first->input_count;
  for (size_t i = 1; i < count; i++) input_count += (nodes[i] = nodes[i - 1]->next)->input_count;
  struct xnn_node* last = nodes[count - 1];
  struct xnn_node* step = xnn_net_insert(net, first, xnn_kind_count, nullptr, nullptr, 0, last->output);
  XNN_ALLOCATED(step);
  XNN_ALLOCATED(step->inputs = xnn_net_allocate(net, input_count, sizeof *step->inputs));
  XNN_TRY(xnn_op_create(&chain_class, net->heap.context, nullptr, &step->op));
  step->owns_op = true;
  step->members = first;
  for (size_t i = 0; i < count; i++) xnn_net_unlink(net, nodes[i]);
  last->next = nullptr;

  struct chain* chain = (struct chain*)step->op;
  chain->count = count;
  XNN_ALLOCATED(chain->members = xnn_heap_untouched(&chain->op.heap, count, sizeof *chain->members));
  for (size_t i = 0; i < count; i++) add_member(chain, nodes, i, step);
  XNN_TRY(plan_windows(chain, nodes, bands));
  (void)snprintf(chain->description, sizeof chain->description, "%zu bands", chain->bands);
  chain->op.plan.kernel = chain->description;
  chain->op.plan.phases[0].compute = compute;
  chain->op.plan.phases[0].rows = chain->bands;
  return xnn_ok;
}
