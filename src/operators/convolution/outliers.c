#include "src/operators/convolution/outliers.h"

#include "src/params/convert.h"

#define SCAN_BYTES 64

struct outlier {
  size_t column;        // Counted over all groups.
  uint32_t run, value;  // Its place in the row.
  int8_t rest;
};

// No panel can have more steps than the whole matrix has outliers.
struct xnn_outlier_list {
  size_t count;
  struct outlier items[XNN_MAX_OUTLIERS];
};

// A loop of constant length, which compilers vectorise.
static bool all_within(const uint8_t* bytes, uint8_t lowest, uint8_t span) {
  uint8_t outside = 0;
  for (size_t i = 0; i < SCAN_BYTES; i++) outside |= (uint8_t)(bytes[i] - lowest) > span;
  return outside == 0;
}

static bool scan(const struct xnn_product* product, struct xnn_outlier_list* list) {
  const uint8_t *bytes = product->weights, flip = xnn_sign_flip(product->weight_format.type);
  const int32_t zero_point = product->weight_format.zero_point + flip;
  const int32_t lowest = zero_point > 128 ? zero_point - 128 : 0, highest = zero_point < 128 ? zero_point + 127 : 255;
  const size_t columns = product->groups * product->n, depth = product->runs * product->run, count = columns * depth;
  for (size_t first = 0; first < count; first += SCAN_BYTES) {
    if (first + SCAN_BYTES <= count && all_within(bytes + first, lowest ^ flip, highest - lowest)) continue;
    for (size_t i = first; i < xnn_min(first + SCAN_BYTES, count); i++) {
      const int32_t weight = bytes[i] ^ flip, rest = weight < lowest ? weight - lowest : weight - highest;
      if (weight >= lowest && weight <= highest) continue;
      if (list->count == XNN_MAX_OUTLIERS || rest > INT8_MAX) return false;
      const size_t k = product->k_stride == 1 ? i % depth : i / columns;
      list->items[list->count++] = (struct outlier){product->k_stride == 1 ? i / depth : i % columns, k / product->run,
                                                    k % product->run, (int8_t)rest};
    }
  }
  return true;
}

xnn_result xnn_find_outliers(struct xnn_quantized_panels* layout, const struct xnn_product* product,
                             struct xnn_heap* heap) {
  struct xnn_outlier_list found = {};
  if (layout->row_factor == 0 || product->weights == nullptr || product->run_starts != nullptr) return xnn_ok;
  if (product->runs * product->run > UINT32_MAX / 4 || !scan(product, &found)) return xnn_ok;
  XNN_ALLOCATED(layout->outlier_list = xnn_heap_copy(heap, &found, 1, sizeof found));
  layout->offset = product->weight_format.zero_point;
  layout->row_factor = 0;
  layout->outliers = found.count;
  return xnn_ok;
}

// The step that reads an outlier's place in the row, or steps->count if there is none yet.
static size_t step_of(const struct xnn_outliers* steps, const struct outlier* o, size_t depth) {
  size_t step = 0;
  while (step < steps->count && (steps->runs[step] != o->run || steps->offsets[step] != o->value / depth * 4)) step++;
  return step;
}

struct xnn_outliers xnn_outlier_steps(const struct xnn_quantized_panels* layout, size_t column, size_t n) {
  const struct xnn_outlier_list* list = layout->outlier_list;
  struct xnn_outliers steps = {};
  for (size_t i = 0; i < layout->outliers; i++) {
    const struct outlier* o = &list->items[i];
    if (o->column - column >= n) continue;
    const size_t step = step_of(&steps, o, layout->kernels->depth);
    steps.count += step == steps.count;
    steps.vectors |= 1U << (4 * step + (o->column - column) / layout->kernels->lanes);
    steps.runs[step] = o->run;
    steps.offsets[step] = o->value / layout->kernels->depth * 4;
  }
  return steps;
}

void xnn_append_outliers(const struct xnn_quantized_panels* layout, struct xnn_panel_packer* packer) {
  const struct xnn_outlier_list* list = layout->outlier_list;
  const size_t depth = layout->kernels->depth;
  struct xnn_outliers* steps = packer->args.to;
  *steps = xnn_outlier_steps(layout, packer->column, packer->args.n);
  int8_t rests[XNN_MAX_PANEL_COLUMNS][XNN_MAX_OUTLIERS * 4] = {};
  for (const struct outlier* o = list->items; o != list->items + list->count; o++) {
    if (o->column - packer->column >= packer->args.n) continue;
    rests[o->column - packer->column][step_of(steps, o, depth) * depth + o->value % depth] = o->rest;
  }
  // The tiles read these steps one at a time, so each is a run of its own.
  for (size_t step = 0; step < layout->outliers; step++) {
    const struct xnn_quantized_pack_args args = {
        .tile = packer->args.tile,
        .from = rests,
        .type = xnn_i8,
        .first = step * depth,
        .n = packer->args.n,
        .run = depth,
        .n_stride = sizeof rests[0],
        .k_stride = 1,
        .steps = 1,
        .to = xnn_at(steps + 1, step * depth * layout->bits / 8 * packer->args.tile->nr),
        .sums = packer->sums};
    layout->kernels->pack(&args);
  }
}
