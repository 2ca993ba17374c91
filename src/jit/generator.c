#include "src/jit/generator.h"

#if XNN_HAS_JIT

#define FEW_STEPS 32
#define MAX_UNROLLED_SUMS 640  // Multiply-adds of a whole tile, beyond which K is a loop.
#define OVERLAPPED_STEPS 12
#define LOOP_SUMS 72  // Those of one turn of that loop.

void xnn_load_panel_vector(struct xnn_generator* gen, int to, size_t offset, int j) {
  const struct xnn_address from = at(xnn_r_weights, offset + (size_t)j * vector_bytes(gen));
  if (gen->halves && j == gen->nv - 1) {
    xnn_emit_repeat(&gen->e, to, from, gen->lanes / 2, gen->lanes / 2);
  } else {
    xnn_emit_load(&gen->e, to, from, gen->lanes);
  }
}

static int value_register(const struct xnn_generator* gen, int row) {
  return xnn_first_spare + gen->nv + row % (XNN_VECTOR_REGISTERS - gen->kept - xnn_first_spare - gen->nv);
}

static void finish_pieces(struct xnn_generator* gen, int end) {
  while (gen->pieces_done < end) gen->finish_piece(gen, gen->pieces_done++);
}

static void after_products(struct xnn_generator* gen) {
  if (gen->slots_done < gen->slots) finish_pieces(gen, gen->count_pieces(gen) * ++gen->slots_done / gen->slots);
}

// The last vectors of an even row and the next are one, which is multiplied once both values are loaded.
static bool shares_last(const struct xnn_generator* gen, int row) { return gen->halves && (row | 1) < gen->rows; }

static void multiply_shared(struct xnn_generator* gen, int row, int weights) {
  if (row % 2 == 0) return;
  const int x = value_register(gen, row);
  xnn_emit_vector(&gen->e, xnn_op_halves, x, value_register(gen, row - 1), x);
  xnn_emit_vector(&gen->e, gen->multiply_add, row * gen->nv - 1, x, weights);
}

void xnn_multiply_values(struct xnn_generator* gen, size_t a_offset, size_t weight_offset, int first, int end) {
  for (int j = first; j < end; j++) xnn_load_panel_vector(gen, xnn_first_spare + j, weight_offset, j);
  for (int i = 0; i < gen->rows; i++) {
    const bool shares = end == gen->nv && shares_last(gen, i);
    xnn_emit_times_value(&gen->e, gen->multiply_add, i * gen->nv + first, xnn_first_spare + first, end - first - shares,
                         at(xnn_r_a, a_offset + (size_t)i * gen->a.stride), value_register(gen, i));
    after_products(gen);
    if (shares) multiply_shared(gen, i, xnn_first_spare + end - 1);
  }
}

// Loading the end of run r from r bytes earlier puts it into byte r.
static void join_weights(struct xnn_generator* gen) {
  for (int j = 0; j < gen->nv; j++) {
    for (size_t r = 0; r < gen->runs; r++) {
      const size_t offset = gen->header_bytes + ((r + 1) * gen->run - 1) * (size_t)gen->nv * vector_bytes(gen) - r;
      xnn_load_panel_vector(gen, r == 0 ? joined_weights(j) : xnn_first_spare, offset, j);
      if (r != 0)
        xnn_emit_vector(&gen->e, xnn_op_byte_1 + r - 1, joined_weights(j), joined_weights(j), xnn_first_spare);
    }
  }
}

static void multiply_ends(struct xnn_generator* gen) {
  for (int i = 0; i < gen->rows; i++) {
    const int x = value_register(gen, i);
    for (size_t r = 0; r < gen->runs; r++) {
      const size_t offset = gen->a.run_offsets[r] + (gen->run - 1) * sizeof(int32_t) - r;
      xnn_emit_repeat(&gen->e, r == 0 ? x : xnn_first_spare, at(xnn_r_a, offset + (size_t)i * gen->a.stride), 1, 1);
      if (r != 0) xnn_emit_vector(&gen->e, xnn_op_byte_1 + r - 1, x, x, xnn_first_spare);
    }
    for (int j = 0; j < gen->nv - shares_last(gen, i); j++) {
      xnn_emit_vector(&gen->e, gen->multiply_add, i * gen->nv + j, x, joined_weights(j));
    }
    if (shares_last(gen, i)) multiply_shared(gen, i, joined_weights(gen->nv - 1));
  }
}

// Multiplies `count` values of each row, kr or fewer.
static void step(struct xnn_generator* gen, size_t a_offset, size_t weight_offset, size_t count) {
  struct xnn_emitter* e = &gen->e;
  for (gen->due += gen->pace; gen->fetched < gen->due; gen->fetched += XNN_CACHE_LINE) {
    xnn_emit_prefetch(e, at(xnn_r_ahead, gen->fetched));
  }
  if (gen->kr == 1) {
    xnn_multiply_values(gen, a_offset, weight_offset, 0, gen->nv);
    return;
  }
  for (int j = 0; j < gen->nv; j++) xnn_load_panel_vector(gen, xnn_first_spare + j, weight_offset, j);
  for (int i = 0; i < gen->rows; i++) {
    const int x = value_register(gen, i);
    xnn_emit_repeat(e, x, at(xnn_r_a, a_offset + (size_t)i * gen->a.stride), gen->kr, count);
    for (int j = 0; j < gen->nv; j++) xnn_emit_vector(e, xnn_op_multiply_add, i * gen->nv + j, x, xnn_first_spare + j);
  }
}

static void advance_ahead(struct xnn_generator* gen) {
  xnn_emit_advance(&gen->e, xnn_r_ahead, (ptrdiff_t)gen->due);
  gen->due = gen->fetched = 0;
}

static void multiply(struct xnn_generator* gen) {
  const size_t sums = (size_t)gen->rows * (size_t)gen->nv, steps = xnn_ceil_div(gen->run, gen->kr);
  const size_t a_step = gen->kr * sizeof(float), weight_step = (size_t)gen->nv * vector_bytes(gen);
  // The small tiles for the last rows stay small in code too.
  const bool is_main = sums >= 12;
  const size_t turn = is_main ? LOOP_SUMS / sums : 2;
  const bool loops = !gen->joins_ends && (!is_main || gen->runs * steps * sums > MAX_UNROLLED_SUMS);
  const size_t own_steps = steps - gen->joins_ends;
  const size_t overlapped = gen->overlaps ? xnn_min(gen->runs * own_steps, OVERLAPPED_STEPS) : 0;
  gen->slots = (int)overlapped * gen->rows;
  gen->slots_done = gen->pieces_done = 0;
  size_t a_moved = 0, weights_moved = 0;
  for (size_t r = 0; r < gen->runs && !gen->e.failed; r++) {
    const size_t first_looped = xnn_minus_or_zero(overlapped, r * steps);
    const size_t turns = loops ? xnn_minus_or_zero(gen->run / gen->kr, first_looped) / turn : 0;
    for (size_t s = 0; s < own_steps; s++) {
      const size_t a_offset = gen->a.run_offsets[r] + s * a_step - a_moved;
      const size_t weight_offset = gen->header_bytes + (r * steps + s) * weight_step - weights_moved;
      if (s != first_looped || turns < 2) {
        step(gen, a_offset, weight_offset, xnn_min(gen->run - s * gen->kr, gen->kr));
        continue;
      }
      advance_ahead(gen);
      xnn_emit_set(&gen->e, xnn_r_count, turns);
      const size_t loop = xnn_emit_loop(&gen->e, xnn_r_count, 1);
      for (size_t u = 0; u < turn; u++) step(gen, a_offset + u * a_step, weight_offset + u * weight_step, gen->kr);
      xnn_emit_advance(&gen->e, xnn_r_a, (ptrdiff_t)(turn * a_step));
      xnn_emit_advance(&gen->e, xnn_r_weights, (ptrdiff_t)(turn * weight_step));
      advance_ahead(gen);
      xnn_emit_end_loop(&gen->e, xnn_r_count, 1, loop);
      a_moved += turns * turn * a_step;
      weights_moved += turns * turn * weight_step;
      s += turns * turn - 1;
    }
  }
  if (gen->joins_ends) multiply_ends(gen);
  xnn_emit_advance(&gen->e, xnn_r_a, (ptrdiff_t)((size_t)gen->rows * gen->a.stride - a_moved));
  xnn_emit_advance(&gen->e, xnn_r_weights, -(ptrdiff_t)weights_moved);
  advance_ahead(gen);
}

static void emit_tiles(struct xnn_generator* gen) {
  const size_t loop = xnn_emit_loop(&gen->e, xnn_r_rows, (size_t)gen->rows);
  gen->start_tile(gen);
  multiply(gen);
  gen->finish_tile(gen);
  xnn_emit_end_loop(&gen->e, xnn_r_rows, (size_t)gen->rows, loop);
}

// The pieces of the last tile follow the loop, within an outer one that runs once if there is any tile.
static void emit_overlapped_tiles(struct xnn_generator* gen) {
  const size_t once = xnn_emit_loop(&gen->e, xnn_r_rows, (size_t)gen->rows);
  emit_tiles(gen);
  gen->pieces_done = 0;
  finish_pieces(gen, gen->count_pieces(gen));
  xnn_emit_advance(&gen->e, xnn_r_rows, gen->rows);
  xnn_emit_end_loop(&gen->e, xnn_r_rows, (size_t)gen->rows, once);
}

static void emit_kernel(struct xnn_generator* gen) {
  struct xnn_emitter* e = &gen->e;
  e->size = 0;
  xnn_emit_begin(e);
  xnn_emit_load_register(e, xnn_r_rows, at(xnn_r_args, offsetof(struct xnn_rows, count)));
  xnn_emit_load_register(e, xnn_r_a, at(xnn_r_args, offsetof(struct xnn_rows, data)));
  gen->begin(gen);
  if (gen->joins_ends) join_weights(gen);
  // With few steps the tile is small, so that the processor can overlap its epilogue with the next tile.
  const bool is_short = gen->runs * gen->run <= FEW_STEPS * gen->kr;
  const int sums = gen->finish_piece != nullptr ? xnn_second_bank : gen->nv <= 2 ? 16 : is_short ? 12 : xnn_first_spare;
  const int heights[] = {sums / gen->nv, gen->nv <= 2 ? 4 : 2, 1};
  const size_t step_bytes = (size_t)gen->nv * vector_bytes(gen), tiles = gen->a.count / (size_t)heights[0];
  const size_t panel_bytes = gen->header_bytes + gen->runs * xnn_ceil_div(gen->run, gen->kr) * step_bytes;
  xnn_emit_copy_register(e, xnn_r_ahead, xnn_r_weights);
  xnn_emit_advance(e, xnn_r_ahead, (ptrdiff_t)panel_bytes);
  for (size_t i = 0; i < XNN_COUNT(heights); i++) {
    gen->rows = heights[i];
    gen->pace = i == 0 && tiles > 1 ? step_bytes / tiles + 1 : 0;
    gen->overlaps = i == 0 && gen->finish_piece != nullptr;
    (gen->overlaps ? emit_overlapped_tiles : emit_tiles)(gen);
  }
  xnn_emit_return(e);
}

bool xnn_generate(struct xnn_generator* gen, struct xnn_code_uses* uses, struct xnn_heap* heap, void* kernel) {
  gen->e.code = xnn_obtain(heap->context, XNN_MAX_CODE_SIZE);
  if (gen->e.code == nullptr) return false;
  emit_kernel(gen);
  if (gen->e.masks[1] != 0) emit_kernel(gen);  // Now that it is known which masks to set up first.
  const void* code = gen->e.failed ? nullptr : xnn_acquire_code(uses, heap, gen->e.code, gen->e.size);
  xnn_release(heap->context, gen->e.code);
  if (code != nullptr) memcpy(kernel, (const void*)&code, sizeof code);
  return code != nullptr;
}

#else

size_t xnn_emitter_lanes() { return 0; }

#endif
