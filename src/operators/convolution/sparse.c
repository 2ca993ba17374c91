// 1x1 convolution and fully connected with weights that are mostly zero. Each tile of pixels is transposed into
// planes, multiplied, and transposed back.
#include "src/packing/sparse.h"

#include "src/operators/convolution/convolution.h"

// Of planes.
#define SLAB_BYTES (36 << 10)
#define WINDOW_BYTES (12 << 10)

// Costs for a vector of pixels, in multiply-adds of the dense kernel, fitted to timings.
#define BLOCK_COST 0.4F      // Of loading an input for a block of weights.
#define WEIGHT_COST 1.1F     // Of a weight in a block.
#define TRANSPOSE_COST 3.0F  // Of a channel.
#define SLAB_COST 5.5F       // Of starting, padding and storing an output channel.
#define MARGIN 0.9F

struct sparse {
  const struct xnn_sparse_kernel* kernel;
  struct xnn_sparse_matrix matrix;  // Valid during create.
  struct xnn_sparse_layout layout;
  float cost;  // Relative to the dense product.
  const void* packed;
  size_t pitch, slab_bytes, slabs;  // Of input planes, in the scratch. Those of the outputs follow.
};

static size_t even_part(size_t total, size_t most, size_t multiple) {
  return xnn_round_up(xnn_even_part(total, most / multiple * multiple), multiple);
}

static void choose_kernel(const struct xnn_sparse_kernels* kernels, size_t pixels, struct sparse* self) {
  float densities[XNN_COUNT(kernels->by_block)], share = INFINITY;
  xnn_sparse_densities(&self->matrix, densities);
  for (size_t b = 0; b < XNN_COUNT(densities); b++) {
    const float cost = densities[b] * (WEIGHT_COST + BLOCK_COST / (float)kernels->by_block[b].block);
    if (cost < share) self->kernel = &kernels->by_block[b];
    share = fminf(share, cost);
  }
  const size_t lanes = kernels->lanes, n = self->matrix.n, k = self->matrix.k;
  const float weights = (float)n * (float)k, planes = (float)(xnn_round_up(n, lanes) + xnn_round_up(k, lanes));
  const float sparse = share * weights + TRANSPOSE_COST * planes + SLAB_COST * (float)(n * self->slabs);
  const float dense = weights + fminf(5 * (float)(n + k), 16 * (float)lanes);  // The smallest are bound by memory.
  // One vector has too few sums to hide the latency of a multiply-add.
  self->cost = sparse / dense * (float)xnn_max(xnn_round_up(pixels, lanes), 2 * lanes) / (float)pixels;
}

static struct sparse design(const struct xnn_conv* conv) {
  const struct xnn_sparse_kernels* kernels = conv->op.kernels->sparse;
  const struct xnn_convolution* d = &conv->d;
  const struct xnn_product product = xnn_conv_product(conv);
  const size_t n = d->output_channels, k = d->input_channels, lanes = kernels->lanes;
  const size_t pixels = xnn_min(product.expected_rows, XNN_MAX_EXTENT);
  const size_t pitch = even_part(xnn_ceil_div(pixels, lanes), kernels->most_vectors, 1) * lanes * sizeof(float);
  // Windows cost a pass over the input's planes, unless those stay in L1.
  const size_t slab = even_part(k, xnn_min(SLAB_BYTES / pitch, XNN_SPARSE_MAX_SLAB), lanes);
  size_t window = xnn_min((slab < k ? 4 * WINDOW_BYTES : WINDOW_BYTES) / pitch, XNN_SPARSE_MAX_WINDOW);
  // Threads can share a single tile only by its windows.
  if (pixels * sizeof(float) <= pitch && n >= 128) window = xnn_min(window, xnn_round_up(n / 2, lanes));
  struct sparse self = {.matrix = {d->weights, d->bias, d->weight_format.type, d->weight_format.bias_type, n, k,
                                   product.n_stride, product.k_stride},
                        .layout = {.window = even_part(n, window, xnn_max(lanes, XNN_SPARSE_TEAM)), .slab = slab},
                        .pitch = pitch,
                        .slab_bytes = (1 + slab) * pitch,
                        .slabs = xnn_ceil_div(k, slab)};
  choose_kernel(kernels, pixels, &self);
  self.layout.block = self.kernel->block;
  return self;
}

static bool suits(const struct xnn_conv* conv) {
  const struct xnn_convolution* d = &conv->d;
  const enum xnn_type types[] = {d->input.type, d->output.type, d->weight_format.type};
  for (size_t i = 0; i < XNN_COUNT(types); i++) {
    if (types[i] != xnn_f32 && types[i] != xnn_f16) return false;
  }
  for (size_t a = 0; a < xnn_axes; a++) {
    if (d->kernel[a] != 1 || d->stride[a] != 1 || d->pad_before[a] + d->pad_after[a] != 0) return false;
  }
  if (conv->transposed || conv->transient || d->groups != 1 || xnn_conv_product(conv).expected_rows == 0) return false;
  return design(conv).cost < MARGIN;
}

static void pack(const void* state, void* packed) {
  const struct sparse* self = state;
  xnn_pack_sparse(&self->matrix, &self->layout, packed);
}

static xnn_result create(struct xnn_conv* conv) {
  struct sparse* self = conv->state;
  *self = design(conv);
  const struct xnn_weight_source source = xnn_conv_weights(conv);
  const struct xnn_packing packing = {
      .format = "sparse",
      .sources = {{&self->layout, sizeof self->layout}, {&self->matrix.k, sizeof self->matrix.k}},
      .size = xnn_pack_sparse(&self->matrix, &self->layout, nullptr),
      .pack = pack,
      .state = self};
  return xnn_acquire_packed(&conv->op, &source, packing, &self->packed);
}

static void stage_inputs(const struct xnn_conv* conv, const struct xnn_call* call, size_t first, size_t pixels) {
  const struct sparse* self = conv->state;
  const struct xnn_sparse_layout* layout = &self->layout;
  const size_t size = xnn_type_size(conv->d.input.type), stride = conv->input_stride * size;
  for (size_t s = 0; s < self->slabs; s++) {
    const size_t channel = s * layout->slab;
    const struct xnn_sparse_tile tile = {pixels, xnn_min(conv->d.input_channels - channel, layout->slab),
                                         xnn_at(call->scratch, s * self->slab_bytes + self->pitch), self->pitch};
    conv->op.kernels->sparse->to_planes(&tile, conv->d.input.type,
                                        xnn_at(call->inputs[0], first * stride + channel * size), stride);
  }
}

static void compute_window(const struct xnn_conv* conv, const struct xnn_call* call, struct xnn_sparse_tile tile,
                           size_t vectors, size_t window, const struct xnn_epilogue* rows) {
  const struct sparse* self = conv->state;
  const size_t channel = window * self->layout.window;
  tile.channels = xnn_min(conv->d.output_channels - channel, self->layout.window);
  struct xnn_sparse_args args = {.teams = xnn_at(self->packed, ((const uint64_t*)self->packed)[window]),
                                 .team_count = xnn_ceil_div(tile.channels, XNN_SPARSE_TEAM),
                                 .vectors = vectors,
                                 .pitch = self->pitch,
                                 .outputs = tile.planes};
  for (size_t s = 0; s < self->slabs; s++) {
    args.inputs = xnn_at(call->scratch, s * self->slab_bytes);
    args.resumes = s != 0;
    args.teams = self->kernel->multiply(&args);
  }
  const struct xnn_epilogue epilogue = xnn_epilogue_at(*rows, 0, channel);
  conv->op.kernels->sparse->from_planes(&tile, &epilogue);
}

static void compute(const xnn_operator* op, const struct xnn_call* call, struct xnn_range pixels,
                    struct xnn_range windows) {
  const struct xnn_conv* conv = (const struct xnn_conv*)op;
  const struct sparse* self = conv->state;
  const size_t lanes = op->kernels->sparse->lanes, pitch = self->pitch;
  for (size_t s = 0; s < self->slabs; s++) memset(xnn_at(call->scratch, s * self->slab_bytes), 0, pitch);
  struct xnn_sparse_tile tile = {.planes = xnn_at(call->scratch, self->slabs * self->slab_bytes), .pitch = pitch};
  // Tiles of like size, since a narrow one takes nearly as long as a wide one.
  size_t vectors_left = xnn_ceil_div(xnn_length(pixels), lanes);
  for (size_t tiles = xnn_ceil_div(xnn_length(pixels), pitch / sizeof(float)); tiles != 0; tiles--) {
    const size_t vectors = xnn_ceil_div(vectors_left, tiles);
    tile.pixels = xnn_min(vectors * lanes, xnn_length(pixels));
    stage_inputs(conv, call, pixels.begin, tile.pixels);
    const struct xnn_epilogue rows = xnn_bind_post(&conv->post, call, pixels.begin, 1);
    for (size_t w = windows.begin; w < windows.end; w++) compute_window(conv, call, tile, vectors, w, &rows);
    pixels.begin += tile.pixels;
    vectors_left -= vectors;
  }
}

static xnn_result plan(struct xnn_conv* conv) {
  const struct sparse* self = conv->state;
  const struct xnn_sparse_layout* layout = &self->layout;
  const size_t pixels = xnn_conv_pixels(conv), tile_pixels = self->pitch / sizeof(float);
  struct xnn_plan* plan = &conv->op.plan;
  plan->phases[0] = (struct xnn_phase){
      .compute = compute,
      .rows = pixels,
      .columns = xnn_ceil_div(conv->d.output_channels, layout->window),
      .row_grain = pixels <= tile_pixels || pixels >= 8 * tile_pixels ? tile_pixels : conv->op.kernels->sparse->lanes,
      .nanoseconds = xnn_time_to_compute(plan->operations * self->cost)};
  plan->scratch_size = self->slabs * self->slab_bytes + layout->window * self->pitch;
  plan->kernel = self->kernel->name;
  return xnn_ok;
}

const struct xnn_conv_algorithm xnn_sparse_algorithm = {suits, sizeof(struct sparse), create, plan};
