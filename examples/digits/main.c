// Classifies held-out handwritten digits, one image at a time, in f32 and in int8.
#include <stdio.h>

#include "examples/digits/network.h"
#include "examples/support/program.h"
#include "examples/support/safetensors.h"
#include "xnn.h"

enum { PASSES = 20 };  // One pass is too short to time.

static void report(const char* name, struct network* network, const struct xnn_tensor* images, const uint8_t* labels) {
  const size_t count = images->shape[0];
  size_t right = 0;
  const double start = seconds_now();
  for (int pass = 0; pass < PASSES; pass++) {
    right = 0;
    for (size_t i = 0; i < count; i++) {
      float logits[DIGIT_CLASSES];
      right += network_classify(network, (const uint8_t*)images->data + i * DIGIT_PIXELS, logits) == labels[i];
    }
  }
  const double microseconds = 1e6 * (seconds_now() - start) / (PASSES * (double)count);
  printf("%-4s  accuracy %.1f%% (%zu of %zu)  %.2f us per image\n", name, 100.0 * right / count, right, count,
         microseconds);
  network_destroy(network);
}

int main(int argc, char** argv) {
  if (argc != 2) fail("usage: digits FOLDER, where FOLDER holds model.safetensors and held_out.safetensors");
  struct safetensors* model = safetensors_open(argv[1], "model.safetensors");
  struct safetensors* held_out = safetensors_open(argv[1], "held_out.safetensors");
  const struct xnn_tensor images = safetensors_get(held_out, "images", xnn_u8, 4);
  const struct xnn_tensor labels = safetensors_get(held_out, "labels", xnn_u8, 1);
  if (images.shape[0] != labels.shape[0] || images.shape[1] * images.shape[2] * images.shape[3] != DIGIT_PIXELS) {
    fail("held_out.safetensors must hold 8x8 images, and a label for each");
  }

  struct network* f32 = network_create(model, xnn_f32);
  struct network* int8 = network_create(model, xnn_i8);
  printf("Handwritten digits with xnn %s, instruction set %s\n", xnn_version(), xnn_isa(nullptr));
  report("f32", f32, &images, labels.data);
  report("int8", int8, &images, labels.data);
  safetensors_close(held_out);
  safetensors_close(model);
  return 0;
}
