#include "src/operators/byte_table.h"

#include "src/params/convert.h"

static double or_one(float parameter) { return parameter != 0 ? parameter : 1; }

static double evaluate(const struct xnn_unary* unary, double x) {
  switch (unary->function) {
    case xnn_fn_identity:
      return x;
    case xnn_fn_abs:
      return fabs(x);
    case xnn_fn_negate:
      return -x;
    case xnn_fn_square:
      return x * x;
    case xnn_fn_sqrt:
      return sqrt(x);
    case xnn_fn_rsqrt:
      return 1 / sqrt(x);
    case xnn_fn_exp:
      return exp(x);
    case xnn_fn_log:
      return log(x);
    case xnn_fn_sin:
      return sin(x);
    case xnn_fn_cos:
      return cos(x);
    case xnn_fn_tanh:
      return tanh(x);
    case xnn_fn_sigmoid:
      return 1 / (1 + exp(-x));
    case xnn_fn_gelu:
      return x * erfc(-x * M_SQRT1_2) / 2;
    case xnn_fn_gelu_tanh:
      return x / (1 + exp(-2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    case xnn_fn_silu:
      return x / (1 + exp(-x));
    case xnn_fn_hard_swish:
      return x * fmin(fmax(x + 3, 0), 6) / 6;
    case xnn_fn_relu:
      return fmax(x, 0);
    case xnn_fn_leaky_relu:
      return x < 0 ? unary->alpha * x : x;
    case xnn_fn_elu:
      return x < 0 ? or_one(unary->alpha) * expm1(or_one(unary->prescale) * x) : or_one(unary->beta) * x;
    case xnn_fn_sign:
      return (x > 0) - (x < 0);
    case xnn_fn_round:
      return rint(x);
    case xnn_fn_truncate:
      return trunc(x);
    case xnn_fn_ceil:
      return ceil(x);
    case xnn_fn_floor:
      return floor(x);
    case xnn_fn_logical_not:
      return x == 0;
  }
  return x;
}

static int quantize(double y, struct xnn_format format) {
  if (format.type == xnn_bool) return y != 0;
  if (isnan(y)) y = 0;
  const double whole = format.scale != 0 ? rint(y / format.scale) + format.zero_point : trunc(y);
  const int lowest = -xnn_sign_flip(format.type);
  return whole < lowest ? lowest : whole > lowest + UINT8_MAX ? lowest + UINT8_MAX : (int)whole;
}

void xnn_unary_table(const struct xnn_unary* unary, uint8_t table[XNN_TABLE_ENTRIES]) {
  const struct xnn_format input = unary->input, output = unary->output;
  // The bounds are quantised as in every operator that can fuse a clamp.
  const struct xnn_bounds bounds = xnn_bounds_of(unary->activation);
  const bool numeric = output.type != xnn_bool;
  const int min = numeric ? xnn_quantize_value(bounds.min, output) : 0;
  const int max = numeric ? xnn_quantize_value(bounds.max, output) : 1;
  for (int bits = 0; bits < XNN_TABLE_ENTRIES; bits++) {
    const int q = input.type == xnn_i8 ? (int8_t)bits : bits;
    const int y =
        quantize(evaluate(unary, input.scale != 0 ? (double)input.scale * (q - input.zero_point) : q), output);
    table[bits] = (uint8_t)(y < min ? min : y > max ? max : y);
  }
}

bool xnn_tabulates(const struct xnn_fusion* fusion, struct xnn_format* result) {
  if (fusion->kind == xnn_fuse_unary || fusion->kind == xnn_fuse_table) {
    *result = fusion->unary->output;
    return true;
  }
  if (fusion->kind != xnn_fuse_binary || fusion->operand_padded) return false;
  *result = fusion->binary->output;
  return fusion->operand->data != nullptr && xnn_elements(fusion->operand) == 1;
}

bool xnn_tabulate(const xnn_operator* op, const struct xnn_fusion* fusion, const void* entries, void* results) {
  if (fusion->kind == xnn_fuse_table) {
    for (size_t i = 0; i < XNN_TABLE_ENTRIES; i++) ((uint8_t*)results)[i] = fusion->table[((const uint8_t*)entries)[i]];
    return true;
  }
  const bool is_unary = fusion->kind == xnn_fuse_unary;
  struct xnn_tensor inputs[2] = {};
  inputs[!is_unary && fusion->operand_first] = (struct xnn_tensor){(void*)entries, 1, {XNN_TABLE_ENTRIES}, 0};
  if (!is_unary) inputs[!fusion->operand_first].data = fusion->operand->data;
  int64_t wide[XNN_TABLE_ENTRIES];
  const struct xnn_tensor output = {wide, 1, {XNN_TABLE_ENTRIES}, 0};
  const enum xnn_type type = is_unary ? fusion->unary->output.type : fusion->binary->output.type;

  xnn_operator* next = nullptr;
  const bool done = xnn_op_create(xnn_class_of(is_unary ? xnn_kind_unary : xnn_kind_binary), op->context,
                                  is_unary ? (const void*)fusion->unary : fusion->binary, &next) == xnn_ok &&
                    xnn_setup(next, inputs, is_unary ? 1 : 2, &output) == xnn_ok && xnn_run(next, nullptr) == xnn_ok;
  xnn_destroy(next);
  if (done) memcpy(results, wide, XNN_TABLE_ENTRIES * xnn_type_size(type));
  return done;
}

bool xnn_extend_table(const xnn_operator* op, const struct xnn_fusion* fusion, uint8_t table[XNN_TABLE_ENTRIES]) {
  struct xnn_format result;
  return xnn_tabulates(fusion, &result) && xnn_type_size(result.type) == 1 && xnn_tabulate(op, fusion, table, table);
}

bool xnn_table_is_clamp(const uint8_t table[XNN_TABLE_ENTRIES], struct xnn_byte_clamp* clamp) {
  for (int flips = 0; flips < 4; flips++) {
    const uint8_t before = flips & 1 ? 0x80 : 0, after = flips & 2 ? 0x80 : 0;
    *clamp = (struct xnn_byte_clamp){before, table[before] ^ after, table[before ^ 0xFF] ^ after, after};
    size_t x = 0;
    while (x < XNN_TABLE_ENTRIES && (table[x ^ before] ^ after) == (uint8_t)xnn_min(xnn_max(x, clamp->min), clamp->max))
      x++;
    if (x == XNN_TABLE_ENTRIES) return true;
  }
  return false;
}

// Bounds gain * slope by the entries on one side of the origin: `side` is 1 or -1.
static void bound_slope(const uint8_t* table, const struct xnn_byte_ramp* r, int side, double* least, double* most) {
  *least = -INFINITY, *most = INFINITY;
  for (int distance = 1, x = r->origin + side; x >= 0 && x <= UINT8_MAX; distance++, x += side) {
    const int y = table[x ^ r->clamp.flip_before] ^ r->clamp.flip_after, product = (y - r->offset) * 32768;
    if (y != r->clamp.min) *least = fmax(*least, (product - 16384.0) / distance);
    if (y != r->clamp.max) *most = fmin(*most, (product + 16383.0) / distance);
  }
}

bool xnn_table_is_ramp(const uint8_t table[XNN_TABLE_ENTRIES], struct xnn_format input, enum xnn_type output,
                       struct xnn_byte_ramp* ramp) {
  const uint8_t before = xnn_sign_flip(input.type), after = xnn_sign_flip(output);
  const uint8_t zero = (uint8_t)xnn_conversion_from(input).zero_point;
  *ramp = (struct xnn_byte_ramp){{before, UINT8_MAX, 0, after}, .origin = zero ^ before, .offset = table[zero] ^ after};
  for (size_t x = 0; x < XNN_TABLE_ENTRIES; x++) {
    ramp->clamp.min = (uint8_t)xnn_min(ramp->clamp.min, table[x] ^ after);
    ramp->clamp.max = (uint8_t)xnn_max(ramp->clamp.max, table[x] ^ after);
  }
  double least[2], most[2];
  for (int i = 0; i < 2; i++) bound_slope(table, ramp, 1 - 2 * i, &least[i], &most[i]);
  for (int gain = 1; gain <= INT8_MAX; gain++) {
    // Each line is as steep as its side allows, which keeps it below the other on the other side, if any does.
    const double right = fmin(floor(most[0] / gain), INT16_MAX), left = fmin(floor(most[1] / gain), INT16_MAX);
    if (right * gain < least[0] || left * gain < least[1] || right + left < 0) continue;
    const double common = fmin(right, floor(-least[1] / gain));
    const bool straight = common * gain >= least[0] && common + left >= 0;
    ramp->gain = (int8_t)gain;
    ramp->slopes[0] = (int16_t)(straight ? common : right);
    ramp->slopes[1] = (int16_t)(straight ? common : -left);
    return true;
  }
  return false;
}
