#include "src/jit/code.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define BUCKETS 509
#define LEAD XNN_CACHE_LINE  // A sanitized caller reads the bytes before a function.

struct shared_code {
  struct shared_code* next;
  char* code;
  size_t size, users;
};

struct xnn_code_use {
  struct xnn_code_use* next;
  struct shared_code* shared;
};

static pthread_once_t fork_handlers = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct shared_code* by_size[BUCKETS];
static bool denied;  // Asking again would only fill the system's audit log.

static void lock() { pthread_mutex_lock(&mutex); }
static void unlock() { pthread_mutex_unlock(&mutex); }
static void hold_across_fork() { pthread_atfork(lock, unlock, unlock); }

static struct shared_code* map(const void* code, size_t size) {
  struct shared_code* shared = malloc(sizeof *shared);
  char* pages = mmap(nullptr, LEAD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (shared != nullptr && pages != MAP_FAILED) {
    memcpy(pages + LEAD, code, size);
    __builtin___clear_cache(pages, pages + LEAD + size);
    if (mprotect(pages, LEAD + size, PROT_READ | PROT_EXEC) == 0) {
      *shared = (struct shared_code){by_size[size % BUCKETS], pages + LEAD, size, 0};
      return by_size[size % BUCKETS] = shared;
    }
    denied = errno != ENOMEM;
  }
  if (pages != MAP_FAILED) munmap(pages, LEAD + size);
  free(shared);
  return nullptr;
}

const void* xnn_acquire_code(struct xnn_code_uses* uses, struct xnn_heap* heap, const void* code, size_t size) {
  struct xnn_code_use* use = xnn_heap_untouched(heap, 1, sizeof *use);
  if (use == nullptr) return nullptr;
  pthread_once(&fork_handlers, hold_across_fork);
  lock();
  struct shared_code* shared = by_size[size % BUCKETS];
  while (shared != nullptr && (shared->size != size || memcmp(shared->code, code, size) != 0)) shared = shared->next;
  if (shared == nullptr && !denied) shared = map(code, size);
  if (shared != nullptr) shared->users++;
  unlock();
  if (shared == nullptr) return nullptr;
  *use = (struct xnn_code_use){uses->first, shared};
  uses->first = use;
  return shared->code;
}

void xnn_release_code(struct xnn_code_uses* uses) {
  for (; uses->first != nullptr; uses->first = uses->first->next) {
    struct shared_code* shared = uses->first->shared;
    lock();
    if (--shared->users == 0) {
      struct shared_code** link = &by_size[shared->size % BUCKETS];
      while (*link != shared) link = &(*link)->next;
      *link = shared->next;
      munmap(shared->code - LEAD, LEAD + shared->size);
      free(shared);
    }
    unlock();
  }
}
