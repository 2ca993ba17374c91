#include "src/runtime/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "src/params/common.h"

static thread_local char last_error[XNN_MAX_ERROR_LENGTH];

const char* xnn_last_error() { return last_error; }

const char* xnn_version() { return XNN_VERSION; }

void xnn_set_error(const char* format, ...) {
  char message[XNN_MAX_ERROR_LENGTH] = "";
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  memcpy(last_error, message, sizeof message);
}

xnn_result xnn_read_sized(const char* name, const void* theirs, size_t size, void* ours, size_t our_size) {
  XNN_REQUIRE(theirs != nullptr, "%s is NULL", name);
  for (size_t i = our_size; i < size; i++) {
    XNN_SUPPORT(((const char*)theirs)[i] == 0, "%s sets a field that is newer than xnn " XNN_VERSION, name);
  }
  memset(ours, 0, our_size);
  memcpy(ours, theirs, xnn_min(size, our_size));
  return xnn_ok;
}
