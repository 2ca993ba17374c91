#include <numeric>

#include "test/support/convolution.h"
#include "test/support/quantized_convolution.h"

namespace xnn_test {
namespace {

class Winograd : public IsaTest {};

// The expected size chooses the algorithm, so small images can try those that large ones would get.
TEST_P(Winograd, EveryForm) {
  const struct {
    size_t kernel[2], stride[2], channels[2], expected;
    const char* form;
  } cases[] = {{{3, 3}, {1, 1}, {32, 32}, 64, "4x4"},     {{3, 3}, {1, 1}, {48, 150}, 64, "4x4"},
               {{5, 5}, {1, 1}, {24, 31}, 64, "2x2"},     {{4, 2}, {1, 1}, {48, 32}, 60, "3x5"},
               {{3, 3}, {1, 1}, {64, 56}, 6, "winograd"}, {{3, 3}, {1, 1}, {192, 160}, 8, "compact"},
               {{3, 13}, {1, 1}, {8, 8}, 64, "4x1"},      {{7, 7}, {2, 2}, {5, 32}, 96, "3x1"},
               {{5, 7}, {1, 3}, {9, 16}, 64, "2x1"}};
  for (const auto& c : cases) {
    for (int round = 0; round < 4; round++) {
      xnn_convolution d = {
          .context = context,
          .input = {random.Pick({xnn_f32, xnn_f32, xnn_f16})},
          .output = {random.Pick({xnn_f32, xnn_f32, xnn_f16})},
          .kernel = {c.kernel[0], c.kernel[1]},
          .stride = {c.stride[0], c.stride[1]},
          .padding = xnn_padding_same,
          .input_channels = c.channels[0],
          .output_channels = c.channels[1],
          .weight_format = {.type = random.Pick({xnn_f32, xnn_f16}),
                            .layout = random.Pick({xnn_weights_output_first, xnn_weights_output_last})},
          .activation = xnn_clamp(-5, 1e3),
          .expected_size = {c.expected, c.expected}};
      Shape shape = {random.Size(1, 2), random.Size(1, 10), random.Size(1, 9), d.input_channels};
      for (size_t a = 0; round % 2 == 1 && c.expected > 8 && a < 2; a++) {
        d.padding = xnn_padding_explicit;
        d.pad_before[a] = random.Size(0, 4);
        shape[1 + a] = c.kernel[a] + shape[1 + a] / 2;
      }
      // Only the widest vectors are sure to make the cost model choose this very form.
      ASSERT_TRUE(ConvolutionTester(d, shape)
                      .gaps(random.Pick({0, 3}), random.Pick({0, 1}))
                      .reals(true)
                      .non_finite_inputs(round < 2 ? 0 : 1)
                      .kernel_contains(std::string(kernels->isa) == "avx512" ? c.form : "")
                      .Test(random));
    }
  }
}

// A tile whose last row or column lies outside the image leaves out a point.
TEST_P(Winograd, CompactTilesCutByTheEdge) {
  const xnn_convolution d = {.context = context,
                             .kernel = {3, 3},
                             .padding = xnn_padding_same,
                             .input_channels = 192,
                             .output_channels = 160,
                             .expected_size = {8, 8}};
  if (std::string(kernels->isa) != "avx512") GTEST_SKIP() << "no compact product";
  for (const Shape& shape : {Shape{1, 7, 7, 192}, {1, 8, 5, 192}, {2, 6, 8, 192}, {3, 3, 3, 192}}) {
    EXPECT_TRUE(ConvolutionTester(d, shape).reals(true).kernel_contains("compact").Test(random));
  }
}

TEST_P(Winograd, WideKernelsAreCutIntoPieces) {
  const struct {
    size_t kernel_width, channels, image_width;
    const char* form;
  } cases[] = {{7, 24, 17, "4x6"}, {9, 19, 30, "4x12"}, {23, 9, 50, "4x18"}, {12, 16, 400, "4x16"}};
  for (const auto& c : cases) {
    const xnn_convolution d = {.context = context,
                               .kernel = {3, c.kernel_width},
                               .padding = xnn_padding_same,
                               .input_channels = c.channels,
                               .output_channels = random.Pick<size_t>({24, 53}),
                               .expected_size = {48, 144}};
    EXPECT_TRUE(ConvolutionTester(d, {2, 6, c.image_width, c.channels})
                    .gaps(random.Pick({0, 3}), random.Pick({0, 1}))
                    .reals(true)
                    .non_finite_inputs(random.Size(0, 1))
                    .kernel_contains(std::string(kernels->isa) == "avx2" ? c.form : "")
                    .Test(random));
  }
}

TEST_P(Winograd, WideImagesAreCutIntoStretches) {
  const xnn_convolution d = {
      .context = context, .kernel = {3, 3}, .padding = xnn_padding_same, .input_channels = 16, .output_channels = 16};
  EXPECT_TRUE(
      ConvolutionTester(d, {1, 5, 501, 16}).reals(true).non_finite_inputs(1).kernel_contains("winograd").Test(random));
}

INSTANTIATE_FOR_EACH_ISA(Winograd);

// Only instruction sets without an 8-bit dot product have the integer form.
bool HasIntegerForm(const xnn_kernels* kernels) {
  const std::string isa = kernels->isa;
  return isa == "sse41" || isa == "avx2" || isa == "avx512" || isa == "neon";
}

TEST_P(Winograd, IntegersGiveTheBytesOfTheDirectProduct) {
  if (!HasIntegerForm(kernels)) GTEST_SKIP() << "no integer form";
  size_t taken = 0;
  for (int i = 0; i < 40; i++) {
    xnn_convolution d = {.context = context,
                         .kernel = {3, 3},
                         .padding = xnn_padding_same,
                         .input_channels = 2 * random.Size(12, 20),
                         .output_channels = random.Size(26, 66)};
    Shape shape = {random.Size(1, 2), random.Size(1, 13), random.Size(1, 11), d.input_channels};
    if (i % 10 == 0) shape = {1, 2, random.Size(129, 150), d.input_channels};
    if (i % 10 == 1) shape = {1, random.Size(65, 75), 5, d.input_channels};
    for (size_t a = 0; i % 3 == 2 && a < 2; a++) {
      d.padding = xnn_padding_explicit;
      d.pad_before[a] = random.Size(0, 7);
      d.pad_after[a] = random.Size(0, 2);
      shape[1 + a] += 2;
    }
    QuantizedTester tester = QuantizedTester(d, shape).after_relu(random.OneIn(3));
    ASSERT_TRUE(tester.TestStatic(random));
    taken += tester.kernel().contains("integer winograd");
  }
  EXPECT_GT(taken, 25U);
}

// Each window has the greatest or the least sum that its weights allow, and a bias brings that near zero.
TEST_P(Winograd, IntegersAreExactUpToTheirLimit) {
  constexpr size_t kOutputs = 32, kSize = 6;
  for (const size_t channels : {114, 116}) {  // Times 9 * 255, they lie on either side of 2^18.
    for (int variant = 0; variant < 8; variant++) {
      const int input_zero = variant & 1 ? 255 : 0, weight_zero = variant & 2 ? 255 : 0, value = variant & 4 ? 255 : 0;
      const std::vector<uint8_t> weights(kOutputs * 9 * channels, 255 - weight_zero);
      std::vector<int32_t> bias(kOutputs);
      const int sum = (value - input_zero) * (255 - 2 * weight_zero) * 9 * static_cast<int>(channels);
      std::ranges::iota(bias, 100 - sum);
      const xnn_convolution d = {.context = context,
                                 .input = {xnn_u8, 1, input_zero},
                                 .output = {xnn_u8, 1},
                                 .kernel = {3, 3},
                                 .input_channels = channels,
                                 .output_channels = kOutputs,
                                 .weights = weights.data(),
                                 .bias = bias.data(),
                                 .weight_format = {.type = xnn_u8, .scale = 1, .zero_point = weight_zero}};
      Operator op;
      ASSERT_OK(xnn_create_convolution(&d, op.out()));
      Array input(xnn_u8, {1, kSize, kSize, channels});
      input.Fill([&] { return value; });
      const Array output(xnn_u8, {1, kSize - 2, kSize - 2, kOutputs});
      ASSERT_TRUE(Runs(op, {&input}, output, 1));
      EXPECT_EQ(std::string(xnn_kernel_name(op)).contains("winograd"), HasIntegerForm(kernels) && channels == 114);
      for (size_t i = 0; i < output.size(); i++) ASSERT_EQ(output[i], 100 + i % kOutputs) << "variant " << variant;
    }
  }
}

}  // namespace
}  // namespace xnn_test
