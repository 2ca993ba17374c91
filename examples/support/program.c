#include "examples/support/program.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", program_invocation_short_name);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

void check(xnn_result result) {
  if (result != xnn_ok) fail("%s", xnn_last_error());
}

void* allocate(size_t count, size_t size) {
  void* memory = calloc(count ? count : 1, size);
  if (!memory) fail("out of memory");
  return memory;
}

char* format_text(const char* format, ...) {
  char* text;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&text, format, arguments) < 0) fail("out of memory");
  va_end(arguments);
  return text;
}

char* read_file(const char* path, size_t* size) {
  struct stat status;
  FILE* file = fopen(path, "rb");
  if (!file || fstat(fileno(file), &status) != 0) fail("%s: %s", path, strerror(errno));
  char* contents = allocate(status.st_size, 1);
  *size = fread(contents, 1, status.st_size, file);
  if (ferror(file)) fail("%s: %s", path, strerror(errno));
  fclose(file);
  return contents;
}

double seconds_now() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}
