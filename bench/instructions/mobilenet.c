// Counts the instructions of MobileNet v2's convolutions in xnn and in Debian's XNNPACK. See bench/count_instructions.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xnn.h>
#include <xnnpack.h>

#include "bench/instructions/counter.h"

#define MOST_CHANNELS 1280
#define ZERO_POINT (-128)
#define SCALE 0.1F

enum kind { stem, expansion, depthwise, projection, kinds };
static const char* const kind_names[kinds] = {"stem", "expansion", "depthwise", "projection"};

struct layer {
  enum kind kind;
  size_t size, inputs, outputs, stride;
};

struct counts {
  uint64_t ours, theirs;
};

static float input[112 * 112 * 96 + XNN_EXTRA_BYTES], output[112 * 112 * 96], weights[320 * MOST_CHANNELS];
static float bias[MOST_CHANNELS], scales[MOST_CHANNELS];
static int counter[2];

static void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s failed\n", what);
  exit(2);
}

static uint64_t instructions() {
  uint64_t count = 0;
  syscall(COUNTER_SYSTEM_CALL, counter[1]);
  require(read(counter[0], &count, sizeof count) == sizeof count, "reading the count from qemu's plugin");
  return count;
}

static size_t window(struct layer l) { return l.kind == stem || l.kind == depthwise ? 3 : 1; }
static size_t groups(struct layer l) { return l.kind == depthwise ? l.inputs : 1; }

static uint64_t count_theirs(enum xnn_type type, struct layer l) {
  const uint32_t k = window(l), s = l.stride, g = groups(l), after = k / 2, before = s == 1 ? after : 0;
  xnn_operator_t op = nullptr;
  const bool failed =
      type == xnn_i8
          ? xnn_create_convolution2d_nhwc_qc8(before, after, after, before, k, k, s, s, 1, 1, g, l.inputs / g,
                                              l.outputs / g, l.inputs, l.outputs, ZERO_POINT, SCALE, scales,
                                              (int8_t*)weights, (int32_t*)bias, ZERO_POINT, SCALE, INT8_MIN, INT8_MAX,
                                              0, &op) ||
                xnn_setup_convolution2d_nhwc_qc8(op, 1, l.size, l.size, (int8_t*)input, (int8_t*)output, nullptr)
          : xnn_create_convolution2d_nhwc_f32(before, after, after, before, k, k, s, s, 1, 1, g, l.inputs / g,
                                              l.outputs / g, l.inputs, l.outputs, weights, bias, 0, 6, 0, &op) ||
                xnn_setup_convolution2d_nhwc_f32(op, 1, l.size, l.size, input, output, nullptr);
  require(!failed, "setting XNNPACK up");
  const uint64_t start = instructions();
  require(xnn_run_operator(op, nullptr) == xnn_status_success, "running XNNPACK");
  const uint64_t count = instructions() - start;
  xnn_delete_operator(op);
  return count;
}

static uint64_t count_ours(enum xnn_type type, struct layer l) {
  struct xnn_convolution d = {.kernel = {window(l), window(l)},
                              .stride = {l.stride, l.stride},
                              .padding = xnn_padding_same,
                              .input_channels = l.inputs,
                              .output_channels = l.outputs,
                              .groups = groups(l),
                              .weights = weights,
                              .bias = bias,
                              .expected_size = {l.size, l.size}};
  if (type == xnn_i8) {
    d.input = d.output = (struct xnn_format){xnn_i8, SCALE, ZERO_POINT};
    d.weight_format = (struct xnn_weight_format){.type = xnn_i8, .scales = scales};
  } else {
    d.activation = xnn_clamp(0, 6);
  }
  const struct xnn_tensor from = {.data = input, .rank = 4, .shape = {1, l.size, l.size, l.inputs}};
  const struct xnn_tensor to = {
      .data = output, .rank = 4, .shape = {1, l.size / l.stride, l.size / l.stride, l.outputs}};
  xnn_operator* op = nullptr;
  require(xnn_create_convolution(&d, &op) == xnn_ok && xnn_setup(op, &from, 1, &to) == xnn_ok, "setting xnn up");
  const uint64_t start = instructions();
  require(xnn_run(op, nullptr) == xnn_ok, "running xnn");
  const uint64_t count = instructions() - start;
  xnn_destroy(op);
  return count;
}

static void print_row(enum xnn_type type, const char* name, struct counts c) {
  printf("%-5s%-38s%10.3f%10.3f%7.2f\n", type == xnn_i8 ? "int8" : "f32", name, (double)c.ours / 1e6,
         (double)c.theirs / 1e6, (double)c.ours / (double)c.theirs);
}

static void add_layer(enum xnn_type type, struct layer l, size_t repeats, struct counts* by_kind) {
  if (repeats == 0) return;
  const struct counts c = {count_ours(type, l), count_theirs(type, l)};
  char name[64];
  snprintf(name, sizeof name, "  %s %zux%zux%zu to %zu%s", kind_names[l.kind], l.size, l.size, l.inputs, l.outputs,
           l.stride == 2 ? " by 2" : "");
  print_row(type, name, c);
  by_kind[l.kind].ours += repeats * c.ours;
  by_kind[l.kind].theirs += repeats * c.theirs;
}

// Returns whether ours are no more in all.
static bool count_network(enum xnn_type type) {
  static const struct {
    size_t outputs, blocks, stride;
  } stages[] = {{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}};
  struct counts by_kind[kinds] = {}, total = {};
  size_t size = 112, channels = 16;
  add_layer(type, (struct layer){stem, 224, 3, 32, 2}, 1, by_kind);
  add_layer(type, (struct layer){depthwise, size, 32, 32, 1}, 1, by_kind);
  add_layer(type, (struct layer){projection, size, 32, channels, 1}, 1, by_kind);
  for (size_t i = 0; i < 2 * sizeof stages / sizeof *stages; i++) {
    // The blocks of a stage are alike but for the first.
    const size_t repeats = i % 2 == 0 ? 1 : stages[i / 2].blocks - 1, stride = i % 2 == 0 ? stages[i / 2].stride : 1;
    const size_t wide = 6 * channels;
    add_layer(type, (struct layer){expansion, size, channels, wide, 1}, repeats, by_kind);
    add_layer(type, (struct layer){depthwise, size, wide, wide, stride}, repeats, by_kind);
    size /= stride;
    channels = stages[i / 2].outputs;
    add_layer(type, (struct layer){projection, size, wide, channels, 1}, repeats, by_kind);
  }
  add_layer(type, (struct layer){expansion, size, channels, MOST_CHANNELS, 1}, 1, by_kind);
  for (size_t kind = 0; kind < kinds; kind++) {
    print_row(type, kind_names[kind], by_kind[kind]);
    total.ours += by_kind[kind].ours;
    total.theirs += by_kind[kind].theirs;
  }
  print_row(type, "all", total);
  return total.ours <= total.theirs;
}

int main() {
  require(pipe2(counter, O_NONBLOCK) == 0 && xnn_initialize(nullptr) == xnn_status_success, "starting");
  memset(weights, 0x3C, sizeof weights);  // Ordinary as a float and as a byte.
  for (size_t i = 0; i < MOST_CHANNELS; i++) scales[i] = 0.001F;
  printf("%-43s%10s%10s%7s\n", "Millions of instructions", "xnn", "XNNPACK", "ratio");
  const bool f32_holds = count_network(xnn_f32), int8_holds = count_network(xnn_i8);
  return f32_holds && int8_holds ? 0 : 1;
}
