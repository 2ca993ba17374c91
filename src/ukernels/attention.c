#include "src/params/attention.h"

#include "src/ukernels/gemm_tile.h"
#include "src/ukernels/math.h"

#define STRIP_VECTORS 4
#define PANEL_VECTORS (VREGISTERS == 32 ? 4 : 2)
// Of weights that are relative to a guess. Beyond these their exponents would lose precision.
#define LEAST_TOTAL 0x1p-8F
#define LARGEST_TOTAL 0x1p24F
#define KEYS_AHEAD 16  // Processors do not prefetch rows that are far apart.

XNN_INLINE vmask lies_outside(vf32 x, struct xnn_bounds bounds) {
  return (vmask) ~(vf32_less_equal(vf32_splat(bounds.min), x) & vf32_less_equal(x, vf32_splat(bounds.max)));
}

static bool all_within(const struct xnn_row_list* list, struct xnn_bounds bounds) {
  const size_t tail = list->length % VLANES, whole = list->length - tail;
  for (size_t i = 0; i < list->count; i++) {
    const float* row = list->rows[i] + list->first;
    for (size_t p = 0; p < whole; p += VLANES) {
      if (vmask_any(lies_outside(vf32_load(row + p), bounds))) return false;
    }
    if (tail != 0 && vmask_any(lies_outside(vf32_load_n(row + whole, tail), bounds) & vmask_first(tail))) return false;
  }
  return true;
}

static void cap(float* scores, size_t count, float limit) {
  for (size_t i = 0; i < count; i += VLANES) vf32_store(scores + i, vf32_tanh(vf32_load(scores + i) / limit) * limit);
}

// The difference comes first: a mask of -FLT_MAX must cancel, not overflow.
XNN_INLINE vf32 weight_of(vf32 score, vf32 maximum) { return vf32_exp2_nonpositive((score - maximum) * XNN_LOG2_E); }

// While every score is minus infinity, every weight is zero.
XNN_INLINE vf32 finite_maximum(vf32 maximum) { return vf32_at_least(maximum, vf32_splat(-FLT_MAX)); }

// ---- With a query in each lane --------------------------------------------------------------------------------------

static void add_rows(const struct xnn_row_list* given, float scale, struct xnn_lanes to) {
  const struct xnn_row_list list = *given;
  for (size_t lane = 0; lane < list.count; lane += VLANES) {
    for (size_t p = 0; p < list.length; p += VLANES) {
      const size_t lines = xnn_min(list.length - p, VLANES);
      vf32 block[VLANES];
      XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
        const float* from = list.rows[xnn_min(lane + i, list.count - 1)] + list.first + p;
        block[i] = VMASKED || lines != VLANES ? vf32_load_n(from, lines) : vf32_load(from);
      }
      vf32_transpose(block);
      XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
        float* line = to.data + (p + i) * to.width + lane;
        if (i < lines) vf32_store(line, vf32_fma_by(block[i], scale, vf32_load(line)));
      }
    }
  }
}

static void add_to_all(const float* values, struct xnn_lanes to) {
  for (size_t p = 0; p < to.length; p++, to.data += to.width) {
    const float value = values[p];
    for (size_t i = 0; i < to.width; i += VLANES) vf32_store(to.data + i, vf32_load(to.data + i) + value);
  }
}

static void hide(const int32_t* visible, struct xnn_lanes scores) {
  for (size_t lane = 0; lane < scores.width; lane += VLANES) {
    const vi32 end = vbytes_load(visible + lane);
    for (size_t p = 0; p < scores.length; p++) {
      float* line = scores.data + p * scores.width + lane;
      vf32_store(line, vf32_select(vi32_less(vi32_splat((int32_t)p), end), vf32_load(line), vf32_splat(-INFINITY)));
    }
  }
}

XNN_INLINE void weigh_strip(const int vectors, struct xnn_lanes scores, struct xnn_running_softmax softmax) {
  const size_t width = (size_t)vectors * VLANES;
  vf32 maxima[PANEL_VECTORS], factors[PANEL_VECTORS], totals[PANEL_VECTORS];
  const float* end = scores.data + scores.length * width;
  XNN_UNROLL for (int j = 0; j < vectors; j++) maxima[j] = vf32_load(softmax.maxima + (size_t)j * VLANES);
  for (const float* line = scores.data; line != end; line += width) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      maxima[j] = vf32_at_least(maxima[j], vf32_load(line + (size_t)j * VLANES));
    }
  }
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    float* kept = softmax.maxima + (size_t)j * VLANES;
    factors[j] = weight_of(vf32_load(kept), finite_maximum(maxima[j]));
    vf32_store(kept, maxima[j]);
    maxima[j] = finite_maximum(maxima[j]);
    totals[j] = (vf32){};
  }
  for (float* line = scores.data; line != end; line += width) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      const vf32 weight = weight_of(vf32_load(line + (size_t)j * VLANES), maxima[j]);
      vf32_store(line + (size_t)j * VLANES, weight);
      totals[j] += weight;
    }
  }
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    float* kept = softmax.totals + (size_t)j * VLANES;
    vf32_store(kept, vf32_fma(vf32_load(kept), factors[j], totals[j]));
  }
  for (size_t c = 0; c < softmax.channels; c++) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      float* sum = softmax.sums + c * width + (size_t)j * VLANES;
      vf32_store(sum, vf32_load(sum) * factors[j]);
    }
  }
}

static void weigh_lanes(struct xnn_lanes scores, const struct xnn_running_softmax* softmax) {
  const size_t vectors = scores.width / VLANES;
  if (PANEL_VECTORS == 4 && vectors == 4) weigh_strip(4, scores, *softmax);
  if (PANEL_VECTORS == 4 && vectors == 3) weigh_strip(3, scores, *softmax);
  if (vectors == 2) weigh_strip(2, scores, *softmax);
  if (vectors == 1) weigh_strip(1, scores, *softmax);
}

// What becomes of the sums of a product.
struct ending {
  enum { stored, added, weighed } kind;
  const float* mask;
  vf32 maxima[PANEL_VECTORS], totals[PANEL_VECTORS];
};

// Only a short tile can pass the end. It then takes its first row twice.
XNN_INLINE bool has_row(const struct shape s, const struct xnn_lane_product* p, size_t row, const int i) {
  return s.mr != 2 || i == 0 || row + i < p->result.length;
}

XNN_INLINE void sum_tile(const struct shape s, const struct xnn_lane_product* p, size_t row, struct xnn_fetch fetch,
                         size_t stride, vf32* sums) {
  const char* a[XNN_LANE_TILE_ROWS];
  XNN_UNROLL for (int i = 0; i < s.mr; i++) {
    a[i] = (const char*)(p->matrix.data + row * stride + (has_row(s, p, row, i) ? i * stride : 0));
  }
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (vf32){};
  const size_t width = (size_t)s.nv * VLANES, step = p->matrix.column_stride * sizeof(float);
  const float *line = p->panel.data, *end = line + p->panel.length * width;
  size_t offset = 0;
#if VBY_LANE
  const float* whole = line + (step == sizeof(float) ? p->panel.length / VLANES * VLANES * width : 0);
  for (; line != whole; line += VLANES * width, offset += VBYTES) {
    __builtin_prefetch(fetch.first, 0, 2);
    fetch.first = xnn_at(fetch.first, VLANES * fetch.step);
    multiply_lanes(s, sums, a, offset, (const char*)line, 0);
  }
#endif
  for (; line != end; line += width, offset += step, fetch.first = xnn_at(fetch.first, fetch.step)) {
    __builtin_prefetch(fetch.first, 0, 2);
    if (LEAN_TILES) offset = xnn_opaque_size(offset);
    multiply_step(s, sums, a, offset, (const char*)line, 0, 0);
  }
}

XNN_INLINE void weigh_tile(const struct shape s, const struct xnn_lane_product* p, size_t row, vf32* sums,
                           float* weights, struct ending* e) {
  if (e->mask != nullptr || !has_row(s, p, row, 1)) {
    XNN_UNROLL for (int i = 0; i < s.mr; i++) {
      const float mask = !has_row(s, p, row, i) ? -INFINITY : e->mask != nullptr ? e->mask[row + i] : 0;
      XNN_UNROLL for (int j = 0; j < s.nv; j++) sums[i * s.nv + j] += mask;
    }
  }
  XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) sums[i] = (sums[i] - e->maxima[i % s.nv]) * XNN_LOG2_E;
  if (LEAN_TILES) {
    XNN_UNROLL for (int i = 0; i < s.mr * s.nv; i++) vf32_store(weights + (size_t)i * VLANES, sums[i]);
    return;
  }
  XNN_UNROLL for (int j = 0; j < s.nv; j++) {
    vf32 total = e->totals[j];
    XNN_UNROLL for (int i = 0; i < s.mr; i++) {
      const vf32 weight = vf32_exp2(sums[i * s.nv + j]);
      vf32_store(weights + (size_t)(i * s.nv + j) * VLANES, weight);
      total += weight;
    }
    e->totals[j] = total;
  }
}

XNN_INLINE void compute_tile(const int rows, const int vectors, const struct xnn_lane_product* p, size_t row,
                             struct xnn_fetch fetch, struct ending* ending) {
  const struct shape s = {.mr = rows, .nv = vectors, .kr = 1, .panels = 1};
  vf32 sums[XNN_LANE_TILE_ROWS * PANEL_VECTORS];
  // With a constant stride the loop has fewer instructions.
  if (vectors == PANEL_VECTORS && rows == XNN_LANE_TILE_ROWS && p->matrix.row_stride == 1) {
    sum_tile(s, p, row, fetch, 1, sums);
  } else {
    sum_tile(s, p, row, fetch, p->matrix.row_stride, sums);
  }
  float* result = p->result.data + row * vectors * VLANES;
  if (ending->kind == weighed) {
    weigh_tile(s, p, row, sums, result, ending);
    return;
  }
  if (ending->kind == added) {
    XNN_UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] += vf32_load(result + (size_t)i * VLANES);
  }
  XNN_UNROLL for (int i = 0; i < rows * vectors; i++) vf32_store(result + (size_t)i * VLANES, sums[i]);
}

// Returns the rows that it took.
XNN_INLINE size_t choose_tile(const int vectors, const struct xnn_lane_product* p, size_t row, struct xnn_fetch fetch,
                              struct ending* ending) {
  // Two rows are too few to hide the latency of a multiply-add.
  if (LEAN_TILES && (p->result.length - row == 4 || p->result.length - row == 8)) {
    compute_tile(4, vectors, p, row, fetch, ending);
    return 4;
  }
  if (p->result.length - row < XNN_LANE_TILE_ROWS) {
    compute_tile(2, vectors, p, row, fetch, ending);
    return 2;
  }
  compute_tile(XNN_LANE_TILE_ROWS, vectors, p, row, fetch, ending);
  return XNN_LANE_TILE_ROWS;
}

// Out of line, or the constants of the exponential would be given registers that the sums need.
XNN_NOINLINE size_t next_tile(const struct xnn_lane_product* p, size_t row, struct xnn_fetch fetch,
                              struct ending* ending) {
  const size_t vectors = p->panel.width / VLANES;
  if (PANEL_VECTORS == 4 && vectors == 4) return choose_tile(4, p, row, fetch, ending);
  if (PANEL_VECTORS == 4 && vectors == 3) return choose_tile(3, p, row, fetch, ending);
  return vectors == 2 ? choose_tile(2, p, row, fetch, ending) : choose_tile(1, p, row, fetch, ending);
}

static void compute_tiles(const struct xnn_lane_product* p, struct ending* ending) {
  for (size_t row = 0, tile = 0; row < p->result.length; tile++) {
    row += next_tile(p, row, tile < p->fetch_count ? p->fetches[tile] : (struct xnn_fetch){p, 0}, ending);
  }
}

static void multiply_in_lanes(const struct xnn_lane_product* product, bool adds) {
  struct ending ending;
  ending.kind = adds ? added : stored;
  compute_tiles(product, &ending);
}

// Lean tiles leave exponents, since 16 registers do not hold the sums beside the constants of the exponential.
XNN_INLINE void raise_lines(const int vectors, struct xnn_lanes exponents, vf32* totals) {
  vf32 sums[PANEL_VECTORS] = {};
  for (size_t p = 0; p < exponents.length; p++) {
    XNN_UNROLL for (int j = 0; j < vectors; j++, exponents.data += VLANES) {
      const vf32 weight = vf32_exp2(vf32_load(exponents.data));
      vf32_store(exponents.data, weight);
      sums[j] += weight;
    }
  }
  XNN_UNROLL for (int j = 0; j < vectors; j++) totals[j] = sums[j];
}

static bool try_weighing(const struct xnn_lane_product* scores, const float* mask,
                         const struct xnn_running_softmax* softmax) {
  const size_t vectors = scores->panel.width / VLANES;
  struct ending trial = {.kind = weighed, .mask = mask};
  for (size_t j = 0; j < vectors; j++) {
    const vf32 kept = vf32_load(softmax->maxima + j * VLANES);
    trial.maxima[j] = vf32_select(vf32_equal(kept, vf32_splat(-INFINITY)), (vf32){}, kept);
  }
  compute_tiles(scores, &trial);
  if (LEAN_TILES && vectors == 2) raise_lines(2, scores->result, trial.totals);
  if (LEAN_TILES && vectors == 1) raise_lines(1, scores->result, trial.totals);
  for (size_t j = 0; j < vectors; j++) {
    trial.totals[j] += vf32_load(softmax->totals + j * VLANES);
    if (vmask_any(lies_outside(trial.totals[j], (struct xnn_bounds){LEAST_TOTAL, LARGEST_TOTAL}))) return false;
  }
  for (size_t j = 0; j < vectors; j++) {
    vf32_store(softmax->maxima + j * VLANES, trial.maxima[j]);
    vf32_store(softmax->totals + j * VLANES, trial.totals[j]);
  }
  return true;
}

static bool store_rows(struct xnn_lanes sums, const float* totals, const struct xnn_row_list* given) {
  const struct xnn_row_list list = *given;
  vmask ordered = vmask_first(VLANES);
  for (size_t lane = 0; lane < list.count; lane += VLANES) {
    // If a total is zero, so are its sums.
    const vf32 inverse = 1.0F / vf32_at_least(vf32_load(totals + lane), vf32_splat(FLT_MIN));
    for (size_t p = 0; p < list.length; p += VLANES) {
      const size_t lines = xnn_min(list.length - p, VLANES);
      vf32 block[VLANES];
      XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
        block[i] = vf32_load(sums.data + (p + xnn_min(i, lines - 1)) * sums.width + lane) * inverse;
        ordered &= vf32_equal(block[i], block[i]);
      }
      vf32_transpose(block);
      XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
        if (lane + i < list.count) vf32_store_n(list.rows[lane + i] + p, block[i], lines);
      }
    }
  }
  return vmask_any((vmask)~ordered);
}

// ---- With a key or a channel in each lane ---------------------------------------------------------------------------

XNN_INLINE void dot_step(vf32 sums[VLANES], const float* a, const float* b, size_t stride, size_t columns,
                         size_t lanes) {
  const vf32 x = vf32_load_n(a, lanes);
  XNN_UNROLL for (size_t j = 0; j < VLANES; j++, b += stride) {
    if (j < columns) sums[j] = vf32_fma(x, vf32_load_n(b, lanes), sums[j]);
  }
}

XNN_INLINE void prefetch_row(const float* matrix, size_t row, size_t stride, size_t length) {
  const char* first = xnn_at(matrix, row * stride * sizeof(float));
  for (size_t byte = 0; byte < length * sizeof(float); byte += XNN_CACHE_LINE)
    __builtin_prefetch(xnn_at(first, byte), 0, 2);
}

// Each column is contiguous.
XNN_INLINE void dot_columns(const struct xnn_thin_product* t, size_t column, size_t columns) {
  const float* b = t->b + column * t->n_stride;
  for (size_t i = 0; i < t->m; i++) {
    const float* a = t->a + i * t->a_stride;
    for (size_t j = i; j < VLANES; j += t->m) prefetch_row(b, j + KEYS_AHEAD, t->n_stride, t->k);
    vf32 sums[VLANES];
    XNN_UNROLL for (size_t j = 0; j < VLANES; j++) sums[j] = (vf32){};
    size_t p = 0;
    for (; p + VLANES <= t->k; p += VLANES) dot_step(sums, a + p, b + p, t->n_stride, columns, VLANES);
    if (p < t->k) dot_step(sums, a + p, b + p, t->n_stride, columns, t->k - p);
    float* to = t->sums + i * t->sums_stride + column;
    vf32_store_n(to, vf32_load_n(to, columns) + vf32_fold_each(vf32_add, sums), columns);
  }
}

// Each row of b is contiguous. Its rows are read once for up to `rows` rows of a.
XNN_INLINE void combine_tile(const int rows, const int vectors, const struct xnn_thin_product* t, size_t row,
                             size_t column, size_t lanes) {
  vf32 sums[3][STRIP_VECTORS];
  XNN_UNROLL for (int i = 0; i < rows * vectors; i++) sums[i / vectors][i % vectors] = (vf32){};
  const float *a = t->a + row * t->a_stride, *b = t->b + column;
  for (size_t p = 0; p < t->k; p++, b += t->k_stride) {
    if (row == 0 && column == 0) prefetch_row(b, KEYS_AHEAD, t->k_stride, t->n);
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      const vf32 y = vf32_load_n(b + (size_t)j * VLANES, lanes);
      XNN_UNROLL for (int i = 0; i < rows; i++) sums[i][j] = vf32_fma_by(y, a[i * t->a_stride + p], sums[i][j]);
    }
  }
  XNN_UNROLL for (int i = 0; i < rows * vectors; i++) {
    float* to = t->sums + (row + i / vectors) * t->sums_stride + column + (size_t)(i % vectors) * VLANES;
    vf32_store_n(to, vf32_load_n(to, lanes) + sums[i / vectors][i % vectors], lanes);
  }
}

XNN_INLINE void combine_rows(const int vectors, const struct xnn_thin_product* t, size_t column, size_t lanes) {
  size_t row = 0;
  for (; row + 3 <= t->m && row + 4 != t->m; row += 3) combine_tile(3, vectors, t, row, column, lanes);
  for (; row + 2 <= t->m; row += 2) combine_tile(2, vectors, t, row, column, lanes);
  if (row < t->m) combine_tile(1, vectors, t, row, column, lanes);
}

static void multiply_thin(const struct xnn_thin_product* product) {
  const struct xnn_thin_product t = *product;
  const size_t strip = (size_t)STRIP_VECTORS * VLANES;
  size_t column = 0;
  if (t.k_stride == 1) {
    for (; column + VLANES <= t.n; column += VLANES) dot_columns(&t, column, VLANES);
    if (column < t.n) dot_columns(&t, column, t.n - column);
    return;
  }
  for (; column + strip <= t.n; column += strip) combine_rows(STRIP_VECTORS, &t, column, VLANES);
  for (; column + strip / 2 <= t.n; column += strip / 2) combine_rows(STRIP_VECTORS / 2, &t, column, VLANES);
  for (; column < t.n; column += VLANES) combine_rows(1, &t, column, xnn_min(t.n - column, VLANES));
}

static void weigh_row(float* scores, const float* mask, size_t count, const struct xnn_running_softmax* softmax) {
  const vf32 before = vf32_splat(*softmax->maxima);
  vf32 maximum = before, total = {};
  for (size_t i = 0; i < count; i += VLANES) {
    const size_t lanes = xnn_min(count - i, VLANES);
    vf32 score = vf32_load(scores + i);
    if (mask != nullptr) score += vf32_load_n(mask + i, lanes);
    score = vf32_select(vmask_first(lanes), score, vf32_splat(-INFINITY));
    vf32_store(scores + i, score);
    maximum = vf32_at_least(maximum, score);
  }
  *softmax->maxima = vf32_max_lanes(maximum);
  maximum = finite_maximum(vf32_splat(*softmax->maxima));
  for (size_t i = 0; i < count; i += VLANES) {
    const vf32 weight = weight_of(vf32_load(scores + i), maximum);
    vf32_store(scores + i, weight);
    total += weight;
  }
  const vf32 factor = weight_of(before, maximum);
  *softmax->totals = *softmax->totals * factor[0] + vf32_sum_lanes(total);
  for (size_t c = 0; c < softmax->channels; c += VLANES) {
    const size_t lanes = xnn_min(softmax->channels - c, VLANES);
    vf32_store_n(softmax->sums + c, vf32_load_n(softmax->sums + c, lanes) * factor, lanes);
  }
}

XNN_KERNELS(attention) = {VLANES,
                          (size_t)PANEL_VECTORS* VLANES,
                          all_within,
                          cap,
                          multiply_in_lanes,
                          add_rows,
                          add_to_all,
                          hide,
                          weigh_lanes,
                          try_weighing,
                          store_rows,
                          multiply_thin,
                          weigh_row};
