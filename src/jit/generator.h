// The GEMM loops, for any arithmetic: over tiles of rows, and over the steps of a tile.
#ifndef XNN_JIT_GENERATOR_H_
#define XNN_JIT_GENERATOR_H_

#include "src/jit/code.h"
#include "src/jit/emitter.h"
#include "src/params/gemm.h"

// Sums take the first registers, row by row. Weights and rows, and later the epilogue's operands, take the others.
enum { xnn_first_spare = 24, xnn_second_bank = xnn_first_spare / 2 };

struct xnn_generator {
  struct xnn_emitter e;
  struct xnn_rows a;    // The kernel's arguments begin with rows like these. A count of 0 says that there are many.
  size_t runs, run;     // In 32-bit values.
  size_t header_bytes;  // Before the weights.
  enum xnn_vector_op multiply_add;
  size_t lanes, kr;
  int nv;
  bool halves;  // The last vector is at most half full, so that of each even row holds the next row's sums too.
  // The last value of each of three runs has one byte, as in a 3x3 window of three channels. One step takes all three.
  bool joins_ends;
  int kept;                                  // The last registers, which hold what `begin` puts there.
  int rows;                                  // Of the tile being generated.
  void (*begin)(struct xnn_generator* gen);  // Loads every pointer but that to the rows.
  void (*start_tile)(struct xnn_generator* gen);
  void (*finish_tile)(struct xnn_generator* gen);  // Also advances the pointers that `begin` loaded.
  // Optional. The main tile then takes half the registers, and `finish_tile` only hands its sums over to the other
  // half. These emit the rest, in pieces that go between the next tile's products, and so use units that would be idle.
  int (*count_pieces)(const struct xnn_generator* gen);
  void (*finish_piece)(struct xnn_generator* gen, int piece);
  bool overlaps;  // The tile being generated does that.
  int pieces_done, slots_done, slots;
  // Over the main tiles of a call, the next panel is fetched: `pace` bytes a step. The others count from xnn_r_ahead.
  size_t pace, due, fetched;
};

static inline struct xnn_address at(enum xnn_register base, size_t offset) {
  return (struct xnn_address){base, (ptrdiff_t)offset};
}

static inline size_t vector_bytes(const struct xnn_generator* gen) { return gen->lanes * sizeof(float); }

// Whether a sum's register is unused, because it lies in the high half of that of the row before.
static inline bool is_folded(const struct xnn_generator* gen, int sum) {
  return gen->halves && sum % (2 * gen->nv) == 2 * gen->nv - 1;
}

// Where `joins_ends` keeps the weights of that step, for each of at most two vectors.
static inline int joined_weights(int j) { return 28 + 2 * j; }

// Loads vector j of those from `offset` on in the panel, for the sums of that vector.
void xnn_load_panel_vector(struct xnn_generator* gen, int to, size_t offset, int j);

// With a kr of 1, multiplies one value of each row into its sums from vector `first` up to `end`.
void xnn_multiply_values(struct xnn_generator* gen, size_t a_offset, size_t weight_offset, int first, int end);

// Sets the function pointer at `kernel`, unless the code is too large or there is no memory for it.
bool xnn_generate(struct xnn_generator* gen, struct xnn_code_uses* uses, struct xnn_heap* heap, void* kernel);

#endif  // XNN_JIT_GENERATOR_H_
