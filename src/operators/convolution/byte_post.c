#include "src/operators/convolution/post.h"
#include "src/params/convert.h"

static void set_clamp(struct xnn_requantization* q, uint8_t min, uint8_t max, uint8_t flip) {
  q->min = xnn_repeat_byte(min);
  q->max = xnn_repeat_byte(max);
  q->flip = xnn_repeat_byte(flip);
  q->clamps = min != 0 || max != UINT8_MAX || flip != 0;
  q->plain = !q->clamps && q->zero_point == 0;
  q->flips_only = min == 0 && max == UINT8_MAX && flip == 0x80;
}

void xnn_init_byte_post(struct xnn_byte_post* post, struct xnn_format output, struct xnn_activation activation) {
  const uint8_t flip = xnn_sign_flip(output.type);
  const struct xnn_bounds bounds = xnn_bounds_of(activation);
  post->requantization.zero_point = (uint32_t)(output.zero_point + flip) * 0x10001;
  post->requantization.signed_zero_point = (uint16_t)(output.zero_point + flip - 128) * 0x10001U;
  set_clamp(&post->requantization, (uint8_t)(xnn_quantize_value(bounds.min, output) + flip),
            (uint8_t)(xnn_quantize_value(bounds.max, output) + flip), flip);
}

// Moves a table that only clamps into the requantisation.
static bool absorb_clamp(struct xnn_requantization* q, const uint8_t table[XNN_TABLE_ENTRIES]) {
  uint8_t whole[XNN_TABLE_ENTRIES];
  for (size_t x = 0; x < XNN_TABLE_ENTRIES; x++) {
    whole[x] = table[xnn_min(xnn_max(x, (uint8_t)q->min), (uint8_t)q->max) ^ (uint8_t)q->flip];
  }
  struct xnn_byte_clamp clamp;
  if (!xnn_table_is_clamp(whole, &clamp) || clamp.flip_before != 0 || clamp.min > clamp.max) return false;
  set_clamp(q, clamp.min, clamp.max, clamp.flip_after);
  return true;
}

static bool fuse_table(const xnn_operator* op, struct xnn_post* post, const struct xnn_fusion* fusion) {
  struct xnn_byte_post* bytes = &post->bytes;
  const bool after_add = post->addend_input != 0;
  uint8_t* table = bytes->tables[after_add];
  for (size_t x = 0; !bytes->has_table[after_add] && x < XNN_TABLE_ENTRIES; x++) table[x] = (uint8_t)x;
  if (!xnn_extend_table(op, fusion, table)) return false;
  bytes->has_table[after_add] = after_add || !absorb_clamp(&bytes->requantization, table);
  if (fusion->kind == xnn_fuse_binary) post->input_count++;
  return true;
}

static bool fuse_add(struct xnn_post* post, const struct xnn_fusion* fusion) {
  const struct xnn_tensor *operand = fusion->operand, *fused = fusion->fused;
  if (fusion->operand_padded || post->addend_input != 0 || xnn_channels(operand) != xnn_channels(fused)) return false;
  const bool is_whole = xnn_elements(operand) == xnn_elements(fused);
  if (!is_whole && xnn_rows(operand) != 1) return false;
  if (!xnn_init_byte_add(fusion->binary, fusion->operand_first, &post->bytes.add)) return false;
  post->epilogue.addend_columns = xnn_channels(operand);
  post->addend_is_row = !is_whole;
  post->addend_input = post->input_count++;
  return true;
}

bool xnn_fuse_any_post(const xnn_operator* op, struct xnn_post* post, const struct xnn_fusion* fusion) {
  if (!xnn_is_8_bit(post->output.type)) return xnn_fuse_post(post, fusion);
  return fuse_table(op, post, fusion) || (fusion->kind == xnn_fuse_binary && fuse_add(post, fusion));
}

void xnn_finish_bytes(const struct xnn_kernels* kernels, const struct xnn_post* post, const struct xnn_call* call,
                      size_t first_row, size_t row_step, size_t count, struct xnn_range columns) {
  const struct xnn_byte_post* bytes = &post->bytes;
  if (!xnn_has_byte_steps(post)) return;
  struct xnn_map map = {.rows = count,
                        .columns = xnn_length(columns),
                        .output = xnn_at(call->output, first_row * post->output_stride + columns.begin),
                        .output_stride = row_step * post->output_stride};
  map.inputs[0] = map.inputs[1] = (struct xnn_map_input){.data = map.output, .stride = map.output_stride};
  if (post->addend_input != 0) {
    map.inputs[1].data = xnn_at(call->inputs[post->addend_input], first_row * post->addend_stride + columns.begin);
    map.inputs[1].stride = row_step * post->addend_stride;
  }
  if (map.output_stride == map.columns && map.inputs[1].stride == map.columns) {
    map.columns *= map.rows;
    map.rows = 1;
  }
  if (bytes->has_table[0]) kernels->lookup->bytes(&map, bytes->tables[0]);
  if (post->addend_input != 0) kernels->binary->byte_add(&map, &bytes->add);
  if (bytes->has_table[1]) kernels->lookup->bytes(&map, bytes->tables[1]);
}

float xnn_sum_factor(struct xnn_format input, float weight_scale, struct xnn_format output) {
  return (float)fmin((double)input.scale * weight_scale / output.scale, XNN_MAX_FACTOR);
}

int32_t xnn_safe_bias(int32_t bias, size_t terms, float factor) {
  const double reach = (double)terms * UINT8_MAX * UINT8_MAX, limit = INT32_MAX - reach;
  if ((limit - reach) * factor < XNN_MAX_FACTOR) return bias;
  return bias > limit ? (int32_t)limit : bias < -limit ? (int32_t)-limit : bias;
}
