#include "test/support/quantized_convolution.h"

#include <cmath>

namespace xnn_test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;

int Lowest(xnn_type type) { return type == xnn_u8 ? 0 : type == xnn_i8 ? -128 : -8; }
int Highest(xnn_type type) { return Lowest(type) + (type == xnn_i4 ? 15 : 255); }
int Middle(xnn_type type) { return type == xnn_u8 ? 128 : 0; }

int RandomZeroPoint(Random& random, xnn_type type) {
  return random.Pick({Middle(type), Middle(type), Lowest(type), Highest(type), RandomInteger(random, type)});
}

}  // namespace

int RandomInteger(Random& random, xnn_type type) { return random.Int(Lowest(type), Highest(type)); }

xnn_format RandomByteFormat(Random& random, float scale) {
  const xnn_type type = random.Pick({xnn_i8, xnn_u8});
  return {type, scale, RandomZeroPoint(random, type)};
}

double Requantized(double sum, float factor, xnn_format output, xnn_activation activation) {
  double steps = std::nearbyint(static_cast<float>(sum) * factor);
  if (activation.enabled) {
    steps = std::clamp<double>(steps, std::nearbyint(activation.min / output.scale),
                               std::nearbyint(activation.max / output.scale));
  }
  return std::clamp<double>(steps + output.zero_point, Lowest(output.type), Highest(output.type));
}

void QuantizedTester::DrawWeights(Random& random) {
  xnn_weight_format& format = d_.weight_format;
  format.type = weights_as_inputs_ ? random.Pick({xnn_i8, xnn_u8}) : random.Pick({xnn_i8, xnn_i8, xnn_u8, xnn_i4});
  if (format.block_size != 0 && !weights_as_inputs_ && random.OneIn(2)) format.type = xnn_i4;
  format.layout = random.Pick({xnn_weights_output_first, xnn_weights_output_last});
  const bool centred = after_relu_ || (format.block_size != 0 && format.type != xnn_i4);
  format.zero_point = centred ? Middle(format.type) : RandomZeroPoint(random, format.type);
  // Trained weights mostly lie near their zero point.
  const size_t far_one_in = random.Pick({1, 1, 100, 1000});
  weights_.resize(WeightCount(d_));
  for (double& weight : weights_) {
    weight = RandomInteger(random, format.type) - format.zero_point;
    if (!random.OneIn(far_one_in)) weight = std::trunc(weight / 2);
  }
  if (at_pair_limits_) DrawPairLimits(random);
  scales_.resize(format.block_size != 0 ? weights_.size() / format.block_size
                 : random.OneIn(3)      ? 1
                                        : d_.output_channels);
  for (float& scale : scales_) scale = random.Real(0.5F, 1) / (format.type == xnn_i4 ? 8 : 128);
  if (format.block_size != 0 && random.OneIn(2)) {
    for (float& scale : scales_) scale = std::round(scale * 4096) / 4096;  // Exact in f16.
  }
}

// Equal weights of which one, two or four add up to about 128 either way, with here and there a few that go beyond.
void QuantizedTester::DrawPairLimits(Random& random) {
  d_.weight_format = {.type = xnn_i8};
  const int usual = random.Pick({32, -32, 64, -64, 126, -127});
  std::fill(weights_.begin(), weights_.end(), usual);
  for (size_t i = 0, one_in = random.Pick({200, 200, 20}); i + 1 < weights_.size(); i++) {
    if (!random.OneIn(one_in)) continue;
    weights_[i] = random.Pick({usual + 1, usual - 1, 127, -128});
    weights_[i + 1] = random.Pick({usual, 1, -1, 127, -128});
  }
}

size_t QuantizedTester::ChannelOf(size_t weight) const {
  const size_t n = d_.output_channels;
  return d_.weight_format.layout == xnn_weights_output_first ? weight / (weights_.size() / n) : weight % n;
}

float QuantizedTester::ScaleOf(size_t channel, size_t depth) const {
  const size_t block = d_.weight_format.block_size;
  if (block != 0) return scales_[(channel * (weights_.size() / d_.output_channels) + depth) / block];
  return scales_[channel % scales_.size()];
}

AssertionResult QuantizedTester::Check(Random& random, const Array& input, const Array* bias, const Shape& shape,
                                       const std::vector<double>& expected,
                                       const std::function<double(size_t)>& tolerance) {
  xnn_convolution d = d_;
  const bool nibbles = d.weight_format.type == xnn_i4;
  Array weights(nibbles ? xnn_u8 : d.weight_format.type, {nibbles ? (weights_.size() + 1) / 2 : weights_.size()});
  for (size_t i = 0; i < weights_.size(); i++) {
    const int q = static_cast<int>(weights_[i]) + d.weight_format.zero_point;
    weights.Set(nibbles ? i / 2 : i, !nibbles ? q : i % 2 == 0 ? q & 15 : weights[i / 2] + (q & 15) * 16);
  }
  std::vector<float> scales = scales_;
  d.weight_format.scale = scales[0];
  if (scales.size() > 1 || d.weight_format.block_size != 0) d.weight_format.scales = scales.data();
  std::vector<const Array*> inputs = {&input};
  if (weights_as_inputs_) {
    inputs.push_back(&weights);
    if (bias != nullptr) inputs.push_back(bias);
  } else {
    d.weights = weights.data();
    d.bias = bias != nullptr ? bias->data() : nullptr;
  }
  Operator op;
  if ((transposed_ ? xnn_create_transposed_convolution : xnn_create_convolution)(&d, op.out()) != xnn_ok) {
    return AssertionFailure() << xnn_last_error() << ": " << Describe(d, input_shape_);
  }
  // Create has taken what it needs.
  std::fill(scales.begin(), scales.end(), NAN);
  if (!weights_as_inputs_) weights.Fill([] { return 1; });

  std::vector<uint8_t> on_one_thread;
  for (const size_t threads : {size_t{1}, random.Size(2, 3)}) {
    const Array output(d.output.type, shape, random.Pick({0, 0, 5}));
    AssertionResult result = Runs(op, inputs, output, threads);
    kernel_ = xnn_kernel_name(op);
    if (result && threads == 1) result = Matches(output, expected, tolerance);
    if (result && threads == 1) on_one_thread = output.Bytes();
    if (result && output.Bytes() != on_one_thread) result = AssertionFailure() << "threads changed the bits";
    if (!result) {
      return result << " (" << xnn_kernel_name(op) << "): " << Describe(d, input_shape_) << " zero points "
                    << d.input.zero_point << " " << d.weight_format.zero_point;
    }
  }
  return ::testing::AssertionSuccess();
}

AssertionResult QuantizedTester::TestStatic(Random& random) {
  DrawWeights(random);
  const size_t n = d_.output_channels;
  const float spread = std::sqrt(static_cast<float>(weights_.size() / n));
  d_.input = RandomByteFormat(random, 1.0F / 64);
  d_.output = RandomByteFormat(random, random.OneIn(12) ? 1e-9F : spread / 64);
  if (after_relu_) d_.input = {xnn_u8, d_.input.scale}, d_.output = {xnn_u8, d_.output.scale};
  if (random.OneIn(3))
    d_.activation = xnn_clamp(-20.2F * d_.output.scale, random.Pick({70.3F * d_.output.scale, INFINITY}));
  if (random.OneIn(at_pair_limits_ ? 2 : 10)) d_.output = {xnn_i32}, d_.activation = {};
  Array input(d_.input.type, input_shape_, random.Pick({0, 0, 3})), bias(xnn_i32, {n});
  input.Fill([&] { return RandomInteger(random, d_.input.type); });
  if (at_pair_limits_) input.Fill([&] { return random.OneIn(3) ? Lowest(d_.input.type) : Highest(d_.input.type); });
  const bool has_bias = !random.OneIn(4);
  bias.Fill([&] { return has_bias ? random.Int(-3000, 3000) : 0; });
  // A channel that training has all but switched off has a tiny scale, and so a huge bias.
  if (has_bias && scales_.size() == n && n > 1 && random.OneIn(3)) {
    const int bits = random.Int(21, 30);
    bias.Set(1, std::ldexp(random.Real(-1, 1), bits));
    scales_[1] = std::ldexp(d_.output.scale / d_.input.scale, 7 - bits);
  }

  std::vector<double> values(input.size());
  for (size_t i = 0; i < values.size(); i++) values[i] = input[i] - d_.input.zero_point;
  ConvolutionSums expected = ReferenceConvolution(d_, transposed_, input_shape_, values, weights_);
  for (size_t i = 0; i < expected.sums.size(); i++) {
    double& sum = expected.sums[i];
    sum += bias[i % n];
    if (d_.output.type == xnn_i32) continue;
    const auto factor = static_cast<float>(static_cast<double>(d_.input.scale) * ScaleOf(i % n) / d_.output.scale);
    sum = Requantized(sum, factor, d_.output, d_.activation);
  }
  return Check(random, input, has_bias ? &bias : nullptr, expected.shape, expected.sums, nullptr);
}

AssertionResult QuantizedTester::TestDynamic(Random& random) {
  DrawWeights(random);
  const size_t n = d_.output_channels, depth = weights_.size() / n;
  d_.input = {random.Pick({xnn_f32, xnn_f32, xnn_f16})};
  d_.output = {random.Pick({xnn_f32, xnn_f32, xnn_f16})};
  d_.weight_format.bias_type = random.Pick({xnn_f32, xnn_f16});
  if (random.OneIn(3)) d_.activation = xnn_clamp(-1, 2);
  Array input(d_.input.type, input_shape_, random.Pick({0, 0, 3})), bias(d_.weight_format.bias_type, {n});
  // Inputs that are each 0 or one other value are quantised exactly.
  const float only = random.Pick({0.0F, 0.0F, 1.5F, -1.5F});
  input.Fill([&] { return only != 0 ? only * random.Int(0, 1) : random.Real(-1, 2); });
  if (random.OneIn(4)) input.Set(random.Size(0, input.size() - 1), NAN);
  bias.Fill([&] { return random.Real(-1, 1); });

  std::vector<double> values(input.size()), weights = weights_, magnitudes(n);
  for (size_t i = 0; i < values.size(); i++) values[i] = input[i];
  for (size_t i = 0; i < weights.size(); i++) {
    weights[i] *= ScaleOf(ChannelOf(i), d_.weight_format.layout == xnn_weights_output_first ? i % depth : i / n);
    magnitudes[ChannelOf(i)] += std::abs(weights[i]);
  }
  ConvolutionSums expected = ReferenceConvolution(d_, transposed_, input_shape_, values, weights);
  for (size_t i = 0; i < expected.sums.size(); i++) {
    double& sum = expected.sums[i];
    sum += bias[i % n];
    if (d_.activation.enabled && !std::isnan(sum)) sum = std::clamp<double>(sum, d_.activation.min, d_.activation.max);
  }
  return Check(random, input, &bias, expected.shape, expected.sums, [&](size_t i) {
    const double rounding = d_.output.type == xnn_f16 ? std::abs(expected.sums[i]) / 1024 : 0;
    return (only != 0 ? 2e-6 : 3.01 / 255 / 2) * (magnitudes[i % n] + 1) + rounding;
  });
}

}  // namespace xnn_test
