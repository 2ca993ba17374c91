#include "src/packing/sparse.h"

#include <fp16.h>

#define SAMPLES 512

static float value_at(const void* values, enum xnn_type type, size_t index) {
  return type == xnn_f16 ? fp16_ieee_to_fp32_value(((const uint16_t*)values)[index]) : ((const float*)values)[index];
}

// Whether any of `block` outputs from j on has a weight for input i.
XNN_INLINE bool is_used(const struct xnn_sparse_matrix* m, size_t block, size_t j, size_t i) {
  uint32_t bits = 0;
  for (const size_t end = xnn_min(j + block, m->n); j < end; j++) {
    const size_t index = j * m->n_stride + i * m->k_stride;
    bits |= m->type == xnn_f16 ? ((const uint16_t*)m->weights)[index] & 0x7FFF : ((const float*)m->weights)[index] != 0;
  }
  return bits != 0;
}

void xnn_sparse_densities(const struct xnn_sparse_matrix* matrix, float densities[3]) {
  const size_t total = xnn_ceil_div(matrix->n, XNN_SPARSE_TEAM) * matrix->k, samples = xnn_min(total, SAMPLES);
  size_t used[3] = {}, seen = 0;
  for (size_t s = 0; s < samples; s++) {
    // One from each equal part, at a place that follows no pattern of the pruning.
    const size_t position = s * total / samples + (s * s * 0x9E3779B1 >> 16) % (total / samples);
    const size_t first = position / matrix->k * XNN_SPARSE_TEAM, i = position % matrix->k;
    const size_t members = xnn_min(XNN_SPARSE_TEAM, matrix->n - first);
    unsigned bits = 0;
    for (size_t j = 0; j < members; j++) bits |= (unsigned)is_used(matrix, 1, first + j, i) << j;
    for (size_t j = 0; j < members; j++, seen++) {
      used[0] += bits >> j & 1;
      used[1] += (bits >> (j & 2) & 3) != 0;
      used[2] += bits != 0;
    }
  }
  for (size_t b = 0; b < 3; b++) densities[b] = (float)used[b] / (float)seen;
}

// The weights of one window and one slab.
struct part {
  const struct xnn_sparse_matrix* matrix;
  const struct xnn_sparse_layout* layout;
  struct xnn_range outputs, inputs;
};

// A block of output channels, counted from the window's first, and the inputs that it uses.
struct unit {
  uint16_t first, count;
};

// Bit i says whether a unit uses input i of the part.
struct usage {
  uint64_t words[(XNN_SPARSE_MAX_SLAB + 63) / 64];
};

// A bit for each of the four weights at `weights` that is not zero. Adding all ones to a magnitude carries into its
// sign if it has any bit, and a product gathers the signs.
XNN_INLINE uint64_t nonzero_bits(const enum xnn_type type, const void* weights) {
  const uint64_t magnitudes = type == xnn_f16 ? 0x7FFF7FFF7FFF7FFF : 0x7FFFFFFF7FFFFFFF;
  uint64_t words[2] = {};
  memcpy(words, weights, 4 * xnn_type_size(type));
  for (size_t i = 0; i < 2; i++) words[i] = ((words[i] & magnitudes) + magnitudes) & ~magnitudes;
  if (type == xnn_f16) return words[0] * 0x200040008001 >> 60;
  return words[0] * 0x80000001 >> 62 | words[1] * 0x80000001 >> 62 << 2;
}

static struct usage usage_of(const struct part* part, size_t first) {
  const struct xnn_sparse_matrix* m = part->matrix;
  const size_t length = xnn_length(part->inputs), block = part->layout->block, size = xnn_type_size(m->type);
  const size_t in_fours = m->k_stride == 1 ? length / 4 * 4 : 0;
  struct usage usage = {};
  for (size_t j = first; j < xnn_min(first + block, m->n); j++) {
    const char* row = xnn_at(m->weights, (j * m->n_stride + part->inputs.begin) * size);
    for (size_t start = 0; start < in_fours; start += 64) {
      uint64_t word = 0;
      for (size_t i = xnn_min(start + 64, in_fours); i != start; i -= 4) {
        const char* four = row + (i - 4) * size;
        word = word << 4 | (size == 2 ? nonzero_bits(xnn_f16, four) : nonzero_bits(xnn_f32, four));
      }
      usage.words[start / 64] |= word;
    }
  }
  for (size_t i = in_fours; i < length; i++) {
    usage.words[i / 64] |= (uint64_t)is_used(m, block, first, part->inputs.begin + i) << i % 64;
  }
  return usage;
}

// Busiest first. Units past the last channel, which fill the last team, have no inputs.
static void sort_units(const struct part* part, size_t count, struct unit* sorted) {
  const size_t block = part->layout->block;
  uint16_t counts[XNN_SPARSE_MAX_WINDOW] = {}, with_count[XNN_SPARSE_MAX_SLAB + 1] = {};
  for (size_t u = 0; u < count; u++) {
    const struct usage usage = usage_of(part, part->outputs.begin + u * block);
    for (size_t w = 0; w < XNN_COUNT(usage.words); w++) counts[u] += __builtin_popcountll(usage.words[w]);
    with_count[counts[u]]++;
  }
  for (size_t c = xnn_length(part->inputs); c-- > 0;) with_count[c] += with_count[c + 1];
  for (size_t u = count; u-- > 0;) sorted[--with_count[counts[u]]] = (struct unit){(uint16_t)(u * block), counts[u]};
}

// Enters a unit as the team's members from `member` on.
static void enter_unit(const struct part* part, struct unit unit, size_t member, struct xnn_sparse_team* team) {
  const struct xnn_sparse_matrix* m = part->matrix;
  const size_t block = part->layout->block, first = part->outputs.begin + unit.first;
  const size_t channels = xnn_min(block, xnn_minus_or_zero(m->n, first)), shift = 8 * (member / block);
  for (size_t b = 0; b < block; b++) {
    team->outputs_and_steps |= (uint64_t)(unit.first + b) << (8 * (member + b));
    if (b < channels && m->bias != nullptr) team->bias[member + b] = value_at(m->bias, m->bias_type, first + b);
  }
  const struct usage usage = usage_of(part, first);
  struct xnn_sparse_pair* pairs = (struct xnn_sparse_pair*)(team + 1);
  for (size_t w = 0, s = 0; w < XNN_COUNT(usage.words); w++) {
    for (uint64_t left = usage.words[w]; left != 0; left &= left - 1, s++) {
      const size_t input = 64 * w + (size_t)__builtin_ctzll(left);
      const size_t index = first * m->n_stride + (part->inputs.begin + input) * m->k_stride;
      pairs[s / 2].inputs |= (uint64_t)(1 + input) << (32 * (s % 2) + shift);
      for (size_t b = 0; b < channels; b++) {
        pairs[s / 2].weights[s % 2][member + b] = value_at(m->weights, m->type, index + b * m->n_stride);
      }
    }
  }
}

// Returns `size` with the part added.
static size_t pack_part(const struct part* part, void* packed, size_t size) {
  const size_t block = part->layout->block, members = xnn_round_up(xnn_length(part->outputs), XNN_SPARSE_TEAM);
  struct unit units[XNN_SPARSE_MAX_WINDOW] = {};
  sort_units(part, members / block, units);
  for (size_t first = 0; first < members; first += XNN_SPARSE_TEAM) {
    const size_t steps = units[first / block].count;
    const size_t bytes = sizeof(struct xnn_sparse_team) + xnn_ceil_div(steps, 2) * sizeof(struct xnn_sparse_pair);
    if (packed != nullptr) {
      struct xnn_sparse_team* team = memset(xnn_at(packed, size), 0, bytes);
      team->outputs_and_steps = (uint64_t)steps << 32;
      for (size_t m = 0; m < XNN_SPARSE_TEAM; m += block) enter_unit(part, units[(first + m) / block], m, team);
    }
    size += bytes;
  }
  return size;
}

size_t xnn_pack_sparse(const struct xnn_sparse_matrix* matrix, const struct xnn_sparse_layout* layout, void* packed) {
  size_t size = xnn_ceil_div(matrix->n, layout->window) * sizeof(uint64_t);
  for (size_t j = 0; j < matrix->n; j += layout->window) {
    if (packed != nullptr) ((uint64_t*)packed)[j / layout->window] = size;
    for (size_t i = 0; i < matrix->k; i += layout->slab) {
      const struct part part = {
          matrix, layout, {j, xnn_min(j + layout->window, matrix->n)}, {i, xnn_min(i + layout->slab, matrix->k)}};
      size = pack_part(&part, packed, size);
    }
  }
  if (packed != nullptr) memset(xnn_at(packed, size), 0, sizeof(uint64_t));
  return size + sizeof(uint64_t);
}
