// Non-maximum suppression of boxes that are encoded against anchors. Candidates come off a heap, so only those that
// are looked at are sorted and decoded.
#include "src/operators/operator.h"

enum { encodings_input, scores_input, labels_input, anchors_input, input_count };

struct detection {
  xnn_operator op;
  struct xnn_detection d;
  size_t anchors, strides[input_count], output_stride;  // Strides are in elements.
};

// A row of the output.
struct box {
  float low[2], high[2], label, score, found;
};
#define BOX_VALUES (sizeof(struct box) / sizeof(float))

// The greater key is the candidate with the higher score, or else the earlier anchor.
static uint64_t key_of(float score, size_t anchor) {
  uint32_t bits;
  memcpy(&bits, &(float){score + 0.0F}, sizeof bits);  // The sum drops the sign of a zero.
  return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | ~(uint32_t)anchor;
}

static void sift_down(uint64_t* heap, size_t count, size_t place) {
  const uint64_t key = heap[place];
  for (size_t child; (child = 2 * place + 1) < count; place = child) {
    child += child + 1 < count && heap[child + 1] > heap[child];
    if (heap[child] < key) break;
    heap[place] = heap[child];
  }
  heap[place] = key;
}

static struct box decode(const float* scales, const float* encoding, const float* anchor) {
  struct box box = {.found = 1};
  for (size_t axis = 0; axis < 2; axis++) {
    const double size = anchor[2 + axis];
    const float centre = (float)((double)encoding[axis] / scales[axis] * size + anchor[axis]);
    const float reach = (float)(exp((double)encoding[2 + axis] / scales[2 + axis]) / 2 * size);
    box.low[axis] = centre - reach;
    box.high[axis] = centre + reach;
  }
  return box;
}

static float shared_length(const struct box* a, const struct box* b, size_t axis) {
  const float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
  const float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
  return high > low ? high - low : 0;
}

static float shared_area(const struct box* a, const struct box* b) {
  return shared_length(a, b, 0) * shared_length(a, b, 1);
}

static bool overlaps(const struct box* a, const struct box* b, float most) {
  const float shared = shared_area(a, b);
  return shared > 0 && shared / (shared_area(a, a) + shared_area(b, b) - shared) > most;
}

static void detect(const struct detection* self, const struct xnn_call* call, size_t image) {
  const float* rows[input_count];
  for (size_t i = 0; i < input_count; i++) {
    const size_t row = i == encodings_input ? image * self->anchors : i == anchors_input ? 0 : image;
    rows[i] = xnn_at(call->inputs[i], row * self->strides[i] * sizeof(float));
  }
  float* output = (float*)call->output + image * self->d.max_boxes * self->output_stride;
  uint64_t* heap = call->scratch;
  size_t left = 0, found = 0;
  for (size_t anchor = 0; anchor < self->anchors; anchor++) {
    heap[left] = key_of(rows[scores_input][anchor], anchor);
    left += rows[scores_input][anchor] >= self->d.min_score;
  }
  for (size_t place = left / 2; place-- > 0;) sift_down(heap, left, place);
  while (left != 0 && found < self->d.max_boxes) {
    const size_t anchor = ~(uint32_t)heap[0];
    heap[0] = heap[--left];
    sift_down(heap, left, 0);
    struct box box = decode(self->d.scales, rows[encodings_input] + anchor * self->strides[encodings_input],
                            rows[anchors_input] + anchor * self->strides[anchors_input]);
    size_t other = 0;
    while (other < found && !overlaps(&box, (struct box*)(output + other * self->output_stride), self->d.max_overlap)) {
      other++;
    }
    if (other != found) continue;
    box.label = rows[labels_input][anchor];
    box.score = rows[scores_input][anchor];
    memcpy(output + found++ * self->output_stride, &box, sizeof box);
  }
  for (; found < self->d.max_boxes; found++) memset(output + found * self->output_stride, 0, sizeof(struct box));
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range images, struct xnn_range) {
  for (size_t image = images.begin; image < images.end; image++) detect((const struct detection*)op, call, image);
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  const struct xnn_tensor* encodings = &inputs[encodings_input];
  XNN_REQUIRE(encodings->rank == 3 && encodings->shape[2] >= 4 && encodings->shape[1] <= XNN_MAX_EXTENT,
              "inputs[0] has the shape %s, not [batch, under 2^31 anchors, 4 or more]", xnn_shape_text(encodings).text);
  for (size_t i = 1; i < count; i++) {
    const size_t *shape = encodings->shape, of_anchors[] = {shape[1], 4},
                 *sizes = i == anchors_input ? of_anchors : shape;
    const struct xnn_tensor wanted = {.rank = 2, .shape = {sizes[0], sizes[1]}};
    XNN_REQUIRE(xnn_same_shape(&inputs[i], &wanted), "inputs[%zu] has the shape %s, not %s", i,
                xnn_shape_text(&inputs[i]).text, xnn_shape_text(&wanted).text);
  }
  const size_t boxes = ((const struct detection*)op)->d.max_boxes;
  xnn_copy_shape(&(struct xnn_tensor){.rank = 3, .shape = {encodings->shape[0], boxes, BOX_VALUES}}, output);
  return xnn_ok;
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct detection* self = (struct detection*)op;
  self->anchors = inputs->shape[1];
  for (size_t i = 0; i < count; i++) self->strides[i] = xnn_row_stride(&inputs[i]);
  self->output_stride = xnn_row_stride(output);
  op->plan.phases[0] = (struct xnn_phase){compute, inputs->shape[0], .nanoseconds = 3 * (float)xnn_rows(inputs)};
  op->plan.scratch_size = self->anchors * sizeof(uint64_t);
  op->plan.kernel = "suppression";
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  struct xnn_detection* d = &((struct detection*)op)->d;
  *d = *(const struct xnn_detection*)descriptor;
  XNN_REQUIRE(d->max_boxes <= XNN_MAX_EXTENT, "max_boxes is %zu, which is above 2^31 - 1", d->max_boxes);
  XNN_REQUIRE(!isnan(d->min_score), "min_score is NaN");
  XNN_REQUIRE(d->max_overlap >= 0 && d->max_overlap <= 1, "max_overlap is %g, not from 0 to 1", d->max_overlap);
  for (size_t i = 0; i < XNN_COUNT(d->scales); i++) {
    XNN_REQUIRE(isfinite(d->scales[i]), "scales[%zu] is not finite", i);
    if (d->scales[i] == 0) d->scales[i] = 1;
  }
  return xnn_ok;
}

const struct xnn_operator_class xnn_detection_class = {
    .name = "detection",
    .size = sizeof(struct detection),
    .descriptor_size = sizeof(struct xnn_detection),
    .min_inputs = input_count,
    .max_inputs = input_count,
    .adopt = xnn_adopt_f32,
    .create = create,
    .infer = infer,
    .plan = plan,
};
