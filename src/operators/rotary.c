// Rotary position embedding.
#include "src/operators/mapping.h"
#include "src/params/rowwise.h"

#define INPUTS 3

struct rotary {
  xnn_operator op;
  bool interleaved;
  size_t pairs;
  struct xnn_broadcast rows;  // Its elements are whole rows, which start at axis 1.
  size_t elements[INPUTS];
};

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct rotary* r = (const struct rotary*)op;
  const struct xnn_broadcast* b = &r->rows;
  for (size_t row = rows.begin; row < rows.end;) {
    size_t offsets[INPUTS + 1] = {};
    for (size_t axis = 1, rest = row; rest != 0; rest /= b->shape[axis++]) {
      for (size_t i = 0; i <= INPUTS; i++) offsets[i] += rest % b->shape[axis] * b->strides[i][axis];
    }
    struct xnn_map map = {.rows = xnn_min(rows.end - row, b->shape[1] - row % b->shape[1]),
                          .columns = r->pairs,
                          .output = (float*)call->output + offsets[0],
                          .output_stride = b->strides[0][1] * sizeof(float)};
    for (size_t i = 0; i < INPUTS; i++) {
      map.inputs[i] = (struct xnn_map_input){(const float*)call->inputs[i] + offsets[i + 1],
                                             b->strides[i + 1][1] * sizeof(float), false};
    }
    (r->interleaved ? op->kernels->rotary->neighbours : op->kernels->rotary->halves)(&map);
    row += map.rows;
  }
}

// The tensor with each row as one element.
static struct xnn_tensor rows_of(struct xnn_tensor tensor) {
  tensor.channel_stride = xnn_row_stride(&tensor);
  if (tensor.rank != 0) tensor.shape[tensor.rank - 1] = 1;
  return tensor;
}

static xnn_result infer(const xnn_operator*, const struct xnn_tensor* inputs, size_t count, struct xnn_tensor* output) {
  const size_t channels = xnn_channels(&inputs[0]);
  XNN_REQUIRE(channels % 2 == 0, "inputs[0] has %zu channels, not an even number", channels);
  for (size_t i = 1; i < count; i++) {
    XNN_REQUIRE(xnn_channels(&inputs[i]) == channels / 2, "inputs[%zu] has %zu channels, not %zu", i,
                xnn_channels(&inputs[i]), channels / 2);
  }
  const struct xnn_tensor rows[INPUTS] = {rows_of(inputs[0]), rows_of(inputs[1]), rows_of(inputs[2])};
  XNN_TRY(xnn_broadcast_shape(rows, INPUTS, output));
  XNN_REQUIRE(xnn_same_shape(output, &rows[0]), "inputs[1] and inputs[2] must broadcast to the shape %s of inputs[0]",
              xnn_shape_text(&inputs[0]).text);
  xnn_copy_shape(&inputs[0], output);
  return xnn_ok;
}

static struct xnn_range reads(const xnn_operator* op, size_t input, struct xnn_range rows) {
  const struct rotary* r = (const struct rotary*)op;
  return input == 0 ? xnn_parts_read((struct xnn_parts){1, 2 * r->pairs}, rows)
                    : (struct xnn_range){0, r->elements[input]};
}

static xnn_result plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct rotary* r = (struct rotary*)op;
  const struct xnn_tensor rows[INPUTS + 1] = {rows_of(inputs[0]), rows_of(inputs[1]), rows_of(inputs[2]),
                                              rows_of(*output)};
  xnn_collapse(rows, INPUTS, &rows[INPUTS], &r->rows);
  r->pairs = xnn_channels(output) / 2;
  for (size_t i = 0; i < count; i++) r->elements[i] = xnn_elements(&inputs[i]);
  op->plan.phases[0] = (struct xnn_phase){
      .compute = compute, .rows = xnn_rows(output), .nanoseconds = xnn_time_to_move(r->elements[0] * sizeof(float))};
  op->plan.in_place = xnn_row_stride(&inputs[0]) == xnn_row_stride(output);
  op->plan.reads = reads;
  op->plan.kernel = "rotary";
  op->plan.operations = 3 * (double)r->elements[0];
  return xnn_ok;
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  ((struct rotary*)op)->interleaved = ((const struct xnn_rotary*)descriptor)->interleaved;
  return xnn_ok;
}

const struct xnn_operator_class xnn_rotary_class = {
    .name = "rotary",
    .size = sizeof(struct rotary),
    .descriptor_size = sizeof(struct xnn_rotary),
    .min_inputs = INPUTS,
    .max_inputs = INPUTS,
    .adopt = xnn_adopt_f32,
    .create = create,
    .infer = infer,
    .plan = plan,
};
