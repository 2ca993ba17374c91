// The gates of an LSTM. The 8-bit form takes each rounding step of TFLite's fixed-point recipe, since the state feeds
// any difference back and makes it grow.
#include "src/params/lstm.h"

#include "src/ukernels/math.h"
#include "src/ukernels/simd/blocks.h"

enum { input_gate, forget_gate, cell_gate, output_gate };

static void step_f32(const struct xnn_lstm_args* args, const struct xnn_lstm_row* row) {
  const struct xnn_lstm_row r = *row;
  const size_t units = args->units;
  const vf32 clip = vf32_splat(args->cell_clip);
  for (size_t unit = 0; unit < units; unit += VLANES) {
    const size_t n = xnn_min(units - unit, VLANES);
    vf32 gates[XNN_LSTM_GATES];
    XNN_UNROLL for (size_t g = 0; g < XNN_LSTM_GATES; g++) {
      const size_t at = (g * units + unit) * sizeof(float);
      const vf32 sum = vf32_load(xnn_at(r.input_sums, at)) + vf32_load(xnn_at(r.recurrent_sums, at));
      gates[g] = g == cell_gate ? vf32_tanh(sum) : vf32_sigmoid(sum);
    }
    const vf32 kept = gates[forget_gate] * vf32_load_n((float*)r.cell + unit, n);
    const vf32 cell = vf32_clamp(vf32_fma(gates[input_gate], gates[cell_gate], kept), -clip, clip);
    const vf32 hidden = gates[output_gate] * vf32_tanh(cell);
    vf32_store_n((float*)r.cell + unit, cell, n);
    vf32_store_n((float*)r.hidden + unit, hidden, n);
    vf32_store_n((float*)r.output + unit, hidden, n);
  }
}

// The functions are long chains of multiplies, so each step is taken for several vectors before the next.
#define CHAINS 4
#define BLOCK (CHAINS * VBYTES / 2)
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that the loop declares.
#define EACH_CHAIN(i) XNN_UNROLL for (int i = 0; (i) < CHAINS; (i)++)
#define GATE_INTEGER_BITS 3

XNN_INLINE vi16 times(vi16 x, int16_t q15) { return vi16_multiply_q15(x, vi16_splat(q15)); }
XNN_INLINE vi16 shift_up(vi16 x, int bits) { return (vi16)((vu16)x << bits); }

XNN_INLINE vi16 shift_up_saturated(vi16 x, const int bits) {
  return vi16_select(x > (int16_t)(INT16_MAX >> bits), vi16_splat(INT16_MAX), shift_up(x, bits));
}

// Of x < 0, as Q0.15: a Taylor series for the part of x within a quarter, and a factor for each higher bit.
XNN_INLINE void exponential(vi16 x[CHAINS], int integer_bits) {
  static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0, 0, 0};  // exp(-1/4), exp(-1/2), ...
  const int16_t quarter = (int16_t)(1 << (13 - integer_bits)), at_minus_eighth = 28918, third = 10923;
  vi16 quarters[CHAINS];
  EACH_CHAIN(i) {
    const vi16 small = (x[i] & (int16_t)(quarter - 1)) - quarter;
    quarters[i] = small - x[i];
    const vi16 t = shift_up(small, integer_bits) + (1 << 12);
    const vi16 t2 = vi16_multiply_q15(t, t), t3 = vi16_multiply_q15(t2, t), t4 = vi16_multiply_q15(t2, t2);
    const vi16 rise = times(t + ((times(((t4 + 2) >> 2) + t3, third) + t2 + 1) >> 1), at_minus_eighth);
    x[i] = at_minus_eighth - vi16_max(-rise, vi16_splat(at_minus_eighth - INT16_MAX));
  }
  for (int bit = 0; bit < integer_bits + 2; bit++) {
    EACH_CHAIN(i) x[i] = vi16_select((quarters[i] & (int16_t)(quarter << bit)) == 0, x[i], times(x[i], factors[bit]));
  }
}

// 2 / (1 + x) as Q2.13, by three steps of Newton's method from 48/17 - 32/17 * (1 + x) / 2.
XNN_INLINE void two_over_one_plus(vi16 x[CHAINS]) {
  vi16 half_divisor[CHAINS];
  EACH_CHAIN(i) {
    half_divisor[i] = (x[i] >> 1) + (1 << 14);
    x[i] = times(half_divisor[i], -15420) + 23130;
  }
  for (int step = 0; step < 3; step++) {
    EACH_CHAIN(i) x[i] += shift_up(vi16_multiply_q15(x[i], (1 << 13) - vi16_multiply_q15(half_divisor[i], x[i])), 2);
  }
}

// Replaces a block of values by their tanh or sigmoid, as Q0.15.
XNN_NOINLINE void activate(vi16 values[CHAINS], int integer_bits, bool is_tanh) {
  vi16 y[CHAINS];
  EACH_CHAIN(i) y[i] = vi16_select(values[i] > 0, (vi16) - (vu16)values[i], values[i]);
  exponential(y, integer_bits + is_tanh);
  two_over_one_plus(y);
  EACH_CHAIN(i) {
    const int16_t at_zero = is_tanh ? 0 : 1 << 14, mirror = is_tanh ? 0 : INT16_MAX;
    const vi16 positive = is_tanh ? shift_up_saturated(y[i] - (1 << 13), 2) : shift_up_saturated(y[i], 1);
    values[i] =
        vi16_select(values[i] == 0, vi16_splat(at_zero), vi16_select(values[i] > 0, positive, mirror - positive));
  }
}

XNN_INLINE vi32 limit(vi32 x, int32_t min, int32_t max) {
  return vi32_min(vi32_max(x, vi32_splat(min)), vi32_splat(max));
}

// Ties round away from zero.
XNN_INLINE vi32 shift_down(vi32 x, int bits) {
  const vi32 sign = x >> 31;
  const vu32 magnitude = ((vu32)x ^ (vu32)sign) - (vu32)sign;
  return ((vi32)((magnitude + (1U << bits >> 1)) >> bits) ^ sign) - sign;
}

// Exact up to 2^29, and far past any 16-bit result beyond.
XNN_INLINE vi32 scale(vi32 x, struct xnn_fixed_factor factor) {
  if (factor.left == 0) return shift_down(vi32_multiply_q31(x, factor.multiplier), factor.right);
  const int32_t most = 1 << 30 >> factor.left;
  return vi32_multiply_q31((vi32)((vu32)limit(x, -most, most) << factor.left), factor.multiplier);
}

union block {
  vi16 vectors[CHAINS];
  int16_t values[BLOCK];
};

XNN_INLINE vi32 value_at(const union block* block, size_t i) {
  return vi32_load_as(xnn_i16, block->values + i, VLANES);
}

static void find_gate(const struct xnn_lstm_args* a, const struct xnn_lstm_row* row, size_t gate,
                      struct xnn_range units, union block* block) {
  const int32_t* input = (const int32_t*)row->input_sums + gate * a->units + units.begin;
  const int32_t* recurrent = (const int32_t*)row->recurrent_sums + gate * a->units + units.begin;
  const struct xnn_fixed_factor input_factor = a->input_factors[gate], recurrent_factor = a->recurrent_factors[gate];
  if (xnn_length(units) < BLOCK) *block = (union block){};
  for (size_t i = 0; i < xnn_length(units); i += VLANES) {
    const vi32 first = limit(scale(vbytes_load(input + i), input_factor), INT16_MIN, INT16_MAX);
    const vi32 second = limit(scale(vbytes_load(recurrent + i), recurrent_factor), -(1 << 16), 1 << 16);
    vi32_store_as(xnn_i16, block->values + i, limit(first + second, INT16_MIN, INT16_MAX), VLANES);
  }
}

static void step_i8(const struct xnn_lstm_args* a, const struct xnn_lstm_row* row) {
  const int32_t highest = isinf(a->cell_clip) ? INT16_MAX : (int32_t)a->cell_clip,
                lowest = -highest - !!isinf(a->cell_clip);
  for (size_t first = 0; first < a->units; first += BLOCK) {
    const size_t count = xnn_min(a->units - first, BLOCK);
    union block gates[XNN_LSTM_GATES];
    for (size_t g = 0; g < XNN_LSTM_GATES; g++)
      find_gate(a, row, g, (struct xnn_range){first, first + count}, &gates[g]);
    for (size_t g = 0; g < XNN_LSTM_GATES; g++) activate(gates[g].vectors, GATE_INTEGER_BITS, g == cell_gate);
    union block* new_cell = &gates[cell_gate];
    for (size_t i = 0; i < count; i += VLANES) {
      int16_t* state = (int16_t*)row->cell + first + i;
      const size_t n = xnn_min(count - i, VLANES);
      const vi32 kept = shift_down(value_at(&gates[forget_gate], i) * vi32_load_as(xnn_i16, state, n), 15);
      const vi32 added = shift_down(value_at(&gates[input_gate], i) * value_at(new_cell, i), 15 + a->cell_integer_bits);
      const vi32 cell = limit(kept + added, lowest, highest);
      vi32_store_as(xnn_i16, state, cell, n);
      vi32_store_as(xnn_i16, new_cell->values + i, cell, VLANES);
    }
    activate(new_cell->vectors, a->cell_integer_bits, true);
    for (size_t i = 0; i < count; i += VLANES) {
      const vi32 real = scale(value_at(&gates[output_gate], i) * value_at(new_cell, i), a->output_factor);
      const vi32 hidden = limit(real + a->zero_point, INT8_MIN, INT8_MAX);
      vi32_store_as(xnn_i8, (int8_t*)row->hidden + first + i, hidden, xnn_min(count - i, VLANES));
      vi32_store_as(xnn_i8, (int8_t*)row->output + first + i, hidden, xnn_min(count - i, VLANES));
    }
  }
}

XNN_KERNELS(lstm) = {step_f32, step_i8};
