// The emitter for AArch64 with NEON.
#include "src/jit/emitter.h"

#if XNN_HAS_JIT && defined(__aarch64__)

#define LANES 4

// The roles are x0 to x8, in order.
enum { spare_register = 9, stack_pointer = 31 };

static const struct {
  uint32_t opcode;
  bool swapped;  // x goes last, as the operand whose first lane is repeated, or as the indices.
} vector_ops[] = {
    [xnn_op_move] = {0x4EA01C00, false},               // orr
    [xnn_op_xor] = {0x6E201C00, false},                // eor
    [xnn_op_add] = {0x4E20D400, false},                // fadd
    [xnn_op_multiply] = {0x6E20DC00, false},           // fmul
    [xnn_op_multiply_add] = {0x4E20CC00, false},       // fmla
    [xnn_op_multiply_add_value] = {0x4F801000, true},  // fmla
    [xnn_op_dot_bf16_value] = {0x4F40F000, true},      // bfdot
    [xnn_op_at_least] = {0x4E20F400, false},           // fmax
    [xnn_op_at_most] = {0x4EA0F400, false},            // fmin
    [xnn_op_dot_bytes_value] = {0x4F80E000, true},     // sdot
    [xnn_op_add_integers] = {0x4EA08400, false},       // add
    [xnn_op_to_float] = {0x4E21D800, false},           // scvtf
    [xnn_op_to_nearest] = {0x4E21A800, false},         // fcvtns
    [xnn_op_max_bytes] = {0x6E206400, false},          // umax
    [xnn_op_min_bytes] = {0x6E206C00, false},          // umin
    [xnn_op_permute] = {0x4E000000, true},             // tbl
};

// Of 2, 4, 8 and 16 bytes, with an offset in those units.
static const uint32_t stores[] = {0x7D000000, 0xBD000000, 0xFD000000, 0x3D800000};
#define LOAD_BIT (1U << 22)

size_t xnn_emitter_lanes() { return LANES; }

static void instruction(struct xnn_emitter* e, uint32_t opcode, int d, int n, int m) {
  xnn_emit_bytes(e, opcode | (uint32_t)m << 16 | (uint32_t)n << 5 | (uint32_t)d, 4);
}

static void set(struct xnn_emitter* e, int to, uint32_t value) {
  instruction(e, 0xD2800000 | (value & 0xFFFF) << 5, to, 0, 0);                     // movz
  if (value >> 16 != 0) instruction(e, 0xF2A00000 | (value >> 16) << 5, to, 0, 0);  // movk
}

static void add(struct xnn_emitter* e, int to, int from, ptrdiff_t amount) {
  const uint32_t subtract = amount < 0 ? 1U << 30 : 0;
  const size_t size = amount < 0 ? -(size_t)amount : (size_t)amount;
  e->failed |= size > UINT32_MAX;
  if (size < 4096) {
    instruction(e, 0x91000000 | subtract | (uint32_t)size << 10, to, from, 0);
  } else {
    set(e, spare_register, (uint32_t)size);
    instruction(e, 0x8B000000 | subtract, to, from, spare_register);
  }
}

// For the instructions that take no offset.
static int register_at(struct xnn_emitter* e, struct xnn_address address) {
  if (address.offset != 0) add(e, spare_register, (int)address.base, address.offset);
  return address.offset != 0 ? spare_register : (int)address.base;
}

static void transfer(struct xnn_emitter* e, uint32_t opcode, size_t bytes, int reg, struct xnn_address address) {
  const size_t offset = (size_t)address.offset;
  if (offset % bytes == 0 && offset / bytes < 4096) {
    instruction(e, opcode | (uint32_t)(offset / bytes) << 10, reg, (int)address.base, 0);
  } else {
    instruction(e, opcode, reg, register_at(e, address), 0);
  }
}

// Moves 1 to 4 elements of 2 or 4 bytes. `direction` is LOAD_BIT or 0.
static void transfer_lanes(struct xnn_emitter* e, uint32_t direction, size_t size, int reg, struct xnn_address address,
                           size_t lanes) {
  const size_t bytes = size * (lanes == 3 ? 2 : lanes);
  transfer(e, stores[__builtin_ctzll(bytes) - 1] | direction, bytes, reg, address);
  if (lanes != 3) return;
  address.offset += (ptrdiff_t)bytes;
  instruction(e, (size == 4 ? 0x4D008000 : 0x0D005000) | direction, reg, register_at(e, address), 0);  // Lane 2 alone.
}

// The low halves of v8 to v15 belong to the caller.
static void transfer_saved(struct xnn_emitter* e, uint32_t direction) {
  for (uint32_t i = 0; i < 8; i += 2) {
    instruction(e, 0x6D000000 | direction | i << 15 | (9 + i) << 10, (int)(8 + i), stack_pointer, 0);  // stp, ldp
  }
}

void xnn_emit_begin(struct xnn_emitter* e) {
  add(e, stack_pointer, stack_pointer, -64);
  transfer_saved(e, 0);
}

void xnn_emit_return(struct xnn_emitter* e) {
  transfer_saved(e, LOAD_BIT);
  add(e, stack_pointer, stack_pointer, 64);
  instruction(e, 0xD65F03C0, 0, 0, 0);
}

void xnn_emit_load_register(struct xnn_emitter* e, enum xnn_register to, struct xnn_address from) {
  transfer(e, 0xF9400000, 8, (int)to, from);
}

void xnn_emit_copy_register(struct xnn_emitter* e, enum xnn_register to, enum xnn_register from) {
  add(e, (int)to, (int)from, 0);
}

void xnn_emit_prefetch(struct xnn_emitter* e, struct xnn_address address) {
  transfer(e, 0xF9800000, 8, 2, address);  // prfm pldl2keep
}

void xnn_emit_set(struct xnn_emitter* e, enum xnn_register to, size_t value) {
  e->failed |= value > UINT32_MAX;
  set(e, (int)to, (uint32_t)value);
}

void xnn_emit_advance(struct xnn_emitter* e, enum xnn_register to, ptrdiff_t amount) {
  if (amount != 0) add(e, (int)to, (int)to, amount);
}

static void compare(struct xnn_emitter* e, enum xnn_register counter, size_t step) {
  instruction(e, 0xF100001F | (uint32_t)step << 10, 0, (int)counter, 0);
}

enum { if_at_least = 2, if_below = 3 };
static uint32_t branch(uint32_t condition, size_t distance) {
  return 0x54000000 | (uint32_t)(distance / 4 & 0x7FFFF) << 5 | condition;
}

size_t xnn_emit_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step) {
  compare(e, counter, step);
  instruction(e, 0, 0, 0, 0);  // A branch to where the loop turns out to end.
  return e->size;
}

void xnn_emit_end_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step, size_t loop) {
  xnn_emit_advance(e, counter, -(ptrdiff_t)step);
  compare(e, counter, step);
  instruction(e, branch(if_at_least, loop - e->size), 0, 0, 0);
  const uint32_t skip = branch(if_below, e->size - loop + 4);
  if (!e->failed) memcpy(e->code + loop - sizeof skip, &skip, sizeof skip);
}

void xnn_emit_vector(struct xnn_emitter* e, enum xnn_vector_op op, int to, int x, int y) {
  if (op <= xnn_op_to_nearest) x = op == xnn_op_move ? y : 0;
  const bool swapped = op <= xnn_op_to_nearest || vector_ops[op].swapped;
  instruction(e, vector_ops[op].opcode, to, swapped ? y : x, swapped ? x : y);
}

// The indices of the lanes' bytes lie in the code, which jumps over them.
void xnn_emit_order(struct xnn_emitter* e, int to, const int32_t* lanes) {
  instruction(e, 0x9C000040, to, 0, 0);         // ldr, two instructions on
  instruction(e, 0x14000001 + LANES, 0, 0, 0);  // b
  for (size_t i = 0; i < LANES; i++) xnn_emit_bytes(e, (uint32_t)lanes[i] * 0x04040404 + 0x03020100, 4);
}

void xnn_emit_pack_bytes(struct xnn_emitter* e, int first, int count, int offset, int spare) {
  const uint32_t upper_half = 1U << 30;
  for (int i = 0; i < count; i += 2) {
    instruction(e, 0x0E614800, spare, first + i, 0);  // sqxtn
    if (i + 1 < count) instruction(e, 0x0E614800 | upper_half, spare, first + i + 1, 0);
    if (offset >= 0) instruction(e, 0x4E600C00, spare, spare, offset);        // sqadd
    instruction(e, 0x2E212800 | (i != 0 ? upper_half : 0), first, spare, 0);  // sqxtun
  }
}

void xnn_emit_constant(struct xnn_emitter* e, int to, float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  set(e, spare_register, bits);
  instruction(e, 0x4E040C00, to, spare_register, 0);  // dup
}

void xnn_emit_prelu(struct xnn_emitter* e, int value, int slope, int zero, int spare) {
  instruction(e, 0x4EA0E800, zero, value, 0);  // fcmlt, which needs no zero, so that register takes the mask.
  xnn_emit_vector(e, xnn_op_multiply, spare, value, slope);
  instruction(e, 0x6EA01C00, value, spare, zero);  // bit
}

void xnn_emit_load(struct xnn_emitter* e, int to, struct xnn_address from, size_t lanes) {
  if (lanes == 0) {
    xnn_emit_vector(e, xnn_op_xor, to, to, to);
  } else {
    transfer_lanes(e, LOAD_BIT, sizeof(float), to, from, lanes);
  }
}

void xnn_emit_store(struct xnn_emitter* e, enum xnn_type type, struct xnn_address to, int from, size_t lanes) {
  if (type == xnn_f16) instruction(e, 0x0E216800, from, from, 0);  // fcvtn
  transfer_lanes(e, 0, xnn_type_size(type), from, to, lanes);
}

// A group is one lane, or all.
void xnn_emit_repeat(struct xnn_emitter* e, int to, struct xnn_address from, size_t group, size_t count) {
  if (group == 1) {
    instruction(e, 0x4D40C800, to, register_at(e, from), 0);  // ld1r
  } else {
    xnn_emit_load(e, to, from, count);
  }
}

void xnn_emit_times_value(struct xnn_emitter* e, enum xnn_vector_op op, int sums, int weights, int count,
                          struct xnn_address value, int spare) {
  xnn_emit_load(e, spare, value, 1);
  for (int j = 0; j < count; j++) xnn_emit_vector(e, op, sums + j, spare, weights + j);
}

void xnn_emit_add_pairs_in_blocks(struct xnn_emitter* e, int x, int y, int) {
  instruction(e, 0x6E20D400, x, x, y);  // faddp
}

void xnn_emit_add_pairs(struct xnn_emitter* e, int x, int y, int, int spare) {
  xnn_emit_add_pairs_in_blocks(e, x, y, spare);
}

void xnn_emit_pair_order(struct xnn_emitter*, int) {}

void xnn_emit_shift(struct xnn_emitter* e, int to, int from, size_t first) {
  instruction(e, 0x6E000000 | (uint32_t)(4 * first) << 11, to, from, from);  // ext
}

#endif
