#include "test/support/convolution.h"

#include <cmath>

namespace xnn_test {
namespace {

class Convolution : public IsaTest {
 protected:
  std::pair<xnn_convolution, Shape> RandomCase(bool transposed) {
    auto [d, shape] = RandomGeometry(random, context, transposed);
    d.weight_format = {.type = random.Pick({xnn_f32, xnn_f16}),
                       .layout = random.Pick({xnn_weights_output_first, xnn_weights_output_last}),
                       .bias_type = random.Pick({xnn_f32, xnn_f16})};
    d.input.type = random.Pick({xnn_f32, xnn_f32, xnn_f32, xnn_f16, xnn_bf16});
    d.output.type = random.Pick({xnn_f32, xnn_f32, xnn_f16});
    if (random.OneIn(2)) d.activation = xnn_clamp(random.Pick({-INFINITY, 0.0F}), random.Pick({6.0F, INFINITY}));
    return {d, shape};
  }

  ConvolutionTester RandomTester(bool transposed) {
    const auto [d, shape] = RandomCase(transposed);
    return ConvolutionTester(d, shape)
        .transposed(transposed)
        .gaps(random.Pick({0, 0, 3}), random.Pick({0, 0, 5}))
        .reals(random.OneIn(3))
        .non_finite_inputs(random.Pick({0, 0, 2}));
  }
};

TEST_P(Convolution, AnyGeometry) {
  for (int i = 0; i < 150; i++) ASSERT_TRUE(RandomTester(false).weights_as_inputs(random.OneIn(5)).Test(random));
}

TEST_P(Convolution, Transposed) {
  for (int i = 0; i < 80; i++) ASSERT_TRUE(RandomTester(true).Test(random));
}

TEST_P(Convolution, GeneratedKernels) {
  const xnn_options options = {.max_isa = kernels->isa, .jit = xnn_jit_always};
  xnn_destroy_context(context);
  ASSERT_OK(xnn_create_context(&options, &context));
  for (int i = 0; i < 100; i++) ASSERT_TRUE(RandomTester(random.OneIn(4)).Test(random));
}

TEST_P(Convolution, Bf16WhenAskedFor) {
  const xnn_options options = {.max_isa = kernels->isa, .precision = xnn_precision_bf16};
  xnn_destroy_context(context);
  ASSERT_OK(xnn_create_context(&options, &context));
  if (kernels->gemm_bf16 == nullptr) GTEST_SKIP() << "no bf16 arithmetic";
  // Small integers are exact in bf16.
  for (int i = 0; i < 60; i++) ASSERT_TRUE(RandomTester(random.OneIn(4)).reals(false).Test(random));
  const xnn_convolution d = {.context = context, .kernel = {1}, .input_channels = 90, .output_channels = 100};
  const auto tester = ConvolutionTester(d, {1, 50, 90}).reals(true).kernel_contains("bf16");
  EXPECT_FALSE(tester.Test(random));
  EXPECT_TRUE(ConvolutionTester(tester).error_of_largest(1.0 / 128).Test(random));
}

TEST_P(Convolution, F16WhenAskedFor) {
  const xnn_options options = {.max_isa = kernels->isa, .precision = xnn_precision_f16};
  xnn_destroy_context(context);
  ASSERT_OK(xnn_create_context(&options, &context));
  const xnn_convolution d = {.context = context, .kernel = {1}, .input_channels = 90, .output_channels = 100};
  const auto tester = ConvolutionTester(d, {1, 50, 90}).reals(true);
  ASSERT_EQ(static_cast<bool>(tester.Test(random)), kernels->gemm_f16 == nullptr);
  if (kernels->gemm_f16 == nullptr) return;
  EXPECT_TRUE(ConvolutionTester(tester).kernel_contains("in_f16").error_of_largest(1.0 / 128).Test(random));
  // Small integers, and their sums, are exact in f16.
  for (int i = 0; i < 40; i++) ASSERT_TRUE(RandomTester(random.OneIn(4)).reals(false).Test(random));
}

// Some widths are multiplied as f16 where they lie, which no generated kernel does.
TEST_P(Convolution, F16RowsOfEveryNarrowWidth) {
  const Context generating = MakeContext({.max_isa = kernels->isa, .jit = xnn_jit_always});
  for (size_t n = 15; n <= 26; n++) {
    const size_t size = random.Pick({1, 3}), channels = random.Size(1, 9);
    const xnn_convolution d = {.context = generating.get(),
                               .input = {xnn_f16},
                               .kernel = {size, size},
                               .padding = xnn_padding_same,
                               .input_channels = channels,
                               .output_channels = n};
    ASSERT_TRUE(ConvolutionTester(d, {1, 3, 11, channels}).gaps(random.Pick({0, 3}), 0).Test(random));
  }
}

// Many rows take a long sum in passes, and one row takes it whole.
TEST_P(Convolution, F16RowsGiveTheSameBitsInAnyBatch) {
  if (kernels->gemm_f16 == nullptr) GTEST_SKIP() << "no f16 arithmetic";
  const size_t k = 20001, n = 32, rows = 7;
  Array input(xnn_f16, {1, rows, k}), row(xnn_f16, {1, 1, k}), weights(xnn_f16, {n, k});
  weights.Fill([&] { return random.Real(-1, 1); });
  input.Fill([&] { return random.Real(-1, 1); });
  for (size_t i = 0; i < k; i++) row.Set(i, input[i]);
  for (const xnn_precision precision : {xnn_precision_exact, xnn_precision_f16}) {
    const xnn_options options = {.max_isa = kernels->isa, .precision = precision};
    xnn_destroy_context(context);
    ASSERT_OK(xnn_create_context(&options, &context));
    xnn_convolution d = {.context = context, .kernel = {1}, .input_channels = k, .output_channels = n};
    d.input.type = d.weight_format.type = xnn_f16;
    d.weights = weights.data();
    Operator op;
    ASSERT_OK(xnn_create_convolution(&d, op.out()));
    const Array many(xnn_f32, {1, rows, n}), one(xnn_f32, {1, 1, n});
    ASSERT_TRUE(Runs(op, {&input}, many, 1));
    ASSERT_TRUE(Runs(op, {&row}, one, 1));
    for (size_t j = 0; j < n; j++) ASSERT_EQ(many[j], one[j]);
    const char* expected = precision == xnn_precision_f16 ? "in_f16" : kernels->gemm_widening ? "widening" : "gemm";
    EXPECT_NE(std::string(xnn_kernel_name(op)).find(expected), std::string::npos);
  }
}

TEST_P(Convolution, Bf16RoundsWeightsToNearest) {
  constexpr size_t kSize = 64;
  const Context rounding = MakeContext({.max_isa = kernels->isa, .precision = xnn_precision_bf16});
  Array weights(xnn_f32, {kSize, kSize}), unit(xnn_f32, weights.shape()), output(xnn_f32, weights.shape());
  weights.Fill([&] { return random.Real(-1, 1); });
  const xnn_fully_connected d = {.context = rounding.get(),
                                 .input_channels = kSize,
                                 .output_channels = kSize,
                                 .weights = weights.data(),
                                 .weight_format = {.layout = xnn_weights_output_last},
                                 .expected_rows = kSize};
  for (size_t i = 0; i < unit.size(); i++) unit.Set(i, i / kSize == i % kSize);
  Operator op;
  ASSERT_OK(xnn_create_fully_connected(&d, op.out()));
  ASSERT_TRUE(Runs(op, {&unit}, output));
  const xnn_type type = std::string(xnn_kernel_name(op)).find("bf16") != std::string::npos ? xnn_bf16 : xnn_f32;
  std::vector<double> expected;
  for (size_t i = 0; i < weights.size(); i++) expected.push_back(Rounded(type, weights[i]));
  EXPECT_TRUE(Matches(output, expected));
}

TEST_P(Convolution, EveryOutputChannelCount) {
  for (size_t n = 1; n <= 136; n++) {
    const size_t k = random.Size(1, 40);
    const xnn_convolution d = {.context = context, .kernel = {1, 1}, .input_channels = k, .output_channels = n};
    ASSERT_TRUE(ConvolutionTester(d, {1, 1, random.Size(1, 30), k}).Test(random));
  }
}

TEST_P(Convolution, LongLinesAreCutIntoBlocks) {
  for (const bool transposed : {false, true}) {
    const xnn_convolution d = {.context = context,
                               .kernel = {2, 5},
                               .stride = {1, 2},
                               .padding = xnn_padding_same,
                               .input_channels = 2,
                               .output_channels = 3};
    EXPECT_TRUE(ConvolutionTester(d, {1, 3, 1501, 2}).transposed(transposed).Test(random));
  }
}

TEST_P(Convolution, SmallImagesShareBlocks) {
  for (int i = 0; i < 12; i++) {
    const xnn_convolution d = {.context = context,
                               .kernel = {3, 3},
                               .stride = {2, 2},
                               .padding = random.Pick({xnn_padding_same, xnn_padding_explicit}),
                               .input_channels = 5,
                               .output_channels = 70};
    EXPECT_TRUE(ConvolutionTester(d, {random.Size(2, 23), random.Size(3, 7), 5, 5}).gaps(i % 2, 0).Test(random));
  }
}

TEST_P(Convolution, LongSumsAreBlocked) {
  xnn_convolution d = {.context = context, .kernel = {1}, .input_channels = 20011, .output_channels = 64};
  EXPECT_TRUE(ConvolutionTester(d, {1, 9, d.input_channels}).Test(random));
  d = {.context = context, .kernel = {9}, .dilation = {2}, .input_channels = 1100, .output_channels = 64};
  EXPECT_TRUE(ConvolutionTester(d, {1, 25, d.input_channels}).Test(random));
}

TEST_P(Convolution, HugeDilationNeedsLittleMemory) {
  const xnn_convolution d = {.context = context,
                             .kernel = {3, 3},
                             .dilation = {1 << 30, 1 << 30},
                             .padding = xnn_padding_same,
                             .input_channels = 3,
                             .output_channels = 5};
  EXPECT_TRUE(ConvolutionTester(d, {1, 5, 6, 3}).Test(random));
  EXPECT_TRUE(ConvolutionTester(d, {1, 5, 6, 3}).transposed(true).Test(random));
}

TEST_P(Convolution, EmptyTensors) {
  xnn_convolution d = {.context = context, .kernel = {3, 3}, .input_channels = 3, .output_channels = 5};
  EXPECT_TRUE(ConvolutionTester(d, {0, 5, 6, 3}).Test(random));
  d.pad_before[0] = d.pad_after[0] = 2;  // All that the windows see is padding.
  EXPECT_TRUE(ConvolutionTester(d, {1, 0, 6, 3}).Test(random));
}

TEST_P(Convolution, FullyConnectedRowsDoNotDependOnTheBatch) {
  for (const xnn_type type : {xnn_f32, xnn_f16}) {
    const size_t k = 300, n = 281, rows = 31;
    const auto value = [&] { return random.Real(-1, 1); };
    Array weights(type, {n, k}), input(xnn_f32, {rows, k}), row(xnn_f32, {k});
    weights.Fill(value);
    input.Fill(value);
    const xnn_fully_connected d = {.context = context,
                                   .input_channels = k,
                                   .output_channels = n,
                                   .weights = weights.data(),
                                   .weight_format = {.type = type}};
    Operator op;
    ASSERT_OK(xnn_create_fully_connected(&d, op.out()));
    const Array all(xnn_f32, {rows, n}), one(xnn_f32, {n});
    ASSERT_TRUE(Runs(op, {&input}, all));
    for (size_t c = 0; c < k; c++) row.Set(c, input[7 * k + c]);
    ASSERT_TRUE(Runs(op, {&row}, one, 2));
    for (size_t j = 0; j < n; j++) {
      double sum = 0;
      for (size_t c = 0; c < k; c++) sum += row[c] * weights[j * k + c];
      ASSERT_NEAR(one[j], sum, 1e-6 * k / 4);
      ASSERT_EQ(one[j], all[7 * n + j]);
    }
  }
}

INSTANTIATE_FOR_EACH_ISA(Convolution);

TEST(ConvolutionErrors, NameTheField) {
  const float weights[36] = {};
  const xnn_convolution good = {.kernel = {3, 3}, .input_channels = 2, .output_channels = 2, .weights = weights};
  const auto create = [&](auto change) {
    xnn_convolution d = good;
    change(d);
    Operator op;
    return xnn_create_convolution(&d, op.out());
  };
  EXPECT_REFUSED(create([](auto& d) { d.kernel[0] = 0; }), "kernel");
  EXPECT_REFUSED(create([](auto& d) { d.stride[1] = SIZE_MAX; }), "stride[1]");
  EXPECT_REFUSED(create([](auto& d) { d.dilation[2] = 2; }), "dilation[2]");
  EXPECT_REFUSED(create([](auto& d) { d.groups = 3; }), "groups");
  EXPECT_REFUSED(create([](auto& d) { d.input_channels = 0; }), "input_channels");
  EXPECT_REFUSED(create([](auto& d) { d.kernel[0] = d.kernel[1] = d.output_channels = 1 << 30; }), "2^46");
  EXPECT_REFUSED(create([](auto& d) { d.activation = xnn_clamp(1, 0); }), "activation");
  EXPECT_REFUSED(create([](auto& d) { d.padding = xnn_padding_same, d.pad_after[0] = 1; }), "padding");
  EXPECT_REFUSED(create([](auto& d) { d.input.type = xnn_i64; }), "input.type");
  EXPECT_REFUSED(create([](auto& d) { d.weight_format.type = xnn_i8; }), "weight_format.scale");

  Operator op;
  ASSERT_OK(xnn_create_convolution(&good, op.out()));
  EXPECT_EQ(xnn_run(op, nullptr), xnn_invalid_state);
  Array input(xnn_f32, {1, 3, 3, 2});
  const Array output(xnn_f32, {1, 1, 1, 2});
  const auto setup = [&](const Shape& from, const Shape& to) {
    const xnn_tensor a = Array(xnn_f32, from).tensor(), b = Array(xnn_f32, to).tensor();
    return xnn_setup(op, &a, 1, &b);
  };
  EXPECT_REFUSED(setup({1, 3, 3, 5}, output.shape()), "input_channels");
  EXPECT_REFUSED(setup({1, 2, 3, 2}, output.shape()), "kernel");
  EXPECT_REFUSED(setup({3, 3, 2}, output.shape()), "rank");
  EXPECT_REFUSED(setup(input.shape(), {1, 2, 1, 2}), "output");
  ASSERT_TRUE(Runs(op, {&input.Fill([] { return 1; })}, output));
  EXPECT_TRUE(Matches(output, {0, 0}));
}

}  // namespace
}  // namespace xnn_test
