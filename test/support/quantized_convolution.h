// A tester for convolutions with integer weights.
#ifndef XNN_TEST_SUPPORT_QUANTIZED_CONVOLUTION_H_
#define XNN_TEST_SUPPORT_QUANTIZED_CONVOLUTION_H_

#include "test/support/convolution.h"

namespace xnn_test {

int RandomInteger(Random& random, xnn_type type);
xnn_format RandomByteFormat(Random& random, float scale);

// The stored result of an exact sum.
double Requantized(double sum, float factor, xnn_format output, xnn_activation activation = {});

// Takes the geometry and the block size from the descriptor, and draws the formats, the activation and the gaps.
class QuantizedTester {
 public:
  QuantizedTester(const xnn_convolution& descriptor, Shape input_shape)
      : d_(descriptor), input_shape_(std::move(input_shape)) {}
  QuantizedTester& transposed(bool value) {
    transposed_ = value;
    return *this;
  }
  QuantizedTester& weights_as_inputs(bool value) {
    weights_as_inputs_ = value;
    return *this;
  }
  // Makes the formats those of most layers of a network: unsigned data from zero up, and centred weights.
  QuantizedTester& after_relu(bool value) {
    after_relu_ = value;
    return *this;
  }
  // Draws weights and inputs whose neighbouring products add up to about the most that 16 bits hold.
  QuantizedTester& at_pair_limits(bool value) {
    at_pair_limits_ = value;
    return *this;
  }

  // 8-bit data, whose results must be equal.
  ::testing::AssertionResult TestStatic(Random& random);
  // Float data, whose results must be within what half a step of each input can change.
  ::testing::AssertionResult TestDynamic(Random& random);
  const std::string& kernel() const { return kernel_; }  // Of the latest test.

 private:
  void DrawWeights(Random& random);
  void DrawPairLimits(Random& random);
  size_t ChannelOf(size_t weight) const;
  float ScaleOf(size_t channel, size_t depth = 0) const;
  ::testing::AssertionResult Check(Random& random, const Array& input, const Array* bias, const Shape& shape,
                                   const std::vector<double>& expected, const std::function<double(size_t)>& tolerance);

  xnn_convolution d_;
  Shape input_shape_;
  bool transposed_ = false, weights_as_inputs_ = false, after_relu_ = false, at_pair_limits_ = false;
  std::vector<double> weights_;  // Minus their zero point.
  std::vector<float> scales_;
  std::string kernel_;
};

}  // namespace xnn_test

#endif  // XNN_TEST_SUPPORT_QUANTIZED_CONVOLUTION_H_
