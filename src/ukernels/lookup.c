// Functions of one byte.
#include "src/params/map.h"
#include "src/ukernels/simd/bytes.h"

#define WAYS 2

typedef vi32 function(vi32 x, const void* params);

XNN_INLINE void map_bytes(function* f, struct xnn_map map, const void* params) {
  const size_t rest = map.columns % VBYTES, whole = map.columns - rest;
  for (size_t row = 0; row < map.rows; row++) {
    const uint8_t* x = xnn_at(map.inputs[0].data, row * map.inputs[0].stride);
    uint8_t* y = xnn_at(map.output, row * map.output_stride);
    size_t i = 0;
    for (; i + WAYS * VBYTES <= whole; i += WAYS * VBYTES) {
      vi32 results[WAYS];
      XNN_UNROLL for (int j = 0; j < WAYS; j++) results[j] = f(vbytes_load(x + i + j * VBYTES), params);
      XNN_UNROLL for (int j = 0; j < WAYS; j++) vbytes_store(y + i + j * VBYTES, results[j]);
    }
    for (; i < whole; i += VBYTES) vbytes_store(y + i, f(vbytes_load(x + i), params));
    if (rest != 0) vbytes_store_n(y + whole, f(vbytes_load_n(x + whole, rest), params), rest);
  }
}

XNN_INLINE vi32 entries(vi32 x, const void* table) { return vbytes_look_up(table, x); }

// Since stores cannot reach a restricted table, it stays in registers.
static void look_up_bytes(const struct xnn_map* map, const void* restrict table) { map_bytes(entries, *map, table); }

XNN_INLINE vi32 clamped(vi32 x, const void* params) {
  const struct xnn_byte_clamp* p = params;
  return vbytes_clamp(x ^ vbytes_repeat(&p->flip_before, 1), vbytes_repeat(&p->min, 1), vbytes_repeat(&p->max, 1)) ^
         vbytes_repeat(&p->flip_after, 1);
}

static void clamp_bytes(const struct xnn_map* map, const void* params) {
  const struct xnn_byte_clamp local = *(const struct xnn_byte_clamp*)params;
  map_bytes(clamped, *map, &local);
}

#ifdef VBYTES_RAMP
XNN_INLINE vi32 ramped(const bool bends, vi32 x, const struct xnn_byte_ramp* p) {
  x = vbytes_ramp(bends, x ^ vbytes_repeat(&p->clamp.flip_before, 1), vbytes_repeat(&p->origin, 1), p->gain, p->slopes,
                  p->offset);
  return clamped(x, &(struct xnn_byte_clamp){0, p->clamp.min, p->clamp.max, p->clamp.flip_after});
}

XNN_INLINE vi32 straight(vi32 x, const void* params) { return ramped(false, x, params); }
XNN_INLINE vi32 bent(vi32 x, const void* params) { return ramped(true, x, params); }

static void ramp_bytes(const struct xnn_map* map, const void* params) {
  const struct xnn_byte_ramp local = *(const struct xnn_byte_ramp*)params;
  if (local.slopes[0] == local.slopes[1]) {
    map_bytes(straight, *map, &local);
  } else {
    map_bytes(bent, *map, &local);
  }
}
#else
#define ramp_bytes nullptr
#endif

static void look_up_words(const struct xnn_map* map, const void* params) {
  const uint32_t* table = params;
  for (size_t row = 0, n = map->columns; row < map->rows; row++) {
    const uint8_t* x = xnn_at(map->inputs[0].data, row * map->inputs[0].stride);
    uint32_t* y = xnn_at(map->output, row * map->output_stride);
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
      const uint32_t words[4] = {table[x[i]], table[x[i + 1]], table[x[i + 2]], table[x[i + 3]]};
      memcpy(y + i, words, sizeof words);
    }
    for (; i < n; i++) memcpy(y + i, &table[x[i]], sizeof *y);
  }
}

XNN_KERNELS(lookup) = {.bytes = look_up_bytes, .words = look_up_words, .clamp = clamp_bytes, .ramp = ramp_bytes};
