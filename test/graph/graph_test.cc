// The life cycle of a graph: misuse, failed allocations, binding and profiles.
#include <atomic>

#include "test/graph/model.h"
#include "test/support/failing_allocator.h"

namespace xnn_test {
namespace {

class GraphCalls : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(xnn_create_graph(nullptr, &graph)); }
  void TearDown() override { xnn_destroy_graph(graph); }

  xnn_id Define(const xnn_graph_value& value) {
    xnn_id id = kRefused;
    EXPECT_EQ(xnn_graph_define(graph, &value, &id), xnn_ok) << xnn_last_error();
    return id;
  }
  xnn_id Input(size_t size) { return Define({xnn_role_input, {}, {nullptr, 1, {size}}}); }
  xnn_result Add(const Ids& inputs, xnn_id output) {
    const xnn_binary add = {};
    return xnn_graph_add_binary(graph, &add, inputs.data(), inputs.size(), output);
  }

  xnn_graph* graph = nullptr;
};

TEST_F(GraphCalls, RefusesBadValues) {
  const auto define = [&](const xnn_graph_value& value) {
    xnn_id id;
    return xnn_graph_define(graph, &value, &id);
  };
  EXPECT_REFUSED(define({static_cast<xnn_role>(7)}), "role");
  EXPECT_REFUSED(define({xnn_role_inner, {xnn_i8, -1}}), "format.scale");
  EXPECT_REFUSED(define({xnn_role_input, {}, {nullptr, 7}}), "rank");
  EXPECT_REFUSED(define({xnn_role_input, {}, {nullptr, 2, {2, 2}, 3}}), "channel_stride");
  EXPECT_REFUSED(define({xnn_role_constant, {}, {nullptr, 1, {2}}}), "tensor.data");
}

TEST_F(GraphCalls, RefusesBadEdges) {
  const xnn_id x = Input(2), inner = Define({}), y = Define({xnn_role_output});
  EXPECT_REFUSED(Add({x}, y), "input_count");
  EXPECT_REFUSED(Add({x, 99}, y), "inputs[1]");
  EXPECT_REFUSED(Add({inner, x}, y), "no earlier node");
  EXPECT_REFUSED(Add({x, x}, x), "output");
  EXPECT_REFUSED(xnn_graph_compile(graph, nullptr), "no node computes output");
  ASSERT_OK(Add({x, x}, y));
  EXPECT_REFUSED(Add({x, x}, y), "another node");
  ASSERT_OK(xnn_graph_compile(graph, nullptr));
  EXPECT_EQ(Add({x, x}, inner), xnn_invalid_state);
  EXPECT_REFUSED(xnn_graph_bind(graph, inner, nullptr), "not an input or an output");
}

TEST_F(GraphCalls, RefusesWeightsOfTheWrongSize) {
  const float weights[5] = {};
  const xnn_id inputs[] = {Input(2), Define({xnn_role_constant, {}, {const_cast<float*>(weights), 1, {5}}})};
  const xnn_fully_connected d = {.input_channels = 2, .output_channels = 3};
  ASSERT_OK(xnn_graph_add_fully_connected(graph, &d, inputs, 2, Define({xnn_role_output})));
  EXPECT_REFUSED(xnn_graph_compile(graph, nullptr), "weights");
}

TEST_F(GraphCalls, RefusesAShapeThatDependsOnData) {
  const xnn_id inputs[] = {Input(2), Define({xnn_role_input, {xnn_i32}, {nullptr, 1, {1}}})};
  const xnn_reshape d = {};
  ASSERT_OK(xnn_graph_add_reshape(graph, &d, inputs, 2, Define({xnn_role_output})));
  EXPECT_REFUSED(xnn_graph_compile(graph, nullptr), "shape operand");
}

TEST_F(GraphCalls, KeepsConstantsAndBindingsThroughReshapes) {
  float constant[2] = {10, 20}, input[2] = {1, 2}, output[2] = {};
  const xnn_id x = Input(2), y = Define({xnn_role_output, {}, {}, "sum"});
  ASSERT_OK(Add({x, Define({xnn_role_constant, {}, {constant, 1, {2}}})}, y));
  EXPECT_EQ(xnn_graph_run(graph, nullptr), xnn_invalid_state);
  ASSERT_OK(xnn_graph_compile(graph, nullptr));
  constant[0] = constant[1] = 0;
  ASSERT_OK(xnn_graph_bind(graph, y, output));
  EXPECT_REFUSED(xnn_graph_run(graph, nullptr), "input 0 is not bound");
  ASSERT_OK(xnn_graph_bind(graph, x, input));

  const xnn_tensor three = {nullptr, 1, {3}}, one = {nullptr, 1, {1}}, empty = {nullptr, 2, {0, 2}};
  EXPECT_REFUSED(xnn_graph_reshape(graph, &y, &one, 1), "not an input");
  EXPECT_REFUSED(xnn_graph_reshape(graph, &x, &three, 1), "node 0 (sum)");
  EXPECT_EQ(xnn_graph_run(graph, nullptr), xnn_invalid_state);
  ASSERT_OK(xnn_graph_reshape(graph, &x, &empty, 1));
  ASSERT_OK(xnn_graph_run(graph, nullptr));
  EXPECT_EQ(output[0], 0);
  ASSERT_OK(xnn_graph_reshape(graph, &x, &one, 1));
  ASSERT_OK(xnn_graph_run(graph, nullptr));
  EXPECT_EQ(output[0], 11);
  EXPECT_EQ(output[1], 21);
}

TEST_F(GraphCalls, UpdatesStateInOrderEvenIfNothingReadsTheResult) {
  const float one = 1;
  xnn_lstm lstm = {.input_channels = 1, .units = 1};
  for (size_t gate = 0; gate < 4; gate++) lstm.input_weights[gate] = lstm.recurrent_weights[gate] = &one;
  const xnn_graph_value state = {xnn_role_input, {}, {nullptr, 2, {1, 1}}};
  const xnn_id inputs[] = {Define({xnn_role_input, {}, {nullptr, 3, {1, 1, 1}}}), Define(state), Define(state)};
  const xnn_id cell = inputs[2], before = Define({}), sum = Define({xnn_role_output});
  const xnn_reshape flatten = {.count = 1, .values = {-1}};
  ASSERT_OK(xnn_graph_add_reshape(graph, &flatten, &cell, 1, before));
  const xnn_id with_inner_state[] = {inputs[0], inputs[1], before};
  EXPECT_REFUSED(xnn_graph_add_lstm(graph, &lstm, with_inner_state, 3, Define({})), "inputs[2]");
  ASSERT_OK(xnn_graph_add_lstm(graph, &lstm, inputs, 3, Define({})));
  ASSERT_OK(Add({before, cell}, sum));
  ASSERT_OK(xnn_graph_compile(graph, nullptr));

  float data[] = {0, 0, 8}, result = 0;
  for (size_t i = 0; i < 3; i++) ASSERT_OK(xnn_graph_bind(graph, inputs[i], &data[i]));
  ASSERT_OK(xnn_graph_bind(graph, sum, &result));
  ASSERT_OK(xnn_graph_run(graph, nullptr));
  EXPECT_NEAR(data[2], 4, 1e-5);  // Every gate is half open, and nothing comes in.
  EXPECT_NEAR(result, 8 + 4, 1e-5);
}

TEST_F(GraphCalls, ProfilesEscapeNames) {
  float input = 1, output = 0;
  const xnn_id x = Input(1), y = Define({xnn_role_output, {}, {}, "a\"\\\n\x1b%s"});
  ASSERT_OK(Add({x, x}, y));
  ASSERT_OK(xnn_graph_compile(graph, nullptr));
  ASSERT_OK(xnn_graph_bind(graph, x, &input));
  ASSERT_OK(xnn_graph_bind(graph, y, &output));
  const char* text;
  EXPECT_REFUSED(xnn_graph_profile(graph, nullptr, 0, xnn_profile_table, &text), "runs");
  for (xnn_profile_format format : {xnn_profile_table, xnn_profile_trace}) {
    ASSERT_OK(xnn_graph_profile(graph, nullptr, 2, format, &text));
    EXPECT_NE(std::string(text).find(R"(a\"\\\u000a\u001b%s)"), std::string::npos) << text;
  }
  EXPECT_EQ(output, 2);
}

TEST(GraphMemory, SurvivesEveryFailedAllocation) {
  FailingAllocator allocator;
  const xnn_options options = {.memory = allocator.hooks()};
  xnn_context* context;
  ASSERT_OK(xnn_create_context(&options, &context));
  Random random;
  Model m(context, random, 2);
  const xnn_id x = m.Input({{1, 8, 8, 8}, {2, 5, 3, 8}});
  const xnn_id block = m.Binary(xnn_fn_add, x, m.Convolve(m.Convolve(x, 3, 0), 1, 8));
  const xnn_id planar = m.Binary(xnn_fn_multiply, m.Transpose(block, {0, 3, 1, 2}), m.Constant({8, 1, 1}));
  m.Output(m.Concatenate({x, m.Transpose(planar, {0, 2, 3, 1})}, 3));
  m.Output(m.Binary(xnn_fn_add, x, m.Unary(xnn_fn_exp, m.Constant({8}))));

  const ForcedBands bands(2);
  xnn_graph* graph = nullptr;
  ASSERT_OK(allocator.Exhaust([&] { return xnn_create_graph(context, &graph); }));
  ASSERT_OK(m.Build(graph, [&](const auto& call) { return allocator.Exhaust(call); }));
  ASSERT_OK(allocator.Exhaust([&] { return xnn_graph_compile(graph, nullptr); }));
  EXPECT_TRUE(m.Agrees(graph, 0));
  ASSERT_OK(allocator.Exhaust([&] { return m.Reshape(graph, 1); }));
  EXPECT_TRUE(m.Agrees(graph, 1));
  xnn_destroy_graph(graph);
  xnn_destroy_context(context);
  EXPECT_EQ(allocator.live, 0);
}

}  // namespace
}  // namespace xnn_test
