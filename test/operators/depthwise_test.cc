#include <cmath>

#include "test/support/convolution.h"

namespace xnn_test {
namespace {

class Depthwise : public IsaTest {
 protected:
  xnn_convolution Descriptor(size_t channels, size_t multiplier = 1) {
    xnn_convolution d = {
        .context = context, .input_channels = channels, .output_channels = channels * multiplier, .groups = channels};
    d.weight_format = {.type = random.Pick({xnn_f32, xnn_f16}),
                       .layout = random.Pick({xnn_weights_output_first, xnn_weights_output_last}),
                       .bias_type = random.Pick({xnn_f32, xnn_f16})};
    d.input.type = random.Pick({xnn_f32, xnn_f32, xnn_f16});
    d.output.type = random.OneIn(8) ? random.Pick({xnn_f32, xnn_f16}) : d.input.type;
    if (random.OneIn(2)) d.activation = xnn_clamp(random.Pick({-INFINITY, 0.0F}), random.Pick({6.0F, INFINITY}));
    return d;
  }

  ::testing::AssertionResult Passes(const xnn_convolution& d, const Shape& shape) {
    return ConvolutionTester(d, shape)
        .gaps(random.Pick({0, 0, 0, 3}), random.Pick({0, 0, 0, 5}))
        .reals(random.OneIn(2))
        .non_finite_inputs(random.Pick({0, 0, 2}))
        .kernel_contains("depthwise")
        .Test(random);
  }
};

TEST_P(Depthwise, AnyGeometry) {
  for (int i = 0; i < 200; i++) {
    const size_t rank = random.Pick({1, 2, 2, 2, 3});
    xnn_convolution d = Descriptor(random.Size(2, rank == 3 ? 9 : 35), rank == 3 ? 1 : random.Pick({1, 1, 1, 2, 3}));
    d.padding = random.Pick({xnn_padding_explicit, xnn_padding_same});
    Shape shape = {random.Size(1, 2)};
    for (size_t a = 0; a < rank; a++) {
      d.kernel[a] = random.Size(1, rank == 1 ? 9 : rank == 2 ? 5 : 3);
      d.stride[a] = random.Pick({1, 1, 2, 3});
      d.dilation[a] = random.Pick({1, 1, 1, 2, 3});
      if (d.padding == xnn_padding_explicit && random.OneIn(2)) d.pad_before[a] = random.Size(0, 4);
      if (d.padding == xnn_padding_explicit && random.OneIn(2)) d.pad_after[a] = random.Size(0, 4);
      const size_t least = d.padding == xnn_padding_same ? 1 : (d.kernel[a] - 1) * d.dilation[a] + 1;
      shape.push_back(least + random.Size(0, rank == 1 ? 40 : 16 - 4 * rank));
    }
    shape.push_back(d.input_channels);
    ASSERT_TRUE(Passes(d, shape));
  }
}

TEST_P(Depthwise, EveryWidthOfTheSlidingKernels) {
  for (const size_t kernel : {3, 5, 7}) {
    for (const size_t stride : {1, 2}) {
      for (size_t width = 1; width <= 30; width++) {
        xnn_convolution d = Descriptor(random.Pick({2, 3, 8, 16, 17, 24}));
        d.kernel[0] = random.Size(1, 3);
        d.kernel[1] = kernel;
        d.stride[0] = d.stride[1] = stride;
        d.padding = xnn_padding_same;
        ASSERT_TRUE(Passes(d, {1, random.Size(1, 3), width * stride - random.Size(0, stride - 1), d.input_channels}));
      }
    }
  }
}

TEST_P(Depthwise, ThreeByThreeOnAnyChannels) {
  for (size_t channels = 2; channels <= 50; channels++) {
    xnn_convolution d = Descriptor(channels);
    for (size_t a = 0; a < 2; a++) {
      d.kernel[a] = 3;
      d.stride[a] = random.Pick({1, 1, 1, 2});
      d.pad_before[a] = random.Size(0, 1);
      d.pad_after[a] = random.Size(0, 1);
    }
    ASSERT_TRUE(Passes(d, {1, random.Size(3, 11), random.Size(20, channels < 10 ? 120 : 60), channels}));
  }
}

// Wide gaps make the image as large as one that no cache holds.
TEST_P(Depthwise, FromMemory) {
  for (size_t i = 0; i < 4; i++) {
    xnn_convolution d = Descriptor(36);
    d.input.type = d.output.type = xnn_f32;
    d.kernel[0] = d.kernel[1] = i < 2 ? 3 : 5;
    d.stride[0] = d.stride[1] = 1 + i % 2;
    d.padding = xnn_padding_same;
    ASSERT_TRUE(ConvolutionTester(d, {1, 13, 41, 36}).gaps(4000, 0).Test(random));
  }
}

TEST_P(Depthwise, DilatedLinesSlide) {
  for (int i = 0; i < 30; i++) {
    xnn_convolution d = Descriptor(16);
    d.kernel[0] = d.kernel[1] = random.Pick({3, 5});
    d.dilation[1] = random.Size(2, 4);
    d.pad_before[1] = random.Size(0, 12);
    d.pad_after[1] = random.Size(0, 12);
    ASSERT_TRUE(Passes(d, {1, 5, random.Size(17, 40), 16}));
  }
}

TEST_P(Depthwise, ManyChannelsAreCutIntoStrips) {
  for (const size_t channels : {65, 129, 273, 401}) {
    xnn_convolution d = Descriptor(channels);
    d.kernel[0] = d.kernel[1] = 3;
    ASSERT_TRUE(Passes(d, {1, 4, 5, channels}));
  }
}

TEST_P(Depthwise, LargeMultipliers) {
  for (const size_t multiplier : {4, 7, 16, 21}) {
    xnn_convolution d = Descriptor(5, multiplier);
    d.kernel[0] = d.kernel[1] = 3;
    ASSERT_TRUE(Passes(d, {1, 4, 9, 5}));
  }
}

TEST_P(Depthwise, LongKernelDownAColumn) {
  xnn_convolution d = Descriptor(20);
  d.kernel[0] = 31;
  d.kernel[1] = 1;
  d.padding = xnn_padding_same;
  ASSERT_TRUE(Passes(d, {2, 70, 1, 20}));
}

TEST_P(Depthwise, DequantizesWeights) {
  const size_t channels = 19;
  Array input(xnn_f32, {1, 5, 6, channels});
  input.Fill([&] { return random.Int(-3, 3); });
  std::vector<double> values(input.size()), weights(9 * channels);
  for (size_t i = 0; i < values.size(); i++) values[i] = input[i];
  std::vector<float> scales(channels);
  for (float& scale : scales) scale = random.Pick({0.25F, 0.5F, 2.0F});
  for (const xnn_type type : {xnn_i8, xnn_u8}) {
    const int zero_point = type == xnn_u8 ? 120 : 0;
    Array quantized(type, {weights.size()});
    quantized.Fill([&] { return random.Int(-128, 127) + (type == xnn_u8 ? 128 : 0); });
    for (size_t i = 0; i < weights.size(); i++) weights[i] = (quantized[i] - zero_point) * scales[i % channels];
    const xnn_convolution d = {
        .context = context,
        .kernel = {3, 3},
        .input_channels = channels,
        .output_channels = channels,
        .groups = channels,
        .weights = quantized.data(),
        .weight_format = {
            .type = type, .layout = xnn_weights_output_last, .scales = scales.data(), .zero_point = zero_point}};
    Operator op;
    ASSERT_OK(xnn_create_convolution(&d, op.out()));
    const ConvolutionSums expected = ReferenceConvolution(d, false, input.shape(), values, weights);
    const Array output(xnn_f32, expected.shape);
    ASSERT_TRUE(Runs(op, {&input}, output, 1));
    EXPECT_TRUE(Matches(output, expected.sums, [](size_t) { return 0; }));
  }
}

INSTANTIATE_FOR_EACH_ISA(Depthwise);

}  // namespace
}  // namespace xnn_test
