// Packs weights into the panels that gemm_tile.h reads.
#ifndef XNN_UKERNELS_GEMM_PACK_H_
#define XNN_UKERNELS_GEMM_PACK_H_

#include "src/params/gemm.h"
#include "src/ukernels/epilogue.h"

XNN_INLINE vf32 load_weights(const struct xnn_gemm_pack_args* p, size_t index, size_t count) {
  if (p->type == xnn_f16) return vf32_load_as(xnn_f16, xnn_at(p->from, 2 * index), count);
  return vf32_load_n(xnn_at(p->from, 4 * index), count);
}

// block[i] becomes value k + i of the columns from `column` on; what lies outside the weights is zero.
XNN_INLINE void load_block(const struct xnn_gemm_pack_args* p, size_t column, size_t k, vf32 block[VLANES]) {
  const size_t columns = xnn_min(xnn_minus_or_zero(p->n, column), VLANES), depth = xnn_min(p->run - k, VLANES);
  const bool by_column = p->n_stride != 1;
  const size_t lines = by_column ? columns : depth, length = by_column ? depth : columns;
  const size_t first = column * p->n_stride + k * p->k_stride, stride = by_column ? p->n_stride : p->k_stride;
  if (lines == VLANES && length == VLANES) {
    for (size_t i = 0; i < VLANES; i++) block[i] = load_weights(p, first + i * stride, VLANES);
  } else {
    for (size_t i = 0; i < VLANES; i++) block[i] = i < lines ? load_weights(p, first + i * stride, length) : (vf32){};
  }
  if (by_column) vf32_transpose(block);
}

// Interleaves kr vectors into kr vectors of [column][kr].
static void interleave(vf32* vectors, size_t kr) {
  for (size_t round = 1; round < kr; round *= 2) {
    vf32 zipped[VLANES];
    for (size_t i = 0; i < kr / 2; i++) {
      zipped[2 * i] = vf32_zip_low(vectors[i], vectors[i + kr / 2]);
      zipped[2 * i + 1] = vf32_zip_high(vectors[i], vectors[i + kr / 2]);
    }
    memcpy(vectors, zipped, kr * sizeof *vectors);
  }
}

// Two vectors, interleaved within each 128 bits.
#define BLOCK_LOW(i) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * VLANES)
#define BLOCK_HIGH(i) ((BLOCK_LOW(i) + 2) % (2 * VLANES))
XNN_INLINE void store_zipped_in_blocks(float* to, vf32 a, vf32 b) {
  vf32_store(to, __builtin_shufflevector(a, b, VLIST(BLOCK_LOW)));
  vf32_store(to + VLANES, __builtin_shufflevector(a, b, VLIST(BLOCK_HIGH)));
}

static void pack_run(const struct xnn_gemm_pack_args* args) {
  const struct xnn_gemm_pack_args p = *args;
  const size_t nr = p.tile->nr, kr = p.tile->kr;
  const enum xnn_type type = p.tile->weight_type;
  if (LEAN_TILES && type == xnn_f32 && kr == 1 && p.n_stride == 1) {
    for (size_t k = 0; k < p.run; k++) {
      for (size_t column = 0; column < nr; column += VLANES) {
        const size_t at = k * p.k_stride + column, left = xnn_minus_or_zero(p.n, column);
        const vf32 weights = left >= VLANES ? load_weights(&p, at, VLANES) : load_weights(&p, at, left);
        vf32_store(xnn_at(p.to, 4 * (k * nr + column)), weights);
      }
    }
    return;
  }
  for (size_t k = 0; k < p.run; k += VLANES) {
    for (size_t column = 0; column < nr; column += VLANES) {
      vf32 block[VLANES];
      load_block(&p, column, k, block);
      size_t depth = xnn_min(p.run - k, VLANES), first = k;
      if (VLANES > 1 && type == xnn_bf16) {
        depth = xnn_ceil_div(depth, 2);
        first = k / 2;
        for (size_t i = 0; 2 * i + 1 < VLANES; i++) {
          block[i] = (vf32)((vu32)vf32_round_to_bf16(block[2 * i]) | (vu32)vf32_round_to_bf16(block[2 * i + 1]) << 16);
        }
      }
      for (size_t i = 0; i < depth; i += kr) {
        const size_t at = (first + i) * nr + column * kr;
        if (type == xnn_f16) {
          vf32_store_as(xnn_f16, xnn_at(p.to, 2 * at), block[i], VLANES);
        } else if (VLANES == 1 || kr == 1) {
          vf32_store(xnn_at(p.to, 4 * at), block[i]);
        } else if (nr - column >= VLANES) {
          store_zipped_in_blocks(xnn_at(p.to, 4 * at), block[i], block[i + 1]);
        } else {
          interleave(block + i, kr);
          memcpy(xnn_at(p.to, 4 * at), block + i, (nr - column) * kr * sizeof(float));
        }
      }
    }
  }
}

#endif  // XNN_UKERNELS_GEMM_PACK_H_
