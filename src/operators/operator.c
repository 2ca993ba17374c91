// The life cycle that all operators share.
#include "src/operators/operator.h"

#include "src/operators/shared_weights.h"
#include "src/params/gemm.h"
#include "src/runtime/float_mode.h"

#define MAX_DESCRIPTOR_SIZE 512

struct xnn_binding {
  size_t input_count;
  struct xnn_tensor* tensors;  // The inputs, then the output.
  void** inputs;
  struct xnn_job jobs[XNN_MAX_PHASES];
  struct xnn_schedule schedule;
};

static xnn_result in_operator(const struct xnn_operator_class* type, xnn_result result) {
  if (result != xnn_ok) xnn_set_error("%s: %s", type->name, xnn_last_error());
  return result;
}

xnn_result xnn_op_create(const struct xnn_operator_class* type, const xnn_context* context, const void* descriptor,
                         xnn_operator** op) {
  xnn_context* retained;
  XNN_TRY(xnn_retain_context(context, &retained));
  xnn_operator* fresh = xnn_obtain(retained, type->size);
  if (fresh == nullptr) {
    xnn_destroy_context(retained);
    return xnn_out_of_memory;
  }
  memset(fresh, 0, type->size);
  *fresh = (xnn_operator){.type = type,
                          .context = retained,
                          .kernels = retained->kernels,
                          .heap.context = retained,
                          .plan_heap.context = retained};
  const xnn_result result = descriptor != nullptr ? in_operator(type, type->create(fresh, descriptor)) : xnn_ok;
  if (result == xnn_ok) {
    *op = fresh;
  } else {
    xnn_destroy(fresh);
  }
  return result;
}

xnn_result xnn_create_sized(enum xnn_kind kind, const void* descriptor, size_t size, xnn_operator** op) {
  XNN_REQUIRE(op != nullptr, "op is NULL");
  *op = nullptr;
  const struct xnn_operator_class* type = xnn_class_of(kind);
  XNN_SUPPORT(type != nullptr, "kind %u is unknown to xnn " XNN_VERSION, kind);
  union {
    const xnn_context* context;
    char bytes[MAX_DESCRIPTOR_SIZE];
  } ours;
  XNN_TRY(xnn_read_sized("descriptor", descriptor, size, &ours, type->descriptor_size));
  const uint64_t mode = xnn_swap_float_mode(xnn_float_exact);
  const xnn_result result = xnn_op_create(type, ours.context, &ours, op);
  xnn_swap_float_mode(mode);
  return result;
}

void xnn_destroy(xnn_operator* op) {
  if (op == nullptr) return;
  if (op->type->destroy != nullptr) op->type->destroy(op);
  xnn_drop_weights(op);
  xnn_heap_clear(&op->heap);
  xnn_release_code(&op->code);
  xnn_heap_clear(&op->plan_heap);
  xnn_context* context = op->context;
  xnn_release(context, op);
  xnn_destroy_context(context);
}

static bool is_shape_operand(const xnn_operator* op, size_t input) {
  return op->type->first_shape_operand != 0 && input >= op->type->first_shape_operand;
}

static xnn_result infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  XNN_REQUIRE(count >= op->type->min_inputs && count <= op->type->max_inputs, "input_count is %zu, not %s %zu", count,
              count < op->type->min_inputs ? "at least" : "at most",
              count < op->type->min_inputs ? op->type->min_inputs : op->type->max_inputs);
  for (size_t i = 0; i < count; i++) {
    const xnn_result result = xnn_check_shape("this input", &inputs[i]);
    if (result != xnn_ok) return XNN_FAIL(result, "inputs[%zu]: %s", i, xnn_last_error());
    XNN_REQUIRE(!is_shape_operand(op, i) || inputs[i].data != nullptr || xnn_elements(&inputs[i]) == 0,
                "inputs[%zu] is a shape operand, so its data is needed at setup", i);
  }
  struct xnn_tensor inferred = {};
  XNN_TRY(op->type->infer(op, inputs, count, &inferred));
  inferred.channel_stride = 0;
  XNN_TRY(xnn_check_shape("the output", &inferred));
  xnn_copy_shape(&inferred, output);
  return xnn_ok;
}

xnn_result xnn_op_infer(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                        struct xnn_tensor* output) {
  return in_operator(op->type, infer(op, inputs, count, output));
}

xnn_result xnn_output_shape(const xnn_operator* op, const struct xnn_tensor* inputs, size_t input_count,
                            struct xnn_tensor* output) {
  XNN_REQUIRE(op != nullptr && inputs != nullptr && output != nullptr, "op, inputs or output is NULL");
  return xnn_op_infer(op, inputs, input_count, output);
}

xnn_result xnn_op_plan(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  xnn_release_code(&op->code);
  xnn_heap_clear(&op->plan_heap);
  op->binding = nullptr;
  op->plan = (struct xnn_plan){.kernel = "none"};
  if (xnn_elements(output) == 0) return xnn_ok;
  XNN_TRY(in_operator(op->type, op->type->plan(op, inputs, count, output)));
  const float slowness = (float)XNN_ESTIMATED_LANES / (float)op->kernels->gemm->lanes;
  for (size_t i = 0; i < XNN_MAX_PHASES; i++) op->plan.phases[i].nanoseconds *= slowness;
  op->plan.scratch_size = xnn_round_up(xnn_min(op->plan.scratch_size, SIZE_MAX / 2), XNN_CACHE_LINE);
  return xnn_ok;
}

size_t xnn_op_jobs(const xnn_operator* op, struct xnn_call call, struct xnn_job* jobs) {
  size_t count = 0;
  for (size_t i = 0; i < XNN_MAX_PHASES; i++) {
    if (op->plan.phases[i].rows != 0) jobs[count++] = (struct xnn_job){op, &op->plan.phases[i], call};
  }
  return count;
}

static bool same_layout(const struct xnn_tensor* bound, const struct xnn_tensor* given) {
  return xnn_same_shape(bound, given) && bound->channel_stride == given->channel_stride;
}

static bool plan_fits(const xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                      const struct xnn_tensor* output) {
  const struct xnn_binding* binding = op->binding;
  if (binding == nullptr || binding->input_count != count || !same_layout(&binding->tensors[count], output))
    return false;
  for (size_t i = 0; i < count; i++) {
    if (is_shape_operand(op, i) || !same_layout(&binding->tensors[i], &inputs[i])) return false;
  }
  return true;
}

static xnn_result plan_alone(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                             const struct xnn_tensor* output) {
  struct xnn_tensor expected;
  XNN_TRY(xnn_op_infer(op, inputs, count, &expected));
  XNN_TRY(xnn_check_shape("output", output));
  XNN_REQUIRE(xnn_same_shape(output, &expected), "%s: the shape of output is %s, not %s", op->type->name,
              xnn_shape_text(output).text, xnn_shape_text(&expected).text);
  XNN_TRY(xnn_op_plan(op, inputs, count, output));

  struct xnn_heap* heap = &op->plan_heap;
  struct xnn_binding* binding = xnn_heap_zeroed(heap, 1, sizeof *binding);
  XNN_ALLOCATED(binding);
  binding->input_count = count;
  XNN_ALLOCATED(binding->inputs = xnn_heap_zeroed(heap, count, sizeof(void*)));
  XNN_ALLOCATED(binding->tensors = xnn_heap_zeroed(heap, count + 1, sizeof *inputs));
  memcpy(binding->tensors, inputs, count * sizeof *inputs);
  binding->tensors[count] = *output;

  struct xnn_call call = {.inputs = binding->inputs};
  struct xnn_schedule* schedule = &binding->schedule;
  *schedule = (struct xnn_schedule){
      .jobs = binding->jobs, .scratch_size = op->plan.scratch_size, .workers = xnn_worker_limit()};
  XNN_ALLOCATED(call.workspace = xnn_heap_untouched(heap, 1, op->plan.workspace_size));
  XNN_ALLOCATED(schedule->scratch = xnn_heap_untouched(heap, schedule->workers, schedule->scratch_size));
  schedule->job_count = xnn_op_jobs(op, call, binding->jobs);
  op->binding = binding;
  return xnn_ok;
}

static xnn_result bind(xnn_operator* op, const struct xnn_tensor* inputs, size_t count,
                       const struct xnn_tensor* output) {
  struct xnn_binding* binding = op->binding;
  XNN_REQUIRE(output->data != nullptr || xnn_elements(output) == 0, "the data of output is NULL");
  for (size_t i = 0; i < count && xnn_elements(output) != 0; i++) {
    if (xnn_elements(&inputs[i]) == 0) continue;
    XNN_REQUIRE(inputs[i].data != nullptr, "the data of inputs[%zu] is NULL", i);
    XNN_REQUIRE(inputs[i].data != output->data || (i < 32 && (op->plan.in_place >> i & 1)),
                "output is inputs[%zu], but this does not work in place", i);
  }
  for (size_t i = 0; i < count; i++) binding->inputs[i] = inputs[i].data;
  for (size_t i = 0; i < binding->schedule.job_count; i++) binding->jobs[i].call.output = output->data;
  return xnn_ok;
}

xnn_result xnn_setup(xnn_operator* op, const struct xnn_tensor* inputs, size_t input_count,
                     const struct xnn_tensor* output) {
  XNN_REQUIRE(op != nullptr && inputs != nullptr && output != nullptr, "op, inputs or output is NULL");
  if (plan_fits(op, inputs, input_count, output)) return in_operator(op->type, bind(op, inputs, input_count, output));
  const uint64_t mode = xnn_swap_float_mode(xnn_float_exact);
  xnn_result result = plan_alone(op, inputs, input_count, output);
  xnn_swap_float_mode(mode);
  if (result != xnn_ok) return result;
  result = in_operator(op->type, bind(op, inputs, input_count, output));
  if (result != xnn_ok) op->binding = nullptr;  // The new plan has no pointers to run on.
  return result;
}

xnn_result xnn_run(xnn_operator* op, pthreadpool_t pool) {
  XNN_REQUIRE(op != nullptr, "op is NULL");
  if (op->binding == nullptr) return XNN_FAIL(xnn_invalid_state, "%s: run needs a successful setup", op->type->name);
  return xnn_execute(&op->binding->schedule, pool);
}

const char* xnn_kernel_name(const xnn_operator* op) {
  return op != nullptr && op->plan.kernel ? op->plan.kernel : "none";
}

size_t xnn_bytes(const xnn_operator* op) {
  return op != nullptr ? op->type->size + op->heap.bytes + op->plan_heap.bytes + xnn_weights_bytes(op) : 0;
}
