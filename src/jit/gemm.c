#include "src/jit/gemm.h"

#include "src/jit/generator.h"

#if XNN_HAS_JIT

struct generator {
  struct xnn_generator base;
  const struct xnn_gemm_args* g;
  bool flat;  // Rows narrower than a vector lie side by side in memory, so the results stay so in the registers.
};

#define ARGUMENT(member) at(xnn_r_args, offsetof(struct xnn_gemm_args, member))

// The results of a tile are rows of vectors, in every kr-th register. Flat ones count as one long row.
static int result_rows(const struct generator* gen) { return gen->flat ? 1 : gen->base.rows; }
static size_t result_columns(const struct generator* gen) {
  return gen->g->n * (gen->flat ? (size_t)gen->base.rows : 1);
}
static int result_vectors(const struct generator* gen) {
  return (int)xnn_ceil_div(result_columns(gen), gen->base.lanes);
}
static int result(const struct generator* gen, int row, int vector) {
  return row * gen->base.nv + vector * (int)gen->base.kr;
}

static size_t lanes_of(const struct generator* gen, size_t columns, int vector) {
  const size_t end = gen->flat ? result_columns(gen) : xnn_min(columns, gen->g->n);
  return xnn_min(xnn_minus_or_zero(end, (size_t)vector * gen->base.lanes), gen->base.lanes);
}

// Loads a vector of the bias or the slopes, to which `argument` points.
static void load_per_column(struct generator* gen, int to, struct xnn_address argument, int vector) {
  xnn_emit_load_register(&gen->base.e, xnn_r_table, argument);
  if (gen->flat) {
    xnn_emit_repeat(&gen->base.e, to, at(xnn_r_table, 0), gen->g->n, gen->g->n);
  } else {
    xnn_emit_load(&gen->base.e, to, at(xnn_r_table, (size_t)vector * vector_bytes(&gen->base)),
                  lanes_of(gen, SIZE_MAX, vector));
  }
}

static void start_sums(struct xnn_generator* base) {
  struct generator* gen = (struct generator*)base;
  for (int sum = 0; sum < gen->base.rows * gen->base.nv; sum++) {
    if (gen->base.kr > 1) {
      xnn_emit_vector(&gen->base.e, xnn_op_xor, sum, sum, sum);
    } else if (sum < gen->base.nv) {
      load_per_column(gen, sum, ARGUMENT(initial), sum);
    } else {
      xnn_emit_vector(&gen->base.e, xnn_op_move, sum, 0, sum % gen->base.nv);
    }
  }
}

// The epilogue's operands. Hard-swish and PReLU never meet, so they share registers.
enum {
  floor_register = xnn_first_spare,
  ceiling_register,
  bias_register,
  temporary,
  slope_register,
  zero_register,
  minus_three = slope_register,
  three,
  sixth,
  one
};

static void clamp(struct generator* gen, int value, unsigned steps) {
  if (steps & (xnn_step_floor | xnn_step_sum_floor))
    xnn_emit_vector(&gen->base.e, xnn_op_at_least, value, floor_register, value);
  if (steps & (xnn_step_ceiling | xnn_step_sum_ceiling)) {
    xnn_emit_vector(&gen->base.e, xnn_op_at_most, value, ceiling_register, value);
  }
}

static void load_bounds(struct generator* gen, unsigned steps) {
  struct xnn_emitter* e = &gen->base.e;
  if (steps & xnn_step_floor) xnn_emit_repeat(e, floor_register, ARGUMENT(epilogue.bounds.min), 1, 1);
  if (steps & xnn_step_ceiling) xnn_emit_repeat(e, ceiling_register, ARGUMENT(epilogue.bounds.max), 1, 1);
  if (steps & xnn_step_sum_floor) xnn_emit_repeat(e, floor_register, ARGUMENT(epilogue.sum_bounds.min), 1, 1);
  if (steps & xnn_step_sum_ceiling) xnn_emit_repeat(e, ceiling_register, ARGUMENT(epilogue.sum_bounds.max), 1, 1);
}

static void load_activation(struct generator* gen, int vector) {
  struct xnn_emitter* e = &gen->base.e;
  const struct xnn_epilogue* epilogue = &gen->g->epilogue;
  if (epilogue->steps & xnn_step_prelu) {
    xnn_emit_vector(e, xnn_op_xor, zero_register, zero_register, zero_register);
    if (epilogue->slopes == nullptr) {
      xnn_emit_repeat(e, slope_register, ARGUMENT(epilogue.slope), 1, 1);
      return;
    }
    load_per_column(gen, slope_register, ARGUMENT(epilogue.slopes), vector);
  } else if ((epilogue->steps & xnn_step_hard_swish) && vector == 0) {
    const float constants[] = {-3, 3, 1.0F / 6, 1};
    for (int i = 0; i < 4; i++) xnn_emit_constant(e, minus_three + i, constants[i]);
  }
}

// As in src/ukernels/activations.h.
static void activate(struct generator* gen, int value) {
  struct xnn_emitter* e = &gen->base.e;
  if (gen->g->epilogue.steps & xnn_step_prelu) {
    xnn_emit_prelu(e, value, slope_register, zero_register, temporary);
  } else if (gen->g->epilogue.steps & xnn_step_hard_swish) {
    xnn_emit_vector(e, xnn_op_at_least, value, minus_three, value);
    xnn_emit_vector(e, xnn_op_add, temporary, value, three);
    xnn_emit_vector(e, xnn_op_multiply, temporary, temporary, sixth);
    xnn_emit_vector(e, xnn_op_at_most, temporary, one, temporary);
    xnn_emit_vector(e, xnn_op_multiply, value, value, temporary);
  }
}

// As in src/ukernels/gemm_tile.h: the last vectors of kr rows fold into that of the first.
static void fold(struct generator* gen) {
  struct xnn_emitter* e = &gen->base.e;
  const int kr = (int)gen->base.kr, nv = gen->base.nv, last = nv - 1;
  for (int i = 0; nv > 1 && i < gen->base.rows; i++) xnn_emit_add_pairs_in_blocks(e, i * nv, i * nv + 1, temporary);
  xnn_emit_pair_order(e, floor_register);
  for (int apart = 1; apart < kr; apart *= 2) {
    for (int i = 0; i < gen->base.rows; i += 2 * apart) {
      const int other = i + apart < gen->base.rows ? i + apart : i;
      xnn_emit_add_pairs(e, i * nv + last, other * nv + last, floor_register, temporary);
    }
  }
  for (int i = 0; i < result_rows(gen); i++) {
    if (i % kr != 0)
      xnn_emit_shift(e, i * nv + last, (i - i % kr) * nv + last, (size_t)(i % kr) * gen->base.lanes / gen->base.kr);
  }
  for (int j = 0; j < result_vectors(gen); j++) {
    if (j == 0 || !gen->flat) load_per_column(gen, bias_register, ARGUMENT(initial), j);
    for (int i = 0; i < result_rows(gen); i++) {
      xnn_emit_vector(e, xnn_op_add, result(gen, i, j), result(gen, i, j), bias_register);
    }
  }
}

static void finish(struct xnn_generator* base) {
  struct generator* gen = (struct generator*)base;
  if (base->kr > 1) fold(gen);
  struct xnn_emitter* e = &gen->base.e;
  const struct xnn_epilogue* epilogue = &gen->g->epilogue;
  const bool adds = epilogue->steps & xnn_step_add;
  const unsigned first_clamp = epilogue->steps & (xnn_step_floor | xnn_step_ceiling);
  const unsigned last_clamp = adds ? epilogue->steps & (xnn_step_sum_floor | xnn_step_sum_ceiling) : first_clamp;
  const enum xnn_type type = epilogue->steps & xnn_step_narrow ? xnn_f16 : xnn_f32;
  if (adds) {
    load_bounds(gen, first_clamp);
    for (int j = 0; j < result_vectors(gen); j++) {
      for (int i = 0; i < result_rows(gen); i++) {
        const size_t offset = (size_t)i * epilogue->addend_stride + (size_t)j * vector_bytes(&gen->base);
        clamp(gen, result(gen, i, j), first_clamp);
        xnn_emit_load(e, temporary, at(xnn_r_addend, offset), lanes_of(gen, epilogue->addend_columns, j));
        xnn_emit_vector(e, xnn_op_add, result(gen, i, j), result(gen, i, j), temporary);
      }
    }
    xnn_emit_advance(e, xnn_r_addend, (ptrdiff_t)((size_t)gen->base.rows * epilogue->addend_stride));
  }
  load_bounds(gen, last_clamp);
  for (int j = 0; j < result_vectors(gen); j++) {
    if (j == 0 || !gen->flat) load_activation(gen, j);
    for (int i = 0; i < result_rows(gen); i++) {
      clamp(gen, result(gen, i, j), last_clamp);
      activate(gen, result(gen, i, j));
    }
  }
  for (int i = 0; i < result_rows(gen); i++) {
    for (int j = 0; j < result_vectors(gen); j++) {
      const size_t offset = (size_t)i * epilogue->output_stride + (size_t)j * gen->base.lanes * xnn_type_size(type);
      xnn_emit_store(e, type, at(xnn_r_output, offset), result(gen, i, j), lanes_of(gen, SIZE_MAX, j));
    }
  }
  xnn_emit_advance(e, xnn_r_output, (ptrdiff_t)((size_t)gen->base.rows * epilogue->output_stride));
}

static void load_arguments(struct xnn_generator* base) {
  xnn_emit_load_register(&base->e, xnn_r_weights, ARGUMENT(weights));
  xnn_emit_load_register(&base->e, xnn_r_output, ARGUMENT(epilogue.output));
  xnn_emit_load_register(&base->e, xnn_r_addend, ARGUMENT(epilogue.addend));
}

static bool has_dense_rows(const struct xnn_epilogue* e, size_t n) {
  return e->output_stride == n * (e->steps & xnn_step_narrow ? 2 : 4) &&
         (!(e->steps & xnn_step_add) || (e->addend_stride == n * sizeof(float) && e->addend_columns >= n));
}

#endif

struct xnn_gemm_tile xnn_generate_gemm(const struct xnn_gemm_tile* tile, const struct xnn_gemm_kernels* kernels,
                                       const struct xnn_gemm_args* sample, struct xnn_code_uses* uses,
                                       struct xnn_heap* heap) {
  struct xnn_gemm_tile generated = *tile;
#if XNN_HAS_JIT
  const size_t lanes = kernels->lanes;
  if (lanes != xnn_emitter_lanes() || tile->weight_type == xnn_f16 || kernels->row_type == xnn_f16) return generated;
  const bool paired = tile->weight_type == xnn_bf16;
  struct generator gen = {
      .base = {.a = sample->a,
               .runs = sample->runs,
               .run = sample->run,
               .multiply_add = paired ? xnn_op_dot_bf16_value : xnn_op_multiply_add_value,
               .lanes = lanes,
               .kr = tile->kr,
               .nv = (int)(tile->nr * tile->kr / lanes),
               .begin = load_arguments,
               .start_tile = start_sums,
               .finish_tile = finish},
      .g = sample,
      .flat = tile->nr < lanes && sample->n == tile->nr && has_dense_rows(&sample->epilogue, sample->n)};
  if (xnn_generate(&gen.base, uses, heap, &generated.multiply)) generated.name = paired ? "jit gemm_bf16" : "jit gemm";
#else
  (void)kernels, (void)sample, (void)uses, (void)heap;
#endif
  return generated;
}
