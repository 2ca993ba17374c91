// Computes attention for a block of queries, a block of keys at a time, with an online softmax.
//
// Both products are transposed: keys times queries, then values times weights. So keys and values are read where
// they lie, the weights come out as the panel that is needed next, and the softmax never adds
// across lanes.
#include <float.h>

#include "src/operators/attention/attention.h"
#include "src/params/attention.h"

#define MAX_QUERIES 64  // The widest panel.
#define BLOCK_KEYS 96   // A multiple of the height of a tile. Its scores take half of L1.
#define BLOCK_TILES (BLOCK_KEYS / XNN_LANE_TILE_ROWS)
#define MAX_FETCHED_LINES 16  // Of a key or a value.
#define MIN_COPYING_BLOCKS 4  // Of a head, for a copy of its keys and values to pay.
#define COPY_BYTES (512 << 10)

// A mask this low leaves a key no weight beside one whose score is ordinary.
#define HIDING_MASK (-1e30F)
#define LOWEST_ORDINARY_SCORE (-1e29F)

struct block {
  const struct attention* self;
  const struct xnn_attention_kernels* kernels;
  size_t count;  // Of queries.
  float *queries[MAX_QUERIES], *masks[MAX_QUERIES], *outputs[MAX_QUERIES];
  size_t visible[MAX_QUERIES];  // The keys that each sees; it never falls.
  size_t distinct_masks;        // 1 or count.
  struct xnn_strided key, value;
  const struct block* next;  // That this thread computes, or NULL.

  // In scratch memory.
  float *scaled_queries, *scores, *widened_masks;
  struct xnn_running_softmax softmax;
};

// ---- Finding the operands -------------------------------------------------------------------------------------------

// Query q of a group of heads is token q / group of its head q % group.
static void find_rows(const struct block* b, const void* data, size_t operand, size_t first_head, size_t first_query,
                      float** rows) {
  const struct xnn_attention_layout* layout = &b->self->layout;
  const struct xnn_walk* walk = &layout->operands[operand].rows;
  const struct xnn_walk_axis inner = walk->count != 0 ? walk->axes[0] : (struct xnn_walk_axis){1, 0};
  const size_t group = layout->group;
  for (size_t start = 0; start < xnn_min(group, b->count); start++) {
    size_t index = (first_head + (first_query + start) % group) * layout->tokens + (first_query + start) / group;
    for (size_t i = start; i < b->count;) {
      size_t offset = xnn_walk_offset(walk, index);
      for (size_t left = inner.size - index % inner.size; left != 0 && i < b->count; left--, i += group, index++) {
        rows[i] = xnn_at(data, offset * sizeof(float));
        offset += inner.stride;
      }
    }
  }
}

static struct xnn_strided find_matrix(const struct block* b, const struct xnn_call* call, size_t operand, size_t head) {
  const struct xnn_matrices* matrices = &b->self->layout.operands[operand];
  const size_t keys = b->self->layout.keys, offset = xnn_walk_offset(&matrices->rows, head * keys);
  return (struct xnn_strided){xnn_at(call->inputs[operand], offset * sizeof(float)),
                              keys > 1 ? matrices->rows.axes[0].stride : 1, matrices->column_stride};
}

static struct xnn_strided rows_from(struct xnn_strided matrix, size_t row) {
  matrix.data += row * matrix.row_stride;
  return matrix;
}

static void find_operands(struct block* b, const struct xnn_call* call, size_t head, size_t first_query) {
  const struct xnn_attention_layout* layout = &b->self->layout;
  find_rows(b, call->inputs[xnn_attention_query], xnn_attention_query, head, first_query, b->queries);
  find_rows(b, call->output, xnn_attention_output, head, first_query, b->outputs);
  b->key = find_matrix(b, call, xnn_attention_key, head);
  b->value = find_matrix(b, call, xnn_attention_value, head);
  for (size_t i = 0; i < b->count; i++) {
    b->visible[i] = b->self->d.causal
                        ? xnn_minus_or_zero((first_query + i) / layout->group + 1 + layout->keys, layout->tokens)
                        : layout->keys;
  }
  if (!b->self->has_mask) return;
  find_rows(b, call->inputs[xnn_attention_mask], xnn_attention_mask, head, first_query, b->masks);
  // Converters often write a padding mask out for every query.
  const size_t bytes = (layout->operands[xnn_attention_mask].column_stride != 0 ? layout->keys : 1) * sizeof(float);
  size_t same = 1;
  while (same < b->count &&
         (b->masks[same] == b->masks[0] || layout->keys == 0 || memcmp(b->masks[same], b->masks[0], bytes) == 0))
    same++;
  b->distinct_masks = same == b->count ? 1 : b->count;
}

// The distinct rows of the mask, for some keys. Rows that have one value for all keys are written out.
static struct xnn_row_list mask_of(const struct block* b, struct xnn_range keys, float* widened[MAX_QUERIES]) {
  if (b->self->layout.operands[xnn_attention_mask].column_stride != 0) {
    return (struct xnn_row_list){b->masks, b->distinct_masks, keys.begin, xnn_length(keys)};
  }
  for (size_t i = 0; i < b->distinct_masks; i++) {
    widened[i] = b->widened_masks + i * BLOCK_KEYS;
    for (size_t k = 0; k < xnn_length(keys); k++) widened[i][k] = *b->masks[i];
  }
  return (struct xnn_row_list){widened, b->distinct_masks, 0, xnn_length(keys)};
}

static bool hides_all(const struct block* b, const struct xnn_row_list* mask) {
  if (!b->kernels->all_within(mask, (struct xnn_bounds){-INFINITY, HIDING_MASK})) return false;
  const struct xnn_row_list maxima = {&b->softmax.maxima, 1, 0, b->count};
  return b->kernels->all_within(&maxima, (struct xnn_bounds){LOWEST_ORDINARY_SCORE, INFINITY}) ||
         b->kernels->all_within(mask, (struct xnn_bounds){-INFINITY, -INFINITY});
}

// `mask` is NULL if it adds nothing to these keys.
typedef void step_fn(const struct block* b, struct xnn_range keys, const struct xnn_row_list* mask);

static void attend(const struct block* b, size_t width, step_fn* step) {
  for (size_t i = 0; i < width; i++) {
    b->softmax.maxima[i] = -INFINITY;
    b->softmax.totals[i] = 0;
  }
  memset(b->softmax.sums, 0, b->softmax.channels * width * sizeof(float));
  const size_t end = b->visible[b->count - 1];
  for (struct xnn_range keys = {0, xnn_min(BLOCK_KEYS, end)}; keys.begin < end;
       keys = (struct xnn_range){keys.end, xnn_min(keys.end + BLOCK_KEYS, end)}) {
    float* widened[MAX_QUERIES];
    const struct xnn_row_list mask = b->self->has_mask ? mask_of(b, keys, widened) : (struct xnn_row_list){};
    if (b->kernels->all_within(&mask, (struct xnn_bounds){0, 0})) {
      step(b, keys, nullptr);
    } else if (!hides_all(b, &mask)) {
      step(b, keys, &mask);
    }
  }
}

// ---- Rows with NaN or infinity --------------------------------------------------------------------------------------

static float careful_score(const struct block* b, size_t query, size_t key) {
  const struct attention* self = b->self;
  const float mask =
      self->has_mask ? b->masks[query][key * self->layout.operands[xnn_attention_mask].column_stride] : 0;
  if (mask == -INFINITY) return mask;
  const float* row = b->key.data + key * b->key.row_stride;
  double score = 0;
  for (size_t c = 0; c < self->layout.channels; c++)
    score += (double)b->queries[query][c] * row[c * b->key.column_stride];
  score *= self->scale;
  if (self->d.logit_cap != 0) score = self->d.logit_cap * tanh(score / self->d.logit_cap);
  return (float)(score + mask);
}

// The vector code multiplies hidden keys and values by zero, and subtracts infinite scores from each other. Either
// gives a NaN, and then this computes the row again without doing so.
static void repair_row(const struct block* b, size_t query) {
  const size_t channels = b->softmax.channels;
  float* output = b->outputs[query];
  const struct xnn_row_list row = {&output, 1, 0, channels};
  if (b->kernels->all_within(&row, (struct xnn_bounds){-INFINITY, INFINITY})) return;
  float maximum = -FLT_MAX, total = 0;
  for (size_t key = 0; key < b->visible[query]; key++) maximum = fmaxf(maximum, careful_score(b, query, key));
  memset(output, 0, channels * sizeof(float));
  for (size_t key = 0; key < b->visible[query]; key++) {
    const float score = careful_score(b, query, key), weight = score == maximum ? 1 : expf(score - maximum);
    const float* value = b->value.data + key * b->value.row_stride;
    for (size_t c = 0; weight != 0 && c < channels; c++) output[c] += weight * value[c * b->value.column_stride];
    total += weight;
  }
  for (size_t c = 0; total != 0 && c < channels; c++) output[c] /= total;
}

// ---- Many queries: one in each lane ---------------------------------------------------------------------------------

static size_t width_of(const struct block* b) { return xnn_round_up(b->count, b->kernels->lanes); }

// Each tile of scores fetches a row that is needed after the last key: the next block's queries, then the outputs.
static size_t fetch_rows(const struct block* b, struct xnn_range keys, struct xnn_fetch fetches[BLOCK_TILES]) {
  const size_t queries = b->next != nullptr ? b->next->count : 0, first = keys.begin / XNN_LANE_TILE_ROWS;
  const size_t count = xnn_min(xnn_minus_or_zero(queries + b->count, first), BLOCK_TILES);
  for (size_t i = 0, row = first; i < count; i++, row++) {
    fetches[i] = (struct xnn_fetch){row < queries ? b->next->queries[row] : b->outputs[row - queries], sizeof(float)};
  }
  return count;
}

// Each tile of sums fetches one cache line of every row.
static size_t fetch_columns(struct xnn_strided rows, size_t channels, struct xnn_fetch* fetches) {
  const size_t lines = xnn_ceil_div(channels * sizeof(float), XNN_CACHE_LINE);
  const size_t count = rows.column_stride == 1 ? xnn_min(lines, MAX_FETCHED_LINES) : 0;
  for (size_t i = 0; i < count; i++) {
    fetches[i] = (struct xnn_fetch){xnn_at(rows.data, i * XNN_CACHE_LINE), rows.row_stride * sizeof(float)};
  }
  return count;
}

static size_t fetch_next_keys(const struct block* b, struct xnn_range keys, struct xnn_fetch* fetches) {
  const bool is_last = keys.end == b->visible[b->count - 1];
  const struct block* reader = is_last ? b->next : b;
  if (reader == nullptr) return 0;
  const size_t first = is_last ? 0 : keys.end;
  const size_t count = fetch_columns(rows_from(reader->key, first), b->self->layout.channels, fetches);
  return count + fetch_columns(rows_from(reader->value, first), b->softmax.channels, fetches + count);
}

static void hide_future(const struct block* b, struct xnn_range keys, struct xnn_lanes scores) {
  int32_t visible[MAX_QUERIES];
  for (size_t i = 0; i < scores.width; i++) {
    visible[i] = (int32_t)xnn_minus_or_zero(xnn_min(b->visible[xnn_min(i, b->count - 1)], keys.end), keys.begin);
  }
  b->kernels->hide(visible, scores);
}

static void find_weights(const struct block* b, struct xnn_range keys, const struct xnn_row_list* mask,
                         struct xnn_lanes scores) {
  const float cap = b->self->d.logit_cap;
  struct xnn_fetch fetches[BLOCK_TILES];
  const struct xnn_lane_product product = {.matrix = rows_from(b->key, keys.begin),
                                           .panel = {b->scaled_queries, b->self->layout.channels, scores.width},
                                           .result = scores,
                                           .fetches = fetches,
                                           .fetch_count = fetch_rows(b, keys, fetches)};
  const float* shared_mask = mask != nullptr && mask->count == 1 ? mask->rows[0] + mask->first : nullptr;
  const bool masks_differ = mask != nullptr && mask->count != 1, has_future = b->visible[0] < keys.end;
  const bool is_plain = cap == 0 && !masks_differ && !has_future;
  if (is_plain && b->kernels->try_weighing(&product, shared_mask, &b->softmax)) return;
  b->kernels->multiply_lanes(&product, false);
  if (cap != 0) b->kernels->cap(scores.data, scores.length * scores.width, cap);
  if (shared_mask != nullptr) b->kernels->add_to_all(shared_mask, scores);
  if (masks_differ) b->kernels->add_rows(mask, 1, scores);
  if (has_future) hide_future(b, keys, scores);
  b->kernels->weigh_lanes(scores, &b->softmax);
}

static void step_lanes(const struct block* b, struct xnn_range keys, const struct xnn_row_list* mask) {
  const struct xnn_lanes scores = {b->scores, xnn_length(keys), width_of(b)};
  find_weights(b, keys, mask, scores);
  const struct xnn_strided values = rows_from(b->value, keys.begin);
  struct xnn_fetch fetches[2 * MAX_FETCHED_LINES];
  const struct xnn_lane_product product = {.matrix = {values.data, values.column_stride, values.row_stride},
                                           .panel = scores,
                                           .result = {b->softmax.sums, b->softmax.channels, scores.width},
                                           .fetches = fetches,
                                           .fetch_count = fetch_next_keys(b, keys, fetches)};
  b->kernels->multiply_lanes(&product, true);
}

static void compute_lanes(const struct block* b) {
  const size_t width = width_of(b), channels = b->self->layout.channels, value_channels = b->softmax.channels;
  memset(b->scaled_queries, 0, channels * width * sizeof(float));
  b->kernels->add_rows(&(struct xnn_row_list){b->queries, b->count, 0, channels}, b->self->scale,
                       (struct xnn_lanes){b->scaled_queries, channels, width});
  attend(b, width, step_lanes);
  if (b->kernels->store_rows((struct xnn_lanes){b->softmax.sums, value_channels, width}, b->softmax.totals,
                             &(struct xnn_row_list){b->outputs, b->count, 0, value_channels})) {
    for (size_t i = 0; i < b->count; i++) repair_row(b, i);
  }
}

// ---- Few queries, as in decoding ------------------------------------------------------------------------------------

static void step_thin(const struct block* b, struct xnn_range keys, const struct xnn_row_list* mask) {
  const struct attention* self = b->self;
  const size_t channels = self->layout.channels, value_channels = b->softmax.channels, length = xnn_length(keys);
  memset(b->scores, 0, b->count * BLOCK_KEYS * sizeof(float));
  b->kernels->multiply_thin(&(struct xnn_thin_product){.m = b->count,
                                                       .n = length,
                                                       .k = channels,
                                                       .a = b->scaled_queries,
                                                       .b = b->key.data + keys.begin * b->key.row_stride,
                                                       .sums = b->scores,
                                                       .a_stride = channels,
                                                       .sums_stride = BLOCK_KEYS,
                                                       .n_stride = b->key.row_stride,
                                                       .k_stride = b->key.column_stride});
  if (self->d.logit_cap != 0) b->kernels->cap(b->scores, b->count * BLOCK_KEYS, self->d.logit_cap);
  for (size_t i = 0; i < b->count; i++) {
    float* scores = b->scores + i * BLOCK_KEYS;
    for (size_t k = xnn_minus_or_zero(b->visible[i], keys.begin); k < length; k++) scores[k] = -INFINITY;
    const struct xnn_running_softmax own = {b->softmax.maxima + i, b->softmax.totals + i,
                                            b->softmax.sums + i * value_channels, value_channels};
    b->kernels->weigh_row(scores, mask != nullptr ? mask->rows[mask->count != 1 ? i : 0] + mask->first : nullptr,
                          length, &own);
  }
  b->kernels->multiply_thin(&(struct xnn_thin_product){.m = b->count,
                                                       .n = value_channels,
                                                       .k = length,
                                                       .a = b->scores,
                                                       .b = b->value.data + keys.begin * b->value.row_stride,
                                                       .sums = b->softmax.sums,
                                                       .a_stride = BLOCK_KEYS,
                                                       .sums_stride = value_channels,
                                                       .n_stride = b->value.column_stride,
                                                       .k_stride = b->value.row_stride});
}

static void compute_thin(const struct block* b) {
  const size_t channels = b->self->layout.channels, value_channels = b->softmax.channels;
  for (size_t i = 0; i < b->count; i++) {
    for (size_t c = 0; c < channels; c++) b->scaled_queries[i * channels + c] = b->queries[i][c] * b->self->scale;
  }
  attend(b, b->count, step_thin);
  for (size_t i = 0; i < b->count; i++) {
    const float inverse = b->softmax.totals[i] == 0 ? 0 : 1 / b->softmax.totals[i];
    for (size_t c = 0; c < value_channels; c++) b->outputs[i][c] = b->softmax.sums[i * value_channels + c] * inverse;
    repair_row(b, i);
  }
}

// ---- Planning -------------------------------------------------------------------------------------------------------

// Returns the bytes that it takes.
static size_t divide_scratch(struct block* b, void* scratch) {
  const struct xnn_attention_layout* layout = &b->self->layout;
  float** const parts[] = {&b->softmax.maxima, &b->softmax.totals, &b->softmax.sums,
                           &b->scaled_queries, &b->scores,         &b->widened_masks};
  const size_t lines[] = {1, 1, layout->value_channels + 1, layout->channels, BLOCK_KEYS, BLOCK_KEYS};
  const size_t line_bytes = b->self->op.kernels->attention->max_width * sizeof(float);
  size_t bytes = 0;
  for (size_t i = 0; i < XNN_COUNT(parts); i++) {
    *parts[i] = xnn_at(scratch, bytes);
    bytes += lines[i] * line_bytes;
  }
  b->softmax.channels = layout->value_channels;
  return bytes;
}

static void start_block(struct block* b, const struct attention* self, const struct xnn_call* call, size_t row) {
  b->self = self;
  b->kernels = self->op.kernels->attention;
  b->next = nullptr;
  const size_t lanes = b->kernels->lanes, vectors = xnn_ceil_div(self->queries, lanes);
  const size_t even_share = vectors / self->blocks, longer_blocks = vectors % self->blocks;
  const size_t index = row % self->blocks, first = (index * even_share + xnn_min(index, longer_blocks)) * lanes;
  b->count = xnn_min((even_share + (index < longer_blocks)) * lanes, self->queries - first);
  divide_scratch(b, call->scratch);
  find_operands(b, call, row / self->blocks * self->layout.group, first);
}

// Points a matrix whose rows lie apart to a dense copy, which it first makes if asked to.
static void use_copy(struct xnn_strided* matrix, size_t rows, size_t length, bool makes, float* copy) {
  if (matrix->column_stride != 1 || matrix->row_stride <= length) return;
  for (size_t i = 0; makes && i < rows; i++) {
    memcpy(copy + i * length, matrix->data + i * matrix->row_stride, length * sizeof(float));
  }
  *matrix = (struct xnn_strided){copy, length, 1};
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct attention* self = (const struct attention*)op;
  struct block blocks[2];
  for (size_t row = rows.begin; row < rows.end; row++) {
    struct block *b = &blocks[row % 2], *next = &blocks[(row + 1) % 2];
    if (row == rows.begin) start_block(b, self, call, row);
    if (row + 1 < rows.end) {
      start_block(next, self, call, row + 1);
      b->next = next;
    }
    if (self->copies_at != 0 && xnn_length(rows) >= MIN_COPYING_BLOCKS) {
      const struct xnn_attention_layout* layout = &self->layout;
      const bool is_first = row == rows.begin || row % self->blocks == 0;
      float* copies = xnn_at(call->scratch, self->copies_at);
      use_copy(&b->key, layout->keys, layout->channels, is_first, copies);
      use_copy(&b->value, layout->keys, layout->value_channels, is_first, copies + layout->keys * layout->channels);
    }
    (self->is_thin ? compute_thin : compute_lanes)(b);
  }
}

void xnn_plan_attention(struct attention* self) {
  const struct xnn_attention_layout* layout = &self->layout;
  struct xnn_plan* plan = &self->op.plan;
  self->queries = layout->tokens * layout->group;
  self->blocks = xnn_ceil_div(self->queries, self->op.kernels->attention->max_width);
  self->is_thin = 2 * self->queries <= self->op.kernels->attention->lanes;
  plan->scratch_size = divide_scratch(&(struct block){.self = self}, nullptr);
  plan->kernel = self->is_thin ? "attention by keys" : "attention by queries";
  const size_t channels = layout->channels + layout->value_channels, groups = layout->heads / layout->group;
  // Each row that lies apart takes an entry of the TLB, which blocks as narrow as those of 8 lanes wait for.
  const bool lie_apart =
      layout->keys > 1 && layout->operands[xnn_attention_value].rows.axes[0].stride > layout->value_channels;
  const bool may_copy = self->op.kernels->attention->lanes == 8 && lie_apart && self->blocks >= MIN_COPYING_BLOCKS;
  self->copies_at = may_copy && layout->keys * channels * sizeof(float) <= COPY_BYTES ? plan->scratch_size : 0;
  if (may_copy) plan->scratch_size += COPY_BYTES;  // Whatever the keys, so that memory does not grow with them.
  const double scores = (double)layout->heads * (double)layout->tokens * (double)layout->keys;
  plan->operations = 2 * scores * (double)channels;
  plan->phases[0] = (struct xnn_phase){
      .compute = compute,
      .rows = groups * self->blocks,
      .nanoseconds = xnn_time_to_compute(plan->operations + 16 * scores) +
                     xnn_time_to_move(groups * (layout->keys + self->queries) * channels * sizeof(float))};
}
