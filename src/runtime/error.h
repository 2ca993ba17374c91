// Failures: a status for the caller, and a message for xnn_last_error.
#ifndef XNN_RUNTIME_ERROR_H_
#define XNN_RUNTIME_ERROR_H_

#include "xnn.h"

#define XNN_MAX_ERROR_LENGTH 512

// Sets this thread's message. An argument may be xnn_last_error() itself.
void xnn_set_error(const char* format, ...) __attribute__((cold, format(printf, 1, 2)));

#define XNN_FAIL(status, ...) (xnn_set_error(__VA_ARGS__), (status))

// Returns from the caller if the call fails.
#define XNN_TRY(call)                                \
  do {                                               \
    const xnn_result tried_result = (call);          \
    if (tried_result != xnn_ok) return tried_result; \
  } while (0)

// Each returns from the caller, with a message that names the field, unless the condition holds.
#define XNN_REQUIRE(condition, ...) XNN_TRY((condition) ? xnn_ok : XNN_FAIL(xnn_invalid_argument, __VA_ARGS__))
#define XNN_SUPPORT(condition, ...) XNN_TRY((condition) ? xnn_ok : XNN_FAIL(xnn_unsupported, __VA_ARGS__))

// Returns from the caller if an allocation, which sets its own message, gave NULL.
#define XNN_ALLOCATED(pointer) XNN_TRY((pointer) != nullptr ? xnn_ok : xnn_out_of_memory)

// Copies a struct that the caller was compiled with at `size` bytes into ours. Fields that it lacks are zero; fields
// that we lack must be.
xnn_result xnn_read_sized(const char* name, const void* theirs, size_t size, void* ours, size_t our_size);

#endif  // XNN_RUNTIME_ERROR_H_
