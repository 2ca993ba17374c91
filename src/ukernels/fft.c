// A real transform as a complex one of half the length, whose input pairs the even samples with the odd ones.
#include "src/params/fft.h"

#include "src/ukernels/simd/simd.h"

struct point {
  vf32 real, imaginary;
};

XNN_INLINE struct point plus(struct point a, struct point b) {
  return (struct point){a.real + b.real, a.imaginary + b.imaginary};
}

XNN_INLINE struct point minus(struct point a, struct point b) {
  return (struct point){a.real - b.real, a.imaginary - b.imaginary};
}

XNN_INLINE struct point conjugate(struct point a) { return (struct point){a.real, -a.imaginary}; }
XNN_INLINE struct point times_minus_i(struct point a) { return (struct point){a.imaginary, -a.real}; }

XNN_INLINE struct point times(struct point a, struct xnn_complex w) {
  return (struct point){vf32_fma(a.real, vf32_splat(w.real), a.imaginary * -w.imaginary),
                        vf32_fma(a.real, vf32_splat(w.imaginary), a.imaginary * w.real)};
}

// Leaves the points in bit-reversed order.
static void load_rows(const struct xnn_fft_args* a, size_t rows, const char* input, struct point* z) {
  for (size_t first = 0; first < 2 * a->half; first += VLANES) {
    const size_t n = xnn_min(xnn_minus_or_zero(a->inputs, first), VLANES);
    vf32 v[VLANES];
    XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
      const void* p = xnn_at(input, xnn_min(i, rows - 1) * a->input_stride + first * sizeof(float));
      v[i] = n == VLANES ? vf32_load(p) : n != 0 ? vf32_load_n(p, n) : (vf32){};
    }
    vf32_transpose(v);
    XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
      if (first + i >= 2 * a->half) break;
      struct point* point = &z[a->reversed[(first + i) / 2]];
      *((first + i) % 2 == 0 ? &point->real : &point->imaginary) = v[i];
    }
  }
}

// Joins each four transforms of length `part` into one.
static void join_fours(const struct xnn_fft_args* a, size_t part, struct point* z) {
  const size_t half = a->half, step = half / (2 * part);
  for (size_t j = 0; j < part; j++) {
    const struct xnn_complex w1 = a->twiddles[j * step], w2 = a->twiddles[2 * j * step], w3 = a->twiddles[3 * j * step];
    for (struct point* p = z + j; p < z + half; p += 4 * part) {
      const struct point x0 = p[0], x2 = times(p[part], w2), x1 = times(p[2 * part], w1), x3 = times(p[3 * part], w3);
      const struct point even = plus(x0, x2), odd = plus(x1, x3);
      const struct point even_difference = minus(x0, x2), odd_difference = times_minus_i(minus(x1, x3));
      p[0] = plus(even, odd);
      p[part] = plus(even_difference, odd_difference);
      p[2 * part] = minus(even, odd);
      p[3 * part] = minus(even_difference, odd_difference);
    }
  }
}

// Separates the transforms of the even and the odd samples, and joins them.
static void untangle(const struct xnn_fft_args* a, struct point* z) {
  const size_t half = a->half;
  z[half] = z[0];
  for (size_t k = 0; 2 * k <= half; k++) {
    const struct point front = {z[k].real * 0.5F, z[k].imaginary * 0.5F};
    const struct point back = {z[half - k].real * 0.5F, z[half - k].imaginary * -0.5F};
    const struct point even = plus(front, back), odd = times(times_minus_i(minus(front, back)), a->twiddles[k]);
    z[k] = plus(even, odd);
    z[half - k] = conjugate(minus(even, odd));
  }
}

static void store_rows(const struct xnn_fft_args* a, size_t rows, const vf32* values, char* output) {
  const size_t count = 2 * a->outputs, stride = a->output_stride;
  for (size_t first = 0; first < count; first += VLANES) {
    vf32 v[VLANES];
    XNN_UNROLL for (size_t i = 0; i < VLANES; i++) v[i] = values[first + i];
    vf32_transpose(v);
    XNN_UNROLL for (size_t i = 0; i < VLANES; i++) {
      if (i < rows) vf32_store_n(output + i * stride + first * sizeof(float), v[i], xnn_min(count - first, VLANES));
    }
  }
}

static void real_fft(const struct xnn_fft_args* a, size_t rows, const void* input, void* output, void* scratch) {
  struct point* z = scratch;
  load_rows(a, rows, input, z);
  size_t part = __builtin_ctzll(a->half) % 2 + 1;
  for (size_t i = 0; part == 2 && i < a->half; i += 2) {
    const struct point first = z[i], second = z[i + 1];
    z[i] = plus(first, second);
    z[i + 1] = minus(first, second);
  }
  for (; part < a->half; part *= 4) join_fours(a, part, z);
  untangle(a, z);
  store_rows(a, rows, scratch, output);
}

XNN_KERNELS(fft) = {VLANES, real_fft};
