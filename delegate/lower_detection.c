// TFLite_Detection_PostProcess in its usual form, in which each anchor competes with its best class alone.
#include <math.h>

#include "delegate/flexbuffer.h"
#include "delegate/lowerings.h"

enum { y_scale, max_boxes = 4, min_score, max_overlap, classes, classes_a_box, by_class, option_count };

static bool is_count(double value) { return value >= 1 && value <= INT32_MAX && value == floor(value); }

static bool read_options(const struct node* node, double values[option_count]) {
  static const char* const keys[] = {"y_scale",           "x_scale",        "h_scale",
                                     "w_scale",           "max_detections", "nms_score_threshold",
                                     "nms_iou_threshold", "num_classes",    "max_classes_per_detection",
                                     "use_regular_nms"};
  if (!xnn_read_number_map(node->params, node->custom_size, keys, option_count, true, values)) return false;
  for (size_t i = y_scale; i < max_boxes; i++) {
    if ((float)values[i] == 0) return false;
  }
  return is_count(values[max_boxes]) && is_count(values[classes]) && values[max_overlap] > 0 &&
         values[classes_a_box] == 1 && values[by_class] == 0;
}

static bool has_usual_tensors(const struct node* node, size_t class_count) {
  for (size_t i = 0; i < node->output_count; i++) {
    if (node->outputs[i]->format.type != xnn_f32) return false;
  }
  for (size_t i = 0; i < 3; i++) {
    const struct xnn_format format = node->inputs[i]->format;
    if (format.type != xnn_f32 && (format.type != xnn_u8 || format.scale == 0)) return false;
  }
  // A background class may come first.
  const struct tensor* scores = node->inputs[1];
  return node->output_count == 4 && scores->rank == 3 && scores->shape[2] - class_count <= 1;
}

static struct tensor* as_f32(struct builder* b, struct tensor* input) {
  return input->format.type == xnn_f32 ? input : emit_unary(b, xnn_fn_identity, input, xnn_new_tensor(b, plain_f32));
}

// input[:, :, begin:end], with an end of 0 left out. A single value loses its axis.
static struct tensor* emit_values(struct builder* b, struct tensor* input, int64_t begin, int64_t end,
                                  struct tensor* output) {
  struct xnn_slice d = {.count = 3,
                        .begin = {0, 0, begin},
                        .end = {0, 0, end},
                        .step = {1, 1, 1},
                        .begin_mask = 3,
                        .end_mask = end == 0 ? 7 : 3,
                        .shrink_mask = end != 0 && end - begin == 1 ? 4 : 0};
  return xnn_emit(b, xnn_kind_slice, &d, INPUTS(input), output);
}

static struct tensor* emit_fold(struct builder* b, enum xnn_reduction_function function, struct tensor* input,
                                struct tensor* output) {
  struct xnn_reduction d = {.function = function, .axis_count = 1, .axes = {-1}};
  return xnn_emit(b, xnn_kind_reduction, &d, INPUTS(input), output);
}

void xnn_lower_detection(struct builder* b, const struct node* node) {
  double options[option_count] = {};
  if (!xnn_accept_if(b, read_options(node, options) && has_usual_tensors(node, (size_t)options[classes]),
                     "it suppresses class by class, gives several classes a box, or has unusual options")) {
    return;
  }
  struct xnn_detection d = {.max_boxes = (size_t)options[max_boxes],
                            .min_score = (float)options[min_score],
                            .max_overlap = (float)options[max_overlap]};
  for (size_t i = 0; i < 4; i++) d.scales[i] = (float)options[y_scale + i];
  struct tensor* all = emit_values(b, node->inputs[1], -(int64_t)options[classes], 0, new_like(b, node->inputs[1]));
  struct tensor* scores = as_f32(b, emit_fold(b, xnn_fn_max, all, new_like(b, all)));
  struct tensor* labels = as_f32(b, emit_fold(b, xnn_fn_arg_max, all, xnn_new_tensor(b, plain_i32)));
  struct tensor *encodings = as_f32(b, node->inputs[0]), *anchors = as_f32(b, node->inputs[2]);
  struct tensor* boxes =
      xnn_emit(b, xnn_kind_detection, &d, INPUTS(encodings, scores, labels, anchors), xnn_new_tensor(b, plain_f32));
  emit_values(b, boxes, 0, 4, node->outputs[0]);
  emit_values(b, boxes, 4, 5, node->outputs[1]);
  emit_values(b, boxes, 5, 6, node->outputs[2]);
  emit_fold(b, xnn_fn_sum, emit_values(b, boxes, 6, 7, new_like(b, boxes)), node->outputs[3]);
}
