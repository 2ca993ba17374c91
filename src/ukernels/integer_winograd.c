// The points are 0, 1, -1, 2, -2 and infinity.
#include "src/params/integer_winograd.h"

#include "src/ukernels/simd/dot.h"

#if VDOT_DEPTH == 2
#include "src/ukernels/quantized_tile.h"

#define VECTORS 2
#define INVERSE_OF_9 0x38E38E39U

XNN_INLINE void filter_to_points(const vi16 g[3], vi16* t, const int step) {
  t[0] = 6 * g[0];
  t[1 * step] = -g[1] - (g[0] + g[2]);
  t[2 * step] = g[1] - (g[0] + g[2]);
  t[3 * step] = g[0] + 4 * g[2] + 2 * g[1];
  t[4 * step] = g[0] + 4 * g[2] - 2 * g[1];
  t[5 * step] = 6 * g[2];
}

static void filter(void* points, size_t point_bytes, int16_t offset) {
  for (size_t at = 0; at < point_bytes; at += VBYTES) {
    vi16 taps[3], down[XNN_TILE_REACH][3], across[XNN_TILE_REACH];
    for (size_t x = 0; x < 3; x++) {
      for (size_t y = 0; y < 3; y++)
        taps[y] = (vi16)vbytes_load(xnn_at(points, (3 * y + x) * point_bytes + at)) + offset;
      filter_to_points(taps, &down[0][x], 3);
    }
    for (size_t y = 0; y < XNN_TILE_REACH; y++) {
      filter_to_points(down[y], across, 1);
      for (size_t x = 0; x < XNN_TILE_REACH; x++) {
        vbytes_store(xnn_at(points, (y * XNN_TILE_REACH + x) * point_bytes + at), (vi32)across[x]);
      }
    }
  }
}

// Unsigned, since what lies past the last channel may overflow.
XNN_INLINE void input_to_points(const char* from, size_t from_stride, char* to, size_t to_stride) {
  vu16 d[XNN_TILE_REACH];
  XNN_UNROLL for (int i = 0; i < XNN_TILE_REACH; i++) d[i] = (vu16)vbytes_load(from + i * from_stride);
  const vu16 near_even = d[4] - (d[2] << 2), near_odd = d[3] - (d[1] << 2);
  const vu16 far_even = d[4] - d[2], far_odd = (d[3] - d[1]) << 1;
  const vu16 t[] = {((d[0] - d[2]) << 2) + far_even,
                    near_even + near_odd,
                    near_even - near_odd,
                    far_even + far_odd,
                    far_even - far_odd,
                    d[5] - d[3] - (far_odd << 1)};
  XNN_UNROLL for (int i = 0; i < XNN_TILE_REACH; i++) vbytes_store(to + i * to_stride, (vi32)t[i]);
}

static void input(const void* from, size_t line_stride, size_t channels, size_t tiles, struct xnn_tile_values to) {
  const size_t pixel_bytes = channels * sizeof(int16_t);
  for (size_t at = 0; at < pixel_bytes; at += VBYTES) {
    for (size_t tile = 0; tile < tiles; tile++) {
      vi32 down[XNN_TILE_REACH][XNN_TILE_REACH];
      for (size_t x = 0; x < XNN_TILE_REACH; x++) {
        input_to_points(xnn_at(from, (tile * XNN_TILE_SIZE + x) * pixel_bytes + at), line_stride, (char*)&down[0][x],
                        sizeof down[0]);
      }
      for (size_t y = 0; y < XNN_TILE_REACH; y++) {
        char* first = to.data + y * XNN_TILE_REACH * to.point_stride + tile * to.tile_stride + at;
        input_to_points((const char*)down[y], VBYTES, first, to.point_stride);
      }
    }
  }
}

XNN_INLINE void multiply_tiles(const int mr, const char* inputs, size_t stride, size_t steps, const char* weights,
                               char* output) {
  const char* a[MAX_TILE_ROWS];
  vi32 sums[MAX_TILE_ROWS * VECTORS] = {};
  XNN_UNROLL for (int i = 0; i < mr; i++) a[i] = xnn_opaque(inputs + i * stride);
  multiply_run((struct shape){.bits = 16, .mr = mr, .nv = VECTORS}, sums, a, 0, steps, weights, 0);
  XNN_UNROLL for (int i = 0; i < mr * VECTORS; i++) vbytes_store(output + i * VBYTES, sums[i]);
}

static void multiply_points(struct xnn_tile_values inputs, size_t tiles, size_t steps, const void* weights,
                            struct xnn_tile_values sums) {
  for (size_t point = 0; point < XNN_TILE_POINTS; point++, weights = xnn_at(weights, steps * VECTORS * VBYTES)) {
    for (size_t tile = 0, rows; tile < tiles; tile += rows) {
      const char* a = inputs.data + point * inputs.point_stride + tile * inputs.tile_stride;
      char* output = sums.data + point * sums.point_stride + tile * VECTORS * VBYTES;
      const size_t left = tiles - tile;
      rows = left <= 4 || left == 7 || left == 8 ? 4 : 6;
      rows == 4 ? multiply_tiles(4, a, inputs.tile_stride, steps, weights, output)
                : multiply_tiles(6, a, inputs.tile_stride, steps, weights, output);
    }
  }
}

XNN_INLINE void sums_from_points(const vu32 m[XNN_TILE_REACH], vu32* y, const int step) {
  const vu32 near_even = (m[1] + m[2]) << 2, near_odd = m[1] - m[2];
  const vu32 far_even = m[3] + m[4], far_odd = (m[3] - m[4]) << 1;
  y[0] = m[0] + near_even + far_even;
  y[1 * step] = (near_odd << 2) + far_odd;
  y[2 * step] = near_even + (far_even << 2);
  y[3 * step] = (near_odd + far_odd + m[5]) << 2;
}

XNN_INLINE vu32 field(const char* panel, const enum xnn_tile_field name, int j) {
  return (vu32)vbytes_load(panel + (name * VECTORS + j) * VBYTES);
}

static void output(const struct xnn_tile_row* row) {
  const struct shape line = {.mr = XNN_TILE_SIZE, .nv = VECTORS}, pixel = reshaped(line, 1, VECTORS);
  const struct xnn_tile_row r = *row;
  struct xnn_quantized_gemm_args g = {
      .n = r.columns, .requantization = r.requantization, .epilogue = {.output_stride = r.pixel_stride}};
  const struct byte_layout layout = byte_layout_of(line, &g, 0);
  const char* factors = xnn_at(r.panel, (size_t)xnn_tile_factor * VECTORS * VBYTES);
  for (size_t first = 0; first < r.pixels; first += XNN_TILE_SIZE) {
    vu32 down[VECTORS][XNN_TILE_SIZE][XNN_TILE_REACH], m[XNN_TILE_REACH];
    for (size_t x = 0; x < XNN_TILE_REACH; x++) {
      const char* sums = r.sums.data + first / XNN_TILE_SIZE * VECTORS * VBYTES + x * r.sums.point_stride;
      XNN_UNROLL for (int j = 0; j < VECTORS; j++) {
        XNN_UNROLL for (int y = 0; y < XNN_TILE_REACH; y++) {
          m[y] = (vu32)vbytes_load(sums + y * XNN_TILE_REACH * r.sums.point_stride + j * VBYTES);
        }
        if (x == 1) m[1] += 36 * field(r.panel, xnn_tile_centre, j);  // Every result takes this point 16 times.
        sums_from_points(m, &down[j][0][x], XNN_TILE_REACH);
      }
    }
    for (size_t y = r.lines.begin; y < r.lines.end; y++) {
      vu32 across[XNN_TILE_SIZE * VECTORS];
      vi32 sums[XNN_TILE_SIZE * VECTORS];
      XNN_UNROLL for (int j = 0; j < VECTORS; j++) sums_from_points(down[j][y], across + j, VECTORS);
      XNN_UNROLL for (int i = 0; i < XNN_TILE_SIZE * VECTORS; i++) {
        const vi32 centred = (vi32)(across[i] * INVERSE_OF_9) >> (32 - XNN_TILE_RESULT_BITS);
        sums[i] = vi32_add(centred, (vi32)field(r.panel, xnn_tile_bias, i % VECTORS));
      }
      g.epilogue.output = xnn_at(r.output, y * r.line_stride);
      if (XNN_LIKELY(first + XNN_TILE_SIZE <= r.pixels)) {
        finish_bytes(line, sums, &g, first, 0, factors, &layout);
        continue;
      }
      XNN_UNROLL for (size_t x = 0; x + 1 < XNN_TILE_SIZE; x++) {
        if (first + x < r.pixels) finish_bytes(pixel, sums + x * VECTORS, &g, first + x, 0, factors, &layout);
      }
    }
  }
}

XNN_KERNELS(integer_winograd) = {
    XNN_ISA_NAME " integer winograd", (size_t)VECTORS* VLANES, filter, input, multiply_points, output};
#endif
