#include "src/jit/gemm.h"
#include "src/jit/generator.h"

#if XNN_HAS_JIT

struct generator {
  struct xnn_generator base;
  const struct xnn_quantized_gemm_args* g;
  const struct xnn_outliers* outliers;
};

#define ARGUMENT(member) at(xnn_r_args, offsetof(struct xnn_quantized_gemm_args, member))

// A tile that overlaps the next is half as tall. With many steps that costs more, in loads of weights, than it gains.
#define OVERLAPPED_STEPS_A_VECTOR 24

enum { temporary = 29, zero_point_register, order_register };

// A vector of bytes holds the results of as many rows as fit, side by side.
static int rows_per_vector(const struct xnn_generator* base) { return base->nv >= 3 ? 1 : 4 / base->nv; }

static void begin(struct xnn_generator* base) {
  const struct xnn_quantized_gemm_args* g = ((struct generator*)base)->g;
  xnn_emit_load_register(&base->e, xnn_r_weights, ARGUMENT(weights));
  xnn_emit_load_register(&base->e, xnn_r_output, ARGUMENT(epilogue.output));
  xnn_emit_load_register(&base->e, xnn_r_addend, ARGUMENT(row_terms));
  xnn_emit_repeat(&base->e, zero_point_register, ARGUMENT(requantization.zero_point), 1, 1);
  // Packing works within 128 bits. One permutation undoes that, and closes the gaps between rows.
  const size_t words = g->n / 4, blocks = base->lanes / 4;
  int32_t order[XNN_MAX_LANES] = {};
  for (size_t i = 0; i < words * (size_t)rows_per_vector(base); i++) {
    const size_t word = i / words * (size_t)base->nv * blocks + i % words;
    order[i] = (int32_t)(word % blocks * 4 + word / blocks);
  }
  xnn_emit_order(&base->e, order_register, order);
  // The first tile has none before it to finish, so what it stores meanwhile goes to its own place.
  xnn_emit_copy_register(&base->e, xnn_r_table, xnn_r_output);
}

// Each step multiplies only the vectors that have an outlier.
static void add_outliers(struct xnn_generator* base) {
  const struct xnn_outliers* outliers = ((struct generator*)base)->outliers;
  const size_t step_bytes = (size_t)base->nv * vector_bytes(base);
  const size_t weights = base->header_bytes + base->runs * base->run * step_bytes + sizeof *outliers;
  for (size_t step = 0; step < outliers->count; step++) {
    const size_t offset = base->a.run_offsets[outliers->runs[step]] + outliers->offsets[step];
    for (int j = 0; j < base->nv; j++) {
      if (outliers->vectors >> 4 * step >> j & 1)
        xnn_multiply_values(base, offset, weights + step * step_bytes, j, j + 1);
    }
  }
}

static void start_sums(struct xnn_generator* base) {
  for (int sum = 0; sum < base->rows * base->nv; sum++) {
    if (sum < base->nv) {
      xnn_load_panel_vector(base, sum, 0, sum);
    } else if (!is_folded(base, sum)) {
      xnn_emit_vector(&base->e, xnn_op_move, sum, 0, sum % base->nv);
    }
  }
  add_outliers(base);
  if (((struct generator*)base)->g->row_terms == nullptr) return;
  for (int row = 0; row < base->rows; row++) {
    xnn_emit_repeat(&base->e, temporary, at(xnn_r_addend, (size_t)row * sizeof(int32_t)), 1, 1);
    for (int sum = row * base->nv; sum < (row + 1) * base->nv; sum++) {
      xnn_emit_vector(&base->e, xnn_op_add_integers, sum, sum, temporary);
    }
  }
  xnn_emit_advance(&base->e, xnn_r_addend, base->rows * (ptrdiff_t)sizeof(int32_t));
}

static void store_rows(struct xnn_generator* base, int bytes, int first_row, int rows) {
  const struct xnn_quantized_gemm_args* g = ((struct generator*)base)->g;
  const size_t words = g->n / 4, stride = g->epilogue.output_stride, together = stride == g->n ? (size_t)rows : 1;
  for (size_t i = 0; i < (size_t)rows; i += together) {
    if (i != 0) xnn_emit_shift(&base->e, temporary, bytes, i * words);
    xnn_emit_store(&base->e, xnn_i32, at(xnn_r_table, ((size_t)first_row + i) * stride), i != 0 ? temporary : bytes,
                   together * words);
  }
}

static int first_result(const struct xnn_generator* base) { return base->overlaps ? xnn_second_bank : 0; }

static void scale_sum(struct xnn_generator* base, int row, int j) {
  const int sum = row * base->nv + j, result = first_result(base) + sum;
  if (row == 0) xnn_load_panel_vector(base, temporary, (size_t)base->nv * vector_bytes(base), j);
  if (is_folded(base, sum)) {
    xnn_emit_shift(&base->e, result, result - base->nv, base->lanes / 2);
    return;
  }
  xnn_emit_vector(&base->e, xnn_op_multiply, result, result, temporary);
  xnn_emit_vector(&base->e, xnn_op_to_nearest, result, 0, result);
}

static void apply_word(struct xnn_generator* base, enum xnn_vector_op op, int bytes, struct xnn_address word) {
  xnn_emit_repeat(&base->e, temporary, word, 1, 1);
  xnn_emit_vector(&base->e, op, bytes, bytes, temporary);
}

static int byte_vectors(const struct xnn_generator* base) {
  return (base->rows + rows_per_vector(base) - 1) / rows_per_vector(base);
}

// Each sum is scaled, then each vector of bytes packed, and then each stored. As in src/ukernels/requantize.h.
static int count_pieces(const struct xnn_generator* base) { return base->rows * base->nv + 2 * byte_vectors(base); }

static void finish_piece(struct xnn_generator* base, int piece) {
  const struct xnn_requantization* q = &((struct generator*)base)->g->requantization;
  const int sums = base->rows * base->nv, share = rows_per_vector(base);
  if (piece < sums) {
    scale_sum(base, piece % base->rows, piece / base->rows);
    return;
  }
  const int row = (piece - sums) % byte_vectors(base) * share, bytes = first_result(base) + row * base->nv;
  const int rows = base->rows - row < share ? base->rows - row : share;
  if (piece < sums + byte_vectors(base)) {
    xnn_emit_pack_bytes(&base->e, bytes, rows * base->nv, q->plain ? -1 : zero_point_register, temporary);
    return;
  }
  if (q->clamps) {
    apply_word(base, xnn_op_max_bytes, bytes, ARGUMENT(requantization.min));
    apply_word(base, xnn_op_min_bytes, bytes, ARGUMENT(requantization.max));
    apply_word(base, xnn_op_xor, bytes, ARGUMENT(requantization.flip));
  }
  xnn_emit_vector(&base->e, xnn_op_permute, bytes, order_register, bytes);
  store_rows(base, bytes, row, rows);
}

static void finish(struct xnn_generator* base) {
  const struct xnn_quantized_gemm_args* g = ((struct generator*)base)->g;
  for (int sum = 0; sum < base->rows * base->nv; sum++) {
    if (!is_folded(base, sum)) xnn_emit_vector(&base->e, xnn_op_to_float, first_result(base) + sum, 0, sum);
  }
  xnn_emit_copy_register(&base->e, xnn_r_table, xnn_r_output);
  xnn_emit_advance(&base->e, xnn_r_output, (ptrdiff_t)((size_t)base->rows * g->epilogue.output_stride));
  for (int piece = 0; !base->overlaps && piece < count_pieces(base); piece++) finish_piece(base, piece);
}

#endif

struct xnn_quantized_tile xnn_generate_quantized_gemm(const struct xnn_quantized_tile* tile,
                                                      const struct xnn_quantized_gemm_kernels* kernels,
                                                      const struct xnn_quantized_gemm_args* sample,
                                                      const struct xnn_outliers* outliers, struct xnn_code_uses* uses,
                                                      struct xnn_heap* heap) {
  struct xnn_quantized_tile generated = *tile;
#if XNN_HAS_JIT
  if (kernels->lanes != xnn_emitter_lanes() || kernels->depth != 4 || kernels->mixes_steps ||
      tile->kind != xnn_sums_to_bytes || tile->bits != 8 || sample->n % 4 != 0 || sample->runs == 0 ||
      sample->requantization.overflows) {
    return generated;
  }
  struct generator gen = {.base = {.a = sample->a,
                                   .runs = sample->runs,
                                   .run = sample->steps,
                                   .header_bytes = xnn_header_fields(tile->kind) * tile->nr * sizeof(int32_t),
                                   .multiply_add = xnn_op_dot_bytes_value,
                                   .lanes = kernels->lanes,
                                   .kr = 1,
                                   .nv = (int)(tile->nr / kernels->lanes),
                                   .halves = kernels->lanes == XNN_MAX_LANES && tile->nr < 4 * XNN_MAX_LANES &&
                                             tile->nr - sample->n >= XNN_MAX_LANES / 2 && sample->row_terms == nullptr,
                                   .kept = 3,
                                   .begin = begin,
                                   .start_tile = start_sums,
                                   .finish_tile = finish},
                          .g = sample,
                          .outliers = outliers};
  // That takes the register of the zero point. With one vector, the loads would bind just the same.
  gen.base.joins_ends = kernels->lanes == XNN_MAX_LANES && gen.base.nv == 2 && sample->runs == 3 && sample->run == 9 &&
                        sample->requantization.plain;
  gen.base.kept += gen.base.joins_ends;
  if (sample->runs * sample->steps <= OVERLAPPED_STEPS_A_VECTOR * (size_t)gen.base.nv) {
    gen.base.count_pieces = count_pieces;
    gen.base.finish_piece = finish_piece;
  }
  if (xnn_generate(&gen.base, uses, heap, &generated.multiply)) generated.name = "jit qgemm";
#else
  (void)kernels, (void)sample, (void)outliers, (void)uses, (void)heap;
#endif
  return generated;
}
