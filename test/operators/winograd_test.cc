#include "test/support/convolution.h"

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

}  // namespace
}  // namespace xnn_test
