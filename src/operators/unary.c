// Functions of one element, conversions and casts.
#include "src/operators/byte_table.h"
#include "src/operators/mapping.h"

struct unary {
  struct xnn_mapping mapping;
  struct xnn_unary created;  // As given.
  struct xnn_unary fused;    // With any fused clamp.
  bool tabulated;            // The table holds the results, in the format `fused.output`.
  union {
    struct xnn_float_params floats;
    struct xnn_integer_params integers;
    struct xnn_byte_clamp clamp;
    struct xnn_byte_ramp ramp;
  } params;
  int64_t constant;
  union {
    uint8_t bytes[XNN_TABLE_ENTRIES];
    uint32_t words[XNN_TABLE_ENTRIES];
  } table;
};

// Nanoseconds are for one element.
static const struct {
  const char* name;
  float nanoseconds;
  bool exact;  // The same on every instruction set.
} functions[] = {
    [xnn_fn_identity] = {"identity", 0, true},
    [xnn_fn_abs] = {"abs", 0, true},
    [xnn_fn_negate] = {"negate", 0, true},
    [xnn_fn_square] = {"square", 0, true},
    [xnn_fn_sqrt] = {"sqrt", 0.04F, true},
    [xnn_fn_rsqrt] = {"rsqrt", 0.04F, false},
    [xnn_fn_exp] = {"exp", 0.05F, false},
    [xnn_fn_log] = {"log", 0.05F, false},
    [xnn_fn_sin] = {"sin", 0.05F, false},
    [xnn_fn_cos] = {"cos", 0.05F, false},
    [xnn_fn_tanh] = {"tanh", 0.05F, false},
    [xnn_fn_sigmoid] = {"sigmoid", 0.04F, false},
    [xnn_fn_gelu] = {"gelu", 0.08F, false},
    [xnn_fn_gelu_tanh] = {"gelu_tanh", 0.06F, false},
    [xnn_fn_silu] = {"silu", 0.04F, false},
    [xnn_fn_hard_swish] = {"hard_swish", 0, true},
    [xnn_fn_relu] = {"relu", 0, true},
    [xnn_fn_leaky_relu] = {"leaky_relu", 0, true},
    [xnn_fn_elu] = {"elu", 0.05F, false},
    [xnn_fn_sign] = {"sign", 0, true},
    [xnn_fn_round] = {"round", 0, true},
    [xnn_fn_truncate] = {"truncate", 0, true},
    [xnn_fn_ceil] = {"ceil", 0, true},
    [xnn_fn_floor] = {"floor", 0, true},
    [xnn_fn_logical_not] = {"logical_not", 0, true},
};

static float or_one(float parameter) { return parameter != 0 ? parameter : 1; }
static bool is_byte(struct xnn_format format) { return xnn_type_size(format.type) == 1; }

static void use_table(struct unary* u) {
  struct xnn_mapping* m = &u->mapping;
  const struct xnn_lookup_kernels* kernels = m->op.kernels->lookup;
  const bool to_bytes = is_byte(u->fused.output),
             clamps = to_bytes && xnn_table_is_clamp(u->table.bytes, &u->params.clamp);
  const bool ramps = to_bytes && !clamps && kernels->ramp != nullptr &&
                     xnn_table_is_ramp(u->table.bytes, u->fused.input, u->fused.output.type, &u->params.ramp);
  u->tabulated = true;
  m->inputs[0] = (struct xnn_port){.size = 1};
  m->output = (struct xnn_port){.size = xnn_type_size(u->fused.output.type)};
  m->kernel = clamps ? kernels->clamp : ramps ? kernels->ramp : to_bytes ? kernels->bytes : kernels->words;
  m->params = clamps || ramps ? (void*)&u->params : &u->table;
  m->name = clamps ? "byte_clamp" : ramps ? "byte_ramp" : "table";
  m->nanoseconds = to_bytes ? 0 : 0.1F;
}

static void square_integers(const struct xnn_map* map, const void* params) {
  struct xnn_map twice = *map;
  twice.inputs[1] = twice.inputs[0];
  xnn_map_integers(&twice, params);
}

// Each function that maps integers to integers is a binary one with a constant, and a clamp.
static void use_integers(struct unary* u, struct xnn_unary d) {
  struct xnn_mapping* m = &u->mapping;
  const bool negates = d.function == xnn_fn_abs || d.function == xnn_fn_negate, squares = d.function == xnn_fn_square;
  if (d.function == xnn_fn_sign) d.activation = xnn_then_clamp(xnn_clamp(-1, 1), d.activation);
  const enum xnn_binary_function function = d.function == xnn_fn_abs ? xnn_fn_prelu
                                            : negates || squares     ? xnn_fn_multiply
                                                                     : xnn_fn_add;
  u->params.integers = xnn_integer_params_of(function, d.input.type, d.activation);
  u->constant = negates ? -1 : 0;  // Either width reads the same.
  m->inputs[0] = m->output = (struct xnn_port){.size = xnn_type_size(d.input.type)};
  m->kernel = squares ? square_integers : xnn_integer_kernel(&m->op, &u->params.integers);
  m->constant = &u->constant;
}

static void use_floats(struct unary* u, struct xnn_unary d) {
  struct xnn_mapping* m = &u->mapping;
  const struct xnn_unary_kernels* kernels = m->op.kernels->unary;
  const bool f16 = kernels->takes_f16 && d.input.type == xnn_f16 && d.output.type == xnn_f16;
  const bool elu = d.function == xnn_fn_elu;
  u->params.floats = (struct xnn_float_params){xnn_bounds_of(d.activation), elu ? or_one(d.alpha) : d.alpha,
                                               or_one(d.beta), or_one(d.prescale), f16};
  m->inputs[0] = xnn_input_port(&m->op, d.input, f16 ? xnn_f16 : xnn_f32);
  m->output = xnn_output_port(&m->op, d.output, f16 ? xnn_f16 : xnn_f32);
  m->kernel = kernels->floats[d.function];
  if (d.function == xnn_fn_identity && (m->inputs[0].convert != nullptr || m->output.convert != nullptr)) {
    m->name = "convert";
    if (!d.activation.enabled) m->kernel = nullptr;
  }
}

static void configure(struct unary* u) {
  struct xnn_mapping* m = &u->mapping;
  struct xnn_unary d = u->fused;
  m->name = functions[d.function].name;
  m->nanoseconds = functions[d.function].nanoseconds;
  m->params = &u->params;
  u->tabulated = false;
  if (d.function == xnn_fn_relu) d.activation = xnn_then_clamp(xnn_clamp(0, INFINITY), d.activation);
  // The conversion from c64 takes the magnitude.
  if (d.function == xnn_fn_relu || d.input.type == xnn_c64) d.function = xnn_fn_identity;

  if (is_byte(d.input) && is_byte(d.output)) {
    xnn_unary_table(&d, u->table.bytes);
    use_table(u);
  } else if (!xnn_is_wide_integer(d.input) || !xnn_is_wide_integer(d.output)) {
    use_floats(u, d);
  } else if (d.input.type == d.output.type) {
    use_integers(u, d);
  } else {
    const struct xnn_convert_kernels* kernels = m->op.kernels->convert;
    m->inputs[0] = (struct xnn_port){.size = xnn_type_size(d.input.type),
                                     .convert = d.input.type == xnn_i32 ? kernels->i32_to_i64 : kernels->i64_to_i32};
    m->output = (struct xnn_port){.size = xnn_type_size(d.output.type)};
  }
}

static xnn_result check_types(const struct xnn_unary* d) {
  const char* name = functions[d->function].name;
  const char *input = xnn_type_name(d->input.type), *output = xnn_type_name(d->output.type);
  XNN_SUPPORT(d->output.type != xnn_c64, "output.type is c64");
  XNN_SUPPORT(d->input.type != xnn_c64 || d->function == xnn_fn_abs, "input.type is c64, which %s does not take", name);
  XNN_SUPPORT(d->function != xnn_fn_logical_not || (d->input.type == xnn_bool && d->output.type == xnn_bool),
              "logical_not needs bool as input.type and output.type, not %s and %s", input, output);
  XNN_SUPPORT(d->output.type != xnn_bool || !d->activation.enabled, "a bool output takes no activation");
  XNN_SUPPORT(xnn_is_float(d->output.type) || functions[d->function].exact ||
                  (is_byte(d->input) && is_byte(d->output)) || (d->output.type == xnn_i16 && d->output.scale != 0),
              "%s cannot go from an input.type of %s to an output.type of %s; convert separately", name, input, output);
  if (xnn_is_wide_integer(d->input) && xnn_is_wide_integer(d->output)) {
    XNN_SUPPORT(d->function != xnn_fn_sqrt && d->function != xnn_fn_hard_swish && d->function != xnn_fn_leaky_relu,
                "input.type is %s, which %s does not take", input, name);
    XNN_SUPPORT(d->input.type == d->output.type || (d->function == xnn_fn_identity && !d->activation.enabled),
                "a cast from an input.type of %s to %s takes no function or activation", input, output);
  }
  return xnn_ok;
}

static void unfuse(xnn_operator* op) {
  struct unary* u = (struct unary*)op;
  u->fused = u->created;
  configure(u);
}

static xnn_result create(xnn_operator* op, const void* descriptor) {
  const struct xnn_unary* d = descriptor;
  XNN_REQUIRE((size_t)d->function < XNN_COUNT(functions), "function is %u, which is unknown", d->function);
  XNN_TRY(xnn_check_number_format("input", d->input));
  XNN_TRY(xnn_check_number_format("output", d->output));
  XNN_TRY(xnn_check_activation(d->activation));
  XNN_REQUIRE(isfinite(d->alpha) && isfinite(d->beta), "alpha and beta are %g and %g, not finite", d->alpha, d->beta);
  XNN_REQUIRE(isfinite(d->prescale) && d->prescale >= 0, "prescale is %g, not finite and positive", d->prescale);
  XNN_TRY(check_types(d));
  struct unary* u = (struct unary*)op;
  u->mapping.input_count = 1;
  u->created = *d;
  unfuse(op);
  return xnn_ok;
}

// A byte has so few values that whatever follows it, through f32 too, can be worked out now.
static bool extend_table(struct unary* u, const struct xnn_fusion* fusion) {
  xnn_operator* op = &u->mapping.op;
  struct xnn_format result;
  if (!is_byte(u->fused.input) || !xnn_tabulates(fusion, &result)) return false;
  if (!is_byte(result) && xnn_type_size(result.type) != sizeof(uint32_t)) return false;
  uint64_t entries[XNN_TABLE_ENTRIES];
  if (!u->tabulated) {
    uint8_t bytes[XNN_TABLE_ENTRIES];
    for (size_t i = 0; i < XNN_TABLE_ENTRIES; i++) bytes[i] = (uint8_t)i;
    if (!xnn_tabulate(op, &(struct xnn_fusion){.kind = xnn_fuse_unary, .unary = &u->fused}, bytes, entries))
      return false;
  }
  if (!xnn_tabulate(op, fusion, u->tabulated ? (void*)&u->table : entries, &u->table)) return false;
  u->fused.output = result;
  use_table(u);
  return true;
}

static bool fuse(xnn_operator* op, const struct xnn_fusion* fusion) {
  struct unary* u = (struct unary*)op;
  struct xnn_activation clamp;
  const struct xnn_format output = u->fused.output;
  if (u->tabulated || output.type != xnn_f32 || !xnn_fusion_clamps(fusion, output, &clamp))
    return extend_table(u, fusion);
  u->fused.activation = xnn_then_clamp(u->fused.activation, clamp);
  configure(u);
  return true;
}

const struct xnn_operator_class xnn_unary_class = {
    .name = "unary",
    .size = sizeof(struct unary),
    .descriptor_size = sizeof(struct xnn_unary),
    .min_inputs = 1,
    .max_inputs = 1,
    .adopt = xnn_adopt_input_and_output,
    .create = create,
    .infer = xnn_infer_mapping,
    .plan = xnn_plan_mapping,
    .fuse = fuse,
    .unfuse = unfuse,
};
