#include <cmath>

#include "test/support/convolution.h"

namespace xnn_test {
namespace {

class Sparse : public IsaTest {
 protected:
  xnn_convolution Descriptor(size_t inputs, size_t outputs) {
    xnn_convolution d = {.context = context, .kernel = {1, 1}, .input_channels = inputs, .output_channels = outputs};
    d.weight_format = {.type = random.Pick({xnn_f32, xnn_f16}),
                       .layout = random.Pick({xnn_weights_output_first, xnn_weights_output_last}),
                       .bias_type = random.Pick({xnn_f32, xnn_f16})};
    d.input.type = random.Pick({xnn_f32, xnn_f32, xnn_f16});
    d.output.type = random.Pick({xnn_f32, xnn_f32, xnn_f16});
    if (random.OneIn(2)) d.activation = xnn_clamp(random.Pick({-INFINITY, 0.0F}), random.Pick({6.0F, INFINITY}));
    return d;
  }

  ConvolutionTester Tester(const xnn_convolution& d, size_t pixels) {
    return ConvolutionTester(d, {1, 1, pixels, d.input_channels})
        .gaps(random.Pick({0, 0, 3}), random.Pick({0, 0, 5}))
        .reals(random.OneIn(2));
  }

  // The outputs of a fully connected layer, and the name of its kernel.
  std::pair<std::vector<double>, std::string> Multiply(const Array& input, const std::vector<float>& weights,
                                                       size_t rows, size_t k, const float* bias = nullptr) {
    const xnn_fully_connected d = {.context = context,
                                   .input_channels = k,
                                   .output_channels = weights.size() / k,
                                   .weights = weights.data(),
                                   .bias = bias,
                                   .expected_rows = rows};
    Operator op;
    EXPECT_EQ(xnn_create_fully_connected(&d, op.out()), xnn_ok);
    const Array output(xnn_f32, {rows, d.output_channels});
    EXPECT_TRUE(Runs(op, {&input}, output, 1));
    std::vector<double> values(output.size());
    for (size_t i = 0; i < values.size(); i++) values[i] = output[i];
    return {values, xnn_kernel_name(op)};
  }
};

TEST_P(Sparse, EveryPixelCount) {
  for (size_t pixels = 1; pixels <= 130; pixels++) {
    const xnn_convolution d = Descriptor(random.Size(33, 50), random.Size(33, 50));
    ASSERT_TRUE(Tester(d, pixels).zero_weights(0.93F).kernel_contains("sparse").Test(random));
  }
}

TEST_P(Sparse, ManyWindowsAndSlabs) {
  for (int i = 0; i < 3; i++) {
    const xnn_convolution d = Descriptor(random.Size(260, 530), random.Size(260, 300));
    ASSERT_TRUE(Tester(d, random.Size(1, 20)).zero_weights(0.8F).kernel_contains("sparse").Test(random));
  }
}

TEST_P(Sparse, FromNoZerosToAll) {
  for (const float share : {0.0F, 0.2F, 0.4F, 0.6F, 0.8F, 0.99F, 1.1F}) {
    const char* kernel = share < 0.3F ? "gemm" : share > 0.7F ? "sparse" : "";
    ASSERT_TRUE(Tester(Descriptor(70, 61), 37).zero_weights(share).kernel_contains(kernel).Test(random));
  }
}

TEST_P(Sparse, FindsBlocksOfChannels) {
  for (const size_t block : {1, 2, 4}) {
    for (const size_t n : {64, 65, 66, 67}) {
      const size_t k = 300, rows = random.Size(60, 100);
      std::vector<float> weights(n * k);
      for (size_t first = 0; first < n; first += block) {
        for (size_t i = 0; i < k && first != 8; i++) {
          if (!random.OneIn(6)) continue;
          for (size_t j = first; j < std::min(first + block, n); j++) weights[j * k + i] = float(random.Int(1, 3));
        }
      }
      Array input(xnn_f32, {rows, k});
      input.Fill([&] { return random.Int(-3, 3); });
      std::vector<float> bias(n);
      for (float& term : bias) term = float(random.Int(-9, 9));
      std::vector<double> expected;
      for (size_t row = 0; row < rows; row++) {
        expected.insert(expected.end(), bias.begin(), bias.end());
        for (size_t w = 0; w < n * k; w++) {
          if (weights[w] != 0) expected[row * n + w / k] += input[row * k + w % k] * weights[w];
        }
      }
      const auto [values, kernel] = Multiply(input, weights, rows, k, bias.data());
      EXPECT_EQ(values, expected);
      EXPECT_NE(kernel.find("sparse_" + std::to_string(block)), std::string::npos) << kernel;
    }
  }
}

// Channels with fewer weights than their team must not turn an infinity into a NaN.
TEST_P(Sparse, NonFiniteInputsReachOnlyTheirOutputs) {
  const size_t size = 64, rows = 32;
  std::vector<float> weights(size * size);
  for (float& weight : weights) weight = random.OneIn(8) ? 1 : 0;
  Array input(xnn_f32, {rows, size});
  input.Fill([] { return 0; });
  for (size_t row = 0; row < rows; row++) input.Set(row * size + row, row % 2 != 0 ? NAN : INFINITY);
  const std::vector<double> values = Multiply(input, weights, rows, size).first;
  for (size_t i = 0; i < values.size(); i++) {
    const size_t row = i / size;
    const double expected = weights[i % size * size + row] != 0 ? input[row * size + row] : 0;
    ASSERT_TRUE(values[i] == expected || (std::isnan(values[i]) && std::isnan(expected))) << i;
  }
}

TEST_P(Sparse, FewRowsStayDense) {
  xnn_convolution d = Descriptor(64, 64);
  d.expected_size[0] = d.expected_size[1] = 1;
  ASSERT_TRUE(Tester(d, 1).zero_weights(0.7F).kernel_contains("gemm").Test(random));
}

INSTANTIATE_FOR_EACH_ISA(Sparse);

}  // namespace
}  // namespace xnn_test
