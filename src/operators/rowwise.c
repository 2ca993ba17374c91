#include "src/operators/rowwise.h"

#define BLOCK_ELEMENTS 2048
#define ROW_NANOSECONDS 3

static xnn_result check_format(const char* field, struct xnn_format format) {
  XNN_TRY(xnn_check_number_format(field, format));
  XNN_SUPPORT(xnn_is_float(format.type) || (format.scale != 0 && format.type != xnn_i32),
              "%s.type is %s, not a float type or a narrow integer with a scale", field, xnn_type_name(format.type));
  return xnn_ok;
}

xnn_result xnn_check_rowwise_formats(struct xnn_format input, struct xnn_format output) {
  XNN_TRY(check_format("input", input));
  return check_format("output", output);
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range rows, struct xnn_range) {
  const struct xnn_rowwise* r = (const struct xnn_rowwise*)op;
  const size_t channels = r->channels;
  const struct xnn_map_input stage = {call->scratch, channels * sizeof(float), false};
  for (size_t row = rows.begin; row < rows.end; row += r->block_rows) {
    const size_t count = xnn_min(rows.end - row, r->block_rows);
    const struct xnn_map_input x = {xnn_at(call->inputs[0], row * r->input_stride), r->input_stride, false};
    void* y = xnn_at(call->output, row * r->output_stride);
    struct xnn_map block = {count, channels, {x}, y, r->output_stride};
    if (r->input.convert != nullptr) {
      xnn_convert_rows(&r->input, count, channels, x, r->input.size, call->scratch, stage.stride, sizeof(float));
      block.inputs[0] = stage;
    }
    if (r->output.convert != nullptr) {
      block.output = call->scratch;
      block.output_stride = stage.stride;
    }
    r->process(r, &block, xnn_at(call->scratch, r->stage_size));
    if (r->output.convert != nullptr) {
      xnn_convert_rows(&r->output, count, channels, stage, sizeof(float), y, r->output_stride, r->output.size);
    }
  }
}

static struct xnn_range reads(const xnn_operator* op, size_t, struct xnn_range rows) {
  return xnn_parts_read((struct xnn_parts){1, ((const struct xnn_rowwise*)op)->channels}, rows);
}

void xnn_plan_rowwise(struct xnn_rowwise* r, const struct xnn_tensor* input, const struct xnn_tensor* output,
                      float nanoseconds_an_element) {
  const size_t rows = xnn_rows(input), elements = xnn_elements(input);
  r->channels = xnn_channels(input);
  r->input_stride = xnn_row_stride(input) * r->input.size;
  r->output_stride = xnn_row_stride(output) * r->output.size;
  // A multiple of 16 rows fills whole vectors.
  const size_t fit = xnn_or_one(BLOCK_ELEMENTS / r->channels);
  r->block_rows = xnn_min(fit < 16 ? fit : fit / 16 * 16, rows);
  const bool staged = r->input.convert != nullptr || r->output.convert != nullptr;
  r->stage_size = staged ? xnn_round_up(r->block_rows * r->channels * sizeof(float), XNN_CACHE_LINE) : 0;

  struct xnn_plan* plan = &r->op.plan;
  plan->phases[0] =
      (struct xnn_phase){.compute = compute,
                         .rows = rows,
                         .nanoseconds = (float)elements * nanoseconds_an_element + (float)(rows * ROW_NANOSECONDS)};
  plan->scratch_size = r->stage_size;
  plan->in_place = r->input.size == r->output.size && r->input_stride == r->output_stride;
  plan->reads = reads;
  plan->operations = (double)elements;
}
