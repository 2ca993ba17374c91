// Stands between the delegate and the allocator, by the linker's --wrap. For one thread.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// The test reads and writes these.
__attribute__((visibility("default"))) long allocations_until_failure = -1, live_allocations;

// NOLINTBEGIN(bugprone-reserved-identifier)
void* __real_aligned_alloc(size_t alignment, size_t size);
void* __real_calloc(size_t count, size_t size);
void* __real_malloc(size_t size);
void __real_free(void* memory);
void* __real_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void* address, size_t size);
char* __real_strdup(const char* text);

static bool fails() { return allocations_until_failure-- == 0; }

static void* counted(void* memory) {
  live_allocations += memory != nullptr;
  return memory;
}

void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  return fails() ? nullptr : counted(__real_aligned_alloc(alignment, size));
}

void* __wrap_calloc(size_t count, size_t size) { return fails() ? nullptr : counted(__real_calloc(count, size)); }

char* __wrap_strdup(const char* text) { return fails() ? nullptr : counted(__real_strdup(text)); }

// Without the JIT, only the shapes that the host takes over come from malloc.
void* __wrap_malloc(size_t size) { return fails() ? nullptr : __real_malloc(size); }

void __wrap_free(void* memory) {
  live_allocations -= memory != nullptr;
  __real_free(memory);
}

void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  void* memory = fails() ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
  live_allocations += memory != MAP_FAILED;
  return memory;
}

int __wrap_munmap(void* address, size_t size) {
  live_allocations--;
  return __real_munmap(address, size);
}
// NOLINTEND(bugprone-reserved-identifier)
