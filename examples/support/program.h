// What every example needs. An example has no use for a failure, so each of these ends the program on one.
#ifndef XNN_EXAMPLES_SUPPORT_PROGRAM_H_
#define XNN_EXAMPLES_SUPPORT_PROGRAM_H_

#include <stddef.h>

#include "xnn.h"

// Prints one line and exits with status 1.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

void check(xnn_result result);

// Zeroed memory.
void* allocate(size_t count, size_t size);

// The caller frees the text.
[[gnu::format(printf, 1, 2)]] char* format_text(const char* format, ...);

// The caller frees the contents.
char* read_file(const char* path, size_t* size);

double seconds_now();

#endif  // XNN_EXAMPLES_SUPPORT_PROGRAM_H_
