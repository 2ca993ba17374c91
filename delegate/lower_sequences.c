// Recurrent layers, Fourier transforms, attention, composites and variables.
#include <string.h>

#include "delegate/flexbuffer.h"
#include "delegate/lowerings.h"

// ---- LSTM -----------------------------------------------------------------------------------------------------------

// Positions among the inputs. Each of the first three starts a run of four gates.
enum { lstm_input_weights = 1, lstm_recurrent_weights = 5, lstm_bias = 12, lstm_hidden = 18, lstm_cell = 19 };

static bool is_plain_lstm(const struct node* node) {
  const uint32_t wanted = 0x1FF | 0xF << lstm_bias | 1 << lstm_hidden | 1 << lstm_cell;
  for (size_t i = 0; i < 24; i++) {
    if (!optional_input(node, i) != !(wanted >> i & 1)) return false;
  }
  return true;
}

// With float data, weights of any type are widened: xnn's LSTM has no dynamic-range form.
static const void* read_gate(struct builder* b, const struct node* node, size_t position, size_t count, float* scale) {
  const struct tensor* stored = xnn_stored_constant(node->inputs[position]);
  if (!xnn_accept_if(b, stored && element_count(stored) == count, "weights are not constant, or of the wrong size")) {
    return nullptr;
  }
  xnn_accept_if(b, !stored->format.zero_point && !stored->channel_scales && stored->format.type != xnn_u8,
                "weights are not symmetric with one scale");
  if (node->inputs[0]->format.type == xnn_f32) return xnn_constant_floats(b, stored);
  xnn_accept_if(b, stored->format.type == (scale ? xnn_i8 : xnn_i32), "weights have the wrong type");
  if (scale) *scale = stored->format.scale;
  return xnn_constant_data(b, stored);
}

static void check_lstm_state(struct builder* b, const struct node* node) {
  const struct tensor *hidden = node->inputs[lstm_hidden], *cell = node->inputs[lstm_cell];
  const struct xnn_format format = node->outputs[0]->format;
  xnn_accept_if(b, !hidden->constant && !hidden->producer && !cell->constant && !cell->producer,
                "its state is not in variables");
  xnn_accept_if(b, same_format(hidden->format, format), "its state and output differ in scale");
  if (format.type == xnn_f32) return;
  xnn_accept_if(
      b, node->intermediate_count == 5 && node->intermediates[4] && same_format(node->intermediates[4]->format, format),
      "it follows another integer recipe");
}

static void emit_lstm(struct builder* b, const struct node* node, bool time_major, struct tensor* input,
                      struct tensor* output) {
  const struct tflite_lstm_params* p = node->params;
  xnn_accept_if(b, p->activation == tflite_tanh, "its activation is not tanh");
  if (!xnn_accept_if(b, is_plain_lstm(node), "it has peepholes, a projection, coupled gates or normalisation")) return;
  check_lstm_state(b, node);
  const struct tensor* first = node->inputs[lstm_input_weights];
  struct xnn_lstm d = {.units = xnn_read_size(b, (int64_t)first->shape[0]),
                       .input_channels = xnn_read_size(b, (int64_t)first->shape[1]),
                       .cell_clip = p->cell_clip,
                       .time_major = time_major};
  xnn_accept_if(b, node->inputs[lstm_hidden]->rank == 2 && node->inputs[lstm_cell]->rank == 2, "its state is flat");
  for (size_t i = 0; i < 4; i++) {
    d.input_weights[i] =
        read_gate(b, node, lstm_input_weights + i, d.units * d.input_channels, &d.input_weight_scales[i]);
    d.recurrent_weights[i] =
        read_gate(b, node, lstm_recurrent_weights + i, d.units * d.units, &d.recurrent_weight_scales[i]);
    d.bias[i] = read_gate(b, node, lstm_bias + i, d.units, nullptr);
  }
  xnn_emit(b, xnn_kind_lstm, &d, INPUTS(input, node->inputs[lstm_hidden], node->inputs[lstm_cell]), output);
}

void xnn_lower_sequence_lstm(struct builder* b, const struct node* node) {
  emit_lstm(b, node, ((const struct tflite_lstm_params*)node->params)->time_major, node->inputs[0], node->outputs[0]);
}

// One step.
void xnn_lower_lstm(struct builder* b, const struct node* node) {
  struct tensor *input = node->inputs[0], *step = new_like(b, node->outputs[0]);
  xnn_accept_if(b, input->rank == 2 && input->format.type == xnn_f32, "its input is not a matrix of f32");
  emit_lstm(b, node, false, emit_expand(b, 1, input, new_like(b, input)), step);
  emit_squeeze(b, 1, step, node->outputs[0]);
}

// ---- Fourier transform ----------------------------------------------------------------------------------------------

// Converters write a 1-D transform as one of 1 x length.
void xnn_lower_rfft_2d(struct builder* b, const struct node* node) {
  struct tensor* input = node->inputs[0];
  int64_t length[2] = {};
  xnn_constant_integers(b, node->inputs[1], 2, length);
  xnn_accept_if(b,
                length[0] == 1 && input->rank >= 2 && input->shape[input->rank - 2] == 1 &&
                    !(input->dynamic_axes >> (input->rank - 2) & 1),
                "it transforms two axes");
  struct xnn_real_fft d = {.length = xnn_read_size(b, length[1])};
  xnn_emit(b, xnn_kind_real_fft, &d, INPUTS(input), node->outputs[0]);
}

// ---- Attention and composites ---------------------------------------------------------------------------------------

// False if the node has a form or an option that xnn's attention lacks.
static bool describe_attention(const struct node* node, const uint8_t* options, size_t size, struct xnn_attention* d) {
  static const char* const keys[] = {"scale", "logit_cap"};
  double values[2] = {};
  if (!xnn_read_number_map(options, size, keys, 2, false, values) || values[0] < 0 || values[1] < 0) return false;
  *d = (struct xnn_attention){.scale = (float)values[0], .logit_cap = (float)values[1], .tokens_first = true};
  for (size_t i = 0; i < node->input_count; i++) {
    const struct tensor* input = node->inputs[i];
    if (!input || input->format.type != xnn_f32 || (i < 3 && input->rank != 4)) return false;
  }
  return (node->input_count == 3 || node->input_count == 4) && node->output_count == 1 &&
         same_shape(node->inputs[1], node->inputs[2]);
}

void xnn_lower_attention(struct builder* b, const struct node* node) {
  struct xnn_attention d;
  if (xnn_accept_if(b, describe_attention(node, node->params, node->custom_size, &d), "its form is unsupported")) {
    xnn_emit(b, xnn_kind_attention, &d, node->inputs, node->input_count, node->outputs[0]);
  }
}

void xnn_lower_composite(struct builder* b, const struct node* node) {
  const struct tflite_composite_params* p = node->params;
  struct xnn_attention d;
  if (p->name && !strcmp(p->name, "odml.scaled_dot_product_attention") &&
      describe_attention(node, p->attributes, p->attributes_size, &d)) {
    xnn_emit(b, xnn_kind_attention, &d, node->inputs, node->input_count, node->outputs[0]);
    return;
  }
  xnn_accept_if(b, node->body, "it is not certain how its decomposition takes its operands");
  for (size_t i = 0; i < node->body_count && !refused(b); i++) {
    // The host would not keep the partition in order with others that use the variable.
    xnn_accept_if(b, node->body[i].code != tflite_code_var_handle, "its decomposition has a variable");
    xnn_lower_node(b, &node->body[i]);
  }
}

// ---- Variables ------------------------------------------------------------------------------------------------------

static struct variable* find_variable(struct builder* b, const struct tensor* handle) {
  struct variable* variable = xnn_kept_variable(&b->interpreter->variables, handle);
  return xnn_accept_if(b, variable, "its variable changes type or shape, or other operators use it") ? variable
                                                                                                     : nullptr;
}

void xnn_lower_var_handle(struct builder* b, const struct node* node) {
  if (find_variable(b, node->outputs[0])) node->outputs[0]->pass = b->pass;
}

void xnn_lower_read_variable(struct builder* b, const struct node* node) {
  struct variable* variable = find_variable(b, node->inputs[0]);
  if (!variable) return;
  if (variable->pass != b->pass) variable->latest = xnn_variable_input(b, variable);
  variable->pass = b->pass;
  xnn_alias_tensor(b, variable->latest, node->outputs[0]);
}

void xnn_lower_assign_variable(struct builder* b, const struct node* node) {
  struct variable* variable = find_variable(b, node->inputs[0]);
  if (!variable) return;
  variable->latest = node->inputs[1];
  variable->pass = b->pass;
}
