// Copies and fills of runs of any length. A run that is no multiple of its piece ends with an overlapping piece.
#include "src/params/copy.h"

#include "src/ukernels/simd/long_copy.h"

#define WIDEST (VBYTES > 16 ? VBYTES : 16)
#define LIBRARY_BYTES 16384  // From here on the methods for large blocks pay for the call.

typedef uint64_t widest __attribute__((vector_size(WIDEST)));

enum job { job_copy, job_fill, job_gather };

struct runs {
  size_t bytes, word;
  struct xnn_copy_axis inner, outer;
  const size_t* offsets;
};

XNN_INLINE widest repeat_word(const void* p, size_t word) {
  uint64_t bits = 0;
  if (word == 1) {
    bits = *(const uint8_t*)p * UINT64_C(0x0101010101010101);
  } else if (word == 2) {
    memcpy(&bits, p, 2);
    bits *= UINT64_C(0x0001000100010001);
  } else if (word == 4) {
    memcpy(&bits, p, 4);
    bits *= UINT64_C(0x0000000100000001);
  } else {
    memcpy(&bits, p, 8);
  }
  return bits + (widest){};
}

XNN_INLINE void put(const bool fill, const size_t piece, widest pattern, const char* from, char* to, size_t at) {
  if (!fill && piece == WIDEST) memcpy(&pattern, from + at, WIDEST);
  if (fill || piece == WIDEST) {
    memcpy(to + at, &pattern, piece);
  } else {
    memcpy(to + at, from + at, piece);
  }
}

// More than two vectors. The stores between the first and the last are aligned, if that keeps a pattern in step.
XNN_INLINE void put_long(const bool fill, size_t word, widest pattern, const char* from, char* to, size_t bytes) {
  put(fill, WIDEST, pattern, from, to, 0);
  size_t at = WIDEST - ((uintptr_t)to % WIDEST & (fill ? -word : SIZE_MAX));
  for (; at + 2 * WIDEST < bytes; at += 2 * WIDEST) {
    put(fill, WIDEST, pattern, from, to, at);
    put(fill, WIDEST, pattern, from, to, at + WIDEST);
  }
  if (at + WIDEST < bytes) put(fill, WIDEST, pattern, from, to, at);
  put(fill, WIDEST, pattern, from, to, bytes - WIDEST);
}

// Each run is `pieces` pieces, or any larger number if that is 0.
XNN_INLINE void put_runs(const enum job job, const size_t piece, const int pieces, struct runs r, const void* from,
                         void* to) {
  for (size_t j = 0; j < r.outer.count; j++) {
    const char* source = xnn_at(from, j * r.outer.from);
    char* target = xnn_at(to, j * r.outer.to);
    widest pattern = job == job_fill ? repeat_word(source, r.word) : (widest){};
    for (size_t i = 0; i < r.inner.count; i++) {
      if (job == job_gather) source = xnn_at(from, r.offsets[i]);
      if (job == job_fill && r.inner.from != 0) pattern = repeat_word(source, r.word);
      if (pieces != 0) {
        put(job == job_fill, piece, pattern, source, target, 0);
        if (pieces == 2) put(job == job_fill, piece, pattern, source, target, r.bytes - piece);
      } else if (job != job_fill && r.bytes >= LIBRARY_BYTES) {
        copy_long(target, source, r.bytes);
      } else {
        put_long(job == job_fill, r.word, pattern, source, target, r.bytes);
      }
      source = xnn_at(source, r.inner.from);
      target = xnn_at(target, r.inner.to);
    }
  }
}

XNN_INLINE void put_any_runs(const enum job job, struct runs r, const void* from, void* to) {
  if (r.bytes > 2 * WIDEST) {
    put_runs(job, WIDEST, 0, r, from, to);
    return;
  }
  // A return within the loop would take its body out of the unrolling, and leave the piece a variable.
  XNN_UNROLL for (int halvings = 0; halvings <= __builtin_ctz(WIDEST); halvings++) {
    const size_t piece = WIDEST >> halvings;
    if (r.bytes == piece) put_runs(job, piece, 1, r, from, to);
    if (r.bytes > piece && r.bytes < 2 * piece + (piece == WIDEST)) put_runs(job, piece, 2, r, from, to);
  }
}

static void copy_single(const struct xnn_copy* copy, const void* from, void* to) {
  put_any_runs(job_copy, (struct runs){.bytes = copy->run, .inner.count = 1, .outer.count = 1}, from, to);
}

static void copy_runs(const struct xnn_copy* copy, const void* from, void* to) {
  const struct runs r = {.bytes = copy->run, .inner = copy->axes[0], .outer = copy->axes[1]};
  const struct xnn_copy_axis last = copy->axes[2];
  for (size_t k = 0; k < last.count; k++) {
    put_any_runs(job_copy, r, xnn_at(from, k * last.from), xnn_at(to, k * last.to));
  }
}

static void fill_runs(const struct xnn_copy* copy, const void* from, void* to) {
  const struct runs r = {copy->run * copy->axes[0].count, copy->run, copy->axes[1], copy->axes[2], nullptr};
  put_any_runs(job_fill, r, from, to);
}

static void gather_runs(size_t run, size_t count, const size_t* offsets, const void* from, void* to, size_t to_stride) {
  const struct runs r = {.bytes = run, .inner = {count, 0, to_stride}, .outer.count = 1, .offsets = offsets};
  put_any_runs(job_gather, r, from, to);
}

XNN_KERNELS(copy) = {.single = copy_single, .runs = copy_runs, .fill = fill_runs, .gather = gather_runs};
