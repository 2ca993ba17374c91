#include "test/support/quantized_convolution.h"

#include <cmath>

extern "C" {
#include "src/jit/emitter.h"
#include "src/params/quantized_gemm.h"
}

namespace xnn_test {
namespace {

class QuantizedConvolution : public IsaTest {
 protected:
  xnn_convolution Pointwise(size_t k, size_t n) {
    return {.context = context, .kernel = {1}, .input_channels = k, .output_channels = n};
  }

  QuantizedTester AnyGeometry(bool transposed) {
    const auto [d, shape] = RandomGeometry(random, context, transposed);
    return QuantizedTester(d, shape).transposed(transposed);
  }

  // The one output of a fully connected operator with one input.
  int Single(int x, int weight, int32_t bias, float scale) {
    const auto w = static_cast<int8_t>(weight);
    const xnn_fully_connected d = {.context = context,
                                   .input = {xnn_i8, 1, 0},
                                   .output = {xnn_i8, 1, 0},
                                   .input_channels = 1,
                                   .output_channels = 1,
                                   .weights = &w,
                                   .bias = &bias,
                                   .weight_format = {.type = xnn_i8, .scale = scale}};
    Operator op;
    EXPECT_EQ(xnn_create_fully_connected(&d, op.out()), xnn_ok);
    Array input(xnn_i8, {1});
    const Array output(xnn_i8, {1});
    input.Set(0, x);
    EXPECT_TRUE(Runs(op, {&input}, output));
    return static_cast<int>(output[0]);
  }
};

TEST_P(QuantizedConvolution, AnyGeometry) {
  for (int i = 0; i < 80; i++) ASSERT_TRUE(AnyGeometry(false).weights_as_inputs(random.OneIn(5)).TestStatic(random));
}

TEST_P(QuantizedConvolution, GeneratedKernels) {
  const xnn_quantized_gemm_kernels* gemm = kernels->quantized_gemm;
  if (gemm->depth != 4 || gemm->mixes_steps || gemm->lanes != xnn_emitter_lanes()) GTEST_SKIP() << "no generator";
  const xnn_options options = {.max_isa = kernels->isa, .jit = xnn_jit_always};
  xnn_destroy_context(context);
  ASSERT_OK(xnn_create_context(&options, &context));
  for (int i = 0; i < 60; i++) ASSERT_TRUE(AnyGeometry(random.OneIn(4)).TestStatic(random));
  size_t generated = 0;
  for (size_t i = 0; i < 100; i++) {
    const xnn_convolution d = Pointwise(random.Size(1, random.Pick({20, 300})), 4 + i % 20 * 4);
    QuantizedTester tester(d, {1, random.Size(1, 40), d.input_channels});
    ASSERT_TRUE(tester.TestStatic(random));
    generated += tester.kernel() == "jit qgemm";
  }
  EXPECT_GT(generated, 40U);
  // Stems, whose three rows of nine bytes end in one step together.
  for (size_t i = 0; i < 32; i++) {
    const xnn_convolution d = {.context = context,
                               .kernel = {3, 3},
                               .stride = {1 + i / 16, 1 + i / 16},
                               .padding = xnn_padding_same,
                               .input_channels = 3,
                               .output_channels = 20 + i % 4 * 4};
    ASSERT_TRUE(QuantizedTester(d, {1, 3, random.Size(1, 40), 3}).after_relu(true).TestStatic(random));
  }
}

TEST_P(QuantizedConvolution, Transposed) {
  for (int i = 0; i < 30; i++) ASSERT_TRUE(AnyGeometry(true).TestStatic(random));
}

TEST_P(QuantizedConvolution, EveryOutputChannelCount) {
  for (size_t n = 1; n <= 136; n++) {
    xnn_convolution d = Pointwise(random.OneIn(2) ? 4 * random.Size(1, 20) : random.Size(1, 80), n);
    d.expected_size[0] = random.Pick({1, 100, 100});
    const Shape shape = {1, random.Size(1, 30), d.input_channels};
    ASSERT_TRUE(QuantizedTester(d, shape).TestStatic(random));
    ASSERT_TRUE(QuantizedTester(d, shape).TestDynamic(random));
  }
}

TEST_P(QuantizedConvolution, OneOrTwoLongRows) {
  for (size_t i = 0; i < 16; i++) {
    xnn_convolution d = Pointwise(random.Size(500, 1100), random.Size(1, 45));
    d.expected_size[0] = 1 + i % 2;
    QuantizedTester tester = QuantizedTester(d, {1, d.expected_size[0], d.input_channels}).at_pair_limits(i % 4 < 2);
    ASSERT_TRUE(i < 12 ? tester.TestStatic(random) : tester.TestDynamic(random));
  }
}

TEST_P(QuantizedConvolution, ShortRows) {
  for (int i = 0; i < 150; i++) {
    const size_t size = random.Pick({1, 1, 3}), k = size == 1 ? 4 * random.Size(2, 12) : random.Pick({1, 3, 4});
    const xnn_convolution d = {.context = context,
                               .kernel = {size, size},
                               .padding = xnn_padding_same,
                               .input_channels = k,
                               .output_channels = random.Size(1, 70),
                               .expected_size = {random.Pick<size_t>({1, 5}), 5}};
    ASSERT_TRUE(QuantizedTester(d, {1, random.Size(2, 3), 5, k}).TestStatic(random));
  }
}

TEST_P(QuantizedConvolution, NoSumOfProductsOverflows16Bits) {
  for (int i = 0; i < 60; i++) {
    const size_t size = random.Pick({1, 1, 3}), k = random.Size(64, 100);
    const xnn_convolution d = {.context = context,
                               .kernel = {size, size},
                               .padding = xnn_padding_same,
                               .input_channels = k,
                               .output_channels = random.Size(1, 40),
                               .expected_size = {3, 5}};
    QuantizedTester tester = QuantizedTester(d, {1, 3, 5, k}).at_pair_limits(true);
    ASSERT_TRUE(i % 4 == 0 ? tester.TestDynamic(random) : tester.TestStatic(random));
  }
}

TEST_P(QuantizedConvolution, DynamicWholeImages) {
  for (int i = 0; i < 60; i++) {
    const xnn_convolution d = {.context = context,
                               .kernel = {3, 3},
                               .stride = {random.Size(1, 2)},
                               .dilation = {1, random.Size(1, 2)},
                               .padding = xnn_padding_same,
                               .input_channels = 36,
                               .output_channels = 50};
    ASSERT_TRUE(QuantizedTester(d, {2, 3, 4, 36}).TestDynamic(random));
  }
}

TEST_P(QuantizedConvolution, DynamicWideWindows) {
  for (int i = 0; i < 8; i++) {
    const xnn_convolution d = {
        .context = context, .kernel = {3, 3}, .padding = xnn_padding_same, .input_channels = 37, .output_channels = 50};
    ASSERT_TRUE(QuantizedTester(d, {1, 3, 4, 37}).transposed(i % 2).TestDynamic(random));
  }
}

TEST_P(QuantizedConvolution, DepthwiseAnyGeometry) {
  for (int i = 0; i < 80; i++) {
    auto [d, shape] = RandomGeometry(random, context, false);
    d.groups = d.input_channels = shape.back() = random.Pick({random.Size(1, 9), size_t{16}, random.Size(1, 70)});
    d.output_channels = d.groups * random.Pick({1, 1, 1, 2, 3});
    ASSERT_TRUE(QuantizedTester(d, shape).TestStatic(random));
  }
}

TEST_P(QuantizedConvolution, DepthwiseCommonWindows) {
  for (int i = 0; i < 200; i++) {
    const size_t channels = random.Pick({8, 16, 24, 32, 48, 56, 64, 72, 96, 128, 131}),
                 size = random.Pick({3, 3, 3, 5});
    const size_t stride = random.Size(1, 2), dilation = random.Pick({1, 1, 1, 2});
    const xnn_convolution d = {.context = context,
                               .kernel = {size, size},
                               .stride = {stride, stride},
                               .dilation = {dilation, dilation},
                               .padding = xnn_padding_same,
                               .input_channels = channels,
                               .output_channels = channels,
                               .groups = channels};
    const bool tall = random.OneIn(2);
    const Shape shape = {1, random.Size(1, tall ? 35 : 3), random.Size(1, tall ? 5 : 37), channels};
    ASSERT_TRUE(QuantizedTester(d, shape).after_relu(random.OneIn(2)).TestStatic(random));
  }
}

TEST_P(QuantizedConvolution, DepthwiseLongLinesHugeStepsAndEmptyImages) {
  xnn_convolution d = {.context = context,
                       .kernel = {3, 3},
                       .padding = xnn_padding_same,
                       .input_channels = 24,
                       .output_channels = 24,
                       .groups = 24};
  EXPECT_TRUE(QuantizedTester(d, {1, 2, 1400, 24}).TestStatic(random));
  for (int i = 0; i < 12; i++) {
    d.dilation[0] = d.dilation[1] = i % 2 == 0 ? 1 << 30 : 1;
    d.stride[0] = d.stride[1] = i % 2 == 0 ? 1 : 1 << 30;
    EXPECT_TRUE(QuantizedTester(d, {2, 5, 6, 24}).TestStatic(random));
  }
  d.stride[0] = d.stride[1] = 1;
  d.padding = xnn_padding_explicit;
  d.pad_before[0] = d.pad_after[0] = d.pad_before[1] = d.pad_after[1] = 2;
  for (size_t i = 0; i < 8; i++) EXPECT_TRUE(QuantizedTester(d, {1, i % 2, 1 - i % 2, 24}).TestStatic(random));
}

TEST_P(QuantizedConvolution, RoundsTiesToEvenAndSaturates) {
  EXPECT_EQ(Single(1, 1, 0, 0.5F), 0);
  EXPECT_EQ(Single(3, 1, 0, 0.5F), 2);
  EXPECT_EQ(Single(-5, 1, 0, 0.5F), -2);
  EXPECT_EQ(Single(-128, -128, 0, 1.0F / 256), 64);
  EXPECT_EQ(Single(127, 127, 1 << 30, 1e30F), 127);
  EXPECT_EQ(Single(127, 127, -(1 << 30), 3), -128);
  EXPECT_EQ(Single(0, 1, 0, 3e38F), 0);
  EXPECT_EQ(Single(127, 127, INT32_MAX, 0.01F), 127);
  EXPECT_EQ(Single(-128, 127, INT32_MIN, 0.01F), -128);
  EXPECT_EQ(Single(1, 1, 1 << 30, 0x1p-25F), 32);
  EXPECT_EQ(Single(1, 1, 1 << 30, 1e-44F), 0);
}

TEST_P(QuantizedConvolution, BatchMatmul) {
  for (int trial = 0; trial < 30; trial++) {
    const size_t m = random.Size(1, 20), n = random.Size(1, 70), k = random.Size(0, 70), batch = 2;
    const xnn_batch_matmul d = {context,
                                RandomByteFormat(random, 0.5F),
                                RandomByteFormat(random, 0.25F),
                                RandomByteFormat(random, 128),
                                random.OneIn(2),
                                random.OneIn(2)};
    Array a(d.input.type, d.transpose_input ? Shape{batch, k, m} : Shape{batch, m, k}, random.Pick({0, 3}));
    Array b(d.second.type, d.transpose_second ? Shape{batch, n, k} : Shape{batch, k, n}, random.Pick({0, 3}));
    for (Array* array : {&a, &b}) array->Fill([&] { return RandomInteger(random, array->type()); });
    std::vector<double> expected;
    for (size_t i = 0; i < batch * m * n; i++) {
      const size_t matrix = i / (m * n), row = i / n % m, column = i % n;
      double sum = 0;
      for (size_t p = 0; p < k; p++) {
        sum += (a[matrix * m * k + (d.transpose_input ? p * m + row : row * k + p)] - d.input.zero_point) *
               (b[matrix * k * n + (d.transpose_second ? column * k + p : p * n + column)] - d.second.zero_point);
      }
      expected.push_back(Requantized(sum, 1.0F / 1024, d.output));
    }
    Operator op;
    ASSERT_OK(xnn_create_batch_matmul(&d, op.out()));
    const Array output(d.output.type, {batch, m, n});
    ASSERT_TRUE(Runs(op, {&a, &b}, output, random.Size(1, 3)));
    ASSERT_TRUE(Matches(output, expected));
  }
}

TEST_P(QuantizedConvolution, DynamicAnyGeometry) {
  for (int i = 0; i < 40; i++) ASSERT_TRUE(AnyGeometry(false).weights_as_inputs(random.OneIn(5)).TestDynamic(random));
  for (int i = 0; i < 15; i++) ASSERT_TRUE(AnyGeometry(true).TestDynamic(random));
}

TEST_P(QuantizedConvolution, DynamicBlocks) {
  for (int i = 0; i < 30; i++) {
    const size_t block = 32 * random.Size(1, 3);
    xnn_convolution d = Pointwise(block * random.Size(1, 3), random.Size(1, 100));
    d.weight_format.block_size = block;
    const Shape shape = {1, random.Size(1, i % 2 == 0 ? 14 : 40), d.input_channels};
    ASSERT_TRUE(QuantizedTester(d, shape).weights_as_inputs(random.OneIn(5)).TestDynamic(random));
  }
}

TEST_P(QuantizedConvolution, DynamicLongSumsDoNotOverflow) {
  const size_t k = 70001;
  const std::vector<int8_t> weights(k, -128);
  const xnn_fully_connected d = {.context = context,
                                 .input_channels = k,
                                 .output_channels = 1,
                                 .weights = weights.data(),
                                 .weight_format = {.type = xnn_i8, .scale = 1.0F / 128}};
  Operator op;
  ASSERT_OK(xnn_create_fully_connected(&d, op.out()));
  Array input(xnn_f32, {k});
  const Array output(xnn_f32, {1});
  ASSERT_TRUE(Runs(op, {&input.Fill([] { return 1; })}, output));
  EXPECT_NEAR(output[0], -70001, 0.1);
}

INSTANTIATE_FOR_EACH_ISA(QuantizedConvolution);

TEST(QuantizedConvolutionErrors, NameTheField) {
  const int8_t weights[32] = {};
  const float scales[1] = {1};
  xnn_fully_connected d = {.input_channels = 32,
                           .output_channels = 1,
                           .weights = weights,
                           .weight_format = {.type = xnn_i8, .scales = scales, .zero_point = 3, .block_size = 32}};
  Operator op;
  EXPECT_REFUSED(xnn_create_fully_connected(&d, op.out()), "zero_point");
  d.weight_format.block_size = 0;
  d.input = {xnn_i8, 1, 0};
  EXPECT_REFUSED(xnn_create_fully_connected(&d, op.out()), "output.type");
}

}  // namespace
}  // namespace xnn_test
