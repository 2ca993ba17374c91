#include "src/packing/patch.h"

// The staged positions that `count` outputs need.
static size_t extent(const struct xnn_axis* axis, bool gathered, size_t count) {
  return gathered ? count * axis->kernel : (count - 1) * axis->stride + xnn_reach(axis);
}

// The input at a staged position. Padding gives one that is out of range, having wrapped if it lies before.
static size_t source_of(const struct xnn_axis* axis, bool gathered, size_t first, size_t position) {
  const size_t origin = first * axis->stride - axis->pad;
  if (!gathered) return origin + position;
  return origin + position / axis->kernel * axis->stride + position % axis->kernel * axis->dilation;
}

void xnn_plan_patch(struct xnn_patch* patch) {
  for (size_t a = 0; a < xnn_axes; a++) patch->staged |= xnn_reads_padding(&patch->axes[a]);
  size_t pitch =
      patch->staged ? patch->channels * patch->staged_element_size : patch->pixel_stride * patch->element_size;
  for (size_t a = xnn_axes; a-- > 0;) {
    const struct xnn_axis* axis = &patch->axes[a];
    const bool gathered = patch->staged && extent(axis, true, patch->block[a]) < extent(axis, false, patch->block[a]);
    patch->gathered[a] = gathered;
    patch->pitch[a] = pitch;
    patch->output_step[a] = pitch * (gathered ? axis->kernel : axis->stride);
    patch->tap_step[a] = pitch * (gathered ? 1 : axis->dilation);
    pitch = xnn_times(pitch, patch->staged ? extent(axis, gathered, patch->block[a]) : axis->input);
  }
  patch->size = patch->staged ? xnn_round_up(xnn_min(pitch, SIZE_MAX / 4), XNN_CACHE_LINE) + XNN_CACHE_LINE : 0;
}

void xnn_patch_row_offsets(const struct xnn_patch* patch, size_t* offsets) {
  for (size_t z = 0; z < patch->block[xnn_depth]; z++) {
    for (size_t y = 0; y < patch->block[xnn_height]; y++) {
      const size_t line = z * patch->output_step[xnn_depth] + y * patch->output_step[xnn_height];
      for (size_t x = 0; x < patch->block[xnn_width]; x++) *offsets++ = line + x * patch->output_step[xnn_width];
    }
  }
}

static void stage_pixels(const struct xnn_patch* patch, const struct xnn_stager* stager, const char* from, char* to,
                         size_t pixels) {
  const size_t together = patch->pixel_stride == patch->channels ? pixels : 1, count = together * patch->channels;
  for (size_t x = 0; x < pixels; x += together) {
    const char* source = from + x * patch->pixel_stride * patch->element_size;
    if (stager->convert != nullptr) {
      stager->convert(stager->state, source, to + x * patch->pitch[xnn_width], count);
    } else {
      memcpy(to + x * patch->pitch[xnn_width], source, count * patch->element_size);
    }
  }
}

// Stages `length` consecutive pixels from x on, of which some may be padding.
static void stage_stretch(const struct xnn_patch* patch, const struct xnn_stager* stager, const char* line, size_t x,
                          size_t length, char* to) {
  const size_t pitch = patch->pitch[xnn_width];
  const size_t before = (ptrdiff_t)x < 0 ? xnn_min(-x, length) : 0;
  const size_t inside = xnn_min(length - before, xnn_minus_or_zero(patch->axes[xnn_width].input, x + before));
  if (before != 0) memset(to, stager->padding, before * pitch);
  stage_pixels(patch, stager, xnn_at(line, (x + before) * patch->pixel_stride * patch->element_size),
               to + before * pitch, inside);
  if (before + inside != length)
    memset(to + (before + inside) * pitch, stager->padding, (length - before - inside) * pitch);
}

static void stage_line(const struct xnn_patch* patch, const struct xnn_stager* stager, const char* line, size_t first,
                       size_t positions, char* to) {
  const struct xnn_axis* axis = &patch->axes[xnn_width];
  const bool gathered = patch->gathered[xnn_width];
  const size_t stretch = !gathered ? positions : axis->dilation == 1 ? axis->kernel : 1;
  for (size_t position = 0; position < positions; position += stretch) {
    stage_stretch(patch, stager, line, source_of(axis, gathered, first, position), stretch,
                  to + position * patch->pitch[xnn_width]);
  }
}

const void* xnn_load_patch(const struct xnn_patch* patch, const struct xnn_stager* stager, const void* image,
                           const size_t first[xnn_axes], const size_t count[xnn_axes], void* scratch) {
  size_t positions[xnn_axes], offset = 0;
  for (size_t a = 0; a < xnn_axes; a++) {
    positions[a] = extent(&patch->axes[a], patch->gathered[a], count[a]);
    offset += first[a] * patch->output_step[a];
  }
  if (!patch->staged) return xnn_at(image, offset);

  const struct xnn_axis *depth = &patch->axes[xnn_depth], *height = &patch->axes[xnn_height];
  const size_t line_bytes = patch->axes[xnn_width].input * patch->pixel_stride * patch->element_size;
  for (size_t plane = 0; plane < positions[xnn_depth]; plane++) {
    const size_t z = source_of(depth, patch->gathered[xnn_depth], first[xnn_depth], plane);
    for (size_t row = 0; row < positions[xnn_height]; row++) {
      const size_t y = source_of(height, patch->gathered[xnn_height], first[xnn_height], row);
      char* to = xnn_at(scratch, plane * patch->pitch[xnn_depth] + row * patch->pitch[xnn_height]);
      if (z < depth->input && y < height->input) {
        stage_line(patch, stager, xnn_at(image, (z * height->input + y) * line_bytes), first[xnn_width],
                   positions[xnn_width], to);
      } else {
        memset(to, stager->padding, positions[xnn_width] * patch->pitch[xnn_width]);
      }
    }
  }
  return scratch;
}
