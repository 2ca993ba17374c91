// Assigns memory by walking the steps as a run would. The arena is a row of slots, each holding one tensor at a time.
//
// A tensor lies in the middle of its slot. Threads split each tensor in the same proportions, so a cache line then
// mostly stays with one core from tenant to tenant; taking a line from another core costs far more than a plain miss.
#include "src/graph/passes.h"

#define SLOTS_TO_TRY 32  // Bounds the time on very wide graphs.
#define MOST_WASTE 16    // A small tensor leaves a slot this many times its size to larger ones.

// A load waits for an earlier store whose address agrees in the low 12 bits, so large slots are centred on different
// places within a page.
#define PAGE_BYTES 4096
#define STAGGER_BYTES (25 * XNN_CACHE_LINE)

struct xnn_slot {
  struct xnn_slot* next;   // Of all slots.
  struct xnn_slot* older;  // Of the free ones, latest first.
  size_t capacity, tenant_bytes;
  size_t middle;
};

struct arena {
  struct xnn_net* net;
  struct xnn_slot *slots, *free;
};

static void release(struct arena* arena, struct xnn_slot* slot) {
  slot->older = arena->free;
  arena->free = slot;
}

// Lower is better: a tenant of the same size, then a slot that is large enough, then the one that grows least.
static size_t reluctance(const struct xnn_slot* slot, size_t bytes) {
  if (slot->tenant_bytes == bytes) return 0;
  if (slot->capacity < bytes) return 1 + bytes - slot->capacity;
  return slot->capacity / MOST_WASTE <= xnn_max(bytes, PAGE_BYTES) ? 1 : SIZE_MAX;
}

// Of equally good slots it takes the one freed last, which is the likeliest to be in the cache.
static struct xnn_slot* allocate(struct arena* arena, size_t bytes) {
  struct xnn_slot **best = nullptr, **link = &arena->free, *slot;
  for (size_t tried = 0, least = SIZE_MAX; *link != nullptr && tried < SLOTS_TO_TRY; tried++, link = &(*link)->older) {
    if (reluctance(*link, bytes) >= least) continue;
    least = reluctance(*link, bytes);
    best = link;
  }
  if (best != nullptr) {
    slot = *best;
    *best = slot->older;
  } else {
    slot = xnn_net_copy(arena->net, &(struct xnn_slot){.next = arena->slots}, sizeof *slot);
    if (slot == nullptr) return nullptr;
    arena->slots = slot;
  }
  slot->tenant_bytes = bytes;
  slot->capacity = xnn_max(slot->capacity, bytes);
  return slot;
}

// The input whose memory the output can take over, or NULL.
static struct xnn_value* overwritable_input(const struct xnn_node* node, size_t step) {
  const uint32_t in_place = node->op->plan.in_place;
  const struct xnn_value* output = node->output;
  if (output->base != nullptr || node->input_count > 32) return nullptr;
  for (size_t i = 0; i < node->input_count; i++) {
    struct xnn_value* root = xnn_root(node->inputs[i]);
    bool suits = root->slot != nullptr && root->last_step == step && xnn_value_bytes(root) == xnn_value_bytes(output);
    for (size_t j = 0; suits && j < node->input_count; j++) {
      struct xnn_value* input = node->inputs[j];
      suits = xnn_root(input) != root || ((in_place >> j & 1) && xnn_value_bytes(input) == xnn_value_bytes(output) &&
                                          xnn_elements(&input->tensor) == xnn_elements(&output->tensor));
    }
    if (suits) return root;
  }
  return nullptr;
}

static void release_if_dead(struct arena* arena, struct xnn_value* value, size_t step) {
  struct xnn_value* root = xnn_root(value);
  if (root->slot == nullptr || root->last_step != step) return;
  release(arena, root->slot);
  root->last_step = SIZE_MAX;
}

static xnn_result assign_step(struct arena* arena, struct xnn_node* node, size_t step) {
  struct xnn_value* output = xnn_root(node->output);
  if (output->port == nullptr && output->slot == nullptr) {
    struct xnn_value* reused = overwritable_input(node, step);
    XNN_ALLOCATED(output->slot = reused != nullptr ? reused->slot : allocate(arena, xnn_value_bytes(output)));
    if (reused != nullptr) reused->last_step = SIZE_MAX;
  }
  if (node->op->plan.workspace_size != 0) {
    XNN_ALLOCATED(node->workspace = allocate(arena, xnn_min(node->op->plan.workspace_size, SIZE_MAX / 2)));
    release(arena, node->workspace);
  }
  for (size_t i = node->input_count; i-- > 0;) release_if_dead(arena, node->inputs[i], step);
  release_if_dead(arena, output, step);
  return xnn_ok;
}

static size_t half_of(size_t bytes) { return xnn_round_up(xnn_ceil_div(bytes, 2), XNN_CACHE_LINE); }

xnn_result xnn_assign_arena(struct xnn_net* net, size_t* bytes) {
  xnn_mark_last_steps(net);
  struct arena arena = {.net = net};
  size_t step = 0, stagger = 0;
  for (struct xnn_node* node = net->first; node != nullptr; node = node->next)
    XNN_TRY(assign_step(&arena, node, step++));
  *bytes = 0;
  for (struct xnn_slot* slot = arena.slots; slot != nullptr; slot = slot->next) {
    slot->middle = xnn_plus(*bytes, half_of(slot->capacity));
    if (slot->capacity >= 4 * PAGE_BYTES) {
      slot->middle = xnn_plus(slot->middle, (stagger - slot->middle) % PAGE_BYTES);
      stagger += STAGGER_BYTES;
    }
    *bytes = xnn_plus(slot->middle, half_of(slot->capacity));
  }
  return xnn_ok;
}

void* xnn_slot_address(void* arena, const struct xnn_slot* slot, size_t bytes) {
  return slot != nullptr ? xnn_at(arena, slot->middle - half_of(bytes)) : arena;
}
