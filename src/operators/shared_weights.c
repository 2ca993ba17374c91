// Every operator in the process that packs the same bytes gets the same copy.
#include "src/operators/shared_weights.h"

#include <pthread.h>

#include "src/operators/weights_cache.h"
#include "src/runtime/cpu.h"

// A node of a digital search tree: at depth d, bit d of the name picks the child. Names are hashes, so it is balanced.
struct weights {
  struct weights* children[2];
  struct xnn_digest name;
  size_t references, size;
  const void* packed;  // NULL until it is complete.
  bool is_mapped;
  size_t packer;  // The generation of the process in which a thread is packing it, or 0.
};

struct xnn_weights_use {
  struct xnn_weights_use* next;
  struct weights* weights;
};

// The lock is never held while packing or allocating.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t packing_ended = PTHREAD_COND_INITIALIZER;
static struct weights* root;
static size_t generation = 1;

static void take_lock() { pthread_mutex_lock(&lock); }
static void release_lock() { pthread_mutex_unlock(&lock); }

// The threads that were packing or waiting do not exist in the child of a fork.
static void start_generation() {
  generation++;
  pthread_cond_init(&packing_ended, nullptr);
  release_lock();
}

static void watch_forks() { pthread_atfork(take_lock, release_lock, start_generation); }

// Where the weights of this name are, or would go.
static struct weights** find(struct xnn_digest name) {
  struct weights** place = &root;
  for (uint64_t path = name.low; *place != nullptr && memcmp(&(*place)->name, &name, sizeof name) != 0; path >>= 1) {
    place = &(*place)->children[path & 1];
  }
  return place;
}

// Any leaf below a node can take its place.
static void remove_from_tree(struct weights* weights) {
  struct weights **place = find(weights->name), **last = place;
  while ((*last)->children[0] != nullptr || (*last)->children[1] != nullptr) {
    last = &(*last)->children[(*last)->children[0] == nullptr];
  }
  struct weights* leaf = *last;
  *last = nullptr;
  if (leaf == weights) return;
  memcpy(leaf->children, weights->children, sizeof leaf->children);
  *place = leaf;
}

static struct xnn_digest digest_text(const xnn_context* context, const char* text) {
  return context->kernels->hash->digest(text, text != nullptr ? strlen(text) : 0);
}

// Of all that decides the packed bytes.
static struct xnn_digest key_of(const xnn_context* context, const struct xnn_packing* packing) {
  const struct xnn_hash_kernels* hash = context->kernels->hash;
  const struct xnn_cpu* cpu = xnn_cpu();
  struct {
    struct xnn_digest isa, format, sources[XNN_MAX_WEIGHT_SOURCES];
    uint64_t size, precision, l1_bytes, l2_bytes;
  } parts = {.isa = digest_text(context, context->kernels->isa),
             .format = digest_text(context, packing->format),
             .size = packing->size,
             .precision = context->precision,
             .l1_bytes = cpu->l1_bytes,
             .l2_bytes = cpu->l2_bytes};
  for (size_t i = 0; i < XNN_MAX_WEIGHT_SOURCES; i++) {
    if (packing->sources[i].data != nullptr) {
      parts.sources[i] = hash->digest(packing->sources[i].data, packing->sources[i].size);
    }
  }
  return hash->digest(&parts, sizeof parts);
}

// Memory is shared only by those with the same allocator, and each cache folder gets filled.
static struct xnn_digest name_of(const xnn_context* context, struct xnn_digest key) {
  const struct {
    struct xnn_digest key, folder;
    struct xnn_memory_hooks memory;
  } parts = {key, digest_text(context, context->cache_dir), context->memory};
  return context->kernels->hash->digest(&parts, sizeof parts);
}

// NULL if there is no memory.
static const void* produce(const xnn_context* context, const struct xnn_packing* packing, struct xnn_digest key,
                           bool* is_mapped) {
  const bool is_cached = context->cache_dir != nullptr, is_small = packing->size < XNN_SMALLEST_MAPPED_WEIGHTS;
  const void* mapped = is_cached && !is_small ? xnn_map_cached(context, key, packing->size) : nullptr;
  *is_mapped = mapped != nullptr;
  if (*is_mapped) return mapped;
  void* packed = xnn_obtain(context, packing->size);
  if (packed == nullptr || (is_cached && is_small && xnn_read_cached(context, key, packed, packing->size)))
    return packed;
  xnn_prefault(context, packed, packing->size);
  packing->pack(packing->state, packed);
  if (is_cached) xnn_write_cached(context, key, packed, packing->size);
  return packed;
}

// Takes a reference to the weights with the name of `fresh`, which joins the tree if there are none. Returns once they
// are complete, or are this thread's to pack.
static struct weights* join(struct weights* fresh, bool* must_pack) {
  static pthread_once_t first_use = PTHREAD_ONCE_INIT;
  pthread_once(&first_use, watch_forks);
  take_lock();
  struct weights** place = find(fresh->name);
  if (*place == nullptr) *place = fresh;
  struct weights* weights = *place;
  weights->references++;
  while (weights->packer == generation) pthread_cond_wait(&packing_ended, &lock);
  *must_pack = weights->packed == nullptr;
  if (*must_pack) weights->packer = generation;
  release_lock();
  return weights;
}

xnn_result xnn_acquire_weights(xnn_operator* op, const struct xnn_packing* packing, const void** packed) {
  const xnn_context* context = op->context;
  XNN_TRY(xnn_check_allocation(packing->size));  // Before reading sources of a size that cannot be.
  struct xnn_weights_use* use = xnn_heap_untouched(&op->heap, 1, sizeof *use);
  XNN_ALLOCATED(use);
  struct weights* fresh = xnn_obtain(context, sizeof *fresh);
  XNN_ALLOCATED(fresh);
  const struct xnn_digest key = key_of(context, packing);
  *fresh = (struct weights){.name = name_of(context, key), .size = packing->size};
  bool must_pack;
  struct weights* weights = join(fresh, &must_pack);
  if (weights != fresh) xnn_release(context, fresh);
  *use = (struct xnn_weights_use){op->weights, weights};
  op->weights = use;

  *packed = must_pack ? produce(context, packing, key, &weights->is_mapped) : weights->packed;
  if (must_pack) {
    take_lock();
    weights->packed = *packed;
    weights->packer = 0;
    pthread_cond_broadcast(&packing_ended);
    release_lock();
  }
  XNN_ALLOCATED(*packed);
  return xnn_ok;
}

size_t xnn_weights_bytes(const xnn_operator* op) {
  size_t bytes = 0;
  for (const struct xnn_weights_use* use = op->weights; use != nullptr; use = use->next) bytes += use->weights->size;
  return bytes;
}

void xnn_drop_weights(xnn_operator* op) {
  for (; op->weights != nullptr; op->weights = op->weights->next) {
    struct weights* weights = op->weights->weights;
    take_lock();
    const bool is_last = --weights->references == 0;
    if (is_last) remove_from_tree(weights);
    release_lock();
    if (!is_last) continue;
    if (weights->is_mapped && weights->packed != nullptr) {
      xnn_unmap_cached(weights->packed, weights->size);
    } else {
      xnn_release(op->context, (void*)weights->packed);
    }
    xnn_release(op->context, weights);
  }
}
