#include "examples/digits/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "examples/support/program.h"

enum { MAX_LAYERS = 8 };

struct network {
  uint8_t pixels[DIGIT_PIXELS];
  size_t layer_count;
  xnn_operator* layers[MAX_LAYERS];
  void* outputs[MAX_LAYERS];
  // What the last layer so far gives, and the next one takes.
  struct xnn_tensor tensor;
  struct xnn_format format;
};

// What a convolution or a fully connected layer needs from the model, in the network's type.
struct parameters {
  size_t output_channels;
  void* weights;
  void* bias;
  float* scales;
  struct xnn_weight_format weight_format;
  struct xnn_format output;
};

static size_t element_count(const struct xnn_tensor* tensor) {
  size_t count = 1;
  for (size_t axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
  return count;
}

// Spreads the 256 steps of an int8 over a range, with zero on one of them.
static struct xnn_format int8_format(float min, float max) {
  min = fminf(min, 0);
  const float scale = (max - min) / 255;
  return (struct xnn_format){xnn_i8, scale, -128 - (int32_t)lrintf(min / scale)};
}

// Weights are symmetric, with a scale per output channel. A bias is in units of input scale times weight scale.
static void quantise(const float* weights, const float* bias, size_t inputs, float input_scale, struct parameters* p) {
  for (size_t channel = 0; channel < p->output_channels; channel++) {
    const float* row = weights + channel * inputs;
    int8_t* quantised = (int8_t*)p->weights + channel * inputs;
    float largest = 1e-6f;
    for (size_t i = 0; i < inputs; i++) largest = fmaxf(largest, fabsf(row[i]));
    const float scale = p->scales[channel] = largest / 127;
    for (size_t i = 0; i < inputs; i++) quantised[i] = lrintf(row[i] / scale);
    ((int32_t*)p->bias)[channel] = lrintf(bias[channel] / (input_scale * scale));
  }
  p->weight_format = (struct xnn_weight_format){.type = xnn_i8, .scales = p->scales};
}

// The names of a layer's tensors in the model.
struct layer_names {
  const char *weight, *bias, *range;
};

static struct parameters load_parameters(const struct safetensors* model, struct layer_names names, size_t rank,
                                         size_t inputs, struct xnn_format input) {
  const struct xnn_tensor weights = safetensors_get(model, names.weight, xnn_f32, rank);
  const size_t channels = weights.shape[0];
  if (element_count(&weights) != channels * inputs) fail("%s does not fit the layer before it", names.weight);
  const float* bias = safetensors_vector(model, names.bias, channels);
  struct parameters p = {.output_channels = channels,
                         .weights = allocate(channels * inputs, sizeof(float)),
                         .bias = allocate(channels, sizeof(float)),
                         .scales = allocate(channels, sizeof(float))};
  if (input.type == xnn_i8) {
    const float* range = safetensors_vector(model, names.range, 2);
    p.output = int8_format(range[0], range[1]);
    quantise(weights.data, bias, inputs, input.scale, &p);
  } else {
    memcpy(p.weights, weights.data, channels * inputs * sizeof(float));
    memcpy(p.bias, bias, channels * sizeof(float));
  }
  return p;
}

// Create has packed its own copy by the time that this is called.
static void free_parameters(struct parameters* p) {
  free(p->weights);
  free(p->bias);
  free(p->scales);
}

// Gives the operator memory for its output, and sets it up on the output of the layer before.
static void append(struct network* network, xnn_operator* op, struct xnn_format format) {
  struct xnn_tensor output = {};
  check(xnn_output_shape(op, &network->tensor, 1, &output));
  output.data = allocate(element_count(&output), format.type == xnn_f32 ? sizeof(float) : 1);
  check(xnn_setup(op, &network->tensor, 1, &output));
  network->layers[network->layer_count] = op;
  network->outputs[network->layer_count++] = output.data;
  network->tensor = output;
  network->format = format;
}

static void add_conversion(struct network* network, struct xnn_format format) {
  xnn_operator* op;
  check(xnn_create_unary(&(struct xnn_unary){.input = network->format, .output = format}, &op));
  append(network, op, format);
}

static void add_convolution(struct network* network, const struct safetensors* model, struct layer_names names) {
  const size_t channels = network->tensor.shape[3];
  struct parameters p = load_parameters(model, names, 4, 3 * 3 * channels, network->format);
  const struct xnn_convolution convolution = {
      .input = network->format,
      .output = p.output,
      .kernel = {3, 3},
      .padding = xnn_padding_same,
      .input_channels = channels,
      .output_channels = p.output_channels,
      .weights = p.weights,
      .bias = p.bias,
      .weight_format = p.weight_format,
      .activation = xnn_clamp(0, INFINITY),
      .expected_size = {DIGIT_SIDE, DIGIT_SIDE},
  };
  xnn_operator* op;
  check(xnn_create_convolution(&convolution, &op));
  free_parameters(&p);
  append(network, op, p.output);
}

static void add_max_pooling(struct network* network) {
  const struct xnn_pooling pooling = {
      .input = network->format,
      .output = network->format,
      .function = xnn_pool_max,
      .kernel = {2, 2},
      .stride = {2, 2},
  };
  xnn_operator* op;
  check(xnn_create_pooling(&pooling, &op));
  append(network, op, network->format);
}

static void add_fully_connected(struct network* network, const struct safetensors* model, struct layer_names names) {
  // Flattening needs no operator: it is the same memory under another shape.
  const size_t inputs = element_count(&network->tensor);
  network->tensor = (struct xnn_tensor){.data = network->tensor.data, .rank = 2, .shape = {1, inputs}};
  struct parameters p = load_parameters(model, names, 2, inputs, network->format);
  const struct xnn_fully_connected fully_connected = {
      .input = network->format,
      .output = p.output,
      .input_channels = inputs,
      .output_channels = p.output_channels,
      .weights = p.weights,
      .bias = p.bias,
      .weight_format = p.weight_format,
      .expected_rows = 1,
  };
  xnn_operator* op;
  check(xnn_create_fully_connected(&fully_connected, &op));
  free_parameters(&p);
  append(network, op, p.output);
}

struct network* network_create(const struct safetensors* model, enum xnn_type type) {
  const struct xnn_format f32 = {.type = xnn_f32};
  struct network* network = allocate(1, sizeof *network);
  network->tensor = (struct xnn_tensor){.data = network->pixels, .rank = 4, .shape = {1, DIGIT_SIDE, DIGIT_SIDE, 1}};
  network->format = (struct xnn_format){.type = xnn_u8, .scale = 1.0f / 16};

  add_conversion(network, type == xnn_i8 ? int8_format(0, 1) : f32);
  add_convolution(network, model, (struct layer_names){"conv1.weight", "conv1.bias", "conv1.range"});
  add_convolution(network, model, (struct layer_names){"conv2.weight", "conv2.bias", "conv2.range"});
  add_max_pooling(network);
  add_fully_connected(network, model, (struct layer_names){"dense.weight", "dense.bias", "dense.range"});
  if (type == xnn_i8) add_conversion(network, f32);
  if (element_count(&network->tensor) != DIGIT_CLASSES) fail("the model must have %d outputs", DIGIT_CLASSES);
  return network;
}

void network_destroy(struct network* network) {
  for (size_t i = 0; i < network->layer_count; i++) {
    xnn_destroy(network->layers[i]);
    free(network->outputs[i]);
  }
  free(network);
}

int network_classify(struct network* network, const uint8_t pixels[DIGIT_PIXELS], float logits[DIGIT_CLASSES]) {
  memcpy(network->pixels, pixels, DIGIT_PIXELS);
  for (size_t i = 0; i < network->layer_count; i++) check(xnn_run(network->layers[i], nullptr));
  memcpy(logits, network->tensor.data, DIGIT_CLASSES * sizeof(float));

  int best = 0;
  for (int digit = 1; digit < DIGIT_CLASSES; digit++) {
    if (logits[digit] > logits[best]) best = digit;
  }
  return best;
}
