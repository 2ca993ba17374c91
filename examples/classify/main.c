// Names what a photo shows, with a ResNet that was trained on ImageNet.
#include <cjson/cJSON.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/classify/photo.h"
#include "examples/classify/resnet.h"
#include "examples/support/program.h"
#include "examples/support/safetensors.h"
#include "xnn.h"

enum { TOP = 5, RUNS = 5 };

static cJSON* read_config(const char* folder) {
  size_t size;
  char* path = format_text("%s/config.json", folder);
  char* text = read_file(path, &size);
  cJSON* config = cJSON_ParseWithLength(text, size);
  if (!config) fail("%s: not JSON", path);
  free(text);
  free(path);
  return config;
}

static double best_latency(xnn_graph* graph, pthreadpool_t pool) {
  double best = INFINITY;
  for (int run = 0; run < RUNS; run++) {
    const double start = seconds_now();
    check(xnn_graph_run(graph, pool));
    best = fmin(best, seconds_now() - start);
  }
  return best;
}

static void softmax_in_place(float* values, size_t count) {
  xnn_operator* op;
  const struct xnn_tensor tensor = {.data = values, .rank = 1, .shape = {count}};
  check(xnn_create_softmax(&(struct xnn_softmax){}, &op));
  check(xnn_setup(op, &tensor, 1, &tensor));
  check(xnn_run(op, nullptr));
  xnn_destroy(op);
}

// A label comes from a downloaded file, so its control characters do not reach the terminal.
static void print_label(const cJSON* config, size_t index) {
  char* key = format_text("%zu", index);
  const char* label = cJSON_GetStringValue(cJSON_GetObjectItem(cJSON_GetObjectItem(config, "id2label"), key));
  for (const char* c = label ? label : key; *c; c++) putchar(iscntrl((unsigned char)*c) ? '?' : *c);
  putchar('\n');
  free(key);
}

static void print_top(const cJSON* config, float* scores, size_t classes) {
  softmax_in_place(scores, classes);
  for (size_t rank = 0; rank < TOP && rank < classes; rank++) {
    size_t best = 0;
    for (size_t i = 1; i < classes; i++) {
      if (scores[i] > scores[best]) best = i;
    }
    printf("%5.1f%%  ", 100 * scores[best]);
    print_label(config, best);
    scores[best] = -1;
  }
}

int main(int argc, char** argv) {
  const bool print_logits = argc == 4 && strcmp(argv[3], "--logits") == 0;
  if (argc != 3 && !print_logits) fail("usage: classify PHOTO MODEL_FOLDER [--logits]");
  float* image = load_photo(argv[1]);
  cJSON* config = read_config(argv[2]);
  pthreadpool_t pool = pthreadpool_create(0);

  struct safetensors* weights = safetensors_open(argv[2], "model.safetensors");
  const struct resnet resnet = resnet_create(config, weights, PHOTO_SIDE, pool);
  safetensors_close(weights);

  float* logits = allocate(resnet.classes, sizeof(float));
  check(xnn_graph_bind(resnet.graph, resnet.image, image));
  check(xnn_graph_bind(resnet.graph, resnet.logits, logits));
  if (print_logits) {
    check(xnn_graph_run(resnet.graph, pool));
    for (size_t i = 0; i < resnet.classes; i++) printf("%.9g\n", logits[i]);
  } else {
    const double latency = best_latency(resnet.graph, pool);
    print_top(config, logits, resnet.classes);
    printf("latency %.1f ms, threads %zu, instruction set %s\n", 1e3 * latency, pthreadpool_get_threads_count(pool),
           xnn_isa(nullptr));
  }

  free(logits);
  xnn_destroy_graph(resnet.graph);
  pthreadpool_destroy(pool);
  cJSON_Delete(config);
  free(image);
  return 0;
}
