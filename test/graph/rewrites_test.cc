// Each rewrite happens, keeps the result, and leaves alone what only resembles it.
#include "test/graph/model.h"

namespace xnn_test {
namespace {

class Rewrites : public ::testing::Test {
 protected:
  // The steps that compute `result`, which must agree with the operators.
  std::string Steps(xnn_id result, double tolerance = 0) {
    const ForcedBands none(1);
    m.Output(result);
    EXPECT_TRUE(m.Agrees(m.Compile().get(), 0, 1, tolerance));
    return m.Steps();
  }

  xnn_id Add(xnn_id a, xnn_id b) { return m.Binary(xnn_fn_add, a, b); }
  xnn_id Sub(xnn_id a, xnn_id b) { return m.Binary(xnn_fn_subtract, a, b); }
  xnn_id Mul(xnn_id a, xnn_id b) { return m.Binary(xnn_fn_multiply, a, b); }
  xnn_id Reduce(xnn_reduction_function function, xnn_id v, int axis = -1, bool keep_axes = true) {
    return m.Add(xnn_kind_reduction,
                 xnn_reduction{.function = function, .axis_count = 1, .axes = {axis}, .keep_axes = keep_axes}, {v});
  }
  xnn_id Mean(xnn_id v) { return Reduce(xnn_fn_mean, v); }
  xnn_id Root(xnn_unary_function root, xnn_id variance) { return m.Unary(root, Add(variance, m.Scalar(1e-3))); }
  xnn_id Gelu(double cubic) {
    const xnn_id cube = m.Binary(xnn_fn_power, x, m.Scalar(3));
    const xnn_id gate = m.Unary(xnn_fn_tanh, Mul(m.Scalar(0.7978845608), Add(x, Mul(cube, m.Scalar(cubic)))));
    return Mul(Mul(x, m.Scalar(0.5)), Add(m.Scalar(1), gate));
  }

  Random random;
  Model m{nullptr, random};
  xnn_id x = m.Input({{1, 6, 16, 16}});
};

TEST_F(Rewrites, DeadAndConstantNodesGo) {
  m.Unary(xnn_fn_exp, x);
  EXPECT_EQ(Steps(Add(x, m.Unary(xnn_fn_exp, m.Constant({16})))), "binary");
}

TEST_F(Rewrites, ShapesAreWorkedOutAtEachReshape) {
  Model both(nullptr, random, 2);
  const xnn_id input = both.Input({{2, 6}, {5, 3}});
  const xnn_id shape = both.Add(xnn_kind_shape, xnn_shape{}, {both.Transpose(input, {1, 0})}, xnn_format{xnn_i32});
  both.Output(both.Add(xnn_kind_reshape, xnn_reshape{}, {both.Unary(xnn_fn_abs, input), both.Output(shape)}));
  const Graph graph = both.Compile();
  EXPECT_TRUE(both.Agrees(graph.get(), 1));
  EXPECT_TRUE(both.Agrees(graph.get(), 0));
  EXPECT_EQ(both.Steps(), "reshape unary");
}

TEST_F(Rewrites, OutputsThatRenameAnInputOrEachOtherAreCopied) {
  m.Output(m.Reshape(x, {-1}));
  EXPECT_EQ(Steps(m.Reshape(m.Output(m.Unary(xnn_fn_abs, x)), {2, -1})), "reshape unary reshape");
}

TEST_F(Rewrites, ConstantMatrixIsPacked) {
  EXPECT_EQ(Steps(m.Add(xnn_kind_batch_matmul, xnn_batch_matmul{}, {x, m.Constant({16, 5})}), 1e-5), "fully_connected");
}

TEST_F(Rewrites, ProducersWriteIntoConcatenations) {
  const xnn_id wide = m.Concatenate({m.Unary(xnn_fn_abs, x), m.Unary(xnn_fn_exp, x)}, -1);
  const xnn_id flat = m.Reshape(m.Convolve(x, 1, 32), {1, -1, 32});
  EXPECT_EQ(Steps(m.Concatenate({m.Reshape(wide, {1, -1, 32}), flat}, 1)), "unary unary convolution");
}

TEST_F(Rewrites, RowsAreJoinedWithinAConcatenationOfChannels) {
  const xnn_id rows = m.Concatenate({m.Unary(xnn_fn_abs, x), m.Unary(xnn_fn_exp, x)}, 1);
  EXPECT_EQ(Steps(m.Concatenate({rows, m.Unary(xnn_fn_abs, m.Input({{1, 12, 16, 8}}))}, -1)), "unary unary unary");
}

TEST_F(Rewrites, OnlyZeroPaddingJoinsAConvolution) {
  const xnn_id padded = m.Add(xnn_kind_pad, xnn_pad{.before = {0, 1, 1}, .value = 0.5}, {x});
  const xnn_id residual = m.Add(xnn_kind_pad, xnn_pad{.after = {0, 0, 0, 8}, .value = 0.5}, {x});
  EXPECT_EQ(Steps(Add(m.Convolve(padded, 2, 24, 1, xnn_padding_explicit), residual)), "pad pad convolution+1");
}

TEST_F(Rewrites, SlopesJoinAConvolutionThroughAReshape) {
  const xnn_id rows = m.Reshape(m.Convolve(x, 1, 8), {-1, 8});
  EXPECT_EQ(Steps(m.Binary(xnn_fn_prelu, rows, m.Constant({1, 8}))), "convolution+1");
}

TEST_F(Rewrites, SlicesAreViews) { EXPECT_EQ(Steps(Sub(m.Part(x, 3, 0, 2), m.Part(x, 3, 1, 2))), "binary"); }

TEST_F(Rewrites, PadResidualAndClampJoinAConvolution) {
  const xnn_id padded = m.Add(xnn_kind_pad, xnn_pad{.before = {0, 1, 1}, .after = {0, 1, 1}}, {x});
  const xnn_id narrow = m.Add(xnn_kind_pad, xnn_pad{.after = {0, 0, 0, 8}}, {x});
  const xnn_id sum = Add(narrow, m.Convolve(padded, 3, 24, 1, xnn_padding_explicit));
  EXPECT_EQ(Steps(m.Unary(xnn_fn_relu, m.Reshape(sum, {-1}))), "convolution+3");
}

TEST_F(Rewrites, AValueWithAnotherReaderIsKept) {
  EXPECT_EQ(Steps(m.Unary(xnn_fn_relu, m.Output(m.Convolve(x, 1, 8)))), "convolution unary");
}

TEST_F(Rewrites, TransposesCancelAcrossOtherNodes) {
  const xnn_id planar = Mul(m.Transpose(x, {0, 3, 1, 2}), m.Constant({16, 1, 1}));
  const xnn_id gated = Sub(m.Part(planar, 1, 0, 2), m.Unary(xnn_fn_exp, m.Part(planar, 1, 1, 2)));
  EXPECT_EQ(Steps(m.Transpose(m.Reshape(gated, {8, 96}), {1, 0})).find("transpose"), std::string::npos);
}

TEST_F(Rewrites, TransposesBecomeMatmulFlags) {
  const xnn_id swapped = m.Transpose(x, {0, 1, 3, 2});
  EXPECT_EQ(Steps(m.Add(xnn_kind_batch_matmul, xnn_batch_matmul{}, {swapped, swapped})), "batch_matmul");
}

TEST_F(Rewrites, AnIdleTransposeOfAnEmptyMatrixIsNoFlag) {
  const xnn_id same = m.Transpose(m.Input({{3, 0}}), {0, 1});
  EXPECT_EQ(Steps(m.Add(xnn_kind_batch_matmul, xnn_batch_matmul{}, {same, m.Input({{0, 2}})})), "batch_matmul");
}

TEST_F(Rewrites, ConvolutionGoesBeforeEnlarging) {
  const xnn_id large = m.Add(xnn_kind_resize, xnn_resize{.size = {12, 32}, .half_pixel_centers = true}, {x});
  const xnn_convolution d = {
      .kernel = {1, 1}, .input_channels = 16, .output_channels = 8, .activation = xnn_clamp(0, 1)};
  const xnn_id result = m.Add(xnn_kind_convolution, d, {large, m.Constant({8, 16}), m.Constant({8})});
  EXPECT_EQ(Steps(result, 1e-5), "convolution resize+1");
}

TEST_F(Rewrites, AnEnlargementWaitsForItsReader) {
  const xnn_id large = m.Convolve(x, 1, 8 * m.shape(x)[3]);
  m.Output(m.Unary(xnn_fn_abs, x));
  EXPECT_EQ(Steps(m.Add(xnn_kind_softmax, xnn_softmax{}, {large})), "unary convolution softmax");
}

TEST_F(Rewrites, AnEnlargementStaysBeforeAllItsReaders) {
  const xnn_id large = m.Convolve(x, 1, 8 * m.shape(x)[3]);
  m.Output(Sub(m.Input({m.shape(large)}), large));
  EXPECT_EQ(Steps(m.Add(xnn_kind_softmax, xnn_softmax{}, {large})), "convolution binary softmax");
}

TEST_F(Rewrites, BranchesOfBytesBecomeOneLookup) {
  const xnn_id bytes = m.Input({{1000}}, {xnn_i8, 0.05F, 3});
  const xnn_id gate =
      m.Add(xnn_kind_unary, xnn_unary{.function = xnn_fn_sigmoid}, {bytes}, xnn_format{xnn_i8, 1.0F / 256, -128});
  EXPECT_EQ(Steps(Sub(Mul(gate, bytes), m.Unary(xnn_fn_abs, bytes))).find(' '), std::string::npos) << m.Steps();
}

TEST_F(Rewrites, Silu) { EXPECT_EQ(Steps(Mul(m.Unary(xnn_fn_sigmoid, x), x), 1e-6), "unary"); }

TEST_F(Rewrites, HardSwish) {
  const xnn_id gate = m.Binary(xnn_fn_add, x, m.Scalar(3), xnn_clamp(0, 6));
  EXPECT_EQ(Steps(Mul(x, m.Binary(xnn_fn_divide, gate, m.Scalar(6))), 1e-6), "unary");
}

TEST_F(Rewrites, Gelu) { EXPECT_EQ(Steps(Gelu(0.044715), 1e-6), "unary"); }

TEST_F(Rewrites, NearlyGeluKeepsItsBits) { EXPECT_NE(Steps(Gelu(0.045)), "unary"); }

TEST_F(Rewrites, LayerNormAsPyTorchWritesIt) {
  const auto mean = [&](xnn_id v) { return Mul(Reduce(xnn_fn_sum, v), m.Scalar(1.0 / 16)); };
  const xnn_id centered = Sub(x, mean(x));
  const xnn_id normal = m.Binary(xnn_fn_divide, centered, Root(xnn_fn_sqrt, mean(Mul(centered, centered))));
  EXPECT_EQ(Steps(Add(Mul(normal, m.Constant({16})), m.Constant({16})), 1e-5), "normalization");
}

TEST_F(Rewrites, LayerNormAsTensorFlowWritesIt) {
  const xnn_id mean = Mean(x);
  const xnn_id variance = Mean(m.Binary(xnn_fn_squared_difference, x, mean));
  const xnn_id factor = Mul(Root(xnn_fn_rsqrt, variance), m.Constant({16}));
  EXPECT_EQ(Steps(Add(Mul(x, factor), Sub(m.Constant({16}), Mul(mean, factor))), 1e-5), "normalization");
}

TEST_F(Rewrites, LayerNormThroughReshapes) {
  const auto column = [&](xnn_id v) { return m.Reshape(v, {1, 96, 1}); };
  const xnn_id rows = m.Reshape(x, {1, 96, 16}), mean = Reduce(xnn_fn_mean, rows, 2, false);
  const xnn_id squares = m.Binary(xnn_fn_squared_difference, rows, column(mean));
  const xnn_id inverse = Root(xnn_fn_rsqrt, Reduce(xnn_fn_mean, squares, 2, false));
  EXPECT_EQ(Steps(Add(Mul(rows, column(inverse)), column(Sub(m.Scalar(0), Mul(inverse, mean)))), 1e-5),
            "normalization");
}

TEST_F(Rewrites, RmsNorm) {
  EXPECT_EQ(Steps(Mul(m.Constant({16}), Mul(x, Root(xnn_fn_rsqrt, Mean(Mul(x, x))))), 1e-5), "normalization");
}

TEST_F(Rewrites, StatisticsOfAnotherAxisAreNoNorm) {
  const xnn_id across = m.Reshape(Root(xnn_fn_rsqrt, Mean(Mul(x, x))), {1, 6, 1, 16});
  const xnn_id down = Root(xnn_fn_rsqrt, Reduce(xnn_fn_mean, Mul(x, x), 2));
  m.Output(Mul(x, across));
  EXPECT_EQ(Steps(Mul(x, m.Reshape(down, {1, 6, 16, 1}))).find("normalization"), std::string::npos);
}

TEST_F(Rewrites, ChainsHoldSkipConnectionsAndLittleMemory) {
  const xnn_id first = m.Convolve(m.Input({{1, 64, 32, 4}}), 1, 32);
  m.Output(m.Convolve(Sub(m.Unary(xnn_fn_abs, first), m.Convolve(first, 3, 0)), 1, 4));
  const auto bytes = [&](size_t bands) {
    const ForcedBands forced(bands);
    xnn_force_workers(1);
    const Graph graph = m.Compile();
    xnn_force_workers(8);
    EXPECT_TRUE(m.Agrees(graph.get()));
    return xnn_graph_bytes(graph.get());
  };
  const size_t whole = bytes(1);
  EXPECT_LT(bytes(16), whole / 2);
  EXPECT_EQ(m.Steps().rfind("chain | convolution | "), 0) << m.Steps();
}

}  // namespace
}  // namespace xnn_test
