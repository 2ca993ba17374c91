// The few instructions that the generators need, for the architecture being compiled.
#ifndef XNN_JIT_EMITTER_H_
#define XNN_JIT_EMITTER_H_

#include "src/params/common.h"

// -DXNN_NO_JIT leaves the generators out.
#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(XNN_NO_JIT)
#define XNN_HAS_JIT 1
#else
#define XNN_HAS_JIT 0
#endif

#define XNN_MAX_CODE_SIZE (24 << 10)
#define XNN_VECTOR_REGISTERS 32
#define XNN_MAX_LANES 16

struct xnn_emitter {
  size_t size;
  bool failed;        // The code, or a displacement, is too large.
  uint64_t masks[8];  // What the mask registers hold, where there are any.
  uint8_t* code;      // Of XNN_MAX_CODE_SIZE bytes.
};

// General registers, by role. The function's one argument arrives in the first.
enum xnn_register {
  xnn_r_args,
  xnn_r_a,
  xnn_r_weights,
  xnn_r_output,
  xnn_r_addend,
  xnn_r_rows,
  xnn_r_count,
  xnn_r_table,  // Some instructions overwrite this: constants and orders.
  xnn_r_ahead
};

struct xnn_address {
  enum xnn_register base;
  ptrdiff_t offset;
};

// to = x OP y. The first three take y alone.
enum xnn_vector_op {
  xnn_op_move,  // to = y
  xnn_op_to_float,
  xnn_op_to_nearest,
  xnn_op_xor,
  xnn_op_add,
  xnn_op_add_integers,
  xnn_op_multiply,
  xnn_op_multiply_add,        // to += x * y
  xnn_op_multiply_add_value,  // Likewise, for xnn_emit_times_value.
  xnn_op_dot_bf16_value,
  xnn_op_dot_bytes_value,
  xnn_op_at_least,  // Keeps a NaN in y.
  xnn_op_at_most,
  xnn_op_max_bytes,  // Unsigned.
  xnn_op_min_bytes,
  xnn_op_permute,  // The lanes of y, in the order that xnn_emit_order has put in x.
  // These need XNN_MAX_LANES.
  xnn_op_halves,  // The low half of x and the high half of y.
  xnn_op_byte_1,  // x, with that byte of each lane from y.
  xnn_op_byte_2,
};

static inline void xnn_emit_bytes(struct xnn_emitter* e, uint64_t value, size_t bytes) {
  e->failed |= e->size + bytes > XNN_MAX_CODE_SIZE;
  if (e->failed) return;
  memcpy(e->code + e->size, &value, bytes);
  e->size += bytes;
}

size_t xnn_emitter_lanes();

void xnn_emit_begin(struct xnn_emitter* e);
void xnn_emit_return(struct xnn_emitter* e);

void xnn_emit_load_register(struct xnn_emitter* e, enum xnn_register to, struct xnn_address from);
void xnn_emit_copy_register(struct xnn_emitter* e, enum xnn_register to, enum xnn_register from);
void xnn_emit_set(struct xnn_emitter* e, enum xnn_register to, size_t value);
void xnn_emit_advance(struct xnn_emitter* e, enum xnn_register to, ptrdiff_t amount);
void xnn_emit_prefetch(struct xnn_emitter* e, struct xnn_address address);  // Into L2.

// A loop that repeats while `counter` is at least `step`, and takes that from it each time.
size_t xnn_emit_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step);
void xnn_emit_end_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step, size_t loop);

void xnn_emit_vector(struct xnn_emitter* e, enum xnn_vector_op op, int to, int x, int y);
void xnn_emit_constant(struct xnn_emitter* e, int to, float value);
void xnn_emit_prelu(struct xnn_emitter* e, int value, int slope, int zero, int spare);

// A load clears the other lanes. A store may overwrite its register.
void xnn_emit_load(struct xnn_emitter* e, int to, struct xnn_address from, size_t lanes);
void xnn_emit_store(struct xnn_emitter* e, enum xnn_type type, struct xnn_address to, int from, size_t lanes);

// Repeats a group of `group` lanes, a power of two, of which the first `count` are read and the rest are zero.
void xnn_emit_repeat(struct xnn_emitter* e, int to, struct xnn_address from, size_t group, size_t count);

// Each of `count` registers from `sums` on gains its register from `weights` on, times the 32 bits at `value`.
void xnn_emit_times_value(struct xnn_emitter* e, enum xnn_vector_op op, int sums, int weights, int count,
                          struct xnn_address value, int spare);

// x becomes the sums of neighbouring lanes of x and then of y: within each 128 bits, or across the whole vectors.
// The latter needs the two registers from `order` on, as xnn_emit_pair_order leaves them.
void xnn_emit_add_pairs_in_blocks(struct xnn_emitter* e, int x, int y, int spare);
void xnn_emit_add_pairs(struct xnn_emitter* e, int x, int y, int order, int spare);
void xnn_emit_pair_order(struct xnn_emitter* e, int order);

void xnn_emit_order(struct xnn_emitter* e, int to, const int32_t* lanes);

// Packs the 1 to 4 registers from `first` on into that one, as vbytes_pack does. A negative `offset` adds nothing.
void xnn_emit_pack_bytes(struct xnn_emitter* e, int first, int count, int offset, int spare);

// Moves the lanes from `first` on to the start.
void xnn_emit_shift(struct xnn_emitter* e, int to, int from, size_t first);

#endif  // XNN_JIT_EMITTER_H_
