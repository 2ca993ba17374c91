// Builds a graph, and beside it computes every value with the operators one by one, for each of some sets of shapes.
#ifndef XNN_TEST_GRAPH_MODEL_H_
#define XNN_TEST_GRAPH_MODEL_H_

#include <cstring>
#include <deque>
#include <functional>
#include <optional>
#include <sstream>

#include "test/support/any_operator.h"

extern "C" {
#include "src/graph/passes.h"
}

namespace xnn_test {

using Graph = std::unique_ptr<xnn_graph, decltype(&xnn_destroy_graph)>;
using Ids = std::vector<xnn_id>;

constexpr xnn_id kRefused = UINT32_MAX;

class Model {
 public:
  Model(const xnn_context* context, Random& random, size_t variants = 1, size_t most_elements = SIZE_MAX)
      : context_(context), random_(random), variants_(variants), most_elements_(most_elements) {}

  size_t size() const { return values_.size(); }
  const Shape& shape(xnn_id id, size_t variant = 0) const { return data(id, variant).shape(); }
  const Array& data(xnn_id id, size_t variant) const { return values_[id].In(variant); }
  xnn_format format(xnn_id id) const { return values_[id].format; }

  xnn_id Input(const std::vector<Shape>& shapes, xnn_format format = {}) {
    return Leaf(xnn_role_input, shapes, format, [&] { return Draw(format.type); });
  }
  xnn_id Constant(const Shape& shape, xnn_format format = {}, double times = 1) {
    return Leaf(xnn_role_constant, {shape}, format, [&] { return Draw(format.type) * times; });
  }
  xnn_id Literal(const Shape& shape, const std::vector<double>& numbers, xnn_format format = {}) {
    size_t next = 0;
    return Leaf(xnn_role_constant, {shape}, format, [&] { return numbers[next++]; });
  }
  xnn_id Scalar(double number) { return Literal({}, {number}); }
  xnn_id Output(xnn_id id) {
    values_.at(id).role = xnn_role_output;
    return id;
  }

  // kRefused if the operator refuses any set of shapes. Constant weights go to the graph as inputs.
  template <typename Descriptor>
  xnn_id Add(xnn_kind kind, Descriptor d, const Ids& inputs, std::optional<xnn_format> format = {}) {
    if (std::count(inputs.begin(), inputs.end(), kRefused) != 0) return kRefused;
    const Node node = {kind, Words(d), inputs};
    Ids operands = inputs;
    if constexpr (std::is_same_v<Descriptor, xnn_convolution> || std::is_same_v<Descriptor, xnn_fully_connected>) {
      if (AreConstant({inputs.begin() + 1, inputs.end()})) TakeWeights(d, operands);
    }
    return Add(node, {kind, Words(d), operands}, format.value_or(this->format(inputs[0])));
  }
  xnn_id Add(const AnyOperator& any, const Ids& inputs, xnn_format format) {
    const Node node = {any.kind, any.descriptor, inputs};
    return Add(node, node, format);
  }

  xnn_id Unary(xnn_unary_function function, xnn_id x, xnn_activation activation = {}) {
    return Add(xnn_kind_unary, xnn_unary{.function = function, .activation = activation}, {x});
  }
  xnn_id Binary(xnn_binary_function function, xnn_id a, xnn_id b, xnn_activation activation = {}) {
    return Add(xnn_kind_binary, xnn_binary{.function = function, .activation = activation}, {a, b});
  }
  xnn_id Reshape(xnn_id x, const std::vector<int64_t>& shape) {
    xnn_reshape d = {.count = shape.size()};
    std::copy(shape.begin(), shape.end(), d.values);
    return Add(xnn_kind_reshape, d, {x});
  }
  xnn_id Transpose(xnn_id x, const Shape& permutation) {
    xnn_transpose d = {.rank = permutation.size()};
    std::copy(permutation.begin(), permutation.end(), d.permutation);
    return Add(xnn_kind_transpose, d, {x});
  }
  xnn_id Part(xnn_id x, int axis, int64_t index, int64_t parts) {
    return Add(xnn_kind_slice, xnn_slice{.mode = xnn_slice_part, .begin = {index}, .end = {parts}, .axis = axis}, {x});
  }
  xnn_id Concatenate(const Ids& parts, int axis) {
    return Add(xnn_kind_concatenate, xnn_concatenate{.axis = axis}, parts);
  }

  // Of an NHWC input, with random weights that keep the result in range. 0 outputs: depthwise.
  xnn_id Convolve(xnn_id x, size_t kernel, size_t outputs, size_t stride = 1, xnn_padding padding = xnn_padding_same) {
    if (x == kRefused || shape(x).size() != 4 || shape(x)[3] == 0) return kRefused;
    const size_t channels = shape(x)[3], groups = outputs == 0 ? channels : 1;
    const xnn_convolution d = {.kernel = {kernel, kernel},
                               .stride = {stride, stride},
                               .padding = padding,
                               .input_channels = channels,
                               .output_channels = outputs == 0 ? channels : outputs,
                               .groups = groups,
                               .expected_size = {shape(x)[1], shape(x)[2]}};
    return Weigh(xnn_kind_convolution, d, x, {d.output_channels, kernel, kernel, channels / groups}, format(x).type);
  }

  // A node with a random bias, and random weights of this shape and type that keep the result in range.
  template <typename Descriptor>
  xnn_id Weigh(xnn_kind kind, const Descriptor& d, xnn_id x, const Shape& filter, xnn_type type) {
    const float gain = 1.5F / std::sqrt(Span({filter.begin() + 1, filter.end()}));
    const xnn_id weights = xnn_is_float(type) ? Constant(filter, {type}, gain)
                                              : Constant(filter, {type, gain / 128, type == xnn_u8 ? 120 : 0});
    return Add(kind, d, {x, weights, Constant({filter[0]}, {xnn_is_float(format(x).type) ? xnn_f32 : xnn_i32})});
  }

  // Defines and adds everything. `attempt` makes each call, and may repeat it.
  xnn_result Build(
      xnn_graph* graph, const std::function<xnn_result(const std::function<xnn_result()>&)>& attempt =
                            [](const auto& call) { return call(); }) const {
    for (const Value& value : values_) {
      const xnn_graph_value defined = {value.role, value.format, value.data[0].tensor()};
      xnn_id id;
      XNN_TRY(attempt([&] { return xnn_graph_define(graph, &defined, &id); }));
    }
    for (const Node& node : nodes_) XNN_TRY(attempt([&] { return node.AddTo(graph); }));
    return xnn_ok;
  }

  // Adds the latest node that Add refused, with an output of its own.
  xnn_result BuildRefused(xnn_graph* graph) {
    if (!refused_) return xnn_ok;
    const xnn_graph_value output = {xnn_role_output, refused_->second};
    XNN_TRY(xnn_graph_define(graph, &output, &refused_->first.output));
    return refused_->first.AddTo(graph);
  }

  Graph Compile(size_t threads = 1) const {
    xnn_graph* graph = nullptr;
    EXPECT_TRUE(xnn_create_graph(context_, &graph) == xnn_ok && Build(graph) == xnn_ok &&
                xnn_graph_compile(graph, Pool(threads)) == xnn_ok)
        << xnn_last_error();
    return {graph, xnn_destroy_graph};
  }

  xnn_result Reshape(xnn_graph* graph, size_t variant) const {
    Ids ids;
    std::vector<xnn_tensor> shapes;
    for (xnn_id id = 0; id < size(); id++) {
      if (values_[id].role != xnn_role_input) continue;
      ids.push_back(id);
      shapes.push_back(data(id, variant).tensor());
    }
    return xnn_graph_reshape(graph, ids.data(), shapes.data(), ids.size());
  }

  // Whether the graph gives what the operators gave: bit for bit but for a NaN's, or within `tolerance`.
  ::testing::AssertionResult Agrees(xnn_graph* graph, size_t variant = 0, size_t threads = 1, double tolerance = 0) {
    if (Reshape(graph, variant) != xnn_ok)
      return ::testing::AssertionFailure() << xnn_last_error() << '\n' << Listing(variant);
    std::deque<std::pair<xnn_id, Array>> outputs;
    for (xnn_id id = 0; id < size(); id++) {
      if (values_[id].role == xnn_role_input) xnn_graph_bind(graph, id, data(id, variant).data());
      if (values_[id].role != xnn_role_output) continue;
      xnn_tensor tensor = {};
      xnn_graph_shape(graph, id, &tensor);
      outputs.emplace_back(id, Array(format(id).type, ShapeOf(tensor)));
      xnn_graph_bind(graph, id, outputs.back().second.data());
    }
    if (xnn_graph_run(graph, Pool(threads)) != xnn_ok) return ::testing::AssertionFailure() << xnn_last_error();
    std::string faults;
    for (const auto& [id, output] : outputs) {
      const std::string fault = Difference(output, data(id, variant), tolerance);
      if (!fault.empty()) faults += "in output " + std::to_string(id) + ", " + fault + '\n';
    }
    const char* table = "";
    xnn_graph_profile(graph, nullptr, 1, xnn_profile_table, &table);
    table_ = table;
    if (faults.empty()) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "variant " << variant << ": " << faults << Listing(variant) << table;
  }

  // A line for each node.
  std::string Listing(size_t variant) const {
    std::ostringstream text;
    for (const Node& node : nodes_) {
      text << node.output << (values_[node.output].role == xnn_role_output ? " (output) = " : " = ")
           << xnn_class_of(node.kind)->name << ' ' << ::testing::PrintToString(node.inputs) << ": "
           << xnn_type_name(format(node.output).type) << ' ' << format(node.output).scale << ' '
           << ::testing::PrintToString(shape(node.output, variant)) << '\n';
    }
    return text.str();
  }

  // The profile of the latest plan that Agrees ran.
  const std::string& table() const { return table_; }

  // The operators of the latest plan that Agrees ran, such as "convolution+1 chain | unary | binary".
  std::string Steps() const {
    std::istringstream lines(table_);
    std::string line, steps, word;
    for (std::getline(lines, line); std::getline(lines, line) && line.rfind("total", 0) != 0;) {
      std::istringstream words(line);
      words >> word >> word >> word >> word >> word;
      steps += (steps.empty() ? "" : " ") + word;
      if (word == "|" && words >> word) steps += " " + word;
    }
    return steps;
  }

 private:
  struct Value {
    xnn_role role;
    xnn_format format;
    std::vector<Array> data;  // For each variant, or one for all.
    bool is_constant = role == xnn_role_constant;

    const Array& In(size_t variant) const { return data[variant % data.size()]; }
  };

  struct Node {
    xnn_kind kind;
    std::vector<uint64_t> descriptor;
    Ids inputs;
    xnn_id output = kRefused;

    size_t size() const { return descriptor.size() * sizeof descriptor[0]; }
    xnn_result AddTo(xnn_graph* graph) const {
      return xnn_graph_add_sized(graph, kind, descriptor.data(), size(), inputs.data(), inputs.size(), output);
    }
  };

  bool AreConstant(const Ids& ids) const {
    return std::all_of(ids.begin(), ids.end(), [&](xnn_id id) { return values_[id].is_constant; });
  }

  template <typename Descriptor>
  void TakeWeights(Descriptor& d, Ids& inputs) const {
    const xnn_format weights = format(inputs[1]);
    d.weights = data(inputs[1], 0).data();
    d.bias = inputs.size() > 2 ? data(inputs[2], 0).data() : nullptr;
    d.weight_format.type = weights.type;
    d.weight_format.scale = weights.scale;
    d.weight_format.zero_point = weights.zero_point;
    inputs.resize(1);
  }

  // `alone` is the node as an operator takes it.
  xnn_id Add(Node node, const Node& alone, xnn_format format) {
    Value result = {xnn_role_inner, format, {}, AreConstant(node.inputs)};
    std::deque<Value> converted;
    std::vector<const Value*> inputs;
    for (const xnn_id id : alone.inputs) {
      inputs.push_back(&values_[id]);
      if (node.kind != xnn_kind_concatenate || values_[id].format.type != format.type) continue;
      converted.push_back({xnn_role_inner, format});
      if (Compute({xnn_kind_unary, Words(xnn_unary{})}, {inputs.back()}, converted.back()) == xnn_ok)
        inputs.back() = &converted.back();
    }
    if (const xnn_result status = Compute(alone, inputs, result); status != xnn_ok) {
      if (status != xnn_out_of_memory) refused_ = {node, format};
      return kRefused;
    }
    node.output = Keep(std::move(result));
    return nodes_.emplace_back(node).output;
  }

  double Draw(xnn_type type) {
    return xnn_is_float(type) ? random_.Real(-1, 1) : random_.Int(-128, 127) + (type == xnn_u8 ? 128 : 0);
  }

  xnn_id Keep(Value value) {
    values_.push_back(std::move(value));
    return static_cast<xnn_id>(values_.size() - 1);
  }

  xnn_id Leaf(xnn_role role, const std::vector<Shape>& shapes, xnn_format format, const std::function<double()>& next) {
    Value value = {role, format};
    for (const Shape& shape : shapes) value.data.emplace_back(format.type, shape).Fill(next);
    return Keep(std::move(value));
  }

  xnn_result Compute(Node node, const std::vector<const Value*>& inputs, Value& result) const {
    std::vector<xnn_format> formats;
    for (const Value* input : inputs) formats.push_back(input->format);
    node.descriptor[0] = reinterpret_cast<uintptr_t>(context_);
    Operator op;
    XNN_TRY(xnn_class_of(node.kind)->adopt(node.descriptor.data(), formats.data(), formats.size(), result.format));
    XNN_TRY(xnn_create_sized(node.kind, node.descriptor.data(), node.size(), op.out()));
    for (size_t variant = 0; variant < variants_; variant++) {
      std::vector<xnn_tensor> tensors;
      for (const Value* input : inputs) tensors.push_back(input->In(variant).tensor());
      xnn_tensor output = {};
      XNN_TRY(xnn_output_shape(op, tensors.data(), tensors.size(), &output));
      if (Span(ShapeOf(output)) > most_elements_) return xnn_out_of_memory;
      output = result.data.emplace_back(result.format.type, ShapeOf(output)).tensor();
      XNN_TRY(xnn_setup(op, tensors.data(), tensors.size(), &output));
      XNN_TRY(xnn_run(op, nullptr));
    }
    return xnn_ok;
  }

  static std::string Difference(const Array& got, const Array& expected, double tolerance) {
    if (got.shape() != expected.shape()) return "the shape is " + ::testing::PrintToString(got.shape());
    if (got.Bytes() == expected.Bytes()) return "";
    for (size_t i = 0; i < got.size(); i++) {
      const bool same_bits = std::memcmp(got.At(i), expected.At(i), xnn_type_size(got.type())) == 0;
      const bool close = tolerance != 0 && std::abs(got[i] - expected[i]) <= tolerance;
      if (same_bits || close || (std::isnan(got[i]) && std::isnan(expected[i]))) continue;
      return (::testing::Message() << "element " << i << " is " << got[i] << ", not " << expected[i]).GetString();
    }
    return "";
  }

  const xnn_context* context_;
  Random& random_;
  size_t variants_, most_elements_;
  std::deque<Value> values_;
  std::vector<Node> nodes_;
  std::optional<std::pair<Node, xnn_format>> refused_;
  std::string table_;
};

}  // namespace xnn_test

#endif  // XNN_TEST_GRAPH_MODEL_H_
