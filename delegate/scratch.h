// Memory that is allocated piece by piece and freed at once.
#ifndef XNN_DELEGATE_SCRATCH_H_
#define XNN_DELEGATE_SCRATCH_H_

#include <stdckdint.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

// Larger pieces are mapped. From malloc they would lie beneath the packed weights, and stay resident once freed.
enum { scratch_max_malloc = 16 << 10 };

struct scratch {
  struct scratch* next;
  size_t bytes;
  max_align_t data[];
};

// Zeroed memory, or NULL.
static inline void* scratch_allocate(struct scratch** scratch, size_t count, size_t size) {
  size_t bytes;
  if (ckd_mul(&bytes, count, size) || ckd_add(&bytes, bytes, sizeof **scratch)) {
    return nullptr;
  }
  struct scratch* piece = bytes <= scratch_max_malloc ? calloc(1, bytes)
                                                      : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (!piece || piece == MAP_FAILED) return nullptr;
  piece->next = *scratch;
  piece->bytes = bytes;
  *scratch = piece;
  return piece->data;
}

static inline void scratch_free(struct scratch* scratch) {
  while (scratch) {
    struct scratch* next = scratch->next;
    if (scratch->bytes <= scratch_max_malloc) {
      free(scratch);
    } else {
      munmap(scratch, scratch->bytes);
    }
    scratch = next;
  }
}

#endif  // XNN_DELEGATE_SCRATCH_H_
