#include "src/runtime/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/runtime/context.h"
#include "src/runtime/error.h"

#define MAX_ALLOCATION ((size_t)1 << 46)
#define SMALLEST_PREFAULT 16384

struct xnn_heap_block {
  alignas(XNN_CACHE_LINE) struct xnn_heap_block* next;
};

static xnn_result refuse(size_t size) {
  return XNN_FAIL(xnn_out_of_memory, "out of memory: %zu bytes were needed", size);
}

xnn_result xnn_check_allocation(size_t size) { return size <= MAX_ALLOCATION ? xnn_ok : refuse(size); }

void* xnn_obtain(const xnn_context* context, size_t size) {
  if (xnn_check_allocation(size) != xnn_ok) return nullptr;
  const size_t lines = xnn_round_up(xnn_or_one(size), XNN_CACHE_LINE);
  const struct xnn_memory_hooks* hooks = &context->memory;
  void* memory =
      hooks->allocate != nullptr ? hooks->allocate(hooks->user, lines) : aligned_alloc(XNN_CACHE_LINE, lines);
  if (memory == nullptr) refuse(size);
  return memory;
}

void xnn_prefault(const xnn_context* context, void* memory, size_t size) {
  if (size < SMALLEST_PREFAULT || context->memory.allocate != nullptr) return;
  const size_t lead = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
  madvise(xnn_at(memory, -lead), lead + size, MADV_POPULATE_WRITE);  // A kernel that lacks this faults as usual.
}

void xnn_release(const xnn_context* context, void* memory) {
  if (context->memory.release == nullptr) {
    free(memory);
  } else if (memory != nullptr) {
    context->memory.release(context->memory.user, memory);
  }
}

void* xnn_heap_untouched(struct xnn_heap* heap, size_t count, size_t size) {
  const size_t bytes = xnn_plus(xnn_times(count, size), sizeof(struct xnn_heap_block));
  struct xnn_heap_block* block = xnn_obtain(heap->context, bytes);
  if (block == nullptr) return nullptr;
  block->next = heap->blocks;
  heap->blocks = block;
  heap->bytes += bytes;
  return block + 1;
}

void* xnn_heap_zeroed(struct xnn_heap* heap, size_t count, size_t size) {
  void* memory = xnn_heap_untouched(heap, count, size);
  return memory != nullptr ? memset(memory, 0, count * size) : nullptr;
}

void* xnn_heap_copy(struct xnn_heap* heap, const void* data, size_t count, size_t size) {
  void* memory = xnn_heap_untouched(heap, count, size);
  return memory != nullptr && count * size != 0 ? memcpy(memory, data, count * size) : memory;
}

void xnn_heap_clear(struct xnn_heap* heap) {
  while (heap->blocks != nullptr) {
    struct xnn_heap_block* block = heap->blocks;
    heap->blocks = block->next;
    xnn_release(heap->context, block);
  }
  heap->bytes = 0;
}
