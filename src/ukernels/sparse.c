// The SpMM kernels, and the transposes around them.
#include "src/params/sparse.h"

#include "src/ukernels/epilogue.h"
#include "src/ukernels/opaque.h"
#include "src/ukernels/simd/by_lane.h"

#define MOST_VECTORS (VBY_LANE ? 6 : VREGISTERS == 32 ? 4 : 3)

XNN_INLINE char* plane_of(const void* planes, size_t pitch, uint64_t numbers, int index) {
  return xnn_opaque(xnn_at(planes, (uint8_t)(numbers >> (8 * index)) * pitch));
}

#define MEMBER_0(i) ((i) & ~3)
#define MEMBER_1(i) (MEMBER_0(i) + 1)
#define MEMBER_2(i) (MEMBER_0(i) + 2)
#define MEMBER_3(i) (MEMBER_0(i) + 3)

// Loads, not multiplies, are the limit. So a team's values are loaded at once, and then shuffled.
XNN_INLINE vf32 member_value(const float values[XNN_SPARSE_TEAM], const int member) {
#if VLANES >= XNN_SPARSE_TEAM
  const vf32 all = vf32_load_repeated(values, XNN_SPARSE_TEAM);
  if (member == 0) return __builtin_shufflevector(all, all, VLIST(MEMBER_0));
  if (member == 1) return __builtin_shufflevector(all, all, VLIST(MEMBER_1));
  if (member == 2) return __builtin_shufflevector(all, all, VLIST(MEMBER_2));
  return __builtin_shufflevector(all, all, VLIST(MEMBER_3));
#else
  return vf32_splat(values[member]);
#endif
}

#if VBY_LANE

// Adds one input plane to the sums of `block` members from `first` on.
XNN_INLINE void add_plane(const int first, const int block, const int vectors, vf32 sums[][MOST_VECTORS],
                          const char* input, const float* weights) {
  const vf32 team_weights = vf32_load(weights);
  vf32 x[2];
  XNN_UNROLL for (int v = 0; v < vectors; v++) {
    if (v % 2 == 0 && v + 1 < vectors) vf32_load_two(input + (size_t)v * VBYTES, &x[0], &x[1]);
    if (v % 2 == 0 && v + 1 == vectors) x[0] = vf32_load(input + (size_t)v * VBYTES);
    XNN_UNROLL for (int m = first; m < first + block; m++) {
      sums[m][v] = vf32_fma_lane(xnn_f32, team_weights, m, x[v % 2], sums[m][v]);
    }
  }
}

#else

XNN_INLINE void add_plane(const int first, const int block, const int vectors, vf32 sums[][MOST_VECTORS],
                          const char* input, const float* weights) {
  XNN_UNROLL for (int m = first; m < first + block; m++) {
    // Members that share their inputs leave loads to spare, and with 16 registers none for the team's weights.
    const vf32 weight = LEAN_TILES && block > 1 ? vf32_splat(weights[m]) : member_value(weights, m);
    XNN_UNROLL for (int v = 0; v < vectors; v++) {
      sums[m][v] = vf32_fma(vf32_load(input + (size_t)v * VBYTES), weight, sums[m][v]);
    }
  }
}

#endif

XNN_INLINE void take_step(const int block, const int vectors, vf32 sums[][MOST_VECTORS],
                          const struct xnn_sparse_args* a, uint64_t inputs, const float* weights) {
  XNN_UNROLL for (int first = 0; first < XNN_SPARSE_TEAM; first += block) {
    add_plane(first, block, vectors, sums, plane_of(a->inputs, a->pitch, inputs, first / block), weights);
  }
}

XNN_INLINE const struct xnn_sparse_team* multiply_teams(const int block, const int vectors,
                                                        const struct xnn_sparse_args a) {
  const struct xnn_sparse_team* team = a.teams;
  uint64_t word = team->outputs_and_steps;  // Each team and pair begins with one, which is loaded ahead.
  for (size_t left = a.team_count; left != 0; left--) {
    const uint64_t outputs = word, steps = word >> 32;
    vf32 sums[XNN_SPARSE_TEAM][MOST_VECTORS];
    if (a.resumes) {
      XNN_UNROLL for (int m = 0; m < XNN_SPARSE_TEAM; m++) {
        const char* output = plane_of(a.outputs, a.pitch, outputs, m);
        XNN_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] = vf32_load(output + (size_t)v * VBYTES);
      }
    } else {
      XNN_UNROLL for (int m = 0; m < XNN_SPARSE_TEAM; m++) {
        XNN_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] = member_value(team->bias, m);
      }
    }
    const struct xnn_sparse_pair* pair = (const struct xnn_sparse_pair*)(team + 1);
    word = *(const uint64_t*)pair;
    for (uint64_t step = 0; step < steps; step += 2) {
      const uint64_t inputs = word;
      const struct xnn_sparse_pair* current = pair++;
      word = *(const uint64_t*)pair;
      take_step(block, vectors, sums, &a, inputs, current->weights[0]);
      if (step + 1 == steps) break;
      take_step(block, vectors, sums, &a, inputs >> 32, current->weights[1]);
    }
    XNN_UNROLL for (int m = 0; m < XNN_SPARSE_TEAM; m++) {
      char* output = plane_of(a.outputs, a.pitch, outputs, m);
      XNN_UNROLL for (int v = 0; v < vectors; v++) vf32_store(output + (size_t)v * VBYTES, sums[m][v]);
    }
    team = (const struct xnn_sparse_team*)pair;
  }
  return team;
}

XNN_INLINE const struct xnn_sparse_team* multiply(const int block, const struct xnn_sparse_args* a) {
#if MOST_VECTORS == 6
  if (a->vectors == 6) return multiply_teams(block, 6, *a);
  if (a->vectors == 5) return multiply_teams(block, 5, *a);
#endif
#if MOST_VECTORS >= 4
  if (a->vectors == 4) return multiply_teams(block, 4, *a);
#endif
  if (a->vectors == 3) return multiply_teams(block, 3, *a);
  if (a->vectors == 2) return multiply_teams(block, 2, *a);
  return multiply_teams(block, 1, *a);
}

static const struct xnn_sparse_team* sparse_1(const struct xnn_sparse_args* a) { return multiply(1, a); }
static const struct xnn_sparse_team* sparse_2(const struct xnn_sparse_args* a) { return multiply(2, a); }
static const struct xnn_sparse_team* sparse_4(const struct xnn_sparse_args* a) { return multiply(4, a); }

#define LOW_PAIRS(i) (((i) & ~3) + ((i) & 3) / 2 + ((i) & 1) * VLANES)
#define HIGH_PAIRS(i) (LOW_PAIRS(i) + 2)
#define EVEN_QUADS(i) (((i) & ~3) * 2 + ((i) & 3))
#define ODD_QUADS(i) (EVEN_QUADS(i) + 4)

// First each 4x4 block within itself, then the blocks. Shuffles of either kind need no index vector.
XNN_INLINE void transpose(vf32 rows[VLANES]) {
#if VLANES >= 4
  vf32 next[VLANES];
  XNN_UNROLL for (int round = 0; round < VLOG2_LANES; round++) {
    XNN_UNROLL for (int i = 0; i < VLANES; i++) {
      if (round < 2) {
        const vf32 a = rows[(i & ~3) + (i & 3) / 2], b = rows[(i & ~3) + (i & 3) / 2 + 2];
        next[i] = i % 2 == 0 ? __builtin_shufflevector(a, b, VLIST(LOW_PAIRS))
                             : __builtin_shufflevector(a, b, VLIST(HIGH_PAIRS));
      } else {
#if VLANES >= 8
        const int first = EVEN_QUADS(i % (VLANES / 2));
        const vf32 a = rows[first], b = rows[first + 4];
        next[i] = i < VLANES / 2 ? __builtin_shufflevector(a, b, VLIST(EVEN_QUADS))
                                 : __builtin_shufflevector(a, b, VLIST(ODD_QUADS));
#endif
      }
    }
    XNN_UNROLL for (int i = 0; i < VLANES; i++) rows[i] = next[i];
  }
#else
  (void)rows;
#endif
}

XNN_INLINE void square_to_planes(const enum xnn_type type, const char* input, size_t stride, size_t pixels,
                                 size_t channels, char* planes, size_t pitch) {
  vf32 square[VLANES];
  XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
    square[i] = vf32_load_as(type, input, channels);
    if (i + 1 < pixels) input = xnn_opaque(input + stride);
  }
  transpose(square);
  XNN_UNROLL for (size_t i = 0; i < VLANES; i++, planes = xnn_opaque(planes + pitch)) vf32_store(planes, square[i]);
}

// Out of line, since gcc spills the square if whole and partial ones share a loop.
XNN_NOINLINE void edge_to_planes(enum xnn_type type, const char* input, size_t stride, size_t pixels, size_t channels,
                                 char* planes, size_t pitch) {
  if (type == xnn_f16) {
    square_to_planes(xnn_f16, input, stride, pixels, channels, planes, pitch);
  } else {
    square_to_planes(xnn_f32, input, stride, pixels, channels, planes, pitch);
  }
}

XNN_INLINE void tile_to_planes(const enum xnn_type type, const struct xnn_sparse_tile t, const char* input,
                               size_t stride) {
  for (size_t pixel = 0; pixel < t.pixels; pixel += VLANES) {
    for (size_t c = 0; c < t.channels; c += VLANES) {
      const size_t pixels = xnn_min(t.pixels - pixel, VLANES), channels = xnn_min(t.channels - c, VLANES);
      const char* from = input + pixel * stride + c * xnn_type_size(type);
      char* to = xnn_at(t.planes, c * t.pitch + pixel * sizeof(float));
      if (pixels == VLANES && channels == VLANES) {
        square_to_planes(type, from, stride, VLANES, VLANES, to, t.pitch);
      } else {
        edge_to_planes(type, from, stride, pixels, channels, to, t.pitch);
      }
    }
  }
}

static void to_planes(const struct xnn_sparse_tile* tile, enum xnn_type type, const void* input, size_t stride) {
  if (type == xnn_f16) {
    tile_to_planes(xnn_f16, *tile, input, stride);
  } else {
    tile_to_planes(xnn_f32, *tile, input, stride);
  }
}

XNN_INLINE void square_from_planes(const struct xnn_sparse_tile* t, size_t pixel, size_t channel, vf32 square[VLANES]) {
  const size_t pitch = t->pitch;
  const char* planes = xnn_at(t->planes, channel * pitch + pixel * sizeof(float));
  XNN_UNROLL for (size_t i = 0; i < VLANES; i++, planes = xnn_opaque(planes + pitch)) square[i] = vf32_load(planes);
  transpose(square);
}

XNN_NOINLINE void edge_from_planes(const struct xnn_sparse_tile* t, const struct xnn_epilogue* e, size_t pixel) {
  for (size_t c = 0; c < t->channels; c += VLANES) {
    vf32 square[VLANES];
    square_from_planes(t, pixel, c, square);
    for (size_t i = pixel; i < t->pixels; i++) {
      vf32 row = square[i - pixel];
      finish_tile(1, 1, &row, e, i, c, xnn_min(t->channels - c, VLANES));
    }
  }
}

static void from_planes(const struct xnn_sparse_tile* t, const struct xnn_epilogue* e) {
  size_t pixel = 0;
  for (; pixel + VLANES <= t->pixels; pixel += VLANES) {
    for (size_t c = 0; c < t->channels; c += VLANES) {
      vf32 square[VLANES];
      square_from_planes(t, xnn_opaque_size(pixel), c, square);
      finish_tile(VLANES, 1, square, (const void*)xnn_opaque(e), pixel, c, xnn_min(t->channels - c, VLANES));
    }
  }
  if (pixel < t->pixels) edge_from_planes(t, e, pixel);
}

XNN_KERNELS(sparse) = {VLANES,
                       MOST_VECTORS,
                       {{XNN_ISA_NAME " sparse_1", 1, sparse_1},
                        {XNN_ISA_NAME " sparse_2", 2, sparse_2},
                        {XNN_ISA_NAME " sparse_4", 4, sparse_4}},
                       to_planes,
                       from_planes};
