#include "src/runtime/context.h"

#include "src/runtime/cpu.h"
#include "src/runtime/error.h"
#include "src/runtime/memory.h"

xnn_result xnn_create_context_sized(const struct xnn_options* given, size_t size, xnn_context** context) {
  XNN_REQUIRE(context != nullptr, "context is NULL");
  *context = nullptr;
  struct xnn_options options;
  XNN_TRY(xnn_read_sized("options", given, size, &options, sizeof options));
  XNN_REQUIRE((unsigned)options.precision <= xnn_precision_f16, "precision is unknown: %u", options.precision);
  XNN_REQUIRE((unsigned)options.jit <= xnn_jit_always, "jit is unknown: %u", options.jit);
  XNN_REQUIRE((options.memory.allocate == nullptr) == (options.memory.release == nullptr),
              "memory needs both allocate and release, or neither");

  xnn_context value = {.precision = options.precision, .jit = options.jit, .memory = options.memory, .references = 1};
  XNN_TRY(xnn_choose_kernels(options.max_isa, &value.kernels));
  const size_t path_length = options.cache_dir != nullptr ? strlen(options.cache_dir) : 0;
  xnn_context* created = xnn_obtain(&value, sizeof value + path_length + 1);
  XNN_ALLOCATED(created);
  if (path_length != 0) value.cache_dir = memcpy(created + 1, options.cache_dir, path_length + 1);
  *created = value;
  *context = created;
  return xnn_ok;
}

xnn_result xnn_retain_context(const xnn_context* context, xnn_context** retained) {
  if (context == nullptr) return xnn_create_context(&(struct xnn_options){}, retained);
  *retained = (xnn_context*)context;
  __atomic_fetch_add(&(*retained)->references, 1, __ATOMIC_RELAXED);
  return xnn_ok;
}

void xnn_destroy_context(xnn_context* context) {
  if (context != nullptr && __atomic_sub_fetch(&context->references, 1, __ATOMIC_ACQ_REL) == 0) {
    xnn_release(context, context);
  }
}

const char* xnn_isa(const xnn_context* context) {
  if (context != nullptr) return context->kernels->isa;
  const struct xnn_kernels* kernels;
  return xnn_choose_kernels(nullptr, &kernels) == xnn_ok ? kernels->isa : nullptr;
}
