// Functions of two elements, with broadcasting.
#include "src/operators/mapping.h"

#define MAX_PRODUCT_FACTOR 256  // With it, a product of 1 saturates already.

struct binary {
  struct xnn_mapping mapping;
  struct xnn_binary created;
  struct xnn_activation activation;  // With any fused clamp.
  union {
    struct xnn_float_params floats;
    struct xnn_integer_params integers;
    struct xnn_byte_add add;
    struct xnn_byte_multiply multiply;
    struct xnn_byte_clamp clamp;
  } params;
};

// Nanoseconds are for one element.
static const struct {
  const char* name;
  float nanoseconds;
} functions[] = {
    [xnn_fn_add] = {"add", 0},
    [xnn_fn_subtract] = {"subtract", 0},
    [xnn_fn_multiply] = {"multiply", 0},
    [xnn_fn_divide] = {"divide", 0.02F},
    [xnn_fn_minimum] = {"minimum", 0},
    [xnn_fn_maximum] = {"maximum", 0},
    [xnn_fn_squared_difference] = {"squared_difference", 0},
    [xnn_fn_power] = {"power", 0.5F},
    [xnn_fn_prelu] = {"prelu", 0},
    [xnn_fn_floor_divide] = {"floor_divide", 0.2F},
    [xnn_fn_floor_modulo] = {"floor_modulo", 0.3F},
    [xnn_fn_equal] = {"equal", 0},
    [xnn_fn_not_equal] = {"not_equal", 0},
    [xnn_fn_less] = {"less", 0},
    [xnn_fn_less_equal] = {"less_equal", 0},
    [xnn_fn_greater] = {"greater", 0},
    [xnn_fn_greater_equal] = {"greater_equal", 0},
    [xnn_fn_logical_and] = {"logical_and", 0},
    [xnn_fn_logical_or] = {"logical_or", 0},
};

static bool is_all_bytes(const struct xnn_binary* d) {
  return xnn_is_quantized_byte(d->input) && xnn_is_quantized_byte(d->second) && xnn_is_quantized_byte(d->output);
}

static struct xnn_byte_clamp byte_clamp_of(const struct xnn_binary* d) {
  const struct xnn_bounds bounds = xnn_bounds_of(d->activation);
  const uint8_t flip = xnn_sign_flip(d->output.type);
  return (struct xnn_byte_clamp){flip, (uint8_t)(xnn_quantize_value(bounds.min, d->output) + flip),
                                 (uint8_t)(xnn_quantize_value(bounds.max, d->output) + flip), flip};
}

static bool picks_a_byte(const struct xnn_binary* d) {
  return (d->function == xnn_fn_minimum || d->function == xnn_fn_maximum) && xnn_is_8_bit(d->output.type) &&
         xnn_same_format(d->input, d->output) && xnn_same_format(d->second, d->output);
}

static struct xnn_byte_multiply byte_multiply_of(const struct xnn_binary* d) {
  const struct xnn_format formats[3] = {d->input, d->second, d->output};
  const struct xnn_byte_clamp clamp = byte_clamp_of(d);
  struct xnn_byte_multiply params = {
      .factor = (float)fmin((double)d->input.scale * d->second.scale / d->output.scale, MAX_PRODUCT_FACTOR),
      .min = clamp.min,
      .max = clamp.max};
  for (size_t i = 0; i < 3; i++) {
    params.flips[i] = xnn_sign_flip(formats[i].type);
    params.zero_points[i] = formats[i].zero_point + params.flips[i];
  }
  return params;
}

// Quantised numbers are worked on in units of the output's step where the function allows it, so that no scale, however
// large or small, overflows a result that is in range.
static void work_in_steps(struct binary* b, const struct xnn_binary* d) {
  const double first = d->input.scale, second = d->second.scale, step = d->output.scale;
  double factors[2] = {first / step, second / step};
  switch (d->function) {
    case xnn_fn_multiply:
    case xnn_fn_divide:
      factors[0] *= d->function == xnn_fn_multiply ? second : 1 / second;
      factors[1] = 1;
      break;
    case xnn_fn_prelu:
      factors[1] = second;
      break;
    case xnn_fn_squared_difference:
      factors[0] = first / sqrt(step);
      factors[1] = second / sqrt(step);
      break;
    case xnn_fn_power:
    case xnn_fn_floor_divide:
      return;
    default:
      break;
  }
  // Beyond this limit only the sign of a difference matters, which a common divisor keeps.
  const bool sums = d->function <= xnn_fn_subtract || d->function == xnn_fn_squared_difference;
  const double excess = sums ? fmax(fmin(factors[0], factors[1]) / 0x1p60, 1) : 1;
  struct xnn_mapping* m = &b->mapping;
  m->inputs[0].conversion = xnn_scaling(factors[0] / excess, d->input.zero_point);
  m->inputs[1].conversion = xnn_scaling(factors[1] / excess, d->second.zero_point);
  m->output.conversion = xnn_scaling(1, d->output.zero_point);
  struct xnn_bounds* bounds = &b->params.floats.bounds;
  bounds->min = (float)(xnn_quantize_value(bounds->min, d->output) - d->output.zero_point);
  bounds->max = (float)(xnn_quantize_value(bounds->max, d->output) - d->output.zero_point);
}

static void use_floats(struct binary* b, const struct xnn_binary* d) {
  struct xnn_mapping* m = &b->mapping;
  const bool compares = d->function >= xnn_fn_equal;
  // These take so long that passes of conversion add little, and have no f16 kernels.
  const bool slow =
      d->function == xnn_fn_power || d->function == xnn_fn_floor_divide || d->function == xnn_fn_floor_modulo;
  const bool f16 = m->op.kernels->binary->takes_f16 && !slow && d->input.type == xnn_f16 && d->second.type == xnn_f16 &&
                   (compares || d->output.type == xnn_f16);
  const enum xnn_type native = f16 ? xnn_f16 : xnn_f32;
  b->params.floats = (struct xnn_float_params){.bounds = xnn_bounds_of(d->activation), .f16 = f16};
  m->kernel = m->op.kernels->binary->floats[d->function];
  m->inputs[0] = xnn_input_port(&m->op, d->input, native);
  m->inputs[1] = xnn_input_port(&m->op, d->second, native);
  m->output = xnn_output_port(&m->op, d->output, compares ? xnn_bool : native);
  if (is_all_bytes(d)) work_in_steps(b, d);
}

static void configure(struct binary* b) {
  struct xnn_mapping* m = &b->mapping;
  const struct xnn_binary_kernels* kernels = m->op.kernels->binary;
  struct xnn_binary d = b->created;
  d.activation = b->activation;
  m->name = functions[d.function].name;
  m->nanoseconds = functions[d.function].nanoseconds + (is_all_bytes(&d) ? 0.015F : 0);
  m->swapped = d.function == xnn_fn_greater || d.function == xnn_fn_greater_equal;
  if (m->swapped) {
    d.function = d.function == xnn_fn_greater ? xnn_fn_less : xnn_fn_less_equal;
    d.input = b->created.second;
    d.second = b->created.input;
  }
  m->inputs[0] = (struct xnn_port){.size = xnn_type_size(d.input.type)};
  m->inputs[1] = (struct xnn_port){.size = xnn_type_size(d.second.type)};
  m->output = (struct xnn_port){.size = xnn_type_size(d.output.type)};

  if (d.function >= xnn_fn_logical_and) {
    m->kernel = d.function == xnn_fn_logical_and ? kernels->logical_and : kernels->logical_or;
  } else if (xnn_is_wide_integer(d.input)) {
    b->params.integers = xnn_integer_params_of(d.function, d.input.type, d.activation);
    m->kernel = xnn_integer_kernel(&m->op, &b->params.integers);
  } else if (xnn_init_byte_add(&d, false, &b->params.add)) {
    m->kernel = kernels->byte_add;
  } else if (d.function == xnn_fn_multiply && is_all_bytes(&d)) {
    b->params.multiply = byte_multiply_of(&d);
    m->kernel = kernels->byte_multiply;
  } else if (picks_a_byte(&d)) {
    b->params.clamp = byte_clamp_of(&d);
    m->kernel = d.function == xnn_fn_minimum ? kernels->byte_minimum : kernels->byte_maximum;
  } else {
    use_floats(b, &d);
  }
}

static xnn_result check_types(const struct xnn_binary* d) {
  const char* name = functions[d->function].name;
  const char *input = xnn_type_name(d->input.type), *second = xnn_type_name(d->second.type);
  const char* output = xnn_type_name(d->output.type);
  const bool gives_bool = d->function >= xnn_fn_equal;
  XNN_SUPPORT(d->input.type != xnn_c64 && d->second.type != xnn_c64 && d->output.type != xnn_c64,
              "input.type, second.type or output.type is c64");
  XNN_REQUIRE(gives_bool == (d->output.type == xnn_bool), "output.type is %s, which %s does not give", output, name);
  XNN_REQUIRE(!gives_bool || !d->activation.enabled, "%s takes no activation", name);
  XNN_REQUIRE(d->function < xnn_fn_logical_and || (d->input.type == xnn_bool && d->second.type == xnn_bool),
              "%s needs bool as input.type and second.type, not %s and %s", name, input, second);
  if (xnn_is_wide_integer(d->input) || xnn_is_wide_integer(d->second)) {
    XNN_SUPPORT(xnn_same_format(d->input, d->second), "input.type is %s, so second.type cannot be %s", input, second);
    XNN_SUPPORT(gives_bool || xnn_same_format(d->input, d->output), "input.type is %s, so output.type cannot be %s",
                input, output);
  }
  return xnn_ok;
}

static void unfuse(xnn_operator* op) {
  struct binary* b = (struct binary*)op;
  b->activation = b->created.activation;
  configure(b);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_binary* d = descriptor;
  XNN_REQUIRE((size_t)d->function < XNN_COUNT(functions), "function is %u, which is unknown", d->function);
  XNN_TRY(xnn_check_number_format("input", d->input));
  XNN_TRY(xnn_check_number_format("second", d->second));
  XNN_TRY(xnn_check_number_format("output", d->output));
  XNN_TRY(xnn_check_activation(d->activation));
  XNN_TRY(check_types(d));
  struct binary* b = (struct binary*)op;
  b->mapping.input_count = 2;
  b->mapping.params = &b->params;
  b->created = *d;
  unfuse(op);
  return xnn_ok;
}

// Whether clamping before the result is rounded gives the bits of clamping after.
static bool commutes_with_rounding(const struct xnn_binary* d, struct xnn_activation clamp) {
  // A NaN becomes the zero point, which only a later clamp would move.
  if (xnn_is_quantized_byte(d->output)) return !clamp.enabled || (clamp.min <= 0 && clamp.max >= 0);
  // Other results may round to minus zero, which a later clamp would keep.
  if (d->output.type == xnn_f16)
    return d->function <= xnn_fn_subtract && d->input.type == xnn_f16 && d->second.type == xnn_f16;
  return d->output.type == xnn_f32 || xnn_is_wide_integer(d->output);
}

static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  struct binary* b = (struct binary*)op;
  struct xnn_activation clamp;
  if (!xnn_fusion_clamps(fusion, b->created.output, &clamp) || !commutes_with_rounding(&b->created, clamp))
    return false;
  b->activation = xnn_then_clamp(b->activation, clamp);
  configure(b);
  return true;
}

static xnn_result adopt(void* descriptor, const struct xnn_format* inputs, size_t, struct xnn_format output) {
  struct xnn_binary* d = descriptor;
  d->input = inputs[0];
  d->second = inputs[1];
  d->output = output;
  return xnn_ok;
}

const struct xnn_operator_class xnn_binary_class = {
    .name = "binary",
    .size = sizeof(struct binary),
    .descriptor_size = sizeof(struct xnn_binary),
    .min_inputs = 2,
    .max_inputs = 2,
    .adopt = adopt,
    .create = create,
    .infer = xnn_infer_mapping,
    .plan = xnn_plan_mapping,
    .fuse = fuse,
    .unfuse = unfuse,
};
