// The emitter for x86-64 with AVX-512.
#include "src/jit/emitter.h"

#if XNN_HAS_JIT && defined(__x86_64__)

#define LANES 16
#define ALL_LANES 0xFFFFU
#define SPARE_MASK 7

// rdi, rsi, rdx, rcx, r8 to r11 and rax: none needs saving.
static const int registers[] = {7, 6, 2, 1, 8, 9, 10, 11, 0};

enum { map_0f = 1, map_0f38, map_0f3a };
enum { no_prefix, prefix_66, prefix_f3 };

struct opcode {
  uint8_t map, prefix, wide, byte;
};

static const struct opcode vector_ops[] = {
    [xnn_op_move] = {map_0f, no_prefix, 0, 0x28},            // vmovaps
    [xnn_op_xor] = {map_0f, no_prefix, 0, 0x57},             // vxorps
    [xnn_op_add] = {map_0f, no_prefix, 0, 0x58},             // vaddps
    [xnn_op_multiply] = {map_0f, no_prefix, 0, 0x59},        // vmulps
    [xnn_op_multiply_add] = {map_0f38, prefix_66, 0, 0xB8},  // vfmadd231ps
    [xnn_op_multiply_add_value] = {map_0f38, prefix_66, 0, 0xB8},
    [xnn_op_dot_bf16_value] = {map_0f38, prefix_f3, 0, 0x52},   // vdpbf16ps
    [xnn_op_at_least] = {map_0f, no_prefix, 0, 0x5F},           // vmaxps
    [xnn_op_at_most] = {map_0f, no_prefix, 0, 0x5D},            // vminps
    [xnn_op_dot_bytes_value] = {map_0f38, prefix_66, 0, 0x50},  // vpdpbusd
    [xnn_op_add_integers] = {map_0f, prefix_66, 0, 0xFE},       // vpaddd
    [xnn_op_to_float] = {map_0f, no_prefix, 0, 0x5B},           // vcvtdq2ps
    [xnn_op_to_nearest] = {map_0f, prefix_66, 0, 0x5B},         // vcvtps2dq
    [xnn_op_max_bytes] = {map_0f, prefix_66, 0, 0xDE},          // vpmaxub
    [xnn_op_min_bytes] = {map_0f, prefix_66, 0, 0xDA},          // vpminub
    [xnn_op_permute] = {map_0f38, prefix_66, 0, 0x36},          // vpermd
    [xnn_op_halves] = {map_0f38, prefix_66, 0, 0x65},           // vblendmps
    [xnn_op_byte_1] = {map_0f38, prefix_66, 0, 0x66},           // vpblendmb
    [xnn_op_byte_2] = {map_0f38, prefix_66, 0, 0x66},
};
static const struct opcode vpackssdw = {map_0f, prefix_66, 0, 0x6B}, vpackuswb = {map_0f, prefix_66, 0, 0x67};
static const struct opcode vpaddsw = {map_0f, prefix_66, 0, 0xED};
static const struct opcode load = {map_0f, no_prefix, 0, 0x10}, store = {map_0f, no_prefix, 0, 0x11};
static const struct opcode vmovss = {map_0f, prefix_f3, 0, 0x11}, vcvtps2ph = {map_0f3a, prefix_66, 0, 0x1D};
static const struct opcode vpbroadcastd = {map_0f38, prefix_66, 0, 0x7C}, vcmpps = {map_0f, no_prefix, 0, 0xC2};
static const struct opcode vshufps = {map_0f, no_prefix, 0, 0xC6}, vpermt2ps = {map_0f38, prefix_66, 0, 0x7F};
static const struct opcode valignd = {map_0f3a, prefix_66, 0, 0x03};

// Of 1, 2, 4, 8 and 16 lanes.
static const struct opcode broadcasts[] = {
    {map_0f38, prefix_66, 0, 0x18},  // vbroadcastss
    {map_0f38, prefix_66, 0, 0x19},  // vbroadcastf32x2
    {map_0f38, prefix_66, 0, 0x1A},  // vbroadcastf32x4
    {map_0f38, prefix_66, 0, 0x1B},  // vbroadcastf32x8
    {map_0f, no_prefix, 0, 0x10},    // vmovups
};

// An instruction's operands. The last is `memory`, if that has a size, and else the register `rm`.
struct operands {
  int reg, second, rm;
  struct xnn_address memory;
  size_t memory_size;  // Short displacements count in this unit.
  int halvings;        // Of the vector's width.
  bool broadcast, zeroing;
  int mask;
};

size_t xnn_emitter_lanes() { return LANES; }

static void put(struct xnn_emitter* e, uint64_t value, size_t bytes) { xnn_emit_bytes(e, value, bytes); }

static void put_i32(struct xnn_emitter* e, ptrdiff_t value) {
  e->failed |= value != (int32_t)value;
  put(e, (uint64_t)value, 4);
}

static void put_address(struct xnn_emitter* e, int reg, struct xnn_address address, ptrdiff_t unit) {
  const ptrdiff_t units = address.offset / unit;
  const bool is_short = address.offset % unit == 0 && units == (int8_t)units;
  put(e, (is_short ? 0x40 : 0x80) | (reg & 7) << 3 | (registers[address.base] & 7), 1);
  if (is_short) {
    put(e, (uint64_t)units, 1);
  } else {
    put_i32(e, address.offset);
  }
}

static void evex(struct xnn_emitter* e, struct opcode op, struct operands o) {
  const int rm = o.memory_size != 0 ? registers[o.memory.base] : o.rm;
  put(e, 0x62, 1);
  put(e, (~o.reg & 8) << 4 | (~rm & 16) << 2 | (~rm & 8) << 2 | (~o.reg & 16) | op.map, 1);
  put(e, op.wide << 7 | (~o.second & 15) << 3 | 4 | op.prefix, 1);
  put(e, (o.zeroing && o.mask != 0) << 7 | (2 - o.halvings) << 5 | o.broadcast << 4 | (~o.second & 16) >> 1 | o.mask,
      1);
  put(e, op.byte, 1);
  if (o.memory_size != 0) {
    put_address(e, o.reg, o.memory, (ptrdiff_t)o.memory_size);
  } else {
    put(e, 0xC0 | (o.reg & 7) << 3 | (rm & 7), 1);
  }
}

static void evex_with_byte(struct xnn_emitter* e, struct opcode op, struct operands o, uint8_t immediate) {
  evex(e, op, o);
  put(e, immediate, 1);
}

// The mask register that holds these lanes. A second pass over the function sets them all where it begins.
static int mask_of(struct xnn_emitter* e, uint64_t lanes) {
  int mask = 1;
  while (mask < SPARE_MASK && e->masks[mask] != 0 && e->masks[mask] != lanes) mask++;
  e->failed |= mask == SPARE_MASK;
  e->masks[mask] = lanes;
  return mask;
}

void xnn_emit_begin(struct xnn_emitter* e) {
  put(e, 0xFA1E0FF3, 4);  // endbr64
  for (int mask = 1; mask < SPARE_MASK && e->masks[mask] != 0; mask++) {
    put(e, 0xB848, 2);  // movabs rax
    put(e, e->masks[mask], 8);
    put(e, 0xC092FBE1C4 | (uint64_t)mask << 35, 5);  // kmovq
  }
}

void xnn_emit_return(struct xnn_emitter* e) { put(e, 0xC377F8C5, 4); }  // vzeroupper; ret

void xnn_emit_load_register(struct xnn_emitter* e, enum xnn_register to, struct xnn_address from) {
  put(e, 0x8B48 | (registers[to] & 8) >> 1 | registers[from.base] >> 3, 2);
  put_address(e, registers[to], from, 1);
}

void xnn_emit_copy_register(struct xnn_emitter* e, enum xnn_register to, enum xnn_register from) {
  put(e, 0x8B48 | (registers[to] & 8) >> 1 | registers[from] >> 3, 2);
  put(e, 0xC0 | (registers[to] & 7) << 3 | (registers[from] & 7), 1);
}

void xnn_emit_prefetch(struct xnn_emitter* e, struct xnn_address address) {
  put(e, 0x180F40 | registers[address.base] >> 3, 3);
  put_address(e, 2, address, 1);  // prefetcht1
}

static void with_immediate(struct xnn_emitter* e, int opcode, int extension, enum xnn_register r, ptrdiff_t value) {
  put(e, 0x48 | registers[r] >> 3 | opcode << 8 | (0xC0 | extension << 3 | (registers[r] & 7)) << 16, 3);
  put_i32(e, value);
}

void xnn_emit_set(struct xnn_emitter* e, enum xnn_register to, size_t value) {
  with_immediate(e, 0xC7, 0, to, (ptrdiff_t)value);
}

void xnn_emit_advance(struct xnn_emitter* e, enum xnn_register to, ptrdiff_t amount) {
  if (amount != 0) with_immediate(e, 0x81, 0, to, amount);
}

size_t xnn_emit_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step) {
  with_immediate(e, 0x81, 7, counter, (ptrdiff_t)step);  // cmp
  put(e, 0x820F, 6);                                     // jb, to where the loop turns out to end
  return e->size;
}

void xnn_emit_end_loop(struct xnn_emitter* e, enum xnn_register counter, size_t step, size_t loop) {
  xnn_emit_advance(e, counter, -(ptrdiff_t)step);
  with_immediate(e, 0x81, 7, counter, (ptrdiff_t)step);
  put(e, 0x830F, 2);  // jae
  put_i32(e, (ptrdiff_t)(loop - e->size - 4));
  const uint32_t length = (uint32_t)(e->size - loop);
  if (!e->failed) memcpy(e->code + loop - sizeof length, &length, sizeof length);
}

void xnn_emit_vector(struct xnn_emitter* e, enum xnn_vector_op op, int to, int x, int y) {
  static const uint64_t taken_from_y[] = {0xFF00, 0x2222222222222222, 0x4444444444444444};
  const int mask = op >= xnn_op_halves ? mask_of(e, taken_from_y[op - xnn_op_halves]) : 0;
  evex(e, vector_ops[op],
       (struct operands){.reg = to, .second = op <= xnn_op_to_nearest ? 0 : x, .rm = y, .mask = mask});
}

void xnn_emit_constant(struct xnn_emitter* e, int to, float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  put(e, 0xBB41 | (uint64_t)bits << 16, 6);  // mov r11d
  evex(e, vpbroadcastd, (struct operands){.reg = to, .rm = registers[xnn_r_table]});
}

void xnn_emit_prelu(struct xnn_emitter* e, int value, int slope, int zero, int) {
  evex_with_byte(e, vcmpps, (struct operands){.reg = SPARE_MASK, .second = value, .rm = zero}, 0x11);  // Less.
  evex(e, vector_ops[xnn_op_multiply],
       (struct operands){.reg = value, .second = value, .rm = slope, .mask = SPARE_MASK});
}

// Few lanes move as a shorter vector, which crosses fewer cache lines.
static struct operands lanes_at(struct xnn_emitter* e, int reg, struct xnn_address address, size_t lanes, size_t size) {
  const int halvings = lanes <= LANES / 4 ? 2 : lanes <= LANES / 2 ? 1 : 0;
  const size_t width = (size_t)LANES >> halvings;
  return (struct operands){.reg = reg,
                           .memory = address,
                           .memory_size = size * width,
                           .halvings = halvings,
                           .mask = lanes < width ? mask_of(e, (1U << lanes) - 1) : 0};
}

void xnn_emit_load(struct xnn_emitter* e, int to, struct xnn_address from, size_t lanes) {
  if (lanes == 0) {
    xnn_emit_vector(e, xnn_op_xor, to, to, to);
    return;
  }
  struct operands operands = lanes_at(e, to, from, lanes, sizeof(float));
  operands.zeroing = true;
  evex(e, load, operands);
}

void xnn_emit_store(struct xnn_emitter* e, enum xnn_type type, struct xnn_address to, int from, size_t lanes) {
  if (type != xnn_f16 && lanes == 1) {
    evex(e, vmovss, (struct operands){.reg = from, .memory = to, .memory_size = sizeof(float), .halvings = 2});
    return;
  }
  evex(e, type == xnn_f16 ? vcvtps2ph : store, lanes_at(e, from, to, lanes, xnn_type_size(type)));
  if (type == xnn_f16) put(e, 0, 1);  // To nearest.
}

void xnn_emit_repeat(struct xnn_emitter* e, int to, struct xnn_address from, size_t group, size_t count) {
  const int mask = count < group ? mask_of(e, ALL_LANES / ((1U << group) - 1) * ((1U << count) - 1)) : 0;
  int log2_read = 0;
  while (((size_t)1 << log2_read) < count) log2_read++;
  struct opcode broadcast = broadcasts[log2_read];
  broadcast.wide = count == 2 && mask == 0;  // vbroadcastsd needs no shuffle unit, but masks whole pairs.
  evex(e, broadcast,
       (struct operands){
           .reg = to, .memory = from, .memory_size = (size_t)4 << log2_read, .zeroing = true, .mask = mask});
}

void xnn_emit_times_value(struct xnn_emitter* e, enum xnn_vector_op op, int sums, int weights, int count,
                          struct xnn_address value, int spare) {
  if (count == 1 && op != xnn_op_dot_bytes_value) {  // Whose memory operand would be the signed one.
    evex(e, vector_ops[op],
         (struct operands){.reg = sums, .second = weights, .memory = value, .memory_size = 4, .broadcast = true});
    return;
  }
  xnn_emit_repeat(e, spare, value, 1, 1);
  for (int j = 0; j < count; j++) xnn_emit_vector(e, op, sums + j, spare, weights + j);
}

void xnn_emit_add_pairs_in_blocks(struct xnn_emitter* e, int x, int y, int spare) {
  evex_with_byte(e, vshufps, (struct operands){.reg = spare, .second = x, .rm = y}, 0xDD);
  evex_with_byte(e, vshufps, (struct operands){.reg = x, .second = x, .rm = y}, 0x88);
  xnn_emit_vector(e, xnn_op_add, x, x, spare);
}

// The lanes lie in the code, which jumps over them.
void xnn_emit_order(struct xnn_emitter* e, int to, const int32_t* lanes) {
  const size_t gap = -(e->size + 2) % XNN_CACHE_LINE;
  put(e, 0xEB | (gap + LANES * sizeof *lanes) << 8, 2);
  for (size_t i = 0; i < gap; i++) put(e, 0xCC, 1);
  for (size_t i = 0; i < LANES; i++) put_i32(e, lanes[i]);
  put(e, 0x1D8D4C, 3);  // lea r11, from the instruction pointer
  put_i32(e, -(ptrdiff_t)(LANES * sizeof *lanes) - 7);
  xnn_emit_load(e, to, (struct xnn_address){xnn_r_table, 0}, LANES);
}

void xnn_emit_pack_bytes(struct xnn_emitter* e, int first, int count, int offset, int spare) {
  const int halves[] = {first, spare};
  for (int i = 0; i < count; i += 2) {
    const int to = halves[i / 2];
    evex(e, vpackssdw, (struct operands){.reg = to, .second = first + i, .rm = first + (i + 1 < count ? i + 1 : i)});
    if (offset >= 0) evex(e, vpaddsw, (struct operands){.reg = to, .second = to, .rm = offset});
  }
  evex(e, vpackuswb, (struct operands){.reg = first, .second = first, .rm = halves[count > 2]});
}

void xnn_emit_pair_order(struct xnn_emitter* e, int order) {
  static const alignas(XNN_CACHE_LINE)
      int32_t evens_and_odds[2 * LANES] = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30,
                                           1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
  put(e, 0xBB49, 2);  // movabs r11
  put(e, (uintptr_t)evens_and_odds, 8);
  xnn_emit_load(e, order, (struct xnn_address){xnn_r_table, 0}, LANES);
  xnn_emit_load(e, order + 1, (struct xnn_address){xnn_r_table, sizeof evens_and_odds / 2}, LANES);
}

void xnn_emit_add_pairs(struct xnn_emitter* e, int x, int y, int order, int spare) {
  xnn_emit_vector(e, xnn_op_move, spare, 0, x);
  evex(e, vpermt2ps, (struct operands){.reg = spare, .second = order + 1, .rm = y});
  evex(e, vpermt2ps, (struct operands){.reg = x, .second = order, .rm = y});
  xnn_emit_vector(e, xnn_op_add, x, x, spare);
}

void xnn_emit_shift(struct xnn_emitter* e, int to, int from, size_t first) {
  evex_with_byte(e, valignd, (struct operands){.reg = to, .second = from, .rm = from}, (uint8_t)first);
}

#endif
