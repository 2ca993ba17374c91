// Packs integer weights into panels.
#ifndef XNN_UKERNELS_QUANTIZED_PACK_H_
#define XNN_UKERNELS_QUANTIZED_PACK_H_

#include "src/ukernels/quantized_tile.h"

// Weights are fetched a square at a time: a vector for each step, and in it a lane of bytes for each column.
#define SQUARE_STEPS (VLANES > 1 ? VLANES : 2)

// `count` adjacent weights as bytes, minus the offset. The rest of the vector is zero.
XNN_NOINLINE vi32 fetch_adjacent(const struct xnn_quantized_pack_args* p, size_t index, size_t count) {
  static const uint8_t ones[VBYTES] = {[0 ... VBYTES - 1] = 0xFF};
  vi32 v = {};
  if (p->type != xnn_i4) {
    v = vbytes_load_n(xnn_at(p->from, index), count);
  } else {
    const uint8_t* from = xnn_at(p->from, index / 2);
    const vu16 pairs = (vu16)vi16_widen(xnn_u8, vbytes_load_n(from, (index % 2 + count + 1) / 2));
    const vu16 next = index % 2 == 0 ? pairs : (vu16)vi16_widen(xnn_u8, vbytes_load_n(from + 1, count / 2));
    const vu16 nibbles = index % 2 == 0 ? (pairs & 15) | (pairs >> 4) << 8 : pairs >> 4 | (next & 15) << 8;
    v = (vi32)(((vu8)nibbles ^ 8) - 8);
  }
  const uint8_t flip = p->type == xnn_u8 ? 0 : 0x80, offset = (uint8_t)(p->offset + flip);
  const uint8_t lowest = offset > 128 ? offset - 128 : 0, highest = offset < 128 ? offset + 127 : 255;
  v = vbytes_clamp((vi32)((vu8)v ^ flip), vbytes_repeat(&lowest, 1), vbytes_repeat(&highest, 1));
  return (vi32)((vu8)v - offset) & vbytes_load_n(ones, count);
}

static void fetch_square(const struct xnn_quantized_pack_args* p, size_t column, size_t step, vf32* square) {
  const size_t columns = xnn_min(xnn_minus_or_zero(p->n, column), VLANES), k = step * VDOT_DEPTH;
  const size_t first = p->first + column * p->n_stride + k * p->k_stride, values = xnn_minus_or_zero(p->run, k);
  if (p->k_stride == 1 && VLANES > 1) {
    for (size_t j = 0; j < VLANES; j++) {
      const size_t count = j < columns ? xnn_min(values, VLANES * VDOT_DEPTH) : 0;
      const vi32 bytes = count != 0 ? fetch_adjacent(p, first + j * p->n_stride, count) : (vi32){};
      square[j] = (vf32)(VDOT_DEPTH == 2 ? vi32_widen_u16(bytes) : bytes);
    }
    vf32_transpose(square);
    return;
  }
  memset(square, 0, SQUARE_STEPS * sizeof *square);
  for (size_t i = 0; columns != 0 && i < xnn_min(values, SQUARE_STEPS * VDOT_DEPTH); i++) {
    const vu32 bytes = (vu32)vi32_widen_u8(fetch_adjacent(p, first + i * p->k_stride, columns));
    square[i / VDOT_DEPTH] = (vf32)((vu32)square[i / VDOT_DEPTH] | bytes << (uint32_t)(i % VDOT_DEPTH * 8));
  }
}

XNN_INLINE vi32 dot_ones() { return vi32_splat(VDOT_DEPTH == 4 ? 0x01010101 : 0x00010001); }

// The bytes of step i of a square in the order that the tiles read them, where the run has `left` steps from the
// square's first.
XNN_INLINE vi32 arrange(vi32 bytes, const vf32* square, size_t i, size_t left) {
#if VBY_LANE
  if (VDOT_DEPTH == 2) return vbytes_part_pairs(bytes);
#endif
#if VDOT_SQUARES
  if ((i | 1) < left) return vi32_square_columns(i % 2, (vi32)square[i / 2 * 2], (vi32)square[i | 1]);
#endif
  (void)square, (void)i, (void)left;
  return bytes;
}

static void pack_run(const struct xnn_quantized_pack_args* p) {
  const size_t bits = p->tile->bits, vectors = p->tile->nr / VLANES, halves = bits == 4 ? 2 : 1;
  const size_t size = bits == 16 ? stored_bytes(16) : stored_bytes(8);
  for (size_t j = 0; j < vectors; j++) {
    vi32 sums = vbytes_load(p->sums + j * VLANES), previous = {};
    for (size_t first = 0; first < p->steps; first += SQUARE_STEPS) {
      vf32 square[SQUARE_STEPS];
      fetch_square(p, j * VLANES, first, square);
      for (size_t step = first; step < xnn_min(first + SQUARE_STEPS, p->steps); step++) {
        const vi32 lanes = (vi32)square[step - first], in_order = VDOT_DEPTH == 2 ? vi32_narrow_16(lanes) : lanes;
        const vi32 bytes = arrange(in_order, square, step - first, p->steps - first);
        const vi32 weights = VDOT_DEPTH == 2 ? vi16_widen(xnn_i8, in_order) : in_order;
        void* to = xnn_at(p->to, (step / halves * vectors + j) * size);
        sums = vi32_dot(sums, dot_ones(), weights);
        if (bits == 16) {
          vbytes_store(to, VBY_LANE ? vi16_widen(xnn_i8, bytes) : weights);
        } else {
          const vu32 nibbles = ((vu32)previous & 0x0F0F0F0F) | ((vu32)bytes << 4 & 0xF0F0F0F0);
          vbytes_store_n(to, bits == 4 ? (vi32)nibbles : bytes, stored_bytes(8));
        }
        previous = bytes;
      }
    }
    vbytes_store(p->sums + j * VLANES, sums);
  }
}

#endif  // XNN_UKERNELS_QUANTIZED_PACK_H_
