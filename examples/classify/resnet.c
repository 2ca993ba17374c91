#include "examples/classify/resnet.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/support/program.h"

enum { MAX_NAME = 160 };
static const float BATCH_NORM_EPSILON = 1e-5f;

struct builder {
  xnn_graph* graph;
  struct safetensors* weights;
};

static xnn_id define(const struct builder* b, struct xnn_graph_value value) {
  xnn_id id;
  check(xnn_graph_define(b->graph, &value, &id));
  return id;
}

static xnn_id define_inner(const struct builder* b) {
  return define(b, (struct xnn_graph_value){.role = xnn_role_inner});
}

static const char* join(char name[MAX_NAME], const char* prefix, const char* suffix) {
  if (snprintf(name, MAX_NAME, "%s.%s", prefix, suffix) >= MAX_NAME) fail("%s: the name is too long", prefix);
  return name;
}

static bool has_convolution(const struct builder* b, const char* prefix) {
  char name[MAX_NAME];
  return safetensors_has(b->weights, join(name, prefix, "convolution.weight"));
}

// Folds batch normalisation into the filter, which goes from PyTorch's OIHW to OHWI. Returns the bias.
static const float* fold_normalization(const struct builder* b, const char* prefix, const struct xnn_tensor* filter) {
  char name[MAX_NAME];
  const size_t outputs = filter->shape[0], inputs = filter->shape[1], taps = filter->shape[2] * filter->shape[3];
  const float* mean = safetensors_vector(b->weights, join(name, prefix, "normalization.running_mean"), outputs);
  const float* variance = safetensors_vector(b->weights, join(name, prefix, "normalization.running_var"), outputs);
  const float* gain = safetensors_vector(b->weights, join(name, prefix, "normalization.weight"), outputs);
  float* bias = safetensors_vector(b->weights, join(name, prefix, "normalization.bias"), outputs);

  float* original = allocate(inputs * taps, sizeof(float));
  for (size_t o = 0; o < outputs; o++) {
    const float scale = gain[o] / sqrtf(variance[o] + BATCH_NORM_EPSILON);
    float* row = (float*)filter->data + o * inputs * taps;
    memcpy(original, row, inputs * taps * sizeof(float));
    for (size_t tap = 0; tap < taps; tap++) {
      for (size_t i = 0; i < inputs; i++) row[tap * inputs + i] = scale * original[i * taps + tap];
    }
    bias[o] -= scale * mean[o];
  }
  free(original);
  return bias;
}

static xnn_id add_convolution(const struct builder* b, const char* prefix, xnn_id input, size_t stride, bool relu) {
  char name[MAX_NAME];
  const struct xnn_tensor filter = safetensors_get(b->weights, join(name, prefix, "convolution.weight"), xnn_f32, 4);
  const size_t height = filter.shape[2], width = filter.shape[3];
  const struct xnn_convolution convolution = {
      .kernel = {height, width},
      .stride = {stride, stride},
      .pad_before = {height / 2, width / 2},
      .pad_after = {height / 2, width / 2},
      .input_channels = filter.shape[1],
      .output_channels = filter.shape[0],
      .weights = filter.data,
      .bias = fold_normalization(b, prefix, &filter),
      .activation = {.enabled = relu, .min = 0, .max = INFINITY},
  };
  const xnn_id output = define_inner(b);
  check(xnn_graph_add_convolution(b->graph, &convolution, &input, 1, output));
  return output;
}

static xnn_id add_pooling(const struct builder* b, struct xnn_pooling pooling, xnn_id input) {
  const xnn_id output = define_inner(b);
  check(xnn_graph_add_pooling(b->graph, &pooling, &input, 1, output));
  return output;
}

// Two convolutions, or a bottleneck of three, plus the input. The graph fuses the sum into the last convolution.
static xnn_id add_block(const struct builder* b, const char* block, xnn_id input, size_t stride, bool stride_first) {
  char name[MAX_NAME];
  xnn_id terms[2] = {input, input};
  if (has_convolution(b, join(name, block, "shortcut"))) terms[0] = add_convolution(b, name, input, stride, false);
  const bool bottleneck = has_convolution(b, join(name, block, "layer.2"));
  stride_first |= !bottleneck;
  terms[1] = add_convolution(b, join(name, block, "layer.0"), input, stride_first ? stride : 1, true);
  terms[1] = add_convolution(b, join(name, block, "layer.1"), terms[1], stride_first ? 1 : stride, bottleneck);
  if (bottleneck) terms[1] = add_convolution(b, join(name, block, "layer.2"), terms[1], 1, false);

  const struct xnn_binary sum = {.function = xnn_fn_add, .activation = xnn_clamp(0, INFINITY)};
  const xnn_id output = define_inner(b);
  check(xnn_graph_add_binary(b->graph, &sum, terms, 2, output));
  return output;
}

static xnn_id add_stages(const struct builder* b, const cJSON* config, xnn_id value) {
  const cJSON* depths = cJSON_GetObjectItem(config, "depths");
  const bool halve_first_stage = cJSON_IsTrue(cJSON_GetObjectItem(config, "downsample_in_first_stage"));
  const bool stride_first = cJSON_IsTrue(cJSON_GetObjectItem(config, "downsample_in_bottleneck"));
  if (cJSON_GetArraySize(depths) == 0) fail("config.json: depths must list the blocks of each stage");
  for (int stage = 0; stage < cJSON_GetArraySize(depths); stage++) {
    const cJSON* depth = cJSON_GetArrayItem(depths, stage);
    if (!cJSON_IsNumber(depth) || depth->valueint < 1) fail("config.json: depths[%d] must be a positive number", stage);
    for (int layer = 0; layer < depth->valueint; layer++) {
      char block[MAX_NAME];
      snprintf(block, sizeof block, "resnet.encoder.stages.%d.layers.%d", stage, layer);
      value = add_block(b, block, value, layer == 0 && (stage > 0 || halve_first_stage) ? 2 : 1, stride_first);
    }
  }
  return value;
}

static void add_classifier(const struct builder* b, xnn_id features, struct resnet* resnet) {
  const struct xnn_tensor matrix = safetensors_get(b->weights, "classifier.1.weight", xnn_f32, 2);
  resnet->classes = matrix.shape[0];
  resnet->logits = define(b, (struct xnn_graph_value){.role = xnn_role_output, .name = "logits"});
  const struct xnn_fully_connected classifier = {
      .input_channels = matrix.shape[1],
      .output_channels = resnet->classes,
      .weights = matrix.data,
      .bias = safetensors_vector(b->weights, "classifier.1.bias", resnet->classes),
  };
  const xnn_id means = add_pooling(b, (struct xnn_pooling){.function = xnn_pool_average}, features);
  check(xnn_graph_add_fully_connected(b->graph, &classifier, &means, 1, resnet->logits));
}

static void require(const cJSON* config, const char* key, const char* wanted) {
  const char* found = cJSON_GetStringValue(cJSON_GetObjectItem(config, key));
  if (!found || strcmp(found, wanted) != 0) fail("config.json: %s must be \"%s\"", key, wanted);
}

struct resnet resnet_create(const cJSON* config, struct safetensors* weights, size_t side, pthreadpool_t pool) {
  require(config, "model_type", "resnet");
  require(config, "hidden_act", "relu");
  struct resnet resnet;
  check(xnn_create_graph(nullptr, &resnet.graph));
  const struct builder b = {resnet.graph, weights};
  const struct xnn_tensor image = {.rank = 4, .shape = {1, side, side, 3}};
  resnet.image = define(&b, (struct xnn_graph_value){.role = xnn_role_input, .tensor = image, .name = "image"});

  const struct xnn_pooling halve = {
      .function = xnn_pool_max, .kernel = {3, 3}, .stride = {2, 2}, .pad_before = {1, 1}, .pad_after = {1, 1}};
  const xnn_id stem = add_pooling(&b, halve, add_convolution(&b, "resnet.embedder.embedder", resnet.image, 2, true));
  add_classifier(&b, add_stages(&b, config, stem), &resnet);
  check(xnn_graph_compile(resnet.graph, pool));
  return resnet;
}
