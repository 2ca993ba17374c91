#define XNN_CALLS_PARTIAL_ACCESSES

#include "src/params/reduce.h"

#include "src/ukernels/simd/bytes.h"

#define WAYS 4         // Independent accumulators.
#define CHUNK_ROWS 32  // Totals grow by chunks, which keeps long sums accurate and wide matrices streaming.
#define CHUNK_BYTE_ROWS (VLANES == 8 ? 256 : 128)  // Their sum fits 16 bits.
#define CHUNK_VECTORS 256
#define LONG_VECTORS 16  // A row of this many needs accumulators of its own.

enum operation { SUM, MAX, PRODUCT, FIND, ARG_MAX };

// A constant in each kernel. Lanes of any type travel as vf32.
struct kind {
  enum operation operation;
  enum xnn_type type;
};

XNN_INLINE bool totals_are_floats(const struct kind k) { return xnn_is_float(k.type) && k.operation != FIND; }

// These are not worth the code for short and long rows.
XNN_INLINE bool is_rare(const struct kind k) { return k.operation == PRODUCT || k.type == xnn_i32; }

XNN_INLINE vf32 neutral(const struct kind k) {
  if (totals_are_floats(k)) return vf32_splat(k.operation == SUM ? 0 : k.operation == MAX ? -INFINITY : 1);
  return (vf32)vi32_splat(k.operation == MAX && k.type == xnn_i32 ? INT32_MIN : 0);
}

XNN_INLINE vf32 combine(const struct kind k, vf32 a, vf32 b) {
  if (totals_are_floats(k)) return k.operation == SUM ? a + b : k.operation == MAX ? vf32_max(a, b) : a * b;
  return k.operation == SUM ? (vf32)((vu32)a + (vu32)b) : (vf32)vi32_max((vi32)a, (vi32)b);
}

XNN_INLINE vf32 load(const struct kind k, const void* p, size_t n) {
  return xnn_is_float(k.type) ? vf32_load_as(k.type, p, n) : (vf32)vi32_load_as(k.type, p, n);
}

// What elements at these positions add to their totals.
XNN_INLINE vf32 term(const struct kind k, vf32 elements, int32_t flip, vi32 positions, vf32 targets) {
  if (k.type != xnn_u8 && (k.operation == SUM || k.operation == PRODUCT)) return elements;
  const vi32 x = (vi32)elements ^ flip;
  if (k.operation == ARG_MAX) {
    return (vf32)(((vi32)elements << XNN_BYTE_POSITION_BITS) ^
                  (positions ^ ((flip << XNN_BYTE_POSITION_BITS) | ((1 << XNN_BYTE_POSITION_BITS) - 1))));
  }
  if (k.operation != FIND) return (vf32)x;
  const vmask found =
      k.type == xnn_i32 ? vi32_equal(x, (vi32)targets) : vf32_equal((vf32)x, targets) | ~vf32_equal(elements, elements);
  return (vf32)vi32_select(found, positions ^ INT32_MAX, vi32_splat(0));
}

XNN_INLINE void write_totals(const struct kind k, void* totals, vf32 v, size_t n, bool resume) {
  vf32_store_n(totals, resume ? combine(k, vf32_load_n(totals, n), v) : v, n);
}

// ---- Down columns ---------------------------------------------------------------------------------------------------

// `vectors` vectors of n columns each.
XNN_INLINE void fold_columns(const struct kind k, const struct xnn_fold* f, struct xnn_range rows, size_t column,
                             const int vectors, size_t n) {
  const size_t size = xnn_type_size(k.type);
  vf32 totals[WAYS], targets[WAYS];
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    totals[j] = neutral(k);
    targets[j] = k.operation == FIND ? vf32_load_n(xnn_at(f->targets, 4 * (column + j * VLANES)), n) : totals[j];
  }
  const void* x = xnn_at(f->input, rows.begin * f->stride + column * size);
  for (size_t row = rows.begin; row < rows.end; row++, x = xnn_at(x, f->stride)) {
    XNN_UNROLL for (int j = 0; j < vectors; j++) {
      const vf32 elements = load(k, xnn_at(x, j * VLANES * size), n);
      totals[j] = combine(k, totals[j], term(k, elements, f->flip, vi32_splat((int32_t)row), targets[j]));
    }
  }
  XNN_UNROLL for (int j = 0; j < vectors; j++) {
    write_totals(k, xnn_at(f->totals, 4 * (column + j * VLANES)), totals[j], n, f->resume || rows.begin != 0);
  }
}

struct byte_totals {
  vi32 max;
  vu16 pairs, odd;  // Sums of the 16-bit words, and of their high bytes.
};

XNN_INLINE void take_bytes(struct byte_totals* totals, vi32 bytes) {
  totals->max = vbytes_clamp(totals->max, bytes, vi32_splat(-1));
  totals->pairs += (vu16)bytes;
  totals->odd += (vu16)bytes >> 8;
}

XNN_INLINE void write_byte_totals(const struct kind k, const struct xnn_fold* f, struct xnn_range rows, size_t column,
                                  size_t n, struct byte_totals t) {
  const vu32 evens = k.operation == SUM ? (vu32)(t.pairs - (t.odd << 8)) : (vu32)((vu16)t.max & 0xFF);
  const vu32 odds = k.operation == SUM ? (vu32)t.odd : (vu32)((vu16)t.max >> 8);
  const vf32 first = (vf32)((evens & 0xFFFF) | odds << 16), second = (vf32)(evens >> 16 | (odds & 0xFFFF0000));
  const vf32 in_order[2] = {vf32_zip_low(first, second), vf32_zip_high(first, second)};
  for (size_t at = 0; at < n; at += VLANES) {
    const vi32 totals = vi32_widen_u16(vbytes_load_half(xnn_at(in_order, 2 * at)));
    write_totals(k, xnn_at(f->totals, 4 * (column + at)), (vf32)totals, xnn_min(n - at, VLANES),
                 f->resume || rows.begin != 0);
  }
}

// A whole vector of bytes a row, which are widened only at the end.
XNN_INLINE void fold_byte_columns(const struct kind k, const struct xnn_fold* f, struct xnn_range rows, size_t column,
                                  size_t n) {
  const vi32 flip = vbytes_repeat(&f->flip, 1);
  struct byte_totals ways[2] = {};  // One alone would wait for its own latency.
  const void* x = xnn_at(f->input, rows.begin * f->stride + column);
  size_t left = xnn_length(rows);
  for (; left >= 2; left -= 2, x = xnn_at(x, 2 * f->stride)) {
    take_bytes(&ways[0], vbytes_load_n(x, n) ^ flip);
    take_bytes(&ways[1], vbytes_load_n(xnn_at(x, f->stride), n) ^ flip);
  }
  if (left != 0) take_bytes(&ways[0], vbytes_load_n(x, n) ^ flip);
  const vi32 max = vbytes_clamp(ways[0].max, ways[1].max, vi32_splat(-1));
  const vu16 pairs = ways[0].pairs + ways[1].pairs, odd = ways[0].odd + ways[1].odd;
  write_byte_totals(k, f, rows, column, n, (struct byte_totals){max, pairs, odd});
}

// Two vectors a row, where one would leave half a cache line for another pass.
XNN_INLINE void fold_byte_lines(const struct kind k, const struct xnn_fold* f, struct xnn_range rows, size_t column) {
  const vi32 flip = vbytes_repeat(&f->flip, 1);
  struct byte_totals sides[2] = {};
  const char* x = xnn_at(f->input, rows.begin * f->stride + column);
  for (size_t left = xnn_length(rows); left != 0; left--, x = xnn_at(x, f->stride)) {
    XNN_UNROLL for (int j = 0; j < 2; j++) take_bytes(&sides[j], vbytes_load(x + j * VBYTES) ^ flip);
  }
  XNN_UNROLL for (int j = 0; j < 2; j++) write_byte_totals(k, f, rows, column + j * VBYTES, VBYTES, sides[j]);
}

XNN_INLINE void down(const struct kind k, const struct xnn_fold f) {
  const bool bytes = k.type == xnn_u8 && k.operation != ARG_MAX;
  size_t row = 0;
  do {
    const struct xnn_range rows = {row, xnn_min(row + (bytes ? CHUNK_BYTE_ROWS : CHUNK_ROWS), f.rows)};
    size_t column = 0;
    if (bytes) {
      for (; VLANES == 8 && column + 2 * VBYTES <= f.columns; column += 2 * VBYTES)
        fold_byte_lines(k, &f, rows, column);
      for (; column + VBYTES <= f.columns; column += VBYTES) fold_byte_columns(k, &f, rows, column, VBYTES);
      if (column < f.columns) fold_byte_columns(k, &f, rows, column, f.columns - column);
    } else {
      for (; column + WAYS * VLANES <= f.columns; column += WAYS * VLANES)
        fold_columns(k, &f, rows, column, WAYS, VLANES);
      for (; column < f.columns; column += VLANES)
        fold_columns(k, &f, rows, column, 1, xnn_min(f.columns - column, VLANES));
    }
    row = rows.end;
  } while (row < f.rows);
}

// ---- Along rows -----------------------------------------------------------------------------------------------------

// A vector from element `at` on. Its lanes may run into later rows, but not beyond the last.
XNN_INLINE vf32 load_within(const struct kind k, const struct xnn_fold* f, size_t at) {
  const size_t left = xnn_minus_or_zero(f->rows * f->columns, at);
  const void* x = xnn_at(f->input, at * xnn_type_size(k.type));
  return XNN_LIKELY(left >= VLANES) ? load(k, x, VLANES) : load(k, x, left);
}

XNN_INLINE vf32 whole_term(const struct kind k, const struct xnn_fold* f, size_t row, size_t column, vf32 target) {
  const vf32 elements = load(k, xnn_at(f->input, (row * f->columns + column) * xnn_type_size(k.type)), VLANES);
  return term(k, elements, f->flip, vi32_iota() + (int32_t)column, target);
}

XNN_INLINE vf32 target_of(const struct kind k, const struct xnn_fold* f, size_t row) {
  return k.operation == FIND ? vf32_load_repeated(xnn_at(f->targets, 4 * row), 1) : neutral(k);
}

// The last one to VLANES elements of a row, which begin at `column`.
XNN_INLINE vf32 last_term(const struct kind k, const struct xnn_fold* f, size_t row, size_t column) {
  const vf32 elements = load_within(k, f, row * f->columns + column);
  return vf32_select(vmask_first(f->columns - column),
                     term(k, elements, f->flip, vi32_iota() + (int32_t)column, target_of(k, f, row)), neutral(k));
}

// The first `length` elements of a long row, a multiple of WAYS vectors, reduced to the lanes of one.
XNN_INLINE vf32 fold_long_part(const struct kind k, const struct xnn_fold* f, size_t row, size_t length, vf32 total) {
  const vf32 target = target_of(k, f, row);
  for (size_t column = 0; column < length;) {
    vf32 ways[WAYS] = {neutral(k), neutral(k), neutral(k), neutral(k)};
    for (const size_t end = xnn_min(column + CHUNK_VECTORS * VLANES, length); column < end; column += WAYS * VLANES) {
      XNN_UNROLL for (int j = 0; j < WAYS; j++) {
        ways[j] = combine(k, ways[j], whole_term(k, f, row, column + j * VLANES, target));
      }
    }
    total = combine(k, total, combine(k, combine(k, ways[0], ways[1]), combine(k, ways[2], ways[3])));
  }
  return total;
}

XNN_INLINE vf32 combine_neighbours(const struct kind k, vf32 a, vf32 b) {
  return combine(k, vf32_evens(a, b), vf32_odds(a, b));
}

// Reduces each of `count` rows to the lanes of a vector. Two go together, so that they share a loop.
XNN_INLINE void fold_rows(const struct kind k, const struct xnn_fold* f, size_t first, size_t count, vf32* parts) {
  const size_t last = (f->columns - 1) / VLANES * VLANES;
  const size_t long_part = !is_rare(k) && last >= LONG_VECTORS * VLANES ? last / (WAYS * VLANES) * (WAYS * VLANES) : 0;
  for (size_t j = 0; j < count; j += 2) {
    const size_t row = first + j, next = first + xnn_min(j + 1, count - 1);
    vf32 a = last_term(k, f, row, last), b = last_term(k, f, next, last);
    for (size_t column = long_part; column < last; column += VLANES) {
      a = combine(k, a, whole_term(k, f, row, column, target_of(k, f, row)));
      b = combine(k, b, whole_term(k, f, next, column, target_of(k, f, next)));
    }
    parts[j] = a;
    if (VLANES > 1) parts[j + 1] = b;
  }
  for (size_t j = 0; long_part != 0 && j < count; j++) parts[j] = fold_long_part(k, f, first + j, long_part, parts[j]);
}

// The same totals for whole groups of VLANES rows that are not long, with a register for each. Returns the number done.
XNN_INLINE size_t fold_groups(const struct kind k, const struct xnn_fold* f) {
  const size_t size = xnn_type_size(k.type), last = (f->columns - 1) / VLANES * VLANES;
  const vmask used = vmask_first(f->columns - last);
  size_t row = 0;
  for (; (row + VLANES - 1) * f->columns + last + VLANES <= f->rows * f->columns; row += VLANES) {
    vf32 parts[VLANES];
    XNN_UNROLL for (int j = 0; j < VLANES; j++) {
      parts[j] = vf32_select(used, whole_term(k, f, row + j, last, target_of(k, f, row + j)), neutral(k));
    }
    for (size_t column = 0; column < last; column += VLANES) {
      XNN_UNROLL for (int j = 0; j < VLANES; j++) {
        // The processor cannot follow so many rows, so the next group is fetched in order.
        const size_t upcoming = (row + VLANES) * f->columns + (column + j) * VLANES;
        if (j * VLANES * size % XNN_CACHE_LINE == 0) __builtin_prefetch(xnn_at(f->input, upcoming * size));
        parts[j] = combine(k, parts[j], whole_term(k, f, row + j, column, target_of(k, f, row + j)));
      }
    }
    XNN_UNROLL for (int half = VLANES / 2; half != 0; half /= 2) {
      XNN_UNROLL for (int j = 0; j < half; j++) {
        const vf32 a = parts[2 * j], b = parts[2 * j + 1];
        parts[j] = combine(k, vf32_tree_evens(half, a, b), vf32_tree_odds(half, a, b));
      }
    }
    write_totals(k, xnn_at(f->totals, 4 * row), parts[0], VLANES, f->resume);
  }
  return row;
}

// Several short rows in one vector, each padded to 2^log2_width lanes.
XNN_INLINE vf32 pad_rows(const struct kind k, const struct xnn_fold* f, size_t row, int log2_width) {
  const vi32 rows = vi32_iota() >> log2_width, columns = vi32_iota() & ((1 << log2_width) - 1);
  const vf32 elements = vf32_permute(load_within(k, f, row * f->columns), rows * (int32_t)f->columns + columns);
  vf32 targets = neutral(k);
  if (k.operation == FIND) {
    const size_t count = xnn_min(xnn_minus_or_zero(f->rows, row), VLANES);
    targets = vf32_permute(vf32_load_n(xnn_at(f->targets, 4 * row), count), rows);
  }
  return vf32_select(vi32_less(columns, vi32_splat((int32_t)f->columns)), term(k, elements, f->flip, columns, targets),
                     neutral(k));
}

// The commonest short rows need no padding. Returns the number done.
XNN_INLINE size_t fold_pairs(const struct kind k, const struct xnn_fold* f) {
  size_t row = 0;
  for (; row + VLANES <= f->rows; row += VLANES) {
    vf32 terms[2];
    XNN_UNROLL for (int j = 0; j < 2; j++) {
      const vf32 elements = load(k, xnn_at(f->input, (2 * row + j * VLANES) * xnn_type_size(k.type)), VLANES);
      terms[j] = term(k, elements, f->flip, (vi32_iota() + j * VLANES) & 1, neutral(k));
    }
    write_totals(k, xnn_at(f->totals, 4 * row), combine_neighbours(k, terms[0], terms[1]), VLANES, f->resume);
  }
  return row;
}

// The classes of a segmentation fit a span of 32 bytes, and a byte with its position fits 16 bits.
#define SPAN 32
#define SPAN_ROWS (VBYTES > SPAN ? 2 : 1)                 // In a vector.
#define SPAN_VECTORS (VBYTES < SPAN ? SPAN / VBYTES : 1)  // For a row.

XNN_INLINE vf32 span_keys(const struct xnn_fold* f, size_t row) {
  vi32 best = {};
  XNN_UNROLL for (int j = 0; j < SPAN_VECTORS; j++) {
    const uint8_t* x = xnn_at(f->input, row * f->columns + j * VBYTES);
    vf32 bytes = vf32_load_repeated(x, VLANES / SPAN_ROWS);
    if (SPAN_ROWS == 2)
      bytes = vf32_select(vmask_first(VLANES / 2), bytes, vf32_load_repeated(x + f->columns, VLANES / 2));
    const vu16 even = (vu16)((vi32_iota() * 4 + j * VBYTES) % SPAN * 0x10001 + 0x20000), odd = even + 1;
    const vu16 even_used = (vu16)(even < (uint16_t)f->columns) << 8, odd_used = (vu16)(odd < (uint16_t)f->columns) << 8;
    const uint16_t flip = (uint16_t)(f->flip << 8);
    const vu16 even_keys = ((vu16)bytes << 8 & even_used) ^ ((flip & even_used) | (even ^ 0xFF));
    const vu16 odd_keys = ((vu16)bytes & odd_used) ^ ((flip & odd_used) | (odd ^ 0xFF));
    const vi32 keys = vwords_max((vi32)even_keys, (vi32)odd_keys);
    best = j == 0 ? keys : vwords_max(best, keys);
  }
  return (vf32)best;
}

// Returns the number of rows done: those whose spans lie within the matrix.
XNN_INLINE size_t arg_max_of_spans(const struct xnn_fold* f) {
  size_t row = 0;
  for (; (row + VLANES - 1) * f->columns + SPAN <= f->rows * f->columns; row += VLANES) {
    vf32 parts[VLANES / SPAN_ROWS];
    XNN_UNROLL for (int j = 0; j < VLANES / SPAN_ROWS; j++) parts[j] = span_keys(f, row + j * SPAN_ROWS);
    XNN_UNROLL for (int half = VLANES / SPAN_ROWS / 2; half != 0; half /= 2) {
      XNN_UNROLL for (int j = 0; j < half; j++) {
        const vf32 a = parts[2 * j], b = parts[2 * j + 1];
        parts[j] = (vf32)vwords_max((vi32)vf32_tree_evens(half, a, b), (vi32)vf32_tree_odds(half, a, b));
      }
    }
    const vi32 keys = vwords_max((vi32)parts[0], (vi32)((vu32)parts[0] >> 16));
    vbytes_store(xnn_at(f->totals, 4 * row), keys | ~0xFF);
  }
  return row;
}

// Rows go VLANES at a time, and share the work of reducing across lanes.
XNN_INLINE void along(const struct kind k, const struct xnn_fold f) {
  int log2_width = 1;
  while (log2_width < VLOG2_LANES && f.columns > (size_t)1 << log2_width) log2_width++;
  size_t row = 0;
  if (!is_rare(k) && k.operation != FIND && f.columns == 2) row = fold_pairs(k, &f);
  if (k.operation == ARG_MAX && f.columns > SPAN / 8 && f.columns <= SPAN) row = arg_max_of_spans(&f);
  if (VLANES == 8 && !is_rare(k) && row == 0 && log2_width == VLOG2_LANES && f.columns <= LONG_VECTORS * VLANES)
    row = fold_groups(k, &f);
  vf32 parts[VLANES];
  XNN_UNROLL for (size_t j = 0; j < VLANES; j++) parts[j] = neutral(k);
  for (; row < f.rows; row += VLANES) {
    const size_t count = xnn_min(f.rows - row, VLANES);
    size_t used = VLANES;
    if (!is_rare(k) && log2_width < VLOG2_LANES) {
      used = (size_t)1 << (log2_width - 1);
      for (size_t j = 0, step = VLANES >> log2_width; j < used; j++) {
        parts[j] = combine_neighbours(k, pad_rows(k, &f, row + 2 * j * step, log2_width),
                                      pad_rows(k, &f, row + (2 * j + 1) * step, log2_width));
      }
    } else {
      if (k.operation == MAX && k.type == xnn_f16 && f.flip == 0) {
        struct xnn_fold plain = f;
        plain.flip = 0;  // As a constant. With the conversions, arithmetic is the limit.
        fold_rows(k, &plain, row, count, parts);
      } else {
        fold_rows(k, &f, row, count, parts);
      }
      for (size_t j = count; j < VLANES; j++) parts[j] = neutral(k);
    }
    XNN_UNROLL for (size_t half = VLANES / 2; half != 0; half /= 2) {
      if (half >= used) continue;
      XNN_UNROLL for (size_t j = 0; j < half; j++) parts[j] = combine_neighbours(k, parts[2 * j], parts[2 * j + 1]);
    }
    write_totals(k, xnn_at(f.totals, 4 * row), parts[0], count, f.resume);
  }
}

static void flip_and_mask(size_t n, int32_t* totals, int32_t flip, int32_t mask) {
  size_t i = 0;
  for (; i + VLANES <= n; i += VLANES) vbytes_store(totals + i, (vbytes_load(totals + i) ^ flip) & mask);
  for (; i < n; i++) totals[i] = (totals[i] ^ flip) & mask;
}

#define KERNELS(name, operation, type)                                                              \
  static void name##_along(const struct xnn_fold* f) { along((struct kind){operation, type}, *f); } \
  static void name##_down(const struct xnn_fold* f) { down((struct kind){operation, type}, *f); }

KERNELS(sum_f32, SUM, xnn_f32)
KERNELS(sum_f16, SUM, xnn_f16)
KERNELS(sum_i32, SUM, xnn_i32)
KERNELS(sum_u8, SUM, xnn_u8)
KERNELS(max_f32, MAX, xnn_f32)
KERNELS(max_f16, MAX, xnn_f16)
KERNELS(max_i32, MAX, xnn_i32)
KERNELS(max_u8, MAX, xnn_u8)
KERNELS(product_f32, PRODUCT, xnn_f32)
KERNELS(find_f32, FIND, xnn_f32)
KERNELS(find_i32, FIND, xnn_i32)
KERNELS(arg_max_u8, ARG_MAX, xnn_u8)

#define ENTRY(name) [xnn_fold_##name] = {name##_along, name##_down}
XNN_KERNELS(reduce) = {
    .folds = {ENTRY(sum_f32), ENTRY(sum_f16), ENTRY(sum_i32), ENTRY(sum_u8), ENTRY(max_f32), ENTRY(max_f16),
              ENTRY(max_i32), ENTRY(max_u8), ENTRY(product_f32), ENTRY(find_f32), ENTRY(find_i32), ENTRY(arg_max_u8)},
    .flip_and_mask = flip_and_mask,
};
