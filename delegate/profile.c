// The option `profile`.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "delegate/delegate.h"

static double now() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Warms the graph up for 50 ms, and counts the runs that fit, so that a table takes about as long again.
static size_t warm_up(xnn_graph* graph, pthreadpool_t pool) {
  const double end = now() + 0.05;
  size_t runs = 1;
  while (xnn_graph_run(graph, pool) == xnn_ok && now() < end && runs < 1000) runs++;
  return runs + 2;
}

// Tables follow one another in one file. A trace is one JSON document, so later ones go to NAME.1.json and so on.
static FILE* open_profile(const char* path, bool trace, size_t number) {
  if (!trace || !number) return fopen(path, number ? "a" : "w");
  char* numbered;
  if (asprintf(&numbered, "%.*s.%zu.json", (int)(strlen(path) - strlen(".json")), path, number) < 0) return nullptr;
  FILE* file = fopen(numbered, "w");
  free(numbered);
  return file;
}

bool xnn_write_profile(struct tflite_context* context, struct delegate* delegate, xnn_graph* graph,
                       pthreadpool_t pool) {
  const char* extension = strrchr(delegate->profile_path, '.');
  const bool trace = extension && !strcmp(extension, ".json");
  const size_t runs = warm_up(graph, pool);
  const char* text;
  if (xnn_graph_profile(graph, pool, trace ? 3 : runs, trace ? xnn_profile_trace : xnn_profile_table, &text)) {
    context->report_error(context, "xnn: %s", xnn_last_error());
    return false;
  }
  FILE* file = open_profile(delegate->profile_path, trace, delegate->profiles_written++);
  const bool written = file && fputs(text, file) >= 0;
  if (file && !fclose(file) && written) return true;
  context->report_error(context, "xnn: profile: cannot write %s: %s", delegate->profile_path, strerror(errno));
  return false;
}
