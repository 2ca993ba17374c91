// What every operator implements, and what the graph may ask of one.
#ifndef XNN_OPERATORS_OPERATOR_H_
#define XNN_OPERATORS_OPERATOR_H_

#include "src/jit/code.h"
#include "src/operators/tensor.h"
#include "src/params/kernels.h"
#include "src/runtime/context.h"
#include "src/runtime/executor.h"
#include "src/runtime/memory.h"

#define XNN_MAX_PHASES 3

// The elements of input `input`, numbered as if it were dense, that work rows `rows` read. A superset will do.
typedef struct xnn_range xnn_reads_fn(const xnn_operator* op, size_t input, struct xnn_range rows);

// How to compute the output for given shapes and strides. It starts zeroed.
struct xnn_plan {
  struct xnn_phase phases[XNN_MAX_PHASES];  // In order; those with no rows are skipped.
  size_t scratch_size, workspace_size;      // In bytes; see xnn_call.
  uint32_t in_place;                        // Bit i: the output may be input i.
  // If set, a graph may run the operator in bands. Then there is one phase and no workspace, and work row r writes
  // exactly the r-th of phases[0].rows equal, consecutive parts of the output.
  xnn_reads_fn* reads;
  const char* kernel;  // For profiles.
  double operations;   // Likewise; a multiply-add is two.
};

// A neighbouring node that the graph offers to an operator, after create and before plan. An operator takes it only
// if every bit of the result stays the same, and then computes both. Offers come in the order of the data flow, with
// one exception: those before the operator come nearest first.
struct xnn_fusion {
  enum {
    xnn_fuse_padding,  // Before: input 0 is zero-padded by `pad` (its spatial axes, or its channels at the end).
    xnn_fuse_unary,    // After: `unary` of the output.
    xnn_fuse_binary,   // After: `binary` of the output and `operand`; the result has the output's shape.
    xnn_fuse_table,    // After: `table` of each output byte. Of `unary` only the formats count.
  } kind;
  const struct xnn_pad* pad;
  const struct xnn_unary* unary;
  const struct xnn_binary* binary;
  const uint8_t* table;              // 256 entries, indexed by a byte's bits.
  const struct xnn_tensor* fused;    // The shape of the tensor that would no longer exist.
  const struct xnn_tensor* operand;  // Its data is set if it is constant. It becomes the operator's next input.
  bool operand_first;                // The operand is the binary's input 0.
  // The operand has fewer channels than `fused` and stands for itself padded with zeros; its other axes are equal.
  bool operand_padded;
};

struct xnn_operator_class {
  const char* name;
  size_t size;             // Of the struct that begins with an xnn_operator. It starts zeroed.
  size_t descriptor_size;  // Every descriptor begins with its context.
  size_t min_inputs, max_inputs;
  size_t first_shape_operand;  // Inputs from this one on are read by infer and plan. 0: there are none.

  // Fills in the descriptor's formats from a graph's values, or refuses a combination that it cannot describe.
  xnn_result (*adopt)(void* descriptor, const struct xnn_format* inputs, size_t count, struct xnn_format output);

  // Validates the descriptor, and keeps what it needs in the operator or in op->heap.
  xnn_result (*create)(xnn_operator* op, const void* descriptor);

  // Validates the input shapes and gives the output's rank and shape. Fusions do not count: the graph infers first.
  xnn_result (*infer)(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count, struct xnn_tensor* output);

  // Fills op->plan, with tables in op->plan_heap. The shapes have passed infer, and the output is not empty. After
  // fusions the inputs are the fused node's. No data address may be kept.
  xnn_result (*plan)(xnn_operator* op, const struct xnn_tensor* inputs, size_t count, const struct xnn_tensor* output);

  // The rest are optional.

  // Whether the output is a part of input 0 as it lies: `offset` elements in, with output->channel_stride, which
  // this sets.
  bool (*view)(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count, struct xnn_tensor* output,
               size_t* offset);
  bool (*fuse)(xnn_operator* op, const struct xnn_fusion* fusion);
  void (*unfuse)(xnn_operator* op);   // Forgets all fusions.
  void (*destroy)(xnn_operator* op);  // Releases what is in neither heap, even after a failed create.
};

struct xnn_op {
  const struct xnn_operator_class* type;
  xnn_context* context;
  const struct xnn_kernels* kernels;
  struct xnn_heap heap;       // Until the operator is destroyed.
  struct xnn_heap plan_heap;  // Until the next plan.
  struct xnn_code_uses code;  // Likewise.
  struct xnn_weights_use* weights;
  struct xnn_plan plan;
  struct xnn_binding* binding;  // What xnn_setup made, in plan_heap. NULL in a graph.
};

// NULL for an unknown kind.
const struct xnn_operator_class* xnn_class_of(enum xnn_kind kind);

// The steps of xnn_create_sized, xnn_output_shape and xnn_setup, for graphs and for operators made of operators. They
// expect xnn_float_exact. The descriptor has our size. With a NULL descriptor, create only allocates.
xnn_result xnn_op_create(const struct xnn_operator_class* type, const xnn_context* context, const void* descriptor,
                         xnn_operator** op);
xnn_result xnn_op_infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output);
xnn_result xnn_op_plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output);

// Writes a job for each phase that has work, at most XNN_MAX_PHASES, and returns their number.
size_t xnn_op_jobs(const xnn_operator* op, struct xnn_call call, struct xnn_job* jobs);

// Estimates for xnn_phase.nanoseconds. A plan gives them for this many lanes, and xnn_op_plan scales them.
#define XNN_ESTIMATED_LANES 16
static inline float xnn_time_to_move(size_t bytes) { return (float)bytes / 100; }
static inline float xnn_time_to_compute(double f32_operations) { return (float)(f32_operations / 250); }

#endif  // XNN_OPERATORS_OPERATOR_H_
