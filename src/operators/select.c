// The elements of one tensor or another, by a condition.
#include "src/operators/mapping.h"

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_select* d = descriptor;
  XNN_TRY(xnn_check_format("format", d->format));
  struct xnn_mapping* m = (struct xnn_mapping*)op;
  const size_t size = xnn_type_size(d->format.type);
  m->kernel = op->kernels->binary->select[__builtin_ctzl(size)];
  m->name = "select";
  m->input_count = 3;
  m->inputs[0].size = sizeof(bool);
  m->inputs[1].size = m->inputs[2].size = m->output.size = size;
  return xnn_ok;
}

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t, struct xnn_format output) {
  XNN_REQUIRE(inputs[0].type == xnn_bool, "the type of inputs[0] is %s, not bool", xnn_type_name(inputs[0].type));
  XNN_SUPPORT(xnn_same_format(inputs[1], output) && xnn_same_format(inputs[2], output),
              "inputs[1] and inputs[2] must have the format of the output");
  ((struct xnn_select*)descriptor)->format = output;
  return xnn_ok;
}

const struct xnn_operator_class xnn_select_class = {
    .name = "select",
    .size = sizeof(struct xnn_mapping),
    .descriptor_size = sizeof(struct xnn_select),
    .min_inputs = 3,
    .max_inputs = 3,
    .adopt = adopt,
    .create = create,
    .infer = xnn_infer_mapping,
    .plan = xnn_plan_mapping,
};
