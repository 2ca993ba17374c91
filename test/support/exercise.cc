#include <optional>

#include "test/support/any_operator.h"

extern "C" {
#include "src/runtime/cpu.h"
}

namespace xnn_test {
namespace {

constexpr size_t kMostElements = 1 << 17;

using Bytes = std::vector<uint8_t>;

// Nothing, if setup or run refuses.
std::optional<Bytes> Run(xnn_operator* op, const AnyOperator& any, const Shape& shape, size_t gap, size_t threads,
                         std::string* fault) {
  const std::vector<Array> inputs = any.Inputs(gap);
  const Array output(any.output.type, shape, gap);
  const xnn_tensor tensor = output.tensor();
  const HiddenConstants hidden;
  if (xnn_setup(op, Tensors(inputs).data(), inputs.size(), &tensor) != xnn_ok) return std::nullopt;
  if (xnn_run(op, Pool(threads)) != xnn_ok) return std::nullopt;
  if (!output.GapsAreUntouched()) *fault = "a gap was written";
  return output.Bytes();
}

// Whether a batch of one gives the beginning of `whole`.
bool FirstAloneAgrees(xnn_operator* op, AnyOperator any, Shape shape, const Bytes& whole, std::string* fault) {
  const bool has_batch = any.kind <= xnn_kind_fully_connected || any.kind == xnn_kind_pooling ||
                         (any.kind >= xnn_kind_softmax && any.kind <= xnn_kind_resize) ||
                         any.kind == xnn_kind_real_fft || any.kind == xnn_kind_lstm;
  if (!has_batch || shape.size() < 2 || shape[0] < 2) return true;
  shape[0] = 1;
  for (Shape& input : any.shapes) input[0] = 1;
  const std::optional<Bytes> first = Run(op, any, shape, 0, 1, fault);
  return first && std::equal(first->begin(), first->end(), whole.begin());
}

// A failure shows when the graph is compiled.
xnn_id Define(xnn_graph* graph, const xnn_graph_value& value) {
  xnn_id id = UINT32_MAX;
  xnn_graph_define(graph, &value, &id);
  return id;
}

// By a node that takes any type, and that no rewrite removes.
xnn_id Copy(xnn_graph* graph, xnn_id from, xnn_id to) {
  static bool yes = true;
  const xnn_id inputs[] = {Define(graph, {xnn_role_constant, {xnn_bool}, {&yes}}), from, from};
  const xnn_select d = {};
  xnn_graph_add_select(graph, &d, inputs, 3, to);
  return to;
}

// With `bands`, the operator stands between others in a chain, and sees only the rows that it says it reads.
std::optional<Bytes> RunAsGraph(const xnn_context* context, const AnyOperator& any, const Shape& shape, size_t bands) {
  xnn_graph* graph = nullptr;
  if (xnn_create_graph(context, &graph) != xnn_ok) return std::nullopt;
  const std::unique_ptr<xnn_graph, void (*)(xnn_graph*)> owner(graph, xnn_destroy_graph);
  const ForcedBands forced(bands);
  const std::vector<Array> inputs = any.Inputs(0);
  const Array output(any.output.type, shape);
  std::vector<xnn_id> ids;
  for (size_t i = 0; i < inputs.size(); i++) {
    xnn_id& id = ids.emplace_back(Define(graph, {xnn_role_input, any.formats[i], inputs[i].tensor()}));
    xnn_graph_bind(graph, id, inputs[i].data());
    if (bands != 0 && any.kind != xnn_kind_lstm) id = Copy(graph, id, Define(graph, {xnn_role_inner, any.formats[i]}));
  }
  xnn_id result = Define(graph, {bands != 0 ? xnn_role_inner : xnn_role_output, any.output});
  xnn_graph_add_sized(graph, any.kind, any.descriptor.data(), any.descriptor_size, ids.data(), ids.size(), result);
  if (bands != 0) result = Copy(graph, result, Define(graph, {xnn_role_output, any.output}));
  const bool ran = xnn_graph_run(graph, nullptr) == xnn_invalid_state && xnn_graph_compile(graph, nullptr) == xnn_ok &&
                   xnn_graph_bind(graph, result, output.data()) == xnn_ok &&
                   xnn_graph_run(graph, Pool(1 + bands % 2)) == xnn_ok;
  return ran ? std::optional(output.Bytes()) : std::nullopt;
}

}  // namespace

std::string Exercise(const Chooser& choose, bool* ran) {
  *ran = false;
  const char* isa = xnn_isa_name(IsaCount() - 1 - choose(IsaCount()));
  const Context context = MakeContext({.max_isa = isa, .jit = choose(4) == 3 ? xnn_jit_always : xnn_jit_auto});
  const AnyOperator any(choose);
  Operator op;
  if (any.Create(context.get(), op.out()) != xnn_ok) return op == nullptr ? "" : "a failed create gave an operator";
  if (xnn_run(op, nullptr) != xnn_invalid_state) return "it ran before a setup";
  xnn_tensor inferred = {};
  if (xnn_output_shape(op, Tensors(any.Inputs(0)).data(), any.shapes.size(), &inferred) != xnn_ok) return "";
  const Shape shape = ShapeOf(inferred);
  if (Span(shape) > kMostElements) return "";

  std::string fault;
  const std::optional<Bytes> dense = Run(op, any, shape, 0, 1, &fault);
  if (!dense) return fault;
  *ran = true;
  const xnn_tensor wrong = {.rank = 7};
  if (xnn_setup(op, &wrong, 1, &wrong) == xnn_ok) fault = "a rank of 7 was accepted";
  const bool is_float = any.output.type <= xnn_bf16;
  if (Run(op, any, shape, 0, 2 + choose(2), &fault) != dense) fault = "threads changed the result";
  const std::optional<Bytes> strided = Run(op, any, shape, 1 + choose(3), 1, &fault);
  if (!strided || (!is_float && strided != dense)) fault = "strides changed the result";
  if (!FirstAloneAgrees(op, any, shape, *dense, &fault)) fault = "the batch changed the result";
  const std::optional<Bytes> in_graph = RunAsGraph(context.get(), any, shape, 0);
  // A graph fills in the expected size, which may choose another float algorithm.
  const bool may_differ = is_float && any.kind <= xnn_kind_fully_connected;
  if (!in_graph || (!may_differ && in_graph != dense)) fault = "a graph changed the result";
  if (RunAsGraph(context.get(), any, shape, 9 - choose(8)) != in_graph) fault = "bands changed the result";
  if (any.formats[0].scale != 0 && any.output.scale != 0) {
    Operator scalar;
    any.Create(MakeContext({.max_isa = "scalar", .jit = xnn_jit_never}).get(), scalar.out());
    if (scalar == nullptr || Run(scalar, any, shape, 0, 1, &fault) != dense) fault = "scalar gives other bytes";
  }
  if (fault.empty()) return "";
  return fault + ": kind " + std::to_string(any.kind) + " on " + isa + " (" + xnn_kernel_name(op) + "), types " +
         std::to_string(any.formats[0].type) + " to " + std::to_string(any.output.type) + ", shapes " +
         ::testing::PrintToString(any.shapes) + " to " + ::testing::PrintToString(shape) + "; the last error was " +
         xnn_last_error();
}

}  // namespace xnn_test
