// Transposition and reversal of words. The last tile on each axis overlaps the one before it, so none is partial.
//
// Words cross only within blocks of 16 bytes, where shuffles are cheap; loads or stores place the blocks.
#include "src/params/copy.h"
#include "src/ukernels/simd/blocks.h"

#define COLUMNS_PER_PASS 64  // So that the lines of the destination stay in L1 until they are complete.

// Lines a page apart compete for one set of L1. Where they would overflow it, few are written at a time, and the source
// takes many passes, over a band of rows that stays in cache.
#define PAGE_BYTES 4096
#define CACHE_WAYS 8
#define BAND_LINES 8

// The source has `rows` of `columns` words, and the destination the reverse.
struct matrix {
  size_t rows, columns, from_stride, to_stride;
};

XNN_INLINE void transpose_words(const size_t word, struct matrix m, const void* from, void* to) {
  for (size_t first = 0; first < m.rows; first += COLUMNS_PER_PASS) {
    for (size_t column = 0; column < m.columns; column++) {
      for (size_t row = first; row < xnn_min(first + COLUMNS_PER_PASS, m.rows); row++) {
        memcpy(xnn_at(to, column * m.to_stride + row * word), xnn_at(from, row * m.from_stride + column * word), word);
      }
    }
  }
}

#if VBLOCKS != 0

// Transposes the square of words that each block of `side` vectors makes.
XNN_INLINE void transpose_blocks(const size_t word, vi32 v[VBLOCK_BYTES]) {
  const size_t side = VBLOCK_BYTES / word;
  XNN_UNROLL for (int round = 0; round < __builtin_ctz(side); round++) {
    vi32 zipped[VBLOCK_BYTES];
    XNN_UNROLL for (size_t i = 0; i < side; i++) zipped[i] = vblocks_zip(word, i % 2, v[i / 2], v[i / 2 + side / 2]);
    XNN_UNROLL for (size_t i = 0; i < side; i++) v[i] = zipped[i];
  }
}

// A block of columns, and a vector of rows if `wide`, else a block.
XNN_INLINE void transpose_tile(const size_t word, const bool wide, struct matrix m, const void* from, void* to) {
  const size_t side = VBLOCK_BYTES / word;
  vi32 v[VBLOCK_BYTES];
  XNN_UNROLL for (size_t i = 0; i < side; i++, from = xnn_at(from, m.from_stride)) {
    v[i] = wide ? vblocks_load(from, side * m.from_stride) : vbytes_load_n(from, VBLOCK_BYTES);
  }
  transpose_blocks(word, v);
  XNN_UNROLL for (size_t i = 0; i < side; i++, to = xnn_at(to, m.to_stride)) {
    vbytes_store_n(to, v[i], wide ? VBYTES : VBLOCK_BYTES);
  }
}

// Each cache line of the destination is written in one go.
XNN_INLINE void transpose_band(const size_t word, const bool wide, struct matrix m, struct xnn_range rows, size_t pass,
                               const void* from, void* to) {
  const size_t side = VBLOCK_BYTES / word, height = wide ? VBYTES / word : side, line = XNN_CACHE_LINE / word;
  for (size_t first = 0; first < m.columns; first += pass) {
    const size_t end = xnn_min(first + pass, m.columns);
    for (size_t top = rows.begin; top < rows.end; top += line) {
      for (size_t next = first; next < end; next += side) {
        const size_t column = xnn_min(next, m.columns - side);
        size_t next_row = top;
        do {
          const size_t row = xnn_min(next_row, m.rows - height);
          transpose_tile(word, wide, m, xnn_at(from, row * m.from_stride + column * word),
                         xnn_at(to, column * m.to_stride + row * word));
          next_row += height;
        } while (height < line && next_row < xnn_min(top + line, m.rows));
      }
    }
  }
}

// Needs one tile at least.
XNN_INLINE void transpose_tiles(const size_t word, const bool wide, struct matrix m, const void* from, void* to) {
  const size_t sets = PAGE_BYTES >> __builtin_ctzll(m.to_stride | PAGE_BYTES);
  const bool crowded = xnn_min(m.columns, COLUMNS_PER_PASS) > sets * CACHE_WAYS;
  const size_t pass = crowded ? xnn_max(VBLOCK_BYTES / word, CACHE_WAYS) : COLUMNS_PER_PASS;
  const size_t band = crowded ? BAND_LINES * (XNN_CACHE_LINE / word) : m.rows;
  for (size_t top = 0; top < m.rows; top += band) {
    transpose_band(word, wide, m, (struct xnn_range){top, xnn_min(top + band, m.rows)}, pass, from, to);
  }
}

// Needs a block of planes and a vector of words.
XNN_INLINE void interleave_tiles(const size_t word, void* const* planes, size_t count, size_t words, void* to) {
  const size_t side = VBLOCK_BYTES / word, width = VBYTES / word, stride = count * word;
  for (size_t next = 0; next < words; next += width) {
    const size_t column = xnn_min(next, words - width);
    for (size_t next_plane = 0; next_plane < count; next_plane += side) {
      const size_t plane = xnn_min(next_plane, count - side);
      vi32 v[VBLOCK_BYTES];
      XNN_UNROLL for (size_t i = 0; i < side; i++) v[i] = vbytes_load(xnn_at(planes[plane + i], column * word));
      transpose_blocks(word, v);
      char* target = xnn_at(to, column * stride + plane * word);
      XNN_UNROLL for (size_t i = 0; i < side; i++) vblocks_store(target + i * stride, side * stride, v[i]);
    }
  }
}

// Between planes that are too few for a tile and their interleaved, "packed" form: one block of each plane makes
// `count` packed blocks, and each result is the union of a shuffle of each source.
struct regrouping {
  size_t count, bytes;  // Of the planes, and of each: at least a block.
  alignas(VBLOCK_BYTES) uint8_t shuffles[VBLOCK_BYTES * VBLOCK_BYTES][VBLOCK_BYTES];  // [result * count + source]
};

static void plan_regrouping(struct regrouping* r, bool pack, size_t word, size_t count, size_t words) {
  r->count = count;
  r->bytes = words * word;
  memset(r->shuffles, VBLOCKS_ZERO, count * count * VBLOCK_BYTES);
  for (size_t plane = 0; plane < count; plane++) {
    for (size_t byte = 0; byte < VBLOCK_BYTES; byte++) {
      const size_t packed = (byte & -word) * count + plane * word + (byte & (word - 1));
      if (pack) {
        r->shuffles[packed / VBLOCK_BYTES * count + plane][packed % VBLOCK_BYTES] = (uint8_t)byte;
      } else {
        r->shuffles[plane * count + packed / VBLOCK_BYTES][byte] = packed % VBLOCK_BYTES;
      }
    }
  }
}

XNN_INLINE void regroup_planes(const bool pack, const bool wide, size_t count, const struct regrouping* r,
                               void* const* planes, size_t offset, void* packed) {
  const size_t width = wide ? VBYTES : VBLOCK_BYTES, bytes = r->bytes, stride = wide ? count * VBLOCK_BYTES : 0;
  for (size_t next = 0; next < bytes; next += width) {
    const size_t at = xnn_min(next, bytes - width);
    char* blocks = xnn_at(packed, at * count);
    vi32 v[VBLOCK_BYTES];
    XNN_UNROLL_BY(4) for (size_t i = 0; i < count; i++) {
      v[i] =
          pack ? vbytes_load_n(xnn_at(planes[i], offset + at), width) : vblocks_load(blocks + i * VBLOCK_BYTES, stride);
    }
    XNN_UNROLL_BY(4) for (size_t j = 0; j < count; j++) {
      vi32 result = {};
      XNN_UNROLL_BY(4) for (size_t i = 0; i < count; i++) {
        result |= vblocks_shuffle(v[i], vblocks_repeat(r->shuffles[j * count + i]));
      }
      if (pack && wide) {
        vblocks_store(blocks + j * VBLOCK_BYTES, stride, result);
      } else {
        vbytes_store_n(pack ? blocks + j * VBLOCK_BYTES : xnn_at(planes[j], offset + at), result, width);
      }
    }
  }
}

XNN_INLINE void regroup(const bool pack, const struct regrouping* r, void* const* planes, size_t offset, void* packed) {
  if (VBLOCKS > 1 && r->bytes < VBYTES) {
    regroup_planes(pack, false, r->count, r, planes, offset, packed);
  } else if (r->count == 2) {
    regroup_planes(pack, true, 2, r, planes, offset, packed);
  } else if (r->count == 3) {
    regroup_planes(pack, true, 3, r, planes, offset, packed);
  } else if (r->count == 4) {
    regroup_planes(pack, true, 4, r, planes, offset, packed);
  } else {
    regroup_planes(pack, true, r->count, r, planes, offset, packed);
  }
}

XNN_NOINLINE void pack_planes(const struct regrouping* r, void* const* planes, size_t offset, void* packed) {
  regroup(true, r, planes, offset, packed);
}

// Transposes matrices with one side shorter than a block, and no gaps between its words.
static bool transpose_thin(const struct xnn_copy* copy, const void* from, void* to) {
  const size_t word = copy->run;
  const struct xnn_copy_axis rows = copy->axes[0], columns = copy->axes[1], batch = copy->axes[2];
  const bool pack = rows.count < columns.count;
  const size_t count = pack ? rows.count : columns.count, words = pack ? columns.count : rows.count;
  if (count * word >= VBLOCK_BYTES || words * word < VBLOCK_BYTES) return false;
  if ((pack ? columns.to : rows.from) != count * word) return false;
  struct regrouping r;
  plan_regrouping(&r, pack, word, count, words);
  void* planes[VBLOCK_BYTES];
  for (size_t i = 0; i < count; i++) planes[i] = pack ? xnn_at(from, i * rows.from) : xnn_at(to, i * columns.to);
  for (size_t k = 0; k < batch.count; k++) {
    if (pack) {
      pack_planes(&r, planes, k * batch.from, xnn_at(to, k * batch.to));
    } else {
      regroup(false, &r, planes, k * batch.to, xnn_at(from, k * batch.from));
    }
  }
  return true;
}

#endif  // VBLOCKS != 0

XNN_INLINE void transpose_as(const size_t word, const struct xnn_copy* copy, const void* from, void* to) {
  const struct matrix m = {copy->axes[0].count, copy->axes[1].count, copy->axes[0].from, copy->axes[1].to};
  const struct xnn_copy_axis batch = copy->axes[2];
  for (size_t k = 0; k < batch.count; k++, from = xnn_at(from, batch.from), to = xnn_at(to, batch.to)) {
#if VBLOCKS != 0
    if (xnn_min(m.rows, m.columns) * word >= VBLOCK_BYTES) {
      if (VBLOCKS == 1 || m.rows * word >= VBYTES) {
        transpose_tiles(word, true, m, from, to);
      } else {
        transpose_tiles(word, false, m, from, to);
      }
      continue;
    }
#endif
    transpose_words(word, m, from, to);
  }
}

static void transpose(const struct xnn_copy* copy, const void* from, void* to) {
#if VBLOCKS != 0
  if (transpose_thin(copy, from, to)) return;
#endif
  XNN_UNROLL for (int log2_word = 0; log2_word <= 3; log2_word++) {
    if (copy->run == (size_t)1 << log2_word) transpose_as((size_t)1 << log2_word, copy, from, to);
  }
}

XNN_INLINE void interleave_as(const size_t word, void* const* planes, size_t count, size_t words, void* to) {
#if VBLOCKS != 0
  if (count * word < VBLOCK_BYTES && words * word >= VBYTES) {
    struct regrouping r;
    plan_regrouping(&r, true, word, count, words);
    pack_planes(&r, planes, 0, to);
    return;
  }
  if (words * word >= VBYTES) {
    interleave_tiles(word, planes, count, words, to);
    return;
  }
#endif
  for (size_t i = 0; i < words; i++) {
    for (size_t j = 0; j < count; j++) memcpy(xnn_at(to, (i * count + j) * word), xnn_at(planes[j], i * word), word);
  }
}

static void interleave(size_t word, void* const* planes, size_t plane_count, struct xnn_range words, void* to) {
  void* starts[XNN_MAX_INTERLEAVED];
  for (size_t i = 0; i < plane_count; i++) starts[i] = xnn_at(planes[i], words.begin * word);
  to = xnn_at(to, words.begin * word * plane_count);
  XNN_UNROLL for (int log2_word = 0; log2_word <= 3; log2_word++) {
    const size_t size = (size_t)1 << log2_word;
    if (word == size) interleave_as(size, starts, plane_count, xnn_length(words), to);
  }
}

// `end` follows the last word of the source, which is the first to be written.
XNN_INLINE void reverse_line(size_t word, size_t bytes, const char* end, char* to) {
#if VBLOCKS != 0
  static const uint8_t backward[VBLOCK_BYTES] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  const vi32 order = (vi32)((vu8)vblocks_repeat(backward) ^ (uint8_t)(word - 1));
  for (size_t next = 0; bytes < VBYTES && next < bytes; next += VBLOCK_BYTES) {
    const size_t at = xnn_min(next, bytes - VBLOCK_BYTES);
    vbytes_store_n(to + at, vblocks_shuffle(vblocks_repeat(end - at - VBLOCK_BYTES), order), VBLOCK_BYTES);
  }
  size_t next = 0;
  // The processor does not foresee lines that are each read backward.
  for (; VBLOCKS == 2 && next + 2 * VBYTES <= bytes; next += 2 * VBYTES) {
    __builtin_prefetch(xnn_at(end, 1024 + next));
    XNN_UNROLL for (size_t at = 0; at < 2 * VBYTES; at += VBYTES) {
      vbytes_store(to + next + at,
                   vblocks_shuffle(vblocks_load(end - next - at - VBLOCK_BYTES, -(size_t)VBLOCK_BYTES), order));
    }
  }
  for (; bytes >= VBYTES && next < bytes; next += VBYTES) {
    const size_t at = xnn_min(next, bytes - VBYTES);
    vbytes_store(to + at, vblocks_shuffle(vblocks_load(end - at - VBLOCK_BYTES, -(size_t)VBLOCK_BYTES), order));
  }
#else
  for (size_t at = 0; at < bytes; at++) to[at] = *(end - 1 - (at ^ (word - 1)));
#endif
}

static void reverse(const struct xnn_copy* copy, const void* from, void* to) {
  const size_t word = copy->run, bytes = word * copy->axes[0].count;
  const struct xnn_copy_axis inner = copy->axes[1], outer = copy->axes[2];
  for (size_t j = 0; j < outer.count; j++) {
    for (size_t i = 0; i < inner.count; i++) {
      reverse_line(word, bytes, xnn_at(from, j * outer.from + i * inner.from + word),
                   xnn_at(to, j * outer.to + i * inner.to));
    }
  }
}

XNN_KERNELS(transpose) = {.transpose = transpose, .reverse = reverse, .interleave = interleave};
